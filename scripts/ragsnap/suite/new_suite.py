"""The files that a new suite starts with."""

import re
from collections.abc import Mapping
from pathlib import Path

from ragsnap.base import limits
from ragsnap.base.atomic import write_text
from ragsnap.base.files import read_bytes
from ragsnap.base.jsonio import inline
from ragsnap.suite.settings.loading import load_settings
from ragsnap.suite.suite import Suite

_GIT_ATTRIBUTES = (
    b"# Reviewers need not read these: `snapshot --check` proves them.\nfixtures/** linguist-generated=true\n"
)


def write_new_suite(suite: Suite, corpus: Mapping[str, str]) -> Suite:
    """Writes a ragsnap.toml with those keys of [corpus]. Returns the suite with them, under the command line's."""
    lines = [f"{name} = {inline(value)}\n" for name, value in corpus.items()]
    write_text(suite.settings_file, "[corpus]\n" + "".join(lines))
    mark_fixtures_as_generated(suite.root)
    flagged = suite.settings.flagged
    settings = load_settings(suite.settings_file).with_values_of(suite.settings, flagged)
    return suite._replace(settings=settings._replace(flagged=flagged))


def mark_fixtures_as_generated(root: Path) -> None:
    """Adds to a .gitattributes that is there, and leaves its bytes as they are."""
    path = root / ".gitattributes"
    before = read_bytes(path, limits.SETTINGS_BYTES) if path.exists() else b""
    if not re.search(rb"(?m)^\s*/?fixtures/.*linguist-generated", before):
        with path.open("ab") as file:
            file.write((b"\n" if before else b"") + _GIT_ATTRIBUTES)
