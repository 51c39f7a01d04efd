"""Fits imported labels and passages to the corpus, and names those that fit nothing in it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from ragsnap.base.bare_text import LINK_DEFINITION, TAG, bare, bare_words, without_comments
from ragsnap.base.phrase_search import PhraseSearch
from ragsnap.base.text import listed, normalize, quoted
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.recording.sketches import SENTENCE_END
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import ImportedCase
from ragsnap.tools.importing.label_paths import Corpus

# No document has this id.
_ANYWHERE = ""
# Ragas numbers the passages of a question that needs several.
_MARKER = re.compile(r"<\d+-hop>|\[(?:\.\.\.|…)\]")
_FRONT_MATTER = re.compile(r"\A---\s+[\w-]+:.*?\s---(?!\S)", re.DOTALL)
_HEADING = r"^ {0,3}#{1,6}(?:[ \t]++(?P<heading>.*+))?$"
_UNDERLINED_HEADING = r"(?:\A|(?<=\n\n))\S.*+\n(?:={3,}|-{3,})[ \t]*$"
_RULE_OR_FENCE = r"^[ \t|:]*+[-=*_]{3}[-=*_|: \t]*+$|^[ \t]*+(?:```|~~~)\S*+$"
_NOT_IN_A_BLOCK = re.compile(f"(?m){_HEADING}|{_UNDERLINED_HEADING}|{_RULE_OR_FENCE}|{LINK_DEFINITION}")
# With the default model a chunk has about 1,000 characters, and a paragraph this short is seldom cut.
_LONGEST = 600
# Anything shorter is a keyword that someone typed, in which a tag is meant as written.
_SHORTEST = 60
# Fewer letters than this turn up by chance once the spaces are gone.
_TELLING = 12


def fit_cases(source: Source, cases: Sequence[ImportedCase], corpus: Corpus) -> int:
    """Returns how many labels name no document of the corpus."""
    strays = 0
    for case in cases:
        case.passages = [part for passage in case.passages for part in unmarked(passage)]
    if any(case.grades or case.passages for case in cases) and corpus.files:
        strays = _fit_labels(source, cases, corpus)
        quotes = _Quotes(cases, corpus)
        for case in cases:
            case.passages = list(quotes.as_in_the_documents(source, case))
    for case in cases:
        keywords = [keyword for passage in case.passages for keyword in keywords_of(passage)]
        if len(keywords) > len(case.passages):
            source.remark("A passage was divided into keywords that each fit in a block", case.place)
        case.passages = keywords
    return strays


def _fit_labels(source: Source, cases: Sequence[ImportedCase], corpus: Corpus) -> int:
    unknown = dict.fromkeys(label for case in cases for label in case.grades if label not in corpus.files)
    if not unknown:
        return 0
    nearest, absent = Nearest(corpus.files), "Labels that are not in the corpus"
    meant = {}
    for label in unknown:
        fitting = corpus.paths.fitting(label)
        if len(fitting) == 1 and corpus.gives_the_ids:
            meant[label] = fitting[0]
            source.remark("Labels that were resolved to a document's id", f"{label} -> {fitting[0]}")
        elif len(fitting) > 1:
            source.remark("Labels that fit several documents, and so name none", f"{label} ({listed(fitting, 3)})")
        elif not fitting and corpus.passed_over.fitting(label):
            source.remark(absent, f"{label} (its type, corpus.include or corpus.exclude leaves the file out)")
        else:
            guess = fitting[0] if fitting else nearest.find(label.replace("\\", "/"))
            source.remark(absent, f"{label} (nearest: {guess})" if guess else label)
    for case in cases:
        grades: dict[str, int] = {}
        for label, grade in case.grades.items():
            doc = meant.get(label, label)
            if grades.setdefault(doc, grade) != grade:
                # Two chunks of one document, say. It is as relevant as the better one.
                grades[doc] = max(grades[doc], grade)
                source.remark("Labels of one document have two grades, and the higher was taken", case.place)
        case.grades = grades
    return len(unknown) - len(meant)


class _Quotes:
    """Each case's passages, sought in its relevant documents. With none of those, any document will do."""

    def __init__(self, cases: Sequence[ImportedCase], corpus: Corpus) -> None:
        self._corpus = corpus
        wanted: dict[str, list[str]] = {}
        for case in cases:
            forms = [*case.passages, *(keyword for passage in case.passages for keyword in keywords_of(passage))]
            for doc in self._places(case) if forms else ():
                wanted.setdefault(doc, []).extend(forms)
        self._searches = {doc: QuoteSearch(forms) for doc, forms in wanted.items()}
        self._unread: set[str] = set()
        for document in documents(corpus.suite, plain_yaml) if wanted else ():
            places = self._searches.keys() & {document.doc_id, _ANYWHERE}
            if document.is_unread:
                self._unread |= places
                continue
            for place in places:
                text = document.text if document.kind == "text" else without_comments(document.text)
                self._searches[place].look_in(f"# {document.title}\n\n{text}" if document.title else text)

    def as_in_the_documents(self, source: Source, case: ImportedCase) -> Iterator[str]:
        places, may_rewrite = self._places(case), self._corpus.gives_the_ids

        def spellings_of(passage: str) -> list[str]:
            searches = (self._searches[place] for place in places)
            return [search.better_spelling(passage) for search in searches if search.is_found(passage)]

        for passage in case.passages:
            # One that is not there as a whole may be there in parts.
            for part in [passage] if spellings_of(passage) else keywords_of(passage):
                spellings = spellings_of(part)
                if spellings and all(spellings) and may_rewrite:
                    source.remark("A passage was given its document's own markup", case.place)
                    yield spellings[0]
                elif spellings:
                    yield part
                elif self._unread.intersection(places):
                    yield without_emphasis(part) if may_rewrite else part
                else:
                    where = "the corpus" if places == [_ANYWHERE] else "their case's documents"
                    source.remark(f"Keywords that are not in {where}", f"{case.place} {quoted(part, 40)}")
                    yield part

    def _places(self, case: ImportedCase) -> list[str]:
        return [doc for doc, grade in case.grades.items() if grade > 0 and doc in self._corpus.files] or [_ANYWHERE]


def unmarked(passage: str) -> list[str]:
    """The parts between an exporter's markers, without front matter or the dots that mark a cut."""
    parts = _MARKER.split(passage)
    if len(parts) == 1 and len(passage) < _SHORTEST:
        return parts
    uncut = (re.sub(r"\A(?:\.\.\.|…)|(?:\.\.\.|…)\Z", "", part.strip()).strip() for part in parts)
    return [_FRONT_MATTER.sub("", part).strip() or part for part in uncut if part]


def keywords_of(passage: str) -> list[str]:
    """Headings and the like become a block's first line or are left out, and a block may end at any paragraph."""
    if "\n" not in passage and len(passage) < _SHORTEST:
        return [re.sub(r"^#{1,6} +(?=\S)", "", passage)]
    text = re.sub(TAG, "\n\n", _NOT_IN_A_BLOCK.sub("\n\n", without_comments(passage)))
    pieces = re.split(r"\n[ \t]*+\n", text)
    # The chunker cuts a long paragraph at a line, or else at a sentence.
    for split in (str.splitlines, SENTENCE_END.split):
        pieces = [part.strip() for piece in pieces for part in (split(piece) if len(piece) > _LONGEST else [piece])]
    headings = [found["heading"].strip(" #") for found in _NOT_IN_A_BLOCK.finditer(passage) if found["heading"]]
    return [piece for piece in pieces if re.search(r"\w", piece)] or list(filter(None, headings)) or [passage]


def without_emphasis(passage: str) -> str:
    """The text of an HTML, PDF or docx file has none, whatever another tool made of it."""
    return re.sub(r"\*\*|`|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])", "", passage)


class QuoteSearch:
    """Finds passages in the documents whatever their markup, since exporters add it and strip it."""

    def __init__(self, passages: Iterable[str]) -> None:
        self._forms = {each: (normalize(each), bare(without_comments(each))) for each in passages}
        self._as_written = PhraseSearch(written for written, _ in self._forms.values())
        self._bare = PhraseSearch(stripped for _, stripped in self._forms.values() if len(stripped) >= _TELLING)
        self._quotes: dict[str, str] = {}

    def look_in(self, text: str) -> None:
        if self._as_written.missing:
            self._as_written.take_from(normalize(text))
        if not self._bare.missing:
            return
        words = list(bare_words(text))
        starts = [0, *accumulate(len(word) for word, _ in words)]

        def span_of(at: int) -> tuple[int, int]:
            number = bisect_right(starts, at) - 1
            word, (start, end) = words[number]
            within = start + at - starts[number]
            return (within, within + 1) if len(word) == end - start else (start, end)

        for stripped, at in self._bare.take_from("".join(word for word, _ in words)).items():
            start, end = span_of(at)[0], span_of(at + len(stripped) - 1)[1]
            before = text[max(start - 12, 0) : start]
            if "\n" in text[start:end] and (marks := re.search(r"(?m)^#{1,6} \Z", before)):
                start -= len(marks[0])
            self._quotes[stripped] = text[start:end]

    def is_found(self, passage: str) -> bool:
        written, stripped = self._forms[passage]
        return written not in self._as_written.missing or stripped in self._quotes

    def better_spelling(self, passage: str) -> str:
        """The document's own, if the passage differs from it or does not show where its blocks may end."""
        written, stripped = self._forms[passage]
        quote = self._quotes.get(stripped, "")
        has_more_headings = len(_NOT_IN_A_BLOCK.findall(quote)) > len(_NOT_IN_A_BLOCK.findall(passage))
        hides_ends = has_more_headings or len(keywords_of(quote)) > len(keywords_of(passage))
        return quote if written in self._as_written.missing or hides_ends else ""
