"""seed: import the corpus into Milvus."""

from argparse import ArgumentParser, Namespace

from ragsnap.commands.refresh import refreshing
from ragsnap.core.console import say
from ragsnap.core.errors import PASSED, InputError
from ragsnap.core.settings import KB_SCOPE
from ragsnap.core.suite import Suite


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--rebuild", action="store_true", help="build the collection even if nothing changed")


def run(suite: Suite, args: Namespace) -> int:
    if suite.settings["lookup.source"] != "milvus":
        say(f'Nothing to seed: lookup.source is "{suite.settings["lookup.source"]}".')
        return PASSED
    if suite.settings["milvus.read-only"]:
        raise InputError("milvus.read-only is set, so seed changes nothing. Run `make snapshot` to search it as it is.")
    with refreshing(suite, args):
        from ragsnap.live.connection import connect
        from ragsnap.live.embedding import open_embedder
        from ragsnap.live.seeding import Seeder

        with connect(suite) as milvus, open_embedder(suite) as embedder:
            Seeder(suite, milvus, embedder).seed(suite.settings[KB_SCOPE], getattr(args, "rebuild", False))
    return PASSED
