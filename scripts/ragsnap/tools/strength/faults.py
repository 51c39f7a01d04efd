"""Tries faults: on the legs of the built-in search, on documents in a scratch copy, or on a source's replies."""

import json
import math
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ragsnap.base.errors import InputError
from ragsnap.engine.progress import progress, warn
from ragsnap.engine.variants import Runner, Trial, Variant, is_searched_here
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import id_and_digest
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.trace import BM25, DENSE
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.tools.strength.results import (
    MOST_TOP_FOLDERS,
    Attempt,
    Fault,
    FaultKind,
    Judge,
    Obstacle,
    Strength,
    folders_of,
    shares_of,
)

if TYPE_CHECKING:
    from ragsnap.engine.models.protocol import Vector
    from ragsnap.engine.pipeline.fusion import Legs
    from ragsnap.engine.pipeline.retrieval import Pipeline
    from ragsnap.engine.store.hits import Hit

_INNER_FAULTS = (FaultKind.DENSE_LOST, FaultKind.BM25_LOST, FaultKind.WRONG_MODEL, FaultKind.FIRST_CHUNK)
# Beside the folders: those, the order, the number of hits and the shares.
_OTHER_FAULTS = len(_INNER_FAULTS) + 3
# The legs are fetched so many times deeper than usual, so that other blocks can move up where some are lost.
_LEAST_DEEPER, _MOST_DEEPER = 2, 4
# Three hits in place of ten.
_HITS_LEFT = 0.3
# A team's chunks are not known, so a document is cut at the first paragraph's end after so many characters.
_FIRST_CHUNK = 300


class _Replies:
    """A source of which only the replies can be seen."""

    def __init__(self, current: list[Blocks]) -> None:
        self.current = current
        self.doc_ids = {doc for blocks in current for doc in blocks.doc_ids}

    def without(self, lost: Collection[str]) -> list[Blocks]:
        def kept(blocks: Blocks) -> Blocks:
            places = [at for at, doc in enumerate(blocks.doc_ids) if doc not in lost]
            return Blocks([blocks.doc_ids[at] for at in places], [blocks.contents[at] for at in places])

        return [kept(blocks) for blocks in self.current]

    def under(self, kind: FaultKind) -> list[Blocks] | Obstacle:
        """The replies under one of the _INNER_FAULTS."""
        return Obstacle.ONLY_REPLIES


class _InCopies(_Replies):
    """Here a fault strikes the documents, and the team's own ingest and lookup run on what is left."""

    def __init__(self, runner: Runner, suite: Suite, cases: Sequence[Case]) -> None:
        self._runner, self._suite, self._cases = runner, suite, cases
        self._trial = runner.run(Variant(suite, aside=True), cases, checks_noise=True)
        super().__init__(_best_replies(self._trial))
        self._contents = {known[0]: each for each in corpus.contents(suite) if (known := id_and_digest(each))}
        self.doc_ids = set(self._contents)

    def without(self, lost: Collection[str]) -> list[Blocks]:
        return self._replies_with(dict.fromkeys(lost))

    def under(self, kind: FaultKind) -> list[Blocks] | Obstacle:
        if kind is not FaultKind.FIRST_CHUNK:
            return Obstacle.ONLY_DOCUMENTS
        cut = {doc: text for doc, content in self._contents.items() if (text := _cut_short(content))}
        return self._replies_with(cut) if cut else Obstacle.NO_LONG_TEXT

    def _replies_with(self, texts: Mapping[str, str | None]) -> list[Blocks]:
        """With these documents' text replaced, or with None, removed."""
        real, encoding = self._suite.corpus.resolve(), self._suite.settings.corpus.encoding or "utf-8"
        if real.is_file():
            lines = (texts.get(doc, content.text) for doc, content in self._contents.items())
            files: dict[Path, str | None] = {real: "".join(line.rstrip("\n") + "\n" for line in lines if line)}
        else:
            files = {real / self._contents[doc].name: text for doc, text in texts.items()}
        with tempfile.TemporaryDirectory(prefix="ragsnap-strength-") as folder:
            replacements: dict[Path, Path | None] = dict.fromkeys(files)
            for number, (path, text) in enumerate(files.items()):
                if text is not None:
                    replacements[path] = written = Path(folder, str(number))
                    written.write_bytes(text.encode(encoding, "replace"))
            try:
                trial = self._runner.run(Variant(self._suite, replacements), self._cases)
            except InputError:
                return [Blocks([], []) for _ in self._cases]  # A pipeline that stops is noticed too.
        if not (trial.is_noisy or self._trial.is_noisy):
            return _best_replies(trial)
        worse = self._runner.worse_cases(trial, self._trial)
        replies = zip(self._cases, _best_replies(trial), self.current, strict=True)
        return [faulty if case.case_id in worse else current for case, faulty, current in replies]


def _cut_short(content: corpus.Content) -> str | None:
    """None for a file that is no text, or a document that is short already."""

    def start_of(text: str) -> str:
        end = text.find("\n\n", _FIRST_CHUNK)
        return text if end < 0 or not text[end:].strip() else text[: end + 1]

    if content.kind != corpus.RECORD:
        return cut if (cut := start_of(content.text)) != content.text else None
    record = json.loads(content.text)
    short = {key: start_of(value) if isinstance(value, str) else value for key, value in record.items()}
    return json.dumps(short) if short != record else None


class _BuiltIn(_Replies):
    """Here a fault strikes the legs, and fusion and reranking run on what is left."""

    def __init__(self, pipeline: "Pipeline", cases: Sequence[Case]) -> None:
        self._pipeline, self._cases = pipeline, cases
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
        super().__init__(pipeline.finish(cases, self._legs))
        self.doc_ids |= set(first_keys)

    def without(self, lost: Collection[str]) -> list[Blocks]:
        pairs = zip(self._legs, self._reached, strict=True)
        return self._finished(
            [legs if docs.isdisjoint(lost) else _keeping(legs, lambda hit: hit.doc not in lost) for legs, docs in pairs]
        )

    def under(self, kind: FaultKind) -> list[Blocks] | Obstacle:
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

    def _finished(self, altered: Sequence["Legs"]) -> list[Blocks]:
        """Only the cases that a fault touched are run again."""
        touched = [at for at, legs in enumerate(altered) if legs != self._legs[at]]
        again = self._pipeline.finish([self._cases[at] for at in touched], [altered[at] for at in touched])
        by_place = dict(zip(touched, again, strict=True))
        return [by_place.get(at, blocks) for at, blocks in enumerate(self.current)]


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
    source = _open_source(runner, suite, cases)
    judge, outcomes, not_tried = Judge(suite, cases, source.current), [], {}
    if suite.settings.rerank.model and suite.settings.reads("rerank.model") and type(source) is not _Replies:
        plain = runner.run(Variant(suite.with_values({"rerank.model": ""})), cases)
        outcomes.append(judge.outcome(Fault(FaultKind.RERANKER_LOST), [(_best_replies(plain), ())]))
    folders = folders_of(_paths(suite, source.doc_ids))
    if len(folders) > MOST_TOP_FOLDERS:
        not_tried[FaultKind.FOLDER_LOST] = Obstacle.MANY_FOLDERS
        largest = sorted(folders, key=lambda name: -len(folders[name]))[:MOST_TOP_FOLDERS]
        folders = {name: folders[name] for name in sorted(largest)}
    with progress("Trying", _OTHER_FAULTS + max(1, len(folders)), "faults") as bar:
        for fault, attempts in _faults(source, folders):
            if isinstance(attempts, Obstacle):
                not_tried[fault.kind] = attempts
            else:
                outcomes.append(judge.outcome(fault, attempts))
            bar.update()
    return Strength(suite.settings.gate.metric, judge.current, outcomes, not_tried)


def _open_source(runner: Runner, suite: Suite, cases: Sequence[Case]) -> _Replies:
    if suite.settings.source == SEEDED and not suite.corpus.exists() and suite.fixtures.exists():
        # Results that were imported have no source to ask.
        return _Replies([blocks for _, (blocks, _) in FixtureTree(suite, list(cases)).read_through()])
    if is_searched_here(Variant(suite)):
        return _BuiltIn(runner.pipeline(Variant(suite)), cases)
    if suite.settings.runs_in_a_copy and suite.corpus.exists():
        try:
            return _InCopies(runner, suite, cases)
        except InputError as error:
            warn(f"no fault is tried on documents. {error}")
    return _Replies(_best_replies(runner.run(Variant(suite), cases)))


def _best_replies(trial: Trial) -> list[Blocks]:
    return [replies[0] for replies in trial.replies]


def _faults(source: _Replies, folders: dict[str, set[str]]) -> Iterator[tuple[Fault, list[Attempt] | Obstacle]]:
    for kind in _INNER_FAULTS:
        replies = source.under(kind)
        yield Fault(kind), replies if isinstance(replies, Obstacle) else [(replies, ())]
    most_hits = max(len(blocks.doc_ids) for blocks in source.current)
    hits = max(1, round(most_hits * _HITS_LEFT))
    for fault, part in (
        (Fault(FaultKind.REVERSED), slice(None, None, -1)),
        (Fault(FaultKind.FEWER_HITS, hits=hits), slice(hits)),
    ):
        replies = [Blocks(blocks.doc_ids[part], blocks.contents[part]) for blocks in source.current]
        yield fault, [(replies, ())] if most_hits > 1 else Obstacle.ONE_HIT
    shares = shares_of(source.doc_ids) or [set()]
    yield Fault(FaultKind.SHARE_LOST), [(source.without(lost), lost) for lost in shares]
    for folder, lost in folders.items():
        yield Fault(FaultKind.FOLDER_LOST, folder), [(source.without(lost), lost)]
    if not folders:
        yield Fault(FaultKind.FOLDER_LOST), Obstacle.NO_FOLDERS


def _paths(suite: Suite, doc_ids: Collection[str]) -> dict[str, str]:
    """Where each document lies. Its id says so, unless its file gives it another."""
    paths = {doc: doc for doc in doc_ids}
    for name, path in corpus.listing(suite).chosen.items():
        if name not in paths and corpus.kind_of(name) in corpus.TEXT_KINDS:
            known = id_and_digest(corpus.read_file(name, path, suite.settings.corpus.encoding))
            if known and known[0] in paths:
                paths[known[0]] = name
    return paths
