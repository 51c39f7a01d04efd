"""What the gate objects to, and what it warns of. render/findings.py puts these into words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ragsnap.gate.diff.noise import Noisier
from ragsnap.gate.score.evaluation import Blocked, FlakyCases, Stale


class ManyOutdated(NamedTuple):
    """One edit removed the words of so many drafts that it is no rewording."""

    outdated: int
    drafts: int


class NewlyFailing(NamedTuple):
    cases: int


class AddedFailing(NamedTuple):
    cases: int


class MetricFell(NamedTuple):
    metric: str
    drop: float
    limit: float
    # The whole held, but not the cases that people wrote.
    without_drafts: bool = False


class Weakened(NamedTuple):
    weakenings: int


class Unexplained(NamedTuple):
    """Weakenings since the base that no note covers."""

    weakenings: int
    ref: str


class TagFell(NamedTuple):
    tag: str
    metric: str
    before: float
    after: float
    cases: int
    # None where it is only a warning.
    limit: float | None


class TooManyChanged(NamedTuple):
    changed: int
    compared: int
    limit: float


Objection = (
    NewlyFailing
    | AddedFailing
    | MetricFell
    | Weakened
    | Unexplained
    | TagFell
    | TooManyChanged
    | ManyOutdated
    | Noisier
)


class UnsavedGain(NamedTuple):
    metric: str
    gain: float


class Drift(NamedTuple):
    """Losses that were each accepted, and that add up."""

    metric: str
    lost: float
    limit: float
    grew: bool


class MoreText(NamedTuple):
    before: float
    after: float


class OverTopK(NamedTuple):
    cases: int
    most: int
    top_k: int
    grew: bool


class Uncovered(NamedTuple):
    """Documents that came or went, and that no case expects."""

    added: Sequence[str]
    removed: Sequence[str]


class IrrelevantFirst(NamedTuple):
    """A document that was graded 0 newly ranks first."""

    # Case id -> that document.
    docs: Mapping[str, str]


class Slipped(NamedTuple):
    """Drafts that an edit of the documents pushed below their window, and that are still retrieved."""

    case_ids: Sequence[str]


class NotAcceptFiles(NamedTuple):
    names: Sequence[str]


class Merging(NamedTuple):
    """The baseline is in conflict, and the results were held against both of its sides."""


Notice = (
    Blocked
    | Stale
    | UnsavedGain
    | TagFell
    | Drift
    | MoreText
    | OverTopK
    | Merging
    | Uncovered
    | IrrelevantFirst
    | Slipped
    | FlakyCases
    | NotAcceptFiles
)
