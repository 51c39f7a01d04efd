"""diff: the CI gate."""

from argparse import Namespace

from ragsnap.core.atomic import write_text
from ragsnap.core.console import show, wants_colour
from ragsnap.core.errors import InputError
from ragsnap.core.suite import Suite
from ragsnap.offline.baseline import absence_notice, load_baseline, refuse_interrupted
from ragsnap.offline.diff import Diff, compare, stale_notice
from ragsnap.offline.evaluation import evaluate
from ragsnap.render.markdown import diff_markdown
from ragsnap.render.report_json import diff_json
from ragsnap.render.terminal import diff_text


def fresh_diff(suite: Suite) -> Diff:
    # The baseline goes first, so that its parsed JSON is freed before the fixtures are read.
    baseline = load_baseline(suite)
    diff = compare(evaluate(suite), baseline)
    if diff.is_stale:
        raise InputError(stale_notice(diff.evaluation))
    return diff


def run(suite: Suite, args: Namespace) -> int:
    refuse_interrupted(suite)
    diff = fresh_diff(suite)
    if diff.baseline is None:
        raise InputError(absence_notice(suite))
    write_text(suite.reports / "diff.json", diff_json(diff), durable=False)
    write_text(suite.reports / "diff.md", diff_markdown(diff), durable=False)
    show(diff_text(diff, wants_colour()))
    return diff.exit_code
