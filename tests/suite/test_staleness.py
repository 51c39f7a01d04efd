"""Changes that the gate must see, and those that it must not."""

import os

import pytest

from ragsnap.engine.store.connection import connect
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.fixture_writer import drop_fixtures, restore_fixtures
from ragsnap.suite.suite import open_suite
from support import blocks, case
from team import TOPICS

CODE = 'def search(query):\n    return [{"docId": "a", "content": "text"}]\n'


def test_the_functions_own_file_is_watched_anywhere_in_the_repository(project, tmp_path):
    (tmp_path / ".git").mkdir()
    source = project.write("../app/rag.py", CODE)
    project.cases(case("q")).settings('[lookup]\nsource = "python"\nfunction = "rag:search"\n')
    project.spawn("snapshot", env=os.environ | {"PYTHONPATH": str(source.parent)}).expect(0)
    project.run("baseline-update").expect(0)
    project.write(source, CODE.replace("\n", "\r\n"))
    project.run("diff").expect(0)
    project.write(source, "def search(query):\n    return []\n")
    project.run("diff").expect(2, "code: ../app/rag.py changed")
    source.unlink()
    project.run("diff").expect(2, "../app/rag.py is gone")


def test_watched_files_of_a_service(team):
    team.write("src/rag/rank.java", "one\n")
    team.configure('watch = ["src/rag/**"]\n').accept()
    for name in ("src/rag/__pycache__/x.pyc", "src/rag/x.pyc", "src/rag/.swap", "src/rag/.cache/x", "src/other.java"):
        team.write(name, "noise")
    team.run("diff").expect(0)
    team.write("src/rag/rank.java", "two\n")
    team.write("src/rag/deep/new.sql", "new")
    team.run("diff").expect(2, "src/rag/rank.java changed, src/rag/deep/new.sql is new")
    team.run("loop", "--verbose").expect(0, "Differs from the baseline: code: src/rag/rank.java changed")
    team.configure('watch = ["src/rga/**"]\n')
    for verb in ("diff", "snapshot"):
        team.run(verb).expect(2, '"src/rga/**", which matches no file')


def test_watching_everything_is_not_stale_at_once(team):
    team.configure('watch = ["**"]\n').accept().run("loop").expect(0, "same results")


def test_a_mode_or_scope_in_the_file_is_a_change_and_on_the_command_line_is_not(project, serve):
    url = f'[lookup]\nsource = "http"\nurl = "{serve(lambda request: blocks("a")).url}"\n'
    project.cases(case("q")).settings(url)
    project.run("snapshot").expect(0)
    project.run("baseline-update").expect(0)
    for line, named in (('search.mode = "dense"', '"hybrid" -> "dense"'), ('kb-scope = "ops"', 'unset -> "ops"')):
        project.settings(f"{url}[retrieval]\n{line}\n")
        project.run("diff").expect(2, "stale", named)
    project.settings(url)
    project.run("snapshot", "--search-mode=dense").expect(0)
    project.run("diff").expect(0, "dense against a hybrid baseline")
    project.settings(f'{url}[retrieval]\nsearch.mode = "dense"\n')
    project.run("diff").expect(0)


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("lookup.url=http://127.0.0.1:1/v2/search", 2),
        ("lookup.url=http://127.0.0.1:1/search?index=old", 2),
        ("lookup.mode-names.hybrid=BM25_ONLY", 2),
        ("lookup.headers.X-Index=old", 2),
        ("lookup.url=https://user:secret@localhost:2/search/", 0),
        ("lookup.url=http://127.0.0.1:1/search?api_key=secret", 0),
        ("lookup.headers.Authorization=Bearer secret", 0),
        ("lookup.headers.X-Team={token}", 0),
    ],
)
def test_the_host_and_the_secrets_stay_free(team, setting, code):
    team.run("diff", "--set", setting).expect(code)


def test_a_lock_that_is_gone_needs_a_note(team):
    (team.root / "fixtures/snapshot.lock").unlink()
    team.run("diff").expect(1, "snapshot.lock is gone")
    team.run("baseline-update").expect(1)
    team.run("baseline-update", "--note=another program records them now").expect(0)
    team.run("diff", "--base=main").expect(0, "another program records them now")


def test_a_request_edit_is_no_new_back_end(team):
    search = team.service.answer
    team.service.answer = lambda request: {"candidates": search(request)["blocks"]}
    team.configure('blocks = "candidates"\nrequest = { query = "{query}", debug = true }\n')
    team.run("loop").expect(1, 'lookup.blocks changed: "blocks" -> "candidates"')


def test_a_blocked_record_excuses_only_the_state_that_it_was_written_for(team):
    search, team.service.answer = team.service.answer, lambda request: (503, {})
    team.configure("[remote]\nretries = 0\n").corpus({"ops/new.md": "New."})
    team.run("snapshot").expect(3, "refresh-blocked.md")
    team.run("diff").expect(0, "could not be reached", "1 added (ops/new.md)")
    team.corpus({"ops/new.md": "Newer."})
    for verb in ("diff", "baseline-update"):
        team.run(verb).expect(2, "excuses nothing now")
    team.run("loop", "--allow-blocked").expect(0, "could not be reached")
    team.service.answer = search
    team.run("snapshot").expect(0)
    assert not (team.root / "reports/refresh-blocked.md").exists()


def test_a_blocked_record_that_names_no_state_excuses_nothing(team):
    team.corpus({"ops/new.md": "New."})
    team.write("reports/refresh-blocked.md", "# Refresh blocked\n\n## Commands tried\n\n    ragsnap loop\n")
    team.run("diff").expect(2, "refresh-blocked.md")


def test_a_busy_embedded_database_excuses_nothing(handbook):
    handbook.run("snapshot").expect(0)
    handbook.run("baseline-update").expect(0)
    handbook.corpus({"new.md": "New."})
    with connect(open_suite(handbook.root, {})):
        handbook.spawn("snapshot").expect(3, "another process is using the embedded database")
    handbook.run("diff").expect(2, "stale")


def test_check_names_each_fixture_that_was_edited_and_writes_nothing(team):
    team.run("snapshot", "--check").expect(0, "Checked 4 fixtures")
    search = team.service.answer
    team.service.answer = lambda request: {
        "blocks": [block | {"score": 0.5} for block in search(request)["blocks"]],
        "searchMode": "hybrid",
    }
    team.accept()
    team.write("fixtures/refund.json", team.text("fixtures/refund.json").replace("0.5", "0.75"))
    team.write("fixtures/tls.json", team.text("fixtures/tls.json").replace("lapsed", "valid"))
    (team.root / "fixtures/disk.json").unlink()
    before = team.stored()
    run = team.run("snapshot", "--check").expect(2, "2 committed fixtures differ", "tls: ", "disk: its fixture is miss")
    assert "refund" not in run.text
    assert team.stored() == before


def test_check_sees_a_fixture_that_was_made_to_pass(team):
    passing = team.text("fixtures/disk.json")
    team.corpus({"a.md": "disk full disk full"}).run("snapshot").expect(0)
    team.write("fixtures/disk.json", passing)
    team.run("diff").expect(0)
    team.run("snapshot", "--check").expect(2, "disk: ")


def test_a_blocked_check_leaves_no_excuse(team):
    team.service.answer = lambda request: (503, {})
    team.corpus({"a.md": "New."}).run("snapshot", "--check", "--set=remote.retries=0").expect(3)
    team.run("diff").expect(2)


@pytest.mark.parametrize(
    ("name", "text"),
    [("cases/corpus/ops/tls.md", TOPICS["ops/disk.md"]), ("ragsnap.toml", "["), ("reports/baseline.json", "{")],
)
def test_after_exit_2_no_report_still_says_pass(team, name, text):
    team.run("diff").expect(0)
    team.write(name, text)
    team.run("diff").expect(2)
    assert team.text("reports/diff.md").startswith("### ragsnap: CANNOT TELL")
    assert team.json("reports/diff.json")["passed"] is False
    assert str(team.root) not in team.text("reports/diff.md") + team.text("reports/diff.json")


def test_check_fails_without_the_lock(team):
    (team.root / "fixtures/snapshot.lock").unlink()
    team.run("snapshot", "--check").expect(2, "snapshot.lock")


def test_other_labels_need_no_second_recording(handbook):
    handbook.run("snapshot").expect(0)
    disk, tls, refund = handbook.golden().values()
    relabelled = disk | {"expectedDocs": {"ops/tls.md": 1, "gone.md": 2}, "expectedKeywords": ["volume"]}
    handbook.cases(relabelled, tls | {"expectedKeywords": ["lapsed"]}, refund)
    handbook.run("snapshot", "--check").expect(0)


def test_dropping_cases_leaves_what_a_snapshot_would(team):
    kept = list(team.golden().values())
    team.cases(*kept, kept[0] | {"caseId": "Disk"}).run("snapshot").expect(0)
    suite, whole = open_suite(team.root, {}), team.stored()
    before = load_cases(suite.golden)
    team.cases(*kept[:2])
    undo = drop_fixtures(suite, before, load_cases(suite.golden))
    dropped = team.stored()
    team.run("snapshot", "--check").expect(0)
    team.run("snapshot").expect(0)
    assert team.stored() == dropped
    restore_fixtures(suite, undo)
    assert team.stored() == whole
