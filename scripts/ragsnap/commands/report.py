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
from ragsnap.commands.diff import add_base_flag
from ragsnap.commands.unfinished import without_paths
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.shown_blocks import recorded_blocks
from ragsnap.gate.diff.trend import trend_of
from ragsnap.gate.diff.verdict import diff_of
from ragsnap.gate.score.evaluation import open_tree
from ragsnap.render.findings import stale_notice
from ragsnap.render.junit import cannot_tell_xml, junit_xml
from ragsnap.render.page.cases import cases_data, passages_data
from ragsnap.render.page.document import page_html
from ragsnap.render.page.overview import changes_data, figures_data, review_data, summary_data
from ragsnap.render.page.stories import stories_of
from ragsnap.render.phrases import diff_headline
from ragsnap.render.terminal import headline
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.stored import current_blame

_ASSETS = Path(__file__).parent.parent / "render" / "assets"
_CANNOT_TELL = ("CANNOT TELL", "there are no results to judge")
add_flags = add_base_flag


def run(suite: Suite, args: Namespace) -> int:
    try:
        diff = diff_of(suite, args.base, finishing_merge=True)
    except InputError:
        with portable():
            problem = _problem_with_fixtures(suite)
        if not problem:
            raise
        verdict, (page, junit) = _CANNOT_TELL, write_cannot_tell(suite, problem)
    else:
        verdict, (page, junit) = diff_headline(diff), write_page(suite, diff)
    show(headline(*verdict, wants_colour()))
    say(f"Wrote {shown(page)} and {shown(junit)}.")
    return PASSED


def write_page(suite: Suite, diff: Diff) -> tuple[Path, Path]:
    """The page and the JUnit XML."""
    with portable():
        if diff.is_stale:  # Stale results, compared with anything, would only mislead.
            return write_cannot_tell(suite, stale_notice(diff.evaluation), diff_headline(diff))
        return _write(suite, diff_headline(diff), _page_data(suite, diff), junit_xml(diff))


def write_cannot_tell(suite: Suite, message: str, verdict: tuple[str, str] = _CANNOT_TELL) -> tuple[Path, Path]:
    problem = printable_lines(without_paths(suite, message))
    return _write(suite, verdict, {"problem": problem}, cannot_tell_xml(problem))


def _write(suite: Suite, verdict: tuple[str, str], data: dict[str, Any], junit: str) -> tuple[Path, Path]:
    assets = {path.name: path.read_text("utf-8") for path in _ASSETS.glob("[a-z]*")}
    page = page_html(*verdict, {"cases": []} | data, assets)
    return write_report(suite, "report.html", page), write_report(suite, "junit.xml", junit)


def _problem_with_fixtures(suite: Suite) -> str:
    """Such as a new case or a reworded query, which has none yet."""
    tree = open_tree(suite)
    try:
        deque(tree.read_through(), maxlen=0)
    except InputError as error:
        return str(error)
    return ""


def _page_data(suite: Suite, diff: Diff) -> dict[str, Any]:
    stories = stories_of(diff)
    blame = current_blame(suite, diff.evaluation, diff.shown.baseline)
    if blame is None and diff.shown is not diff:
        blame = current_blame(suite, diff.evaluation, diff.baseline)
    return {
        "summary": summary_data(diff),
        "review": review_data(diff),
        "changes": changes_data(diff, blame),
        "figures": figures_data(diff, trend_of(suite, diff)),
        **cases_data(diff, stories, blame),
        **passages_data(stories, recorded_blocks(suite, diff, [story.case.case_id for story in stories])),
    }
