"""Where the text of a page went, worked out from the sketches of two runs."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.gate.run import Result
from ragsnap.suite.baseline.reviewed import Answer
from ragsnap.suite.corpus.changes import DocumentChanges
from ragsnap.suite.recording.sketches import Section, Sketch, Sketches, query_words, section_of, sketch_of

_MOST = 0.5
# With this share of a passage's sentences, a page may have a rewording of it.
_SOME = 0.25
_NO_PAGE = Sketch("", [], "", {})
_HEADING = re.compile(r"(?m)^#{1,6} .*")
# An item of a list and a row of a table can move alone.
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=[-*+] |\d+\. |\|)")


class Present(NamedTuple):
    """Most of it is still on its page."""


class Moved(NamedTuple):
    """Most of it has left its page, and stands on each of these."""

    pages: Sequence[str]


class Reworded(NamedTuple):
    """Its wording is gone, but something seems to have taken its place, on its own page or on another."""

    page: str


class Gone(NamedTuple):
    """It is on no page any more."""


Whereabouts = Present | Moved | Reworded | Gone


class PageEdits:
    """The pages whose text differs between two runs. Of a page that either run has no sketch of, it knows nothing."""

    def __init__(self, before: Sketches, now: Sketches, documents: DocumentChanges) -> None:
        self._before, self._now = before, now
        self._removed = set(documents.removed)
        self._renamed_from = {new: old for old, new in documents.renamed.items()}
        self._edited = set(documents.edited)
        differing = [doc for doc in now if doc in before and now[doc] != before[doc]]
        self._changed = {
            doc: self.before(doc) for doc in differing if self.before(doc).sections != self.now(doc).sections
        }
        self._grown = {doc: self.now(doc) for doc in (*self._changed, *documents.added)}
        self._changed |= {doc: self.before(doc) for doc in documents.removed}
        self._heirs = self._find_heirs()

    def before(self, doc: str) -> Sketch:
        return sketch_of(self._before, self._renamed_from.get(doc, doc)) or _NO_PAGE

    def now(self, doc: str) -> Sketch:
        return sketch_of(self._now, doc) or _NO_PAGE

    @property
    def changed(self) -> Collection[str]:
        """The pages that had text, and have other text now or are gone."""
        return self._changed

    def touches(self, doc: str) -> bool:
        return doc in self._changed or doc in self._edited

    def is_removed(self, doc: str) -> bool:
        return doc in self._removed

    def has_new_text(self, doc: str) -> bool:
        return doc in self._grown

    def took(self, word: str, doc: str) -> bool:
        """Whether an edit of the page's own file removed a word that a case expects of it."""
        is_gone = doc in self._edited and doc in self._before and self.now(doc).has.get(word) is False
        return is_gone and self.before(doc).has.get(word, True)

    def _find_heirs(self) -> dict[str, list[str]]:
        """A sentence that a page lost -> the pages that took it over."""
        lost = {run for doc, sketch in self._changed.items() for run in sketch.runs - self.now(doc).runs}
        holders: dict[str, list[str]] = {}
        for doc in self._now if lost else ():
            for run in lost & self.now(doc).runs:
                holders.setdefault(run, []).append(doc)
        had = {doc: self.before(doc).runs for doc in self._grown}
        heirs = {}
        for run, docs in holders.items():
            # A sentence that several pages had all along is a template. One page may be a copy that was made earlier.
            heirs[run] = [doc for doc in docs if len(docs) == 1 or (doc in had and run not in had[doc])]
        return heirs

    def _shares(self, doc: str, runs: Collection[str]) -> dict[str, float]:
        """Each page that has a part of these sentences of one page, itself among them, the greatest part first."""
        kept = self.now(doc).runs
        pages = Counter(page for run in runs for page in ([doc] if run in kept else self._heirs.get(run, ())))
        return {page: count / len(runs) for page, count in sorted(pages.items(), key=lambda each: (-each[1], each[0]))}

    def whereabouts(self, doc: str, passage: Section) -> Whereabouts:
        shares = self._shares(doc, passage.runs)
        if doc not in self._changed or shares.get(doc, 0) >= _MOST:
            return Present()
        if pages := [page for page, share in shares.items() if share > _MOST]:
            return Moved(pages)
        likely = [page for page, share in shares.items() if share >= _SOME]
        return next(map(Reworded, [*likely, *self._successors(doc, passage)]), Gone())

    def _successors(self, doc: str, passage: Section) -> Iterator[str]:
        """The pages with a section of its size, under its heading or, on its own page, under a new one."""
        for page in (doc, *self._grown):
            known = {section.heading for section in self.before(page).sections}
            for heading, words, _ in self._grown.get(page, _NO_PAGE).sections:
                signs = (heading == passage.heading, heading not in known)
                if words >= _MOST * passage.words and (any(signs) if page == doc else heading and all(signs)):
                    yield page

    def passage(self, doc: str, answer: Answer | None) -> Section:
        """The part of a page that answered a case. Where that is not known, it is the whole page."""
        page = self.before(doc)
        runs = page.runs.intersection(answer.runs) if answer and answer.doc == doc else ()
        if not runs:
            return Section("", page.words, list(page.runs))
        return max(page.sections, key=lambda section: len(set(runs) & set(section.runs)))._replace(runs=list(runs))

    def words_kept(self, doc: str) -> int:
        """A page's words now, and those that other pages took over from it."""
        page, kept = self.before(doc), self.now(doc).runs
        moved = 0.0
        for _, words, runs in page.sections:
            share = sum(run not in kept and bool(self._heirs.get(run)) for run in runs) / (len(runs) or 1)
            moved += words if share > _MOST else words * share
        # A page that was renamed may have been reworded too.
        heirs = self._shares(doc, page.runs) if doc in self._removed else {}
        renamed = [self.now(heir).words for heir, share in heirs.items() if share > _MOST and heir not in self._before]
        return max([self.now(doc).words + round(moved), *renamed])

    def removed_sections(self) -> Mapping[str, Sequence[Section]]:
        gone = {
            doc: [section for section in sketch.sections if isinstance(self.whereabouts(doc, section), Gone)]
            for doc, sketch in sorted(self._changed.items())
        }
        return {doc: sections for doc, sections in gone.items() if sections}


def answer_of(result: Result) -> Answer | None:
    """The paragraphs with a case's keywords, or else with its query's words, in the best block of an expected page."""
    relevant, keywords = result.case.relevant, list(map(normalize, result.case.keywords))
    blocks = [(doc, text) for doc, text in zip(*result.blocks, strict=True) if doc in relevant]
    if not blocks:
        return None
    doc, text = max(blocks, key=lambda block: _count(keywords, block[1]))
    words = keywords if _count(keywords, text) else query_words(result.case)
    # A block may be a whole page.
    section = max(_HEADING.split(text), key=lambda part: (_count(words, part), bool(part.strip())))
    paragraphs = [part for part in _PARAGRAPH_END.split(section) if _count(words, part)]
    runs = section_of("", "\n\n".join(paragraphs)).runs or section_of("", section).runs
    return Answer(doc, runs) if runs else None


def _count(words: Sequence[str], text: str) -> int:
    return sum(map(normalize(text).__contains__, words)) if words else 0
