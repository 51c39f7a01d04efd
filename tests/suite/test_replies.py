"""Error replies are refused, secrets are masked, and ids and passages stay as they are."""

import json

import pytest

from ragsnap.base import secrets
from ragsnap.base.job_log import log
from support import blocks, case

REFUND = ("billing/refunds.md", "Refunds for tenant42 land in the next billing cycle. Send Authorization: Bearer test.")


@pytest.fixture(autouse=True)
def _a_new_process(monkeypatch):
    for learned in ("_certain", "_likely", "_doubtful", "_variables_seen"):
        monkeypatch.setattr(secrets, learned, set())


@pytest.fixture
def service(project, serve):
    service = serve(lambda request: blocks("a"))
    project.settings(f'[remote]\nretries = 0\n[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    project.cases(case("q"))
    return service


@pytest.mark.parametrize(
    "reply",
    [
        {"found": False, "error": "index is rebuilding"},
        {"blocks": [], "error": {"code": 503, "message": "index is rebuilding"}},
        {"error": ["index is rebuilding"]},
        {"blocks": [], "error": True, "message": "index is rebuilding"},
    ],
)
def test_an_error_reply_replaces_no_fixture(project, service, reply):
    service.answer = lambda request: reply | blocks("a")
    project.run("snapshot").expect(0)
    before = project.stored()
    service.answer = lambda request: reply
    project.run("snapshot").expect(2, "case q", "index is rebuilding", 'lookup.error = ""')
    assert project.stored() == before


@pytest.mark.parametrize("error", [None, False, "", 0, {}, [], {"code": 0, "message": ""}])
def test_an_empty_error_is_none(project, service, error):
    service.answer = lambda request: blocks() | {"error": error}
    project.run("snapshot").expect(0)


@pytest.mark.parametrize("ids", [["q"], ["q", "Q"]])
def test_an_error_that_the_fixture_already_has_is_recorded_again(project, service, ids):
    def failing(message):
        return lambda request: blocks() | {"status": {"message": message, "call": len(service.requests)}}

    project.cases(*map(case, ids))
    service.answer = failing("no match")
    project.run("snapshot", "--set=lookup.error=status").expect(2, "no match")
    project.run("snapshot", "--set=lookup.error=").expect(0)
    project.run("snapshot", "--set=lookup.error=status").expect(0)
    service.answer = failing("timeout")
    project.run("snapshot", "--set=lookup.error=status").expect(2, "timeout")


@pytest.mark.parametrize(
    ("setting", "variable", "token"),
    [
        ("lookup.headers.X-Routing-Key=billing", "", ""),
        ("lookup.headers.X-Partition-Key=tenant42", "", ""),
        ("lookup.headers.X-Cache-Key=billing/refunds.md", "", ""),
        ("lookup.headers.X-Api-Key=billing", "", ""),
        ("lookup.url={url}?author=billing&key=tenant42&code=cycle", "", ""),
        ("lookup.request.key=refunds", "", ""),
        ("lookup.request.signature=billing cycle", "", ""),
        ("remote.retries=0", "RAGSNAP_EMBEDDING_API_KEY", "next"),
        ("remote.retries=0", "RAGSNAP_LOOKUP_TOKEN", "test"),
    ],
)
def test_a_guess_never_changes_what_was_retrieved(project, service, monkeypatch, setting, variable, token):
    monkeypatch.setenv(variable or "RAGSNAP_LOOKUP_TOKEN", token)
    block = {"docId": REFUND[0], "content": REFUND[1], "title": "The next billing cycle", "key": REFUND[0]}
    reply = {"blocks": [block], "stages": {"vector": [REFUND[0], "billing", "tenant42"]}}
    service.answer = lambda request: reply
    flag = f"--set={setting.format(url=service.url)}"
    project.cases(case("q", [REFUND[0]])).run("loop", flag).expect(0, "1 of 1")
    assert project.json("fixtures/q.json")["lookupResult"] == reply
    project.run("why", "q", flag).expect(0, REFUND[0])


@pytest.mark.parametrize("status", [200, 400, 503])
@pytest.mark.parametrize("secret", ["SECRET+1/=", "swordfish"])
@pytest.mark.parametrize(
    "settings",
    [
        ["lookup.url={url}/x?code={secret}"],
        ['lookup.request={{query="{{query}}",apiKey="{secret}"}}'],
        ["lookup.request.auth.token={secret}", "lookup.method=GET"],
        ["lookup.headers.Authorization=Bearer {secret}"],
        ["lookup.headers.Ocp-Apim-Subscription-Key={secret}"],
    ],
    ids=lambda settings: settings[0].partition("=")[0],
)
def test_a_secret_in_a_setting_reaches_neither_disk_nor_screen(project, service, settings, secret, status):
    service.answer = lambda request: (
        status,
        blocks("a") | {"echo": f"{request.path} {request.headers} {request.body}"},
    )
    flags = [f"--set={each.format(url=service.url, secret=secret)}" for each in settings]
    run = project.run("loop", *flags).expect({200: 0, 400: 2, 503: 3}[status])
    everything = run.text + b"".join(project.stored("**/*").values()).decode() + project.run("compare", *flags).text
    assert secrets.MASK in everything
    assert secret[:6] not in everything


def test_a_certain_secret_is_masked_even_in_a_passage(project, service, monkeypatch):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "tok-5f2b9c1e")
    service.answer = lambda request: blocks(("a", f"You sent {request.headers['Authorization']}."))
    project.run("snapshot").expect(0)
    assert project.blocks("q")[0]["content"] == "You sent Bearer [redacted]."


@pytest.mark.parametrize("token", ["SECRET4", ""])
def test_a_log_is_masked_and_checked_too(project, service, monkeypatch, token):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", token)
    result = blocks("a") | {"request": {"Authorization": "Bearer SECRET4"}}
    path = project.write("log.jsonl", '{"query": "query q", "results": [], "error": "timeout"}')
    project.run("import", path).expect(2, "timeout")
    project.write("log.jsonl", f'{{"query": "query q", "results": {json.dumps(result)}}}')
    project.run("import", path).expect(0)
    assert "SECRET4" not in project.text("fixtures/q.json")


def test_the_keys_of_a_teams_own_code_are_masked_in_its_errors(project):
    source = """
import os
os.environ["VENDOR_API_KEY"] = "sk-" + "4c1d9e77"
def search(query, db_password): raise ConnectionError(os.environ["VENDOR_API_KEY"] + " " + db_password)
"""
    project.write("team.py", source)
    project.settings('[remote]\nretries = 0\n[lookup]\nsource = "python"\nfunction = "team:search"\n')
    run = project.cases(case("q")).spawn("snapshot", "--set=lookup.options.db_password=hunter2").expect(3)
    everything = run.text + project.text("reports/refresh-blocked.md")
    assert "[redacted] [redacted]" in run.err
    assert "4c1d9e77" not in everything and "hunter2" not in everything


@pytest.mark.parametrize(
    "text",
    [
        "ragsnap loop --set=embedding.max-tokens=512 '--set=lookup.url=http://host/x?author=billing'",
        'Set headers = { X-Api-Key = "{token}" }.',
        'Unexpected token: {"code": "invalid_request"}',
    ],
)
def test_a_message_without_a_secret_stays_as_it_is(text):
    assert secrets.redact(text) == text


@pytest.mark.parametrize(
    ("given", "recorded"),
    [
        ("postgresql://app:pw9f8e7d@db.example/kb", "postgresql://app:[redacted]@db.example/kb"),
        ("redis://:p@ss@cache.example:6379/0", "redis://:[redacted]@cache.example:6379/0"),
        ("https://ghp_0123456789abcdefghij@git.example/a", "https://[redacted]@git.example/a"),
        ("https://x.example/a.pdf?sv=2024&sig=abc%2Bdef", "https://x.example/a.pdf?sv=2024&sig=[redacted]"),
        ("see https://x.example/a?X-Amz-Signature=0f1e now", "see https://x.example/a?X-Amz-Signature=[redacted] now"),
        ("jdbc:sqlserver://db.example;password=hunter", "jdbc:sqlserver://db.example;password=[redacted]"),
        ("https://x.example/v1?k=made0up0value1", "https://x.example/v1?k=[redacted]"),
        ("https://wiki.example:8443/view?key=OPS-12&page=2#top", None),
        ("abfss://the-handbook-container-name@account.example/a.pdf", None),
        ("ssh://git@git.example/docs.git", None),
        ("ann@example.com", None),
    ],
)
def test_only_a_passages_own_text_keeps_a_password_or_a_signature(project, service, monkeypatch, given, recorded):
    def reply(text):
        block = {"docId": text, "content": f"Open {given}.", "metadata": {"links": [text], text: 1}}
        return {"blocks": [block], "debug": text}

    monkeypatch.setenv("SEARCH_ADMIN_KEY", "made0up0value1")
    service.answer = lambda request: reply(given)
    project.run("snapshot").expect(0)
    assert project.json("fixtures/q.json")["lookupResult"] == reply(recorded or given)


@pytest.mark.parametrize(
    ("name", "value", "printed", "logged"),
    [
        ("AZURE_OPENAI_KEY", "abcdefabcdefabcdef", "key:abcdefabcdefabcdef.", "key:[redacted]."),
        ("OPENAI_KEY_PROD", "abc123abc123abc", "xabc123abc123abcx", "x[redacted]x"),
        ("DB_PASS", "hunter", "hunter and hunters", "[redacted] and hunters"),
        ("PGPASSWORD", "s3cr3t/+", "s3cr3t%2F%2B", "[redacted]"),
        ("GH_PAT", "abc123abc123abc", "abc123abc123abc", "[redacted]"),
        ("DATABASE_URL", "postgres://app:p%40ss1234@db/kb", "bad password p@ss1234", "bad password [redacted]"),
        ("STORAGE", "AccountName=a;AccountKey=abc123abc==", "abc123abc==", "[redacted]"),
        ("SIGNING_KEY", "-----BEGIN-----\nMIIEvQ1234\nAoIBAQ5678\n", "AoIBAQ5678", "[redacted]"),
        ("A_TOKEN", "ab12ab12", "ab12ab12ab12", "[redacted]"),
        ("SORT_KEY", "title", "by title", "by title"),
        ("USE_TOKEN", "true", "true", "true"),
        ("MAX_TOKENS", "4096", "4096", "4096"),
        ("AUTH_DOMAIN", "login.example.com", "login.example.com", "login.example.com"),
        ("SSH_KEY", __file__, __file__, __file__),
    ],
)
def test_the_log_masks_the_environments_likely_secrets(monkeypatch, capsys, name, value, printed, logged):
    monkeypatch.setenv(name, value)
    log(printed)
    assert capsys.readouterr() == ("", f"  | {logged}\n")


def test_secrets_that_overlap_are_masked_whole(monkeypatch, capsys):
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "first1-shared2")
    monkeypatch.setenv("OTHER_API_KEY", "shared2-second3")
    log("<first1-shared2-second3>")
    assert capsys.readouterr().err == "  | <[redacted]>\n"
