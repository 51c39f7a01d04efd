"""What a suite with no ragsnap.toml gets, and what a new suite's file holds."""

import shutil

import pytest

from ragsnap.suite.new_suite import write_new_suite
from ragsnap.suite.suite import open_suite
from support import DATA, ROOT, case, needs_data

CHINESE = {
    "disk.md": "磁盘空间不足时，请扩容存储卷并清理旧日志。",
    "tls.md": "证书过期之前，必须重新签发。",
    "refund.md": "退款会在五个工作日内原路返回。",
}


def start(project, path="cases/corpus", **flagged):
    return write_new_suite(open_suite(project.root, flagged), {"path": path})


def test_a_new_suites_file_holds_only_what_is_particular_to_it(project):
    settings = start(project, 'my "docs"', **{"retrieval.top-k": "5"}).settings
    assert settings.in_file == {"corpus.path": 'my "docs"'}
    assert (settings.corpus.path, settings.retrieval.top_k) == ('my "docs"', 5)


@pytest.mark.parametrize(
    ("text", "flags", "blocks"),
    [("", [], 3), ('retrieval.blocks-per-doc = "off"', [], 5), ("", ["--set=retrieval.blocks-per-doc=off"], 5)],
)
def test_off_lifts_the_cap_on_one_documents_blocks(project, model, text, flags, blocks):
    sections = [f"## Disk {number}\n\n" + f"The volume number {number} is full. " * 25 for number in range(5)]
    project.corpus({"disk.md": "\n\n".join(sections)}).cases(case("disk", ["disk.md"], query="full volume"))
    project.settings(text)
    project.run("snapshot", *flags).expect(0)
    assert len(project.blocks("disk")) == blocks


def test_git_attributes_are_added_once_and_the_rest_is_kept(project):
    before = b"# caf\xe9\r\ntests/fixtures/** -text"
    path = project.write(".gitattributes", before)
    start(project)
    project.run("init", project.root / "other").expect(0)
    start(project)
    assert path.read_bytes().startswith(before + b"\n")
    assert path.read_bytes().count(b"\nfixtures/** linguist-generated=true\n") == 1
    assert "fixtures/** linguist-generated" in project.text("other/.gitattributes")


def test_search_leans_on_bm25_where_the_model_cannot_read(project, model):
    project.corpus(CHINESE).cases(case("tls", ["tls.md"], query="证书快过期了怎么办？", maxRank=1))
    project.run("loop").expect(0, "cannot read this corpus, so hybrid search uses BM25 alone")
    assert project.docs("tls") == ["tls.md"]
    project.run("loop", "--set=retrieval.bm25-fallback=false").expect(1, "its dense leg will do harm")
    assert len(project.docs("tls")) == 3


def test_a_few_foreign_pages_do_not_cost_the_dense_leg(handbook):
    handbook.corpus({"tls.md": CHINESE["tls.md"] * 2})
    assert "BM25 alone" not in handbook.run("loop").expect(0, "cannot read about").text
    assert handbook.docs("refund")[0] == "billing/refund.md"


def hybrid_and_dense(project, *flags):
    scores = []
    for mode in ("hybrid", "dense"):
        assert project.run("loop", f"--search-mode={mode}", *flags).code in (0, 1)
        scores.append(project.json("reports/latest.json")["metrics"]["nDCG@10"])
    return scores


def test_hybrid_is_no_worse_than_dense_on_the_example(project, model):
    shutil.copytree(ROOT / "cases", project.root / "cases")
    hybrid, dense = hybrid_and_dense(project, "--set=corpus.scope-from-folder=true")
    assert hybrid >= dense > 0.8
    assert hybrid == pytest.approx(0.85, abs=0.005)


@needs_data("kb-runbooks")
def test_hybrid_is_no_worse_than_dense_on_the_runbooks(project, model):
    project.write("cases/golden.json", (ROOT / "tests/samples/runbook-cases.json").read_bytes())
    start(project, str(DATA / "kb-runbooks" / "docs"))
    hybrid, dense = hybrid_and_dense(project)
    assert hybrid >= dense > 0.8
