"""loop: seed, snapshot, eval, diff."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import inform, show, wants_colour, warn
from ragsnap.base.errors import PASSED, WORSE, BlockedError
from ragsnap.commands import diff, evaluate, snapshot
from ragsnap.commands.flags import add_base_flag, add_blocked_flag, add_strict_flag, add_verbose_flag
from ragsnap.commands.refresh import refreshing
from ragsnap.commands.unfinished import say_cannot_tell
from ragsnap.gate.reading import verdict_of
from ragsnap.gate.reference import NONE
from ragsnap.gate.run import scorer_for
from ragsnap.render.account import account_of
from ragsnap.render.diff_text import diff_text
from ragsnap.render.evaluation import evaluation_of
from ragsnap.suite.baseline.stored import absence_notice, no_baseline
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.suite import Suite

# With two lines of progress, that makes six.
_LINES_OF_A_PASS = 4


def add_flags(parser: ArgumentParser) -> None:
    for add in (add_strict_flag, add_base_flag, add_blocked_flag, add_verbose_flag):
        add(parser)


def run(suite: Suite, args: Namespace) -> int:
    # A slip in these should show before a long seed, not after it.
    cases = load_cases(suite.golden)
    scorer_for(suite.settings)
    try:
        with refreshing(suite, args):
            lines = snapshot.record(suite, cases, seeding=True, verbose=args.verbose)
            inform("\n".join(lines) if args.verbose else next(lines))
    except BlockedError as error:
        if not args.allow_blocked:
            raise
        warn(f"blocked: {error}")
        # The mode and scope were meant for the refresh, and say nothing about the old fixtures.
        suite = suite._replace(settings=suite.settings._replace(flagged=frozenset()))
    verdict = verdict_of(suite, args.base)
    evaluation = evaluation_of(verdict, args.strict)
    evaluate.write_reports(suite, evaluation)
    if verdict.reference.kind == NONE:
        if any(suite.reports.glob("diff.*")):
            say_cannot_tell(suite, absence_notice(suite))
        show(evaluate.text_of(suite, evaluation, args.verbose, f"There is {no_baseline()}"))
        return WORSE if evaluation.is_red else PASSED
    diff.write_reports(suite, diff.fresh(verdict))
    texts = [diff_text(account_of(verdict), verdict, wants_colour(), args.verbose, lines=_LINES_OF_A_PASS)]
    if evaluation.is_red and not verdict.objections:  # Only --strict minds a known failure.
        texts = [evaluate.text_of(suite, evaluation, args.verbose)]
    elif args.verbose:
        texts.append(evaluate.text_of(suite, evaluation, verbose=True))
    show("\n\n".join(texts))
    return WORSE if verdict.objections or evaluation.is_red else PASSED
