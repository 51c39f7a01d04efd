"""What `baseline-update` may accept, and the baseline that follows from it: of all the results, or of some cases."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ragsnap.base.errors import InputError, bullets, suggestion
from ragsnap.base.text import quoted
from ragsnap.gate.diff.changes import LISTED, Change, every_change
from ragsnap.gate.diff.diff import AcceptedLoss, Diff
from ragsnap.gate.diff.drafts import unseen_words
from ragsnap.gate.diff.pages import pages_of
from ragsnap.gate.diff.since_base import explain_since
from ragsnap.gate.diff.weakening import Weakening
from ragsnap.gate.score.evaluation import Result
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, BaselineCase, Lacks, LastChange, PageSample
from ragsnap.suite.baseline.sides import Sides


def known_ids(diff: Diff) -> set[str]:
    """A case that was removed can be accepted too."""
    sides = (side.baseline.all_entries for side in (diff, diff.shown) if side.baseline)
    return set(diff.evaluation.all_results).union(*sides)


def check_ids(diff: Diff, case_ids: Iterable[str]) -> None:
    known = known_ids(diff)
    unknown = [f"no case is named {quoted(each)}.{suggestion(each, known)}" for each in case_ids if each not in known]
    if unknown:
        raise InputError(f"Nothing was accepted.\n{bullets(unknown)}\nThe ids are in cases/golden.json.")


def needing_a_note(diff: Diff, case_ids: Collection[str] | None = None) -> list[Weakening]:
    """The weakenings since the baseline, and the unexplained ones since the base: all, or those of some cases."""
    weakenings = [*diff.weakenings, *(diff.since.unexplained if diff.since else ())]
    return [each for each in weakenings if case_ids is None or each.case_id in case_ids]


def accepted_whole(diff: Diff, note: str = "", setup: Sequence[str] = (), reset_drift: bool = False) -> Baseline:
    """`setup` says in words how the corpus and the settings changed."""
    evaluation, old = diff.evaluation, diff.baseline
    results = evaluation.all_results
    drift = 0.0 if reset_drift else diff.drift
    moved = [each for each in diff.metrics if each.wins or each.losses]
    account = {
        "setup": setup,
        "metric": [f"{each.name} {each.before:.4f} -> {each.after:.4f}" for each in moved],
        "drift": [f"{diff.drift:.4f} was written off"] if drift < diff.drift else [],
        **_account_of(diff, None),
    }
    baseline = Baseline(
        evaluation.mode,
        evaluation.scope,
        {},
        {},
        evaluation.gate,
        evaluation.lock,
        [*(old.accepted if old else ()), *_acceptances(diff, note, None)],
        _last_change(diff, note, account),
        drift,
        evaluation.returned,
        _page_samples(diff, results.values()),
    )
    return baseline.with_entries({case_id: _entry(diff, result) for case_id, result in results.items()})


def accepted_cases(diff: Diff, notes: Mapping[str, str]) -> Baseline:
    """`notes` has a note, which may be empty, for each case to accept. All else stays as the baseline has it."""
    old = diff.reviewed
    assert old
    entries, results = dict(old.all_entries), diff.evaluation.all_results
    for case_id in notes:
        entries.pop(case_id, None)
        if case_id in results:
            entries[case_id] = _entry(diff, results[case_id])._replace(accepted_alone=True)
    accepted = list(old.accepted)
    for note in dict.fromkeys(notes.values()):
        accepted += _acceptances(diff, note, [case_id for case_id in notes if notes[case_id] == note])
    samples = _page_samples(diff, [results[case_id] for case_id in notes if case_id in results])
    note = "; ".join(filter(None, dict.fromkeys(notes.values())))
    return old.with_entries(entries)._replace(
        accepted=accepted,
        last_change=_last_change(diff, note, _account_of(diff, notes)),
        drift=diff.drift_after(notes),
        # The other drafts of a page are still held to what it was.
        pages={**samples, **old.pages},
    )


def accepting(diff: Diff, notes: Mapping[str, str]) -> Diff:
    """The diff as it would be once these cases were accepted. Its `reviewed` is the baseline to write."""
    after = Diff(diff.recording, Sides(accepted_cases(diff, notes)))
    after.is_merge, after.other_notices = diff.is_merge, diff.other_notices
    after.earlier_drift = diff.earlier_drift
    losses = (change for change in every_change(diff.changes) if change.case_id in notes and diff.is_loss(change))
    after.accepted = [*diff.accepted, *(AcceptedLoss(change, notes[change.case_id]) for change in losses)]
    if diff.since:
        ref, commit, whole, _ = diff.since
        explain_since(after, ref, commit, whole.sides.ours if whole and whole.sides else None)
    return after


def _entry(diff: Diff, result: Result) -> BaselineCase:
    case, failure = result.case, result.failure
    lacks = Lacks(list(failure.missing_keywords), diff.context.absent_docs(case)) if failure else None
    follows_edits = case.origin and diff.evaluation.gate.drafts_follow_edits
    return BaselineCase(
        case,
        result.passed,
        result.docs,
        result.stage_ranks(),
        lacks=lacks,
        written=result.written,
        outdated=result.outdated,
        unseen=unseen_words(case, pages_of(diff.recording.suite)) if follows_edits else (),
    )


def _page_samples(diff: Diff, results: Iterable[Result]) -> dict[str, PageSample]:
    if not diff.evaluation.gate.drafts_follow_edits:
        return {}
    pages = pages_of(diff.recording.suite)
    drafted = {doc for result in results if result.case.origin for doc in result.case.relevant}
    return {doc: pages.sample(doc) for doc in drafted if pages.is_known(doc)}


def _acceptances(diff: Diff, note: str, case_ids: Collection[str] | None) -> list[Acceptance]:
    """What a note is kept for: weakenings since the baseline with the losses, and unexplained ones since the base."""
    if not note or not diff.baseline:
        return []

    def chosen(weakenings: Iterable[Weakening]) -> list[Weakening]:
        return [each for each in weakenings if case_ids is None or each.case_id in case_ids]

    losses = [change.case_id for change in _chosen_changes(diff, case_ids) if diff.is_loss(change)]
    found = [_acceptance(diff, note, chosen(diff.weakenings))._replace(losses=sorted(losses))]
    if diff.since and diff.since.diff:
        found.append(_acceptance(diff.since.diff, note, chosen(diff.since.unexplained)))
    return [each for each in found if each.weakenings or each.losses]


def _acceptance(diff: Diff, note: str, weakenings: Sequence[Weakening]) -> Acceptance:
    assert diff.baseline
    before, now = diff.baseline.all_entries, diff.evaluation.all_results
    cases, gate = {}, None
    for case_id in (weakening.case_id for weakening in weakenings):
        if case_id is None:
            gate = (diff.baseline.gate, diff.evaluation.gate)
        else:
            cases[case_id] = (before[case_id].case, now[case_id].case if case_id in now else None)
    lifted = [edit.lifts for weakening in weakenings for edit in weakening.edits if edit.lifts]
    return Acceptance(note, weakenings, cases, gate, lifted)


def _chosen_changes(diff: Diff, case_ids: Collection[str] | None) -> list[Change]:
    return [change for change in every_change(diff.changes) if case_ids is None or change.case_id in case_ids]


def _account_of(diff: Diff, case_ids: Collection[str] | None) -> dict[str, Sequence[str]]:
    account: dict[str, list[str]] = {status: [] for status in LISTED}
    for change in _chosen_changes(diff, case_ids):
        if change.status in LISTED:
            account[change.status].append(change.case_id)
    others = {"changed": [each.case_id for each in diff.changed], "outdated": diff.newly_outdated}
    for kind, ids in others.items():
        account[kind] = [case_id for case_id in ids if case_ids is None or case_id in case_ids]
    return {kind: sorted(ids) for kind, ids in account.items()}


def _last_change(diff: Diff, note: str, account: Mapping[str, Sequence[str]]) -> LastChange:
    """What a reviewer is asked to accept. An update that changes nothing keeps the previous account."""
    if diff.baseline is None:
        return LastChange(note, {})
    previous = diff.baseline.last_change
    changes = {kind: list(items) for kind, items in account.items() if items}
    if not (changes or diff.weakenings or diff.is_merge):
        return previous._replace(note=note or previous.note)
    # Cases that were accepted one by one, and the update that follows them, are one change.
    is_continued = any(entry.accepted_alone for entry in diff.baseline.all_entries.values())
    if is_continued:
        for kind, items in previous.changes.items():
            changes[kind] = list(dict.fromkeys([*items, *changes.get(kind, ())]))
    if is_continued or diff.is_merge:
        note = "; ".join(filter(None, dict.fromkeys((previous.note, note))))
    return LastChange(note, changes)
