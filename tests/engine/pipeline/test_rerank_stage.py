import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.engine.pipeline.reranking import rerank
from ragsnap.engine.store.hits import NEARBY_TIES, TIE, Hit
from support import HANDBOOK_CASES

FIRST_STAGE = [Hit("c", "c", 0.9), Hit("a", "a", 0.8), Hit("b", "b", 0.5)]


def order(scores, weight=1.0, tie=TIE):
    return "".join(hit.key for hit in rerank(FIRST_STAGE, scores, weight, tie))


def test_at_full_weight_the_scores_are_the_rerankers_own():
    assert rerank(FIRST_STAGE, [-3.0, 1.5, 7.0], 1.0, TIE) == [("b", "b", 7.0), ("a", "a", 1.5), ("c", "c", -3.0)]


def test_a_lower_weight_mixes_both_stages_scaled_scores():
    mixed = rerank(FIRST_STAGE, [-3.0, 2.0, 7.0], 0.25, TIE)
    assert {hit.key: hit.score for hit in mixed} == pytest.approx({"c": 0.75, "a": 0.6875, "b": 0.25})
    assert order([-3.0, 2.0, 7.0], 0.0) == "cab"


@given(st.lists(st.floats(-1e-5, 1e-5), min_size=3, max_size=3), st.sampled_from([1.0, 0.9, 0.5]))
def test_noise_on_equal_logits_keeps_the_first_stages_order(noise, weight):
    assert order([-11 + each for each in noise], weight) == "cab"


def test_small_probabilities_are_not_taken_for_noise():
    assert order([1e-7, 2e-7, 3e-7]) == "bac"


def test_a_gap_at_the_edge_of_a_tie_is_known_to_go_either_way():
    assert {order([10, 10 + 10.5 * TIE, 0], tie=tie) for tie in (TIE, *NEARBY_TIES)} == {"cab", "acb"}


@pytest.fixture
def invoices_first(handbook, serve, empty_cache):
    """A reranker that likes invoices, and otherwise long passages."""

    def answer(request):
        scores = [5.0 if "invoice" in text else len(text) / 1000 for text in request.body["documents"]]
        return {"results": [{"index": at, "relevance_score": score} for at, score in enumerate(scores)]}

    service = serve(answer)
    handbook.settings(f'[rerank]\nprovider = "http"\nmodel = "m"\nbase-url = "{service.url}"\n')
    return service


def test_the_stage_is_recorded_traced_and_locked(handbook, invoices_first):
    handbook.run("snapshot").expect(0)
    first = handbook.blocks("refund")[0]
    assert (first["docId"], first["score"], first["scoreLabel"]) == ("billing/invoice.md", 5.0, "rerank")
    traced = handbook.json("fixtures/refund.json")["trace"]["docs"]["billing/refund.md"]
    assert (traced["fused"], traced["rerank"]) == (1, handbook.docs("refund").index("billing/refund.md") + 1)
    lock = handbook.json("fixtures/snapshot.lock")
    assert lock["inputs"]["rerank"]["model"] == "m"
    assert "rerank" in lock["resolved"]
    before, asked = handbook.stored(), len(invoices_first.requests)
    handbook.run("snapshot", "--set=rerank.depth=20").expect(0, "3 unchanged")
    assert handbook.stored() == before
    assert len(invoices_first.requests) <= asked + 1


def test_blocks_below_the_depth_keep_their_place_and_score(handbook, invoices_first):
    handbook.run("snapshot", "--set=rerank.model=").expect(0)
    plain = handbook.blocks("disk")
    handbook.run("snapshot", "--set=rerank.depth=2").expect(0)
    reranked = handbook.blocks("disk")
    assert {len(request.body["documents"]) for request in invoices_first.requests} == {2}
    assert reranked[2:] == plain[2:]
    assert [block["scoreLabel"] for block in reranked[:3]] == ["rerank", "rerank", "weighted"]
    assert {block["evidenceKey"] for block in reranked[:2]} == {block["evidenceKey"] for block in plain[:2]}


def test_the_reranker_can_lift_a_block_from_below_top_k(handbook, invoices_first):
    handbook.run("snapshot", "--set=retrieval.top-k=1", "--set=retrieval.depth=1", "--search-mode=dense").expect(0)
    assert handbook.docs("disk") == ["billing/invoice.md"]


def test_compare_lays_a_loss_at_the_reranker(handbook, invoices_first):
    handbook.settings(handbook.text("ragsnap.toml").replace('model = "m"\n', ""))
    run = handbook.cases(HANDBOOK_CASES[2]).run("compare", "--set=rerank.model=m")
    run.expect(0, "billing/refund.md fell from rank 1 to", "in the rerank stage")


def test_why_lays_a_failure_at_the_reranker(handbook, invoices_first):
    handbook.run("snapshot").expect(0)
    handbook.run("eval").expect(1)
    assert handbook.results()["refund"]["causeCode"] == "lost-in-rerank"
    handbook.run("why", "refund").expect(
        0, "the reranker pushed billing/refund.md down", "combined search ranks it 1st"
    )


def test_tune_asks_a_reranker_once_for_each_query_and_predicts_the_snapshot(handbook, invoices_first):
    queries = [f"invoice number {n} for the disk" for n in range(10)]
    handbook.cases(*(HANDBOOK_CASES[0] | {"caseId": n, "query": query} for n, query in enumerate(queries)))
    handbook.run("tune", "--set=rerank.depth=2").expect(0)
    assert sorted(request.body["query"] for request in invoices_first.requests) == queries
    tuned = handbook.json("reports/tune.json")
    flags = [f"--set={key}={value}" for key, value in tuned["settings"].items()]
    handbook.run("snapshot", "--set=rerank.depth=2", *flags).expect(0)
    assert {case_id: handbook.docs(case_id) for case_id in tuned["predictedDocs"]} == tuned["predictedDocs"]
