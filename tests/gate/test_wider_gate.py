"""What a mean over the labelled cases would hide: tags, drift, the amount of text, and queries with no labels."""

import json

import pytest

from ragsnap.gate.score.overlap import rank_biased_overlap
from support import case


def accept(project, *flags):
    return project.run("baseline-update", *flags).expect(0)


@pytest.fixture
def tagged(project):
    project.cases(case("legal", tags=["legal"], maxRank=1), *(case(n, tags=["other"]) for n in range(80)))
    project.fixture("legal", "x", "a")
    for number in range(80):
        project.fixture(number, "a")
    return project


def test_a_tag_that_collapses_is_a_warning_until_it_has_a_limit(tagged):
    accept(tagged)
    tagged.fixture("legal")
    tagged.run("diff").expect(0, 'Warning: Search quality for the tag "legal" fell from 0.6309 to 0.0000')
    tagged.run("diff", "--set=gate.max-tag-drop=0.7").expect(0)
    tagged.run("diff", "--set=gate.max-tag-drop=0.6").expect(1, "max-tag-drop is 0.6")


def test_retagging_or_lifting_the_limit_hides_nothing(tagged):
    tagged.settings("[gate]\nmax-tag-drop = 0.1\n")
    accept(tagged)
    tagged.fixture("legal")
    tagged.cases(*(entry | {"tags": ["other"]} for entry in tagged.golden().values()))
    tagged.run("diff").expect(1, 'the tag "legal" fell')
    tagged.settings("")
    tagged.run("diff").expect(1, "gate.max-tag-drop raised: 0.1 -> no limit")


def test_small_losses_that_nobody_decided_on_add_up_to_a_red(tagged):
    tagged.settings("[gate]\nmax-drift = 0.01\n")
    accept(tagged)
    for number in range(2):
        tagged.fixture(number, "x", "a")
        assert "drift" not in accept(tagged).out.replace(str(tagged.root), "")
    assert tagged.json("reports/baseline.json")["drift"] == 0.009112
    tagged.cases(*tagged.golden().values(), case("easy")).fixture("easy", "a")
    tagged.run("diff").expect(0)
    tagged.fixture(2, "x", "a")
    tagged.run("diff").expect(1, "0.0137", "max-drift")
    accept(tagged, "--case=2")
    tagged.run("diff").expect(0)
    assert "drift" not in tagged.json("reports/baseline.json")
    tagged.fixture(3, "x", "a")
    accept(tagged, "--reset-drift")
    assert "0.0046 was written off" in tagged.text("reports/baseline.md")
    assert "drift" not in tagged.json("reports/baseline.json")


def test_more_text_and_more_blocks_than_top_k_are_named(project):
    project.cases(case("q", expectedKeywords=["the end"])).settings("[retrieval]\ntop-k = 2\n")
    project.fixture("q", ("a", "x" * 10))
    accept(project)
    project.fixture("q", ("a", "x" * 121 + " the end"), ("b", "y"), ("c", ""))
    project.run("diff", "--verbose").expect(0, "3.0 passages and 130 characters, against 1.0 and 10.")
    more_text, over_top_k = project.json("reports/diff.json")["warnings"]
    assert "13.0 times" in more_text and "top-k (2): up to 3" in over_top_k


def test_only_relevant_documents_make_a_case_moved(project):
    project.cases(case("moves"), case("shuffles")).fixture("moves", "x", "a")
    project.fixture("shuffles", "a", "x", "y")
    accept(project)
    project.fixture("moves", "a", "x")
    project.fixture("shuffles", "a", "y", "x")
    diff = json.loads(project.run("diff", "--json").expect(0).out)
    assert ([row["caseId"] for row in diff["moved"]], diff["shuffled"]) == (["moves"], ["shuffles"])


def test_a_case_that_passes_only_by_a_weakening_is_not_fixed(project):
    project.cases(case("q", maxRank=1)).fixture("q", "x", "a")
    accept(project)
    project.cases(case("q", maxRank=2)).run("diff").expect(1, "would fail")
    assert project.json("reports/diff.json")["fixed"] == []


def test_no_gain_is_urged_while_the_gate_fails(project):
    project.cases(case("up"), case("down", maxRank=1)).fixture("up", "x")
    project.fixture("down", "a")
    accept(project)
    project.fixture("up", "a")
    project.fixture("down", "x", "a")
    assert "keep the gain" not in project.run("diff").expect(1).out + project.text("reports/diff.md")


@pytest.fixture
def logged(project):
    project.cases(case("labelled"), *(case(name, None, unlabelled=True) for name in ("top", "tail", "same", "still")))
    for name in project.golden():
        project.fixture(name, *"abcd")
    accept(project)
    return project


def test_unlabelled_cases_are_in_no_count_and_no_mean(logged):
    logged.fixture("top")
    logged.run("eval", "--strict").expect(0, "1 of 1 case passed (hybrid), 4 unlabelled cases recorded")
    assert logged.json("reports/latest.json")["summary"] == {"cases": 1, "passed": 1, "failed": 0}
    assert logged.json("reports/latest.json")["metrics"]["nDCG@10"] == 1


def test_they_are_listed_most_changed_first_and_can_fail_the_gate(logged):
    logged.fixture("tail", *"abcx")
    logged.fixture("top", *"xyza")
    logged.run("diff").expect(0, "2 questions", "1st page was a, and is now x")
    assert [row["caseId"] for row in logged.json("reports/diff.json")["changed"]] == ["top", "tail"]
    logged.run("diff", "--set=gate.max-changed=0.5").expect(0)
    logged.run("diff", "--set=gate.max-changed=0.49").expect(1, "max-changed is 0.49", "(top)")


def test_labels_may_come_freely_and_go_only_with_a_note(logged):
    golden = logged.golden()
    logged.cases(*(golden | {"top": case("top")}).values()).run("diff").expect(0)
    logged.cases(*(golden | {"labelled": case("labelled", None, unlabelled=True)}).values())
    logged.run("diff").expect(1, "labels taken away")


def test_a_suite_of_only_unlabelled_cases(project):
    project.cases(case("q", None, unlabelled=True)).fixture("q", "a")
    project.run("eval").expect(0, "1 unlabelled case recorded")
    accept(project)
    project.fixture("q", "b")
    project.run("diff", "--set=gate.max-changed=0").expect(1, "1 of 1 unlabelled")
    project.run("why", "q").expect(0, "UNLABELLED")


def test_changed_params_are_a_rewording(project):
    project.cases(case("q", params={"user": "guest"})).fixture("q", "a", caseParams={"user": "guest"})
    accept(project)
    project.cases(case("q", params={"user": "admin"})).run("diff").expect(2, "another set of params")
    project.fixture("q", "a", caseParams={"user": "admin"})
    project.run("diff").expect(1, "params changed")


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [("abc", "abc", 1), ("abc", "xyz", 0), ("", "", 1), ("ab", "ba", 0.9), ("ab", "ax", 0.55), ("ab", "a", 0.55)],
)
def test_rank_biased_overlap(first, second, overlap):
    assert rank_biased_overlap(first, second) == rank_biased_overlap(second, first) == pytest.approx(overlap)


def test_drafts_do_not_thin_out_a_loss_among_peoples_cases(tagged):
    tagged.cases(case("legal"), *(case(number, origin="extracted") for number in range(80)))
    accept(tagged)
    tagged.fixture("legal", "x", "y", "a")
    tagged.run("diff", "--verbose").expect(1, "people's", "0.1309", "drafts, extracted")
    tagged.run("eval").expect(0)
    assert [tagged.results()[name].get("origin") for name in ("legal", "0")] == [None, "extracted"]
