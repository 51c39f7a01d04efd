"""Finds which changes lost which cases, in as few trials as it can."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.blame.changes import NOTHING, SETTING, WATCHED, InputChange, Undone
from ragsnap.tools.blame.readings import Reading

# Runs some cases with some changes undone, and gives their readings by id.
Replay = Callable[[Undone, Sequence[Case]], Mapping[str, Reading]]
# So many changed files are each undone alone, whether or not a case points to them.
_FEW_FILES = 4
_LONE_SUSPECTS = 2
_ROUNDING = 1e-9


class Need(Enum):
    # Each of the causes restores the case by itself; or only all together do.
    ANY = "any"
    ALL = "all"
    # The causes restore it together, and there were no trials left to narrow them down.
    AT_MOST = "atMost"
    UNEXPLAINED = "unexplained"


class Loss(NamedTuple):
    case: Case
    # In the baseline, or for a case that it does not have, with everything undone.
    before: Reading
    now: Reading
    relabelled: bool = False
    causes: Sequence[InputChange] = ()
    need: Need = Need.UNEXPLAINED
    # The causes answer only for how far it is below what undoing everything gives, which is less than it had.
    is_partial: bool = False

    @property
    def newly_failing(self) -> bool:
        return self.before.holds and not self.now.holds and not self.case.unlabelled

    @property
    def delta(self) -> float:
        return 0.0 if self.now.score is None or self.before.score is None else self.now.score - self.before.score

    @property
    def is_real(self) -> bool:
        return not self.is_restored_by(self.now)

    def scores_as_before(self, reading: Reading) -> bool:
        return self.before.score is None or reading.score is None or reading.score > self.before.score - _ROUNDING

    def is_restored_by(self, reading: Reading | None) -> bool:
        """A case that broke must pass again, and one that only fell must score as it did."""
        if reading is None:
            return False
        return reading.holds if self.newly_failing or self.case.unlabelled else self.scores_as_before(reading)


class Trials:
    """Runs no trial twice."""

    def __init__(self, replay: Replay, cases: Sequence[Case], now: Mapping[str, Reading]) -> None:
        self._replay, self._cases = replay, cases
        self.done = {NOTHING: now}
        self.failures: dict[Undone, str] = {}

    def __len__(self) -> int:
        return len(self.done) + len(self.failures)

    def __contains__(self, undone: Undone) -> bool:
        return undone in self.done or undone in self.failures

    def run(self, undone: Undone, cases: Sequence[Case] = ()) -> Mapping[str, Reading]:
        """Empty where old and new do not work together, or an old service is gone."""
        known = self.done.get(undone, {})
        missing = [case for case in cases or self._cases if case.case_id not in known]
        if missing and undone not in self.failures:
            try:
                self.done[undone] = {**known, **self._replay(undone, missing)}
            except (InputError, BlockedError) as error:
                self.failures[undone] = str(error)
                self.done.pop(undone, None)
        return self.done.get(undone, {})


class Search:
    def __init__(self, trials: Trials, changes: Sequence[InputChange], most_trials: int) -> None:
        """Each setting, and the files as a whole, are tried even beyond `most_trials`."""
        self._trials, self._most_trials, self._changes = trials, most_trials, changes
        self._files = [change for change in changes if change.kind != SETTING]
        self.groups = _each_alone([change for change in changes if change.kind == SETTING])
        self.groups += [frozenset(self._files)] if self._files else []
        self._lost: list[Case] = []

    def undo_everything(self) -> Undone:
        """Everything, that is, but a change whose old state no longer runs. Each group is undone alone on the way."""
        running = [group for group in self.groups if self._trials.run(group)]
        if not self._trials.run(frozenset(self._changes)):
            self.groups = running
        return NOTHING.union(*self.groups)

    def explain(self, losses: Sequence[Loss]) -> list[Loss]:
        """The first losses have the first claim on the trials."""
        self._lost = [loss.case for loss in losses]
        if len(self._files) <= _FEW_FILES:
            for alone in _each_alone(self._files):
                self._trials.run(alone)
        found = [self._smallest_set(loss) for loss in losses]
        # Only now, since a trial for one case may have restored another too.
        return [self._with_causes(loss, each) for loss, each in zip(losses, found, strict=True)]

    def _with_causes(self, loss: Loss, found: Undone | None) -> Loss:
        readings = {change: self._known(loss, frozenset([change])) for change in self._changes}
        alone = {change: each for change, each in readings.items() if each and loss.is_restored_by(each)}
        if alone:
            # One that lifts a case just inside its window is no cause beside one that puts it back where it was.
            causes = [change for change, each in alone.items() if loss.scores_as_before(each)] or list(alone)
            causes = [change for change in causes if not _only_moves(change, loss)] or causes
            return loss._replace(causes=causes, need=Need.ANY)
        if found is None:
            return loss
        is_narrowed = len(self._trials) < self._most_trials or all(found - {each} in self._trials for each in found)
        causes = [change for change in self._changes if change in found]
        return loss._replace(causes=causes, need=Need.ALL if is_narrowed else Need.AT_MOST)

    def _known(self, loss: Loss, undone: Undone) -> Reading | None:
        return self._trials.done.get(undone, {}).get(loss.case.case_id)

    def _restores(self, loss: Loss, undone: Undone) -> bool:
        if undone not in self._trials and len(self._trials) < self._most_trials:
            # A change alone has a line in the report, which needs every case.
            self._trials.run(undone, () if len(undone) == 1 else self._lost)
        return loss.is_restored_by(self._known(loss, undone))

    def _smallest_set(self, loss: Loss) -> Undone | None:
        files = frozenset(self._files)
        if files and self._restores(loss, files):
            return self._among_files(loss, NOTHING)
        # A file that did harm may hide behind one that did good.
        for alone in (*self.groups, *_each_alone(self._suspects(loss)[:_LONE_SUSPECTS])):
            if self._restores(loss, alone):
                return alone
        if not self.groups or not self._restores(loss, NOTHING.union(*self.groups)):
            return None
        found = self._bisect(loss, NOTHING, self.groups)
        if files and files <= found:
            return found - files | self._among_files(loss, found - files)
        return found

    def _among_files(self, loss: Loss, base: Undone) -> Undone:
        """The suspects are tried first, which often saves the whole bisection."""
        suspects = self._suspects(loss)
        guesses = [[suspect] for suspect in suspects[:_LONE_SUSPECTS]]
        if suspects and 2 * len(suspects) <= len(self._files):
            guesses.append(suspects)
        enough = next((guess for guess in guesses if self._restores(loss, base.union(guess))), self._files)
        return self._bisect(loss, base, _each_alone(enough))

    def _suspects(self, loss: Loss) -> list[InputChange]:
        """In order: documents that the case expects, watched files, documents that climbed, and others it finds."""
        before = {doc: rank for rank, doc in enumerate(loss.before.docs)}
        climbed = [doc for rank, doc in enumerate(loss.now.docs) if rank < before.get(doc, math.inf)]
        by_id = {name: change for change in self._files for name in (*change.old_ids, *change.new_ids)}
        suspects = [by_id[doc] for doc in loss.case.relevant if doc in by_id]
        suspects += [change for change in self._files if change.kind == WATCHED]
        suspects += [by_id[doc] for doc in (*climbed, *loss.before.docs, *loss.now.docs) if doc in by_id]
        return sorted(dict.fromkeys(suspects), key=lambda change: _only_moves(change, loss))

    def _bisect(self, loss: Loss, base: Undone, candidates: Sequence[Undone]) -> Undone:
        """As few of the candidates as it can find that restore the case, given that all do on top of `base`.

        Only a set that a trial showed to restore the case is ever returned, however the changes interact.
        """
        if len(candidates) == 1:
            return candidates[0]
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        for half in (first, second):
            if self._restores(loss, base.union(*half)):
                return self._bisect(loss, base, half)
        # Both halves have a part in it.
        of_first = self._bisect(loss, base.union(*second), first)
        if self._restores(loss, base | of_first):
            return of_first
        return of_first | self._bisect(loss, base | of_first, second)


def _each_alone(changes: Sequence[InputChange]) -> list[Undone]:
    return [frozenset([change]) for change in changes]


def _only_moves(change: InputChange, loss: Loss) -> bool:
    """A renaming that leaves no label behind. Undoing it may help only by taking the case out of a rival's scope."""
    return bool(change.pairs) and loss.case.grades.keys().isdisjoint(change.old_ids)
