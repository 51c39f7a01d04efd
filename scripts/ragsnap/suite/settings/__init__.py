"""ragsnap.toml: every setting, how it is read, and what a new suite starts with."""
