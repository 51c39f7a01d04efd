"""report: write the HTML page and the JUnit XML."""

from argparse import Namespace

from ragsnap.core.atomic import write_text
from ragsnap.core.console import say, show, wants_colour
from ragsnap.core.errors import PASSED
from ragsnap.core.files import shown
from ragsnap.core.suite import Suite
from ragsnap.offline.diff import diff_of
from ragsnap.render.junit import junit_xml
from ragsnap.render.page import page_html
from ragsnap.render.phrases import diff_headline
from ragsnap.render.terminal import headline


def run(suite: Suite, args: Namespace) -> int:
    diff = diff_of(suite)
    page, junit = suite.reports / "report.html", suite.reports / "junit.xml"
    write_text(page, page_html(diff), durable=False)
    write_text(junit, junit_xml(diff), durable=False)
    show(headline(*diff_headline(diff), wants_colour()))
    say(f"Wrote {shown(page)} and {shown(junit)}.")
    return PASSED
