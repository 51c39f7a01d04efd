"""A team's own ingest: no live command searches an index that is older than its inputs."""

import json
import os
import shutil

import pytest

from ragsnap.engine.session import Session
from ragsnap.suite.suite import open_suite
from support import Project, case, commit, git

INGEST = """
import json, os, pathlib, sys
SIZE = 100
with open("runs.log", "a") as log:
    log.write("run\\n")
print("indexing", os.environ.get("GITHUB_TOKEN"), os.environ.get("RAGSNAP_GITLAB_TOKEN"), os.environ.get("MY_API_KEY"))
index = {path.name: path.read_text()[:SIZE] for path in sorted(pathlib.Path(sys.argv[1]).iterdir())}
pathlib.Path("index.json").write_text(json.dumps(index))
"""


class Indexed(Project):
    def configure(self, *words, more=""):
        command = json.dumps(words or ["{python}", "ingest.py", "{corpus}"])
        self.settings(f'[lookup]\nsource = "http"\nurl = "{self.url}"\ningest = {command}\n{more}')
        return self

    def search(self, request):
        found = [(doc, text) for doc, text in self.json("index.json").items() if request.body["query"] in text]
        return {"blocks": [{"docId": doc, "content": text} for doc, text in found], "searchMode": "hybrid"}

    def runs(self, verb, *flags, code=0):
        self.write("runs.log", "")
        self.last = self.run(verb, *flags).expect(code)
        return self.text("runs.log").count("run")


@pytest.fixture
def indexed(tmp_path, serve):
    project = Indexed(tmp_path / "suite")
    project.url = serve(project.search).url
    project.write("ingest.py", INGEST)
    project.corpus({"a.md": "First words, then refunds.", "b.md": "Invoices."}).configure()
    return project.cases(case("refund", ["a.md"], query="refunds"))


def test_it_runs_only_when_an_input_changed(indexed):
    indexed.write("chunks.toml", "size = 1")
    indexed.write("prompt.txt", "one")
    words = ["{python}", "-m", "ingest", "{corpus}", "--config=chunks.toml"]
    indexed.configure(*words, more='watch = ["prompt.txt"]')
    assert [indexed.runs("loop"), indexed.runs("loop"), indexed.runs("seed")] == [1, 0, 0]
    assert indexed.runs("seed", "--rebuild") == 1
    indexed.run("baseline-update").expect(0)
    for name in ("cases/corpus/b.md", "cases/corpus/page.json", "ingest.py", "chunks.toml", "prompt.txt"):
        indexed.write(name, INGEST + "# edited")
        indexed.run("diff").expect(2, os.path.basename(name))
        assert [indexed.runs("loop"), indexed.runs("loop")] == [1, 0], name
    indexed.configure("{python}", "ingest.py", "{corpus}").run("diff").expect(2, "ingest")
    assert [indexed.runs("snapshot"), indexed.runs("snapshot")] == [1, 0]


@pytest.mark.parametrize(
    ("command", "code"),
    [(["loop"], 1), (["snapshot"], 0), (["snapshot", "--check"], 2), (["search", "refunds"], 0)],
)
def test_no_live_command_uses_the_old_index(indexed, command, code):
    indexed.run("loop").expect(0)
    indexed.run("baseline-update").expect(0)
    indexed.write("ingest.py", INGEST.replace("100", "10"))
    assert indexed.runs(*command, code=code) == 1
    assert indexed.json("index.json")["a.md"] == "First word"


def test_a_trial_never_replaces_the_index(indexed):
    indexed.run("loop").expect(0)
    other = json.dumps(["{python}", "ingest.py", "elsewhere"])
    assert indexed.runs("compare", f"--set=lookup.ingest={other}", code=2) == 0


@pytest.mark.parametrize("ending", ["sys.exit(4)", "os.kill(os.getpid(), 9)"])
def test_a_failure_records_nothing_and_is_tried_again(indexed, ending):
    indexed.run("loop").expect(0)
    before = indexed.stored()
    indexed.write("ingest.py", f"{INGEST}print('out of disk', file=sys.stderr)\n{ending}")
    assert [indexed.runs("loop", code=2), indexed.runs("snapshot", code=2)] == [1, 1]
    assert "out of disk" in indexed.last.err
    assert indexed.stored() == before
    indexed.write("ingest.py", INGEST)  # The failed run may have damaged the index of these very inputs.
    assert indexed.runs("snapshot") == 1


def test_a_command_that_cannot_start(indexed):
    indexed.configure("python ingest.py").run("seed").expect(2, "python ingest.py", "no shell")


def test_its_output_is_shown_without_secrets_and_it_gets_no_ci_token(indexed, monkeypatch):
    for name in ("GITHUB_TOKEN", "RAGSNAP_GITLAB_TOKEN", "MY_API_KEY"):
        monkeypatch.setenv(name, f"{name.lower()}-12345")
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "key-1234")  # One secret holds the other.
    indexed.run("seed").expect(0, "indexing None None [redacted]\n")


def test_a_named_file_that_it_writes_is_no_input(indexed):
    indexed.write("index.json", "{}")
    indexed.configure("{python}", "ingest.py", "{corpus}", "index.json")
    assert [indexed.runs("loop"), indexed.runs("loop")] == [1, 0]
    indexed.run("baseline-update").expect(0)
    (indexed.root / "index.json").unlink()
    indexed.run("diff").expect(0)
    assert indexed.runs("loop") == 1


def test_an_edit_while_it_runs_is_taken_in(indexed):
    indexed.write("ingest.py", f"{INGEST}pathlib.Path(sys.argv[1], 'c.md').write_text('Late refunds.')")
    assert indexed.runs("loop") == 2
    assert indexed.docs("refund") == ["a.md", "c.md"]
    indexed.write("ingest.py", f"{INGEST}pathlib.Path(sys.argv[1], 'c.md').write_text(os.urandom(8).hex())")
    assert indexed.runs("loop", code=2) == 2


def test_a_copy_of_the_folder_has_not_been_ingested(indexed, tmp_path):
    indexed.run("seed").expect(0)
    assert Indexed(shutil.copytree(indexed.root, tmp_path / "copy")).runs("seed") == 1


@pytest.mark.parametrize("has_git", [True, False])
def test_any_file_of_the_checkout_is_an_input_but_the_suites_own(indexed, has_git):
    indexed.write(".gitignore", "notes/\n")
    if has_git:
        git(indexed.root.parent, "init", "-q")
    assert indexed.runs("loop") == 1
    expected = {
        "lib/chunker.py": 1,
        "uv.lock": 1,
        ".python-version": 1,
        "cases/synonyms.json": 1,
        "../src/shared.py": int(has_git),
        "notes/today.txt": int(not has_git),
        "cases/accept/mine.txt": 0,
        "reports/other.md": 0,
        "lib/__pycache__/chunker.pyc": 0,
        "node_modules/left/index.js": 0,
        "index.json": 0,
    }
    ran = {}
    for name in expected:
        indexed.write(name, "{}")
        ran[name] = indexed.runs("seed")
    assert ran == expected
    (indexed.root / "cases/accept/mine.txt").unlink()
    indexed.cases(case("other", ["b.md"], query="Invoices")).write("uv.lock", "{}")
    indexed.write("index.json", {"b.md": "Invoices."})
    assert indexed.runs("loop") == 0
    indexed.run("baseline-update").expect(0)
    if has_git:
        commit(indexed.root.parent)
    assert indexed.runs("seed") == 0
    (indexed.root / "lib/chunker.py").unlink()
    assert [indexed.runs("seed"), indexed.runs("seed")] == [1, 0]


def test_a_file_in_a_submodule_is_an_input(indexed):
    indexed.write("vendor/chunker.py", "one")
    for folder in (indexed.root / "vendor", indexed.root):
        git(folder, "init", "-q")
        commit(folder)
    assert indexed.runs("seed") == 1
    indexed.write("vendor/chunker.py", "two")
    assert [indexed.runs("seed"), indexed.runs("seed")] == [1, 0]


def test_a_file_that_was_edited_in_mid_run_is_not_taken_for_its_output(indexed, monkeypatch):
    indexed.write("prompt.txt", "one")
    indexed.write("ingest.py", f"{INGEST}if os.environ.get('EDIT'): pathlib.Path('prompt.txt').write_text('two')")
    monkeypatch.setenv("EDIT", "1")
    assert indexed.runs("seed") == 1
    monkeypatch.delenv("EDIT")
    assert [indexed.runs("seed"), indexed.runs("seed")] == [1, 0]
    indexed.write("prompt.txt", "three")
    assert indexed.runs("seed") == 1


def test_a_committed_index_that_differs_at_each_run_settles(indexed):
    indexed.write("index.bin", "from another checkout")
    indexed.write("ingest.py", f"{INGEST}pathlib.Path('index.bin').write_bytes(os.urandom(8))")
    assert [indexed.runs("seed") for _ in range(3)] == [1, 1, 0]


def test_a_session_rebuilds_on_demand_and_only_once(indexed):
    suite = open_suite(indexed.root, {})
    for runs_so_far in (1, 2):
        with Session() as session:
            session.ingest(suite)
            session.ingest(suite, rebuild=True)
        assert indexed.text("runs.log").count("run") == runs_so_far
