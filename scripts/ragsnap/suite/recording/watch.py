"""The files of a team's own pipeline: those whose change makes the fixtures stale, and all that it may read."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ragsnap.base import globs
from ragsnap.base.errors import InputError
from ragsnap.base.files import checkout_of
from ragsnap.base.text import quoted
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.base.git import Repository

_NEVER_WATCHED = {"__pycache__", "node_modules", "site-packages", "dist-packages"}
_NO_INPUTS = {*_NEVER_WATCHED, ".git", ".ragsnap"}
_SUITES_OWN = re.compile(r"(fixtures|reports|cases/accept)/.*|cases/(golden|imported|drafted)\.json", re.DOTALL)
_BYTECODE = (".pyc", ".pyo")


def has_ingest(suite: Suite) -> bool:
    return bool(suite.settings.lookup.ingest) and suite.settings.reads("lookup.ingest")


def is_suites_own(root: Path, path: Path) -> bool:
    """Whether a file is one of a suite's cases, recordings or reports."""
    return _SUITES_OWN.fullmatch(Path(os.path.relpath(path, root.resolve())).as_posix()) is not None


def other_changed_files(suite: Suite, repository: "Repository", since: str) -> list[str]:
    """A team's own pipeline may read any tracked file. The lock says what became of the documents and settings."""
    if suite.settings.source == SEEDED:
        return []
    root, folder = suite.root.resolve(), suite.corpus.resolve()

    def is_known(path: Path) -> bool:
        is_document = path.is_relative_to(folder) and (corpus.kind_of(path.name) or not root.is_relative_to(folder))
        return bool(is_document) or path == suite.settings_file.resolve() or is_suites_own(root, path)

    paths = [path for path in repository.changed_between(since) if not is_known(path)]
    return [Path(os.path.relpath(path, root)).as_posix() for path in paths]


def own_files(suite: Suite, paths: Iterable[Path]) -> list[str]:
    """Those of `paths` that lie in the suite or its repository, as names from the suite's folder."""
    root = suite.root.resolve()
    repository = checkout_of(root) or root
    names = set()
    for path in (path.resolve() for path in paths):
        top = root if path.is_relative_to(root) else repository
        if path.is_relative_to(top) and all(map(_is_watchable, path.relative_to(top).parts)):
            names.add(Path(os.path.relpath(path, root)).as_posix())
    return sorted(names)


def files_named_by(suite: Suite, *settings: str) -> list[str]:
    """In a command, they may stand as in `--config=a.toml`, `sh -c "python a.py"`, `-m a` and `a:app`."""
    paths: list[Path] = []
    previous = ""
    for word in (word for key in filter(suite.settings.reads, settings) for word in suite.settings.value(key)):
        for part in (word, word.partition("=")[2], *word.split()):
            paths.append(suite.root / part)
            if previous == "-m" or re.fullmatch(r"[\w.]+:[A-Za-z_]\w*", part):
                paths += _module_files(suite, part.partition(":")[0])
            previous = part or previous
    return own_files(suite, filter(os.path.isfile, paths))


def _module_files(suite: Suite, module: str) -> list[Path]:
    for folder in (suite.root, Path(), *map(Path, sys.path)):
        stem = folder.joinpath(*module.split("."))
        files = (Path(f"{stem}.py"), stem / "__init__.py", stem / "__main__.py")
        if found := [path for path in files if os.path.isfile(path)]:
            return found
    return []


def checkout_files(suite: Suite) -> list[str]:
    """Every file that git would track, or without git every file in the suite, as names from the suite's folder.

    The suite's own cases, recordings and reports are left out, and so are bytecode and installed packages.
    """
    from ragsnap.base.git import GitError, Repository

    root, paths = str(suite.root.resolve()), []
    with suppress(GitError):
        repository = Repository(suite.root)
        paths = [os.path.join(repository.top, name) for name in repository.working_files()]
    if not any(path.startswith(root + os.sep) for path in paths):  # There is no git, or it ignores the suite.
        paths.append(root)
    names = (os.path.relpath(file, root).replace(os.sep, "/") for path in paths for file in _files_at(path))
    return [name for name in names if not _SUITES_OWN.fullmatch(name) and _NO_INPUTS.isdisjoint(name.split("/"))]


def _files_at(path: str) -> Iterator[str]:
    """Git lists a submodule, or a link to a folder, by one name."""
    if os.path.isfile(path):
        yield path
        return
    for folder, folders, files in os.walk(path):
        folders[:] = set(folders) - _NO_INPUTS
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in files))


def watched_digests(suite: Suite, own: Iterable[str]) -> dict[str, str]:
    """Name -> digest, for the lookup's `own` files and all that lookup.watch matches. A missing file has none."""
    names = {*own, *_rest_of_corpus(suite)}
    for pattern in suite.settings.lookup.watch:
        matched = set(_matches(suite, globs.plain(pattern)))
        if not matched:
            raise InputError(
                f"lookup.watch has {quoted(pattern)}, which matches no file. Paths start at the suite's folder."
            )
        names |= matched
    return {name: digest_of(path.read_bytes()) for name in sorted(names) if (path := suite.root / name).is_file()}


def _rest_of_corpus(suite: Suite) -> list[str]:
    """A team's ingest or service may read files of the corpus folder that are no documents to ragsnap."""
    is_read = has_ingest(suite) or suite.settings.reads("lookup.serve")
    if not is_read or suite.root.resolve().is_relative_to(suite.corpus.resolve()):
        return []
    folder = Path(os.path.relpath(suite.corpus, suite.root))
    rest = (folder / name for name, why in corpus.listing(suite).passed_over.items() if why != corpus.EXCLUDED)
    return [path.as_posix() for path in rest if all(map(_is_watchable, path.relative_to(folder).parts))]


def _is_watchable(name: str) -> bool:
    return not name.startswith(".") and name not in _NEVER_WATCHED and not name.endswith(_BYTECODE)


def _matches(suite: Suite, pattern: str) -> Iterator[str]:
    if (suite.root / pattern).is_file():
        yield pattern
        return
    start = re.split(r"[*?\[{]", pattern)[0]
    if start != pattern:
        start = start.rpartition("/")[0]
    is_match = globs.matcher([pattern])
    # What ragsnap itself writes or checks would make every snapshot stale at once.
    barred = {os.path.realpath(path) for path in (suite.fixtures, suite.reports, suite.golden, suite.settings_file)}
    top = suite.root / start
    for folder, folders, files in os.walk(top):
        for entries in (folders, files):
            entries[:] = [
                each for each in entries if _is_watchable(each) and os.path.realpath(f"{folder}/{each}") not in barred
            ]
        below = Path(start, os.path.relpath(folder, top))
        yield from (name for file in files if is_match(name := (below / file).as_posix()) or pattern == ".")


def digest_of(data: bytes) -> str:
    import hashlib

    is_text = b"\0" not in data[:8000]
    return hashlib.sha256(data.replace(b"\r\n", b"\n") if is_text else data).hexdigest()[:16]
