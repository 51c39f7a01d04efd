"""Seeded walks of pull requests through `ci`, held to a model that shares no code with the gate.

1. A branch that loses what its merge base had, with no decision of its own, never exits 0.
2. A branch that changes nothing, or nothing that a reader would miss, on a green main, always does.
"""

import copy
import os
import random
import re
import shutil

import pytest

from support import Project, commit, git

FINDER = """
import json, os, pathlib
BLOCKED = {blocked}
def search(query, kb_scope):
    if os.environ.get("OUTAGE") in ("all", query):
        raise ConnectionRefusedError("down")
    here = pathlib.Path(__file__).parent
    tuning = json.loads((here / "tuning.json").read_text())
    ads = range(tuning["ads"].get(query, 0))
    blocks = [{{"docId": f"ad{{n}}", "content": f"Advertisement {{n}}. " * 9}} for n in ads]
    for page in sorted((here / "cases/corpus").iterdir()):
        parts = [part for part in page.read_text().split("\\n\\n") if query in part.split() and query not in BLOCKED]
        blocks += [{{"docId": page.name, "content": part[: tuning["length"]]}} for part in parts]
    return blocks + [{{"docId": "rival", "content": "Salaries. " * 9, "kbScope": "rival"}}] * (query in tuning["leaks"])
"""
SETTINGS = '[remote]\nretries = 0\n[retrieval]\nsearch.mode = "dense"\nkb-scope = "ours"\n'
SETTINGS += '[lookup]\nsource = "python"\nfunction = "finder:search"\n'
WINDOW = 2


def answer(topic):
    return f"For {topic} you pass option{topic} at launch, and then wait until the {topic} light turns green."


def filler(page, number):
    return f"Remark {page}x{number} tells of small matters that nobody ever asks about, at some length."


class World:
    """What a commit holds, and what a reader gets from it."""

    def __init__(self):
        self.pages = {f"p{n}": [answer(f"t{n}"), *(filler(f"p{n}", k) for k in range(6))] for n in range(6)}
        self.cases = {f"t{n}": f"p{n}" for n in range(4)}
        self.blocked, self.ads, self.leaks, self.length = [], {}, [], 1000

    def home(self, topic):
        return next((page for page, parts in self.pages.items() if answer(topic) in parts), None)

    def is_answered(self, topic):
        return bool(self.home(topic)) and topic not in self.blocked and self.ads.get(topic, 0) < WINDOW

    def loses(self, base):
        for topic in base.cases:
            if topic not in self.cases or (topic in self.leaks and topic not in base.leaks):
                return True
            if base.is_answered(topic) and base.length > 20:
                page = base.home(topic)
                is_gutted = 2 * len(self.pages.get(page, ())) < len(base.pages[page]) and self.home(topic) == page
                if not self.is_answered(topic) or is_gutted or self.length <= 20:
                    return True
        return False


class Steps:
    """Each changes a world. Those that are HARMLESS must pass."""

    HARMLESS = ("nothing", "reword", "add_page", "move_answer", "add_case")
    HARMFUL = ("block", "demote", "leak", "cut_passages", "gut", "delete_answer", "delete_page", "drop_case")

    def __init__(self, world, chance):
        self.world, self.chance = world, chance
        self.name = f"n{chance.randrange(10**6)}"
        self.topic = chance.choice([topic for topic in world.cases if world.is_answered(topic)] or [*world.cases])
        self.page = world.home(self.topic) or min(world.pages)

    def nothing(self):
        pass

    def reword(self):
        if answer(self.topic) != (parts := self.world.pages[self.page])[-1]:
            parts.append(filler(self.name, 0))

    def add_page(self):
        self.world.pages[self.name] = [filler(self.name, k) for k in range(3)]

    def move_answer(self):
        if self.world.is_answered(self.topic) and self.world.length > 20:
            self.world.pages[self.page].remove(answer(self.topic))
            self.world.pages[self.name] = [answer(self.topic), *(filler(self.name, k) for k in range(6))]

    def add_case(self):
        if self.world.length > 20:
            self.world.pages[self.name] = [answer(self.name), *(filler(self.name, k) for k in range(6))]
            self.world.cases[self.name] = self.name

    def block(self):
        self.world.blocked.append(self.topic)

    def demote(self):
        self.world.ads[self.topic] = self.world.ads.get(self.topic, 0) + WINDOW

    def leak(self):
        self.world.leaks.append(self.topic)

    def cut_passages(self):
        self.world.length = 20

    def gut(self):
        self.world.pages[self.page] = self.world.pages[self.page][:1]

    def delete_answer(self):
        self.world.pages[self.page] = [part for part in self.world.pages[self.page] if part != answer(self.topic)]

    def delete_page(self):
        if len(self.world.pages) > 2:
            del self.world.pages[self.page]

    def drop_case(self):
        if len(self.world.cases) > 2:
            del self.world.cases[self.topic]


class Repo(Project):
    def lay_out(self, world, base):
        shutil.rmtree(self.root / "cases/corpus", ignore_errors=True)
        self.corpus({f"{page}.md": "\n\n".join(parts) for page, parts in world.pages.items()})
        self.write("finder.py", FINDER.format(blocked=world.blocked))
        self.write("tuning.json", {"ads": world.ads, "leaks": world.leaks, "length": world.length})
        # A label is the gate's to move, so a case that is there already stays as the file has it.
        golden = self.golden() if base else {}
        new = {
            topic: {"caseId": topic, "query": topic, "expectedDocs": [f"{page}.md"], "maxRank": WINDOW}
            | {"expectedKeywords": [f"option{topic}"]}
            for topic, page in world.cases.items()
        }
        if golden.keys() != new.keys():
            self.cases(*(golden.get(topic, entry) for topic, entry in new.items()))
        commit(self.root)

    def ci(self, *flags, outage=""):
        run = self.spawn("ci", *flags, env=os.environ | {"OUTAGE": outage, "PYTHONDONTWRITEBYTECODE": "1"})
        assert "Traceback" not in run.text, run.text
        return run

    def clean(self):
        git(self.root, "checkout", "-q", ".")
        git(self.root, "clean", "-qfd")


@pytest.fixture(autouse=True)
def _outside_ci(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "CI_"))]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", 4))))
def test_a_pass_is_proved_and_a_harmless_branch_gets_one(tmp_path, seed):
    chance, main, repo = random.Random(seed), World(), Repo(tmp_path / "suite")
    repo.settings(SETTINGS)
    repo.write(".gitignore", "__pycache__\n")
    git(repo.root, "init", "-q")
    repo.lay_out(main, None)
    repo.spawn("loop").expect(0)
    repo.run("baseline-update").expect(0)
    commit(repo.root)
    story = []
    for number in range(9):
        world = copy.deepcopy(main)
        steps = [chance.choice(chance.choice([Steps.HARMLESS, Steps.HARMFUL])) for _ in range(chance.choice([1, 1, 2]))]
        for step in steps:
            getattr(Steps(world, chance), step)()
        story.append(steps)
        git(repo.root, "checkout", "-q", "-b", f"pr{number}", "main")
        repo.lay_out(world, main)
        if chance.random() < 0.3:
            repo.spawn("snapshot").expect(0)
            commit(repo.root)
        if chance.random() < 0.2:
            outage = chance.choice(["all", *world.cases])
            flags = ["--allow-blocked"] * (outage != "all")
            assert repo.ci("--base=main", *flags, outage=outage).code in (2, 3), story
        run = repo.ci("--base=main")
        assert run.code in (0, 1), (story, run.text)
        if world.loses(main):
            assert run.code == 1, (story, run.text)
        if set(steps) <= set(Steps.HARMLESS):
            assert run.code == 0, (story, run.text)
        offered = re.findall(r"(?m)^    (\S+)( \[.*\])?: the reason$", repo.text("reports/diff.md"))
        repo.clean()
        if run.code and chance.random() < 0.6:
            is_bare = chance.random() < 0.3
            lines = [f"{name}{outcome * (not is_bare)}: agreed in {number}\n" for name, outcome in offered]
            repo.write(f"cases/accept/{number}.txt", "".join(lines))
            commit(repo.root)
            story.append(lines)
            run = repo.ci("--base=main")
            assert run.code == 0, (story, run.text)
            repo.clean()
        git(repo.root, "checkout", "-q", "main")
        if run.code == 0:
            git(repo.root, "merge", "-q", "--no-ff", f"pr{number}")
            main = world
            story.append("merged")
            if chance.random() < 0.4:
                story.append("refreshed")
                run = repo.ci("--refresh")
                assert run.code == 0, (story, run.text)
                assert git(repo.root, "status", "--porcelain").out == ""
                repo.run("diff").expect(0)
