"""Where lookups come from: the built-in search, an HTTP service or a Python function."""
