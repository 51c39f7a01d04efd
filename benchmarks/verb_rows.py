"""Each verb beside the earlier release, on a generated manual and on one ten times its size. And `ci` on a lookup."""

import atexit
import json
import random
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import accumulate, product
from pathlib import Path

from live_rows import embedding_service
from measure import Cost, Row, git, middle
from sides import SETTINGS, Side, against_release, both_sides

_SMALL, _LARGE = 100, 1000
_RUNS = 3
_MOST_GROWTH = 12
# By verb: its flags, and the most that it may take, as a share of the earlier release's time.
VERBS: dict[str, tuple[list[str], float]] = {
    "seed": (["--rebuild"], 1),
    "snapshot": ([], 1),
    "eval": ([], 1.25),
    "diff": ([], 1.15),
    "loop": ([], 1),
    "ci": (["--base=main"], 1),
    "baseline-update": (["--note=the pages were shortened"], 1.7),
    "review": ([], 1),
    "why": (["c0"], 1.15),
    "blame": ([], 1),
    "report": ([], 1.15),
    "search": (["how do I renew a key"], 1),
    "draft": ([f"--count={_LARGE}"], 1),
    "import": (["{suite}/new-cases.csv"], 1.15),
    "judge": ([], 1.2),
    "relabel": ([], 1),
    "export": ([], 1.35),
    "strength": ([], 1),
    "compare": ([], 1),
    "tune": ([], 1),
}
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_WORDS = random.Random(1).sample(["".join(parts) for parts in product(_SYLLABLES, repeat=3)], 20_000)
_WEIGHTS = list(accumulate(1 / (rank + 30) for rank in range(len(_WORDS))))
_SENTENCES = ("The {} {} is kept in the {} of each {}.", "If a {} has no {}, then {} it with the {}.")
_LOOKUP = '''\
"""Ranks the pages by the rare words that they share with the query."""
import math, re
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent
with open({log!r}, "a") as log:
    print(HERE, file=log)
PAGES = {{path.relative_to(HERE / "docs").as_posix(): path.read_text() for path in sorted(HERE.glob("docs/*/*.md"))}}
HOLDERS = {{}}
for name, text in PAGES.items():
    for word in sorted(set(re.findall(r"\\w{{6}}", text))):
        HOLDERS.setdefault(word, []).append(name)

def search(query, top_k):
    scores = Counter()
    for word in re.findall(r"\\w{{6}}", query):
        for name in HOLDERS.get(word, ()):
            scores[name] += math.log(len(PAGES) / len(HOLDERS[word]))
    return [{{"docId": name, "content": PAGES[name]}} for name, _ in scores.most_common(top_k)]
'''


def _write_manual(suite: Path, pages: int, cases_a_page: int) -> None:
    """Pages of three sections, with word frequencies as in prose. Each case asks for the start of a section."""
    chance = random.Random(pages)
    cases: list[dict[str, object]] = []
    for number in range(pages):
        name, text = _page_name(number), f"# {' '.join(chance.sample(_WORDS, 2))}\n"
        for section in range(3):
            heading, *words = (chance.choices(_WORDS, cum_weights=_WEIGHTS, k=4) for _ in range(6))
            sentences = [chance.choice(_SENTENCES).format(*each) for each in words]
            text += f"\n## The {' '.join(heading[:3])}\n\n{' '.join(sentences)}\n"
            if section < cases_a_page:
                asked = {"query": f"where is the {' '.join(heading[:2] + words[0])}", "expectedDocs": [name]}
                cases.append({"caseId": f"c{len(cases)}", **asked, "expectedKeywords": [sentences[0][:-1]]})
        (suite / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        (suite / "docs" / name).write_text(text)
    (suite / "cases").mkdir()
    (suite / "cases" / "golden.json").write_text(json.dumps({"schemaVersion": 1, "cases": cases}, indent=2))
    rows = (f"what is {' '.join(chance.sample(_WORDS, 3))},{_page_name(number)}\n" for number in range(pages))
    (suite / "new-cases.csv").write_text("query,expectedDocs\n" + "".join(rows))
    (suite / ".gitignore").write_text("__pycache__\nreports/*\n!reports/baseline.*\n")


def _page_name(number: int) -> str:
    return f"part-{number % 10}/page-{number}.md"


def _commit(side: Side, message: str) -> None:
    git(side.suite, "add", "-A")
    git(side.suite, "commit", "-qm", message)


def _commit_baseline(side: Side) -> None:
    git(side.suite, "init", "-q", "--initial-branch=main")
    side.run("loop")
    side.run("baseline-update")
    _commit(side, "Add the suite")


def _harm(docs: Path, pages: int) -> None:
    """One page in fifty loses its answer, and as many are renamed."""
    for number in range(0, pages, 50):
        page, moved = docs / _page_name(number), docs / _page_name(number + 1)
        title, _, *rest = page.read_text().split("\n## ")
        page.write_text("\n## ".join([title, *rest]))
        moved.rename(moved.with_stem(f"moved-{number}"))


@cache
def _on_a_harmful_branch(work: Path, pages: int, port: int) -> list[Side]:
    def write(suite: Path) -> None:
        _write_manual(suite, pages, 1)
        embedding = f'[embedding]\nprovider = "openai"\nmodel = "words"\nbase-url = "http://127.0.0.1:{port}"\n'
        (suite / "ragsnap.toml").write_text(f'[corpus]\npath = "docs"\n{SETTINGS}{embedding}')

    sides = both_sides(work / f"verbs-{pages}", write, work / "verbs-cache")
    for side in sides:
        _commit_baseline(side)
        git(side.suite, "switch", "-qc", "edit")
        _harm(side.suite / "docs", pages)
        side.run("loop")
        _commit(side, "Edit the manual")
    return sides


def _timed(sides: list[Side], verb: str, flags: list[str]) -> list[Cost]:
    """Each run starts from the commit. A first round warms the caches."""

    def run(side: Side) -> Cost:
        git(side.suite, "reset", "-q", "--hard")
        git(side.suite, "clean", "-qfd")
        return side.run(verb, *(flag.format(suite=side.suite) for flag in flags))

    return middle([[run(side) for side in sides] for _ in range(_RUNS + 1)][1:])


@cache
def _port() -> int:
    """One service for all verbs, since its address is part of their suites."""
    services = ExitStack()
    atexit.register(services.close)
    return services.enter_context(embedding_service())


def one_verb(verb: str, work: Path) -> Iterator[Row]:
    (flags, most), ours = VERBS[verb], []
    for pages in (_SMALL, _LARGE):
        costs = _timed(_on_a_harmful_branch(work, pages, _port()), verb, flags)
        ours.append(costs[0].wall)
        yield against_release(f"{verb}, {pages:,} pages and cases", costs, most)
    yield Row(f"{verb}, {_LARGE:,} pages and cases", ours[1], f"itself at {_SMALL:,}", ours[0], _MOST_GROWTH)


def init(work: Path) -> Iterator[Row]:
    sides = [Side(work / "init", is_release) for is_release in (False, True)]

    def run(side: Side) -> Cost:
        shutil.rmtree(side.suite, ignore_errors=True)
        return side.run("init")

    yield against_release("init", middle([[run(side) for side in sides] for _ in range(9)]), 1)


def ci_with_a_lookup(work: Path) -> Iterator[Row]:
    """Main has moved on since its baseline, and the branch commits no recording. So both must be run."""
    log = work / "lookup-folders.txt"

    def write(suite: Path) -> None:
        _write_manual(suite, 1000, 3)
        (suite / "retrieval.py").write_text(_LOOKUP.format(log=str(log)))
        lookup = '[lookup]\nsource = "python"\nfunction = "retrieval:search"\n'
        (suite / "ragsnap.toml").write_text(f'[corpus]\npath = "docs"\n{lookup}')

    sides = both_sides(work / "ci-lookup", write)
    for side in sides:
        _commit_baseline(side)
        for number, branch in enumerate(("main", "edit")):
            git(side.suite, "switch", "-qC", branch)
            page = side.suite / "docs" / _page_name(number)
            page.write_text(page.read_text() + f"\nThis page was checked for {branch}.\n")
            _commit(side, "Edit a page")
    log.unlink()
    costs = _timed(sides, "ci", ["--base=main"])
    elsewhere = [line for line in log.read_text().splitlines() if not line.startswith(str(work.resolve()))]
    row = against_release("ci, a Python lookup and 3,000 cases", costs, 0.7)
    yield row.checking("each run also ran the merge base", len(elsewhere) >= len(sides) * (_RUNS + 1))
