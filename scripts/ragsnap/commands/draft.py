"""draft: add drafted cases to the golden set, and create the suite if need be."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ragsnap.base import limits
from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.commands.refresh import needing_extra
from ragsnap.suite.suite import Suite
from ragsnap.tools.draft.wording import drafting_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="the documents, for a suite that has none yet")
    parser.add_argument(
        "--count", type=int, metavar="N", help="how many cases to add (default: enough for every document, up to 200)"
    )


def run(suite: Suite, args: Namespace) -> int:
    if args.count is not None and not 1 <= args.count <= limits.CASES:
        raise InputError(f"--count is {args.count}. Give a number from 1 to {limits.CASES:,}.")
    model, address = suite.settings.draft.model, suite.settings.draft.base_url
    if bool(model) != bool(address):
        raise InputError(
            f"draft.{'base-url' if model else 'model'} is not set. To draft with a chat model, set both draft.model "
            "and draft.base-url, such as http://localhost:8000/v1. To draft with none, set neither."
        )
    with needing_extra(suite):
        from ragsnap.tools.draft.new_suite import with_corpus
        from ragsnap.tools.draft.run import draft_cases

        suite, has_written = with_corpus(suite, args.corpus)
        if has_written:
            say(f"Wrote {shown(suite.settings_file)}, with the corpus at {suite.settings.corpus.path}.")
        drafting = draft_cases(suite, args.count, say)
    text = drafting_text(drafting, shown(suite.golden), suite.baseline.exists())
    if not drafting.drafts and (drafting.gave_up or not suite.golden.exists()):
        raise InputError(text)
    say(text)
    return PASSED
