"""Turns records, whichever format they came from, into entries of the golden set."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import folded, quoted
from ragsnap.suite.cases.editing import Entry
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, case_from, expected_docs, flaw, params_text
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.fields import Row
from ragsnap.tools.importing.label_cells import NO_DOCUMENT, NO_VALUE, labels_of, passages_of
from ragsnap.tools.importing.label_paths import Corpus

_NO_LABELS = "unlabelled (write [] for an off-topic query, or add these with --as queries)"
_OPTION_KEYS = {"match": "match", "window": "maxRank", "found": "expectFound", "scope": "kbScope"}


@dataclass
class ImportedCase:
    """A case that may be spread over several rows."""

    place: str
    query: str
    given_id: str
    grades: dict[str, int] = field(default_factory=dict)
    keywords: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    has_empty_list: bool = False
    # Keywords from another tool or a sheet, which may need fitting to the corpus. A golden set's own are `keywords`.
    passages: list[str] = field(default_factory=list)

    @property
    def request(self) -> tuple[str, str, str]:
        return self.query, self.options.get("kbScope", ""), params_text(self.options.get("params"))

    def entry(self) -> Entry:
        entry: Entry = {"caseId": self.given_id or _readable_id(*self.request), "query": self.query}
        if self.grades:
            entry["expectedDocs"] = expected_docs(self.grades)
        if keywords := self.keywords + self.passages:
            entry["expectedKeywords"] = list(dict.fromkeys(keywords))
        if self.tags:
            entry["tags"] = list(dict.fromkeys(self.tags))
        if self.has_empty_list and not (self.grades or keywords or "unlabelled" in self.options):
            entry["expectFound"] = False
        return entry | self.options


def _readable_id(query: str, scope: str, params: str) -> str:
    """The query's first words, and a digest, so that an id never depends on the other rows."""
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", query))
    words = re.sub(r"[\W_]+", "-", folded(plain)).strip("-")
    if len(words) > 40:
        words = words[:41].rpartition("-")[0] or words[:20]
    digest = hashlib.sha256(f"{query}\n{scope}{params}".encode(errors="replace")).hexdigest()[:6]
    return f"{words or 'case'}-{digest}"


def imported_cases(source: Source, rows: list[Row], corpus: Corpus) -> list[ImportedCase]:
    """The usable cases. Every row that gives none is named in the source's remarks."""
    cases: dict[tuple[str, ...], ImportedCase] = {}
    for row in rows:
        _blank_placeholders(row)
        case_id, query, params = row.text("id"), cells.tidy_query(row.text("query")), _params(row)
        key = (case_id,) if case_id else (query, row.text("scope"), params_text(params))
        if key not in cases and not query:
            row.remark("Not imported, since there is no query")
            continue
        case = cases.setdefault(key, ImportedCase(row.place, query, case_id))
        if query and query != case.query:
            raise row.error(f"the id {quoted(case_id)} has another query in {case.place}. Make them agree.")
        _add_labels(row, case, corpus)
        _add_options(row, case)
        if params:
            _set_option(row, case, "params", params)
    # An id column may number the rows and not the queries, which makes each row a case of its own.
    first: dict[tuple[str, ...], ImportedCase] = {}
    for case in cases.values():
        if first.setdefault(case.request, case) is not case:
            source.remark("The same query under another id (--id-column none makes them one case)", case.place)
    return [case for case in cases.values() if _is_usable(source, case)]


def _blank_placeholders(row: Row) -> None:
    for role in ("keywords", "grade", "tags", *_OPTION_KEYS):
        value = row.values.get(role)
        is_placeholder = isinstance(value, str) and NO_VALUE.fullmatch(value.strip())
        if is_placeholder or (role == "window" and value is cells.NAN):
            row.source.remark(f"Read as blank in {row.paths[role]}", f"{row.place} {quoted(value or 'NaN')}")
            row.values[role] = None


def _params(row: Row) -> dict[str, Any]:
    value = row.values.get("params")
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = jsonio.parse(value, "params", jsonio.EDITED)
        except InputError:
            raise row.error("params is not valid JSON. Check its quotes and commas.") from None
    if not isinstance(value, dict):
        if not cells.is_blank(value):
            row.remark("params was left out, since it is not an object")
        return {}
    try:
        jsonio.inline(value)
    except (TypeError, ValueError):
        raise row.error("params has a value that JSON cannot hold, such as NaN. Write it as text.") from None
    return value


def _add_labels(row: Row, case: ImportedCase, corpus: Corpus) -> None:
    source, place, values, paths = row
    labels, passages = list(labels_of(row)), list(passages_of(row))
    # Passages stand in for documents where, as in Ragas, there are none.
    given = str(values.get("docs", values.get("keywords")))
    is_unanswerable = cells.is_no(values.get("answerable")) or cells.is_yes(values.get("unanswerable"))
    if is_unanswerable or re.fullmatch(r"\[\s*\]|\{\s*\}", given):
        case.has_empty_list = True
    is_golden_set = (paths.get("id"), paths.get("keywords")) == ("caseId", "expectedKeywords")
    (case.keywords if is_golden_set else case.passages).extend(passages)
    if not passages and not labels and cells.is_blank(values.get("found")) and place != case.place:
        source.remark("Rows with no document", place)
    for doc, written in labels:
        grade = cells.grade_of(written, source, place)
        # An object of grades, as from qrels, has only real ids. And the corpus may have a none.md.
        if NO_DOCUMENT.fullmatch(doc) and not isinstance(values["docs"], dict) and not corpus.paths.is_whole_path(doc):
            source.remark(f"Read as blank in {paths['docs']}", f"{place} {quoted(doc, 40)}")
        elif grade is None:
            source.remark("Unjudged, since the grade is blank", place)
        elif case.grades.setdefault(doc, grade) != grade:
            both = f"{case.grades[doc]} and {grade}"
            raise row.error(f"{quoted(doc)} has the grades {both} for one query. Keep one of them.")


def _add_options(row: Row, case: ImportedCase) -> None:
    case.tags += row.tags()
    if row.text("unlabelled") and _flag(row, "unlabelled"):
        case.options["unlabelled"] = True
    if (origin := row.values.get("origin")) in (EXTRACTED, GENERATED):
        case.options["origin"] = origin
    elif not cells.is_blank(origin):
        row.remark(f"origin was left out, since it is neither {EXTRACTED} nor {GENERATED}")
    for role, key in _OPTION_KEYS.items():
        if text := row.text(role):
            _set_option(row, case, key, _option_value(row, role, text))
    note, earlier = row.text("note"), case.options.get("note", "")
    if note not in earlier:
        case.options["note"] = f"{earlier}\n{note}".strip()


def _flag(row: Row, role: str) -> bool:
    text = row.text(role)
    if not cells.is_yes(text) and not cells.is_no(text):
        raise row.error(f"{quoted(text, 40)} is neither true nor false. Write one of them.")
    return cells.is_yes(text)


def _option_value(row: Row, role: str, text: str) -> Any:
    if role == "found":
        return _flag(row, role)
    if role == "match":
        if text.lower() not in ("any", "all"):
            raise row.error(f"match must be any or all, not {quoted(text, 40)}. Change it there.")
        return text.lower()
    if role == "window":
        number = cells.number_of(text)
        # 1,000 could be one or a thousand.
        if number is None or number < 1 or not number.is_integer() or text.endswith(",000"):
            raise row.error(f"maxRank must be a whole number from 1, not {quoted(text, 40)}. Change it there.")
        return int(number)
    return text


def _set_option(row: Row, case: ImportedCase, key: str, value: Any) -> None:
    if case.options.setdefault(key, value) != value:
        raise row.error(f"{key} differs from that in {case.place}, for one case. Make them agree.")


def _is_usable(source: Source, case: ImportedCase) -> bool:
    entry = case.entry()
    problem = flaw(case_from(entry["caseId"], entry))
    if problem and (entry.get("expectFound") is False or "unlabelled" in entry):
        raise source.error(case.place, f"the case {problem}. Keep one or the other.")
    if problem:
        why = "no document is graded as relevant" if case.grades else _NO_LABELS
        source.remark(f"Not imported, {why}", f"{case.place} {quoted(case.query, 40)}")
    return not problem
