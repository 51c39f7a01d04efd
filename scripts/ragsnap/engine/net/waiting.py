"""Deadlines, retries and bounded concurrency for calls that may never return."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ragsnap.base.errors import BlockedError
from ragsnap.base.text import counted

Item = TypeVar("Item")
Value = TypeVar("Value")
LONGEST_RETRY_AFTER = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0


class TransientError(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: float = 0.0, may_last: float = 0.0) -> None:
        """A failure that `may_last` so many seconds, such as a rate limit, is retried for at least that long."""
        super().__init__(message)
        self.retry_after, self.may_last = retry_after, may_last


class Worker:
    """One thread that runs calls in turn. Unlike an executor's, it cannot keep the process alive."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, call: Callable[[], Value]) -> Future[Value]:
        future: Future[Value] = Future()
        self._calls.put((call, future))
        return future

    def retire(self, seconds: float = 0) -> None:
        """Waits at most `seconds` for the thread to end."""
        self._calls.put(None)
        self._thread.join(seconds)

    def _serve(self) -> None:
        while job := self._calls.get():
            call, future = job
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


def in_background(call: Callable[[], Value]) -> Future[Value]:
    worker = Worker()
    future = worker.submit(call)
    worker.retire()
    return future


def finishes(future: Future[Any], seconds: float) -> bool:
    return bool(wait([future], seconds).done)


def with_retries(
    attempt: Callable[[], Value], retries: int, service: str, abandoned: threading.Event | None = None
) -> Value:
    """Pauses twice as long after each TransientError, unless the caller has `abandoned` the work."""
    abandoned = abandoned or threading.Event()
    tried, waited = 0, 0.0
    while True:
        try:
            return attempt()
        except TransientError as error:
            pause = max(error.retry_after, min(_FIRST_PAUSE * 2**tried, _LONGEST_PAUSE))
            tried += 1
            if round(pause) > LONGEST_RETRY_AFTER:
                raise BlockedError(f"{service}: {error}. It asks for a pause of {pause:.0f} s.") from None
            may_retry = tried <= retries or (retries > 0 and waited < error.may_last)
            if not may_retry or abandoned.wait(pause):
                raise BlockedError(f"{service}: {error} ({counted(tried, 'attempt')}).") from None
            waited += pause


def ordered_map(call: Callable[[Item], Value], items: Iterable[Item], workers: int) -> Generator[Value, None, None]:
    """Runs at most `workers` calls at once, and stops starting new ones at the first failure."""
    failed = threading.Event()
    errors: list[BaseException] = []

    def guarded(item: Item) -> Value:
        if failed.is_set():
            raise errors[0]
        try:
            return call(item)
        except BaseException as error:
            errors.append(error)
            failed.set()
            raise

    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(guarded, item))
            if len(pending) >= 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
