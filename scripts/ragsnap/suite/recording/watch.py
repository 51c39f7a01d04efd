"""The files of a team's own pipeline, whose change makes the fixtures stale."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ragsnap.base import globs
from ragsnap.base.errors import InputError
from ragsnap.base.text import quoted
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.suite import Suite

_NEVER_WATCHED = {"__pycache__", "node_modules", "site-packages", "dist-packages"}
_BYTECODE = (".pyc", ".pyo")


def has_ingest(suite: Suite) -> bool:
    return bool(suite.settings.lookup.ingest) and suite.settings.reads("lookup.ingest")


def own_files(suite: Suite, paths: Iterable[Path]) -> list[str]:
    """Those of `paths` that lie in the suite or its repository, as names from the suite's folder."""
    root = suite.root.resolve()
    repository = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    names = set()
    for path in (path.resolve() for path in paths):
        top = root if path.is_relative_to(root) else repository
        if path.is_relative_to(top) and all(map(_is_watchable, path.relative_to(top).parts)):
            names.add(Path(os.path.relpath(path, root)).as_posix())
    return sorted(names)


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
    """A team's ingest may read files of the corpus folder that are no documents to ragsnap."""
    if not has_ingest(suite) or suite.root.resolve().is_relative_to(suite.corpus.resolve()):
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
