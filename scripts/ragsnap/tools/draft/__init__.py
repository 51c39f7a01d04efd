"""Drafts cases from the corpus: extracted from its text, or asked of a chat model."""
