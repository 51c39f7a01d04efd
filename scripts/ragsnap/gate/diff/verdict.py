"""What eval concludes: which failures are new, which are known, and why each one fails."""

from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.score.evaluation import Evaluation, Result, evaluate, open_tree
from ragsnap.suite.baseline.reviewed import BaselineConflictError, read_baseline
from ragsnap.suite.baseline.sides import is_merging, load_sides
from ragsnap.suite.suite import Suite


class Verdict(NamedTuple):
    evaluation: Evaluation
    # Both lists have the worst case first.
    failing: list[Result]
    known: list[Result]
    causes: dict[str, Cause]


def verdict_of(suite: Suite, strict: bool) -> Verdict:
    """Unless it is `strict`, a failure that the baseline records is excused."""
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    known, before = _baseline_rows(suite)
    evaluation = evaluate(suite, open_tree(suite), all_traces=False)
    diagnosis = Diagnosis(suite, evaluation.lock)
    failed = sorted(evaluation.failed, key=lambda result: evaluation.gate_score(result.scores) or 0.0)
    excused = set() if strict else known
    return Verdict(
        evaluation,
        [result for result in failed if result.case.case_id not in excused],
        [result for result in failed if result.case.case_id in excused],
        {each.case.case_id: diagnosis.main_cause(each, *before.get(each.case.case_id, ())) for each in failed},
    )


def _baseline_rows(suite: Suite) -> tuple[set[str], dict[str, tuple[Any, ...]]]:
    """The little that eval needs of the baseline: the ids that failed, and each case's ranking and ranks."""
    if not is_merging(suite.root):
        with suppress(BaselineConflictError):
            rows = document["cases"] if (document := read_baseline(suite)) else []
            failed = {row["caseId"] for row in rows if not row["passed"]}
            return failed, {row["caseId"]: (row["docs"], row.get("ranks")) for row in rows}
    sides = load_sides(suite)
    entries = [each for side in (sides[:2] if sides else ()) if side for each in side.entries.values()]
    failed = {each.case.case_id for each in entries if not each.passed}
    return failed, {each.case.case_id: (each.docs, each.ranks) for each in entries}
