"""Hybrid search on the C++ engine of Milvus Lite 2.5.1, which searches as a server does.

.ci/milvus-server starts it.
"""

import os
import shutil
import uuid

import pytest

from ragsnap.engine.store.connection import Milvus
from support import Project, case

URI = os.environ.get("MILVUS_ENGINE")
pytestmark = pytest.mark.skipif(not URI, reason="no server: run .ci/milvus-server")

PASSAGES = [
    "Set PAYMENT_RETRY_LIMIT, and the _idempotent_ call fetchUserName retries the payment.",
    "Die Größe der Straße: İstanbul, café, naïve, ΟΔΟΣ, журналы.",
    "พนักงานจองโรงแรมผ่านระบบกลาง",
    "비밀번호를 잊은 경우 로그인 화면에서 재설정할 수 있습니다.",
    "パスワードを忘れた場合は再設定できます。",
    "磁盘空间不足时，请扩容 存储卷 并清理旧日志。",
    "यह किताब नई है और इसकी कीमत कम है।",
    "كِتَاب جديد שָׁלוֹם x² ½ Ⅻ ٣٤",
    "x" * 120 + "a",
    "x" * 120 + "b",
    "?!",
]


@pytest.fixture(autouse=True)
def _catalogue(monkeypatch):
    """The engine can neither rename a collection nor keep its properties, so names and properties are kept here.

    It stores every row and runs every search itself.
    """
    real_call, collections = Milvus.call, {}

    def call(milvus, method, *args, **options):
        if milvus.is_embedded or method == "get_server_version":
            return real_call(milvus, method, *args, **options)
        if method == "list_collections":
            return list(collections)
        name, *rest = args
        if method == "create_collection":
            collections[name] = {"stored_as": f"c{uuid.uuid4().hex}", "properties": options.pop("properties")}
        known = collections.get(name)
        if method == "has_collection" or not known:
            return bool(known)
        if method == "describe_collection":
            return known
        if method == "alter_collection_properties":
            return known["properties"].update(rest[0])
        if method == "rename_collection":
            return collections.update({rest[0]: collections.pop(name)})
        if method == "drop_collection":
            del collections[name]
        return real_call(milvus, method, known["stored_as"], *rest, **options)

    monkeypatch.setattr(Milvus, "call", call)


def assert_ranked_alike(project, *flags):
    """Each place and each block has the same score on both, so only two blocks that tie could change places."""
    recordings = []
    for where in ([], [f"--set=milvus.uri={URI}"]):
        shutil.rmtree(project.root / "fixtures", ignore_errors=True)
        seeded = project.run("seed", *where, *flags).expect(0)
        project.run("snapshot", *where, *flags).expect(0)
        blocks = map(project.blocks, project.golden())
        recordings.append([{(each["evidenceKey"], each["content"]): each["score"] for each in top} for top in blocks])
    assert sum(map(bool, recordings[0])) > len(recordings[0]) / 2
    for on_lite, on_engine in zip(*recordings, strict=True):
        assert on_engine == pytest.approx(on_lite, abs=1e-5)
        assert list(on_engine.values()) == pytest.approx(list(on_lite.values()), abs=1e-5)
    project.run("snapshot", *flags).expect(0, f"{len(project.golden())} unchanged")
    return seeded


def test_the_example_before_and_after_edits(tmp_path, model):
    example = Project(tmp_path)
    example.run("init").expect(0)
    assert_ranked_alike(example)
    assert_ranked_alike(example, "--set=retrieval.fusion=rrf")
    example.corpus({"ops/rollback.md": example.text("cases/corpus/ops/rollback.md").replace("the", "a parcel", 2)})
    assert_ranked_alike(example).expect(0, "kept from the last seed")
    (tmp_path / "cases/corpus/api/webhooks.md").unlink()
    example.corpus({'ops/"new" #1.md': "# Webhooks\n\nA callback is signed, and sent again if it fails.\n"})
    assert_ranked_alike(example).expect(0, "kept from the last seed")


@pytest.mark.parametrize("analyzer", ["english", "standard", "chinese"])
def test_bm25_alone_in_every_script(project, model, analyzer):
    queries = [
        *PASSAGES,
        *(word for passage in PASSAGES for word in passage.split()),
        "payment retry",
        "โรงแรม",
        "磁盘",
    ]
    project.corpus({f"{number}.txt": passage for number, passage in enumerate(PASSAGES)})
    project.cases(*(case(f"c{number}", ["0.txt"], query=query) for number, query in enumerate(queries)))
    project.settings(f'[corpus]\nanalyzer = "{analyzer}"\n[retrieval]\nfusion = "weighted"\ndense-weight = 0\n')
    assert_ranked_alike(project)
