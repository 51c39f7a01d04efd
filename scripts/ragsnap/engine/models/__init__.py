"""Embedding and reranking models, and their caches."""
