"""Replays a manual's real edits as pull requests, and then harms what is left. It exits 1 if a goal is missed.

Each edit goes through `ci` on its branch and `ci --refresh` on main. Where it is red, the offered lines are accepted.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import git, once, ragsnap

MOST_RED = 2


class Manual:
    def __init__(self, repository: Path) -> None:
        self.repository, self.docs, self.suite = repository, repository / "docs", repository / "rag-tests"

    def run(self, verb: str, *flags: str, codes: tuple[int, ...] = (0,)) -> str:
        return once(ragsnap(verb, self.suite, *flags), codes=codes).output

    def commit(self, message: str) -> None:
        git(self.repository, "add", "-A")
        git(self.repository, "commit", "-q", "--allow-empty", "-m", message)

    def check(self) -> tuple[dict[str, Any], str]:
        """A pull request's job, which commits nothing. It gives diff.json and what was printed."""
        self.commit("Edit the manual")
        output = self.run("ci", "--base=main", codes=(0, 1))
        git(self.repository, "reset", "-q", "--hard")
        git(self.repository, "clean", "-qfd")
        return json.loads((self.suite / "reports/diff.json").read_bytes()), output

    def accept(self, diff: dict[str, Any]) -> None:
        lines = [f"{each['caseId']} [{each['outcome']}]: the page was edited\n" for each in diff["toAccept"]]
        (self.suite / "cases/accept").mkdir(exist_ok=True)
        (self.suite / "cases/accept/edit.txt").write_text("".join(lines), "utf-8")
        if not self.check()[0]["passed"]:
            sys.exit("The offered lines did not end in green.")

    def merge(self) -> None:
        git(self.repository, "switch", "-qC", "main")
        self.run("ci", "--refresh")
        git(self.repository, "diff", "--exit-code", "--stat")
        self.run("diff")
        git(self.repository, "switch", "-qC", "edit")

    def use_small_chunks(self) -> None:
        settings = self.suite / "ragsnap.toml"
        settings.write_text(settings.read_text("utf-8").replace("[corpus]", "[corpus]\nchunk-tokens = 48"), "utf-8")

    def tested_pages(self) -> list[Path]:
        """Those whose case passes, the shortest first."""
        rows = json.loads((self.suite / "reports/baseline.json").read_bytes())["cases"]
        pages = {self.docs / row["answer"][0] for row in rows if row["passed"] and "answer" in row}
        return sorted((page for page in pages if len(_sections(page)) > 2), key=lambda page: page.stat().st_size)


def _sections(page: Path) -> list[str]:
    return re.split(r"(?m)^(?=## )", page.read_text("utf-8"))


def delete_a_page(pages: list[Path]) -> list[Path]:
    page = pages[len(pages) // 2]
    page.unlink()
    return [page]


def cut_a_page_to_a_quarter(pages: list[Path]) -> list[Path]:
    page = pages[len(pages) // 2]
    text = page.read_text("utf-8")
    page.write_text(text[: len(text) // 4], "utf-8")
    return [page]


def cut_the_main_section_from_four_short_pages(pages: list[Path]) -> list[Path]:
    for page in pages[:4]:
        sections = _sections(page)
        sections.remove(max(sections[1:], key=len))
        page.write_text("".join(sections), "utf-8")
    return pages[:4]


# Each gives the pages that it harmed, which the verdict must name.
HARMS: list[Callable[[list[Path]], list[Path]]] = [
    delete_a_page,
    cut_a_page_to_a_quarter,
    cut_the_main_section_from_four_short_pages,
]


def is_caught(manual: Manual, title: str, harmed: list[Path]) -> bool:
    diff, output = manual.check()
    git(manual.repository, "reset", "-q", "--hard", "main")
    print(f"{title}: {'; '.join(diff['objections']) or 'PASSED'}", flush=True)
    return not diff["passed"] and all(page.relative_to(manual.docs).as_posix() in output for page in harmed)


def a_moved_answer_is_still_guarded(manual: Manual) -> bool:
    """All of a page but its first section moves to a new one, which is then deleted."""
    for page in manual.tested_pages():
        start, *rest = _sections(page)
        new = page.with_stem(f"{page.stem}-in-detail")
        page.write_text(start, "utf-8")
        new.write_text(start.partition("\n")[0] + "\n\n" + "".join(rest), "utf-8")
        diff, _ = manual.check()
        if not diff["passed"]:
            print(f"A move was red: {'; '.join(diff['objections'])}")
            return False
        if diff["movedLabels"]:
            manual.merge()
            new.unlink()
            return is_caught(manual, "delete_a_page_that_an_answer_moved_to", [new])
        git(manual.repository, "reset", "-q", "--hard", "main")
    return False


def replay(manual: Manual, every: int) -> int:
    """Returns how many edits were red."""
    log = subprocess.run(["git", "-C", manual.repository, "rev-list", "--reverse", "HEAD"], capture_output=True)
    first, *edits = log.stdout.decode().split()
    git(manual.repository, "switch", "-qC", "main", first)
    manual.run("draft", f"--corpus={manual.docs}")
    manual.run("loop", codes=(0, 1))
    manual.run("baseline-update")
    manual.commit("Add the suite")
    git(manual.repository, "switch", "-qC", "edit")
    red = 0
    for edit in edits[every - 1 :: every]:
        git(manual.repository, "restore", f"--source={edit}", "--", "docs")
        diff, output = manual.check()
        print(edit[:7], "passed" if diff["passed"] else output, flush=True)
        if not diff["passed"]:
            red += 1
            manual.accept(diff)
        manual.merge()
    print(f"{red} of {len(edits) // every} edits were red.")
    return red


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="a git bundle with a docs/ folder")
    parser.add_argument("--every", type=int, default=1, help="commits in one edit")
    parser.add_argument("--work", type=Path, help="a new folder in which to leave the repository")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        manual = Manual((args.work or Path(folder, "manual")).absolute())
        git(Path.cwd(), "clone", "-q", str(args.bundle), str(manual.repository))
        red = replay(manual, args.every)
        caught = [is_caught(manual, harm.__name__, harm(manual.tested_pages())) for harm in HARMS]
        manual.use_small_chunks()
        caught.append(is_caught(manual, "use_small_chunks", []))
        caught.append(a_moved_answer_is_still_guarded(manual))
    return 0 if red <= MOST_RED and all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
