"""The server path, against Milvus Lite's own server on loopback."""

import json
import shutil
import signal

import pytest

from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.store.connection import connect
from ragsnap.engine.store.library import pymilvus
from ragsnap.suite.suite import open_suite
from support import HANDBOOK, case


def test_a_real_server_process_that_then_freezes(handbook, lite_server):
    handbook.run("snapshot", "--set=milvus.uri=embedded.db").expect(0)
    embedded = handbook.stored("fixtures/*.json")
    handbook.run("snapshot", "--set=remote.retries=7").expect(2, "is missing", "ragsnap seed")
    handbook.run("loop").expect(0, "Seeded", "3 of 3")
    assert handbook.stored("fixtures/*.json") == embedded
    handbook.corpus({"ops/new.md": "More."}).run("snapshot").expect(2, "out of date", "ragsnap seed")
    before = handbook.stored()
    lite_server.send_signal(signal.SIGSTOP)
    assert len(handbook.spawn("loop", "--set=remote.timeout=1").expect(3, "Milvus at").err.splitlines()) == 2
    lite_server.kill()
    lite_server.wait()
    handbook.run("seed", "--set=remote.retries=1").expect(3, "cannot be reached", "2 attempts")
    assert handbook.stored() == before


def is_load_check(request):
    return any((pair.key, pair.value) == ("limit", "1") for pair in getattr(request, "query_params", ()))


def test_server_limits_hold(handbook, strict):
    documents = [{"_id": n, "text": f"note {n % 3}"} for n in range(600)]
    documents.append({"_id": '"big\\', "title": "盘" * 1000, "text": "磁" * 30_000})
    handbook.write("c.jsonl", "".join(json.dumps(document) + "\n" for document in documents))
    flags = [f"--set={each}" for each in ("corpus.path=c.jsonl", "corpus.chunking=none", "corpus.analyzer=standard")]
    run = handbook.cases(case("q", ['"big\\'], query="盘" * 1000)).run(
        "loop", *flags, "--set=retrieval.top-k=8000", "--set=retrieval.depth=16000"
    )
    run.expect(0, "cut at Milvus's limit")
    schema = pymilvus.grpc_gen.schema_pb2.CollectionSchema.FromString(strict.requests("CreateCollection")[-1].schema)
    lengths = {
        field.name: int(pair.value) for field in schema.fields for pair in field.type_params if pair.key == "max_length"
    }
    assert max(lengths.values()) <= 65_535
    inserts = strict.requests("Insert")
    assert [request.num_rows for request in inserts] == [1, 256, 256, 89, 1], "a probe, the chunks, the manifest"
    for column in (column for request in inserts for column in request.fields_data):
        assert all(len(value.encode()) <= lengths[column.field_name] for value in column.scalars.string_data.data)
    for request in strict.requests("Search", "Query"):
        if "__building" in request.collection_name or is_load_check(request):
            continue
        parameters = request.search_params if hasattr(request, "search_params") else request.query_params
        assert all(int(pair.value) <= 16_384 for pair in parameters if pair.key in ("topk", "limit"))
        assert "sparse" not in request.output_fields
        assert (request.consistency_level, request.use_default_consistency) == (0, False), "reads must be Strong"
    assert {metadata.get("dbname") for method, _, metadata in strict.calls if method == "Insert"} == {"team"}
    handbook.run("seed", "--set=milvus.collection=1st-try").expect(2, "letters, digits and _")


def test_a_wrong_token_is_not_retried_or_shown(handbook, strict, monkeypatch):
    monkeypatch.setenv("RAGSNAP_MILVUS_TOKEN", "wrong-t0ken")
    assert "t0ken" not in handbook.run("seed").expect(2, "auth check failure", "RAGSNAP_MILVUS_TOKEN").text
    assert len(strict.calls) == 1


def test_a_collection_with_an_alias_is_not_replaced(handbook, strict):
    handbook.run("seed").expect(0)
    with connect(open_suite(handbook.root, {})) as milvus:
        milvus.call("create_alias", "ragsnap", "in_use")
    strict.calls.clear()
    handbook.run("seed", "--rebuild").expect(2, "alias in_use")
    assert not strict.requests("DropCollection")


@pytest.mark.parametrize(("password", "phrase"), [("pa55word", "credentials"), ("pa55/w@rd#", "percent-encoded")])
def test_credentials_in_the_uri_are_never_shown(handbook, strict, monkeypatch, password, phrase):
    monkeypatch.delenv("RAGSNAP_MILVUS_TOKEN")
    # Even read wrongly, this address names only the loopback host.
    handbook.settings(handbook.text("ragsnap.toml").replace("//", f"//127.0.0.1:x{password}@"))
    assert "pa55" not in handbook.run("seed").expect(2, phrase).text


def test_a_server_that_hangs_in_mid_run(handbook, strict):
    handbook.run("loop").expect(0)
    before, strict.hang_on = handbook.stored(), "Search"
    handbook.run("snapshot", "--set=remote.timeout=1").expect(3, "Milvus at")
    assert handbook.stored() == before


@pytest.mark.parametrize("method", ["Connect", "DescribeCollection"])
def test_a_server_that_is_still_starting_is_retried(handbook, strict, method):
    reason = "service not ready[standalone=1]: Initializing"
    strict.refusal = lambda name, request: name == method and len(strict.requests(method)) < 3 and reason
    handbook.run("seed").expect(0, "Seeded 5 documents")
    strict.refusal = lambda name, request: name == method and reason
    handbook.run("snapshot", "--set=remote.retries=1").expect(3, "Initializing", "2 attempts")


def collections(project):
    with connect(open_suite(project.root, {})) as milvus:
        return milvus.call("list_collections")


def test_a_failed_rename_leaves_the_old_collection_in_place(handbook, strict):
    handbook.run("seed").expect(0)
    handbook.run("snapshot").expect(0)
    strict.refusal = lambda method, request: (
        method == "RenameCollection"
        and request.oldName.startswith("ragsnap__building")
        and request.newName == "ragsnap"
        and "the catalog is full"
    )
    handbook.run("seed", "--rebuild").expect(2, "the catalog is full")
    assert "ragsnap" in collections(handbook)
    handbook.run("snapshot").expect(0, "3 unchanged")


def test_a_seed_cut_off_between_its_renames_loses_nothing(handbook, strict):
    handbook.run("seed").expect(0)
    handbook.run("snapshot").expect(0)
    strict.refusal = lambda method, request: (
        method == "RenameCollection" and request.newName == "ragsnap" and "service unavailable"
    )
    handbook.run("seed", "--rebuild", "--set=remote.retries=0").expect(3)
    assert "ragsnap" not in collections(handbook)
    strict.refusal = lambda method, request: None
    handbook.run("snapshot").expect(0, "3 unchanged")
    handbook.run("seed", "--rebuild").expect(0)
    assert collections(handbook) == ["ragsnap"]


GRANTS = {("readers", "Search", "ragsnap"), ("readers", "Query", "ragsnap"), ("others", "Query", "kb")}
NO_ADMIN = {"SelectRole": "SelectOwnership", "OperatePrivilege": "ManageOwnership"}


@pytest.fixture
def granted(handbook, strict, serve):
    """A collection with readers, from a service whose vectors are as long as it is asked."""
    api = serve(lambda asked: {"data": [{"embedding": [1.0] * asked.body["dimensions"]} for _ in asked.body["input"]]})
    embedding = f'[embedding]\nprovider = "openai"\nmodel = "m"\ndimensions = 2\nbase-url = "{api.url}"\n'
    handbook.settings(handbook.text("ragsnap.toml") + embedding)
    handbook.run("seed").expect(0)
    strict.version, strict.grants = "v2.6.12", set(GRANTS)
    return handbook


@pytest.mark.parametrize(
    ("version", "denied", "flag", "code"),
    [
        ("v2.6.12", NO_ADMIN, "--rebuild", 0),
        ("v2.6.12", NO_ADMIN, "--set=corpus.chunking=none", 0),
        ("v2.6.12", {"Delete": "Delete"}, "--rebuild", 0),
        ("v3.0.0", {}, "--set=embedding.dimensions=3", 0),
        ("v2.6.11", NO_ADMIN, "--set=embedding.dimensions=3", 0),
        ("v2.6.12", NO_ADMIN, "--set=embedding.dimensions=3", 2),
        ("v2.6.12", {"OperatePrivilege": "ManageOwnership"}, "--set=embedding.dimensions=3", 2),
    ],
)
def test_a_rebuild_leaves_the_grants_or_is_refused(granted, strict, version, denied, flag, code):
    strict.version, strict.denied = version, denied
    granted.run("seed", flag).expect(code, "ManageOwnership" if code else "Seeded 5 documents")
    assert strict.grants == GRANTS
    granted.run("snapshot", *([flag] if "--set" in flag and not code else [])).expect(0, "3 new")


def test_a_collection_that_nobody_was_granted_stays_whole_during_a_rebuild(granted, strict):
    strict.grants = {("others", "Query", "kb")}
    strict.refusal = lambda method, request: method == "Flush" and len(strict.requests("Flush")) > 1 and "disk full"
    strict.calls.clear()
    granted.run("seed", "--rebuild").expect(2, "disk full")
    granted.run("snapshot").expect(0, "3 new")


def test_the_sparse_index_is_exact(handbook, strict):
    handbook.run("seed").expect(0)
    sparse = [request for request in strict.requests("CreateIndex") if request.field_name == "sparse"][-1]
    sent = {pair.key: pair.value for pair in sparse.extra_params}
    assert (sent["metric_type"], sent["inverted_index_algo"]) == ("IP", "TAAT_NAIVE")


def test_zilliz_cloud_is_known_to_be_approximate_whatever_it_says(handbook, strict):
    assert "approximate" not in handbook.run("loop").expect(0).err
    strict.version = "Zilliz Cloud Vector Database(Compatible with Milvus 2.6)"
    handbook.run("snapshot", "--set=milvus.search-params.level=7").expect(0, "approximate", "level = 10")
    dense, sparse = ({pair.key: pair.value for pair in each.search_params} for each in strict.requests("Search")[-2:])
    assert json.loads(dense["params"])["level"] == 7
    assert "level" not in sparse["params"]


def test_a_collection_that_another_suite_seeded_can_be_read_as_it_is(handbook, strict):
    handbook.run("loop").expect(0)
    seeded = {name: handbook.blocks(name) for name in handbook.golden()}
    for folder in ("fixtures", "cases/corpus"):
        shutil.rmtree(handbook.root / folder)
    handbook.run("snapshot", "--set=milvus.read-only=true").expect(0)
    assert {name: handbook.blocks(name) for name in handbook.golden()} == seeded


@pytest.fixture
def theirs(handbook, strict):
    """A collection as a framework would make it: integer keys, JSON metadata, L2."""
    kinds, suite = pymilvus.DataType, open_suite(handbook.root, {})
    schema = pymilvus.MilvusClient.create_schema(auto_id=True)
    schema.add_field("pk", kinds.INT64, is_primary=True)
    schema.add_field("body", kinds.VARCHAR, max_length=9999, enable_analyzer=True)
    schema.add_field("metadata", kinds.JSON)
    schema.add_field("embedding", kinds.FLOAT_VECTOR, dim=384)
    schema.add_field("terms", kinds.SPARSE_FLOAT_VECTOR)
    schema.add_function(pymilvus.Function("f", pymilvus.FunctionType.BM25, ["body"], ["terms"]))
    indexes = pymilvus.MilvusClient.prepare_index_params()
    indexes.add_index("embedding", index_type="FLAT", metric_type="L2")
    indexes.add_index("terms", index_type="SPARSE_INVERTED_INDEX", metric_type="BM25")
    with connect(suite) as milvus, open_embedder(suite) as embedder:
        milvus.call("create_collection", "kb", schema=schema, index_params=indexes)
        rows = [
            {"body": text, "metadata": {"source": name, "tenant": 1 + name.startswith("billing")}, "embedding": vector}
            for (name, text), vector in zip(
                HANDBOOK.items(), embedder.embed_documents(list(HANDBOOK.values())), strict=True
            )
        ]
        milvus.call("insert", "kb", rows)
        milvus.call("flush", "kb")
    strict.calls.clear()
    handbook.settings(
        handbook.text("ragsnap.toml") + 'collection = "kb"\nread-only = true\nid-field = "metadata.source"\n'
        'text-field = "body"\nvector-field = "embedding"\n'
        'sparse-field = "terms"\nscope-field = \'metadata["tenant"]\'\n'
    )
    return handbook


def test_read_only_mode(theirs, strict):
    theirs.run("loop").expect(0, "3 of 3")
    theirs.run("loop", "--search-mode=dense").expect(0, "3 of 3")
    distances = [block["score"] for block in theirs.blocks("disk")]
    assert 0 < distances[0] < distances[1] <= distances[-1]
    assert theirs.blocks("disk")[0]["scoreLabel"] == "l2"
    theirs.run("loop", "--kb-scope=2").expect(1, 'ops/disk.md is outside the scope that was searched: its scope is "1"')
    assert sorted(theirs.docs("tls")) == ["billing/invoice.md", "billing/refund.md"]
    theirs.run("seed").expect(2, "read-only")
    theirs.run("loop", "--set=milvus.read-only=false").expect(2, "was not created by ragsnap")
    assert not [
        call
        for call, _, _ in strict.calls
        if call.startswith(("Drop", "Create", "Insert", "Alter", "Rename", "Delete"))
    ]


def test_replies_over_the_servers_byte_limit_are_read_in_parts(theirs, strict):
    """Only a scan of every row can show where a keyword went."""
    with connect(open_suite(theirs.root, {})) as milvus:
        long = ({"body": "filler " * 99 + f"end {at}.", "metadata": {"source": "long.md"}} for at in range(60))
        milvus.call("insert", "kb", [row | {"embedding": [1.0] * 384} for row in long])
        milvus.call("flush", "kb")
    lost = {"caseId": "anywhere", "query": "the disk is full", "expectedKeywords": ["end 59."]}
    theirs.cases(lost, *(case(f"c{at}", ["long.md"], expectedKeywords=["end 7."]) for at in range(4)))
    theirs.run("snapshot").expect(0)
    strict.most_bytes = 8000
    theirs.run("snapshot").expect(0, "5 unchanged")
    assert theirs.json("fixtures/anywhere.json")["trace"]["keywords"]["end 59."]["state"] == "whole"
    strict.most_bytes = 600
    theirs.run("snapshot").expect(2, "maxOutputSize")


def test_a_lite_database_reads_as_it_does_through_a_server(theirs, tmp_path):
    shutil.copytree(tmp_path / "data", theirs.root / "kb.db")
    for flags in (["--kb-scope=2"], ["--search-mode=dense"], ["--set=milvus.id-field=pk"]):
        theirs.run("snapshot", *flags).expect(0)
        served = theirs.stored("fixtures/*.json")
        theirs.run("snapshot", *flags, "--set=milvus.uri=kb.db").expect(0)
        assert theirs.stored("fixtures/*.json") == served


def test_queries_to_anothers_collection_go_as_typed(theirs, strict):
    theirs.cases(case("q", ["ops/tls.md"], query="Is the ERR_7741 bad?")).run("snapshot").expect(0)
    assert any(b"Is the ERR_7741 bad?" in request.placeholder_group for request in strict.requests("Search"))


def test_wrong_read_only_settings_show_what_there_is(theirs):
    mistakes = {
        "milvus.collection=kbb": "It has: kb",
        "milvus.text-field=text": "pk, body, metadata",
        "milvus.id-field=metadata.file": "source, tenant",
        "milvus.vector-field=body": "has: embedding",
        "milvus.sparse-field=sparse": "There are: terms",
        "milvus.metric=COSINE": "has L2",
        "retrieval.min-similarity=0.2": "L2 is a distance",
        "retrieval.kb-scope=3": "The scopes are: 1, 2",
    }
    for setting, phrase in mistakes.items():
        theirs.run("snapshot", "--set", setting).expect(2, phrase)
