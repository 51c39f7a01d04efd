"""Connecting to Milvus, building a collection, and searching one."""
