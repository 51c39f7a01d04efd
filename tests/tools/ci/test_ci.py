"""`ragsnap ci` in real repositories. The source is a Python lookup over the corpus, and the API a loopback stand-in."""

import json
import os
import re
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from support import HANDBOOK, Project, case, commit, git
from team import CASES, TOPICS

TOKEN = "ghs_s3cr3tT0kenOfTheJob"
LOOKUP = """
import os, pathlib, re
def search(query):
    assert not any("s3cr3t" in value for value in os.environ.values())
    if os.environ.get("SOURCE") == "down":
        raise ConnectionRefusedError("down")
    os.environ["SOURCE"]
    corpus = pathlib.Path(os.environ.get("INSTALLED") or pathlib.Path(__file__).parent) / "cases/corpus"
    texts = {path.relative_to(corpus).as_posix(): path.read_text() for path in corpus.rglob("*.md")}
    words = {doc: re.findall(r"\\w+", text.lower()) for doc, text in texts.items()}
    counts = {doc: sum(word in query.split() for word in words[doc]) for doc in texts}
    ranked = sorted(filter(counts.get, texts), key=lambda doc: (-counts[doc], doc))
    return [{"docId": doc, "content": texts[doc]} for doc in ranked]
"""
SETTINGS = '[remote]\nretries = 0\n[lookup]\nsource = "python"\nfunction = "finder:search"\n'
HARMLESS = {"ops/deploy.md": TOPICS["ops/deploy.md"] + "\n\n"}
HARMS_DISK = {"ops/a-faq.md": "The disk is full, full, full."}
HARMS_TLS = {"ops/a-tls.md": "The certificate expires, expires."}


class Repo(Project):
    """Each command has a process of its own, since it imports the lookup."""

    run = Project.spawn

    def git(self, *words):
        return git(self.root, *words).out.strip()

    def commit(self):
        commit(self.root)
        return self

    def branch(self, name="work"):
        self.git("checkout", "-q", "-b", name)
        return self

    def accept(self, *flags):
        self.run("snapshot").expect(0)
        self.run("baseline-update", *flags).expect(0)
        return self.commit()

    def ci(self, *flags):
        """On a checkout that is clean afterwards, as the next job's would be."""
        run = self.run("ci", *(flags or ["--base=main"]))
        self.git("checkout", "-q", ".")
        return run

    def kind(self):
        return self.json("reports/diff.json")["reference"]["kind"]

    def listed(self, status="newlyFailing"):
        return [row["caseId"] for row in self.json("reports/diff.json")[status]]


@pytest.fixture(autouse=True)
def _outside_ci(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "CI_", "GIT_"))]:
        monkeypatch.delenv(name)
    for name, value in {"SOURCE": "up", "PYTHONDONTWRITEBYTECODE": "1", "GIT_CONFIG_GLOBAL": os.devnull}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "origin/suite").corpus(TOPICS).cases(*CASES)
    repo.settings(SETTINGS)
    repo.write("finder.py", LOOKUP)
    git(repo.root.parent, "init", "-q")
    return repo.accept()


def test_main_ahead_and_red_is_told_apart_from_the_branch(repo):
    head = repo.corpus(HARMS_DISK).commit().branch().corpus(HARMLESS).commit().git("rev-parse", "HEAD")
    repo.ci().expect(0, "disk")
    assert repo.json("reports/diff.json")["documents"]["added"] == [] and repo.git("rev-parse", "HEAD") == head
    assert re.search("Already wrong on main.*disk", repo.text("reports/diff.md")) and repo.kind() == "merge-base"
    assert "<failure" not in repo.text("reports/junit.xml") and repo.text("reports/report.html")
    repo.corpus(HARMS_TLS).commit().ci().expect(1)
    assert repo.listed() == ["tls"]


def test_a_branch_with_a_baseline_of_its_own_is_not_blamed_for_main_either(repo):
    repo.branch()
    repo.cases(*CASES, case("new", ["ops/deploy.md"], query="bad release")).accept().git("checkout", "-q", "main")
    repo.corpus(HARMS_DISK).commit().git("checkout", "-q", "work")
    repo.git("merge", "main")
    repo.ci().expect(0, "disk")
    assert repo.listed("added") == ["new"]


def test_an_accept_file_on_main_covers_no_further_loss(repo):
    repo.corpus(HARMS_DISK).write("cases/accept/old.txt", "disk: the FAQ is as good\n")
    repo.commit().branch().corpus(HARMLESS).commit().ci().expect(0)
    assert "as good" not in repo.text("reports/diff.md")
    repo.corpus({"ops/disk.md": "Nothing of use."}).commit().ci().expect(1, "disk")
    repo.write("cases/accept/new.txt", "disk: the page is retired\n")
    repo.commit().ci().expect(0, "the page is retired")


def test_a_cut_that_main_accepted_is_not_granted_again(repo):
    def with_sentences(count):
        return {"ops/tls.md": TOPICS["ops/tls.md"] + "".join(f" Step {n} takes a while." for n in range(count))}

    repo.corpus(with_sentences(20)).accept()
    repo.corpus(with_sentences(10)).write("cases/accept/old.txt", "tls [page cut 50%]: those steps are automatic\n")
    repo.commit().branch().corpus(with_sentences(9)).commit().ci().expect(0)
    repo.corpus(with_sentences(5)).commit().ci().expect(1, "tls")


def test_a_branch_may_accept_what_main_lost(repo):
    repo.corpus(HARMS_DISK).commit().branch().write("cases/accept/a.txt", "disk: the FAQ is as good\n")
    repo.commit().ci().expect(0, "the FAQ is as good")


def test_the_branchs_code_is_not_taken_for_main(repo, monkeypatch):
    """Its lookup reads the real checkout even from a scratch copy, as an installed package would."""
    repo.corpus(HARMLESS).commit().branch().corpus(HARMS_DISK).commit()
    monkeypatch.setenv("INSTALLED", str(repo.root))
    repo.ci().expect(1, "could not be told apart")
    assert (repo.listed(), repo.kind()) == (["disk"], "baseline")


def test_a_module_from_the_real_checkout_is_not_taken_for_main(repo):
    repo.write("helper.py", "")
    repo.write("finder.py", f"import sys; sys.path.insert(0, {str(repo.root)!r}); import helper\n{LOOKUP}")
    repo.accept().corpus(HARMS_DISK).commit().branch().corpus(HARMLESS).commit().ci().expect(1, "helper.py")
    assert repo.kind() == "baseline"


def test_a_case_that_mains_baseline_lacks_is_never_mains_loss(repo, monkeypatch):
    new = case("new", ["ops/deploy.md"], query="bad release", maxRank=1)
    repo.cases(*CASES, new).commit().branch().corpus({"ops/a.md": "A bad release, a bad release."}).commit()
    monkeypatch.setenv("INSTALLED", str(repo.root))
    assert "Already wrong" not in repo.ci().expect(1, "(new)").out


def test_the_merge_base_is_run_unless_nothing_changed_since_its_baseline(repo):
    assert "scratch copy" not in repo.branch().corpus(HARMLESS).commit().ci().expect(0).err
    assert repo.kind() == "merge-base"
    repo.git("checkout", "-q", "main")
    repo.write("../requirements.txt", "anything==2\n")
    repo.commit().branch("later").ci().expect(0, "scratch copy")


@pytest.mark.parametrize(("line", "codes"), [("disk [rank 2]", (0, 1)), ("disk", (1, 1))])
def test_where_main_cannot_be_run_its_line_lowers_the_reference_only_as_far_as_it_says(team, line, codes):
    team.corpus(HARMS_DISK).write("cases/accept/a.txt", f"{line}: the FAQ is as good\n")
    team.commit().branch("work").run("ci", "--base=main").expect(codes[0], "could not be told apart")
    team.corpus({"ops/b-faq.md": HARMS_DISK["ops/a-faq.md"]}).commit().run("ci", "--base=main").expect(codes[1], "3rd")


def test_a_case_that_main_added_since_its_baseline_is_dropped_only_with_a_reason(team):
    team.cases(*CASES, case("new", ["ops/deploy.md"], query="bad release")).commit().branch("work")
    team.cases(*CASES).accept().run("ci", "--base=main").expect(1, "(new)")
    team.write("cases/accept/a.txt", "new [removed]: it was a slip\n")
    team.commit().run("ci", "--base=main").expect(0, "it was a slip")
    team.accept().run("ci", "--base=main").expect(0, "it was a slip")


def test_a_draft_may_not_slip_where_any_other_tracked_file_changed(repo):
    repo.settings(f"{SETTINGS}[gate]\nmax-drop = 1\nmax-drift = 1\n")
    repo.cases(CASES[0] | {"origin": "extracted"}, *CASES[1:]).accept("--note=a draft")
    repo.branch().corpus(HARMS_DISK).commit().ci().expect(0, "ops/a-faq.md")
    repo.write("../requirements.txt", "anything==2\n")
    repo.commit().ci().expect(1, "requirements.txt")


@pytest.mark.parametrize(("is_local", "code"), [("true", 0), ("false", 1)])
def test_an_ingest_runs_in_a_copy_only_where_its_index_is_local(repo, tmp_path, is_local, code):
    log = tmp_path / "ingests"
    ingest = json.dumps([sys.executable, "-c", f"import os; print(os.getcwd(), file=open({str(log)!r}, 'a'))"])
    repo.settings(f"{SETTINGS}ingest = {ingest}\nlocal-index = {is_local}\n")
    repo.accept().corpus(HARMS_DISK).commit().branch().corpus(HARMLESS).commit().ci().expect(code, "disk")
    assert (set(log.read_text().splitlines()) == {str(repo.root)}) == (is_local == "false")


def test_what_the_job_records_is_judged_and_not_what_was_committed(repo):
    forged = repo.text("fixtures/disk.json")
    repo.branch().corpus(HARMS_DISK).run("snapshot").expect(0)
    repo.write("fixtures/disk.json", forged)
    repo.commit().run("diff").expect(0)
    repo.ci().expect(1, "(disk)", "ops/a-faq.md")
    assert "Expand the volume" in repo.text("reports/diff.md") and "full, full, full" in repo.text("reports/diff.md")


def test_a_sketch_that_the_branch_wrote_by_hand_hides_no_cut(repo):
    repo.corpus({"ops/disk.md": TOPICS["ops/disk.md"] + " Nobody asks about this long remark." * 9}).accept()
    whole = repo.json("fixtures/snapshot.lock")["sketches"]["ops/disk.md"]["sections"]
    repo.branch().corpus({"ops/disk.md": TOPICS["ops/disk.md"] + " Nobody asks." * 9}).run("snapshot").expect(0)
    lock = repo.json("fixtures/snapshot.lock")
    lock["sketches"]["ops/disk.md"]["sections"] = whole
    repo.write("fixtures/snapshot.lock", lock)
    repo.commit().run("diff").expect(0)
    repo.ci().expect(1, "cuts text from ops/disk.md")


def test_a_source_that_cannot_be_reached(repo, monkeypatch):
    monkeypatch.setenv("SOURCE", "down")
    repo.branch().ci().expect(3)
    assert "CANNOT TELL" in repo.text("reports/diff.md") and "<error" in repo.text("reports/junit.xml")
    assert "nothing was run" in repo.ci("--base=main", "--allow-blocked").expect(0).out.splitlines()[0]
    assert repo.json("reports/diff.json")["recorded"] is False
    repo.corpus(HARMLESS).run("snapshot").expect(3)
    repo.commit().ci("--base=main", "--allow-blocked").expect(2, "stale")


@pytest.mark.parametrize(("failing", "status"), [("disk", 503), ("invoice", 503), ("", 500)])
def test_a_source_that_can_be_reached_is_not_excused(team, failing, status):
    search = team.service.answer
    team.service.answer = lambda ask: (status, {}) if failing in ask.body["query"] else search(ask)
    team.branch("work").run("ci", "--base=main", "--allow-blocked", "--set=remote.retries=0").expect(3)


def test_a_refusal_is_excused_only_on_request_and_where_the_token_is_missing(team, monkeypatch):
    team.service.answer = lambda request: (401, {})
    team.branch("work").run("ci", "--base=main").expect(2, "401")
    team.run("ci", "--base=main", "--allow-blocked").expect(0, "nothing was run")
    monkeypatch.setenv("RAGSNAP_LOOKUP_TOKEN", "a-wrong-t0ken")
    team.run("ci", "--base=main", "--allow-blocked").expect(2, "401")


def test_with_json_standard_output_is_the_report_alone(team):
    assert json.loads(team.branch("work").run("ci", "--base=main", "--json").expect(0).out)["recorded"] is True
    team.service.stop()
    assert json.loads(team.run("ci", "--json", "--set=remote.retries=0").expect(3).out)["passed"] is False


def test_a_refresh_moves_a_label_and_then_has_nothing_left_to_do(repo):
    (repo.root / "cases/corpus/ops/tls.md").rename(repo.root / "cases/corpus/ops/certificates.md")
    repo.commit().run("ci", "--refresh").expect(0)
    head = repo.git("rev-parse", "HEAD")
    assert (repo.golden()["tls"]["expectedDocs"], repo.git("status", "--porcelain")) == (["ops/certificates.md"], "")
    repo.run("ci", "--refresh").expect(0)
    assert repo.git("rev-parse", "HEAD") == head


def test_a_refresh_commits_the_suite_alone_and_never_a_loss(repo):
    start = repo.git("rev-parse", "HEAD")
    repo.ci("--refresh").expect(0)
    assert repo.git("rev-parse", "HEAD") == start
    baseline, start = repo.text("reports/baseline.json"), repo.corpus(HARMS_DISK).commit().git("rev-parse", "HEAD")
    repo.run("ci", "--refresh").expect(1, "disk")
    assert (repo.git("rev-parse", "HEAD"), repo.text("reports/baseline.json")) == (start, baseline)
    repo.git("checkout", ".")
    repo.write("cases/accept/a.txt", "disk: the FAQ is as good\n")
    repo.commit().write("staged.txt", "Not the suite's.")
    repo.git("add", "staged.txt")
    repo.run("ci", "--refresh").expect(0)
    assert repo.git("status", "--porcelain") == "A  suite/staged.txt"
    assert "suite/cases/accept/a.txt" in repo.git("show", "--name-only") and "as good" in repo.text(
        "reports/baseline.json"
    )
    repo.run("diff").expect(0)


def test_the_built_in_source_with_drafts(tmp_path, model):
    repo = Repo(tmp_path / "suite").corpus(HANDBOOK)
    repo.run("draft").expect(0)
    git(repo.root, "init", "-q")
    page = "# Holidays\n\nThe office stays closed for the whole of August, and parcels wait at the depot.\n"
    repo.accept().corpus({"ops/holidays.md": page}).commit().branch()
    repo.corpus({"ops/deploy.md": "# Rollback\n\nA faulty version is undone from the dashboard by anyone on call.\n"})
    repo.commit().ci("--base=main", "--verbose").expect(0, "ops/deploy.md")
    assert repo.json("reports/diff.json")["documents"]["added"] == []
    repo.ci("--refresh").expect(0)
    assert repo.json("reports/diff.json")["uncovered"] == []
    assert "ops/holidays.md" in repo.text("cases/golden.json") and repo.git("status", "--porcelain") == ""
    repo.run("diff").expect(0)
    assert repo.json("reports/diff.json")["outdated"] == []


class Api:
    """Keeps comments as GitHub and GitLab do, two to a page."""

    def __init__(self, serve):
        self.comments = [{"id": number, "body": "Looks good."} for number in range(5)]
        self.server = serve(self.answer)

    def answer(self, request):
        if TOKEN not in (request.headers.get("PRIVATE-TOKEN"), request.headers.get("Authorization", "")[7:]):
            return 401, {"message": str(request.headers)}
        path = urlsplit(request.path)
        if path.path == "/user":
            return 403, {}
        if request.method == "GET":
            page = int(parse_qs(path.query)["page"][0])
            more = {"Link": '<next>; rel="next"'} if 2 * page < len(self.comments) else {}
            return 200, self.comments[2 * page - 2 : 2 * page], more
        if request.method == "POST":
            self.comments.append({"id": len(self.comments), "user": {"type": "Bot"}, **request.body})
        else:
            self.comments[int(path.path.rpartition("/")[2])].update(request.body)
        return {}


@pytest.fixture
def api(serve):
    return Api(serve)


def with_news(repo):
    return repo.branch().cases(*CASES, case("new", ["ops/deploy.md"], query="bad release")).commit()


def job_on(service, repo, api, tmp_path, monkeypatch, source="team/docs"):
    """A shallow clone of the branch, with the variables that the service sets."""
    git(tmp_path, "clone", "-q", "--depth=1", repo.root.parent.as_uri(), "clone")
    head = {"ref": "work", "repo": {"full_name": source}}
    event = Project(tmp_path).write(
        "event.json", {"pull_request": {"number": 7, "head": head, "base": {"ref": "main"}}}
    )
    request = {"IID": 7, "PROJECT_ID": 3, "SOURCE_BRANCH_NAME": "work", "TARGET_BRANCH_NAME": "main"}
    request |= {"DIFF_BASE_SHA": repo.git("rev-parse", "main"), "SOURCE_PROJECT_URL": "http://forge/team/docs"}
    github = {"ACTIONS": "true", "EVENT_PATH": event, "REPOSITORY": "team/docs", "API_URL": api.server.url}
    github |= {"SERVER_URL": "http://forge", "TOKEN": TOKEN, "STEP_SUMMARY": tmp_path / "summary.md"}
    variables = {f"GITHUB_{name}": value for name, value in github.items()} | {"GH_TOKEN": TOKEN}
    if service == "gitlab":
        variables = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
        variables |= {"CI_API_V4_URL": api.server.url, "RAGSNAP_GITLAB_TOKEN": TOKEN}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return Repo(tmp_path / "clone/suite")


@pytest.mark.parametrize(
    ("service", "editor", "keys", "edit"),
    [
        ("github", "new", ("filename", "value"), ("PATCH", "/repos/team/docs/issues/comments/5")),
        ("gitlab", "-/new", ("file_name", "content"), ("PUT", "/projects/3/merge_requests/7/notes/5")),
    ],
)
def test_one_comment_whose_link_accepts_the_loss(repo, api, tmp_path, monkeypatch, service, editor, keys, edit):
    hostile = "::error::@all <b>#1: x"
    repo.cases(CASES[0] | {"caseId": hostile}, *CASES[1:]).accept("--note=renamed")
    job = job_on(service, repo.branch().corpus(HARMS_DISK).commit(), api, tmp_path, monkeypatch)
    run = job.run("ci").expect(1)
    comment = api.comments[5]["body"]
    assert TOKEN not in run.text + comment and not re.search(r"(?m)^\s*::error", run.text)
    assert not re.search("@all|<b>", re.sub(r"(?m)^    .*|`[^`]*`", "", comment))
    link = urlsplit(re.search(r"\((http\S+\?\S+)\)", comment)[1])
    [name], [line] = (parse_qs(link.query)[key] for key in keys)
    assert (link.path, name) == (f"/team/docs/{editor}/work", "suite/cases/accept/pr-7.txt")
    job.write(f"../{name}", f"{line.strip()} the FAQ is as good\n")
    job.git("checkout", ".")
    job.run("ci").expect(0)
    assert len(api.comments) == 6 and api.server.requests[-1][:2] == edit
    assert re.search("PASS.*accepted", api.comments[5]["body"].splitlines()[0])


def test_comments_of_people_and_of_other_suites_are_left_alone(repo, api, tmp_path, monkeypatch):
    job = job_on("github", with_news(repo), api, tmp_path, monkeypatch)
    job.run("ci").expect(0)
    assert "PASS" in (tmp_path / "summary.md").read_text()
    api.comments[5]["user"] = {"type": "User"}
    job.run("ci").expect(0)
    Repo(job.root.rename(job.root.parent / "other")).run("ci").expect(0)
    assert len(api.comments) == 8


def test_a_comment_that_cannot_be_posted_is_a_warning(repo, api, tmp_path, monkeypatch):
    job = job_on("github", with_news(repo), api, tmp_path, monkeypatch)
    for answer in (lambda request: (403, request.headers), lambda request: b"<html>"):
        api.server.answer = answer
        assert TOKEN not in job.run("ci").expect(0, "comment was not posted").text
    api.server.stop()
    job.run("ci").expect(0, "comment was not posted")
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.delenv("GH_TOKEN")
    job.run("ci").expect(0, "GITHUB_TOKEN")


def test_settings_that_cannot_be_read_take_back_a_pass(repo, api, tmp_path, monkeypatch):
    job = job_on("github", with_news(repo), api, tmp_path, monkeypatch)
    job.run("ci").expect(0)
    job.settings("[lookup")
    job.run("ci").expect(2)
    assert "CANNOT TELL" in api.comments[5]["body"].splitlines()[0] and "<error" in job.text("reports/junit.xml")


def test_a_fork_with_no_secrets(repo, api, tmp_path, monkeypatch):
    job = job_on("github", repo.branch(), api, tmp_path, monkeypatch, source="stranger/docs")
    monkeypatch.delenv("SOURCE")
    job.run("ci").expect(2)
    job.run("ci", "--allow-blocked").expect(0, "nothing was run")
    job.run("ci", "--refresh").expect(2, "pull request")
    job.corpus(HARMLESS).run("ci", "--allow-blocked").expect(2, "stale")
    assert "CANNOT TELL" in api.comments[5]["body"].splitlines()[0]


def test_where_nothing_changed_no_comment_is_posted_and_an_old_one_is_brought_up_to_date(
    repo, api, tmp_path, monkeypatch
):
    job = job_on("github", repo.branch().corpus(HARMLESS).commit(), api, tmp_path, monkeypatch)
    job.run("ci").expect(0)
    assert len(api.comments) == 5
    job.corpus(HARMS_DISK).run("ci").expect(1)
    (job.root / "cases/corpus/ops/a-faq.md").unlink()
    job.run("ci").expect(0)
    assert len(api.comments) == 6 and "PASS" in api.comments[5]["body"].splitlines()[0]
