"""Strict JSON in, JSON that diffs well out."""

import json
import re
from pathlib import Path
from typing import Any, NoReturn

from ragsnap.base import limits
from ragsnap.base.conflicts import refuse_conflict
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text, shown

SCHEMA_VERSION = 1


class NewerFormatError(InputError):
    """A file from a later release, which this one must neither read nor replace."""


class _SlipError(Exception):
    """A fault that the decoder's hooks see, with a pattern that finds its place."""

    def __init__(self, problem: str, pattern: str) -> None:
        self.problem, self.pattern = problem, pattern


def _refuse_constant(name: str) -> NoReturn:
    raise _SlipError(f"{name} is not a JSON number", rf"(?<=[:,\[])\s*{name}")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                # Each earlier value must be spelled as in the file, so the search may come up empty.
                pattern = rf"{re.escape(inline(key))}\s*:\s*{re.escape(inline(value))}"
                raise _SlipError(f"the key {inline(key)} stands twice in one object, with different values", pattern)
    return merged


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
# For files that people edit: a repeated key is refused, not overwritten.
EDITED = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_refuse_repeats)
inline = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


def parse(text: str, source: Path | str, decoder: json.JSONDecoder = _DECODER, first_line: int = 1) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        refuse_conflict(text, source, first_line)
        position = error.pos
        if "trailing comma" in error.msg:  # Python 3.13 points at the comma, and earlier ones at the bracket.
            position = len(text) - len(text[position + 1 :].lstrip())
        problem = _describe(text, position, error.msg)
    except _SlipError as slip:
        found = re.search(slip.pattern, text)
        problem, position = slip.problem, found.start() if found else -1
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError:
        problem, position = "a number has thousands of digits", -1
    place = ""
    if position >= 0:
        line = text.count("\n", 0, position) + first_line
        column = position - text.rfind("\n", 0, position)
        place = f", line {line}, column {column}"
    raise InputError(f"{shown(source)}{place}: not valid JSON: {problem}. Mend it there.")


def _describe(text: str, position: int, message: str) -> str:
    rest = text[position:].lstrip()
    if not text.strip():
        return "it is empty"
    if rest.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "a merge conflict is unresolved"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest.startswith(("]", "}")) and text[:position].rstrip().endswith(","):
        return "a comma stands before the closing bracket"
    return message[0].lower() + message[1:].removesuffix(" at").removesuffix(" starting")


def check_nesting(value: Any, source: Path | str) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(source)


def _too_deep(source: Path | str) -> InputError:
    return InputError(f"{shown(source)}: nested deeper than the limit of {limits.NESTING} levels. Flatten it.")


def check_version(document: Any, source: Path | str) -> None:
    version = document.get("schemaVersion") if type(document) is dict else None
    if isinstance(version, int | float) and version > SCHEMA_VERSION:
        raise NewerFormatError(
            f"{shown(source)}: has schemaVersion {version}, and this ragsnap reads up to {SCHEMA_VERSION}. "
            "Upgrade ragsnap."
        )


def read_versioned(path: Path, decoder: json.JSONDecoder = _DECODER) -> Any:
    document = parse(read_text(path, limits.TABLE_BYTES), path, decoder)
    check_version(document, path)
    return document


def digest(value: Any) -> str:
    """The same for equal values, in whatever order their keys stand."""
    import hashlib

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def layout(value: Any, levels: int = limits.NESTING, levels_under: dict[str, int] | None = None) -> str:
    """JSON with one entry to a line for the first `levels` levels, and the rest inline.

    `levels_under` sets another number for what lies under some top-level keys.
    """
    return _layout(value, levels, "", levels_under or {}) + "\n"


def _layout(value: Any, levels: int, indent: str, special: dict[str, int]) -> str:
    if not levels or not value or not isinstance(value, dict | list):
        return inline(value)
    inner = indent + "  "
    if isinstance(value, dict):
        entries = [f"{inline(k)}: {_layout(item, special.get(k, levels) - 1, inner, {})}" for k, item in value.items()]
    else:
        entries = [_layout(item, levels - 1, inner, {}) for item in value] if levels > 1 else list(map(inline, value))
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(entries) + f"\n{indent}{closing}"
