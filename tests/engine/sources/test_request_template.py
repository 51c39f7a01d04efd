import json
from urllib.parse import parse_qs, urlsplit

import pytest

from support import blocks, case

HISTORY = [{"role": "user", "text": "{query} 中"}]


@pytest.fixture
def asking(project, serve):
    def point(request, *cases, more=""):
        project.service = serve(lambda request: blocks("a"))
        head = f'[remote]\nconcurrency = 1\n[lookup]\nsource = "http"\nurl = "{project.service.url}"\n{more}\n'
        project.settings(head + (f'[lookup.request]\nq = "{{query}}"\n{request}' if request is not None else ""))
        return project.cases(*(cases or [case("q")]))

    return point


def bodies(project):
    return [request.body for request in project.service.requests]


def test_params_keep_their_type_and_are_left_out_where_a_case_has_none(asking):
    request = 'chat.history = "{params.history}"\nfilter = "id == {params.user.id}"\nfull = "{params.hint}{query}"'
    project = asking(request, case("p"), case("q", params={"history": HISTORY, "user": {"id": 7}, "hint": "x: "}))
    project.run("loop").expect(0, "2 of 2")
    assert bodies(project) == [
        {"q": "query p", "full": "query p"},
        {"q": "query q", "chat": {"history": HISTORY}, "filter": "id == 7", "full": "x: query q"},
    ]


def test_a_history_goes_into_a_query_string_as_json(asking):
    project = asking('history = "{params.history}"', case("q", params={"history": HISTORY}), more='method = "GET"')
    project.run("snapshot").expect(0)
    assert json.loads(*parse_qs(urlsplit(project.service.requests[0].path).query)["history"]) == HISTORY


@pytest.mark.parametrize(
    ("template", "params", "phrase"),
    [
        (None, {"user": "ann"}, 'no place for "{params.user}"'),
        ('u = "{params.user}"', {"user": "ann", "plan": "pro"}, 'no place for "{params.plan}"'),
        ('u = "{params.user.id}"', {"user": {"id": 1, "role": "admin"}}, 'no place for "{params.user.role}"'),
        ('"{params.user}" = 1', {"user": "ann"}, 'no place for "{params.user}"'),
        ('f = "{params.user} and {params.plan}"', {"user": "ann"}, "would lose {params.user}"),
    ],
)
def test_a_param_that_would_not_be_sent_is_refused_before_any_call(asking, template, params, phrase):
    project = asking(template, case("p"), case("q", params=params))
    project.run("snapshot").expect(2, phrase, "ase q")
    assert bodies(project) == []


def test_an_entry_on_the_command_line_adds_to_the_default_request(asking):
    project = asking(None)
    project.run("compare", "--set=lookup.request.rerank=true").expect(0)
    default = {"query": "query q", "searchMode": "hybrid", "topK": 10}
    # Each side is asked twice, to see whether the service is noisy.
    assert bodies(project) == [default] * 2 + [default | {"rerank": True}] * 2


def test_the_token_can_go_into_the_request(asking, monkeypatch):
    project = asking('apiKey = "{token}"')
    project.run("snapshot").expect(2, "RAGSNAP_LOOKUP_TOKEN")
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "tok-5f2b9c1e")
    project.run("snapshot").expect(0)
    assert bodies(project) == [{"q": "query q", "apiKey": "tok-5f2b9c1e"}]


def test_a_service_that_is_never_told_the_mode(asking):
    project = asking("")
    project.run("snapshot").expect(0, "{searchMode}", "only a label")
    project.run("compare").expect(2)
    project.run("snapshot", "--set=retrieval.top-k=3").expect(0, "retrieval.top-k does nothing")
