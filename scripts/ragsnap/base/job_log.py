"""What a team's own code prints, raises or answers with an error. It goes to standard error alone, masked.

Reports and comments publish ragsnap's messages, so a message never quotes any of it, and points here instead.
"""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from typing import IO, TextIO

from ragsnap.base import secrets
from ragsnap.base.console import complain, own_streams, stream_of
from ragsnap.base.text import shorten

SEE_LOG = "What it said is in the log (standard error)."
_LONGEST_LINE = 1000
# Written after all else, so that the writer can tell when the log has caught up.
_LAST = b"\0ragsnap"
_caught_up = threading.Event()


def log(text: str) -> None:
    secrets.remember_environment()  # Each time, since a team's code may have read a .env file.
    # It is masked before it is cut, so that no half of a secret is left.
    if lines := list(filter(str.strip, secrets.redact(text).splitlines())):
        # The bar keeps a line from being read as a command by a CI service.
        complain("\n".join(f"  | {shorten(line.rstrip(), _LONGEST_LINE)}" for line in lines))


def relay(pipe: IO[bytes]) -> threading.Thread:
    """Logs whole lines as they come. The thread ends once every writer has closed the pipe."""

    def read() -> None:
        rest = b""
        with pipe:
            while piece := os.read(pipe.fileno(), 65536):
                lines, _, rest = (rest + piece.replace(b"\r", b"\n")).rpartition(b"\n")
                log(lines.replace(_LAST, b"").decode(errors="replace"))
                if _LAST in lines:
                    _caught_up.set()
        log(rest.decode(errors="replace"))

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader


@contextmanager
def capturing() -> Iterator[None]:
    """For a team's code in this process: logs all that it, its libraries and its child processes print."""
    if own_streams:  # It is under way already.
        yield
        return
    with ExitStack() as undo:
        own_streams.update(stdout=_set_aside(sys.stdout, undo), stderr=_set_aside(sys.stderr, undo))
        undo.callback(own_streams.clear)
        undo.callback(_catch_up)
        for descriptor in (1, 2):
            real = os.dup(descriptor)
            undo.callback(os.close, real)
            undo.callback(os.dup2, real, descriptor)
            os.dup2(_pipe(), descriptor)
        undo.callback(_flush_compiled_code)
        undo.callback(_flush, sys.__stdout__)
        undo.callback(_flush, undo.enter_context(redirect_stdout(_new_stream())))
        undo.callback(_flush, undo.enter_context(redirect_stderr(_new_stream())))
        # Exit handlers run last to first, so this one comes before the code's own.
        undo.callback(atexit.register, _capture_the_rest)
        yield


def terminal() -> TextIO:
    """Where a progress bar of ragsnap's own is drawn."""
    return stream_of("stderr")


def _set_aside(stream: TextIO, undo: ExitStack) -> TextIO:
    """A stream to the same place, which stays so when the standard descriptors are led elsewhere."""
    _flush(stream)
    with suppress(OSError, ValueError):  # One in memory has no descriptor.
        if stream.fileno() in (1, 2):
            twin = os.fdopen(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors="backslashreplace")
            return undo.enter_context(twin)
    return stream


@cache
def _pipe() -> int:
    """It is never closed, since a logger keeps the stream that it first saw."""
    reading, writing = os.pipe()
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # Compiled code may print much without letting the reading thread run.
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 2**20)
    relay(os.fdopen(reading, "rb"))
    atexit.register(_catch_up)
    return writing


def _new_stream() -> TextIO:
    return open(_pipe(), "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


def _flush(stream: TextIO | None) -> None:
    with suppress(OSError, ValueError):
        if stream:
            stream.flush()


def _flush_compiled_code() -> None:
    """C keeps a buffer of its own, which would otherwise reach the real output at exit."""
    if sys.platform != "win32":
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _catch_up() -> None:
    _caught_up.clear()
    os.write(_pipe(), _LAST + b"\n")
    _caught_up.wait(5)


def _capture_the_rest() -> None:
    own_streams.setdefault("stderr", sys.stderr)
    sys.stdout = sys.stderr = _new_stream()
