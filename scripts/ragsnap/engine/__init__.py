"""All that makes a recording."""
