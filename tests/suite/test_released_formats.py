"""tests/released holds a suite as each format version wrote it. Never edit or record those files again."""

import json
import re
import shutil
import tomllib

import pytest

from ragsnap.suite.recording.lock import lock_from
from support import ROOT, Project, blocks, commit, git

RELEASED = ROOT / "tests" / "released"


def copy_of(name, folder):
    return Project(shutil.copytree(RELEASED / name, folder / "suite"))


def values_in(table, prefix=""):
    for name, value in table.items():
        if isinstance(value, dict):
            yield from values_in(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def keeping_old_defaults(project):
    """Follows the changelog: copies each line of its block that the suite does not set."""
    (block,) = re.findall(r"```toml\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S)
    values = dict(values_in(tomllib.loads(block))) | dict(values_in(tomllib.loads(project.text("ragsnap.toml"))))
    project.settings("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    return project


@pytest.fixture(params=["v1", "v1-lock2", "v1-lock2-drafts"])
def old(request, tmp_path):
    """One whose fixtures are those of its baseline."""
    return keeping_old_defaults(copy_of(request.param, tmp_path))


@pytest.fixture
def first(tmp_path):
    return keeping_old_defaults(copy_of("v1", tmp_path))


@pytest.fixture
def lock2(tmp_path):
    return keeping_old_defaults(copy_of("v1-lock2", tmp_path))


@pytest.fixture
def lock3(tmp_path):
    return copy_of("v1-lock3", tmp_path)


def test_an_old_suite_opens_whole(old):
    baseline = old.json("reports/baseline.json")
    old.run("eval").expect(0, "1 known failure")
    assert old.json("reports/latest.json")["metrics"] == baseline["metrics"]
    assert old.results()["gone"]["causeCode"] == "not-in-corpus"
    old.run("diff").expect(0, "same results as the baseline")
    old.run("report").expect(0)
    old.run("baseline-update").expect(0)
    written = old.json("reports/baseline.json")
    assert written["accepted"] == baseline["accepted"] != []
    for key in ("gate", "lastChange", "origins"):
        assert written.get(key) == baseline.get(key), key
    assert "drift" not in written  # It was the sum of the accepted losses, which are no part of it now.
    assert lock_from(written["lock"]).inputs == lock_from(baseline["lock"]).inputs
    for key in baseline["lock"].keys() - {"revision", "inputs"}:
        assert written["lock"][key] == baseline["lock"][key], key
    for key in ("cases", "unlabelled"):
        for before, after in zip(baseline.get(key, []), written.get(key, []), strict=True):
            assert before.items() <= after.items()


def test_a_real_change_replaces_the_first_releases_account_of_the_last_one(first):
    name = "fixtures/off.json"
    first.write(name, first.json(name) | {"lookupResult": blocks("ops/tls.md")})
    first.run("baseline-update").expect(0)
    assert first.json("reports/baseline.json")["lastChange"] == {"note": "", "changes": {"newlyFailing": ["off"]}}


def test_its_guard_its_import_record_and_its_judging_sheet_still_work(first):
    first.write("source.csv", first.text("source.csv").replace("ops/disk.md,2", "ops/disk.md,3"))
    first.run("import", first.root / "source.csv").expect(0, "Changed (1): a/disk")
    first.run("diff").expect(1, "grade of ops/disk.md changed: 2 -> 3")
    first.run("judge", "--from", first.root / "graded.csv").expect(0, "Merged 1 grade")


def test_the_lock_names_the_documents_and_the_code_that_changed(lock2):
    lock2.corpus({"disk.md": "Other words."}).write("pipeline.py", "def search(**asked):\n    return []\n")
    lock2.write("stop-words.txt", "the\n")
    lock2.run("diff").expect(2, "1 edited (disk.md)", "pipeline.py", "stop-words.txt")


def test_a_label_finds_its_document_again_by_the_digest_of_one_that_was_gone(lock2):
    lock2.corpus({"renamed.md": "# Certificates\n\nRenew the certificate before it expires.\n"})
    lock2.run("relabel").expect(0)
    assert lock2.golden()["gone"]["expectedDocs"] == ["renamed.md"]


def test_the_same_pipeline_records_the_same_fixtures_and_its_trace_is_read(lock2):
    lock2.spawn("snapshot", "--check").expect(0, "Checked 6 fixtures")
    lock2.run("why", "draft-refund").expect(0, "keywords", "rerank")
    lock2.run("eval", "--verbose").expect(0, "2 unlabelled cases", "drafts, extracted")


def test_the_limits_of_the_gate_are_remembered_and_drift_starts_again(lock2):
    lock2.run("diff").expect(0)
    assert lock2.json("reports/baseline.json")["drift"] > lock2.json("reports/diff.json")["drift"] == 0
    lock2.settings(lock2.text("ragsnap.toml").replace("0.5", "0.6"))
    lock2.run("diff").expect(1, "gate.max-tag-drop raised: 0.5 -> 0.6", "gate.max-changed raised: 0.5 -> 0.6")


def test_params_and_unlabelled_rankings_are_held_to_what_was_stored(lock2):
    for case_id in ("old-logs-1b80a7", "money-back-56909b"):
        name = f"fixtures/{case_id}.json"
        lock2.write(name, lock2.json(name) | {"lookupResult": {"blocks": []}})
    lock2.run("diff").expect(1, "max-changed")
    lock2.write("cases/golden.json", lock2.text("cases/golden.json").replace("the disk is full", "it is slow"))
    lock2.run("diff").expect(2, "params")


def test_an_acceptance_covers_what_it_recorded_when_seen_from_a_base(lock2):
    stored = lock2.stored("reports/baseline.json")["reports/baseline.json"]
    before = lock2.json("reports/baseline.json") | {"accepted": []}
    before["cases"][0]["expect"]["maxRank"] = 1
    lock2.write("reports/baseline.json", before)
    git(lock2.root, "init", "-q")
    commit(lock2.root)
    lock2.write("reports/baseline.json", stored)
    lock2.run("diff", "--base", "main").expect(0, "maxRank widened: 1 -> 2", "The certificate page is retired.")


def test_a_dropped_draft_and_a_deleted_query_stay_away(lock2):
    lock2.run("import", lock2.root / "queries.txt").expect(0, "deleted here", "q-ab4293f7d716")
    lock2.run("draft").expect(0)
    assert not {"How long are old logs kept?", "full volume"} & {entry["query"] for entry in lock2.golden().values()}


def test_a_sheet_with_a_draft_a_hit_and_a_query_merges(lock2):
    lock2.run("judge", "--from", lock2.root / "graded.csv").expect(0)
    golden = lock2.golden()
    assert "reviewed" in golden["draft-refund"]["tags"]
    assert golden["disk"]["expectedDocs"] == {"disk.md": 2, "logs.md": 0}
    assert list(golden["old-logs-1b80a7"]["expectedDocs"]) == ["logs.md"]


def test_drafts_that_the_baseline_does_not_mark_stay_green_and_can_take_up_following_edits(tmp_path, model):
    drafts = keeping_old_defaults(copy_of("v1-lock2-drafts", tmp_path))
    drafts.run("loop").expect(0)
    assert drafts.json("reports/diff.json")["moved"] == []
    drafts.settings(drafts.text("ragsnap.toml").replace("gate.drafts-follow-edits = false", ""))
    drafts.run("baseline-update", "--note=upgrade").expect(0)
    page = drafts.text("cases/corpus/billing/refund.md")
    drafts.corpus({"billing/refund.md": page.replace("within five working days", "in up to a week")})
    drafts.run("loop").expect(0)
    assert [row["caseId"] for row in drafts.json("reports/diff.json")["outdated"]] == ["draft-refund"]


def test_a_suite_with_drafts_noise_an_accepted_loss_and_an_accept_file_opens_whole(lock3):
    before = lock3.json("reports/baseline.json")
    # Its fixtures are ahead of its baseline, which has no sketches to show that an edit outdated the draft.
    lock3.run("diff").expect(1, "the price went up", "draft-plans", "excuses nothing")
    diff = lock3.json("reports/diff.json")
    named = {key: [row["caseId"] for row in diff[key]] for key in ("accepted", "newlyFailing", "flaky")}
    assert named == {"accepted": ["seat"], "newlyFailing": ["draft-plans"], "flaky": ["noisy"]}
    lock3.run("report").expect(0)
    lock3.run("baseline-update").expect(0)
    after = lock3.json("reports/baseline.json")
    assert before["accepted"][0] in after["accepted"]
    assert "the price went up" in [each["note"] for each in after["accepted"]][-1]
    assert after["gate"]["repeats"] == 4
    assert [row["lossAccepted"] for row in after["cases"] if row["caseId"] == "legacy"] == [
        before["accepted"][0]["note"]
    ]
    assert after["lock"]["noise"] == before["lock"]["noise"]
    lock3.run("diff").expect(0)


def test_its_loss_is_red_without_the_accept_file(lock3):
    (lock3.root / "cases/accept/new-price.txt").unlink()
    lock3.run("diff").expect(1)
    assert [row["caseId"] for row in lock3.json("reports/diff.json")["newlyFailing"]] == ["draft-plans", "seat"]


def test_its_noisy_pipeline_records_the_same_fixtures(lock3):
    before = lock3.stored("fixtures/*.json")
    lock3.spawn("snapshot").expect(0)
    assert lock3.stored("fixtures/*.json") == before


def test_a_suite_that_relied_on_old_defaults_shows_its_results_and_is_told_both_ways_on(tmp_path):
    old = copy_of("v1", tmp_path)
    old.run("eval").expect(0, "retrieval.fusion")
    assert old.json("reports/latest.json")["metrics"] == old.json("reports/baseline.json")["metrics"]
    old.run("why", "a/disk").expect(0, "ops/disk.md")
    changed = ("corpus.stemming", "retrieval.fusion", "retrieval.depth", "retrieval.blocks-per-doc")
    changed += ("retrieval.bm25-fallback", "embedding.declared-prompts")
    run = old.run("diff").expect(2, *changed, "ragsnap loop", "ragsnap baseline-update", "CHANGELOG.md")
    assert "corpus.include" not in run.text
    old.corpus({"ops/rates.html": "<p>Rates</p>"}).run("diff").expect(2, "corpus.include")


def test_a_setting_that_the_team_changed_is_not_laid_to_the_defaults(first):
    first.settings(first.text("ragsnap.toml").replace("depth = 50", "depth = 30"))
    assert "CHANGELOG.md" not in first.run("diff").expect(2, "depth").text


def test_with_no_drafts_the_new_defaults_are_taken_with_no_note(tmp_path, model):
    old = copy_of("v1", tmp_path)
    old.run("loop").expect(0)
    old.run("baseline-update").expect(0)
    assert old.json("reports/baseline.json")["lock"]["inputs"]["fusion"]["fusion"] == "weighted"


def test_a_suite_that_no_changed_default_touches_stays_green(tmp_path):
    old = copy_of("v1", tmp_path)
    old.settings(keeping_old_defaults(old).text("ragsnap.toml").replace("gate.drafts-follow-edits = false", ""))
    old.settings(re.sub("corpus.include = .*", "", old.text("ragsnap.toml")))
    old.run("diff").expect(0)
    git(old.root, "init", "-q")
    commit(old.root)
    old.run("baseline-update").expect(0)
    old.run("diff", "--base=main").expect(0)


def test_with_drafts_following_edits_needs_a_note(tmp_path):
    old = copy_of("v1-lock2-drafts", tmp_path)
    old.run("diff").expect(1, "gate.drafts-follow-edits", "set it to false")
    old.run("baseline-update").expect(1)
    old.run("baseline-update", "--note=new defaults").expect(0)
    old.run("diff").expect(0)
