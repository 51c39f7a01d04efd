"""A run: what each case got, and the inputs that made it. It knows of no baseline."""

import marshal
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.gate.score.checks import Failure, check
from ragsnap.gate.score.metrics import Scorer, Scores
from ragsnap.suite.baseline.reviewed import Gate, gate_of
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import Digests
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import Lock
from ragsnap.suite.recording.sketches import Sketches
from ragsnap.suite.recording.staleness import Difference
from ragsnap.suite.recording.trace import Ranks, Trace, trace_from
from ragsnap.suite.settings.declarations import Settings

_NOTHING: Mapping[str, str] = {}


class Result(NamedTuple):
    case: Case
    blocks: Blocks
    docs: list[str]
    scores: Scores | None
    failure: Failure | None
    # As the fixture has it, but packed. Most are never looked at, and unpacked they take much memory.
    packed_trace: bytes = marshal.dumps(None)
    # The documents whose blocks state another scope than the one that was asked for.
    strays: Sequence[str] = ()
    # The judge sets these. `case` is then what it is held to, and `written` is the case as the golden set has it.
    written: Case | None = None
    outdated: bool = False
    query_gone: bool = False

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def trace(self) -> Trace:
        return trace_from(marshal.loads(self.packed_trace))

    def stage_ranks(self) -> dict[str, Ranks]:
        """Each relevant document's rank at each stage."""
        traced = self.trace.docs
        return {doc: traced[doc].ranks for doc in sorted(self.case.relevant) if doc in traced}


class Run(NamedTuple):
    settings: Settings
    mode: str
    scope: str
    gate: Gate
    scorer: Scorer
    # By case id, in the golden set's order.
    results: Mapping[str, Result]
    lock: Lock | None
    # The corpus, where that is known, and why each other file of its folder is no document.
    documents: Digests = _NOTHING
    passed_over: Mapping[str, str] = _NOTHING
    # How the suite differs from what was recorded.
    stale: Sequence[Difference] = ()
    # Whether a blocked refresh is on record, and whether that was written for the suite as it is now.
    blocked: bool = False
    excused: bool = False
    # The files in cases/accept that are not read.
    other_accept_files: Sequence[str] = ()

    @property
    def is_stale(self) -> bool:
        return bool(self.stale) and not self.excused

    @property
    def sketches(self) -> Sketches:
        return self.lock.sketches if self.lock else {}

    @property
    def metric_at(self) -> int:
        """The place of the gate's metric among a case's scores."""
        return self.scorer.names.index(self.gate.metric)


def scorer_for(settings: Settings) -> Scorer:
    return Scorer([*settings.eval.metrics, settings.gate.metric])


def result_of(case: Case, blocks: Blocks, scorer: Scorer, recorded_trace: Any = None) -> Result:
    docs = blocks.docs
    scores, failure = scorer.score(docs, case.grades), check(case, blocks, docs)
    return Result(case, blocks, docs, scores, failure, marshal.dumps(recorded_trace))


def strays_among(raw_blocks: Iterable[Any], blocks: Blocks, scope: str) -> list[str]:
    """A block may state its scope itself, or in its metadata."""
    strays = []
    for doc, raw in zip(blocks.doc_ids, raw_blocks, strict=True):
        holders = [raw, raw.get("metadata")] if isinstance(raw, dict) else []
        stated = [each.get(key) for each in holders if isinstance(each, dict) for key in ("kbScope", "kb_scope")]
        if any(value and scope not in map(str, value if isinstance(value, list) else [value]) for value in stated):
            strays.append(doc)
    return strays


def run_of(settings: Settings, results: Iterable[Result], lock: Lock | None) -> Run:
    gate, retrieval = gate_of(settings), settings.retrieval
    if lock and lock.noise:  # The command line may have given the recording more tries than the file does.
        gate = gate._replace(repeats=max(gate.repeats, lock.noise.tries))
    by_id = {result.case.case_id: result for result in results}
    documents = lock.documents if lock else {}
    return Run(settings, retrieval.mode, retrieval.kb_scope, gate, scorer_for(settings), by_id, lock, documents)
