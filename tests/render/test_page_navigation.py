"""Finding a case on the page, and finding it again."""

import pytest
from playwright.sync_api import expect

from support import case

IDS, OPEN = ".case summary b", ".case[open] summary b"


@pytest.fixture
def changed(project):
    """Sixty cases that stay as they are, one that breaks, one that slips and one that is mended."""
    same = [case(f"same{number}", tags=["ops"]) for number in range(60)]
    project.cases(*same, case("broken", tags=["ops"]), case("slipped"), case("mended", tags=["billing"]))
    for each in same:
        project.fixture(each["caseId"], "a")
    for case_id, hit in {"broken": "a", "slipped": "a", "mended": "x"}.items():
        project.fixture(case_id, hit)
    project.run("baseline-update").expect(0)
    project.fixture("broken", "x")
    project.fixture("slipped", "x", "a")
    project.fixture("mended", "a", ("a", "filler " * 200 + 'Zeppelin’s "big"\nhangar'))


def test_the_address_reopens_a_case_with_the_filters(changed, open_report):
    page = open_report()
    page.get_by_label("Search").fill("same5")
    page.get_by_label("Status").select_option("passing")
    page.get_by_label("Tag").select_option("ops")
    page.locator(IDS).last.click()
    page.wait_for_url("**#search=same5&status=passing&tag=ops&case=same59")
    page = open_report(at="#" + page.url.partition("#")[2])
    expect(page.locator(IDS)).to_have_count(11)
    expect(page.locator(OPEN)).to_have_text("same59")
    expect(page.locator(OPEN)).to_be_in_viewport()
    expect(page.get_by_label("Search")).to_have_value("same5")
    link = page.get_by_role("link", name="Link to this case")
    link.click()
    expect(page.locator(".detail .copied")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.url
    page.evaluate("delete Navigator.prototype.clipboard")  # As on a server with no TLS.
    link.click()
    expect(page.locator("textarea:focus")).to_have_value(page.url)
    page.locator(OPEN).click()
    page.wait_for_url("**#search=same5&status=passing&tag=ops")


def test_back_gives_the_same_list(changed, open_report):
    page = open_report()
    page.get_by_label("Tag").select_option("ops")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".case summary").nth(50)).to_be_focused()
    for leave in (lambda: page.goto("about:blank"), page.locator("#deeds a").first.click):
        leave()
        page.go_back()
        expect(page.get_by_label("Tag")).to_have_value("ops")
        expect(page.locator(IDS)).to_have_count(61)
        expect(page.locator(OPEN)).to_have_count(0)


def test_a_link_from_another_run_says_what_is_missing(changed, open_report):
    page = open_report(at="#reason=9&status=weakened&tag=gone&rows=x&case=vanished&case=same59")
    expect(page.locator("#cases")).to_contain_text('This report has no case named "vanished"')
    expect(page.locator("#matches")).to_have_text("63 of 63 cases, the first 50 shown")
    expect(page.locator(OPEN)).to_be_in_viewport()


def test_the_chart_opens_a_case_by_keyboard_and_by_pointer(changed, open_report):
    page = open_report()
    page.get_by_role("button", name="Metrics").press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="broken: -1.000")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_have_text("slipped: -0.369")
    page.keyboard.press("Enter")
    expect(page.locator(OPEN)).to_have_text("slipped")
    expect(page.locator(".case[open] summary")).to_be_focused()
    for _ in range(2):  # The second time, the address stays the same.
        page.locator("#chart a.gain").click()
        expect(page.locator(OPEN)).to_have_text("mended")
        expect(page.locator(OPEN)).to_be_in_viewport()
    expect(page.get_by_label("Search")).to_have_value("")


def test_search_takes_quotes_and_shows_where_it_matched(changed, open_report):
    page = open_report(at="#case=broken")
    cause = page.inner_text("dt:text-is('Why') + dd")
    page.keyboard.press("/")
    page.keyboard.type(f'"{cause[:30].upper()}"')
    expect(page.locator(IDS)).to_have_text(["broken"])
    expect(page.locator(".match")).to_contain_text("Why:")
    for typed, marks in {
        '"query mended"': ["query mended"],
        "“query mended” (mended)": ["query mended", "(mended)"],
        "'billing'": ["billing"],
        '"zeppelin': ["Zeppelin"],
        '"filler zeppelin\'s"': ["filler Zeppelin's"],
        '"big" hangar': ["big", "hangar"],
    }.items():
        page.get_by_label("Search").fill(typed)
        expect(page.locator(IDS)).to_have_text(["mended"])
        expect(page.locator(".match mark")).to_have_text(marks)
    expect(page.locator(".match")).to_contain_text("Passage of a")
    page.locator(IDS).click()
    expect(page.locator(".passage mark")).to_have_text(["big", "hangar"])
    page.get_by_label("Search").fill('"mended query"')
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(IDS)).to_have_count(50)


def test_thousands_of_cases_are_drawn_a_page_at_a_time(project, open_report):
    project.cases(*(case(f"c{n}") for n in range(2_000)))
    for number in range(2_000):
        project.fixture(f"c{number}", "a")
    project.run("baseline-update").expect(0)
    for number in range(0, 2_000, 3):
        project.fixture(f"c{number}", "x", "a")
    page = open_report()
    expect(page.locator("#matches")).to_have_text("2,000 of 2,000 cases, the first 50 shown")
    page.locator("#chart a").last.click()
    expect(page.locator(OPEN)).to_have_text("c1998")
    assert page.locator("body *").count() < 2000
    page.get_by_label("Search").fill("c1997")
    expect(page.locator(IDS)).to_have_text(["c1997"])


def test_passages_go_to_the_worst_cases_until_there_is_no_room(project, open_report, monkeypatch):
    monkeypatch.setattr("ragsnap.render.page.cases._BUDGET", 10)
    project.cases(case("good"), case("bad")).fixture("good", "a")
    project.fixture("bad", "x")
    page = open_report(at="#case=good&case=bad")
    expect(page.locator(".passage")).to_have_text(["text of x"])
    expect(page.locator(".detail").last).to_contain_text("Passages are left out")
    expect(page.locator("#key")).to_contain_text("Only the first 1 have passages")
