"""What to do next, after a diff."""

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed
from ragsnap.gate.diff.changes import NEWLY_FAILING, Change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.worst import cases_to_accept
from ragsnap.gate.explain import causes


def next_step(diff: Diff) -> str:
    if diff.is_stale:
        return f"Run `{command('loop')}` to record the fixtures again."
    if diff.baseline is None:
        return f"Review the results, then run `{command('baseline-update')}`."
    if diff.since and diff.since.unexplained:
        update = command("baseline-update", BASE=diff.since.ref, NOTE="the reason")
        return f"If that is intended, accept it with `{update}`."
    if not diff.objections:
        return f"`{command('draft')}` replaces outdated drafts, with no note." if diff.newly_outdated else ""
    if not diff.result_objections:
        return f"If that is intended, accept it with `{command('baseline-update', NOTE='the reason')}`."
    if diff.result_objections == [diff.noisier]:
        return f"No one case is lost. If the pipeline is meant to vary this much, run `{command('baseline-update')}`."
    to_mend = [change for change in diff.changes[NEWLY_FAILING] if isinstance(change.cause, causes.WentAway)]
    mended = {change.case_id for change in to_mend}
    # Where only cases that need mending fail, the other falls are their doing too.
    is_all = bool(to_mend) and len(to_mend) == len(diff.changes[NEWLY_FAILING])
    others = [] if is_all else [case_id for case_id in cases_to_accept(diff) if case_id not in mended]
    steps = _mending_steps(to_mend)
    if others or not to_mend:
        steps.append(_accepting_step(diff, others, is_the_rest=bool(to_mend)))
    return " ".join([f"`{command('review')}` goes through the cases one by one.", *steps])


def _mending_steps(changes: list[Change]) -> list[str]:
    """To accept such a case would leave it guarding nothing."""
    renamed = [change.case_id for change in changes if isinstance(change.cause, causes.Renamed)]
    gone = [change.case_id for change in changes if not isinstance(change.cause, causes.Renamed)]
    relabel, steps = command("relabel"), []
    if renamed:
        steps.append(f"For {listed(renamed, 3)}, documents were renamed: `{relabel}` moves their labels, with no note.")
    if gone:
        steps.append(
            f"For {listed(gone, 3)}, the document or keyword itself went away. If that is a slip, restore it. "
            f"If it moved or was reworded, `{relabel}` proposes the fix."
        )
    return steps


def _accepting_step(diff: Diff, case_ids: list[str], is_the_rest: bool) -> str:
    explain = f"`{why_command(case_ids[0] if case_ids else '')}` explains a case"
    if diff.setup:
        explain += f", and `{command('blame')}` finds the change behind it"
    variables = {"CASE": "<id>"} if is_the_rest else {}
    if diff.weakenings:
        variables["NOTE"] = "the reason"
    lead = f"For the other {counted(len(case_ids), 'case')}, " if is_the_rest else ""
    return f"{lead}{explain}. If the change is intended, run `{command('baseline-update', **variables)}`."


def why_command(case_id: str) -> str:
    is_plain = case_id.isascii() and case_id.replace("-", "").replace("_", "").isalnum()
    return command("why", CASE=case_id if is_plain else "<id>")
