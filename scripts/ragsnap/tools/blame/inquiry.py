"""Blame from end to end: what was lost, whether the baseline can be had again, and what each loss is owed to."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.engine.variants import Runner, is_within_noise, median_try
from ragsnap.gate.score.unlabelled import TOP
from ragsnap.suite.cases.golden import Case, labelled
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import CODE, Parts
from ragsnap.suite.recording.staleness import Difference, differences
from ragsnap.suite.settings.rules import SEEDED, Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import NOTHING, REAL_INDEX, SETTING, Undone
from ragsnap.tools.blame.past import Past
from ragsnap.tools.blame.readings import Reading, Referee
from ragsnap.tools.blame.search import Loss, Need, Search, Trials


class Inquiry(NamedTuple):
    # The git ref, and the id of the one case to explain.
    base: str | None
    only: str | None
    most_trials: int


class Effect(NamedTuple):
    """What one change, or all the files' together, does while the others stay."""

    changes: Undone
    # The gate's metric as it is now, less what it is with this undone.
    delta: float | None
    within_noise: bool
    broken: int
    fixed: int
    # The unlabelled cases to which it gives other top documents.
    changed: int
    # How each case fares with this undone.
    readings: Mapping[str, Reading]


class Blame(NamedTuple):
    question: Inquiry
    past: Past
    trials: Trials
    # How many cases ask what they asked in the baseline, and which of them rank otherwise with everything undone.
    compared: int
    unreproduced: Sequence[str]
    # What differs even then and no setting decides, such as the index's version or the release of the chunker.
    differences: Sequence[Difference]
    # Both have the worst first.
    losses: Sequence[Loss]
    effects: Sequence[Effect]
    # Reason -> the cases that the gate does not hold against the change.
    excused: Mapping[str, Sequence[str]]

    @property
    def metric(self) -> str:
        return self.past.suite.settings.gate.metric

    @property
    def now(self) -> Mapping[str, Reading]:
        return self.trials.done[NOTHING]

    @property
    def reproduced(self) -> bool:
        return bool(self.compared) and not self.unreproduced


def cases_to_run(suite: Suite, golden: list[Case], only: str | None) -> list[Case]:
    """A query log may be long, so it is run only where the gate can fail on it, or there is nothing else to ask."""
    names = [case.case_id for case in golden]
    if only and only not in names:
        hint = suggestion(only, names) or " Check the id there."
        raise InputError(f"{shown(suite.golden)}: no case is named `{only}`.{hint}")
    if suite.settings.gate.max_changed is not None or not labelled(golden):
        return golden
    return [case for case in golden if not case.unlabelled or case.case_id == only]


class _Replayer:
    """With a noisy lookup, a case counts as its best try now, and as its median try in a trial.

    So it is lost only if it is worse every time, and restored only if it is as good in half of the tries.
    """

    def __init__(self, runner: Runner, past: Past, cases: Sequence[Case], announce: Callable[[Undone], None]) -> None:
        self._runner, self._past, self._announce = runner, past, announce
        self.resolved: dict[Undone, Parts] = {}
        # With the suite as it is, an error is the user's to mend.
        replies = self._ask(NOTHING, cases, checks_noise=True)
        self.referee = Referee(past, cases, replies[0], self.resolved[NOTHING])
        self.now = self._read(NOTHING, cases, replies)

    def replay(self, undone: Undone, cases: Sequence[Case]) -> dict[str, Reading]:
        return self._read(undone, cases, self._ask(undone, cases))

    def ask_again(self, cases: Sequence[Case]) -> None:
        """Among many noisy cases, one may be worse every time by chance. It will hardly be so twice."""
        if cases and any(now.is_noisy for now in self.now.values()):
            for name, again in self.replay(NOTHING, cases).items():
                self.now[name] = max(self.now[name], again, key=lambda reading: reading.merit)

    def _ask(self, undone: Undone, cases: Sequence[Case], checks_noise: bool = False) -> list[list[Blocks]]:
        """The replies of each round. The first has each case's best."""
        self._announce(undone)
        variant, asked = self._past.variant(undone), self._past.as_asked(cases, undone)
        if variant.suite.settings.source == SEEDED and any(case.scope for case in asked):
            # A scope may have come or gone with its documents. Its cases then find nothing, and the others still run.
            scopes = {"", *self._runner.pipeline(variant).index.collection.scopes()}
            asked = [case for case in asked if case.scope in scopes]
        trial = self._runner.run(variant, asked, checks_noise)
        self.resolved[undone] = trial.resolved
        by_id = {case.case_id: replies for case, replies in zip(asked, trial.replies, strict=True)}
        return [list(each) for each in zip(*(by_id.get(case.case_id, [Blocks([], [])]) for case in cases), strict=True)]

    def _read(self, undone: Undone, cases: Sequence[Case], rounds: Sequence[Sequence[Blocks]]) -> dict[str, Reading]:
        by_round = [self.referee.readings(cases, replies, undone) for replies in rounds]
        readings = {}
        for case, unsorted in zip(cases, zip(*by_round, strict=True), strict=True):
            tries = sorted(unsorted, key=lambda reading: reading.merit, reverse=True)
            readings[case.case_id] = (median_try(tries) if undone else tries[0])._replace(tries=tries)
        return readings


def find_blame(
    runner: Runner, past: Past, cases: Sequence[Case], question: Inquiry, announce: Callable[[Undone], None]
) -> Blame:
    """Even where one case is asked about, the changes are measured on all."""
    replayer = _Replayer(runner, past, cases, announce)
    referee, trials = replayer.referee, Trials(replayer.replay, cases, replayer.now)
    # Files are undone in an index that is built afresh. What that alone mends is no file's fault.
    is_copied = past.suite.settings.runs_in_a_copy and any(change.kind != SETTING for change in past.changes)
    afresh = trials.run(frozenset([REAL_INDEX])) if is_copied else {}
    search = Search(trials, past.changes, question.most_trials)
    everything = search.undo_everything()
    undone = trials.run(everything)
    excused = {name for names in referee.excused.values() for name in names}
    wanted = [case for case in cases if question.only in (None, case.case_id) and case.case_id not in excused]
    replayer.ask_again([loss.case for loss in _losses(referee, wanted, replayer.now, undone)])
    losses = _losses(referee, wanted, replayer.now, undone)
    of_index = [loss for loss in losses if loss.is_restored_by(afresh.get(loss.case.case_id))]
    losses = _explained(search, [loss for loss in losses if loss not in of_index], undone)
    losses += [loss._replace(causes=[REAL_INDEX], need=Need.ANY) for loss in of_index]
    losses.sort(key=_worst_first)
    compared = [case for case in cases if referee.entry(case)]
    unreproduced = [
        case.case_id
        for case in compared
        if not referee.is_reproduced(case, undone.get(case.case_id), replayer.now[case.case_id])
    ]
    others = _other_differences(past, replayer.resolved.get(everything)) if unreproduced else []
    tried = dict.fromkeys([*(frozenset([change]) for change in past.changes), *search.groups])
    effects = [_effect(trials, each, compared) for each in tried if each in trials.done]
    effects.sort(key=lambda effect: _most_harmful_first(effect, losses))
    return Blame(question, past, trials, len(compared), unreproduced, others, losses, effects, referee.excused)


def _other_differences(past: Past, resolved: Parts | None) -> list[Difference]:
    lock = past.origin.baseline.lock
    found = differences(lock.resolved, resolved) if lock and resolved is not None else []
    return [each for each in found if each.part not in (Stage.DOCUMENTS.value, CODE)]


def _most_harmful_first(effect: Effect, losses: Sequence[Loss]) -> tuple[bool, bool, int, float]:
    restores = any(loss.is_restored_by(effect.readings[loss.case.case_id]) for loss in losses)
    return not restores, len(effect.changes) > 1, -effect.broken, effect.delta or 0


def _losses(
    referee: Referee, cases: Sequence[Case], now: Mapping[str, Reading], undone: Mapping[str, Reading]
) -> list[Loss]:
    losses = []
    for case in cases:
        if before := referee.in_baseline(case):
            losses.append(Loss(case, before, now[case.case_id], referee.was_relabelled(case)))
        elif case.case_id in undone and not now[case.case_id].holds:
            # A case that was added to pin a regression is lost if it would have passed.
            losses.append(Loss(case, undone[case.case_id], now[case.case_id]))
    return sorted((loss for loss in losses if loss.is_real), key=_worst_first)


def _worst_first(loss: Loss) -> tuple[bool, bool, float]:
    return loss.case.unlabelled, not loss.newly_failing, loss.delta


def _explained(search: Search, losses: Sequence[Loss], undone: Mapping[str, Reading]) -> list[Loss]:
    """A fall that nothing restores may still be owed in part to a change. A failure that stays is owed to none."""
    explained = {loss.case.case_id: loss for loss in search.explain(losses)}
    falls = [loss for loss in explained.values() if not loss.causes and not loss.newly_failing]
    parts = [loss._replace(before=undone[loss.case.case_id]) for loss in falls if loss.case.case_id in undone]
    for part in search.explain([part for part in parts if part.is_real]):
        if part.causes:
            explained[part.case.case_id] = part._replace(before=explained[part.case.case_id].before, is_partial=True)
    return list(explained.values())


def _effect(trials: Trials, undone: Undone, compared: Sequence[Case]) -> Effect:
    without, present = trials.done[undone], trials.done[NOTHING]
    before, after, broken, fixed, changed = [], [], 0, 0, 0
    for case in compared:
        old, new = without[case.case_id], present[case.case_id]
        if case.unlabelled:
            changed += all(each.docs[:TOP] != other.docs[:TOP] for each in old.tries for other in new.tries)
            continue
        broken += (old.holds and not new.holds) or (old.passed and not new.passed)
        fixed += median_try(new.tries).passed and not any(each.passed for each in old.tries)
        if old.score is not None and new.score is not None:
            before.append([each.score or 0.0 for each in old.tries])
            after.append([each.score or 0.0 for each in new.tries])
    delta = fmean(map(fmean, after)) - fmean(map(fmean, before)) if before else None
    return Effect(undone, delta, is_within_noise(before, after) and not broken, broken, fixed, changed, without)
