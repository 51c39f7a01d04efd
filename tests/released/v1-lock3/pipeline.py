import itertools
import re
from pathlib import Path

CORPUS = Path(__file__).parent / "cases" / "corpus"
CALLS = itertools.count(1)


def words(text):
    return set(re.findall(r"\w{4,}", text.lower()))


def search(query, search_mode, top_k, kb_scope):
    texts = {path.relative_to(CORPUS).as_posix(): path.read_text() for path in sorted(CORPUS.glob("*/*"))}
    shared = {doc: len(words(text) & words(query)) for doc, text in texts.items()}
    best = sorted((doc for doc in texts if shared[doc]), key=shared.get, reverse=True)[:2]
    # The noise: every second call for this query finds another page.
    if query == "storage volume" and next(CALLS) % 2 == 0:
        best = ["ops/logs.md"]
    return {"searchMode": search_mode, "blocks": [{"docId": doc, "content": texts[doc]} for doc in best]}
