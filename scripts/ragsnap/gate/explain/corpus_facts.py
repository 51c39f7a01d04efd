"""What the corpus can say about a failure, whichever source was searched. It is read only when asked."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from ragsnap.base.errors import InputError
from ragsnap.base.text import normalize
from ragsnap.gate.diff.renames import renames_since
from ragsnap.gate.score.checks import near_match
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.documents import document_of, plain_yaml
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.suite import Suite

# Beyond so many characters, kept or searched, causes do without the corpus's text.
_MOST_KEPT, _MOST_SEARCHED = 50_000_000, 2_000_000_000


class CorpusFacts:
    def __init__(self, suite: Suite, lock: Lock | None) -> None:
        self._suite, self._lock = suite, lock
        self._budget = _MOST_SEARCHED

    @cached_property
    def ids(self) -> Collection[str]:
        """Empty where the suite has no corpus."""
        if self._lock and self._lock.documents:
            return self._lock.documents
        try:
            return document_digests(self._suite)
        except InputError:
            return ()

    @cached_property
    def renamed(self) -> Mapping[str, str]:
        return renames_since(self._lock, self._lock.documents).docs if self._lock else {}

    def is_absent(self, doc: str, retrieved: Sequence[str]) -> bool:
        """A team's own source may name its documents otherwise. Then the corpus proves nothing."""
        if doc in self.ids:
            return False
        return self.was_there(doc) or any(other in self.ids for other in retrieved)

    def was_there(self, doc: str) -> bool:
        return bool(self._lock and doc in self._lock.gone)

    def passed_over(self, doc: str) -> str:
        """One of the reasons in suite/corpus.py, for a file that lies in the corpus folder."""
        return self._passed_over.get(doc, "")

    @cached_property
    def _passed_over(self) -> Mapping[str, str]:
        try:
            return corpus.listing(self._suite).passed_over
        except InputError:
            return {}

    def has(self, keyword: str, doc: str) -> bool:
        return normalize(keyword) in self._folded.get(doc, "")

    def lacks(self, keyword: str, docs: Sequence[str]) -> bool:
        """Whether the text of all these documents is known, and none has the keyword."""
        return bool(docs) and all(doc in self._texts and not self.has(keyword, doc) for doc in docs)

    def spelling(self, keyword: str, docs: Sequence[str]) -> str:
        """How one of these documents has the keyword, but for markup or punctuation."""
        return next(filter(None, (near_match(keyword, self._texts.get(doc, "")) for doc in docs)), "")

    def holders(self, keyword: str) -> list[str]:
        self._budget -= self._size
        if self._budget < 0:
            return []
        wanted = normalize(keyword)
        return [doc for doc, text in self._folded.items() if wanted in text]

    @cached_property
    def _texts(self) -> dict[str, str]:
        return self._suite.once(("texts", *corpus.selection(self._suite)), self._read_texts)

    def _read_texts(self) -> dict[str, str]:
        """PDF and the like cannot be read offline, and have no entry."""
        texts, size = {}, 0
        try:
            for content in (each for each in corpus.contents(self._suite) if each.text):
                size += len(content.text)
                if size > _MOST_KEPT:
                    return {}
                document = document_of(content, False, plain_yaml)
                texts[document.doc_id] = f"{document.title or document.fallback_title}\n{document.text}"
        except InputError:
            return {}
        return texts

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {doc: normalize(text) for doc, text in self._texts.items()}

    @cached_property
    def _size(self) -> int:
        return sum(map(len, self._folded.values()))
