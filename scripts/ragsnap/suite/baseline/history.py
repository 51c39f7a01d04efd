"""The baseline that a commit has for a suite, wherever the suite lay then."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import shown
from ragsnap.base.git import GitError, Repository
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.stored import parse_baseline
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.suite import Suite


class CommittedBaseline(NamedTuple):
    # The suite's folder in that commit.
    root: Path
    baseline: Baseline
    data: bytes


def baseline_at(repository: Repository, commit: str, suite: Suite) -> CommittedBaseline | None:
    """None only where the suite is new since that commit. Where that cannot be told, it is an error."""
    here = _read(repository, commit, suite)
    marks = _marks(load_cases(suite.golden))
    if here and _shared(marks, here):
        return here
    left = list(_left_behind(repository, commit, suite))
    return _moved_from(left, repository, commit, suite, marks) or here


def _read(repository: Repository, commit: str, suite: Suite) -> CommittedBaseline | None:
    data = repository.read(commit, suite.baseline)
    if data is None:
        return None
    return CommittedBaseline(suite.root, parse_baseline(data, f"{shown(suite.baseline)} at {commit[:10]}"), data)


def _marks(cases: Iterable[Case]) -> set[object]:
    """What shows a case to be the same one: its query, or its id with a label. Ids alone are often q1, q2 and so on."""
    marks: set[object] = set()
    for case in cases:
        marks.add(case.query)
        marks.update((case.case_id, doc) for doc in case.grades)
    return marks


def _shared(marks: set[object], old: CommittedBaseline) -> set[object]:
    return marks & _marks(entry.case for entry in old.baseline.entries.values())


def _left_behind(repository: Repository, commit: str, suite: Suite) -> Iterator[CommittedBaseline]:
    """The commit's suites that are no longer where they were."""
    for file in repository.files(commit, repository.top):
        path = repository.top / file.name
        if file.is_submodule and suite.root.resolve().is_relative_to(path):
            raise GitError(
                f"{file.name} was a submodule at {commit[:10]}, so the suite's baseline of that time cannot be read. "
                "Check this one change without a base."
            )
        if not f"/{file.name}".endswith("/cases/golden.json") or path == suite.golden.resolve():
            continue
        other = suite._replace(root=path.parent.parent)
        try:
            old = _read(repository, commit, other)
            has_stayed = old and other.golden.exists() and _shared(_marks(load_cases(other.golden)), old)
        except InputError:
            if other.golden.exists():
                continue  # Its own gate will say what is wrong with it.
            raise
        if old and not has_stayed:
            yield old


def _moved_from(
    left: list[CommittedBaseline], repository: Repository, commit: str, suite: Suite, marks: set[object]
) -> CommittedBaseline | None:
    """The strongest sign decides: a move in git's history, then the cases, then the documents."""
    if not left:
        return None
    earlier = repository.earlier_paths(suite.baseline, commit)
    found = (
        [old for old in left if suite._replace(root=old.root).baseline in earlier]
        or _with_most_cases(left, marks)
        or [old for old in left if _has_same_documents(suite, old)]
    )
    found = [old for old in found if old.root.name == suite.root.resolve().name] or found
    if any(old.data != found[0].data for old in found):
        raise InputError(
            f"Cannot tell which of these suites at {commit[:10]} has become {shown(suite.root.resolve())}:\n"
            f"{bullets([shown(old.root) for old in found])}\n"
            "Commit the move by itself, with `git mv`, before any edit to the suite."
        )
    return found[0] if found else None


def _with_most_cases(left: list[CommittedBaseline], marks: set[object]) -> list[CommittedBaseline]:
    """A suite is ruled out only where another has all that it shares with this one, and more."""
    shared = [_shared(marks, old) for old in left]
    return [old for old, own in zip(left, shared, strict=True) if own and not any(own < other for other in shared)]


def _has_same_documents(suite: Suite, old: CommittedBaseline) -> bool:
    now, before = (
        set(lock.documents.values()) if lock else set() for lock in (previous_lock(suite.lock), old.baseline.lock)
    )
    return 2 * len(now & before) > len(before)
