"""Finds which changes lost which cases, in as few trials as it can."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.gate.score.unlabelled import TOP
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.blame.findings import SETTING, Change, Effect, Loss, Need, Reading, Undone

# Runs some cases with some changes undone.
Replay = Callable[[Undone, Sequence[Case]], Sequence[Reading]]
NOTHING: Undone = frozenset()
# So many changed documents are each undone alone, whether or not a case points to them.
_FEW_DOCUMENTS = 4
_LONE_SUSPECTS = 2
_ROUNDING = 1e-9


class Trials:
    """Runs no trial twice."""

    def __init__(self, replay: Replay, cases: Sequence[Case]) -> None:
        self._replay, self.cases = replay, cases
        # With the suite as it is, an error is the user's to mend.
        self.done = {NOTHING: self._read(NOTHING, cases)}
        self.failures: dict[Undone, str] = {}

    def __len__(self) -> int:
        return len(self.done) + len(self.failures)

    def __contains__(self, undone: Undone) -> bool:
        return undone in self.done or undone in self.failures

    def run(self, undone: Undone, cases: Sequence[Case] | None = None) -> Mapping[str, Reading]:
        """Empty where old and new do not work together, or an old service is gone."""
        known = self.done.get(undone, {})
        missing = [case for case in cases or self.cases if case.case_id not in known]
        if missing and undone not in self.failures:
            try:
                self.done[undone] = known | self._read(undone, missing)
            except (InputError, BlockedError) as error:
                self.failures[undone] = str(error)
                self.done.pop(undone, None)
        return self.done.get(undone, {})

    def _read(self, undone: Undone, cases: Sequence[Case]) -> dict[str, Reading]:
        return {case.case_id: reading for case, reading in zip(cases, self._replay(undone, cases), strict=True)}


def scores_as_before(loss: Loss, reading: Reading) -> bool:
    return loss.before.score is None or reading.score is None or reading.score > loss.before.score - _ROUNDING


def restores(loss: Loss, reading: Reading | None) -> bool:
    """A case that broke must pass again, and one that only fell must score as it did."""
    if reading is None:
        return False
    return reading.passed if loss.newly_failing or loss.case.unlabelled else scores_as_before(loss, reading)


def is_lost(loss: Loss) -> bool:
    return not restores(loss, loss.now)


def _only_moves(change: Change, loss: Loss) -> bool:
    """A renaming that leaves no label behind. Undoing it may help only by taking the case out of a rival's scope."""
    return bool(change.pairs) and loss.case.grades.keys().isdisjoint(change.old_ids)


class Search:
    def __init__(self, trials: Trials, changes: Sequence[Change], most_trials: int) -> None:
        """Each setting, and the documents as a whole, are tried even beyond `most_trials`."""
        self._trials, self._most_trials, self._changes = trials, most_trials, changes
        self._documents = [change for change in changes if change.kind != SETTING]
        self._groups = [frozenset([change]) for change in changes if change.kind == SETTING]
        self._groups += [frozenset(self._documents)] if self._documents else []
        self._lost: list[Case] = []

    def undo_everything(self) -> Undone:
        """Everything, that is, but a change whose old state no longer runs. Each group is undone alone on the way."""
        running = [group for group in self._groups if self._trials.run(group)]
        if not self._trials.run(frozenset(self._changes)):
            self._groups = running
        return NOTHING.union(*self._groups)

    def explain(self, losses: Sequence[Loss]) -> list[Loss]:
        """The first losses have the first claim on the trials."""
        self._lost = [loss.case for loss in losses]
        if len(self._documents) <= _FEW_DOCUMENTS:
            for change in self._documents:
                self._trials.run(frozenset([change]))
        found = [self._smallest_set(loss) for loss in losses]
        return [self._with_causes(loss, each) for loss, each in zip(losses, found, strict=True)]

    def effects(self, losses: Sequence[Loss], compared: Sequence[Case]) -> list[Effect]:
        """Of each change that was undone alone, and of all the documents together. The most harmful come first."""
        tried = dict.fromkeys([*(frozenset([change]) for change in self._changes), *self._groups])
        effects = [self._effect(undone, losses, compared) for undone in tried if undone in self._trials.done]
        return sorted(
            effects, key=lambda each: (not each.restored, len(each.changes) > 1, -each.broken, each.delta or 0)
        )

    def _effect(self, undone: Undone, losses: Sequence[Loss], compared: Sequence[Case]) -> Effect:
        without, now = self._trials.done[undone], self._trials.done[NOTHING]
        pairs = [(without[case.case_id], now[case.case_id]) for case in compared if not case.unlabelled]
        unlabelled = [(without[case.case_id], now[case.case_id]) for case in compared if case.unlabelled]
        moves = [new.score - old.score for old, new in pairs if old.score is not None and new.score is not None]
        return Effect(
            undone,
            delta=math.fsum(moves) / len(moves) if moves else None,
            broken=sum(old.passed and not new.passed for old, new in pairs),
            fixed=sum(new.passed and not old.passed for old, new in pairs),
            changed=sum(old.docs[:TOP] != new.docs[:TOP] for old, new in unlabelled),
            readings={loss.case.case_id: without[loss.case.case_id] for loss in losses},
            restored=frozenset(loss.case.case_id for loss in losses if restores(loss, without[loss.case.case_id])),
        )

    def _with_causes(self, loss: Loss, found: Undone | None) -> Loss:
        """Called last, since a trial for another case may have restored this one too."""
        readings = {change: self._known(loss, frozenset([change])) for change in self._changes}
        alone = {change: each for change, each in readings.items() if each and restores(loss, each)}
        if alone:
            # One that lifts a case just inside its window is no cause beside one that puts it back where it was.
            causes = [change for change, each in alone.items() if scores_as_before(loss, each)] or list(alone)
            return loss._replace(
                causes=[each for each in causes if not _only_moves(each, loss)] or causes, need=Need.ANY
            )
        if found is None:
            return loss
        is_narrowed = len(self._trials) < self._most_trials or all(found - {each} in self._trials for each in found)
        causes = [change for change in self._changes if change in found]
        return loss._replace(causes=causes, need=Need.ALL if is_narrowed else Need.AT_MOST)

    def _known(self, loss: Loss, undone: Undone) -> Reading | None:
        return self._trials.done.get(undone, {}).get(loss.case.case_id)

    def _restored(self, loss: Loss, undone: Undone) -> bool:
        if undone not in self._trials and len(self._trials) < self._most_trials:
            # A change alone has a line in the report, which needs every case.
            self._trials.run(undone, None if len(undone) == 1 else self._lost)
        return restores(loss, self._known(loss, undone))

    def _smallest_set(self, loss: Loss) -> Undone | None:
        documents = frozenset(self._documents)
        if documents and self._restored(loss, documents):
            return self._among_documents(loss, NOTHING)
        if alone := next((group for group in self._groups if self._restored(loss, group)), None):
            return alone
        # A document that did harm may hide behind one that did good.
        for suspect in self._suspects(loss)[:_LONE_SUSPECTS]:
            if self._restored(loss, frozenset([suspect])):
                return frozenset([suspect])
        if not self._groups or not self._restored(loss, NOTHING.union(*self._groups)):
            return None
        found = self._bisect(loss, NOTHING, self._groups)
        if documents and documents <= found:
            return found - documents | self._among_documents(loss, found - documents)
        return found

    def _among_documents(self, loss: Loss, base: Undone) -> Undone:
        """The documents that the case's rankings show are tried first, which often saves the whole bisection."""
        suspects = self._suspects(loss)
        for guess in self._guesses(suspects):
            if self._restored(loss, base.union(guess)):
                return self._bisect(loss, base, [frozenset([change]) for change in guess])
        return self._bisect(loss, base, [frozenset([change]) for change in self._documents])

    def _guesses(self, suspects: list[Change]) -> Iterator[list[Change]]:
        yield from ([suspect] for suspect in suspects[:_LONE_SUSPECTS])
        if suspects and 2 * len(suspects) <= len(self._documents):
            yield suspects

    def _suspects(self, loss: Loss) -> list[Change]:
        """The changed documents that the case expects, then those that climbed, then the others in its rankings."""
        before = {doc: rank for rank, doc in enumerate(loss.before.docs)}
        climbed = [doc for rank, doc in enumerate(loss.now.docs) if rank < before.get(doc, math.inf)]
        by_id = {name: change for change in self._documents for name in (*change.old_ids, *change.new_ids)}
        docs = [*loss.case.relevant, *climbed, *loss.before.docs, *loss.now.docs]
        suspects = dict.fromkeys(by_id[doc] for doc in docs if doc in by_id)
        return sorted(suspects, key=lambda change: _only_moves(change, loss))

    def _bisect(self, loss: Loss, base: Undone, candidates: Sequence[Undone]) -> Undone:
        """As few of the candidates as it can find that restore the case, given that all do on top of `base`.

        Only a set that a trial showed to restore the case is ever returned, however the changes interact.
        """
        if len(candidates) == 1:
            return candidates[0]
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        for half in (first, second):
            if self._restored(loss, base.union(*half)):
                return self._bisect(loss, base, half)
        # Both halves have a part in it.
        of_first = self._bisect(loss, base.union(*second), first)
        if self._restored(loss, base | of_first):
            return of_first
        return of_first | self._bisect(loss, base | of_first, second)
