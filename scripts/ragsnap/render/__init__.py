"""A result in, a string out."""
