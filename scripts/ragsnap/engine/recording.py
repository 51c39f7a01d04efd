"""Records the fixtures: fetch all, validate all, then write what changed."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import jsonschema

from ragsnap.base.errors import InputError
from ragsnap.base.schema import load_schema
from ragsnap.base.text import counted, listed, printable, quoted, shorten
from ragsnap.engine.payloads import describe_change, same_but_for_noise, same_but_for_scores
from ragsnap.engine.session import Session
from ragsnap.engine.sources.ingest import named_inputs
from ragsnap.engine.sources.lookup import Lookup, scope_of
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.fixture_writer import (
    FixtureJson,
    SameTest,
    Written,
    fixture_document,
    try_tree,
    write_tree,
)
from ragsnap.suite.recording.lock import CODE, Lock, Parts, new_lock, previous_lock, read_lock
from ragsnap.suite.recording.staleness import Difference, as_recorded, differences, staleness
from ragsnap.suite.recording.trace import Trace, trace_from, trace_json
from ragsnap.suite.settings.rules import MILVUS, Stage
from ragsnap.suite.suite import Suite

_CHANGES_SHOWN = 10
_ResultTest = Callable[[Any, Any, Container[str]], bool]


def record(suite: Suite, cases: Sequence[Case], session: Session, rewrite: bool = False) -> str:
    """Returns a summary for the user. To `rewrite` is to write fixtures in which only scores moved, too."""
    previous = previous_lock(suite.lock)
    recording = _Recording(suite, cases, session, previous)
    # Any edit to the corpus moves BM25's statistics, and so every score.
    keeps_scores = not rewrite and previous is not None and _differs_only_in_corpus(previous, recording.lock)
    same = recording.same_test(same_but_for_scores if keeps_scores else same_but_for_noise, _is_same_trace)
    return _summary(suite, write_tree(suite, recording.documents, recording.lock, same), recording.reader)


def check(suite: Suite, cases: Sequence[Case], session: Session) -> tuple[list[str], list[Difference]]:
    """Records in memory. Returns a line for each committed fixture that differs, and how the lock does."""
    lock = read_lock(suite.lock)
    suite = as_recorded(suite, lock) if lock else suite
    recording = _Recording(suite, cases, session, lock)
    tried = try_tree(suite, recording.documents, recording.same_test(same_but_for_scores, _agrees_with_trace))
    lines = [_change_line(old, new, recording.reader) for old, new in tried.changed]
    lines += [f"{printable(case_id)}: its fixture is missing or cannot be read" for case_id in tried.added]
    lines += [f"{printable(name)}: belongs to no case" for name in tried.removed]
    return lines, staleness(suite, lock, cases)


class _Recording:
    def __init__(self, suite: Suite, cases: Sequence[Case], session: Session, previous: Lock | None) -> None:
        self._settings = settings = suite.settings
        self.reader = BlockReader(settings.lookup)
        # A slip in the corpus or in lookup.watch should show before the lookups.
        before = new_lock(suite, _with_named_files({}, suite), cases, previous)
        retriever = session.retriever(suite)
        self._lookups = dict(zip((case.case_id for case in cases), retriever.look_up(cases), strict=True))
        self.lock = new_lock(suite, _with_named_files(retriever.resolved, suite), cases, previous)
        # A watched file that was edited meanwhile keeps its earlier digest, and so reads as stale.
        self.lock.inputs.get(CODE, {}).update(before.inputs.get(CODE, {}))
        self.documents = []
        for case in cases:
            lookup, scope = self._lookups[case.case_id], scope_of(case, settings.retrieval)
            self.documents.append(fixture_document(case, settings.retrieval.mode, scope, lookup.result, lookup.trace))
        _validate(self.documents, _fixture_schema(settings.source in MILVUS))
        # Paths that eval could not follow are refused before anything is written.
        for document in self.documents:
            self.reader.read(document["lookupResult"])

    def same_test(self, same_result: _ResultTest, same_trace: Callable[[Any, Trace | None], bool]) -> SameTest:
        def is_recorded(lookup: Lookup, old: FixtureJson) -> bool:
            if not same_trace(old.get("trace"), lookup.trace):
                return False
            if not same_result(old["lookupResult"], lookup.result, self._settings.lookup.ignore):
                return False
            # Whatever is ignored or counts as noise, it is never what eval reads.
            try:
                return self.reader.read(old["lookupResult"]) == self.reader.read(lookup.result)
            except InputError:
                return False

        def same(old: FixtureJson, new: FixtureJson) -> bool:
            lookup = self._lookups[new["caseId"]]
            return any(is_recorded(each, old) for each in (lookup, *lookup.equivalents))

        return same


def _with_named_files(resolved: Parts, suite: Suite) -> Parts:
    own = sorted({*resolved.get(CODE, {}).get("own", ()), *named_inputs(suite)})
    return resolved | {CODE: {"own": own}} if own else resolved


def _differs_only_in_corpus(old: Lock, new: Lock) -> bool:
    corpus = Stage.DOCUMENTS.value
    changed = differences(old.inputs, new.inputs) + differences(old.resolved, new.resolved)
    return corpus in new.inputs and all(difference.part == corpus for difference in changed)


def _is_same_trace(recorded: Any, trace: Trace | None) -> bool:
    return bool(recorded == (trace_json(trace) if trace else None))


def _agrees_with_trace(recorded: Any, trace: Trace | None) -> bool:
    """Labels may be edited with no new snapshot, so only the ranks that both traces have must agree."""
    old, new = trace_from(recorded).docs, trace.docs if trace else {}
    return all(old[doc].ranks == new[doc].ranks for doc in old.keys() & new.keys())


def _fixture_schema(from_milvus: bool) -> dict[str, Any]:
    schema = load_schema("fixture")
    exact = {"trace": schema["$defs"]["trace"]}
    exact |= {"lookupResult": schema["$defs"]["milvusResult"]} if from_milvus else {}
    return schema | {"properties": schema["properties"] | exact}


def _validate(documents: list[FixtureJson], schema: dict[str, Any]) -> None:
    checker = jsonschema.Draft202012Validator(schema)
    for document in documents:
        if error := next(iter(checker.iter_errors(document)), None):
            name = f"fixture {printable(document['caseId'])}"
            raise InputError(f"The {name} breaks its schema at {error.json_path}: {shorten(error.message, 200)}")


def _change_line(old: FixtureJson, new: FixtureJson, reader: BlockReader) -> str:
    return printable(shorten(f"{new['caseId']}: {describe_change(old, new, reader)}", 300))


def _summary(suite: Suite, written: Written, reader: BlockReader) -> str:
    total = len(written.added) + len(written.changed) + written.unchanged
    scope = f", scope {quoted(suite.settings.retrieval.kb_scope)}" if suite.settings.retrieval.kb_scope else ""
    lines = [
        f"Recorded {counted(total, 'fixture')} ({suite.settings.retrieval.mode}{scope}): "
        f"{len(written.added):,} new, {len(written.changed):,} changed, {written.unchanged:,} unchanged."
    ]
    for old, new in written.changed[:_CHANGES_SHOWN]:
        lines.append("  " + _change_line(old, new, reader))
    if rest := written.changed[_CHANGES_SHOWN:]:
        lines.append(f"  also: {listed([new['caseId'] for _, new in rest], 10)}")
    if written.removed:
        lines.append(f"Removed the fixtures of deleted cases: {listed(written.removed, 1000)}")
    return "\n".join(lines)
