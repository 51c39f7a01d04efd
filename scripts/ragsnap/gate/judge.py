"""The one place that says whether something got worse. It reads no file."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ragsnap.gate import noise, rules, weakening
from ragsnap.gate.changes import Comparer, decided
from ragsnap.gate.events import Events
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.notices import warnings_of
from ragsnap.gate.reference import Reference
from ragsnap.gate.rules import Facts
from ragsnap.gate.run import Run
from ragsnap.gate.score.significance import metric_changes
from ragsnap.gate.score.summary import summary_of
from ragsnap.gate.verdict import UNCHANGED, Change, Finding, Kind, RemovedText, Verdict
from ragsnap.gate.weakening import Weakening
from ragsnap.gate.whereabouts import PageEdits
from ragsnap.suite.cases.decisions import MOVED_TO, NOISIER, OF_ANSWERS, SUITE, Decision, Term

Shifts = tuple[noise.Shift, noise.Shift]


def judge(reference: Reference, run: Run, decisions: Sequence[Decision] = ()) -> Verdict:
    decisions_on: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        decisions_on[decision.case_id].append(decision)
    comparer = Comparer(reference, run)
    changes = _explained(_changes(comparer, reference, run, decisions_on), reference, run)
    shifts = _noise_shifts(changes, reference, run)
    suite = decided(_suite_change(reference, run, shifts), decisions_on.get(SUITE, ()))
    facts = Facts(
        reference, run, comparer.passages, changes, [each for each in changes if each.undecided], suite, shifts
    )
    objections = rules.objections_to(facts)
    unaided = rules.objections_to(_with_only(facts, lambda decision: False)) if decisions_on else objections

    by_id = {change.case_id: change for change in changes}
    due = _due(objections, by_id | {SUITE: suite})
    results = [change.new for change in changes if change.new]
    covered = {doc for result in results for doc in result.case.relevant} if run.documents else set()
    verdict = Verdict(
        reference=reference,
        run=run,
        decisions=decisions,
        changes=by_id,
        suite=suite,
        objections=objections,
        warnings=(),
        due=due,
        accepted=[each for each in _accepted(facts, unaided) if each.case_id not in due],
        summary=summary_of(results, run.scorer),
        metrics=metric_changes(run.scorer.names, [change.scores for change in changes if change.scores]),
        tags=rules.tag_changes(changes, run.metric_at, lambda change: change.delta),
        removed_text=list(_removed_text(comparer.edits, changes)),
        page_words={doc: comparer.edits.words_kept(doc) for doc in comparer.edits.changed},
        uncovered=[doc for doc in run.documents if doc not in covered],
        flaky=noise.flaky_cases(run.lock and run.lock.noise, run.results),
        drift=_drift(facts, objections, unaided),
    )
    return verdict._replace(warnings=list(warnings_of(facts, verdict)))


def with_decisions(verdict: Verdict, more: Iterable[Decision]) -> Verdict:
    return judge(verdict.reference, verdict.run, [*verdict.decisions, *more])


def _changes(
    comparer: Comparer, reference: Reference, run: Run, decisions_on: Mapping[str, Sequence[Decision]]
) -> Iterator[Change]:
    entries = reference.baseline.entries
    for case_id, result in run.results.items():
        yield comparer.change(result, entries.get(case_id), decisions_on.get(case_id, ()))
    if gone := [entry for case_id, entry in entries.items() if case_id not in run.results]:
        arrivals = {new.case.request: case_id for case_id, new in run.results.items() if case_id not in entries}
        for old in gone:
            yield comparer.departure(old, arrivals.get(old.case.request, ""), decisions_on.get(old.case.case_id, ()))


def _explained(changes: Iterable[Change], reference: Reference, run: Run) -> list[Change]:
    """Each with the cause of its failure, and with what the branch did to it. The worst comes first."""
    diagnosis, events = Diagnosis(run), Events(reference)
    notable, others = [], []
    for change in changes:
        if change.new and change.new.failure:
            change = change._replace(cause=next(diagnosis.causes(change.new, change.old)))
        if change.losses or change.moves or change.slipped:
            notable.append(change._replace(event=events.of(change)))
        else:
            others.append(change)
    return [*sorted(notable, key=_severity), *others]


def _severity(change: Change) -> tuple[bool, bool, float, float]:
    """A case that fails comes before one that shows the wrong pages, and that before one that fell."""
    overlap = 1.0 if change.overlap is None else round(change.overlap, 9)
    return not change.fails_anew, not change.new_faults, change.delta, overlap


def _noise_shifts(changes: Sequence[Change], reference: Reference, run: Run) -> Shifts | None:
    """Among the cases that pass on both sides, so that neither a new case nor a lost one moves it."""
    before, after = (lock and lock.noise for lock in (reference.baseline.lock, run.lock))
    if not (before and after) or before == after:
        return None
    case_ids = []
    for case_id, _, old, new, *_ in changes:
        if not (old and new and old.is_recorded and old.passed and new.passed):
            continue
        if old.case.asks_the_same_as(new.case) and (run.gate.max_changed is not None or not new.case.unlabelled):
            case_ids.append(case_id)
    return noise.shifts(before, after, case_ids)


def _suite_change(reference: Reference, run: Run, shifts: Shifts | None) -> Change:
    old = reference.baseline
    gate = run.gate
    if not any(entry.case.origin for entry in old.entries.values()):  # With no drafts, this eases nothing.
        gate = gate._replace(drafts_follow_edits=False)
    edits = list(weakening.gate_edits(old.gate, gate, weakening.is_same_backend(old.lock, run.lock)))
    if old.lock:
        edits += weakening.lifted_checks(old.lock, run.lock, reference.deleted_files)
    losses = list(weakening.terms_of(edits))
    if shifts and any(shift.is_real and shift.size > 0 for shift in shifts):
        losses.append(Term(NOISIER, math.ceil(100 * sum(shift.after for shift in shifts))))
    return Change(SUITE, UNCHANGED, None, None, losses=losses, weakening=Weakening(edits) if edits else None)


def _with_only(facts: Facts, counts: Callable[[Decision], bool]) -> Facts:
    *changes, suite = (decided(each, list(filter(counts, each.decisions))) for each in (*facts.changes, facts.suite))
    return facts._replace(changes=changes, undecided=[change for change in changes if change.undecided], suite=suite)


def _due(objections: Sequence[Finding], changes: Mapping[str, Change]) -> dict[str, list[Term]]:
    wanted: dict[str, set[str]] = defaultdict(set)
    for objection in objections:
        for case_id in objection.cases:
            wanted[case_id].update(objection.terms)
    due = {}
    for case_id, change in changes.items() if wanted else ():
        if case_id in wanted:
            due[case_id] = [term for term in change.undecided if term.kind in wanted[case_id]]
            if change.likely and change.is_failing:
                others = [term for term in due[case_id] if term.kind not in OF_ANSWERS]
                still_lost = [term for term in change.losses_if_moved if term.kind in OF_ANSWERS]
                due[case_id] = [*others, *still_lost, Term(MOVED_TO, change.likely)]
    return due


def _accepted(facts: Facts, unaided: Sequence[Finding]) -> list[Change]:
    """A small loss that would pass beside those that have a reason went into the baseline with nobody asked."""
    objected = {case_id for each in unaided for case_id in each.cases}
    changes = [c for c in (*facts.changes, facts.suite) if c.case_id in objected and c.losses != c.undecided]
    if all(change.reason for change in changes):
        return changes
    left = rules.objections_to(_with_only(facts, lambda decision: bool(decision.reason)))
    # The drift has those small losses in it already.
    unexplained = {case_id for each in left if each.kind is not Kind.DRIFT for case_id in each.cases}
    return [change for change in changes if change.reason or change.case_id in unexplained]


def _removed_text(edits: PageEdits, changes: Sequence[Change]) -> Iterator[RemovedText]:
    removed = edits.removed_sections()
    answered: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
    for case_id, _, old, *_ in changes if removed else ():
        if old and old.answer:
            answered[old.answer.doc].append((case_id, set(old.answer.runs)))
    for doc, sections in removed.items():
        for heading, _, runs in sections:
            yield RemovedText(doc, heading, [case_id for case_id, answer in answered[doc] if answer.intersection(runs)])


def _drift(facts: Facts, objections: Sequence[Finding], unaided: Sequence[Finding]) -> float:
    """To accept the change that took it past its limit is to decide on all of it."""
    was_past, is_past = (any(each.kind is Kind.DRIFT for each in findings) for findings in (unaided, objections))
    baseline = facts.reference.baseline
    if (was_past and not is_past) or baseline.gate.metric != facts.run.gate.metric:
        return 0.0
    return max(0.0, round(baseline.drift + rules.added_drift(facts), 6))
