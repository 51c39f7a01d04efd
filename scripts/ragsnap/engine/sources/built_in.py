"""The built-in source: finds or builds the collection that some settings need, and sets the pipeline on it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from typing import Any, TypeVar

from ragsnap.base.errors import InputError
from ragsnap.engine.documents.chunked_corpus import ChunkedCorpus
from ragsnap.engine.documents.reading import why_passed_over
from ragsnap.engine.models.embedding import Embedder, open_embedder
from ragsnap.engine.models.reranking import open_reranker
from ragsnap.engine.pipeline.legs import Index, Origin
from ragsnap.engine.pipeline.reranking import BlockScores
from ragsnap.engine.pipeline.retrieval import Pipeline
from ragsnap.engine.store.collection import Collection
from ragsnap.engine.store.connection import Milvus, connect
from ragsnap.engine.store.layout import foreign_layout
from ragsnap.engine.store.own_collection import Mark, OwnCollection
from ragsnap.engine.store.seeded import SeededCollection
from ragsnap.engine.store.seeding import Seeder, resolved_by
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.settings.rules import INDEX_STAGES, READ_ONLY, Stage
from ragsnap.suite.suite import Suite

Resource = TypeVar("Resource")
_TRIAL_SUFFIX = "__trial"


class Engine:
    def __init__(self, opened: ExitStack, keeps_legs: bool) -> None:
        self._opened, self._keeps_legs = opened, keeps_legs
        self._resources: dict[str, Any] = {}
        # By a collection's place: the needs that it was last opened for.
        self._indexes: dict[str, tuple[str, Index]] = {}
        self._trials: set[str] = set()
        self._block_scores: dict[tuple[Index, str], BlockScores] = {}

    def pipeline(self, suite: Suite, on_trial: bool) -> Pipeline:
        index = self._index(suite, on_trial)
        return Pipeline(index, suite.settings, self._scores(suite, index) if suite.settings.rerank.model else None)

    def seeder(self, suite: Suite, suffix: str = "") -> Seeder:
        return Seeder(suite, self._milvus(suite), self.embedder(suite), suffix)

    def embedder(self, suite: Suite) -> Embedder:
        return self._shared(repr(suite.settings.embedding), lambda: open_embedder(suite))

    def prepare_trial(self, suite: Suite, scope: str | None, quiet: bool = True) -> tuple[OwnCollection, Mark]:
        """The seeded collection if it fits, or else a second one, which is dropped at the end.

        There, documents with no scope take `scope`. None gives them that of the last seed.
        """
        seeded, trial = self.seeder(suite), self.seeder(suite, _TRIAL_SUFFIX)
        if mark := seeded.current_mark():
            return seeded.collection, mark
        place = _place(suite, trial.collection.name)
        if place not in self._trials:
            self._trials.add(place)
            self._opened.callback(trial.collection.drop)
        mark = trial.current_mark()
        if mark is None or scope not in (None, mark.scope):
            self._indexes.pop(place, None)
            last = seeded.collection.stored_mark()
            mark = trial.update(last.scope if last and scope is None else scope, quiet)
        return trial.collection, mark

    def workload(self, suites: Sequence[Suite]) -> tuple[int, int, int]:
        """The collections that these seeded suites need built, their chunks, and how many of those have no vector."""
        unbuilt: dict[str, Suite] = {}
        for suite in suites:
            seeder = self.seeder(suite)
            if not seeder.current_mark():
                unbuilt.setdefault(seeder.fingerprint, suite)
        # By a model's identity, what it is given. Two chunk sizes share many texts.
        counted: dict[tuple[str, str], set[str]] = {}
        chunks = to_embed = 0
        for suite in unbuilt.values():
            embedder = self.embedder(suite)
            seen = counted.setdefault((embedder.model.identity, embedder.document_prefix), set())
            with closing(ChunkedCorpus(suite, embedder.model)) as corpus:
                new = {chunk.text for chunk in corpus} - seen
                chunks += sum(entry.chunks for entry in corpus.documents)
            to_embed += embedder.count_uncached(list(new))
            seen |= new
        return len(unbuilt), chunks, to_embed

    def _milvus(self, suite: Suite) -> Milvus:
        return self._shared(_place(suite), lambda: connect(suite))

    def _scores(self, suite: Suite, index: Index) -> BlockScores:
        # Depth and weight say what is done with the scores, and leave the scores as they are.
        model = suite.settings.cache_key(Stage.RERANK, without=("rerank.depth", "rerank.weight"))
        if (index, model) not in self._block_scores:
            reranker = self._shared(model, lambda: open_reranker(suite))
            self._block_scores[index, model] = BlockScores(reranker, index)
        return self._block_scores[index, model]

    def _shared(self, key: str, opener: Callable[[], AbstractContextManager[Resource]]) -> Resource:
        if key not in self._resources:
            self._resources[key] = self._opened.enter_context(opener())
        resource: Resource = self._resources[key]
        return resource

    def _index(self, suite: Suite, on_trial: bool) -> Index:
        needs = _needs_of(suite)
        for served, index in self._indexes.values():
            if served == needs:
                return index
        name, index = self._read_only(suite) if suite.settings.source == READ_ONLY else self._seeded(suite, on_trial)
        self._indexes[_place(suite, name)] = needs, index
        still_open = [each for _, each in self._indexes.values()]
        self._block_scores = {key: scores for key, scores in self._block_scores.items() if key[0] in still_open}
        return index

    def _read_only(self, suite: Suite) -> tuple[str, Index]:
        milvus, name = self._milvus(suite), suite.settings.milvus.collection
        params = suite.settings.milvus.search_params
        own = OwnCollection(milvus, name)
        # Only its manifest says how to query a collection that another suite seeded.
        if (mark := own.stored_mark()) and mark.manifest_rows:
            if own.mark() != mark:
                raise InputError(f"{milvus.name}: the collection {name} is incomplete. Seed it again from its suite.")
            collection: Collection = SeededCollection(own, mark, params)
        else:
            collection = Collection(milvus, name, foreign_layout(suite.settings, milvus), params)
        origin = Origin({"backend": {"metric": collection.layout.metric}})
        return name, Index(collection, self.embedder(suite), origin, self._keeps_legs)

    def _seeded(self, suite: Suite, on_trial: bool) -> tuple[str, Index]:
        if on_trial:
            own, mark = self.prepare_trial(suite, None, quiet=False)
        else:
            seeder = self.seeder(suite)
            own, mark = seeder.collection, seeder.ensure_current()
        collection = SeededCollection(own, mark, suite.settings.milvus.search_params)
        origin = Origin(resolved_by(mark, suite), mark.unreadable, partial(why_passed_over, suite))
        return own.name, Index(collection, self.embedder(suite), origin, self._keeps_legs)


def _place(suite: Suite, collection: str = "") -> str:
    return repr((suite.settings.milvus.uri, suite.settings.milvus.database, collection))


def _needs_of(suite: Suite) -> str:
    """Suites with the same needs can search one index, and share its legs."""
    settings, stages = suite.settings, (*INDEX_STAGES, Stage.SEARCH)
    if settings.source == READ_ONLY:  # Its layout is checked for the mode, and for whether a floor can hold.
        needs = f"{settings.cache_key(*stages, without=[KB_SCOPE])} {settings.retrieval.min_similarity is None}"
    else:
        needs = settings.cache_key(*stages, without=[KB_SCOPE, SEARCH_MODE])
    return repr((suite.root, _place(suite), needs))
