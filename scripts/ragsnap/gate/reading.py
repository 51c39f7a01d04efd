"""Reads what the judge is given from a suite's files."""

from contextlib import suppress

from ragsnap.base.errors import InputError
from ragsnap.gate.judge import judge
from ragsnap.gate.reference import Reference, resolve
from ragsnap.gate.run import Run, result_of, run_of, scorer_for, strays_among
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.cases.accept_files import LineReader, accept_files, read_lines
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.blocked import excuses
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import CODE, read_lock
from ragsnap.suite.recording.staleness import staleness
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.suite import Suite


def read_run(suite: Suite) -> Run:
    """The fixtures, each checked against its case."""
    cases, scorer = load_cases(suite.golden), scorer_for(suite.settings)
    tree, results = FixtureTree(suite, cases), []
    for case, (blocks, stored) in tree.read_through():
        result = result_of(case, blocks, scorer, stored.get("trace"))
        if scope := stored.get("kbScope"):
            result = result._replace(strays=strays_among(tree.reader.raw_blocks(stored["lookupResult"]), blocks, scope))
        results.append(result)
    lock = read_lock(suite.lock)
    stale = staleness(suite, lock, cases, {SEARCH_MODE: tree.mode, KB_SCOPE: tree.scope})
    blocked = suite.blocked_record.exists()
    run = run_of(suite.settings, results, lock)._replace(
        mode=tree.mode,
        scope=tree.scope,
        scorer=scorer,
        stale=stale,
        blocked=blocked,
        excused=blocked and bool(stale) and excuses(suite, stale),
        other_accept_files=[path.name for path in accept_files(suite).others],
    )
    if any(doc not in run.documents for each in results if each.failure for doc in each.failure.missing_docs):
        with suppress(InputError):  # The suite may have no corpus. These only say why a page was not found.
            documents = run.documents or document_digests(suite)
            run = run._replace(documents=documents, passed_over=corpus.listing(suite).passed_over)
    return run


def reference_of(suite: Suite, sides: Sides | None, run: Run) -> Reference:
    reference = resolve(sides, run)
    lock = reference.baseline.lock
    watched = lock.inputs.get(CODE, ()) if lock else ()
    return reference._replace(deleted_files={name for name in watched if not (suite.root / name).exists()})


def verdict_of(suite: Suite, base: str = "", finishing_merge: bool = True, is_main: bool = False) -> Verdict:
    """The fixtures against the baseline, or against the merge base with the git ref `base`.

    Where the checkout `is_main`, its accept lines were judged on their branches, so one that is outlived is no error.
    """
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    sides = load_sides(suite, finishing_merge)
    run = read_run(suite)
    if base:
        from ragsnap.gate.merge_base import read_merge_base, verdict_since

        return verdict_since(read_merge_base(suite, base), suite, sides, run)
    return verdict_on(suite, sides, run, is_main)


def verdict_on(suite: Suite, sides: Sides | None, run: Run, is_main: bool = False) -> Verdict:
    """Any run against the baseline, with the suite's accept files."""
    reference, decisions = reference_of(suite, sides, run), []
    if lines := read_lines(suite):
        reader = LineReader({*run.results, *reference.baseline.entries}, run.documents)
        decisions = reader.merged(lines, with_bare=True) if is_main else reader.decisions(lines)
    return judge(reference, run, decisions)
