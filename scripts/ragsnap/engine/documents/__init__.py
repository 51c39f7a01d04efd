"""Reads documents, and cuts them into chunks and terms."""
