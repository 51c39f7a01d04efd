"""Two trials of one golden set, side by side; and the outcome of tuning."""

import math
from itertools import takewhile
from typing import Any, NamedTuple

from ragsnap.engine.variants import Trial
from ragsnap.gate.diff.diff import metric_changes
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.explain.diagnosis import Diagnosis
from ragsnap.gate.score.evaluation import Result
from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.score.significance import MetricChange
from ragsnap.suite.recording.trace import Trace


class Fall(NamedTuple):
    """A relevant document that ranks lower than it did, and the stage that it fell in."""

    doc: str
    before: int
    after: int | None
    # Empty where the source names no stages.
    stage: str = ""
    # True for a stage that had lifted the document, and that the second trial lacks.
    stage_is_gone: bool = False


class Move(NamedTuple):
    before: Result
    after: Result
    delta: float
    # Why it fails, if it passed before.
    cause: Cause | None
    fall: Fall | None

    @property
    def swing(self) -> tuple[int, float]:
        """A case that starts or stops passing counts for more than any change of metric."""
        return self.after.passed - self.before.passed, round(self.delta, 9)


class Comparison(NamedTuple):
    first: Trial
    second: Trial
    metric: MetricChange | None
    metrics: list[MetricChange]
    # For the second trial, the greatest swing first.
    won: list[Move]
    lost: list[Move]

    @property
    def is_alike(self) -> bool:
        """Whether both trials rank the same documents for every case."""
        return all(old.docs == new.docs for old, new in zip(self.first.results, self.second.results, strict=True))


class Scored(NamedTuple):
    settings: dict[str, Any]
    mean: float


class Silenced(NamedTuple):
    """How many cases a floor leaves without their answer."""

    off_topic: int
    others: int


class Floor(NamedTuple):
    current: float | None
    # None where no floor silences an off-topic case and spares all others.
    value: float | None
    off_topic_cases: int
    now: Silenced
    chosen: Silenced
    # With each case under the floor that the other folds chose.
    held_out: Silenced
    # The case that keeps the floor from being higher.
    lowest_case: str
    lowest_similarity: float

    @property
    def is_gain(self) -> bool:
        return self.chosen.off_topic - self.chosen.others > self.now.off_topic - self.now.others


class Tuning(NamedTuple):
    # The current settings against those chosen without seeing the case.
    held_out: MetricChange
    folds: int
    candidates: int
    # What scores best on all cases, and the documents that it ranks for each case.
    best: Scored
    predicted: dict[str, list[str]]
    # The best of each combination of the values tried, or with none, of each kind of fusion.
    leaders: list[Scored]
    floor: Floor | None
    # What to put in ragsnap.toml.
    advised: dict[str, Any]

    @property
    def is_gain(self) -> bool:
        return self.held_out.delta > 0 and self.held_out.reliable


def compare_trials(first: Trial, second: Trial, scorer: Scorer, metric: str, diagnosis: Diagnosis) -> Comparison:
    at = scorer.names.index(metric)
    pairs = list(zip(first.results, second.results, strict=True))
    metrics = metric_changes(scorer.names, [(a.scores, b.scores) for a, b in pairs if a.scores and b.scores])
    moves = []
    for before, after in pairs:
        delta = after.scores[at] - before.scores[at] if before.scores and after.scores else 0.0
        is_broken = before.passed and not after.passed
        cause = diagnosis.main_cause(after, before.docs, before.stage_ranks()) if is_broken else None
        moves.append(Move(before, after, delta, cause, _fall(before, after)))
    won = sorted((move for move in moves if move.swing > (0, 0)), key=lambda move: move.swing, reverse=True)
    lost = sorted((move for move in moves if move.swing < (0, 0)), key=lambda move: move.swing)
    return Comparison(first, second, metrics[at] if metrics else None, metrics, won, lost)


def _fall(before: Result, after: Result) -> Fall | None:
    """That of the first relevant document that fell."""
    for old, doc in enumerate(before.docs, 1):
        new = after.docs.index(doc) + 1 if doc in after.docs else None
        if doc in before.case.relevant and (new is None or new > old):
            return Fall(doc, old, new, *_losing_stage(doc, before.trace, after.trace, old))
    return None


def _losing_stage(doc: str, before: Trace, after: Trace, final_before: int) -> tuple[str, bool]:
    if doc not in before.docs or doc not in after.docs:
        return "", False
    old, new = before.docs[doc].ranks, after.docs[doc].ranks

    def is_worse(stage: str) -> bool:
        """A stage that is new is held to the place that the document used to end in."""
        return (new[stage] or math.inf) > (old.get(stage, final_before) or math.inf)

    later = [stage for stage in new if stage not in after.legs]
    # A fall that a later stage made up for did no harm.
    lasting = list(takewhile(is_worse, reversed(later)))[::-1]
    if lasting and lasting != later:
        return lasting[0], False
    gone = [stage for stage in old if stage not in new and old[stage]]
    if not lasting and later:
        return next(((stage, True) for stage in reversed(gone) if stage not in before.legs), ("", False))
    suspects = [(stage, False) for stage in new if stage in after.legs and stage in old and is_worse(stage)]
    suspects += [(stage, True) for stage in gone if stage in before.legs]
    return next(iter(suspects + [(stage, False) for stage in lasting]), ("", False))
