import json
import shutil

from ragsnap.suite.settings.recommended import RECOMMENDED, new_suite_settings, write_new_suite
from ragsnap.suite.suite import open_suite
from support import DATA, ROOT, case, needs_data

CHINESE = {
    "disk.md": "磁盘空间不足时，请扩容存储卷并清理旧日志。",
    "tls.md": "证书过期之前，必须重新签发。",
    "refund.md": "退款会在五个工作日内原路返回。",
}


def start(project, path="cases/corpus", **flagged):
    return write_new_suite(open_suite(project.root, flagged), {"path": path})


def test_each_setting_is_written_under_its_reason_and_reads_back(project):
    settings = start(project, 'my "docs"').settings
    assert settings.corpus.path == 'my "docs"'
    for key, value, reason in RECOMMENDED:
        assert json.dumps(settings.value(key)) == json.dumps(value)
        assert f"# {reason}\n{key.partition('.')[2]} = " in project.text("ragsnap.toml")


def test_a_teams_own_source_gets_no_setting_that_does_nothing(project):
    suite = open_suite(project.root, {"lookup.source": "python"})
    assert "[retrieval]" not in new_suite_settings(suite, {"path": "docs"})


def test_git_attributes_are_added_once_and_the_rest_is_kept(project):
    before = b"# caf\xe9\r\ntests/fixtures/** -text"
    path = project.write(".gitattributes", before)
    start(project)
    project.run("init", project.root / "other").expect(0)
    start(project)
    assert path.read_bytes().startswith(before + b"\n")
    assert path.read_bytes().count(b"\nfixtures/** linguist-generated=true\n") == 1
    assert "fixtures/** linguist-generated" in project.text("other/.gitattributes")


def test_a_new_suite_leans_on_bm25_where_the_model_cannot_read(project, model):
    start(project)
    project.corpus(CHINESE).cases(case("tls", ["tls.md"], query="证书快过期了怎么办？", maxRank=1))
    project.run("loop").expect(0, "cannot read this corpus, so hybrid search uses BM25 alone")
    assert project.docs("tls") == ["tls.md"]
    project.run("loop", "--set=retrieval.bm25-fallback=false").expect(1, "its dense leg will do harm")
    assert len(project.docs("tls")) == 3


def test_a_few_foreign_pages_do_not_cost_the_dense_leg(handbook):
    start(handbook)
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
    start(project)
    hybrid, dense = hybrid_and_dense(project, "--set=corpus.scope-from-folder=true")
    assert hybrid >= dense > 0.8


@needs_data("kb-runbooks")
def test_hybrid_is_no_worse_than_dense_on_the_runbooks(project, model):
    project.write("cases/golden.json", (ROOT / "tests/samples/runbook-cases.json").read_bytes())
    start(project, str(DATA / "kb-runbooks" / "docs"))
    hybrid, dense = hybrid_and_dense(project)
    assert hybrid >= dense > 0.8
