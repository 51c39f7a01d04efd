"""A collection for one CI job, so that jobs can share a Milvus server and leave nothing on it."""

import re
import signal
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.progress import warn
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite

# A name has at most 255 characters, and a job, a trial and a seed each add to it.
_LONGEST_STEM = 200
# A job that is killed outright drops nothing. Its collection is taken for abandoned after this long.
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def own_collection(suite: Suite) -> Iterator[Suite]:
    """Gives the suite with a new collection name where it seeds a server, and drops all under that name at the end.

    Meanwhile SIGTERM acts as Ctrl-C does. Another process needs the name as `--set milvus.collection=`.
    """
    milvus = suite.settings.milvus
    if suite.settings.source != SEEDED or not milvus.is_server:
        yield suite
        return
    stem = f"{milvus.collection[:_LONGEST_STEM]}__job_"
    name = f"{stem}{int(time.time())}_{uuid.uuid4().hex[:8]}"
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        stack.callback(_drop, suite, stem, name)
        yield suite.overridden({"milvus.collection": name})


def _drop(suite: Suite, stem: str, name: str) -> None:
    """A failure here changes no verdict, and must not hide the job's own."""
    try:
        from ragsnap.engine.store.connection import connect
        from ragsnap.engine.store.own_collection import OwnCollection

        # A job that is being cancelled has only seconds left.
        with connect(suite.with_values({"remote.retries": min(suite.settings.remote.retries, 1)})) as milvus:
            names = milvus.call("list_collections")
            own = [each for each in names if each.startswith(name)]
            for each in own + [each for each in names if _is_abandoned(each, stem)]:
                OwnCollection(milvus, each).drop()
    except (BlockedError, InputError, ModuleNotFoundError) as error:
        warn(f"collections named {stem}* may be left on the server. A later job drops them after a day. {error}")


def _is_abandoned(name: str, stem: str) -> bool:
    started = re.match(rf"{re.escape(stem)}(\d+)_", name)
    return started is not None and int(started[1]) < time.time() - _ABANDONED_SECONDS
