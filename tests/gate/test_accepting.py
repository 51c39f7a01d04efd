"""One case accepted without the rest, by flag or by file; and what an accepted failure still guards."""

import pytest

from support import ROOT, case, process


def ids(project, key="newlyFailing"):
    return sorted(row["caseId"] for row in project.json("reports/diff.json")[key])


@pytest.fixture
def two_losses(team):
    team.branch("work").corpus({"ops/disk.md": "Make room when the disk is full."})
    (team.root / "cases/corpus/ops/tls.md").unlink()
    team.run("loop").expect(1)
    assert ids(team) == ["disk", "tls"]
    return team


def accept(team, how, case_id, note="on purpose"):
    if how == "flag":
        return team.run("baseline-update", "--case", case_id, "--note", note).expect(0)
    return team.write(f"cases/accept/{case_id}.txt", f"{case_id}: {note}\n")


@pytest.mark.parametrize("how", ["flag", "file"])
def test_what_was_not_accepted_stays_red_in_the_mean_too(two_losses, how):
    accept(two_losses, how, "disk")
    for flags in ([], ["--base=main"]):
        two_losses.run("diff", *flags).expect(1, "tls")
        assert len(two_losses.json("reports/diff.json")["objections"]) == 2
    two_losses.run("eval").expect(1)
    assert two_losses.json("reports/latest.json")["knownFailures"] == ["disk"]
    accept(two_losses, how, "tls", "retired")
    two_losses.run("eval").expect(0)
    run = two_losses.run("diff", "--base=main").expect(0, "on purpose", "retired")
    assert "2" in run.out.splitlines()[0]
    assert ids(two_losses, "accepted") == ["disk", "tls"]
    assert two_losses.json("reports/diff.json")["drift"] == 0


def test_the_next_update_takes_the_files_in(two_losses):
    two_losses.write("cases/accept/a.TXT", "\ufeff# Agreed today\r\n\r\n disk :  it: was reworded \r\n")
    two_losses.run("diff").expect(1, "it: was reworded")
    two_losses.run("baseline-update", "--case=tls").expect(0)
    assert not list(two_losses.root.glob("cases/accept/*"))
    assert "it: was reworded" in two_losses.text("reports/baseline.md")
    two_losses.run("baseline-update").expect(0)
    two_losses.run("diff", "--base=main").expect(0)
    notes = {row["caseId"]: row["note"] for row in two_losses.json("reports/diff.json")["accepted"]}
    assert notes == {"disk": "it: was reworded", "tls": ""}
    assert two_losses.json("reports/baseline.json")["lastChange"]["changes"]["newlyFailing"] == ["disk", "tls"]


@pytest.mark.parametrize(
    "line",
    [
        "disk",
        "disk:  ",
        "dsk: a slip",
        "tls: fine\nno colon here",
        "disk [rank 2]: the reason",
        "disk [rank 2]: <why>",
        "disk [rank]: fine",
        "disk [rnak 2]: fine",
        "disk [rank two]: fine",
        "disk [rank 2: fine",
        "disk [moved to x.md]: fine",
    ],
)
def test_a_bad_line_is_an_error_that_changes_nothing(two_losses, line):
    path = two_losses.write("cases/accept/mine.txt", line)
    before = two_losses.stored()
    for verb in ("diff", "baseline-update"):
        two_losses.run(verb).expect(2, "mine.txt", f"line {len(line.splitlines())}")
    assert path.exists() and two_losses.stored() == before


def test_an_unknown_id_changes_nothing(two_losses):
    before = two_losses.stored()
    two_losses.run("baseline-update", "--case=disk", "--case=tsl").expect(2, "tsl", "tls")
    assert two_losses.stored() == before


def test_a_file_of_another_type_accepts_nothing_and_is_named(two_losses):
    two_losses.write("cases/accept/disk.md", "disk: fine")
    two_losses.run("diff").expect(1, "disk.md")
    assert ids(two_losses) == ["disk", "tls"]


@pytest.mark.parametrize("how", ["flag", "file"])
def test_a_note_covers_the_weakening_of_its_own_case_alone(team, how):
    team.branch("work").edit_case("tls", maxRank=3).edit_case("disk", maxRank=3)
    team.run("baseline-update", "--case=tls").expect(1)
    accept(team, how, "tls")
    team.run("diff").expect(1)
    assert ids(team, "weakenings") == ["disk"]
    team.run("baseline-update").expect(1)
    accept(team, how, "disk")
    team.run("diff", "--base=main").expect(0)
    team.run("baseline-update").expect(0)
    team.run("diff", "--base=main").expect(0)
    assert all("maxRank" in entry["weakenings"][0] for entry in team.json("reports/baseline.json")["accepted"])


def test_make_takes_several_cases_and_an_id_may_have_colons(project):
    names = ["a:b", "a", "c d", "e"]
    project.cases(*map(case, names))
    files = dict(zip(names, ["a%3Ab", "a", "c%20d", "e"], strict=True))

    def record(*hits):
        for name, file in files.items():
            project.fixture(file, *hits, caseId=name, query=f"query {name}")

    record("a")
    project.run("baseline-update").expect(0)
    record("x")
    project.write("cases/accept/x.txt", "a:b: fine")
    project.run("diff").expect(1)
    assert ids(project) == ["a", "c d", "e"]
    for value, left in (("c d", ["a", "e"]), ("a e", [])):
        process("make", "-f", ROOT / "Makefile", "baseline-update", f"CASE={value}", cwd=project.root).expect(0)
        project.run("diff").expect(1 if left else 0)
        assert ids(project) == left


def test_a_merge_keeps_the_rest_red(two_losses):
    accept(two_losses, "flag", "disk")
    two_losses.commit().git("checkout", "-q", "main")
    two_losses.corpus({"billing/faq.md": "Any invoice."}).accept().git("checkout", "-q", "work")
    two_losses.git("merge", "main", check=False)
    two_losses.run("loop").expect(1)
    assert ids(two_losses) == ["tls"]


@pytest.mark.parametrize(
    ("hits", "code"),
    [([("a", "two")], 0), (["x", ("a", "two")], 0), ([("a", "one")], 1), (["x", "y", ("a", "two")], 1), ([], 1)],
)
def test_a_known_failure_guards_what_it_met(project, hits, code):
    project.settings("[gate]\nmax-drop = 1\nmax-drift = 1\n")
    project.cases(case("q", maxRank=2, expectedKeywords=["one", "two"])).fixture("q", ("a", "two"))
    project.run("baseline-update").expect(0)
    project.fixture("q", *hits)
    project.run("diff").expect(code)
    project.run("eval").expect(code)
    project.run("baseline-update").expect(0)
    project.run("diff").expect(0)


def test_an_irrelevant_document_that_newly_ranks_first_is_a_warning(project):
    project.cases(case("q", {"a": 1, "spam": 0})).fixture("q", "x", "a", "spam")
    project.run("baseline-update").expect(0)
    project.fixture("q", "spam", "a", "x")
    project.run("diff").expect(0)
    assert ["spam" in warning for warning in project.json("reports/diff.json")["warnings"]] == [True]
    project.run("baseline-update").expect(0)
    project.run("diff").expect(0)
    assert project.json("reports/diff.json")["warnings"] == []


def test_a_wrong_file_of_any_size_shows_its_first_problems(two_losses):
    two_losses.write("cases/accept/a.txt", "".join(f"wrong-{n}: a reason\n" for n in range(30_000)))
    assert len(two_losses.run("diff").expect(2, "wrong-0").err.splitlines()) < 15


def test_a_placeholder_is_no_note(team):
    team.edit_case("tls", maxRank=3)
    before = team.stored()
    team.run("baseline-update", "--note=the reason").expect(1)
    assert team.stored() == before


def test_the_lines_that_are_offered_cover_every_reason_and_nothing_worse(two_losses):
    two_losses.edit_case("refund", maxRank=3).configure("[gate]\nmax-drop = 0.02\n").run("diff").expect(1)
    offered = two_losses.json("reports/diff.json")["toAccept"]
    two_losses.write("cases/accept/a.txt", "".join(f"{row['caseId']} [{row['outcome']}]: meant\n" for row in offered))
    two_losses.run("diff").expect(0)
    two_losses.edit_case("refund", maxRank=4).run("diff").expect(1, "refund")
    two_losses.edit_case("refund", maxRank=3).configure("[gate]\nmax-drop = 0.03\n").run("diff").expect(1, "max-drop")
    two_losses.configure("[gate]\nmax-drop = 0.02\n").run("baseline-update").expect(0)
    two_losses.run("diff", "--base=main").expect(0, "meant")


def test_a_removed_query_leaves_its_text_in_no_file(team):
    private = case("log", None, query="fern road is behind with the rent", unlabelled=True)
    team.cases(*team.golden().values(), private).accept()
    team.edit_case("log", query="fern road is behind").accept("--note=shorter")
    team.cases(*(entry for name, entry in team.golden().items() if name != "log")).run("loop").expect(1, "log")
    team.run("baseline-update", "--note=private").expect(0)
    assert [name for name, data in team.stored("cases/*", "fixtures/*", "reports/*").items() if b"fern" in data] == []


def test_after_a_kill_the_advice_accepts_only_what_was_decided(two_losses):
    two_losses.run("baseline-update", "--case=disk", "--note=only this").expect(0)
    texts = {"json": two_losses.text("reports/baseline.json"), "md": two_losses.text("reports/baseline.md")}
    two_losses.git("checkout", "reports/baseline.json")
    two_losses.write("reports/baseline.incomplete", texts | {"acceptsAll": False})
    assert "baseline-update" not in two_losses.run("diff").expect(2, "ragsnap review").text
    two_losses.spawn("review", input="").expect(0)
    two_losses.run("diff").expect(1)
    assert ids(two_losses) == ["tls"]
