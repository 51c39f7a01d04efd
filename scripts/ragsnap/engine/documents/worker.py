"""Converts binary files in a process of its own, so that no file can take the command down with it.

A few kilobytes of PDF or zipped XML can unfold into gigabytes. The worker is watched from outside, because a limit set
within it would not hold on macOS, and a library that is refused memory may go on with part of the text.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import BinaryIO

from ragsnap.base.limits import MEBIBYTE
from ragsnap.engine.documents.converted import Converted, UnreadableError, checked

MOST_MEMORY = 1024 * MEBIBYTE
MOST_SECONDS = 120
# Each is imported when the first file of its kind comes.
_READERS = {
    "pdf": "pdf.reader:read_pdf",
    "docx": "docx:read_docx",
    "pptx": "slides:read_pptx",
    "workbook": "workbooks:read_workbook",
}
_WATCH_SECONDS = 0.02
# SIGILL, SIGTRAP, SIGABRT, SIGBUS on Linux, SIGFPE, SIGBUS on macOS and SIGSEGV. Any other end came from outside.
_CRASHES = (-4, -5, -6, -7, -8, -10, -11)


class UnfinishedError(Exception):
    """The machine may be the cause, so the file must not be passed over. The message says what to do."""


class Worker:
    """Starts with the first file, and serves all the others."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._busy = threading.Lock()
        atexit.register(self.stop)

    def convert(self, kind: str, data: bytes) -> Converted:
        with self._busy, ThreadPoolExecutor(1) as thread:
            process = self._process = self._process or _start()
            try:
                reply = _watch(process, thread.submit(_ask, process, kind, data))
            except BaseException:
                self.stop()
                raise
            # What one file leaves behind must not count against the next.
            if _memory_of(process) > MOST_MEMORY // 4:
                self.stop()
        if isinstance(reply, MemoryError):
            raise _too_large()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _ask(process: subprocess.Popen[bytes], kind: str, data: bytes) -> Converted | Exception:
    assert process.stdin and process.stdout
    pickle.dump((kind, data), process.stdin)
    process.stdin.flush()
    reply: Converted | Exception = pickle.load(process.stdout)
    return reply


def _watch(process: subprocess.Popen[bytes], reply: Future[Converted | Exception]) -> Converted | Exception:
    deadline = time.monotonic() + MOST_SECONDS
    while not wait([reply], _WATCH_SECONDS).done:
        if _memory_of(process) > MOST_MEMORY:
            raise _too_large()
        if time.monotonic() > deadline:
            raise UnfinishedError(f"not read within {MOST_SECONDS} seconds. Split it, or name it in corpus.exclude.")
    try:
        return reply.result()
    except (EOFError, OSError, pickle.UnpicklingError):
        if process.wait() in _CRASHES:
            raise UnreadableError("it is damaged, and its reader crashed on it") from None
        raise UnfinishedError(
            f"the process that read it was ended (status {process.returncode}). "
            "Check that the machine has memory to spare, and run the command again."
        ) from None


def _memory_of(process: subprocess.Popen[bytes]) -> int:
    import psutil

    try:
        return psutil.Process(process.pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def _too_large() -> UnreadableError:
    return UnreadableError(f"it takes more than {MOST_MEMORY // MEBIBYTE:,} MiB of memory to read. Split it")


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    while True:
        kind, data = pickle.load(requests)
        reply: Converted | Exception
        try:
            reply = checked(kind, partial(resolve_name(f"{__package__}.readers.{_READERS[kind]}"), data))
        except (UnreadableError, MemoryError, ImportError) as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()


def _end_with(parent: int) -> None:
    """A command that is killed leaves nobody to watch the worker."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    # What a library prints must not get among the replies.
    own_output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _serve(sys.stdin.buffer, own_output)
