"""Deadlines, retries and bounded concurrency for calls that may never return."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ragsnap.base.errors import BlockedError, ReachedError
from ragsnap.base.text import counted

Item = TypeVar("Item")
Value = TypeVar("Value")
_FIRST_BACKOFF, _LONGEST_BACKOFF, _LONGEST_PAUSE = 0.5, 8.0, 60


class TransientError(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: float = 0.0, may_last: float = 0.0) -> None:
        """A failure that `may_last` so many seconds, such as a rate limit, is retried for at least that long."""
        super().__init__(message)
        self.retry_after, self.may_last = retry_after, may_last


class CrashError(TransientError):
    """The service is up, and failed on this request."""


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
    """Pauses twice as long after each TransientError, or as long as it asks, unless the work was `abandoned`."""
    attempts, backoff, waited = 0, _FIRST_BACKOFF, 0.0
    while True:
        attempts += 1
        try:
            return attempt()
        except TransientError as error:
            failure = error
        pause = max(backoff, failure.retry_after)
        if round(pause) > _LONGEST_PAUSE:
            raise BlockedError(f"{service}: {failure}. It asks for a pause of {pause:.0f} s.")
        may_still_pass = retries > 0 and waited < failure.may_last
        if attempts > retries and not may_still_pass:
            kind = ReachedError if isinstance(failure, CrashError) else BlockedError
            raise kind(f"{service}: {failure} ({counted(attempts, 'attempt')}).")
        if (abandoned or threading.Event()).wait(pause):
            raise BlockedError(f"{service}: it was not asked again, since the work had ended.")
        backoff, waited = min(2 * backoff, _LONGEST_BACKOFF), waited + pause


def ordered_map(call: Callable[[Item], Value], items: Iterable[Item], workers: int) -> Generator[Value, None, None]:
    """Runs at most `workers` calls at once, and stops starting new ones at the first failure."""
    errors: list[BaseException] = []

    def guarded(item: Item) -> Value:
        if errors:
            raise errors[0]
        try:
            return call(item)
        except BaseException as error:
            errors.append(error)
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
