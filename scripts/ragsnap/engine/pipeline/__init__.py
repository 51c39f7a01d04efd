"""The built-in search: legs, fusion, reranking and the cut."""
