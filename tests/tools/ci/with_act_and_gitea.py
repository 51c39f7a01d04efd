"""The manual's workflow and action.yml, run by act against a Gitea server. .ci/pull-request runs this file."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from support import HANDBOOK, HANDBOOK_CASES, ROOT, Project, commit, git, process

TOOLS = Path(os.environ["CI_TOOLS"])
SERVER, PROJECT = "http://127.0.0.1:3000", "writer/handbook"
WORKFLOW = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1]
# GitHub's own actions cannot be downloaded here. This stands in for them, and prints what it was given.
STAND_IN = """
inputs: { path: {}, key: {}, restore-keys: {}, name: {}, overwrite: {} }
runs:
  using: composite
  steps:
    - shell: bash
      env: { KEY: "${{ inputs.key }}", FILES: "${{ inputs.path }}" }
      run: echo "given $KEY" && ls -d $FILES || true
"""
GITEA_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
ROOT_URL = {server}
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
"""


@pytest.fixture
def gitea():
    """Gives a session that is logged in to its API. Gitea does not run as root."""
    home = Path(process("mktemp", "-d").out.strip())
    (home / "app.ini").write_text(GITEA_SETTINGS.format(server=SERVER))
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": os.environ["PATH"], "USER": "git"}}
    if os.getuid() == 0:
        options |= {"user": "nobody", "extra_groups": []}
        for path in (home, home / "app.ini"):
            shutil.chown(path, "nobody")
    command = [TOOLS / "bin/gitea", "--work-path", home, "--config", home / "app.ini"]
    process(*command, "migrate", **options).expect(0)
    user = ("--username=writer", "--random-password", "--email=writer@example.com", "--must-change-password=false")
    process(*command, "admin", "user", "create", *user, **options).expect(0)
    words = ("admin", "user", "generate-access-token", "--username=writer", "--scopes=all", "--raw")
    session = requests.Session()
    session.trust_env, session.token = False, process(*command, *words, **options).expect(0).out.split()[-1]
    session.headers["Authorization"] = f"Bearer {session.token}"
    server = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options)
    try:
        eventually(lambda: session.get(f"{SERVER}/api/v1/version").ok)
        yield session
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(home)


def eventually(check):
    for _ in range(120):
        with suppress(requests.ConnectionError):
            if check():
                return
        time.sleep(0.5)
    pytest.fail("Gitea did not get there within a minute.")


class Forge:
    """Does what GitHub does around a job."""

    def __init__(self, session, folder):
        self.session, self.folder, self.jobs = session, folder, 0
        self.remote = SERVER.replace("//", f"//writer:{session.token}@") + f"/{PROJECT}.git"
        session.post(f"{SERVER}/api/v1/user/repos", json={"name": "handbook", "private": True}).raise_for_status()
        self.action = folder / "action"
        for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").out.split("\0"):
            if (ROOT / name).is_file():
                (self.action / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.action / name)
        Project(folder / "stand-in").write("action.yml", STAND_IN)

    def api(self, method, path, **body):
        return self.session.request(method, f"{SERVER}/api/v1/repos/{PROJECT}/{path}", json=body or None)

    def comments(self, pull):
        return [comment["body"] for comment in self.api("GET", f"issues/{pull['number']}/comments").json()]

    def open(self, branch):
        eventually(lambda: self.api("GET", f"branches/{branch}").ok)
        return self.api("POST", "pulls", head=branch, base="main", title=branch).json()

    def merge(self, pull):
        eventually(lambda: self.api("POST", f"pulls/{pull['number']}/merge", Do="merge").ok)

    def checkout(self, pull=None):
        """A shallow clone of main, or of the pull request merged into it."""
        self.jobs += 1
        folder, branch = self.folder / f"job-{self.jobs}", "main"
        if pull:
            merging, branch = self.folder / f"merge-{self.jobs}", f"merge-{self.jobs}"
            git(self.folder, "clone", "-q", self.remote, merging)
            git(merging, "merge", "--no-ff", f"origin/{pull['head']['ref']}")
            git(merging, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        git(self.folder, "clone", "-q", "--depth=1", "--branch", branch, self.remote, folder)
        return folder

    def job(self, checkout, pull=None, python=sys.executable):
        event = self.folder / "event.json"
        event.write_text(json.dumps({"pull_request": pull, "number": pull["number"]} if pull else {}))
        local = {"your-org/ragsnap@main": self.action}
        local |= {f"actions/{name}@v4": self.folder / "stand-in" for name in ("cache", "upload-artifact")}
        variables = {"GITHUB_API_URL": f"{SERVER}/api/v1", "GITHUB_SERVER_URL": SERVER, "GITHUB_REPOSITORY": PROJECT}
        variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": TOOLS / "wheels"}
        run = process(
            *(TOOLS / "bin/act", "pull_request" if pull else "push", "--eventpath", event),
            *("--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-", "--no-cache-server"),
            *(f"--action-cache-path={self.folder}/act", f"--secret=GITHUB_TOKEN={self.session.token}"),
            *(f"--local-repository={name}={folder}" for name, folder in local.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
            cwd=checkout,
            env=os.environ | {"PATH": f"{Path(python).parent}:{os.environ['PATH']}", "ACT_DISABLE_VERSION_CHECK": "1"},
        )
        print(run.text)
        return run


def test_actionlint_passes_the_workflow_and_its_use_of_the_action(tmp_path):
    project = Project(tmp_path)
    git(tmp_path, "init", "-q")
    shutil.copy(ROOT / "action.yml", tmp_path)
    local = WORKFLOW.replace("your-org/ragsnap@main", "./")
    project.write(".github/workflows/retrieval.yml", local)
    process(TOOLS / "bin/actionlint", cwd=tmp_path).expect(0)
    project.write(".github/workflows/retrieval.yml", local.replace("refresh:", "refresher:"))
    process(TOOLS / "bin/actionlint", cwd=tmp_path).expect(1, "refresher")


def test_from_an_edit_to_the_refresh(gitea, tmp_path):
    forge, writer = Forge(gitea, tmp_path), Project(tmp_path / "writer")
    writer.corpus(HANDBOOK).cases(*HANDBOOK_CASES).write(".github/workflows/retrieval.yml", WORKFLOW)
    writer.spawn("loop").expect(0)
    writer.run("baseline-update").expect(0)
    git(writer.root, "init", "-q")
    commit(writer.root)
    git(writer.root, "remote", "add", "origin", forge.remote)
    git(writer.root, "push", "-q", "origin", "main")

    def push(branch, name, text, start="main"):
        git(writer.root, "checkout", "-q", "-B", branch, start)
        writer.write(name, text)
        commit(writer.root)
        git(writer.root, "push", "-q", "origin", branch)

    # A harmless edit, on a machine whose Python has no packages.
    process(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare").expect(0)
    push("harmless", "cases/corpus/billing/invoice.md", HANDBOOK["billing/invoice.md"] + "\nIt is a PDF.\n")
    harmless = forge.open("harmless")
    forge.job(forge.checkout(harmless), harmless, tmp_path / "bare/bin/python").expect(0, "./reports/report.html")
    [comment] = forge.comments(harmless)
    assert "PASS" in comment.splitlines()[0]
    forge.merge(harmless)

    # A harmful one, while main is ahead of its recording.
    push("harmful", "cases/corpus/ops/tls.md", "# Certificates\n\nError ERR_7741 means that one lapsed.\n")
    harmful = forge.open("harmful")
    forge.job(forge.checkout(harmful), harmful).expect(1)
    [comment] = forge.comments(harmful)
    assert "FAIL" in comment.splitlines()[0] and "invoice.md" not in comment
    link = urlsplit(re.search(r"\((http\S+filename=\S+)\)", comment)[1])
    [name], [lines] = parse_qs(link.query)["filename"], parse_qs(link.query)["value"]
    assert (link.path, lines.split()) == (f"/{PROJECT}/new/harmful", ["tls:"])

    # Its acceptance, as in the editor that the link opens.
    push("harmful", name, f"{lines.strip()} renewal is automatic now\n", start="harmful")
    forge.job(forge.checkout(harmful), harmful).expect(0)
    [comment] = forge.comments(harmful)
    assert re.search("PASS.*1 .*accepted|PASS.*accepted", comment.splitlines()[0]) and "renewal is automatic" in comment
    forge.merge(harmful)

    # The refresh, during which main moves on.
    checkout = forge.checkout()
    git(writer.root, "fetch", "-q")
    push("main", "cases/corpus/ops/new.md", "# Holidays\n\nThe office is closed in August.\n", start="origin/main")
    forge.job(checkout).expect(0)
    git(writer.root, "pull", "-q", "origin", "main")
    assert not (writer.root / name).exists() and "renewal is automatic" in writer.text("reports/baseline.json")
    assert "ops/new.md" in writer.json("fixtures/snapshot.lock")["documents"]
    writer.run("diff").expect(0)
