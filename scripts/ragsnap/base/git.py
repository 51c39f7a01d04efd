"""The little that ragsnap asks of git. Everything here only reads."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.text import quoted


class GitError(InputError):
    """Git is missing, or the suite is in no repository, or that lacks what was asked for."""


class Commit(NamedTuple):
    id: str
    # As YYYY-MM-DD.
    date: str
    subject: str


class Repository:
    """The repository that holds a folder. Paths may be any that lie inside it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        top = self.run("rev-parse", "--show-toplevel")
        if top is None:
            raise GitError(f"{shown(folder)}: not in a git repository. Commit the suite to one first.")
        self.top = self._folder = Path(os.fsdecode(top.rstrip(b"\r\n"))).resolve()

    def run(self, *words: str, given: bytes = b"") -> bytes | None:
        """Git's output, or None where it failed."""
        environment = os.environ | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            done = subprocess.run(["git", *words], cwd=self._folder, input=given, capture_output=True, env=environment)
        except FileNotFoundError:
            raise GitError("This needs git, which is not on the PATH. Install it.") from None
        return None if done.returncode else done.stdout

    def name_of(self, path: Path) -> str | None:
        """A path as git spells it, or None for one outside the repository."""
        resolved = path.resolve()
        return resolved.relative_to(self.top).as_posix() if resolved.is_relative_to(self.top) else None

    def commit_of(self, ref: str) -> str | None:
        found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found.decode().strip() if found else None

    @property
    def is_shallow(self) -> bool:
        return (self.run("rev-parse", "--is-shallow-repository") or b"").strip() == b"true"

    def merge_base(self, ref: str) -> str:
        deepen = "Run `git fetch --unshallow`, or in CI check out the whole history (fetch-depth: 0, or GIT_DEPTH: 0)."
        commit = self.commit_of(ref)
        if commit is None:
            remedy = "Check its spelling, or fetch it: `git fetch origin <branch>:refs/remotes/origin/<branch>`."
            shallow = f" This clone is shallow. {deepen}" if self.is_shallow else ""
            raise GitError(f"git knows no commit {quoted(ref)}. {remedy}{shallow}")
        # A merge that is not committed yet already has the other side in it.
        sides = ["HEAD", *filter(None, [self.commit_of("MERGE_HEAD")])]
        base = self.run("merge-base", commit, *sides)
        if base:
            return base.decode().strip()
        if self.is_shallow:
            raise GitError(f"This clone is too shallow to show where it parted from {quoted(ref)}. {deepen}")
        raise GitError(f"{quoted(ref)} has no history in common with this checkout. Name the branch that it came from.")

    def read(self, commit: str, path: Path) -> bytes | None:
        """A file as a commit has it, or None where it has no such file."""
        name = self.name_of(path)
        return self.run("cat-file", "blob", f"{commit}:{name}") if name else None

    def history(self, path: Path, most: int) -> list[Commit]:
        """The commits that changed a file on this line of work, newest first."""
        name = self.name_of(path)
        words = ("log", "--first-parent", f"-n{most}", "--format=%H %cs %s", "--no-show-signature", "--")
        lines = (self.run(*words, name) or b"").decode(errors="replace").split("\n") if name else []
        return [Commit(*[*line.split(" ", 2), ""][:3]) for line in lines if line]


def find_repository(folder: Path) -> Repository | None:
    """For what git only adds to."""
    try:
        return Repository(folder)
    except GitError:
        return None
