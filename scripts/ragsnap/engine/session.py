"""What the lookups of one command share. Connections, models and services are opened once, and closed at the end."""

import signal
import threading
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ragsnap.base import job_log
from ragsnap.base.errors import InputError
from ragsnap.base.secrets import remember_in
from ragsnap.engine.sources.ingest import ingest
from ragsnap.engine.sources.lookup import Retriever
from ragsnap.suite.recording.watch import has_ingest
from ragsnap.suite.settings.rules import HTTP, PYTHON, SEEDED
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.sources.built_in import Engine
    from ragsnap.engine.sources.python_lookup import PythonHost
    from ragsnap.engine.sources.service import Service


class Session:
    """Each source imports only what it needs, so that the `http` extra is enough for a team's own."""

    def __init__(self, keeps_legs: bool = False) -> None:
        """One that runs the same queries under many settings `keeps_legs`, so that it searches only once."""
        self._opened, self._keeps_legs = ExitStack(), keeps_legs
        self._ingested: dict[Path, object] = {}
        self._built: set[Path] = set()
        self._service: Service | None = None

    @cached_property
    def engine(self) -> "Engine":
        from ragsnap.engine.sources.built_in import Engine

        return Engine(self._opened, self._keeps_legs)

    @cached_property
    def _python(self) -> "PythonHost":
        from ragsnap.engine.sources.python_lookup import PythonHost

        self._opened.enter_context(job_log.capturing())
        return self._opened.enter_context(closing(PythonHost()))

    def seed(self, suite: Suite, rebuild: bool = False) -> None:
        """Brings ragsnap's own collection up to date, where the suite has one."""
        if suite.settings.source == SEEDED:
            self.engine.seeder(suite).seed(suite.settings.retrieval.kb_scope, rebuild)

    def ingest(self, suite: Suite, rebuild: bool = False) -> None:
        """Brings a team's own index up to date. To `rebuild` runs its command, unless this session has just done so."""
        is_new = suite.root in self._built and self._ingested[suite.root] == _ingest_inputs(suite)
        if ingest(suite, rebuild and not is_new):
            self._built.add(suite.root)
            if self._service:  # It may have the old index in memory.
                self._service.close()
        self._ingested[suite.root] = _ingest_inputs(suite)

    def retriever(self, suite: Suite) -> Retriever:
        """It never searches an index that is older than its inputs. Its first lookup starts any lookup.serve."""
        remember_in(suite.settings)
        if has_ingest(suite) and self._ingested.get(suite.root) != _ingest_inputs(suite):
            if suite.root in self._ingested:
                raise InputError(
                    "Another lookup.ingest or corpus cannot be tried, since that would replace your index. "
                    "If the ingest writes only inside the checkout, set lookup.local-index = true."
                )
            self.ingest(suite)
        if suite.settings.source == HTTP:
            from ragsnap.engine.sources.http_lookup import HttpRetriever
            from ragsnap.engine.sources.service import Service

            self._service = self._service or self._opened.enter_context(closing(Service()))
            return HttpRetriever(suite, self._service)
        if suite.settings.source == PYTHON:
            from ragsnap.engine.sources.python_lookup import PythonRetriever

            return PythonRetriever(suite, self._python)
        return self.engine.pipeline(suite, on_trial=False)

    def __enter__(self) -> "Session":
        """SIGTERM then unwinds the command as Ctrl-C does, so that what it started is stopped."""
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            self._opened.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._opened.__exit__(kind, error, traceback)


def _ingest_inputs(suite: Suite) -> object:
    """What a command's settings can change of them. The files stay as they are while it runs."""
    return list(suite.settings.lookup.ingest), suite.corpus
