"""What the live verbs share: a missing extra is explained, and a blocked refresh goes on record."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ragsnap.base.errors import BlockedError, BusyError, InputError
from ragsnap.base.files import shown
from ragsnap.base.hints import install_command
from ragsnap.suite.recording.blocked import record_blocked
from ragsnap.suite.settings.rules import OWN
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.session import Session

_LIGHT_PACKAGES = {"deepdiff", "jsonschema", "markdown_it", "platformdirs", "requests", "tenacity", "tqdm", "urllib3"}
_NOT_FOR_LATER = ("--allow-blocked", "--rebuild", "--resume", "--rewrite")
_TORCH_PACKAGES = {"sentence_transformers", "torch", "transformers"}


@contextmanager
def needing_extra(suite: Suite) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = "http" if suite.settings.source in OWN and package in _LIGHT_PACKAGES else "live"
        if package in _TORCH_PACKAGES:
            extra = "torch"
        raise InputError(
            f"This command needs the `{extra}` extra ({package} is not installed). {_how_to_install(extra)}"
        ) from None


def _how_to_install(extra: str) -> str:
    if exact := install_command(extra):
        return f"Add it with: {exact}"
    in_checkout = (
        "in a checkout: .venv/bin/pip install -r requirements/torch.txt"
        if extra == "torch"
        else f"pip install '.[{extra}]' in a checkout. There, `make` installs it by itself."
    )
    return (
        "Install ragsnap again from the same place with it: "
        f"pip install 'ragsnap[{extra}] @ <git URL or wheel>', or {in_checkout}"
    )


@contextmanager
def live_session(suite: Suite, keeps_legs: bool = False, rebuild: bool = False) -> Iterator["Session"]:
    """A team's own index is brought up to date first, so that no trial is ever taken for the real state."""
    with needing_extra(suite):
        from ragsnap.engine.session import Session

        with Session(keeps_legs) as session:
            session.ingest(suite, rebuild)
            yield session


@contextmanager
def refreshing(suite: Suite, args: Namespace) -> Iterator[None]:
    try:
        yield
    except BusyError:
        raise
    except BlockedError as error:
        tried = args.command_line
        later = ["ragsnap", "loop", *(flag for flag in tried[2:] if flag not in _NOT_FOR_LATER)]
        record_blocked(suite, [shlex.join(tried)], str(error), f"{shlex.join(later)}")
        raise BlockedError(
            f"{error}\nFixtures and baseline are unchanged. See {shown(suite.blocked_record)}."
        ) from None
