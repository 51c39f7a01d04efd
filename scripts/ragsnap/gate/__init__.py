"""All that judges a recording. Standard library only."""
