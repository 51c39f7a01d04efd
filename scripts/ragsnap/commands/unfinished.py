"""After a command could not tell, no report of an earlier run may still say PASS."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.base.secrets import redact
from ragsnap.suite.reports import write_report
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.suite import Suite

_OUTDATED = {
    "eval": ("latest.json", "latest.md"),
    "loop": ("latest.json", "latest.md"),
    "report": ("report.html", "junit.xml"),
}


def withdraw_reports(verb: str, root: Path, message: str) -> None:
    # The settings may be the very thing that could not be read.
    suite = Suite(root, Settings(), {})
    with suppress(OSError, InputError):
        for name in _OUTDATED.get(verb, ()):
            (suite.reports / name).unlink(missing_ok=True)
        is_a_suite = any(path.exists() for path in (suite.golden, suite.settings_file, suite.reports))
        if verb == "ci" and is_a_suite:
            from ragsnap.commands.ci import publish_cannot_tell

            publish_cannot_tell(suite, message)
        elif (verb == "diff" and is_a_suite) or (verb == "loop" and any(suite.reports.glob("diff.*"))):
            say_cannot_tell(suite, message)


def say_cannot_tell(suite: Suite, message: str) -> None:
    from ragsnap.render.diff_json import cannot_tell_json
    from ragsnap.render.diff_markdown import cannot_tell_markdown

    message = without_paths(suite, message)
    write_report(suite, "diff.json", cannot_tell_json(message))
    write_report(suite, "diff.md", cannot_tell_markdown(message))


def without_paths(suite: Suite, message: str) -> str:
    """Reports hold no absolute path, and no secret."""
    folder = re.escape(str(suite.root.absolute()))
    return re.sub(rf" (?:SUITE=|--suite )'?{folder}'?|{folder}{re.escape(os.sep)}", "", redact(message))
