"""What the page says of each verdict and of each case."""

import io
import re
import shutil
from itertools import cycle

import pytest
from playwright.sync_api import expect

from ragsnap.render.passages import excerpt, marked_lines
from support import ROOT, blocks, case, commit, git

MARKUP = "</script><img src=x onerror=document.title=1><!-- `code` {style}"
IDS, STATES = ".case summary b", ".case .state"


def record(project, **rankings):
    """Each letter is a document."""
    for case_id, docs in rankings.items():
        project.fixture(case_id, *docs)


def accept(project):
    project.run("baseline-update").expect(0)


def test_the_first_screen_is_the_terminals_account_and_its_lines_end_the_red(team, open_report):
    team.branch("tidy").corpus({"old/tls.md": "The certificate expires, and a certificate expires again."})
    (team.root / "cases/corpus/billing/refund.md").unlink()
    team.run("snapshot").expect(0)
    terminal = team.run("diff", "--base=main").expect(1).out
    page = open_report("--base=main")
    expect(page.locator("#deeds h2")).to_contain_text(["billing/refund.md", "old/tls.md"])
    # A report is read on other machines, so it leaves out the suite's absolute path.
    said = " ".join(re.sub(f"`| --suite {team.root}", "", terminal).replace("FAIL:", "FAIL").split())
    for part in page.locator("h1, #deeds h2, #deeds li li, #remarks li, #next p:first-child").all():
        assert " ".join(part.inner_text().split()) in said
        expect(part).to_be_in_viewport(ratio=1)
    assert str(team.root) not in page.content() and "`" not in page.inner_text("body")
    expect(page.locator("#documents li")).to_have_text(["addedold/tls.md", "removedbilling/refund.md"])
    page.locator("#removedText").get_by_role("link", name="refund money").click()
    expect(page.locator(".ranking .passage").first).to_contain_text("A refund returns money")

    page.get_by_role("button", name="Copy the lines").click()
    expect(page.locator("#next .copied")).to_have_text("Copied")
    lines = page.evaluate("navigator.clipboard.readText()")
    team.write("cases/accept/tidy.txt", lines.replace("the reason", "it is meant"))
    team.run("diff", "--base=main").expect(0)


def test_each_reason_links_to_its_cases_and_the_worst_come_first(project, open_report):
    project.settings("[gate]\nmax-tag-drop = 0.1\n")
    cases = [case("fell"), case("near", maxRank=1, tags=["ops"]), case("lost"), case("same")]
    record(project.cases(*cases, case("dropped")), fell="a", near="a", lost="a", same="a", dropped="a")
    accept(project)
    (project.root / "fixtures/dropped.json").unlink()
    record(project.cases(*cases), fell="xya", near="xa", lost="x")
    project.settings("[gate]\nmax-tag-drop = 0.1\nmax-drop = 0.02\n")
    page = open_report()
    expect(page.locator(IDS)).to_have_text(["lost", "near", "fell", "dropped", "(suite)", "same"])
    expect(page.locator("#matches")).to_contain_text("5 of 5 cases")
    expect(page.locator("#deeds a").first).to_contain_text("query lost")
    found = []
    for link in page.locator("h1 a, #reasons a").all():
        link.click()
        expect(page.locator("#reason option:checked")).to_have_text(link.inner_text(), ignore_case=True)
        found.append(page.locator(IDS).all_inner_texts())
    assert sorted(found) == [["(suite)"], ["dropped"], ["lost", "near"], ["lost", "near", "fell"], ["near"]]


def test_after_a_review_every_count_of_what_was_accepted_agrees(project, open_report, monkeypatch):
    same = [case(f"same{number}") for number in range(40)]
    cases = [case("lost"), case("fell"), *same]
    git(project.root, "init", "-q")
    project.cases(*cases, case("eased", maxRank=1), case("dropped"))
    record(project, **dict.fromkeys(project.golden(), "a"))
    accept(project)
    commit(project.root)
    (project.root / "fixtures/dropped.json").unlink()
    record(project.cases(*cases, case("eased", maxRank=2)), lost="x", fell="xa")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\nas agreed\n" * 3))
    project.run("review").expect(0)
    accept(project)
    page = open_report("--base=main")
    expect(page.locator("h1")).to_have_text(re.compile(r"PASS 1 loss and 2 changes"))
    expect(page.locator("#accepted h3")).to_contain_text("(3)")
    expect(page.locator("#accepted li")).to_contain_text(["as agreed"] * 3)
    expect(page.locator("#acceptedFailure li")).to_contain_text(["lost"])
    assert "no reason" not in page.inner_text("body").lower()
    page.get_by_role("link", name="Accepted 3").click()
    expect(page.locator(IDS)).to_have_count(3)
    assert sorted(page.locator(IDS).all_inner_texts()) == ["dropped", "eased", "lost"]


def test_moved_answers_and_faults_in_the_passages_are_listed(team, open_report):
    refund = team.texts()["billing/refund.md"]
    team.corpus({"billing/refund.md": "See the page on payments.", "billing/pay.md": f"We take cards.\n\n{refund}"})
    team.run("snapshot").expect(0)
    fixture = team.json("fixtures/tls.json")
    fixture["lookupResult"]["blocks"][0]["content"] = ""
    team.write("fixtures/tls.json", fixture)
    page = open_report()
    expect(page.locator("#answerMoved li")).to_contain_text(["billing/refund.md -> billing/pay.md"])
    expect(page.locator("#faulty li")).to_contain_text(["ops/tls.md"])


def test_with_no_baseline_nothing_is_compared(project, open_report):
    cases = (case("good"), case("bad"), case("log", None, unlabelled=True))
    record(project.cases(*cases), good="a", bad="x", log="a")
    page = open_report(at="#case=bad")
    expect(page.locator(STATES)).to_have_text(["Failing", "Passing", "Unlabelled"])
    expect(page.locator("#next")).to_contain_text("ragsnap baseline-update")
    expect(page.locator(".ranking h4")).to_have_text(["Now fails"])
    assert not re.search("Added|Baseline|Change|both sides", page.inner_text("body"))


@pytest.mark.parametrize("edit", ["lock", "reworded", "added"])
def test_where_the_fixtures_do_not_fit_the_page_says_so_and_nothing_else(project, open_report, edit):
    record(project.cases(case("q")), q="a")
    accept(project)
    if edit == "lock":
        project.write("fixtures/snapshot.lock", {"schemaVersion": 1, "inputs": {}, "resolved": {}})
    cases = {"reworded": [case("q", query=MARKUP)], "added": [case("q"), case("new")]}
    project.cases(*cases.get(edit, [case("q")]))
    page = open_report()
    expect(page.locator("h1")).to_contain_text("CANNOT TELL")
    expect(page.locator("code")).to_have_text(["ragsnap snapshot"])
    expect(page.locator(".case")).to_have_count(0)
    assert 'errors="1"' in project.text("reports/junit.xml")
    assert str(project.root) not in page.content() + project.text("reports/junit.xml")


def test_a_suite_that_only_new_defaults_made_stale_still_shows_its_results(project, open_report):
    shutil.copytree(ROOT / "tests/released/v1", project.root, dirs_exist_ok=True)
    page = open_report()
    expect(page.locator("h1")).to_contain_text("CANNOT TELL")
    for way_on in ("ragsnap baseline-update", "CHANGELOG.md"):
        expect(page.locator("#problem")).to_contain_text(way_on)
    assert sorted(page.locator(IDS).all_inner_texts()) == sorted(project.golden())
    expect(page.locator("#metrics")).to_be_visible()
    assert re.search(r'name="gate">\s*<error', project.text("reports/junit.xml"))


def test_losses_that_a_file_accepts_lead_the_page_with_their_old_ranking(project, open_report):
    record(project.cases(case("gone", tags=["ops"]), case("same", tags=["ops"])), gone="a", same="a")
    accept(project)
    record(project, gone="x")
    expect(open_report().locator("#tags td")).to_have_text(["1/2", "1.0000", "0.5000", "-0.5000"])
    project.write("cases/accept/gone.txt", f"gone: {MARKUP}\n")
    page = open_report(at="#case=gone")
    expect(page.locator("h1")).to_contain_text("1 loss accepted")
    expect(page.locator("#accepted li")).to_contain_text(MARKUP)
    expect(page.locator(STATES)).to_have_text(["Accepted", "Unchanged"])
    expect(page.locator(".ranking h4")).to_have_text(["Baseline passes", "Now fails"])
    expect(page.locator(".detail-foot code")).to_contain_text("--base")


def test_a_widened_window_is_weakened_and_not_fixed(project, open_report):
    record(project.cases(case("same"), case("wide", {"a": 2}, maxRank=3)), same="a", wide="wxyaz")
    accept(project)
    project.cases(case("same"), case("wide", {"a": 1}, maxRank=5))
    page = open_report()
    expect(page.locator(STATES)).to_have_text(["Test eased", "Unchanged"])
    assert "Fixed" not in page.locator("body").inner_text()
    page.get_by_label("Status").select_option(label="Test eased (1)")
    expect(page.locator(IDS)).to_have_text(["wide"])
    expect(page.locator("#weakened")).to_contain_text("would fail")
    page.locator("#weakened").get_by_role("link", name="wide").click()
    old, new = page.locator(".ranking").all()
    for side, title, window, grade in ((old, "Baseline fails", 3, 2), (new, "Now passes", 5, 1)):
        expect(side.locator("h4")).to_have_text(title)
        expect(side.locator("li").nth(window - 1).locator(".edge")).to_contain_text(f"top {window}")
        expect(side.locator(".relevant .badge")).to_have_text(f"grade {grade}")


def test_every_eased_test_is_listed_and_the_focus_goes_on_to_the_next(project, open_report):
    names = [f"c{number}" for number in range(14)]
    record(project.cases(*map(case, names)), **dict.fromkeys(names, "a"))
    accept(project)
    project.cases(*(case(name, maxRank=20) for name in names))
    page = open_report()
    page.locator("#weakened").get_by_role("button", name="Show the other 4").press("Enter")
    expect(page.locator("#weakened a").nth(10)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".case[open] summary b")).to_have_text("c10")


def test_unlabelled_cases_that_changed_have_old_beside_new(project, open_report):
    project.cases(*(case(name, None, unlabelled=True) for name in ("same", "little", "much")))
    record(project, same="abc", little="abc", much="abc")
    accept(project)
    record(project, little="acb", much="xa")
    page = open_report(at="#case=much")
    expect(page.locator("h1")).to_contain_text("PASS")
    expect(page.locator(IDS)).to_have_text(["much", "little", "same"])
    expect(page.locator(".hint").last).to_have_text(re.compile(r"2nd.* b\b.* c$"))
    expect(page.locator(".ranking").first.locator(".doc")).to_have_text(["a", "b", "c"])
    expect(page.locator(".ranking").last.locator(".doc")).to_have_text(["x", "a"])
    assert not re.search("passes|fails|Failing|Passing|Metrics|must be", page.inner_text("body"))


def test_drafts_stand_apart(project, open_report):
    project.cases(case("drafted", origin="extracted"), case("asked", origin="generated"), case("written"))
    record(project, drafted="a", asked="a", written="a")
    page = open_report()
    expect(page.locator("#origins tbody th")).to_have_text(
        ["written by people", "drafts, extracted", "drafts, model-labelled"]
    )
    expect(page.locator(".title .badge")).to_have_text(["Draft", "Draft, model-labelled"])
    page.get_by_label("Written by").select_option(label="People")
    expect(page.locator(IDS)).to_have_text(["written"])


def own_trace(**ranks):
    return {"trace": {"depth": 9, "legs": ["vector"], "docs": {"a": {"ranks": ranks}}}}


def built_in_trace(**ranks):
    return {"trace": {"depth": 9, "docs": {"a": {"inCollection": True, "inScope": True, **ranks}}}}


@pytest.mark.parametrize(
    ("old", "new", "chips"),
    [
        (
            built_in_trace(dense=2, bm25=None, fused=3),
            built_in_trace(dense=1, bm25=None, fused=3, rerank=9),
            ["dense 2 → 1", "BM25 not found", "fused 3", "rerank n/a → 9"],
        ),
        (own_trace(vector=1, acl=1), own_trace(vector=1, acl=None), ["vector 1", "acl 1 → not found"]),
    ],
)
def test_stages_go_by_their_own_names(project, open_report, old, new, chips):
    project.cases(case("q")).fixture("q", "a", **old)
    accept(project)
    project.fixture("q", "x", **new)
    page = open_report(at="#case=q")
    expect(page.locator(".stages ol li")).to_have_text(chips)
    expect(page.locator(".absent")).to_have_text("Not returned: a (grade 1)")


def test_passages_are_cut_around_their_marks_and_name_their_page(project, open_report):
    result = blocks(("a", "First block."), ("a", "Start\n" + "filler " * 99 + "the KEY\nWord here"), "b")
    result["blocks"][1]["page"] = 7
    result["blocks"][2]["metadata"] = {"page_label": "iv"}
    project.cases(case("q", expectedKeywords=["ｋｅｙ word"])).fixture("q", lookupResult=result)
    page = open_report(at="#case=q")
    expect(page.locator(".passage")).to_have_text([re.compile(r"^page 7\s… filler"), "page ivtext of b"])
    expect(page.locator("mark")).to_have_text("KEY Word")
    page.get_by_label("Whole passages").check()
    expect(page.locator(".passage")).to_contain_text(["First block.", "Start filler", "text of b"])


def test_users_text_stays_text(project, open_report):
    def write(*hits, **more):
        project.cases(case("q", [MARKUP], query=MARKUP, tags=[MARKUP], **more))
        project.fixture("q", *hits, query=MARKUP)

    write((MARKUP, MARKUP), expectedKeywords=[MARKUP])
    accept(project)
    write(("__proto__", MARKUP + "\x00\ud800"))
    page = open_report(at="#case=q")
    for part in ("#deeds", "#weakened", "#tags", ".title", ".doc >> nth=0", ".passage", ".absent"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.get_by_label("Tag").select_option(MARKUP)
    page.get_by_label("Search").fill("{style} <!--")
    page.locator(".case summary").click()
    expect(page).to_have_url(re.compile("case=q"))  # The browser tells of an opened case a moment after the click.
    page.reload()
    expect(page.locator(".passage mark")).to_have_text(["<!--", "{style}"])
    assert (page.title(), page.locator("img").count()) == ("ragsnap: FAIL", 0)


OVERFLOWING = """() => [...document.querySelectorAll("html, nav, .card, td, th, .stages li, .ranking")]
    .filter(node => node.scrollWidth > node.clientWidth + 1 || node.getBoundingClientRect().right > innerWidth)
    .map(node => node.outerHTML.slice(0, 80))"""
TOO_LOW = """() => [...document.querySelectorAll("a, button, select, summary")]
    .filter(node => node.checkVisibility() && node.getBoundingClientRect().height < 44).map(node => node.outerHTML)"""
LINES = """node => {
    const range = new Range();
    range.selectNodeContents(node);
    return range.getClientRects().length;
}"""


def test_on_a_small_screen_nothing_is_cut_off_or_hard_to_tap(project, open_report):
    long, tag = "a_name_that_never_breaks_" * 4, "troubleshooting_webhooks"
    stages = dict.fromkeys(["vector", "keywords", "fusion", "permissions", "rerank", long], 1)
    other = case("up", origin="extracted")
    project.cases(case(long, tags=[long, tag]), other).fixture(long, "a", **own_trace(**stages))
    record(project, up="x")
    accept(project)
    project.cases(case(long, tags=[long, tag], maxRank=20), other)
    project.fixture(long, long, **own_trace(**dict.fromkeys(stages)))
    record(project, up="a")
    page = open_report(at=f"#case={long}")
    expect(page.locator(".stages ol li").last).to_contain_text("1 → not found")
    for width in (760, 390, 320):
        page.set_viewport_size({"width": width, "height": 700})
        expect(page.locator(".interval").first).to_be_visible()
        assert page.evaluate(OVERFLOWING) == []
        assert width > 640 or page.evaluate(TOO_LOW) == []
    assert [link.evaluate(LINES) for link in page.get_by_role("link", name=tag, exact=True).all()] == [1, 1]


def test_colours_follow_the_system_until_the_reader_chooses(project, open_report):
    record(project.cases(case("q")), q="a")
    page = open_report()
    body, light, dark = page.locator("body"), "rgb(246, 247, 249)", "rgb(15, 18, 23)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light / dark").press("Enter")
    page.reload()
    expect(body).to_have_css("background-color", light)
    assert "light-dark(" not in page.content()


def test_marks_follow_the_checks_own_folding():
    text, keywords = "Die Straße und das Cafe\u0301.", ["STRASSE", "café"]
    assert excerpt(["none", text], keywords, 100) == ["Die ", "Straße", " und das ", "Cafe\u0301", "."]
    assert marked_lines(" Größe\r\n\n two\twords", ["GRÖSSE two"], 100) == ["", "Größe\ntwo", " words"]


def test_an_excerpt_ends_between_words_where_it_can():
    assert [excerpt([text], [], 9) for text in ("one two three", "once more to", "x" * 12)] == [
        ["one two …"],
        ["once more …"],
        ["x" * 9 + " …"],
    ]


def test_a_flaky_case_is_listed_with_its_tries(project, serve, open_report):
    hits = cycle(["a", "x", "a"])
    service = serve(lambda request: blocks(next(hits)))
    project.cases(case("q")).settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\nrepeats = 3\n')
    for verb in ("snapshot", "baseline-update"):
        project.run(verb).expect(0)
    page = open_report()
    expect(page.locator("#flaky li")).to_contain_text("1 of 3")
    expect(page.locator(STATES)).to_have_text(["Flaky"])
