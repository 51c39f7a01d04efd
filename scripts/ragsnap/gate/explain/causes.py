"""The causes of a failure. diagnosis.py finds them, and render/causes.py puts them into words."""

from collections.abc import Sequence
from typing import NamedTuple

from ragsnap.suite.recording.trace import Ranks


class LegRanks(NamedTuple):
    """Where the stages that search have a document."""

    ranks: Ranks
    depth: int
    # The stages of a team's own pipeline go by their own names.
    is_own: bool = False


class NotEmpty(NamedTuple):
    first: str
    # Whether the suite's source has a similarity floor that could be set, and the one that is.
    can_have_floor: bool
    floor: float | None = None


class Untraced(NamedTuple):
    doc: str
    recorded: int


class NotInCorpus(NamedTuple):
    doc: str
    nearest: str


class PageCut(NamedTuple):
    doc: str
    percent: int


class Renamed(NamedTuple):
    doc: str
    new_id: str


class PassedOver(NamedTuple):
    doc: str
    # One of the reasons in suite/corpus/files.py, or what the seed said.
    why: str


class OutOfScope(NamedTuple):
    doc: str
    scope: str


class UnderFloor(NamedTuple):
    doc: str
    legs: LegRanks


class CutByTopK(NamedTuple):
    doc: str
    rank: int
    legs: LegRanks
    # What was recorded.
    blocks: int
    docs: int


class BelowWindow(NamedTuple):
    doc: str
    rank: int
    legs: LegRanks | None
    window: int
    is_near: bool
    ahead: Sequence[str]
    # Those of `ahead` that were behind it in the baseline.
    overtakers: Sequence[str]
    # Where it is not among the recorded documents: how many there are.
    recorded: int | None = None


class Missed(NamedTuple):
    doc: str
    legs: LegRanks


class LostInFusion(NamedTuple):
    doc: str
    legs: LegRanks
    finders: Sequence[str]
    rank: int | None
    overtakers: Sequence[str] = ()


class LostInStage(NamedTuple):
    doc: str
    stage: str
    # At every stage up to that one.
    ranks: Ranks
    overtakers: Sequence[str] = ()
    # Otherwise the stage only stopped lifting it.
    is_pushed_down: bool = True


class KeywordBelowWindow(NamedTuple):
    keyword: str
    doc: str
    rank: int | None
    window: int


class KeywordUntraced(NamedTuple):
    keyword: str
    holders: Sequence[str]


class KeywordSplit(NamedTuple):
    keyword: str
    chunks: Sequence[str]


class KeywordGone(NamedTuple):
    keyword: str
    docs: Sequence[str]
    # For a new case, it may never have been there.
    was_there: bool


class KeywordDiffers(NamedTuple):
    keyword: str
    spelled: str


class KeywordNotReturned(NamedTuple):
    """The corpus has it in the right document, and the source's blocks do not."""

    keyword: str
    doc: str


class WrongPassage(NamedTuple):
    keyword: str
    chunks: Sequence[str]
    document_retrieved: bool


AbsenceCause = Untraced | NotInCorpus | PageCut | Renamed | PassedOver | OutOfScope
RankingCause = UnderFloor | CutByTopK | BelowWindow | Missed | LostInFusion | LostInStage
KeywordCause = (
    KeywordBelowWindow
    | KeywordUntraced
    | KeywordSplit
    | KeywordGone
    | KeywordDiffers
    | KeywordNotReturned
    | WrongPassage
)
Cause = NotEmpty | AbsenceCause | RankingCause | KeywordCause
