"""What eval concludes: which failures are new, which are known, and why each one fails."""

from typing import NamedTuple

from ragsnap.gate.diff.changes import every_change
from ragsnap.gate.diff.noise import Noisier
from ragsnap.gate.diff.pairing import Pairing, read_recording
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.evaluation import Evaluation, Result
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.suite import Suite


class Verdict(NamedTuple):
    evaluation: Evaluation
    # Both lists have the worst case first.
    failing: list[Result]
    known: list[Result]
    causes: dict[str, Cause]
    # The fixtures hold the best of several tries, so they alone would pass a pipeline that often fails.
    noisier: Noisier | None = None

    @property
    def is_red(self) -> bool:
        return bool(self.failing or self.noisier)


def verdict_of(suite: Suite, strict: bool) -> Verdict:
    """Unless it is `strict`, a failure that the gate lets pass is excused."""
    diff = _paired(suite)
    evaluation = diff.evaluation
    failed = sorted(evaluation.failed, key=lambda result: evaluation.gate_score(result.scores) or 0.0)
    changes = [change for change in every_change(diff.changes_of(failed)) if change.cause]
    excused = set() if strict else {change.case_id for change in changes if change.known_failure}
    return Verdict(
        evaluation,
        [result for result in failed if result.case.case_id not in excused],
        [result for result in failed if result.case.case_id in excused],
        {change.case_id: change.cause for change in changes if change.cause},
        diff.noisier,
    )


def _paired(suite: Suite) -> Pairing:
    if suite.accept_folder.exists():
        from ragsnap.gate.diff.verdict import diff_of  # Imports are most of the time of a small suite.

        return diff_of(suite, finishing_merge=True, all_traces=False)
    sides = load_sides(suite)
    return Pairing(read_recording(suite, all_traces=False), sides)
