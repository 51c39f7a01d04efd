import json
import random
import shutil
from functools import partial

import pytest

from document_files import Text, pdf
from ragsnap.gate.reading import verdict_of
from ragsnap.suite.suite import open_suite
from ragsnap.tools.blame.stored import current_blame
from support import HANDBOOK, HANDBOOK_CASES, Project, blocks, case, commit, git

QUERIES = {each["caseId"]: each["query"] for each in HANDBOOK_CASES}
GUTTED = "# Moved\n\nThis page has gone to the wiki.\n"


def hub(case_id):
    """A page that outranks the answer, since it repeats the question."""
    return f"# {QUERIES[case_id]}\n\n{QUERIES[case_id]}\n"


def accept(project, *flags):
    project.run("snapshot", *flags).expect(0)
    project.run("baseline-update", "--note=reviewed", *flags).expect(0)


def started(project, top=None):
    """The suite with a committed baseline."""
    git(top or project.root, "init", "-q")
    accept(project)
    commit(top or project.root, "baseline")
    return project


def blame(project, *flags, reproduced=True):
    run = project.run("blame", *flags).expect(0)
    report = project.json("reports/blame.json")
    assert report["reproduced"] is reproduced, run.text
    return run, {row["caseId"]: row["causes"] for row in report["cases"]}


def said(project):
    return {row["caseId"]: row["cause"] for row in project.json("reports/blame.json")["cases"]}


def current_report(project):
    suite = open_suite(project.root, {})
    return current_blame(suite, verdict_of(suite))


def remove(project, name):
    (project.root / "cases" / "corpus" / name).unlink()


def move(project, old, new):
    (project.root / "cases" / "corpus" / old).rename(project.root / "cases" / "corpus" / new)


def test_three_changes_and_three_losses_are_told_apart_and_nothing_is_touched(handbook):
    started(handbook).corpus({"ops/hub.md": hub("disk"), "ops/deploy.md": HANDBOOK["ops/deploy.md"] + "Be calm.\n"})
    commit(handbook.root)
    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace")})
    handbook.settings('[corpus]\nscope-from-folder = true\nexclude = ["billing/refund.md"]\n[retrieval]\ndepth = 50\n')
    everything = ("cases/**/*", "ragsnap.toml", "fixtures/*", "reports/baseline.*", ".ragsnap/**/*", ".git/**/*")
    before = handbook.stored(*everything)
    run, causes = blame(handbook)
    assert handbook.stored(*everything) == before
    assert causes == {"disk": ["ops/hub.md"], "tls": ["ops/tls.md"], "refund": ["corpus.exclude"]}
    run.expect(0, QUERIES["disk"], "was 1st, now 2nd", "the edit of ops/tls.md", "restores")
    run.expect(0, "2 settings and 3 pages changed")
    assert "Seeded" not in run.text
    assert run.err
    assert "ops/hub.md" in handbook.text("reports/blame.md")
    costs = {
        tuple(row["names"]): (row["delta"], row["broken"]) for row in handbook.json("reports/blame.json")["changes"]
    }
    assert costs["corpus.exclude",] == (pytest.approx(-1 / 3, abs=1e-6), 1)
    assert costs["ops/hub.md",] == (pytest.approx((0.63093 - 1) / 3, abs=1e-5), 1)
    assert costs["retrieval.depth",] == (0, 0)
    assert blame(handbook, "disk")[1] == blame(handbook, "--case=disk")[1] == {"disk": ["ops/hub.md"]}


def test_one_harmful_change_among_harmless_ones_is_named_every_time(handbook):
    filler = {
        f"misc/{word}.md": f"# {word}\n\nOur office has a {word}.\n" for word in ("piano", "fern", "sofa", "kite")
    }
    started(handbook.corpus(filler))
    answers = {"disk": "ops/disk.md", "refund": "billing/refund.md"}
    for seed in range(12):
        chance = random.Random(seed)
        victim, bystanders = chance.choice(list(answers)), chance.sample(list(filler), 4)
        settings = [
            f"retrieval.blocks-per-doc = {chance.randrange(40, 59)}",
            f"retrieval.depth = {chance.randrange(51, 90)}",
        ]
        settings = ["corpus.scope-from-folder = true", *chance.sample(settings, chance.randrange(3))]
        for name in chance.sample([name for name in HANDBOOK if name != answers[victim]], chance.randrange(1, 4)):
            handbook.corpus({name: f"{HANDBOOK[name]}\nReviewed in spring.\n"})
        for word in chance.sample(["tulip", "violin", "comet"], chance.randrange(3)):
            handbook.corpus({f"{chance.choice(['a', 'z'])}/{word}.md": f"# {word}\n\nA poem about a {word}.\n"})
        remove(handbook, bystanders[0])
        move(handbook, bystanders[1], "misc/renamed.md")

        kind = ("add", "steal", "gut", "remove", "exclude", "floor")[seed % 6]
        culprit = {"add": "misc/hub.md", "steal": bystanders[2]}.get(kind, answers[victim])
        if kind in ("add", "steal", "gut"):
            handbook.corpus({culprit: GUTTED if kind == "gut" else hub(victim)})
        elif kind == "remove":
            remove(handbook, culprit)
        else:
            culprit = "corpus.exclude" if kind == "exclude" else "retrieval.min-similarity"
            settings.append(f"{culprit} = {json.dumps([answers[victim]]) if kind == 'exclude' else 0.95}")
        handbook.settings("\n".join(settings))
        if chance.random() < 0.5:
            commit(handbook.root)

        run, causes = blame(handbook)
        assert causes.get(victim) == [culprit], (seed, run.text)
        assert all(each == [culprit] for each in causes.values()), (seed, run.text)
        first = git(handbook.root, "rev-list", "--max-parents=0", "HEAD").out.strip()
        git(handbook.root, "reset", "-q", "--hard", first)
        git(handbook.root, "clean", "-qfd")


def test_where_no_single_undo_restores_a_case_the_smallest_set_is_named(handbook):
    started(handbook).corpus({"a/hub.md": hub("disk"), "z/hub.md": hub("disk") + "Really.\n"})
    handbook.corpus({f"m/{word}.md": f"A poem about a {word}.\n" for word in ("tulip", "violin", "comet")})
    remove(handbook, "billing/refund.md")
    handbook.settings('[corpus]\nscope-from-folder = true\nexclude = ["billing/**"]\n[retrieval]\ndepth = 50\n')
    run, causes = blame(handbook)
    assert causes == {"disk": ["a/hub.md", "z/hub.md"], "refund": ["corpus.exclude", "billing/refund.md"]}
    run.expect(0, "both be undone")
    blame(handbook, "--trials=1")[0].expect(0, "some of", "--trials")


def test_a_case_that_only_ranks_lower_and_one_added_to_pin_the_loss_are_explained(handbook):
    lenient = case("lenient", ["ops/disk.md"], query=QUERIES["disk"])
    started(handbook.cases(lenient, case("log", (), unlabelled=True))).corpus({"ops/hub.md": hub("disk")})
    handbook.cases(lenient, lenient | {"caseId": "pin", "maxRank": 1}, case("log", (), unlabelled=True))
    assert blame(handbook)[1] == {"pin": ["ops/hub.md"], "lenient": ["ops/hub.md"]}
    assert [row["newlyFailing"] for row in handbook.json("reports/blame.json")["cases"]] == [True, False]


def test_base_reaches_behind_a_baseline_that_the_branch_accepted_in_a_suite_that_moved(tmp_path, model):
    project = Project(tmp_path / "repo" / "tests" / "rag").cases(*HANDBOOK_CASES)
    top = Project(tmp_path / "repo")
    for name, text in HANDBOOK.items():
        top.write(f"docs/{name}", text)
    project.settings('[corpus]\npath = "../../docs"\n')
    started(project, top.root)
    git(top.root, "switch", "-qc", "work")
    top.write("docs/billing/refund.md", GUTTED)
    git(top.root, "mv", "tests/rag", "rag")
    git(top.root, "mv", "docs", "manual")
    project = Project(top.root / "rag")
    project.settings('[corpus]\npath = "../manual"\n')
    accept(project)
    commit(top.root)
    run, causes = blame(project)
    assert not causes
    run.expect(0, "--base")
    assert blame(project, "--base=main")[1] == {"refund": ["billing/refund.md"]}
    project.run("blame", "--base=nowhere").expect(2, "knows no commit")


def test_a_jsonl_corpus_is_narrowed_to_its_records(project, model):
    def write(documents):
        project.write(
            "kb.jsonl", "".join(json.dumps({"_id": doc, "text": text}) + "\n" for doc, text in documents.items())
        )

    write(HANDBOOK)
    project.settings('[corpus]\npath = "kb.jsonl"\n')
    started(project.cases(*HANDBOOK_CASES))
    changed = HANDBOOK | {"7": hub("disk"), "billing/refund.md": GUTTED, "other": HANDBOOK["ops/deploy.md"]}
    write({doc: text for doc, text in changed.items() if doc not in ("ops/tls.md", "ops/deploy.md")})
    assert blame(project)[1] == {"disk": ["7"], "refund": ["billing/refund.md"], "tls": ["ops/tls.md"]}


def test_a_folder_that_became_a_jsonl_file_is_undone_as_a_whole(handbook):
    started(handbook).write("kb.jsonl", json.dumps({"_id": "ops/disk.md", "text": HANDBOOK["ops/disk.md"]}))
    handbook.settings('[corpus]\npath = "kb.jsonl"\nscope-from-folder = true\n')
    assert blame(handbook)[1] == {"tls": ["corpus.path"], "refund": ["corpus.path"]}


def test_a_binary_document_comes_back_whole(handbook):
    remove(handbook, "billing/refund.md")
    handbook.settings('[corpus]\ninclude = ["**/*.md", "**/*.pdf"]\n')
    handbook.cases(case("refund", ["refund.pdf"], query=QUERIES["refund"], expectedKeywords=["five days"]))
    started(handbook.corpus({"refund.pdf": pdf([Text("Money is returned within five days.", 700)])}))
    handbook.corpus({"refund.pdf": pdf([Text("Money is returned within ten days.", 700)])})
    assert blame(handbook)[1] == {"refund": ["refund.pdf"]}


@pytest.mark.parametrize("has_own_repository", [False, True])
def test_a_corpus_outside_the_repository(handbook, tmp_path, has_own_repository):
    outside = Project(tmp_path / "handbook")
    shutil.move(handbook.root / "cases" / "corpus", outside.root / "docs")
    handbook.settings('[corpus]\npath = "../handbook/docs"\n')
    if has_own_repository:
        git(outside.root, "init", "-q")
        commit(outside.root)
    started(handbook)
    outside.write("docs/hub.md", hub("disk"))
    outside.write("docs/billing/refund.md", GUTTED)
    if has_own_repository:
        commit(outside.root)
        assert blame(handbook)[1] == {"disk": ["hub.md"], "refund": ["billing/refund.md"]}
        return
    run, causes = blame(handbook, reproduced=False)
    assert causes == {"disk": ["hub.md"], "refund": ["billing/refund.md"]}  # The sketches prove a cut with no trial.
    run.expect(0, "does NOT give", "no old text", "billing/refund.md")


def test_a_windows_checkout_in_a_second_work_tree_with_unusual_names(handbook, tmp_path):
    name = "billing/café [1] *.md"
    move(handbook, "billing/refund.md", name)
    started(handbook.cases(HANDBOOK_CASES[2] | {"expectedDocs": [name]}))
    git(handbook.root, "config", "core.autocrlf", "true")
    git(handbook.root, "worktree", "add", "-q", "--detach", tmp_path / "second tree")
    second = Project(tmp_path / "second tree")
    assert b"\r\n" in (second.root / "reports" / "baseline.json").read_bytes()
    run, causes = blame(second.corpus({name: GUTTED}))
    assert causes == {"refund": [name]}
    assert "1 page changed" in run.text
    assert second.json("reports/blame.json")["commit"]


def test_a_commit_that_also_holds_later_edits_is_seen_through(handbook):
    git(handbook.root, "init", "-q")
    commit(handbook.root)
    # The baseline has this edit and this setting, and no commit has them without the later ones.
    handbook.corpus({"ops/deploy.md": GUTTED}).settings("[retrieval]\ntop-k = 4\n")
    accept(handbook)
    handbook.corpus({"billing/refund.md": GUTTED}).settings('[retrieval]\ntop-k = 3\nfusion = "rrf"\n')
    commit(handbook.root)
    run, causes = blame(handbook)
    assert causes == {"refund": ["billing/refund.md"]}
    run.expect(0, "retrieval.top-k (4 -> 3)", "2 settings and 1 page changed")


@pytest.mark.parametrize("has_commits", [False, True])
def test_a_baseline_that_is_not_committed(handbook, has_commits):
    git(handbook.root, "init", "-q")
    commit(handbook.root) if has_commits else git(handbook.root, "add", "-A")
    accept(handbook, "--set=retrieval.top-k=4")
    handbook.corpus({"billing/refund.md": GUTTED})
    run, causes = blame(handbook)
    assert causes == {"refund": ["billing/refund.md"]}
    run.expect(0, "which is not committed", "retrieval.top-k (4 -> 10)")


def test_a_baseline_with_no_digests_finds_its_commit_by_the_fingerprint(handbook):
    git(handbook.root, "init", "-q")
    commit(handbook.root)
    accept(handbook)
    stored = handbook.json("reports/baseline.json")
    handbook.write(
        "reports/baseline.json", stored | {"lock": {key: stored["lock"][key] for key in ("inputs", "resolved")}}
    )
    commit(handbook.corpus({"billing/refund.md": GUTTED}).root)
    assert blame(handbook)[1] == {"refund": ["billing/refund.md"]}


def test_scopes_that_came_or_went_with_their_documents(handbook):
    refund = HANDBOOK_CASES[2] | {"kbScope": "billing"}
    started(handbook.cases(HANDBOOK_CASES[0], refund)).corpus({"legal/law.md": "Irish law applies.\n"})
    shutil.rmtree(handbook.root / "cases" / "corpus" / "billing")
    handbook.cases(HANDBOOK_CASES[0], refund, case("law", ["legal/law.md"], kbScope="legal"))
    assert blame(handbook)[1] == {"refund": ["billing/refund.md"]}


def test_a_rename_is_no_loss_and_an_edited_label_is_no_ones_fault(handbook):
    move(started(handbook), "ops/disk.md", "ops/storage.md")
    assert blame(handbook)[1] == {}
    handbook.cases(
        HANDBOOK_CASES[0] | {"expectedDocs": ["ops/storage.md"]}, HANDBOOK_CASES[1] | {"expectedKeywords": ["x9"]}
    )
    run, causes = blame(handbook)
    assert causes == {"tls": []}
    run.expect(0, "expectations that were edited")


def test_the_mode_of_the_last_run_is_a_change_like_any_other(handbook):
    handbook.corpus({"ops/codes.md": "# Error codes\n\nERR_7740, ERR_7742 and ERR_7714.\n"})
    started(handbook.cases(case("tls", ["ops/tls.md"], query="lapsed")))
    handbook.run("snapshot", "--search-mode=dense").expect(0)
    blame(handbook)[0].expect(0, 'retrieval.search.mode ("hybrid" -> "dense")')


def test_a_teams_own_source_has_its_settings_replayed_and_the_rest_named(project, serve):
    state = {"broken": False}

    def answer(request):
        is_lost = state["broken"] if request.body["q"] == "query code" else not request.body["rerank"]
        return blocks("b") if is_lost else blocks("a", "b")

    def settings(rerank):
        request = f'request = {{ q = "{{query}}", rerank = {rerank} }}'
        return f'[lookup]\nsource = "http"\nurl = "{service.url}"\nwatch = ["app.py"]\n{request}\n'

    service = serve(answer)
    project.settings(settings("true"))
    project.write("app.py", "one")
    started(project.cases(case("setting"), case("code"))).settings(settings("false"))
    run, causes = blame(project)
    assert causes == {"setting": ["lookup.request"]}
    run.expect(0, "lookup.serve", "lookup.local-index")
    project.write("app.py", "two")
    state["broken"] = True
    run, causes = blame(project, reproduced=False)
    assert causes == {"setting": ["lookup.request"], "code": []}
    run.expect(0, "app.py", "cannot be undone")


def test_an_old_address_is_replayed_but_never_with_todays_token(project, serve, monkeypatch):
    old, new = serve(lambda request: blocks("a")), serve(lambda request: blocks("b"))
    project.settings(f'[remote]\nretries = 0\n[lookup]\nsource = "http"\nurl = "{old.url}"\n')
    started(project.cases(case("q"))).settings(project.text("ragsnap.toml").replace(old.url, new.url))
    assert blame(project)[1] == {"q": ["lookup.url"]}
    with monkeypatch.context() as patch:
        patch.setenv("RAGSNAP_LOOKUP_TOKEN", "a-token-for-the-new-host")
        old.requests.clear()
        blame(project, reproduced=False)[0].expect(0, "today's secret is not sent there")
        assert not old.requests
    old.answer = lambda request: (503, {})
    blame(project, reproduced=False)[0].expect(0, "Undoing lookup.url (changed) did not run")


def test_a_change_answers_for_its_part_of_a_loss_that_nothing_restores(project, serve):
    rivals = []
    service = serve(lambda request: blocks(*rivals, *(["y"] if request.body["topK"] == 5 else []), "a"))
    project.settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    started(project.cases(case("q")))
    rivals.append("x")
    run, causes = blame(project, "--set=retrieval.top-k=5", reproduced=False)
    assert causes == {"q": ["retrieval.top-k"]}
    run.expect(0, "in part to retrieval.top-k (10 -> 5)", "-0.500")


def test_the_built_in_source_is_replayed_away_from_a_server_that_the_suite_does_not_seed(handbook, serve):
    lookup, server = serve(lambda request: blocks("z")), serve(lambda request: {})
    started(handbook).settings(f'[lookup]\nsource = "http"\nurl = "{lookup.url}"\n[milvus]\nuri = "{server.url}"\n')
    assert blame(handbook)[1]["disk"][0] == "lookup.source"
    assert not server.requests


def test_a_key_in_the_headers_goes_only_to_its_own_host(project, serve):
    def settings(service, key):
        return f'[lookup]\nsource = "http"\nurl = "{service.url}"\nheaders = {{ x-api-key = "{key}" }}\n'

    old, new = serve(lambda request: blocks("a")), serve(lambda request: blocks("b"))
    project.settings(settings(old, "old-key-123456"))
    started(project.cases(case("q"))).settings(settings(new, "new-key-123456"))
    run, causes = blame(project)
    assert causes == {"q": ["lookup.url", "lookup.headers"]}
    assert {request.headers["x-api-key"] for request in old.requests} == {"old-key-123456"}
    assert {request.headers["x-api-key"] for request in new.requests} == {"new-key-123456"}
    assert "key-123456" not in run.text + project.text("reports/blame.json")


def test_each_option_of_a_python_lookup_is_a_change_of_its_own(project):
    project.write(
        "blamed_lookup.py",
        "def find(query, rerank, expand, tuning, api_key):\n"
        "    works = {'query a': rerank, 'query b': tuning['depth'] > 1, 'query log': expand}[query]\n"
        "    return [{'docId': 'a' if works else 'z', 'content': 'text'}]\n",
    )
    settings = '[lookup]\nsource = "python"\nfunction = "blamed_lookup:find"\n[lookup.options]\n'
    project.settings(settings + 'rerank = true\nexpand = true\ntuning = { depth = 5, seed = 1 }\napi_key = "k1"\n')
    started(project.cases(case("a"), case("b"), case("log", (), unlabelled=True)))
    settings += 'rerank = false\nexpand = false\ntuning = { depth = 1, seed = 2 }\napi_key = "k2"\n'
    project.settings(settings)
    run, causes = blame(project)
    assert causes == {"a": ["lookup.options"], "b": ["lookup.options"]}
    run.expect(0, "4 settings changed")
    assert said(project) == {
        "a": "lost to lookup.options.rerank (true -> false)",
        "b": "lost to lookup.options.tuning.depth (5 -> 1)",
    }
    project.run("snapshot").expect(0)
    assert current_report(project)

    blame(project, "log")
    assert "lookup.options.expand (true -> false)" in said(project)["log"]
    project.settings(settings + "[gate]\nmax-changed = 0.1\n")
    assert list(blame(project)[1]) == ["a", "b", "log"]
    changed = [row["name"] for row in project.json("reports/blame.json")["changes"] if row["changed"]]
    assert changed == ["lookup.options.expand (true -> false)"]


def test_a_renamed_folder_is_one_change_and_its_scope_goes_back_with_it(handbook):
    scoped = [each | {"kbScope": "ops"} for each in HANDBOOK_CASES[:2]]
    move(started(handbook.cases(*scoped, HANDBOOK_CASES[2])), "billing", "money")
    run, causes = blame(handbook)
    assert causes == {}
    run.expect(0, "2 pages changed", "the renaming of billing/ to money/")
    move(handbook, "ops", "sre")
    handbook.write("cases/golden.json", handbook.text("cases/golden.json").replace('"ops', '"sre'))
    handbook.corpus({"sre/hub.md": hub("disk")})
    assert blame(handbook)[1] == {"disk": ["sre/hub.md"]}


def test_a_shallow_clone_is_told_to_fetch_what_it_lacks(handbook, tmp_path):
    started(handbook).corpus(
        {"ops/tls.md": HANDBOOK["ops/tls.md"].replace("Renew", "Replace"), "ops/hub.md": hub("disk")}
    )
    commit(handbook.root)
    git(tmp_path, "clone", "-q", "--depth=1", handbook.root.as_uri(), "shallow")
    clone = Project(tmp_path / "shallow")
    run, causes = blame(clone, reproduced=False)
    assert causes == {"disk": ["ops/hub.md"], "tls": ["ops/tls.md"]}
    run.expect(0, "no old text", "git fetch --unshallow")
    git(clone.root, "fetch", "-q", "--unshallow")
    assert blame(clone)[1] == {"disk": ["ops/hub.md"], "tls": ["ops/tls.md"]}


def test_in_a_merge_with_conflicts_the_other_sides_changes_are_on_trial(handbook):
    git(started(handbook).root, "switch", "-qc", "other")
    accept(handbook.corpus({"ops/hub.md": hub("disk")}))
    commit(handbook.root)
    git(handbook.root, "switch", "-q", "main")
    accept(handbook.corpus({"billing/refund.md": GUTTED}))
    commit(handbook.root)
    assert git(handbook.root, "merge", "other", check=False).code == 1
    assert blame(handbook)[1]["disk"] == ["ops/hub.md"]
    assert blame(handbook, "--base=other")[1] == {"refund": ["billing/refund.md"]}


def test_settings_on_the_command_line_are_changes_too(handbook):
    run, causes = blame(started(handbook), "--set=corpus.exclude=billing/**")
    assert causes == {"refund": ["corpus.exclude"]}
    run.expect(0, "1 setting changed")


def test_what_no_setting_decides_is_named_when_the_baseline_cannot_be_had_again(handbook):
    stored = started(handbook).json("reports/baseline.json")
    del stored["lock"]["resolved"]["chunking"]
    text = json.dumps(stored).replace('"ops/deploy.md", ', "")
    handbook.write("reports/baseline.json", text)
    blame(handbook, reproduced=False)[0].expect(0, "does NOT give", "has mended its chunker")


def test_the_report_is_current_only_for_the_results_that_it_explains(handbook):
    current = partial(current_report, handbook)
    started(handbook).corpus({"ops/hub.md": hub("disk")})
    move(handbook, "ops/deploy.md", "ops/rollback.md")
    assert current() is None
    blame(handbook)
    assert current() is None
    handbook.run("snapshot").expect(0)
    report = current()
    assert report["cases"][0]["undone"][0] == {"restored": True, "score": 1.0}
    handbook.write("reports/blame.json", report | {"cases": [7]})
    assert current() is None
    handbook.write("reports/blame.json", report)
    handbook.run("baseline-update").expect(0)
    assert current() is None


def test_what_it_needs_is_said(handbook):
    handbook.run("blame").expect(2, "no baseline yet")
    git(handbook.root, "init", "-q")
    commit(handbook.root)
    git(handbook.root, "switch", "-qc", "work")
    accept(handbook)
    handbook.run("blame", "--base=main").expect(2, "not there yet where this branch parted")
    handbook.run("blame", "disc").expect(2, "Did you mean `disk`")
    handbook.run("blame", "--trials=0").expect(2, "--trials must be")
    shutil.rmtree(handbook.root / ".git")
    handbook.run("blame").expect(2, "not in a git repository")
