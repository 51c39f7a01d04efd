"""Lists, grades and flags as they are typed into a cell or stored under a key."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.base.text import composed, normalize, quoted
from ragsnap.suite.tables.source import Source

_YES, _NO = {"yes", "y", "true", "relevant"}, {"no", "n", "false", "irrelevant", "not relevant"}
_QUOTES = "'\"‘’“”"
_PYTHON_STRING = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_COLOUR_OR_PADDING = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f]")
_NUMBER = re.compile(r"(?i)[+-]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?0*\d)?")


class _NotANumber(str):
    """Empty text that can be told from any other."""


# pandas writes a blank as NaN.
NAN = _NotANumber()
# A number stays as it was spelled, since it may be an id.
NUMBERS_AS_TEXT = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    parse_constant=lambda name: NAN if name == "NaN" else name,
    object_pairs_hook=jsonio.EDITED.object_pairs_hook,
)


def number_of(text: str) -> float | None:
    """Reads 3, 3.0, 3,0 and 3E+00."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_yes(value: Any) -> bool:
    return normalize(str(value)) in _YES | {"1"}


def is_no(value: Any) -> bool:
    return normalize(str(value)) in _NO | {"0"}


def text_of(value: Any, source: Source, place: str) -> str:
    if isinstance(value, dict | list | tuple):
        written = quoted(json.dumps(value, default=str), 60)
        raise source.error(place, f"text is needed, not {written}. Name another column or key.")
    return "" if value is None else str(value).strip()


def grade_of(value: Any, source: Source, place: str) -> int | None:
    """None for a blank, which means unjudged."""
    text = normalize(text_of(value, source, place))
    if not text:
        return None
    if text in _YES | _NO:
        return int(text in _YES)
    number = number_of(text)
    if number is None:
        raise source.error(
            place, f"the grade {quoted(text, 40)} is not a number. Write 0, 1, 2 ..., or leave it blank."
        )
    if not number.is_integer() and not source.round_grades:
        raise source.error(place, f"the grade {text} is not a whole number. Change it, or pass --round-grades.")
    return math.floor(number + 0.5)


def items_of(value: Any, separators: str, source: Source, place: str) -> list[Any] | dict[str, Any]:
    """A list, a list literal of JSON or Python, or text to split at any of `separators`."""
    if isinstance(value, list | dict):
        return value
    text = "" if value is None else str(value).strip()
    if (items := literal(text)) is not None:
        return items
    if re.match(rf"[\[{{]\s*[{_QUOTES}]", text):
        raise source.error(
            place, f"{quoted(text, 60)} starts like a list, and is not one. Check its quotes and commas."
        )
    parts = re.split(f"[{re.escape(separators)}]", text) if separators else [text]
    return [part.strip() for part in parts if part.strip()]


def literal(text: str) -> list[Any] | dict[str, Any] | None:
    """The list or object that a cell spells in JSON or Python, if it does."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    with suppress(InputError):
        parsed: list[Any] | dict[str, Any] = jsonio.parse(text, "cell", NUMBERS_AS_TEXT)
        return parsed
    if not re.search(f"[{_QUOTES}]", text):
        # [007, 1e3]: Python would read numbers. A lone [WARN] is more likely text than a list.
        return [part.strip() for part in text[1:-1].split(",") if part.strip()] if "," in text else None
    # NumPy prints a list with no commas, and Python would join such strings into one.
    if re.fullmatch(r"\[[\s,]*\]", re.sub(_PYTHON_STRING, "", text)):
        text = f"[{', '.join(re.findall(_PYTHON_STRING, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return _with_text_keys(value) if isinstance(value, list | dict) else None


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    return type(value)(map(_with_text_keys, value)) if isinstance(value, list | tuple) else value


def tidy_query(query: str) -> str:
    # These come from macOS, web pages and loggers, and nobody who types the query would see a difference.
    return _COLOUR_OR_PADDING.sub("", composed(query)).replace("\u00a0", " ")
