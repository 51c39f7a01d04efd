import re
import tomllib

import pytest

from ragsnap.engine.store.connection import connect
from ragsnap.suite.suite import open_suite
from support import HANDBOOK_CASES, Project, blocks, case


@pytest.fixture
def example(tmp_path, model):
    project = Project(tmp_path)
    project.run("init").expect(0)
    return project


def ndcg(project, *flags):
    for name in project.stored("reports/latest.*", "reports/baseline.*"):
        (project.root / name).unlink()
    project.run("snapshot", *flags).expect(0)
    project.run("eval", *flags).expect(1)  # With no baseline, the example's known failures count.
    return project.json("reports/latest.json")["metrics"]["nDCG@10"]


def test_compare_gives_what_snapshots_give(example):
    before = example.stored()
    run = example.run("compare").expect(0, "Won by dense", "Lost by dense", "95% interval", "each search alone", "BM25")
    assert example.stored() == before
    assert f"nDCG@10 {ndcg(example, '--search-mode=dense'):.4f} against {ndcg(example):.4f}" in run.out


def test_a_trial_with_other_chunks_leaves_the_collection_as_it_was(handbook):
    handbook.run("snapshot").expect(0)
    before = handbook.stored()
    run = handbook.run("compare", "--set=corpus.chunking=none", "--set=retrieval.top-k=1")
    run.expect(0, "5 documents in 5 chunks", "trial against current")
    with connect(open_suite(handbook.root, {})) as milvus:
        assert milvus.call("list_collections") == ["ragsnap"]
    handbook.run("loop").expect(0, "6 chunks. Nothing to seed")
    assert handbook.stored() == before


def test_a_snapshot_with_the_tuned_settings_gives_the_predicted_rankings(example):
    before = example.stored()
    example.settings(example.text("ragsnap.toml").replace("[retrieval]", "[retrieval]\ndense-weight = 0"))
    out = example.run("tune").expect(0, "Reliable gain").out
    assert example.stored() == before
    pasted, tuned = tomllib.loads(out[out.index("[retrieval]") :])["retrieval"], example.json("reports/tune.json")
    flags = [f"--set=retrieval.{name}={value}" for name, value in pasted.items()]
    assert ndcg(example, *flags) == tuned["predictedMean"]
    assert {case_id: row["docs"] for case_id, row in example.results().items()} == tuned["predictedDocs"]
    assert "[retrieval]" not in example.run("tune", *flags).expect(0, "No reliable gain").out


def test_a_gain_on_one_case_is_not_held_out(handbook):
    easy = [HANDBOOK_CASES[0] | {"caseId": n, "query": f"disk full, volume {n} has no space"} for n in range(12)]
    odd = case("odd", ["billing/refund.md"], query="reimbursement of payments")
    handbook.cases(*easy, odd).corpus({"ops/lunch.md": "The lunch menu needs no payments."})
    handbook.run("tune").expect(0, "No reliable gain")
    tuned = handbook.json("reports/tune.json")
    assert tuned["predictedMean"] > tuned["heldOut"]["before"] == tuned["heldOut"]["after"]


def test_tune_refuses_too_few_cases(handbook):
    handbook.run("tune").expect(2, "Too few cases")


def test_compare_refuses_a_trial_that_can_have_no_effect(project, serve):
    service = serve(lambda request: blocks("a"))
    project.cases(case("q")).settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    project.run("compare", "--set=corpus.chunk-tokens=64").expect(2, "corpus.chunk-tokens", "an HTTP lookup")
    assert not service.requests
    run = project.run("compare", "--set=corpus.chunk-tokens=64", "--set=retrieval.top-k=3").expect(0)
    assert run.err.count("corpus.chunk-tokens") == 1


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--set=retrieval.top-k=10"], "retrieval.top-k already has that value"),
        (["--set=retrieval.rrf-k=9"], "makes no use of retrieval.rrf-k"),
        (["--set=rerank.depth=5"], "makes no use of rerank.depth"),
        (["--set=milvus.collection=other"], "makes no use of milvus.collection"),
        (["--search-mode=dense", "--set=retrieval.rrf-k=5"], "makes no use of retrieval.rrf-k"),
        (["--search-mode=dense", "--set=corpus.stemming=false"], "makes no use of corpus.stemming"),
    ],
)
def test_a_trial_that_equals_the_current_settings_is_refused_before_any_seed(handbook, flags, reason):
    handbook.run("compare", *flags).expect(2, "Nothing on trial can have an effect", reason)
    assert not (handbook.root / ".ragsnap").exists()


def test_compare_seeds_a_missing_collection_and_names_the_idle_part_of_a_trial(handbook):
    run = handbook.run("compare", "--set=retrieval.depth=40", "--set=rerank.depth=5")
    run.expect(0, "Seeded", "makes no use of rerank.depth", "Both rank the same documents for every case")
    assert "95% interval" not in run.out
    handbook.run("seed").expect(0, "Nothing to seed")


def test_a_leg_alone_is_held_to_the_cap(handbook):
    handbook.corpus({"ops/long.md": "".join(f"## Disk {n}\n\nThe disk is out of space ({n}).\n\n" for n in range(12))})
    handbook.cases(HANDBOOK_CASES[0]).settings("[retrieval]\nblocks-per-doc = 1\n")
    out = handbook.run("compare").expect(0).out
    in_dense_mode = re.match(r"(?s).*dense against hybrid: nDCG@10 (\S+)", out)[1]
    assert re.search(r"\n  dense +(\S+)", out)[1] == in_dense_mode != "0.0000"


@pytest.fixture
def staged(project, serve):
    """Answers with the stages that the request's `way` names. The last stage is the result."""
    ways = {
        "now": {"vector": ["a", "b", "c"], "boost": ["a", "b", "c"]},
        "boost": {"vector": ["a", "b", "c"], "boost": ["b", "a", "c"]},
        "vector": {"vector": ["b", "c", "a"], "boost": ["b", "a", "c"]},
        "filter": {"vector": ["b", "a", "c"], "boost": ["a", "b", "c"], "filter": ["b", "c"]},
    }
    service = serve(
        lambda request: blocks(*[*ways[request.body["way"]].values()][-1]) | {"stages": ways[request.body["way"]]}
    )
    project.settings(
        f'[lookup]\nsource = "http"\nurl = "{service.url}"\nrequest = {{ q = "{{query}}", way = "now" }}\n'
    )
    project.cases(case("q"))
    return service


@pytest.mark.parametrize(("way", "fall"), [("boost", "to 2"), ("vector", "to 2"), ("filter", "out of the results")])
def test_compare_names_the_stage_that_lost_a_case(project, staged, way, fall):
    project.run("compare", f"--set=lookup.request.way={way}").expect(
        0, f"a fell from rank 1 {fall}, in the {way} stage"
    )


def test_a_stage_that_no_longer_lifts_a_document_is_the_cause(project):
    project.write(
        "lifting.py",
        "def find(query, lift=True):\n    found = list('bcdefghijkla')\n    final = sorted(found) if lift else found\n"
        "    return {'blocks': [{'docId': each, 'content': ''} for each in final[:3]],\n"
        "            'stages': {'vector': found, 'boost': final}}\n",
    )
    project.settings('[lookup]\nsource = "python"\nfunction = "lifting:find"\n')
    project.cases(case("q", maxRank=1))
    project.run("compare", "--set=lookup.options.lift=false").expect(0, "in the boost stage", "b, c, d")


def test_compare_names_a_leg_that_is_gone(example):
    example.run("compare").expect(0, "without the BM25 stage")


def test_a_bare_compare_does_not_compare_a_lookup_with_itself(project, staged):
    project.run("compare").expect(2, "no place for a search mode", "--set lookup.request.name=value")
    assert not staged.requests


@pytest.mark.parametrize("assignment", ["retrieval.top-k=3", "retrieval.search.mode=dense"])
def test_a_setting_that_the_lookup_is_never_told_is_no_trial(project, staged, assignment):
    project.run("compare", f"--set={assignment}").expect(2, f"makes no use of {assignment.partition('=')[0]}")
    assert not staged.requests


def test_a_bare_compare_says_when_the_mode_was_ignored(project, serve):
    service = serve(lambda request: blocks("a"))
    project.cases(case("q")).settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    project.run("compare").expect(0, "may ignore the mode")


def test_compare_leaves_unlabelled_cases_out_and_warns_of_extracted_ones(project, staged):
    project.cases(case("q"), case("draft", origin="extracted"), case("log", (), unlabelled=True))
    run = project.run("compare", "--set=lookup.request.way=boost")
    run.expect(0, "Left out 1 unlabelled case", "of 2 cases passed", "1 of 2 cases is extracted", "favours BM25")
    project.cases(case("log", (), unlabelled=True))
    project.run("compare", "--set=lookup.request.way=boost").expect(2, "No case has labels")
