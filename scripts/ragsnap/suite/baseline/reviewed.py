"""The baseline: the results that were last reviewed, and all that was accepted on the way."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import PATH_SETTINGS
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.recording.sketches import Sketches
from ragsnap.suite.recording.trace import Ranks
from ragsnap.suite.settings.declarations import Settings

LOCK_CHECK = "lock"
_NOTHING: Mapping[str, Any] = {}


class Gate(NamedTuple):
    metric: str
    max_drop: float
    # Where eval looks inside a lookup result. Pointing it at a longer list would widen every window.
    paths: dict[str, str]
    max_tag_drop: float | None = None
    max_changed: float | None = None
    drafts_follow_edits: bool = False
    repeats: int = 1
    version: str = ""
    max_drift: float = 0.03


class Lacks(NamedTuple):
    """What a failing case lacked that its ranking does not show. All else it met, and still guards."""

    keywords: Sequence[str] = ()
    # Its relevant documents that the corpus did not have.
    docs: Sequence[str] = ()


class Answer(NamedTuple):
    """The passage that answered a case, as the digests that a sketch has of its sentences."""

    doc: str
    runs: Sequence[str]


class BaselineCase(NamedTuple):
    # What it is held to. `written` is the case as the golden set had it, where that lagged behind a move or an edit.
    case: Case
    passed: bool
    docs: list[str]
    written: Case | None = None
    # Each relevant document's rank at each stage.
    ranks: Mapping[str, Ranks] = _NOTHING
    answer: Answer | None = None
    # The mean length of its passages. None where it got none, or where that was not kept.
    length: int | None = None
    # A kind of fault in its passages -> the documents that showed it.
    faults: Mapping[str, Sequence[str]] = _NOTHING
    # Why it failed, in words.
    reason: str = ""
    lacks: Lacks = Lacks()
    # For a case below its window that passed once, or whose rank was accepted: the rank that it must keep.
    held_rank: int = 0
    # For a case that fails because its loss was accepted: the reason, which may be empty.
    accepted: str | None = None
    # A draft from whose page an edit took a keyword, or so much of its query that the page need not be found.
    outdated: bool = False
    query_gone: bool = False
    # It was accepted by name, so it is newer than the baseline's lock, and has the sizes of its own pages.
    accepted_alone: bool = False
    page_words: Mapping[str, int] = _NOTHING
    # False for a case that a merge base has, with no results that can be trusted. It must pass.
    is_recorded: bool = True


class Returned(NamedTuple):
    """What a query gets: the mean blocks and characters, and the most blocks."""

    blocks: float
    characters: float
    most_blocks: int


class Acceptance(NamedTuple):
    """The decisions that were given one reason."""

    note: str
    # In the words that were shown then.
    weakenings: Sequence[str] = ()
    # Case id -> the case before and after. A removed case has no after.
    cases: Mapping[str, tuple[Case, Case | None]] = _NOTHING
    gate: tuple[Gate, Gate] | None = None
    # The checks that were switched off: LOCK_CHECK, a watched file, or a case's standing as a person's.
    lifted: Sequence[str] = ()
    # The ids of the cases that got worse.
    losses: Sequence[str] = ()
    # Case id -> an accept line's bracket, for a removal or an easing that only the merge base can show.
    outcomes: Mapping[str, str] = _NOTHING


class LastChange(NamedTuple):
    note: str = ""
    # Kind -> what changed, for reviewers to read.
    changes: Mapping[str, Sequence[str]] = _NOTHING


class Baseline(NamedTuple):
    mode: str
    scope: str
    # The labelled cases and the unlabelled.
    entries: Mapping[str, BaselineCase]
    gate: Gate
    lock: Lock | None
    accepted: Sequence[Acceptance] = ()
    last_change: LastChange = LastChange()
    # How far the gate's metric has fallen through losses that nobody decided on.
    drift: float = 0.0
    returned: Returned | None = None
    # The pages that earlier baselines had, and that a team's own index might return again.
    deleted: Sequence[str] = ()

    @property
    def sketches(self) -> Sketches:
        return self.lock.sketches if self.lock else {}


def gate_of(settings: Settings) -> Gate:
    gate, lookup = settings.gate, settings.lookup
    return Gate(
        gate.metric,
        gate.max_drop,
        {key: settings.value(key) for key in PATH_SETTINGS},
        gate.max_tag_drop,
        gate.max_changed,
        gate.drafts_follow_edits,
        lookup.repeats,
        lookup.version if settings.reads("lookup.version") else "",
        gate.max_drift,
    )
