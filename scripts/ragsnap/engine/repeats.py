"""Asks a noisy source again, up to lookup.repeats times, and chooses the reply that each fixture holds.

Asking until a reply is good would hide a pipeline that is often bad. So the noise is measured too, from tries whose
number does not depend on how they turn out, and the gate holds that against the baseline's.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from ragsnap.engine.payloads import same_but_for_noise
from ragsnap.engine.sources.lookup import Lookup, Retriever
from ragsnap.gate.noise import MUCH_NOISIER, Noisier, of_passing, rise, shifts, typical
from ragsnap.gate.run import result_of
from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.score.overlap import TOP, rank_biased_overlap
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.lock import Noise
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.suite import Suite

# Every case is asked this often. These tries are a fair sample, since no result decides whether they are made.
_SAMPLE = 2
# Where the sample is this many standard errors from the noise on record, the noise is measured again.
_DOUBT = 2.0
# A run of tries that all score below or above the fixture is put down to luck if it is at least this likely.
_LUCK = 0.001
# Once so many cases are named as flaky, one more is no reason to rewrite the lock.
_MANY_FLAKY = 10


class Merit(NamedTuple):
    """What the gate sees of a reply."""

    passed: bool
    # How many documents and keywords are missing.
    lacking: int
    score: float


class Reply(NamedTuple):
    lookup: Lookup
    blocks: Blocks
    merit: Merit


class PresentFixture(NamedTuple):
    """A case's present fixture."""

    blocks: Blocks
    # Whether a lookup would leave it as it is, with no allowance for noise.
    is_same: Callable[[Lookup], bool]
    # Its row of the noise in the lock.
    losses: Sequence[float | None]


class Tries:
    """The replies for one case, beside its fixture."""

    def __init__(
        self, case: Case, settings: Settings, ignored: Sequence[str], first: Lookup, recorded: PresentFixture | None
    ) -> None:
        self.case, self._ignored, self._recorded = case, ignored, recorded
        self._gate, self._reader = settings.gate, BlockReader(settings.lookup)
        self._scorer = Scorer([settings.gate.metric])
        self._top = (recorded.blocks if recorded else self._reader.read(first.result)).docs[:TOP]
        self.old = self._merit_of(recorded.blocks) if recorded else None
        self.replies: list[Reply] = []
        self.add(first)

    def add(self, lookup: Lookup) -> None:
        blocks = self._reader.read(lookup.result)
        self.replies.append(Reply(lookup, blocks, self._merit_of(blocks)))

    def _merit_of(self, blocks: Blocks) -> Merit:
        """An unlabelled case can only change, which counts as failing where gate.max-changed limits that."""
        if self.case.unlabelled:
            return Merit(self._gate.max_changed is None or blocks.docs[:TOP] == self._top, 0, 0.0)
        result = result_of(self.case, blocks, self._scorer)
        lacking = len(result.failure.missing_docs) + len(result.failure.missing_keywords) if result.failure else 0
        return Merit(result.passed, lacking, result.scores[0] if result.scores else 0.0)

    @property
    def failed(self) -> int:
        return sum(not reply.merit.passed for reply in self.replies)

    @property
    def blocks_vary(self) -> bool:
        return any(reply.blocks != self.replies[0].blocks for reply in self.replies)

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failed < len(self.replies) and not self.case.unlabelled

    def _like_fixture(self) -> Reply | None:
        """The reply nearest to the fixture's merit, if that is within the replies' own spread."""
        old = self.old
        if old is None or (not old.passed and 2 * self.failed <= len(self.replies)):
            return None
        alike = [reply for reply in self.replies if (reply.merit.passed, reply.merit.lacking) == old[:2]]
        if not alike:
            return None
        scores = [reply.merit.score for reply in alike]
        nearest = min(alike, key=lambda reply: abs(reply.merit.score - old.score))
        is_near = abs(nearest.merit.score - old.score) <= max(scores) - min(scores)
        return nearest if is_near or self._is_luck() else None

    def _is_luck(self) -> bool:
        """Whether every passing try is on one side of the fixture, where many tries on record were too."""
        if not (self.old and self._recorded and 0 < len(self._recorded.losses) <= len(self.replies)):
            return False
        now, past = of_passing(self.losses(self.old)), of_passing(self._recorded.losses)
        if not now:
            return False
        as_far = sum(0 < min(now) <= loss or loss <= max(now) < 0 for loss in past)
        return as_far > 0 and ((as_far + 1) / (len(past) + 2)) ** len(now) >= _LUCK

    @property
    def is_steady(self) -> bool:
        """Whether noise explains all that the gate would see of a change."""
        return self._like_fixture() is not None

    @property
    def merit(self) -> Merit:
        """That of the reply to record."""
        if chosen := self._like_fixture():
            return chosen.merit
        passing = [reply for reply in self.replies if reply.merit.passed]
        # Only a case that fails every try is newly failing.
        replies = passing if passing and self.old and self.old.passed else self.replies
        return typical(replies, lambda reply: reply.merit.score, lambda reply: reply.merit.passed).merit

    def choice(self) -> Lookup:
        """Of the replies with that merit the most usual, so that it would also be a fair one under other labels."""
        merit, rankings = self.merit, [reply.blocks.docs[:TOP] for reply in self.replies]
        alike = [reply for reply in self.replies if reply.merit == merit]

        def agreement(reply: Reply) -> float:
            return sum(rank_biased_overlap(reply.blocks.docs[:TOP], other) for other in rankings)

        return max(alike, key=agreement).lookup if self.blocks_vary else alike[0].lookup

    def keeps_fixture(self, inputs_changed: bool) -> bool:
        """Whether the fixture could be one more of these replies."""
        if self._recorded is None or not self.is_steady:
            return False
        if any(self._recorded.is_same(reply.lookup) for reply in self.replies):
            return True
        # Noise may bring in any block, but after an edit a fixture must not keep text that may be gone.
        if not self._saw_again(self._recorded.blocks, all_blocks=inputs_changed):
            return False
        if self._is_luck():
            return True
        first = self.replies[0].lookup.result
        if all(same_but_for_noise(first, reply.lookup.result, self._ignored) for reply in self.replies):
            return False
        if not self.blocks_vary:
            return self._recorded.blocks == self.replies[0].blocks
        places = zip(*(_pairs(reply.blocks) for reply in self.replies), strict=False)
        agreed = [place[0] for place in takewhile(lambda place: len(set(place)) == 1, places)]
        return _pairs(self._recorded.blocks)[: len(agreed)] == agreed

    def bears_out_fixture(self) -> bool:
        """All that a check can ask of a noisy source: that some try gives the gate what the fixture does."""
        if self._recorded is None or all(reply.merit != self.old for reply in self.replies):
            return False
        return self._saw_again(self._recorded.blocks, all_blocks=False)

    def _saw_again(self, blocks: Blocks, all_blocks: bool) -> bool:
        """Whether the tries had all these blocks, or else the first relevant one."""
        needed = _pairs(blocks)
        if not all_blocks:
            needed = [(doc, text) for doc, text in needed if doc in self.case.relevant][:1]
        return {pair for reply in self.replies for pair in _pairs(reply.blocks)}.issuperset(needed)

    def losses(self, fixture: Merit) -> list[float | None]:
        return [
            round(fixture.score - each.merit.score, 3) + 0.0 if each.merit.passed else None for each in self.replies
        ]


def _pairs(blocks: Blocks) -> list[tuple[str, str]]:
    return list(zip(blocks.doc_ids, blocks.contents, strict=True))


class Repeater:
    """The further tries of one recording. Afterwards each of `tries` has its choice, and `noise` is for the lock."""

    def __init__(
        self,
        suite: Suite,
        retriever: Retriever,
        first: Sequence[tuple[Case, Lookup, PresentFixture | None]],
        ignored: Sequence[str],
        inputs_changed: bool,
    ) -> None:
        self._retriever, self._repeats, self._changed = retriever, suite.settings.lookup.repeats, inputs_changed
        self._gate = suite.settings.gate
        self.tries = [Tries(case, suite.settings, ignored, lookup, recorded) for case, lookup, recorded in first]

    def run(self, known: Noise | None, anew: bool) -> Noise:
        """`known` is the lock's. Unless the noise is measured `anew`, it stands while the tries bear it out."""
        if known and known.tries != self._repeats:
            anew = anew or bool(known.cases)
        known = known or Noise(self._repeats, {}, {})
        self._ask_again(self.tries)
        while self._ask_again(each for each in self.tries if self._is_open(each, known)):
            pass
        steady = self._steady_ids()
        sample = Noise(_SAMPLE, {case_id: row[:_SAMPLE] for case_id, row in self._rows().items()}, {})
        has_doubt = anew or self._is_doubtful(known, sample, steady)
        if has_doubt:
            while self._ask_again(self.tries):
                pass
            steady = self._steady_ids()
        measured = Noise(self._repeats, self._rows(), self._flaky())
        rows = {case_id: row for case_id, row in measured.cases.items() if case_id not in steady}
        rows |= {case_id: row for case_id, row in known.cases.items() if case_id in steady}
        carried = Noise(self._repeats, dict(sorted(rows.items())), self._still_flaky(known))
        if has_doubt and (anew or any(move.is_real for move in shifts(carried, measured, steady))):
            return measured
        return carried

    def rise_over(self, before: Noise, after: Noise) -> Noisier | None:
        compared = (each.case.case_id for each in self.tries if each.merit.passed)
        return rise(*shifts(before, after, compared), self._gate.metric, self._gate.max_drop)

    def _ask_again(self, wanted: Iterable[Tries]) -> bool:
        """Returns False if none of them has a try left."""
        asked = [each for each in wanted if len(each.replies) < self._repeats]
        if asked:
            for each, lookup in zip(asked, self._retriever.look_up([each.case for each in asked]), strict=True):
                each.add(lookup)
        return bool(asked)

    def _is_open(self, tries: Tries, known: Noise) -> bool:
        """Whether another try could change the fixture, or whether the case is named as flaky."""
        is_named = tries.case.case_id in known.flaky
        if tries.old is None or not tries.is_steady:
            return True
        if not tries.old.passed and (tries.is_flaky or known.flaky):  # It may have been mended, or just unlucky.
            return True
        if tries.is_flaky != is_named and (tries.is_flaky or self._changed):
            return True
        return not (tries.keeps_fixture(self._changed) or (self._changed and tries.merit == tries.old))

    def _steady_ids(self) -> set[str]:
        return {each.case.case_id for each in self.tries if each.is_steady and each.merit.passed}

    def _rows(self) -> dict[str, list[float | None]]:
        rows = {}
        for each in self.tries:
            fixture = each.old if each.old and each.keeps_fixture(self._changed) else each.merit
            if fixture.passed and any(loss != 0 for loss in each.losses(fixture)):
                rows[each.case.case_id] = each.losses(fixture)
        return dict(sorted(rows.items()))

    def _flaky(self) -> dict[str, Mapping[str, int]]:
        flaky = sorted((each for each in self.tries if each.is_flaky), key=lambda each: each.case.case_id)
        return {each.case.case_id: {"failed": each.failed, "tries": len(each.replies)} for each in flaky}

    def _still_flaky(self, known: Noise) -> dict[str, Mapping[str, int]]:
        """While no input changes, a case stays named though it had a good run, so that the lock stays as it is."""
        seen = self._flaky()
        if self._changed:
            return seen
        named = {}
        for each in self.tries:
            case_id = each.case.case_id
            is_news = len(known.flaky) < _MANY_FLAKY or not each.is_steady or 4 * each.failed > 3 * len(each.replies)
            if case_id in known.flaky and each.is_steady:
                named[case_id] = known.flaky[case_id]
            elif each.is_flaky and is_news:
                named[case_id] = seen[case_id]
        return dict(sorted(named.items()))

    def _is_doubtful(self, known: Noise, sample: Noise, steady: set[str]) -> bool:
        limits = (MUCH_NOISIER, self._gate.max_drop)
        moves = zip(shifts(known, sample, steady), limits, strict=True)
        return any(abs(move.z) >= _DOUBT and abs(move.size) >= limit / 2 for move, limit in moves)
