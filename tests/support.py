"""Temporary suites, and the real commands run on them."""

import contextlib
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

from ragsnap import cli

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("RAGSNAP_TEST_DATA", ROOT.parent / "shared" / "data"))

HANDBOOK = {
    "ops/disk.md": "# Disk full\n\n## Symptoms\n\nWrites fail because the storage volume has no free space.\n\n"
    "## Mitigation\n\nExpand the volume and delete old logs.\n",
    "ops/tls.md": "# Certificates\n\nRenew the TLS certificate before it expires. Error ERR_7741 means it lapsed.\n",
    "ops/deploy.md": "# Rollback\n\nRoll back a bad deployment to the previous release with one command.\n",
    "billing/refund.md": "# Refunds\n\nMoney is returned to the customer's card within five days.\n",
    "billing/invoice.md": "# Invoices\n\nAn invoice is sent by email on the first day of each month.\n",
}
HANDBOOK_CASES = [
    {"caseId": "disk", "query": "the disk is out of space", "expectedDocs": ["ops/disk.md"], "maxRank": 1},
    {"caseId": "tls", "query": "ERR_7741", "expectedDocs": ["ops/tls.md"], "expectedKeywords": ["renew the TLS"]},
    {"caseId": "refund", "query": "when do I get my money back?", "expectedDocs": ["billing/refund.md"], "maxRank": 1},
]


def needs_data(name):
    return pytest.mark.skipif(not (DATA / name).exists(), reason=f"the public data {name} is not in {DATA}")


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    def expect(self, code, *phrases):
        assert "Traceback" not in self.text, self.text
        assert self.code == code, self.text
        for phrase in phrases:
            assert phrase in self.text, self.text
        return self


def process(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240, **options)
    return Run(done.returncode, done.stdout, done.stderr)


def case(case_id, docs=("a",), **more):
    entry = {"caseId": case_id, "query": f"query {case_id}"}
    return entry | ({"expectedDocs": docs if isinstance(docs, dict) else list(docs)} if docs else {}) | more


def blocks(*hits):
    """Each hit is a document id, or a pair of an id and its text."""
    pairs = [hit if isinstance(hit, tuple) else (hit, f"text of {hit}") for hit in hits]
    return {"found": bool(pairs), "blocks": [{"docId": doc, "content": text} for doc, text in pairs]}


def git(folder, *words, check=True):
    """Runs git as someone with no configuration of their own."""
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull, "GIT_EDITOR": "true"}
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"]
    run = process("git", *identity, *words, cwd=folder, env=environment)
    return run.expect(0) if check else run


def commit(folder, message="change"):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-qm", message)


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def run(self, verb, *flags):
        """The command, in this process, which spares each test the import of pymilvus."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = cli.main([verb, "--suite", str(self.root), *map(str, flags)])
        return Run(code, out.getvalue(), err.getvalue())

    def spawn(self, verb, *flags, **options):
        return process(sys.executable, ROOT / "scripts" / "run.py", verb, "--suite", self.root, *flags, **options)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def text(self, name):
        return (self.root / name).read_text("utf-8")

    def json(self, name):
        return json.loads(self.text(name))

    def settings(self, text):
        return self.write("ragsnap.toml", text)

    def cases(self, *entries):
        self.write("cases/golden.json", {"schemaVersion": 1, "cases": list(entries)})
        return self

    def golden(self):
        return {entry["caseId"]: entry for entry in self.json("cases/golden.json")["cases"]}

    def corpus(self, documents):
        for name, text in documents.items():
            self.write(f"cases/corpus/{name}", text)
        return self

    def fixture(self, case_id, *hits, **more):
        fields = {"caseId": case_id, "query": f"query {case_id}", "retrievedAt": "2026-01-31T09:30:00Z"}
        return self.write(
            f"fixtures/{case_id}.json", fields | {"searchMode": "hybrid", "lookupResult": blocks(*hits)} | more
        )

    def blocks(self, case_id):
        return self.json(f"fixtures/{case_id}.json")["lookupResult"]["blocks"]

    def docs(self, case_id):
        return list(dict.fromkeys(block["docId"] for block in self.blocks(case_id)))

    def results(self):
        return {row["caseId"]: row for row in self.json("reports/latest.json")["cases"]}

    def stored(self, *patterns):
        """The bytes of the files that a team commits, or of those that match."""
        found = (path for each in patterns or ("fixtures/*", "reports/baseline.*") for path in self.root.glob(each))
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in found if path.is_file()}


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: object


class Service(ThreadingHTTPServer):
    """A loopback server. `answer` takes a Request, and gives a body, a (status, body, headers), or a raw writer."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests, self.closing = answer, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def freeze(self, request):
        return lambda stream: self.closing.wait(60)

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), json.loads(raw) if raw else None)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        with contextlib.suppress(ConnectionError):
            if callable(reply):
                reply(self.wfile)
                return
            status, body, headers = (*reply, {})[:3] if isinstance(reply, tuple) else (200, reply, {})
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(data)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_PUT = do_PATCH = do_HEAD = do_POST

    def log_message(self, *args):
        pass
