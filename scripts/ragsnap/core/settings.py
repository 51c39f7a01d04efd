"""ragsnap.toml, and the flags that override it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.core import limits, secrets
from ragsnap.core.console import warn
from ragsnap.core.errors import InputError, suggestion
from ragsnap.core.files import decode_guessing, read_bytes, shown, unify_line_ends

SEARCH_MODE = "retrieval.search.mode"
KB_SCOPE = "retrieval.kb-scope"
_RETIRED = "retrieval.vector-store.mode"


class Rule(NamedTuple):
    kind: type
    default: Any
    choices: tuple[str, ...] = ()
    least: float = 0
    most: float = 1_000_000


def _choice(*choices: str) -> Rule:
    return Rule(str, choices[0], choices)


RULES: dict[str, Rule] = {
    "corpus.path": Rule(str, "cases/corpus"),
    "corpus.encoding": Rule(str, ""),
    "corpus.chunking": _choice("sections", "none"),
    "corpus.chunk-tokens": Rule(int, None, least=16),
    "corpus.scope-from-folder": Rule(bool, False),
    "corpus.analyzer": _choice("auto", "english", "chinese", "standard"),
    SEARCH_MODE: _choice("hybrid", "dense"),
    KB_SCOPE: Rule(str, ""),
    # A leg is fetched twice as deep as top-k, and a Milvus server returns 16,384 hits at most.
    "retrieval.top-k": Rule(int, 10, least=1, most=8000),
    "retrieval.depth": Rule(int, 50, least=1, most=16000),
    "retrieval.fusion": _choice("rrf", "weighted"),
    "retrieval.rrf-k": Rule(int, 60, least=1),
    "retrieval.dense-weight": Rule(float, 0.5, most=1),
    "retrieval.min-similarity": Rule(float, None, least=-1),
    "milvus.uri": Rule(str, ".ragsnap/milvus.db"),
    "milvus.database": Rule(str, ""),
    "milvus.collection": Rule(str, "ragsnap"),
    "milvus.read-only": Rule(bool, False),
    "milvus.id-field": Rule(str, "doc_id"),
    "milvus.text-field": Rule(str, "text"),
    "milvus.title-field": Rule(str, ""),
    "milvus.vector-field": Rule(str, "vector"),
    "milvus.sparse-field": Rule(str, "sparse"),
    "milvus.scope-field": Rule(str, ""),
    "milvus.metric": _choice("auto", "COSINE", "IP", "L2"),
    "embedding.provider": _choice("onnx", "openai"),
    "embedding.model": Rule(str, "Xenova/all-MiniLM-L6-v2"),
    "embedding.revision": Rule(str, ""),
    "embedding.file": Rule(str, ""),
    "embedding.pooling": _choice("auto", "mean", "cls", "last"),
    "embedding.max-tokens": Rule(int, None, least=16),
    "embedding.query-prefix": Rule(str, ""),
    "embedding.document-prefix": Rule(str, ""),
    "embedding.base-url": Rule(str, ""),
    "embedding.batch-size": Rule(int, 64, least=1),
    "embedding.dimensions": Rule(int, None, least=2, most=32768),
    "lookup.source": _choice("milvus", "http", "python"),
    "lookup.function": Rule(str, ""),
    "lookup.url": Rule(str, ""),
    "lookup.method": _choice("POST", "GET", "PUT"),
    "lookup.headers": Rule(dict, {}),
    "lookup.request": Rule(dict, {}),
    "lookup.mode-names.hybrid": Rule(str, "hybrid"),
    "lookup.mode-names.dense": Rule(str, "dense"),
    "lookup.search-mode": Rule(str, ""),
    "lookup.blocks": Rule(str, "blocks"),
    "lookup.doc-id": Rule(str, "docId"),
    "lookup.content": Rule(str, "content"),
    "lookup.ignore": Rule(list, []),
    "remote.timeout": Rule(float, 20.0, least=0.01, most=86400),
    "remote.retries": Rule(int, 3, most=20),
    "remote.concurrency": Rule(int, 4, least=1, most=64),
    "remote.max-reply-mb": Rule(int, 16, least=1, most=1024),
    "eval.metrics": Rule(list, ["nDCG@10", "RR@10", "R@10", "P@10", "AP@10", "Success@10", "Judged@10"]),
    "gate.metric": Rule(str, "nDCG@10"),
    "gate.max-drop": Rule(float, 0.01, most=1),
}
_TABLES = tuple(f"{key}." for key, rule in RULES.items() if rule.kind is dict)
_URLS = ("milvus.uri", "embedding.base-url", "lookup.url")


class Settings:
    """Checked values by dotted name. `flagged` holds the names that the command line set."""

    def __init__(self, values: Mapping[str, Any], flagged: frozenset[str] = frozenset()) -> None:
        self._values, self.flagged = values, flagged
        for key in _URLS:
            secrets.remember_url(self[key])

    def __getitem__(self, key: str) -> Any:
        return self._values.get(key, RULES[key].default)

    def unflagged(self) -> "Settings":
        return Settings(self._values)

    def overridden(self, typed: Mapping[str, str]) -> "Settings":
        """These settings with values as typed on a command line."""
        values = dict(self._values)
        for key, text in typed.items():
            _assign(values, key, _from_typed(key, text), "the command line")
        return Settings(values, self.flagged | frozenset(typed))


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings({})
    import tomllib

    text = decode_guessing(read_bytes(path, limits.SETTINGS_BYTES), path, "", "your editor")
    try:
        document = tomllib.loads(unify_line_ends(text))
        entries = list(_flatten(document, ""))
    except (ValueError, RecursionError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{shown(path)}: not valid TOML: {problem}. Mend it there.") from None
    values: dict[str, Any] = {}
    for key, value in entries:
        _assign(values, key, value, shown(path))
    return Settings(values)


def split_assignments(text: str) -> list[str]:
    """Splits `a=1 b=two words` before each `key=` that is not inside a quoted value."""
    pattern = r"""\s*([\w.-]+=(?:"(?:[^"\\]|\\.)*"|'[^']*'|.*?))(?=\s+[\w.-]+=|\s*$)|\s*(\S+)"""
    return [assignment or stray for assignment, stray in re.findall(pattern, text, re.DOTALL)]


def parse_assignments(assignments: list[str]) -> dict[str, str]:
    typed = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"`{assignment}` is not a setting. Write key=value, such as retrieval.top-k=20.")
        quotes = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and text[0] not in text[1:-1]
        typed[key.strip()] = text[1:-1] if quotes else text
    return typed


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and prefix + name not in RULES:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _from_typed(key: str, text: str) -> Any:
    rule = RULES.get(key)
    if rule is None or rule.kind is str:
        return text
    if rule.default is None and text in ("", "off"):
        return None
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return [item.strip() for item in text.strip("[]").split(",")] if rule.kind is list else text


def _assign(values: dict[str, Any], key: str, value: Any, source: str) -> None:
    if key == _RETIRED:
        warn(f"{source}: {_RETIRED} is not needed and is ignored. The mode is {SEARCH_MODE}.")
    elif key.startswith(_TABLES):
        section, table, *steps = key.split(".")
        values[f"{section}.{table}"] = _with_entry(values.get(f"{section}.{table}", {}), steps, value)
    elif key not in RULES:
        raise InputError(f"{source}: unknown setting `{key}`.{_advice(key)}")
    elif value is None:
        values.pop(key, None)
    elif demand := _unmet_demand(RULES[key], value):
        raise InputError(f"{source}: {key} must be {demand}, not {value!r}. Change it there.")
    else:
        values[key] = float(value) if RULES[key].kind is float else value


def _with_entry(table: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    table = table if isinstance(table, dict) else {}
    return {**table, steps[0]: _with_entry(table.get(steps[0]), steps[1:], value)}


def _advice(key: str) -> str:
    name = key.rpartition(".")[2].replace("_", "-")
    if name in ("token", "api-key", "password"):
        variables = f"{secrets.MILVUS_TOKEN}, {secrets.EMBEDDING_API_KEY} or {secrets.LOOKUP_TOKEN}"
        return f" Secrets come from the environment: {variables}."
    namesakes = [known for known in RULES if known.endswith(f".{name}")]
    if len(namesakes) == 1:
        return f" Did you mean `{namesakes[0]}`?"
    return suggestion(key, RULES) or " docs/settings.md lists them all."


def _unmet_demand(rule: Rule, value: Any) -> str:
    if rule.choices:
        return "" if value in rule.choices else " or ".join(f'"{choice}"' for choice in rule.choices)
    if rule.kind in (int, float):
        fits = type(value) in (int, rule.kind) and rule.least <= value <= rule.most
        return "" if fits else f"a {'whole ' if rule.kind is int else ''}number from {rule.least} to {rule.most}"
    if rule.kind is list:
        return "" if type(value) is list and all(type(item) is str for item in value) else "a list of names"
    if rule.kind is dict:
        return "" if type(value) is dict and _fits_json(value) else "a table with no date, nan or inf in it"
    if rule.kind is bool:
        return "" if type(value) is bool else "true or false"
    return "" if type(value) is str and "\0" not in value else "text in quotes"


def _fits_json(table: dict[str, Any]) -> bool:
    import json

    try:
        return bool(json.dumps(table, allow_nan=False))
    except (TypeError, ValueError):
        return False
