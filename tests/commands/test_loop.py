"""seed and snapshot, with Milvus Lite and the default model."""

import json
import shutil
import sqlite3
import zlib

import numpy as np
import pytest

from ragsnap.engine.store.connection import connect
from ragsnap.suite.suite import open_suite
from support import DATA, HANDBOOK, HANDBOOK_CASES, Project, case, needs_data


def test_the_whole_loop(handbook, empty_cache):
    handbook.corpus({"ops/empty.md": "---\ntitle: Nothing\n---\n<!-- to do -->\n"})
    handbook.run("loop").expect(
        0, "5 documents in 6 chunks (6 embedded", "1 empty document", "3 of 3", "no baseline yet"
    )
    assert handbook.blocks("disk")[0]["scoreLabel"] == "weighted"
    assert {block["evidenceKey"] for block in handbook.blocks("disk")[:2]} == {
        "ops/disk.md#symptoms",
        "ops/disk.md#mitigation",
    }
    assert handbook.json("fixtures/snapshot.lock")["resolved"]["analyzer"]["chosen"] == "english"
    handbook.run("baseline-update").expect(0)
    for name in handbook.stored("fixtures/*.json"):
        handbook.write(name, handbook.json(name) | {"retrievedAt": "2020-01-01T00:00:00Z"})
    before = handbook.stored()
    handbook.run("loop").expect(0, "Nothing to seed", "3 unchanged", "same results as the baseline")
    assert handbook.stored() == before

    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace")})
    handbook.run("diff").expect(2, "stale", "corpus: 1 edited (ops/tls.md)")
    handbook.run("loop", "--verbose").expect(1, "(1 embedded", "content changed in ops/tls.md#", "Newly failing (1)")
    handbook.cases(HANDBOOK_CASES[0]).run("snapshot", "--search-mode=dense").expect(0, "refund.json, tls.json")
    assert sorted(handbook.stored("fixtures/*")) == ["fixtures/disk.json", "fixtures/snapshot.lock"]
    assert handbook.json("fixtures/disk.json")["searchMode"] == "dense"
    assert handbook.blocks("disk")[0]["scoreLabel"] == "cosine"


def test_staleness_names_what_changed(handbook):
    handbook.run("snapshot").expect(0, "missing, so it is seeded first")
    handbook.run("baseline-update").expect(0)
    changes = {
        "corpus.chunking=none": 'chunking "sections" -> "none"',
        "corpus.analyzer=standard": 'analyzer "auto" -> "standard"',
        "embedding.model=other/model": '-> "other/model"',
        "retrieval.depth=10": "fusion: depth 30 -> 10",
        "milvus.uri=http://127.0.0.1:1": 'backend: kind "milvus-lite" -> "milvus-server"',
        "corpus.path=moved": "no corpus there",
    }
    for setting, phrase in changes.items():
        for verb in ("diff", "baseline-update"):
            handbook.run(verb, "--set", setting).expect(2, phrase, "ragsnap snapshot")
    for name, data in handbook.stored("cases/**/*", "fixtures/*", "reports/*").items():
        handbook.write(name, data.replace(b"\n", b"\r\n"))
    handbook.run("diff").expect(0)
    handbook.run("loop", "--set=retrieval.depth=10", "--verbose").expect(
        0, "Nothing to seed", "Differs from the baseline: fusion: depth 30 -> 10"
    )
    (handbook.root / "fixtures/snapshot.lock").unlink()
    handbook.corpus({"new.md": "text"}).run("diff").expect(1, "snapshot.lock is gone")


def test_a_rebuild_with_another_cpus_noise_alters_no_byte(handbook, empty_cache):
    handbook.corpus({f"ops/twin{n}.md": "# Twin\n\nThe disk is out of space." + " " * n + "\n" for n in range(4)})
    for flag in ("--search-mode=dense", "--set=retrieval.fusion=weighted"):
        handbook.run("snapshot", flag).expect(0)
        before = handbook.stored()
        with sqlite3.connect(next(empty_cache.glob("*.sqlite"))) as cache:
            for key, blob in cache.execute("SELECT * FROM vectors").fetchall():
                noisy = np.frombuffer(blob, "<f4") + np.random.default_rng(key[0]).normal(0, 3e-7, 384)
                stored = noisy.astype("<f4").tobytes()
                cache.execute("UPDATE vectors SET vector = ? WHERE text = ?", (stored, key))
                cache.execute("UPDATE checksums SET checksum = ? WHERE text = ?", (zlib.crc32(key + stored), key))
        shutil.rmtree(handbook.root / ".ragsnap")
        handbook.run("snapshot", flag).expect(0, "(0 embedded", "3 unchanged")
        assert handbook.stored() == before


def test_scopes_filter_both_legs(handbook):
    odd = 'it\'s "x" \\ or 1==1 `中`'
    handbook.corpus({"loose.md": "The disk is out of space."})
    handbook.cases(*HANDBOOK_CASES[:2], HANDBOOK_CASES[2] | {"kbScope": "ops"})
    handbook.run("snapshot", "--kb-scope=opps").expect(2, "seeded first", "The scopes are: billing, ops.")
    handbook.run("seed", f"--kb-scope={odd}").expect(0, "1 document with no scope")
    handbook.run("snapshot", "--kb-scope=billing").expect(0)
    assert sorted(handbook.docs("tls")) == ["billing/invoice.md", "billing/refund.md"]
    assert {doc.split("/")[0] for doc in handbook.docs("refund")} == {"ops"}
    assert [handbook.json(f"fixtures/{name}.json")["kbScope"] for name in ("tls", "refund")] == ["billing", "ops"]
    before = handbook.stored()
    handbook.run("snapshot", "--kb-scope=opps").expect(2, "no document has", f"billing, {odd}, ops")
    assert handbook.stored() == before
    handbook.corpus({"loose.md": "The disk is full."}).run("snapshot").expect(0, "out of date")
    assert "kbScope" not in handbook.json("fixtures/disk.json")
    handbook.run("snapshot", f"--kb-scope={odd}").expect(0)
    assert handbook.docs("disk") == ["loose.md"]


def test_a_first_snapshot_gives_its_scope_to_a_corpus_that_has_none(handbook):
    handbook.settings("")
    handbook.run("snapshot", "--kb-scope=team").expect(0, '5 documents with no scope took the scope "team"')
    assert handbook.docs("disk")[0] == "ops/disk.md"


@pytest.mark.parametrize("mode", ["hybrid", "dense"])
def test_the_floor_lets_an_off_topic_query_return_nothing(handbook, mode):
    handbook.cases(HANDBOOK_CASES[0], {"caseId": "pizza", "query": "best pizza in town", "expectFound": False})
    handbook.run("loop", f"--search-mode={mode}").expect(1, "expected nothing")
    handbook.run("loop", f"--search-mode={mode}", "--set=retrieval.min-similarity=0.25").expect(0, "2 of 2")
    assert handbook.json("fixtures/pizza.json")["lookupResult"] == {"found": False, "blocks": []}


def test_chinese(project, model):
    texts = [
        "磁盘空间不足时，请扩容存储卷并清理旧日志。",
        "证书过期之前，必须重新签发。",
        "退款会在五个工作日内原路返回。",
    ]
    project.write("c.jsonl", "".join(json.dumps({"_id": n, "text": text}) + "\n" for n, text in enumerate(texts)))
    project.cases(
        case("证书", [1], query="证书快过期了怎么办？", maxRank=1), case("退款", [2], query="多久退款", maxRank=1)
    )
    project.settings('[corpus]\npath = "c.jsonl"\n[retrieval]\nfusion = "weighted"\ndense-weight = 0\n')
    run = project.spawn("loop").expect(0, "analyzer: chinese", "2 of 2", "cannot read this corpus", "multilingual")
    assert [line.split()[0] for line in run.err.splitlines()] == ["Warning:", "Seeded", "Recorded"]
    assert project.docs("证书") == ["1"]


def test_a_collection_that_lost_rows_is_never_searched(handbook):
    handbook.run("snapshot").expect(0)
    with connect(open_suite(handbook.root, {})) as milvus:
        milvus.call("load_collection", "ragsnap")
        milvus.call("delete", "ragsnap", filter="position == 0")
    handbook.run("snapshot").expect(0, "incomplete, so it is seeded first", "3 unchanged")


def test_a_second_process_is_told_so(handbook):
    with connect(open_suite(handbook.root, {})):
        handbook.spawn("snapshot").expect(3, "another process is using the embedded database")


def test_someone_elses_environment_and_a_broken_cache_do_no_harm(handbook, empty_cache, monkeypatch):
    handbook.run("seed").expect(0)
    next(empty_cache.glob("*.sqlite")).write_bytes(b"not a database" * 100)
    monkeypatch.setenv("MILVUS_URI", "./theirs.db")
    handbook.write(".env", "MILVUS_URI=./theirs.db\n")
    handbook.spawn("loop", cwd=handbook.root).expect(0, "vector cache was damaged", "3 of 3")


def test_snapshot_deletes_or_overwrites_nothing_that_it_does_not_know(handbook):
    notes = handbook.write("fixtures/notes.json", {"mine": True})
    handbook.run("snapshot").expect(2, "notes.json", "not a fixture")
    notes.unlink()
    handbook.fixture("disk", schemaVersion=2)
    handbook.run("snapshot").expect(2, "Upgrade ragsnap")
    assert list(handbook.stored()) == ["fixtures/disk.json"]
    handbook.fixture("disk", reviewedIn="change 12")
    handbook.run("snapshot").expect(0, "query reworded")
    assert handbook.json("fixtures/disk.json")["reviewedIn"] == "change 12"


def test_a_corpus_with_no_text_is_an_error(project, model):
    project.corpus({"a.md": "<!-- to do -->\n"}).run("seed").expect(2, "no document with any text")


def test_the_examples_fixtures_are_what_the_loop_records(tmp_path, model):
    example = Project(tmp_path)
    example.run("init").expect(0)
    before = example.stored()
    example.run("loop").expect(0, "48 unchanged")
    example.run("baseline-update").expect(0)
    assert example.stored() == before


@needs_data("kb-runbooks")
def test_public_runbooks(project, model):
    project.settings(f'[corpus]\npath = "{DATA}/kb-runbooks/docs"\nscope-from-folder = true\n')
    project.cases(
        case("leader", ["etcd/etcdNoLeader.md"], query="etcd cluster has no leader", maxRank=3),
        case("clock", ["node/NodeClockSkewDetected.md"], query="time is skewed", kbScope="node", maxRank=3),
    )
    project.run("loop").expect(0, "108 documents", "9 empty documents", "2 of 2")
    assert all(doc.startswith("node/") for doc in project.docs("clock"))
