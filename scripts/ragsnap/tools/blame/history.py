"""Where in git the baseline's settings and documents may be, and their files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragsnap.base.files import LfsPointerError, refuse_lfs_pointer
from ragsnap.base.git import Commit, Repository
from ragsnap.suite.corpus import files as corpus

# In place of a commit's id, this names git's index.
STAGED = ""
_MOST_COMMITS = 200
_FILE_MODES = (b"100644", b"100755")
_LINK_MODE = b"120000"
_BLOBS_AT_ONCE = 500


class Origin(NamedTuple):
    """Where a baseline came from."""

    repository: Repository
    # None for one that is not committed.
    commit: Commit | None
    # The suite's folder at that time.
    root: Path

    @property
    def anchor(self) -> str | None:
        return self.commit.id if self.commit else None


def commits_touching(repository: Repository, paths: Sequence[Path], start: str = "HEAD") -> list[Commit]:
    """Newest first, on every line of work that was merged."""
    names = [name for path in paths if (name := repository.name_of(path))]
    starts = [start, *filter(None, [repository.commit_of("MERGE_HEAD")])] if start == "HEAD" else [start]
    words = ("log", f"-n{_MOST_COMMITS}", "--topo-order", "--format=%H %cs %s", "--no-show-signature", *starts, "--")
    lines = (repository.run(*words, *names) or b"").decode(errors="replace").split("\n") if names else []
    return [Commit(*[*line.split(" ", 2), ""][:3]) for line in lines if line]


def commit_of_file(repository: Repository, path: Path, content: bytes, start: str) -> Commit | None:
    """The latest commit that gave a file this content."""
    wanted = content.replace(b"\r\n", b"\n")
    for commit in commits_touching(repository, [path], start):
        if (read(repository, commit.id, path) or b"").replace(b"\r\n", b"\n") == wanted:
            return commit
    return None


def read(repository: Repository, commit: str, path: Path) -> bytes | None:
    data = repository.read(commit, path)
    return None if data is None else _beyond_lfs(repository, f"{commit}:{repository.name_of(path)}", data)


def nearby_commits(repository: Repository, paths: Sequence[Path], anchor: str | None) -> list[str]:
    """The commits that changed those paths, those nearest to the `anchor` first.

    A baseline is often committed a little before or after what it was made from.
    """
    all_ids = [commit.id for commit in commits_touching(repository, paths)]
    if anchor is None:
        return [*all_ids[:1], STAGED, *all_ids[1:]]
    earlier = [commit.id for commit in commits_touching(repository, paths, anchor)]
    later = [each for each in reversed(all_ids) if each not in earlier]
    by_distance = sorted([*enumerate(earlier), *enumerate([*later, STAGED], 1)], key=lambda pair: pair[0])
    return list(dict.fromkeys([anchor, *(each for _, each in by_distance)]))


class Unpacker:
    """Writes a corpus as commits had it into a scratch folder."""

    def __init__(self, repository: Repository, path: Path, scratch: Path, reports: Path) -> None:
        """The `reports` are no documents, even where the corpus holds the suite."""
        self._repository, self._path, self._scratch = repository, path, scratch
        self._reports = f"{repository.name_of(reports)}/"
        self._name = repository.name_of(path) or "."
        self._seen: set[tuple[str, str]] = set()
        self._count = 0

    def unpack(self, commit: str, whole: bool) -> Path | None:
        """The corpus's path. Unless it is to be `whole`, files that were unpacked before are left out."""
        files = [each for each in self._files(commit) if whole or each not in self._seen]
        self._seen.update(files)
        if not files:
            return None
        self._count += 1
        target = self._scratch / str(self._count) / (self._path.name or "corpus")
        for start in range(0, len(files), _BLOBS_AT_ONCE):
            batch = files[start : start + _BLOBS_AT_ONCE]
            for (name, _), data in zip(batch, self._blobs([blob for _, blob in batch]), strict=True):
                if data is not None:
                    path = target / PurePosixPath(name).relative_to(self._name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(_beyond_lfs(self._repository, f"{commit}:{name}", data) or b"")
        return target if target.exists() else None

    def _files(self, commit: str) -> Iterator[tuple[str, str]]:
        """Each file's path in the repository, and what git calls its content."""
        words = ("ls-tree", "-r", "-z", commit) if commit else ("ls-files", "--stage", "-z")
        for line in filter(None, (self._repository.run(*words, "--", self._name) or b"").split(b"\0")):
            fields, _, spelled = line.partition(b"\t")
            mode, name = fields.split()[0], os.fsdecode(spelled)
            if not (corpus.kind_of(name) or name == self._name) or ".." in name.split("/"):
                continue
            if name.startswith(self._reports):
                continue
            if mode in _FILE_MODES:
                yield name, fields.split()[2 if commit else 1].decode()
            elif mode == _LINK_MODE and commit and name.isprintable():
                yield name, f"{commit}:{name}"

    def _blobs(self, names: Sequence[str]) -> Iterator[bytes | None]:
        asked = os.fsencode("".join(f"{name}\n" for name in names))
        output = self._repository.run("cat-file", "--batch", "--follow-symlinks", given=asked) or b""
        at = 0
        for _ in names:
            end = output.find(b"\n", at)
            *kind, size = output[at:end].split() if end >= 0 else [b""]
            at = end + 1 if end >= 0 else len(output)
            if not size.isdigit():  # Such as "missing".
                yield None
                continue
            yield output[at : at + int(size)] if kind[-1] == b"blob" else None
            at += int(size) + 1


def _beyond_lfs(repository: Repository, name: str, data: bytes) -> bytes | None:
    """The file that an LFS pointer stands for, or None where this clone cannot get it."""
    if not _is_pointer(data):
        return data
    whole = repository.run("cat-file", "--filters", name)
    return None if whole is None or _is_pointer(whole) else whole


def _is_pointer(data: bytes) -> bool:
    try:
        refuse_lfs_pointer(data, "")
    except LfsPointerError:
        return True
    return False
