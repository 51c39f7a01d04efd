import base64
import re
import socket
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support import ROOT, blocks, case

TOKEN = "tok-5f2b9c1e"


def pointed(project, service, more="", url=None):
    project.settings(f'[remote]\nretries = 0\n[lookup]\nsource = "http"\nurl = "{url or service.url}"\n{more}')
    return project.cases(case("p"), case("q", kbScope="ops"))


def test_the_default_request_and_a_whole_reply(project, serve, monkeypatch):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", TOKEN)
    reply = blocks("a") | {"searchMode": "DENSE", "debug": {"shards": [1, 2]}}
    service = serve(lambda request: reply)
    assert "eed" not in pointed(project, service).run("loop", "--search-mode=dense").expect(0, "2 of 2").text
    assert sorted((request.body for request in service.requests), key=len) == [
        {"query": "query p", "searchMode": "dense", "topK": 10},
        {"query": "query q", "searchMode": "dense", "topK": 10, "kbScope": "ops"},
    ]
    assert service.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert project.json("fixtures/p.json")["lookupResult"] == reply
    assert not (project.root / ".ragsnap").exists()


def test_the_java_service_of_the_docs(project, serve, monkeypatch):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", TOKEN)
    hits = [{"source": {"documentId": 7}, "snippet": "some text"}]
    service = serve(
        lambda r: {"traceId": str(time.time()), "data": {"strategy": r.body["options"]["strategy"], "hits": hits}}
    )
    [settings] = [
        text
        for text in re.findall(r"```toml\n(.*?)```", (ROOT / "docs/sources.md").read_text(), re.S)
        if "strategy" in text
    ]
    project.settings(settings.replace("https://kb.example.com", service.url))
    project.cases(case("q", [7], expectedKeywords=["some text"])).run("loop").expect(0, "1 of 1")
    assert service.requests[0].body == {"question": "query q", "options": {"limit": 10, "strategy": "HYBRID"}}
    assert service.requests[0].headers["X-Api-Key"] == TOKEN
    assert "Authorization" not in service.requests[0].headers
    project.run("snapshot").expect(0, "1 unchanged")
    project.run("snapshot", "--search-mode=dense", "--kb-scope=a {query}").expect(0)
    assert service.requests[-1].body["filter"] == {"tenant": "a {query}"}
    service.answer = lambda request: {"data": {"strategy": "VECTOR", "hits": hits}}
    project.run("snapshot").expect(2, "hybrid search was asked for", "VECTOR")
    service.answer = lambda request: {"data": {"hits": hits}}
    project.run("snapshot").expect(2, "lookup.search-mode", "keys there are: hits")


def test_get_with_a_list_for_a_reply(project, serve):
    service = serve(lambda request: blocks("a")["blocks"])
    pointed(project, service, 'method = "GET"\nblocks = ""\n[lookup.request]\nq = "{query}"\nexact = true\n')
    project.run("snapshot").expect(2, "no place for", "kbScope")
    project.cases(case("a/b", query="a&b=c 中")).run("loop").expect(0)
    assert parse_qs(urlsplit(service.requests[0].path).query) == {"q": ["a&b=c 中"], "exact": ["true"]}
    project.run("snapshot", "--search-mode=dense").expect(2, "no place for", "searchMode")
    project.settings(project.text("ragsnap.toml").replace("[remote]", '[retrieval]\nsearch.mode = "dense"\n[remote]'))
    project.run("loop").expect(0, "(dense)")


@pytest.mark.parametrize(
    ("reply", "phrases"),
    [
        ({"results": [], "took": 3}, ["matches nothing", "results, took"]),
        ([{"docId": "a"}], ["is a list", 'lookup.blocks = ""']),
        ((401, {"message": "key expired"}), ["HTTP 401", "key expired", "RAGSNAP_LOOKUP_TOKEN"]),
        ((400, b"topK too big"), ["HTTP 400", "topK too big"]),
        ((302, b"", {"Location": "/login"}), ["redirects to /login"]),
        (b"<html>Sign in</html>", ["not valid JSON", "Sign in"]),
        (b'{"blocks": [], "score": NaN}', ["NaN"]),
        (b"[" * 5000 + b"]" * 5000, ["nested deeper"]),
        (b" " * 1_100_000, ["larger than 1 MiB", "remote.max-reply-mb"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_reply_is_an_error_and_is_not_retried(project, serve, reply, phrases):
    service = serve(lambda request: reply)
    pointed(project, service).cases(case("q"))
    project.run("loop", "--allow-blocked", "--set=remote.retries=3", "--set=remote.max-reply-mb=1").expect(2, *phrases)
    assert len(service.requests) == 1
    assert project.stored("fixtures/*", "reports/*") == {}


def test_retries_honour_retry_after(project, serve):
    replies, times = [(429, b"", {"Retry-After": 1}), (503, b""), blocks("a")], []
    service = serve(lambda request: times.append(time.monotonic()) or replies.pop(0))
    pointed(project, service).cases(case("q")).run("loop", "--set=remote.retries=2").expect(0)
    assert min(times[1] - times[0], times[2] - times[1]) >= 1
    service.answer = lambda request: (429, b"slow down", {"Retry-After": 3600})
    project.run("snapshot", "--set=remote.retries=2").expect(3, "slow down", "pause of 3600 s")


def test_concurrency_is_used_and_bounded(project, serve):
    barrier, active, peaks = threading.Barrier(3, timeout=20), [], []

    def answer(request):
        active.append(request)
        peaks.append(len(active))
        barrier.wait()
        time.sleep(0.02)
        active.remove(request)
        return blocks(request.body["query"])

    pointed(project, serve(answer)).cases(*(case(n, [f"query {n}"]) for n in range(12)))
    project.run("loop", "--set=remote.concurrency=3").expect(0, "12 of 12")
    assert max(peaks) == 3


def test_a_service_that_dies_in_mid_run_costs_nothing(project, serve):
    service = serve(lambda request: blocks("a"))
    pointed(project, service).cases(*map(case, range(8))).run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    before = project.stored()
    half = b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"blocks": '
    service.answer = lambda request: blocks("x") if len(service.requests) < 12 else lambda stream: stream.write(half)
    project.run("loop", "--set=retrieval.top-k=5").expect(3, "connection failed", "refresh-blocked.md")
    assert project.stored() == before
    record = project.text("reports/refresh-blocked.md")
    assert all(
        part in record for part in ("ragsnap loop", "connection failed", "8 fixtures", "0 days ago", "run later")
    )
    project.run("eval").expect(0, "refresh-blocked.md")
    project.run("diff", "--set=retrieval.top-k=5").expect(0, "refresh-blocked.md", "Warning: The fixtures are stale")
    project.run("loop", "--allow-blocked", "--search-mode=dense").expect(0, "blocked", "same results as the baseline")
    service.answer = lambda request: blocks("a")
    project.run("snapshot").expect(0)
    assert not (project.root / "reports/refresh-blocked.md").exists()
    project.run("diff", "--set=retrieval.top-k=5").expect(2, "stale")


def test_a_frozen_dripping_or_absent_service_is_exit_3(project, serve):
    def drip(stream):
        stream.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not service.closing.wait(0.05):
            stream.write(b"z")

    service = serve(None)
    for answer in (service.freeze, lambda request: drip):
        service.answer = answer
        pointed(project, service).spawn("snapshot", "--set=remote.timeout=0.3").expect(3, "within 0.3 s")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        project.run("snapshot", f"--set=lookup.url=http://127.0.0.1:{unanswered.getsockname()[1]}").expect(3, "refused")


@pytest.mark.parametrize("token", [TOKEN, ""])
@pytest.mark.parametrize("status", [200, 401, 503])
def test_secrets_appear_nowhere(project, serve, monkeypatch, status, token):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", token)
    service = serve(lambda request: (status, blocks("a") | {"echo": [request.headers["Authorization"], request.path]}))
    url = service.url.replace("//", "//ann:pa55%40word@") + "/?api_key=k3y-in-url"
    run = pointed(project, service).run("loop", f"--set=lookup.url={url}").expect({200: 0, 401: 2, 503: 3}[status])
    basic = base64.b64encode(b"ann:pa55@word").decode()
    assert service.requests[0].headers["Authorization"] == (f"Bearer {TOKEN}" if token else f"Basic {basic}")
    everything = run.text + b"".join(project.stored("**/*").values()).decode()
    assert "[redacted]" in everything
    assert not [secret for secret in (TOKEN, "pa55", "k3y-in-url", basic) if secret in everything]
