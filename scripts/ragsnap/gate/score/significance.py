"""Student's paired t-test, in closed form so that every run gives the same figures."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ragsnap.gate.score.metrics import Scores

_TIE = 1e-12
# With fewer changed cases, not even all of them moving one way is unlikely (p < 0.05) by chance.
ENOUGH_CHANGES = 6


class MetricChange(NamedTuple):
    name: str
    before: float
    after: float
    delta: float
    wins: int
    losses: int
    ties: int
    interval: tuple[float, float] | None
    p_value: float | None

    @property
    def too_few(self) -> bool:
        return 0 < self.wins + self.losses < ENOUGH_CHANGES

    @property
    def reliable(self) -> bool:
        return not self.too_few and self.p_value is not None and self.p_value < 0.05


def metric_changes(names: Sequence[str], pairs: Sequence[tuple[Scores, Scores]]) -> list[MetricChange]:
    if not pairs:
        return []
    before, after = (zip(*side, strict=True) for side in zip(*pairs, strict=True))
    return [compare_paired(*column) for column in zip(names, before, after, strict=True)]


def compare_paired(name: str, before: Sequence[float], after: Sequence[float]) -> MetricChange:
    count = len(before)
    moves = [move for old, new in zip(before, after, strict=True) if not -_TIE < (move := new - old) < _TIE]
    wins, ties = sum(move > 0 for move in moves), count - len(moves)
    mean = math.fsum(moves) / count
    interval = p_value = None
    if count > 1:
        variance = (math.fsum([(move - mean) ** 2 for move in moves]) + ties * mean**2) / (count - 1)
        error = math.sqrt(variance / count)
        margin = _t_critical(count - 1) * error
        interval = (mean - margin, mean + margin)
        # Where all cases moved alike, t is undefined, and the exact sign test stands in.
        exact = _two_tails(mean / error, count - 1) if error > _TIE else min(1.0, 2.0 ** (1 - len(moves)))
        p_value = max(exact, 1e-300)
    means = (math.fsum(before) / count, math.fsum(after) / count)
    return MetricChange(name, *means, mean, wins, len(moves) - wins, ties, interval, p_value)


def _two_tails(t: float, freedom: int) -> float:
    """P(|T| > |t|), which is the regularized incomplete beta function I_x(freedom / 2, 1 / 2)."""
    a, b = freedom / 2, 0.5
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    if rest == 0:
        return 1.0
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log(rest))
    if x < (a + 1) / (a + b + 2):
        return front * _beta_fraction(a, b, x) / a
    return 1 - front * _beta_fraction(b, a, rest) / b


def _beta_fraction(a: float, b: float, x: float) -> float:
    """1 / (1 + d1 / (1 + d2 / ...)), the continued fraction of I_x(a, b), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, 10_000):
        m = index // 2
        term = x * (-(a + m) * (a + b + m) if index % 2 else m * (b - m)) / ((a + index - 1) * (a + index))
        lower = 1 / ((1 + term * lower) or 1e-300)
        upper = (1 + term / upper) or 1e-300
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return 1 / value


@cache
def _t_critical(freedom: int) -> float:
    """The t that leaves 5% in both tails. It lies between the normal limit and that of one degree."""
    low, high = 1.95, 12.8
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (middle, high) if _two_tails(middle, freedom) > 0.05 else (low, middle)
    return low
