"""What the judge found a case to have lost, and what it takes to restore that."""

from collections.abc import Container, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from ragsnap.engine.variants import median_try
from ragsnap.gate.rules import ROUNDING
from ragsnap.gate.verdict import Change, Kind, Verdict
from ragsnap.suite.cases.decisions import CHANGED, OF_PASSAGES, OF_RESULTS, OUTDATED, SHRUNK
from ragsnap.tools.blame.changes import InputChange

# Case id -> what the judge says of each of its tries in one trial, the best first.
Outcomes = Mapping[str, Sequence[Change]]
# By itself, each of these is an everyday thing. It counts where the verdict speaks of it.
_EVERYDAY = {SHRUNK: Kind.SHRUNK, OUTDATED: Kind.MANY_OUTDATED, CHANGED: Kind.MANY_CHANGED}


class Need(Enum):
    # Each of the causes restores the case by itself; or only all together do.
    ANY = "any"
    ALL = "all"
    # The causes restore it together, and there were no trials left to narrow them down.
    AT_MOST = "atMost"
    UNEXPLAINED = "unexplained"


class Loss(NamedTuple):
    """A noisy case is lost only if its best try is, and restored only if half of its tries are."""

    change: Change
    # The kinds of outcome that a trial must take away.
    kinds: Sequence[str]
    causes: Sequence[InputChange] = ()
    need: Need = Need.UNEXPLAINED
    # Below 0 for a fall that nothing restores: the causes then answer only for how much deeper it is than this.
    least_fall: float = 0.0

    @property
    def case_id(self) -> str:
        return self.change.case_id

    @property
    def only_fell(self) -> bool:
        return not self.kinds and not self.change.is_failing

    def scores_as_before(self, tries: Sequence[Change]) -> bool:
        return median_try(tries).undecided_delta > self.least_fall - ROUNDING

    def is_restored_by(self, tries: Sequence[Change] | None) -> bool:
        """A case that broke must pass again, and one that only fell must score as it did."""
        if not tries:
            return False
        if self.change.is_failing:
            return not median_try(tries).is_failing
        return self.scores_as_before(tries) if self.only_fell else not median_try(tries).is_undecided(self.kinds)


def docs_of(change: Change) -> Sequence[str]:
    return change.new.docs if change.new else ()


def is_noisy(tries: Sequence[Change]) -> bool:
    return any(docs_of(each) != docs_of(tries[0]) for each in tries)


def is_relabelled(change: Change) -> bool:
    return bool(change.old and change.old.case.expectations() != change.case.expectations())


def severity(change: Change) -> tuple[bool, float, int]:
    return change.is_failing, -round(change.delta, 9), len(change.undecided)


def losses_of(verdict: Verdict, now: Outcomes, watched: Container[str]) -> Iterator[Loss]:
    """For the `watched` cases, everyday things count too. A draft that follows an edit counts only where it is red."""
    told = {(finding.kind, name) for finding in (*verdict.objections, *verdict.warnings) for name in finding.cases}
    for name, (change, *_) in now.items():
        if (change.slipped or change.is_newly_outdated) and name not in verdict.due:
            continue
        kinds = [term.kind for term in change.undecided if term.kind in OF_RESULTS]
        kinds = [kind for kind in kinds if kind not in _EVERYDAY or (_EVERYDAY[kind], name) in told or name in watched]
        gravest = [kind for kind in kinds if kind in OF_PASSAGES] or [kind for kind in kinds if kind in _EVERYDAY]
        if change.is_failing or gravest or change.undecided_delta < -ROUNDING:
            yield Loss(change, gravest)
