"""Runs lookup.ingest, the team's own command that builds its index, whenever that is older than its inputs."""

import json
import os
import shlex
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import shown
from ragsnap.base.text import listed, shorten
from ragsnap.engine.progress import notify
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.recording.watch import has_ingest, own_files, watched_digests
from ragsnap.suite.settings.rules import as_digest
from ragsnap.suite.suite import Suite

# These can write to the repository, which no ingest needs.
_WITHHELD = ("GITHUB_TOKEN", "RAGSNAP_GITLAB_TOKEN")
STAMP = "ingested.json"
_LAST_LINES = 20
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb")


class IngestError(InputError):
    """The index is in no known state."""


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
        if not rebuild and is_ingested(suite):
            return False
        written = set(_stamp(suite).get("written", ()))
        # With no stamp, a run that is killed counts as none.
        (local_folder(suite) / STAMP).unlink(missing_ok=True)
        # A second run takes in what was edited during the first, and what the first one fetched.
        for _ in range(2):
            before, times = _inputs(suite, written), _write_times(suite)
            _run(suite)
            written |= {name for name, time in _write_times(suite).items() if times.get(name) != time}
            suite.known.clear()
            after = _inputs(suite, written)
            changed = [name for name in sorted(before | after) if before.get(name) != after.get(name)]
            if written.issuperset(changed):
                stamp = {"place": _place(suite), "inputs": after, "written": sorted(written)}
                write_text(local_folder(suite) / STAMP, json.dumps(stamp))
                return True
            notify(f"Changed while lookup.ingest ran: {listed(changed)}.")
    raise IngestError(
        f"lookup.ingest ran twice, and each time its own inputs changed: {listed(changed)}. "
        "Keep what it writes out of the corpus and out of lookup.watch."
    )


def is_ingested(suite: Suite) -> bool:
    stamp = _stamp(suite)
    if not stamp or not all((suite.root / name).exists() for name in stamp["written"]):
        return False
    inputs = _inputs(suite, stamp["written"], stamp["inputs"])
    # Only a recording finds the other files that define a Python lookup, so the stamp may be too early to have them.
    ingested_at = (local_folder(suite) / STAMP).stat().st_mtime
    for name in inputs.keys() - stamp["inputs"].keys():
        if name in _recorded_files(suite) and (suite.root / name).stat().st_ctime < ingested_at:
            del inputs[name]
    return bool(inputs == stamp["inputs"])


def named_inputs(suite: Suite) -> list[str]:
    """The files that the command names and does not write. The lock watches them."""
    written = _stamp(suite).get("written", ())
    return [name for name in _named_files(suite) if name not in written] if has_ingest(suite) else []


def _place(suite: Suite) -> str:
    """A stamp does not hold for another command, or in a copy of the folder."""
    return as_digest([str(suite.root.resolve()), list(suite.settings.lookup.ingest)], suite.settings)


def _stamp(suite: Suite) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        stamp = json.loads((suite.root / ".ragsnap" / STAMP).read_bytes())
        if isinstance(stamp, dict) and stamp.get("place") == _place(suite):
            return stamp
    return {}


def _inputs(suite: Suite, written: Iterable[str], earlier: Iterable[str] = ()) -> dict[str, str]:
    # The ingest may import the lookup's module, which cannot be asked for its file before there is an index.
    module = own_files(suite, _module_files(suite, suite.settings.lookup.function.partition(":")[0]))
    files = {*module, *_recorded_files(suite), *_named_files(suite), *earlier}
    inputs = watched_digests(suite, files.difference(written))
    if suite.corpus.exists():
        inputs["the corpus"] = corpus.fingerprint(suite)
    return inputs


def _recorded_files(suite: Suite) -> list[str]:
    lock = previous_lock(suite.lock)
    return lock.own_files if lock else []


def _named_files(suite: Suite) -> list[str]:
    """They may stand as in `--config=a.toml`, `sh -c "python a.py"` and `-m a`."""
    paths: list[Path] = []
    previous = ""
    for word in suite.settings.lookup.ingest:
        for part in (word, word.partition("=")[2], *word.split()):
            paths += _module_files(suite, part) if previous == "-m" else [suite.root / part]
            previous = part or previous
    return own_files(suite, filter(os.path.isfile, paths))


def _module_files(suite: Suite, module: str) -> list[Path]:
    for folder in (suite.root, Path(), *map(Path, sys.path)) if module else ():
        stem = folder.joinpath(*module.split("."))
        files = (Path(f"{stem}.py"), stem / "__init__.py", stem / "__main__.py")
        if found := [path for path in files if os.path.isfile(path)]:
            return found
    return []


def _write_times(suite: Suite) -> dict[str, int]:
    """Of the named files that could be its output. One that changes during a run is taken for that."""
    names = (name for name in _named_files(suite) if not name.endswith(_SCRIPTS))
    return {name: (suite.root / name).stat().st_mtime_ns for name in names}


def _command(suite: Suite) -> list[str]:
    words = suite.settings.lookup.ingest
    if any("{corpus}" in word for word in words) and not suite.corpus.exists():
        raise InputError(f"lookup.ingest has {{corpus}}, and there is none at {shown(suite.corpus)}. Set corpus.path.")
    return [word.replace("{python}", sys.executable).replace("{corpus}", str(suite.corpus.resolve())) for word in words]


def _run(suite: Suite) -> None:
    secrets.remember_environment()
    typed = secrets.redact(" ".join(suite.settings.lookup.ingest))
    environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    notify(f"Running lookup.ingest: {typed}")
    try:
        process = subprocess.Popen(
            _command(suite),
            cwd=suite.root,
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        raise IngestError(
            f"lookup.ingest cannot be started: {shlex.quote(suite.settings.lookup.ingest[0])}: {error.strerror}. "
            'It runs in the suite\'s folder with no shell, so give each word apart: ["{python}", "ingest.py"].'
        ) from None
    last_lines: deque[str] = deque(maxlen=_LAST_LINES)
    reader = threading.Thread(target=_relay, args=(process, last_lines), daemon=True)
    reader.start()
    try:
        code = process.wait()
    except BaseException:
        process.terminate()
        raise
    reader.join(2)  # A server that the command left running may hold the pipe open.
    if code:
        ending = f"was killed by signal {-code}" if code < 0 else f"failed with exit code {code}"
        output = f" Its output ends:\n{bullets(list(last_lines))}\n" if last_lines else " "
        raise IngestError(f"lookup.ingest {ending}.{output}Nothing was recorded. The next live command runs it again.")


def _relay(process: "subprocess.Popen[str]", last_lines: deque[str]) -> None:
    assert process.stdout
    with process.stdout as output:
        for line in filter(str.strip, output):
            # The bar keeps a line from being read as a command by a CI service.
            last_lines.append("| " + shorten(secrets.redact(line.rstrip()), 1000))
            notify(f"  {last_lines[-1]}")
