"""What the lookups of one command share. Connections and models are opened once, and closed at the end."""

from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ragsnap.base.secrets import remember_in
from ragsnap.engine.sources.lookup import Retriever
from ragsnap.suite.settings.rules import HTTP, PYTHON
from ragsnap.suite.suite import Suite

if TYPE_CHECKING:
    from ragsnap.engine.sources.built_in import Engine
    from ragsnap.engine.sources.python_host import PythonHost


class Session:
    """Each source imports only what it needs, so that the `http` extra is enough for a team's own."""

    def __init__(self, keeps_legs: bool = False) -> None:
        """One that runs the same queries under many settings `keeps_legs`, so that it searches only once."""
        self._opened, self._keeps_legs = ExitStack(), keeps_legs

    @cached_property
    def engine(self) -> "Engine":
        from ragsnap.engine.sources.built_in import Engine

        return Engine(self._opened, self._keeps_legs)

    @cached_property
    def _python(self) -> "PythonHost":
        from ragsnap.engine.sources.python_host import PythonHost

        return self._opened.enter_context(closing(PythonHost()))

    def retriever(self, suite: Suite, on_trial: bool = False) -> Retriever:
        """Settings or documents that are `on_trial` never replace the seeded collection."""
        remember_in(suite.settings)
        if suite.settings.source == HTTP:
            from ragsnap.engine.sources.http_lookup import HttpRetriever

            return HttpRetriever(suite)
        if suite.settings.source == PYTHON:
            from ragsnap.engine.sources.python_lookup import PythonRetriever

            return PythonRetriever(suite, self._python)
        return self.engine.pipeline(suite, on_trial)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._opened.__exit__(kind, error, traceback)
