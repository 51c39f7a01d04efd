"""Which words of a document become its query."""

import pytest

from document_files import Text, pdf
from support import HANDBOOK

OTHER = {"other.md": "# Office plants\n\nWater the ferns on Mondays.\n"}


def queries(cases, doc_id):
    return [case["query"] for case in cases if doc_id in case["expectedDocs"]]


@pytest.mark.parametrize(
    ("text", "kind", "query"),
    [
        ("# Orders\n\n## 2. Can I cancel a paid order?\n\nUntil the parcel leaves the warehouse.", "question",
         "Can I cancel a paid order?"),
        ("# Orders\n\n**Q: Where is my tracking number?**\n\nIn the dispatch email from the carrier.", "question",
         "Where is my tracking number?"),
        ("---\ndescription: This page explains how to split a parcel. Read on.\n---\n# Orders\n\nPack two boxes.",
         "description", "how to split a parcel"),
        ("# Orders\n\nA locked basket fails with `ORD-4091`. RFC-7231 names the error status.", "code", "ORD-4091"),
        ("# Orders\n\n| Name | Meaning |\n| - | - |\n| max_items | The size of a basket. |", "code",
         "orders max_items"),
        ("# Orders\n\nTo reopen your archived order, press the green restore button.", "task",
         "how to reopen my archived order"),
        ("# OrderQueueStuck\n\nThis alert fires when the order queue (v2) is not draining, so customers wait.",
         "statement", "order queue is not draining"),
        ("# Orders\n\n## 3.1 Gift Wrapping\n\nWrapping a gift costs two euros extra.", "heading",
         "orders gift wrapping"),
        ("# OrderQueueStuck\n\nRestart the worker.", "title", "order queue stuck"),
        ("# Orders\n\nPrint the packing slip. Sign the packing slip. Staff archive every signed packing slip.", "words",
         "orders packing slip"),
        ("# 订单\n\n## 如何取消已付款的订单？\n\n包裹离开仓库之前可以联系客服取消。", "question",
         "如何取消已付款的订单？"),
        ("# Bestellung\n\n## Wie ändere ich die Lieferadresse?\n\nÖffnen Sie dazu das persönliche Kundenkonto.",
         "question", "Wie ändere ich die Lieferadresse?"),
    ],
)  # fmt: skip
def test_each_kind_of_query(drafts, text, kind, query):
    case = drafts({"a.md": text} | OTHER)[0]
    assert (case["query"], case["tags"], case["origin"]) == (query, [f"draft-{kind}"], "extracted")
    assert case["expectedDocs"] == ["a.md"]
    assert all(keyword in text for keyword in case.get("expectedKeywords", ()))


@pytest.mark.parametrize(
    "link",
    [
        "[get money back](../billing/refund.md#cards)",
        "[get money back](/docs/billing/refund/)",
        "[get money back][r]\n\n[r]: ../billing/refund.html",
        "[[refund|get money back]]",
        '[get money back]({{< ref "billing/refund.md" >}})',
    ],
)
def test_the_words_that_another_page_links_with(drafts, link):
    cases = drafts(HANDBOOK | {"ops/help.md": f"# Help desk\n\nCustomers often ask to {link}\n"})
    assert queries(cases, "billing/refund.md") == ["get money back"]


@pytest.mark.parametrize("words", ["click here now", "refund.md in billing", "card refnds"])
def test_link_words_that_point_or_repeat_the_title_are_not_used(drafts, words):
    documents = {"refund.md": "# Card refunds\n\nFive days.", "help.md": f"# Help desk\n\nAsk. [{words}](refund.md)"}
    assert queries(drafts(documents), "refund.md") == ["card refunds"]


@pytest.mark.parametrize(
    "body",
    [
        "## Life preserver\n\nWidgets nest inside frames and windows.",
        "## What does this mean?\n\nWidgets nest inside frames and windows.",
        "Look around. Is the cable plugged in? Widgets nest inside frames.",
        "```\n# How do I nest widgets?\n\nWidgets nest inside frames.\n```\n\nRead on.",
        "A bad size raises NotImplementedError.",
        "The toolkit window has three frames and a border.",
    ],
)
def test_what_nobody_would_type_loses_to_the_title(drafts, body):
    assert queries(drafts({"a.md": f"# Window toolkit\n\n{body}"} | OTHER), "a.md") == ["window toolkit"]


def test_repeated_words_beside_the_subject_lose_to_the_title_however_many_titles_there_are(drafts):
    text = "# Sleep and diet in Breed{0}x mice\n\n" + "Weigh the group{0}x cage floor. " * 3
    cases = drafts({f"{n}.md": text.format(n) for n in range(6)})
    assert [case["tags"] for case in cases] == [["draft-title"]] * 6


def test_text_that_documents_share_is_neither_query_nor_keyword(drafts):
    footer = "\n\n## How do I contact support?\n\nWrite to the help desk. Quote error HLP-1000 in the subject.\n"
    cases = drafts({name: text + footer for name, text in HANDBOOK.items()}, "--count", 50)
    assert {doc for case in cases for doc in case["expectedDocs"]} == set(HANDBOOK)
    for case in cases:
        assert not any(text in footer for text in (case["query"], *case.get("expectedKeywords", ())))


def test_copies_share_one_case(drafts):
    cases = drafts({"v1/disk.md": HANDBOOK["ops/disk.md"], "v2/disk.md": HANDBOOK["ops/disk.md"]} | OTHER)
    assert sorted(sorted(case["expectedDocs"]) for case in cases) == [["other.md"], ["v1/disk.md", "v2/disk.md"]]


def test_pages_of_one_name_are_told_apart_by_scope(project, drafts):
    project.settings("[corpus]\nscope-from-folder = true\n")
    cases = drafts({"shop/keep.md": "# Data retention\n\nNine years.", "crm/keep.md": "# Data retention\n\nOne month."})
    assert [(case["kbScope"], case["expectedDocs"]) for case in cases] == [
        ("crm", ["crm/keep.md"]),
        ("shop", ["shop/keep.md"]),
    ]


def test_a_page_of_links_gets_no_case(project, model):
    contents = "# Contents\n\n" + "".join(f"- [{name[:-3]}]({name})\n" for name in HANDBOOK)
    project.corpus(HANDBOOK | {"toc.md": contents}).run("draft").expect(0, "Left out 1 list of links: toc.md")
    assert not queries(project.golden().values(), "toc.md")


def test_a_heading_takes_its_keyword_from_the_start_of_its_section(drafts):
    filler = " ".join(f"Zebra{n} quagga{n} okapi{n} graze." for n in range(60))
    text = f"# Orders\n\n## Gift wrapping\n\nWrapping a gift costs two euros. Paper is blue. {filler}"
    (keyword,) = drafts({"a.md": text} | OTHER)[0]["expectedKeywords"]
    assert keyword in "Wrapping a gift costs two euros. Paper is blue."


def test_a_book_gets_cases_from_all_its_parts_and_without_its_title(drafts):
    filler = "Nothing of note is said in the rest of it. " * 50
    sections = (f"## Pump{n}x valves\n\nPump{n}x valves need fresh grease. {filler}\n\n" for n in range(100))
    found = queries(drafts({"book.md": "# Plant Almanac\n\n" + "".join(sections)}), "book.md")
    numbers = [int(query.removeprefix("Pump").removesuffix("x valves")) for query in found]
    assert 20 < len(numbers) < 35
    assert {number // 25 for number in numbers} == {0, 1, 2, 3}


def test_other_types_of_document_give_cases_that_pass(project, drafts):
    documents = {
        "a.html": "<h1>Orders</h1><h2>Can I cancel a paid order?</h2><p>Until the <b>parcel</b> leaves the depot.</p>",
        "b.rst": "Vouchers\n========\n\nTo redeem an expired voucher, phone the regional sales office.\n",
        "c.pdf": pdf([Text("A jammed printer fails with error PRN-2210 until its tray is emptied.", 700)]),
    }
    found = [case["query"] for case in drafts(documents)]
    assert found == ["Can I cancel a paid order?", "how to redeem an expired voucher", "PRN-2210"]
    project.run("loop").expect(0, "3 of 3 cases passed")


PLUGINS = {"gzip": "compression level", "cors": "allowed origins", "mirror": "shadow traffic", "quota": "daily caps"}


def test_sentences_that_pages_share_with_another_name_in_them_are_passed_over(drafts):
    page = (
        "---\ndescription: This document contains information about the {0} plugin.\n---\n# {0}\n\n"
        "## Tuning {1}\n\nThe following example demonstrates tuning {1} with `{0}.tune_{2}`.\n\n"
        "## Removal\n\nTo remove the {0} plugin from a route, delete `{0}_conf` there.\n"
    )
    documents = {f"{name}.md": page.format(name, topic, len(topic)) for name, topic in PLUGINS.items()}
    found = [(case["query"], *case["expectedKeywords"]) for case in drafts(documents, "--count", 50)]
    assert sorted(found) == sorted((f"tuning {topic}", f"{name}.tune_{len(topic)}") for name, topic in PLUGINS.items())


@pytest.mark.parametrize(
    ("head", "body", "query"),
    [
        ("A guide to running nightly jobs, including support for locks, hooks and many other useful things.", "",
         "running nightly jobs"),
        ("Run nightly jobs on all the machines of a large fleet from one small shared file.", "", "job runner"),
        ("", "To pause nightly jobs, hooks, and locks, press stop.", "job runner"),
        ("", "To learn more about nightly jobs, read on.", "job runner"),
    ],
)  # fmt: skip
def test_a_query_is_a_whole_phrase(drafts, head, body, query):
    text = f"---\ndescription: {head}\n---\n# Job runner\n\n{body}\n\nIt is small."
    assert queries(drafts({"a.md": text} | OTHER), "a.md") == [query]


@pytest.mark.parametrize(
    ("answer", "keyword"),
    [
        ("pass `--purge-all` as the following example demonstrates.", "--purge-all"),
        ("run this:\n\n```sh\nSHOP_PURGE=1 shop tidy\n```", "SHOP_PURGE"),
        ("wait for 48 hours and look again.", "48 hours"),
        ("ask in the Night Desk room, with version `2.4.1` at hand.", "Night Desk"),
        ("use `--shared-flag`, or else `--own-flag`.", "--own-flag"),
        ("see what the following example demonstrates.", None),
    ],
)
def test_a_keyword_is_a_fact_of_its_own_page(drafts, answer, keyword):
    documents = {
        "a.md": f"# Orders\n\nTo erase old archived orders, {answer}",
        "b.md": "# Office plants\n\nWater them with `--shared-flag`.",
    }
    assert drafts(documents)[0].get("expectedKeywords", [None]) == [keyword]
