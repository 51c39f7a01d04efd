"""Fits imported labels and passages to the corpus, and names those that fit nothing in it."""

from collections.abc import Iterator, Sequence

from ragsnap.base.text import listed, quoted
from ragsnap.gate.explain.bare_text import without_comments
from ragsnap.gate.explain.nearest import Nearest
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import ImportedCase
from ragsnap.tools.importing.label_paths import Corpus
from ragsnap.tools.importing.passages import QuoteSearch, keywords_of, unmarked, without_emphasis

# No document has this id.
_ANYWHERE = ""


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
