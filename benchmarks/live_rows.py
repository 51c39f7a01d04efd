"""seed and snapshot, on public data and on a generated corpus."""

import json
import random
import re
import shutil
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from measure import ROOT, Command, Cost, Row, alternative, medians, once, ragsnap
from sides import SETTINGS

# Scores have six decimals, and the last may be off by two.
_SCORE_NOISE = 2.5e-6


def _stage(name: str, *arguments: Path) -> Command:
    return [sys.executable, ROOT / "benchmarks" / "stages.py", name, *arguments]


def _stage_seconds(cost: Cost) -> float:
    return float(re.findall(r"stage (\S+)", cost.output)[0])


def _recording(suite: Path) -> tuple[dict[str, bytes], list[float]]:
    """The fixtures without their time and scores, and the scores."""
    files = {path.name: path.read_bytes() for path in sorted((suite / "fixtures").iterdir())}
    scores = [float(score) for data in files.values() for score in re.findall(rb'"score": ([-+.e\d]+)', data)]
    return {
        name: re.sub(rb'"retrievedAt": "[^"]+"|"score": [-+.e\d]+', b"", data) for name, data in files.items()
    }, scores


def same_after_rebuild(suite: Path, cache: Path | None = None) -> bool:
    """Records from the collection as it is, and from a new one.

    A dense score's seventh decimal depends on where in the collection its row lies, and fusion magnifies that.
    """
    shutil.rmtree(suite / "fixtures")  # Or else those in which only scores moved would stay as they were.
    once(ragsnap("snapshot", suite), cache)
    files, scores = _recording(suite)
    for folder in (".ragsnap", "fixtures"):
        shutil.rmtree(suite / folder)
    once(ragsnap("snapshot", suite), cache)
    rebuilt_files, rebuilt_scores = _recording(suite)
    return files == rebuilt_files and np.allclose(scores, rebuilt_scores, rtol=0, atol=_SCORE_NOISE)


def _first_seed(name: str, suite: Path, runs: int) -> Row:
    inputs, ours, theirs = suite / "inputs", [], []
    for run in range(runs):
        shutil.rmtree(suite / ".ragsnap", ignore_errors=True)
        shutil.rmtree(suite / "cache", ignore_errors=True)
        shutil.rmtree(suite / "theirs.db", ignore_errors=True)
        ours.append(once(ragsnap("seed", suite), suite / "cache"))
        if not run:
            once(_stage("inputs", suite, inputs))
        theirs.append(once(alternative("seed", inputs / "texts.json", inputs, suite / "theirs.db")))
    mine, other = sorted(ours)[runs // 2], sorted(theirs)[runs // 2]
    return Row(
        f"first seed, {name}",
        mine.wall,
        "fastembed and pymilvus",
        other.wall,
        1,
        f"{mine.cpu / mine.wall:.1f} cores busy",
    )


def runbooks(work: Path, data: Path) -> Iterator[Row]:
    suite = work / "runbooks"
    shutil.copytree(data / "kb-runbooks" / "docs", suite / "cases" / "corpus", copy_function=shutil.copyfile)
    yield _first_seed("runbooks", suite, 5)


def scifact(work: Path, data: Path) -> Iterator[Row]:
    suite = work / "scifact"
    cache, corpus = suite / "cache", suite / "cases" / "corpus.jsonl"
    once(ragsnap("import", suite, str(data / "scifact")))
    yield (first := _first_seed("SciFact", suite, 1))
    once(ragsnap("snapshot", suite), cache)
    theirs = alternative("search", suite / "cases" / "golden.json", suite / "inputs", suite / "theirs.db")
    rounds = [[_stage_seconds(once(side, cache)) for side in (_stage("search", suite), theirs)] for _ in range(3)]
    mine, other = (sorted(seconds)[1] for seconds in zip(*rounds, strict=True))
    yield Row("search stage, SciFact", mine, "hybrid_search for each query", other, 0.5)
    yield Row("seed, nothing changed", medians([ragsnap("seed", suite)], 3)[0].wall, "the first seed", first.ours, 0.02)
    edits = []
    for _ in range(3):
        corpus.write_bytes(corpus.read_bytes().replace(b'"text": "', b'"text": "Cells revised. ', 1))
        edits.append(once(ragsnap("seed", suite), cache).wall)
    same = same_after_rebuild(suite, work / "empty-cache")
    yield Row(
        "seed, one document changed",
        sorted(edits)[1],
        "the first seed",
        first.ours,
        0.05,
        "same fixtures as from nothing",
        same,
    )


class _Embeddings(BaseHTTPRequestHandler):
    """Gives each text a random vector of its own."""

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        vectors = (np.random.default_rng(zlib.crc32(text.encode())).standard_normal(384).round(4) for text in texts)
        body = json.dumps({"data": [{"index": at, "embedding": row.tolist()} for at, row in enumerate(vectors)]})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def embedding_service() -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Embeddings) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def generated_suite(suite: Path, size: int, port: int) -> None:
    """Chunks of 150 words and 300 queries of 8, with word frequencies as in prose without its stop words."""
    chance, words = random.Random(size), [f"w{rank}" for rank in range(40_000)]
    weights = list(accumulate(1 / (rank + 30) for rank in range(len(words))))
    texts = [chance.choices(words, cum_weights=weights, k=150) for _ in range(size)]
    (suite / "cases").mkdir(parents=True)
    lines = (json.dumps({"_id": f"d{at}", "text": " ".join(text)}) + "\n" for at, text in enumerate(texts))
    (suite / "cases" / "corpus.jsonl").write_text("".join(lines))
    cases = [{"caseId": f"q{at}", "query": " ".join(texts[at][:8]), "expectedDocs": [f"d{at}"]} for at in range(300)]
    (suite / "cases" / "golden.json").write_text(json.dumps({"cases": cases}))
    (suite / "ragsnap.toml").write_text(
        '[corpus]\npath = "cases/corpus.jsonl"\nchunking = "none"\n'
        f'{SETTINGS}[embedding]\nprovider = "openai"\nmodel = "random"\nbase-url = "http://127.0.0.1:{port}/v1"\n'
    )


def scale(work: Path) -> Iterator[Row]:
    costs = {}
    with embedding_service() as port:
        for size in (5_000, 50_000):
            suite = work / f"scale-{size}"
            generated_suite(suite, size, port)
            costs[size] = [once(ragsnap(verb, suite), suite / "cache") for verb in ("seed", "snapshot")]
        same = same_after_rebuild(suite, suite / "cache")
    for verb, small, large in zip(("seed", "snapshot"), *costs.values(), strict=True):
        remark = f"{large.gigabytes:.2f} GB, limit 2" + (
            "; same fixtures after a rebuild" if verb == "snapshot" else ""
        )
        yield Row(
            f"{verb}, 50,000 chunks",
            large.wall,
            "itself at 5,000",
            small.wall,
            12,
            remark,
            large.gigabytes < 2 and same,
        )
