"""seed: import the corpus into Milvus, or run the team's own ingest."""

from argparse import ArgumentParser, Namespace

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.hints import command
from ragsnap.commands.refresh import live_session, refreshing
from ragsnap.suite.recording.watch import has_ingest
from ragsnap.suite.settings.rules import READ_ONLY
from ragsnap.suite.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="build the index even if nothing changed")


def run(suite: Suite, args: Namespace) -> int:
    if has_ingest(suite):
        from ragsnap.engine.sources.ingest import ingest

        has_run = ingest(suite, args.rebuild)
        say("The index is built." if has_run else "The index is up to date: nothing changed since lookup.ingest ran.")
    elif suite.settings.can_rebuild:
        with refreshing(suite, args), live_session(suite) as session:
            session.seed(suite, args.rebuild)
    elif suite.settings.source == READ_ONLY:
        raise InputError(
            f"milvus.read-only is set, so seed changes nothing. Run `{command('snapshot')}` to search it as it is."
        )
    else:
        say(f'Nothing to seed: lookup.source is "{suite.settings.source}", and lookup.ingest is not set.')
    return PASSED
