"""Turns records, whichever format they came from, into entries of the golden set."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import composed, listed, normalize, quoted
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, case_from, expected_docs, flaw, params_text
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.cells import tidy_query
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source

CaseJson = dict[str, Any]
COLUMN_ADVICE = "Name the columns with --query-column and --docs-column (or --keywords-column)."
UNUSED = "Columns not used"
_NO_LABELS = "unlabelled (write [] for an off-topic query, or add these with --as queries)"
LABEL_NAMES = {
    "id": f"docid documentid id corpusid source path {CASE_NAMES['docs']}",
    "grade": f"{CASE_NAMES['grade']} gain",
}
_PASSAGE_NAMES = {"text": "text content pagecontent passage quote snippet"}
# A cell with a heading, a fence, a table or the like in it is one passage, and not a keyword on each line.
_MARKDOWN_BLOCKS = re.compile(r"(?m)^(?:# |\|.*\|$|\[[^]\n]+\]: )|(?<!\S)#{2,6} |```|~~~|<!--|<\d+-hop>|\| ?:?---")
_QUOTING_NAME = re.compile("^(?!.*(?:answer|retrieved|not)).*(?:evidence|quote|snippet|excerpt|contains|phrase|terms)")
_FILE_NAME = re.compile(r"\S.*\.[A-Za-z]\w{0,4}")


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

    def entry(self) -> CaseJson:
        entry: CaseJson = {"caseId": self.given_id or readable_id(*self.request)}
        entry["query"] = self.query
        if self.grades:
            entry["expectedDocs"] = expected_docs(self.grades)
        lists = {"expectedKeywords": self.keywords + self.passages, "tags": self.tags}
        entry |= {key: list(dict.fromkeys(items)) for key, items in lists.items() if items}
        is_labelled = self.grades or "expectedKeywords" in entry
        is_off_topic = self.has_empty_list and not is_labelled and "unlabelled" not in self.options
        return entry | ({"expectFound": False} if is_off_topic else {}) | self.options


def readable_id(query: str, scope: str, params: str = "") -> str:
    """The query's first words, and a digest, so that an id never depends on the other rows."""
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", query))
    words = re.sub(r"[\W_]+", "-", normalize(plain)).strip("-")
    stem = words if len(words) <= 40 else words[:41].rpartition("-")[0] or words[:20]
    digest = hashlib.sha256(f"{query}\n{scope}{params}".encode(errors="replace")).hexdigest()[:6]
    return f"{stem or 'case'}-{digest}"


def is_case_header(source: Source, header: list[str]) -> bool:
    roles = assign_roles(header, CASE_NAMES, source.columns)
    return "query" in roles and bool(roles.keys() & {"docs", "keywords", "found", "unlabelled"})


def imported_cases(source: Source, records: Records) -> list[ImportedCase]:
    """The usable cases. Every record that gives none is named in the source's remarks."""
    imported: dict[tuple[str, ...], ImportedCase] = {}
    for place, row, names in _by_role(source, records):
        case_id, query, scope = (cells.text_of(row.get(role), source, place) for role in ("id", "query", "scope"))
        query = tidy_query(query)
        params = _params(source, place, row.get("params"))
        key = (case_id,) if case_id else (query, scope, params_text(params))
        incoming = imported.get(key)
        if incoming is None and not query:
            source.remark("Not imported, since there is no query", place)
            continue
        incoming = imported.setdefault(key, incoming or ImportedCase(place, query, case_id))
        if query and query != incoming.query:
            raise source.error(
                place, f"the id {quoted(case_id)} has another query in {incoming.place}. Make them agree."
            )
        _add_labels(source, place, row, names, incoming)
        _add_options(source, place, row, incoming)
        if params and incoming.options.setdefault("params", params) != params:
            raise source.error(place, f"params differs from that in {incoming.place}, for one case. Make them agree.")
    _remark_on_repeats(source, list(imported.values()))
    if not any(incoming.keywords or incoming.passages for incoming in imported.values()):
        for name in (name for name in source.remarks.get(UNUSED, ()) if _QUOTING_NAME.match(squeezed(name))):
            source.remark("To require the text of one of these, name it with --keywords-column", name)
    return [incoming for incoming in imported.values() if _is_usable(source, incoming)]


def _by_role(source: Source, records: Records) -> Iterator[tuple[str, dict[str, Any], dict[str, str]]]:
    layouts = {header: assign_roles(header, CASE_NAMES, source.columns) for header in {tuple(r) for _, r in records}}
    keys = known_keys(source, records)
    if records and not any(is_case_header(source, list(header)) for header in layouts):
        raise source.error("", f"no query with documents among the keys {listed(keys, 20)}. {COLUMN_ADVICE}")
    remark_on_unused(source, records, {name for roles in layouts.values() for name in roles.values()})
    for place, record in records:
        roles = layouts[tuple(record)]
        yield place, {role: record[name] for role, name in roles.items()}, roles


def known_keys(source: Source, records: Records) -> list[str]:
    """The keys of all records, among which each column that the user named must be."""
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    for role, name in source.columns.items():
        if name != "none" and squeezed(name) not in map(squeezed, keys):
            raise source.error("", f"--{role}-column names {quoted(name)}, and there are: {listed(keys, 20)}.")
    return keys


def remark_on_unused(source: Source, records: Records, used: set[str]) -> None:
    filled = (key for _, record in records for key, value in record.items() if not cells.is_blank(value))
    for key in dict.fromkeys(filled):
        if key not in used:
            source.remark(UNUSED, key)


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


def _add_labels(source: Source, place: str, row: dict[str, Any], names: dict[str, str], incoming: ImportedCase) -> None:
    docs, keywords, docs_name = row.get("docs"), row.get("keywords"), names.get("docs", "")
    labels = cells.items_of(docs, _separators(source, place, docs, docs_name, "grade" in row), source, place)
    phrases = cells.items_of(keywords, _phrase_separators(source, keywords), source, place)
    # Passages stand in for documents where, as in Ragas, there are none.
    given, items = (docs, labels) if "docs" in row else (keywords, phrases)
    incoming.has_empty_list |= not items and not cells.is_blank(given) and str(given).lstrip()[0] in "[{"
    incoming.has_empty_list |= cells.is_no(row.get("answerable"))
    is_golden_set = (names.get("id"), names.get("keywords")) == ("caseId", "expectedKeywords")
    (incoming.keywords if is_golden_set else incoming.passages).extend(
        filter(None, (_passage(source, place, phrase, names.get("keywords", "")) for phrase in phrases))
    )
    if (
        not labels
        and not phrases
        and cells.is_blank(docs)
        and cells.is_blank(row.get("found"))
        and place != incoming.place
    ):
        source.remark("Rows with no document", place)
    for doc, grade in _pairs(source, place, labels, row.get("grade", "1"), docs_name):
        if grade is None:
            source.remark("Unjudged, since the grade is blank", place)
        elif incoming.grades.setdefault(doc, grade) != grade:
            both = f"{incoming.grades[doc]} and {grade}"
            raise source.error(place, f"{quoted(doc)} has the grades {both} for one query. Keep one of them.")


def _phrase_separators(source: Source, cell: Any) -> str:
    if source.list_separator:
        return "" if source.list_separator == "none" else source.list_separator
    return "" if isinstance(cell, str) and _MARKDOWN_BLOCKS.search(cell) else ";|\n"


def _separators(source: Source, place: str, cell: Any, column: str, is_graded: bool) -> str:
    if source.list_separator or is_graded or not isinstance(cell, str):
        return "" if source.list_separator == "none" else source.list_separator
    if cell.startswith(("[", "{")) or not re.search("[,;|]", cell):
        return "\n"
    # An id may have a comma of its own, so a comma splits only where a list is plainly meant.
    plural = squeezed(column).endswith("s") and not re.search("[;|\n]", cell)
    if "," not in cell or plural or all(_FILE_NAME.fullmatch(part.strip()) for part in re.split("[,;|\n]", cell)):
        source.remark("Read as several documents (--list-separator none reads one id)", place)
        return ",;|\n"
    source.remark("A comma was read as part of an id (--list-separator , splits there)", place)
    return ";|\n"


def _pairs(source: Source, place: str, labels: Any, row_grade: Any, column: str) -> Iterator[tuple[str, int | None]]:
    if isinstance(labels, dict):
        # {"file": "a.md", "page": 3} is one label, and not a grade for each of two documents.
        named = labels.get(assign_roles(labels, LABEL_NAMES, {}).get("id", ""))
        labels = [labels] if isinstance(named, str) and not re.fullmatch(r"-?\d{1,2}", named) else labels.items()
    for label in labels:
        doc, grade = label if isinstance(label, tuple) else (label, row_grade)
        if isinstance(doc, dict):
            parts = _parts(source, doc, LABEL_NAMES, column)
            if "id" not in parts:
                raise source.error(place, f"a document has no `id` among its keys {listed(list(doc))}. Add one.")
            doc, grade = parts["id"], parts.get("grade", grade)
        if doc_id := cells.text_of(doc, source, place):
            yield composed(doc_id), cells.grade_of(grade, source, place)


def _passage(source: Source, place: str, phrase: Any, column: str) -> str:
    parts = _parts(source, phrase, _PASSAGE_NAMES, column) if isinstance(phrase, dict) else {}
    return cells.text_of(parts.get("text", phrase), source, place)


def _parts(source: Source, item: dict[str, Any], names: Names, column: str) -> dict[str, Any]:
    """What an object in a list has for each role. Its other keys are named, once each."""
    roles = assign_roles(item, names, {})
    chosen = set(map(squeezed, source.columns.values()))
    for key, value in item.items():
        name = f"{column}.{key}"
        is_used = key in roles.values() or squeezed(name) in chosen
        if not is_used and not cells.is_blank(value) and name not in source.remarks.get(UNUSED, ()):
            source.remark(UNUSED, name)
    return {role: item[key] for role, key in roles.items()}


def _add_options(source: Source, place: str, row: dict[str, Any], incoming: ImportedCase) -> None:
    tags = (cells.text_of(tag, source, place) for tag in cells.items_of(row.get("tags"), ",;|\n", source, place))
    incoming.tags.extend(filter(None, tags))
    if not cells.is_blank(row.get("unlabelled")) and cells.flag_of(row["unlabelled"], source, place):
        incoming.options["unlabelled"] = True
    if row.get("origin") in (EXTRACTED, GENERATED):
        incoming.options["origin"] = row["origin"]
    elif not cells.is_blank(row.get("origin")):
        source.remark(f"origin was left out, since it is neither {EXTRACTED} nor {GENERATED}", place)
    keys = {"match": "match", "window": "maxRank", "found": "expectFound", "scope": "kbScope", "note": "note"}
    for role, key in keys.items():
        if not (text := cells.text_of(row.get(role), source, place)):
            continue
        value: Any = text.lower() if role == "match" else text
        if role == "found":
            value = cells.flag_of(text, source, place)
        elif role == "window" and (whole := re.fullmatch(r"0*([1-9][0-9]{0,8})(?:[.,]0*)?", text)):
            value = int(whole[1])
        elif role == "window" or (role == "match" and value not in ("any", "all")):
            wanted = "a whole number from 1" if role == "window" else "any or all"
            raise source.error(place, f"{key} must be {wanted}, not {quoted(text, 40)}. Change it there.")
        if incoming.options.setdefault(key, value) != value:
            if role != "note":
                raise source.error(
                    place, f"{key} differs from that in {incoming.place}, for one case. Make them agree."
                )
            incoming.options[key] += "" if value in incoming.options[key] else f"\n{value}"


def _remark_on_repeats(source: Source, imported: list[ImportedCase]) -> None:
    """An id column may number the rows and not the queries, which makes each row a case of its own."""
    first: dict[tuple[str, ...], ImportedCase] = {}
    for incoming in imported:
        if first.setdefault(incoming.request, incoming) is not incoming:
            source.remark("The same query under another id (--id-column none makes them one case)", incoming.place)


def _is_usable(source: Source, incoming: ImportedCase) -> bool:
    entry = incoming.entry()
    problem = flaw(case_from(entry["caseId"], entry))
    if problem and (entry.get("expectFound") is False or "unlabelled" in entry):
        raise source.error(incoming.place, f"the case {problem}. Keep one or the other.")
    if problem:
        why = "no document is graded as relevant" if incoming.grades else _NO_LABELS
        source.remark(f"Not imported, {why}", f"{incoming.place} {quoted(incoming.query, 40)}")
    return not problem
