"""Holds a branch against what its merge base retrieves, since main's baseline may be some edits behind that."""

import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import ragsnap
from ragsnap.base.errors import InputError
from ragsnap.base.git import GitError, Repository
from ragsnap.engine.progress import notify
from ragsnap.gate.diff.acceptance import accepted_whole, accepting, known_ids
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import Objection
from ragsnap.gate.diff.pairing import read_recording
from ragsnap.gate.diff.since_base import explain_since
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.gate.diff.worst import cases_to_accept
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.baseline.reviewed import Baseline, BaselineCase
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.cases.accept_files import accept_files, read_notes
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.lock import read_lock
from ragsnap.suite.recording.staleness import staleness
from ragsnap.suite.recording.watch import has_ingest
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite, open_suite

_RUN_RAGSNAP = "import sys; sys.path.insert(0, sys.argv.pop(1)); from ragsnap.start import run; run()"
# An accept file's name, a case's id and the reason.
_AcceptLine = tuple[str, str, str]


class MergeBase(NamedTuple):
    ref: str
    commit: str


class CommitState(NamedTuple):
    """What a commit retrieves."""

    # The results, as a baseline.
    baseline: Baseline
    # What the commit's own gate objects to, and each case with a part in that, as its own baseline has it.
    objections: list[Objection]
    lost: dict[str, BaselineCase | None]
    accept_lines: list[_AcceptLine]
    was_recorded: bool


class Judgement(NamedTuple):
    diff: Diff
    # The merge base, where the branch was held against that.
    main: CommitState | None = None
    # Or else why it could not be.
    doubt: str = ""


def is_stale(suite: Suite) -> bool:
    """A blocked refresh on record excuses nothing here."""
    cases = load_cases(suite.golden)
    try:
        lock = read_lock(suite.lock)
    except InputError:
        return True
    return lock is None or bool(staleness(suite, lock, cases))


def find_base(suite: Suite, branch: str, refs: Sequence[str], must_fetch: bool) -> MergeBase:
    """With the first of `refs` that git knows, once it has fetched the `branch` and what a shallow clone lacks."""
    repository, failure = Repository(suite.root), ""
    if must_fetch or repository.is_shallow or not repository.commit_of(refs[0]):
        try:
            repository.fetch(branch)
        except GitError as error:
            failure = f"\n{error}"
            if repository.is_shallow:
                with suppress(GitError):  # The base may be a commit or a tag, and no branch.
                    repository.fetch()
    ref = next(filter(repository.commit_of, refs), refs[0])
    try:
        return MergeBase(f"origin/{branch}" if must_fetch else ref, repository.merge_base(ref))
    except GitError as error:
        raise GitError(f"{error}{failure}") from None


def judge(suite: Suite, base: MergeBase | None, was_stale: bool, typed: Mapping[str, str]) -> Judgement:
    """`typed` are the settings of the command line, which hold for the merge base too."""
    plain = diff_of(suite, base.commit if base else "")
    if not (base and plain.since):
        return Judgement(plain)
    plain.since = plain.since._replace(ref=base.ref)
    # Fixtures that were committed fresh, and pass with no help, leave nothing to tell apart.
    if not (was_stale or plain.objections or accept_files(suite).paths):
        return Judgement(plain)
    repository = Repository(suite.root)
    own, committed = load_sides(suite), baseline_at(repository, base.commit, suite)
    if not (own and committed):
        return Judgement(plain)
    try:
        main = _main_state(repository, base.commit, suite._replace(root=committed.root), typed)
    except InputError as error:
        return Judgement(plain, doubt=str(error))

    # What main has accepted is part of its results, and excuses nothing further.
    lines = _accept_lines(suite, known_ids(Diff(plain.recording, own)))
    notes = {case_id: note for name, case_id, note in lines if (name, case_id, note) not in main.accept_lines}
    # A branch may accept what main lost, and then that loss must show.
    shown = {case_id: old for case_id, old in main.lost.items() if old and case_id in notes}
    baseline = main.baseline.with_entries(main.baseline.all_entries | shown)
    # Where the branch has updated the baseline, that and main's results are like two sides of a merge.
    sides = Sides(baseline) if own.ours == committed.baseline else Sides(own.ours, baseline, committed.baseline)
    diff = Diff(plain.recording, sides)
    diff.is_merge, diff.other_notices = False, plain.other_notices
    explain_since(diff, base.ref, base.commit, baseline)
    if notes:
        diff = accepting(diff, notes)
    if plain.objections and not diff.objections and not main.objections:
        return Judgement(plain)  # Main is green, and would not be with this branch in it.
    return Judgement(diff, main)


def _accept_lines(suite: Suite, case_ids: Collection[str]) -> list[_AcceptLine]:
    paths = accept_files(suite).paths
    return [(path.name, *line) for path in paths for line in read_notes([path], case_ids).items()]


def _main_state(repository: Repository, commit: str, suite: Suite, typed: Mapping[str, str]) -> CommitState:
    main = _state_at(repository, commit, suite.root, typed)
    if main.objections and main.was_recorded:
        # A scratch copy can still reach the branch's code, as an installed package or a running service.
        last = repository.commits_touching([suite.baseline], 1, commit)[0].id
        if _state_at(repository, last, suite.root, typed, must_record=True).objections:
            raise InputError(f"Even {last[:10]}, which last changed the baseline, fails when this job records it.")
    return main


def _state_at(
    repository: Repository, commit: str, root: Path, typed: Mapping[str, str], must_record: bool = False
) -> CommitState:
    with tempfile.TemporaryDirectory(prefix="ragsnap-", ignore_cleanup_errors=True) as scratch:
        top = Path(scratch).resolve() / "checkout"
        repository.unpack(commit, top)
        try:
            suite = open_suite(top / root.resolve().relative_to(repository.top), typed)
            must_record = must_record or is_stale(suite)
            if must_record:
                _record(suite, commit, typed)
            return _state_of(suite, must_record)
        except InputError as error:
            raise InputError(f"At {commit[:10]}: {error}".replace(f"{top}/", "")) from None


def _state_of(suite: Suite, was_recorded: bool) -> CommitState:
    diff = Diff(read_recording(suite), load_sides(suite))
    lines = _accept_lines(suite, known_ids(diff))
    if lines:
        diff = accepting(diff, {case_id: note for _, case_id, note in lines})
    # A loss that main has not accepted is no drift.
    baseline = accepted_whole(diff, reset_drift=bool(diff.objections))
    old = diff.baseline.all_entries if diff.baseline else {}
    lost = {case_id: old.get(case_id) for case_id in cases_to_accept(diff)}
    return CommitState(baseline, diff.objections, lost, lines, was_recorded)


def _record(suite: Suite, commit: str, typed: Mapping[str, str]) -> None:
    if has_ingest(suite) and not suite.settings.runs_in_a_copy:
        raise InputError("lookup.ingest may run in a scratch copy only where lookup.local-index is true.")
    notify(f"Recording {commit[:10]} in a scratch copy.")
    verbs, flags = ["snapshot"], [f"--set={key}={value}" for key, value in typed.items()]
    if suite.settings.source == SEEDED:
        # The suite's own collection may be on a server, and must stay as it is.
        flags.append(f"--set=milvus.collection={suite.settings.milvus.collection}__base")
        verbs = ["seed", "snapshot"] if suite.settings.milvus.is_server else verbs
    # In a process of its own, since this one may have imported the branch's lookup.
    python = [sys.executable, "-P", "-c", _RUN_RAGSNAP, str(Path(ragsnap.__file__).parent.parent)]
    for verb in verbs:
        done = subprocess.run([*python, verb, *flags], cwd=suite.root, capture_output=True, errors="replace")
        if done.returncode:
            raise InputError(done.stderr.strip())
