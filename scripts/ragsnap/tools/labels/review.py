"""review: the cases that need a decision, and what each answer does. Every answer is on the disk when it returns."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.atomic import exclusive, replace_together, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text
from ragsnap.gate.diff.acceptance import needing_a_note
from ragsnap.gate.diff.changes import Change, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.pairing import only_documents
from ragsnap.gate.diff.worst import cases_to_accept
from ragsnap.gate.explain import causes
from ragsnap.gate.run import Result
from ragsnap.gate.weakening import Weakening
from ragsnap.suite.cases.accept_files import accept_files
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.fixture_writer import drop_fixtures, restore_fixtures
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.bounds import deciding_a_failure, deciding_the_means, overtakers
from ragsnap.tools.labels.judging import graded
from ragsnap.tools.labels.proposals import Proposal, proposals
from ragsnap.tools.labels.relabelling import proven_renames
from ragsnap.tools.labels.texts import Texts

# Each file's whole text, or None where there is no file.
FileTexts = dict[Path, str | None]
_MOST_UNDONE = 100


class Item(NamedTuple):
    """A case that needs a decision."""

    case_id: str
    # None for a case that was removed.
    result: Result | None
    # None for an unlabelled case.
    change: Change | None
    weakenings: list[Weakening]
    # Equal for cases that have one cause.
    cause: Hashable


class Fix(NamedTuple):
    case: Case
    # None where documents were only renamed.
    proposal: Proposal | None


class Outside(NamedTuple):
    """What a review needs of the command that runs it."""

    read_diff: Callable[[], Diff]
    # Takes a note and case ids, as `baseline-update --case` does.
    accept: Callable[[str, Sequence[str]], None]
    # Takes the weakenings that need a note, if any. It gives "" to leave the cases undecided.
    ask_note: Callable[[Sequence[Weakening]], str]


class _Step(NamedTuple):
    """What undoes an answer."""

    case_id: str
    skipped: set[str]
    files: FileTexts
    fixtures: FileTexts


class Review:
    def __init__(self, suite: Suite, outside: Outside) -> None:
        self._suite, self._outside = suite, outside
        self._steps: deque[_Step] = deque(maxlen=_MOST_UNDONE)
        self._skipped: set[str] = set()
        self._fixes: dict[str, tuple[Case, Fix | None]] = {}
        self._last: Item | None = None
        self._read()
        self._first_files = self._files
        self.texts = Texts(suite, self.diff.baseline.lock if self.diff.baseline else None)

    def _read(self) -> None:
        self._files = self._file_texts()
        self.diff = self._outside.read_diff()
        self._deciding = deciding_the_means(self.diff)
        self._items = _items_of(self.diff, self._deciding)

    @property
    def waiting(self) -> list[Item]:
        """The case to show comes first. A case that is still open stays on show, and then come those of its cause."""
        items = [item for item in self._items if item.case_id not in self._skipped]
        if last := self._last:
            items.sort(key=lambda item: (item.case_id != last.case_id, item.cause != last.cause))
        return items

    @property
    def skipped(self) -> list[str]:
        return [item.case_id for item in self._items if item.case_id in self._skipped]

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    @property
    def has_written(self) -> bool:
        return self._files != self._first_files

    def group_of(self, item: Item) -> list[Item]:
        return [each for each in self.waiting if each.cause == item.cause]

    def fix_for(self, item: Item) -> Fix | None:
        case = _mendable(item)
        if case and self._fixes.get(item.case_id, (None,))[0] != case:
            # All at once, since that takes one pass over the corpus.
            cases = [each for each in map(_mendable, self._items) if each]
            self._fixes |= self._fixes_of([each for each in cases if self._fixes.get(each.case_id, (None,))[0] != each])
        return self._fixes[item.case_id][1] if case else None

    def _fixes_of(self, cases: Sequence[Case]) -> dict[str, tuple[Case, Fix | None]]:
        locks = [self.diff.baseline.lock if self.diff.baseline else None, previous_lock(self._suite.lock)]
        renames = proven_renames(locks, self.texts.digests)
        renamed = list(map(renames.of_case, cases))
        proposed = {each.case.case_id: each for each in proposals(renamed, self.texts)}
        found = {}
        for old, new in zip(cases, renamed, strict=True):
            proposal = proposed.get(old.case_id)
            fixed = proposal.fixed if proposal else new
            # Another scope needs another recording, which is more than a review can do.
            is_fix = fixed != old and fixed.scope == old.scope
            found[old.case_id] = old, Fix(fixed, proposal) if is_fix else None
        return found

    def to_grade(self, item: Item) -> str:
        """The unjudged document that is most likely to change the verdict, if any could."""
        if item.result and item.change and item.change.is_objection:
            return next(iter(deciding_a_failure(item.result, self.diff.recording.blocks_of(item.case_id))), "")
        return self._deciding.get(item.case_id, (0.0, ""))[1]

    def accept(self, items: Sequence[Item], with_note: bool) -> bool:
        """False where a note was due and none was given."""
        with self._step(items[0]):
            is_accepted = self._accept([item.case_id for item in items], with_note)
        if not is_accepted:
            self._steps.pop()
        return is_accepted

    def fix(self, items: Sequence[Item]) -> list[str]:
        """Returns the ids of those that had a fix."""
        fixes = [fix for fix in map(self.fix_for, items) if fix]
        with self._step(items[0]):
            self._put([fix.case for fix in fixes])
            # What still fails is left for its own decision, and so is any loss that shows through a rename.
            results, ids = self.diff.evaluation.all_results, [fix.case.case_id for fix in fixes if fix.proposal]
            self._accept([case_id for case_id in ids if results[case_id].passed])
        return [fix.case.case_id for fix in fixes]

    def grade(self, item: Item, doc: str, grade: int) -> None:
        assert item.result
        with self._step(item):
            self._put([graded(item.result.case, {doc: grade})])
            if grade and self.diff.evaluation.all_results[item.case_id].passed and self._is_open(item):
                self._accept([item.case_id])

    def drop(self, item: Item) -> None:
        with self._step(item) as step:
            with editing(self._suite.golden) as golden:
                before = list(golden.cases.values())
                if len(before) == 1:
                    raise InputError("This is the only case, and a golden set needs one.")
                del golden.entries[item.case_id]
                golden.save()
                step.fixtures.update(drop_fixtures(self._suite, before, list(golden.cases.values())))
            self._read()
            if self._is_open(item):
                self._accept([item.case_id])

    def skip(self, item: Item) -> None:
        with self._step(item):
            self._skipped.add(item.case_id)

    def undo(self) -> str:
        """Returns the id of the case whose answer was taken back, or "" where there is none."""
        self._refuse_outside_edits()
        if not self._steps:
            return ""
        step = self._steps.pop()
        self._restore(step)
        return step.case_id

    def _is_open(self, item: Item) -> bool:
        return any(each.case_id == item.case_id for each in self._items)

    def _accept(self, case_ids: Sequence[str], with_note: bool = False) -> bool:
        due = needing_a_note(self.diff, case_ids)
        note = self._outside.ask_note(due) if due or with_note else ""
        if not case_ids or ((due or with_note) and not note):
            return False
        self._refuse_outside_edits()
        self._outside.accept(note, case_ids)
        self._read()
        return True

    def _put(self, cases: Sequence[Case]) -> None:
        with editing(self._suite.golden) as golden:
            for case in cases:
                golden.put(case)
            golden.save()
        self._read()

    @contextmanager
    def _step(self, item: Item) -> Iterator[_Step]:
        """An answer that cannot be carried out leaves nothing behind."""
        self._refuse_outside_edits()
        step, self._last = _Step(item.case_id, set(self._skipped), self._files, {}), item
        self._steps.append(step)
        try:
            yield step
        except InputError:
            if self._steps:
                self._restore(self._steps.pop())
            raise

    def _restore(self, step: _Step) -> None:
        suite, now = self._suite, self._file_texts()
        changed = {path: text for path, text in step.files.items() if text != now.get(path) and path != suite.lock}
        if baseline := {path: text for path, text in changed.items() if path.parent == suite.reports}:
            with exclusive(suite.reports):
                replace_together(baseline, suite.baseline_marker)
        with exclusive(suite.golden.parent):
            restore_fixtures(suite, step.fixtures)
            for path in changed.keys() - baseline.keys():
                write_text(path, changed[path] or "")
        self._skipped = step.skipped
        if changed:
            self._read()
        self._last = next((item for item in self._items if item.case_id == step.case_id), None)

    def _refuse_outside_edits(self) -> None:
        """Neither an answer nor an undo may overwrite what an editor or another command has just written."""
        if self._file_texts() != self._files:
            self._steps.clear()
            self._read()
            raise InputError("The suite changed on the disk, so it was read again. Earlier answers cannot be undone.")

    def _file_texts(self) -> FileTexts:
        suite = self._suite
        paths = [suite.golden, suite.lock, suite.baseline, suite.baseline.with_suffix(".md")]
        paths += accept_files(suite).paths
        return {path: read_text(path, limits.TABLE_BYTES) if path.exists() else None for path in paths}


def _mendable(item: Item) -> Case | None:
    """The case as the golden set has it, if it is one that a fix could help."""
    result = item.result
    if result and (result.failure or result.outdated or (item.change and (item.change.delta or 0.0) < 0)):
        return result.written or result.case
    return None


def _items_of(diff: Diff, deciding: dict[str, tuple[float, str]]) -> list[Item]:
    """Failures and weakenings, then falls with the most decisive grade first, then outdated drafts."""
    changes, results = {change.case_id: change for change in every_change(diff.changes)}, diff.evaluation.all_results
    weakenings: dict[str | None, list[Weakening]] = {}
    for weakening in needing_a_note(diff):
        weakenings.setdefault(weakening.case_id, []).append(weakening)

    def urgency(case_id: str) -> tuple[bool, float]:
        is_first = case_id in weakenings or (case_id in changes and changes[case_id].is_objection)
        return not is_first, 0.0 if is_first else -deciding.get(case_id, (0.0, ""))[0]

    entries = diff.reviewed.entries if diff.reviewed else {}
    accepted = {case_id for case_id, entry in entries.items() if entry.outdated and entry.accepted_alone}
    outdated = [result.case.case_id for result in diff.outdated if result.case.case_id not in accepted]
    groups: dict[Hashable, list[Item]] = {}
    for case_id in dict.fromkeys([*sorted(cases_to_accept(diff), key=urgency), *outdated]):
        item = Item(case_id, results.get(case_id), changes.get(case_id), weakenings.get(case_id, []), None)
        cause = _cause_of(item, diff)
        groups.setdefault(cause, []).append(item._replace(cause=cause))
    return [item for group in groups.values() for item in group]


def _cause_of(item: Item, diff: Diff) -> Hashable:
    """The kind of edit to the case, the page that was edited or went away, or the document that overtook it."""
    result, change = item.result, item.change
    if result is None:
        return "removed"
    if change is None:
        return "unlabelled", bool(item.weakenings)
    case = result.case
    if item.weakenings and not change.is_objection:
        old, new = change.old.case.expectations() if change.old else {}, case.expectations()
        return "weakened", *sorted(key for key in old | new if old.get(key) != new.get(key))
    if result.outdated and not change.is_objection:
        return "outdated", *case.relevant
    if isinstance(change.cause, causes.WentAway):
        return "went away", *case.relevant
    if change.old is None:
        return "added", item.case_id
    overtaker = next(iter(overtakers(change)), "")
    if overtaker in diff.documents.added or overtaker in diff.context.rewritten:
        return "overtaken", overtaker
    if edited := [doc for doc in case.relevant if doc in diff.context.rewritten]:
        return "edited", *edited
    if not only_documents(diff.setup):
        return "settings", type(change.cause).__name__
    return ("overtaken", overtaker) if overtaker else ("alone", item.case_id)
