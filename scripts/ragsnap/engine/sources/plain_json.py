"""Any Python value as JSON that is the same at each run."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Mapping, Set
from enum import Enum
from typing import Any

from ragsnap.base.limits import NESTING

# A fixture wraps the result, and may be only so deep itself.
_DEEPEST = NESTING - 4


class Unwritable(str):
    """Stands for a value that JSON cannot hold, by the name of its type."""


def plain(given: Any, convert: Callable[[Any, str], Any], key: str = "", within: tuple[Any, ...] = ()) -> Any:
    """`convert` sees each value first, with the key that it stands under."""
    if len(within) > _DEEPEST or any(given is holder for holder in within):
        return _unwritable(given)
    value, inside = convert(given, key), (*within, given)
    if isinstance(value, Enum):
        return plain(value.value, convert, key, inside)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {_key(name): plain(item, convert, _key(name), inside) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, convert, key, inside) for item in value]
    if isinstance(value, Set):
        return sorted((plain(item, convert, key, inside) for item in value), key=json.dumps)
    try:
        simpler = _simpler(value)
    except Exception:  # Such as a lazy object whose connection has closed.
        return _unwritable(value)
    return plain(simpler, convert, key, inside)


def _simpler(value: Any) -> Any:
    if isinstance(value, type | bytes | bytearray | Iterator):
        return _unwritable(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("tolist", "model_dump"):  # NumPy and Pydantic.
        if hasattr(value, method):
            return getattr(value, method)()
    # Dates, paths and ids say what they are. Other objects may show their address, which changes at each run.
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]) and " at 0x" not in str(value)
    return str(value) if has_text else _unwritable(value)


def _unwritable(value: Any) -> Unwritable:
    return Unwritable(f"<{type(value).__name__}>")


def _key(name: Any) -> str:
    if isinstance(name, str):
        return name
    simple = plain(name, lambda value, key: value)
    return simple if isinstance(simple, str) else json.dumps(simple)
