import os
import pty
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support import ROOT, case, process

HOSTILE = "</script><img src=x onerror=alert(1)> **b** [l](http://example.com) `` | @team \x1b[2J\x00\u202e\ud800 ]]>"


def regressed(project, size, query="query", doc="a"):
    project.cases(*(case(n, [doc], query=f"{query} {n}", tags=[f"{query}{n % 50}"]) for n in range(size)))
    for hit in (doc, "x"):
        for number in range(size):
            project.fixture(number, hit, query=f"{query} {number}")
        if hit == doc:
            project.run("baseline-update").expect(0)
    return project


def test_output_stays_short_at_a_thousand_cases(project):
    regressed(project, 1000, query="磁*" * 200, doc="d_" * 200)
    for verb in ("eval", "diff"):
        lines = project.run(verb).expect(1).out.splitlines()
        assert lines[0].startswith("FAIL")
        assert len(lines) <= 38
    comment = project.text("reports/diff.md")
    assert len(comment) < 65_536
    assert "more, in the JSON report" in comment
    assert comment.endswith("</details>\n") and "ragsnap review" in comment
    assert len(project.json("reports/diff.json")["newlyFailing"]) == 1000


def test_users_text_stays_text(project):
    regressed(project, 1, query=HOSTILE, doc=HOSTILE)
    project.cases(case(0, [HOSTILE], query=f"{HOSTILE} 0", tags=[HOSTILE], maxRank=11))
    commands = (["eval"], ["diff"], ["why", "0"], ["report"], ["judge"], ["baseline-update", f"--note={HOSTILE}"])
    printed = "".join(project.run(*command).text for command in commands)
    assert "\\x1b[2J\\x00\\u202e\\ud800" in printed
    assert not {"\x1b", "\x00", "\u202e"} & set(printed)
    for name in ("latest", "diff", "baseline"):
        page = MarkdownIt().enable("table").render(project.text(f"reports/{name}.md"))
        assert "&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt; **b** [l](" in page
        assert not any(markup in page for markup in ("<img", "<a ", "<strong>b", "\x1b"))
    assert "@team" not in project.text("reports/diff.md")
    assert "</script><img" in ElementTree.parse(project.root / "reports/junit.xml").find(".//failure").text
    project.run("diff").expect(0)


@pytest.mark.parametrize(("no_colour", "expected"), [("", b"\x1b[1;32mPASS"), ("1", b"PASS")])
def test_colour_on_a_terminal(project, no_colour, expected):
    project.cases(case("q")).fixture("q", "a")
    reader, terminal = pty.openpty()
    command = [sys.executable, ROOT / "scripts/eval_rag_retrieval.py", "--suite", project.root]
    subprocess.run(command, stdout=terminal, env=os.environ | {"NO_COLOR": no_colour, "TERM": "xterm"}, check=True)
    assert os.read(reader, 4096).startswith(expected)
    os.close(reader)
    os.close(terminal)


@pytest.fixture
def mixed(project):
    project.cases(case("good"), case("known"), case("broken"))
    for case_id, hit in {"good": "a", "known": "x", "broken": "a"}.items():
        project.fixture(case_id, hit)
    project.run("baseline-update").expect(0)
    project.fixture("broken", "x")
    return project


def junit(project):
    root = ElementTree.parse(project.root / "reports/junit.xml").getroot()
    return {test.get("name"): [child.tag for child in test] for test in root.iter("testcase")}, root[0].attrib


def test_report_exits_0_whatever_the_verdict(mixed):
    mixed.run("report").expect(0, "FAIL")
    tests, totals = junit(mixed)
    assert tests == {"good": [], "known": ["skipped"], "broken": ["failure"], "gate": ["failure"]}
    assert [totals[name] for name in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "1"]
    (mixed.root / "reports/baseline.json").unlink()
    mixed.run("report").expect(0, "NO BASELINE")
    mixed.write("fixtures/snapshot.lock", {"schemaVersion": 1, "inputs": {}, "resolved": {}})
    mixed.run("report").expect(0, "CANNOT TELL")
    assert junit(mixed)[0]["gate"] == ["error"]


def test_an_unlabelled_case_is_no_test_and_the_gate_names_it(project):
    project.cases(case("good"), case("log", None, unlabelled=True)).fixture("good", "a")
    project.fixture("log", "a")
    project.run("baseline-update").expect(0)
    project.fixture("log", "b")
    for settings, gate in (("", "system-out"), ("[gate]\nmax-changed = 0.5\n", "failure")):
        project.settings(settings)
        project.run("report").expect(0)
        tests, totals = junit(project)
        assert (tests, totals["tests"], totals["skipped"]) == ({"good": [], "gate": [gate]}, "2", "0")
        assert '"query log" (log)' in ElementTree.parse(project.root / "reports/junit.xml").find(f".//{gate}").text


def test_drafts_have_a_junit_class_of_their_own(project):
    project.cases(case("drafted", origin="extracted"), case("written")).fixture("drafted", "a")
    project.fixture("written", "a")
    project.run("report").expect(0)
    tests = ElementTree.parse(project.root / "reports/junit.xml").iter("testcase")
    assert [test.get("classname") for test in tests] == ["ragsnap.drafts", "ragsnap.cases", "ragsnap"]


def test_the_pytest_plugin(mixed):
    def run(*flags):
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT / "scripts")}
        return process(
            sys.executable, "-m", "pytest", "-p", "ragsnap.pytest_plugin", *flags, cwd=mixed.root, env=environment
        )

    mixed.write("test_theirs.py", "import sys\ndef test_cost(): assert 'ragsnap.base' not in sys.modules\n")
    run().expect(0, "1 passed")
    run("--ragsnap", ".").expect(
        1, "collected 4 items", "2 failed, 1 passed, 1 xfailed", "ragsnap::case[broken]", "cause:"
    )
    run("--ragsnap", ".", "-k", "good or known").expect(0, "1 passed, 2 deselected, 1 xfailed")
    run("--ragsnap", ".", "test_theirs.py", "--collect-only").expect(0, "5 tests collected")
    (mixed.root / "fixtures/good.json").unlink()
    run("--ragsnap", ".").expect(2, "good.json: missing")


def outside_folds(comment):
    return re.sub(r"(?s)<details>.*?</details>", "", comment)


def test_a_loop_is_short_and_starts_with_its_verdict(team):
    team.configure("[gate]\nmax-drop = 1\nmax-drift = 1\n").edit_case("disk", maxRank=3).accept("--note=room")
    team.move("ops/tls.md", "ops/certificates.md").corpus({"ops/old-copy.md": "The disk is full, full, full."})
    (team.root / "cases/corpus/ops/deploy.md").unlink()
    run = team.run("loop").expect(0)
    assert run.out.startswith("PASS") and len(run.text.splitlines()) <= 6
    assert any("disk full" in line and "ops/old-copy.md" in line for line in run.out.splitlines())
    assert len(outside_folds(team.text("reports/diff.md")).split()) <= 60
    (team.root / "cases/corpus/billing/refund.md").unlink()
    run = team.run("loop").expect(1, "deletes billing/refund.md", "refund money")
    assert run.out.startswith("FAIL") and len(run.text.splitlines()) <= 15


def test_losses_of_many_causes_fit_on_a_screen_and_verbose_has_them_all(team):
    team.corpus({f"p{n}.md": f"All about topic{n} stands here." for n in range(60)})
    team.cases(*(case(f"q{n}", [f"p{n}.md"], query=f"topic{n}") for n in range(60))).accept("--note=others")
    for number in range(60):
        (team.root / f"cases/corpus/p{number}.md").unlink()
    assert len(team.run("loop").expect(1, "--verbose").text.splitlines()) <= 40
    team.run("diff", "--verbose").expect(1, *(f"deletes p{n}.md" for n in range(60)))


def test_a_removed_section_is_never_called_the_same_results(team):
    page = "# Disk\n\nExpand the volume when the disk is full. " + "More words of small matters stand here. " * 9
    team.corpus({"ops/disk.md": f"{page}\n\n## Quotas\n\nEach team has a quota of its own."}).accept()
    run = team.corpus({"ops/disk.md": page}).run("loop").expect(0, "Quotas")
    assert "same results" not in run.out and "no loss" not in run.out
    assert team.json("reports/diff.json")["removedText"] == [{"docId": "ops/disk.md", "heading": "Quotas", "cases": []}]
