"""Deadlines, retries and bounded concurrency for calls that may never return."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NoReturn, TypeVar

import tenacity

from ragsnap.base.errors import BlockedError, ReachedError
from ragsnap.base.text import counted

Item = TypeVar("Item")
Value = TypeVar("Value")
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=8)
_LONGEST_PAUSE = 60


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
    try:
        return attempt()  # Setting up the retries takes longer than many a Python lookup.
    except TransientError as error:
        first_failure = [error]

    def next_attempt() -> Value:
        if first_failure:
            raise first_failure.pop()
        return attempt()

    def sleep(seconds: float) -> None:
        if (abandoned or threading.Event()).wait(seconds):
            raise BlockedError(f"{service}: it was not asked again, since the work had ended.")

    def is_last(state: tenacity.RetryCallState) -> bool:
        may_still_pass = retries > 0 and state.idle_for < _failure(state).may_last
        return _is_asked_too_much(state) or (state.attempt_number > retries and not may_still_pass)

    def give_up(state: tenacity.RetryCallState) -> NoReturn:
        if _is_asked_too_much(state):
            raise BlockedError(f"{service}: {_failure(state)}. It asks for a pause of {state.upcoming_sleep:.0f} s.")
        kind = ReachedError if isinstance(_failure(state), CrashError) else BlockedError
        raise kind(f"{service}: {_failure(state)} ({counted(state.attempt_number, 'attempt')}).")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        wait=lambda state: max(_BACKOFF(state), _failure(state).retry_after),
        sleep=sleep,
        stop=is_last,
        retry_error_callback=give_up,
    )
    return retrying(next_attempt)


def _failure(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientError)
    return error


def _is_asked_too_much(state: tenacity.RetryCallState) -> bool:
    return round(state.upcoming_sleep) > _LONGEST_PAUSE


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
