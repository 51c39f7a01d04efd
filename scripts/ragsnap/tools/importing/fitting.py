"""Fits imported labels and passages to the corpus, and names those that fit nothing in it."""

import os
from collections.abc import Iterator, Sequence

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.gate.explain.bare_text import without_comments
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import ImportedCase
from ragsnap.tools.importing.label_paths import LabelPaths
from ragsnap.tools.importing.passages import QuoteSearch, keywords_of, unmarked, without_emphasis

NOT_IN_CORPUS = "Labels that are not in the corpus"
AMBIGUOUS = "Labels that fit several documents, and so name none"
# No document has this id.
_ANYWHERE = ""


class _Corpus:
    """The documents that a label could mean."""

    def __init__(self, suite: Suite) -> None:
        listing = corpus.listing(suite)
        names = {path: name for name, path in listing.chosen.items()}
        self.name = os.path.basename(os.path.abspath(suite.corpus))
        self.passed_over = listing.passed_over
        # Id -> the name of its file.
        self.files = {each.doc_id: names.get(each.origin, each.doc_id) for each in documents(suite, plain_yaml)}


class _Quotes:
    """Each case's passages, sought in its relevant documents. With none of those, any document will do."""

    def __init__(self, suite: Suite, imported: Sequence[ImportedCase], known: _Corpus) -> None:
        wanted: dict[str, list[str]] = {}
        for case in imported:
            forms = [*case.passages, *(keyword for passage in case.passages for keyword in keywords_of(passage))]
            for doc in _places(case, known) if forms else ():
                wanted.setdefault(doc, []).extend(forms)
        self.searches = {doc: QuoteSearch(forms) for doc, forms in wanted.items()}
        self.unread: set[str] = set()
        for document in documents(suite, plain_yaml) if wanted else ():
            places = self.searches.keys() & {document.doc_id, _ANYWHERE}
            if document.is_unread:
                self.unread |= places
                continue
            for place in places:
                text = document.text if document.kind == "text" else without_comments(document.text)
                self.searches[place].look_in(f"# {document.title}\n\n{text}" if document.title else text)


def _places(case: ImportedCase, known: _Corpus) -> list[str]:
    return [doc for doc, grade in case.grades.items() if grade > 0 and doc in known.files] or [_ANYWHERE]


def fit_cases(source: Source, imported: Sequence[ImportedCase], suite: Suite | None, may_rewrite: bool) -> None:
    """`suite` is None where there is no corpus to look at."""
    for case in imported:
        case.passages = [part for passage in case.passages for part in unmarked(passage)]
    if suite and any(case.grades or case.passages for case in imported) and (known := _read(source, suite)):
        _fit_labels(source, imported, known, may_rewrite)
        quotes = _Quotes(suite, imported, known)
        for case in imported:
            case.passages = list(_spelled(source, case, _places(case, known), quotes, may_rewrite))
    for case in imported:
        given, case.passages = len(case.passages), [word for each in case.passages for word in keywords_of(each)]
        if len(case.passages) > given:
            source.remark("A passage was divided into keywords that each fit in a block", case.place)


def _read(source: Source, suite: Suite) -> _Corpus | None:
    try:
        known = _Corpus(suite)
    except InputError as error:
        source.remark("The corpus could not be read, so the labels were not checked", str(error).split("\n")[0])
        return None
    return known if known.files else None


def _fit_labels(source: Source, imported: Sequence[ImportedCase], known: _Corpus, may_rewrite: bool) -> None:
    unknown = dict.fromkeys(label for case in imported for label in case.grades if label not in known.files)
    if not unknown:
        return
    paths, nearest = LabelPaths(known.files, known.name), Nearest(known.files)
    passed_over = LabelPaths({name: name for name in known.passed_over}, known.name)
    meant = {}
    for label in unknown:
        fitting = paths.fitting(label)
        if len(fitting) == 1 and may_rewrite:
            meant[label] = fitting[0]
            source.remark("Labels that were resolved to a document's id", f"{label} -> {fitting[0]}")
        elif len(fitting) > 1:
            source.remark(AMBIGUOUS, f"{label} ({listed(fitting, 3)})")
        elif not fitting and passed_over.fitting(label):
            source.remark(NOT_IN_CORPUS, f"{label} (its type, corpus.include or corpus.exclude leaves the file out)")
        else:
            guess = fitting[0] if fitting else nearest.find(label.replace("\\", "/"))
            source.remark(NOT_IN_CORPUS, f"{label} (nearest: {guess})" if guess else label)
    for case in imported:
        grades: dict[str, int] = {}
        for label, grade in case.grades.items():
            doc = meant.get(label, label)
            if grades.setdefault(doc, grade) != grade:
                # Two chunks of one document, say. It is as relevant as the better one.
                grades[doc] = max(grades[doc], grade)
                source.remark("Labels of one document have two grades, and the higher was taken", case.place)
        case.grades = grades


def _spelled(
    source: Source, case: ImportedCase, places: list[str], quotes: _Quotes, may_rewrite: bool
) -> Iterator[str]:
    """The passages as their documents have them. One that is not there as a whole may be there in parts."""

    def holders(passage: str) -> list[QuoteSearch]:
        return [quotes.searches[place] for place in places if quotes.searches[place].is_found(passage)]

    for part in (part for each in case.passages for part in ([each] if holders(each) else keywords_of(each))):
        spellings = [search.better_spelling(part) for search in holders(part)]
        if spellings and all(spellings) and may_rewrite:
            source.remark("A passage was given its document's own markup", case.place)
            yield spellings[0]
        elif spellings:
            yield part
        elif quotes.unread.intersection(places):
            yield without_emphasis(part) if may_rewrite else part
        else:
            where = "the corpus" if places == [_ANYWHERE] else "their case's documents"
            source.remark(f"Keywords that are not in {where}", f"{case.place} {quoted(part, 40)}")
            yield part
