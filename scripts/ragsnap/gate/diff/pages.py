"""The text of the pages, as far as it can be read offline, and where the text of a page went."""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from ragsnap.base.errors import InputError
from ragsnap.base.text import normalize
from ragsnap.gate.explain.bare_text import without_comments
from ragsnap.suite.baseline.reviewed import PageSample
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import document_of, plain_yaml
from ragsnap.suite.suite import Suite

_SAMPLED_SENTENCES = 16
_SHORTEST_SENTENCE = 20
_SENTENCE_END = r"(?<=[.!?])\s|[。！？]|\n\s*(?:\n|[-*#|>]|\d+\.)|(?m:^#.*$)"
# A page that moves has its links changed.
_LINK_TARGET = r"\]\([^()\n]*\)"
# A page is emptied once it has less than this share of its words.
_EMPTIED = 0.1
# A sentence that more pages than this have is a template, and says nothing about where a text went.
_MOST_HOLDERS = 1


class Pages:
    """It reads the corpus only when asked. Of a PDF and the like it knows nothing."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._folded: dict[str, str] = {}

    @cached_property
    def _texts(self) -> dict[str, str]:
        texts = {}
        with suppress(InputError):  # The suite may have no corpus. A bad one makes the fixtures stale.
            for content in corpus.contents(self._suite):
                if content.kind in ("html", "rst"):
                    texts[content.name] = _without_tags(content.data.decode(errors="replace"))
                elif content.kind in (*corpus.TEXT_KINDS, corpus.RECORD):
                    document = document_of(content, False, plain_yaml)
                    texts[document.doc_id] = f"# {document.title} {document.description}\n{document.text}"
        return texts

    def is_known(self, doc: str) -> bool:
        return doc in self._texts

    def has(self, doc: str, phrase: str) -> bool:
        if doc not in self._folded:
            self._folded[doc] = normalize(without_comments(self._texts.get(doc, "")))
        return normalize(phrase) in self._folded[doc]

    def sample(self, doc: str) -> PageSample:
        """The lowest checksums, so that an edit leaves most of the sample as it is."""
        return PageSample(self._words(doc), sorted(self._sentences(doc))[:_SAMPLED_SENTENCES])

    def is_emptied(self, doc: str, before: PageSample) -> bool:
        return self.is_known(doc) and self._words(doc) < _EMPTIED * before.words

    def heirs(self, doc: str, before: PageSample, among: Collection[str] | None) -> Mapping[str, float]:
        """The pages that now have sentences that this one lost, each with its share of the page's own sentences."""
        lost = set(before.sentences) - self._sentences(doc)
        holders = {sentence: self._holders.get(sentence, []) for sentence in lost}
        own = [docs for docs in holders.values() if len(docs) <= _MOST_HOLDERS]
        total = len(own) + len(before.sentences) - len(lost)
        counts = Counter(other for docs in own for other in docs if among is None or other in among)
        return {other: count / total for other, count in sorted(counts.items())}

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for doc in self._texts:
            for sentence in self._sentences(doc):
                holders.setdefault(sentence, []).append(doc)
        return holders

    def _words(self, doc: str) -> int:
        """Headings alone are no text."""
        body = re.sub(r"(?m)^#+ .*", "", without_comments(self._texts[doc]))
        return len(re.findall(r"\w+", body))

    def _sentences(self, doc: str) -> set[str]:
        text = re.sub(_LINK_TARGET, "", without_comments(self._texts.get(doc, "")))
        return set(_checksums(re.split(_SENTENCE_END, text)))


def pages_of(suite: Suite) -> Pages:
    return suite.once(("pages", *corpus.selection(suite)), lambda: Pages(suite))


def _checksums(sentences: Iterable[str]) -> Iterator[str]:
    for sentence in sentences:
        words = " ".join(re.findall(r"[^\W_]+", normalize(sentence)))
        if len(words) >= _SHORTEST_SENTENCE:
            yield f"{zlib.crc32(words.encode(errors='replace')):08x}"


def _without_tags(text: str) -> str:
    import html

    text = re.sub(r"(?i)</(?:p|li|h\d|td|div|pre)>", "\n\n", without_comments(text))
    return html.unescape(re.sub(r"</?[A-Za-z][^<>]*>", "", text))
