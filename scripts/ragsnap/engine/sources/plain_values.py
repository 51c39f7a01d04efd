"""Turns any Python value into the plain types that JSON holds, in a way that is the same at each run."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Mapping, Set
from enum import Enum
from typing import Any

from ragsnap.base.limits import NESTING

# A fixture wraps the result, and may be only so deep itself.
_DEEPEST = NESTING - 4


class PlainWriter:
    def __init__(self, convert: Callable[[Any, str], Any]) -> None:
        """`convert` sees each value but a number first, with the key that it stands under."""
        self._convert = convert
        # What stands for each value that JSON cannot hold: the name of its type.
        self.unwritten: list[str] = []

    def plain(self, given: Any, key: str = "", within: tuple[int, ...] = ()) -> Any:
        # Nearly every value of a reply leaves here.
        if type(given) is str:
            return self._convert(given, key)
        if type(given) in (int, bool) or (type(given) is float and math.isfinite(given)):
            return given
        if len(within) > _DEEPEST or id(given) in within:
            return self._unwritable(given)
        value, inside = self._convert(given, key), (*within, id(given))
        if isinstance(value, (dict, Mapping)):
            named = zip(map(self._key, value), value.values(), strict=True)
            return {name: self.plain(item, name, inside) for name, item in named}
        if isinstance(value, (list, tuple)):
            return [self.plain(item, key, inside) for item in value]
        if isinstance(value, Enum):
            return self.plain(value.value, key, inside)
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if value is None or isinstance(value, str | int | float):
            return json.loads(json.dumps(value))  # It may be of a subclass, as NumPy's are.
        if isinstance(value, Set):
            return sorted((self.plain(item, key, inside) for item in value), key=json.dumps)
        try:
            simpler = self._simpler(value)
        except Exception:  # Such as a lazy object whose connection has closed.
            return self._unwritable(value)
        return self.plain(simpler, key, inside)

    def _simpler(self, value: Any) -> Any:
        if isinstance(value, type | bytes | bytearray | Iterator):
            return self._unwritable(value)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        for method in ("tolist", "model_dump"):  # NumPy and Pydantic.
            if hasattr(value, method):
                return getattr(value, method)()
        # Dates, paths and ids say what they are. Other objects may show their address, which changes at each run.
        has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]) and " at 0x" not in str(value)
        return str(value) if has_text else self._unwritable(value)

    def _unwritable(self, value: Any) -> str:
        self.unwritten.append(f"<{type(value).__name__}>")
        return self.unwritten[-1]

    def _key(self, name: Any) -> str:
        if type(name) is str:
            return name
        simple = PlainWriter(lambda value, key: value).plain(name)
        return simple if isinstance(simple, str) else json.dumps(simple)
