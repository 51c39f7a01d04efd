"""blame explains what the gate holds against a change, and nothing else."""

import pytest

from support import HANDBOOK, HANDBOOK_CASES, case, commit, git

GUTTED = "# Moved\n\nThis page has gone to the wiki.\n"
HUB = "# the disk is out of space\n\nthe disk is out of space\n"
DISK = HANDBOOK_CASES[0]


def started(project):
    git(project.root, "init", "-q")
    project.run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    commit(project.root)
    return project


def blame(project, *flags):
    run = project.run("blame", *flags).expect(0)
    report = project.json("reports/blame.json")
    assert report["reproduced"], run.text
    return {row["caseId"]: row["causes"] for row in report["cases"]}


def test_outdated_slipped_and_moved_drafts_are_not_blamed_and_a_lost_page_is(handbook):
    rollback = case("rollback", ["ops/deploy.md"], query="roll back a deployment", expectedKeywords=["one command"])
    drafts = [each | {"origin": "extracted"} for each in (*HANDBOOK_CASES, rollback)]
    handbook.settings("[gate]\ndrafts-follow-edits = true\nmax-drop = 0.9\nmax-drift = 0.9\n")
    started(handbook.cases(*drafts)).corpus({"ops/hub.md": HUB})
    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace")})
    handbook.corpus({"ops/releases.md": HANDBOOK["ops/deploy.md"] + "\nReleases go out on Mondays.\n"})
    (handbook.root / "cases/corpus/ops/deploy.md").unlink()
    handbook.run("loop").expect(0)
    assert blame(handbook) == {}
    (handbook.root / "cases/corpus/billing/refund.md").unlink()
    assert blame(handbook) == {"refund": ["billing/refund.md"]}


@pytest.mark.parametrize("by_file", [False, True])
def test_an_accepted_case_is_not_blamed_and_the_rest_are(handbook, by_file):
    git(started(handbook).root, "switch", "-qc", "work")
    handbook.corpus({"ops/hub.md": HUB, "billing/refund.md": GUTTED}).run("snapshot").expect(0)
    if by_file:
        handbook.write("cases/accept/wiki.txt", "refund: it went to the wiki\n")
    else:
        handbook.run("baseline-update", "--case=refund", "--note=it went to the wiki").expect(0)
    commit(handbook.root)
    assert blame(handbook) == blame(handbook, "--base=main") == {"disk": ["ops/hub.md"]}


def test_a_known_failure_is_blamed_once_it_loses_more(handbook):
    known = DISK | {"expectedKeywords": ["never there", "delete old logs"]}
    started(handbook.cases(known)).corpus({"ops/deploy.md": GUTTED})
    assert blame(handbook) == {}
    handbook.corpus({"ops/disk.md": HANDBOOK["ops/disk.md"].replace("delete old logs", "wait")})
    assert blame(handbook) == {"disk": ["ops/disk.md"]}
    assert handbook.json("reports/blame.json")["cases"][0]["newlyFailing"]


def test_an_emptied_page_and_too_many_outdated_drafts_are_blamed(handbook):
    words = ["piano", "fern", "sofa", "kite", "violin", "comet"]
    drafts = [
        case(word, [f"{word}.md"], query=word, expectedKeywords=["in the hall"], origin="extracted") for word in words
    ]
    pages = {
        f"{word}.md": f"# {word}\n\nOur {word} stands in the hall, where every visitor can see it at once.\n"
        for word in words
    }
    handbook.settings("[gate]\ndrafts-follow-edits = true\n")
    started(handbook.corpus(pages).cases(*drafts)).corpus({"piano.md": "# piano\n", "ops/deploy.md": GUTTED})
    assert blame(handbook) == {"piano": ["piano.md"]}
    handbook.corpus({name: text.replace("hall", "attic") for name, text in pages.items()})
    assert blame(handbook) == {word: [f"{word}.md"] for word in words}


def test_a_page_that_was_cut_is_blamed_though_it_still_comes_first(handbook):
    page = HANDBOOK["billing/refund.md"]
    started(handbook.corpus({"billing/refund.md": page + "\nEach payment goes back to the card that made it. " * 9}))
    handbook.corpus({"billing/refund.md": page, "ops/deploy.md": HANDBOOK["ops/deploy.md"] + "Be calm.\n"})
    assert blame(handbook)["refund"] == ["billing/refund.md"]
    assert handbook.json("reports/blame.json")["cases"][0]["undone"][0]["restored"]


def test_an_edit_of_what_a_page_includes_is_undone_with_the_page(handbook):
    handbook.corpus({"ops/tls.md": '# TLS certificates\n\n--8<-- "renew.inc"\n', "renew.inc": HANDBOOK["ops/tls.md"]})
    started(handbook).corpus({"renew.inc": HANDBOOK["ops/tls.md"].replace("Renew", "Replace")})
    assert blame(handbook) == {"tls": ["ops/tls.md"]}
