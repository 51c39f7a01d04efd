"""No setting can be changed behind the gate's back."""

import json
import random
import re

import pytest

from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.lock import lock_document, new_lock, sealed
from ragsnap.suite.settings.declarations import DECLARED, Settings
from ragsnap.suite.suite import open_suite
from support import ROOT, case

_LIST = (ROOT / "docs/gate.md").read_text().split("### Settings that cannot change a result")[1].split("\n## ")[0]
FREE = set(re.findall(r"`([^`]+)`", _LIST))
HELD_WHEN_READ_ONLY = {"milvus.database", "milvus.collection"}
LIMITS = {"gate.max-tag-drop": 0.1, "gate.max-changed": 0.1, "lookup.version": "index", "corpus.encoding": "latin-1"}
LIMITS |= {"gate.drafts-follow-edits": False}
SUITES = {
    "seeded": {},
    "seeded, with remote models": {
        "embedding.provider": "openai",
        "embedding.base-url": "http://127.0.0.1/v1",
        "rerank.model": "some/reranker",
        "retrieval.fusion": "rrf",
    },
    "read-only": {"milvus.read-only": True},
    "http": {"lookup.source": "http", "lookup.url": "http://127.0.0.1/search"},
    "served": {"lookup.source": "http", "lookup.url": "http://127.0.0.1:{port}/search", "lookup.serve": ["app"]},
    "python": {"lookup.source": "python", "lookup.function": "code:search"},
}
# Values that must name something that is there.
OTHER = {
    "corpus.path": "cases/other",
    "corpus.encoding": "cp1251",
    "corpus.include": ["a.md"],
    "corpus.exclude": ["a.md"],
    "lookup.watch": ["code.py"],
    "lookup.blocks": "candidates",
    "lookup.doc-id": "content",
    "lookup.content": "docId",
    "eval.metrics": ["R@5"],
    "gate.metric": "RR@10",
}


def another_value(key, value, chance):
    declared = DECLARED[key]
    if key in OTHER:
        return OTHER[key]
    if declared.rule.choices:
        return chance.choice([choice for choice in declared.rule.choices if choice != value])
    if declared.kind is int:
        return (value or declared.rule.least) + chance.randint(1, 9)
    if declared.kind is float:
        return chance.uniform(0.6, 0.9)
    word = f"w{chance.randrange(10**6)}"
    text = f"http://127.0.0.1/{word}" if key.endswith("url") else word
    return {bool: not value, str: text, list: [word], dict: {"x": word}}[declared.kind]


def toml(values):
    return "".join(f"{key} = {json.dumps(value, separators=(',', '='))}\n" for key, value in values.items())


@pytest.mark.parametrize("name", SUITES)
def test_each_is_stale_or_a_weakening_or_documented_as_free(project, name):
    values, chance = SUITES[name] | LIMITS, random.Random(name)
    project.corpus({"a.md": b"caf\xe9", "b.md": "b"}).cases(case("q", origin="extracted")).settings(toml(values))
    project.write("cases/other/a.md", "other")
    project.write("code.py", "")
    hits = [{"docId": "a", "content": "a"}]
    project.fixture("q", lookupResult={"found": True, "blocks": hits, "candidates": hits})
    suite = open_suite(project.root, {})
    project.write(suite.lock, lock_document(sealed(new_lock(suite, {}, load_cases(suite.golden), None), {})))
    project.run("baseline-update").expect(0)
    outcomes = {}
    for key in filter(suite.settings.reads, DECLARED):
        project.settings(toml(values | {key: another_value(key, suite.settings.value(key), chance)}))
        run = project.run("diff")
        is_stale = run.code == 2 and "fixtures are stale" in run.err
        is_caught = is_stale or (run.code == 1 and project.json("reports/diff.json")["weakenings"])
        outcomes[key] = "caught" if is_caught else "free" if run.code == 0 else run.text
    free = FREE - HELD_WHEN_READ_ONLY if name == "read-only" else FREE
    assert outcomes == {key: "free" if key in free else "caught" for key in outcomes}


def test_those_suites_read_every_setting():
    read = {key for values in SUITES.values() for key in DECLARED if Settings().with_values(values).reads(key)}
    assert read == set(DECLARED) > FREE
