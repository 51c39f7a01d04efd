"""Converts binary files in a process of its own, so that no file can take the command down with it.

A few kilobytes of PDF or zipped XML can unfold into gigabytes. The worker is watched from outside, because a limit set
within it would not hold on macOS, and a library that is refused memory may go on with part of the text.
"""

import atexit
import os
import pickle
import selectors
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name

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
_TOO_LARGE = "it takes more than {:,} MiB of memory to read. Split it"
_TOO_SLOW = "not read within {} seconds. Split it, or name it in corpus.exclude."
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
        with self._busy:
            process = self._process = self._process or _start()
            try:
                reply = _ask(process, kind, data)
            except BaseException:
                self.stop()
                raise
            # What one file leaves behind must not count against the next.
            if _memory_of(process) > MOST_MEMORY // 4:
                self.stop()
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
    deadline = time.monotonic() + MOST_SECONDS
    try:
        pickle.dump((kind, data), process.stdin)
        process.stdin.flush()
        with selectors.DefaultSelector() as replies:
            replies.register(process.stdout, selectors.EVENT_READ)
            while not replies.select(_WATCH_SECONDS):
                if _memory_of(process) > MOST_MEMORY:
                    raise UnreadableError(_TOO_LARGE.format(MOST_MEMORY // MEBIBYTE))
                if time.monotonic() > deadline:
                    raise UnfinishedError(_TOO_SLOW.format(MOST_SECONDS))
        reply: Converted | Exception = pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        if process.wait() in _CRASHES:
            raise UnreadableError("it is damaged, and its reader crashed on it") from None
        raise UnfinishedError(
            f"the process that read it was ended (status {process.returncode}). "
            "Check that the machine has memory to spare, and run the command again."
        ) from None
    return reply


def _memory_of(process: subprocess.Popen[bytes]) -> int:
    import psutil

    try:
        return psutil.Process(process.pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def _answer(kind: str, data: bytes) -> Converted | Exception:
    try:
        return checked(kind, partial(resolve_name(f"{__package__}.readers.{_READERS[kind]}"), data))
    except MemoryError:
        return UnreadableError(_TOO_LARGE.format(MOST_MEMORY // MEBIBYTE))
    except (UnreadableError, ImportError) as error:
        return error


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
    while True:
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), own_output)
        own_output.flush()
