import json
import unicodedata

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.base import limits
from ragsnap.base.schema import load_schema
from ragsnap.suite.recording.fixture_names import fixture_names
from support import blocks, case


@pytest.mark.parametrize(
    ("entry", "hits", "reason"),
    [
        (case("q", "ab"), ["x", "b"], None),
        (case("q", "ab", match="all"), ["x", "b"], "a is not in the top 10"),
        (case("q", maxRank=2), ["x", "x", "x", "a"], None),
        (case("q", maxRank=2), ["x", "y", "a"], "a is not in the top 2"),
        (case("q", {"a": 0, "b": 2}), ["a"], "b is not in the top 10"),
        (case("q", expectedKeywords=["ＳＴＲＡＳＳＥ  eins"]), [("a", "die Straße\n eins")], None),
        (case("q", expectedKeywords=["key"]), [("x", "key"), ("a", "no")], '"key" is not in the top 10'),
        (case("q", expectedKeywords=["key"], maxRank=1), [("a", "no"), "x", ("a", "key")], None),
        (case("q", expectedKeywords=["one two"]), [("a", "one"), ("a", "two")], '"one two"'),
        (case("q", None, expectedKeywords=["key"], maxRank=1), ["x", ("y", "key")], '"key" is not in the top 1'),
        (case("q", None, expectFound=False), [], None),
        (case("q", None, expectFound=False), ["x"], "expected nothing, and got 1 passage"),
    ],
)
def test_checks(project, entry, hits, reason):
    project.cases(entry).fixture("q", *hits)
    project.run("eval").expect(*((1, "FAIL", reason) if reason else (0, "PASS")))
    jsonschema.validate(project.json("reports/latest.json"), load_schema("report"))


def test_a_lookup_cannot_hide_its_blocks_behind_found_false(project):
    project.cases(case("q", None, expectFound=False)).fixture("q", lookupResult=blocks("x") | {"found": False})
    project.run("eval").expect(1)


def test_known_failures_pass_unless_strict(project):
    project.cases(case("q")).fixture("q", "x")
    project.run("baseline-update").expect(0)
    project.run("eval").expect(0, "1 known failure")
    project.run("eval", "--strict").expect(1)


def test_tags_and_shares(project):
    project.cases(case("p", tags=["t"]), case("q", tags=["t"]), case("off", None, expectFound=False))
    for case_id, hits in {"p": "axy", "q": "z", "off": "x"}.items():
        project.fixture(case_id, *hits)
    project.run("eval", "--verbose").expect(1, "returned something: 1 of 1", "Unjudged hits in the top 10: 3 of 4")
    assert project.json("reports/latest.json")["tags"]["t"]["metrics"]["nDCG@10"] == 0.5
    assert str(project.root) not in project.text("reports/latest.json")


def test_every_culprit_is_named_at_once(project):
    project.cases(
        *map(case, ["ok", "ok2", "gone", "reworded", "mode", "scoped", "copy", "torn"]), case("own", kbScope="s")
    )
    for case_id in ("ok", "ok2", "orphan", "own"):
        project.fixture(case_id, "a")
    project.fixture("reworded", "a", query="an older wording")
    project.fixture("mode", "a", searchMode="dense")
    project.fixture("scoped", "a", kbScope="ops")
    project.fixture("copy", "a", caseId="ok")
    project.write("fixtures/torn.json", '{"caseId": ')
    phrases = [
        "gone.json: missing",
        "an older wording",
        "dense: mode",
        "ops: scoped",
        "orphan.json: belongs to no case",
    ]
    phrases += ["another case", "another scope", "torn.json, line 1", "ragsnap snapshot"]
    for verb in ("eval", "diff", "baseline-update"):
        project.run(verb).expect(2, *phrases)
    assert project.stored("reports/latest.*", "reports/baseline.*") == {}


def test_an_explicit_mode_or_scope_is_an_assertion(project):
    project.cases(case("q")).fixture("q", "a", kbScope="ops")
    project.settings('[retrieval]\nsearch.mode = "dense"\n')
    project.run("eval").expect(0)
    project.run("eval", "--search-mode=hybrid", "--kb-scope=ops").expect(0)
    project.run("eval", "--search-mode=dense").expect(2, 'recorded with SEARCH_MODE="hybrid"')
    project.run("eval", "--kb-scope=").expect(2, 'KB_SCOPE="ops"')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_as_powershell_and_jackson_write_them(project, encoding):
    project.cases(case("q", "é"), case("off", None, expectFound=False)).settings("[gate]\nmax-drop = 0\n")
    project.fixture("q", "é", kbScope=None, retrievedAt="2026-01-31T09:30:00.123456789+08:00", trace="theirs", more=1)
    project.fixture("off", lookupResult={"found": False, "blocks": None}, retrievedAt="2026-01-31T09:30:00.000+0000")
    for name, data in project.stored("**/*.*").items():
        text = data.decode().replace("\\u00e9", "é")
        project.write(name, text.replace("\n", "\r\n").encode(encoding))
    project.run("eval").expect(0, "2 of 2")


def test_paths_into_another_shape(project):
    project.cases(case("q", expectedKeywords=["key"]))
    project.fixture("q", lookupResult={"data": {"hits": [{"meta": {"file.name": "a"}, "parts": ["key"]}]}})
    project.run("eval").expect(2, 'lookup.blocks = "blocks" matches nothing', "keys there are: data")
    project.settings('[lookup]\nblocks = "data.hits"\ndoc-id = "meta.id"\ncontent = "parts.0"\n')
    project.run("eval").expect(2, "lookup.doc-id", "block 1", "file.name")
    project.run("eval", "--set=lookup.doc-id=meta.file.name").expect(0)


@pytest.mark.parametrize(
    ("golden", "phrases"),
    [
        ('{"cases": [\n {"caseId": "q",}\n]}', ["line 2, column 17", "a comma stands before"]),
        ('{"cases": [\n<<<<<<< ours\n]}', ["line 2", "merge conflict"]),
        ('{"cases": [{"maxRank": 1, "maxRank": 9}]}', ["line 1, column 13", '"maxRank" stands twice']),
        ('{"cases": [{"maxRank": NaN}]}', ["NaN"]),
        ("", ["it is empty"]),
        ("[" * 100_000, ["nested deeper"]),
        (b'{"cases": "\xff"}', ["line 1", "not UTF-8"]),
        ({"schemaVersion": 2, "shape": "new"}, ["Upgrade ragsnap"]),
        ({"cases": []}, ["the list is empty"]),
        ({"cases": [case("q", expectedDoc=[])]}, ["cases[0] (case q)", "Did you mean `expectedDocs`?"]),
        ({"cases": [case("q", maxRank=0), case("r", match="most")]}, ["at least 1", '"any" or "all"']),
        ({"cases": [case(7), case("7")]}, ["same caseId as cases[0]"]),
        ({"cases": [case("q", None)]}, ["expects nothing"]),
        ({"cases": [case("q", {"a": 0})]}, ["expects nothing"]),
        ({"cases": [case("q", expectFound=False)]}, ["also expects"]),
        ({"cases": [case("q", expectedKeywords=[" "])]}, ["expectedKeywords[0]"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_golden_set_is_explained(project, golden, phrases):
    project.write("cases/golden.json", golden)
    project.run("eval").expect(2, "golden.json", *phrases)


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"retrievedAt": "yesterday"}, "retrievedAt: must be an RFC 3339 time"),
        ({"schemaVersion": 2}, "Upgrade ragsnap"),
        ({"lookupResult": {"found": True}}, "matches nothing"),
        ({"lookupResult": {"blocks": None}}, "must lead to a list"),
        ({"lookupResult": {"blocks": [{"docId": True, "content": ""}]}}, "text or a whole number"),
        ({"lookupResult": {"blocks": ["a"]}}, "block 1"),
        ({"score": float("inf")}, "Infinity"),
        ({"deep": json.loads("[" * 101 + "]" * 101)}, "limit of 100 levels"),
        ({"lookupResult": {"blocks": [0] * (limits.BLOCKS + 1)}}, "limit of 100,000 blocks"),
        ({"padding": " " * limits.FIXTURE_BYTES}, "limit of 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_fixture_is_explained(project, fields, phrase):
    project.cases(case("q")).fixture("q", "a", **fields)
    project.run("eval").expect(2, "q.json", phrase)


def test_too_many_cases_are_refused(project):
    project.write("cases/golden.json", '{"cases": [0' + ",0" * limits.CASES + "]}")
    project.run("eval").expect(2, "limit of 1,000,000 cases")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[retrieval]\ntopk = 3", "Did you mean `retrieval.top-k`?"),
        ("max_drop = 1", "Did you mean `gate.max-drop`?"),
        ('[retrieval]\ntop-k = "3"', "a whole number"),
        ("[gate]\nmax-drop = nan", "from 0 to 1"),
        ('[gate]\nmetric = "MRR@10"', "Did you mean `RR`?"),
        ('[milvus]\ntoken = "s3cret"', "RAGSNAP_MILVUS_TOKEN"),
        ("[gate\n", "line 1"),
    ],
)
def test_a_bad_setting_is_explained(project, text, phrase):
    project.cases(case("q")).settings(text)
    assert "s3cret" not in project.run("eval").expect(2, phrase).text


def test_the_mode_of_a_vector_store_is_an_unknown_key_that_names_the_right_one(project):
    project.cases(case("q")).fixture("q", "a")
    project.settings('[retrieval]\nvector-store.mode = "sdk"\n')
    project.run("eval").expect(2, "retrieval.vector-store.mode", "retrieval.search.mode")


@given(
    st.sets(st.text("aAéÉe\u0301./\\:%41 中*", min_size=1) | st.sampled_from(["CON", "nul.txt", "x" * 300, "X" * 300]))
)
def test_fixture_names_are_safe_and_never_collide(ids):
    names = fixture_names(list(ids))
    assert len({unicodedata.normalize("NFD", name).casefold() for name in names}) == len(ids)
    for name in names:
        assert not set(name) & set("/\\:* ")
        assert len(name.encode()) < 255
        assert name.split(".")[0].lower() not in ("", "con", "nul")


def test_plain_ids_keep_their_names():
    assert fixture_names(["PLAIN-2", "磁盘", "a/b"]) == ["PLAIN-2.json", "磁盘.json", "a%2Fb.json"]
