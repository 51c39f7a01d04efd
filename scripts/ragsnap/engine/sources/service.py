"""Starts lookup.serve, the team's own service, waits until it is ready, and stops it."""

import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests

from ragsnap.base.atomic import exclusive
from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.job_log import SEE_LOG
from ragsnap.base.secrets import bare_address
from ragsnap.engine.net.http import NO_PROXIES
from ragsnap.engine.sources.processes import TeamProcess
from ragsnap.suite.suite import Suite

PORT = "{port}"
_POLL_SECONDS = 0.02


class Service:
    """One runs at a time. Settings that name another command or address take its place."""

    def __init__(self) -> None:
        self._opened = ExitStack()
        self._started_for: object = None
        self._process: TeamProcess | None = None
        self._port = 0

    def close(self) -> None:
        self._process = None
        self._opened.close()

    @contextmanager
    def running(self, suite: Suite) -> Iterator[str]:
        """Gives lookup.url with its port filled in."""
        lookup = suite.settings.lookup
        # Copies of the checkout cannot share a fixed port, so they take turns at it.
        takes_turns = PORT not in lookup.url and suite.settings.runs_apart
        needs = (suite.root, suite.corpus, list(lookup.serve), lookup.url.split("/")[:3])
        try:
            if self._process is None or self._started_for != needs:
                self.close()
                self._start(suite, takes_turns)
                self._started_for = needs
            yield self._filled(lookup.url)
        except BlockedError as error:
            # A service that ragsnap started and that died is the checkout's fault, and no outage.
            if self._process and (self._process.ending() or not _accepts(self._filled(lookup.url))):
                ending = self._process.ending() or "stopped listening"
                self.close()
                raise InputError(f"lookup.serve {ending} while it was being asked. {SEE_LOG}\n{error}") from None
            raise
        finally:
            if takes_turns:
                self.close()

    def _filled(self, url: str) -> str:
        return url.replace(PORT, str(self._port))

    def _start(self, suite: Suite, takes_turns: bool) -> None:
        lookup = suite.settings.lookup
        self._port = _free_port()
        bare_address(self._filled(lookup.url), "lookup.url")
        self._port = _host_and_port(self._filled(lookup.url))[1]
        if takes_turns:
            self._opened.enter_context(exclusive(Path(tempfile.gettempdir(), f"ragsnap-port-{self._port}")))
        for setting, url in (("lookup.url", lookup.url), ("lookup.ready", lookup.ready or lookup.url)):
            address = bare_address(self._filled(url), setting)
            if _accepts(address):
                raise InputError(
                    f"Something already answers at {address} ({setting}), and it may not be this checkout's code. "
                    f"Stop it, or write {PORT} for the port, and ragsnap picks a free one for lookup.serve."
                )
        process = TeamProcess(suite, "lookup.serve", self._port)
        self._opened.callback(process.stop)
        if problem := self._wait_until_ready(suite, process):
            self.close()
            raise InputError(f"lookup.serve {problem} {SEE_LOG}")
        self._process = process

    def _wait_until_ready(self, suite: Suite, process: TeamProcess) -> str:
        """Returns what went wrong, if anything did."""
        lookup = suite.settings.lookup
        url, ready = self._filled(lookup.url), self._filled(lookup.ready)
        deadline = time.monotonic() + lookup.start_timeout
        while (left := deadline - time.monotonic()) > 0:
            is_ready = _accepts(url) and (not ready or _answers_well(ready, left))
            if ending := process.ending():
                return f"{ending} before it was ready. It must keep running in the foreground."
            if is_ready:
                return ""
            time.sleep(_POLL_SECONDS)
        lack = f"nothing listens at {bare_address(url, 'lookup.url')}. It gets its port as {PORT} and in PORT"
        if ready and _accepts(url):
            lack = f"{bare_address(ready, 'lookup.ready')} (lookup.ready) did not answer with a status below 400"
        return f"was not ready within {lookup.start_timeout:g} s (lookup.start-timeout): {lack}."


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
    return port


def _host_and_port(url: str) -> tuple[str | None, int]:
    parts = urlsplit(url)
    return parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]


def _accepts(url: str) -> bool:
    with suppress(OSError), socket.create_connection(_host_and_port(url), timeout=2):
        return True
    return False


def _answers_well(url: str, seconds: float) -> bool:
    with suppress(requests.RequestException):
        return requests.get(url, timeout=seconds, allow_redirects=False, proxies=dict(NO_PROXIES)).ok
    return False
