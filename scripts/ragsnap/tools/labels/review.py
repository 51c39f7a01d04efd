"""review: the cases that need a decision, and what each answer does. Every answer is on the disk when it returns."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.gate.events import overtakers
from ragsnap.gate.verdict import Change, Deed, Verdict
from ragsnap.suite.cases.decisions import OF_TESTS, SUITE
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.fixture_writer import Texts
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels import review_files
from ragsnap.tools.labels.bounds import worth_a_grade
from ragsnap.tools.labels.judging import graded
from ragsnap.tools.labels.proposals import Proposal, Proposer, settled

_MOST_UNDONE = 100


class Outside(NamedTuple):
    """What a review needs of the command that runs it."""

    # The verdict against the suite's own baseline, and the one to turn green. They differ where there is a base.
    read: Callable[[], tuple[Verdict, Verdict]]
    # Takes those two, a reason and case ids.
    accept: Callable[[Verdict, Verdict, str, Sequence[str]], None]
    # Takes the ids that cannot do without one. It gives "" to leave the cases undecided.
    ask_reason: Callable[[Sequence[str]], str]


class _Step(NamedTuple):
    """What undoes an answer."""

    change: Change
    skipped: set[str]
    files: Texts
    fixtures: Texts


class Review:
    def __init__(self, suite: Suite, outside: Outside) -> None:
        self._suite, self._outside = suite, outside
        self.steps: deque[_Step] = deque(maxlen=_MOST_UNDONE)
        self._skipped: set[str] = set()
        self._last: Change | None = None
        review_files.finish_dropping(suite)
        self._read()

    def _read(self) -> None:
        self._own, self.verdict = self._outside.read()
        self._files = review_files.read_files(self._suite)
        self.proposer, self.to_grade = Proposer(self._suite, self.verdict), worth_a_grade(self.verdict)
        outdated = [case_id for case_id, change in self._own.changes.items() if _is_an_open_draft(change)]
        # The worst first.
        self.undecided = {case_id: self.verdict.change_of(case_id) for case_id in (*self.verdict.due, *outdated)}

    @property
    def waiting(self) -> list[Change]:
        """The case to show comes first. A case that is still open stays on show, and then come those of its cause."""
        changes = [change for case_id, change in self.undecided.items() if case_id not in self._skipped]
        if last := self._last:
            changes.sort(key=lambda change: (change.case_id != last.case_id, _cause_of(change) != _cause_of(last)))
        return changes

    def group_of(self, change: Change) -> list[Change]:
        return [each for each in self.waiting if _cause_of(each) == _cause_of(change)]

    def fix_for(self, change: Change) -> Proposal | None:
        if not (change.new and (change.new.failure or change.new.outdated)):
            return None
        proposal = self.proposer.proposal(settled(change))
        return proposal if proposal.fixed != proposal.case else None

    def accept(self, changes: Sequence[Change], with_reason: bool) -> bool:
        """False where a reason was due and none was given."""
        with self._step(changes[0]):
            is_accepted = self._accept([change.case_id for change in changes], with_reason)
        if not is_accepted:
            self.steps.pop()
        return is_accepted

    def fix(self, changes: Sequence[Change]) -> list[str]:
        """Returns the ids of those that had a fix."""
        cases = [fix.fixed for fix in map(self.fix_for, changes) if fix]
        with self._step(changes[0]):
            self._put(cases)
            self._accept(self._mended(cases))
        return [case.case_id for case in cases]

    def grade(self, change: Change, grade: int) -> None:
        cases = [graded(settled(change), {self.to_grade[change.case_id]: grade})]
        with self._step(change):
            self._put(cases)
            self._accept(self._mended(cases) if grade else [])

    def drop(self, change: Change) -> None:
        with self._step(change) as step:
            step.fixtures.update(review_files.drop_case(self._suite, change.case_id))
            self._read()
            self._accept([change.case_id] if change.case_id in self.undecided else [])

    def skip(self, change: Change) -> None:
        with self._step(change):
            self._skipped.add(change.case_id)

    def undo(self) -> str:
        """Returns the id of the case whose answer was taken back, or "" where there is none."""
        self._refuse_outside_edits()
        if not self.steps:
            return ""
        self._last, self._skipped, files, fixtures = self.steps.pop()
        review_files.restore(self._suite, self._last.case_id, files, fixtures)
        self._read()
        return self._last.case_id

    def _mended(self, cases: Sequence[Case]) -> list[str]:
        """What still fails is left for its own decision."""
        changes = (self.undecided.get(case.case_id) for case in cases)
        return [change.case_id for change in changes if change and change.new and change.new.passed]

    def _accept(self, case_ids: Sequence[str], with_reason: bool = False) -> bool:
        eased = [case_id for case_id in case_ids if self._needs_a_reason(case_id)]
        reason = self._outside.ask_reason(eased) if eased or with_reason else ""
        if not case_ids or ((eased or with_reason) and not reason):
            return False
        self._refuse_outside_edits()
        self._outside.accept(self._own, self.verdict, reason, case_ids)
        self._read()
        return True

    def _needs_a_reason(self, case_id: str) -> bool:
        terms = (term for verdict in (self._own, self.verdict) for term in verdict.due.get(case_id, ()))
        return case_id == SUITE or any(term.kind in OF_TESTS for term in terms)

    def _put(self, cases: Sequence[Case]) -> None:
        with editing(self._suite.golden) as golden:
            for case in cases:
                golden.put(case)
            golden.save()
        self._read()

    @contextmanager
    def _step(self, change: Change) -> Iterator[_Step]:
        """An answer that cannot be carried out leaves nothing behind."""
        self._refuse_outside_edits()
        self._last = change
        self.steps.append(step := _Step(change, set(self._skipped), self._files, {}))
        try:
            yield step
        except InputError:
            if self.steps:
                self._files = review_files.read_files(self._suite)
                self.undo()
            raise

    def _refuse_outside_edits(self) -> None:
        """Neither an answer nor an undo may overwrite what an editor or another command has just written."""
        if review_files.read_files(self._suite) != self._files:
            self.steps.clear()
            self._read()
            raise InputError("The suite changed on the disk, so it was read again. Earlier answers cannot be undone.")


def _is_an_open_draft(change: Change) -> bool:
    is_accepted = change.old and change.old.outdated and change.old.accepted_alone
    return bool(change.new and change.new.outdated) and not is_accepted


def _cause_of(change: Change) -> Hashable:
    """What the branch did. Where that says too little, the edit, the page ahead or the loss says more."""
    if change.event is None:
        return change.case_id
    if change.event.deed is Deed.EASES_CASE and change.weakening:
        return change.event, *(edit.what.split()[0] for edit in change.weakening.edits)
    if change.event.deed is Deed.UNKNOWN:
        return change.event, *(overtakers(change)[:1] or [term.kind for term in change.losses])
    return change.event
