"""Splits the pages of a folder, and saves them as a vector store: python ingest.py FOLDER"""

import sys
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter
from words import INDEX, WordEmbeddings

files = sorted(Path(sys.argv[1]).glob("*.md"))
pages = [Document(file.read_text("utf-8"), metadata={"source": file.name}) for file in files]
chunks = RecursiveCharacterTextSplitter(chunk_size=220, chunk_overlap=0).split_documents(pages)
InMemoryVectorStore.from_documents(chunks, WordEmbeddings()).dump(INDEX)
print(f"Indexed {len(pages)} pages in {len(chunks)} chunks.")
