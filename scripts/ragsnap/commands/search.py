"""search: run one query through the suite's source."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from ragsnap.base import jsonio
from ragsnap.base.console import say, show
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.hints import command
from ragsnap.commands.refresh import live_session
from ragsnap.engine.variants import as_ingested
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.search import search, search_text


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="QUERY", help="what to search for")
    parser.add_argument("--query", metavar="TEXT", help="the same, for a query that starts with a dash")
    parser.add_argument("--params", default="{}", metavar="JSON", help="a case's `params`, for a lookup of your own")
    parser.add_argument("--json", action="store_true", help="print the lookup result alone")


def run(suite: Suite, args: Namespace) -> int:
    if args.words and args.query is not None:
        raise InputError("There are two queries. Give the query once, in quotes.")
    query, params = args.query or " ".join(args.words), jsonio.parse(args.params, "--params")
    if not query.strip():
        raise InputError(f"Give a query: `{command('search', QUERY='how do I get a refund?')}`.")
    if not isinstance(params, dict):
        raise InputError("""--params must be a JSON object, such as {"user": "guest"}.""")
    # What a seed or the team's own code prints must not end up in the JSON.
    with redirect_stdout(sys.stderr if args.json else sys.stdout), live_session(as_ingested(suite)) as session:
        found = search(session, suite, Case("search", query, {}, params=params, unlabelled=True))
    if args.json:
        show(json.dumps(found.lookup.result, indent=2))
    else:
        say(search_text(suite, found))
    return PASSED
