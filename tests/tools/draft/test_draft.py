"""The draft command: the suite that it creates, what it covers, and what it leaves alone."""

import json
import os
from collections import Counter

import pytest

from support import DATA, HANDBOOK, HANDBOOK_CASES, Project, needs_data

pytestmark = pytest.mark.usefixtures("model")
NEW_PAGE = {"ops/dns.md": "# Name resolution\n\nFlush the resolver cache after moving a host.\n"}


@pytest.fixture
def docs(tmp_path):
    return Project(tmp_path / "my docs").corpus(HANDBOOK).root / "cases" / "corpus"


def expected(project):
    return [doc for case in project.golden().values() for doc in case["expectedDocs"]]


def test_from_a_folder_to_a_gate(tmp_path, docs):
    project = Project(tmp_path / "new" / "suite")
    project.root.rmdir()
    project.run("draft", "--corpus", docs).expect(0, "Added 5 extracted cases", "for 5 of 5 documents", "loop")
    assert 'path = "../../my docs/cases/corpus"' in project.text("ragsnap.toml")
    assert project.text("ragsnap.toml") == '[corpus]\npath = "../../my docs/cases/corpus"\n'
    assert sorted(expected(project)) == sorted(HANDBOOK)
    project.run("loop").expect(0, "5 of 5 cases passed")
    project.run("baseline-update").expect(0)
    (docs / "ops/tls.md").unlink()
    project.run("loop").expect(1, "draft-tls")


def test_reports_show_drafts_apart(handbook):
    handbook.run("draft").expect(0, "Added 2 extracted cases")
    handbook.run("loop", "--verbose").expect(0, "drafts, extracted")
    origins = handbook.json("reports/latest.json")["origins"]
    assert sorted(group["cases"] for group in origins.values()) == [2, 3]
    assert "| drafts, extracted | 2/2 |" in handbook.text("reports/latest.md")


def test_drafts_are_the_same_in_every_process_and_under_any_retriever(tmp_path, docs):
    results = []
    for seed, retrieval in (("1", "dense-weight = 1.0"), ("2", "dense-weight = 0.0")):
        project = Project(tmp_path / seed)
        project.settings(f'[retrieval]\nfusion = "weighted"\n{retrieval}\n')
        project.spawn("draft", "--corpus", docs, "--count", 20, env=os.environ | {"PYTHONHASHSEED": seed}).expect(0)
        results.append(project.stored("cases/*"))
    assert results[0] == results[1]


def test_only_what_is_not_covered_is_added_and_no_case_changes(handbook):
    handbook.run("draft").expect(0)
    before = handbook.golden()
    assert list(before.values())[:3] == HANDBOOK_CASES
    assert sorted(expected(handbook)) == sorted(HANDBOOK)
    stored = handbook.stored("cases/*", "ragsnap.toml")
    handbook.run("draft").expect(0, "Added no case")
    assert handbook.stored("cases/*", "ragsnap.toml") == stored
    handbook.corpus(NEW_PAGE).run("draft").expect(0, "Added 1 extracted case ")
    after = handbook.golden()
    assert after.pop("draft-dns")["expectedDocs"] == ["ops/dns.md"]
    assert after == before


def test_a_dropped_draft_stays_dropped(project, drafts):
    kept = [case for case in drafts(HANDBOOK) if case["caseId"] != "draft-tls"]
    project.cases(*kept).run("draft").expect(0, "Added no case", "dropped")
    project.run("draft", "--count", 50).expect(0)
    assert "draft-tls" not in project.golden()
    assert "ERR_7741" not in [case["query"] for case in project.golden().values()]


def test_two_hundred_cases_are_spread_over_folders(project):
    sizes = {"big": 230, "middle": 40, "small/deep": 3}
    documents = {
        f"{folder}/{n}.md": f"# Pump {folder[0]}{n}x\n\nGrease it."
        for folder, size in sizes.items()
        for n in range(size)
    }
    project.corpus(documents).run("draft").expect(0, "Added 200", "did not reach 73 documents", "--count 73")
    assert Counter(doc.rpartition("/")[0] for doc in expected(project)) == sizes | {"big": 157}
    project.run("draft", "--count", 73).expect(0)
    assert sorted(expected(project)) == sorted(documents)


def test_a_count_is_spread_over_the_scopes_of_a_jsonl_corpus(project):
    rows = [{"_id": f"d{n}", "title": f"Pump p{n}x", "text": "Oil.", "kbScope": "ab"[n < 2]} for n in range(30)]
    corpus = project.write("corpus.jsonl", "\n".join(map(json.dumps, rows)))
    project.run("draft", "--corpus", corpus, "--count", 4).expect(0, "Added 4")
    assert {"d0", "d1"} < set(expected(project))


def test_settings_without_a_corpus_keep_their_other_lines(project, docs):
    project.settings("# Ours.\n[corpus]\nstemming = false  # why\n")
    project.run("draft", "--corpus", docs).expect(0)
    path = 'path = "../my docs/cases/corpus"'
    assert project.text("ragsnap.toml") == f"# Ours.\n[corpus]\n{path}\nstemming = false  # why\n"


def test_another_corpus_than_the_suites_is_refused(handbook, docs):
    stored = handbook.stored("cases/*", "ragsnap.toml")
    handbook.run("draft", "--corpus", docs).expect(2, "could never pass")
    assert handbook.stored("cases/*", "ragsnap.toml") == stored


def test_bad_input_writes_no_cases_and_can_be_put_right(project, tmp_path, docs):
    project.run("draft").expect(2, "no corpus there", "--corpus")
    project.run("draft", "--corpus", tmp_path / "typo").expect(2, "typo: not found")
    project.run("draft", "--corpus", docs / "ops/tls.md").expect(2, "Name the folder")
    project.run("draft", "--corpus", docs, "--count", 0).expect(2, "--count is 0")
    project.run("draft", "--corpus", docs, "--set", "draft.model=m").expect(2, "draft.base-url is not set")
    blank = Project(tmp_path / "blank").write("a.md", "\n").parent
    project.run("draft", "--corpus", blank).expect(2, "no document with any text")
    assert not project.stored("cases/*")
    project.run("draft", "--corpus", docs).expect(0, "Added 5")


@pytest.mark.parametrize(
    ("name", "text"), [("golden.json", "{"), ("drafted.json", '{"schemaVersion": 1, "drafts": 1}')]
)
def test_a_damaged_file_is_named_and_kept(handbook, name, text):
    handbook.write(f"cases/{name}", text)
    handbook.run("draft").expect(2, name)
    assert handbook.text(f"cases/{name}") == text


@needs_data("kb-runbooks")
def test_drafts_from_real_runbooks_catch_four_faults_in_five(project):
    project.run("draft", "--corpus", DATA / "kb-runbooks" / "docs").expect(0, "for 108 of 108 documents")
    for verb in ("loop", "baseline-update", "strength"):
        project.run(verb).expect(0)
    caught = [fault["caught"] for fault in project.json("reports/strength.json")["faults"]]
    assert sum(caught) >= 0.8 * len(caught) > 0
