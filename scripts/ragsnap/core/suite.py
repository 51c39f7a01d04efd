"""A suite: its folder, its settings, and where each of its files lives."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ragsnap.core.errors import InputError
from ragsnap.core.files import shown
from ragsnap.core.settings import Settings, load_settings

SETTINGS_FILE = "ragsnap.toml"
# The .gitignore of a new suite's reports folder.
REPORTS_IGNORED = "*\n!.gitignore\n!baseline.*\n"


class Suite(NamedTuple):
    root: Path
    settings: Settings

    @property
    def golden(self) -> Path:
        return self.root / "cases" / "golden.json"

    @property
    def corpus(self) -> Path:
        return self.path_from("corpus.path")

    @property
    def fixtures(self) -> Path:
        return self.root / "fixtures"

    @property
    def lock(self) -> Path:
        return self.fixtures / "snapshot.lock"

    @property
    def snapshot_marker(self) -> Path:
        return self.fixtures / "snapshot.incomplete"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def baseline(self) -> Path:
        return self.reports / "baseline.json"

    @property
    def baseline_marker(self) -> Path:
        return self.reports / "baseline.incomplete"

    @property
    def blocked_record(self) -> Path:
        return self.reports / "refresh-blocked.md"

    def path_from(self, setting: str) -> Path:
        # A path written on Windows must also open in a Linux CI job.
        return self.root / Path(self.settings[setting].replace("\\", "/")).expanduser()

    def overridden(self, typed: Mapping[str, str]) -> "Suite":
        return Suite(self.root, self.settings.overridden(typed))


def open_suite(root: Path, typed: Mapping[str, str], must_exist: bool = True) -> Suite:
    if not root.is_dir() and (must_exist or root.exists()):
        raise InputError(f"{shown(root)}: no such folder. Name a suite, or make one with `ragsnap init` or `import`.")
    return Suite(root, load_settings(root / SETTINGS_FILE).overridden(typed))
