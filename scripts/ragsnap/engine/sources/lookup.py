"""What every source of lookups offers, and what it gives back."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import Parts
from ragsnap.suite.recording.trace import Trace
from ragsnap.suite.settings.declarations import RetrievalSettings


class Ranking(NamedTuple):
    """What one stage of a pipeline put out."""

    stage: str
    # The document of each block, best first.
    doc_ids: Sequence[str]
    # A leg searches for itself. Any other stage works on what came before it.
    is_leg: bool = False

    @property
    def docs(self) -> list[str]:
        return list(dict.fromkeys(self.doc_ids))


class Lookup(NamedTuple):
    result: Any
    # In pipeline order. A source that names no stages has none.
    stages: Sequence[Ranking] = ()
    trace: Trace | None = None
    # What another CPU might have recorded. A fixture that equals one of them is left as it is.
    equivalents: Sequence["Lookup"] = ()


class Retriever(Protocol):
    @property
    def resolved(self) -> Parts:
        """What the lock records, beyond the settings."""

    @property
    def untold(self) -> Sequence[str]:
        """Which of the search mode and top-k, by their settings' keys, the source has no place for."""

    def look_up(self, cases: Sequence[Case]) -> list[Lookup]: ...


def scope_of(case: Case, settings: RetrievalSettings) -> str:
    return case.scope or settings.kb_scope
