"""Milvus Lite, served on loopback from within this process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ragsnap.base.errors import BusyError, InputError
from ragsnap.base.files import shown
from ragsnap.engine.store.failures import REBUILD_ADVICE
from ragsnap.engine.store.lite_shortcuts import take_shortcuts
from ragsnap.suite.suite import Suite


@contextmanager
def embedded_server(suite: Suite) -> Iterator[str]:
    """Starts Lite directly: pymilvus would hide why it failed, and keep its lock after close()."""
    folder = suite.path_to(suite.settings.milvus.uri)
    if sys.platform == "win32":
        raise InputError("Milvus Lite is not installed on Windows. Set milvus.uri to a server, or use WSL.")
    if folder.suffix != ".db" or folder.is_file() or (suite.settings.milvus.read_only and not folder.exists()):
        raise InputError(
            f"milvus.uri {shown(folder)} is neither a server nor a Milvus Lite 3 database. "
            "Give http://host:port, or a folder whose name ends in .db."
        )
    from milvus_lite.adapter.grpc.server import start_server_in_thread
    from milvus_lite.exceptions import DataDirLockedError, MilvusLiteError

    take_shortcuts()
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.parent.name == ".ragsnap":
        (folder.parent / ".gitignore").write_text("*\n")
    try:
        server, database, port = start_server_in_thread(str(folder.absolute()), host="127.0.0.1")
    except DataDirLockedError:
        raise BusyError(
            f"another process is using the embedded database {shown(folder)}, and only one can at a time. "
            "Wait for it to finish, or give this run its own milvus.uri."
        ) from None
    except (MilvusLiteError, ValueError) as error:
        raise InputError(f"{shown(folder)}: cannot be opened ({error}). {REBUILD_ADVICE}") from None
    # Lite keeps millions of small objects in this process, and the collector would walk them over and over.
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        gc.set_threshold(*thresholds)
        server.stop(grace=0)
        database.close()
