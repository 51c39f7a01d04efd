"""What an older lock meant by the settings that it left out."""

import pytest

from ragsnap.suite.recording.lock import current_inputs, lock_fields, lock_from
from ragsnap.suite.recording.staleness import setting_of, staleness
from ragsnap.suite.suite import open_suite

SERVICE = {"backend": {"kind": "http", "method": "POST"}, "fusion": {"top-k": 10}}
HTTP = {"lookup.source": "http"}
FIELDS = {"id-field": "doc_id", "text-field": "text", "vector-field": "vector", "metric": "auto"}
COLLECTION = {
    "backend": {"kind": "milvus-lite", "read-only": True, "collection": "ragsnap"} | FIELDS,
    "model": {"provider": "onnx", "model": "Xenova/all-MiniLM-L6-v2", "pooling": "auto", "declared-prompts": True},
    "fusion": {"fusion": "weighted", "dense-weight": 0.55, "depth": 30, "top-k": 10},
}
READ_ONLY = {"milvus.read-only": "true", "milvus.sparse-field": "", "retrieval.blocks-per-doc": "off"}


@pytest.mark.parametrize(
    ("revision", "inputs", "settings", "stale"),
    [
        (3, SERVICE, HTTP, []),
        (3, SERVICE, HTTP | {"lookup.mode-names.dense": "vector"}, ["lookup.mode-names.dense"]),
        (3, SERVICE, HTTP | {"lookup.url": "http://127.0.0.1/search"}, ["lookup.url"]),
        (1, SERVICE, HTTP | {"lookup.url": "http://127.0.0.1/search"}, []),
        (1, SERVICE, HTTP | {"lookup.request.debug": "true"}, ["lookup.request"]),
        (3, COLLECTION, READ_ONLY, []),
        (3, COLLECTION, READ_ONLY | {"milvus.sparse-field": "sparse"}, ["milvus.sparse-field"]),
        (3, COLLECTION, READ_ONLY | {"retrieval.blocks-per-doc": "3"}, ["retrieval.blocks-per-doc"]),
        (3, COLLECTION, READ_ONLY | {"retrieval.fusion": "rrf"}, ["retrieval.fusion"]),
    ],
)
def test_it_is_stale_only_for_what_changed_since(project, revision, inputs, settings, stale):
    lock = lock_from({"revision": revision, "inputs": inputs, "resolved": {}})
    suite = open_suite(project.root, settings)
    assert list(map(setting_of, staleness(suite, lock, []))) == stale
    assert list(map(setting_of, staleness(suite, lock_from(lock_fields(lock)), []))) == stale


@pytest.mark.parametrize(("inputs", "settings"), [(SERVICE, HTTP), (COLLECTION, READ_ONLY)])
def test_it_holds_every_value_once_it_is_read(project, inputs, settings):
    lock = lock_from({"revision": 3, "inputs": inputs, "resolved": {}})
    assert lock.inputs == current_inputs(open_suite(project.root, settings))
