"""Lists and logs of queries that have no labels."""

import gzip
from collections import Counter

import openpyxl
import pytest

from support import case

DISK, REFUND, TLS = "disk full, what now?", "café refund", "renew tls"
ASKED = [REFUND, DISK, "Disk  full, what now", TLS, DISK, REFUND]
COUNTED = [(TLS, 9), (DISK, 1204), (REFUND, 30)]
LINES = "\n".join(ASKED) + "\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", LINES),
        ("a.txt", ("# From the help desk\n\n" + LINES).replace("\n", "\r\n").encode("utf-16")),
        ("a.log.gz", gzip.compress(LINES.encode())),
        ("a.md", "## Asked this week\n\n" + "".join(f"- {query}\n" for query in ASKED)),
        ("a.txt", "".join(f"{number}. {query}\n" for number, query in enumerate(ASKED, 1))),
        ("a.txt", "".join(f"{count:7} {query}\n" for query, count in COUNTED)),
        ("a.tsv", "".join(f"{query}\t{count}\n" for query, count in COUNTED)),
        ("a.csv", "Question\n" + LINES),
        ("a.csv", "time,user,query\n" + "".join(f'10:0{at},u{at},"{query}"\n' for at, query in enumerate(ASKED))),
        ("a.csv", "Top queries,Clicks,Impressions\n" + "".join(f'"{q}",1,"{count:,}"\n' for q, count in COUNTED)),
        ("a.csv", "# Site search\n\nSearch term;Event count\n" + "".join(f"{q};{count}\n" for q, count in COUNTED)),
        ("a.csv", "query,count\n" + "".join(f'"{query}",{count:.3E}\n' for query, count in COUNTED)),
        ("a.csv", "query,count\n" + "".join(f'"{q}",{count}\n' for q, count in [*COUNTED, ("Total", 1243)])),
        ("a.log", "".join(f"\x1b[32m{query}\x1b[0m\n" for query in ASKED)),
        ("a.json", ASKED),
        ("a.json", {"queries": ASKED}),
        ("a.yaml", "".join(f"- {query}\n" for query in ASKED)),
        ("a.jsonl", [{"id": at, "q": query} for at, query in enumerate(ASKED)]),
        ("a.jsonl", [{"query": query, "results": [{"id": "a.md"}]} for query in ASKED]),
        ("a.jsonl", [{"message": "started"}, *({"message": "search", "query": query} for query in ASKED)]),
        ("a.jsonl", [{"message": "search", "request": {"query": query}} for query in ASKED]),
    ],
    ids=range(21),
)
def test_repeats_are_merged_and_the_most_frequent_come_first(project, bring, name, content):
    bring(name, content).expect(0, "3 of them distinct", "Added 3 unlabelled cases", "will be committed")
    assert [{**entry, "caseId": ""} for entry in project.golden().values()] == [
        {"caseId": "", "query": query, "unlabelled": True} for query in (DISK, REFUND, TLS)
    ]


def test_a_workbook_of_queries(project, by_query):
    book = openpyxl.Workbook()
    for row in [("Search query", "Searches"), *COUNTED]:
        book.active.append(row)
    book.save(path := project.root / "a.xlsx")
    project.run("import", path).expect(0, "Read 1,243 queries", "(--count-column none counts the rows) (1): Searches")
    assert list(by_query()) == [DISK, REFUND, TLS]


def test_the_limit(project, bring, by_query):
    bring("a.txt", LINES, "--limit=2", "--sample=top").expect(0, "Took 2", "83%")
    assert list(by_query()) == [DISK, REFUND]
    bring("a.txt", LINES).expect(0, "Added 1 unlabelled case", "already had 2")
    assert "committed" not in bring("a.txt", LINES).expect(0, "Added 0").text
    bring("a.txt", LINES, "--limit=0").expect(2, "1 or more")
    bring("b.txt", "".join(f"query {number}\n" for number in range(300))).expect(0, "Added 200 ")
    bring("c.csv", "query,doc\nq,a.md\n", "--limit=1").expect(2, "--as queries")


def test_a_sample_by_traffic_has_the_long_tail_and_is_the_same_in_any_order(project, bring, by_query):
    # Twenty queries are 40% of the traffic.
    lines = [f"common {number % 20}\n" for number in range(2000)] + [f"rare {number}\n" for number in range(3000)]
    lines += [f"twice {number % 200}\n" for number in range(400)]
    bring("a.txt", "".join(lines)).expect(0, "Added 200 ")
    kinds = Counter(query.split()[0] for query in by_query())
    assert kinds["common"] == 20
    assert 140 < kinds["rare"] < 175
    bring("b.txt", "".join(reversed(lines))).expect(0, "Added 0 ")


@pytest.mark.parametrize("record", [{"tenant": "acme"}, {"tenant_id": "acme"}, {"metadata": {"tenant": "acme"}}])
def test_a_tenant_is_the_scope(bring, by_query, record):
    bring("a.jsonl", [{"query": "limits", **record}]).expect(0, "--scope-column")
    assert by_query("kbScope") == {"limits": "acme"}


def test_a_query_never_takes_the_labels_of_a_case(project, bring):
    project.cases(case("mine", query="DISK FULL, what now"))
    bring("a.txt", LINES, "--overwrite").expect(0, "Added 2 ", "already had 1")
    assert project.golden()["mine"] == case("mine", query="DISK FULL, what now")


def test_labels_that_come_later_go_to_the_logged_query(project, bring, by_query):
    bring("a.txt", LINES).expect(0)
    ids = list(project.golden())
    sheet = f"question,source\n{REFUND},refund.md\nRenew TLS?,tls.md\nnot labelled yet,\n"
    bring("a.csv", sheet).expect(0, "0 added, 2 changed", "--as queries")
    assert list(project.golden()) == ids
    bring("a.csv", sheet, "--as=queries").expect(0, "Added 1 ")
    assert by_query() == {DISK: None, REFUND: ["refund.md"], "Renew TLS?": ["tls.md"], "not labelled yet": None}


def test_a_query_that_was_graded_here_keeps_its_grades(project, bring, by_query):
    project.cases(case("a", {"wrong.md": 0}, unlabelled=True))
    bring("a.csv", "question,source\nquery a,right.md\n").expect(0, "edited here")
    assert by_query() == {"query a": {"wrong.md": 0}}


def test_queries_keep_their_own_ids_beside_a_case_that_has_one_of_them(project, bring):
    project.cases(case("1"))
    bring("week 2.csv", "query_id,query\n1,disk\n2,refund\n").expect(0, "1 -> week-2-1")
    assert list(project.golden()) == ["1", "week-2-1", "2"]


def test_a_scope_makes_another_query(project, bring):
    bring("a.csv", "query,scope,tags\nlimits,api,x\nlimits,billing,\nLimits,api,y\n").expect(0)
    assert [(each["kbScope"], each.get("tags")) for each in project.golden().values()] == [
        ("api", ["x", "y"]),
        ("billing", None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "phrase", "flag"),
    [
        ("a.csv", "query,gold_chunk\nq,17\n", '"gold_chunk" may hold labels', "--as=queries"),
        ("a.csv", "query,found in\nq,a.md\n", '"found in" may hold labels', "--as=queries"),
        ("a.csv", "timestamp,query,source\n1,q,web\n2,q,web\n", "looks like a log", "--as=queries"),
        ("a.jsonl", [{"ts": at, "query": "q", "path": "/search"} for at in "12"], "looks like a log", "--as=queries"),
        ("a.csv", "query,count\nq,often\n", 'row 2: the count "often"', "--count-column=none"),
        ("a.csv", "Zeit,Frage\n1,q\n", "no header row", "--query-column=Frage"),
        ("a.jsonl", [{"ts": 1, "params": {"q": "q"}}], "params: ", "--query-column=params.q"),
    ],
)
def test_what_could_be_misread_asks_for_a_flag(project, bring, by_query, name, content, phrase, flag):
    bring(name, content).expect(2, phrase, flag.split("=")[0])
    assert list(project.stored("**/*")) == [name]
    bring(name, content, flag).expect(0)
    assert by_query("unlabelled") == {"q": True}


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("a.log", "2026-01-31 09:30:00 INFO search q=disk\n", "looks like a server's log"),
        ("a.md", "# Refunds\n\nA refund takes five days.\n", "no header row"),
        ("a.csv", "Expected docs,Tags\na.md,ops\nb.md,\n", "no header row"),
        ("a.txt", "???\n", "gives no case"),
    ],
)
def test_what_is_no_list_of_queries(project, bring, name, content, phrase):
    bring(name, content).expect(2, phrase)
    assert list(project.stored("**/*")) == [name]


def test_a_log_with_results_gives_queries_on_request(project, bring, by_query):
    project.cases(case("mine"))
    log = [{"query": query, "results": []} for query in ASKED]
    bring("a.jsonl", log).expect(2, "no result for mine", "--as queries")
    bring("a.jsonl", log, "--as=queries").expect(0, "Added 3 ")
    assert not (project.root / "fixtures").exists()
    assert by_query("unlabelled") == {"query mine": None, DISK: True, REFUND: True, TLS: True}
