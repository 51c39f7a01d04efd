"""What git adds to the page: the trend, the view from a base, and blame."""

import re

import pytest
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


@pytest.mark.parametrize("folder", ["suite", "moved since"])
def test_a_base_shows_what_the_branch_accepted_and_the_old_passages(project, open_report, folder):
    top = project.root.parent
    git(top, "init", "-q")
    old = Project(top / folder)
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
    expect(page.locator("h1")).to_contain_text("PASS 1 loss accepted, with a reason")
    expect(page.locator("#remarks")).to_contain_text("since the merge base with main")
    expect(page.locator("#accepted")).to_contain_text("as agreed")
    expect(page.locator("#worst")).to_contain_text("accepted on this branch")
    expect(page.locator("#weakened")).to_contain_text("Accepted on this branch: as agreed")
    expect(page.locator(".ranking h4")).to_have_text(["Base passes", "Now fails"])
    expect(page.locator(".passage")).to_have_text(["the old words", "the new words"])
    page.get_by_role("link", name="Accepted on this branch 3").click()
    expect(page.locator(".case summary b")).to_have_text(["é 1", "wide", "log"])
    expect(open_report().locator(".case .state")).to_have_text(["Known failure", *["Unchanged"] * 2, "Unlabelled"])


def test_cases_that_the_base_never_had_can_be_the_reason(project, open_report):
    git(project.root, "init", "-q")
    project.cases(case("q")).fixture("q", "a")
    accept(project, "first")
    git(project.root, "checkout", "-qb", "work")
    log = case("log", None, unlabelled=True)
    project.cases(case("q"), case("brief"), log).fixture("log", "a")
    brief = project.fixture("brief", "a")
    accept(project, "more")
    project.cases(case("q"), log).fixture("log", "b")
    brief.unlink()
    page = open_report("--base=main")
    page.locator("#worst").get_by_role("link", name="brief").click()
    expect(page.locator(".case .state")).to_have_text(["Removed", "Changed, unlabelled", "Unchanged"])


def test_a_base_that_has_no_suite(project, open_report):
    git(project.root, "init", "-q")
    commit(project.root)
    project.cases(case("q")).fixture("q", "a")
    project.run("baseline-update").expect(0)
    expect(open_report("--base=main").locator("#remarks")).to_contain_text("the whole suite is new there")


def test_changed_documents_and_blame_while_it_is_current(handbook, open_report):
    git(handbook.root, "init", "-q")
    handbook.run("snapshot").expect(0)
    accept(handbook, "first")
    corpus = handbook.root / "cases/corpus"
    (corpus / "billing/invoice.md").rename(corpus / "billing/bills.md")
    (corpus / "ops/deploy.md").unlink()
    handbook.corpus(
        {"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace"), "ops/new.md": "# Lunch\n\nSoup."}
    )
    handbook.run("loop").expect(1)
    handbook.run("blame").expect(0)

    page = open_report("--base=main", at="#case=refund")
    expect(page.locator("#documents li")).to_have_text(
        ["editedops/tls.md", "addedops/new.md", "removedops/deploy.md", "renamedbilling/invoice.md → billing/bills.md"]
    )
    renamed = page.locator(".ranking").first.locator("li", has_text="billing/invoice.md")
    expect(renamed.locator(".passage")).to_contain_text("An invoice is sent")
    expect(page.locator("#worst")).to_contain_text("lost to the edit of ops/tls.md")
    expect(page.locator("#blame tbody th").first).to_have_text("the edit of ops/tls.md")

    handbook.settings("[corpus]\nscope-from-folder = true\n[retrieval]\ntop-k = 2\n")
    handbook.run("loop").expect(1)
    page = open_report()
    expect(page.locator("#setup")).to_contain_text("top-k 10 -> 2")
    assert "lost to" not in page.content()
    expect(page.locator("#blame")).to_have_count(0)


def test_after_a_rename_each_side_has_its_own_names_and_the_trend_agrees_with_the_means(handbook, open_report):
    git(handbook.root, "init", "-q")
    handbook.run("snapshot").expect(0)
    accept(handbook, "first")
    (handbook.root / "cases/corpus/billing/refund.md").rename(handbook.root / "cases/corpus/billing/repay.md")
    handbook.run("loop").expect(1)
    page = open_report(at="#case=refund")
    old, new = page.locator(".ranking").all()
    expect(old.locator(".expects")).to_contain_text("billing/refund.md")
    expect(old.locator(".relevant .doc")).to_have_text("billing/refund.md")
    expect(new.locator(".doc").first).to_have_text("billing/repay.md")
    expect(new.locator("li .note")).to_have_count(0)
    expect(page.locator("#trend .scale span")).to_have_text([page.inner_text("#metrics tbody td >> nth=1")])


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
