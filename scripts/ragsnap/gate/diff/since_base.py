"""All that a branch changed since it left its base, though it has updated its own baseline on the way."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ragsnap.base.files import shown
from ragsnap.base.git import Repository
from ragsnap.gate.diff.changes import ADDED, LISTED, NEWLY_FAILING, Change, Changes, every_change
from ragsnap.gate.diff.diff import Diff, Since
from ragsnap.gate.diff.guard import LOCK_REMOVED, is_same_backend
from ragsnap.gate.diff.renames import Renames, renames_since
from ragsnap.gate.diff.weakening import Weakening, case_edits, gate_edits
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, parse_baseline
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite


def seen_from_base(own: Diff, suite: Suite, ref: str, held_against: Callable[[Sides], Diff]) -> Diff:
    repository = Repository(suite.root)
    commit = repository.merge_base(ref)
    data = repository.read(commit, suite_folder_at(repository, commit, suite) / "reports" / "baseline.json")
    if data is None:
        return own._replace(since=Since(ref, commit, None))
    base = parse_baseline(data, f"{shown(suite.baseline)} at {commit[:10]}")
    whole = held_against(Sides(base))
    later = [each for each in own.baseline.accepted if each not in base.accepted] if own.baseline else []
    open_now = {weakening.case_id: weakening for weakening in own.weakenings}
    notes = _Notes(later, whole)
    weakenings = [
        each if each.case_id in open_now else each._replace(note=notes.covering(each)) for each in whole.weakenings
    ]
    unexplained = [each for each in weakenings if not each.note and each.case_id not in open_now]
    # Something may have been made stricter on the branch, and then weaker again.
    since_base = {each.case_id for each in weakenings}
    weakenings += [each for each in own.weakenings if each.case_id not in since_base]
    weakenings.sort(key=lambda each: bool(each.note))
    whole = whole._replace(changes=_marked(whole.changes, own.changes), weakenings=weakenings)
    return own._replace(since=Since(ref, commit, whole, unexplained))


def suite_folder_at(repository: Repository, commit: str, suite: Suite) -> Path:
    """Where a commit has the suite. Moving it to another folder must not leave its baseline behind."""
    if repository.run("cat-file", "-e", f"{commit}:{repository.name_of(suite.baseline)}") is not None:
        return suite.root
    names = (repository.run("ls-tree", "-r", "-z", "--name-only", commit) or b"").split(b"\0")
    baselines = [
        repository.top / os.fsdecode(name) for name in names if (b"/" + name).endswith(b"/reports/baseline.json")
    ]
    vanished = [path for path in baselines if not path.exists()]
    return vanished[0].parent.parent if len(vanished) == 1 else suite.root


def _marked(whole: Changes, own: Changes) -> Changes:
    """Marks what the branch accepted. What its own gate objects to is listed as that gate sees it."""
    pending = {change.case_id: change for status in LISTED for change in own[status]}
    marked: Changes = {status: [] for status in whole}
    for change in every_change(whole):
        own_change = pending.get(change.case_id)
        if own_change and _is_objection(own_change) and not _is_objection(change):
            marked[own_change.status].append(own_change)
        else:
            marked[change.status].append(change._replace(accepted=own_change is None))
    for group in marked.values():
        group.sort(key=lambda change: change.accepted)
    return marked


def _is_objection(change: Change) -> bool:
    return change.status in (NEWLY_FAILING, ADDED) and change.cause is not None


class _Notes:
    """Replays the branch's acceptances from the base, so that a note covers only what it was given for."""

    def __init__(self, acceptances: Sequence[Acceptance], whole: Diff) -> None:
        assert whole.baseline
        self._acceptances, self._evaluation = acceptances, whole.evaluation
        self._base: Baseline = whole.baseline
        lock = whole.evaluation.lock
        self._renames: Renames = renames_since(self._base.lock, lock.documents if lock else {})
        self._entries = self._base.entries | self._base.unlabelled
        self._cases = {
            each.case.case_id: each.case for each in (*whole.evaluation.results, *whole.evaluation.unlabelled)
        }

    def covering(self, weakening: Weakening) -> str:
        notes = self._of_gate(weakening) if weakening.case_id is None else self._of_case(weakening.case_id)
        return "; ".join(dict.fromkeys(notes or self._of_first_release(weakening)))

    def _of_case(self, case_id: str) -> list[str]:
        state: Case | None = self._entries[case_id].case
        notes = []
        for acceptance in (each for each in self._acceptances if case_id in each.cases):
            before, after = acceptance.cases[case_id]
            if state and not any(case_edits(state, self._renames.of_case(before))):
                state = after and self._renames.of_case(after)
                notes.append(acceptance.note)
        now = self._cases.get(case_id)
        is_covered = state is None or (now is not None and not any(case_edits(state, self._renames.of_case(now))))
        return notes if is_covered else []

    def _of_gate(self, weakening: Weakening) -> list[str]:
        state, notes = self._base.gate, []
        same_backend = is_same_backend(self._base.lock, self._evaluation.lock)
        for acceptance in self._acceptances:
            if acceptance.gate and not any(gate_edits(state, acceptance.gate[0], same_backend)):
                state = acceptance.gate[1]
                notes.append(acceptance.note)
        if LOCK_REMOVED in weakening.edits and not any(each.lock_removed for each in self._acceptances):
            return []
        return [] if any(gate_edits(state, self._evaluation.gate, same_backend)) else notes

    def _of_first_release(self, weakening: Weakening) -> list[str]:
        """That release kept only a line for each weakening, which starts with its subject."""
        subject = "the gate" if weakening.case_id is None else weakening.case_id
        older = (each for each in self._acceptances if not each.cases and not each.gate)
        return [each.note for each in older if any(line.startswith(f"{subject}: ") for line in each.weakenings)]
