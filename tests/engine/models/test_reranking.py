import importlib.util
import math
import sqlite3
from contextlib import closing

import pytest
from tiny_models import embedder_graph, scorer_graph, write_model

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.models.reranking import open_reranker
from ragsnap.suite.suite import open_suite

PAIRS = [("dog", "cat kitten"), ("dog", "puppy"), ("cat", "cat kitten dog")]
IDENTITY = "torch.nn.modules.linear.Identity"
LOGITS = {"config_sentence_transformers.json": {"activation_fn": IDENTITY}}
pytestmark = pytest.mark.usefixtures("empty_cache")


def score(project, pairs=PAIRS, **typed):
    typed = {f"rerank.{key.replace('_', '-')}": str(value) for key, value in ({"model": "m"} | typed).items()}
    with open_reranker(open_suite(project.root, typed | {"remote.retries": "0"})) as reranker:
        return reranker.score(pairs)


@pytest.mark.parametrize(
    "files",
    [
        LOGITS,
        {"config.json": {"sentence_transformers": {"activation_fn": IDENTITY}}},
        {"config.json": {"sbert_ce_default_activation_function": IDENTITY}},
    ],
)
def test_the_declared_activation_or_else_a_sigmoid(project, files):
    write_model(project, scorer_graph())
    assert score(project) == pytest.approx([1 / (1 + math.exp(-logit)) for logit in (3, -2, 2)])
    write_model(project, scorer_graph(), files)
    assert score(project) == [3, -2, 2]


def test_a_long_pair_loses_the_end_of_its_longer_text(project):
    write_model(project, scorer_graph(), LOGITS | {"tokenizer_config.json": {"model_max_length": 30}})
    pairs = [("dog dog", "cat " * 40), ("dog " * 40, "cat cat")]
    assert score(project, pairs) == [28, 2]
    assert score(project, pairs, max_tokens=20) == [18, 2]


def test_cached_scores_load_no_model(project, monkeypatch):
    write_model(project, scorer_graph(), LOGITS)
    assert score(project) == [3, -2, 2]
    write_model(project, scorer_graph((0, 5, 0, 0, 0)), LOGITS)
    assert score(project) == [5, 0, 5]
    monkeypatch.setattr("onnxruntime.InferenceSession", None)
    assert score(project, PAIRS[::-1] * 2) == [5, 0, 5] * 2
    with pytest.raises(InputError):
        score(project, [("dog cat", "kitten")])


def test_a_damaged_score_is_scored_again(project, empty_cache, capsys):
    write_model(project, scorer_graph(), LOGITS)
    score(project)
    with closing(sqlite3.connect(next(empty_cache.glob("scores-*")))) as database:
        database.executescript("UPDATE scores SET score = zeroblob(8)")
    assert score(project) == [3, -2, 2]
    assert "3 cached scores failed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("graph", "files", "phrase"),
    [
        (embedder_graph(), {}, "Choose a cross-encoder"),
        (scorer_graph(range(15)), {}, "Choose a cross-encoder"),
        (scorer_graph([math.nan] * 5), LOGITS, "not a number"),
        (scorer_graph(), {"config_sentence_transformers.json": {"activation_fn": "torch.nn.Mish"}}, "torch.nn.Mish"),
        (scorer_graph(), {"config.json": {"architectures": ["Qwen3ForCausalLM"]}}, "rerank.provider"),
    ],
    ids=["an embedder", "three labels", "NaN", "an activation", "a language model"],
)
def test_a_model_that_gives_no_such_score_is_refused(project, graph, files, phrase):
    write_model(project, graph, files)
    with pytest.raises(InputError, match=phrase):
        score(project)


@pytest.mark.skipif(bool(importlib.util.find_spec("sentence_transformers")), reason="the torch extra is installed")
def test_the_missing_extra_is_named(project):
    project.corpus({"a.md": "cat"}).run("seed", "--set=embedding.provider=sentence-transformers").expect(2, "`torch`")


def results(request):
    """Best first, as services answer: a text scores its length."""
    rows = [{"index": at, "relevance_score": len(text)} for at, text in enumerate(request.body["documents"])]
    return sorted(rows, key=lambda row: -row["relevance_score"])


@pytest.fixture
def service(serve, project):
    service = serve(lambda request: {"results": results(request)})
    project.settings(f'[rerank]\nprovider = "http"\nbase-url = "{service.url}/v2/"\n[remote]\nconcurrency = 1\n')
    return service


def test_a_service_is_asked_once_for_each_query_and_only_for_new_pairs(project, service, monkeypatch):
    monkeypatch.setenv("RAGSNAP_RERANK_API_KEY", "key-1234")
    assert score(project, PAIRS[::-1]) == [14, 5, 10]
    _, request = service.requests
    assert (request.path, request.headers["Authorization"]) == ("/v2/rerank", "Bearer key-1234")
    assert request.body == {"model": "m", "query": "dog", "documents": ["puppy", "cat kitten"], "top_n": 2}
    assert score(project, [*PAIRS, ("cat", "puppy")]) == [10, 5, 14, 5]
    assert [request.body["documents"] for request in service.requests[2:]] == [["puppy"]]
    for other in ({"model": "other"}, {"revision": "2"}):
        service.requests.clear()
        score(project, **other)
        assert len(service.requests) == 2


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda rows: {"results": rows[:1]}, "1 score for 2 texts"),
        (lambda rows: {"error": "no such model"}, "no scores.*in the log"),
        (lambda rows: rows, "no scores in `results`"),
        (lambda rows: {"results": [rows[0], rows[0]]}, "indexes"),
        (lambda rows: {"results": [{"relevance_score": 2}, {"relevance_score": 1}]}, "indexes"),
        (lambda rows: {"results": [row | {"relevance_score": "1"} for row in rows]}, "relevance_score"),
        (lambda rows: (401, {"message": "bad key"}), "RAGSNAP_RERANK_API_KEY"),
        (lambda rows: (413, b"too much"), '"dog".*corpus.chunk-tokens'),
    ],
)
def test_a_bad_reply_is_refused_and_not_cached(project, service, spoil, phrase):
    good, service.answer = service.answer, lambda request: spoil(results(request))
    with pytest.raises(InputError, match=phrase):
        score(project, PAIRS[:2])
    service.answer = good
    assert score(project, PAIRS[:2]) == [10, 5]


def test_an_outage_keeps_the_scores_before_it(project, service):
    good = service.answer
    service.answer = lambda request: good(request) if request.body["query"] == "dog" else (503, b"down")
    with pytest.raises(BlockedError, match=r"rerank\.base-url"):
        score(project)
    service.stop()
    assert score(project, PAIRS[:2]) == [10, 5]


def test_voyage_takes_top_k_and_answers_in_data(project, service):
    def answer(request):
        if "top_n" in request.body:
            return 400, {"detail": "Argument 'top_n' is not supported by our API"}
        return {"object": "list", "data": results(request)[: request.body["top_k"]]}

    service.answer = answer
    assert score(project) == [10, 5, 14]
    assert ["top_n" in request.body for request in service.requests] == [True, False, False]


def test_a_request_that_is_too_large_is_halved(project, service):
    good, refusal = service.answer, (429, {"error": {"message": "Request too large on tokens per min"}})
    service.answer = lambda request: refusal if len(request.body["documents"]) > 1 else good(request)
    assert score(project) == [10, 5, 14]
