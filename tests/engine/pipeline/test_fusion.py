import json

import milvus_lite
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.pipeline.fusion import Legs, OrderedLegs, fusion_of
from ragsnap.engine.store.connection import connect
from ragsnap.engine.store.hits import NEARBY_TIES, TIE, Hit, order_hits
from ragsnap.engine.store.library import pymilvus
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.engine.store.seeded import SeededCollection
from ragsnap.suite.suite import open_suite
from support import ROOT, Project, case

DEFAULTS = open_suite(ROOT / "absent", {}, must_exist=False).settings


def hits(**scores):
    return [Hit(key, key, score) for key, score in scores.items()]


def keys(ranking):
    return "".join(hit.key for hit in ranking)


def fusion(*values):
    keys = (f"retrieval.{name}" for name in ("fusion", "depth", "rrf-k", "dense-weight", "min-similarity"))
    return fusion_of(DEFAULTS.with_values(dict(zip(keys, values, strict=True)) | {"retrieval.top-k": 1}))


def fuse(legs, fusion):
    return list(OrderedLegs([legs]).fused(fusion, fusion.depth)[0])


def test_fusion_equals_hybrid_search_where_there_are_no_ties(tmp_path, model, request):
    example = Project(tmp_path)
    example.run("init").expect(0)
    as_milvus = '[retrieval]\nfusion = "rrf"\ndepth = 50\nblocks-per-doc = "off"\n'
    example.settings("[corpus]\nscope-from-folder = true\n" + as_milvus)
    example.run("snapshot", "--set=retrieval.top-k=11").expect(0)
    servers, database = milvus_lite.server_manager_instance, str(tmp_path / ".ragsnap/milvus.db")
    request.addfinalizer(servers.release_all)
    suite, compared = open_suite(tmp_path, {"milvus.uri": servers.start_and_get_uri(database)}), 0
    with connect(suite) as milvus, open_embedder(suite) as embedder:
        milvus.call("load_collection", "ragsnap")
        own = OwnCollection(milvus, "ragsnap")
        bm25 = SeededCollection(own, own.mark(), {}).manifest.bm25
        for entry in json.loads((ROOT / "cases/golden.json").read_bytes())["cases"]:
            query, ours = entry["query"], example.blocks(entry["caseId"])
            scope = f'scope == "{entry["kbScope"]}"' if "kbScope" in entry else "position >= 0"
            legs = [([embedder.embed_queries([query])[0].tolist()], "vector"), ([bm25.of_query(query)], "sparse")]
            alone = [
                milvus.call("search", "ragsnap", data, anns_field=field, filter=scope, limit=51)[0]
                for data, field in legs
            ]
            score_lists = [
                [block["score"] for block in ours],
                *([round(hit["distance"], 5) for hit in leg] for leg in alone),
            ]
            if any(len(set(scores)) < len(scores) for scores in score_lists):
                continue
            requests = [pymilvus.AnnSearchRequest(data, field, {}, limit=50, expr=scope) for data, field in legs]
            [theirs] = milvus.call("hybrid_search", "ragsnap", requests, pymilvus.RRFRanker(60), limit=10)
            assert [block["evidenceKey"] for block in ours[:10]] == [hit["key"] for hit in theirs]
            assert [block["score"] for block in ours[:10]] == pytest.approx(
                [hit["distance"] for hit in theirs], abs=1e-6
            )
            compared += 1
    assert compared >= 15


def test_a_tie_that_runs_past_the_depth_is_settled_by_key(project, model):
    project.write("c.jsonl", "".join(f'{{"_id": "{n:02}", "text": "the same words"}}\n' for n in reversed(range(40))))
    project.cases(case("q", query="same words")).settings(
        '[corpus]\npath = "c.jsonl"\n[retrieval]\ntop-k = 3\ndepth = 3\n'
    )
    project.run("snapshot").expect(0)
    assert project.docs("q") == ["00", "01", "02"]


def test_noise_does_not_reorder_a_leg():
    assert keys(order_hits(hits(b=0.5000002, a=0.4999999, c=0.6))) == "cab"


def test_a_gap_at_the_edge_of_a_tie_is_known_to_go_either_way():
    leg = hits(b=0.5 + TIE * 1.05, a=0.5)
    assert {keys(order_hits(leg, tie)) for tie in (TIE, *NEARBY_TIES)} == {"ab", "ba"}


def test_weighted_fusion_mixes_min_max_scaled_scores():
    legs = Legs(hits(a=0.9, b=0.7, c=0.5), hits(c=12.0, d=10.0, b=4.0))
    fused = fuse(legs, fusion("weighted", 50, 60, 0.75, None))
    assert {hit.key: hit.score for hit in fused} == pytest.approx({"a": 0.75, "b": 0.375, "c": 0.25, "d": 0.1875})
    assert keys(fuse(legs, fusion("weighted", 50, 60, 0.0, None))) == "cdb"


def fused_by_hand(legs, fusion):
    totals = {}
    for leg, weight in zip(legs.down_to(fusion.depth), (fusion.dense_weight, 1 - fusion.dense_weight), strict=True):
        for rank, hit in enumerate(leg if weight or fusion.kind == "rrf" else [], 1):
            span = leg[0].score - leg[-1].score
            scaled = weight * (hit.score - leg[-1].score) / span if span else weight
            totals[hit.key] = totals.get(hit.key, 0) + (1 / (fusion.rrf_k + rank) if fusion.kind == "rrf" else scaled)
    is_off_topic = fusion.floor is not None and not any(hit.score >= fusion.floor for hit in legs.dense)
    return [] if is_off_topic else order_hits(hits(**totals), 1e-12 if fusion.kind == "rrf" else TIE)


LEG = st.dictionaries(
    st.sampled_from("abcdefgh"), st.sampled_from([0.1, 0.5, 0.5 + TIE / 2, 0.5 + TIE * 1.2]) | st.floats(-1, 1)
).map(lambda scores: hits(**scores))
FUSION = st.builds(
    fusion,
    st.sampled_from(["rrf", "weighted"]),
    st.integers(1, 9),
    st.sampled_from([1, 60]),
    st.sampled_from([0.0, 0.3, 0.5, 1.0]),
    st.sampled_from([None, 0.5]),
)


@given(st.lists(st.builds(Legs, LEG, LEG), max_size=4), st.lists(FUSION, min_size=1, max_size=3))
def test_many_queries_fuse_as_each_would_by_hand(legs, fusions):
    ordered = OrderedLegs(legs)
    for fusion in fusions:
        fused = [list(each) for each in ordered.fused(fusion, fusion.depth)]
        assert fused == [fused_by_hand(each, fusion) for each in ordered.legs]
