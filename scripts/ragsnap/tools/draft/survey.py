"""One reading of the whole corpus, to learn what is one document's own and what several share."""

import math
import pickle
import posixpath
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ragsnap.base.limits import MEBIBYTE
from ragsnap.base.text import normalize
from ragsnap.engine.documents.chunking import title_of
from ragsnap.engine.documents.markdown import Section, sections
from ragsnap.suite.corpus.documents import Document
from ragsnap.tools.draft import prose
from ragsnap.tools.draft.links import is_folder_page, link_words, links_in
from ragsnap.tools.draft.prose import is_content, query_key, spelled_out, terms, word_terms, words

_KEPT_IN_MEMORY = 32 * MEBIBYTE
# A page of contents repeats every heading, and is the answer to none of them.
_NAVIGATION_LINKS, _NAVIGATION_SHARE = 5, 0.6
# A template shows in a sample of this many documents.
_SAMPLE = 1000
# A paragraph with this share of what is rare in a query competes for it.
_COMPETING = 0.8
_MOST_READ = 8

_NAME = "_"
# So many words in a row, in so many documents, were copied and not written anew.
_TEMPLATE_WORDS, _TEMPLATE_DOCUMENTS = 4, 3
_MOST_CHARACTERS = 30_000


class Listed(NamedTuple):
    scope: str
    # In bytes, which say more than characters do about how much a text tells.
    size: int
    position: int


class Survey:
    def __init__(self, documents: Iterable[Document]) -> None:
        self.listed: dict[str, Listed] = {}
        # The documents that have no text, and those that have little but links.
        self.empty: list[str] = []
        self.navigation: list[str] = []
        self._spool = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 - see close()
        self._term_uses: Counter[str] = Counter()
        self._heading_uses: Counter[str] = Counter()
        # The numbers of the paragraphs that hold each term, and the document of each paragraph.
        self._paragraphs: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        self._owners: list[str] = []
        self._titled: defaultdict[str, set[str]] = defaultdict(set)
        self._links: set[tuple[str, str, str]] = set()
        self._normal_text = lru_cache(200)(self._read_normal_text)
        for document in documents:
            self._add(document)
        self.link_words = link_words(self._links, self.listed)
        self.templates = Templates()
        for doc_id in sorted(self.listed)[:: len(self.listed) // _SAMPLE + 1]:
            document = self.document(doc_id)
            title = title_of(document, list(sections(document.text, document.kind)))
            self.templates.add(f"{document.description}\n\n{document.text}", names_of(doc_id, title))

    def _add(self, document: Document) -> None:
        parts = list(sections(document.text, document.kind))
        size = sum(len(part.body.encode(errors="replace")) for part in parts)
        links = list(links_in(document.text))
        self._links.update((document.doc_id, shown, address) for shown, address in links)
        if not size:
            self.empty.append(document.doc_id)
            return
        if _is_navigation(parts, links) or _is_front_page(document.doc_id, parts):
            self.navigation.append(document.doc_id)
            return
        self.listed[document.doc_id] = Listed(document.scope, size, self._spool.tell())
        pickle.dump(document, self._spool)
        self._heading_uses.update({query_key(name) for part in parts for _, name in part.headings})
        self._titled[_title_key(title_of(document, parts))].add(document.doc_id)
        used: set[str] = set()
        for paragraph in _paragraph_terms(document, parts):
            for term in paragraph:
                self._paragraphs[term].append(len(self._owners))
            self._owners.append(document.doc_id)
            used |= paragraph
        self._term_uses.update(used)

    def document(self, doc_id: str) -> Document:
        self._spool.seek(self.listed[doc_id].position)
        document: Document = pickle.load(self._spool)
        return document

    def linkers(self, doc_id: str) -> set[str]:
        return {source for sources in self.link_words.get(doc_id, {}).values() for source in sources}

    def namesakes(self, title: str, doc_id: str) -> set[str]:
        return self._titled[_title_key(title)] - {doc_id}

    def rarity(self, term: str) -> float:
        """From 0 for a term of every document, to 1 for a term of one."""
        count = len(self.listed) + 1
        return math.log(count / max(self._term_uses[term], 1)) / math.log(count)

    def is_common_heading(self, name: str) -> bool:
        return self._heading_uses[query_key(name)] > 2

    def rivals(self, text: str, doc_id: str) -> set[str]:
        """The other documents that have all the terms of a text in one paragraph, with its headings."""
        lists = sorted((self._paragraphs.get(term, array("I")) for term in terms(text)), key=len)
        if not lists:
            return set()
        shared = np.frombuffer(lists[0], np.uintc)
        for numbers in lists[1:]:
            shared = np.intersect1d(shared, np.frombuffer(numbers, np.uintc), assume_unique=True)
        return {self._owners[number] for number in shared.tolist()} - {doc_id}

    def has(self, doc_id: str, phrase: str) -> bool:
        return doc_id in self.listed and normalize(phrase) in self._normal_text(doc_id)

    def count_holders(self, phrase: str, doc_id: str, besides: Set[str]) -> int:
        """About how many other documents have these very words."""
        suspects = sorted(self.rivals(phrase, doc_id) - besides)
        sample = suspects[:_MOST_READ]
        found = sum(self.has(suspect, phrase) for suspect in sample)
        return found * len(suspects) // len(sample) if sample else 0

    def _read_normal_text(self, doc_id: str) -> str:
        return normalize(self.document(doc_id).text)

    def competitors(self, query: str, doc_id: str) -> set[str]:
        """The other documents that have nearly all of a query in one paragraph, and so may come to outrank this one."""
        weights = {term: self.rarity(term) + 0.1 for term in sorted(terms(query))}
        scores = np.zeros(len(self._owners))
        for term, weight in weights.items():
            scores[np.frombuffer(self._paragraphs.get(term, array("I")), np.uintc)] += weight
        close = np.flatnonzero(scores > _COMPETING * sum(weights.values()))
        return {self._owners[number] for number in close.tolist()} - {doc_id}

    def close(self) -> None:
        self._spool.close()


def _title_key(title: str) -> str:
    return query_key(title).replace(" ", "")


def _is_navigation(parts: list[Section], links: list[tuple[str, str]]) -> bool:
    if len(links) < _NAVIGATION_LINKS:
        return False
    linked = sum(char.isalpha() for shown, _ in links for char in shown)
    return linked > _NAVIGATION_SHARE * sum(char.isalpha() for part in parts for char in prose.plain(part.body))


def _is_front_page(doc_id: str, parts: list[Section]) -> bool:
    """A folder's index page that mostly points to other pages, with a line about each."""
    if not is_folder_page(doc_id):
        return False
    blocks = [block for part in parts for block in prose.blocks(part.body)]
    pointing = [block for block in blocks if any("://" not in address for _, address in links_in(block))]
    return len(pointing) > 1 and 2 * len(pointing) >= len(blocks)


def _paragraph_terms(document: Document, parts: list[Section]) -> Iterator[set[str]]:
    title = title_of(document, parts)
    title_terms = terms(f"{title} {spelled_out(title)}")
    yield title_terms | terms(document.description)
    for part in parts:
        above = title_terms | terms(" ".join(name for _, name in part.headings))
        yield above
        # Code counts, since error codes stand in it.
        for block in prose.blocks(part.body.replace("```", "\n").replace("~~~", "\n")):
            yield above | terms(prose.plain(block))


def names_of(doc_id: str, title: str) -> set[str]:
    """The terms by which a document calls its subject."""
    file_name = posixpath.splitext(posixpath.basename(doc_id))[0]
    return terms(f"{title} {spelled_out(title)} {spelled_out(file_name)}")


class Templates:
    """Wording that many documents have, each with its own name in it, as in "To remove the X plugin"."""

    def __init__(self) -> None:
        self._uses: Counter[int] = Counter()

    def add(self, text: str, names: set[str]) -> None:
        found: set[int] = set()
        half = _MOST_CHARACTERS // 2
        for block in prose.blocks(text[:half] + text[half:][-half:]):
            found.update(_runs(_masked(prose.plain(block), names)))
        self._uses.update(found)

    def hold(self, text: str, names: set[str]) -> bool:
        """Whether most of what the text says, apart from the names, is such wording."""
        masked = _masked(text, names)
        copied: set[int] = set()
        for start, run in enumerate(_runs(masked)):
            if self._uses[run] >= _TEMPLATE_DOCUMENTS:
                copied.update(range(start, start + _TEMPLATE_WORDS))
        telling = {index for index, word in enumerate(masked) if word != _NAME and is_content(word)}
        return len(telling & copied) > 0.6 * len(telling)


def _masked(text: str, names: set[str]) -> tuple[str, ...]:
    """The words, with one mark for each run of names."""
    masked: list[str] = []
    for word in words(text.lower()):
        own = word_terms(word)
        if not own or not own <= names:
            masked.append(word)
        elif masked[-1:] != [_NAME]:
            masked.append(_NAME)
    return tuple(masked)


def _runs(masked: tuple[str, ...]) -> Iterator[int]:
    return (hash(masked[start : start + _TEMPLATE_WORDS]) for start in range(len(masked) - _TEMPLATE_WORDS + 1))
