"""Replays a manual's real edits against the gate, and then harms what is left. It exits 1 if a goal is missed.

The replay itself is a script that comes with the data. It prints a line for each edit, and its totals last.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import ROOT

MOST_RED = 1
RUN = [sys.executable, str(ROOT / "scripts" / "run.py")]
# The same command, with a reader that drops the second half of each page.
HALVING_READER = f"""
import sys
sys.path.insert(0, {str(ROOT / "scripts")!r})
from ragsnap import cli
from ragsnap.engine.documents import reading

whole = reading.document_of

def halved(*given):
    document = whole(*given)
    return document._replace(text=document.text[: len(document.text) // 2])

reading.document_of = halved
cli.main(["seed", "--rebuild", *sys.argv[2:]])
cli.run(sys.argv[1:])
"""


def delete_a_page(repository: Path) -> list[str]:
    baseline = json.loads((repository / "rag-tests/reports/baseline.json").read_bytes())
    pages = sorted(
        {doc for row in baseline["cases"] for doc in row.get("follows", {}).get("docs", row["expect"]["expectedDocs"])}
    )
    present = [page for page in pages if (repository / "docs" / page).exists()]
    (repository / "docs" / present[len(present) // 2]).unlink()
    return [*RUN, "loop"]


def cut_half_the_pages(repository: Path) -> list[str]:
    for page in sorted((repository / "docs").rglob("*.md"))[::2]:
        page.write_text("".join(page.read_text("utf-8").splitlines(keepends=True)[:10]), "utf-8")
    return [*RUN, "loop"]


# Each changes the repository, and gives the command to run.
HARMS: dict[str, Callable[[Path], list[str]]] = {
    "A page that has a case is deleted": delete_a_page,
    "Half the pages are cut to ten lines": cut_half_the_pages,
    "chunk-tokens = 48": lambda repository: [*RUN, "loop", "--set=corpus.chunk-tokens=48"],
    "A reader drops the second half of each page": lambda repository: [sys.executable, "-c", HALVING_READER, "loop"],
}


def is_red(repository: Path, harm: str) -> bool:
    suite = repository / "rag-tests"
    done = subprocess.run([*HARMS[harm](repository), f"--suite={suite}"], capture_output=True, text=True)
    objections = json.loads((suite / "reports/diff.json").read_bytes())["objections"]
    print(f"{harm}: exit {done.returncode}, {'; '.join(objections)}", flush=True)
    subprocess.run(["git", "restore", "."], cwd=repository, check=True)
    return done.returncode == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path, help="replay-history")
    parser.add_argument("bundle", type=Path, help="a git bundle with a docs/ folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repository, command = Path(folder, "manual"), Path(sys.executable).with_name("ragsnap")
        lines = []
        with subprocess.Popen(
            [args.script, command, args.bundle, "--work", repository], stdout=subprocess.PIPE, text=True
        ) as replay:
            for line in replay.stdout or ():
                print(line, end="", flush=True)
                lines.append(line)
        if replay.returncode:
            return 2
        caught = [is_red(repository, harm) for harm in HARMS]
    return 0 if json.loads(lines[-1])["red"] <= MOST_RED and all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
