import pytest

from local_pipeline import with_ingest
from ragsnap.tools.strength.results import folders_of, shares_of
from support import HANDBOOK, HANDBOOK_CASES, blocks, case


def strength(project, *flags):
    run = project.run("strength", *flags).expect(0)
    return run, {fault["name"]: fault for fault in project.json("reports/strength.json")["faults"]}


def caught(faults):
    return {name: fault["caught"] for name, fault in faults.items()}


def test_a_set_of_copied_words_misses_the_loss_of_embeddings_and_a_paraphrase_catches_it(handbook):
    copied = case("copied", ["billing/invoice.md"], query="An invoice is sent by email", maxRank=1)
    run, faults = strength(handbook.cases(copied))
    assert not faults["search by meaning lost"]["caught"]
    assert not faults["folder lost: ops/"]["caught"]
    assert faults["folder lost: billing/"]["newlyFailing"] == ["copied"]
    run.expect(0, "in a user's own words", "ops/deploy.md, ops/disk.md, ops/tls.md")
    assert "in a user's own words" in handbook.text("reports/strength.md")

    paraphrase = case("paraphrase", ["billing/refund.md"], query="reimbursement", maxRank=1)
    _, faults = strength(handbook.cases(copied, paraphrase))
    assert (
        faults["search by meaning lost"]["newlyFailing"]
        == faults["wrong query model"]["newlyFailing"]
        == ["paraphrase"]
    )
    assert not faults["keyword search lost"]["caught"]


def test_a_keyword_from_a_later_chunk_catches_documents_that_are_cut_short(handbook):
    name = "pages cut to their first passage"
    plain = case("disk", ["ops/disk.md"], query="the disk is out of space")
    assert not strength(handbook.cases(plain))[1][name]["caught"]
    assert strength(handbook.cases(plain | {"expectedKeywords": ["delete old logs"]}))[1][name]["caught"]


@pytest.mark.parametrize(
    ("name", "real_fault"),
    [
        ("keyword search lost", ["--search-mode=dense"]),
        ("fewer passages: only 2", ["--set=retrieval.top-k=2"]),
        ("folder lost: ops/", ["--set=corpus.exclude=ops/**"]),
        ("folder lost: billing/", ["--set=corpus.exclude=billing/**"]),
    ],
)
def test_it_predicts_what_the_gate_says_of_the_real_fault(handbook, name, real_fault):
    both = case("both", ["ops/disk.md", "ops/tls.md", "ops/deploy.md"], query="disk, TLS and rollback", match="all")
    handbook.cases(*HANDBOOK_CASES[:2], both).run("snapshot").expect(0)
    handbook.run("baseline-update").expect(0)
    stored = handbook.stored()
    fault = strength(handbook)[1][name]
    assert handbook.stored() == stored
    handbook.run("snapshot", *real_fault).expect(0)
    handbook.run("diff", *real_fault).expect(int(fault["caught"]))
    assert sorted(fault["newlyFailing"]) == sorted(
        row["caseId"] for row in handbook.json("reports/diff.json")["newlyFailing"]
    )


def test_a_share_is_caught_only_if_the_loss_of_every_fifth_is(handbook):
    run, faults = strength(handbook)
    share = faults["a fifth of the pages lost"]
    assert (share["caught"], share["tries"], share["triesCaught"]) == (False, 5, 3)
    run.expect(0, "MISSED in 2 of 5")
    handbook.cases(*(case(f"c{at}", [doc], query=text) for at, (doc, text) in enumerate(HANDBOOK.items())))
    assert strength(handbook)[1]["a fifth of the pages lost"]["caught"]


def test_faults_that_cannot_occur_are_named_and_not_counted(handbook):
    handbook.run("seed").expect(0)
    run, faults = strength(handbook, "--search-mode=dense", "--set=corpus.chunking=none")
    handbook.run("seed").expect(0, "Up to date")
    run.expect(0, "keyword search lost", "pages cut to their first passage")
    assert not {"keyword search lost", "pages cut to their first passage"} & faults.keys()
    assert faults["search by meaning lost"]["caught"]


def test_a_folder_is_known_by_its_files_where_ids_do_not_show_it(handbook):
    handbook.corpus({"legal/terms.md": "---\ndocId: T-1\n---\nThe contract is governed by Irish law.\n"})
    handbook.cases(case("law", ["T-1"], query="which law applies?"))
    assert strength(handbook)[1]["folder lost: legal/"]["caught"]


def own_source(project, serve, replies, more=""):
    service = serve(lambda request: blocks(*replies[request.body["query"]]))
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n{more}')
    return service


def test_a_teams_own_source_is_asked_once_and_its_replies_are_altered(project, serve):
    service = own_source(project, serve, {"query q": ["x/a", "x/b", "y/c", "y/d"]})
    run, faults = strength(project.cases(case("q", ["x/a"])))
    assert caught(faults) == {
        "order reversed": True,
        "fewer passages: only 1": False,
        "passages cut to 20 characters": False,
        "passages cut to half": False,
        "a fifth of the pages lost": False,
        "folder lost: x/": True,
        "folder lost: y/": False,
    }
    assert len(service.requests) == 1
    run.expect(0, "search by meaning lost", "no change in nDCG@10 can be told")


def test_the_gates_own_limits_decide(project, serve):
    replies = {"query q": ["x/a", "x/b", "y/c"], "query u": ["y/c", "y/d", "x/e"]}
    project.cases(case("q", ["x/a"]), case("u", (), unlabelled=True))
    own_source(project, serve, replies, "[gate]\nmax-drift = 1\nmax-drop = 0.6\n")
    faults = caught(strength(project)[1])
    assert not faults["order reversed"]
    assert not faults["folder lost: y/"]
    own_source(project, serve, replies, "[gate]\nmax-drift = 1\nmax-drop = 0.4\n")
    assert caught(strength(project)[1])["order reversed"]
    own_source(project, serve, replies, "[gate]\nmax-drift = 1\nmax-drop = 0.6\nmax-changed = 0.5\n")
    assert caught(strength(project)[1])["folder lost: y/"]


def test_imported_results_need_no_source_and_more_cases_tell_a_smaller_change(project):
    def smallest(count):
        project.cases(*(case(f"q{at}") for at in range(count)))
        for at in range(count):
            project.fixture(f"q{at}", *(["a", "b", "c"] if at % 2 else ["b", "c", "a"]))
        strength(project)
        return project.json("reports/strength.json")["smallestChange"]

    # Half the cases move by -0.5 and half by +0.5 when reversed, by 0 and -0.5 when cut to one hit, and by 0 and +0.13
    # when another document is lost. So the median deviation is 0.25.
    assert smallest(10) == pytest.approx(2.262157 * 0.25 / 9**0.5, abs=1e-5)
    assert smallest(40) == pytest.approx(2.022691 * 0.25 / 39**0.5, abs=1e-5)


def test_of_very_many_folders_the_largest_are_tried_and_that_is_said(project):
    project.cases(case("q", ["z/a"])).fixture("q", "z/a", "z/b", *(f"page{at}/index" for at in range(60)))
    run, faults = strength(project)
    assert sum(fault["kind"] == "folder-lost" for fault in faults.values()) == 50
    assert faults["folder lost: z/"]["caught"]
    run.expect(0, "the limit is the 50 largest folders: the others")


def test_a_lost_reranker_is_caught_by_a_case_that_needs_it(handbook, serve):
    def answer(request):
        scores = (float("Invoices" in text) for text in request.body["documents"])
        return {"results": [{"index": at, "relevance_score": score} for at, score in enumerate(scores)]}

    handbook.settings(f'[rerank]\nprovider = "http"\nmodel = "invoices-first"\nbase-url = "{serve(answer).url}"\n')
    easy = case("easy", ["billing/invoice.md"], query="when is the invoice sent?", maxRank=1)
    strength(handbook.cases(easy))[0].expect(0, "only the reranker gets right")
    hard = easy | {"caseId": "hard", "query": "the disk is out of space"}
    assert strength(handbook.cases(easy, hard))[1]["reranker lost"]["newlyFailing"] == ["hard"]


def test_folders_are_those_that_part_the_documents():
    paths = ["https://kb/docs/a/1", "https://kb/docs/a/x/2", "https://kb/docs/b/only/3", "https://kb/docs/4"]
    assert list(folders_of({path: path for path in paths})) == [
        f"https://kb/docs/{name}/" for name in ("a", "a/x", "b")
    ]
    many = [f"{top}/{sub}/page" for top in "ab" for sub in range(40)]
    assert list(folders_of({path: path for path in many})) == ["a/", "b/"]


def test_every_document_is_in_one_share_whatever_the_order():
    ids = [f"d{at}" for at in range(23)]
    shares = shares_of(ids)
    assert sorted(doc for share in shares for doc in share) == sorted(ids)
    assert sorted(map(len, shares)) == [4, 4, 5, 5, 5]
    assert shares == shares_of(reversed(ids))


def test_with_a_local_index_documents_are_really_lost_and_cut(project):
    long = "Expand the volume when the disk is full. " * 10 + "\n\nThen page the storage team.\n"
    far_down = case("far", ["ops/disk.md"], query="disk full", expectedKeywords=["storage team"])
    with_ingest(project).corpus({"ops/disk.md": long}).cases(far_down)
    for name in ("tls", "deploy"):  # Each page is one more run of the ingest.
        (project.root / f"cases/corpus/ops/{name}.md").unlink(missing_ok=True)
    project.spawn("seed").expect(0)
    before = project.stored("index/*", "cases/**/*")
    project.spawn("strength").expect(0)
    faults = {fault["name"]: fault for fault in project.json("reports/strength.json")["faults"]}
    assert faults["pages cut to their first passage"]["newlyFailing"] == ["far"]
    assert faults["folder lost: ops/"]["caught"]
    assert faults["folder lost: billing/"]["unguardedDocs"] == ["billing/invoice.md", "billing/refund.md"]
    assert project.stored("index/*", "cases/**/*") == before


@pytest.mark.parametrize("more", [{}, {"origin": "extracted"}])
def test_a_known_failure_and_a_draft_still_catch_a_fault(project, serve, more):
    own_source(
        project, serve, {"query q": ["y/c", "x/a"]}, "[gate]\nmax-drop = 1\nmax-drift = 1\ndrafts-follow-edits = true\n"
    )
    project.corpus({"x/a.md": "---\ndocId: x/a\n---\nThe answer.\n", "y/c.md": "---\ndocId: y/c\n---\nA rival.\n"})
    _, faults = strength(project.cases(case("q", ["x/a"], maxRank=1, **more)))
    assert faults["folder lost: x/"]["newlyFailing"] == ["q"]
    assert not faults["folder lost: y/"]["caught"]


def test_passages_that_lose_their_end_are_noticed_only_by_a_keyword_from_there(project, serve):
    service = serve(lambda request: {"blocks": [{"docId": "a", "content": "Some words come first. " * 9 + "The end."}]})
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    faults = caught(strength(project.cases(case("q")))[1])
    assert (faults["passages cut to 20 characters"], faults["passages cut to half"]) == (True, False)
    assert caught(strength(project.cases(case("q", expectedKeywords=["The end"])))[1])["passages cut to half"]


def test_a_dropped_scope_filter_is_noticed_only_by_a_question_with_a_scope(handbook):
    assert not strength(handbook)[1]["scope filter dropped"]["caught"]
    handbook.cases(HANDBOOK_CASES[0] | {"kbScope": "ops"})
    assert "another scope" in strength(handbook)[1]["scope filter dropped"]["objections"]


@pytest.mark.parametrize(("stated", "is_caught"), [({"kbScope": "theirs"}, True), ({}, False)])
def test_a_teams_own_source_is_asked_again_with_no_scope(project, serve, stated, is_caught):
    def answer(request):
        strays = [] if request.body.get("kbScope") else [{"docId": "z", "content": "text", **stated}]
        return {"blocks": [{"docId": "a", "content": "text"}, *strays]}

    project.settings(f'[lookup]\nsource = "http"\nurl = "{serve(answer).url}"\n')
    assert strength(project.cases(case("q", kbScope="mine")))[1]["scope filter dropped"]["caught"] is is_caught
