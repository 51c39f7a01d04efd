"""eval and diff, on generated suites whose blocks are those of the example's fixtures."""

import json
import os
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import ALTERNATIVES_BIN, ROOT, Command, Cost, Row, alternative, medians, once, ragsnap


def write_suite(suite: Path, size: int, moved: bool) -> None:
    """Ten blocks and a trace for each case. Half the cases have a keyword, and a tenth fail."""
    recorded = (json.loads(path.read_bytes()) for path in sorted((ROOT / "fixtures").glob("*.json")))
    pool = [block for fixture in recorded for block in fixture["lookupResult"]["blocks"]]
    chance, cases = random.Random(size), []
    for folder in ("cases", "fixtures"):
        (suite / folder).mkdir(parents=True, exist_ok=True)
    for number in range(size):
        blocks = [block | {"docId": f"{chance.randrange(10**6)}/{block['docId']}"} for block in chance.sample(pool, 10)]
        answer = blocks[chance.randrange(3)] if number % 10 else blocks[chance.randrange(6, 10)]
        words = answer["content"].split()
        docs = [answer["docId"], *(f"other/{chance.randrange(10**6)}.md" for _ in range(chance.randrange(2)))]
        case: dict[str, Any] = {"caseId": f"case-{number}", "query": f"{' '.join(words[:9])} {number}?"}
        keywords = [" ".join(words[-3:])] * (number % 2)
        cases.append(case | {"expectedDocs": docs, "maxRank": 5, "tags": [f"tag-{number % 8}"]})
        cases[-1] |= {"expectedKeywords": keywords} if keywords else {}
        if moved and number % 3 == 0:
            random.Random(number).shuffle(blocks)
        rank = blocks.index(answer) + 1
        ranks = {"inCollection": True, "inScope": True, "dense": rank, "bm25": rank + 1, "fused": rank}
        missed = ranks | {"dense": None, "bm25": None, "fused": None}
        trace = {"depth": 50, "docs": dict(zip(docs, (ranks, missed), strict=False))}
        trace |= {"keywords": {word: {"state": "whole", "chunks": [answer["evidenceKey"]]} for word in keywords}}
        fixture = {"schemaVersion": 1, **case, "retrievedAt": "2026-01-31T09:30:00Z", "searchMode": "hybrid"}
        fixture |= {"lookupResult": {"found": True, "blocks": blocks}, "trace": trace}
        text = json.dumps(fixture, indent=2, ensure_ascii=False)
        (suite / "fixtures" / f"case-{number}.json").write_text(text, "utf-8")
    (suite / "cases" / "golden.json").write_text(json.dumps({"schemaVersion": 1, "cases": cases}, indent=2))


def _with_baseline(work: Path, size: int) -> Path:
    suite = work / f"offline-{size}"
    write_suite(suite, size, moved=False)
    once(ragsnap("baseline-update", suite))
    once(ragsnap("export", suite, f"--to={suite / 'before'}"))
    return suite


def _scorers(suite: Path, export: str) -> dict[str, Command]:
    qrels, run = suite / export / "qrels.txt", suite / export / "run.txt"
    toolkit: Command = [ALTERNATIVES_BIN / "toolkit-rag", "score", "--queries", qrels, "--retrieved", run, "--k", "10"]
    return {
        "ir_measures": alternative("with_ir_measures", qrels, run),
        "ranx": alternative("with_ranx", qrels, run),
        "toolkit-rag-quality": [*toolkit, "--out", suite / f"{export}.json"],
    }


def _parse(suite: Path) -> Command:
    return [sys.executable, "-S", ROOT / "benchmarks" / "alternatives.py", "parse", suite / "fixtures"]


def small(work: Path) -> Iterator[Row]:
    suite = _with_baseline(work, 50)
    others = _scorers(suite, "before")
    ranx = medians([others.pop("ranx")], 1)
    ours, *theirs = medians([ragsnap("eval", suite), *others.values()], 15)
    metrics = json.loads((suite / "reports" / "latest.json").read_bytes())["metrics"]
    agrees = all(abs(metrics[name] - value) < 1e-6 for name, value in json.loads(theirs[0].output).items())
    yield Row("eval, 50 cases (CPU)", ours.cpu, "ir_measures", theirs[0].cpu, 0.5, "same figures", agrees)
    for name, cost in (("toolkit-rag-quality", theirs[1]), ("ranx", ranx[0])):
        yield Row("eval, 50 cases (CPU)", ours.cpu, name, cost.cpu)


def beside_parsing(work: Path) -> Iterator[Row]:
    suite = _with_baseline(work / "parsing", 10_000)
    for verb, most in (("eval", 4.2), ("diff", 5)):
        write_suite(suite, 10_000, moved=verb == "diff")
        os.sync()  # Otherwise the disk is still busy with the files that were just generated.
        ours, parsed = medians([ragsnap(verb, suite), _parse(suite)], 5, codes=(0, 1))
        yield Row(f"{verb}, 10,000 cases", ours.wall, "json.loads alone", parsed.wall, most, f"{ours.gigabytes:.2f} GB")


def large(work: Path) -> Iterator[Row]:
    suite, huge = _with_baseline(work, 10_000), _with_baseline(work, 100_000)

    def in_turns(verb: str) -> list[Cost]:
        os.sync()  # Otherwise the disk is still busy with the files that were just generated.
        return medians([ragsnap(verb, suite), ragsnap(verb, huge)], 5, codes=(0, 1))

    evaluated, huge_eval = in_turns("eval")
    write_suite(suite, 10_000, moved=True)
    write_suite(huge, 100_000, moved=True)
    diffed, huge_diff = in_turns("diff")
    others = _scorers(suite, "before")
    for name, cost in zip(others, medians(list(others.values()), 1), strict=True):
        yield Row("eval, 10,000 fixtures", evaluated.wall, f"{name}, on ids alone", cost.wall)
    once(ragsnap("export", suite, f"--to={suite / 'after'}"))
    scored = once(_scorers(suite, "after")["toolkit-rag-quality"])
    reports: Command = ["--baseline", suite / "before.json", "--candidate", suite / "after.json", "--test", "t-test"]
    compared = once([ALTERNATIVES_BIN / "toolkit-rag", "compare", *reports], codes=(0, 4))
    yield Row("diff, 10,000 cases", diffed.wall, "toolkit-rag-quality, on ids alone", scored.wall + compared.wall)
    trec = (suite / name for name in ("before/qrels.txt", "after/run.txt", "before/run.txt"))
    yield Row(
        "diff, 10,000 cases", diffed.wall, "ranx, on ids alone", medians([alternative("with_ranx", *trec)], 1)[0].wall
    )
    yield _growth("eval, 100,000 cases", evaluated, huge_eval)
    yield _growth("diff, 100,000 cases", diffed, huge_diff)
    for each, size in ((suite, 10_000), (huge, 100_000)):
        _add_documents(each, size)
    os.sync()
    costs = medians([ragsnap("diff", suite), ragsnap("diff", huge)], 3)
    yield _growth("diff, 100,000 cases and 100,000 documents", *costs)
    shutil.rmtree(huge)


def _growth(work: str, smaller: Cost, larger: Cost) -> Row:
    memory = f"{larger.gigabytes:.2f} GB, limit 1"
    return Row(work, larger.wall, "itself at 10,000", smaller.wall, 12, memory, larger.gigabytes < 1)


def _add_documents(suite: Path, size: int) -> None:
    """The lock and the baseline then know each document, and one has been edited and recorded since."""
    corpus = suite / "cases" / "corpus"
    for number in range(size):
        (corpus / f"part-{number % 100}").mkdir(parents=True, exist_ok=True)
        (corpus / f"part-{number % 100}" / f"page-{number}.md").write_text(f"# Page {number}\n\n" + "Some text. " * 50)
    lock: Command = [sys.executable, ROOT / "benchmarks" / "stages.py", "lock", suite]
    once(lock)
    once(ragsnap("baseline-update", suite))
    (corpus / "part-0" / "page-0.md").write_text("Edited.")
    once(lock)
