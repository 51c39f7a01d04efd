"""The judge's rules, as tables. Nothing here reads a file."""

import pytest

from ragsnap.gate.accepting import state_of
from ragsnap.gate.judge import judge
from ragsnap.gate.reference import resolve
from ragsnap.gate.run import result_of, run_of, scorer_for, strays_among
from ragsnap.gate.whereabouts import Gone, Moved, PageEdits, Present, Reworded
from ragsnap.render.account import account_of
from ragsnap.render.fates import fate_of
from ragsnap.suite.baseline.sides import Sides
from ragsnap.suite.cases.decisions import Decision, as_it_is, outcome_from, outcome_text
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.suite.recording.lock import Lock, Noise
from ragsnap.suite.recording.sketches import Sketch, expected_words, section_of, sketch_json
from ragsnap.suite.settings.declarations import Settings

LOOSE = {"gate.max-drop": 1.0, "gate.max-drift": 1.0}
REFUND = "To get your money back, set refund_reason in the portal. The amount returns to the card that paid."


def prose(name, sentences):
    return " ".join(f"Remark {name}x{n} tells of small matters at length." for n in range(sentences))


BILLING = {"Invoices": prose("i", 6), "Refunds": REFUND, "Currencies": prose("c", 4)}
PAGES = {"billing": BILLING, "login": {"Login": prose("l", 5)}}


def without(page, *headings):
    return {heading: text for heading, text in page.items() if heading not in headings}


def lock_of(pages, cases, inputs=None, noise=None):
    sketches = {}
    for doc, page in pages.items():
        words = {word for case in cases if doc in case.relevant for word in expected_words(case)}
        has = {word: word in " ".join(page.values()).lower() for word in words}
        sections = [section_of(*section) for section in page.items()]
        sketches[doc] = sketch_json(Sketch(repr(page), sections, doc.partition("/")[0] * ("/" in doc), has))
    documents = {doc: repr(page) for doc, page in pages.items()}
    return Lock(
        {"corpus": {"fingerprint": repr(pages)}, **(inputs or {})}, {}, documents, sketches=sketches, noise=noise
    )


def run(cases, replies, pages=None, values=None, **of_the_lock):
    """A reply is a list of documents, or of pairs of a document and its passage."""
    settings = Settings().with_values(values or {})
    results = []
    for case, reply in zip(cases, replies, strict=True):
        pairs = [hit if isinstance(hit, tuple) else (hit, f"A passage of {hit}. " * 9) for hit in reply]
        blocks = Blocks([doc for doc, _ in pairs], [text for _, text in pairs])
        results.append(result_of(case, blocks, scorer_for(settings)))
    return run_of(settings, results, lock_of(pages or {}, cases, **of_the_lock))


def through(first, *later, decisions=()):
    """The verdict on the last run, once each earlier one has become the baseline."""
    verdict = judge(resolve(None, first), first)
    for each in later:
        verdict = judge(resolve(Sides(state_of(verdict)), each), each, decisions if each is later[-1] else ())
    return verdict


def reds(verdict):
    return [each.kind.name for each in verdict.objections]


def warned(verdict):
    return [each.kind.name for each in verdict.warnings]


def due(verdict):
    return {case_id: outcome_text(terms) for case_id, terms in verdict.due.items()}


def line(outcome, case_id="q"):
    return Decision(case_id, outcome_from(outcome), "it is meant")


def offered(verdict):
    return [line(outcome, case_id) for case_id, outcome in due(verdict).items()]


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ({"billing": BILLING | {"Refunds": f"{REFUND} And more."}}, Present()),
        ({"billing": without(BILLING, "Refunds") | {"Money": REFUND}}, Present()),
        ({"billing": without(BILLING, "Refunds"), "new": {"Other": REFUND}}, Moved(["new"])),
        (
            {"billing": without(BILLING, "Refunds"), "login": {"Login": f"{prose('l', 5)}\n\n{REFUND}"}},
            Moved(["login"]),
        ),
        ({"billing": BILLING | {"Refunds": prose("r", 2)}}, Reworded("billing")),
        ({"billing": without(BILLING, "Refunds"), "new": {"Refunds": prose("r", 2)}}, Reworded("new")),
        ({"billing": without(BILLING, "Refunds"), "new": {"Other": REFUND.split(". ")[0]}}, Reworded("new")),
        ({"billing": BILLING | {"Refunds": "Soon."}}, Gone()),
        ({"billing": without(BILLING, "Refunds"), "new": {"Other": "Nobody sets refund_reason here."}}, Gone()),
    ],
)
def test_where_a_section_went(pages, expected):
    before, now = lock_of(PAGES, []), lock_of(PAGES | pages, [])
    edits = PageEdits(before.sketches, now.sketches, document_changes(before.documents, now.documents))
    assert edits.whereabouts("billing", section_of("Refunds", REFUND)) == expected


def refund(origin="", keywords=("refund_reason",)):
    return Case("q", "money back portal", {"billing": 1}, keywords, window=2, origin=origin)


def edited(case, pages, reply, *more, decisions=(), **of_the_run):
    first = run([case], [[("billing", REFUND)]], PAGES, LOOSE)
    return through(first, run([case], [reply], pages, LOOSE, **of_the_run), *more, decisions=decisions)


MOVED = PAGES | {"billing": without(BILLING, "Refunds"), "refunds": {"Refunds": REFUND, "Disputes": prose("d", 9)}}


@pytest.mark.parametrize("origin", ["", "extracted", "generated"])
@pytest.mark.parametrize("keywords", [("refund_reason",), ()])
def test_a_case_follows_its_answer_and_is_held_there(origin, keywords):
    case = refund(origin, keywords)
    verdict = edited(case, MOVED, [("refunds", REFUND), "billing"])
    assert (reds(verdict), verdict.changes["q"].moves, verdict.gate_change.delta) == ([], {"billing": "refunds"}, 0)
    lost = run([case], [["billing"]], MOVED, LOOSE)
    assert due(edited(case, MOVED, [("refunds", REFUND)], lost)) == {"q": "not found"}


@pytest.mark.parametrize("row", ["- {}", "1. {}", "| {} |"])
@pytest.mark.parametrize("answer_stays", [True, False])
def test_a_case_goes_with_its_own_row_of_a_list_or_table(row, answer_stays):
    answer, others = row.format(REFUND), "\n".join(row.format(prose(f"r{n}", 1)) for n in range(5))
    whole = f"{others}\n{answer}"
    first = run([refund()], [[("billing", whole)]], {"billing": {"All": whole}}, LOOSE)
    home, away = ("billing", "new") if answer_stays else ("new", "billing")
    verdict = through(first, run([refund()], [[(home, answer)]], {home: {"All": answer}, away: {"All": others}}, LOOSE))
    assert ("NEWLY_FAILING" in reds(verdict), verdict.changes["q"].case.relevant) == (False, [home])


def test_a_keyword_that_stood_elsewhere_all_along_is_no_move():
    login = {"Login": f"{prose('l', 5)} Staff never see refund_reason here."}
    first = run([refund()], [[("billing", REFUND)]], PAGES | {"login": login}, LOOSE)
    pages = {"billing": without(BILLING, "Refunds"), "login": login}
    verdict = through(first, run([refund()], [[("login", login["Login"]), "billing"]], pages, LOOSE))
    assert (due(verdict), verdict.changes["q"].moves) == ({"q": "rank 2, missing keywords 1"}, {})


REWRITTEN = "Anyone who wants a payment undone must give refund_reason to our desk within one week of it."


@pytest.mark.parametrize("decision", [line("moved to refunds"), line("not found"), as_it_is("q", "")], ids=str)
def test_a_likely_move_is_offered_and_any_acceptance_moves_the_label(decision):
    pages, reply = MOVED | {"refunds": {"Payments": REWRITTEN}}, [("refunds", REWRITTEN)]
    assert due(edited(refund(), pages, reply)) == {"q": "moved to refunds"}
    verdict = edited(refund(), pages, reply, decisions=[decision])
    entry = state_of(verdict).entries["q"]
    assert (reds(verdict), entry.passed, entry.case.grades) == ([], True, {"refunds": 1})


@pytest.mark.parametrize("origin", ["", "extracted"])
@pytest.mark.parametrize(
    ("pages", "outcome", "removed"),
    [
        ({"billing": without(BILLING, "Invoices")}, "page cut 49%", ["Invoices"]),
        ({"billing": without(BILLING, "Invoices"), "invoices": {"Invoices": prose("i", 6)}}, None, []),
        ({"billing": BILLING | {"Invoices": prose("other", 6)}}, None, []),
        ({"billing": BILLING | {"Currencies": ""}, "login": {}}, "page cut 33%", ["Currencies", "Login"]),
        ({"billing": BILLING | {"Currencies": prose("c", 2)}}, None, []),
    ],
    ids=["cut", "moved", "reworded", "emptied", "a small cut"],
)
def test_a_page_that_loses_a_quarter_of_its_words_is_a_loss(origin, pages, outcome, removed):
    verdict = edited(refund(origin), PAGES | pages, [("billing", REFUND)])
    assert due(verdict).get("q") == outcome
    assert [each.heading for each in verdict.removed_text] == removed


def test_a_small_section_that_is_removed_is_listed_with_its_questions():
    verdict = edited(refund(keywords=()), PAGES | {"billing": without(BILLING, "Refunds")}, ["billing"])
    assert (reds(verdict), verdict.removed_text) == ([], [("billing", "Refunds", ["q"])])


NEW_OPTION = PAGES | {"billing": BILLING | {"Refunds": REFUND.replace("refund_reason", "refund_cause")}}
NO_QUERY = PAGES | {"billing": BILLING | {"Refunds": prose("r", 2)}}
RIVALS = PAGES | {"a": {"A": prose("a", 1)}, "b": {"B": prose("b", 1)}}
CODE = {"inputs": {"code": {"finder.py": "other"}}}


@pytest.mark.parametrize(
    ("pages", "reply", "more", "outcome"),
    [
        (NEW_OPTION, ["billing"], {}, None),
        (NEW_OPTION, ["login"], {}, "not found"),
        (NEW_OPTION, ["a", "b", "billing"], CODE, "rank 3"),
        (NO_QUERY, ["login"], {}, None),
        (PAGES | {"billing": BILLING | {"More": prose("m", 1)}}, ["billing"], {}, "missing keywords 1"),
        (RIVALS, ["a", "b", ("billing", REFUND)], {}, None),
        (RIVALS, ["a", "b", ("billing", REFUND)], CODE, "rank 3"),
        (RIVALS, ["a", "b"], {}, "not found"),
        (without(PAGES, "billing"), ["login"], {}, "not found"),
    ],
)
def test_a_draft_drops_only_what_an_edit_took(pages, reply, more, outcome):
    assert due(edited(refund("extracted"), pages, reply, **more)).get("q") == outcome


@pytest.mark.parametrize(("ahead", "outcome"), [("ab", None), ("a", None), ("abc", "rank 4")])
def test_a_draft_that_slipped_is_held_at_that_rank(ahead, outcome):
    draft = refund("extracted")
    later = run([draft], [[*ahead, ("billing", REFUND)]], RIVALS, LOOSE, **CODE)
    assert due(edited(draft, RIVALS, ["a", "b", ("billing", REFUND)], later)).get("q") == outcome


@pytest.mark.parametrize(("origin", "is_outdated"), [("extracted", True), ("", False)])
def test_a_draft_whose_text_was_cut_is_outdated_once_that_is_accepted(origin, is_outdated):
    pages = PAGES | {"billing": without(BILLING, "Invoices", "Refunds")}
    red, accepted = (edited(refund(origin), pages, ["login"], decisions=each) for each in ([], [line("not found")]))
    assert [state_of(each).entries["q"].outdated for each in (red, accepted)] == [False, is_outdated]


TYPO = {"billing": BILLING | {"More": "Typo."}}


@pytest.mark.parametrize(
    ("origin", "pages", "more", "deed", "named"),
    [
        ("", RIVALS, {}, "ADDS_PAGE", ("a",)),
        ("", PAGES | TYPO, {}, "EDITS_PAGE", ("billing",)),
        ("", RIVALS | TYPO, {}, "EDITS_PAGE", ("billing", "a")),
        ("", MOVED, {}, "MOVES_ANSWER", ("billing", "refunds")),
        ("", MOVED, CODE, "CHANGES_SETUP", ()),
        ("extracted", NEW_OPTION, CODE, "CHANGES_SETUP", ()),
    ],
)
def test_one_deed_is_blamed_alone_only_where_no_other_can_have_done_it(origin, pages, more, deed, named):
    event = edited(refund(origin), pages, ["login", "a"], **more).changes["q"].event
    assert (event.deed.name, event.pages) == (deed, named)


def test_a_baseline_with_no_sketches_excuses_nothing_and_says_so():
    first = run([refund("extracted")], [[("billing", REFUND)]], PAGES, LOOSE)
    first = first._replace(lock=first.lock._replace(sketches={}))
    for pages, reply in ((NEW_OPTION, ["billing"]), (MOVED, [("refunds", REFUND)])):
        verdict = through(first, run([refund("extracted")], [reply], pages, LOOSE))
        assert (reds(verdict), "NO_SKETCHES" in warned(verdict)) == (["NEWLY_FAILING"], True)


LONG, SCOPED = "word " * 60, {"ours/a": {"A": "a"}, "theirs/b": {"B": "b"}}
LABELLED = [Case(f"c{n}", "query", {"a": 1}) for n in range(20)]
UNLABELLED = [Case(f"c{n}", "query", {}, unlabelled=True) for n in range(20)]


@pytest.mark.parametrize(
    ("cases", "count", "reply", "red", "warning"),
    [
        (LABELLED, 1, [("a", " "), ("b", LONG)], "EMPTIED", None),
        (LABELLED, 20, [("a", LONG[:70]), ("c", LONG[:70])], "SHRUNK", None),
        (UNLABELLED, 20, [("c", "")], "SHRUNK", None),
        (LABELLED, 1, [("a", LONG[:20]), ("b", LONG[:20])], "SHRUNK", None),
        (LABELLED, 1, [("a", LONG[:20]), ("c", LONG[:20])], None, None),
        (LABELLED, 20, [("a", LONG[:190]), ("b", LONG[:190])], None, "SHRUNK"),
        (LABELLED, 20, [("a", LONG[:210]), ("b", LONG[:210])], None, None),
        (UNLABELLED, 3, [], "NOTHING_FOUND", None),
        (UNLABELLED, 2, [], None, None),
        (LABELLED, 1, [("a", LONG)] * 3, None, "REPEATED"),
    ],
)
def test_the_passages_themselves(cases, count, reply, red, warning):
    whole = [("a", LONG), ("b", f"b {LONG}")]
    first, then = run(cases, [whole] * 20), run(cases, [reply] * count + [whole] * (20 - count))
    verdict = through(first, then)
    assert (reds(verdict)[:1], warned(verdict)) == ([red] * bool(red), [warning] * bool(warning))
    assert reds(through(first, then, decisions=offered(verdict))) == []
    again = through(first, then, then)
    assert (reds(again), warned(again)) == ([], [])


@pytest.mark.parametrize("cases", [LABELLED[:1], UNLABELLED[:1]], ids=["labelled", "unlabelled"])
def test_a_page_that_was_deleted_or_has_another_scope_is_red_where_it_is_new(cases):
    pages = {"a": {"A": "a"}, "b": {"B": "b"}}
    first, then = run(cases, [["a", "b"]], pages), run(cases, [["a", "b"]], without(pages, "b"))
    assert (due(through(first, then)), reds(through(first, then, then))) == ({"c0": "deleted 1"}, [])
    scoped = [cases[0]._replace(scope="ours")]
    first, then = (run(scoped, [reply], SCOPED) for reply in (["a", "ours/a"], ["a", "ours/a", "theirs/b"]))
    assert (due(through(first, then)), reds(through(first, then, then))) == ({"c0": "out-of-scope 1"}, [])


def test_a_page_that_was_deleted_some_baselines_ago_is_red_when_it_comes_back():
    pages, own = {"a": {"A": "a"}}, {"lookup.source": "python", "lookup.function": "finder:search"}
    first = run(UNLABELLED[:1], [["a"]], pages | {"b": {"B": "b"}}, own)
    deleted, back = (run(UNLABELLED[:1], [reply], pages, own) for reply in (["a"], ["a", "b"]))
    assert due(through(first, deleted, deleted, back)) == {"c0": "deleted 1"}


@pytest.mark.parametrize(
    ("block", "is_stray"),
    [
        ({"kbScope": "ours"}, False),
        ({"kbScope": None}, False),
        ({"kbScope": ["theirs", "ours"]}, False),
        ("a", False),
        ({"kbScope": "theirs"}, True),
        ({"metadata": {"kb_scope": "theirs"}}, True),
    ],
)
def test_a_block_may_state_its_scope(block, is_stray):
    assert strays_among([block], Blocks(["a"], [""]), "ours") == ["a"] * is_stray


KEYED = Case("q", "query", {"a": 1}, ("key",), window=1)


@pytest.mark.parametrize(
    ("outcome", "case", "reply", "is_covered"),
    [
        ("rank 3", KEYED, ["x", "y", ("a", "key")], True),
        ("rank 3", KEYED, ["x", ("a", "key")], True),
        ("rank 3", KEYED, ["x", "y", "z", ("a", "key")], False),
        ("rank 3", KEYED, ["x"], False),
        ("rank 3", KEYED, ["x", "a"], False),
        ("rank 3, missing keywords 1", KEYED, ["x", "a"], True),
        ("Not Found", KEYED, ["x", "a"], True),
        ("not found", KEYED._replace(window=9), ["x", ("a", "key")], False),
        ("not found", None, [], False),
        ("removed", None, [], True),
        ("moved to x", KEYED, [("x", "key")], True),
        ("moved to x", KEYED, ["y", ("x", "key")], False),
        ("moved to x, y, rank 2", KEYED, ["y", ("x, y", "key")], True),
    ],
)
def test_a_decision_covers_nothing_worse_than_it_names(outcome, case, reply, is_covered):
    first = run([KEYED, LABELLED[0]], [[("a", "key")], ["a"]])
    then = run([LABELLED[0], *filter(None, [case])], [["a"], reply][: 1 + bool(case)])
    verdict = through(first, then, decisions=[line(outcome)])
    assert (not verdict.objections) == is_covered
    assert reds(through(first, then, decisions=[line(outcome), *offered(verdict)])) == []


def test_a_loss_that_was_accepted_is_held_where_it_fell_to():
    runs = [run([KEYED], [[*ahead, ("a", "key")]], values=LOOSE) for ahead in ("", "xy", "x", "xy", "xyz")]
    assert [due(through(*runs[:end])) for end in (3, 4, 5)] == [{}, {}, {"q": "rank 4"}]


@pytest.mark.parametrize(("decision", "outcome"), [(line("rank 3"), "not found"), (as_it_is("q", ""), None)], ids=str)
def test_a_new_case_is_held_at_the_rank_that_its_line_names(decision, outcome):
    first, added, lost = run([], []), *(run([KEYED], [reply], values=LOOSE) for reply in (["x", "y", "a"], ["x"]))
    baseline = state_of(through(first, added, decisions=[decision]))
    assert due(judge(resolve(Sides(baseline), lost), lost)).get("q") == outcome


HUNDRED = [Case(f"c{n}", "query", {"a": 1}) for n in range(100)]


def fallen(count, noise=None):
    """Each case that falls costs 0.005."""
    return run(HUNDRED, [["x", "y", "a"]] * count + [["a"]] * (100 - count), noise=noise)


@pytest.mark.parametrize(
    ("counts", "drift", "red"),
    [
        ([2, 4, 6], 0.03, []),
        ([2, 4, 6, 7], 0.035, ["DRIFT"]),
        ([2, 4, 6, 4, 5], 0.025, []),
        ([2, 4, 6, 6], 0.03, []),
    ],
)
def test_small_losses_add_up_and_gains_repay_them(counts, drift, red):
    verdict = through(fallen(0), *map(fallen, counts))
    assert (verdict.drift, reds(verdict), warned(verdict)) == (drift, red, [])


@pytest.mark.parametrize(("ours", "theirs", "drift"), [(0.02, 0.015, 0.025), (0.0, 0.015, 0.005), (0.0, 0.0, 0.0)])
def test_a_merge_has_the_drift_that_each_side_added_or_cleared(ours, theirs, drift):
    sides = (state_of(through(fallen(0)))._replace(drift=each) for each in (ours, theirs, 0.01))
    assert resolve(Sides(*sides), fallen(0)).baseline.drift == drift


def test_to_accept_the_last_small_loss_clears_the_drift_and_a_large_one_is_none():
    runs = list(map(fallen, [0, 2, 4, 6, 7]))
    assert due(through(*runs)) == {"c6": "rank 3"}
    verdict = through(*runs, decisions=[line("rank 3", "c6")])
    assert (reds(verdict), verdict.drift) == ([], 0)
    runs = list(map(fallen, [0, 2, 30]))
    assert through(*runs, decisions=offered(through(*runs))).drift == 0.01


@pytest.mark.parametrize(("metric", "decisions"), [("R@5", ()), ("nDCG@10", ()), ("nDCG@10", [as_it_is("c0", "")])])
def test_a_new_page_that_takes_first_place_is_named_on_a_pass(metric, decisions):
    values, pages = LOOSE | {"gate.metric": metric}, {"a": {"A": "a"}}
    first = run(HUNDRED[:1], [["a"]], pages, values)
    then = run(HUNDRED[:1], [["old-copy", "a"]], pages | {"old-copy": {"A": "b"}}, values)
    account = account_of(through(first, then, decisions=decisions))
    assert account.word == "PASS" and "c0" in account.remarks[0] and "old-copy" in account.remarks[0]


def test_a_case_with_two_pages_tells_of_the_one_that_was_deleted():
    case, pages = Case("q", "query", {"a": 1, "b": 1}), {"a": {"A": prose("a", 1)}, "b": {"B": prose("b", 1)}}
    verdict = through(run([case], [["a", "b"]], pages), run([case], [["a"]], without(pages, "b")))
    assert "b, was 2nd, now not found" in fate_of(verdict.changes["q"], verdict)


def test_no_headline_names_a_metric_or_a_limit():
    for verdict in (through(fallen(0), fallen(3)), through(*map(fallen, [0, 2, 4, 6, 7]))):
        account = account_of(verdict)
        assert ("nDCG" in account.headline, "max-dr" in account.headline, "max-dr" in account.figure) == (0, 0, 1)


def noisy(failing):
    return fallen(0, Noise(8, {f"c{n}": [None] + [0.0] * 7 for n in range(failing)}, {}))


@pytest.mark.parametrize(("failing", "drift", "red"), [(4, 0, []), (20, 0.025, []), (30, 0.0375, ["DRIFT"])])
def test_a_rise_in_noise_that_is_real_but_small_is_drift(failing, drift, red):
    first, then = noisy(0), noisy(failing)
    verdict = through(first, then)
    assert (verdict.drift, reds(verdict)) == (drift, red)
    assert reds(through(first, then, decisions=offered(verdict))) == []
