"""Against Milvus Standalone 2.3.5, with authorization on and the limits of Zilliz Cloud's smallest plan.

.ci/milvus-server starts it. It has no BM25.
"""

import base64
import json
import os
import shutil
import time
import uuid

import numpy as np
import pytest

from ragsnap.engine.models.embedding import open_embedder
from ragsnap.engine.store import own_collection
from ragsnap.engine.store.connection import TooLargeError, connect
from ragsnap.engine.store.library import grpc, pymilvus
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.engine.store.seeded import SeededCollection
from ragsnap.suite.suite import open_suite
from support import HANDBOOK, ROOT, case

URI = os.environ.get("MILVUS_STANDALONE")
pytestmark = pytest.mark.skipif(not URI, reason="no server: run .ci/milvus-server")
TOKEN, ROOT_TOKEN, DENSE = "RAGSNAP_MILVUS_TOKEN", "root:Milvus", "--search-mode=dense"
# As docs/milvus.md lists them.
TO_SEARCH = ["Query", "Search"]
TO_SEED = [*TO_SEARCH, "CreateCollection", "DropCollection", "RenameCollection"]
TO_SEED += ["Insert", "Delete", "Flush", "GetFlushState", "CreateIndex", "Load"]


class Server:
    """A collection name of the test's own, and the root user's connection."""

    def __init__(self, root, monkeypatch):
        self.root, self._monkeypatch, self.name = root, monkeypatch, f"c{uuid.uuid4().hex[:8]}"
        self.settings = f'[milvus]\nuri = "{URI}"\ncollection = "{self.name}"\n'

    def collections(self):
        return [name for name in self.root.call("list_collections") if name.startswith(self.name)]

    def collection_id(self):
        return self.root.call("describe_collection", self.name)["collection_id"]

    def sign_in_with(self, privileges):
        user = f"u{uuid.uuid4().hex[:8]}"
        self.root.call("create_user", user, "pa55word")
        self.root.call("create_role", user)
        self.root.call("grant_role", user, user)
        for privilege in privileges:
            kind = "Global" if privilege.endswith("Collection") else "Collection"
            self.root.call("grant_privilege", user, kind, privilege, "*")
        wait_for_grants(f"{user}:pa55word", privileges)
        self._monkeypatch.setenv(TOKEN, f"{user}:pa55word")


def wait_for_grants(token, privileges):
    """Grants take hold within seconds, in any order. Each is tried on a collection that is not there."""
    from pymilvus.grpc_gen import milvus_pb2, milvus_pb2_grpc

    names = {"Flush": {"collection_names": ["absent"]}, "RenameCollection": {"oldName": "absent", "newName": "none"}}
    metadata, deadline = [("authorization", base64.b64encode(token.encode()))], time.monotonic() + 60
    with grpc.insecure_channel(URI.removeprefix("http://")) as channel:
        stub = milvus_pb2_grpc.MilvusServiceStub(channel)
        for privilege in privileges:
            method = "LoadCollection" if privilege == "Load" else privilege
            request = getattr(milvus_pb2, f"{method}Request")(**names.get(method, {"collection_name": "absent"}))
            while error := getattr(stub, method).future(request, metadata=metadata, timeout=30).exception():
                assert time.monotonic() < deadline, error
                time.sleep(0.2)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv(TOKEN, ROOT_TOKEN)
    # The first test may meet a server that is still starting.
    with connect(open_suite(tmp_path, {"milvus.uri": URI, "remote.retries": "20"})) as root:
        yield Server(root, monkeypatch)


def rankings(project):
    return {name: [block["evidenceKey"] for block in project.blocks(name)] for name in project.golden()}


def test_the_example_ranks_as_on_lite(project, model, server):
    shutil.copytree(ROOT / "cases", project.root / "cases")
    project.settings((ROOT / "ragsnap.toml").read_text())
    project.run("snapshot", DENSE).expect(0)
    on_lite = rankings(project)
    shutil.rmtree(project.root / "fixtures")
    project.settings(project.text("ragsnap.toml") + server.settings)
    project.run("seed").expect(0, "Seeded 36 documents", "Only dense search will work")
    project.run("snapshot").expect(2, "v2.3.5", "came with Milvus 2.4", "--search-mode dense")
    assert "approximate" not in project.run("snapshot", DENSE).expect(0, "48 new").text
    assert rankings(project) == on_lite


def test_the_listed_privileges_are_enough_to_seed_and_reseed(handbook, server):
    handbook.settings(server.settings)
    server.sign_in_with(TO_SEED)
    handbook.run("loop", DENSE).expect(0, "Seeded 5 documents")
    handbook.corpus({"ops/new.md": "A new page."}).run("snapshot", DENSE).expect(2, "out of date")
    working = server.collection_id()
    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"] + "At once.\n", "ops/new.md": "A new page of the handbook."})
    handbook.run("loop", DENSE).expect(0, "Seeded 6 documents", "5 kept")
    assert "At once" in handbook.blocks("tls")[0]["content"]
    assert (server.collections(), server.collection_id()) == ([server.name], working)


def test_a_user_who_may_not_delete_replaces_the_collection(handbook, server):
    handbook.settings(server.settings)
    server.sign_in_with(set(TO_SEED) - {"Delete"})
    handbook.run("loop", DENSE).expect(0, "privilege Delete")
    handbook.corpus({"ops/tls.md": HANDBOOK["ops/tls.md"].replace("lapsed", "ended")})
    handbook.run("loop", DENSE).expect(0, "5 kept", "3 of 3")
    assert "ended" in handbook.blocks("tls")[0]["content"]


def test_lacking_privileges_are_named_before_any_work(handbook, server):
    handbook.settings(server.settings)
    handbook.run("loop", DENSE).expect(0)
    working = server.collection_id()
    several = ["CreateIndex", "GetFlushState", "Insert"]
    for lacking in (["RenameCollection"], ["DropCollection"], ["CreateCollection", "Flush"], several):
        server.sign_in_with(set(TO_SEED) - set(lacking))
        handbook.run("seed", "--rebuild").expect(2, *lacking, "Nothing was changed")
        assert (server.collections(), server.collection_id()) == ([server.name], working)
    handbook.run("snapshot", DENSE).expect(0, "3 unchanged")


def test_a_read_only_user_can_snapshot_what_is_loaded(handbook, server):
    handbook.settings(server.settings)
    handbook.run("seed").expect(0)
    server.sign_in_with(TO_SEARCH)
    handbook.run("loop", DENSE).expect(0, "Nothing to seed", "3 new")
    server.root.call("release_collection", server.name)
    handbook.run("snapshot", DENSE).expect(2, "is not loaded", "privilege Load")


def test_the_calls_that_keep_readers_grants(handbook, server, monkeypatch):
    """This server keeps grants by name. Taken for a newer one, it shows that it accepts the calls that one needs."""
    handbook.settings(server.settings)
    handbook.run("seed").expect(0)
    server.root.call("create_role", server.name)
    server.root.call("grant_privilege", server.name, "Collection", "Search", server.name)
    monkeypatch.setattr(own_collection, "_GRANTS_FOLLOW", (2, 3, 5))
    working = server.collection_id()
    server.sign_in_with(TO_SEED)
    handbook.run("seed", "--rebuild").expect(0, "Seeded 5 documents")
    handbook.run("loop", DENSE).expect(0, "3 of 3")
    server.sign_in_with(set(TO_SEED) - {"Delete"})
    handbook.run("seed", "--rebuild").expect(2, "SelectOwnership", "Nothing was changed")
    assert (server.collections(), server.collection_id()) == ([server.name], working)
    monkeypatch.setenv(TOKEN, ROOT_TOKEN)
    monkeypatch.setattr(OwnCollection, "must_stay", lambda collection, dimensions: False)
    handbook.run("seed", "--rebuild").expect(0)
    granted = sorted(each["object_name"] for each in server.root.call("describe_role", server.name)["privileges"])
    assert [name[: len(server.name) + 10] for name in granted] == [server.name, f"{server.name}__building"]


def test_more_bytes_than_the_server_sends_at_once(handbook, server):
    kinds, schema = pymilvus.DataType, pymilvus.MilvusClient.create_schema(auto_id=True)
    schema.add_field("pk", kinds.INT64, is_primary=True)
    for name in ("doc_id", "text"):
        schema.add_field(name, kinds.VARCHAR, max_length=65_535)
    schema.add_field("vector", kinds.FLOAT_VECTOR, dim=384)
    vectors = np.random.default_rng(1).standard_normal((200, 384), np.float32)
    rows = [{"doc_id": "d", "text": "word " * 4000 + f"end {at}.", "vector": each} for at, each in enumerate(vectors)]
    server.root.call("create_collection", server.name, schema=schema)
    server.root.call("insert", server.name, rows)
    server.root.call("flush", server.name)
    server.root.create_index(server.name, "vector", index_type="FLAT", metric_type="COSINE")
    server.root.load(server.name)
    with pytest.raises(TooLargeError):
        server.root.call("query", server.name, filter="", output_fields=["text"], limit=200)
    handbook.settings(server.settings + "read-only = true\n")
    handbook.cases(case("q", ["d"], expectedKeywords=["end 199."])).run("snapshot", DENSE).expect(0)
    assert handbook.json("fixtures/q.json")["trace"]["keywords"]["end 199."]["state"] == "whole"


def test_a_wrong_password_is_no_outage(handbook, server, monkeypatch):
    handbook.settings(server.settings)
    monkeypatch.setenv(TOKEN, "root:wrong-t0ken")
    assert "t0ken" not in handbook.run("seed").expect(2, "refused the credentials").text


def test_anothers_collection_with_an_approximate_index(handbook, server):
    kinds = pymilvus.DataType
    schema = pymilvus.MilvusClient.create_schema(auto_id=True)
    schema.add_field("pk", kinds.INT64, is_primary=True)
    schema.add_field("text", kinds.VARCHAR, max_length=999)
    schema.add_field("metadata", kinds.JSON)
    schema.add_field("vector", kinds.FLOAT_VECTOR, dim=384)
    with open_embedder(open_suite(handbook.root, {})) as embedder:
        vectors = embedder.embed_documents(list(HANDBOOK.values()))
    # A server builds no index over fewer than 1,024 rows.
    documents = HANDBOOK | {f"noise/{number}": "noise" for number in range(1100)}
    vectors += list(np.random.default_rng(1).standard_normal((1100, 384), np.float32))
    pairs = zip(documents.items(), vectors, strict=True)
    rows = [{"text": text, "metadata": {"source": name}, "vector": vector} for (name, text), vector in pairs]
    indexes = pymilvus.MilvusClient.prepare_index_params()
    indexes.add_index("vector", index_type="HNSW", metric_type="COSINE", params={"M": 16, "efConstruction": 64})
    server.root.call("create_collection", server.name, schema=schema)
    server.root.call("insert", server.name, rows)
    server.root.call("flush", server.name)
    server.root.call("create_index", server.name, indexes)
    server.root.call("load_collection", server.name)

    handbook.settings(server.settings + 'read-only = true\nid-field = "metadata.source"\n')
    server.sign_in_with(TO_SEARCH)
    handbook.run("snapshot").expect(2, "came with Milvus 2.5")
    run = handbook.run("loop", DENSE, "--set=milvus.search-params.ef=1200").expect(0, "3 of 3")
    assert run.err.count("is approximate (HNSW)") == 1
    # The server refuses an ef below the number of hits, and one that is no number. So it does get them.
    handbook.run("snapshot", DENSE, "--set=milvus.search-params.ef=4").expect(0)
    handbook.run("snapshot", DENSE, "--set=milvus.search-params.ef=wide").expect(2, "refused a request")


def test_more_rows_and_ties_than_the_server_gives_at_once(project, model, server):
    ids = [f'p"{number}' for number in range(1500)][::-1]
    project.write("c.jsonl", "".join(json.dumps({"_id": each, "text": "A product"}) + "\n" for each in ids))
    project.cases(*(case(f"c{number}", ["gone"], query=f"product {number}") for number in range(12)))
    project.settings('[corpus]\npath = "c.jsonl"\nchunking = "none"\n' + server.settings)
    project.run("loop", DENSE).expect(1, "Recorded 12 fixtures")
    assert project.docs("c11") == sorted(ids)[:10]
    project.run("snapshot", DENSE, "--set=retrieval.depth=1200").expect(0, "at most 1,024 hits")
    own = OwnCollection(server.root, server.name)
    rows = SeededCollection(own, own.mark(), {}).scan(with_text=False)
    assert [row.doc for row in rows] == ids
