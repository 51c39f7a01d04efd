"""Snapshot tests for RAG retrieval. The command line is the interface; no module here is public."""

__version__ = "0.1.0"
