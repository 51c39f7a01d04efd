import os
import pty
import shutil
import sqlite3
import subprocess
import sys
import time
import zlib

import numpy as np
import pytest

from ragsnap.base.errors import InputError
from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.models.tokenizer import Tokenizer
from ragsnap.engine.store.hits import TIE
from ragsnap.suite.suite import open_suite
from support import ROOT, case


def rows(request, salt=""):
    """A text's vector depends only on its last word."""
    seeds = (zlib.crc32((text.split()[-1] + salt).encode()) for text in request.body["input"])
    size = request.body.get("dimensions", 16)
    return [
        {"index": at, "embedding": np.random.default_rng(seed).normal(size=size).tolist()}
        for at, seed in enumerate(seeds)
    ]


@pytest.fixture
def api(project, serve, empty_cache):
    service = serve(lambda request: {"data": rows(request)})
    project.corpus({f"{n}.txt": f"about topic{n}" for n in range(12)})
    project.cases(*(case(n, [f"{n}.txt"], query=f"find topic{n}", maxRank=1) for n in range(12)))
    project.settings(
        '[retrieval]\nsearch.mode = "dense"\n[remote]\nretries = 0\nconcurrency = 1\n'
        f'[embedding]\nprovider = "openai"\nmodel = "m"\nbase-url = "{service.url}/v1/"\n'
    )
    return service


def cached(folder):
    return sum(
        sqlite3.connect(path).execute("SELECT count(*) FROM vectors").fetchone()[0] for path in folder.glob("*.sqlite")
    )


def test_dimensions_prefixes_and_key(project, api, monkeypatch):
    monkeypatch.setenv("RAGSNAP_EMBEDDING_API_KEY", "sk-abcdef")
    project.settings(project.text("ragsnap.toml") + 'dimensions = 8\nquery-prefix = "q: "\ndocument-prefix = "d: "\n')
    project.run("loop").expect(0, "12 of 12")
    documents, queries = api.requests
    assert (documents.path, documents.headers["Authorization"]) == ("/v1/embeddings", "Bearer sk-abcdef")
    assert documents.body | {"input": documents.body["input"][0]} == {
        "model": "m",
        "dimensions": 8,
        "input": "d: 0\n\nabout topic0",
    }
    assert queries.body["input"][0] == "q: find topic0"
    assert project.blocks(0)[0]["content"] == "0\n\nabout topic0"
    assert "127.0.0.1" not in project.text("fixtures/snapshot.lock")


def test_an_api_that_takes_ten_texts(project, api):
    api.answer = lambda r: (400, {"error": "at most 10"}) if len(r.body["input"]) > 10 else {"data": rows(r)}
    project.run("seed").expect(2, "at most 10", "embedding.batch-size")
    project.run("loop", "--set=embedding.batch-size=10").expect(0, "12 of 12")


def test_vectors_out_of_order_with_index_0_left_out(project, api):
    api.answer = lambda request: {"data": [{k: v for k, v in row.items() if v != 0} for row in rows(request)[::-1]]}
    project.run("seed").expect(0)
    api.answer = lambda request: {"data": rows(request)}
    project.run("loop").expect(0, "12 of 12")


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda data: {"data": data[:-1]}, "11 vectors for 12 texts"),
        (lambda data: {"error": {"message": "quota exceeded"}}, "quota exceeded"),
        (lambda data: {"data": [data[1], *data[1:]]}, "indexes"),
        (lambda data: {"data": [{"embedding": [1.0]}, *data[1:]]}, "different lengths"),
        (lambda data: {"data": [{"embedding": [0] * 16}, *data[1:]]}, "all zeros"),
        (lambda data: {"data": [{"embedding": [None] * 16}, *data[1:]]}, "finite numbers"),
        (lambda data: {"data": [{"embedding": [float("nan")] * 16}, *data[1:]]}, "NaN"),
    ],
)
def test_a_bad_200_stores_nothing(project, api, empty_cache, spoil, phrase):
    api.answer = lambda request: spoil(rows(request))
    project.run("snapshot").expect(2, phrase)
    assert (cached(empty_cache), project.stored()) == (0, {})


def test_an_interrupted_seed_embeds_only_the_rest(project, api):
    api.answer = lambda request: {"data": rows(request)} if len(api.requests) < 3 else (500, b"down")
    project.run("seed", "--set=embedding.batch-size=4").expect(3, "down")
    api.answer = lambda request: {"data": rows(request)}
    project.run("seed").expect(0, "(4 embedded, 8 from the cache")


def test_the_cache_hides_neither_an_outage_nor_a_swapped_model(project, api):
    project.run("snapshot").expect(0)
    before = project.stored()
    api.answer = api.freeze
    project.run("snapshot", "--set=remote.timeout=0.3").expect(3, "embedding.base-url")
    api.answer = lambda request: {"data": rows(request, "another model")}
    project.run("snapshot").expect(2, "embedding.revision")
    assert project.stored() == before
    project.run("loop", "--set=embedding.revision=2").expect(0, "12 embedded", "12 of 12")


def test_noise_across_the_edge_of_a_tie_alters_no_fixture(project, api):
    def record(gap):
        def vector(text):
            cosine = {"topic0": 0.5, "topic1": 0.5 + gap}.get(text.split()[-1], 0.1) if "about" in text else 1
            return {"embedding": [cosine, (1 - cosine**2) ** 0.5]}

        api.answer = lambda request: {"data": list(map(vector, request.body["input"]))}
        project.run("snapshot", f"--set=embedding.revision={gap}").expect(0)
        return project.docs(0)[:2]

    assert record(TIE * 1.1) == ["1.txt", "0.txt"]
    assert record(TIE * 0.9) == ["1.txt", "0.txt"]
    assert record(-TIE * 3) == ["0.txt", "1.txt"]
    shutil.rmtree(project.root / "fixtures")
    assert record(TIE * 0.9) == ["0.txt", "1.txt"]


def test_long_work_shows_progress_on_a_terminal(project, api):
    api.answer = lambda request: time.sleep(0.7) or {"data": rows(request)}
    reader, terminal = pty.openpty()
    command = [sys.executable, ROOT / "scripts/seed.py", "--suite", project.root]
    subprocess.run(command, stdout=terminal, stderr=terminal, check=True)
    assert b"Seeding:" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


@pytest.fixture
def folder_model(handbook, model):
    folder = handbook.root / "model"
    folder.mkdir()
    (folder / "model.onnx").symlink_to(model.weights)
    shutil.copyfile(model.tokenizer, folder / "tokenizer.json")
    handbook.settings('[embedding]\nmodel = "model"\n')
    return folder


def test_a_folder_model_with_its_own_pooling_and_length(handbook, folder_model):
    def vectors(**typed):
        with open_embedder(
            open_suite(handbook.root, {f"embedding.{key}": value for key, value in typed.items()})
        ) as embedder:
            return embedder.embed_queries(["disk " * 200 + ending for ending in ("is full", "pizza party tonight")])

    mean, other_ending = vectors()
    assert np.linalg.norm(mean) == pytest.approx(1)
    assert not np.array_equal(mean, other_ending), "the tokenizer file's own limit of 128 must not apply"
    assert not np.allclose(mean, vectors(pooling="cls")[0], atol=1e-3)
    handbook.write("model/1_Pooling/config.json", {"pooling_mode_cls_token": True})
    handbook.write("model/sentence_bert_config.json", {"max_seq_length": 64})
    assert np.array_equal(*vectors())
    assert np.array_equal(vectors()[0], vectors(pooling="cls")[1])


def test_a_folder_models_files_are_in_the_lock(handbook, folder_model):
    handbook.run("loop").expect(0)
    handbook.run("baseline-update").expect(0)
    (folder_model / "model.onnx").unlink()
    (folder_model / "model.onnx").write_bytes(b"retrained")
    handbook.run("diff").expect(2, "model: its files changed")
    handbook.run("seed").expect(2, "not an ONNX model")
    shutil.rmtree(folder_model)
    handbook.run("diff").expect(0)


@pytest.mark.parametrize(
    ("status", "code", "phrase"), [(None, 3, "sent nothing"), (503, 3, "model hub"), (404, 2, "HTTP 404")]
)
def test_a_hub_that_is_frozen_or_lacks_the_model(handbook, serve, tmp_path, status, code, phrase):
    hub = serve(lambda request: (status, b"no") if status else hub.freeze(request))
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
    handbook.spawn(
        "seed", f"--set=remote.timeout={30 if status else 4}", "--set=remote.retries=0", env=environment
    ).expect(code, phrase)
    assert hub.requests


def test_azures_header_takes_the_place_of_the_bearer_token(project, api, monkeypatch):
    project.settings(project.text("ragsnap.toml") + 'headers = { api-key = "{token}" }\n')
    project.run("seed").expect(2, "RAGSNAP_EMBEDDING_API_KEY")
    monkeypatch.setenv("RAGSNAP_EMBEDDING_API_KEY", "azure-key")
    project.run("snapshot").expect(0)
    assert {(each.headers["api-key"], each.headers.get("Authorization")) for each in api.requests} == {
        ("azure-key", None)
    }
    assert b"azure-key" not in b"".join(project.stored().values())


def sent(api):
    return [text for request in api.requests for text in request.body["input"]]


def test_texts_are_cut_only_to_a_stated_max_tokens(project, api):
    long = "words and more " * 200 + "topic3"
    project.corpus({"3.txt": long}).settings(project.text("ragsnap.toml") + '[corpus]\nchunking = "none"\n')
    for setting, expected in (("off", long), (101, long[:303]), (200, long[:600])):
        api.requests.clear()
        project.run("seed", f"--set=embedding.max-tokens={setting}").expect(0)
        assert max(sent(api), key=len) == expected


def test_a_table_is_chunked_within_the_limit(project, api, model):
    rows_ = "".join(f"| {n * 37} | {n / 7:.3f} | v1.{n}.0 |\n" for n in range(200))
    project.corpus({"table.md": f"# Builds\n\n| Id | Load | Version |\n| --- | --- | --- |\n{rows_}"})
    project.run("seed", "--set=embedding.max-tokens=512").expect(0)
    assert 400 < max(map(Tokenizer(model.tokenizer, model.declared, 512).count, sent(api))) <= 512


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "This model's maximum context length is 8192 tokens, however you requested 9000 tokens."),
        (400, "Invalid 'input[3]': maximum input length is 8192 tokens."),
        (400, "Range of input length should be [1, 2048]"),
        (400, "Requested 400000 tokens, max 300000 tokens per request"),
        (400, "输入过长"),
        (413, "Payload"),
        (422, "`inputs` must have less than 512 tokens. Given: 847"),
        (429, "Request too large for m on tokens per min (TPM): Limit 400, Requested 1200."),
        (500, "input is too large to process. increase the physical batch size"),
    ],
)
def test_a_refused_length_halves_the_batch_and_then_the_text(project, api, status, words):
    def answer(request):
        is_too_long = any(len(text) > 500 for text in request.body["input"])
        return (status, {"error": {"message": words}}) if is_too_long else {"data": rows(request)}

    api.answer = answer
    long = "topic7 " * 239 + "topic7 end"
    project.corpus({"7.txt": long}).settings(project.text("ragsnap.toml") + '[corpus]\nchunking = "none"\n')
    run = project.run("loop").expect(0, "12 of 12", "Warning: 7.txt: too long", "embedding.max-tokens")
    assert "batch-size" not in run.text
    assert sorted({len(text) for text in sent(api) if len(text) > 100}) == [420, 841, 1683]
    assert project.blocks(7)[0]["content"] == long


def test_a_text_that_no_halving_saves_is_named(project, api):
    api.answer = lambda r: (413, b"no") if any("3" in text for text in r.body["input"]) else {"data": rows(r)}
    project.run("seed").expect(2, "HTTP 413", "The text was from 3.txt")


@pytest.mark.parametrize(
    ("status", "error", "code", "phrase"),
    [
        (401, {"message": "This token has exceeded its maximum length of life"}, 2, "RAGSNAP_EMBEDDING_API_KEY"),
        (404, {"message": "no such model"}, 2, "Check the address"),
        (500, {"code": "insufficient_quota"}, 2, "billing"),
        (429, {"message": "You exceeded your current quota", "code": "insufficient_quota"}, 2, "billing"),
        (429, {"message": "Rate limit reached: limit of 1000 tokens per min"}, 3, "tokens per min"),
        (429, {"message": "No credit", "type": "insufficient_quota", "code": None}, 2, "billing"),
        (500, {"message": "context deadline exceeded"}, 3, "deadline"),
    ],
)
def test_other_failures_are_not_blamed_on_the_texts(project, api, status, error, code, phrase):
    api.answer = lambda request: (status, {"error": error})
    assert "batch-size" not in project.run("seed").expect(code, phrase).text
    assert len(api.requests) == 1


def test_a_request_that_is_bad_at_any_size_is_not_blamed_on_the_texts(project, api):
    api.answer = lambda request: (400, {"error": "unknown model"})
    run = project.run("seed").expect(2, "unknown model", "Check the address and the request")
    assert "batch-size" not in run.text
    assert ".txt" not in run.text
    assert len(api.requests) <= 3


def varying(seed, salt="", share=1.0):
    """A service whose answers to one text have cosines of about 0.82 to 0.94, in that share of its answers."""
    random = np.random.default_rng(seed)

    def answer(request):
        data = rows(request, salt)
        for row in data:
            noise = random.uniform(0.25, 0.47) * (random.random() < share)
            row["embedding"] = (row["embedding"] + random.normal(0, noise, len(row["embedding"]))).tolist()
        return {"data": data}

    return answer


@pytest.mark.parametrize(("queries", "share"), [(1, 1.0), (12, 1.0), (100, 1.0), (100, 0.2)])
def test_a_service_that_varies_is_told_from_a_swapped_model(project, api, queries, share):
    def embed():
        with open_embedder(open_suite(project.root, {"embedding.dimensions": "256"})) as embedder:
            return np.array(embedder.embed_queries([f"query{n}" for n in range(queries)]))

    api.answer = varying(0, share=share)
    first = embed()
    for _ in range(10):
        assert np.array_equal(embed(), first)
    api.answer = varying(1, "another model", share)
    with pytest.raises(InputError, match=r"embedding\.revision"):
        embed()


def test_a_steady_service_is_held_to_its_vectors(project, api):
    project.run("snapshot").expect(0)

    def retrained(request):
        pairs = zip(rows(request), rows(request, "a little"), strict=True)
        return {
            "data": [{"embedding": np.add(a["embedding"], np.multiply(b["embedding"], 0.3)).tolist()} for a, b in pairs]
        }

    api.answer = retrained
    project.run("snapshot").expect(2, "embedding.revision")
