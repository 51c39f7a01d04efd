"""All that a branch changed since it left its base, though it has updated its own baseline on the way."""

from collections.abc import Sequence

from ragsnap.base.git import Repository
from ragsnap.gate.diff.changes import ADDED, LISTED, NEWLY_FAILING, Changes, every_change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff, Since
from ragsnap.gate.diff.renames import Renames, renames_since
from ragsnap.gate.diff.weakening import Weakening, case_edits, gate_edits, is_same_backend
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.golden import Case


def look_from_base(own: Diff, ref: str) -> None:
    suite = own.recording.suite
    repository = Repository(suite.root)
    commit = repository.merge_base(ref)
    committed = baseline_at(repository, commit, suite)
    explain_since(own, ref, commit, committed.baseline if committed else None)


def explain_since(own: Diff, ref: str, commit: str, base: Baseline | None) -> None:
    """Fills in `own.since` and `own.accepted`, from the baseline that the base has."""
    if base is None:
        own.since = Since(ref, commit, None)
        return
    whole = Diff(own.recording, Sides(base))
    later = [each for each in own.baseline.accepted if each not in base.accepted] if own.baseline else []
    own.accepted = _accepted_losses(own, whole, later)
    open_now = {weakening.case_id for weakening in own.weakenings}
    notes = _Notes(later, whole)
    weakenings = [
        each if each.case_id in open_now else each._replace(note=notes.covering(each)) for each in whole.weakenings
    ]
    unexplained = [each for each in weakenings if not each.note and each.case_id not in open_now]
    # Something may have been made stricter on the branch, and then weaker again.
    since_base = {each.case_id for each in weakenings}
    weakenings += [each for each in own.weakenings if each.case_id not in since_base]
    whole.changes = _marked(whole.changes, own.changes)
    whole.weakenings = sorted(weakenings, key=lambda each: bool(each.note))
    own.since = Since(ref, commit, whole, unexplained)


def _accepted_losses(own: Diff, whole: Diff, later: Sequence[Acceptance]) -> list[AcceptedLoss]:
    """What the base's gate would object to, and the branch's does not."""
    notes = {case_id: each.note for each in later for case_id in (*each.cases, *each.losses)}
    if own.baseline and whole.baseline and own.baseline.last_change != whole.baseline.last_change:
        # Baselines that name no losses have only this note.
        last = own.baseline.last_change
        notes = dict.fromkeys(last.changes.get(NEWLY_FAILING, ()), last.note if not later else "") | notes
    still_open = {change.case_id for change in every_change(own.changes) if own.is_loss(change)}
    losses = {each.case_id: each for each in own.accepted}
    for change in every_change(whole.changes):
        # A new case that fails from the start has lost nothing.
        is_new = change.status == ADDED and change.case_id not in notes
        if whole.is_loss(change) and change.case_id not in still_open and not is_new:
            losses[change.case_id] = AcceptedLoss(change, notes.get(change.case_id, ""))
    return list(losses.values())


def _marked(whole: Changes, own: Changes) -> Changes:
    """Marks what the branch accepted. What its own gate objects to is listed as that gate sees it."""
    pending = {change.case_id: change for status in LISTED for change in own[status]}
    marked: Changes = {status: [] for status in whole}
    for change in every_change(whole):
        own_change = pending.get(change.case_id)
        if own_change and own_change.is_objection and not change.is_objection:
            marked[own_change.status].append(own_change)
        else:
            marked[change.status].append(change._replace(accepted=own_change is None))
    for group in marked.values():
        group.sort(key=lambda change: change.accepted)
    return marked


class _Notes:
    """Replays the branch's acceptances from the base, so that a note covers only what it was given for."""

    def __init__(self, acceptances: Sequence[Acceptance], whole: Diff) -> None:
        assert whole.baseline
        self._acceptances, self._evaluation = acceptances, whole.evaluation
        self._base: Baseline = whole.baseline
        lock = whole.evaluation.lock
        self._renames: Renames = renames_since(self._base.lock, lock.documents if lock else {})
        self._entries = self._base.all_entries
        self._results = whole.evaluation.all_results

    def covering(self, weakening: Weakening) -> str:
        lifted = {check for each in self._acceptances for check in each.lifted}
        if any(edit.lifts and edit.lifts not in lifted for edit in weakening.edits):
            return ""
        notes = self._of_gate() if weakening.case_id is None else self._of_case(weakening.case_id)
        return "; ".join(dict.fromkeys(notes or self._of_first_release(weakening)))

    def _of_case(self, case_id: str) -> list[str]:
        state: Case | None = self._entries[case_id].case
        notes = []
        for acceptance in (each for each in self._acceptances if case_id in each.cases):
            before, after = acceptance.cases[case_id]
            if state and not any(case_edits(state, self._renames.of_case(before))):
                state = after and self._renames.of_case(after)
                notes.append(acceptance.note)
        if state is None:
            return notes
        now = self._results.get(case_id)
        return notes if now and not any(case_edits(state, self._renames.of_case(now.case))) else []

    def _of_gate(self) -> list[str]:
        state, notes = self._base.gate, []
        same_backend = is_same_backend(self._base.lock, self._evaluation.lock)
        for acceptance in self._acceptances:
            if acceptance.gate and not any(gate_edits(state, acceptance.gate[0], same_backend)):
                state = acceptance.gate[1]
                notes.append(acceptance.note)
        return [] if any(gate_edits(state, self._evaluation.gate, same_backend)) else notes

    def _of_first_release(self, weakening: Weakening) -> list[str]:
        """That release kept only a line for each weakening, which starts with its subject."""
        subject = "the gate" if weakening.case_id is None else weakening.case_id
        older = (each for each in self._acceptances if not each.cases and not each.gate)
        return [each.note for each in older if any(str(line).startswith(f"{subject}: ") for line in each.weakenings)]
