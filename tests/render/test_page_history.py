"""What git adds to the page: the trend, the age of accepted losses, the view from a base, and blame."""

import re

from playwright.sync_api import expect

from support import HANDBOOK, Project, blocks, case, commit, git


def accept(project, message, repository=None):
    project.run("baseline-update", f"--note={message}").expect(0)
    commit(repository or project.root, message)


def test_the_trend_marks_where_labels_changed(project, open_report):
    git(project.root, "init", "-q")
    project.cases(case("q")).fixture("q", "a")
    accept(project, "first")
    expect(open_report().locator("#trend")).to_have_count(0)
    project.write("reports/baseline.json", "damaged")
    commit(project.root, "damaged")
    git(project.root, "checkout", "HEAD~", "--", "reports/baseline.json")
    project.fixture("q", "x", "a")
    accept(project, "<b>slip</b>")
    project.cases(case("q", ["x"]))
    accept(project, "relabel")
    expect(open_report().locator("#trend circle")).to_have_count(3)

    project.fixture("q", "y")
    trend = open_report().locator("#trend")
    trend.get_by_text("Each point").click()
    expect(trend.locator("tbody th")).to_have_text(
        [
            "These results",
            re.compile("^relabel.*labels changed$"),
            re.compile(r"^<b>slip</b> \w{7}, [\d-]+ $"),
            re.compile("^first"),
        ]
    )
    expect(trend.locator("td:nth-child(2)")).to_have_text(["0.0000", "1.0000", "0.6309", "1.0000"])
    assert [line.get_attribute("class") for line in trend.locator("line").all()] == ["", "relabelled", ""]


def test_the_gates_metric_has_one_present_value(project, open_report):
    git(project.root, "init", "-q")
    project.cases(case("q")).fixture("q", "a")
    accept(project, "first")
    git(project.root, "checkout", "-qb", "work")
    project.cases(case("q"), case("added")).fixture("added", "a")
    project.fixture("q", "x", "a")
    accept(project, "more")
    project.fixture("q", "x", "y", "a")
    page = open_report("--base=main")
    expect(page.locator("#metrics tbody tr").first.locator("td").nth(1)).to_have_text("0.5000")
    expect(page.locator("#trend .dates b")).to_contain_text("0.5000")
    expect(page.locator("#trend td:nth-child(2)")).to_have_text(["0.5000", "1.0000"])
    assert "0.7500" not in page.inner_text("#figures")


def test_cases_that_fail_because_their_loss_was_accepted_have_their_reason_and_age(project, open_report, monkeypatch):
    git(project.root, "init", "-q")
    project.cases(*map(case, ("old", "new", "never", "mended")))
    steps = [{"old": "a", "new": "a", "never": "x", "mended": "a"}, {"old": "x", "mended": "x"}, {"mended": "a"}]
    for month, hits in enumerate(steps, 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-0{month}-01T12:00:00Z")
        for case_id, hit in hits.items():
            project.fixture(case_id, hit)
        accept(project, f"note {month}")
    project.fixture("new", "x")
    project.write("cases/accept/new.txt", "new [not found]: no longer sold\n")
    rows = open_report().locator("#acceptedFailure li")
    expect(rows).to_have_text(
        [re.compile("new.*this change.*no longer sold"), re.compile(r"2026-02-01 \(\w+\)\.R.*note 2")]
    )
    (project.root / ".git/shallow").write_text(git(project.root, "rev-parse", "HEAD").out)
    expect(open_report().locator("#acceptedFailure li").last).to_have_text(re.compile("2026-03-01.*or earlier"))


def test_a_base_shows_what_the_branch_accepted_and_the_old_passages(project, open_report):
    top = project.root.parent
    git(top, "init", "-q")
    old = Project(top / "moved since")
    others = [case("same"), case("log", None, unlabelled=True)]
    old.cases(case("é 1", expectedKeywords=["old"]), case("wide", maxRank=1), *others)
    for case_id, hit in {"é 1": ("a", "the old words"), "wide": "a", "same": "a", "log": "a"}.items():
        old.fixture(case_id, hit)
    old.run("baseline-update").expect(0)
    old.write("fixtures/same.json", "damaged")
    commit(top)
    git(top, "checkout", "-qb", "work")
    old.root.replace(project.root)
    # The old fixtures must be read with the paths that they had.
    project.settings('[lookup]\nblocks = "hits"\n')
    project.cases(case("é 1", expectedKeywords=["old"]), case("wide", maxRank=2), *others)
    for case_id, hit in {"é 1": ("a", "the new words"), "wide": "a", "same": "a", "log": "b"}.items():
        project.fixture(case_id, lookupResult={"hits": blocks(hit)["blocks"]})
    accept(project, "as agreed", top)

    page = open_report("--base=main", at="#case=é+1")
    expect(page.locator("h1")).to_contain_text("PASS")
    expect(page.locator("#accepted li")).to_contain_text(["as agreed"] * 2)
    expect(page.locator(".ranking h4")).to_have_text(["Base passes", "Now fails"])
    expect(page.locator(".passage")).to_have_text(["the old words", "the new words"])


def test_a_base_that_has_no_suite(project, open_report):
    git(project.root, "init", "-q")
    commit(project.root)
    project.cases(case("q")).fixture("q", "a")
    project.run("baseline-update").expect(0)
    expect(open_report("--base=main").locator("#caveats")).to_contain_text("the whole suite is new there")


def test_blame_shows_while_it_is_current(handbook, open_report):
    git(handbook.root, "init", "-q")
    handbook.run("snapshot").expect(0)
    accept(handbook, "first")
    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace")})
    handbook.run("loop").expect(1)
    handbook.run("blame").expect(0)
    page = open_report(at="#case=tls")
    expect(page.locator("#blame tbody th").first).to_contain_text("ops/tls.md")
    expect(page.locator("dt:text-is('Blame') + dd")).to_contain_text("ops/tls.md")
    handbook.settings("[corpus]\nscope-from-folder = true\n[retrieval]\ntop-k = 2\n")
    handbook.run("loop").expect(1)
    page = open_report()
    expect(page.locator("#setup")).to_contain_text("top-k 10 -> 2")
    expect(page.locator("#blame")).to_have_count(0)


def test_after_a_rename_each_side_has_its_own_names(team, open_report):
    team.move("billing/refund.md", "billing/repay.md").run("snapshot").expect(0)
    page = open_report("--base=main", at="#case=refund")
    expect(page.locator("#documents li")).to_have_text(["renamedbilling/refund.md → billing/repay.md"])
    old, new = page.locator(".ranking").all()
    expect(old.locator(".relevant .doc")).to_have_text("billing/refund.md")
    expect(old.locator(".passage")).to_contain_text("A refund returns")
    expect(new.locator(".doc").first).to_have_text("billing/repay.md")
    expect(new.locator("li .note")).to_have_count(0)


def test_outdated_drafts_and_uncovered_documents(project, model, open_report):
    page_text = (
        "# Orders\n\nEach order has a number and a buyer.\n\nTo erase old archived orders, pass `--purge-all`.\n"
    )
    project.corpus(HANDBOOK | {"orders.md": page_text})
    for verb in ("draft", "loop", "baseline-update"):
        project.run(verb).expect(0)
    project.corpus({"orders.md": page_text.replace("purge", "wipe"), "lunch.md": "# Lunch\n\nSoup."})
    project.run("loop").expect(0)
    page = open_report()
    expect(page.locator("#outdated li")).to_contain_text("--purge-all")
    expect(page.locator("#uncovered li")).to_have_text(["lunch.md"])
    page.get_by_role("link", name="Outdated draft 1").click()
    expect(page.locator(".case summary b")).to_have_text(["draft-orders"])
