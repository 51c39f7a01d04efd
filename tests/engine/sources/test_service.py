"""lookup.serve: ragsnap starts a team's service, asks it, and leaves none of its processes behind."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from ragsnap.engine.session import Session
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.settings.declarations import Settings
from ragsnap.suite.suite import open_suite
from support import ROOT, Project, blocks, case, commit, git

SERVER = """
import http.server, json, os, pathlib, signal, sys, time
ANSWER = pathlib.Path("answer.txt").read_text()
checks = []

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        checks.append(self.path)
        self.reply(200 if len(checks) > 2 else 503, {})

    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
        if query == "crash":
            print("out of memory")
            os._exit(7)
        if query == "hang":
            pathlib.Path("asked").touch()
            time.sleep(60)
        facts = {"searchMode": "hybrid", "checks": len(checks), "token": os.environ.get("GITHUB_TOKEN")}
        self.reply(400 if query == "refuse" else 200, {"blocks": [{"docId": ANSWER, "content": "text"}], **facts})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *args):
        pass

if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
server = http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
with open("ports.log", "a") as log:
    print(server.server_port, file=log)
server.serve_forever()
"""
# As `npm start` does, it leaves the work to a child.
WRAPPED = ["sh", "-c", "{python} server.py & wait"]


class Served(Project):
    def __init__(self, root):
        super().__init__(root)
        self.write("server.py", SERVER)
        self.write("answer.txt", "a")
        self.configure().cases(case("q"))

    def configure(self, *words, port="{port}", more=""):
        self.settings(
            f'[remote]\nretries = 0\n[lookup]\nsource = "http"\nurl = "http://127.0.0.1:{port}/lookup"\n'
            f"serve = {json.dumps(words or ['{python}', 'server.py'])}\n{more}"
        )
        return self

    @property
    def ports(self):
        return [int(port) for port in self.text("ports.log").split()]

    @property
    def is_running(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[-1])) == 0


@pytest.fixture
def served(tmp_path):
    return Served(tmp_path / "suite")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


def test_it_is_started_after_the_ingest_waited_for_and_stopped(served, serve, monkeypatch):
    proxy = serve(lambda request: blocks("from the proxy"))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("GITHUB_TOKEN", "can-push")
    served.write("answer.txt", "old")
    more = 'ingest = ["sh", "-c", "printf a > answer.txt"]\nready = "http://127.0.0.1:{port}/health"\nrepeats = 2'
    served.configure(*WRAPPED, more=more).run("loop").expect(0)
    result = served.json("fixtures/q.json")["lookupResult"]
    assert (served.docs("q"), result["checks"], result["token"]) == (["a"], 3, None)
    assert (len(served.ports), served.is_running, proxy.requests) == (1, False, [])


def test_the_port_is_filled_into_the_command(served):
    served.configure("env", "PORT={port}", "sh", "-c", 'test "$PORT" = "$0" && exec {python} server.py', "{port}")
    served.run("search", "anything").expect(0)
    assert not served.is_running


def test_the_files_that_it_names_are_watched_unless_git_ignores_them(served):
    git(served.root, "init", "-q")
    served.write(".gitignore", "*.log\n")
    served.configure("{python}", "server.py", "--answer=answer.txt", "--log=ports.log")
    for _ in range(2):
        served.run("snapshot").expect(0)
    served.run("baseline-update").expect(0)
    served.run("search", "anything").expect(0)
    served.run("diff").expect(0)
    served.write("answer.txt", "b")
    served.run("diff").expect(2, "answer.txt")
    served.run("loop").expect(1)


def test_an_address_that_already_answers_is_never_tested(served, serve):
    old = serve(lambda request: blocks("a"))
    served.configure(port=old.server_port).run("loop", "--allow-blocked").expect(2, old.url)
    served.configure(more=f'ready = "{old.url}"').run("loop").expect(2, "lookup.ready")
    assert (old.requests, served.stored()) == ([], {})


@pytest.mark.parametrize(
    ("words", "more", "named"),
    [
        (["sh", "-c", "echo no index | tr n N; exit 3"], "", ["exit code 3", "No iNdex"]),
        (["true"], "", ["exit code 0"]),
        (["sh", "-c", "echo loading | tr l L; sleep 60"], "start-timeout = 0.5", ["lookup.start-timeout", "Loading"]),
        (["node server.js"], "", ["node server.js", "no shell"]),
        (["true"], 'ready = "/health"', ["lookup.ready"]),
    ],
)
def test_one_that_does_not_come_up_is_an_error_and_no_outage(served, words, more, named):
    served.configure(*words, more=more).run("loop", "--allow-blocked").expect(2, *named)
    assert served.stored("fixtures/*", "reports/*") == {}


def test_a_port_that_nothing_fills_in(served):
    served.run("snapshot", "--set=lookup.serve=[]").expect(2, "{port}", "lookup.serve")


@pytest.mark.parametrize("words", [[], ["sh", "-c", "{python} server.py; sleep 60"]])
def test_one_that_dies_in_mid_run_is_an_error_and_no_outage(served, words):
    served.configure(*words).cases(case("q", query="crash"))
    served.run("loop", "--allow-blocked").expect(2, "lookup.serve", "out of memory")


def test_a_child_that_will_not_end_is_killed_after_a_failure(served, monkeypatch):
    monkeypatch.setattr("ragsnap.engine.sources.processes._GRACE_SECONDS", 0.1)
    served.configure("sh", "-c", "{python} server.py stubborn & wait").cases(case("q", query="refuse"))
    served.run("snapshot").expect(2, "400")
    assert eventually(lambda: not served.is_running)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_ragsnap(served, ending):
    served.configure(*WRAPPED).cases(case("q", query="hang"))
    command = [sys.executable, ROOT / "scripts/run.py", "snapshot", "--suite", served.root]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as ragsnap:
        assert eventually((served.root / "asked").exists)
        ragsnap.send_signal(ending)
    if ending == signal.SIGKILL:
        assert eventually(lambda: not served.is_running)
    else:
        assert (ragsnap.returncode, served.is_running) == (130, False)


@pytest.mark.parametrize("is_fixed", [False, True])
def test_two_checkouts_in_open_sessions_each_get_their_own_answers(tmp_path, is_fixed):
    port = free_port() if is_fixed else "{port}"
    with Session() as one, Session() as other:
        asked = []
        for name, session in (("one", one), ("other", other)):
            checkout = Served(tmp_path / name).configure(port=port, more="local-index = true")
            checkout.write("answer.txt", name)
            suite = open_suite(checkout.root, {})
            asked.append((session.retriever(suite), load_cases(suite.golden)))
        answers = [retriever.look_up(cases)[0].result["blocks"][0]["docId"] for retriever, cases in asked * 2]
    assert answers == ["one", "other"] * 2


@pytest.mark.parametrize(
    ("lookup", "without_local_index", "with_it"),
    [
        ({"source": "milvus"}, True, True),
        ({"source": "python"}, True, True),
        ({"source": "python", "ingest": ["make"]}, False, True),
        ({"source": "http"}, False, False),
        ({"source": "http", "ingest": ["make"]}, False, False),
        ({"source": "http", "serve": ["app"]}, False, True),
    ],
)
def test_what_runs_apart_in_a_copy(lookup, without_local_index, with_it):
    settings = Settings().with_values({f"lookup.{name}": value for name, value in lookup.items()})
    assert settings.runs_apart == without_local_index
    assert settings.with_values({"lookup.local-index": True}).runs_apart == with_it


@pytest.mark.skipif(not shutil.which("node"), reason="node is not on the PATH")
def test_the_example_as_its_readme_runs_it(tmp_path):
    example = Project(shutil.copytree(ROOT / "examples/service", tmp_path / "example"))
    verbs = re.findall(r"(?m)^ragsnap (\S+).* # ", example.text("README.md"))
    assert verbs == ["loop", "baseline-update", "diff", "loop", "blame", "ci"]
    example.run("loop").expect(0)
    result = example.json("fixtures/customs.json")["lookupResult"]
    assert {"found", "kbScope"} <= result.keys()
    assert {"docId", "evidenceKey", "scoreLabel"} <= result["blocks"][0].keys()
    example.run("baseline-update").expect(0)
    git(example.root, "init", "-q")
    commit(example.root)
    git(example.root, "switch", "-qc", "fewer-passages")
    example.write("config.json", example.text("config.json").replace('"topK": 8', '"topK": 3'))
    example.run("diff").expect(2, "config.json")
    example.run("loop").expect(1)
    assert [name for name, row in example.results().items() if not row["passed"]] == ["late-refund"]
    example.run("blame").expect(0, "config.json", "topK: 8 -> 3")
    assert example.json("reports/blame.json")["cases"][0]["causes"] == ["config.json"]
    example.run("ci", "--base=main").expect(1, "config.json", "topK: 8 -> 3")
