"""Which columns hold the labels. A name says what a column could be, and its values decide."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles, first_usual, own_name, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import LABEL_NAMES, known_keys, names_no_document
from ragsnap.tools.importing.label_paths import DOCUMENT_SUFFIX, Corpus

# These are sought in a column's name, once that is spelled as lower-case words with a space between them.
_EXPECTED = re.compile(
    r"relevan|gold|expect|truth|label|correct|target|reference|citation|evidence|support|positive|required"
    r"|\b(gt|true|ideal|must|should)\b"
)
_RETRIEVED = re.compile(
    r"retrieved|retrieval[ .]+(context|doc)|result|predict|actual|returned|click|\b(hits?|top|rank(ed|ing)?|got)\b"
)
_NEVER = re.compile(
    r"filter|exclu|negative|forbid|irrelevant|incorrect|wrong|distract|referr?er"
    r"|\bno\b.|\b(not|non|never|where|scope|num|trace|span|observation)\b"
    r"|\b(answers?|responses?|types?|kind|format|ext|extension|lang|language|date|version|count)$"
)
_DOCUMENT = re.compile("doc|source|file|context|passage|citation|evidence|chunk|relevan|gold|expected|truth|label")
_PHRASES = re.compile(r"\b(key ?words?|(key ?)?phrases?|terms|(sub)?strings|includes?|contains?|mentions?|have)$")
_WANTED_PHRASES = re.compile(r"\b(must|should|required|expected|gold|answer|key) ")
# These may as well say where a request came from, or went to.
_VAGUE_NAMES = ("source", "sources", "path", "url")
_TRACE_NAMES = "timestamp time ts datetime starttime latency executiontime runtype traceid spanid sessionid session"
_LOG_NAMES = f"{_TRACE_NAMES} createdat requestid"
# A file's name, and not a sentence that mentions one.
_FILE = re.compile(rf"[^,;|\n]*?[^,;|\n*\s]{DOCUMENT_SUFFIX}(?![ .]+[a-z]|\.$)")
_GRADE = re.compile(r"-?\d{1,2}(\.\d+)?")
_ID = re.compile(r"(?=.*[A-Za-z])\S*[-_/\d]\S*")
_SAMPLE = 200


class _Name(IntEnum):
    """How surely a column's name says that it has the expected documents."""

    NEVER = auto()  # filters.source, retrieved_docs
    INPUT = auto()  # inputs.source, which is more likely a parameter
    ANY = auto()  # Quelle
    VAGUE = auto()  # source, metadata.file
    HINT = auto()  # ground_truth
    DOCUMENTS = auto()  # doc_id
    EXPECTED_DOCUMENTS = auto()  # expected_docs


class _Column(NamedTuple):
    key: str
    name: _Name
    # A sample of its cells that are not blank.
    values: list[Any]
    looks_like_documents: bool
    fits_corpus: bool

    @property
    def has_documents(self) -> bool:
        return self.looks_like_documents or self.fits_corpus

    @property
    def strength(self) -> tuple[bool, _Name]:
        return self.fits_corpus, self.name


def may_name_labels(key: str) -> bool:
    return _name_of(key, outputs_are_labels=True) > _Name.ANY or _names_keywords(key)


class LabelColumns:
    def __init__(self, source: Source, records: Records, corpus: Corpus, has_results: bool) -> None:
        self._source, self._records, self._corpus, self._has_results = source, records, corpus, has_results
        keys = known_keys(source, records)
        self._is_log = bool(first_usual(map(own_name, keys), _LOG_NAMES))
        # A data set's outputs are what is expected. Those of a trace or an experiment are what was retrieved.
        has_reference = any(_EXPECTED.match(_words(key)) for key in keys)
        outputs_are_labels = not (has_reference or first_usual(map(own_name, keys), _TRACE_NAMES))
        # A column called `relevant` may have grades or documents.
        open_roles = {"docs", "keywords", "grade"} - source.columns.keys()
        taken = [key for role, key in assign_roles(keys, CASE_NAMES, source.columns).items() if role not in open_roles]
        names = {key: _name_of(key, outputs_are_labels) for key in keys if key not in taken}
        self._columns = [self._column(key, name) for key, name in names.items() if name is not _Name.NEVER]

    def case_names(self, is_certain: bool) -> Names:
        """CASE_NAMES, with this file's own columns for the labels. `is_certain` says that the file has cases."""
        named = self._source.columns.get("docs")
        docs = [named] if named else self._documents(is_certain)
        keywords = [each.key for each in self._columns if each.name > _Name.INPUT and _names_keywords(each.key)]
        if not all(map(_is_nested, docs)):
            # Beside labels at the top, metadata.keywords only describes the case.
            keywords = [key for key in keywords if not _is_nested(key) or _EXPECTED.search(_words(key))]
        keywords = _most_usual_first(keywords, "keywords")
        return {**CASE_NAMES, "docs": " ".join(map(squeezed, docs)), "keywords": " ".join(map(squeezed, keywords))}

    def refuse_unknown_labels(self, query_keys: set[str]) -> None:
        """A golden set whose labels were not recognised must not lose them, and pass for a list of queries."""
        for column in self._columns:
            words = _words(column.key)
            is_named = _DOCUMENT.search(words) and not words.endswith(("output", "outputs"))
            if column.values and column.key not in query_keys and (is_named or column.looks_like_documents):
                raise self._source.error(
                    "",
                    f"{quoted(column.key)} may hold labels. Name it with --docs-column or --keywords-column, "
                    "or take the queries alone with --as queries.",
                )

    def _documents(self, is_certain: bool) -> list[str]:
        """The best column, and then those that stand in for it in records that lack it."""
        possible = {each.key: each for each in self._columns if self._could_be_labels(each, is_certain)}
        if not possible:
            return []
        strongest = max(each.strength for each in possible.values())
        equals = _most_usual_first([key for key, each in possible.items() if each.strength == strongest], "docs")
        best = possible[equals[0]]
        rivals = [each.key for each in self._columns if _is_rival(each, best)]
        if not _is_usual(best.key, "docs"):
            rivals += equals[1:]
        if rivals and not is_certain:
            names = listed(list(map(quoted, [best.key, *rivals])))
            raise self._source.error("", f"the labels could be in any of {names}. Name one with --docs-column.")
        beside_it = {key for _, record in self._records if best.key in record for key in record}
        if best.name is _Name.VAGUE and self._is_log and not is_certain:
            self._check_log(best)
        elif len(possible.keys() & beside_it) > 1 or _is_nested(best.key) or not _is_usual(best.key, "docs"):
            self._source.remark("Taken as the expected documents (--docs-column says otherwise)", best.key)
        return [best.key, *(key for key, each in possible.items() if each.name > _Name.ANY and key not in beside_it)]

    def _could_be_labels(self, column: _Column, is_certain: bool) -> bool:
        if column.name is _Name.INPUT or (self._has_results and column.name < _Name.HINT):
            return False
        if _names_keywords(column.key):
            return column.looks_like_documents and "keyword" not in squeezed(column.key)
        if column.name is _Name.ANY:
            return column.looks_like_documents and column.fits_corpus and not self._is_log
        if column.name is _Name.VAGUE:
            can_tell = column.values and self._corpus.gives_the_ids and self._corpus.files
            has_a_suffix = any(re.search(r"\w\.[A-Za-z]", _first_label(value)) for value in column.values)
            return column.has_documents or has_a_suffix or is_certain or not can_tell
        return column.has_documents or column.name > _Name.HINT

    def _column(self, key: str, name: _Name) -> _Column:
        values = list(islice(filter(_has_a_value, (record.get(key) for _, record in self._records)), _SAMPLE))
        if not values:
            return _Column(key, name, values, False, False)
        fitting = sum(self._fits(value, name) for value in values)
        return _Column(key, name, values, all(map(_is_document, values)), 2 * fitting >= len(values))

    def _fits(self, cell: Any, name: _Name) -> bool:
        label = _first_label(cell)
        # A corpus may number its documents from 1, as a scale does its grades.
        if name in (_Name.ANY, _Name.HINT) and _GRADE.fullmatch(str(cell)):
            return False
        parts = [part for part in re.split(r"\s*[,;|\n]\s*", label) if part]
        return bool(parts) and bool(self._corpus.paths.fitting(label) or all(map(self._corpus.paths.fitting, parts)))

    def _check_log(self, column: _Column) -> None:
        """A log's `source`, such as web or mobile, must not become a label."""
        has_few_values = 2 * len(set(map(str, column.values))) <= len(column.values)
        if has_few_values and not (column.looks_like_documents or column.fits_corpus):
            raise self._source.error(
                "",
                f"looks like a log, in which {quoted(column.key)} names no document. Take its queries with "
                "--as queries, or its labels with --as cases.",
            )
        remark = "Taken as labels, though the file has times as a log does (--as queries takes none)"
        self._source.remark(remark, column.key)


def _is_rival(other: _Column, best: _Column) -> bool:
    """Whether its name says more than that of the best column, and its values could be ids."""
    if best.name >= _Name.HINT or not other.values:
        return False
    if other.name is _Name.HINT and not best.has_documents and not _names_keywords(other.key):
        return all(_ID.fullmatch(_first_label(value)) for value in other.values)
    return other.name is _Name.EXPECTED_DOCUMENTS


def _is_usual(key: str, role: str) -> bool:
    return bool(first_usual([own_name(key)], CASE_NAMES[role]))


def _most_usual_first(keys: list[str], role: str) -> list[str]:
    usual = first_usual(map(own_name, keys), CASE_NAMES[role])
    return sorted(keys, key=lambda key: (own_name(key) != usual, _is_nested(key)))


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    """expectedOutput.doc_ids gives `expected output . doc ids`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).replace(".", " . ")
    return " ".join(re.findall(r"[^\W_]+|\.", spaced.lower()))


def _name_of(key: str, outputs_are_labels: bool) -> _Name:
    words, is_usual = _words(key), _is_usual(key, "docs")
    expected, retrieved = _EXPECTED.search(words), _RETRIEVED.search(words)
    is_output = words.startswith(("output", "answer .", "response ."))
    if _NEVER.search(words) or (retrieved and not (expected and expected.start() < retrieved.start())):
        return _Name.NEVER
    if expected:
        return _Name.EXPECTED_DOCUMENTS if is_usual else _Name.HINT
    if is_output and not outputs_are_labels:
        return _Name.NEVER
    if is_output:
        return _Name.DOCUMENTS if is_usual else _Name.HINT
    if words.startswith(("input", "request")):
        return _Name.INPUT
    if not is_usual:
        return _Name.ANY
    return _Name.VAGUE if own_name(key) in _VAGUE_NAMES or _is_nested(key) else _Name.DOCUMENTS


def _is_nested(key: str) -> bool:
    return own_name(key) != squeezed(key)


def _names_keywords(key: str) -> bool:
    last_step = _words(key).rpartition(". ")[2]
    return _is_usual(key, "keywords") or bool(_PHRASES.search(last_step) and _WANTED_PHRASES.search(last_step))


def _has_a_value(cell: Any) -> bool:
    return not cells.is_blank(cell) and cell not in ([], {}, "[]", "{}") and not names_no_document(_first_label(cell))


def _first_item(cell: Any) -> Any:
    value = (cells.literal(cell.strip()) or cell) if isinstance(cell, str) else cell
    return value[0] if isinstance(value, list) and value else value


def _id_in(item: dict[str, Any]) -> Any:
    return item.get(assign_roles(item, LABEL_NAMES, {}).get("id", ""))


def _first_label(cell: Any) -> str:
    item = _first_item(cell)
    if isinstance(item, dict):
        return str(_id_in(item) or next(iter(item), ""))
    return str(item)


def _is_document(cell: Any) -> bool:
    item = _first_item(cell)
    return (isinstance(item, dict) and _id_in(item) is not None) or bool(_FILE.match(_first_label(cell)))
