"""Documents that were renamed, edited, split or merged."""

import pytest

from support import HANDBOOK_CASES
from team import TOPICS


def labels(team, case_id):
    return team.golden()[case_id]["expectedDocs"]


def test_the_stale_message_and_diff_name_the_documents(team):
    team.corpus({"ops/new.md": "New.", "ops/tls.md": TOPICS["ops/tls.md"] + " Soon."}).move("ops/deploy.md", "d.md")
    (team.root / "cases/corpus/billing/invoice.md").unlink()
    named = "1 edited (ops/tls.md); 1 added (ops/new.md); 1 removed (billing/invoice.md); 1 renamed (ops/deploy.md -> d"
    team.run("diff").expect(2, named)
    team.run("loop", "--verbose").expect(1, named)
    assert team.json("reports/diff.json")["documents"] == {
        "added": ["ops/new.md"],
        "removed": ["billing/invoice.md"],
        "edited": ["ops/tls.md"],
        "renamed": {"ops/deploy.md": "d.md"},
    }


def test_judge_knows_a_rename_that_no_name_gives_away(team):
    team.move("ops/disk.md", "ops/volumes.md").run("snapshot").expect(0)
    team.run("judge").expect(0, "ops/disk.md (in disk): likely now ops/volumes.md")


@pytest.mark.parametrize("snapshot_first", [False, True])
def test_labels_follow_a_renamed_folder_with_no_note(team, snapshot_first):
    team.move("ops", "runbooks")
    if snapshot_first:
        team.run("loop").expect(0, "from ops/disk.md to runbooks/disk.md")
    before = team.text("cases/golden.json")
    team.run("relabel", "--dry-run").expect(0, "Would move the labels of 2 cases", "ops/tls.md -> runbooks/tls.md")
    assert team.text("cases/golden.json") == before
    team.run("relabel").expect(0, "Moved the labels of 2 cases")
    assert labels(team, "disk") == ["runbooks/disk.md"]
    team.run("loop", "--verbose").expect(0, "3 renamed")
    team.accept().run("relabel").expect(0, "Nothing to move")
    team.run("diff", "--base=HEAD~1", "--verbose").expect(0, "3 renamed")
    assert team.json("reports/diff.json")["weakenings"] == []


def test_labels_can_still_follow_a_page_that_comes_back_after_its_loss_was_accepted(team):
    (team.root / "cases/corpus/ops/tls.md").unlink()
    team.accept().corpus({"ops/certificates.md": TOPICS["ops/tls.md"]})
    team.run("relabel").expect(0, "ops/tls.md -> ops/certificates.md")
    team.run("loop").expect(0, "1 question is fixed")


def test_a_real_loss_shows_through_a_rename(team):
    team.move("ops", "runbooks").corpus({"a.md": "disk full disk full"}).run("relabel").expect(0)
    team.run("loop").expect(1, "(disk)", "was 1st, now 2nd", "a.md")
    assert team.json("reports/diff.json")["metricChanges"]["RR@10"]["delta"] == -0.125


def test_a_copy_is_no_rename(team):
    team.corpus({"a.md": TOPICS["ops/tls.md"]}).edit_case("tls", expectedDocs=["a.md"])
    team.run("loop").expect(1, "document swapped")


def test_a_page_that_was_renamed_and_edited_is_followed_once_it_is_recorded(team):
    team.move("ops/tls.md", "security/keys.md").corpus({"security/keys.md": TOPICS["ops/tls.md"] + " Ask first."})
    team.run("relabel").expect(0, "No label was moved", "loop")
    team.run("loop").expect(0)
    team.run("relabel").expect(0, "ops/tls.md -> security/keys.md")
    team.run("diff").expect(0)


def test_a_move_that_is_not_proved_needs_a_map_and_a_reason(team):
    team.corpus({"ops/disk.md": "Ask.", "ops/deploy.md": TOPICS["ops/deploy.md"] + " Disk full? Expand the volume."})
    team.run("loop").expect(1)
    team.run("relabel").expect(0, "No label was moved", "--map ops/disk.md=ops/deploy.md")
    team.run("relabel", "--map", "ops/disk.md=ops/deploy.md").expect(0, "disk will need")
    team.run("diff").expect(1, "document swapped")


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_split_document_gives_each_case_the_part_with_its_keywords(team, is_recorded):
    logs = {"caseId": "logs", "query": "old logs", "expectedDocs": {"ops/disk.md": 2}, "expectedKeywords": ["old logs"]}
    team.cases(*team.golden().values(), logs).accept()
    (team.root / "cases/corpus/ops/disk.md").unlink()
    team.corpus({"ops/grow.md": "Expand the volume when the disk is full.", "ops/clean.md": "Delete old logs."})
    if is_recorded:
        team.run("loop").expect(1, "ops/clean.md")
        team.run("relabel", "--all").expect(0)
    else:
        team.run("relabel", "--map=ops/disk.md=ops/grow.md", "--map=ops/disk.md=ops/clean.md").expect(0)
    assert (labels(team, "disk"), labels(team, "logs")) == (["ops/grow.md"], {"ops/clean.md": 2})


@pytest.mark.parametrize(
    ("pair", "phrase"),
    [("ops/tls.md", "not a pair"), ("ops/tl.md=ops/disk.md", "`ops/tls.md`"), ("ops/tls.md=no.md", "no document")],
)
def test_a_bad_map_writes_nothing(team, pair, phrase):
    before = team.move("billing", "money").text("cases/golden.json")
    team.run("relabel", "--map", pair).expect(2, phrase)
    assert team.text("cases/golden.json") == before


def test_with_milvus_a_folder_that_is_a_scope_takes_its_cases_along(handbook):
    handbook.cases(*HANDBOOK_CASES[:2], HANDBOOK_CASES[2] | {"kbScope": "billing"}).run("loop").expect(0)
    handbook.run("baseline-update").expect(0)
    (handbook.root / "cases/corpus/billing").rename(handbook.root / "cases/corpus/money")
    handbook.run("relabel").expect(0, "the scope billing -> money")
    handbook.run("loop").expect(0, "3 of 3")
