"""From a red suite, no edit to a case or a setting gives a green gate, unless a note is asked for."""

import json
import random

import pytest

from ragsnap.suite.settings.declarations import DECLARED, Settings
from support import ROOT, case

KEYS = list(json.loads((ROOT / "schemas/case.schema.json").read_text())["$defs"]["case"]["properties"])
VALUES = {
    "caseId": ["renamed"],
    "query": ["query other"],
    "expectedDocs": [["a"], ["x"], ["a", "x"], ["a", "b"], {"a": 1, "x": 0}, {"a": 2}, {"a": 0, "x": 1}, ["a", "y"]],
    "expectedKeywords": [[], ["text"], ["one"], ["two"], ["one", "two more"], ["one", "two", "text"]],
    "maxRank": [1, 2, 3, 10],
    "match": ["any", "all"],
    "expectFound": [True, False],
    "kbScope": ["ops"],
    "params": [{}, {"user": 1}],
    "unlabelled": [True, False],
    "origin": ["extracted", "generated"],
    "tags": [[], ["small"], ["other"]],
    "note": ["a note"],
}
EASY = [case(f"e{n}", origin="extracted") for n in range(40)] + [case(f"p{n}") for n in range(3)]
# The settings, the case, and its hits before and after. Each is red for one reason alone.
LOOSE = {"gate.max-drop": 1, "gate.max-drift": 1}
REDS = {
    "newly failing": (LOOSE, case("q", maxRank=1), ["a"], ["x", "a"]),
    "a draft": (LOOSE, case("q", maxRank=1, origin="generated"), ["a"], ["x", "a"]),
    "a keyword": (LOOSE, case("q", None, expectedKeywords=["one"]), [("a", "one")], [("a", "two")]),
    "one of all": (LOOSE, case("q", ["a", "b"], match="all"), ["a", "b"], ["a", "x"]),
    "off topic": (LOOSE, case("q", None, expectFound=False), [], ["x"]),
    "a known failure": (LOOSE, case("q", expectedKeywords=["one", "two"]), [("a", "two")], [("a", "none")]),
    "people's mean": ({"gate.max-drop": 0.05, "gate.max-drift": 1}, case("q"), ["a"], ["x", "a"]),
    "the mean": ({"gate.max-drop": 0.005}, case("q", origin="extracted"), ["a"], ["x", "a"]),
    "a tag": (LOOSE | {"gate.max-tag-drop": 0.3}, case("q", tags=["small"]), ["a"], ["x", "a"]),
    "unlabelled": ({}, case("q", None, unlabelled=True), ["a"], []),
    "no text": (LOOSE, case("q"), ["a", "b"], [("a", ""), ("b", "text of b and more")]),
    "unlabelled, with hits": ({"gate.max-changed": 0}, case("q", None, unlabelled=True), ["a"], ["x"]),
}


def toml(values):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def edited(entry, chance):
    entry = dict(entry)
    for key in chance.sample(KEYS, chance.choice([1, 1, 2, 3])):
        if key not in ("caseId", "query") and chance.random() < 0.3:
            entry.pop(key, None)
        else:
            entry[key] = chance.choice(VALUES[key])
    if chance.random() < 0.5:  # Most edits of an unlabelled or off-topic case are valid only with these gone.
        entry = {key: value for key, value in entry.items() if key not in ("unlabelled", "expectFound")}
    return entry


def settings_edits(values):
    """Each setting lifted, and set to other values."""
    yield from ({key: value for key, value in values.items() if key != lifted} for lifted in values)
    others = {bool: [True], int: [2, 50], float: [0.0, 0.9], str: ["RR@1", "content"], list: [["R@1"]], dict: []}
    for key, declared in DECLARED.items():
        if Settings().reads(key) and key.partition(".")[0] in ("gate", "eval", "lookup", "retrieval"):
            yield from (values | {key: value} for value in declared.rule.choices or others[declared.kind])


@pytest.mark.parametrize("name", REDS)
def test_the_gate_stays_red(project, name):
    values, entry, before, after = REDS[name]
    chance = random.Random(name)

    def write(entry, hits, easy=EASY):
        for path in project.root.glob("fixtures/[qr]*.json"):
            path.unlink()
        asked = {"query": entry["query"]} | ({"kbScope": entry["kbScope"]} if "kbScope" in entry else {})
        project.cases(entry, *easy).fixture(entry["caseId"], *hits, caseParams=entry.get("params", {}), **asked)

    project.settings(toml(values))
    for easy in EASY:
        project.fixture(easy["caseId"], "a")
    write(entry, before)
    project.run("baseline-update").expect(0)
    write(entry, after)
    project.run("diff").expect(1)
    assert len(project.json("reports/diff.json")["objections"]) == 1
    for changed in settings_edits(values):
        project.settings(toml(changed))
        assert project.run("diff").code != 0, changed
    project.settings(toml(values))
    codes = []
    for _ in range(40):
        # The same edit to all the other cases is how a mean gets thinned out.
        key = chance.choice(["tags", "origin"])
        for_all = {key: chance.choice(VALUES[key])} if chance.random() < 0.3 else {}
        easy = [each | for_all for each in EASY] if chance.random() < 0.8 else [case(each["caseId"]) for each in EASY]
        write(changed := edited(entry, chance), after, easy)
        codes.append(project.run("diff").code)
        assert codes[-1] != 0, (changed, easy[0])
    assert codes.count(1) >= 8
