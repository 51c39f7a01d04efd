import json

from support import blocks


def pasted(run):
    return json.loads(run.out.splitlines()[-1])


def test_it_needs_no_golden_set_and_the_case_that_it_prints_passes(handbook):
    (handbook.root / "cases/golden.json").unlink()
    run = handbook.run("search", "when do I get my money back?", "--kb-scope=billing")
    run.expect(0, "1. billing/refund.md (", "     Refunds\n     Money is returned", "dense  BM25  fused  result")
    assert not handbook.stored("fixtures/*", "reports/*", "cases/*.json")
    [entry] = pasted(run)["cases"]
    assert (entry["expectedDocs"], entry["kbScope"]) == (["billing/refund.md"], "billing")
    handbook.write("cases/golden.json", run.out.splitlines()[-1])
    handbook.run("loop").expect(0)
    handbook.run("eval").expect(0)
    assert pasted(handbook.run("search", entry["query"]))["caseId"] == f"{entry['caseId']}-2"


def test_json_is_what_a_snapshot_records_even_when_it_has_to_seed(handbook):
    handbook.settings('[retrieval]\nfusion = "rrf"\n')  # Its scores do not move with the batch.
    run = handbook.run("search", "--json", "--query=ERR_7741").expect(0, "Seeded")
    handbook.run("snapshot").expect(0)
    assert json.loads(run.out) == handbook.json("fixtures/tls.json")["lookupResult"]


def test_an_empty_result_gives_an_off_topic_case(handbook):
    run = handbook.run("search", "sourdough", "starter", "--set=retrieval.min-similarity=0.9")
    run.expect(0, "nothing found", "No block reaches the similarity floor, retrieval.min-similarity = 0.9")
    assert pasted(run) == {"caseId": "sourdough-starter", "query": "sourdough starter", "expectFound": False}


def test_other_chunks_on_the_command_line_leave_the_collection_alone(handbook):
    handbook.run("seed").expect(0)
    handbook.run("search", "disk", "--set=corpus.chunking=none").expect(0, "5 blocks from 5 documents")
    handbook.run("seed").expect(0, "Nothing to seed")


def test_a_teams_own_lookup_shows_its_stages_and_pages(project, serve):
    reply = blocks(("b", "second \x1b[31m first"), "a") | {"stages": {"vector": ["c", "a", "b"], "boost": ["b", "a"]}}
    reply["blocks"][0]["page"] = 7
    service = serve(lambda request: reply)
    request = 'request = { q = "{query}", user = "{params.user}" }'
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n{request}\n')
    run = project.run("search", '--query=-v "é"\x7f', '--params={"user": "guest"}').expect(0, "1. b (page 7)")
    assert service.requests[0].body == {"q": '-v "é"\x7f', "user": "guest"}
    rows = [line.split() for line in run.out.splitlines()]
    assert ["rank", "among", "documents", "vector", "boost", "result"] in rows
    assert ["b", "3", "1", "1"] in rows
    assert ["c", "1", "-", "-"] in rows
    assert "\x1b" not in run.out
    assert "hybrid" not in run.out
    [entry] = pasted(run)["cases"]
    assert (entry["query"], entry["params"]) == ('-v "é"\x7f', {"user": "guest"})


def test_bad_flags_are_explained(project):
    project.run("search").expect(2, "Give a query")
    project.run("search", " ").expect(2, "Give a query")
    project.run("search", "a", "--query=b").expect(2, "two queries")
    project.run("search", "a", "--params=[1]").expect(2, "JSON object")
    project.run("search", "a", "--params={").expect(2, "--params")
