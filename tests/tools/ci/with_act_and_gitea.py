"""The manual's recipes: GitHub's under act against a Gitea server, GitLab's and pre-commit's.

.ci/pull-request runs this file.
"""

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
SERVER = "http://127.0.0.1:3000"
RECIPES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
WORKFLOW, GITLAB_JOB, PRE_COMMIT = (
    next(recipe for recipe in RECIPES if recipe.startswith(start)) for start in ("name:", "retrieval:", "repos:")
)
WHEELS_ALONE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(TOOLS / "wheels")}
# GitHub's own actions cannot be downloaded here. These stand in for them, and keep a list of files for each key.
STAND_IN = """
inputs: { path: {}, key: {}, restore-keys: {}, name: {}, overwrite: {} }
outputs: { cache-matched-key: { value: "${{ steps.only.outputs.key }}" } }
runs:
  using: composite
  steps:
    - id: only
      shell: bash
      env: { KEY: "${{ inputs.key || format('page/{0}', inputs.name) }}", FILES: "${{ inputs.path }}" }
      run: %s
"""
KEEP = STAND_IN % 'mkdir -p "$(dirname "$KEPT/$KEY")" && find $FILES > "$KEPT/$KEY" || true'
FIND = STAND_IN % """'! newest=$(ls -t "$KEPT/$KEY") || echo "key=$KEY${newest%%[[:space:]]*}" >> "$GITHUB_OUTPUT"'"""
HARMFUL = "# Certificates\n\nError ERR_7741 means that one lapsed.\n"
HOLIDAYS = "# Holidays\n\nThe office stays closed for the whole of August, and parcels wait at the depot.\n"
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


@pytest.fixture(scope="module")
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


@pytest.fixture(scope="module")
def copy_of_ragsnap(tmp_path_factory):
    """This checkout's files, as a repository with the tag v1.0."""
    folder = tmp_path_factory.mktemp("ragsnap")
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").out.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git(folder, "init", "-q")
    commit(folder)
    git(folder, "tag", "v1.0")
    return folder


@pytest.fixture(autouse=True)
def _as_on_a_runner(monkeypatch, copy_of_ragsnap):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{TOOLS / 'bin'}:{os.environ['PATH']}")
    address = {"COUNT": 1, "KEY_0": f"url.{copy_of_ragsnap.as_uri()}.insteadOf"}
    address["VALUE_0"] = "https://git.example.com/your-org/ragsnap"
    for name, value in (WHEELS_ALONE | {f"GIT_CONFIG_{name}": value for name, value in address.items()}).items():
        monkeypatch.setenv(name, str(value))


class Writer(Project):
    """Someone's clone, which starts with a recorded suite on main."""

    def publish(self, remote, suite="."):
        for verb in ("loop", "baseline-update"):
            Project(self.root / suite).run(verb).expect(0)
        git(self.root, "init", "-q")
        commit(self.root)
        git(self.root, "remote", "add", "origin", remote)
        git(self.root, "push", "-q", "origin", "main")

    def push(self, branch, name, text, start="origin/main"):
        git(self.root, "fetch", "-q")
        git(self.root, "checkout", "-q", "-B", branch, start)
        self.write(name, text)
        commit(self.root)
        git(self.root, "push", "-q", "origin", branch)

    def pull(self):
        git(self.root, "fetch", "-q")
        git(self.root, "checkout", "-q", "-B", "main", "origin/main")


@pytest.fixture
def writer(tmp_path, model):
    return Writer(tmp_path / "writer")


class Forge:
    """Does what GitHub does around a job."""

    def __init__(self, session, folder, action):
        self.session, self.folder, self.action, self.jobs = session, folder, action, 0
        self.project, self.workflow = f"writer/{folder.name}", WORKFLOW
        self.remote = SERVER.replace("//", f"//writer:{session.token}@") + f"/{self.project}.git"
        session.post(f"{SERVER}/api/v1/user/repos", json={"name": folder.name, "private": True}).raise_for_status()
        stand_ins = Project(folder / "stand-ins")
        for name, text in {"action.yml": KEEP, "save/action.yml": KEEP, "restore/action.yml": FIND}.items():
            stand_ins.write(name, text)

    def api(self, method, path, **body):
        return self.session.request(method, f"{SERVER}/api/v1/repos/{self.project}/{path}", json=body or None)

    def comments(self, pull):
        return [comment["body"] for comment in self.api("GET", f"issues/{pull['number']}/comments").json()]

    def refs(self):
        return git(self.folder, "ls-remote", "--heads", self.remote).out

    def kept(self, pattern):
        return {path.name: path.read_text() for path in (self.folder / "kept").glob(pattern) if path.is_file()}

    def open(self, branch):
        eventually(lambda: self.api("GET", f"branches/{branch}").ok)
        return self.api("POST", "pulls", head=branch, base="main", title=branch).json()

    def merge(self, pull):
        eventually(lambda: self.api("POST", f"pulls/{pull['number']}/merge", Do="merge").ok)

    def checkout(self, branch="main", merging=None):
        """A shallow clone of a branch. With a pull request, the branch is made first, by merging that into main."""
        self.jobs += 1
        folder, scratch = self.folder / f"job-{self.jobs}", self.folder / f"merge-{self.jobs}"
        if merging:
            git(self.folder, "clone", "-q", self.remote, scratch)
            git(scratch, "merge", "--no-ff", f"origin/{merging['head']['ref']}")
            git(scratch, "push", "-q", "--force", "origin", f"HEAD:refs/heads/{branch}")
        git(self.folder, "clone", "-q", "--depth=1", "--branch", branch, self.remote, folder)
        return folder

    def judge(self, pull, **variables):
        event = {"pull_request": pull, "number": pull["number"]}
        return self.job("pull_request", event, self.checkout("merged", pull), **variables)

    def refresh(self, checkout):
        return self.job("push", {"ref": "refs/heads/main"}, checkout)

    def job(self, kind, event, checkout, **variables):
        files = Project(self.folder)
        local = {"your-org/ragsnap@main": self.action}
        local |= {f"actions/{name}": self.folder / "stand-ins" for name in ("cache@v5", "upload-artifact@v7")}
        given = {"GITHUB_API_URL": f"{SERVER}/api/v1", "GITHUB_SERVER_URL": SERVER, "GITHUB_REPOSITORY": self.project}
        given |= {"GITHUB_RUN_ID": self.jobs, "KEPT": self.folder / "kept"}
        run = process(
            *("act", kind, "--eventpath", files.write("event.json", event)),
            *("--workflows", files.write("workflow.yml", self.workflow)),
            *("--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-", "--no-cache-server"),
            *(f"--action-cache-path={self.folder}/act", f"--secret=GITHUB_TOKEN={self.session.token}"),
            *(f"--local-repository={name}={folder}" for name, folder in local.items()),
            *(f"--env={name}={value}" for name, value in given.items()),
            cwd=checkout,
            env=os.environ | {"ACT_DISABLE_VERSION_CHECK": "1"} | variables,
        )
        print(run.text)
        return run


@pytest.fixture
def forge(gitea, tmp_path, copy_of_ragsnap):
    return Forge(gitea, tmp_path, copy_of_ragsnap)


def test_actionlint_passes_the_workflow_and_its_use_of_the_action(tmp_path):
    project = Project(tmp_path)
    git(tmp_path, "init", "-q")
    shutil.copy(ROOT / "action.yml", tmp_path)
    local = WORKFLOW.replace("your-org/ragsnap@main", "./")
    project.write(".github/workflows/retrieval.yml", local)
    process("actionlint", cwd=tmp_path).expect(0)
    project.write(".github/workflows/retrieval.yml", local.replace("refresh:", "refresher:"))
    process("actionlint", cwd=tmp_path).expect(1, "refresher")


def test_from_an_edit_to_the_refresh(forge, writer, model, tmp_path, monkeypatch):
    # The worst place for a token is the one where the models are, as when both variables name one folder.
    hub, downloaded = Project(tmp_path / "hub"), model.tokenizer.parents[2]
    shutil.copytree(downloaded, hub.root / downloaded.name)
    hub.write("token", "hf_of_the_team")
    for name in ("HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(hub.root))
    writer.corpus(HANDBOOK).cases(*HANDBOOK_CASES).publish(forge.remote)

    # A harmless edit, on a machine whose Python has no packages.
    process(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare").expect(0)
    writer.push("harmless", "cases/corpus/billing/invoice.md", HANDBOOK["billing/invoice.md"] + "\nIt is a PDF.\n")
    harmless = forge.open("harmless")
    run = forge.judge(harmless, PATH=f"{tmp_path}/bare/bin:{os.environ['PATH']}").expect(0)
    assert "pip installs" not in run.text
    assert not any("FAIL" in comment for comment in forge.comments(harmless))
    assert "./reports/report.html" in forge.kept("page/*")["ragsnap"]
    [models] = forge.kept("*/models/*").values()
    assert "model.onnx" in models and str(hub.root / "token") not in models.split()
    forge.merge(harmless)

    # A harmful one, while main is ahead of its recording. The red job keeps its vectors too.
    writer.push("harmful", "cases/corpus/ops/tls.md", HARMFUL)
    harmful = forge.open("harmful")
    run = forge.judge(harmful).expect(1)
    assert len(forge.kept("*/vectors/*")) == 2 and "Main Save the models" not in run.text
    [comment] = forge.comments(harmful)
    assert "FAIL" in comment.splitlines()[0] and "tls.md" in comment
    link = urlsplit(re.search(r"\((http\S+filename=\S+)\)", comment)[1])
    [name], [lines] = parse_qs(link.query)["filename"], parse_qs(link.query)["value"]
    assert link.path == f"/{forge.project}/new/harmful" and re.fullmatch(r"tls\b.*:", lines.strip())

    # Its acceptance, as in the editor that the link opens.
    writer.push("harmful", name, f"{lines.strip()} renewal is automatic now\n", start="harmful")
    forge.judge(harmful).expect(0)
    [comment] = forge.comments(harmful)
    assert "PASS" in comment.splitlines()[0] and "renewal is automatic" in comment
    forge.merge(harmful)

    # The refresh, during which main moves on.
    checkout = forge.checkout()
    writer.push("main", "cases/corpus/ops/new.md", HOLIDAYS)
    forge.refresh(checkout).expect(0)
    writer.pull()
    assert not (writer.root / name).exists() and "renewal is automatic" in writer.text("reports/baseline.json")
    assert "ops/new.md" in writer.json("fixtures/snapshot.lock")["documents"]
    writer.run("diff").expect(0)


def test_a_merge_queue_is_judged_and_never_refreshed(forge, writer):
    """Even by a workflow that asks for a refresh on every event but a pull request."""
    forge.workflow = re.sub("refresh: .*", "refresh: ${{ github.event_name != 'pull_request' }}", WORKFLOW)
    writer.corpus(HANDBOOK).cases(*HANDBOOK_CASES).publish(forge.remote)

    def queued(branch, name, text):
        writer.push(branch, name, text)
        pull = forge.open(branch)
        base = pull["base"]["sha"]
        queue = f"gh-readonly-queue/main/pr-{pull['number']}-{base}"
        checkout, before = forge.checkout(queue, pull), forge.refs()
        group = {"head_ref": f"refs/heads/{queue}", "base_ref": "refs/heads/main", "base_sha": base}
        run = forge.job("merge_group", {"merge_group": group}, checkout)
        assert forge.refs() == before and not forge.comments(pull)
        return run

    queued("harmless", "cases/corpus/ops/new.md", HOLIDAYS).expect(0)
    queued("harmful", "cases/corpus/ops/tls.md", HARMFUL).expect(1, "tls")


def test_a_refresh_renews_a_draft(forge, writer):
    writer.corpus(HANDBOOK).run("draft").expect(0)
    writer.publish(forge.remote)
    reworded = (
        "# Billing documents\n\nCustomers download their quarterly statement from the portal, as a spreadsheet.\n"
    )
    writer.push("main", "cases/corpus/billing/invoice.md", reworded)

    def queries():
        return {each["query"] for each in writer.golden().values() if "billing/invoice.md" in each["expectedDocs"]}

    outdated = queries()
    forge.refresh(forge.checkout()).expect(0)
    writer.pull()
    assert outdated and queries() and outdated.isdisjoint(queries())
    writer.run("diff").expect(0)


def test_the_service_example_with_every_input(forge, writer):
    inputs = ["suite: search", "allow-blocked: true", "set: |", "  lookup.start-timeout=90", "  remote.timeout=90"]
    forge.workflow += "".join(f"          {line}\n" for line in inputs)
    shutil.copytree(ROOT / "examples/service", writer.root / "search")
    writer.publish(forge.remote, "search")
    writer.push("fewer", "search/config.json", writer.json("search/config.json") | {"topK": 3})
    pull = forge.open("fewer")
    forge.judge(pull).expect(1)
    [comment] = forge.comments(pull)
    assert "FAIL" in comment.splitlines()[0] and "why is my refund late" in comment and "config.json" in comment
    assert "search/reports/report.html" in forge.kept("page/*")["ragsnap-search"]


def test_the_gitlab_job_for_a_merge_request_and_for_main(writer, serve, model, tmp_path):
    downloaded = model.tokenizer.parents[2]
    remote, api = (tmp_path / "remote.git").as_uri(), serve(lambda request: (200, []))
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    # With no Docker, the job runs on this machine's Python.
    writer.write(".gitlab-ci.yml", re.sub(" +image: .*\n", "", GITLAB_JOB))
    writer.corpus(HANDBOOK).cases(*HANDBOOK_CASES).publish(remote)

    def job(branch, **variables):
        """GitLab's runner makes a shallow clone, and checks out a commit and no branch."""
        checkout = tmp_path / f"job-{branch}"
        git(tmp_path, "clone", "-q", "--depth=1", "--branch", branch, remote, checkout)
        git(checkout, "checkout", "-q", "--detach")
        # The model cannot be downloaded here, so the job's cache starts with it.
        cache = checkout / ".gitlab-ci-local/cache/ragsnap/.ragsnap-cache"
        shutil.copytree(downloaded, cache / "models" / downloaded.name)
        variables |= {"CI_DEFAULT_BRANCH": "main", "CI_API_V4_URL": api.url, "RAGSNAP_GITLAB_TOKEN": "glpat-s3cr3t"}
        flags = [f"--variable={name}={value}" for name, value in variables.items()]
        run = process("gitlab-ci-local", "--shell-isolation", "--no-color", *flags, cwd=checkout)
        print(run.text)
        assert any((cache / "vectors").iterdir())
        return run, checkout

    writer.push("harmful", "cases/corpus/ops/tls.md", HARMFUL)
    request = {"IID": 7, "PROJECT_ID": 3, "SOURCE_BRANCH_NAME": "harmful", "TARGET_BRANCH_NAME": "main"}
    request["DIFF_BASE_SHA"] = git(writer.root, "rev-parse", "origin/main").out.strip()
    of_request = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
    run, checkout = job("harmful", CI_PIPELINE_SOURCE="merge_request_event", CI_COMMIT_BRANCH="", **of_request)
    run.expect(1, "tls")
    [note] = [request for request in api.requests if request.method == "POST"]
    assert note.path == "/projects/3/merge_requests/7/notes" and "FAIL" in note.body["body"].splitlines()[0]
    assert "<failure" in (checkout / "reports/junit.xml").read_text()

    writer.push("main", "cases/corpus/ops/new.md", HOLIDAYS)
    job("main", CI_PIPELINE_SOURCE="push", CI_COMMIT_BRANCH="main")[0].expect(0)
    writer.pull()
    assert "ops/new.md" in writer.json("fixtures/snapshot.lock")["documents"]
    assert ".ragsnap-cache" not in git(writer.root, "ls-files").out


def test_the_hook_runs_before_a_commit_and_at_no_other_stage(team, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    team.write(".pre-commit-config.yaml", PRE_COMMIT)
    team.commit()
    hooks = ("pre-commit", "run", "--all-files")
    assert "mutable" not in process(*hooks, cwd=team.root).expect(0, "ragsnap diff").text
    team.fixture("disk", "ops/elsewhere.md")
    process(*hooks, cwd=team.root).expect(1, "disk")
    assert "ragsnap diff" not in process(*hooks, "--hook-stage=pre-push", cwd=team.root).expect(0).text
