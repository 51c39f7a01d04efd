import json

import pytest

from ragsnap.base.value_changes import value_changes


def of_json(before, after):
    return value_changes("config.json", json.dumps(before).encode(), json.dumps(after).encode())


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"topK": 8, "same": 1}, {"topK": 3, "same": 1}, "topK: 8 -> 3"),
        ({"search": {"rerank": True}}, {"search": {"rerank": False}}, "search.rerank: true -> false"),
        ({"maxTokens": 512}, {"maxTokens": 64, "mode": "bm25"}, 'maxTokens: 512 -> 64, mode: unset -> "bm25"'),
        ({"model": "Xenova/all-MiniLM-L6-v2"}, {"model": "e5-small"}, 'model: "Xenova/all-MiniLM-L6-v2" -> "e5-small"'),
        ({"fields": ["title"]}, {"fields": []}, 'fields: ["title"] -> []'),
        ({}, dict.fromkeys("abcde", 1), "a: unset -> 1, b: unset -> 1, c: unset -> 1 and 2 more"),
        ({"a": 1}, {"a": 1}, ""),
        ([1], [2], ""),
    ],
)
def test_the_values_that_differ_are_named(before, after, expected):
    assert of_json(before, after) == expected


@pytest.mark.parametrize(
    "after",
    [
        {"password": "hunter"},
        {"openaiKey": "hunter"},
        {"pin": 987654},
        {"auth": {"user": "hunter"}},
        {"apiKeys": {"hunter": "a tenant"}},
        {"db": {"password": "hunter"}},
        {"db": "postgres://app:hunter@db/app"},
        {"args": ["--token=hunter"]},
        {"users": [{"name": "hunter"}]},
        {"value": "sk-hunter987654abcdef"},
    ],
)
def test_a_likely_secret_is_named_and_not_shown(after):
    for before in ({}, {name: {} for name in after}):
        text = of_json(before, after)
        assert next(iter(after)) in text
        assert "hunter" not in text
        assert "987654" not in text


def test_toml_as_people_save_it():
    assert value_changes("a.TOML", b"[s]\nk = 8\n", b"\xef\xbb\xbf[s]\r\nk = 3 # less\r\n") == "s.k: 8 -> 3"
    assert value_changes("a.toml", b"day = 2020-01-01", b"day = 2021-01-01") == "day changed"


@pytest.mark.parametrize(
    ("name", "data"), [("a.py", b"{}"), ("a.json", b"{"), ("a.json", b"\xff"), ("a.json", b"[" * 9999)]
)
def test_what_cannot_be_read_has_no_values(name, data):
    assert value_changes(name, b'{"a": 1}', data) == ""
