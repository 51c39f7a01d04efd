"""Times whole processes."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
LAST_RELEASE = "bcc4767"
ALTERNATIVES_BIN = ROOT / ".venv-bench" / "bin"
# Bytecode must be cached, `ci` must not take the benchmark's own job for its pull request, and a timed `make` must not
# get the variables of `make bench`.
_WITHHELD = ("PYTHONDONTWRITEBYTECODE", "GITHUB_", "GITLAB_", "CI_", "MAKE", "ARGS", "RAGSNAP_ARGS")
Command = Sequence[str | Path]


class Cost(NamedTuple):
    wall: float
    cpu: float
    gigabytes: float
    output: str


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    # The highest ratio of ours to theirs that meets the target. None for a row that only informs.
    most: float | None = None
    remark: str = ""
    # Any further condition, such as a memory limit or equal results.
    holds: bool = True

    @property
    def met(self) -> bool:
        return self.holds and (self.most is None or self.ours / self.theirs <= self.most)

    def checking(self, condition: str, holds: bool) -> "Row":
        return self._replace(remark=f"{self.remark}; {condition}", holds=self.holds and holds)


def ragsnap(verb: str, suite: Path, *flags: str) -> Command:
    isolation = ["-S"] if verb in ("eval", "diff", "baseline-update", "export") else []
    return [sys.executable, *isolation, ROOT / "scripts" / "run.py", verb, "--suite", suite, *flags]


@cache
def _tree_of(commit: str) -> Path:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def released(command: Command, commit: str = LAST_RELEASE) -> Command:
    """The same ragsnap command, run by a release in the same environment."""
    script = Path("scripts", "run.py")
    return [_tree_of(commit) / script if word == ROOT / script else word for word in command]


def alternative(name: str, *arguments: str | Path) -> Command:
    return [ALTERNATIVES_BIN / "python", ROOT / "benchmarks" / "alternatives.py", name, *arguments]


def once(command: Command, cache: Path | None = None, codes: Sequence[int] = (0,)) -> Cost:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
    environment |= {"RAGSNAP_CACHE_DIR": str(cache)} if cache else {}
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in codes:
        sys.exit(f"{' '.join(map(str, command))} ended with {process.returncode}:\n{output}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e9, output)


def medians(commands: Sequence[Command], runs: int, codes: Sequence[int] = (0,)) -> list[Cost]:
    """The commands take turns, so that a noisy moment hits them alike. A first round warms the caches."""
    return middle([[once(command, codes=codes) for command in commands] for _ in range(runs + 1)][1:])


def middle(rounds: Sequence[Sequence[Cost]]) -> list[Cost]:
    return [sorted(costs)[len(rounds) // 2] for costs in zip(*rounds, strict=True)]


def git(folder: Path, *words: str) -> None:
    config = ["user.name=bench", "user.email=bench@example.com", "commit.gpgSign=false", "gc.auto=0"]
    options = [word for each in config for word in ("-c", each)]
    subprocess.run(["git", "-C", folder, *options, *words], check=True)
