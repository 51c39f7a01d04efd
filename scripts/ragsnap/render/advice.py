"""What to do next, after a diff."""

from ragsnap.base.hints import command
from ragsnap.gate.diff.changes import (
    NEWLY_FAILING,
)
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import Weakened
from ragsnap.gate.diff.worst import worst_case
from ragsnap.gate.explain.causes import Renamed


def next_step(diff: Diff) -> str:
    if diff.is_stale:
        return f"Run `{command('loop')}` to record the fixtures again."
    if diff.baseline is None:
        return f"Review the results, then run `{command('baseline-update')}`."
    if diff.since and diff.since.unexplained:
        update = command("baseline-update", BASE=diff.since.ref, NOTE="the reason")
        return f"If that is intended, accept it with `{update}`."
    if any(isinstance(change.cause, Renamed) for change in diff.changes[NEWLY_FAILING]):
        return f"Documents were renamed. `{command('relabel')}` moves their labels, which needs no note."
    if not diff.objections:
        return ""
    update = command("baseline-update", NOTE="the reason") if diff.weakenings else command("baseline-update")
    if all(isinstance(objection, Weakened) for objection in diff.objections):
        return f"If that is intended, accept it with `{update}`."
    steps = f"`{why_command(worst_case(diff))}` explains a case"
    if diff.setup:
        steps += f", and `{command('blame')}` finds the change behind it"
    return f"{steps}. If the change is intended, run `{update}`."


def why_command(case_id: str) -> str:
    is_plain = case_id.isascii() and case_id.replace("-", "").replace("_", "").isalnum()
    return command("why", CASE=case_id if is_plain else "<id>")
