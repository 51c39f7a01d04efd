import re
import tomllib

import pytest

from ragsnap.engine.store.connection import connect
from ragsnap.suite.suite import open_suite
from support import HANDBOOK_CASES, blocks, case

QUERIES = [HANDBOOK_CASES[0] | {"caseId": n, "query": f"disk full, volume {n} has no space"} for n in range(12)]
OFF_TOPIC = [
    {"caseId": f"off-{n}", "query": query, "expectFound": False}
    for n, query in enumerate(["who painted the Mona Lisa", "a recipe for pizza dough", "how far away is Saturn"])
]


def advice(run):
    return tomllib.loads(run.out[re.search(r"(?m)^\[", run.out).start() :])


@pytest.fixture
def own(project, serve):
    """A service that finds the answer only with a boost of 2, and then only for the first `helped` queries."""

    def answer(request):
        helps = request.body.get("boost") == 2 and int(request.body["q"].split()[1]) < service.helped
        return blocks("a", "b") if helps else blocks("b", "a")

    service = serve(answer)
    service.helped = 12
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\nrequest = {{ q = "{{query}}" }}\n')
    project.cases(*(case(n) for n in range(12)))
    return service


def test_a_request_entry_is_swept_with_its_types_kept(project, own):
    run = project.run("tune", "--make-try=lookup.request.boost=1,2,\"2\" lookup.request.on=true,[1,2],'a,b'")
    run.expect(0, "Reliable gain", "10 settings tried on 12 cases")
    assert {repr(request.body.get("boost")) for request in own.requests} == {"None", "1", "2", "'2'"}
    assert {repr(request.body.get("on")) for request in own.requests} == {"None", "True", "[1, 2]", "'a,b'"}
    assert len(own.requests) == 10 * 12
    assert advice(run) == {"lookup": {"request": {"boost": 2, "on": True}}}
    assert project.json("reports/tune.json")["settings"] == {"lookup.request.boost": 2, "lookup.request.on": True}


def test_a_functions_options_are_swept(project):
    project.write(
        "tuned_lookup.py",
        "def find(query, flip=False):\n    ids = 'ab' if flip is True else 'ba'\n"
        "    return [{'docId': each, 'content': ''} for each in ids]\n",
    )
    project.settings('[lookup]\nsource = "python"\nfunction = "tuned_lookup:find"\n')
    run = project.cases(*(case(n) for n in range(12))).run("tune", "--try=lookup.options.flip=false,true")
    assert advice(run.expect(0, "Reliable gain")) == {"lookup": {"options": {"flip": True}}}


@pytest.mark.parametrize(
    ("helped", "reason"),
    [(0, "Nothing that was tried scores higher"), (1, "is gone on the others"), (5, "only 5 cases changed")],
)
def test_it_says_why_it_keeps_the_settings(project, own, helped, reason):
    own.helped = helped
    project.run("tune", "--try=lookup.request.boost=2").expect(0, "Keep the current settings", reason)
    assert project.json("reports/tune.json")["advised"] == {}


def test_extracted_and_unlabelled_cases_choose_nothing(project, own):
    drafts = [case(n, origin="extracted") for n in range(12)]
    people = [case(n, origin="generated") if n % 2 else case(n) for n in range(12, 24)]
    project.cases(*drafts, *people, case(99, (), unlabelled=True))
    run = project.run("tune", "--try=lookup.request.boost=2")
    run.expect(0, "No reliable gain", "Left out 12 extracted cases", "Left out 1 unlabelled case", "on 12 cases")
    project.cases(*drafts).run("tune", "--try=lookup.request.boost=2").expect(2, "Too few cases", "12 extracted")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Name what to try"),
        (["--try=lookup.request.boost"], "names no values"),
        (["--try=retrieval.top-k=5,many"], "retrieval.top-k must be"),
        (["--try=retrieval.topk=5"], "Did you mean `retrieval.top-k`"),
        (["--try=corpus.chunk-tokens=64,128"], "corpus.chunk-tokens cannot change the results of an HTTP lookup"),
        (["--try=retrieval.top-k=5,20"], "retrieval.top-k cannot change"),
        (["--try=gate.metric=RR@10,P@10"], "gate.metric cannot change"),
        ([f"--try=lookup.request.{name}=1,2,3,4" for name in "abcd"], "256 combinations"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_lookup(project, own, flags, message):
    project.run("tune", *flags).expect(2, message)
    assert not own.requests


def test_each_index_is_built_once_and_announced_first(handbook, empty_cache):
    handbook.cases(*QUERIES).run("snapshot").expect(0)
    before = handbook.stored()
    flags = ["--try=retrieval.top-k=5,10", "--try=corpus.chunking=none,sections", "--try=corpus.stemming=false,true"]
    run = handbook.run("tune", *flags).expect(0)
    # Only ops/disk.md has two sections, so only its whole text is new.
    assert run.out.startswith("3 indexes to build, with 16 chunks in all. 1 must be embedded")
    assert re.findall(r"Seeded .*\((\d+) embedded", run.out) == ["1", "0", "0"]
    assert len(handbook.json("reports/tune.json")["leaders"]) == 8
    assert handbook.stored() == before
    handbook.run("seed").expect(0, "Nothing to seed")
    with connect(open_suite(handbook.root, {})) as milvus:
        assert milvus.call("list_collections") == ["ragsnap"]


def test_a_setup_that_cannot_work_fails_before_anything_is_built(handbook):
    run = handbook.cases(*QUERIES).run("tune", "--try=corpus.chunk-tokens=64,9000").expect(2, "the model reads")
    assert "Seeded" not in run.out


@pytest.mark.parametrize("mode", ["hybrid", "dense"])
@pytest.mark.parametrize("floor", ["off", "0.95"])
def test_the_chosen_floor_passes_every_case(handbook, mode, floor):
    handbook.cases(*QUERIES, *OFF_TOPIC)
    flags = [f"--search-mode={mode}", f"--set=retrieval.min-similarity={floor}"]
    run = handbook.run("tune", *flags).expect(0, "silences 3 of 3 off-topic cases and no other case")
    chosen = f"--set=retrieval.min-similarity={advice(run)['retrieval']['min-similarity']}"
    handbook.run("snapshot", flags[0], chosen).expect(0)
    handbook.run("eval", chosen).expect(0)
    assert "ragsnap.toml" not in handbook.run("tune", flags[0], chosen).expect(0, "No floor that spares").out


def test_no_floor_is_advised_that_would_empty_a_real_case(handbook):
    handbook.cases(
        *QUERIES,
        {"caseId": "off", "query": "the disk is out of space", "expectFound": False},
        case("faint", ["ops/tls.md"], query="lapsed"),
    )
    run = handbook.run("tune").expect(0, "No floor silences an off-topic case", "faint must be answered")
    assert "min-similarity" not in run.out


def test_the_table_starts_with_the_current_settings_and_is_short(project, own):
    out = project.run("tune", f"--try=lookup.request.boost={','.join(map(str, range(14)))}").expect(0).out
    rows = out.split("\n\n")[1].splitlines()
    assert [row.split(None, 1) for row in rows[1:3]] == [
        ["0.6309", "the current settings"],
        ["1.0000", "lookup.request.boost=2"],
    ]
    assert rows[-1] == "  and 2 more in reports/tune.json"


def test_a_sweep_can_stay_dense(handbook):
    flags = ["--search-mode=dense", "--try=retrieval.search.mode=dense", "--try=retrieval.top-k=1,5"]
    run = handbook.cases(*QUERIES).run("tune", *flags).expect(0, "3 settings tried")
    assert "fusion" not in run.out
