"""A suite: its folder, its settings, and where each of its files lives."""

import os
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import suite_option
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.settings.loading import load_settings, with_typed

Value = TypeVar("Value")
SETTINGS_FILE = "ragsnap.toml"
# The .gitignore of a new suite's reports folder.
REPORTS_IGNORED = "*\n!.gitignore\n!baseline.*\n"


class _Inside:
    """A path that starts at the suite's folder."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, suite: "Suite", owner: type) -> Path:
        return suite.root / self._name


class _Fields(NamedTuple):
    root: Path
    settings: Settings
    # What was learned from the disk during this command, so that a loop need not read the corpus at each step.
    known: dict[Hashable, Any]


class Suite(_Fields):
    settings_file = _Inside(SETTINGS_FILE)
    golden = _Inside("cases/golden.json")
    drafted = _Inside("cases/drafted.json")
    accept_folder = _Inside("cases/accept")
    fixtures = _Inside("fixtures")
    lock = _Inside("fixtures/snapshot.lock")
    snapshot_marker = _Inside("fixtures/snapshot.incomplete")
    reports = _Inside("reports")
    baseline = _Inside("reports/baseline.json")
    baseline_marker = _Inside("reports/baseline.incomplete")
    blocked_record = _Inside("reports/refresh-blocked.md")

    @property
    def corpus(self) -> Path:
        return self.path_to(self.settings.corpus.path)

    def path_to(self, written: str) -> Path:
        # A path written on Windows must also open in a Linux CI job.
        return self.root / Path(written.replace("\\", "/")).expanduser()

    def once(self, key: Hashable, find: Callable[[], Value]) -> Value:
        if key not in self.known:
            self.known[key] = find()
        found: Value = self.known[key]
        return found

    def overridden(self, typed: Mapping[str, str]) -> "Suite":
        """This suite with settings as typed on a command line."""
        return self._replace(settings=with_typed(self.settings, typed))

    def with_values(self, values: Mapping[str, Any]) -> "Suite":
        return self._replace(settings=self.settings.with_values(values))


def open_suite(root: Path, typed: Mapping[str, str], must_exist: bool = True) -> Suite:
    if not root.is_dir() and (must_exist or root.exists()):
        raise InputError(f"{shown(root)}: no such folder. Name a suite, or make one with `ragsnap init` or `import`.")
    # Settings that are typed can stand in for a suite, as in a search of some folder.
    if must_exist and not typed and not (root / SETTINGS_FILE).exists() and not (root / "cases").exists():
        _point_to_suites_near(root)
    return Suite(root, load_settings(root / SETTINGS_FILE), {}).overridden(typed)


def _point_to_suites_near(folder: Path) -> None:
    """Someone in the wrong folder should not be told to start a second suite."""
    places = [*sorted(folder.glob("*/")), *folder.resolve().parents]
    if near := [os.path.relpath(place) for place in places if os.path.isfile(place / SETTINGS_FILE)]:
        options = " or ".join(f"`{suite_option(place)}`" for place in near[:3])
        raise InputError(f"There is no suite in {folder.resolve()}. For one nearby, add {options}.")
