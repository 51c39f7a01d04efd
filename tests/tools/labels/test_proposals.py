"""What relabel proposes for text that was reworded, split or merged."""

import json
import re
import shlex
import shutil

import pytest

from ragsnap.tools.labels.rewording import reworded
from support import DATA, case, git, needs_data

BACKUPS = (
    "## Backups\n\nA snapshot of each database is taken every night. Snapshots are kept for 30 days in the vault.\n"
)
ALERTS = "## Alerts\n\nThe pager rings when latency stays above the budget. Silence an alert from the dashboard.\n"
QUOTAS = "## Quotas\n\nEvery tenant may store ten gigabytes, and support can raise that limit on request.\n"


def take_proposals(project):
    """Records, runs the command that relabel advises, and returns what it had said."""
    project.run("snapshot").expect(0)
    said = project.run("relabel").expect(0).out
    if advised := re.search("`ragsnap relabel (--map.*)`", said):
        project.run("relabel", *shlex.split(advised[1])).expect(0)
    return said


def labels(project, *ids):
    return [project.golden()[case_id]["expectedDocs"] for case_id in ids]


@pytest.fixture
def manual(team):
    return (
        team.corpus({"guide.md": f"# Guide\n\n{BACKUPS}\n{ALERTS}\n{QUOTAS}"})
        .cases(
            case("kept", ["guide.md"], query="snapshots kept", expectedKeywords=["kept for 30 days"]),
            case("pager", ["guide.md"], query="pager latency"),
            case("quota", ["guide.md"], query="tenant gigabytes"),
        )
        .accept("--note=new cases")
    )


@pytest.mark.parametrize(
    ("keyword", "old", "new", "expected"),
    [
        ("for 30 days", "Logs are kept for 30 days. Ask us.", "Logs are kept for 90 days. Ask us.", "90 days"),
        ("--force", "Pass --force to skip the check.", "Pass `--yes` to skip the check.", "--yes"),
        ("restart the agent", "Then restart the agent.", "Then restart the **agent**.", "restart the **agent**"),
        ("reset the token", "To log in, reset the token.", "To log in, [renew the token](a.md).", "renew the token"),
        ("保存三十天", "日志会保存三十天。请联系我们。", "日志会保存九十天。请联系我们。", "保存九十天"),
        ("expand the data volume", "", "Call us. Then grow the data volume.", "grow the data volume"),
        (
            "all _old_ logs",
            "It drops all _old_ logs. Keep all old logs.",
            "It drops any _stale_ logs. Keep all old logs.",
            "any _stale_ logs",
        ),
        # The sentence was deleted: beside a like one, for an unrelated one, and while a like one was reworded.
        ("port 80", "HTTP uses port 80. HTTPS uses port 443.", "HTTPS uses port 443.", None),
        ("port 80", "Hello. HTTP uses port 80. Bye.", "Hello. Invoices go out monthly. Bye.", None),
        ("port 80", "HTTP uses port 80. SSH uses port 22.", "SSH now uses port 22.", None),
    ],
)
def test_the_new_words(keyword, old, new, expected):
    found = reworded(keyword, old, new)
    assert (found and found.keyword) == expected


@pytest.mark.parametrize("in_git", ["all", "nothing", "suite"])
def test_a_split_with_a_rewording_and_a_deleted_part(manual, in_git):
    if in_git != "all":
        shutil.rmtree(manual.root / ".git")
    if in_git == "suite":
        manual.write(".gitignore", "cases/corpus\n")
        manual.git("init", "-q")
        manual.commit()
    (manual.root / "cases/corpus/guide.md").unlink()
    manual.corpus({"a.md": BACKUPS.replace("kept", "retained"), "b.md": ALERTS, "guides.md": "All our guides."})
    assert "--map" not in manual.run("relabel").expect(0, "loop").out
    assert "guides.md" not in take_proposals(manual)
    assert labels(manual, "kept", "pager", "quota") == [["a.md"], ["b.md"], ["guide.md"]]
    if in_git != "nothing":
        assert manual.golden()["kept"]["expectedKeywords"] == ["retained for 30 days"]
    manual.run("baseline-update", "--case=kept", "--case=pager", "--note=split").expect(0)
    manual.run("diff").expect(1, "(quota)")
    manual.run("relabel").expect(0, "guide.md: no other page", "quota")


def test_text_that_left_a_page_takes_only_its_own_case_along(manual):
    manual.corpus({"guide.md": f"# Guide\n\n{BACKUPS}\n{QUOTAS}", "ops/tls.md": f"Renew the certificate.\n\n{ALERTS}"})
    manual.run("snapshot").expect(0)
    assert "reason" not in manual.run("relabel").expect(0).out
    assert labels(manual, "kept", "pager", "quota") == [["guide.md"], ["ops/tls.md"], ["guide.md"]]


def test_a_page_from_the_same_template_is_no_successor(team):
    page = "Install the {0} plugin with the package tool, and then restart the server. To remove it, run {0}-undo."
    page += "".join(f" Step {number} is the same for every plugin." for number in range(50))
    team.corpus({"red.md": page.format("red"), "blue.md": page.format("blue")})
    team.cases(case("red", ["red.md"], query="red plugin")).accept("--note=new cases")
    team.move("red.md", "reed.md").corpus({"reed.md": page.format("green")})
    assert "--map" not in take_proposals(team)


def test_a_jsonl_corpus(team):
    def corpus(**texts):
        team.write("all.jsonl", "".join(json.dumps({"_id": doc, "text": text}) + "\n" for doc, text in texts.items()))

    corpus(one=BACKUPS, two=ALERTS)
    team.configure('[corpus]\npath = "all.jsonl"\n').cases(case("p", ["one"]), case("q", ["two"]))
    team.accept("--note=another corpus")
    corpus(both=BACKUPS + ALERTS)
    take_proposals(team)
    assert labels(team, "p", "q") == [["both"], ["both"]]


def test_a_new_keyword_must_be_in_the_document(manual):
    before = manual.text("cases/golden.json")
    manual.run("relabel", "--map", "kept for 30 days=kept forever").expect(2, "kept forever", "guide.md")
    assert manual.text("cases/golden.json") == before


def test_ids_and_keys_keep_their_spelling(team):
    entry = {"note": "n", "expectedDocs": [7, "cafe\u0301.md", "ops/tls.md"], "query": "q", "caseId": 1, "maxRank": 10}
    team.cases(entry).run("relabel", "--map=ops/tls.md=ops/disk.md").expect(0)
    assert list(team.golden()[1].items()) == list(
        (entry | {"expectedDocs": [7, "cafe\u0301.md", "ops/disk.md"]}).items()
    )


@needs_data("uv-docs")
def test_a_real_split(project, model):
    git(project.root, "clone", "-q", DATA / "uv-docs/history.bundle", ".")
    split = git(project.root, "log", "--diff-filter=D", "--format=%H", "--", "*/alternative-indexes.md").out.strip()
    git(project.root, "checkout", "-q", f"{split}~1")
    project.settings('[corpus]\npath = "docs/guides/integration"\ninclude = ["a*.md", "g*.md"]\n')
    queries = {"azure": "Azure personal access token", "google": "Artifact Registry", "aws": "publish to CodeArtifact"}
    project.cases(*(case(name, ["alternative-indexes.md"], query=query) for name, query in queries.items()))
    for verb in ("snapshot", "baseline-update"):
        project.run(verb).expect(0)
    git(project.root, "checkout", "-q", split)
    take_proposals(project)
    assert labels(project, *queries) == [["azure.md"], ["google.md"], ["aws.md"]]


def test_all_takes_a_rewording_on_the_page_that_the_answer_moved_to(manual):
    manual.corpus({"guide.md": f"# Guide\n\n{ALERTS}\n{QUOTAS}", "new.md": BACKUPS.replace("30", "90")})
    manual.run("snapshot").expect(0)
    manual.run("relabel", "--all").expect(0, "kept will need")
    assert labels(manual, "kept") == [["new.md"]]
    assert manual.golden()["kept"]["expectedKeywords"] == ["kept for 90 days"]
