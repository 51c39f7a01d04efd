"""The everyday work, beside the last release. Each side has a suite of its own, which it wrote itself."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from live_rows import embedding_service, generated_suite
from measure import LAST_RELEASE, Command, Cost, Row, medians, once, ragsnap, released
from offline_rows import write_suite
from trial_rows import plain_scifact

_AGAINST = f"release {LAST_RELEASE}"
# Some cases always fail.
_CODES = (0, 1)


def _sides(verb: str, work: Path) -> list[Command]:
    return [ragsnap(verb, work / "now"), released(ragsnap(verb, work / "released"))]


def _prepare(work: Path, write: Callable[[Path], object], *verbs: str, cache: Path | None = None) -> None:
    write(work / "now")
    shutil.copytree(work / "now", work / "released")
    for verb in verbs:
        for command in _sides(verb, work):
            once(command, cache, _CODES)


def _after_edits(verb: str, work: Path, runs: int, cache: Path | None = None) -> list[Cost]:
    """Each side gets other words, so that neither finds its new vector in the cache."""
    rounds = []
    for _ in range(runs):
        for corpus in work.glob("*/cases/corpus.jsonl"):
            new_start = f'"text": "{uuid.uuid4().hex[:8]} '.encode()
            corpus.write_bytes(corpus.read_bytes().replace(b'"text": "', new_start, 1))
        rounds.append([once(command, cache, _CODES) for command in _sides(verb, work)])
    return [sorted(costs)[runs // 2] for costs in zip(*rounds, strict=True)]


def _row(work: str, costs: Sequence[Cost], most: float, holds: bool = True) -> Row:
    now, then = costs
    remark = f"CPU {now.cpu:.3g} s and {then.cpu:.3g} s; {now.gigabytes:.2f} GB and {then.gigabytes:.2f} GB"
    return Row(work, now.wall, _AGAINST, then.wall, most, remark, holds)


def _embedded_one(costs: Sequence[Cost]) -> bool:
    return all("(1 embedded" in cost.output for cost in costs)


def offline(work: Path) -> Iterator[Row]:
    _prepare(work / "eval", lambda suite: write_suite(suite, 50, moved=False), "baseline-update")
    yield _row("eval, 50 cases", medians(_sides("eval", work / "eval"), 21, _CODES), 1)
    _prepare(work / "diff", lambda suite: write_suite(suite, 10_000, moved=False), "baseline-update")
    for suite in (work / "diff").iterdir():
        write_suite(suite, 10_000, moved=True)
    os.sync()  # Otherwise the disk is still busy with the files that were just generated.
    yield _row("diff, 10,000 cases", medians(_sides("diff", work / "diff"), 5, _CODES), 0.8)


def loop(work: Path, data: Path) -> Iterator[Row]:
    """With the default settings, a baseline, and every other vector in the user's cache."""
    _prepare(work / "loop", lambda suite: plain_scifact(suite, data, 300), "snapshot", "baseline-update")
    costs = _after_edits("loop", work / "loop", 3)
    yield _row("loop, SciFact, one document changed", costs, 0.6, _embedded_one(costs))


def large_corpus(work: Path) -> Iterator[Row]:
    work, cache = work / "large-corpus", work / "large-corpus-cache"
    with embedding_service() as port:
        _prepare(work, lambda suite: generated_suite(suite, 50_000, port), "seed", cache=cache)
        costs = _after_edits("seed", work, 1, cache)
        yield _row("seed, 50,000 chunks, one document changed", costs, 0.2, _embedded_one(costs))
        now, then = (once(command, cache) for command in _sides("snapshot", work))
        yield _row("snapshot, 50,000 chunks, in no more memory", [now, then], 1, now.gigabytes <= then.gigabytes)
