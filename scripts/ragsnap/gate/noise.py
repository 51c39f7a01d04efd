"""Tells a change from noise, in the tries that lookup.repeats allows. docs/sources.md states the method."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple, TypeVar

from ragsnap.suite.recording.lock import Noise

Values = Sequence[float]
Try = TypeVar("Try")
# Chance alone moves a mean this many standard errors upwards about once in 4,000 recordings.
REAL = 3.5
# A smaller rise in the share of failing tries only gets its cases named as flaky.
MUCH_NOISIER = 0.05


class Shift(NamedTuple):
    """How a mean over cases moved, and by how many standard errors."""

    before: float
    after: float
    z: float

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def is_real(self) -> bool:
        return abs(self.z) >= REAL


class Noisier(NamedTuple):
    """An objection: single tries fall short of the fixtures much more than they did."""

    # Empty where the figures are shares of tries that fail. Otherwise they are what a passing try loses in this metric.
    metric: str
    before: float
    after: float


class Flaky(NamedTuple):
    case_id: str
    failed: int
    tries: int


def shift(pairs: Iterable[tuple[Values, Values]]) -> Shift:
    """Takes each case's values before and after, one for each try.

    The standard error is that of dealing each case's values out to the two sides at random, so a hard case and an easy
    one are never compared with each other.
    """
    means, variance = [], 0.0
    for before, after in pairs:
        if before and after:
            means.append((_mean(before), _mean(after)))
            both = [*before, *after]
            middle = _mean(both)
            spread = math.fsum((value - middle) ** 2 for value in both) / (len(both) - 1)
            variance += spread * (1 / len(before) + 1 / len(after))
    if not means:
        return Shift(0.0, 0.0, 0.0)
    old, new = map(_mean, zip(*means, strict=True))
    error = math.sqrt(variance) / len(means)
    return Shift(old, new, (new - old) / error if error > 1e-12 else 0.0)


def _mean(values: Values) -> float:
    return math.fsum(values) / len(values)


def shifts(before: Noise, after: Noise, case_ids: Iterable[str]) -> tuple[Shift, Shift]:
    """In the share of tries that fail, and in what the other tries lose against their fixtures."""
    rows = [(before.losses_of(case_id), after.losses_of(case_id)) for case_id in case_ids]
    failing = shift(([loss is None for loss in old], [loss is None for loss in new]) for old, new in rows)
    return failing, shift((of_passing(old), of_passing(new)) for old, new in rows)


def of_passing(losses: Sequence[float | None]) -> list[float]:
    return [loss for loss in losses if loss is not None]


def rise(failing: Shift, losing: Shift, metric: str, max_drop: float) -> Noisier | None:
    if failing.is_real and failing.size >= MUCH_NOISIER:
        return Noisier("", failing.before, failing.after)
    if losing.is_real and losing.size > max_drop:
        return Noisier(metric, losing.before, losing.after)
    return None


def flaky_cases(noise: Noise | None, case_ids: Container[str]) -> list[Flaky]:
    """Those that both passed and failed within one recording, the most often failing first."""
    rows = noise.flaky.items() if noise else ()
    found = [Flaky(case_id, row["failed"], row["tries"]) for case_id, row in rows if case_id in case_ids]
    return sorted(found, key=lambda each: -each.failed / each.tries)


def typical(tries: Sequence[Try], score: Callable[[Try], float], passed: Callable[[Try], bool]) -> Try:
    """The median of the tries that pass, if a quarter of them do. Otherwise that of those that fail."""
    passing = [each for each in tries if passed(each)]
    group = passing if 4 * len(passing) >= len(tries) else [each for each in tries if not passed(each)]
    return sorted(group, key=score)[len(group) // 2]
