"""Writes the reports that every run replaces."""

import os
import re
from pathlib import Path

from ragsnap.base.atomic import write_text
from ragsnap.base.secrets import redact
from ragsnap.suite.suite import REPORTS_IGNORED, Suite


def prepare_reports(suite: Suite) -> None:
    """Whoever creates the folder keeps git away from all of it but the baseline."""
    if not suite.reports.exists():
        write_text(suite.reports / ".gitignore", REPORTS_IGNORED)


def write_report(suite: Suite, name: str, text: str) -> Path:
    prepare_reports(suite)
    write_text(suite.reports / name, text, durable=False)
    return suite.reports / name


def without_paths(suite: Suite, message: str) -> str:
    """Reports hold no absolute path, and no secret."""
    folder = re.escape(str(suite.root.absolute()))
    return re.sub(rf" (?:SUITE=|--suite )'?{folder}'?|{folder}{re.escape(os.sep)}", "", redact(message))
