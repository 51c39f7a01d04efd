"""Turns records, whichever format they came from, into entries of the golden set."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import composed, folded, listed, quoted
from ragsnap.suite.cases.editing import Entry
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED, case_from, expected_docs, flaw, params_text
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles, squeezed
from ragsnap.suite.tables.records import Records, TableRow, by_role
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.label_paths import Corpus

COLUMN_ADVICE = "Name the columns with --query-column and --docs-column (or --keywords-column)."
_UNUSED = "Columns not used"
_NO_LABELS = "unlabelled (write [] for an off-topic query, or add these with --as queries)"
LABEL_NAMES = {
    "id": f"docid documentid id corpusid source path {CASE_NAMES['docs']} docuri uri",
    "grade": f"{CASE_NAMES['grade']} gain queryrelevancelabel",
}
_PASSAGE_NAMES = {"text": "text content pagecontent passage quote snippet"}
# A cell with a heading, a fence, a table or the like in it is one passage, and not a keyword on each line.
_MARKDOWN_BLOCKS = re.compile(r"(?m)^(?:# |\|.*\|$|\[[^]\n]+\]: )|(?<!\S)#{2,6} |```|~~~|<!--|<\d+-hop>|\| ?:?---")
_QUOTING_NAME = re.compile("^(?!.*(?:answer|retrieved|not)).*(?:evidence|quote|snippet|excerpt|contains|phrase|terms)")
_OPTION_KEYS = {"match": "match", "window": "maxRank", "found": "expectFound", "scope": "kbScope"}
# What people and programs write in a cell that has no value.
_NO_VALUE = r"[-–—?]+|[(<#\[]?(?:none|null|nan|n/a|<na)[.)>\]]?"
# These could be a tag or a keyword, but are no document. A remark may follow.
_NO_DOCUMENT = re.compile(
    rf"(?i)(?:{_NO_VALUE}|n\.?a\.?|nil|undefined|unknown|tbd|todo|unanswerable|off.topic|out.of.scope"
    r"|not.(?:applicable|available|answerable|found|in.(?:the.)?(?:corpus|docs|kb))"
    r"|no.(?:relevant.)?(?:answer|match|source|doc|document)s?)(?: [-–—] .*| \(.*\))?"
)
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

    def entry(self) -> Entry:
        entry: Entry = {"caseId": self.given_id or readable_id(*self.request), "query": self.query}
        if self.grades:
            entry["expectedDocs"] = expected_docs(self.grades)
        if keywords := self.keywords + self.passages:
            entry["expectedKeywords"] = list(dict.fromkeys(keywords))
        if self.tags:
            entry["tags"] = list(dict.fromkeys(self.tags))
        if self.has_empty_list and not (self.grades or keywords or "unlabelled" in self.options):
            entry["expectFound"] = False
        return entry | self.options


def readable_id(query: str, scope: str, params: str = "") -> str:
    """The query's first words, and a digest, so that an id never depends on the other rows."""
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", query))
    words = re.sub(r"[\W_]+", "-", folded(plain)).strip("-")
    if len(words) > 40:
        words = words[:41].rpartition("-")[0] or words[:20]
    digest = hashlib.sha256(f"{query}\n{scope}{params}".encode(errors="replace")).hexdigest()[:6]
    return f"{words or 'case'}-{digest}"


def is_case(roles: Iterable[str]) -> bool:
    return "query" in roles and not {"docs", "keywords", "found", "unlabelled"}.isdisjoint(roles)


def imported_cases(source: Source, records: Records, names: Names, corpus: Corpus) -> list[ImportedCase]:
    """The usable cases. Every record that gives none is named in the source's remarks."""
    rows = rows_of(source, records, names)
    if rows and not any(is_case(row.keys) for row in rows):
        keys = listed(known_keys(source, records), 20)
        raise source.error("", f"no query with documents among the keys {keys}. {COLUMN_ADVICE}")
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
    if not any(case.keywords or case.passages for case in cases.values()):
        for name in (name for name in source.remarks.get(_UNUSED, ()) if _QUOTING_NAME.match(squeezed(name))):
            source.remark("To require the text of one of these, name it with --keywords-column", name)
    return [case for case in cases.values() if _is_usable(source, case)]


def known_keys(source: Source, records: Records) -> list[str]:
    """The keys of all records, among which each column that the user named must be."""
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    for role, name in source.columns.items():
        if name != "none" and squeezed(name) not in map(squeezed, keys):
            raise source.error("", f"--{role}-column names {quoted(name)}, and there are: {listed(keys, 20)}.")
    return keys


def rows_of(source: Source, records: Records, names: Names) -> list[TableRow]:
    """The records by role. Each column that has values and no role is named."""
    rows = by_role(records, names, source.columns)
    used = {key for row in rows for key in row.keys.values()}
    filled = (key for _, record in records for key, value in record.items() if not cells.is_blank(value))
    for key in dict.fromkeys(filled):
        if key not in used:
            source.remark(_UNUSED, key)
    return rows


def tags_of(source: Source, place: str, cell: Any) -> list[str]:
    tags = (cells.text_of(tag, source, place) for tag in cells.items_of(cell, ",;|\n", source, place))
    return list(filter(None, tags))


def names_no_document(label: str) -> bool:
    return bool(_NO_DOCUMENT.fullmatch(label.strip()))


def _blank_placeholders(source: Source, row: TableRow) -> None:
    for role in ("keywords", "grade", "tags", *_OPTION_KEYS):
        value = row.values.get(role)
        is_placeholder = isinstance(value, str) and re.fullmatch(_NO_VALUE, value.strip(), re.IGNORECASE)
        if is_placeholder or (role == "window" and value is cells.NAN):
            source.remark(f"Read as blank in {row.keys[role]}", f"{row.place} {quoted(value or 'NaN')}")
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


def _add_labels(source: Source, row: TableRow, case: ImportedCase, corpus: Corpus) -> None:
    place, values, keys = row
    docs, keywords = values.get("docs"), values.get("keywords")
    labels = cells.items_of(docs, _label_separators(source, row), source, place)
    phrases = cells.items_of(keywords, _phrase_separators(source, keywords), source, place)
    # Passages stand in for documents where, as in Ragas, there are none.
    given, items = (docs, labels) if "docs" in values else (keywords, phrases)
    if (not items and str(given).lstrip().startswith(("[", "{"))) or cells.is_no(values.get("answerable")):
        case.has_empty_list = True
    is_golden_set = (keys.get("id"), keys.get("keywords")) == ("caseId", "expectedKeywords")
    texts = (_passage(source, place, phrase, keys.get("keywords", "")) for phrase in phrases)
    (case.keywords if is_golden_set else case.passages).extend(filter(None, texts))
    if not phrases and cells.is_blank(docs) and cells.is_blank(values.get("found")) and place != case.place:
        source.remark("Rows with no document", place)
    for doc, grade in _pairs(source, place, labels, values.get("grade", "1"), keys.get("docs", "")):
        # An object of grades, as from qrels, has only real ids. And the corpus may have a none.md.
        if isinstance(labels, list) and names_no_document(doc) and not corpus.paths.is_whole_path(doc):
            source.remark(f"Read as blank in {keys['docs']}", f"{place} {quoted(doc, 40)}")
        elif grade is None:
            source.remark("Unjudged, since the grade is blank", place)
        elif case.grades.setdefault(doc, grade) != grade:
            both = f"{case.grades[doc]} and {grade}"
            raise source.error(place, f"{quoted(doc)} has the grades {both} for one query. Keep one of them.")


def _phrase_separators(source: Source, cell: Any) -> str:
    if source.list_separator:
        return "" if source.list_separator == "none" else source.list_separator
    return "" if isinstance(cell, str) and _MARKDOWN_BLOCKS.search(cell) else ";|\n"


def _label_separators(source: Source, row: TableRow) -> str:
    place, cell = row.place, row.values.get("docs")
    if source.list_separator or "grade" in row.values or not isinstance(cell, str):
        return "" if source.list_separator == "none" else source.list_separator
    if cell.startswith(("[", "{")) or names_no_document(cell) or not re.search("[,;|]", cell):
        return "\n"
    # An id may have a comma of its own, so a comma splits only where a list is plainly meant.
    plural = squeezed(row.keys["docs"]).endswith("s") and not re.search("[;|\n]", cell)
    if "," not in cell or plural or all(_FILE_NAME.fullmatch(part.strip()) for part in re.split("[,;|\n]", cell)):
        source.remark("Read as several documents (--list-separator none reads one id)", place)
        return ",;|\n"
    source.remark("A comma was read as part of an id (--list-separator , splits there)", place)
    return ";|\n"


def _pairs(source: Source, place: str, labels: Any, row_grade: Any, column: str) -> Iterator[tuple[str, int | None]]:
    if isinstance(labels, dict):
        # {"file": "a.md", "page": 3} is one label, and not a grade for each of two documents.
        named = labels.get(assign_roles(labels, LABEL_NAMES, {}).get("id", ""))
        is_one_label = isinstance(named, str) and not re.fullmatch(r"-?\d{1,2}", named)
        labels = [labels] if is_one_label else labels.items()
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
        if not is_used and not cells.is_blank(value) and name not in source.remarks.get(_UNUSED, ()):
            source.remark(_UNUSED, name)
    return {role: item[key] for role, key in roles.items()}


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
