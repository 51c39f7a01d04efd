"""Which settings are undone together follows from their declarations."""

import pytest

from ragsnap.suite.settings.declarations import Settings
from ragsnap.tools.blame.changes import setting_changes

HTTP = {"lookup.source": "http", "lookup.url": "http://127.0.0.1:1/a", "lookup.request": {"k": 1}}


@pytest.mark.parametrize(
    ("old", "present", "expected"),
    [
        (
            {"retrieval.fusion": "rrf", "retrieval.rrf-k": 5},
            {"retrieval.fusion": "weighted", "retrieval.dense-weight": 0.7},
            [["retrieval.fusion", "retrieval.rrf-k"], ["retrieval.dense-weight"]],
        ),
        (
            {},
            {"embedding.model": "other", "embedding.pooling": "cls", "embedding.query-prefix": "q: "},
            [["embedding.model", "embedding.pooling"], ["embedding.query-prefix"]],
        ),
        ({}, {"embedding.pooling": "cls", "embedding.file": "a.onnx"}, [["embedding.file"], ["embedding.pooling"]]),
        ({"rerank.model": "m", "rerank.depth": 5}, {}, [["rerank.model", "rerank.depth"]]),
        ({}, {"rerank.model": "m", "rerank.depth": 5}, [["rerank.model"], ["rerank.depth"]]),
        ({"retrieval.depth": 9}, HTTP, [["lookup.source", "retrieval.depth", "lookup.url", "lookup.request"]]),
        (
            HTTP,
            HTTP | {"lookup.url": "http://127.0.0.1:1/b", "lookup.request": {"k": 2}},
            [["lookup.url"], ["lookup.request.k"]],
        ),
        (
            HTTP,
            HTTP | {"lookup.url": "http://127.0.0.1:2/a", "lookup.request": {"k": 2}},
            [["lookup.url", "lookup.request"]],
        ),
        (HTTP, HTTP | {"lookup.error": "problem", "gate.max-drop": 0.5, "corpus.exclude": ("a",)}, []),
        ({"retrieval.search.mode": "dense"}, {"retrieval.search.mode": "dense", "corpus.stemming": True}, []),
    ],
)
def test_changes_are_grouped(old, present, expected):
    changes = setting_changes(Settings().with_values(old), Settings().with_values(present))
    assert [change.spelled for change in changes] == expected
