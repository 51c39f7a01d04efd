"""Searches the store that ingest.py saved, and ranks its hits again in a second stage."""

from langchain_core.vectorstores import InMemoryVectorStore
from words import INDEX, WordEmbeddings, words

store = InMemoryVectorStore.load(INDEX, WordEmbeddings())


def rerank(query, hits):
    """The passages that have most of the query's words come first."""
    return sorted(hits, key=lambda hit: -len(words(query) & words(hit.page_content)))


def search(query, top_k, candidates=8):
    found = store.similarity_search(query, k=candidates)
    ranked = rerank(query, found)
    return {"blocks": ranked[:top_k], "stages": {"vector": found, "rerank": ranked}}
