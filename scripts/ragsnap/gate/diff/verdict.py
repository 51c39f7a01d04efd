"""Reads a suite, its accept files and its base, and gives the gate's verdict."""

from contextlib import suppress

from ragsnap.base.errors import InputError
from ragsnap.gate.diff.changes import NEWLY_FAILING
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import NotAcceptFiles
from ragsnap.gate.diff.pairing import read_recording
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite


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
