import random

import pytest
import pytrec_eval
from scipy import stats

from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.score.significance import compare_paired
from support import DATA, case, needs_data

TREC_NAMES = {"nDCG": "ndcg_cut", "R": "recall", "P": "P", "AP": "map_cut", "Success": "success"}


@pytest.mark.parametrize("cutoff", [1, 2, 3, 7, 10, 25, 100])
def test_metrics_equal_pytrec_eval(cutoff):
    chance, pool = random.Random(cutoff), [f"d{n}" for n in range(40)]
    qrels = {str(n): {d: chance.randint(-1, 4) for d in chance.sample(pool, 12)} | {"d0": 1} for n in range(200)}
    rankings = {query: chance.sample(pool, chance.randint(1, 30)) for query in qrels}

    def oracle(measures, depth):
        run = {query: {doc: -rank for rank, doc in enumerate(docs[:depth])} for query, docs in rankings.items()}
        return pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)

    whole = oracle({f"{name}.{cutoff}" for name in TREC_NAMES.values()} | {"ndcg", "map"}, None)
    cut = oracle({"recip_rank"}, cutoff)
    scorer = Scorer([*(f"{name}@{cutoff}" for name in TREC_NAMES), f"RR@{cutoff}", "nDCG", "AP"])
    for query, docs in rankings.items():
        expected = [whole[query][f"{name}_{cutoff}"] for name in TREC_NAMES.values()]
        expected += [cut[query]["recip_rank"], whole[query]["ndcg"], whole[query]["map"]]
        assert scorer.score(docs, qrels[query]) == pytest.approx(expected, abs=1e-9)


@needs_data("trec_eval")
@pytest.mark.parametrize(
    ("qrels", "run", "output", "prefixes"),
    [
        ("qrels.test", "results.test", "out.test.aq", ("",)),
        ("qrels.test", "results.trunc", "out.test.aqc", ("",)),
        # That run counts grade 2 as the lowest relevant one, which changes all but nDCG.
        ("qrels.rel_level", "results.test", "out.test.aql", ("nDCG",)),
    ],
)
def test_commands_give_nists_expected_output(project, qrels, run, output, prefixes):
    folder = DATA / "trec_eval"
    names = {"map": "AP", "recip_rank": "RR", "ndcg": "nDCG"}
    for ours, theirs in TREC_NAMES.items():
        cutoffs = (1, 5, 10) if ours == "Success" else (5, 10, 15, 20, 30, 100, 200, 500, 1000)
        names |= {f"{theirs}_{cutoff}": f"{ours}@{cutoff}" for cutoff in cutoffs}
    topics = project.write("topics.tsv", "301\tfirst\n302\tsecond\n303\tthird\n")
    project.run("import", folder / qrels, "--topics", topics).expect(0)
    project.run("import", folder / run, "--by-score").expect(0)
    assert project.run("eval", f"--set=eval.metrics={','.join(names.values())}").code in (0, 1)
    ours = {key: row["metrics"] for key, row in project.results().items()}
    ours["all"] = project.json("reports/latest.json")["metrics"]
    rows = [line.split() for line in (folder / output).read_text().splitlines()]
    wanted = [row for row in rows if row[0] in names and names[row[0]].startswith(prefixes)]
    assert len(wanted) >= 40
    for measure, topic, value in wanted:
        assert ours[topic][names[measure]] == pytest.approx(float(value), abs=5.1e-5), (measure, topic)


@pytest.mark.parametrize(
    ("labels", "hits", "expected"),
    [
        (["a"], ["a", "a", "x"], {"R@10": 1, "P@10": 0.1, "nDCG@10": 1}),
        (["a"], ["x", "x", "a"], {"RR@10": 0.5}),
        (["a", "a", "b"], ["a"], {"R@10": 0.5}),
        (["a"], [], {"nDCG@10": 0, "Judged@10": 0}),
        ([0], [0], {"nDCG@10": 1}),
        ([7], ["7"], {"nDCG@10": 1}),
        (["7"], [7], {"nDCG@10": 1}),
        ({"a": 1, "b": 0, "c": -1}, ["b", "c", "a", "x"], {"RR@10": 0.333333, "Judged@10": 0.75}),
    ],
)
def test_faults_of_other_tools(project, labels, hits, expected):
    project.cases(case(0, labels)).fixture(0, *hits)
    project.run("eval").expect(0 if hits else 1)
    assert project.results()["0"]["metrics"].items() >= expected.items()


def test_means_count_empty_results_and_leave_out_cases_with_no_relevant_document(project):
    project.cases(
        case("hit"), case("empty"), case("off", None, expectFound=False), case("w", {"z": 0}, expectedKeywords=["text"])
    )
    for case_id, hits in {"hit": "a", "empty": "", "off": "", "w": "x"}.items():
        project.fixture(case_id, *hits)
    project.run("eval").expect(1, "3 of 4")
    assert project.json("reports/latest.json")["metrics"]["nDCG@10"] == 0.5


@pytest.mark.parametrize("scores", [(1, 1, 1), (0.1, 0.5, 0.9)])
def test_the_recorded_order_stands_whatever_the_scores(project, scores):
    hits = [{"docId": doc, "content": "", "score": score} for doc, score in zip("mza", scores, strict=True)]
    project.cases(case("q")).fixture("q", lookupResult={"blocks": hits})
    project.run("eval").expect(0)
    assert project.results()["q"]["docs"] == ["m", "z", "a"]


@pytest.mark.parametrize("size", [2, 3, 7, 30, 300, 20_000])
@pytest.mark.parametrize("shift", [0.0, 0.02, 0.2])
def test_statistics_agree_with_scipy(size, shift):
    chance = random.Random(size)
    before = [chance.random() for _ in range(size)]
    after = [value + (chance.gauss(shift, 0.3) if n % 3 < 2 else 0) for n, value in enumerate(before)]
    ours, theirs = compare_paired("m", before, after), stats.ttest_rel(after, before)
    assert ours.p_value == pytest.approx(max(theirs.pvalue, 1e-300), rel=1e-7)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()), abs=1e-9)
    assert ours.wins == sum(new > old for old, new in zip(before, after, strict=True))
    assert (ours.ties, ours.wins + ours.losses + ours.ties) == (size // 3, size)


def test_statistics_where_the_t_test_is_undefined():
    assert compare_paired("m", [0.5] * 4, [0.5] * 4)[-2:] == ((0, 0), 1)
    assert compare_paired("m", [0] * 8, [1] * 8).p_value == stats.binomtest(8, 8).pvalue
    assert compare_paired("m", [0], [1])[-2:] == (None, None)
