"""The baseline that follows from a verdict: of all its results, or of some cases alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ragsnap.base.text import listed, printable
from ragsnap.gate.changes import deciding_rank
from ragsnap.gate.judge import judge
from ragsnap.gate.passages import deleted_pages, mean_length
from ragsnap.gate.reference import NONE, resolve
from ragsnap.gate.run import Result, Run
from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.verdict import LISTED, NEWLY_FAILING, Change, Verdict
from ragsnap.gate.whereabouts import answer_of
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, BaselineCase, Lacks, LastChange
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.decisions import OF_RESULTS, OF_TESTS, RANK, SUITE, Decision, outcome_text
from ragsnap.suite.cases.golden import EXTRACTED, Case
from ragsnap.suite.settings.rules import SEEDED

# A length that is within this share of the baseline's is left as it is, so that an edit rewrites few rows.
_SAME_LENGTH = 0.1
_NO_QUERY = "(removed)"


def state_of(verdict: Verdict) -> Baseline:
    """Its results in the form of a baseline, with no account of how they came about."""
    run, changes = verdict.run, verdict.changes
    entries = {new.case.case_id: _entry(verdict, changes[new.case.case_id], new) for new in verdict.results}
    returned = verdict.summary.returned
    state = Baseline(run.mode, run.scope, entries, run.gate, run.lock, drift=verdict.drift, returned=returned)
    if run.settings.source == SEEDED:
        return state
    return state._replace(deleted=sorted(deleted_pages(verdict.reference.baseline, run)))


def as_baseline(run: Run, sides: Sides | None = None) -> Sides:
    """To hold other runs against this one. The suite's own baseline says which labels have followed an edit."""
    return Sides(state_of(judge(resolve(sides, run), run))._replace(drift=0.0))


def accepted_whole(verdict: Verdict, note: str, setup: Sequence[str]) -> Baseline:
    """`setup` says in words how the corpus and the settings changed."""
    moved = [each for each in verdict.metrics if each.wins or each.losses]
    account = {"setup": setup, "metric": [f"{each.name} {each.before:.4f} -> {each.after:.4f}" for each in moved]}
    changes = [*verdict.changes.values(), verdict.suite]
    return _with_history(state_of(verdict), verdict, changes, LastChange(note, account))


def accepted_cases(verdict: Verdict, case_ids: Collection[str], note: str) -> Baseline:
    """All else stays as the baseline has it."""
    old = verdict.reference.baseline
    changes = [change for case_id, change in verdict.changes.items() if case_id in case_ids]
    entries = {case_id: entry for case_id, entry in old.entries.items() if case_id not in case_ids}
    for change in changes:
        if change.new:
            sizes = {doc: verdict.page_words[doc] for doc in change.case.relevant if doc in verdict.page_words}
            entries[change.case_id] = _entry(verdict, change, change.new)._replace(
                accepted_alone=True, page_words=sizes
            )
    baseline = old._replace(entries=entries, drift=old.drift if verdict.drift else 0.0)
    return _with_history(baseline, verdict, changes, LastChange(note))


def written_off(baseline: Baseline) -> Baseline:
    note, changes = baseline.last_change
    account = {"drift": [f"{baseline.drift:.4f} was written off"]} if baseline.drift else {}
    return baseline._replace(drift=0.0, last_change=LastChange(note, {**changes, **account}))


def _entry(verdict: Verdict, change: Change, new: Result) -> BaselineCase:
    old, case = change.old, new.case
    entry = BaselineCase(
        case,
        True,
        new.docs,
        new.written,
        new.stage_ranks(),
        answer_of(new),
        _length(old, new),
        change.faults,
        outdated=new.outdated,
        query_gone=new.query_gone,
    )
    if not new.failure or not check(case, new.blocks, new.docs):  # A page that was cut is held to its new size.
        return entry
    rank = deciding_rank(case, new.docs)
    is_named = any(term.kind == RANK and term.amount for each in change.decisions for term in each.outcome)
    is_held = is_named or (old and (old.passed or old.held_rank))
    held_rank = max(rank, old.held_rank if old else 0) if is_held and rank > case.window else 0
    failure = check(case._replace(window=max(case.window, held_rank)), new.blocks, new.docs) or Failure()
    documents = verdict.run.documents
    lacks = Lacks(list(failure.missing_keywords), [doc for doc in case.relevant if documents and doc not in documents])
    accepted = change.reason if change.status == NEWLY_FAILING else old and old.accepted
    if old and (old.case, old.docs) == (case, new.docs) and set(lacks.keywords) <= set(old.lacks.keywords):
        entry = entry._replace(reason=old.reason)
    if case.origin == EXTRACTED and new.failure.cut and not change.is_failing:  # So that its page gets a new draft.
        entry = entry._replace(outdated=verdict.run.gate.drafts_follow_edits)
    return entry._replace(passed=False, lacks=lacks, held_rank=held_rank, accepted=accepted)


def _length(old: BaselineCase | None, new: Result) -> int | None:
    length = mean_length(new)
    if old and old.length and length and abs(length - old.length) <= _SAME_LENGTH * old.length:
        return old.length
    return length


def _with_history(baseline: Baseline, verdict: Verdict, changes: Sequence[Change], last: LastChange) -> Baseline:
    if verdict.reference.kind == NONE:
        return baseline._replace(last_change=LastChange(last.note))
    accepted = [*verdict.reference.baseline.accepted, *_acceptances(verdict, changes), *_unseen_easings(verdict)]
    removed = {change.case_id for change in changes if change.new is None}
    return baseline._replace(
        accepted=[_without_queries(each, removed) for each in accepted],
        last_change=_last_change(verdict, changes, last),
    )


def _acceptances(verdict: Verdict, changes: Iterable[Change]) -> Iterator[Acceptance]:
    """One for each reason that was given, and one for each move, which writes its own."""
    accepted = {change.case_id for change in verdict.accepted}
    groups: dict[str, list[Change]] = {}
    for change in changes:
        if change.reason and (change.case_id in accepted or change.moves):
            groups.setdefault(change.reason, []).append(change)
        elif change.moves:
            groups.setdefault(f"The answer moved: {moves_text(change.moves)}.", []).append(change)
    for note, group in groups.items():
        edited = [change for change in group if change.weakening or change.moves]
        edits = [edit for change in group if change.weakening for edit in change.weakening.edits]
        lost = (each for each in group if each.case_id in accepted and any(t.kind in OF_RESULTS for t in each.losses))
        yield Acceptance(
            note,
            list(map(_edits_line, edited)),
            {each.case_id: (each.old.case, each.new and each.new.case) for each in edited if each.old},
            (verdict.reference.baseline.gate, verdict.run.gate) if any(not each.old for each in edited) else None,
            [edit.lifts for edit in edits if edit.lifts],
            sorted(change.case_id for change in lost),
        )


def moves_text(moves: Mapping[str, str]) -> str:
    return listed([f"{old} -> {new}" for old, new in moves.items()])


def _edits_line(change: Change) -> str:
    edits = [f"label moved: {moves_text(change.moves)}"] if change.moves else []
    edits += map(str, change.weakening.edits if change.weakening else ())
    subject = "the gate" if change.case_id == SUITE else printable(change.case_id)
    would_fail = " (would fail under the old expectations)" * bool(change.weakening and change.weakening.would_fail)
    return f"{subject}: {'; '.join(edits)}{would_fail}"


def _unseen_easings(verdict: Verdict) -> Iterator[Acceptance]:
    """An accept line may be for a case that main added since this baseline. `ci` needs it once its file is gone."""
    for decision in verdict.decisions:
        if all(term.kind in OF_TESTS for term in decision.outcome):
            yield from beyond_the_baseline(verdict, [decision])


def beyond_the_baseline(own: Verdict, decisions: Iterable[Decision]) -> Iterator[Acceptance]:
    """Keeps what these decisions name that is no loss against the suite's `own` baseline."""
    for case_id, outcome, reason in decisions:
        if terms := [term for term in outcome if term not in own.change_of(case_id).losses]:
            text = outcome_text(terms)
            yield Acceptance(reason, [f"{printable(case_id)}: {text}"], outcomes={case_id: text})


def _without_queries(acceptance: Acceptance, removed: Collection[str]) -> Acceptance:
    """A query may have been removed for being private."""

    def blank(case: Case) -> Case:
        return case._replace(query=_NO_QUERY, params={})

    cases, lines = dict(acceptance.cases), acceptance.weakenings
    for case_id, (before, after) in acceptance.cases.items():
        if case_id in removed:
            cases[case_id], start = (blank(before), after and blank(after)), f"{printable(case_id)}: "
            lines = [f"{start}case removed" if line.startswith(start) else line for line in lines]
    return acceptance._replace(cases=cases, weakenings=lines)


def _last_change(verdict: Verdict, changes: Sequence[Change], last: LastChange) -> LastChange:
    """What a reviewer is asked to accept. An update that changes nothing keeps the previous account."""
    cases = [change for change in changes if change.case_id != SUITE]
    ids = {status: [each for each in cases if each.status == status and not each.case.unlabelled] for status in LISTED}
    ids["changed"] = [each for each in cases if each.overlap is not None]
    ids["outdated"] = [each for each in cases if each.is_newly_outdated]
    account = {**last.changes, **{kind: sorted(each.case_id for each in group) for kind, group in ids.items()}}
    account = {kind: items for kind, items in account.items() if items}
    old, is_merge = verdict.reference.baseline, verdict.reference.is_merge
    previous = old.last_change
    if not (account or is_merge or any(change.weakening for change in changes)):
        return previous._replace(note=last.note or previous.note)
    notes = [last.note, *(change.reason for change in changes)]
    # Cases that were accepted one by one, and the update that follows them, are one change.
    is_continued = any(entry.accepted_alone for entry in old.entries.values())
    if is_continued:
        for kind, items in previous.changes.items():
            account[kind] = list(dict.fromkeys([*items, *account.get(kind, ())]))
    if is_continued or is_merge:
        notes = [*previous.note.split("; "), *notes]
    return LastChange("; ".join(filter(None, dict.fromkeys(notes))), account)
