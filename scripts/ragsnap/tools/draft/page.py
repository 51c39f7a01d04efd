"""One document as the seed will cut it: its passages, its copies, and the keyword for a query."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.engine.documents.chunking import TEXT_BYTES, Chunk, fit_bytes, title_of
from ragsnap.engine.documents.markdown import Section, sections
from ragsnap.suite.corpus.documents import Document
from ragsnap.tools.draft import prose
from ragsnap.tools.draft.drafts import Draft, Kind
from ragsnap.tools.draft.keywords import Fact, facts
from ragsnap.tools.draft.prose import query_key, spelled_out, term_list, terms
from ragsnap.tools.draft.survey import Survey, names_of

Chunker = Callable[[Document], list[Chunk]]
_MOST_PASSAGES, _PASSAGE_CHARACTERS = 400, 2500
_SAMPLED_BLOCKS, _MOST_COPIES = 40, 10
_LEAD = 1.2


class Passage(NamedTuple):
    """A section without its code, or a part of a long one."""

    # All the headings above it.
    place: str
    # Its own, which only a section's first passage has.
    heading: str
    body: str
    # The same with its code.
    written: str


class Page:
    def __init__(self, survey: Survey, doc_id: str, chunker: Chunker) -> None:
        self.survey, self.doc_id = survey, doc_id
        self.document = survey.document(doc_id)
        parts = list(sections(self.document.text, self.document.kind))
        self.title = title_of(self.document, parts)
        self.names = names_of(doc_id, self.title)
        passages = [passage for part in parts for passage in _passages(part)]
        self.passages = passages[:: len(passages) // _MOST_PASSAGES + 1]
        self.opening = passages[0].written if passages else ""
        self._chunks = [fit_bytes(chunk.text, TEXT_BYTES) for chunk in chunker(self.document)]
        self._chunk_texts = [normalize(text) for text in self._chunks]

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

    def is_template(self, text: str) -> bool:
        return self.survey.templates.hold(prose.plain(text), self.names)

    @cached_property
    def _chunk_terms(self) -> list[Counter[str]]:
        return [Counter(term_list(text) + prose.terms_within_names(text)) for text in self._chunks]

    def best_chunks(self, query: str) -> set[int]:
        """The one or two chunks that clearly share most with the query, as BM25 within this document would have it."""
        sizes = [found.total() for found in self._chunk_terms]
        scores, usual = [0.0] * len(sizes), sum(sizes) / max(len(sizes), 1)
        for term in sorted(terms(query)):
            holders = {number: found[term] for number, found in enumerate(self._chunk_terms) if term in found}
            for number, uses in holders.items():
                weight = uses / (uses + 0.5 + 0.7 * sizes[number] / usual)
                scores[number] += math.log(1 + len(scores) / len(holders)) * weight
        ranked = sorted(range(len(scores)), key=lambda number: -scores[number])
        # A search returns only a few chunks of one document, so those further down must be well behind.
        behind = [scores[number] for number in ranked[3:4]]
        least = max([0.85 * max(scores, default=0), *(_LEAD * score for score in behind)])
        return {number for number in ranked[:2] if scores[number] >= least}

    def keyword(self, query: str, answer: str) -> Fact | None:
        """The fact of the answer that best shows that it was retrieved. None if the query leads elsewhere."""
        parts, asked = list(prose.parts(answer)), terms(query) | self.names
        starts = [normalize(part)[:40] for part in parts]
        best = {number for number in self.best_chunks(query) if any(s in self._chunk_texts[number] for s in starts)}
        wanted = " ".join(self._chunk_texts[number] for number in sorted(best))
        found = [part for part, start in zip(parts, starts, strict=True) if start in wanted]
        own = [part for part in found if prose.is_code(part) or not self.is_template(part)]
        rated = []
        for distance, part in enumerate(own):
            for text, worth in dict.fromkeys(facts(part)):
                uses = wanted.count(normalize(text))
                if not uses or query_key(spelled_out(text)) in query_key(spelled_out(self.title)):
                    continue
                # What comes first is the answer, and the rest is detail.
                worth *= max(0.85**distance, 0.5)
                worth *= 0.6 if terms(text) <= asked else 1
                # One that is said twice outlives the loss of a sentence.
                worth *= 1 if uses > 1 else 0.85
                # One that stands elsewhere too says less about this passage.
                worth /= math.sqrt(1 + len(set(self.chunks_with(text)) - best))
                worth /= (1 + self.survey.count_holders(text, self.doc_id, self.copies)) ** 0.4
                rated.append(Fact(text, worth))
        return max(rated, key=lambda fact: fact.steadiness, default=None)


def _passages(section: Section) -> Iterator[Passage]:
    names = [name for _, name in section.headings]
    heading = names[-1] if names else ""
    for written in _pieces(section.body):
        if body := prose.without_code(written).strip():
            yield Passage(" > ".join(names), heading, body, written)
            heading = ""


def _pieces(text: str) -> Iterator[str]:
    """Cut between paragraphs where it can be, and never within code."""
    piece, size = "", 0
    for part in prose.split_at_code(text):
        if prose.is_code(part):
            piece += part
            continue
        while size + len(part) > _PASSAGE_CHARACTERS:
            end = _last_break(part, _PASSAGE_CHARACTERS - size)
            yield piece + part[:end]
            piece, size, part = "", 0, part[end:]
        piece, size = piece + part, size + len(part)
    yield piece


def _last_break(text: str, limit: int) -> int:
    for mark in ("\n\n", ". ", "。", "\n", " "):
        if (found := text.rfind(mark, limit // 3, limit)) > 0:
            return found + len(mark)
    return limit
