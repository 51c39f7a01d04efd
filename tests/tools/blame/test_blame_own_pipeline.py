"""A team's own ingest, its noise, and an index that changes by itself."""

import os
import random

import pytest

from local_pipeline import INGEST, edit, with_baseline, with_ingest
from support import Project, blocks, case, commit, git


def blame(project, *flags, **options):
    run = project.spawn("blame", *flags, **options).expect(0)
    return run, causes_in(project)


def causes_in(project):
    return {row["caseId"]: row["causes"] for row in project.json("reports/blame.json")["cases"]}


def test_the_ingest_the_lookup_and_a_document_are_told_apart_and_the_real_index_is_untouched(project):
    with_baseline(with_ingest(project))
    edit(
        project,
        "ingest.py",
        "[:MOST]",
        '[:MOST].replace("certificate expires", "").replace("Renew the certificate before it expires", "")',
    )
    edit(project, "retrieval.py", "BANNED = []", 'BANNED = ["billing/invoice.md"]')
    project.corpus({"billing/hub.md": "refund money refund money"})
    project.spawn("seed").expect(0)
    index = project.root / "index" / "texts.json"
    before = index.stat().st_mtime_ns, project.stored("*.py", "index/*", "cases/**/*", ".ragsnap/*")
    run, causes = blame(project)
    assert causes == {"tls": ["ingest.py"], "invoice": ["retrieval.py"], "refund": ["billing/hub.md"]}, run.text
    assert project.json("reports/blame.json")["reproduced"]
    assert (index.stat().st_mtime_ns, project.stored("*.py", "index/*", "cases/**/*", ".ragsnap/*")) == before


def test_without_local_index_the_ingest_sees_only_the_real_state(project, tmp_path):
    log = tmp_path / "log"
    with_baseline(
        with_ingest(project, local=False, ingest=f"{INGEST}print(sys.argv[1:], file=open({str(log)!r}, 'a'))\n")
    )
    edit(project, "ragsnap.toml", '"{corpus}"]', '"{corpus}", "--new"]')
    project.corpus({"billing/hub.md": "refund money refund money"})
    log.unlink()
    run, causes = blame(project)
    assert causes == {"refund": []}
    run.expect(0, "lookup.local-index", "billing/hub.md")
    project.write("other/a.md", "other")
    project.spawn("compare", "--set=corpus.path=other").expect(2, "lookup.local-index")
    project.spawn("search", "refund", "--set=corpus.path=other").expect(2, "lookup.local-index")
    assert set(log.read_text().splitlines()) == {str([str(project.root.resolve() / "cases/corpus"), "--new"])}


def test_an_ingest_that_reaches_the_real_index_from_a_copy_never_gets_old_documents(project):
    absolute = INGEST.replace("pathlib.Path(__file__).parent", f"pathlib.Path({str(project.root)!r})")
    with_ingest(project, ingest=absolute)
    edit(project, "retrieval.py", "pathlib.Path(__file__).parent", f"pathlib.Path({str(project.root)!r})")
    with_baseline(project).corpus({"billing/hub.md": "refund money refund money"})
    run, causes = blame(project)
    assert causes == {"refund": []}
    run.expect(0, "relative path")
    assert "billing/hub.md" in project.json("index/texts.json")


def test_code_on_the_import_path_is_taken_from_the_copy(project, monkeypatch):
    with_ingest(project).write("src/rules.py", "BANNED = []\n")
    edit(project, "retrieval.py", "BANNED = []", "from rules import BANNED")
    project.settings(project.text("ragsnap.toml") + 'watch = ["src/*.py"]\n')
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"), prepend=os.pathsep)
    with_baseline(project).write("src/rules.py", 'BANNED = ["ops/tls.md"]\n')
    assert blame(project)[1] == {"tls": ["src/rules.py"]}


def test_what_a_rebuild_alone_mends_is_no_files_fault(project):
    with_baseline(with_ingest(project)).corpus({"ops/lunch.md": "Soup is served at noon."})
    project.spawn("seed").expect(0)
    project.write("index/texts.json", project.json("index/texts.json") | {"left-over.md": "refund money refund money"})
    run, causes = blame(project)
    assert causes == {"refund": []}
    run.expect(0, "seed --rebuild")


def started(project, service, more):
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n{more}')
    git(project.root, "init", "-q")
    project.run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    commit(project.root)
    return project


def test_a_deleted_page_that_the_service_still_returns_is_named(project, serve):
    project.corpus({"a.md": "The answer.", "old.md": "Old prices."}).cases(case("q", ["a.md"]))
    started(project, serve(lambda request: blocks("a.md", "old.md")), "")
    (project.root / "cases/corpus/old.md").unlink()
    project.run("blame").expect(0, "old.md")
    assert causes_in(project) == {"q": ["old.md"]}


def test_a_new_index_is_named_and_a_comment_is_not(project, serve):
    state = {"version": "monday", "docs": "a"}
    service = serve(lambda request: blocks(*state["docs"]) | {"version": state["version"]})
    project.cases(case("q")).write("retrieval.py", "K = 5\n")
    started(project, service, 'version = "version"\nwatch = ["retrieval.py"]\n')
    state.update(version="tuesday", docs="b")
    project.write("retrieval.py", "# Five is enough.\nK = 5\n")
    assert "retrieval.py" not in project.run("blame").expect(0).text
    assert '"monday" -> "tuesday"' in project.json("reports/blame.json")["cases"][0]["cause"]
    project.write("retrieval.py", "K = 1\n")
    project.run("blame").expect(0)
    assert "retrieval.py" in project.json("reports/blame.json")["cases"][0]["cause"]


@pytest.mark.parametrize("repeats", [1, 8])
def test_a_setting_that_does_nothing_is_not_accused_of_noise(project, serve, repeats):
    chance, miss = random.Random(repeats), [0.0]

    def answer(request):
        is_broken = request.body["q"] == "query 0" and request.body["harmful"]
        return blocks(*(["z"] if is_broken or chance.random() < miss[0] else ["a"]), *chance.sample("bcd", 2))

    settings = f'repeats = {repeats}\nrequest = {{ q = "{{query}}", idle = 1, harmful = false }}\n'
    started(project.cases(*map(case, range(8))), serve(answer), settings + "[remote]\nconcurrency = 1\n")
    miss[0] = 0.2
    edit(project, "ragsnap.toml", "idle = 1, harmful = false", "idle = 2, harmful = true")
    run = project.run("blame").expect(0)
    report = project.json("reports/blame.json")
    assert [(row["caseId"], "harmful" in row["cause"], "idle" in row["cause"]) for row in report["cases"]] == [
        ("0", True, False)
    ]
    assert [row["delta"] for row in report["changes"] if "idle" in row["name"]] == [None]
    assert report["reproduced"]
    assert ("lookup.repeats" in run.err) == (repeats == 1)


def test_a_setting_that_makes_the_pipeline_noisier_is_named(project, serve):
    chance = random.Random(0)
    service = serve(lambda request: blocks("z" if chance.random() < request.body["miss"] else "a"))
    settings = 'repeats = 8\nrequest = { q = "{query}", idle = 1, miss = 0.1 }\n[remote]\nconcurrency = 1\n'
    started(project.cases(*map(case, range(12))), service, settings)
    edit(project, "ragsnap.toml", "idle = 1, miss = 0.1", "idle = 2, miss = 0.5")
    project.run("loop").expect(1, "noisier")
    [line] = [line for line in project.run("blame").expect(0).out.splitlines() if "noisier" in line]
    assert "lookup.request.miss" in line
    assert "idle" not in line


def test_a_suite_inside_a_larger_checkout_with_a_new_watched_file_and_ignored_keys(tmp_path):
    top, project = Project(tmp_path / "repo"), with_ingest(Project(tmp_path / "repo" / "tests" / "rag"))
    (project.root / ".git").rename(top.root / ".git")
    (project.root / "cases" / "corpus").rename(top.root / "docs")
    (project.root / "cases" / "corpus").symlink_to("../../../docs")
    top.write(".gitignore", ".env\n")
    top.write(".env", "KEY=1\n")
    reading = 'open("../../.env")\nMOST = int(open("most.txt").read()) if pathlib.Path("most.txt").exists() else 1000'
    edit(project, "ingest.py", "MOST = 1000", reading)
    edit(project, "ingest.py", "pathlib.Path(sys.argv[1])", 'pathlib.Path("cases/corpus")')
    project.spawn("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    commit(top.root)
    project.write("most.txt", "30")
    project.settings(project.text("ragsnap.toml") + 'watch = ["most.txt"]\n')
    top.write("docs/billing/hub.md", "refund money refund money")
    run, causes = blame(project)
    shrunk = {"tls": ["most.txt"], "invoice": ["most.txt"]}
    assert causes == {"disk": ["most.txt"], "refund": ["billing/hub.md"], **shrunk}, run.text


FAULTY = """import json, pathlib
BANNED = open("banned.txt").read().split()
CONFIG = json.loads((pathlib.Path(__file__).parent / "config.json").read_text())

def find(query, kb_scope):
    name = query.split()[1]
    if name in BANNED:
        return []
    most = {CONFIG["blank"]: 0, "cut": CONFIG["most"]}.get(name)
    text = ("A passage of some length. " * 4)[:most]
    stray = [{"docId": "z", "content": text, "kbScope": "other"}] if kb_scope and not CONFIG["filter"] else []
    return [{"docId": "a", "content": text}, *stray]
"""


def test_faults_in_the_passages_are_traced_to_their_values_and_to_a_file_that_nobody_watches(project):
    config = {"blank": "none", "most": 200, "filter": True, "apiKey": "old-key-123456"}
    project.write("faulty.py", FAULTY)
    project.write("config.json", config)
    project.write("banned.txt", "")
    project.write("README.md", "Notes.")
    project.settings('[lookup]\nsource = "python"\nfunction = "faulty:find"\nwatch = ["config.json"]\n')
    project.cases(case("blank"), case("cut"), case("scoped", kbScope="mine"), case("log", (), unlabelled=True))
    git(project.root, "init", "-q")
    project.spawn("snapshot", cwd=project.root).expect(0)
    project.run("baseline-update").expect(0)
    commit(project.root)
    project.write("config.json", {"blank": "blank", "most": 10, "filter": False, "apiKey": "new-key-123456"})
    project.write("banned.txt", "log")
    project.write("README.md", "More notes.")

    run, causes = blame(project, cwd=project.root)
    assert causes == {"blank": [], "cut": [], "scoped": [], "log": []}
    assert "config.json" in run.out.splitlines()[1]
    run.expect(0, "lookup.local-index = true")

    project.settings(project.text("ragsnap.toml") + "local-index = true\n")
    run, causes = blame(project, cwd=project.root)
    assert causes == {name: ["config.json"] for name in ("blank", "cut", "scoped")} | {"log": ["banned.txt"]}
    run.expect(0, "most: 200 -> 10", "filter: true -> false")
    assert "key-123456" not in run.text + project.text("reports/blame.json")
