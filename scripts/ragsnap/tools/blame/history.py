"""Where in git the baseline's settings and documents may be, and their files."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragsnap.base.git import STAGED, Commit, GitFile, Repository
from ragsnap.suite.corpus import files as corpus

_MOST_COMMITS = 200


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


def commit_of_file(repository: Repository, path: Path, content: bytes, start: str = "") -> Commit | None:
    """The latest commit that gave a file this content."""
    wanted = content.replace(b"\r\n", b"\n")
    for commit in repository.commits_touching([path], _MOST_COMMITS, start):
        if (repository.read(commit.id, path) or b"").replace(b"\r\n", b"\n") == wanted:
            return commit
    return None


def nearby_commits(repository: Repository, paths: Sequence[Path], anchor: str | None) -> list[str]:
    """The commits that changed those paths, those nearest to the `anchor` first.

    A baseline is often committed a little before or after what it was made from.
    """
    all_ids = [commit.id for commit in repository.commits_touching(paths, _MOST_COMMITS)]
    if anchor is None:
        return [*all_ids[:1], STAGED, *all_ids[1:]]
    earlier = [commit.id for commit in repository.commits_touching(paths, _MOST_COMMITS, anchor)]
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
        self._seen: set[GitFile] = set()
        self._count = 0

    def unpack(self, commit: str, whole: bool) -> Path | None:
        """The corpus's path. Unless it is to be `whole`, files that were unpacked before are left out."""
        files = [each for each in self._files(commit) if whole or each not in self._seen]
        self._seen.update(files)
        if not files:
            return None
        self._count += 1
        target = self._scratch / str(self._count) / (self._path.name or "corpus")
        for file, data in zip(files, self._repository.contents(files), strict=True):
            if data is not None:
                path = target / PurePosixPath(file.name).relative_to(self._name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        return target if target.exists() else None

    def _files(self, commit: str) -> list[GitFile]:
        return [
            file
            for file in self._repository.files(commit, self._path)
            if (corpus.kind_of(file.name) or file.name == self._name) and not file.name.startswith(self._reports)
        ]
