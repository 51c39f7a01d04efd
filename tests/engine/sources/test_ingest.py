"""A team's own ingest: no live command searches an index that is older than its inputs."""

import json
import os
import shutil

import pytest

from support import Project, case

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
