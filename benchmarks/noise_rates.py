"""How often the gate is red on a noisy pipeline, with and without a real change. It exits 1 if a goal is missed.

Each row accepts one recording of 50 cases with lookup.repeats = 8, and then runs `snapshot` and `diff` 40 times.
Where the pipeline is changed, each of the 40 starts again from the accepted recording.
"""

import argparse
import contextlib
import io
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap import cli

CASES, RECORDINGS = 50, 40
Search = Callable[[int], list[tuple[str, str]]]
SETTINGS = '[lookup]\nsource = "python"\nfunction = "{module}:search"\nrepeats = 8\n'


class Source:
    """What `search` answers with, and how often it was called."""

    answer: Search
    calls = 0


def search(query: str) -> list[dict[str, Any]]:
    Source.calls += 1
    return [{"docId": doc, "content": text} for doc, text in Source.answer(int(query))]


def simulated(chance: random.Random, miss: float, ways: str = "d", broken: int = -1, ties: int = 0) -> Search:
    """The ways to miss: the document is dropped, pushed out of the window, or has another passage; or no hit at all.

    In the first `ties` cases it also comes first or second by the toss of a coin.
    """

    def answer(number: int) -> list[tuple[str, str]]:
        others = sorted(range(14), key=lambda place: place + chance.gauss(0, 1.5))
        hits = [(f"other-{number}-{place}", f"text {place}") for place in others]
        right = (f"doc-{number}", "the answer")
        way = chance.choice(ways) if number == broken or chance.random() < miss else ""
        if way == "e":
            return []
        if way != "d":
            rank = chance.randrange(3, 10) if way == "p" else chance.randrange(2 if number < ties else 1)
            hits.insert(rank, (right[0], "another passage") if way == "k" else right)
        return hits[:10]

    return answer


def approximate(chance: random.Random, probes: int) -> Search:
    """FAISS's IVF index on 4,000 vectors, as eight replicas that were each trained anew. A call goes to any of them."""
    import faiss
    import numpy

    faiss.omp_set_num_threads(1)
    fixed = numpy.random.default_rng(0)
    vectors = fixed.standard_normal((4000, 32), dtype="float32")
    queries = vectors[:CASES] + 0.5 * fixed.standard_normal((CASES, 32), dtype="float32")
    replicas = []
    for _ in range(8):
        index: Any = faiss.index_factory(32, "IVF32,Flat")
        index.cp.seed, index.cp.niter, index.nprobe = chance.randrange(2**31), 4, probes
        index.train(vectors)
        index.add(vectors)
        replicas.append(index)

    def answer(number: int) -> list[tuple[str, str]]:
        found = chance.choice(replicas).search(queries[number : number + 1], 10)[1][0]
        return [(f"doc-{place}", "the answer") for place in found]

    return answer


class Scenario(NamedTuple):
    name: str
    before: Callable[[], Search]
    # None for no change.
    after: Callable[[], Search] | None = None
    # The one case that may be named as newly failing.
    broken: str = ""
    most_calls: float = 8


def scenarios(chance: random.Random) -> Iterator[Scenario]:
    def pipeline(miss: float, ways: str = "d", **more: int) -> Callable[[], Search]:
        return lambda: simulated(chance, miss, ways, **more)

    yield Scenario("no noise, no change", lambda: lambda number: [(f"doc-{number}", "the answer")], most_calls=2)
    for ways, how in (("d", "one way"), ("dpke", "four ways")):
        usual, name = pipeline(0.2, ways), f"20% miss in {how}"
        yield Scenario(f"{name}, no change", usual)
        yield Scenario(f"{name}, one case always", usual, pipeline(0.2, ways, broken=7), "c7")
        yield Scenario(f"{name}, then 50%", usual, pipeline(0.5, ways))
    yield Scenario("5% miss, no change", pipeline(0.05))
    yield Scenario("5% miss, then 25%", pipeline(0.05), pipeline(0.25))
    yield Scenario("35% miss, no change", pipeline(0.35))
    yield Scenario("20% miss and 15 near ties, no change", pipeline(0.2, ties=15))
    yield Scenario("IVF with 4 probes, no change", lambda: approximate(chance, 4))
    yield Scenario("IVF with 4 probes, then 1", lambda: approximate(chance, 4), lambda: approximate(chance, 1))


def run(verb: str, suite: Path, *flags: str) -> int:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        code = cli.main([verb, "--suite", str(suite), *flags])
    assert code in (0, 1) or "--check" in flags, errors.getvalue()
    return code


def accepted_suite(suite: Path, scenario: Scenario) -> None:
    expected = {"maxRank": 3, "expectedKeywords": ["the answer"]}
    cases = [{"caseId": f"c{at}", "query": str(at), "expectedDocs": [f"doc-{at}"], **expected} for at in range(CASES)]
    (suite / "cases").mkdir(parents=True)
    (suite / "cases" / "golden.json").write_text(json.dumps({"schemaVersion": 1, "cases": cases}))
    (suite / "ragsnap.toml").write_text(SETTINGS.format(module=__name__))
    Source.answer = scenario.before()
    run("snapshot", suite)
    run("baseline-update", suite)
    shutil.copytree(suite / "fixtures", suite / "accepted")


def measure(suite: Path, scenario: Scenario) -> tuple[str, bool]:
    accepted_suite(suite, scenario)
    red = rewritten = locks = asked = refused = 0
    for _ in range(RECORDINGS):
        if scenario.after:
            shutil.copytree(suite / "accepted", suite / "fixtures", dirs_exist_ok=True)
        Source.answer = (scenario.after or scenario.before)()
        before = {path: path.read_bytes() for path in (suite / "fixtures").iterdir()}
        if not scenario.after:
            refused += run("snapshot", suite, "--check") != 0
        Source.calls = 0
        run("snapshot", suite)
        asked += Source.calls
        changed = [path.suffix for path, data in before.items() if path.read_bytes() != data]
        rewritten, locks = rewritten + changed.count(".json"), locks + changed.count(".lock")
        is_red = run("diff", suite) == 1
        if scenario.broken:
            report = json.loads((suite / "reports" / "diff.json").read_bytes())
            named = [each["caseId"] for each in report["newlyFailing"]]
            is_red &= named == [scenario.broken] and "noisier" not in str(report["objections"])
        red += is_red
    calls = asked / CASES / RECORDINGS
    is_met = red >= RECORDINGS - 1 if scenario.after else red <= 2 and rewritten <= 5 * RECORDINGS
    figures = f"{red} | {rewritten / RECORDINGS:.2f} | {locks} | {calls:.1f} | {'' if scenario.after else refused}"
    return figures, is_met and calls <= scenario.most_calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the rows whose name has this text")
    args = parser.parse_args()
    print(f"| Pipeline | Red of {RECORDINGS} | Fixtures rewritten | Locks rewritten | Calls a case | Checks failed | |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
    all_met = True
    for scenario in scenarios(random.Random(args.seed)):
        if args.only in scenario.name:
            with tempfile.TemporaryDirectory() as folder:
                figures, is_met = measure(Path(folder), scenario)
            print(f"| {scenario.name} | {figures} | {'met' if is_met else 'MISSED'} |", flush=True)
            all_met &= is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
