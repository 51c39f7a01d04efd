"""Errors, settings and file formats. Standard library only."""
