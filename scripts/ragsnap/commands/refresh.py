"""What the live verbs share: a missing extra is explained, and a blocked refresh goes on record."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from ragsnap.core.blocked import record_blocked
from ragsnap.core.errors import BlockedError, InputError
from ragsnap.core.files import shown
from ragsnap.core.suite import Suite

_LIGHT_PACKAGES = {"deepdiff", "jsonschema", "requests", "tqdm", "urllib3"}


@contextmanager
def needing_extra(suite: Suite) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = "http" if suite.settings["lookup.source"] != "milvus" and package in _LIGHT_PACKAGES else "live"
        raise InputError(
            f"This command needs the `{extra}` extra ({package} is not installed). Install ragsnap again from the same "
            f"place with it: pip install 'ragsnap[{extra}] @ <git URL or wheel>', or pip install '.[{extra}]' in a "
            "checkout. There, `make` installs it by itself."
        ) from None


@contextmanager
def refreshing(suite: Suite, args: Namespace) -> Iterator[None]:
    try:
        with needing_extra(suite):
            yield
    except BlockedError as error:
        tried = args.command_line
        later = ["ragsnap", "loop", *(flag for flag in tried[2:] if flag not in ("--allow-blocked", "--rebuild"))]
        record_blocked(
            suite, [shlex.join(tried)], str(error), f"{shlex.join(later)}\n(or `make loop`, or `make snapshot`)"
        )
        raise BlockedError(
            f"{error}\nFixtures and baseline are unchanged. See {shown(suite.blocked_record)}."
        ) from None
