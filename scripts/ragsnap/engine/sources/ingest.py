"""Runs lookup.ingest, the team's own command that builds its index, unless nothing has changed since it succeeded."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.job_log import SEE_LOG
from ragsnap.engine.sources.processes import TeamProcess
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.watch import checkout_files, files_named_by, has_ingest, watched_digests
from ragsnap.suite.settings.rules import as_digest
from ragsnap.suite.suite import Suite

STAMP = "ingested.json"
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb")
# A file's name -> its time and size, and a digest of its content unless it is empty.
Files = dict[str, list[str]]


class Stamp(NamedTuple):
    """What this checkout keeps of the last run."""

    # A digest of the folder, the command, the corpus and the watched files. It is empty unless the run succeeded.
    inputs: str
    # The checkout's files as the run found them.
    files: Files
    # Those that changed while it ran, and those that count as its output.
    touched: list[str]
    written: list[str]


def local_folder(suite: Suite) -> Path:
    """Where this checkout keeps what git must not see."""
    folder = suite.root / ".ragsnap"
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")
    return folder


def ingest(suite: Suite, rebuild: bool = False) -> bool:
    """Returns whether the command had to run."""
    if not has_ingest(suite):
        return False
    with exclusive(local_folder(suite)):
        stamp = _read_stamp(suite)
        if not rebuild and _still_holds(suite, stamp):
            return False
        # The lock vouches for the corpus and the watched files, so an edit to them in mid-run needs a second run.
        for _ in range(2):
            _write_stamp(suite, stamp._replace(inputs=""))
            inputs = _inputs(suite)
            stamp = _run(suite, stamp)
            suite.known.clear()
            if _inputs(suite) == inputs:
                _write_stamp(suite, stamp._replace(inputs=inputs))
                return True
    raise InputError(
        "lookup.ingest ran twice, and each time the corpus or a watched file changed meanwhile. "
        "Keep what it writes out of the corpus and out of lookup.watch."
    )


def named_inputs(suite: Suite) -> list[str]:
    """The files that lookup.ingest and lookup.serve name, but for what the ingest writes. The lock watches them."""
    names = set(files_named_by(suite, "lookup.serve"))
    if names:  # One that git ignores is a build, a log or a database, which another checkout does not have.
        names.intersection_update(checkout_files(suite))
    names.update(files_named_by(suite, "lookup.ingest"))
    return sorted(names.difference(_read_stamp(suite).written))


def _still_holds(suite: Suite, stamp: Stamp) -> bool:
    if stamp.inputs != _inputs(suite) or not all((suite.root / name).exists() for name in stamp.written):
        return False
    old, new = (
        {name: digest for name, (_, digest) in files.items() if name not in stamp.written}
        for files in (stamp.files, _files(suite, stamp.files))
    )
    return old == new


def _run(suite: Suite, last: Stamp) -> Stamp:
    before = _files(suite, last.files)
    process = TeamProcess(suite, "lookup.ingest")
    if process.wait():
        raise InputError(
            f"lookup.ingest {process.ending()}. {SEE_LOG} Nothing was recorded, and the next command runs it again."
        )
    touched = [name for name, file in _files(suite, before).items() if file != before.get(name)]
    named = {name for name in files_named_by(suite, "lookup.ingest", "lookup.serve") if not name.endswith(_SCRIPTS)}
    # Someone may have edited a file meanwhile. So one that had content is output only if a command names it, or if
    # it changes in two runs in a row.
    may_be_edits = {name for name, (_, digest) in before.items() if digest} - named - set(last.touched)
    written = set(touched) - may_be_edits
    return Stamp("", before, touched, sorted(written | named.intersection(last.written)))


def _inputs(suite: Suite) -> str:
    fingerprint = suite.corpus.exists() and corpus.fingerprint(suite)
    scripts = [name for name in files_named_by(suite, "lookup.ingest") if name.endswith(_SCRIPTS)]
    command = [str(suite.root.resolve()), *suite.settings.lookup.ingest]
    return as_digest([command, fingerprint, watched_digests(suite, scripts)], suite.settings)


def _files(suite: Suite, earlier: Files) -> Files:
    """A repository may be large, so a file is read only if it was written since it was `earlier` seen."""
    files = {}
    for name in {*checkout_files(suite), *files_named_by(suite, "lookup.ingest")}:
        with suppress(OSError):
            path = suite.root / name
            status = path.stat()
            seen = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size}"
            if name in earlier and earlier[name][0] == seen:
                files[name] = earlier[name]
            elif not status.st_size:
                files[name] = [seen, ""]
            else:
                with path.open("rb") as file:
                    files[name] = [seen, hashlib.file_digest(file, "sha256").hexdigest()[:16]]
    return files


def _read_stamp(suite: Suite) -> Stamp:
    with suppress(OSError, ValueError, TypeError):
        return Stamp(**json.loads((suite.root / ".ragsnap" / STAMP).read_bytes()))
    return Stamp("", {}, [], [])


def _write_stamp(suite: Suite, stamp: Stamp) -> None:
    write_text(local_folder(suite) / STAMP, json.dumps(stamp._asdict()))
