"""Parallel branches, in real git repositories."""

import pytest

from support import HANDBOOK, case, commit, git
from team import CASES, TOPICS

DISK_RIVAL = {"ops/a-faq.md": "The disk is full, full, full."}
TLS_RIVAL = {"ops/a-news.md": "This certificate expires. That certificate expires too."}


def join(team, how="merge"):
    """Brings the branch `left` into `right`, which is checked out."""
    return team.git(how, "left", check=False)


def finish(team, how="merge"):
    team.git("add", "-A")
    team.git(how, "--continue")
    assert not team.git("status", "--porcelain").out
    team.run("diff").expect(0, "same results as the baseline")
    team.run("snapshot", "--check").expect(0)


def notes(team):
    return sorted(entry["note"] for entry in team.json("reports/baseline.json")["accepted"])


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_two_commands_finish_a_merge_with_conflicts_everywhere(team, how):
    team.branch("left").corpus({"ops/a.md": "A disk."}).accept()
    team.branch("right").corpus({"ops/b.md": "Another disk."}).accept()
    conflicts = join(team, how).expect(1).out
    assert all(name in conflicts for name in ("fixtures/disk.json", "snapshot.lock", "baseline.json"))
    for verb in ("eval", "diff", "baseline-update"):
        team.run(verb).expect(2, "merge conflict", "ragsnap loop")
    team.run("loop").expect(0, "both of its sides were read")
    team.run("baseline-update").expect(0, "go on with the merge")
    assert team.docs("disk") == ["ops/disk.md", "ops/a.md", "ops/b.md"]
    finish(team, how)


def test_a_case_that_passed_on_both_sides_must_pass(team):
    team.edit_case("disk", maxRank=2).accept("--note=room for one")
    team.branch("left").corpus({"ops/a.md": "disk full disk full"}).accept()
    team.branch("right").corpus({"ops/b.md": "disk full disk full"}).accept()
    join(team)
    team.run("loop").expect(1, "(disk)", "now 3rd")


def test_a_failure_that_one_side_accepted_stays_known(team):
    team.branch("left").corpus(DISK_RIVAL).accept()
    team.branch("right").corpus(TLS_RIVAL).accept()
    join(team)
    team.run("loop").expect(0)
    assert team.json("reports/latest.json")["knownFailures"] == ["disk", "tls"]


@pytest.mark.parametrize("taken", [None, "--ours", "--theirs"])
def test_both_sides_notes_are_kept_whichever_file_was_taken(team, taken):
    team.branch("left").edit_case("disk", maxRank=3).accept("--note=from the left")
    team.branch("right").edit_case("invoice", maxRank=3).accept("--note=from the right")
    join(team).expect(1)
    if taken:
        team.git("checkout", taken, "reports/baseline.json")
    team.run("loop").expect(0)
    team.run("baseline-update").expect(0)
    assert notes(team) == ["from the left", "from the right"]
    finish(team)


def test_a_weakening_that_neither_side_accepted_needs_a_note(team):
    team.branch("left").edit_case("disk", maxRank=3).accept("--note=from the left")
    team.branch("right").edit_case("invoice", maxRank=3).accept("--note=from the right")
    join(team)
    team.edit_case("disk", maxRank=4).edit_case("tls", maxRank=9)
    team.run("loop").expect(1, "2 questions", "maxRank widened: 3 -> 4", "maxRank widened: 1 -> 9")
    team.run("baseline-update").expect(1, "must be explained")
    team.run("baseline-update", "--note=in the merge").expect(0)
    assert notes(team) == ["from the left", "from the right", "in the merge"]


def test_dropping_what_the_other_side_added_or_tightened_is_a_weakening(team):
    team.edit_case("tls", maxRank=5).accept("--note=loose at first")
    before = team.text("cases/golden.json")
    team.branch("left").cases(*CASES, case("new", ["ops/deploy.md"], query="bad release")).accept()
    team.branch("right").corpus({"ops/b.md": "Another disk."}).accept()
    join(team)
    team.write("cases/golden.json", before)
    team.run("loop").expect(1, "removed", "(new)", "maxRank widened: 1 -> 5")


def test_a_case_that_one_side_removed_with_a_note_needs_no_second_note(team):
    team.branch("left").cases(*CASES[:-1]).accept("--note=no invoices any more")
    team.branch("right").corpus({"billing/b.md": "Another invoice."}).accept()
    join(team).expect(1, "modify/delete")
    team.run("loop", "--verbose").expect(0, "Removed the fixtures of deleted cases: invoice.json")
    team.run("baseline-update").expect(0)
    finish(team)


@pytest.mark.parametrize("strategy", ["ours", "theirs"])
def test_a_merge_that_nobody_recorded_again_is_never_green(team, strategy):
    team.branch("left").corpus({"ops/deploy.md": "disk full disk full"}).accept()
    team.branch("right").corpus({"billing/invoice.md": TOPICS["billing/invoice.md"] + " Pay it."}).accept()
    team.git("merge", "-X", strategy, "left")
    team.run("diff").expect(2)


@pytest.mark.parametrize("strategy", ["ours", "theirs"])
def test_nor_is_one_of_a_new_case_and_a_document_that_breaks_it(team, strategy):
    team.branch("left").cases(*CASES, case("new", ["ops/deploy.md"], query="bad release", maxRank=1)).accept()
    team.branch("right").corpus({"ops/a.md": "bad release, bad release"}).accept()
    team.git("merge", "-X", strategy, "left")
    team.run("diff").expect(2, "stale")
    team.run("loop").expect(1, "(new)", "now 2nd")


def test_committed_markers_are_red_and_can_still_be_finished(team):
    team.branch("left").edit_case("disk", maxRank=3).accept("--note=from the left")
    team.branch("right").edit_case("invoice", maxRank=3).accept("--note=from the right")
    join(team)
    team.commit("with its markers").run("diff").expect(2, "baseline.json", "merge conflict")
    team.run("loop").expect(0)
    team.run("baseline-update").expect(0)
    assert notes(team) == ["from the left", "from the right"]


@pytest.mark.parametrize("name", ["cases/golden.json", "ragsnap.toml"])
def test_a_conflict_in_the_users_own_files_is_named_with_its_line(team, name):
    for branch, number in (("left", 3), ("right", 4)):
        team.branch(branch)
        if name == "ragsnap.toml":
            team.configure(f"[retrieval]\ntop-k = {number}\n").accept()
        else:
            team.edit_case("disk", maxRank=number).accept("--note=why")
    join(team)
    text = team.text(name)
    line = text[: text.index("<<<<<<<")].count("\n") + 1
    for verb in ("loop", "baseline-update"):
        team.run(verb).expect(2, f"{name}, line {line}", "merge conflict")
    assert team.text(name) == text


def test_with_milvus_an_edit_rewrites_few_fixtures_and_merges(handbook):
    settings = '[retrieval]\nfusion = "weighted"\ntop-k = 2\n'
    handbook.settings(settings)
    handbook.write(".gitignore", ".ragsnap/\n")
    git(handbook.root, "init", "-q")

    def accept(*phrases):
        handbook.run("loop").expect(0, *phrases)
        handbook.run("baseline-update").expect(0)
        commit(handbook.root)

    accept()
    for branch, doc in (("left", "ops/deploy.md"), ("right", "billing/invoice.md")):
        git(handbook.root, "checkout", "-q", "-b", branch, "main")
        handbook.corpus({doc: HANDBOOK[doc] + "\nSome space is kept for remarks, and for the time of day.\n"})
        accept()
        assert "fixtures/disk.json" not in git(handbook.root, "diff", "--name-only", "main").out
    kept = handbook.stored("fixtures/disk.json")
    git(handbook.root, "merge", "left", check=False).expect(1)
    accept()
    assert handbook.stored("fixtures/disk.json") == kept
    handbook.run("snapshot", "--check").expect(0)
    handbook.run("snapshot", "--rewrite").expect(0)
    assert handbook.stored("fixtures/disk.json") != kept
