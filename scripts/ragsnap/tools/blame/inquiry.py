"""Blame from end to end: what was lost, whether the baseline can be had again, and what each loss is owed to."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from ragsnap.engine.documents.sketching import sketches_of
from ragsnap.engine.variants import Runner, Trial, Variant, is_within_noise, median_try, present_lock
from ragsnap.gate.explain.causes import KeywordGone
from ragsnap.gate.run import result_of, run_of
from ragsnap.gate.score.overlap import TOP
from ragsnap.gate.verdict import ADDED, Change, Deed, Event, Verdict
from ragsnap.suite.cases.golden import Case, labelled
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import CODE, Lock, Parts
from ragsnap.suite.recording.staleness import Difference, differences
from ragsnap.suite.settings.rules import SEEDED, Stage
from ragsnap.tools.blame.changes import EDITED, NOTHING, REAL_INDEX, REMOVED, SETTING, InputChange, Undone
from ragsnap.tools.blame.losses import Loss, Need, Outcomes, docs_of, is_noisy, is_relabelled, losses_of, severity
from ragsnap.tools.blame.past import Past
from ragsnap.tools.blame.search import Search, Trials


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
    outcomes: Outcomes


class Blame(NamedTuple):
    question: Inquiry
    past: Past
    # On the suite as it is.
    verdict: Verdict
    trials: Trials
    # How many cases ask what they asked in the baseline, and which of them rank otherwise with everything undone.
    compared: int
    unreproduced: Sequence[str]
    # What differs even then and no setting decides, such as the index's version or the release of the chunker.
    differences: Sequence[Difference]
    # Both have the worst first.
    losses: Sequence[Loss]
    effects: Sequence[Effect]

    @property
    def reproduced(self) -> bool:
        return bool(self.compared) and not self.unreproduced


class _Replayer:
    def __init__(self, runner: Runner, past: Past, cases: Sequence[Case], announce: Callable[[Undone], None]) -> None:
        self._runner, self._past, self._cases, self._announce = runner, past, cases, announce
        self.resolved: dict[Undone, Parts] = {}
        # With the suite as it is, an error is the user's to mend.
        trial = self._ask(NOTHING, past.variant(NOTHING), cases, checks_noise=True)
        recorded = past.recorded and past.recorded.lock
        self._lock = present_lock(past.suite, cases, self.resolved[NOTHING])._replace(noise=recorded and recorded.noise)
        self.verdict = past.verdict_on(run_of(past.suite.settings, trial.best, self._lock))
        self.now = self._judged(trial, self._lock)

    def replay(self, undone: Undone, cases: Sequence[Case]) -> dict[str, Sequence[Change]]:
        variant = self._past.variant(undone)
        return self._judged(self._ask(undone, variant, cases), self._lock_of(undone, variant))

    def losses(self, only: str | None) -> list[Loss]:
        watched = {only or ""}
        if self.verdict.run.gate.max_changed is not None or not labelled(list(self._cases)):
            watched |= {case.case_id for case in self._cases if case.unlabelled}
        lost = {loss.case_id for loss in losses_of(self.verdict, self.now, watched)}
        if lost and any(map(is_noisy, self.now.values())):
            # Among many noisy cases, one may be worse every time by chance. It will hardly be so twice.
            for name, again in self.replay(NOTHING, [case for case in self._cases if case.case_id in lost]).items():
                self.now[name] = min(self.now[name], again, key=lambda tries: severity(tries[0]))
        return list(losses_of(self.verdict, self.now, watched))

    def _ask(self, undone: Undone, variant: Variant, cases: Sequence[Case], checks_noise: bool = False) -> Trial:
        self._announce(undone)
        cases, lost = self._past.as_asked(cases, undone), []
        if variant.suite.settings.source == SEEDED and any(case.scope for case in cases):
            # A scope may have come or gone with its documents. Its cases then find nothing, and the others still run.
            scopes = {"", *self._runner.pipeline(variant).index.collection.scopes()}
            lost = [
                [result_of(each, Blocks([], []), self._runner.scorer)] for each in cases if each.scope not in scopes
            ]
            cases = [case for case in cases if case.scope in scopes]
        trial = self._runner.run(variant, cases, checks_noise)
        self.resolved[undone] = trial.answers.resolved
        return trial._replace(tries=[*trial.tries, *lost])

    def _lock_of(self, undone: Undone, variant: Variant) -> Lock:
        """With the trial's pages. Its settings stay today's, so that no trial mends a case by easing a rule."""
        has_same_pages = not variant.replacements and variant.suite.settings.corpus == self._past.suite.settings.corpus
        if has_same_pages or not self._lock.documents:
            return self._lock
        suite, cases = self._runner.laid_out(variant), self._past.as_asked(self._cases, undone)
        return self._lock._replace(documents=document_digests(suite), sketches=sketches_of(suite, cases, self._lock))

    def _judged(self, trial: Trial, lock: Lock) -> dict[str, Sequence[Change]]:
        runs = [run_of(self._past.suite.settings, each, lock) for each in zip(*trial.tries, strict=True)]
        verdicts = [self._past.verdict_on_trial(run, self.verdict.decisions) for run in runs]
        return {name: sorted((each.changes[name] for each in verdicts), key=severity) for name in runs[0].results}


def find_blame(
    runner: Runner, past: Past, cases: Sequence[Case], question: Inquiry, announce: Callable[[Undone], None]
) -> Blame:
    """Even where one case is asked about, the changes are measured on all."""
    replayer = _Replayer(runner, past, cases, announce)
    verdict, now = replayer.verdict, replayer.now
    trials = Trials(replayer.replay, cases, now)
    # Files are undone in an index that is built afresh. What that alone mends is no file's fault.
    is_copied = past.suite.settings.runs_in_a_copy and any(change.kind != SETTING for change in past.changes)
    afresh = trials.run(frozenset([REAL_INDEX])) if is_copied else {}
    search = Search(trials, past.changes, question.most_trials)
    everything = search.undo_everything()
    undone = trials.run(everything)

    every = replayer.losses(question.only)
    # A case that was added to pin a regression is lost if it would have passed.
    every = [each for each in every if each.change.status != ADDED or each.is_restored_by(undone.get(each.case_id))]
    losses = sorted((loss for loss in every if question.only in (None, loss.case_id)), key=_worst_first)
    of_index = [loss for loss in losses if loss.is_restored_by(afresh.get(loss.case_id))]
    losses = _explained(search, [loss for loss in losses if loss not in of_index], undone)
    losses += [loss._replace(causes=[REAL_INDEX], need=Need.ANY) for loss in of_index]
    losses.sort(key=_worst_first)

    compared = [name for name, (change, *_) in now.items() if _asks_as_before(change)]
    unreproduced = [name for name in compared if not _is_reproduced(undone.get(name), now[name])]
    lock, resolved = past.origin.baseline.lock, replayer.resolved.get(everything)
    others = differences(lock.resolved, resolved) if unreproduced and lock and resolved is not None else []
    others = [each for each in others if each.part not in (Stage.DOCUMENTS.value, CODE)]
    measured = dict.fromkeys([*search.groups, *(frozenset([change]) for change in past.changes)])
    effects = [
        _effect(trials, each, compared, every) for each in measured if len(trials.done.get(each, ())) == len(now)
    ]
    effects.sort(key=lambda effect: _most_harmful_first(effect, losses))
    return Blame(question, past, verdict, trials, len(compared), unreproduced, others, losses, effects)


def _asks_as_before(change: Change) -> bool:
    return bool(change.old and change.old.is_recorded and change.old.case.asks_the_same_as(change.case))


def _is_reproduced(undone: Sequence[Change] | None, now: Sequence[Change]) -> bool:
    """A noisy case need only do as well once. One that was accepted alone is not of the baseline's own time."""
    if not (undone and (old := undone[0].old)):
        return False
    usual = median_try(undone)
    is_sound = is_relabelled(usual) or not (usual.fails_anew or usual.new_faults)
    if old.accepted_alone or (old.docs == docs_of(usual) and is_sound):
        return True
    return is_noisy(undone) and not all(each.fails_anew or each.delta < 0 for each in (undone[0], now[0]))


def _worst_first(loss: Loss) -> tuple[bool, bool, bool, float]:
    return loss.change.case.unlabelled, not loss.change.is_failing, loss.only_fell, loss.change.delta


def _most_harmful_first(effect: Effect, losses: Sequence[Loss]) -> tuple[bool, bool, int, float]:
    restores = any(loss.is_restored_by(effect.outcomes[loss.case_id]) for loss in losses)
    return not restores, len(effect.changes) > 1, -effect.broken, effect.delta or 0


def _explained(search: Search, losses: Sequence[Loss], undone: Outcomes) -> list[Loss]:
    """A fall that nothing restores may still be owed in part to a change. A failure that stays is owed to none."""
    explained = {loss.case_id: loss for loss in search.explain(losses)}
    falls = [loss for loss in explained.values() if loss.only_fell and not loss.causes and loss.case_id in undone]
    parts = [loss._replace(least_fall=median_try(undone[loss.case_id]).delta) for loss in falls]
    parts = search.explain([part for part in parts if not part.is_restored_by([part.change])])
    explained |= {part.case_id: part for part in parts if part.causes}
    return [loss if loss.causes else _as_the_judge_knows(loss) for loss in explained.values()]


def _as_the_judge_knows(loss: Loss) -> Loss:
    """The sketches prove with no trial that a page was deleted or cut, or lost a keyword."""
    deed, pages = loss.change.event or Event(Deed.UNKNOWN)
    if deed is Deed.DELETES_PAGE:
        return loss._replace(causes=[InputChange(REMOVED, pages)], need=Need.ANY)
    if deed is Deed.CUTS_PAGE or (deed is Deed.EDITS_PAGE and isinstance(loss.change.cause, KeywordGone)):
        return loss._replace(causes=[InputChange(EDITED, pages)], need=Need.ANY)
    return loss


def _effect(trials: Trials, undone: Undone, compared: Sequence[str], losses: Sequence[Loss]) -> Effect:
    without, present = trials.done[undone], trials.done[NOTHING]
    grave = [loss for loss in losses if not (loss.only_fell or loss.change.case.unlabelled)]
    broken = {loss.case_id for loss in grave if loss.is_restored_by(without[loss.case_id])}
    before, after, fixed, changed = [], [], 0, 0
    for name in compared:
        old, new = without[name], present[name]
        if new[0].case.unlabelled:
            changed += all(docs_of(each)[:TOP] != docs_of(other)[:TOP] for each in old for other in new)
            continue
        if _passes(median_try(old)) and not _passes(new[0]):
            broken.add(name)
        fixed += _passes(median_try(new)) and not any(map(_passes, old))
        if old[0].scores and new[0].scores:
            before.append([each.delta for each in old])
            after.append([each.delta for each in new])
    delta = fmean(map(fmean, after)) - fmean(map(fmean, before)) if before else None
    return Effect(undone, delta, is_within_noise(before, after) and not broken, len(broken), fixed, changed, without)


def _passes(change: Change) -> bool:
    return bool(change.new and change.new.passed)
