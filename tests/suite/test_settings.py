import json
import re

import pytest

from ragsnap.base.secrets import mask_known
from ragsnap.suite.settings.declarations import DECLARED, Settings
from ragsnap.suite.settings.loading import load_settings, parse_assignments, with_typed
from support import ROOT, blocks, case


def test_the_manual_lists_every_setting():
    listed = re.findall(r"(?m)^\| `([a-z0-9.-]+)` \|", (ROOT / "docs/settings.md").read_text())
    assert set(listed) == set(DECLARED)


def test_the_manual_gives_the_defaults_that_are_plain_values():
    rows = re.findall(
        r"(?m)^\| `([a-z0-9.-]+)` \| (`true`|`false`|[0-9.]+) \|", (ROOT / "docs/settings.md").read_text()
    )
    assert len(rows) > 20
    assert {key: json.loads(text.strip("`")) for key, text in rows} == {key: DECLARED[key].default for key, _ in rows}


def test_every_settings_file_in_the_docs_loads(project):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    samples = [text for page in pages for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)]
    assert len(samples) >= 6
    for text in samples:
        load_settings(project.settings(text))


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("20", 20),
        ("0.5", 0.5),
        ("true", True),
        ("[1, 2]", [1, 2]),
        ('"20"', "20"),
        ("007", "007"),
        ("nan", "nan"),
        ("2026-01-31", "2026-01-31"),
        ("{query}", "{query}"),
        ("1 # and more", "1 # and more"),
    ],
)
def test_a_value_inside_a_table_keeps_its_type(typed, value):
    settings = with_typed(Settings(), parse_assignments([f"lookup.request.a.b={typed}", "lookup.request.c=x"]))
    assert settings.lookup.request == {"a": {"b": value}, "c": "x"}
    assert type(settings.lookup.request["a"]["b"]) is type(value)


def test_a_header_stays_text():
    assert with_typed(Settings(), {"lookup.headers.Version": "1.10"}).lookup.headers == {"Version": "1.10"}


def test_building_settings_changes_no_global():
    with_typed(Settings(), {"lookup.url": "http://ann:n3ver-learned@127.0.0.1/", "lookup.request.a": "1"})
    assert mask_known("n3ver-learned") == "n3ver-learned"
    assert Settings().lookup.request == {}


def test_a_setting_that_does_nothing_for_the_source_is_named_once_and_never_advised(project, serve):
    service = serve(lambda request: blocks("a"))
    project.cases(case("off", None, expectFound=False))
    project.settings(f'[corpus]\nchunk-tokens = 64\n[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    run = project.run("loop").expect(1, "does nothing for an HTTP lookup", "a came first")
    assert run.text.count("corpus.chunk-tokens") == 1
    assert "min-similarity" not in run.text


def test_a_reranker_with_no_model_is_named(project):
    project.cases(case("q")).fixture("q", "a")
    project.settings('[rerank]\nprovider = "http"\ndepth = 5\n')
    project.run("eval").expect(0, "rerank.provider, rerank.depth do nothing without rerank.model")
    assert not project.run("eval", "--set=rerank.model=").err


def test_a_constant_for_a_fusion_that_is_not_chosen_is_named(project):
    project.cases(case("q")).fixture("q", "a")
    project.settings("[retrieval]\nrrf-k = 20\n")
    project.run("eval").expect(0, "retrieval.rrf-k", "retrieval.fusion")
    assert not project.run("eval", "--set=retrieval.fusion=rrf").err


def test_no_two_settings_share_a_place_in_the_lock():
    places = [(each.rule.stage, each.name) for each in DECLARED.values() if each.rule.lock]
    assert len(places) == len(set(places))
    assert {key for each in DECLARED.values() for key in each.rule.goes_with} <= set(DECLARED)
