"""lookup.repeats, lookup.version and --resume. benchmarks/noise_rates.py measures the error rates."""

import json
import random
from collections import Counter

import pytest

from ragsnap.gate.noise import shift
from support import Project, blocks, case

IDS = [f"c{number}" for number in range(20)]


class Noisy(Project):
    """Each query has a seeded stream of its own, so the order in which calls arrive does not matter."""

    def __init__(self, root, serve):
        super().__init__(root)
        self.miss, self.jitter, self.version, self.down = Counter(), True, "v1", ()
        self.chances = {name: random.Random(name) for name in IDS}
        self.service = serve(self.search)
        self.configure("repeats = 8\n").cases(*(case(name, [name], query=name) for name in IDS))

    def configure(self, more):
        self.settings(f'[remote]\nretries = 0\n[lookup]\nsource = "http"\nurl = "{self.service.url}"\n{more}')
        return self

    def search(self, request):
        name = request.body["query"]
        if name in self.down:
            return 500, {"message": "broken"}
        chance = self.chances[name]
        others = chance.sample("pqrstu", 4) if self.jitter else "pqrs"
        hits = others if chance.random() < self.miss[name] else [name, *others]
        return blocks(*hits) | {"index": {"version": self.version}, "searchMode": "hybrid"}

    def missing(self, share):
        self.miss = Counter(dict.fromkeys(IDS, share))
        return self

    def accepted(self):
        self.run("snapshot").expect(0)
        self.run("baseline-update").expect(0)
        return self

    def calls(self, *command, code=0):
        self.service.requests.clear()
        self.last = self.run(*command).expect(code)
        return Counter(request.body["query"] for request in self.service.requests)

    def named(self, key):
        return [each["caseId"] for each in self.json("reports/diff.json")[key]]


@pytest.fixture
def noisy(tmp_path, serve):
    return Noisy(tmp_path / "suite", serve)


@pytest.fixture
def quiet(noisy):
    noisy.jitter = False
    return noisy


def test_noise_alone_changes_no_file(noisy):
    before = noisy.missing(0.2).accepted().stored()
    for _ in range(3):
        assert max(noisy.calls("loop").values()) <= 8
        noisy.run("snapshot", "--check").expect(0)
    assert noisy.stored() == before
    assert len(noisy.named("flaky")) > 10


def test_a_case_that_fails_every_try_is_red_until_it_is_mended(noisy):
    noisy.missing(0.2).accepted().miss["c3"] = 1
    assert noisy.calls("loop", code=1)["c3"] == 8
    assert noisy.named("newlyFailing") == ["c3"]
    assert "c3" not in noisy.named("flaky")
    assert "noisier" not in noisy.last.text
    noisy.missing(0.2).run("loop").expect(0)


def test_a_mended_case_is_not_left_failing_by_two_unlucky_tries(noisy):
    search = noisy.missing(0.2).accepted().search
    noisy.miss["c3"] = 1
    noisy.run("loop").expect(1)
    misses = [1, 1, 0, 1, 0, 1, 0, 0]

    def unlucky(request):
        if request.body["query"] == "c3":
            noisy.miss["c3"] = misses.pop(0)
        return search(request)

    noisy.service.answer = unlucky
    noisy.run("loop").expect(0)


def test_a_noisier_pipeline_is_red_though_every_fixture_passes(noisy):
    noisy.missing(0.1).accepted().missing(0.45)
    noisy.run("snapshot", "--check").expect(2, "noisier")
    noisy.run("snapshot").expect(0)
    for verb in ("eval", "diff"):
        noisy.run(verb).expect(1, "noisier")
    assert noisy.named("newlyFailing") == []
    noisy.missing(0.1).run("loop").expect(0)


def test_tries_that_pass_at_a_lower_rank_count_too(quiet):
    search = quiet.accepted().search
    calls = Counter()

    def every_other_one_lower(request):
        calls[request.body["query"]] += 1
        reply = search(request)
        return reply | {"blocks": reply["blocks"][:: 1 if calls[request.body["query"]] % 2 else -1]}

    quiet.service.answer = every_other_one_lower
    quiet.run("loop").expect(1, "noisier", "nDCG@10")


def test_a_run_of_second_places_is_luck_only_where_that_was_common(quiet):
    calls, second = Counter(), {"c1": 2}

    def every_nth_second(request):
        name = request.body["query"]
        calls[name] += 1
        is_second = name in second and calls[name] % second[name] == 0
        return blocks(*(["p", name] if is_second else [name, "p"]))

    quiet.service.answer = every_nth_second
    quiet.accepted()
    second.update(c1=1, c2=1)
    quiet.run("loop").expect(1)
    assert quiet.named("moved") == ["c2"]


def test_one_flaky_case_is_named_and_is_not_red(quiet):
    quiet.accepted().miss["c5"] = 0.5
    quiet.chances["c5"] = random.Random(1)  # Its first try misses.
    quiet.run("loop").expect(0, "c5")
    assert quiet.named("flaky") == ["c5"]
    quiet.missing(0).write("rank.txt", "mended")
    quiet.configure('repeats = 8\nwatch = ["rank.txt"]\n').run("loop").expect(0)
    assert quiet.named("flaky") == []


def test_a_quiet_pipeline_is_asked_twice_even_where_it_fails(quiet):
    quiet.miss["c1"] = 1
    quiet.accepted().miss["c2"] = 1
    quiet.run("loop").expect(1)
    assert set(quiet.calls("loop", code=1).values()) == {2}


def test_noise_does_not_keep_text_that_has_changed(noisy):
    search = noisy.accepted().search
    noisy.service.answer = lambda request: json.loads(json.dumps(search(request)).replace("text of c4", "reworded"))
    noisy.run("snapshot", "--check").expect(2, "1 committed fixture", "c4")
    noisy.run("snapshot").expect(0)
    assert noisy.blocks("c4")[0]["content"] == "reworded"


def test_more_tries_need_a_note_however_they_are_set(quiet):
    quiet.configure("").accepted().run("snapshot", "--set=lookup.repeats=8").expect(0)
    quiet.run("diff").expect(1, "lookup.repeats")
    quiet.run("baseline-update").expect(1)


def test_without_repeats_noise_is_pointed_out_and_a_real_change_is_not(quiet):
    quiet.configure("").accepted().miss["c1"] = 1
    assert quiet.calls("snapshot") == Counter([*IDS, "c1"])
    assert "lookup.repeats" not in quiet.last.text
    quiet.jitter = True
    quiet.run("snapshot", "--check").expect(2, "lookup.repeats")
    quiet.run("snapshot").expect(0, "lookup.repeats")


def test_shift_compares_each_case_with_itself():
    assert shift([([0, 0], [1, 1]), ([5, 7], [6, 8])]) == pytest.approx((3, 4, 2**0.5))
    assert not shift([([0], [1])] * 4).is_real


def test_a_new_index_is_named_first_and_rewrites_only_what_it_changed(quiet):
    quiet.write("rank.txt", "one")
    before = quiet.configure('version = "index.version"\nwatch = ["rank.txt"]\n').accepted().stored("fixtures/*.json")
    quiet.write("rank.txt", "two")
    quiet.version, quiet.miss["c1"] = "v2", 1
    quiet.run("loop").expect(1)
    first, second = quiet.json("reports/diff.json")["differences"]
    assert "v1" in first and "v2" in first and "rank.txt" in second
    assert [name for name, data in quiet.stored("fixtures/*.json").items() if before[name] != data] == [
        "fixtures/c1.json"
    ]
    quiet.configure('version = "index.build"\n').run("snapshot").expect(2, "lookup.version", "version")


def test_an_index_that_changes_in_mid_recording_is_refused(quiet):
    quiet.configure('version = "index.version"\nrepeats = 2\n')
    quiet.service.answer = lambda request: (
        quiet.search(request) | {"index": {"version": len(quiet.service.requests) > 25}}
    )
    assert "--resume" not in quiet.run("snapshot").expect(2, "lookup.version").text
    assert quiet.stored() == {}


def test_an_edit_that_moves_nothing_asks_whether_the_index_was_rebuilt(quiet):
    quiet.configure("").corpus({"a.md": "One."})
    assert quiet.run("snapshot").err == quiet.run("snapshot").err == ""
    quiet.corpus({"a.md": "Two."}).run("snapshot").expect(0, "rebuilt", "lookup.ingest")
    quiet.miss["c1"] = 1
    assert quiet.corpus({"a.md": "Three."}).run("snapshot").err == ""


def test_a_recording_goes_on_where_it_failed(quiet, monkeypatch):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "secret-12345")
    quiet.configure("").down, quiet.version = ["c12"], "echo of secret-12345"
    answered = quiet.calls("snapshot", "--set=remote.concurrency=1", code=3) - Counter(["c12"])
    quiet.last.expect(3, "case c12", "12 replies", "--resume")
    assert quiet.stored() == {}
    assert "secret-12345" not in quiet.text(".ragsnap/replies.jsonl")
    quiet.write(".ragsnap/replies.jsonl", quiet.text(".ragsnap/replies.jsonl") + '\n["c12", "cut sho')
    quiet.down = ()
    assert answered + quiet.calls("snapshot", "--resume") == Counter(IDS)
    quiet.last.expect(0, "8 calls", "median", "95th percentile")
    quiet.run("snapshot", "--check").expect(0)
    assert quiet.calls("snapshot", "--resume") == Counter(IDS)


@pytest.mark.parametrize("changed", ["top-k", "rank.txt", "c0", "scope", "v2"])
def test_resume_refuses_other_inputs(quiet, changed):
    quiet.write("rank.txt", "one")
    quiet.configure('watch = ["rank.txt"]\nversion = "index.version"\n').down = ["c12"]
    quiet.run("snapshot", "--set=remote.concurrency=1").expect(3)
    quiet.down, quiet.version = (), "v2" if changed == "v2" else "v1"
    quiet.write("rank.txt", "two" if changed == "rank.txt" else "one")
    if changed == "c0":
        quiet.cases(*(case(name, [name], query="c1" if name == "c0" else name) for name in IDS))
    flags = {"top-k": ["--set=retrieval.top-k=3"], "scope": ["--kb-scope=ops"]}.get(changed, [])
    quiet.run("snapshot", "--resume", *flags).expect(2, changed)
    assert quiet.stored() == {}
