"""--base, in real git repositories."""

import shutil

import pytest

from support import Project, case, git
from team import CASES, Team

RIVAL = {"ops/a-faq.md": "The disk is full, full, full."}


def test_a_reviewer_sees_what_the_branch_accepted(team):
    team.branch("work").corpus(RIVAL).edit_case("tls", maxRank=3).accept("--note=agreed")
    team.run("diff").expect(0, "same results as the baseline")
    run = team.run("diff", "--base=main", "--verbose").expect(0, "1 added (ops/a-faq.md)", "was 1st, now 2nd")
    assert "accepted" in run.out.splitlines()[0]
    assert "accepted on this branch: agreed" in run.out
    diff = team.json("reports/diff.json")
    assert [(row["caseId"], row["accepted"]) for row in diff["newlyFailing"]] == [("disk", True)]
    assert (diff["passed"], diff["weakenings"][0]["note"], diff["base"]["ref"]) == (True, "agreed", "main")
    team.run("why", "disk", "--base=main").expect(0, "passed in the base main", "accepted on this branch")
    team.run("report", "--base=main").expect(0, "PASS")


def test_what_main_did_meanwhile_is_not_the_branchs(team):
    team.branch("work").corpus({"ops/new.md": "Nothing that anyone asks for."}).accept()
    team.git("checkout", "-q", "main")
    team.corpus(RIVAL).accept().git("checkout", "-q", "work")
    team.run("diff", "--base=main").expect(0)
    assert team.json("reports/diff.json")["documents"]["added"] == ["ops/new.md"]
    assert team.json("reports/diff.json")["fixed"] == []


def test_the_verdict_is_the_branchs_own(team):
    team.branch("work").corpus(RIVAL).run("loop", "--base=main").expect(1, "1 of 4", "(disk)")
    assert "accepted" not in team.json("reports/diff.json")["newlyFailing"][0]


@pytest.mark.parametrize(
    "weaken",
    [
        lambda team: team.edit_case("tls", maxRank=9),
        lambda team: team.cases(*CASES[1:]),
        lambda team: team.configure("[gate]\nmax-drop = 0.9\n"),
    ],
    ids=["window", "case", "gate"],
)
def test_a_replaced_baseline_is_caught(team, weaken):
    weaken(team.branch("work"))
    (team.root / "reports/baseline.json").unlink()
    team.accept().run("diff").expect(0)
    team.run("diff", "--base=main").expect(1, "review --base main")
    team.run("baseline-update", "--base=main").expect(1, "must be explained")
    team.run("baseline-update", "--base=main", "--note=on purpose").expect(0)
    team.run("diff", "--base=main").expect(0, "on purpose")


def test_a_note_covers_only_what_it_was_given_for(team):
    team.branch("work").edit_case("tls", maxRank=2).accept("--note=one more")
    baseline = team.json("reports/baseline.json")
    next(row for row in baseline["cases"] if row["caseId"] == "tls")["expect"]["maxRank"] = 9
    team.write("reports/baseline.json", baseline)
    team.edit_case("tls", maxRank=9).run("diff").expect(0)
    team.run("diff", "--base=main").expect(1, "maxRank widened: 1 -> 9")


def test_a_note_from_before_the_base_covers_nothing_new(team):
    team.edit_case("tls", maxRank=9).accept("--note=long ago")
    loose = team.text("reports/baseline.json")
    team.edit_case("tls", maxRank=1).accept()
    team.branch("work").edit_case("tls", maxRank=9).write("reports/baseline.json", loose)
    team.run("diff").expect(0)
    team.run("diff", "--base=main").expect(1, "maxRank widened: 1 -> 9")


def test_several_notes_in_a_row_cover_their_sum(team):
    team.branch("work").edit_case("tls", maxRank=2).accept("--note=first")
    team.edit_case("tls", maxRank=3).accept("--note=second")
    team.run("diff", "--base=main").expect(0, "maxRank widened: 1 -> 3", "first; second")


def test_an_unknown_ref_and_no_repository(team):
    team.run("diff", "--base=origin/mian").expect(2, 'no commit "origin/mian"', "git fetch")
    team.run("diff", "--base=--output=x").expect(2, "no commit")
    assert "CANNOT TELL" in team.text("reports/diff.md")
    shutil.rmtree(team.root / ".git")
    team.run("diff", "--base=main").expect(2, "not in a git repository")
    team.run("diff").expect(0)


def test_a_shallow_clone_gets_a_remedy_that_works(team, tmp_path):
    team.branch("work").corpus(RIVAL).accept().commit().git("checkout", "-q", "main")
    team.commit("later")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", "-b", "work", team.root.as_uri(), "clone")
    clone = Project(tmp_path / "clone")
    clone.run("diff", "--base=origin/main").expect(2, "too shallow", "git fetch --unshallow")
    git(clone.root, "fetch", "-q", "--unshallow")
    clone.run("diff", "--base=origin/main").expect(0, "1 loss accepted")


def test_a_suite_in_a_subfolder_even_when_it_moves(tmp_path, serve):
    team = Team(tmp_path / "app" / "rag tests", serve, repository=tmp_path / "app").accept()
    team.branch("work").corpus(RIVAL).accept()
    team.run("diff", "--base=main").expect(0, "1 loss accepted")
    team.git("mv", "rag tests", "moved")
    team.root = team.repository / "moved"
    (team.root / "reports/baseline.json").unlink()
    team.edit_case("tls", maxRank=9).accept().run("diff", "--base=main").expect(1, "maxRank widened: 1 -> 9")


def test_a_base_with_no_suite(tmp_path, serve):
    team = Team(tmp_path / "suite", serve)
    team.git("commit", "-q", "--allow-empty", "-m", "before the suite")
    team.branch("work").accept().run("diff", "--base=main").expect(0, "the whole suite is new there")
    team.cases(*CASES, case("bad", ["nowhere.md"])).run("loop", "--base=main").expect(1, "1 new question", "(bad)")


def replace_baseline(team):
    """Drops a case with no note, which only the base's baseline can show."""
    (team.root / "reports/baseline.json").unlink()
    return team.cases(*list(team.golden().values())[1:]).accept()


def lose_object(team, name):
    found = team.git("rev-parse", name).out.strip()
    (team.repository / ".git/objects" / found[:2] / found[2:]).unlink()


@pytest.mark.parametrize("name", ["main:reports/baseline.json", "main:reports", "main^{tree}", "main"])
def test_a_missing_object_is_never_a_missing_baseline(team, name):
    lose_object(replace_baseline(team.branch("work")), name)
    team.run("diff", "--base=main").expect(2, "git")


def test_a_partial_clone_that_cannot_reach_its_remote(team, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    replace_baseline(team.branch("work")).git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", team.root.as_uri(), "clone")
    away = team.root.rename(tmp_path / "away")
    Project(tmp_path / "clone").run("diff", "--base=origin/main").expect(2, "promisor", "--refetch")
    away.rename(team.root)
    Project(tmp_path / "clone").run("diff", "--base=origin/main").expect(1, "disk")


def test_a_repository_that_git_refuses(team, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    team.run("diff", "--base=main").expect(2, "safe.directory")
    team.run("report").expect(0)


def test_a_baseline_in_lfs(team, tmp_path):
    kept = tmp_path / "lfs-object"
    shutil.copy(team.root / "reports/baseline.json", kept)
    team.write("reports/baseline.json", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    team.write(".gitattributes", "baseline.json filter=lfs\n")
    replace_baseline(team.commit().branch("work"))
    team.run("diff", "--base=main").expect(2, "git lfs fetch origin " + team.git("rev-parse", "main").out.strip())
    team.git("config", "filter.lfs.smudge", f"cat '{kept}'")
    team.run("diff", "--base=main").expect(1, "disk")


def test_in_a_hook_which_is_told_where_git_keeps_its_state(tmp_path, serve, monkeypatch):
    team = replace_baseline(Team(tmp_path / "app/suite", serve, tmp_path / "app").accept().branch("work"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "app/.git"))
    team.run("diff", "--base=main").expect(1, "disk")


OTHER_CASES = [case("disk", ["ops/deploy.md"], query="bad release"), case("tls", ["ops/disk.md"], query="old logs")]


@pytest.fixture
def two_suites(tmp_path, serve):
    first, second = (Team(tmp_path / "app" / name, serve, tmp_path / "app") for name in ("a", "b"))
    first.accept()
    second.cases(*OTHER_CASES).accept()
    return first.branch("work"), second


def move(team, name):
    (team.repository / name).parent.mkdir(exist_ok=True)
    team.root = team.root.rename(team.repository / name)
    return team


def removed(team):
    return [row["caseId"] for row in team.json("reports/diff.json")["removed"]]


@pytest.mark.parametrize("places", [("x/a", "x/b"), ("x/b", "x/a"), ("b", "a"), ("c", "a")], ids="-".join)
def test_two_suites_that_move_at_once(two_suites, places):
    for team in two_suites:
        move(team, f"away-{team.root.name}")
    for team, place in zip(two_suites, places, strict=True):
        move(team, place)
    for team in two_suites:
        (team.root / "reports/baseline.json").unlink()
    for team in two_suites:
        team.cases(*list(team.golden().values())[1:]).accept().run("diff", "--base=main").expect(1)
        assert removed(team) == ["disk"]


def test_a_move_by_itself_is_followed_whatever_comes_after(two_suites):
    first, second = two_suites
    shutil.rmtree(second.root)
    move(first, "c").commit()
    shutil.rmtree(first.root / "cases/corpus")
    (first.root / "reports/baseline.json").unlink()
    first.corpus({"x.md": "news"}).cases(case("x", ["x.md"], query="news")).accept()
    first.run("diff", "--base=main").expect(1)
    assert sorted(removed(first)) == ["disk", "invoice", "refund", "tls"]


def test_a_suite_that_either_of_two_could_have_become(two_suites):
    first, second = two_suites
    first.git("checkout", "-q", "main")
    second.cases(*CASES[1:]).accept("--note=alike").branch("again")
    shutil.rmtree(second.root)
    replace_baseline(move(first, "c")).run("diff", "--base=main").expect(2, "Cannot tell", "git mv")


def test_a_new_suite_is_not_taken_for_a_deleted_one_or_for_its_original(two_suites, serve):
    first, second = two_suites
    shutil.rmtree(second.root)
    new = Team(first.repository / "c", serve, first.repository)
    shutil.rmtree(new.root / "cases/corpus")
    new.corpus({"x.md": "news"}).cases(case("disk", ["x.md"], query="news")).accept()
    new.run("diff", "--base=main").expect(0)
    second.root.mkdir()
    first.git("checkout", "main", "--", "b")
    Team(first.repository / "d", serve, first.repository).cases(CASES[0]).accept().run("diff", "--base=main").expect(0)
