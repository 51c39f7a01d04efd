from collections import Counter

from support import case

CHINESE = {
    "disk.md": "# 磁盘已满\n\n存储卷没有剩余空间时，写入会失败。请扩容并删除旧日志。\n",
    "refund.md": "# 退款\n\n款项会在五天内退回到客户的银行卡。\n",
    "tls.md": "# 证书\n\n请在证书过期之前续期，否则连接会被拒绝。\n",
}


def test_the_cap_fills_top_k_with_other_documents(handbook):
    handbook.corpus({"ops/long.md": "".join(f"## Disk {n}\n\nThe disk is out of space ({n}).\n\n" for n in range(8))})
    handbook.run("snapshot", "--set=retrieval.top-k=20").expect(0)
    whole = handbook.blocks("disk")
    handbook.run("snapshot", "--set=retrieval.top-k=5", "--set=retrieval.blocks-per-doc=2").expect(0)
    assert Counter(block["docId"] for block in whole[:5])["ops/long.md"] > 2
    beyond_cap = [block for block in whole if block["docId"] == "ops/long.md"][2:]
    assert handbook.blocks("disk") == [block for block in whole if block not in beyond_cap][:5]


def test_where_the_model_cannot_read_the_corpus_bm25_ranks_alone_and_no_floor_holds(project, model):
    project.corpus(CHINESE).cases(case("q", ["refund.md"], query="银行卡"))
    project.settings("[retrieval]\nmin-similarity = 0.999\nbm25-fallback = true\n")
    project.run("snapshot").expect(0)
    assert project.docs("q") == ["refund.md"]
    assert project.json("fixtures/snapshot.lock")["resolved"]["fusion"] == {"bm25-alone": True}
    project.run("snapshot", "--set=retrieval.bm25-fallback=false").expect(0)
    assert project.docs("q") == []


def test_the_fallback_changes_nothing_where_the_model_can_read(handbook):
    handbook.run("snapshot").expect(0)
    handbook.run("snapshot", "--set=retrieval.bm25-fallback=true").expect(0, "3 unchanged")
    assert "fusion" not in handbook.json("fixtures/snapshot.lock")["resolved"]


def test_a_case_with_params_is_refused(handbook):
    handbook.cases(case("follow-up", ["ops/disk.md"], params={"user": "guest"}))
    handbook.run("snapshot").expect(2, "no place for `params`", "follow-up")
    assert not handbook.stored()


def test_the_trace_says_why_a_file_gave_no_document(handbook):
    handbook.corpus({"ops/disks.md": "<!-- to be written -->\n"}).cases(case("q", ["ops/disks.md"]))
    handbook.run("snapshot").expect(0)
    traced = handbook.json("fixtures/q.json")["trace"]["docs"]
    assert traced == {"ops/disks.md": {"inCollection": False, "passedOver": "it has no text"}}


def test_a_keyword_that_runs_over_overlapping_chunks_is_split_and_not_gone(handbook):
    sentences = [f"Step {n} moves the disk." for n in range(30)]
    handbook.corpus({"ops/steps.md": "# Steps\n\n" + " ".join(sentences)})
    handbook.cases(case("q", ["ops/steps.md"], expectedKeywords=[" ".join(sentences[5:15])]))
    handbook.run("snapshot", "--set=corpus.chunk-tokens=40", "--set=corpus.overlap-tokens=12").expect(0)
    [traced] = handbook.json("fixtures/q.json")["trace"]["keywords"].values()
    assert traced["state"] == "split"
