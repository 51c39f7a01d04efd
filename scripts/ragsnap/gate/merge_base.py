"""Holds a branch against its merge base. What its own baseline accepted on the way counts as its decisions."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode
from ragsnap.base.git import Repository
from ragsnap.gate import weakening
from ragsnap.gate.judge import judge
from ragsnap.gate.merging import outcome_of
from ragsnap.gate.reading import reference_of
from ragsnap.gate.reference import BASELINE, MERGE_BASE, Base
from ragsnap.gate.run import Run
from ragsnap.gate.score.checks import check
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.baseline.reviewed import Acceptance, Baseline, BaselineCase, gate_of
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.accept_files import Line, LineReader, is_accept_file, lines_in, read_lines
from ragsnap.suite.cases.decisions import ANY_RESULT, NOT_FOUND, RANK, REMOVED, SUITE, Decision, Term, outcome_from
from ragsnap.suite.cases.golden import Case, parse_cases
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.sketches import sketch_of
from ragsnap.suite.settings.loading import parse_settings
from ragsnap.suite.suite import Suite


class MergeBase(NamedTuple):
    base: Base
    # The suite's folder at that commit.
    root: Path
    # The baseline that it has, and the best that is known of what it asks and retrieves. Both are None for a new suite.
    committed: Baseline | None = None
    state: Baseline | None = None
    # Those of its accept files.
    lines: Sequence[Line] = ()
    kind: str = BASELINE
    changed_files: Mapping[str, str] = {}


def read_merge_base(suite: Suite, ref: str, commit: str = "") -> MergeBase:
    """Nothing is run, so its baseline stands in for its results."""
    repository = Repository(suite.root)
    commit = commit or repository.merge_base(ref)
    committed = baseline_at(repository, commit, suite)
    if committed is None:
        return MergeBase(Base(ref, commit, has_baseline=False), suite.root)
    then, state, lines = suite._replace(root=committed.root), committed.baseline, []
    for file in repository.files(commit, then.accept_folder):
        if is_accept_file(path := repository.top / file.name):
            lines += lines_in((repository.read(commit, path) or b"").decode("utf-8-sig", "replace"), file.name)
    decided = {each.case_id for each in LineReader(state.entries, ()).merged(lines, with_bare=True)}
    # Main may have cases and settings that are newer than its baseline. If it has broken them, a branch must mend that.
    golden, settings = (repository.read(commit, path) or b"" for path in (then.golden, then.settings_file))
    with suppress(InputError):
        state = _with_cases(state, parse_cases(jsonio.parse(decode(golden, commit), commit), then.golden), decided)
    with suppress(InputError):
        gate = gate_of(parse_settings(settings, commit))
        gate = gate._replace(repeats=max(gate.repeats, state.gate.repeats))
        is_in_the_file = gate_of(suite.settings) == gate_of(suite.settings.as_in_file())
        if is_in_the_file and (SUITE in decided or not any(weakening.gate_edits(state.gate, gate))):
            state = state._replace(gate=gate)
    return MergeBase(Base(ref, commit), committed.root, committed.baseline, state, lines)


def _with_cases(baseline: Baseline, cases: Sequence[Case], decided: Container[str]) -> Baseline:
    """Main's cases count where they are stricter than its baseline's, or where it has `decided` on them."""
    entries = {case_id: old for case_id, old in baseline.entries.items() if case_id not in decided}
    for case in cases:
        old = baseline.entries.get(case.case_id)
        if old is None:
            entries[case.case_id] = must_pass(case)
        elif case.case_id in decided or not any(weakening.case_edits(old.case, case)):
            entries[case.case_id] = _held(case, old)
    return baseline._replace(entries=entries)


def _held(case: Case, old: BaselineCase) -> BaselineCase:
    """A case with other labels or another query has no results in the baseline, and must pass."""
    if any(each and each._replace(tags=case.tags) == case for each in (old.case, old.written)):
        return old
    if (set(old.case.relevant), old.case.request) != (set(case.relevant), case.request):
        return must_pass(case)
    has_its_pages = not check(case._replace(keywords=()), Blocks([], []), old.docs)
    is_mended = has_its_pages and set(case.keywords).isdisjoint(old.lacks.keywords)
    return old._replace(case=case, written=None, passed=old.passed or is_mended)


def must_pass(case: Case) -> BaselineCase:
    return BaselineCase(case, True, [], is_recorded=False)


def verdict_since(merge_base: MergeBase, suite: Suite, sides: Sides | None, run: Run) -> Verdict:
    base, _, committed, state, inherited, kind, changed_files = merge_base
    own = reference_of(suite, sides, run)
    reader = LineReader({*run.results, *own.baseline.entries, *(state.entries if state else ())}, run.documents)
    on_main = {line.text for line in inherited}
    decisions = reader.decisions(line for line in read_lines(suite) if line.text not in on_main)
    if not (sides and committed and state):
        return judge(own._replace(base=base), run, decisions)

    # A bare line of main's covers nothing here. Its reason must not come back through the branch's baseline either.
    mains = reader.merged(inherited, with_bare=True)
    own_verdict = None
    if sides != Sides(committed):
        own_verdict = judge(own._replace(base=base), run, [*decisions, *mains])
        spent = {(each.case_id, each.reason) for each in mains}
        in_baseline = _decided_in_baseline(own_verdict, committed)
        decisions += [each for each in in_baseline if (each.case_id, each.reason) not in spent]
        state = state._replace(drift=own.baseline.drift)
    reference = reference_of(suite, Sides(state), run)
    reference = reference._replace(kind=kind, base=base, is_merge=own.is_merge, changed_files=changed_files)
    lowering = reader.merged(inherited, with_bare=False)
    if kind == MERGE_BASE:  # Its results have those losses in them, and `page cut 30%` must not be spent twice.
        lowering = [
            each._replace(outcome=[t for t in each.outcome if t.kind in (RANK, NOT_FOUND)]) for each in lowering
        ]
    verdict = judge(reference, run, [*decisions, *(each for each in lowering if each.outcome)])
    # Its own baseline is what main will be held to, so a branch that has updated that must meet it too.
    if own_verdict and own_verdict.objections and not (verdict.objections or base.is_red):
        return own_verdict
    return verdict


def _decided_in_baseline(own: Verdict, committed: Baseline) -> Iterator[Decision]:
    baseline = own.reference.baseline
    later = _later_acceptances(baseline, committed)
    for acceptance in later:
        yield from _easings(acceptance)
    notes = {case_id: each.note for each in later for case_id in each.losses}
    not_met = {*own.due, *(change.case_id for change in own.accepted)}
    for case_id in {**baseline.entries, **committed.entries, SUITE: None}:
        if case_id not in not_met and _standing(baseline, case_id) != _standing(committed, case_id):
            yield Decision(case_id, ANY_RESULT, notes.get(case_id, ""))


def _later_acceptances(baseline: Baseline, committed: Baseline) -> list[Acceptance]:
    """An acceptance is known by its note and its cases, since the queries of removed cases are taken out of it."""

    def name(acceptance: Acceptance) -> tuple[str, ...]:
        return acceptance.note, *acceptance.cases, *acceptance.losses, *acceptance.outcomes, *acceptance.lifted

    earlier, later = Counter(map(name, committed.accepted)), []
    for acceptance in baseline.accepted:
        earlier[name(acceptance)] -= 1
        if earlier[name(acceptance)] < 0:
            later.append(acceptance)
    return later


def _easings(acceptance: Acceptance) -> Iterator[Decision]:
    """A note covers the very edits that it was given for."""
    lifted = list(map(weakening.eased, acceptance.lifted))
    for case_id, (before, after) in acceptance.cases.items():
        terms = weakening.terms_of(weakening.case_edits(before, after)) if after else [Term(REMOVED)]
        yield Decision(case_id, [*terms, *lifted], acceptance.note)
    if acceptance.gate:
        yield Decision(SUITE, [*weakening.terms_of(weakening.gate_edits(*acceptance.gate)), *lifted], acceptance.note)
    for case_id, outcome in acceptance.outcomes.items():
        yield Decision(case_id, outcome_from(outcome), acceptance.note)


def _standing(baseline: Baseline, case_id: str) -> object:
    """All that a baseline can have accepted of a case."""
    lock, entry = baseline.lock, baseline.entries.get(case_id)
    if entry is None:
        return lock.noise if lock and case_id == SUITE else None
    sketches = (sketch_of(baseline.sketches, doc) for doc in entry.case.relevant)
    sizes = [sketch and sketch.words for sketch in sketches]
    return outcome_of(entry), entry.length, entry.faults, entry.page_words, sizes
