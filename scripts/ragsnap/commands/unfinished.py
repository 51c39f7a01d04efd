"""After a command could not tell, no report of an earlier run may still say PASS, and no comment."""

from contextlib import suppress
from pathlib import Path

from ragsnap.base.console import show
from ragsnap.base.errors import InputError
from ragsnap.render.diff_json import cannot_tell_json
from ragsnap.render.diff_markdown import cannot_tell_markdown
from ragsnap.suite.reports import without_paths, write_report
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.suite import Suite

_OUTDATED = {
    "eval": ("latest.json", "latest.md"),
    "loop": ("latest.json", "latest.md"),
    "report": ("report.html", "junit.xml"),
}


def withdraw_reports(verb: str, root: Path, message: str, as_json: bool) -> None:
    # The settings may be the very thing that could not be read.
    suite = Suite(root, Settings(), {})
    if as_json and verb in ("eval", "diff", "ci"):
        show(cannot_tell_json(without_paths(suite, message)).rstrip())
    with suppress(OSError, InputError):
        for name in _OUTDATED.get(verb, ()):
            (suite.reports / name).unlink(missing_ok=True)
        is_a_suite = any(path.exists() for path in (suite.golden, suite.settings_file, suite.reports))
        if (verb in ("diff", "ci") and is_a_suite) or (verb == "loop" and any(suite.reports.glob("diff.*"))):
            say_cannot_tell(suite, message)
        if verb == "ci" and is_a_suite:
            from ragsnap.commands.report import write_cannot_tell
            from ragsnap.tools.ci.comment import Comment
            from ragsnap.tools.ci.services import find_pull_request

            write_cannot_tell(suite, message)
            Comment(suite, find_pull_request()).publish_error(without_paths(suite, message))


def say_cannot_tell(suite: Suite, message: str) -> None:
    message = without_paths(suite, message)
    write_report(suite, "diff.json", cannot_tell_json(message))
    write_report(suite, "diff.md", cannot_tell_markdown(message))
