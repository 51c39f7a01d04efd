"""Runs the golden queries with some changes undone, away from everything that the suite keeps."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.engine.session import Session
from ragsnap.engine.variants import Variant, run_variant
from ragsnap.gate.score.evaluation import Result, result_of, scorer_for
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import Parts
from ragsnap.suite.settings.rules import MILVUS, SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.findings import Reading, Undone
from ragsnap.tools.blame.past import Past


class Replayer:
    def __init__(self, session: Session, past: Past, scratch: Path, announce: Callable[[Undone], None]) -> None:
        self._session, self._past, self._scratch, self._announce = session, past, scratch, announce
        self._scorer = scorer_for(past.suite.settings)
        self._resolved: dict[Undone, Parts] = {}

    def resolved(self, undone: Undone) -> Parts:
        return self._resolved.get(undone, {})

    def run(self, undone: Undone, cases: Sequence[Case]) -> list[Reading]:
        self._announce(undone)
        suite = self._past.suite_without(undone)
        if suite.settings.source == SEEDED:
            suite = self._seeded_aside(suite, self._past.seed_scope(undone))
        results = self._results(suite, self._past.as_asked(cases, undone))
        if suite.settings.source in MILVUS:
            self._resolved[undone] = self._session.retriever(suite, on_trial=True).resolved
        return [self._past.reading(case, each.docs, each.passed) for case, each in zip(cases, results, strict=True)]

    def _seeded_aside(self, suite: Suite, scope: str | None) -> Suite:
        """A server scores BM25 in its own way, so a suite on one is replayed there, in the collection for trials."""
        present = self._past.suite.settings
        # Nothing is written to a server that the present settings only read.
        if not (present.milvus.is_server and present.source == SEEDED):
            suite = suite.with_values({"milvus.uri": str(self._scratch / "milvus.db"), "milvus.database": ""})
        self._session.engine.prepare_trial(suite, scope)
        return suite

    def _results(self, suite: Suite, cases: Sequence[Case]) -> list[Result]:
        """A scope may have come or gone with its documents. Its cases then find nothing, and the others still run."""
        try:
            return self._variant(suite, cases)
        except InputError:
            scopes = dict.fromkeys(case.scope for case in cases)
            if suite.settings.source != SEEDED or not any(scopes):
                raise
            present = self._session.engine.pipeline(suite, on_trial=True).index.collection.scan(with_text=False)
            if not (empty := scopes.keys() - {row.scope for row in present} - {""}):
                raise
        others = [case for case in cases if case.scope not in empty]
        found = iter(self._variant(suite, others) if others else ())
        return [result_of(case, Blocks([], []), self._scorer) if case.scope in empty else next(found) for case in cases]

    def _variant(self, suite: Suite, cases: Sequence[Case]) -> list[Result]:
        return run_variant(self._session, Variant("undone", suite), cases, self._scorer).results
