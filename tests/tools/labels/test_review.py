import io
import os
import select
import subprocess
import sys

import pytest

from support import ROOT, case
from team import TOPICS

SUITE_FILES = ("cases/golden.json", "cases/accept/*", "fixtures/*", "reports/baseline.*")


@pytest.fixture
def review(monkeypatch):
    def run(project, *answers, flags=(), code=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{answer}\n" for answer in answers)))
        return project.run("review", *flags).expect(code)

    return run


def rank(project, **rankings):
    for case_id, hits in rankings.items():
        project.fixture(case_id, *hits)
    return project


def reviewed(project, *cases, **rankings):
    rank(project.cases(*cases), **rankings).run("baseline-update").expect(0)
    return project


def failing(project):
    project.run("diff")
    return sorted(each["caseId"] for each in project.json("reports/diff.json")["newlyFailing"])


@pytest.fixture
def overtaken(project):
    """x overtakes in two cases, and y in a third."""
    reviewed(project, *(case(name, maxRank=1) for name in "pqrs"), **dict.fromkeys("pqrs", "a"))
    return rank(project, p="xa", q="ya", r="xa")


def test_one_case_is_accepted_and_those_of_its_cause_come_next(overtaken, review):
    review(overtaken, "a")
    assert failing(overtaken) == ["q", "r"]
    review(overtaken, "s", "a", "q", "a")
    assert failing(overtaken) == ["q"]


def test_a_group_is_accepted_together(overtaken, review):
    review(overtaken, "N", "x is the better page")
    assert failing(overtaken) == ["q"]
    assert "x is the better page" in overtaken.text("reports/baseline.json")
    assert "PASS" in review(overtaken, "a").out
    overtaken.run("diff").expect(0)


@pytest.mark.parametrize("answers", [["a"], ["A"], ["0"], ["2", "why"], ["2", ""], ["d", "why"], ["d", ""], ["s"]])
def test_undo_restores_every_byte(overtaken, review, answers):
    overtaken.write("cases/accept/one.txt", "q: on purpose\r\n")
    before = overtaken.stored(*SUITE_FILES)
    review(overtaken, *answers, "u")
    assert overtaken.stored(*SUITE_FILES) == before
    review(overtaken, *answers)
    assert (overtaken.stored(*SUITE_FILES) == before) == (answers == ["s"])


def test_what_is_no_answer_changes_nothing(overtaken, review):
    before = overtaken.stored(*SUITE_FILES)
    review(overtaken, "", "a reason", "drop", "4", "0-3", "f", "u", "?", "n", "")
    assert overtaken.stored(*SUITE_FILES) == before


def test_an_edit_with_no_note_is_saved_and_stays_red(overtaken, review):
    review(overtaken, "s", "s", "d")
    assert list(overtaken.golden()) == ["p", "r", "s"]
    review(overtaken, "A", "a", "a")
    overtaken.run("diff").expect(1, "removed")
    review(overtaken, "a", "nobody asks that")
    overtaken.run("diff").expect(0)


def test_the_last_case_cannot_be_dropped(project, review):
    before = rank(reviewed(project, case("p"), p="a"), p="x").stored(*SUITE_FILES)
    review(project, "d", "why")
    assert project.stored(*SUITE_FILES) == before


def test_grades_go_to_the_documents_that_could_pass_the_case(project, review):
    reviewed(project, case("p", maxRank=3, expectedKeywords=["the key"]), p=[("a", "the key")])
    rank(project, p=["w", ("x", "the key"), ("y", "the key"), ("z", "the key")])
    review(project, "0", "2", "y says it too")
    assert project.golden()["p"]["expectedDocs"] == {"a": 1, "x": 0, "y": 2}
    project.run("diff").expect(0)


@pytest.mark.parametrize("entry", [case("p", "ab", match="all", maxRank=2), case("p", expectedKeywords=["of a"])])
def test_no_grade_is_asked_where_none_would_help(project, review, entry):
    review(rank(reviewed(project, entry, p="ab"), p="xy"), "1", "why")
    assert project.golden()["p"] == entry


def test_for_a_fallen_mean_the_most_decisive_grade_comes_first_and_then_no_more(project, review):
    project.settings("[gate]\nmax-drop = 0.05\n")
    reviewed(project, case("p"), case("q"), case("r"), p="wva", q="a", r="a")
    rank(project, p="wvxa", q="ya").run("diff").expect(1)
    review(project, "1", "y is right too", "1", "unasked")
    assert [entry["expectedDocs"] for entry in project.golden().values()] == [["a"], ["a", "y"], ["a"]]
    project.run("diff").expect(0)


def test_no_grade_is_asked_where_the_mean_falls_whatever_they_are(project, review):
    reviewed(project, case("p"), case("q", {"a": 1, "z": 0}), p="a", q="a")
    review(rank(project, p="xa", q="za"), "1", "why", "s", "1", "why")
    assert [entry["expectedDocs"] for entry in project.golden().values()] == [["a"], {"a": 1, "z": 0}]


def test_no_control_character_is_shown(project, review):
    nasty = "\x1b]0;x\x07\x9b2J\r\u202e"
    project.cases(case("p", [f"a{nasty}"], query=nasty + "q", maxRank=1), case("r"))
    rank(project, r="a").fixture("p", (f"a{nasty}", nasty), query=nasty + "q")
    project.run("baseline-update").expect(0)
    project.fixture("p", (f"x{nasty}", f"text {nasty}"), query=nasty + "q")
    shown = review(project, nasty.strip() + "x", "1", f"note {nasty}x", "u", "d", "").text
    assert "text " in shown
    assert shown.replace("\n", "").isprintable()


def test_it_needs_a_baseline_and_fresh_fixtures(team, review):
    review(team.corpus({"new.md": "New."}), "a", code=2)
    team.run("snapshot").expect(0)
    (team.root / "reports/baseline.json").unlink()
    review(team, "a", code=2)


def test_a_rewording_is_fixed_and_a_deleted_page_stays_red(team, review):
    team.corpus({"ops/disk.md": TOPICS["ops/disk.md"].replace("Expand", "Enlarge")})
    (team.root / "cases/corpus/ops/tls.md").unlink()
    team.run("loop").expect(1)
    shown = review(team, "f", "s", "f", "reworded").out
    assert "«Expand the volume»" in shown
    assert team.golden()["disk"]["expectedKeywords"] == ["Enlarge the volume"]
    assert failing(team) == ["tls"]
    review(team, "d", "the page is retired")
    team.run("diff").expect(0)
    team.run("snapshot", "--check").expect(0)
    team.commit().run("diff", "--base=HEAD~1").expect(0)
    assert team.json("reports/baseline.json").get("drift", 0) == 0


def test_a_renamed_page_is_fixed_with_no_note(team, review):
    team.move("ops/tls.md", "keys.md").run("loop").expect(1)
    review(team, "f")
    team.run("diff").expect(0)


def test_an_outdated_draft_takes_its_new_words_with_no_note(team, review):
    team.configure("[gate]\ndrafts-follow-edits = true\n").edit_case("disk", origin="extracted").accept("--note=drafts")
    team.corpus({"ops/disk.md": TOPICS["ops/disk.md"].replace("Expand", "Enlarge")}).run("loop").expect(0)
    review(team, "f")
    assert team.golden()["disk"]["expectedKeywords"] == ["Enlarge the volume"]
    team.run("diff").expect(0)
    assert team.json("reports/diff.json")["outdated"] == []
    team.commit().run("diff", "--base=HEAD~1").expect(0)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no pseudo-terminal")
def test_at_a_terminal_one_key_is_saved_before_a_kill_and_an_edit_meanwhile_is_kept(overtaken):
    ours, theirs = os.openpty()
    command = [sys.executable, "-S", ROOT / "scripts/run.py", "review", "--suite", overtaken.root]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)

    def press(keys):
        os.write(ours, keys)
        shown = b""
        while b"quit" not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)

    try:
        press(b"")
        press(b"\x1b[Aa")
        overtaken.cases(*(entry | {"note": "mine"} for entry in overtaken.golden().values()))
        press(b"u")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert failing(overtaken) == ["q", "r"]
    assert overtaken.golden()["p"]["note"] == "mine"


def test_edits_of_one_kind_take_one_note(project, review):
    reviewed(project, *(case(name, [name], maxRank=1) for name in "pqr"), p="px", q="qy", r="r")
    project.cases(case("p", "px", maxRank=1), case("q", "qy", maxRank=1), case("r", "r", maxRank=5))
    review(project, "A", "these answer too")
    project.run("diff").expect(1)
    assert [each["caseId"] for each in project.json("reports/diff.json")["weakenings"]] == ["r"]
