"""A document as the seed will cut it, and the quotes that can stand for one of its passages."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from itertools import product
from typing import NamedTuple

import regex

from ragsnap.base.text import normalize
from ragsnap.engine.documents.chunking import TEXT_BYTES, Chunk, fit_bytes
from ragsnap.engine.documents.markdown import Section, sections
from ragsnap.suite.corpus.documents import Document
from ragsnap.tools.draft import prose
from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.survey import Survey, title_of
from ragsnap.tools.draft.words import is_content, terms, word_spans

Chunker = Callable[[Document], list[Chunk]]
# Where markup or punctuation stands, another reader of the same file may have other characters.
_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[-_][\p{L}\p{M}\p{N}]+)*")
_NUMBER_GOES_ON = re.compile(r"[,:]\d")
_ADDRESS = re.compile(r"https?://\S+|\{\{.*?\}\}")
_FEWEST_WORDS, _MOST_WORDS = 3, 5
_MOST_PASSAGES, _PASSAGE_CHARACTERS = 400, 2500
_SAMPLED_BLOCKS, _MOST_COPIES = 40, 10


class Passage(NamedTuple):
    """A section without its code, or a part of a long one."""

    # All the headings above it.
    place: str
    # Its own, which only a section's first passage has.
    heading: str
    body: str


class _Quote(NamedTuple):
    text: str
    # How many of its two ends cut a phrase in half.
    loose_ends: int


class Page:
    def __init__(self, survey: Survey, doc_id: str, chunker: Chunker) -> None:
        self.survey, self.doc_id = survey, doc_id
        self.document = survey.document(doc_id)
        parts = list(sections(self.document.text, self.document.kind))
        self.title = title_of(self.document, parts)
        passages = [passage for part in parts for passage in _passages(part)]
        self.passages = passages[:: len(passages) // _MOST_PASSAGES + 1]
        self._chunk_texts = [normalize(fit_bytes(chunk.text, TEXT_BYTES)) for chunk in chunker(self.document)]

    @cached_property
    def copies(self) -> frozenset[str]:
        """The documents that say all that this one says, or under the same title half, as another version does."""
        blocks = [prose.plain(block) for passage in self.passages for block in prose.blocks(passage.body)]
        sample = blocks[:: len(blocks) // _SAMPLED_BLOCKS + 1]
        shared: Counter[str] = Counter()
        for block in sample:
            shared.update(dict.fromkeys(self.survey.rivals(block, self.doc_id), len(block)))
        whole, namesakes = sum(map(len, sample)), self.survey.namesakes(self.title, self.doc_id)
        found = {doc for doc, size in shared.items() if size >= (whole / 2 if doc in namesakes else whole)}
        # A document that only takes this one in, among much else, is no copy.
        most = 1.5 * self.survey.listed[self.doc_id].size
        return frozenset(doc for doc in found if self.survey.listed[doc].size < most and len(found) <= _MOST_COPIES)

    def in_scope(self, doc_ids: Set[str]) -> set[str]:
        """Those that a search in this document's scope can find."""
        scope = self.document.scope
        return {doc_id for doc_id in doc_ids if not scope or self.survey.listed[doc_id].scope == scope}

    def draft(self, kind: Kind, query: str, keyword: str, passage: Passage | None, rivals: Set[str]) -> Draft:
        """`rivals` answer as well. Those of its scope are expected too, and the others are kept out by naming it."""
        near = self.in_scope(rivals)
        scope = self.document.scope if near != rivals else ""
        return Draft(self.doc_id, kind, query, keyword, passage.place if passage else "", scope, tuple(sorted(near)))

    def chunks_with(self, quote: str) -> list[int]:
        wanted = normalize(quote)
        return [number for number, text in enumerate(self._chunk_texts) if wanted in text]

    def is_telling(self, phrase: str) -> bool:
        """Whether few other documents have it."""
        return len(self.survey.rivals(phrase, self.doc_id) - self.copies) <= 2 + len(self.survey.listed) // 200

    def own_sentences(self, text: str, besides: Set[str] = frozenset()) -> list[str]:
        """Those that no other document has, `besides` these."""
        found = (sentence for block in prose.blocks(text) for sentence in prose.sentences(block) or [block])
        return [sentence for sentence in found if self.survey.rivals(prose.plain(sentence), self.doc_id) <= besides]

    def keyword(self, text: str, query: str) -> str:
        """A few words of `text` that lie whole in one chunk, and if they can be, are not the query's."""
        asked = terms(query)

        def worth(quote: _Quote) -> float:
            rarities = (self.survey.rarity(term) * (0.3 if term in asked else 1) for term in sorted(terms(quote.text)))
            return sum(rarities) * 0.4**quote.loose_ends

        ranked = sorted(_quotes(text), key=worth, reverse=True)
        return next((quote.text for quote in ranked[:20] if len(self.chunks_with(quote.text)) == 1), "")


def _passages(part: Section) -> Iterator[Passage]:
    names = [name for _, name in part.headings]
    text, start = prose.without_code(part.body).strip(), 0
    while start < len(text):
        end = _passage_end(text, start)
        yield Passage(" > ".join(names), names[-1] if names and not start else "", text[start:end].strip())
        start = end


def _passage_end(text: str, start: int) -> int:
    limit = start + _PASSAGE_CHARACTERS
    if limit >= len(text):
        return len(text)
    for mark in ("\n\n", ". ", "。", "\n", " "):
        if (found := text.rfind(mark, start + _PASSAGE_CHARACTERS // 3, limit)) > 0:
            return found + len(mark)
    return limit


def _quotes(text: str) -> Iterator[_Quote]:
    for block in prose.blocks(_ADDRESS.sub("|", prose.LINK.sub("|", text))):
        for run in _plain_runs(block):
            # Beyond either end stands a mark, which ends a phrase as a function word does.
            means = [False, *(is_content(block[start:end]) for start, end in run), False]
            for first, size in product(range(1, len(run) + 1), range(_FEWEST_WORDS, _MOST_WORDS + 1)):
                last = first + size - 1
                if last <= len(run) and means[first] and means[last]:
                    quoted = block[run[first - 1][0] : run[last - 1][1]]
                    yield _Quote(" ".join(quoted.split()), means[first - 1] + means[last + 1])


def _plain_runs(block: str) -> list[list[tuple[int, int]]]:
    """The words that have nothing but spaces between them."""
    runs: list[list[tuple[int, int]]] = []
    for start, end in word_spans(block):
        if _PLAIN_WORD.fullmatch(block[start:end]) and not _NUMBER_GOES_ON.match(block, end):
            if not runs or block[runs[-1][-1][1] : start].strip():
                runs.append([])
            runs[-1].append((start, end))
    return runs
