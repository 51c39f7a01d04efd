"""search: run one query through the suite's source."""

import json
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout, suppress
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.console import say, show
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import normalize
from ragsnap.commands.refresh import live_session
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.trace import DENSE
from ragsnap.suite.settings.declarations import KB_SCOPE
from ragsnap.suite.settings.rules import MILVUS
from ragsnap.suite.suite import Suite
from ragsnap.tools.trials.search_wording import Search, search_text

_WORDS_IN_ID, _LETTERS_IN_ID = 6, 48
_SUGGESTED_WINDOW = 3


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="QUERY", help="what to search for")
    parser.add_argument("--query", metavar="TEXT", help="the same, for a query that starts with a dash")
    parser.add_argument("--params", metavar="JSON", help="a case's `params`, for a lookup of your own")
    parser.add_argument("--json", action="store_true", help="print the lookup result alone")


def run(suite: Suite, args: Namespace) -> int:
    case = Case("search", _query(args), {}, params=_params(args.params), unlabelled=True)
    # What a seed or the team's own code prints must not end up in the JSON.
    with redirect_stdout(sys.stderr if args.json else sys.stdout), live_session(suite) as session:
        from ragsnap.engine.variants import is_on_trial

        retriever = session.retriever(suite, is_on_trial(suite))
        [lookup] = retriever.look_up([case])
        is_built_in = suite.settings.source in MILVUS
        floor = session.engine.pipeline(suite, is_on_trial(suite)).fusion.floor if is_built_in else None
    if args.json:
        show(json.dumps(lookup.result, indent=2))
        return PASSED
    retrieval, reader = suite.settings.retrieval, BlockReader(suite.settings.lookup)
    blocks = reader.read(lookup.result)
    stages = {ranking.stage: ranking.docs for ranking in lookup.stages}
    search = Search(
        case.query,
        retrieval.mode if retriever.takes_mode else "",
        retrieval.kb_scope,
        blocks,
        reader.raw_blocks(lookup.result),
        stages,
        _entry(suite, case, blocks.docs),
        shown(suite.golden),
        suite.golden.exists(),
        floor if stages.get(DENSE) and not blocks.docs else None,
    )
    say(search_text(search))
    return PASSED


def _query(args: Namespace) -> str:
    if args.words and args.query is not None:
        raise InputError("There are two queries. Give the query once, in quotes.")
    query: str = args.query or " ".join(args.words)
    if not query.strip():
        raise InputError(f"Give a query: `{command('search', QUERY='how do I get a refund?')}`.")
    return query


def _params(typed: str | None) -> dict[str, Any]:
    params = {} if typed is None else jsonio.parse(typed, "--params")
    if not isinstance(params, dict):
        raise InputError("""--params must be a JSON object, such as {"user": "guest"}.""")
    return params


def _entry(suite: Suite, case: Case, docs: list[str]) -> dict[str, Any]:
    """A case that this result passes."""
    entry: dict[str, Any] = {"caseId": _unused_id(suite, case.query), "query": case.query}
    entry |= {"expectedDocs": docs[:1], "maxRank": _SUGGESTED_WINDOW} if docs else {"expectFound": False}
    if KB_SCOPE in suite.settings.flagged and suite.settings.retrieval.kb_scope:
        entry["kbScope"] = suite.settings.retrieval.kb_scope
    return entry | ({"params": case.params} if case.params else {})


def _unused_id(suite: Suite, query: str) -> str:
    taken: set[str] = set()
    with suppress(InputError):  # A search needs no golden set.
        taken = {case.case_id for case in load_cases(suite.golden)}
    stem = "-".join(re.findall(r"[^\W_]+", normalize(query))[:_WORDS_IN_ID])[:_LETTERS_IN_ID] or "query"
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
