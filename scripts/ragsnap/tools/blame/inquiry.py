"""Blame from end to end: what was lost, whether the baseline can be had again, and what each loss is owed to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import Parts
from ragsnap.tools.blame.findings import Blame, Loss, Need, Question, Reading, Undone
from ragsnap.tools.blame.past import Past
from ragsnap.tools.blame.search import NOTHING, Search, Trials, is_lost


class Replayer(Protocol):
    def run(self, undone: Undone, cases: Sequence[Case]) -> Sequence[Reading]: ...

    def resolved(self, undone: Undone) -> Parts:
        """What the lock would record of a trial that has run, beyond the settings."""


def find_blame(past: Past, replayer: Replayer, cases: Sequence[Case], question: Question) -> Blame:
    """Even where one case is asked about, the changes are measured on all."""
    trials = Trials(replayer.run, cases)
    search = Search(trials, past.changes, question.most_trials)
    everything = search.undo_everything()
    now, undone = trials.done[NOTHING], trials.run(everything)
    compared = [case for case in cases if past.is_comparable(case)]
    unreproduced = [
        case.case_id
        for case in compared
        if case.case_id not in undone or undone[case.case_id].docs != past.in_baseline(case).docs
    ]
    wanted = [case for case in cases if question.only in (None, case.case_id)]
    losses = search.explain(sorted(_losses(past, wanted, now, undone), key=_worst_first))
    losses = _with_partial_causes(search, losses, undone)
    effects = search.effects(losses, compared)
    return Blame(
        question=question,
        metric=past.suite.settings.gate.metric,
        commit=past.commit,
        changes=past.changes,
        values=past.values,
        limits=past.limits_beside(replayer.resolved(everything)) if unreproduced else past.limits,
        compared=len(compared),
        unreproduced=unreproduced,
        losses=losses,
        effects=effects,
        failures=trials.failures,
        trials=len(trials),
        now=now,
    )


def _with_partial_causes(search: Search, losses: Sequence[Loss], undone: Mapping[str, Reading]) -> list[Loss]:
    """A fall that nothing restores may still be owed in part to a change. A failure that stays is owed to none."""
    parts = [
        loss._replace(before=undone[loss.case.case_id])
        for loss in losses
        if loss.need is Need.UNEXPLAINED and not loss.newly_failing and loss.case.case_id in undone
    ]
    found = {part.case.case_id: part for part in search.explain(list(filter(is_lost, parts))) if part.causes}
    return [
        part._replace(before=loss.before, is_partial=True) if (part := found.get(loss.case.case_id)) else loss
        for loss in losses
    ]


def _worst_first(loss: Loss) -> tuple[bool, bool, float]:
    return loss.case.unlabelled, not loss.newly_failing, loss.delta


def _losses(
    past: Past, cases: Sequence[Case], now: Mapping[str, Reading], undone: Mapping[str, Reading]
) -> Iterator[Loss]:
    for case in cases:
        reading = now[case.case_id]
        if past.is_comparable(case):
            loss = Loss(case, past.in_baseline(case), reading, past.was_relabelled(case))
        elif case.case_id in undone and not reading.passed:
            # A case that was added to pin a regression is lost if it would have passed.
            loss = Loss(case, undone[case.case_id], reading)
        else:
            continue
        if is_lost(loss):
            yield loss
