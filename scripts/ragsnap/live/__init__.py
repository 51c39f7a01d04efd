"""Chunking, embedding, Milvus and lookups: the only code that uses third-party packages."""
