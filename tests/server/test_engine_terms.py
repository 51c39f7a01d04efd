"""BM25 on the C++ engine of Milvus Lite 2.5.1, which has a server's analyzers and scoring.

.ci/milvus-server starts it. It lacks calls that `seed` needs, so the collection is filled by seed's own steps.
"""

import os
import random
import sys
import uuid

import numpy as np
import pytest

from ragsnap.engine.documents.chunking import Chunk
from ragsnap.engine.documents.terms import Analyzer, Terms
from ragsnap.engine.store.connection import connect
from ragsnap.engine.store.layout import OWN_LAYOUT
from ragsnap.engine.store.own_collection import OwnCollection
from ragsnap.engine.store.search import FieldSearch
from ragsnap.suite.suite import open_suite
from support import ROOT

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


def bm25_scores(suite, passages, queries, analyzer):
    terms = Terms(analyzer)
    with connect(suite) as milvus:
        collection = OwnCollection(milvus, f"c{uuid.uuid4().hex[:8]}")
        collection.create(2)
        chunks = [Chunk(str(number), str(number), "", text, "") for number, text in enumerate(passages)]
        collection.insert(chunks, [np.ones(2, np.float32)] * len(chunks), terms, 0)
        collection.flush()
        collection.index()
        collection.load()
        texts = [text for query in queries if (text := terms.of(query))]
        search = FieldSearch(milvus, collection.name, OWN_LAYOUT, "sparse", "BM25", {}, "", texts)
        replies = search.fetch(range(len(texts)), len(passages))
    return [{hit.key: hit.score for hit in hits} for hits in replies]


def assert_scored_alike(folder, passages, queries, analyzer):
    """A score depends on every term of the passage through its length, and on k1 and b."""
    on_lite = bm25_scores(open_suite(folder, {}), passages, queries, analyzer)
    on_engine = bm25_scores(open_suite(folder, {"milvus.uri": URI}), passages, queries, analyzer)
    assert sum(map(bool, on_lite)) > len(queries) / 2
    for ours, theirs in zip(on_lite, on_engine, strict=True):
        assert theirs == pytest.approx(ours, rel=1e-4)


@pytest.mark.parametrize(
    "analyzer", [Analyzer("english", True), Analyzer("standard", False), Analyzer("chinese", True)]
)
def test_every_script(tmp_path, analyzer):
    words = [word for passage in PASSAGES for word in passage.split()]
    assert_scored_alike(tmp_path, PASSAGES, [*PASSAGES, *words, "payment retry", "โรงแรม", "磁盘"], analyzer)


def test_random_characters(tmp_path):
    chance = random.Random(1)
    characters = [chr(code) for code in range(sys.maxunicode) if chr(code).isprintable() and not 0x3400 < code < 0xD7A4]
    characters = characters[:25_000]
    passages = ["".join(chance.choices([*characters, *" " * 5000], k=300)) for _ in range(100)]
    assert_scored_alike(tmp_path, passages, [passage[:40] for passage in passages], Analyzer("standard", False))


def test_the_examples_documents(tmp_path):
    passages = [path.read_text("utf-8") for path in sorted((ROOT / "cases" / "corpus").rglob("*.*"))]
    assert_scored_alike(tmp_path, passages, [passage[:80] for passage in passages], Analyzer("english", True))
