"""How the gate would see each case in a trial. Its rules are the gate's own."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.gate.diff.changes import NEWLY_FAILING, case_changes, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.pairing import recording_of
from ragsnap.gate.diff.verdict import with_accept_files
from ragsnap.gate.score.checks import Failure
from ragsnap.gate.score.evaluation import Result, evaluation_of, result_of, scorer_for
from ragsnap.gate.score.overlap import TOP
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import CODE, Parts, new_lock
from ragsnap.tools.blame.changes import Undone
from ragsnap.tools.blame.past import Past


class Reading(NamedTuple):
    """How one case fares. Renamed documents have their new ids here."""

    docs: Sequence[str]
    # Whether the gate lets it pass, as it does a known failure that lost no more. For an unlabelled case: whether its
    # top documents are the baseline's.
    holds: bool
    # In the gate's metric, under the baseline's labels.
    score: float | None
    passed: bool = True
    # Where the query was asked several times, this is one of these.
    tries: Sequence["Reading"] = ()

    @property
    def merit(self) -> tuple[bool, float]:
        return self.holds, self.score or 0.0

    @property
    def is_noisy(self) -> bool:
        return any(each.docs != self.docs for each in self.tries)


class Referee:
    def __init__(self, past: Past, cases: Sequence[Case], replies: Sequence[Blocks], resolved: Parts) -> None:
        """Judges the present replies, to learn which drafts followed an edit and which cases are excused."""
        suite, self._renames, self._scorer = past.suite, past.renames, scorer_for(past.suite.settings)
        # Which files a lookup's code has is known only to a snapshot.
        if past.last_lock and CODE in past.last_lock.resolved:
            resolved = resolved | {CODE: past.last_lock.resolved[CODE]}
        blocks = {case.case_id: each for case, each in zip(cases, replies, strict=True)}
        results = [result_of(case, blocks[case.case_id], self._scorer) for case in cases]
        lock = new_lock(suite, resolved, cases, past.last_lock)
        recording = recording_of(suite, evaluation_of(suite.settings, results, lock, self._scorer), blocks.__getitem__)
        self._diff = diff = Diff(recording, Sides(past.origin.baseline))
        self._entries = past.renames.of_baseline(past.origin.baseline).all_entries
        self._followed = {each.case.case_id: each for each in diff.evaluation.results if each.case.origin}
        changes = {change.case_id: change for change in every_change(diff.changes)}
        # Reason -> the ids of the cases that the gate does not hold against the change.
        self.excused = {
            "outdated": [name for name in diff.newly_outdated if not diff.is_loss(changes[name])],
            "slipped": [change.case_id for change in diff.slipped if not diff.is_loss(change)],
            "accepted": [name for name in _accepted(diff) if name in changes and diff.is_loss(changes[name])],
        }
        # So many drafts may be outdated that the gate objects. They are then held to their words.
        self._held_as_written = set(diff.newly_outdated).difference(self.excused["outdated"])

    def entry(self, case: Case) -> BaselineCase | None:
        """The baseline's result for what this case asks, if it has one."""
        old = self._entries.get(case.case_id)
        is_alike = old and old.case.unlabelled == case.unlabelled
        return old if old and is_alike and old.case.asks_the_same_as(self._renames.of_case(case)) else None

    def in_baseline(self, case: Case) -> Reading | None:
        if (old := self.entry(case)) is None:
            return None
        scores = None if old.outdated or old.case.unlabelled else self._scorer.score(old.docs, old.case.grades)
        return Reading(old.docs, True, self._diff.evaluation.gate_score(scores), old.passed)

    def was_relabelled(self, case: Case) -> bool:
        old = self._entries[case.case_id]
        return (old.written or old.case).expectations() != self._renames.of_case(case).expectations()

    def is_reproduced(self, case: Case, undone: Reading | None, now: Reading) -> bool:
        """A noisy case need only do as well once. One that was accepted alone is not of the baseline's own time."""
        before = self.in_baseline(case)
        if undone is None or before is None:
            return False
        if self._entries[case.case_id].accepted_alone or before.docs == undone.docs:
            return True
        return undone.is_noisy and max(undone.tries[0].merit, now.merit) >= before.merit

    def readings(self, cases: Sequence[Case], replies: Sequence[Blocks], undone: Undone) -> list[Reading]:
        """Of one reply to each case."""
        renamed = self._renames.docs
        taken_out = {doc for change in undone if not change.pairs for doc in change.new_ids}
        put_back = {renamed.get(doc, doc) for change in undone for doc in change.old_ids}
        blocks, entries, results = {}, {}, {}
        for case, reply in zip(cases, replies, strict=True):
            # A label that has not followed a renaming is met only once that is undone.
            is_left_behind = not case.grades.keys().isdisjoint(renamed.keys() & set(reply.doc_ids))
            held = self._renames.of_case(case) if is_left_behind else case
            blocks[case.case_id] = Blocks([renamed.get(doc, doc) for doc in reply.doc_ids], reply.contents)
            old, results[case.case_id] = self._held(held, blocks[case.case_id], put_back)
            if old:
                entries[case.case_id] = old
        context = self._diff.context
        documents = dict.fromkeys(context.documents.keys() - taken_out | put_back, "") if context.documents else {}
        context = context._replace(blocks_of=blocks.__getitem__, documents=documents)
        evaluation, labelled = self._diff.evaluation, [each for each in results.values() if not each.case.unlabelled]
        changes = case_changes(entries, labelled, self._scorer, evaluation.gate.metric, lambda new, old: None, context)
        by_id, readings = {change.case_id: change for change in every_change(changes)}, []
        for name, result in results.items():
            old = entries.get(name)
            if result.case.unlabelled:
                readings.append(Reading(result.docs, old is None or result.docs[:TOP] == old.docs[:TOP], None))
            else:
                holds = by_id[name].status != NEWLY_FAILING if old else result.passed
                scores = pair[1] if (pair := by_id[name].scores) else result.scores
                readings.append(Reading(result.docs, holds, evaluation.gate_score(scores), result.passed))
        return readings

    def _held(self, case: Case, blocks: Blocks, put_back: set[str]) -> tuple[BaselineCase | None, Result]:
        """A draft that followed an edit of its page goes back with that edit."""
        old, followed = self.entry(case), self._followed.get(case.case_id)
        if not (old and followed and self._diff.baseline) or case.case_id in self._held_as_written:
            return old, result_of(case, blocks, self._scorer)
        emptied = followed.failure.emptied if followed.failure else ()
        if not put_back.isdisjoint(old.case.relevant):
            case, emptied = old.case if followed.written else case, ()
        elif followed.written or followed.outdated:
            case, old = followed.case, self._diff.baseline.entries[case.case_id]
        result = result_of(case, blocks, self._scorer)
        if emptied:
            result = result._replace(failure=Failure(emptied=emptied))
        return old, result._replace(outdated=True, scores=None) if old.outdated else result


def _accepted(diff: Diff) -> list[str]:
    """The cases that were accepted one by one, by a file or in the branch's own baseline, and have lost no more."""
    try:
        sides = load_sides(diff.recording.suite)
    except InputError:
        return []  # Seen from a base, the branch's own baseline need not be whole.
    own = with_accept_files(Diff(diff.recording, sides))
    changes = every_change(own.changes)
    return [each.case_id for each in changes if each.old and each.old.accepted_alone and not own.is_loss(each)]
