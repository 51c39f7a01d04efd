"""The drafts that an edit has outdated or moved. To replace or relabel one of these needs no note."""

from contextlib import suppress

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.sketching import sketches_of
from ragsnap.gate.following import caught_up, follow, is_outdated
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.reference import resolve
from ragsnap.gate.run import run_of
from ragsnap.gate.whereabouts import PageEdits
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.lock import Lock, previous_lock
from ragsnap.suite.suite import Suite


def drafts_to_renew(suite: Suite) -> dict[str, Case | None]:
    """Case id -> the draft with its label moved, or None for one that is outdated. The edit need not be recorded."""
    sides = load_sides(suite) if suite.settings.gate.drafts_follow_edits and suite.golden.exists() else None
    if sides is None:
        return {}
    cases, results, failing = load_cases(suite.golden), {}, set[str]()
    with suppress(InputError):
        if not (verdict := verdict_of(suite, is_main=True)).run.is_stale:
            # One that has lost what it still guards must stay until someone accepts that.
            results, failing = dict(verdict.run.results), set(verdict.due)
    now = Lock({}, {}, document_digests(suite), sketches=sketches_of(suite, cases, previous_lock(suite.lock)))
    reference = resolve(sides, run_of(suite.settings, (), now))
    before = reference.baseline.lock
    edits = PageEdits(before.sketches if before else {}, now.sketches, reference.documents)
    renewed: dict[str, Case | None] = {}
    for case in cases:
        old = reference.baseline.entries.get(case.case_id)
        if not (old and case.origin and case.origin == old.case.origin) or case.case_id in failing:
            continue
        followed = follow(old, results.get(case.case_id), edits, follows_edits=True)
        held = caught_up(case, old, followed)
        if is_outdated(held, followed) and not followed.cut:
            renewed[case.case_id] = None
        elif held.grades != case.grades:
            renewed[case.case_id] = case._replace(grades=held.grades)
    return renewed
