"""The results that were last reviewed."""
