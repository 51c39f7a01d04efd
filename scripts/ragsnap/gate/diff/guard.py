"""Finds the weakenings between a baseline and the suite as it is now."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ragsnap.base.text import printable, quoted
from ragsnap.gate.diff.changes import BlocksOf
from ragsnap.gate.diff.renames import Renames
from ragsnap.gate.diff.weakening import Edit, OldOutcome, Weakening, case_edits, gate_edits, origin_edits
from ragsnap.gate.score.checks import check
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.suite.baseline.reviewed import LOCK_CHECK, Baseline, BaselineCase
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import CODE, Lock

LOCK_REMOVED = Edit("fixtures/snapshot.lock is gone", "stale fixtures were detected", "they cannot be", LOCK_CHECK)


def weakenings_since(
    baseline: Baseline, evaluation: Evaluation, renames: Renames, blocks_of: BlocksOf, root: Path
) -> list[Weakening]:
    """The gate's first, then those that hide a failure. `baseline` already has the documents' present ids."""
    entries, results = baseline.all_entries, evaluation.all_results

    def edits_of(old: Case, new: Case) -> list[Edit]:
        if old == new:
            return []
        # A label that has not followed its document yet is the same label.
        return [*case_edits(old, renames.of_case(new)), *origin_edits(old, new)]

    def tried_under_old(old: BaselineCase, new: Result, edits: list[Edit]) -> Weakening:
        if old.case.unlabelled:
            return Weakening(old.case.case_id, edits)
        failure = check(old.case, blocks_of(new.case.case_id), new.docs)
        return Weakening(old.case.case_id, edits, OldOutcome(old.case, failure, old.case.request != new.case.request))

    found = []
    for case_id, new in results.items():
        if (old := entries.get(case_id)) and (edits := edits_of(old.case, new.case)):
            found.append(tried_under_old(old, new, edits))
    for old, twin in _departures(entries, results):
        if old.outdated:  # It is `draft`'s to replace.
            continue
        if twin:
            renamed = Edit("case renamed", printable(old.case.case_id), printable(twin.case.case_id))
            found.append(tried_under_old(old, twin, [renamed, *edits_of(old.case, twin.case)]))
        else:
            removed = Edit("case removed", quoted(old.case.query), "none")
            found.append(
                Weakening(old.case.case_id, [removed], passed_before=None if old.case.unlabelled else old.passed)
            )
    found.sort(key=lambda weakening: not weakening.would_fail)
    edits = list(gate_edits(baseline.gate, evaluation.gate, is_same_backend(baseline.lock, evaluation.lock)))
    if baseline.lock:
        edits += _lifted_checks(baseline.lock, evaluation.lock, root)
    return [Weakening(None, edits), *found] if edits else found


def _lifted_checks(old: Lock, new: Lock | None, root: Path) -> Iterator[Edit]:
    """The inputs whose change used to make the fixtures stale, and no longer does."""
    if new is None:
        yield LOCK_REMOVED
        return
    if not is_same_backend(old, new):
        return
    # Which files a function imports is no setting.
    dropped = old.inputs.get(CODE, {}).keys() - new.inputs.get(CODE, {}).keys() - set(old.own_files)
    unwatched = [name for name in sorted(dropped) if (root / name).exists()]
    if old.documents and not new.documents:
        unwatched.append("corpus.path")
    for name in unwatched:
        yield Edit(f"{printable(name)} is no longer watched", "a change made the fixtures stale", "it does not", name)
    if "ingest" in old.inputs.get("backend", {}).keys() - new.inputs.get("backend", {}).keys():
        yield Edit("lookup.ingest removed", "the index was rebuilt after a change", "it is not", "lookup.ingest")


def is_same_backend(old: Lock | None, new: Lock | None) -> bool:
    """Only a lock on both sides can show another kind of source, or another function. A request edit is neither."""
    if old is None or new is None:
        return True
    before, after = (lock.inputs.get("backend", {}) for lock in (old, new))
    return all(before.get(name) == after.get(name) for name in ("kind", "function"))


def _departures(
    entries: Mapping[str, BaselineCase], results: Mapping[str, Result]
) -> Iterator[tuple[BaselineCase, Result | None]]:
    """Each case that is gone, with the new case that asks the same, if there is one."""
    gone = [entry for case_id, entry in entries.items() if case_id not in results]
    arrivals = {new.case.request: new for case_id, new in results.items() if gone and case_id not in entries}
    return ((old, arrivals.get(old.case.request)) for old in gone)
