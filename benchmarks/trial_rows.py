"""tune, and the reranking stage."""

import json
import os
import shutil
import threading
import zlib
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from measure import Row, medians, once, ragsnap
from sides import SETTINGS, against_release, both_sides

# A name on the hub, or a folder.
_RERANKER = os.environ.get("RAGSNAP_BENCH_RERANKER", "cross-encoder/ms-marco-MiniLM-L6-v2")
_PLAIN_SCIFACT = f'[corpus]\npath = "cases/corpus.jsonl"\nchunking = "none"\n{SETTINGS}'


def _write_cases(suite: Path, cases: list[dict[str, Any]]) -> None:
    (suite / "cases" / "golden.json").write_text(json.dumps({"schemaVersion": 1, "cases": cases}))


def plain_scifact(suite: Path, data: Path, count: int) -> Path:
    """Under the default settings, with the 300 test queries first and then those for training."""
    source = data / "scifact"
    queries = {row["_id"]: row["text"] for row in map(json.loads, (source / "queries.jsonl").read_text().splitlines())}
    labels: dict[str, dict[str, int]] = {}
    for split in ("test", "train"):
        for line in (source / "qrels" / f"{split}.tsv").read_text().splitlines()[1:]:
            query, doc, grade = line.split()
            labels.setdefault(query, {})[doc] = int(grade)
    (suite / "cases").mkdir(parents=True)
    shutil.copyfile(source / "corpus.jsonl", suite / "cases" / "corpus.jsonl")
    (suite / "ragsnap.toml").write_text(_PLAIN_SCIFACT)
    _write_cases(suite, [{"caseId": q, "query": queries[q], "expectedDocs": labels[q]} for q in list(labels)[:count]])
    return suite


def tuning(work: Path, data: Path) -> Iterator[Row]:
    sides = both_sides(work / "tune", lambda suite: plain_scifact(suite, data, 1000))
    yield against_release("tune, 1,000 SciFact queries", medians([side.command("tune") for side in sides], 3), 1)


class _Reranker(BaseHTTPRequestHandler):
    """Gives each pair an arbitrary score of its own. A repeated snapshot costs the same whatever they are."""

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        scores = (zlib.crc32((asked["query"] + text).encode()) / 2**32 for text in asked["documents"])
        results = [{"index": at, "relevance_score": score} for at, score in enumerate(scores)]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"results": results}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _reranked_again(name: str, plain: Path, *settings: str) -> Row:
    reranked = Path(shutil.copytree(plain, f"{plain}-reranked"))
    flags = [f"--set=rerank.{setting}" for setting in settings]
    ours, theirs = medians([ragsnap("snapshot", reranked, *flags), ragsnap("snapshot", plain)], 3)
    work, remark = f"a reranked snapshot, repeated, {name}", f"CPU {ours.cpu / theirs.cpu:.2f}"
    return Row(work, ours.wall, "one with no reranker", theirs.wall, 1.3, remark, " 0 changed" in ours.output)


def reranking(work: Path, data: Path) -> Iterator[Row]:
    once(ragsnap("init", work / "rerank-example"))
    yield _reranked_again("the example, ONNX", work / "rerank-example", f"model={_RERANKER}")
    suite = plain_scifact(work / "rerank-scifact", data, 300)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Reranker) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"base-url=http://127.0.0.1:{server.server_port}"
        row = _reranked_again("SciFact, HTTP", suite, "provider=http", "model=arbitrary", address)
        server.shutdown()
    yield row
