"""The baseline in the middle of a merge or rebase: what each side had."""

import os
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.conflicts import sides
from ragsnap.base.errors import InputError
from ragsnap.base.files import checkout_of, read_bytes, shown
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.stored import BaselineConflictError, load_baseline, parse_baseline
from ragsnap.suite.suite import Suite

_SIGNS_OF_A_MERGE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Sides(NamedTuple):
    ours: Baseline
    # Both are None where there is no conflict.
    theirs: Baseline | None = None
    # What they both started from, where git still knows.
    ancestor: Baseline | None = None


def load_sides(suite: Suite, finishing_merge: bool = True) -> Sides | None:
    """Unless a merge is under way or the command is `finishing_merge`, conflict markers were committed by mistake."""
    try:
        baseline = load_baseline(suite)
    except BaselineConflictError:
        if found := _from_index(suite):
            return found
        if finishing_merge:
            return _from_markers(suite)
        raise
    if baseline is None:
        return None
    # `git checkout --ours` takes the markers away, and with them the other side's notes.
    if is_merging(suite.root) and (found := _from_index(suite)) and baseline in (found.ours, found.theirs):
        return found
    return Sides(baseline)


def _from_index(suite: Suite) -> Sides | None:
    from ragsnap.base.git import find_repository

    repository = find_repository(suite.root)
    if repository is None:
        return None
    names = ("before the merge", "our side", "their side")
    ancestor, ours, theirs = (
        parse_baseline(data, f"{shown(suite.baseline)} ({name})") if data else None
        for name, data in zip(names, repository.sides_of_conflict(suite.baseline), strict=True)
    )
    return Sides(ours, theirs, ancestor) if ours and theirs else None


def _from_markers(suite: Suite) -> Sides:
    origin = shown(suite.baseline)
    text = read_bytes(suite.baseline, limits.TABLE_BYTES).decode(errors="replace")
    try:
        ours, theirs = (parse_baseline(side.encode(), origin) for side in sides(text))
    except InputError:
        raise InputError(
            f"{origin}: has a merge conflict whose sides cannot be read. Run `git checkout --merge {origin}` to get "
            "them back, then run the command again."
        ) from None
    return Sides(ours, theirs)


def is_merging(folder: Path) -> bool:
    """Looks without starting git, which most runs have no need of."""
    checkout = checkout_of(folder)
    if checkout is None:
        return False
    dot_git = checkout / ".git"
    if dot_git.is_file():  # A work tree or submodule: the file says where its state is kept.
        dot_git = checkout / os.fsdecode(dot_git.read_bytes().removeprefix(b"gitdir:").strip())
    return any((dot_git / sign).exists() for sign in _SIGNS_OF_A_MERGE)
