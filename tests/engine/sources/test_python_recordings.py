"""A recording holds nothing of the checkout or the moment, and no metadata stops it."""

import os
import shutil

import pytest

from support import ROOT, Project, case

READER = """
from pathlib import Path
from llama_index.core import SimpleDirectoryReader
from llama_index.core.schema import NodeWithScore
from llama_index.core.node_parser import SentenceSplitter

pages = SimpleDirectoryReader(Path(__file__).parent / "{folder}", recursive=True, filename_as_id=True).load_data()
nodes = SentenceSplitter(tokenizer=str.split, chunking_tokenizer_fn=str.splitlines).get_nodes_from_documents(pages)
def search(query):
    hits = [NodeWithScore(node=node, score=0.5) for node in nodes]
    return {{"blocks": hits, "stages": {{"vector": hits, "rerank": [page.metadata["file_path"] for page in pages]}}}}
"""


@pytest.mark.parametrize(("folder", "doc"), [("cases/corpus", "ops/a.md"), ("data", "data/ops/a.md")])
def test_llama_index_records_the_same_on_another_checkout(coded, project, tmp_path, folder, doc):
    project.write(f"{folder}/ops/a.md", "disk space")
    coded(READER.format(folder=folder), cases=[case("q", [doc])]).run("loop").expect(0, "1 of 1", '"file_path"')
    assert project.blocks("q")[0]["metadata"] == {"file_path": doc, "file_name": "a.md"}
    assert project.json("fixtures/q.json")["trace"]["docs"][doc]["ranks"] == {"vector": 1, "rerank": 1}
    other = Project(shutil.copytree(project.root, tmp_path / "elsewhere"))
    os.utime(other.root / folder / "ops/a.md", (1e9, 1e9))
    other.spawn("snapshot").expect(0, "1 unchanged")


def test_only_paths_of_this_checkout_are_rewritten(coded, project):
    whole = str(project.write("data/a.md", "text"))
    source = f"search = lambda query: [{{'docId': doc, 'content': doc}} for doc in ({whole!r}, '/help/a', '/')]"
    coded(source).run("snapshot").expect(0)
    assert project.docs("q") == ["data/a.md", "/help/a", "/"]
    assert project.blocks("q")[0]["content"] == whole
    project.cases(case("q", [whole])).run("loop").expect(0, "1 of 1")


def test_an_index_that_another_checkout_built(coded):
    whole = "/builds/7/cases/corpus/ops/a.md"
    project = coded(f"search = lambda query: [{{'docId': {whole!r}, 'content': ''}}]").corpus({"ops/a.md": "text"})
    project.cases(case("q", ["ops/a.md"])).run("loop").expect(0, "1 of 1")
    project.cases(case("q", [whole])).run("loop").expect(0, "1 of 1")


def test_metadata_that_json_cannot_hold(coded):
    source = """
import datetime, enum, numpy, uuid
from langchain_core.documents import Document
ring = {}
ring["self"] = ring
metadata = {"source": "a", "tags": {"y", "x"}, "raw": b"\\xff", "client": object(), "ring": ring, "call": print}
metadata |= {"nan": numpy.array([numpy.nan, 1]), "day": datetime.date(2026, 1, 2), "uuid": uuid.UUID(int=1)}
metadata |= {"kind": enum.Enum("Kind", {"PDF": "pdf"}).PDF, "pairs": {(1, 2): 3, 4: 5}}
metadata["lazy"] = type("Lazy", (), {"__str__": lambda self: 1 / 0})()
def search(query): return [(Document("text", metadata=metadata), float("inf"))]
"""
    project = coded(source)
    project.run("loop").expect(0, "1 of 1")
    assert project.blocks("q")[0]["score"] is None
    assert project.blocks("q")[0]["metadata"] == {
        "source": "a",
        "tags": ["x", "y"],
        "raw": "<bytes>",
        "client": "<object>",
        "ring": {"self": "<dict>"},
        "call": "<builtin_function_or_method>",
        "nan": [None, 1.0],
        "day": "2026-01-02",
        "uuid": "00000000-0000-0000-0000-000000000001",
        "kind": "pdf",
        "pairs": {"[1, 2]": 3, "4": 5},
        "lazy": "<Lazy>",
    }


@pytest.mark.parametrize("block", ["{'docId': object(), 'content': ''}", "{'docId': 'a', 'content': b'text'}"])
def test_an_id_or_a_passage_is_never_made_up(coded, block):
    coded(f"search = lambda query: [{block}]").run("snapshot").expect(2, "JSON cannot hold")


@pytest.mark.parametrize(
    ("hit", "paths"),
    [
        ("namedtuple('Hit', 'docId content')('a', 'text')", ""),
        ("namedtuple('Hit', 'id text')('a', 'text')", 'doc-id = "0"\ncontent = "1"'),
        ("type('Row', (dict,), {'__getattr__': dict.__getitem__})(docId='a', content='text')", ""),
        ("'a'", 'doc-id = ""\ncontent = ""'),
    ],
)
def test_other_shapes_of_a_hit(coded, hit, paths):
    source = f"from collections import namedtuple\ndef search(query): return [{hit}]"
    coded(source, paths).run("loop").expect(0, "1 of 1")


def test_bare_ids_are_told_their_settings(coded):
    coded("search = lambda query: ['a']").run("snapshot").expect(2, 'lookup.doc-id = "" and lookup.content = ""')


def test_a_stage_may_be_lazy_or_have_scores(coded):
    stages = "{'vector': [('b', 0.9), ('a', 0.5)], 'rerank': reversed(['b', 'a'])}"
    project = coded(f"search = lambda query: {{'blocks': [{{'docId': 'a', 'content': ''}}], 'stages': {stages}}}")
    project.run("snapshot").expect(0)
    assert project.json("fixtures/q.json")["trace"]["docs"]["a"]["ranks"] == {"vector": 2, "rerank": 1}


def test_code_that_changes_the_current_folder_moves_no_fixture(coded, project, monkeypatch):
    project.write("data/answer.txt", "a")
    coded(
        "import os, pathlib\nos.chdir('data')\n"
        "def search(query): return [{'docId': pathlib.Path('answer.txt').read_text(), 'content': ''}]"
    )
    monkeypatch.chdir(project.root)
    project.run("loop", "--suite", ".").expect(0, "1 of 1")
    assert project.docs("q") == ["a"]
    assert [path.name for path in (project.root / "data").iterdir()] == ["answer.txt"]


def test_paths_that_read_a_documents_own_fields_still_work(coded):
    source = """
from langchain_core.documents import Document
def search(query): return {"docs": [Document("some text", metadata={"sku": "a"})]}
"""
    paths = 'blocks = "docs"\ndoc-id = "metadata.sku"\ncontent = "page_content"'
    coded(source, paths, cases=[case("q", expectedKeywords=["some text"])]).run("loop").expect(0, "1 of 1")


def test_the_langchain_example_from_first_snapshot_to_a_caught_regression(tmp_path):
    example = Project(shutil.copytree(ROOT / "examples/langchain", tmp_path / "example"))
    assert "Warning" not in example.spawn("loop").expect(0, "5 of 5 cases passed (dense)").err
    example.run("baseline-update").expect(0)
    example.run("diff").expect(0)
    example.spawn("compare", "--set=lookup.options.candidates=1").expect(0, "4 against 5 of 5", "the vector stage")
    ingest = example.text("ingest.py")
    example.write("ingest.py", ingest.replace("chunk_size=220", "chunk_size=30"))
    example.run("diff").expect(2, "stale", "ingest.py")
    example.spawn("loop").expect(1, "no longer lifts refunds.md", "shrank")
    example.write("ingest.py", ingest)
    example.write("pipeline.py", example.text("pipeline.py").replace("hit: -len(", "hit: len("))
    example.run("diff").expect(2, "stale", "pipeline.py")
    example.spawn("loop").expect(1, "5 of 5 questions", "the rerank stage pushed returns.md down")
    assert [row["causeCode"] for row in example.json("reports/diff.json")["newlyFailing"]] == ["lost-in-rerank"] * 5
    assert example.json("fixtures/vat.json")["trace"]["docs"]["invoices.md"]["ranks"] == {"vector": 1, "rerank": 6}
