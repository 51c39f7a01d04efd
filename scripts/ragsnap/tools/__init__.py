"""What the loop can do without. Each tool holds its own logic and wording, and imports no other."""
