"""Reads a suite and gives the verdict: the gate's, and eval's."""

from contextlib import suppress
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.gate.diff.changes import NEWLY_FAILING, every_change
from ragsnap.gate.diff.diff import Diff, Recording, recording_of
from ragsnap.gate.diff.findings import NotAcceptFiles
from ragsnap.gate.diff.noise import Noisier
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.score.evaluation import Evaluation, Result, evaluate, open_tree
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite


class Verdict(NamedTuple):
    """What eval concludes."""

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


def read_recording(suite: Suite, all_traces: bool = True) -> Recording:
    tree = open_tree(suite)
    return recording_of(
        suite,
        evaluate(suite, tree, all_traces or suite.settings.gate.drafts_follow_edits),
        lambda case_id: tree.load(case_id).blocks,
    )


def diff_of(
    suite: Suite, base: str = "", repairing: bool = False, finishing_merge: bool = False, all_traces: bool = True
) -> Diff:
    """The fixtures against the baseline, with the accept files honoured. `base` is a git ref."""
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    sides = load_sides(suite, repairing, finishing_merge)
    diff = Diff(read_recording(suite, all_traces), sides)
    if base:
        from ragsnap.gate.diff.since_base import look_from_base

        look_from_base(diff, base)
    return with_accept_files(diff)


def with_accept_files(diff: Diff) -> Diff:
    if not diff.recording.suite.accept_folder.exists():
        return diff
    from ragsnap.gate.diff.acceptance import accepting, known_ids
    from ragsnap.suite.cases.accept_files import accept_files, read_notes

    files = accept_files(diff.recording.suite)
    notes = read_notes(files.paths, known_ids(diff))
    if notes and diff.baseline:
        diff = accepting(diff, notes)
    if files.others:
        diff.other_notices.append(NotAcceptFiles([path.name for path in files.others]))
    return diff


def verdict_of(suite: Suite, strict: bool) -> Verdict:
    """Unless it is `strict`, a failure that the gate lets pass is excused."""
    diff = diff_of(suite, finishing_merge=True, all_traces=False)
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


def drafts_to_renew(suite: Suite) -> dict[str, Case | None]:
    """Case id -> the draft as it followed its text, or None for one that is outdated. Either edit needs no note.

    Before the edit is recorded, this goes by the text of the pages alone.
    """
    from ragsnap.gate.diff.drafts import renewals, unrecorded_renewals

    sides = load_sides(suite) if suite.settings.gate.drafts_follow_edits and suite.golden.exists() else None
    if sides is None:
        return {}
    with suppress(InputError):
        diff = Diff(read_recording(suite), sides)
        if not diff.is_stale:
            return renewals(diff.evaluation, {change.case_id for change in diff.changes[NEWLY_FAILING]})
    return unrecorded_renewals(sides.ours, suite)
