import io
import itertools
import os
import select
import shutil
import subprocess
import sys

import pytest

from support import ROOT, Project, case, commit, git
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


@pytest.mark.parametrize("answers", [["a"], ["n", "it has moved"], ["f", "it has moved"]])
def test_a_moved_answer_is_tested_on_its_new_page(team, review, answers):
    team.corpus({"ops/disk.md": "Ask.", "ops/deploy.md": TOPICS["ops/deploy.md"] + " Disk full? Expand the volume."})
    team.run("loop").expect(1)
    review(team, *answers)
    assert team.golden()["disk"]["expectedDocs"] == ["ops/deploy.md"]
    team.run("diff").expect(0)
    team.commit().run("diff", "--base=HEAD~1").expect(0)
    team.corpus({"ops/deploy.md": TOPICS["ops/deploy.md"] + " Disk full? Ask someone else."}).run("loop").expect(1)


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


@pytest.mark.parametrize("reason", ["the reason", "<why>", "TODO", "..."])
def test_a_placeholder_is_no_reason(overtaken, review, reason):
    before = overtaken.stored(*SUITE_FILES)
    review(overtaken, "n", reason)
    assert overtaken.stored(*SUITE_FILES) == before


def committed(project):
    git(project.root, "init", "-q")
    commit(project.root)
    return project


def eased_gate(project):
    project.settings("[gate]\nmax-drop = 0.5\n")


def replaced_baseline(project):
    eased_gate(project)
    project.cases(case("p", maxRank=5), case("q"), case("r")).fixture("q", "x")
    for name in ("fixtures/s.json", "reports/baseline.json"):
        (project.root / name).unlink()
    project.run("baseline-update").expect(0)


HARMS = {
    "lost": lambda project: rank(project, p="x", q=""),
    "fallen": lambda project: rank(project, q="xya", r="za"),
    "emptied": lambda project: rank(project, q=[("a", "")]),
    "shrunk": lambda project: rank(project, **{name: [("a", "t")] for name in "pqrs"}),
    "new": lambda project: rank(project.cases(*project.golden().values(), case("t")), t="x"),
    "eased": lambda project: project.cases(case("p", maxRank=5), *map(case, "qrs")),
    "gate": eased_gate,
    "gate and loss": lambda project: eased_gate(rank(project, p="xa")),
    "replaced baseline": replaced_baseline,
}


@pytest.mark.parametrize("flags", [(), ("--base=HEAD",)])
@pytest.mark.parametrize("harm", HARMS)
def test_every_red_can_be_decided(project, review, harm, flags):
    committed(reviewed(project, case("p", maxRank=1), *map(case, "qrs"), **dict.fromkeys("pqrs", "a")))
    HARMS[harm](project)
    project.run("diff", "--base=HEAD").expect(1)
    review(project, *["n", "it is meant"] * 6, flags=flags)
    for _ in range(2):
        project.run("diff").expect(0)
        if flags or harm != "replaced baseline":
            said = project.run("diff", "--base=HEAD").out
            assert said.startswith("PASS")
            assert harm == "replaced baseline" or "no reason" not in said
        project.run("baseline-update").expect(0)


def test_to_accept_an_eased_gate_accepts_no_case_and_can_be_undone(overtaken, review):
    eased_gate(overtaken)
    before = overtaken.stored(*SUITE_FILES)
    review(overtaken, "s", "s", "s", "a", "", "a", "we have few cases", "u")
    assert overtaken.stored(*SUITE_FILES) == before
    review(overtaken, "s", "s", "s", "a", "we have few cases")
    assert failing(overtaken) == ["p", "q", "r"]
    review(overtaken, "A", "a")
    overtaken.run("diff").expect(0)


def test_a_small_loss_that_was_never_shown_is_not_called_accepted(project, review):
    project.settings("[gate]\nmax-drop = 0.02\n")
    committed(reviewed(project, case("p"), case("q"), p="a", q="stuvwxa"))
    review(rank(project, p="x", q="stuvwxya"), "n", "p is retired")
    project.run("baseline-update").expect(0)
    said = project.run("diff", "--base=HEAD").expect(0, "1 loss accepted", "p is retired").out
    assert "no reason" not in said


class Killed(BaseException):
    pass


def kill_at(monkeypatch, step):
    """From that replacement or deletion of a file on, nothing more reaches the disk."""
    steps = itertools.count()

    def mortal(write):
        def run(*args, **options):
            if next(steps) >= step:
                raise Killed
            return write(*args, **options)

        return run

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, mortal(getattr(os, name)))


@pytest.mark.parametrize("answers", [["n", "it is meant"], ["d", "it is meant", "u"], ["f", "it is meant", "u"], ["a"]])
def test_after_a_kill_at_any_write_it_goes_on_and_accepts_nothing_more(team, review, monkeypatch, tmp_path, answers):
    team.corpus({"ops/disk.md": "Ask.", "ops/deploy.md": TOPICS["ops/deploy.md"] + " Disk full? Expand the volume."})
    (team.root / "cases/corpus/ops/tls.md").unlink()
    team.run("loop").expect(1)
    for step in itertools.count():
        copy = Project(shutil.copytree(team.root, tmp_path / f"killed-{step}"))
        try:
            with monkeypatch.context() as patch:
                kill_at(patch, step)
                review(copy, *answers)
            break
        except Killed:
            is_saved = (copy.root / "reports/baseline.incomplete").exists()
        assert "baseline-update" not in copy.run("diff").text
        review(copy)
        assert "tls" in failing(copy)
        if is_saved and answers[0] == "n":
            assert "it is meant" in copy.text("reports/baseline.json")
        review(copy, *["n", "it is meant"] * 2)
        copy.run("diff").expect(0)
        assert not list(copy.root.glob("*/*.incomplete"))
    assert step > 3


def cut_page(team):
    team.corpus({"ops/tls.md": "The certificate expires."})


def deleted_page_still_found(team):
    texts = team.texts()
    team.texts = lambda: texts
    (team.root / "cases/corpus/ops/tls.md").unlink()


def other_scope(team):
    search = team.service.answer

    def leaking(request):
        reply = search(request)
        return reply | {"blocks": [block | {"kbScope": "theirs"} for block in reply["blocks"]]}

    team.service.answer = leaking


def noisier(team):
    search, calls = team.service.answer, {}

    def flaky(request):
        call = next(calls.setdefault(request.body["query"], itertools.count()))
        return search(request) | ({"blocks": []} if call % 5 in (1, 2, 3) else {})

    team.service.answer = flaky


def nothing_found(team):
    team.corpus({"ops/deploy.md": TOPICS["ops/deploy.md"].replace("release", "version")})


@pytest.mark.parametrize("harm", [cut_page, deleted_page_still_found, other_scope, noisier, nothing_found])
def test_every_red_of_a_recording_can_be_decided(team, review, harm):
    team.configure('repeats = 5\n[retrieval]\nkb-scope = "ours"\n')
    team.cases(*team.golden().values(), case("logged", None, query="release", unlabelled=True)).accept("--note=more")
    harm(team)
    team.run("loop").expect(1)
    review(team, *["N", "it is meant"] * 3, flags=["--base=HEAD"])
    for _ in range(2):
        team.run("diff").expect(0)
        assert "no reason" not in team.run("diff", "--base=HEAD").expect(0, "it is meant").out
        team.run("baseline-update").expect(0)


def test_small_losses_that_add_up_can_be_decided(project, review):
    project.settings("[gate]\nmax-drop = 0.2\nmax-drift = 0.25\n")
    reviewed(project, case("p"), case("q"), p="a", q="a")
    rank(project, p="xa").run("baseline-update").expect(0)
    rank(project, q="xa").run("diff").expect(1, "max-drift")
    review(project, "a")
    project.run("diff").expect(0)
