"""Finds which changes lost which cases, in as few trials as it can."""

import math
from collections.abc import Callable, Sequence

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.gate.verdict import Change
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.blame.changes import NOTHING, SETTING, WATCHED, InputChange, Undone
from ragsnap.tools.blame.losses import Loss, Need, Outcomes, docs_of

# Runs some cases with some changes undone.
Replay = Callable[[Undone, Sequence[Case]], Outcomes]
# So many changed files are each undone alone, whether or not a case points to them.
_FEW_FILES = 4
_LONE_SUSPECTS = 2


class Trials:
    """Runs no trial twice."""

    def __init__(self, replay: Replay, cases: Sequence[Case], now: Outcomes) -> None:
        self._replay, self._cases = replay, {case.case_id: case for case in cases}
        self.done = {NOTHING: now}
        self.failures: dict[Undone, str] = {}

    def __len__(self) -> int:
        return len(self.done) + len(self.failures)

    def __contains__(self, undone: Undone) -> bool:
        return undone in self.done or undone in self.failures

    def run(self, undone: Undone, names: Sequence[str] = ()) -> Outcomes:
        """Empty where old and new do not work together, or an old service is gone."""
        known = self.done.get(undone, {})
        missing = [self._cases[name] for name in names or self._cases if name not in known]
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
        self._lost: list[str] = []

    def undo_everything(self) -> Undone:
        """Everything, that is, but a change whose old state no longer runs. Each group is undone alone on the way."""
        running = [group for group in self.groups if self._trials.run(group)]
        if not self._trials.run(frozenset(self._changes)):
            self.groups = running
        return NOTHING.union(*self.groups)

    def explain(self, losses: Sequence[Loss]) -> list[Loss]:
        """The first losses have the first claim on the trials."""
        self._lost = [loss.case_id for loss in losses]
        if len(self._files) <= _FEW_FILES:
            for alone in _each_alone(self._files):
                self._trials.run(alone)
        found = [self._smallest_set(loss) for loss in losses]
        # Only now, since a trial for one case may have restored another too.
        return [self._with_causes(loss, each) for loss, each in zip(losses, found, strict=True)]

    def _with_causes(self, loss: Loss, found: Undone | None) -> Loss:
        known = {change: self._known(loss, frozenset([change])) for change in self._changes}
        alone = {change: each for change, each in known.items() if each and loss.is_restored_by(each)}
        if alone:
            # One that lifts a case just inside its window is no cause beside one that puts it back where it was.
            causes = [change for change, each in alone.items() if loss.scores_as_before(each)] or list(alone)
            # To undo a renaming may help only by taking the case out of a rival's scope.
            causes = [change for change in causes if not change.pairs] or causes
            return loss._replace(causes=causes, need=Need.ANY)
        if found is None:
            return loss
        is_narrowed = len(self._trials) < self._most_trials or all(found - {each} in self._trials for each in found)
        causes = [change for change in self._changes if change in found]
        return loss._replace(causes=causes, need=Need.ALL if is_narrowed else Need.AT_MOST)

    def _known(self, loss: Loss, undone: Undone) -> Sequence[Change] | None:
        return self._trials.done.get(undone, {}).get(loss.case_id)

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
        before = {doc: rank for rank, doc in enumerate(loss.change.old.docs if loss.change.old else ())}
        climbed = [doc for rank, doc in enumerate(docs_of(loss.change)) if rank < before.get(doc, math.inf)]
        by_id = {name: change for change in self._files for name in (*change.old_ids, *change.new_ids)}
        suspects = [by_id[doc] for doc in loss.change.case.relevant if doc in by_id]
        suspects += [change for change in self._files if change.kind == WATCHED]
        suspects += [by_id[doc] for doc in (*climbed, *before, *docs_of(loss.change)) if doc in by_id]
        return sorted(dict.fromkeys(suspects), key=lambda change: bool(change.pairs))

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
