"""Drafts from a chat model on a loopback server."""

import json
import subprocess
import sys
import threading

import pytest

from support import HANDBOOK, HANDBOOK_CASES, ROOT, commit, git

pytestmark = pytest.mark.usefixtures("model")
ANSWERS = {
    "Disk full": ("why can't I save anything?", ["no free space", "delete old logs"]),
    "Certificates": ("browser warns that our site is insecure", ["Renew the TLS certificate"]),
    "Rollback": ("how do I undo today's launch?", ["the previous release"]),
    "Refunds": ("how long until I am repaid?", ["within five days"]),
    "Invoices": ("when does my bill arrive?", ["first day of each month"]),
}
REFUND = {"refund.md": "# Refunds\n\nMoney is returned to the **original card** within five working days of a claim."}
GOOD = {"question": "how long until I am repaid?", "quote": "within five working days"}
KEY = "sk-draft-0123456789abcdef"


def completion(content):
    return {"choices": [{"message": {"content": content if isinstance(content, str) else json.dumps(content)}}]}


def passage(request):
    return request.body["messages"][-1]["content"]


def sensible(request):
    question, quotes = ANSWERS[passage(request).partition("\n")[0].removeprefix("Title: ")]
    return completion({"question": question, "quote": next(each for each in quotes if each in passage(request))})


@pytest.fixture
def chat(project, serve):
    def start(answer, documents=HANDBOOK, query=""):
        service = serve(answer)
        project.corpus(documents).settings(
            f'[draft]\nbase-url = "{service.url}/v1{query}"\nmodel = "tiny"\n[remote]\nretries = 0\nconcurrency = 1\n'
        )
        return service

    return start


def test_questions_become_model_labelled_cases(project, chat):
    service = chat(sensible)
    project.run("draft").expect(0, "asked for up to 5 cases", "Added 5 model-labelled cases")
    case = project.golden()["draft-refund"]
    assert (case["query"], case["expectedKeywords"]) == ("how long until I am repaid?", ["within five days"])
    assert (case["origin"], case["expectedDocs"]) == ("generated", ["billing/refund.md"])
    assert case["note"].startswith("Model-labelled by tiny")
    assert {(each.path, each.body["model"]) for each in service.requests} == {("/v1/chat/completions", "tiny")}
    assert "will be sent" not in project.run("draft").expect(0, "Added no case").text
    assert len(service.requests) == 5


def test_the_address_is_announced_before_the_first_reply(project, chat):
    is_read = threading.Event()
    in_time = []
    service = chat(lambda request: in_time.append(is_read.wait(20)) or completion(GOOD), REFUND)
    command = [sys.executable, ROOT / "scripts" / "run.py", "draft", "--suite", project.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        first = run.stdout.readline()
        is_read.set()
        run.communicate()
    assert first.startswith(f"Passages of your documents will be sent to {service.url}/v1/chat/completions")
    assert in_time == [True]


def test_the_model_sees_real_queries_and_no_drafts(project, chat):
    service = chat(sensible)
    logged = {"caseId": "log", "query": "parcel stuck where", "unlabelled": True}
    extracted = {"caseId": "x", "query": "rollback", "expectedDocs": ["ops/deploy.md"], "origin": "extracted"}
    project.cases(*HANDBOOK_CASES, logged, extracted).run("draft").expect(0, "with 4 real queries", "Added 2 model")
    instructions = service.requests[0].body["messages"][0]["content"]
    assert all(f"- {case['query']}" in instructions for case in (*HANDBOOK_CASES, logged))
    assert "rollback" not in instructions


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (GOOD | {"question": "Is money returned to the original card within a week?"}, "copied the passage"),
        (GOOD | {"question": "What does the passage say about payments?"}, "meant nothing without"),
        (GOOD | {"question": "How long does this process take?"}, "meant nothing without"),
        (GOOD | {"question": "How long does it take?"}, "meant nothing without"),
        (GOOD | {"question": "Why?"}, "meant nothing without"),
        (GOOD | {"quote": "within ten working days"}, "no quote that is in the passage"),
        (GOOD | {"quote": "to the"}, "no quote that is in the passage"),
        (GOOD | {"quote": "turn"}, "no quote that is in the passage"),
        (GOOD | {"question": ["a list"]}, "no question that could be read"),
        ("I am sorry, I cannot help.", "no question that could be read"),
        ("", "no question that could be read"),
    ],
)
def test_a_flawed_reply_makes_no_case(project, chat, reply, why):
    chat(lambda request: completion(reply), REFUND)
    project.run("draft").expect(2, "Added no case", "Dropped 1 reply", why)
    assert not project.stored("cases/*")


def test_a_quote_of_shared_text_makes_no_case(project, chat):
    footer = "\n\nWrite to the help desk for anything else.\n"
    chat(
        lambda request: completion(GOOD | {"quote": "Write to the help desk"}),
        {name: HANDBOOK[name] + footer for name in ("billing/refund.md", "billing/invoice.md")},
    )
    project.run("draft").expect(2, "2 quoted text that other documents have too")


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n```json\n{json.dumps(GOOD)}\n```",
        f'<think>{{"question": "a first try at refunds", "quote": "claim"}}</think>{json.dumps([GOOD])}',
        f"**Question:** {GOOD['question']}\n**Quote:** “Within five working days.”",
    ],
)
def test_replies_are_read_in_the_forms_that_models_give(project, chat, reply):
    chat(lambda request: completion(reply), REFUND)
    project.run("draft").expect(0)
    case = project.golden()["draft-refund"]
    assert (case["query"], case["expectedKeywords"]) == (GOOD["question"], [GOOD["quote"]])


@pytest.mark.parametrize(
    "quote", ["the original card within", "Money is returned to the original card within five working days of a claim."]
)
def test_a_long_quote_or_one_across_markup_gives_a_short_keyword_that_is_found(project, chat, quote):
    chat(lambda request: completion(GOOD | {"quote": quote}), REFUND)
    project.run("draft").expect(0)
    assert len(project.golden()["draft-refund"]["expectedKeywords"][0].split()) <= 5
    project.run("loop").expect(0, "1 of 1 case")


def test_a_run_goes_on_from_where_it_failed(project, chat):
    service = chat(lambda request: sensible(request) if len(service.requests) != 4 else (503, {"error": "busy"}))
    project.run("draft").expect(3, "HTTP 503", "3 replies so far", "Run the same command again")
    assert not project.stored("cases/*")
    with (project.root / "reports/draft-replies.jsonl").open("a") as saved:
        saved.write('\n["cut sho')
    project.run("draft").expect(0, "Added 5", "Used 3 saved replies")
    assert len(service.requests) == 6
    git(project.root, "init")
    commit(project.root)
    assert "draft-replies" not in git(project.root, "ls-files").out


@pytest.mark.parametrize("said", ["blocked by the content_filter", "exceeds the maximum context length"])
def test_one_refused_passage_does_not_stop_the_rest(project, chat, said):
    chat(lambda request: (400, {"error": said}) if "Refunds" in passage(request) else sensible(request))
    project.run("draft").expect(0, "Added 4", "1 refused the passage", "billing/refund.md")


@pytest.mark.parametrize(
    ("refused", "kept", "refusals"),
    [("max_tokens", "response_format", 1), ("temperature", "response_format", 1), ("response_format", "max_tokens", 2)],
)
def test_options_that_a_service_refuses_are_left_out_and_the_others_kept(project, chat, refused, kept, refusals):
    service = chat(lambda request: (400, {"error": "unknown"}) if refused in request.body else sensible(request))
    project.run("draft").expect(0, "Added 5")
    assert len(service.requests) == refusals + 5
    assert kept in service.requests[-1].body


@pytest.mark.parametrize(("content", "reason"), [("", "length"), ("<think>Well,", "length"), ("", "stop")])
def test_a_cut_or_empty_reply_is_asked_for_again(project, chat, content, reason):
    replies = [{"choices": [{"message": {"content": content}, "finish_reason": reason}]}, completion(GOOD)]
    chat(lambda request: replies.pop(0), REFUND)
    project.run("draft").expect(2, "refund.md")
    project.run("draft").expect(0)
    assert project.golden()["draft-refund"]["query"] == GOOD["question"]


def test_a_model_that_keeps_failing_is_not_asked_about_every_document(project, chat):
    documents = {f"{n}.md": f"# Pump\n\nGrease valve{n} gasket{n} flange{n}." for n in range(60)}
    service = chat(lambda request: completion("Hello."), documents)
    project.run("draft").expect(2, "Stopped early", "stronger model")
    assert len(service.requests) == 20


@pytest.mark.parametrize(
    ("reply", "said"), [({"data": []}, "no chat completion"), ((404, {"error": "no such model"}), "no such model")]
)
def test_a_wrong_endpoint_is_named(project, chat, reply, said):
    chat(lambda request: reply)
    project.run("draft").expect(2, "draft.base-url", said)


def test_secrets_are_sent_and_never_shown_or_stored(project, chat, monkeypatch):
    monkeypatch.setenv("RAGSNAP_DRAFT_API_KEY", KEY)
    service = chat(lambda request: (401, {"error": f"bad key {KEY}"}), REFUND, "?api_key=hunter2hunter2")
    refused = project.run("draft").expect(2, "RAGSNAP_DRAFT_API_KEY")
    service.answer = lambda request: completion(GOOD | {"question": f"when am I repaid, {KEY}?"})
    done = project.run("draft").expect(0)
    assert service.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert service.requests[-1].path == "/v1/chat/completions?api_key=hunter2hunter2"
    everything = refused.text + done.text + str(project.stored("cases/*", "reports/*"))
    assert KEY not in everything
    assert "hunter2" not in everything
