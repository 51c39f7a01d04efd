"""Says which values differ between two versions of a JSON or TOML file, and never shows a likely secret."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from ragsnap.base.jsonio import inline
from ragsnap.base.secrets import is_credential_name, redact
from ragsnap.base.text import listed, shorten

# The way down to a value.
Entry = tuple[str, ...]
WITH_VALUES = (".json", ".toml")
_MOST_VALUES = 3
_OF_SECRETS = re.compile(r"(?i)secret|passw|passphrase|credential|headers$|(keys?|token|salt|pin|env)$")
# Words and short numbers. A key, a token or an address looks otherwise.
_PLAIN_TEXT = re.compile(r"(?:(?:[A-Z]?[a-z]{1,15}[A-Z]{0,3}|[A-Z]{1,6}|[A-Za-z]{0,2}\d{1,4})(?:[ ./_-]|\Z)){0,8}")


def value_changes(name: str, before: bytes, after: bytes) -> str:
    """As in `topK: 8 -> 3`. It is empty for a file of another kind, and for one that cannot be read."""
    if not name.lower().endswith(WITH_VALUES):
        return ""
    parse = json.loads if name.lower().endswith(".json") else tomllib.loads
    try:
        old, new = (parse(data.decode("utf-8-sig")) for data in (before, after))
        changes = [_change_text(*change) for change in changed_entries(old, new) if change[0]]
    except (ValueError, RecursionError):
        return ""
    return listed(list(dict.fromkeys(changes)), _MOST_VALUES)


def changed_entries(old: Any, new: Any, above: Entry = ()) -> Iterator[tuple[Entry, Any, Any]]:
    """Each with its two values. None stands for one that is not there."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from changed_entries(old.get(name), new.get(name), (*above, name))
    elif old != new:
        yield above, old, new


def move_text(before: Any, after: Any) -> str:
    texts = ("unset" if each in (None, "") else shorten(redact(inline(each)), 60) for each in (before, after))
    return " -> ".join(texts)


def _change_text(entry: Entry, before: Any, after: Any) -> str:
    """Reports are published, so a value is shown only where it can hardly be a secret. The names below one may be."""
    secret = [at for at, name in enumerate(entry, 1) if is_credential_name(name) or _OF_SECRETS.search(name)]
    name = shorten(redact(".".join(entry[: min(secret, default=len(entry))])), 80)
    if secret or not (_is_plain(before) and _is_plain(after)):
        return f"{name} changed"
    return f"{name}: {move_text(before, after)}"


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return _PLAIN_TEXT.fullmatch(value) is not None
    return value is None or isinstance(value, int | float)
