"""Drafted cases, and what came of a run of draft."""

from collections.abc import Mapping, Sequence
from enum import Enum, StrEnum
from typing import NamedTuple

from ragsnap.suite.cases.golden import EXTRACTED, GENERATED


class Kind(StrEnum):
    """Where a query came from."""

    QUESTION = "question"
    LINK = "link"
    DESCRIPTION = "description"
    CODE = "code"
    TASK = "task"
    STATEMENT = "statement"
    HEADING = "heading"
    TITLE = "title"
    WORDS = "words"
    MODEL = "model"


class Draft(NamedTuple):
    doc_id: str
    kind: Kind
    query: str
    keyword: str = ""
    # The headings of the section that it is about. Empty for the whole document.
    place: str = ""
    scope: str = ""
    # Other documents that are copies of this one, and so answer as well.
    copies: tuple[str, ...] = ()

    @property
    def docs(self) -> list[str]:
        return [self.doc_id, *self.copies]

    @property
    def origin(self) -> str:
        return GENERATED if self.kind is Kind.MODEL else EXTRACTED


class Flaw(Enum):
    """Why a model's reply made no case. The value says what the reply did."""

    REFUSED = "refused the passage, for its length or its content"
    CUT = "ended at the model's length limit, and will be asked for again"
    UNREADABLE = "held no question that could be read"
    COPIED = "copied the passage"
    NEEDS_PASSAGE = "meant nothing without the passage"
    NO_QUOTE = "had no quote that is in the passage"
    SHARED = "quoted text that other documents have too"
    REPEATED = "repeated a query"


class Drafting(NamedTuple):
    drafts: Sequence[Draft] = ()
    # The ids of the outdated drafts that were removed, and of those that now expect the page that their text went to.
    outdated: Sequence[str] = ()
    moved: Sequence[str] = ()
    # How many documents have text, and how many of those needed no draft.
    documents: int = 0
    covered: int = 0
    # The documents that still have no case: they gave none, the count did not reach them, or they are lists of links.
    gave_none: Sequence[str] = ()
    not_reached: Sequence[str] = ()
    navigation: Sequence[str] = ()
    flaws: Mapping[Flaw, int] = {}
    # How many of a model's replies came from an earlier run, and whether it failed too often to be asked further.
    reused: int = 0
    gave_up: bool = False
