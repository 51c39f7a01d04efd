"""seed: import the corpus into Milvus."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from ragsnap.base.console import say
from ragsnap.base.errors import PASSED, InputError
from ragsnap.base.hints import command
from ragsnap.commands.refresh import refreshing
from ragsnap.suite.settings.rules import OWN, READ_ONLY
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.session import Session


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="build the collection even if nothing changed")


def run(suite: Suite, args: Namespace) -> int:
    if suite.settings.source in OWN:
        say(f'Nothing to seed: lookup.source is "{suite.settings.source}".')
        return PASSED
    if suite.settings.source == READ_ONLY:
        raise InputError(
            f"milvus.read-only is set, so seed changes nothing. Run `{command('snapshot')}` to search it as it is."
        )
    with refreshing(suite, args) as session:
        seed(suite, session, args.rebuild)
    return PASSED


def seed(suite: Suite, session: "Session", rebuild: bool = False) -> None:
    session.engine.seeder(suite).seed(suite.settings.retrieval.kb_scope, rebuild)
