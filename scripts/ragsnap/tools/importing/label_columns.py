"""Which columns hold the labels. A name says what a column could be, and its values decide."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles, first_usual, own_name, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.imported_cases import LABEL_NAMES, known_keys
from ragsnap.tools.importing.label_paths import DOCUMENT_SUFFIX, Corpus

# These are sought in a column's name, once that is spelled as lower-case words with a space between them.
_EXPECTED = re.compile(
    r"relevan|gold|expect|truth|label|correct|target|reference|citation|evidence|support|positive|required"
    r"|\b(gt|true|ideal|must|should)\b"
)
_RETRIEVED = re.compile(
    r"retrieved|retrieval (context|doc)|result|predict|actual|returned|click|\b(hits?|top|rank|ranked|ranking|got)\b"
    r"|^(response|answer) \."
)
_NEVER = re.compile(
    r"filter|exclu|negative|forbid|irrelevant|incorrect|wrong|distract|referr?er"
    r"|\b(no|not|non|never|where|scope|num|trace|span|observation)\b"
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
_SAMPLE = 200


class _Name(IntEnum):
    """How surely a column's name says that it has the expected documents."""

    NEVER = auto()  # filters.source, retrieved_docs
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


def may_name_labels(key: str) -> bool:
    return _name_of(key, outputs_are_labels=True) > _Name.ANY or _names_keywords(key)


class LabelColumns:
    def __init__(self, source: Source, records: Records, corpus: Corpus) -> None:
        self._source, self._records, self._corpus = source, records, corpus
        self._keys = known_keys(source, records)
        own_names = list(map(own_name, self._keys))
        self._is_log = bool(first_usual(own_names, _LOG_NAMES))
        # A data set's outputs are what is expected. Those of a trace or an experiment are what was retrieved.
        has_reference = any(_EXPECTED.match(_words(key)) for key in self._keys)
        self._outputs_are_labels = not (has_reference or first_usual(own_names, _TRACE_NAMES))
        roles = assign_roles(self._keys, CASE_NAMES, source.columns)
        # A column called `relevant` may have grades or documents.
        taken = {
            key for role, key in roles.items() if role in source.columns or role not in ("docs", "keywords", "grade")
        }
        self._free = [key for key in self._keys if key not in taken]

    def case_names(self, is_certain: bool) -> Names:
        """CASE_NAMES, with this file's own columns for the labels. `is_certain` says that the file has cases."""
        docs = [] if "docs" in self._source.columns else self._documents(is_certain)
        has_plain_docs = any(own_name(key) == squeezed(key) for key in docs)
        keywords = [
            key
            for key in self._free
            if key not in docs
            and _names_keywords(key)
            and _name_of(key, self._outputs_are_labels) is not _Name.NEVER
            and (own_name(key) == squeezed(key) or _EXPECTED.search(_words(key)) or not has_plain_docs)
        ]
        usual = first_usual(map(own_name, keywords), CASE_NAMES["keywords"])
        keywords.sort(key=lambda key: (own_name(key) != usual, own_name(key) != squeezed(key)))
        return {**CASE_NAMES, "docs": " ".join(map(squeezed, docs)), "keywords": " ".join(map(squeezed, keywords))}

    def refuse_unknown_labels(self, query_keys: set[str]) -> None:
        """A golden set whose labels were not recognised must not lose them, and pass for a list of queries."""
        for column in map(self._column, self._free):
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
        possible = [column for column in map(self._column, self._free) if self._could_be_labels(column, is_certain)]
        if not possible:
            return []
        possible.sort(key=lambda column: (column.fits_corpus, column.name), reverse=True)
        equals = [
            each for each in possible if (each.fits_corpus, each.name) == (possible[0].fits_corpus, possible[0].name)
        ]
        usual = first_usual((own_name(each.key) for each in equals), CASE_NAMES["docs"])
        if len(equals) > 1 and not usual:
            raise self._unsure(equals)
        best = min(equals, key=lambda each: (own_name(each.key) != usual, own_name(each.key) != squeezed(each.key)))
        passed_over = [each for each in possible if each.name is _Name.EXPECTED_DOCUMENTS and each.values]
        if best.name < _Name.HINT and passed_over and not is_certain:
            raise self._unsure([passed_over[0], best])
        if best.name is _Name.VAGUE and self._is_log and not is_certain:
            self._check_log(best)
        elif len(possible) > 1 or not first_usual([squeezed(best.key)], CASE_NAMES["docs"]):
            self._source.remark("Taken as the expected documents (--docs-column says otherwise)", best.key)
        beside_it = {key for _, record in self._records if best.key in record for key in record}
        return [best.key, *(each.key for each in possible if each.name > _Name.ANY and each.key not in beside_it)]

    def _could_be_labels(self, column: _Column, is_certain: bool) -> bool:
        has_documents = column.looks_like_documents or column.fits_corpus
        if _names_keywords(column.key):
            return column.looks_like_documents and "keyword" not in squeezed(column.key)
        if column.name is _Name.ANY:
            return column.looks_like_documents and column.fits_corpus and not self._is_log
        if column.name is _Name.VAGUE:
            can_tell = column.values and self._corpus.gives_the_ids and self._corpus.files
            has_a_suffix = any(re.search(r"\w\.[A-Za-z]", _first_label(value)) for value in column.values)
            return has_documents or has_a_suffix or is_certain or not can_tell
        return column.name > _Name.HINT or (column.name is _Name.HINT and has_documents)

    def _column(self, key: str) -> _Column:
        name = _name_of(key, self._outputs_are_labels)
        filled = (record.get(key) for _, record in self._records if name is not _Name.NEVER)
        values = list(islice(filter(_has_a_value, filled), _SAMPLE))
        fitting = sum(self._fits(value, name) for value in values)
        return _Column(
            key, name, values, bool(values) and all(map(_is_document, values)), 2 * fitting >= len(values) > 0
        )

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

    def _unsure(self, columns: list[_Column]) -> InputError:
        names = listed([quoted(column.key) for column in columns])
        return self._source.error("", f"the labels could be in any of {names}. Name one with --docs-column.")


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    """expectedOutput.doc_ids gives `expected output . doc ids`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).replace(".", " . ")
    return " ".join(re.findall(r"[^\W_]+|\.", spaced.lower()))


def _name_of(key: str, outputs_are_labels: bool) -> _Name:
    words = _words(key)
    expected, retrieved = _EXPECTED.search(words), _RETRIEVED.search(words)
    is_output = words.startswith("output")
    if _NEVER.search(words) or (retrieved and not (expected and expected.start() < retrieved.start())):
        return _Name.NEVER
    if not expected and (words.startswith(("input", "request")) or (is_output and not outputs_are_labels)):
        return _Name.NEVER
    if not first_usual([own_name(key)], CASE_NAMES["docs"]):
        return _Name.HINT if expected or is_output else _Name.ANY
    if expected:
        return _Name.EXPECTED_DOCUMENTS
    is_nested = own_name(key) != squeezed(key)
    return _Name.VAGUE if own_name(key) in _VAGUE_NAMES or (is_nested and not is_output) else _Name.DOCUMENTS


def _names_keywords(key: str) -> bool:
    last_step = _words(key).rpartition(". ")[2]
    is_usual = first_usual([own_name(key)], CASE_NAMES["keywords"])
    return bool(is_usual or (_PHRASES.search(last_step) and _WANTED_PHRASES.search(last_step)))


def _has_a_value(cell: Any) -> bool:
    return (
        not cells.is_blank(cell) and cell not in ([], {}, "[]", "{}") and not cells.is_placeholder(_first_label(cell))
    )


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
