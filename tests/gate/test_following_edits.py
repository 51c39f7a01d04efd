"""gate.drafts-follow-edits, on a manual of forty pages with a draft each."""

from functools import cache

import pytest

from support import blocks, case
from team import Team

FOLLOW = "[gate]\nmax-drop = 0.03\n"


def fact(n):
    return f"To tune the gadget{n} of a widget{n}, pass the option --speed{n}x at launch."


def intro(n):
    remarks = " ".join(f"Remark {n}x{k} tells of small matters at some length." for k in range(5))
    return f"# Page {n}\n\n{remarks}"


def draft(n, **more):
    fields = {
        "query": f"gadget{n} widget{n}",
        "expectedKeywords": [f"--speed{n}x"],
        "maxRank": 1,
        "origin": "extracted",
    }
    return case(f"d{n}", [f"p{n}.md"], **fields | more)


class Manual(Team):
    def run(self, verb, *flags):
        self.texts = cache(super().texts)  # Reading forty pages for each query would be most of a test.
        return super().run(verb, *flags)

    def page(self, n, text):
        return self.corpus({f"p{n}.md": text})

    def reword(self, *numbers):
        for n in numbers:
            self.page(n, f"{intro(n)}\n\nEach gadget{n} of a widget{n} now tunes itself.")
        return self

    def delete(self, name):
        (self.root / "cases/corpus" / name).unlink()
        return self

    def verdict(self, code, *flags):
        """The loop and the gate must agree."""
        self.run("loop", *flags).expect(code)
        self.run("eval").expect(code if self.json("reports/diff.json")["newlyFailing"] else 0)
        return self.json("reports/diff.json")


def ids(rows):
    return [row["caseId"] for row in rows]


@pytest.fixture
def manual(tmp_path, serve):
    team = Manual(tmp_path / "suite", serve).configure(FOLLOW)
    team.corpus({f"p{n}.md": f"{intro(n)}\n\n{fact(n)}" for n in range(40)})
    return team.cases(*team.golden().values(), *map(draft, range(40))).accept()


def test_a_reworded_draft_is_outdated_and_costs_no_work(manual):
    diff = manual.reword(0).verdict(0)
    assert ids(diff["outdated"]) == ["d0"]
    assert "--speed0x" in diff["outdated"][0]["reason"]
    assert manual.results()["d0"]["passed"]
    manual.accept()
    assert ids(manual.verdict(0)["outdated"]) == ["d0"]
    assert manual.json("reports/baseline.json")["summary"]["failed"] == 0


def test_a_section_that_is_gone_lowers_no_mean(manual):
    diff = manual.page(0, intro(0)).page(1, intro(1)).verdict(0)
    assert (ids(diff["outdated"]), diff["metricChanges"]["nDCG@10"]["delta"], diff["drift"]) == (["d0", "d1"], 0, 0)
    assert diff["metrics"]["nDCG@10"] == 1
    manual.accept().verdict(0)


def test_a_draft_with_no_keyword_is_outdated_once_its_query_is_gone(manual):
    manual.edit_case("d0", expectedKeywords=[]).accept("--note=no keyword")
    assert ids(manual.page(0, intro(0)).verdict(0)["outdated"]) == ["d0"]


@pytest.mark.parametrize(("left", "code"), [("", 0), (" One gadget0 remains.", 1)])
def test_a_query_is_gone_with_one_word_that_left_together_with_its_answer(manual, left, code):
    manual.page(0, f"{intro(0)}\n\n## Tuning\n\n{fact(0)}").edit_case("d0", query="remark small gadget0 matters")
    manual.accept("--note=set up").page(0, intro(0) + left)
    search = manual.service.answer
    manual.service.answer = lambda ask: {"blocks": []} if "gadget0" in ask.body["query"] else search(ask)
    assert ids(manual.verdict(code)["newlyFailing"]) == ["d0"] * code


@pytest.mark.parametrize("harm", ["deleted", "emptied", "not retrieved"])
def test_an_outdated_draft_still_guards_its_page(manual, harm):
    manual.reword(0).accept()
    if harm == "deleted":
        manual.delete("p0.md")
    elif harm == "emptied":
        manual.page(0, "# gadget0 widget0\n")
    else:
        search = manual.service.answer
        manual.service.answer = lambda ask: {"blocks": []} if "gadget0" in ask.body["query"] else search(ask)
    assert ids(manual.verdict(1)["newlyFailing"]) == ["d0"]
    manual.accept().verdict(0)


def test_words_that_go_in_two_edits_are_no_more_a_loss_than_in_one(manual):
    manual.reword(0).accept()
    assert ids(manual.page(0, intro(0)).verdict(0)["outdated"]) == ["d0"]
    assert ids(manual.accept().delete("p0.md").verdict(1)["newlyFailing"]) == ["d0"]


@pytest.mark.parametrize("is_accepted_first", [False, True])
def test_an_outdated_draft_is_replaced_with_no_note(manual, is_accepted_first):
    manual.branch("work").reword(0)
    if is_accepted_first:
        manual.accept()
    manual.cases(*(entry for name, entry in manual.golden().items() if name != "d0"))
    manual.verdict(0, "--base=main")
    manual.accept().verdict(0, "--base=main")
    manual.cases(*(entry for name, entry in manual.golden().items() if name != "d1"))
    assert ids(manual.verdict(1)["weakenings"]) == ["d1"]


MOVES = {
    "to a new page": lambda m: m.page(0, intro(0)).corpus({"new.md": fact(0)}),
    "to an old page": lambda m: m.page(0, intro(0)).corpus({"ops/deploy.md": f"Roll back. {fact(0)}"}),
    "in a split": lambda m: m.delete("p0.md").corpus({"a.md": intro(0), "new.md": fact(0)}),
    "in a rename": lambda m: m.move("p0.md", "new.md"),
    "in a rename with an edit": lambda m: m.delete("p0.md").corpus({"new.md": f"{intro(0)} More.\n\n{fact(0)}"}),
}


@pytest.mark.parametrize("keywords", [["--speed0x"], []], ids=["keyword", "no keyword"])
@pytest.mark.parametrize("move", MOVES)
def test_a_draft_follows_its_text(manual, move, keywords):
    manual.edit_case("d0", expectedKeywords=keywords).accept("--note=set up").branch("work")
    home = "ops/deploy.md" if move == "to an old page" else "new.md"
    diff = MOVES[move](manual).verdict(0)
    assert (diff["outdated"], diff["metricChanges"]["nDCG@10"]["delta"]) == ([], 0)
    assert home not in diff["uncovered"]
    manual.accept().verdict(0, "--base=main")
    manual.edit_case("d0", expectedDocs=[home]).verdict(0, "--base=main")
    assert ids(manual.edit_case("d0", expectedDocs=["p0.md"]).delete(home).verdict(1)["newlyFailing"]) == ["d0"]


def test_a_page_may_be_copied_first_and_deleted_later(manual):
    manual.corpus({"z.md": f"{intro(0)}\n\n{fact(0)} And more."}).accept()
    assert manual.delete("p0.md").verdict(0)["outdated"] == []


@pytest.mark.parametrize("left", [None, "", "# gadget0 widget0\n\nTODO\n"], ids=["deleted", "blank", "stub"])
def test_a_lost_page_is_red_even_where_another_names_its_keyword(manual, left):
    manual.page(1, f"{intro(1)}\n\n{fact(1)} See also --speed0x.")
    diff = (manual.delete("p0.md") if left is None else manual.page(0, left)).verdict(1)
    assert (ids(diff["newlyFailing"]), diff["outdated"]) == (["d0"], [])
    manual.cases(*(entry for name, entry in manual.golden().items() if name != "d0"))
    assert ids(manual.verdict(1)["weakenings"]) == ["d0"]


def test_words_that_are_still_in_the_file_and_not_retrieved_are_red(manual):
    search = manual.service.answer
    manual.service.answer = lambda ask: {
        "blocks": [block | {"content": block["content"].replace("--speed0x", "")} for block in search(ask)["blocks"]]
    }
    assert ids(manual.page(0, f"{intro(0)} Edited.\n\n{fact(0)}").verdict(1)["newlyFailing"]) == ["d0"]


@pytest.mark.parametrize(("count", "code"), [(8, 0), (9, 1)])
def test_an_edit_may_outdate_a_fifth_of_the_drafts(manual, count, code):
    assert len(manual.reword(*range(count)).verdict(code)["outdated"]) == count
    manual.cases(*(entry for name, entry in manual.golden().items() if name not in ("d0", "d1")))
    manual.verdict(code)
    manual.accept().verdict(0)


def test_an_edit_may_outdate_five_drafts_of_a_small_suite(manual):
    manual.cases(*map(draft, range(7))).accept("--note=fewer")
    manual.reword(*range(5)).verdict(0)
    manual.reword(5).verdict(1)


RIVAL = {"faq.md": "gadget0 widget0 gadget0 widget0"}


def test_a_slip_is_a_warning_that_the_mean_counts(manual):
    diff = manual.corpus(RIVAL).verdict(0)
    assert (ids(diff["moved"]), diff["metricChanges"]["nDCG@10"]["losses"]) == (["d0"], 1)
    assert any("d0" in warning for warning in diff["warnings"])
    manual.accept()
    assert ids(manual.delete("p0.md").verdict(1)["newlyFailing"]) == ["d0"]


def test_many_slips_fail_by_the_mean(manual):
    diff = manual.corpus({"faq.md": " ".join(f"gadget{n} " * 3 for n in range(9))}).verdict(1)
    assert (diff["newlyFailing"], len(diff["moved"])) == ([], 9)


def test_a_slip_is_red_where_more_than_documents_changed(manual):
    manual.corpus(RIVAL).configure(f"[retrieval]\ntop-k = 9\n{FOLLOW}")
    assert ids(manual.verdict(1)["newlyFailing"]) == ["d0"]


@pytest.mark.parametrize("origin", ["generated", None])
def test_other_cases_stay_strict(manual, origin):
    entry = {key: value for key, value in draft(0, origin=origin).items() if value}
    manual.cases(entry, *map(draft, range(1, 40))).accept("--note=set up").reword(0)
    assert ids(manual.verdict(1)["newlyFailing"]) == ["d0"]
    manual.run("diff").expect(1, "--speed0x", "p0.md", "ragsnap review")


def test_without_the_setting_a_draft_is_strict_and_switching_it_on_needs_a_note(manual):
    manual.configure(FOLLOW + "drafts-follow-edits = false\n").accept().reword(0).verdict(1)
    manual.configure(FOLLOW).verdict(1)
    manual.run("baseline-update").expect(1)


def test_documents_that_no_case_covers_are_named_as_they_come_and_go(manual):
    diff = manual.corpus({"new.md": "Something else."}).verdict(0)
    assert diff["uncovered"] == ["new.md", "ops/deploy.md"]
    assert ["new.md" in warning and "draft" in warning for warning in diff["warnings"]] == [True]
    assert manual.accept().verdict(0)["warnings"] == []
    assert ["new.md" in warning for warning in manual.delete("new.md").verdict(0)["warnings"]] == [True]


def test_an_agreed_split_is_scored_through_with_no_second_recording(team):
    text = team.text("cases/corpus/ops/tls.md")
    (team.root / "cases/corpus/ops/tls.md").unlink()
    reworded = text.replace(
        "before it expires, since a lapsed one stops every secure", "early: it expires. So goes each"
    )
    team.corpus({"ops/renew.md": reworded, "ops/keys.md": "Keep keys safe."}).run("loop").expect(1)
    team.edit_case("tls", expectedDocs=["ops/renew.md", "ops/keys.md"]).run("diff").expect(1)
    diff = team.json("reports/diff.json")
    assert (len(diff["objections"]), diff["metricChanges"]["nDCG@10"]["delta"]) == (1, 0)
    team.run("baseline-update", "--note=split").expect(0)
    assert "drift" not in team.json("reports/baseline.json")


def test_a_persons_label_moves_into_the_golden_set_with_a_note_of_its_own(manual):
    entry = {key: value for key, value in draft(0).items() if key != "origin"}
    manual.cases(entry, *map(draft, range(1, 40))).accept("--note=set up").branch("work")
    diff = MOVES["to a new page"](manual).verdict(0)
    assert diff["movedLabels"] == [{"caseId": "d0", "moves": {"p0.md": "new.md"}}]
    manual.accept().verdict(0, "--base=main")
    assert manual.golden()["d0"]["expectedDocs"] == ["new.md"]
    assert "p0.md -> new.md" in manual.json("reports/baseline.json")["accepted"][-1]["note"]
    assert ids(manual.corpus({"new.md": intro(99)}).verdict(1)["newlyFailing"]) == ["d0"]


def test_an_edit_to_one_page_changes_few_lines_of_the_lock_and_the_baseline(manual):
    manual.page(0, f"{intro(0)} One more remark stands here.\n\n{fact(0)}").accept()
    changed = manual.git("show", "--numstat", "--format=", "--", "fixtures/snapshot.lock", "reports/baseline.json").out
    assert [int(line.split()[0]) <= 10 for line in changed.splitlines()] == [True, True]


def test_a_page_in_another_format_is_followed_and_guarded_as_markdown_is(tmp_path, serve):
    def html(*paragraphs):
        return "<html><body><h1>Page</h1>" + "".join(f"<p>{text}</p>" for text in paragraphs) + "</body></html>"

    team = Team(tmp_path / "suite", serve)
    team.texts = lambda: {path.name: path.read_text() for path in team.root.glob("cases/corpus/*.html")}
    remarks = intro(0).partition("\n\n")[2]
    team.service.answer = lambda ask: blocks(
        *((doc, fact(0)) for doc, text in team.texts().items() if "gadget0" in text)
    )
    team.corpus({"a.html": html(remarks, fact(0))}).cases(case("q", ["a.html"], query="gadget0")).accept()
    team.corpus({"a.html": html(fact(0))}).run("loop").expect(1, "a.html")
    team.corpus({"a.html": html(remarks), "b.html": html(fact(0))}).run("loop").expect(0, "b.html")
