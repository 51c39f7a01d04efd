"""What the ingest and the search share."""

import re
import zlib
from pathlib import Path

from langchain_core.embeddings import Embeddings

INDEX = str(Path(__file__).with_name("index.json"))


def words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


class WordEmbeddings(Embeddings):
    """Stands in for your model, so that the example needs no download and no key."""

    def embed_query(self, text):
        places = {zlib.crc32(word.encode()) % 1024 for word in words(text)}
        return [float(place in places) for place in range(1024)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
