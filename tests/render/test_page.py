"""What the page says of each verdict and of each case."""

import re
from itertools import cycle

import pytest
from playwright.sync_api import expect

from ragsnap.render.passages import excerpt, marked_lines
from support import blocks, case

MARKUP = "</script><img src=x onerror=document.title=1><!-- `code` {style}"
IDS, STATES = ".case summary b", ".case .state"


def record(project, **rankings):
    """Each letter is a document."""
    for case_id, docs in rankings.items():
        project.fixture(case_id, *docs)


def accept(project):
    project.run("baseline-update").expect(0)


def test_a_failing_page_leads_with_the_worst_case_and_the_terminals_next_step(project, open_report):
    project.cases(case("broken", maxRank=1), case("up"), case("up2"))
    record(project, broken="a", up="x", up2="x")
    accept(project)
    record(project, broken="xa", up="a", up2="a")
    terminal = project.run("diff").expect(1).out.splitlines()
    page = open_report()
    expect(page.locator("h1")).to_have_text(terminal[0].replace(":", "", 1))
    expect(page.locator("#worst")).to_contain_text("a is not in the top 1")
    expect(page.locator("#worst a")).to_have_text("broken")
    # A report is read on other machines, so it leaves out the suite's absolute path.
    advice = terminal[-1].replace(f" --suite {project.root}", "").replace("`", "")
    expect(page.locator("#next p")).to_have_text(advice)
    expect(page.locator("#next code")).to_contain_text(["ragsnap why broken", "ragsnap baseline-update"])
    for part in ("h1", "#worst", "#next"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert "keep the gain" not in page.content() + "".join(terminal) + project.text("reports/diff.md")
    assert str(project.root) not in page.content()
    assert "`" not in page.inner_text("body")


def test_a_passing_page_urges_keeping_a_gain(project, open_report):
    project.cases(case("up")).fixture("up", "x", "a")
    accept(project)
    record(project, up="a")
    page = open_report()
    expect(page.locator("#warnings")).to_contain_text("Run ragsnap baseline-update to keep the gain")
    expect(page.locator("#worst")).to_have_count(0)


@pytest.mark.parametrize(
    ("limit", "worst"), [("max-drop = 0", "far"), ("max-tag-drop = 0.1", "near"), ("max-changed = 0", "log")]
)
def test_the_worst_case_is_one_that_the_gate_objects_to(project, open_report, limit, worst):
    project.settings(f"[gate]\n{limit}\n" + ("" if worst == "far" else "max-drop = 1\n"))
    cases = [case("near", tags=["ops"]), case("far"), case("log", None, unlabelled=True)]
    record(project.cases(*cases), near="a", far="a", log="a")
    accept(project)
    record(project.cases(*cases, case("added")), near="xa", far="xya", log="b", added="a")
    project.run("diff").expect(1)
    expect(open_report().locator("#worst a")).to_have_text(worst)


def test_known_failures_under_a_pass_are_explained(project, open_report):
    record(project.cases(case("good"), case("bad"), case("worse")), good="a", bad="x", worse="")
    accept(project)
    page = open_report()
    expect(page.locator("h1")).to_have_text("PASS same results as the baseline")
    expect(page.locator("#remarks")).to_contain_text("lets through 2 known failures that the baseline has too")
    expect(page.locator("#next")).to_contain_text("To mend a known failure, start with ragsnap why")
    page.get_by_role("link", name="Known failure 2").click()
    expect(page.locator(IDS)).to_have_text(["bad", "worse"])
    page.keyboard.press("Tab")
    expect(page.get_by_label("Search")).to_be_focused()


def test_with_no_baseline_nothing_is_compared(project, open_report):
    cases = (case("good"), case("bad"), case("log", None, unlabelled=True))
    record(project.cases(*cases), good="a", bad="x", log="a")
    page = open_report(at="#case=bad")
    expect(page.locator(STATES)).to_have_text(["Failing", "Passing", "Unlabelled"])
    expect(page.locator("#remarks")).to_contain_text("would record 1 known failure")
    expect(page.locator("#next")).to_contain_text("Review the results, then run ragsnap baseline-update")
    expect(page.locator(".ranking h4")).to_have_text(["Now fails"])
    assert not re.search("Added|Baseline|Change|both sides", page.inner_text("body"))


@pytest.mark.parametrize("edit", ["lock", "reworded", "added", "renamed"])
def test_where_the_fixtures_do_not_fit_the_page_says_so_and_nothing_else(project, open_report, edit):
    record(project.cases(case("q")), q="a")
    accept(project)
    if edit == "lock":
        project.write("fixtures/snapshot.lock", {"schemaVersion": 1, "inputs": {}, "resolved": {}})
    cases = {"reworded": [case("q", query=MARKUP)], "added": [case("q"), case("new")], "renamed": [case("new")]}
    project.cases(*cases.get(edit, [case("q")]))
    page = open_report()
    expect(page.locator("h1")).to_contain_text("CANNOT TELL")
    expect(page.locator("code")).to_have_text(["ragsnap snapshot"])
    expect(page.locator(".case")).to_have_count(0)
    assert 'errors="1"' in project.text("reports/junit.xml")
    assert str(project.root) not in page.content() + project.text("reports/junit.xml")


def test_losses_that_a_file_accepts_lead_the_page_with_their_old_ranking(project, open_report):
    record(project.cases(case("gone", tags=["ops"]), case("same", tags=["ops"])), gone="a", same="a")
    accept(project)
    record(project, gone="x")
    expect(open_report().locator("#tags td")).to_have_text(["1/2", "1.0000", "0.5000", "-0.5000"])
    project.write("cases/accept/gone.txt", f"gone: {MARKUP}\n")
    page = open_report(at="#case=gone")
    expect(page.locator("h1")).to_contain_text("1 loss accepted")
    expect(page.locator("#accepted li")).to_contain_text(MARKUP)
    expect(page.locator(STATES)).to_have_text(["Accepted loss", "Unchanged"])
    expect(page.locator(".ranking h4")).to_have_text(["Baseline passes", "Now fails"])
    expect(page.locator(".detail-foot code")).to_contain_text("--base")


def test_every_reason_is_shown(project, open_report):
    names = [f"c{number}" for number in range(12)]
    project.settings("[gate]\nmax-tag-drop = 0.1\n")
    project.cases(*(case(name, tags=[f"tag-{name}"]) for name in names))
    record(project, **dict.fromkeys(names, "a"))
    accept(project)
    record(project, **dict.fromkeys(names, "x"))
    reasons = open_report().inner_text("#reasons")
    assert all(f"tag-{name}" in reasons for name in names)


def test_a_widened_window_is_weakened_and_not_fixed(project, open_report):
    record(project.cases(case("same"), case("wide", {"a": 2}, maxRank=3)), same="a", wide="wxyaz")
    accept(project)
    project.cases(case("same"), case("wide", {"a": 1}, maxRank=5))
    page = open_report()
    expect(page.locator(STATES)).to_have_text(["Weakened", "Unchanged"])
    assert "Fixed" not in page.locator("body").inner_text()
    page.get_by_label("Status").select_option(label="Weakened (1)")
    expect(page.locator(IDS)).to_have_text(["wide"])
    expect(page.locator("#weakened")).to_contain_text("would fail under the old expectations")
    page.locator("#weakened").get_by_role("link", name="wide").click()
    old, new = page.locator(".ranking").all()
    for side, title, window, grade in ((old, "Baseline fails", 3, 2), (new, "Now passes", 5, 1)):
        expect(side.locator("h4")).to_have_text(title)
        expect(side.locator("li").nth(window - 1).locator(".edge")).to_have_text(f"end of the window: top {window}")
        expect(side.locator(".relevant .badge")).to_have_text(f"grade {grade}")


def test_every_weakening_is_listed_and_opens_its_case(project, open_report):
    names = [f"c{number}" for number in range(12)]
    logs = [case(name, None, unlabelled=True) for name in ("c0", "log")]
    record(project.cases(*map(case, names), logs[1]), **dict.fromkeys([*names, "log"], "a"))
    accept(project)
    project.cases(logs[0], *(case(name, maxRank=20) for name in names[2:])).settings("[gate]\nmax-drop = 0.5\n")
    for name in ("c1", "log"):
        (project.root / f"fixtures/{name}.json").unlink()
    page = open_report()
    weakened = page.locator("#weakened")
    weakened.get_by_role("button", name="Show the other 4").click()
    expect(weakened.locator("li").first).to_contain_text("gate.max-drop raised")
    assert weakened.locator("ul").evaluate("list => list.scrollHeight <= list.clientHeight")
    for name, state in {"c0": "Weakened", "c1": "Removed", "log": "Removed"}.items():
        weakened.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".case[open] summary b")).to_have_text(name)
        expect(page.locator(".case[open] .state")).to_have_text(state)


def test_figures_are_explained_and_agree_with_the_other_reports(project, open_report):
    # This case gains 0.31546, which would be +0.316 by way of four decimals.
    cases = [case("up", maxRank=8), case("down")]
    record(project.cases(*cases), up="x", down="a")
    accept(project)
    record(project.cases(*cases, case("added")), up="stuvwxya", down="x", added="a")
    project.run("diff").expect(1)
    assert "nDCG@10 +0.315" in project.text("reports/diff.md")
    page = open_report(at="#case=up")
    expect(page.locator(".case .figure")).to_have_text(["-1.000", "+0.315", ""])
    expect(page.locator("#key")).to_contain_text("-1.000 is a fall from the best score to none")
    for words in ("nDCG@10 went from 0.000 to 0.315", "A grade is", "above the dashed line"):
        expect(page.locator(".detail")).to_contain_text(words)
    project.run("eval")
    overall = project.json("reports/latest.json")["metrics"]["nDCG@10"]
    expect(page.locator("#metrics")).to_contain_text("The means cover only the 2 cases")
    expect(page.locator("#metrics")).to_contain_text(f"gives nDCG@10 {overall:.4f}")


def test_unlabelled_cases_that_changed_have_old_beside_new(project, open_report):
    project.cases(*(case(name, None, unlabelled=True) for name in ("same", "little", "much")))
    record(project, same="abc", little="abc", much="abc")
    accept(project)
    record(project, little="acb", much="xa")
    page = open_report(at="#case=much")
    expect(page.locator("h1")).to_have_text("PASS 2 of 3 unlabelled cases changed")
    expect(page.locator(IDS)).to_have_text(["much", "little", "same"])
    expect(page.locator(".hint").last).to_have_text("rank 2 was b, and is now c")
    expect(page.locator(".ranking").first.locator(".doc")).to_have_text(["a", "b", "c"])
    expect(page.locator(".ranking").last.locator(".doc")).to_have_text(["x", "a"])
    assert not re.search("passes|fails|Failing|Passing|Metrics|window", page.inner_text("body"))


def test_drafts_stand_apart(project, open_report):
    project.cases(case("drafted", origin="extracted"), case("asked", origin="generated"), case("written"))
    record(project, drafted="a", asked="a", written="a")
    page = open_report()
    expect(page.locator("#origins tbody th")).to_have_text(
        ["written by people", "drafts, extracted", "drafts, model-labelled"]
    )
    expect(page.locator(IDS)).to_have_text(["written", "drafted", "asked"])
    expect(page.locator(".title .badge")).to_have_text(["draft", "draft, model-labelled"])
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
    for part in ("#worst", "#weakened", "#tags", ".title", ".doc >> nth=0", ".passage", ".absent"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    page.get_by_label("Tag").select_option(MARKUP)
    page.get_by_label("Search").fill("{style} <!--")
    page.locator(".case summary").click()
    page.reload()
    expect(page.locator("mark")).to_have_text(["<!--", "{style}"])
    assert (page.title(), page.locator("img").count()) == ("ragsnap: FAIL", 0)


@pytest.mark.parametrize("width", [320, 390, 760])
def test_nothing_is_cut_off_on_a_small_screen(project, open_report, width):
    long = "a_name_that_never_breaks_" * 4
    stages = dict.fromkeys(["vector", "keywords", "fusion", "permissions", "rerank", long], 1)
    project.cases(case(long, tags=[long]), case("up", origin="extracted"))
    project.fixture(long, "a", **own_trace(**stages))
    record(project, up="x")
    accept(project)
    project.cases(case(long, tags=[long], maxRank=20), case("up", origin="extracted"))
    project.fixture(long, long, **own_trace(**dict.fromkeys(stages)))
    record(project, up="a")
    page = open_report(at=f"#case={long}")
    page.set_viewport_size({"width": width, "height": 700})
    expect(page.locator(".interval").first).to_be_visible()
    expect(page.locator(".stages ol li").last).to_contain_text("1 → not found")
    overflowing = """() => [...document.querySelectorAll("html, nav, .card, td, th, .stages li, .ranking")]
        .filter(node => node.scrollWidth > node.clientWidth + 1 || node.getBoundingClientRect().right > innerWidth)
        .map(node => node.outerHTML.slice(0, 80))"""
    assert page.evaluate(overflowing) == []
    if width < 640:
        controls = page.locator("button:visible, .chip, select:visible, .case summary").all()
        assert min(control.bounding_box()["height"] for control in controls) >= 44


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


def test_a_flaky_case_is_listed_with_its_tries(project, serve, open_report):
    hits = cycle(["a", "x", "a"])
    service = serve(lambda request: blocks(next(hits)))
    project.cases(case("q")).settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\nrepeats = 3\n')
    for verb in ("snapshot", "baseline-update"):
        project.run(verb).expect(0)
    page = open_report()
    expect(page.locator("#flaky li")).to_contain_text("1 of 3")
    expect(page.locator(STATES)).to_have_text(["Flaky"])
