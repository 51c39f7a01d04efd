"""Nothing private gets from a log into the suite. Every key, number and address here is made up."""

import pytest

from ragsnap.tools.importing.private import looks_private

PRIVATE = [
    "reset the account of jo@example.com",
    "deliver to 12 fern road please",
    "blocked from 203.0.113.9",
    "call me on +44 20 7946 0958",
    "call (202) 555-0123",
    "card 4111 1111 1111 1111 declined",
    "my number is 078-05-1120",
    "pay to GB33 BUKB 2020 1555 5555 55",
    "write AKIA" + "NOTAREALKEY45678 denied",
    "why is sk-" + "proj-notarealkey refused",
    "push with ghp_" + "notarealtokenatall fails",
    "401 for eyJub3QiOiJyZWFs" + "In0.e30.bm9uZQ",
    "Authorization: Bearer n0treal-at-all",
    "key 9f8e7d6c5b4a39281706f5e4d3c2b1a0 expired",
    "login fails password=letmein",
    "user jo password: letmein",
    "my password is Tr0ub4dor and it fails",
    "DB_PASSWORD = 'x'",
    "cannot connect to mysql://root:letmein@db/shop",
    "-----BEGIN RSA PRIVATE KEY----- rejected",
]
HARMLESS = [
    "how do I reset my password?",
    "password is expired",
    "token limit exceeded",
    "bearer token authentication",
    "where do I put the api key",
    "error 0x80070005 on install",
    "is CVE-2021-44228 fixed in 2.17.1",
    "outage on 2031-03-04 09:30",
    "cannot reach 192.168.100.200:8080",
    "upgrade to version 1.2.3.4",
    "2 TB hard drive is full",
    "KubeStatefulSetGenerationMismatch",
    "etcd_mvcc_db_total_size_in_bytes",
    "sentence-transformers/all-MiniLM-L6-v2 is slow",
    "npm i react@18.2.0 fails",
    "what does max_token=512 do",
]


@pytest.mark.parametrize("query", PRIVATE + HARMLESS)
def test_what_looks_private(query):
    assert looks_private(query) == (query in PRIVATE)


def test_private_queries_are_named_by_their_lines_alone(project, bring, by_query):
    log = f"disk is full\n{PRIVATE[0]}\nrenew tls\n{PRIVATE[0]}\n"
    run = bring("a.txt", log).expect(0, "--keep-private", "line 2, line 4")
    assert list(by_query()) == ["disk is full", "renew tls"]
    assert "example.com" not in run.text
    assert not [name for name, data in project.stored("*/**/*").items() if b"example" in data]
    bring("a.txt", log, "--keep-private").expect(0, "Added 1 ")


def test_an_address_as_a_tenant_or_a_tag_stays_out(project, bring, by_query):
    bring("a.csv", "query,tenant,tags\ndisk,jo@example.com,\ntls,4111111111,ops;jo@example.com\n").expect(0, "row 2")
    assert (by_query("kbScope"), by_query("tags")) == ({"tls": "4111111111"}, {"tls": ["ops"]})


def test_a_refusal_shows_no_private_sample(bring):
    assert "example.com" not in bring("a.csv", f"Zeit,Frage\n1,{PRIVATE[0]}\n").expect(2, "Frage").text


def test_a_deleted_query_leaves_no_word_behind_and_stays_away(project, bring, by_query):
    log = "disk is full\nthe lodger is behind with the rent\n"
    bring("a.txt", log).expect(0)
    assert not any("disk" in case_id for case_id in project.golden())
    project.cases(next(iter(project.golden().values())))
    assert not [name for name, data in project.stored("*/**/*").items() if b"lodger" in data]
    bring("next-week.txt", log.upper()).expect(0, "Added 0", "deleted here")
    assert list(by_query()) == ["disk is full"]
    assert not [name for name, data in project.stored("*/**/*").items() if b"lodger" in data.lower()]


def test_a_query_that_was_imported_before_keeps_its_id(project, bring):
    project.cases({"caseId": "disk-is-full-1a2b3c", "query": "disk is full", "unlabelled": True})
    bring("a.txt", "Disk is full?\n").expect(0, "Added 0")
    assert list(project.golden()) == ["disk-is-full-1a2b3c"]
