"""Work that starts with nothing installed, beside the last release: a pull request's job, and a first `make loop`.

No package is cached. The model and the vectors are, as the Action's cache would have them.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
import venv
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import yaml

from measure import LAST_RELEASE, ROOT, Cost, Row, git, middle, once
from sides import against_release
from trial_rows import plain_scifact

_RUNS = 3
# Some cases always fail, but no job may.
_LOOP_CODES = (0, 1)
# Writes a repository with a suite in rag-tests/, given a release's `ragsnap` command. Gives the file to edit.
_WriteSuite = Callable[[Path, list[str | Path]], Path]


def first_loop(work: Path) -> Iterator[Row]:
    releases = _releases(work / "first-loop")

    def timed(side: int) -> Cost:
        with tempfile.TemporaryDirectory(dir=work) as folder:
            clone = shutil.copytree(releases[side], Path(folder, "clone"))
            return _in_bash("make loop", clone, _new_machine(Path(folder)))

    yield _row("The first `make loop` of a fresh clone", timed, 0.6)


def action(work: Path, data: Path) -> Iterator[Row]:
    def manual(repository: Path, ragsnap: list[str | Path]) -> Path:
        git(work, "clone", "--quiet", str(data.absolute() / "uv-docs/history.bundle"), str(repository))
        once([*ragsnap, "draft", "--suite", repository / "rag-tests", "--corpus", repository / "docs"])
        return repository / "docs/index.md"

    def scifact(repository: Path, _: list[str | Path]) -> Path:
        git(work, "init", "--quiet", str(repository))
        return plain_scifact(repository / "rag-tests", data, 300) / "cases/corpus.jsonl"

    yield _action_row("the uv manual", work / "action-manual", manual)
    yield _action_row("SciFact", work / "action-scifact", scifact)


def _action_row(name: str, work: Path, write: _WriteSuite) -> Row:
    """Each side has a suite that it recorded itself, and each run an edit whose vector no cache has."""
    releases, repositories, pages = _releases(work), [work / "team-now", work / "team-then"], []
    for release, repository in zip(releases, repositories, strict=True):
        ragsnap: list[str | Path] = [sys.executable, "-B", release / "scripts/run.py"]
        pages.append(write(repository, ragsnap))
        for verb in ("loop", "baseline-update"):
            once([*ragsnap, verb, "--suite", repository / "rag-tests"], codes=_LOOP_CODES)
        _commit(repository, "main")

    def timed(side: int) -> Cost:
        git(repositories[side], "checkout", "--quiet", "main")
        pages[side].write_bytes(pages[side].read_bytes().replace(b" the ", f" the {uuid.uuid4().hex[:8]} ".encode(), 1))
        _commit(repositories[side], "edit")
        with tempfile.TemporaryDirectory(dir=work) as folder:
            git(Path(folder), "clone", "--quiet", "--depth=1", repositories[side].as_uri(), "checkout")
            return _job(shutil.copytree(releases[side], Path(folder, "action")), Path(folder))

    return _row(f"The Action on a new runner, {name}", timed, 0.5)


def _job(release: Path, runner: Path) -> Cost:
    """The Action's own steps for a pull request. GitHub's actions are left out."""
    declared = yaml.safe_load((release / "action.yml").read_text())
    values = {f"inputs.{name}": each["default"] for name, each in declared["inputs"].items()}
    values["inputs.suite"] = "rag-tests"
    event, outputs = runner / "event.json", runner / "outputs"
    event.write_text(json.dumps({"pull_request": {"number": 1, "head": {"ref": "edit"}, "base": {"ref": "main"}}}))
    github = {"ACTIONS": "true", "ACTION_PATH": release, "EVENT_PATH": event, "OUTPUT": outputs, "TOKEN": ""}
    machine = _new_machine(runner) | {f"GITHUB_{name}": str(value) for name, value in github.items()}
    costs = []
    for step in declared["runs"]["steps"]:
        if "run" not in step or step.get("if") == "inputs.refresh == 'true'":
            continue
        outputs.write_text("")
        given = {name: values.get(re.sub(r"[${} ]", "", value), "") for name, value in step["env"].items()}
        costs.append(_in_bash(step["run"], runner / "checkout", machine | given))
        for line in outputs.read_text().splitlines():
            name, _, value = line.partition("=")
            values[f"steps.{step['id']}.outputs.{name}"] = value
    walls, cpus, peaks, _ = zip(*costs, strict=True)
    return Cost(sum(walls), sum(cpus), max(peaks), "")


def _new_machine(folder: Path) -> dict[str, str]:
    """The variables for a Python that has only pip, as actions/setup-python leaves it."""
    venv.create(folder / "python", symlinks=True, with_pip=True)
    caches = {"PIP_CACHE_DIR": str(folder / "pip"), "UV_CACHE_DIR": str(folder / "uv")}
    return caches | {"RUNNER_TEMP": str(folder), "FIRST_ON_PATH": str(folder / "python/bin")}


def _in_bash(script: str, folder: Path, variables: Mapping[str, str]) -> Cost:
    script = f'cd "$0"\nPATH=$FIRST_ON_PATH:$PATH\n{script}'
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return once(["env", *assignments, "bash", "-eo", "pipefail", "-c", script, folder])


def _row(work: str, timed: Callable[[int], Cost], most: float) -> Row:
    """`timed` takes 0 for this checkout and 1 for the release. They take turns, and each side's median counts."""
    return against_release(work, middle([(timed(0), timed(1)) for _ in range(_RUNS)]), most)


def _releases(work: Path) -> list[Path]:
    """The tracked files of this checkout, and those of the last release."""
    now, then = work / "now", work / "then"
    for name in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (now / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, now / name)
    git(ROOT, "archive", f"--output={work / 'then.tar'}", LAST_RELEASE)
    then.mkdir()
    subprocess.run(["tar", "-xf", work / "then.tar", "-C", then], check=True)
    return [now, then]


def _commit(repository: Path, branch: str) -> None:
    git(repository, "checkout", "--quiet", "-B", branch)
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "-m", branch)
