"""report: write the HTML page and the JUnit XML."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ragsnap.base.console import say, show, wants_colour
from ragsnap.base.errors import PASSED
from ragsnap.base.files import shown
from ragsnap.base.hints import portable
from ragsnap.commands.diff import add_base_flag
from ragsnap.gate.diff.diff import Diff, diff_of
from ragsnap.gate.diff.shown_blocks import recorded_blocks
from ragsnap.gate.diff.trend import trend_of
from ragsnap.render.junit import junit_xml
from ragsnap.render.page.cases import cases_data
from ragsnap.render.page.changes import changes_data
from ragsnap.render.page.document import page_html
from ragsnap.render.page.figures import figures_data
from ragsnap.render.page.passages import passages_data
from ragsnap.render.page.stories import stories_of
from ragsnap.render.page.summary import summary_data
from ragsnap.render.phrases import diff_headline
from ragsnap.render.terminal import headline
from ragsnap.suite.reports import write_report
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.stored import current_blame

_ASSETS = Path(__file__).parent.parent / "render" / "assets"
add_flags = add_base_flag


def run(suite: Suite, args: Namespace) -> int:
    diff = diff_of(suite, args.base, finishing_merge=True)
    assets = {path.name: path.read_text("utf-8") for path in _ASSETS.glob("[a-z]*")}
    with portable():
        page = write_report(suite, "report.html", page_html(diff, _page_data(suite, diff), assets))
        junit = write_report(suite, "junit.xml", junit_xml(diff))
    show(headline(*diff_headline(diff), wants_colour()))
    say(f"Wrote {shown(page)} and {shown(junit)}.")
    return PASSED


def _page_data(suite: Suite, diff: Diff) -> dict[str, Any]:
    stories = stories_of(diff)
    blame = current_blame(suite, diff.evaluation, diff.shown.baseline)
    if blame is None and diff.shown is not diff:
        blame = current_blame(suite, diff.evaluation, diff.baseline)
    return {
        "summary": summary_data(diff),
        "changes": changes_data(diff, blame),
        "figures": figures_data(diff, trend_of(suite, diff.evaluation)),
        **cases_data(diff, stories, blame),
        **passages_data(stories, recorded_blocks(suite, diff, [story.case.case_id for story in stories])),
    }
