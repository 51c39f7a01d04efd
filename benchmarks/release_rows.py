"""The everyday work of the built-in search, beside the earlier release."""

import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from live_rows import embedding_service, generated_suite, same_after_rebuild
from measure import Cost, Row, git, middle, once
from sides import SETTINGS, Side, against_release, both_sides
from trial_rows import plain_scifact

_RUNS = 5
_MOST_GIGABYTES = 2


def _edit_first_record(suite: Path) -> None:
    corpus = suite / "cases" / "corpus.jsonl"
    corpus.write_bytes(corpus.read_bytes().replace(b'"text": "', f'"text": "{uuid.uuid4().hex[:8]} '.encode(), 1))


def _edit_a_page(suite: Path) -> None:
    page = suite / "docs" / "concepts" / "cache.md"
    git(suite, "restore", str(page))
    page.write_bytes(page.read_bytes() + f"See note {uuid.uuid4().hex[:8]}.\n".encode())


def _after_edits(verb: str, sides: list[Side], edit: Callable[[Path], None], runs: int) -> list[Cost]:
    """Each edit has new words, so that neither side finds its vector in the cache."""
    rounds = []
    for _ in range(runs):
        for side in sides:
            edit(side.suite)
        rounds.append([side.run(verb) for side in sides])
    return middle(rounds)


def _loop_row(name: str, sides: list[Side], edit: Callable[[Path], None], most: float) -> Row:
    for side in sides:
        side.run("loop")
        side.run("baseline-update")
    costs = _after_edits("loop", sides, edit, _RUNS)
    row = against_release(f"loop after one edit, {name}", costs, most)
    return row.checking("same fixtures as from nothing", same_after_rebuild(sides[0].suite))


def loop_scifact(work: Path, data: Path) -> Iterator[Row]:
    sides = both_sides(work / "loop-scifact", lambda suite: plain_scifact(suite, data, 300))
    yield _loop_row("SciFact", sides, _edit_first_record, 0.85)


def loop_manual(work: Path, data: Path) -> Iterator[Row]:
    def write(suite: Path) -> None:
        git(work, "clone", "-q", str((data / "uv-docs" / "history.bundle").absolute()), str(suite))
        (suite / "ragsnap.toml").write_text(f'[corpus]\npath = "docs"\n{SETTINGS}')
        once(Side(suite, is_release=True).command("draft"))  # Both sides get the same cases.

    yield _loop_row("the uv manual", both_sides(work / "loop-manual", write), _edit_a_page, 0.7)


def large_corpus(work: Path) -> Iterator[Row]:
    work = work / "large-corpus"
    with embedding_service() as port:
        sides = both_sides(work, lambda suite: generated_suite(suite, 50_000, port), work / "cache")
        for side in sides:
            side.run("seed")
        edited = _after_edits("seed", sides, _edit_first_record, 1)
        yield against_release("seed after one edit, 50,000 chunks", edited, 1)
        costs = [side.run("snapshot") for side in sides]
    row = against_release("snapshot, 50,000 chunks", costs, 1)
    yield row.checking(f"limit {_MOST_GIGABYTES} GB", costs[0].gigabytes <= _MOST_GIGABYTES)
