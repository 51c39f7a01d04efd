"""Reads and checks settings, from ragsnap.toml and from the command line."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ragsnap.base import limits, secrets
from ragsnap.base.conflicts import refuse_conflict
from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.files import decode, read_bytes, shown, unify_line_ends
from ragsnap.base.text import listed
from ragsnap.suite.settings.declarations import DECLARED, TABLE_PREFIXES, Settings, declaration_of
from ragsnap.suite.settings.rules import MILVUS, OFF, SOURCE_NAMES, Declared


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    return parse_settings(read_bytes(path, limits.SETTINGS_BYTES), shown(path))


def parse_settings(data: bytes, origin: str) -> Settings:
    import tomllib

    text = unify_line_ends(decode(data, origin))
    try:
        entries = list(_flatten(tomllib.loads(text), ""))
    except (ValueError, RecursionError) as error:
        refuse_conflict(text, origin)
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"{origin}: not valid TOML: {problem}. Mend it there.") from None
    values: dict[str, Any] = {}
    for key, value in entries:
        _assign(values, key, value, origin, Settings())
    return Settings(in_file=values).with_values(values)


def with_typed(settings: Settings, typed: Mapping[str, str]) -> Settings:
    """Those settings with values as typed on a command line."""
    values: dict[str, Any] = {}
    for key, text in typed.items():
        _assign(values, key, _from_typed(key, text), "the command line", settings)
    return settings.with_values(values)._replace(flagged=settings.flagged | frozenset(values))


def idle_warnings(settings: Settings) -> Iterator[str]:
    """Of the settings that were given, and do nothing."""
    idle = [key for key in settings.given_keys() if settings.source not in DECLARED[key].rule.sources]
    if idle:
        yield f"{_do_nothing(idle)} for {SOURCE_NAMES[settings.source]}."
    if "retrieval.rrf-k" in settings.given_keys() and settings.retrieval.fusion != "rrf" and settings.source in MILVUS:
        yield 'retrieval.rrf-k does nothing without retrieval.fusion = "rrf".'
    # An empty model on the command line switches the reranker off on purpose.
    given = [key for key in settings.given_keys() if key.startswith("rerank.") and key not in idle]
    if given and "rerank.model" not in given:
        yield f"{_do_nothing(given)} without rerank.model."


def _do_nothing(keys: list[str]) -> str:
    return f"{listed(keys, 100)} {'does' if len(keys) == 1 else 'do'} nothing"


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
        key = key.strip()
        # Inside a table the quotes still have a job: they tell "20" from 20.
        typed[key] = text if key.startswith(TABLE_PREFIXES) else _unquoted(text)
    return typed


def _unquoted(text: str) -> str:
    has_quotes = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and text[0] not in text[1:-1]
    return text[1:-1] if has_quotes else text


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and prefix + name not in DECLARED:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _from_typed(key: str, text: str) -> Any:
    if key.startswith(TABLE_PREFIXES):
        return _table_entry(key, text)
    declared = DECLARED.get(key)
    if declared is None or declared.kind is str:
        return text
    if declared.can_be_off and not text:
        return OFF
    value = _toml_value(text)
    if value is None and declared.kind is list:
        return [item.strip() for item in text.strip("[]").split(",")]
    return text if value is None else value


def _table_entry(key: str, text: str) -> Any:
    # A header is always text, so 1.10 must not become 1.1.
    value = None if key.split(".")[1] == "headers" else _toml_value(text)
    is_typed = isinstance(value, bool | int | float | list | dict) and _fits_json(value) and "#" not in text
    return value if is_typed else _unquoted(text)


def _toml_value(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return None


def _assign(values: dict[str, Any], key: str, value: Any, origin: str, earlier: Settings) -> None:
    declared = declaration_of(key)
    if declared is None:
        raise InputError(f"{origin}: unknown setting `{key}`.{_advice(key)}")
    if key != declared.key:
        table = values.get(declared.key, earlier.value(declared.key))
        values[declared.key] = _with_entry(table, key.split(".")[2:], value)
    elif declared.can_be_off and value == OFF:
        values[key] = None
    elif demand := _unmet_demand(declared, value):
        raise InputError(f"{origin}: {key} must be {demand}, not {value!r}. Change it there.")
    elif declared.kind is list:
        values[key] = tuple(value)
    else:
        values[key] = float(value) if declared.kind is float else value


def _with_entry(table: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    table = table if isinstance(table, dict) else {}
    return {**table, steps[0]: _with_entry(table.get(steps[0]), steps[1:], value)}


def _advice(key: str) -> str:
    name = key.rpartition(".")[2].replace("_", "-")
    if name in ("token", "api-key", "password"):
        return f" Secrets come from the environment: {listed(secrets.OWN_VARIABLES)}."
    namesakes = [known for known in DECLARED if known.endswith(f".{name}")]
    if len(namesakes) == 1:
        return f" Did you mean `{namesakes[0]}`?"
    return suggestion(key, DECLARED) or " docs/settings.md lists them all."


def _unmet_demand(declared: Declared, value: Any) -> str:
    rule, kind = declared.rule, declared.kind
    if rule.choices:
        return "" if value in rule.choices else " or ".join(f'"{choice}"' for choice in rule.choices)
    if kind in (int, float):
        if type(value) in (int, kind) and rule.least <= value <= rule.most:
            return ""
        number = f"a {'whole ' if kind is int else ''}number from {rule.least} to {rule.most}"
        return f'{number} or "{OFF}"' if declared.can_be_off else number
    if kind is list:
        return "" if type(value) is list and all(type(item) is str for item in value) else "a list of names"
    if kind is dict:
        return "" if type(value) is dict and _fits_json(value) else "a table with no date, nan or inf in it"
    if kind is bool:
        return "" if type(value) is bool else "true or false"
    return "" if type(value) is str and "\0" not in value else "text in quotes"


def _fits_json(value: Any) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return False
