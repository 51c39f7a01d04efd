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
from ragsnap.tools.importing.fields import Row, tags_of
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
        place, values = row.place, row.values
        _blank_placeholders(source, row)
        case_id, query, scope = (cells.text_of(values.get(role), source, place) for role in ("id", "query", "scope"))
        query, params = cells.tidy_query(query), _params(source, place, values.get("params"))
        key = (case_id,) if case_id else (query, scope, params_text(params))
        if key not in cases and not query:
            source.remark("Not imported, since there is no query", place)
            continue
        case = cases.setdefault(key, ImportedCase(place, query, case_id))
        if query and query != case.query:
            raise source.error(place, f"the id {quoted(case_id)} has another query in {case.place}. Make them agree.")
        _add_labels(source, row, case, corpus)
        _add_options(source, place, values, case)
        if params:
            _set_option(source, place, case, "params", params)
    # An id column may number the rows and not the queries, which makes each row a case of its own.
    first: dict[tuple[str, ...], ImportedCase] = {}
    for case in cases.values():
        if first.setdefault(case.request, case) is not case:
            source.remark("The same query under another id (--id-column none makes them one case)", case.place)
    return [case for case in cases.values() if _is_usable(source, case)]


def _blank_placeholders(source: Source, row: Row) -> None:
    for role in ("keywords", "grade", "tags", *_OPTION_KEYS):
        value = row.values.get(role)
        is_placeholder = isinstance(value, str) and NO_VALUE.fullmatch(value.strip())
        if is_placeholder or (role == "window" and value is cells.NAN):
            source.remark(f"Read as blank in {row.paths[role]}", f"{row.place} {quoted(value or 'NaN')}")
            row.values[role] = None


def _params(source: Source, place: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = jsonio.parse(value, "params", jsonio.EDITED)
        except InputError:
            raise source.error(place, "params is not valid JSON. Check its quotes and commas.") from None
    if not isinstance(value, dict):
        if not cells.is_blank(value):
            source.remark("params was left out, since it is not an object", place)
        return {}
    try:
        jsonio.inline(value)
    except (TypeError, ValueError):
        raise source.error(place, "params has a value that JSON cannot hold, such as NaN. Write it as text.") from None
    return value


def _add_labels(source: Source, row: Row, case: ImportedCase, corpus: Corpus) -> None:
    place, values, paths = row
    labels, passages = list(labels_of(source, row)), list(passages_of(source, row))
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
            raise source.error(place, f"{quoted(doc)} has the grades {both} for one query. Keep one of them.")


def _add_options(source: Source, place: str, row: dict[str, Any], case: ImportedCase) -> None:
    case.tags += tags_of(source, place, row.get("tags"))
    if not cells.is_blank(row.get("unlabelled")) and cells.flag_of(row["unlabelled"], source, place):
        case.options["unlabelled"] = True
    if row.get("origin") in (EXTRACTED, GENERATED):
        case.options["origin"] = row["origin"]
    elif not cells.is_blank(row.get("origin")):
        source.remark(f"origin was left out, since it is neither {EXTRACTED} nor {GENERATED}", place)
    for role, key in _OPTION_KEYS.items():
        if text := cells.text_of(row.get(role), source, place):
            _set_option(source, place, case, key, _option_value(source, place, key, text))
    note, earlier = cells.text_of(row.get("note"), source, place), case.options.get("note", "")
    if note not in earlier:
        case.options["note"] = f"{earlier}\n{note}".strip()


def _option_value(source: Source, place: str, key: str, text: str) -> Any:
    if key == "expectFound":
        return cells.flag_of(text, source, place)
    if key == "match":
        if text.lower() not in ("any", "all"):
            raise source.error(place, f"match must be any or all, not {quoted(text, 40)}. Change it there.")
        return text.lower()
    if key == "maxRank":
        number = cells.number_of(text)
        # 1,000 could be one or a thousand.
        if number is None or number < 1 or not number.is_integer() or text.endswith(",000"):
            raise source.error(
                place, f"maxRank must be a whole number from 1, not {quoted(text, 40)}. Change it there."
            )
        return int(number)
    return text


def _set_option(source: Source, place: str, case: ImportedCase, key: str, value: Any) -> None:
    if case.options.setdefault(key, value) != value:
        raise source.error(place, f"{key} differs from that in {case.place}, for one case. Make them agree.")


def _is_usable(source: Source, case: ImportedCase) -> bool:
    entry = case.entry()
    problem = flaw(case_from(entry["caseId"], entry))
    if problem and (entry.get("expectFound") is False or "unlabelled" in entry):
        raise source.error(case.place, f"the case {problem}. Keep one or the other.")
    if problem:
        why = "no document is graded as relevant" if case.grades else _NO_LABELS
        source.remark(f"Not imported, {why}", f"{case.place} {quoted(case.query, 40)}")
    return not problem
