"""Records the fixtures: fetch all, validate all, then write what changed."""

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache, partial
from typing import Any

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.schema import load_schema
from ragsnap.base.text import printable, shorten
from ragsnap.engine.documents.sketching import sketches_of
from ragsnap.engine.payloads import describe_change, same_but_for_noise, same_but_for_scores
from ragsnap.engine.repeats import PresentFixture, Repeater
from ragsnap.engine.session import Session
from ragsnap.engine.sources.ingest import named_inputs
from ragsnap.engine.sources.lookup import Lookup, scope_of
from ragsnap.engine.sources.own import OwnRetriever
from ragsnap.engine.sources.reply_log import ReplyLog
from ragsnap.gate.noise import Noisier
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.fixture_writer import (
    FixtureJson,
    Written,
    fixture_document,
    recorded_fixtures,
    same_request,
    try_tree,
    write_tree,
)
from ragsnap.suite.recording.lock import CODE, Lock, Noise, Parts, new_lock
from ragsnap.suite.recording.sketches import Sketches
from ragsnap.suite.recording.staleness import differences
from ragsnap.suite.recording.trace import Trace, trace_from, trace_json
from ragsnap.suite.recording.watch import watched_digests
from ragsnap.suite.settings.rules import MILVUS, Stage
from ragsnap.suite.suite import Suite

_CORPUS = Stage.DOCUMENTS.value


class Purpose(Enum):
    RECORD = auto()
    # Also writes fixtures in which only scores moved, and measures the noise anew.
    REWRITE = auto()
    # Writes nothing, and passes over scores and over traces that were made for other labels.
    CHECK = auto()


class Recorder:
    """One pass over the golden set: `ask`, then `finish`."""

    def __init__(
        self,
        suite: Suite,
        cases: Sequence[Case],
        session: Session,
        previous: Lock | None,
        purpose: Purpose,
        proved_sketches: Sketches | None = None,
    ) -> None:
        self._suite, self._cases, self._previous, self._purpose = suite, cases, previous, purpose
        lookup = suite.settings.lookup
        self._reader = BlockReader(lookup)
        # The lock has the index's version, so a new one alone rewrites no fixture.
        self._ignored = [*lookup.ignore, lookup.version.rpartition(".")[2]] if lookup.version else lookup.ignore
        # A slip in the corpus or in lookup.watch should show before the lookups.
        self.lock = new_lock(suite, _with_named_files({}, suite), cases, previous)
        self._sketches = sketches_of(suite, cases, previous, proved_sketches) if self.lock.documents else {}
        self._retriever = session.retriever(suite)
        self._lookups: dict[str, Lookup] = {}
        # The cases whose fixtures differ from the replies only by noise.
        self._kept: set[str] = set()
        self.log: ReplyLog | None = None
        # The parts of the lock that differ from the previous one's. None where there was none.
        self.changed_parts: set[str] | None = None
        # With no lookup.repeats, the cases that moved though no input did, and then answered otherwise again.
        self.unsteady: list[str] = []
        # For a check, how much noisier the source is than the lock says.
        self.understated: Noisier | None = None

    @property
    def seconds(self) -> Sequence[float]:
        """How long each call took. The built-in search makes none for a single query."""
        return self._retriever.seconds if isinstance(self._retriever, OwnRetriever) else ()

    def ask(self, resume: bool = False) -> None:
        suite, cases, retriever = self._suite, self._cases, self._retriever
        inputs = self.lock.inputs
        if isinstance(retriever, OwnRetriever):
            # A watched file that is edited from here on keeps its earlier digest, and so reads as stale.
            watched = watched_digests(suite, retriever.resolved.get(CODE, {}).get("own", ())) | inputs.get(CODE, {})
            inputs = inputs | {CODE: watched}
            if self._purpose is not Purpose.CHECK:
                log = ReplyLog(suite, inputs)
                if resume:
                    log.resume(cases)
                self.log = retriever.log = log
        self._lookups = dict(zip((case.case_id for case in cases), retriever.look_up(cases), strict=True))
        self.lock = new_lock(suite, _with_named_files(retriever.resolved, suite), cases, self._previous)
        self.lock = self.lock._replace(sketches=self._sketches)
        self.lock.inputs.get(CODE, {}).update(inputs.get(CODE, {}))
        if previous := self._previous:
            changed = differences(previous.inputs, self.lock.inputs) + differences(
                previous.resolved, self.lock.resolved
            )
            self.changed_parts = {difference.part for difference in changed}
        if suite.settings.lookup.repeats > 1:
            self._repeat()

    def finish(self) -> Written:
        documents = self._documents()
        # Paths that eval could not follow are refused before anything is written.
        for document in documents:
            self._reader.read(document["lookupResult"])
        if self._purpose is Purpose.CHECK:
            written = try_tree(self._suite, documents, self._stays)
        else:
            written = write_tree(self._suite, documents, self.lock, self._stays, self._validate)
        if self.log:
            self.log.discard()
        if self._suite.settings.lookup.repeats == 1 and self.changed_parts == set():
            self._look_for_noise(written)
        return written

    def change_line(self, old: FixtureJson, new: FixtureJson) -> str:
        return printable(shorten(f"{new['caseId']}: {describe_change(old, new, self._reader)}", 300))

    def _documents(self) -> list[FixtureJson]:
        retrieval, documents = self._suite.settings.retrieval, []
        for case in self._cases:
            lookup = self._lookups[case.case_id]
            documents.append(
                fixture_document(case, retrieval.mode, scope_of(case, retrieval), lookup.result, lookup.trace)
            )
        return documents

    def _repeat(self) -> None:
        olds = recorded_fixtures(self._suite, self._documents())
        first = [
            (case, self._lookups[case.case_id], self._recorded(old))
            for case, old in zip(self._cases, olds, strict=True)
        ]
        inputs_changed, is_rewrite = self.changed_parts != set(), self._purpose is Purpose.REWRITE
        repeater = Repeater(self._suite, self._retriever, first, self._ignored, inputs_changed)
        known = self._previous.noise if self._previous else None
        noise = repeater.run(known, anew=is_rewrite)
        self.lock = self.lock._replace(noise=noise)
        self.understated = repeater.rise_over(known or Noise(noise.tries, {}, {}), noise)
        is_lenient = self._purpose is Purpose.CHECK and any(tries.blocks_vary for tries in repeater.tries)
        for tries in repeater.tries:
            self._lookups[tries.case.case_id] = tries.choice()
            if (not is_rewrite and tries.keeps_fixture(inputs_changed)) or (is_lenient and tries.bears_out_fixture()):
                self._kept.add(tries.case.case_id)

    def _recorded(self, old: FixtureJson | None) -> PresentFixture | None:
        if old is None:
            return None
        noise = self._previous.noise if self._previous else None
        losses = noise.cases.get(old["caseId"], ()) if noise else ()
        try:
            return PresentFixture(self._reader.read(old["lookupResult"]), partial(self._is_recorded, old), losses)
        except InputError:
            return None

    def _look_for_noise(self, written: Written) -> None:
        """The fixtures are settled by now, so a call that fails here costs only a hint."""
        moved = set()
        for old, new in written.changed:
            recorded = self._recorded(old) if same_request(old, new) else None
            if recorded and recorded.blocks != self._reader.read(new["lookupResult"]):
                moved.add(new["caseId"])
        cases = [case for case in self._cases if case.case_id in moved]
        with suppress(BlockedError, InputError):
            for case, again in zip(cases, self._retriever.look_up(cases) if cases else (), strict=True):
                if self._reader.read(again.result) != self._reader.read(self._lookups[case.case_id].result):
                    self.unsteady.append(case.case_id)

    def _validate(self, document: FixtureJson) -> None:
        if error := next(_checker(self._suite.settings.source in MILVUS).iter_errors(document), None):
            name = f"fixture {printable(document['caseId'])}"
            raise InputError(f"The {name} breaks its schema at {error.json_path}: {shorten(error.message, 200)}")

    def _stays(self, old: FixtureJson, new: FixtureJson) -> bool:
        return new["caseId"] in self._kept or self._is_recorded(old, self._lookups[new["caseId"]])

    def _is_recorded(self, old: FixtureJson, lookup: Lookup) -> bool:
        is_check = self._purpose is Purpose.CHECK
        # Any edit to the corpus moves BM25's statistics, and so every score.
        only_corpus = self.changed_parts is not None and self.changed_parts <= {_CORPUS} and _CORPUS in self.lock.inputs
        keeps_scores = is_check or (only_corpus and self._purpose is Purpose.RECORD)
        same_result = same_but_for_scores if keeps_scores else same_but_for_noise
        same_trace = _agrees_with_trace if is_check else _is_same_trace
        for each in (lookup, *lookup.equivalents):
            if same_trace(old.get("trace"), each.trace) and same_result(
                old["lookupResult"], each.result, self._ignored
            ):
                # Whatever is ignored or counts as noise, it is never what eval reads.
                with suppress(InputError):
                    if self._reader.read(old["lookupResult"]) == self._reader.read(each.result):
                        return True
        return False


def _with_named_files(resolved: Parts, suite: Suite) -> Parts:
    own = sorted({*resolved.get(CODE, {}).get("own", ()), *named_inputs(suite)})
    return resolved | {CODE: {"own": own}} if own else resolved


def _is_same_trace(recorded: Any, trace: Trace | None) -> bool:
    return bool(recorded == (trace_json(trace) if trace else None))


def _agrees_with_trace(recorded: Any, trace: Trace | None) -> bool:
    """Labels may be edited with no new snapshot, so only the ranks that both traces have must agree."""
    old, new = trace_from(recorded).docs, trace.docs if trace else {}
    return all(old[doc].ranks == new[doc].ranks for doc in old.keys() & new.keys())


@cache
def _checker(from_milvus: bool) -> Any:
    import jsonschema  # It is slow to load, and most recordings write few fixtures or none.

    schema = load_schema("fixture")
    exact = {"trace": schema["$defs"]["trace"]}
    if from_milvus:
        exact["lookupResult"] = schema["$defs"]["milvusResult"]
    return jsonschema.Draft202012Validator(schema | {"properties": schema["properties"] | exact})
