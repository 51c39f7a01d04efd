"""Which field holds the labels. Its name makes it a candidate, and its values must name documents."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import CASE_NAMES, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.fields import Row, find_roles, names_labels, paths_in, refusal, rows_with_plain_queries
from ragsnap.tools.importing.label_cells import NO_DOCUMENT, labels_of
from ragsnap.tools.importing.label_paths import DOCUMENT_SUFFIX, Corpus
from ragsnap.tools.importing.names import COLUMN_ADVICE, TIMES, Kind, keyword_fields, label_kind, named

_SAMPLE = 1000
_EXPECTATIONS = ("expect", "reference", "groundtruth", "gold")
_FILE = re.compile(rf"\S+{DOCUMENT_SUFFIX}(?:[#:_]\S+)?")
# A field with a name that is not in the table is never taken. Such a name only stops its labels from being lost.
_LIKE_LABELS = re.compile(
    r"gold|truth|relevan|label|(?:expected|citation|evidence|doc|document|source|file|chunk|context|passage)(?:id)?s?$"
)
_NEVER_LABELS = re.compile(r"filter|where|retriev|result|click|hit|exclu|count|^(?:num|top|output|response)")


def labelled_rows(source: Source, records: Records, corpus: Corpus, is_certain: bool) -> list[Row]:
    """Nothing where the file has only queries. `is_certain` says that it has cases, even if it looks like a log."""
    roles = find_roles(source, records, CASE_NAMES)
    if roles["query"]:
        # A column called `relevant` may have grades or documents.
        taken = {path for role, paths in roles.items() if role != "grade" or role in source.columns for path in paths}
        fields = _Fields(source, records, [path for path in paths_in(records) if path not in taken], corpus)
        if "docs" not in roles:
            roles["docs"] = fields.documents(is_certain)
        roles.setdefault("keywords", keyword_fields(path for path in fields.paths if path not in roles["docs"]))
        roles["grade"] = [path for path in roles["grade"] if path not in roles["docs"]]
        if not roles["docs"] and "docs" not in source.columns:
            fields.refuse_lost_labels(has_others=bool(roles["keywords"] or roles["found"] or roles["unlabelled"]))
    if any(roles.get(role) for role in ("docs", "keywords", "found", "unlabelled")):
        return rows_with_plain_queries(source, records, roles)
    if records and (is_certain or names_labels(source)):
        raise refusal(source, records, "no query with its labels was found", COLUMN_ADVICE)
    return []


class _Fields:
    def __init__(self, source: Source, records: Records, paths: list[str], corpus: Corpus) -> None:
        self.paths, self._source, self._records, self._corpus = paths, source, records, corpus
        self._refusal = partial(refusal, source, records)
        self._has_times = bool(named(paths, TIMES, ""))
        found = sorted((*kind, path) for path in paths if (kind := label_kind(path)))
        are_results = self._has_times or any(squeezed(path).startswith(_EXPECTATIONS) for path in paths)
        left_out = (Kind.OUTPUT_DOCUMENT, Kind.OUTPUT) if are_results else ()
        self._kinds = {path: kind for kind, _, path in found if kind not in left_out}

    def documents(self, is_certain: bool) -> list[str]:
        """The best field, and then those that stand in for it in records that lack it."""
        passing = [path for path in self._kinds if self._names_documents(path)]
        if not passing:
            return []
        best = passing[0]
        if self._has_times and self._kinds[best] > Kind.TRUTH and not is_certain and not self._is_typed(best):
            advice = f"Take its queries with --as queries, or its labels with --docs-column {quoted(best)}."
            raise self._refusal(f"it looks like a log, in which {quoted(best)} need not be what is expected", advice)
        if rivals := [path for path in self._kinds if path != best and self._is_rival(path, best, passing)]:
            names = listed(list(map(quoted, [best, *rivals])))
            raise self._refusal(f"the labels could be in any of {names}", "Name one with --docs-column.")
        beside_it = {path for _, record in self._records if best in record for path in record}
        has_others = len(beside_it.intersection(passing)) > 1
        if has_others or self._kinds[best] is Kind.TRUTH or self._has_times or "." in best:
            self._source.remark("Taken as the expected documents (--docs-column says otherwise)", best)
        return [best, *(path for path in passing if path not in beside_it)]

    def refuse_lost_labels(self, has_others: bool) -> None:
        """A golden set whose labels were not recognised must not lose them, and pass for a list of queries."""
        advice = "Name the labels with --docs-column or --keywords-column, or take the queries alone with --as queries."
        may_have_none = has_others or self._has_times
        for path in filter(self._labels, self.paths):
            kind = self._kinds.get(path)
            if kind in (Kind.EXPECTED, Kind.DOCUMENT) or (kind is Kind.VAGUE and not may_have_none):
                problem = f"most values of {quoted(path)} fit no document of the corpus"
                raise self._refusal(problem, f"Check corpus.path. {advice}")
            if may_have_none or _NEVER_LABELS.search(squeezed(path)) or path.startswith("#"):
                continue
            has_lists = kind is Kind.TRUTH and isinstance(self._labels(path)[0][0], list)
            if has_lists or _LIKE_LABELS.search(squeezed(path)) or self._is_proven(path):
                raise self._refusal(f"{quoted(path)} may hold labels", advice)

    def _names_documents(self, path: str) -> bool:
        if self._kinds[path] in (Kind.TRUTH, Kind.OUTPUT):
            return self._is_proven(path)
        if not (self._corpus.gives_the_ids and self._corpus.files):
            return True
        fits = [self._corpus.knows(label) for _, labels in self._labels(path) for label in labels]
        return 2 * sum(fits) >= len(fits)

    def _is_typed(self, path: str) -> bool:
        """A form has times too, but a program lists what it found."""
        return self._is_proven(path) and not any(isinstance(cell, list) for cell, _ in self._labels(path))

    def _is_proven(self, path: str) -> bool:
        proofs = [self._proves(cell, labels) for cell, labels in self._labels(path)]
        return 2 * sum(proofs) > len(proofs)

    def _proves(self, cell: Any, labels: list[str]) -> bool:
        # A corpus may number its documents from 1, as a scale does its grades.
        if re.fullmatch(r"-?\d{1,2}(\.\d+)?", str(cell)) or labels == [""]:
            return False
        if self._corpus.gives_the_ids and self._corpus.files:
            return all(map(self._corpus.knows, labels))
        return (isinstance(cell, list) and isinstance(cell[0], dict)) or all(map(_FILE.fullmatch, labels))

    def _is_rival(self, path: str, best: str, passing: list[str]) -> bool:
        """Whether its name says as much as that of the best field or more, and its values could be ids."""
        kind, best_kind = self._kinds[path], self._kinds[best]
        if kind is Kind.TRUTH and best_kind is Kind.VAGUE and not self._is_proven(best):
            return not any(" " in label for _, labels in self._labels(path) for label in labels)
        if best_kind is Kind.TRUTH:
            return kind is Kind.TRUTH and path in passing
        return kind is Kind.EXPECTED and best_kind is not Kind.EXPECTED

    def _labels(self, path: str) -> list[tuple[Any, list[str]]]:
        """A sample of the cells that have labels, each with those. One that cannot be read has an empty label."""
        found, scratch = [], replace(self._source, remarks={})
        filled = (record[path] for _, record in self._records if not cells.is_blank(record.get(path)))
        for cell in islice(filled, _SAMPLE):
            try:
                labels = [label for label, _ in labels_of(Row(scratch, "", {"docs": cell}, {"docs": path}))]
            except InputError:
                labels = [""]
            if labels := [label for label in labels if not NO_DOCUMENT.fullmatch(label)]:
                found.append((cell, labels))
        return found
