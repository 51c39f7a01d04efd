import difflib
from itertools import product

import jsonschema
import pytest

from ragsnap.base.schema import load_schema
from ragsnap.gate.score.checks import check
from ragsnap.gate.weakening import case_edits
from ragsnap.suite.cases.golden import Case, flaw
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import Lock, current_inputs, lock_document
from ragsnap.suite.suite import open_suite
from support import case

GUARDED = case("q", {"a": 2, "b": 1, "z": 0}, expectedKeywords=["text of"], maxRank=3, match="all")


@pytest.fixture
def gated(project):
    project.cases(GUARDED, case("other")).fixture("q", "a", "b")
    project.fixture("other", "a")
    project.run("baseline-update").expect(0)
    return project


def test_diff_needs_a_baseline(project):
    project.cases(case("q")).fixture("q", "a")
    project.run("diff").expect(2, "ragsnap baseline-update")


def test_diff_lists_each_kind_of_change(project):
    project.cases(*map(case, ["breaks", "mends", "moves", "goes", "stays"]))
    for case_id, hits in {"breaks": "a", "mends": "x", "moves": "ax", "goes": "a", "stays": "a"}.items():
        project.fixture(case_id, *hits)
    project.run("baseline-update").expect(0)
    project.cases(*map(case, ["breaks", "mends", "moves", "comes", "stays"]))
    (project.root / "fixtures/goes.json").unlink()
    for case_id, hits in {"breaks": "x", "mends": "a", "moves": "xa", "comes": "a", "stays": "a"}.items():
        project.fixture(case_id, *hits, searchMode="dense")
    run = project.run("diff", "--verbose").expect(1, "Too few cases to tell")
    assert "dense against a hybrid baseline" in run.out.splitlines()[0]
    diff = project.json("reports/diff.json")
    listed = [[row["caseId"] for row in diff[key]] for key in ("newlyFailing", "fixed", "moved", "added", "removed")]
    assert listed == [["breaks"], ["mends"], ["moves"], ["comes"], ["goes"]]
    assert diff["metricChanges"]["RR@10"].items() >= {"delta": -0.125, "wins": 1, "losses": 2, "ties": 1}.items()


@pytest.mark.parametrize(
    ("edit", "phrase"),
    [
        ({"maxRank": 4}, "maxRank widened: 3 -> 4"),
        ({"match": "any"}, "match loosened: all -> any"),
        ({"expectedKeywords": []}, 'keyword dropped: "text of" -> none'),
        ({"expectedKeywords": ["text"]}, "keyword dropped"),
        ({"expectedDocs": {"a": 2, "z": 0}}, "document removed (b): a, b, z -> a, z"),
        ({"expectedDocs": {"a": 2, "b": 1}}, "document removed (z)"),
        ({"expectedDocs": {"a": 3, "b": 1, "z": 0}}, "grade of a changed: 2 -> 3"),
        ({"query": "easier"}, 'query reworded: "query q" -> "easier"'),
        ({"kbScope": "ops"}, 'kbScope changed: none -> "ops"'),
    ],
)
def test_a_weakening_is_red_until_a_note_accepts_it(gated, edit, phrase):
    gated.cases(GUARDED | edit, case("other"))
    gated.fixture("q", "a", "b", **{key: edit[key] for key in edit.keys() & {"query", "kbScope"}})
    gated.run("diff").expect(1, phrase)
    assert [row["wouldFail"] for row in gated.json("reports/diff.json")["weakenings"]] == [False]
    before = gated.stored()
    gated.run("baseline-update", "--note= ").expect(1, "--note")
    assert gated.stored() == before
    gated.run("baseline-update", "--note=agreed in review").expect(0)
    gated.run("diff").expect(0)
    gated.fixture("other", "a", "x")
    gated.run("baseline-update").expect(0)
    [accepted] = gated.json("reports/baseline.json")["accepted"]
    assert accepted["note"] == "agreed in review"
    assert phrase in accepted["weakenings"][0]
    assert "agreed in review" in gated.text("reports/baseline.md")


@pytest.mark.parametrize(
    "edit",
    [
        {"maxRank": 2},
        {"expectedKeywords": ["TEXT  of a", "of b"]},
        {"expectedDocs": {"z": 0, "y": 0, "b": 1, "a": 2}},
        {"tags": ["new"], "note": "why"},
    ],
)
def test_stricter_edits_and_new_cases_are_free(gated, edit):
    gated.cases(case("new"), case("other"), GUARDED | edit).fixture("new", "a")
    gated.run("diff").expect(0)
    gated.run("baseline-update").expect(0)


def test_an_added_case_that_fails_is_red_and_needs_no_note(gated):
    gated.cases(GUARDED, case("other"), case("new")).fixture("new", "x")
    gated.run("diff").expect(1, "1 new question")
    gated.run("baseline-update").expect(0)
    gated.run("diff").expect(0)


@pytest.mark.parametrize(
    ("labels", "phrase"), [(["a", "x"], "document added (x)"), (["x"], "document swapped (a, x): a -> x")]
)
def test_moving_labels_to_the_top_hits_is_no_gain(gated, labels, phrase):
    gated.cases(GUARDED, case("other", labels)).fixture("other", "x")
    gated.run("eval").expect(0)
    gated.run("diff").expect(1, phrase, "would fail", "0.5000")


def test_deleting_a_lost_label_keeps_the_loss(gated):
    gated.cases(GUARDED | {"expectedDocs": {"a": 2, "z": 0}}, case("other")).fixture("q", "a")
    gated.run("diff").expect(1, "document removed (b)", "would fail")
    assert gated.json("reports/diff.json")["metricChanges"]["R@10"]["delta"] == -0.25


def test_a_renamed_or_removed_case_is_a_weakening(gated):
    gated.cases(case("renamed", query="query other"))
    for name in ("q", "other"):
        (gated.root / f"fixtures/{name}.json").unlink()
    gated.fixture("renamed", "a", query="query other")
    gated.run("diff").expect(1, "2 questions", "renamed")
    assert [row["caseId"] for row in gated.json("reports/diff.json")["weakenings"]] == ["other", "q"]


@pytest.mark.parametrize(
    ("setting", "code"),
    [("gate.max-drop=0.5", 1), ("gate.metric=R@10", 1), ("lookup.content=docId", 1), ("gate.max-drop=0", 0)],
)
def test_the_gates_own_settings_are_guarded(gated, setting, code):
    gated.run("diff", "--set", setting).expect(code)
    assert len(gated.json("reports/diff.json")["weakenings"]) == code


def test_other_paths_are_free_only_with_a_new_back_end_on_record(gated):
    def lock(kind):
        return gated.write(
            "fixtures/snapshot.lock", lock_document(Lock(current_inputs(open_suite(gated.root, kind)), {}))
        )

    lock({"lookup.source": "http"})
    gated.run("baseline-update", "--set=lookup.source=http").expect(0)
    for name in gated.stored("fixtures/*.json"):
        gated.write(name, gated.text(name).replace('"content"', '"text"'))
    moved = ["--set=lookup.source=python", "--set=lookup.content=text"]
    path = lock({"lookup.source": "python"})
    gated.run("diff", *moved).expect(0)
    path.unlink()
    gated.run("diff", *moved).expect(1, "lookup.content changed")


def test_max_drop_and_unsaved_gains(project):
    project.cases(*map(case, range(10))).settings('[gate]\nmetric = "RR@10"\nmax-drop = 0.05\nmax-drift = 0.05\n')
    for number in range(10):
        project.fixture(number, "a")
    project.run("baseline-update").expect(0)
    project.fixture(0, "x", "a")
    project.run("diff").expect(0)
    project.fixture(1, "x", "a")
    project.run("diff").expect(1, "RR@10", "0.1000")
    project.run("baseline-update").expect(0)
    assert project.json("reports/baseline.json")["lastChange"]["changes"]["moved"] == ["0", "1"]
    for number in (0, 1):
        project.fixture(number, "a")
    project.run("diff").expect(0, "0.1000 above the baseline")


def test_the_baseline_is_stable_and_diffs_by_line(gated):
    jsonschema.validate(baseline := gated.json("reports/baseline.json"), load_schema("report"))
    assert baseline["summary"] == {"cases": 2, "passed": 2, "failed": 0}
    old = gated.text("reports/baseline.json").splitlines()
    gated.fixture("other", "a", "x")
    gated.run("baseline-update").expect(0)
    added = [line for line in difflib.ndiff(old, gated.text("reports/baseline.json").splitlines()) if line[0] == "+"]
    assert '+       "docs": ["a", "x"],' in added
    assert not any("expect" in line for line in added)
    before = gated.stored()
    gated.cases(case("other"), GUARDED).run("baseline-update").expect(0)
    assert gated.stored() == before


@pytest.mark.parametrize(
    ("content", "phrase"), [("{", "line 1"), ('{"cases": []}', "Restore it"), ('{"schemaVersion": 9}', "Upgrade")]
)
def test_a_damaged_baseline_is_never_overwritten(gated, content, phrase):
    gated.write("reports/baseline.json", content)
    for verb in ("diff", "baseline-update"):
        gated.run(verb).expect(2, "baseline.json", phrase)
    assert gated.text("reports/baseline.json") == content


def small_cases():
    keyword_lists = [(), ("x",), ("X y",), ("x", "y")]
    for grades, *traits in product(
        product([None, 0, 1], repeat=3), keyword_lists, ["any", "all"], [1, 2, 3], [True, False]
    ):
        labels = {doc: grade for doc, grade in zip("abc", grades, strict=True) if grade is not None}
        if not flaw(small := Case("q", "q", labels, *traits)):
            yield small


def test_no_edit_that_counts_as_stricter_turns_a_failure_into_a_pass():
    """Tries every pair of small cases, since random pairs miss the rare ways to cheat."""
    lookups = [
        Blocks(list(docs), list(texts))
        for length in range(4)
        for docs in product("abcd", repeat=length)
        for texts in product(["", "x y", "y x"], repeat=length)
    ][::2]  # A stride of 3 would keep step with the three texts, and the last block would never vary.
    assert {lookup.contents[-1] for lookup in lookups if len(lookup.contents) == 3} == {"", "x y", "y x"}
    cases = list(small_cases())
    failures = [sum(bool(check(each, b, b.docs)) << bit for bit, b in enumerate(lookups)) for each in cases]
    free = 0
    for (old, old_failures), (new, new_failures) in product(zip(cases, failures, strict=True), repeat=2):
        if not any(case_edits(old, new)):
            free += old != new
            assert not old_failures & ~new_failures, (old, new)
    assert free > 5000
