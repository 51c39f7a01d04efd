import pytest

from support import blocks, case


@pytest.fixture
def replying(project, serve):
    def point(*replies, more=""):
        service = serve(lambda request: replies[int(request.body["query"].split()[1])])
        project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n{more}')
        return project.cases(*map(case, range(len(replies))))

    return point


def trace(project, number=0):
    return project.json(f"fixtures/{number}.json").get("trace")


@pytest.mark.parametrize(
    "stages",
    [
        {"vector": ["7", "7", "a", "c"], "rerank": ["7"], "skipped": None},
        {"vector": [7, {"docId": 7}, {"docId": "a"}, "c"], "rerank": [{"docId": "7", "score": 1}]},
        [{"vector": ["7", "7", "a", "c"]}, {"rerank": ["7"]}],
    ],
)
def test_stages_become_the_trace(replying, stages):
    project = replying(blocks("7") | {"debug": {"steps": stages}}, more='stages = "debug.steps"')
    project.run("snapshot").expect(0)
    assert trace(project) == {"depth": 4, "legs": ["vector"], "docs": {"a": {"ranks": {"vector": 2, "rerank": None}}}}
    project.run("snapshot").expect(0, "1 unchanged")


@pytest.mark.parametrize(
    ("stages", "legs"),
    [
        ({"first": "ab", "second": "ba"}, ["first"]),
        ({"first": "ab", "graph": "ac", "mixed": "acb"}, ["first", "graph"]),
        ({"first": "ab", "BM25": "b", "mixed": "ab"}, ["first", "BM25"]),
        ({"first": "ab", "keyword_filter": "a"}, ["first"]),
        ({"first": "ab", "fusion": "acb"}, ["first"]),
    ],
)
def test_which_stages_are_legs(replying, stages, legs):
    project = replying(blocks("a") | {"stages": {name: list(docs) for name, docs in stages.items()}})
    project.run("snapshot").expect(0)
    assert trace(project)["legs"] == legs


def test_a_stage_that_searches_for_one_query_is_a_leg_for_all(replying):
    project = replying(*(blocks("a") | {"stages": {"first": ["a"], "web": web}} for web in ([], ["z"])))
    project.run("snapshot").expect(0)
    assert trace(project, 0)["legs"] == trace(project, 1)["legs"] == ["first", "web"]


@pytest.mark.parametrize(
    ("stages", "warns"),
    [({"embed": 12.5}, False), (["embed", "search"], False), (3, False), ({"vector": [{"ms": 3}]}, True)],
)
def test_something_else_under_that_name_stops_a_snapshot_only_where_the_path_is_set(replying, stages, warns):
    project = replying(blocks("a") | {"stages": stages})
    assert ("left out" in project.run("loop").expect(0).err) == warns
    assert trace(project) is None
    assert project.run("snapshot", "--set=lookup.stages=").expect(0).err == ""
    project.run("snapshot", "--set=lookup.stages=stages").expect(2, "case 0", "lookup.stages", "must lead to")


def test_a_path_that_is_set_must_match_unless_nothing_was_found(replying):
    replying(blocks(), more='stages = "steps"').run("snapshot").expect(0)
    replying(blocks("a"), more='stages = "steps"').run("snapshot").expect(2, "matches nothing")


def test_stages_with_other_ids_than_the_result_give_no_false_cause(replying):
    project = replying(blocks("b") | {"stages": {"vector": ["a#1", "b#1"]}})
    project.run("snapshot").expect(0, "no stage has any document of the result", '"a#1"')
    assert trace(project) is None
