"""All that ragsnap asks of git. Where git cannot answer, that is an error, and never "there is no such file"."""

import io
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import LFS_POINTER, checkout_of, shown
from ragsnap.base.text import quoted

# In place of a commit's id, this names git's index.
STAGED = ""
_LINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_FILES_AT_ONCE = 500
_WITHOUT_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false")
_DEEPEN = "Run `git fetch --unshallow`, or in CI check out the whole history (fetch-depth: 0, or GIT_DEPTH: 0)."
_RESTORE = (
    "A partial clone must be able to reach its remote. Otherwise run `git fetch --refetch`, or clone again "
    "with no --filter."
)


class GitError(InputError):
    """Git is missing, or the suite is in no repository, or that lacks what was asked for."""


class Commit(NamedTuple):
    id: str
    # As YYYY-MM-DD.
    date: str
    subject: str


class GitFile(NamedTuple):
    # The path from the top of the repository.
    name: str
    # What git calls its content. For a link, that is "commit:name", which git follows.
    object: str
    mode: str

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE_MODE


class Repository:
    """The repository that holds a folder. Paths may be any that lie inside it."""

    def __init__(self, folder: Path) -> None:
        if not _is_in_repository(folder):
            raise GitError(f"{shown(folder)}: not in a git repository. Commit the suite to one first.")
        self._environment = os.environ | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0"}
        if checkout_of(folder) and "GIT_WORK_TREE" not in os.environ:
            # A hook is given this, and git would then take the suite's folder for the top of the repository.
            self._environment.pop("GIT_DIR", None)
        self.top = folder
        top = self._output("rev-parse", "--show-toplevel", remedy="Make `git status` work in the suite's folder.")
        self.top = Path(os.fsdecode(top.rstrip(b"\r\n"))).resolve()

    def _run(self, *words: str, given: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
        environment = self._environment | variables
        try:
            return subprocess.run(["git", *words], cwd=self.top, input=given, capture_output=True, env=environment)
        except FileNotFoundError:
            raise GitError("This needs git, which is not on the PATH. Install it.") from None

    def _output(self, *words: str, given: bytes = b"", remedy: str = _RESTORE, **variables: str) -> bytes:
        done = self._run(*words, given=given, **variables)
        if done.returncode:
            raise _failure(f"`git {words[0]}` failed", done, remedy)
        return done.stdout

    def _answer(self, *words: str) -> str | None:
        """For a question to which git says no by exiting 1 in silence."""
        done = self._run(*words)
        if done.returncode == 1 and not done.stderr:
            return None
        if done.returncode:
            raise _failure(f"`git {words[0]}` failed", done, _RESTORE)
        return done.stdout.decode(errors="replace").strip()

    def name_of(self, path: Path) -> str | None:
        """A path as git spells it, or None for one outside the repository."""
        resolved = path.resolve()
        return resolved.relative_to(self.top).as_posix() if resolved.is_relative_to(self.top) else None

    def _names_of(self, paths: Sequence[Path]) -> list[str]:
        return [name for path in paths if (name := self.name_of(path))]

    def commit_of(self, ref: str) -> str | None:
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    @property
    def is_shallow(self) -> bool:
        return self._answer("rev-parse", "--is-shallow-repository") == "true"

    @property
    def heads(self) -> list[str]:
        """The commits that the checkout is made of. A merge that is not committed yet has the other side in it."""
        return [commit for ref in ("HEAD", "MERGE_HEAD") if (commit := self.commit_of(ref))]

    def merge_base(self, ref: str) -> str:
        commit = self.commit_of(ref)
        if commit is None:
            remedy = "Check its spelling, or fetch it: `git fetch origin <branch>:refs/remotes/origin/<branch>`."
            shallow = f" This clone is shallow. {_DEEPEN}" if self.is_shallow else ""
            raise GitError(f"git knows no commit {quoted(ref)}. {remedy}{shallow}")
        heads = self.heads
        if heads and (base := self._answer("merge-base", commit, *heads)):
            return base
        if self.is_shallow:
            raise GitError(f"This clone is too shallow to show where it parted from {quoted(ref)}. {_DEEPEN}")
        raise GitError(f"{quoted(ref)} has no history in common with this checkout. Name the branch that it came from.")

    def history(self, path: Path, most: int, start: str = "") -> list[Commit]:
        """The commits that changed a file on this line of work, or on that of the commit `start`, newest first."""
        return self._log([path], most, "--first-parent", [start] if start else self.heads[:1])

    def commits_touching(self, paths: Sequence[Path], most: int, start: str = "") -> list[Commit]:
        """Newest first, on every line of work that was merged into the checkout, or into the commit `start`."""
        return self._log(paths, most, "--topo-order", [start] if start else self.heads)

    def _log(self, paths: Sequence[Path], most: int, order: str, starts: Sequence[str]) -> list[Commit]:
        names = self._names_of(paths)
        if not (names and starts):
            return []
        options = (order, f"-n{most}", "--format=%H %cs %s", "--no-show-signature")
        lines = self._output("log", *options, *starts, "--", *names).decode(errors="replace").split("\n")
        return [Commit(*line.split(" ", 2)) for line in lines if line]

    def earlier_paths(self, path: Path, since: str) -> set[Path]:
        """Where a file has been since a commit. Only a move that changed nothing in it counts."""
        options = ("--follow", "-M100%", "--diff-filter=R", "--name-status", "-z", "--format=", "--no-show-signature")
        fields = self._output("log", *options, f"{since}..HEAD", "--", *self._names_of([path])).split(b"\0")
        # Each move is three fields: R100, the old name and the new.
        return {self.top / os.fsdecode(name) for name in fields[1::3]}

    def has_changed(self, paths: Sequence[Path], since: str) -> bool:
        """Whether these files or folders differ from a commit's. A new file counts, unless git ignores it."""
        return bool(self._changed_files(paths, since))

    def changed_between(self, first: str, second: str = "") -> list[Path]:
        """The tracked files that differ between two commits, or between one and the checkout."""
        names = self._output("diff", "-z", "--name-only", "--no-renames", *filter(None, (first, second)), "--")
        return [self.top / os.fsdecode(name) for name in names.split(b"\0") if name]

    def _changed_files(self, paths: Sequence[Path], since: str) -> list[bytes]:
        names = self._names_of(paths)
        if not names:
            return []
        untracked = self._output("ls-files", "-z", "--others", "--exclude-standard", "--", *names)
        changed = self._output("diff", "-z", "--name-only", "--no-renames", since, "--", *names)
        return [name for name in (untracked + changed).split(b"\0") if name]

    def working_files(self) -> list[str]:
        """The names of the checkout's files, but for those that git ignores. One may have been deleted since."""
        output = self._output("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return sorted({os.fsdecode(name) for name in output.split(b"\0") if name})

    def files(self, commit: str, path: Path) -> list[GitFile]:
        """What a commit has at a path or below it."""
        name = self.name_of(path)
        if name is None:
            return []
        words = ("ls-files", "--stage") if commit == STAGED else ("ls-tree", "-r", commit)
        found = []
        for line in filter(None, self._output(*words, "-z", "--", name).split(b"\0")):
            details, _, spelled = line.partition(b"\t")
            fields, name = details.decode().split(), os.fsdecode(spelled)
            mode, content = fields[0], fields[1 if commit == STAGED else 2]
            if ".." in name.split("/"):
                continue  # Git would not check it out either.
            if mode == _LINK_MODE:
                if commit == STAGED or not name.isprintable():
                    continue  # Git cannot be asked to follow these.
                content = f"{commit}:{name}"
            found.append(GitFile(name, content, mode))
        return found

    def read(self, commit: str, path: Path) -> bytes | None:
        """A file as a commit has it, or None where it has no such file."""
        name = self.name_of(path)
        file = next((each for each in self.files(commit, path) if each.name == name), None)
        return self._content(file, commit) if file else None

    def sides_of_conflict(self, path: Path) -> list[bytes | None]:
        """A file that a merge left in conflict: the common ancestor's, ours and theirs. None is a side without it."""
        sides: list[bytes | None] = [None, None, None]
        if name := self.name_of(path):
            for line in filter(None, self._output("ls-files", "--unmerged", "-z", "--", name).split(b"\0")):
                mode, content, stage = line.partition(b"\t")[0].decode().split()
                sides[int(stage) - 1] = self._content(GitFile(name, content, mode), "MERGE_HEAD")
        return sides

    def contents(self, files: Sequence[GitFile]) -> Iterator[bytes | None]:
        """Many files, in a few calls. None stands for one that this clone cannot get, or a link that leads nowhere."""
        for start in range(0, len(files), _FILES_AT_ONCE):
            batch = files[start : start + _FILES_AT_ONCE]
            for file, data in zip(batch, self._objects(batch), strict=True):
                whole = None
                with suppress(GitError):
                    whole = data and self._beyond_lfs(file, data, "")
                yield whole

    def _content(self, file: GitFile, commit: str) -> bytes:
        data = next(self._objects([file]))
        if data is None:
            reason = self._run("cat-file", "blob", file.object)
            raise _failure(f"git cannot read {file.name} at {commit[:10]}", reason, _RESTORE)
        return self._beyond_lfs(file, data, commit)

    def _objects(self, files: Sequence[GitFile]) -> Iterator[bytes | None]:
        """Git answers each with a line that ends in a size, and then so many bytes, or with "<object> missing"."""
        asked = os.fsencode("".join(f"{file.object}\n" for file in files))
        stream = io.BytesIO(self._output("cat-file", "--batch", "--follow-symlinks", given=asked))
        for _ in files:
            *_, kind, size = stream.readline().split()
            data = stream.read(int(size) + 1)[:-1] if size.isdigit() else None
            yield data if kind == b"blob" else None

    def _beyond_lfs(self, file: GitFile, data: bytes, commit: str) -> bytes:
        """The file that an LFS pointer stands for."""
        if not data.startswith(LFS_POINTER):
            return data
        # The second serves where the checkout no longer keeps that path in LFS.
        for words in (("cat-file", "--filters", f"--path={file.name}", file.object), ("lfs", "smudge")):
            done = self._run(*words, given=data, GIT_LFS_SKIP_SMUDGE="0")
            if not done.returncode and not done.stdout.startswith(LFS_POINTER):
                return done.stdout
        raise _failure(
            f"{file.name} at {commit[:10]} is in git LFS, and this clone cannot get it",
            done,
            f"With git-lfs installed, run `git lfs install` and `git lfs fetch origin {commit}`.",
        )

    def unpack(self, commit: str, folder: Path) -> None:
        """Writes a commit's files into a new scratch folder. The checkout and its index stay as they are.

        The copy does without what the checkout does without: files outside a sparse checkout, and unfetched LFS files.
        """
        folder.mkdir()
        places = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": f"{folder}.index"}
        words = (*_WITHOUT_LFS, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit)
        if (done := self._run(*words, given=b"", **places)).returncode:
            raise _failure(f"git cannot write out {commit[:10]}", done, _RESTORE)
        pointers = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if _holds_pointer(path)]
        changed = set(self._changed_files([self.top], commit)) if pointers else set()
        for name in pointers:
            if os.fsencode(name) not in changed:
                shutil.copyfile(self.top / name, folder / name)
            elif not _holds_pointer(self.top / name):
                (folder / name).write_bytes(self._content(GitFile(name, f"{commit}:{name}", ""), commit))

    def fetch(self, branch: str = "") -> None:
        """Gets the history that a shallow clone lacks, and a branch of the remote `origin`."""
        options = ["--no-tags", "--no-recurse-submodules", *(["--unshallow"] if self.is_shallow else [])]
        wanted = [f"+refs/heads/{branch}:refs/remotes/origin/{branch}"] if branch else []
        remedy = "Check the branch's name, and that this job may read the repository."
        self._output("fetch", *options, "origin", *wanted, remedy=remedy, GIT_TERMINAL_PROMPT="0")

    def commit(self, paths: Sequence[Path], message: str) -> str | None:
        """Commits what changed at these paths, and nothing else that is staged. None where nothing did."""
        names = b"\0".join(self._changed_files(paths, "HEAD"))
        if not names:
            return None
        identity: dict[str, str] = {}
        if self._run("var", "GIT_COMMITTER_IDENT").returncode or self._run("var", "GIT_AUTHOR_IDENT").returncode:
            for role in ("AUTHOR", "COMMITTER"):  # A CI job often has no name of its own.
                identity |= {f"GIT_{role}_NAME": "ragsnap", f"GIT_{role}_EMAIL": "ragsnap@localhost"}
        remedy = "The suite's files are written, but not committed."
        self._output("update-index", "--add", "--remove", "-z", "--stdin", given=names, remedy=remedy)
        only = ("--only", "--pathspec-from-file=-", "--pathspec-file-nul")
        self._output("commit", "--message", message, *only, given=names, remedy=remedy, **identity)
        return self.commit_of("HEAD")


def find_repository(folder: Path) -> Repository | None:
    """None for a folder that is in no repository."""
    return Repository(folder) if _is_in_repository(folder) else None


def _is_in_repository(folder: Path) -> bool:
    return bool(checkout_of(folder)) or "GIT_DIR" in os.environ


def _failure(what: str, done: subprocess.CompletedProcess[bytes], remedy: str) -> GitError:
    lines = [line.strip() for line in done.stderr.decode(errors="replace").splitlines() if line.strip()]
    reason = f" Git says:\n{bullets(lines, 8)}" if lines else ""
    return GitError(f"{what}.{reason}\n{remedy}")


def _holds_pointer(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(100).startswith(LFS_POINTER)
