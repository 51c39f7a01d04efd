"""Tries faults: on the legs of the built-in search, on documents in a scratch copy, or on a source's replies."""

import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.progress import progress, warn
from ragsnap.engine.scratch import Page, pages_of, replacing
from ragsnap.engine.variants import Runner, Variant, is_searched_here, present_lock
from ragsnap.gate.accepting import as_baseline
from ragsnap.gate.reading import read_run
from ragsnap.gate.run import Result, Run, result_of, run_of
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.sketches import sketch_of
from ragsnap.suite.recording.trace import BM25, DENSE
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.strength.results import (
    MOST_TOP_FOLDERS,
    Attempt,
    Fault,
    FaultKind,
    Obstacle,
    Strength,
    folders_of,
    outcome_of,
    shares_of,
)

if TYPE_CHECKING:
    from ragsnap.engine.models.protocol import Vector
    from ragsnap.engine.pipeline.fusion import Legs
    from ragsnap.engine.store.hits import Hit

_INNER_FAULTS = (FaultKind.DENSE_LOST, FaultKind.BM25_LOST, FaultKind.WRONG_MODEL, FaultKind.FIRST_CHUNK)
# The legs are fetched so many times deeper than usual, so that other blocks can move up where some are lost.
_LEAST_DEEPER, _MOST_DEEPER = 2, 4
# Three hits in place of ten.
_HITS_LEFT = 0.3
# A team's chunks are not known, so a document is cut at the first paragraph's end after so many characters.
_FIRST_CHUNK = 300
CUT_PASSAGE = 20


class _Replies:
    """A source of which only the replies can be seen."""

    def __init__(self, runner: Runner, variant: Variant | None, current: list[Result]) -> None:
        """Results that were imported have no `variant` to ask."""
        self._runner, self._variant, self.current = runner, variant, current
        self._cases = [result.case for result in current]
        self.doc_ids = {doc for result in current for doc in result.docs}

    def altered(self, alter: Callable[[Blocks], Blocks]) -> list[Result]:
        return [self._with(result, alter(result.blocks)) for result in self.current]

    def _with(self, result: Result, blocks: Blocks) -> Result:
        return result_of(result.case, blocks, self._runner.scorer)._replace(strays=result.strays)

    def without(self, lost: Collection[str]) -> list[Result]:
        def kept(blocks: Blocks) -> Blocks:
            places = [at for at, doc in enumerate(blocks.doc_ids) if doc not in lost]
            return Blocks([blocks.doc_ids[at] for at in places], [blocks.contents[at] for at in places])

        return self.altered(kept)

    def under(self, kind: FaultKind) -> list[Result] | Obstacle:
        """The results under one of the _INNER_FAULTS."""
        return Obstacle.ONLY_REPLIES

    def with_no_scope(self) -> list[Result] | Obstacle:
        with suppress(InputError, BlockedError):
            if self._variant:
                return self._runner.run(self._variant._replace(drops_scope=True), self._cases).best
        return Obstacle.NEEDS_A_SCOPE


class _InCopies(_Replies):
    """Here a fault strikes the documents, and the team's own ingest and lookup run on what is left.

    A noisy lookup's best try is held against its usual one, so that noise alone catches no fault.
    """

    def __init__(self, runner: Runner, suite: Suite, cases: Sequence[Case]) -> None:
        variant = Variant(suite, aside=True)
        super().__init__(runner, variant, runner.run(variant, cases, checks_noise=True).typical)
        self._suite, self._pages = suite, pages_of(suite)
        self.doc_ids = set(self._pages)

    def without(self, lost: Collection[str]) -> list[Result]:
        return self._asked(dict.fromkeys(lost))

    def under(self, kind: FaultKind) -> list[Result] | Obstacle:
        if kind is not FaultKind.FIRST_CHUNK:
            return Obstacle.ONLY_DOCUMENTS
        pages = self._pages.items()
        cut = {doc: page._replace(text=text, path="") for doc, page in pages if (text := _cut_short(page))}
        return self._asked(cut) if cut else Obstacle.NO_LONG_TEXT

    def _asked(self, pages: Mapping[str, Page | None]) -> list[Result]:
        try:
            return self._runner.run(Variant(self._suite, replacing(self._suite, self._pages, pages)), self._cases).best
        except InputError:
            return self.altered(lambda blocks: Blocks([], []))  # A pipeline that stops is noticed too.


def _cut_short(page: Page) -> str | None:
    """None for a file that is no text, or a document that is short already."""

    def start_of(text: str) -> str:
        end = text.find("\n\n", _FIRST_CHUNK)
        return text if end < 0 or not text[end:].strip() else text[: end + 1]

    if page.name:
        return cut if (cut := start_of(page.text)) != page.text else None
    record = json.loads(page.text)
    short = {key: start_of(value) if isinstance(value, str) else value for key, value in record.items()}
    return json.dumps(short) if short != record else None


class _BuiltIn(_Replies):
    """Here a fault strikes the legs, and fusion and reranking run on what is left."""

    def __init__(self, runner: Runner, variant: Variant, cases: Sequence[Case]) -> None:
        self._pipeline = pipeline = runner.pipeline(variant)
        collection = pipeline.index.collection
        rows = list(collection.scan(with_text=False))
        chunks_each = math.ceil(len(rows) / max(1, len({row.doc for row in rows})))
        self._legs = pipeline.fetch(cases, deeper=min(_MOST_DEEPER, max(_LEAST_DEEPER, chunks_each)))
        self._reached = [{hit.doc for hit in (*legs.dense, *(legs.bm25 or ()))} for legs in self._legs]
        if not collection.layout.is_own and len(rows) >= collection.most_rows:  # The scan saw only a part.
            rows += collection.rows_of_docs(sorted(set().union(*self._reached)), with_text=False)
        first_keys: dict[str, str] = {}
        # A foreign collection has no positions, so its keys stand in, with 9 before 10.
        for row in sorted(rows, key=lambda row: (row.position, len(row.key), row.key)):
            first_keys.setdefault(row.doc, row.key)
        self._later_chunks = {row.key for row in rows} - set(first_keys.values())
        replies = zip(cases, pipeline.finish(cases, self._legs), strict=True)
        super().__init__(runner, variant, [result_of(case, blocks, runner.scorer) for case, blocks in replies])
        self.doc_ids |= set(first_keys)

    def without(self, lost: Collection[str]) -> list[Result]:
        pairs = zip(self._legs, self._reached, strict=True)
        return self._finished(
            [legs if docs.isdisjoint(lost) else _keeping(legs, lambda hit: hit.doc not in lost) for legs, docs in pairs]
        )

    def under(self, kind: FaultKind) -> list[Result] | Obstacle:
        if kind is FaultKind.FIRST_CHUNK:
            if not (later := self._later_chunks):
                return Obstacle.ONE_CHUNK_EACH
            return self._finished([_keeping(legs, lambda hit: hit.key not in later) for legs in self._legs])
        fusion = self._pipeline.fusion
        only_leg = {0.0: BM25, 1.0: DENSE}.get(fusion.dense_weight) if fusion.kind == "weighted" else None
        if kind is FaultKind.BM25_LOST:
            if fusion.kind == "dense" or only_leg == DENSE:
                return Obstacle.NO_SUCH_LEG
            return self._finished([legs._replace(bm25=[]) for legs in self._legs])
        if only_leg == BM25 and fusion.floor is None:
            return Obstacle.NO_SUCH_LEG
        if kind is FaultKind.DENSE_LOST:
            return self._finished([legs._replace(dense=[]) for legs in self._legs])
        wrong = self._pipeline.fetch(self._cases, alter=_in_another_space)
        return self._finished([legs._replace(dense=other.dense) for legs, other in zip(self._legs, wrong, strict=True)])

    def _finished(self, altered: Sequence["Legs"]) -> list[Result]:
        """Only the cases that a fault touched are run again."""
        touched = [at for at, legs in enumerate(altered) if legs != self._legs[at]]
        again = self._pipeline.finish([self._cases[at] for at in touched], [altered[at] for at in touched])
        by_place = dict(zip(touched, again, strict=True))
        return [self._with(each, by_place[at]) if at in by_place else each for at, each in enumerate(self.current)]


def _keeping(legs: "Legs", keeps: Callable[["Hit"], bool]) -> "Legs":
    bm25 = None if legs.bm25 is None else list(filter(keeps, legs.bm25))
    return legs._replace(dense=list(filter(keeps, legs.dense)), bm25=bm25)


def _in_another_space(vector: "Vector") -> "Vector":
    """A fixed rotation. Like another model of the same size, it keeps queries apart, and fits no document."""
    import numpy as np

    chance = np.random.RandomState(0)  # Unlike the newer generators, it gives the same in every NumPy.
    signs = chance.choice(np.array([-1, 1], dtype=vector.dtype), len(vector))
    rotated: Vector = vector[chance.permutation(len(vector))] * signs
    return rotated


def try_faults(runner: Runner, suite: Suite, cases: Sequence[Case]) -> Strength:
    source, sides = _open_source(runner, suite, cases), None
    current = run_of(suite.settings, source.current, present_lock(suite, cases, {}) if suite.corpus.exists() else None)
    with suppress(InputError):  # The suite's own baseline only says which labels have followed an edit.
        sides = load_sides(suite)
    baseline, tried, not_tried = as_baseline(current, sides), [], {}
    if suite.settings.rerank.model and suite.settings.reads("rerank.model") and type(source) is not _Replies:
        plain = runner.run(Variant(suite.with_values({"rerank.model": ""})), cases)
        tried.append(outcome_of(Fault(FaultKind.RERANKER_LOST), [(plain.best, ())], current, baseline))
    # Where a document lies is in its id, unless its file gives it another.
    names = {doc: page.name for doc, page in pages_of(suite).items()} if suite.corpus.exists() else {}
    folders = folders_of({doc: names.get(doc) or doc for doc in source.doc_ids})
    if len(folders) > MOST_TOP_FOLDERS:
        not_tried[FaultKind.FOLDER_LOST] = Obstacle.MANY_FOLDERS
        largest = sorted(folders, key=lambda name: -len(folders[name]))[:MOST_TOP_FOLDERS]
        folders = {name: folders[name] for name in sorted(largest)}
    # The reranker is done, and each folder is a fault of its own.
    with progress("Trying", len(FaultKind) - 2 + max(1, len(folders)), "faults") as bar:
        for fault, attempts in _faults(source, current, folders):
            if isinstance(attempts, Obstacle):
                not_tried[fault.kind] = attempts
            else:
                tried.append(outcome_of(fault, attempts, current, baseline))
            bar.update()
    return Strength(current, tried, not_tried)


def _open_source(runner: Runner, suite: Suite, cases: Sequence[Case]) -> _Replies:
    if suite.settings.source == SEEDED and not suite.corpus.exists() and suite.fixtures.exists():
        return _Replies(runner, None, list(read_run(suite).results.values()))
    if is_searched_here(Variant(suite)):
        return _BuiltIn(runner, Variant(suite), cases)
    if suite.settings.runs_in_a_copy and suite.corpus.exists():
        try:
            return _InCopies(runner, suite, cases)
        except InputError as error:
            warn(f"no fault is tried on pages. {error}")
    return _Replies(runner, Variant(suite), runner.run(Variant(suite), cases).typical)


def _faults(
    source: _Replies, run: Run, folders: dict[str, set[str]]
) -> Iterator[tuple[Fault, list[Attempt] | Obstacle]]:
    def once(results: list[Result] | Obstacle) -> list[Attempt] | Obstacle:
        return results if isinstance(results, Obstacle) else [(results, ())]

    for kind in _INNER_FAULTS:
        yield Fault(kind), once(source.under(kind))
    yield Fault(FaultKind.SCOPE_DROPPED), once(source.with_no_scope() if _has_scopes(run) else Obstacle.NO_SCOPES)
    most_hits = max(len(result.blocks.doc_ids) for result in source.current)
    fewer = Fault(FaultKind.FEWER_HITS, hits=max(1, round(most_hits * _HITS_LEFT)))
    for fault, part in ((Fault(FaultKind.REVERSED), slice(None, None, -1)), (fewer, slice(fewer.hits))):
        yield fault, once(source.altered(partial(_some_blocks, part)) if most_hits > 1 else Obstacle.ONE_HIT)
    yield Fault(FaultKind.PASSAGES_CUT), once(source.altered(partial(_cut_blocks, lambda length: CUT_PASSAGE)))
    yield Fault(FaultKind.PASSAGES_HALVED), once(source.altered(partial(_cut_blocks, lambda length: length // 2)))
    yield Fault(FaultKind.SHARE_LOST), [(source.without(lost), lost) for lost in shares_of(source.doc_ids) or [set()]]
    for folder, lost in folders.items():
        yield Fault(FaultKind.FOLDER_LOST, folder), [(source.without(lost), lost)]
    if not folders:
        yield Fault(FaultKind.FOLDER_LOST), Obstacle.NO_FOLDERS


def _has_scopes(run: Run) -> bool:
    """Where pages have scopes and no question asks for one, the filter can be dropped unnoticed."""
    is_asked = run.scope or any(result.case.scope for result in run.results.values())
    return bool(is_asked) or any(sketch.scope for doc in run.sketches if (sketch := sketch_of(run.sketches, doc)))


def _some_blocks(part: slice, blocks: Blocks) -> Blocks:
    return Blocks(blocks.doc_ids[part], blocks.contents[part])


def _cut_blocks(left: Callable[[int], int], blocks: Blocks) -> Blocks:
    return Blocks(blocks.doc_ids, [text[: left(len(text))] for text in blocks.contents])
