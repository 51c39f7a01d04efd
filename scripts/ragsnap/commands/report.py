"""report: write the HTML page and the JUnit XML."""

from argparse import Namespace
from collections import deque
from pathlib import Path
from typing import Any

from ragsnap.base.console import say, show, wants_colour
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import portable
from ragsnap.base.text import printable_lines
from ragsnap.commands.flags import add_base_flag
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.shown_blocks import recorded_blocks
from ragsnap.gate.trend import history_of
from ragsnap.gate.verdict import Verdict
from ragsnap.render.account import CANNOT_TELL, account_of, headline_of
from ragsnap.render.changed_defaults import ways_on
from ragsnap.render.findings import stale_notice
from ragsnap.render.junit import cannot_tell_xml, junit_xml
from ragsnap.render.page.cases import cases_data, passages_data
from ragsnap.render.page.document import page_html
from ragsnap.render.page.overview import overview_data
from ragsnap.render.page.stories import stories_of
from ragsnap.render.terminal import headline
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.reports import without_paths, write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.stored import current_blame

_ASSETS = Path(__file__).parent.parent / "render" / "assets"
_CANNOT_TELL = (CANNOT_TELL, "there are no results to judge")
add_flags = add_base_flag


def run(suite: Suite, args: Namespace) -> int:
    try:
        verdict = verdict_of(suite, args.base)
    except InputError:
        with portable():
            problem = _problem_with_fixtures(suite)
        if not problem:
            raise
        title, (page, junit) = _CANNOT_TELL, write_cannot_tell(suite, problem)
    else:
        title, (page, junit) = headline_of(verdict), write_page(suite, verdict)
    show(headline(*title, wants_colour()))
    say(f"Wrote {shown(page)} and {shown(junit)}.")
    return PASSED


def write_page(
    suite: Suite, verdict: Verdict, base_suite: Suite | None = None, was_run: bool = True
) -> tuple[Path, Path]:
    """The page and the JUnit XML. `base_suite` is a scratch copy in which the merge base was recorded."""
    with portable():
        account, problem = account_of(verdict, was_run), ""
        title = account.word, account.headline
        if verdict.run.is_stale:
            problem = printable_lines(without_paths(suite, stale_notice(verdict.run)))
            # Stale results would only mislead, unless it is ragsnap's defaults that changed under them.
            if not ways_on(verdict.run.stale):
                return write_cannot_tell(suite, problem, title)
        stories, history, blame = stories_of(verdict), history_of(suite, verdict), current_blame(suite, verdict)
        blocks = recorded_blocks(suite, verdict, [story.change.case_id for story in stories], base_suite)
        data = {"problem": problem, **overview_data(account, verdict, history, blame)}
        data |= cases_data(verdict, stories, history, blame) | passages_data(stories, blocks)
        return _write(suite, title, data, junit_xml(verdict))


def write_cannot_tell(suite: Suite, message: str, verdict: tuple[str, str] = _CANNOT_TELL) -> tuple[Path, Path]:
    problem = printable_lines(without_paths(suite, message))
    return _write(suite, verdict, {"problem": problem}, cannot_tell_xml(problem))


def _write(suite: Suite, verdict: tuple[str, str], data: dict[str, Any], junit: str) -> tuple[Path, Path]:
    assets = {path.name: path.read_text("utf-8") for path in _ASSETS.glob("[a-z]*")}
    page = page_html(*verdict, {"cases": []} | data, assets)
    return write_report(suite, "report.html", page), write_report(suite, "junit.xml", junit)


def _problem_with_fixtures(suite: Suite) -> str:
    """Such as a new case or a reworded query, which has none yet."""
    tree = FixtureTree(suite, load_cases(suite.golden))
    try:
        deque(tree.read_through(), maxlen=0)
    except InputError as error:
        return str(error)
    return ""
