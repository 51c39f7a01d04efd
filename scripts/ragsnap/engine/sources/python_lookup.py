"""Calls the team's own Python code: one thread, one event loop and one import for a whole command."""

import asyncio
import errno
import importlib
import inspect
import os
import re
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError

from ragsnap.base.errors import BlockedError, InputError, suggestion
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.job_log import SEE_LOG, log
from ragsnap.base.text import printable
from ragsnap.engine.net.waiting import TransientError, Worker, finishes, with_retries
from ragsnap.engine.sources.framework_results import ResultWriter
from ragsnap.engine.sources.lookup import Lookup, scope_of
from ragsnap.engine.sources.own import TOP_K, OwnRetriever
from ragsnap.engine.sources.python_target import RUN_KEYWORDS, Target
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording import watch
from ragsnap.suite.recording.lock import CODE, Parts
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.suite import Suite

_KEYWORDS = {SEARCH_MODE: "search_mode", TOP_K: "top_k", KB_SCOPE: "kb_scope"}
Value = TypeVar("Value")
# An import may load a model or build an index, so it gets so many timeouts.
_IMPORT_FACTOR = 15
_CLOSING_SECONDS, _WATCH_SECONDS = 0.5, 0.05
_OUTAGE_NAME = re.compile("Connect|Timeout|Unavailable|URLError|RateLimit|NetworkError|RemoteProtocolError|gaierror")
_GRPC_OUTAGES = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED")
# Unavailable, too many requests, and rate limited.
_MILVUS_OUTAGES = (2, 4, 8)


def name_of(suite: Suite) -> str:
    return f"lookup.function {suite.settings.lookup.function}"


class PythonHost:
    """The import and every call run in turn on one thread, so the code need not be thread-safe."""

    def __init__(self) -> None:
        self._worker, self._loop = Worker(), asyncio.new_event_loop()
        self._worker.submit(partial(asyncio.set_event_loop, self._loop))
        self._imported: dict[str, Target] = {}
        # The code may change the current folder, from which ragsnap finds the suite's files.
        self._their_folder = os.getcwd()
        # When the call under way must have returned, and what to say if it has not.
        self._deadline: tuple[float, str] | None = None
        # Says that nobody waits any more for the work under way.
        self._abandoned = threading.Event()

    def close(self) -> None:
        self._worker.submit(self._loop.close)
        # A thread that is alive at exit keeps the code's objects, and files that it left open would not be written.
        self._worker.retire(_CLOSING_SECONDS)

    def imported(self, suite: Suite) -> Target:
        function = suite.settings.lookup.function
        if function not in self._imported:
            importing = partial(_import, suite, suite.root.absolute())
            try:
                self._imported[function] = self.supervise(
                    partial(self.run, suite, importing, "on import", _IMPORT_FACTOR)
                )
            except InputError as error:
                if watch.has_ingest(suite):
                    error.args = (f"{error}\nIf the index is missing, run `{command('seed', '--rebuild')}`.",)
                raise
        return self._imported[function]

    def supervise(self, work: Callable[[], Value]) -> Value:
        """Does `work` on the code's thread, and gives up on it once a call that it makes is overdue.

        A whole recording is one piece of work, since a change of thread for each query costs more than many a lookup.
        """
        abandoned, our_folder = threading.Event(), os.getcwd()

        def start() -> Value:
            self._abandoned = abandoned
            return work()

        running = self._worker.submit(start)
        try:
            while not finishes(running, _WATCH_SECONDS):
                if (deadline := self._deadline) and time.monotonic() > deadline[0]:
                    raise BlockedError(deadline[1])
        finally:
            abandoned.set()
            os.chdir(our_folder)
        return running.result()

    def run(self, suite: Suite, call: Callable[[], Value], during: str, timeouts: int = 1) -> Value:
        """One call of the team's code, with retries. Only for use within `supervise`."""
        name, seconds = name_of(suite), suite.settings.remote.timeout * timeouts
        overdue = f"{name} did not return within {seconds:g} s (remote.timeout) {during}."

        def attempt() -> Value:
            if self._abandoned.is_set():
                raise BlockedError(overdue)
            our_folder = os.getcwd()
            self._deadline = time.monotonic() + seconds, overdue
            try:
                os.chdir(self._their_folder)
                return call()
            except BaseException as error:
                raise _explained(error, name, during) from None
            finally:
                self._deadline, self._their_folder = None, os.getcwd()
                os.chdir(our_folder)

        return with_retries(attempt, suite.settings.remote.retries, name, self._abandoned)

    def finished(self, returned: Any) -> Any:
        """What async code gives in the end. Only for use within `run`."""
        if isinstance(returned, AsyncIterator):
            returned = _collected(returned)
        return self._loop.run_until_complete(returned) if inspect.isawaitable(returned) else returned


class PythonRetriever(OwnRetriever):
    def __init__(self, suite: Suite, host: PythonHost) -> None:
        super().__init__(suite, workers=1)
        self._host, self._name, self._writer = host, name_of(suite), ResultWriter(suite)
        if "remote.concurrency" in suite.settings.given_keys() and suite.settings.remote.concurrency > 1:
            self._warn_once("remote.concurrency does nothing for a Python lookup, whose calls run one at a time.")
        self._target = host.imported(suite)

    def _lacks(self, key: str) -> str:
        return "" if self._target.takes(_KEYWORDS[key]) else f"{self._name} has no place for `{_KEYWORDS[key]}`"

    def look_up(self, cases: Sequence[Case]) -> list[Lookup]:
        return self._host.supervise(partial(super().look_up, cases))

    @property
    def resolved(self) -> Parts:
        own = watch.own_files(self._suite, self._target.files)
        return super().resolved | ({CODE: {"own": own}} if own else {})

    @contextmanager
    def _caller(self, cases: Sequence[Case]) -> Iterator[Callable[[Case], Any]]:
        suite, host, options = self._suite, self._host, self._settings.lookup.options
        for option in options:
            self._check_keyword(option, self._target.takes_option(option), "lookup.options")
        keywords = {case.case_id: self._keywords(case) for case in cases}
        function = host.run(suite, partial(self._target.with_options, options), "on taking lookup.options")
        # Labels decide how ids are written, so a later call for a few cases must not write them otherwise.
        self._writer.learn_labels(cases)

        def reply_for(case: Case) -> Any:
            return self._writer.result_of(host.finished(function(case.query, keywords[case.case_id])))

        yield lambda case: host.run(suite, partial(reply_for, case), f"for case {printable(case.case_id)}")
        for remark in self._writer.remarks():
            self._warn_once(remark)

    def _keywords(self, case: Case) -> dict[str, Any]:
        retrieval, target, whose = self._settings.retrieval, self._target, f"case {printable(case.case_id)}"
        for name in case.params:
            self._check_keyword(name, target.takes(name), f"the params of {whose}")
        run = {"search_mode": retrieval.mode, "top_k": retrieval.top_k, "kb_scope": scope_of(case, retrieval) or None}
        keywords = {name: value for name, value in run.items() if target.takes(name)} | dict(case.params)
        for name in target.required():
            if name not in keywords and name not in self._settings.lookup.options:
                raise InputError(
                    f"{self._name} needs `{name}`, which {whose} does not give. Put it in lookup.options or in the "
                    f"case's params, or give it a default. ragsnap itself passes the query, {', '.join(RUN_KEYWORDS)}."
                )
        return keywords

    def _check_keyword(self, name: str, has_place: bool, where: str) -> None:
        if name in (*RUN_KEYWORDS, self._target.query_name) and (has_place or name == self._target.query_name):
            raise InputError(f"`{name}` cannot be in {where}, since ragsnap passes it to {self._name}. Take it out.")
        if not has_place:
            raise InputError(
                f"{self._name} has no place for `{printable(name)}`, which is in {where}."
                f"{suggestion(name, self._target.names)} Name a function with that parameter, or take it out."
            )


async def _collected(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _import(suite: Suite, root: Path) -> Target:
    module_name, _, attribute = suite.settings.lookup.function.partition(":")
    if not module_name or not attribute:
        raise InputError('lookup.function must be "module:name". Set it in ragsnap.toml.')
    # As under `python -m`, the current folder can be imported from, after the suite's.
    sys.path[:0] = [path for path in (str(root), "") if path not in sys.path]
    return Target(importlib.import_module(module_name), attribute, name_of(suite))


def _explained(error: BaseException, name: str, during: str) -> Exception:
    if isinstance(error, InputError):
        return error
    kind, place = type(error).__name__, _place(error)
    log(f"{kind}: {error}")
    if any(map(_is_outage, (error, error.__cause__))):
        return TransientError(f"{kind} {during}, with its message in the log")
    advice = "\nIt is imported from the suite's folder or the current one, by the Python that runs ragsnap."
    return InputError(
        f"{name} raised {kind} {during}{place}. {SEE_LOG}{advice if isinstance(error, ImportError) else ''}"
    )


def _is_outage(error: BaseException | None) -> bool:
    """Each HTTP and database client has classes of its own, but their names and codes are much alike."""
    if error is None or "insufficient_quota" in str(error):  # That comes as a 429, but no wait ends it.
        return False
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if (status := _http_status(error)) is not None:
        return status >= 500 or status in (408, 425, 429)
    if "MilvusException" in kinds and getattr(error, "code", None) in _MILVUS_OUTAGES:
        return True
    if "RpcError" in kinds and callable(code := getattr(error, "code", None)):
        return getattr(code(), "name", "") in _GRPC_OUTAGES
    if isinstance(error, OSError) and error.errno in (errno.ENETUNREACH, errno.ENETDOWN, errno.EHOSTUNREACH):
        return True
    return any(map(_OUTAGE_NAME.search, kinds))


def _http_status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's.
        found = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        found = [getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "status")]
    if isinstance(error, HTTPError) or type(error).__module__.startswith("google."):
        found.append(getattr(error, "code", None))
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)


def _place(error: BaseException) -> str:
    """The team's own line says more than one deep in a library."""
    ours, standard = str(Path(__file__).parents[2]), sysconfig.get_path("stdlib")
    frames = traceback.extract_tb(error.__traceback__)
    outside = [each for each in frames if "importlib" not in each.filename and not each.filename.startswith(ours)]
    theirs = [each for each in outside if "-packages" not in each.filename and not each.filename.startswith(standard)]
    if not outside:
        return ""
    frame = (theirs or outside)[-1]
    return f" at {shown(frame.filename)}, line {frame.lineno}"
