"""judge's sheet: the hits and the drafts that wait for a person, on their way to a spreadsheet."""

import csv
import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from ragsnap.base.text import listed, printable, shorten
from ragsnap.gate.run import Result
from ragsnap.gate.score.summary import JUDGED_DEPTH
from ragsnap.gate.verdict import Verdict
from ragsnap.render.account import changed_unlabelled
from ragsnap.render.passages import excerpt, marked
from ragsnap.suite.cases.golden import Case, params_text
from ragsnap.suite.corpus.documents import documents, plain_yaml
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.suite import Suite

# The tag of a draft that a person has kept.
REVIEWED = "reviewed"
HIT, DRAFT = "ref", "draft"
_FORMULA_STARTS = ("=", "+", "-", "@", "'", "＝", "＋", "－", "＠")
HEADER = ("grade", "query", "title", "passage", "rank", "caseId", "docId", "ref", "what to write")
_PASSAGE_LENGTH, _AROUND_KEYWORDS = 1500, 500
_FOR_A_HIT = "0 if the passage does not answer the query, 1 or more if it does"
_FOR_A_DRAFT = "keep or drop; to reword, change the query"
Row = list[str]


class Reference(NamedTuple):
    """What a row is about."""

    kind: str
    case_id: str
    doc: str
    # Of the query that the row showed. None in a row that someone added.
    digest: str | None

    @property
    def subject(self) -> tuple[str, ...]:
        return self.kind, self.case_id, self.doc

    def cell(self) -> str:
        """Plain ASCII that no spreadsheet takes for a number or a date, as it would 007 or 1-2."""
        ids = (quote(name, safe="/", errors="surrogatepass") for name in (self.case_id, self.doc))
        return ":".join([self.kind, *ids, self.digest or ""])

    @classmethod
    def from_cell(cls, cell: str) -> Self | None:
        parts = cell.split(":")
        if len(parts) != 4 or parts[0] not in (HIT, DRAFT):
            return None
        return cls(parts[0], unquote(parts[1]), unquote(parts[2]), parts[3])


def query_digest(case: Case) -> str:
    return hashlib.sha256(f"{case.query}{params_text(case.params)}".encode(errors="replace")).hexdigest()[:6]


def as_text(cell: str) -> str:
    text = printable(" ".join(cell.split()))
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


class Sheet(NamedTuple):
    """Its rows, in this order."""

    changed: list[Row]
    drafts: list[Row]
    hits: list[Row]
    unlabelled: list[Row]

    def text(self, notes: Mapping[tuple[str, ...], Mapping[str, str]]) -> str:
        """`notes` has the cells of people's own columns, by the `subject` of their row."""
        rows = [row for group in self for row in group]
        references = (Reference.from_cell(row[HEADER.index("ref")]) for row in rows)
        own = [notes.get(each.subject, {}) if each else {} for each in references]
        columns = list(dict.fromkeys(name for cells in own for name in cells))
        table = [[*HEADER, *map(as_text, columns)]]
        table += [
            row + [as_text(cells.get(name, "")) for name in columns] for row, cells in zip(rows, own, strict=True)
        ]
        text = io.StringIO()
        # With every cell in quotes, a semicolon cannot start a new one where that is the local delimiter.
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(table)
        return "\ufeff" + text.getvalue()  # The mark makes Excel read UTF-8.


def awaits_review(case: Case) -> bool:
    return bool(case.origin) and not case.unlabelled and REVIEWED not in case.tags


def sheet_of_drafts(suite: Suite, cases: Sequence[Case]) -> Sheet:
    """Drafts can be reviewed before anything is recorded."""
    drafts = list(filter(awaits_review, cases))
    rows = _Rows(suite, None, {doc for case in drafts for doc in case.relevant})
    return Sheet([], [rows.of_draft(case, []) for case in drafts], [], [])


def sheet_of_results(suite: Suite, verdict: Verdict) -> Sheet:
    results = verdict.run.results.values()
    drafts = [result for result in results if awaits_review(result.case)]
    unlabelled = {result.case.case_id: result for result in results if result.case.unlabelled}
    earlier = {
        each.case_id: each.old.docs for each in changed_unlabelled(verdict) if each.old and each.case_id in unlabelled
    }
    # No fixture need have the text of these.
    shown = {doc for result in drafts for doc in result.case.relevant}.union(*earlier.values())
    rows = _Rows(suite, FixtureTree(suite, [result.case for result in results]), shown)
    moved = [row for case_id, docs in earlier.items() for row in rows.of_change(unlabelled.pop(case_id), docs)]
    # A draft's other hits wait until it is known that its query stays.
    graded = (result for result in results if result.scores and not awaits_review(result.case))
    hits = [(_consequence(result, rank), row) for result in graded for rank, row in rows.of_hits(result)]
    return Sheet(
        moved,
        [rows.of_draft(result.case, result.docs) for result in drafts],
        [row for _, row in sorted(hits, key=lambda hit: hit[0])],
        [row for result in unlabelled.values() for _, row in rows.of_hits(result)],
    )


class _Rows:
    def __init__(self, suite: Suite, tree: FixtureTree | None, from_corpus: set[str]) -> None:
        pages = documents(suite, plain_yaml) if from_corpus and suite.corpus.exists() else ()
        self._tree, self._corpus = tree, {page.doc_id: page for page in pages if page.doc_id in from_corpus}

    def _recorded(self, case: Case) -> list[tuple[str, str, str]]:
        """The document, title and text of each block."""
        if self._tree is None:
            return []
        blocks, document = self._tree.load(case.case_id)
        raw = self._tree.reader.raw_blocks(document["lookupResult"])
        titles = [str(block.get("title") or "") if isinstance(block, dict) else "" for block in raw]
        return list(zip(blocks.doc_ids, titles, blocks.contents, strict=True))

    def of_hits(self, result: Result) -> Iterator[tuple[int, Row]]:
        first_blocks = {doc: (title, text) for doc, title, text in reversed(self._recorded(result.case))}
        for rank, doc in enumerate(result.docs[:JUDGED_DEPTH], 1):
            if doc not in result.case.grades:
                title, text = first_blocks[doc]
                yield rank, _row(HIT, result.case, doc, title, text, str(rank), _FOR_A_HIT)

    def of_change(self, result: Result, earlier: list[str]) -> Iterator[Row]:
        """The answer may be a document that has dropped out."""
        yield from (row for _, row in self.of_hits(result))
        for rank, doc in enumerate(earlier[:JUDGED_DEPTH], 1):
            if doc not in result.docs[:JUDGED_DEPTH] and doc not in result.case.grades:
                yield _row(HIT, result.case, doc, *self._from_corpus(doc), f"was {rank}", _FOR_A_HIT)

    def _from_corpus(self, doc: str) -> tuple[str, str]:
        document = self._corpus.get(doc)
        return (document.title or document.fallback_title, document.text) if document else ("", "")

    def of_draft(self, case: Case, docs: list[str]) -> Row:
        relevant = case.relevant
        passages = [block for block in self._recorded(case) if block[0] in relevant]
        passages += [(doc, *self._from_corpus(doc)) for doc in relevant]
        holders = ((doc, title, around) for doc, title, text in passages if (around := _around_keywords(case, text)))
        doc, title, text = next(holders, passages[0] if passages else ("", "", ""))
        rank = min((docs.index(each) + 1 for each in relevant if each in docs), default=0)
        found = str(rank or "not found") if self._tree else ""
        others = [each for each in relevant if each != doc]
        advice = _FOR_A_DRAFT + (f" (it also expects {listed(others)})" if others else "")
        return _row(DRAFT, case, doc, title, text or " ... ".join(case.keywords), found, advice)


def _around_keywords(case: Case, text: str) -> str:
    """Empty where the text has none of them."""
    pieces = excerpt([text], case.keywords, _AROUND_KEYWORDS)
    return marked(pieces) if pieces[1:] else ""


def _row(kind: str, case: Case, doc: str, title: str, passage: str, rank: str, advice: str) -> Row:
    if case.unlabelled:
        advice += "; drop takes the query out"
    if case.params:
        advice += f" (asked with {shorten(params_text(case.params), _PASSAGE_LENGTH)})"
    texts = (case.query, title, shorten(passage, _PASSAGE_LENGTH), rank, case.case_id, doc)
    return ["", *map(as_text, texts), Reference(kind, case.case_id, doc, query_digest(case)).cell(), as_text(advice)]


def _consequence(result: Result, rank: int) -> tuple[bool, bool, bool, int]:
    """Smallest for a hit that would turn a failing case green, then for one above every relevant document."""
    case = result.case
    first_relevant = next((at for at, doc in enumerate(result.docs, 1) if case.grades.get(doc, 0) > 0), rank + 1)
    could_fix = bool(result.failure) and rank <= case.window and case.match == "any"
    return not could_fix, rank > first_relevant, result.passed, rank
