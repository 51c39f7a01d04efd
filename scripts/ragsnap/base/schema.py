"""A JSON Schema validator for the few keywords that schemas/ uses. It refuses any other keyword.

A schema is compiled to one Python function, because eval runs it on every fixture. Only a value
that fails is walked again, keyword by keyword, to say where and why.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ragsnap.base.errors import suggestion
from ragsnap.base.text import listed, shorten

Schema = dict[str, Any]
Place = tuple[str | int, ...]

_ANNOTATIONS = {"$schema", "$defs", "title", "description"}
_TYPE_TESTS = {
    "object": "type({0}) is dict",
    "array": "type({0}) is list",
    "string": "type({0}) is str",
    "boolean": "type({0}) is bool",
    "null": "{0} is None",
    "number": "type({0}) is float or type({0}) is int",
    "integer": "type({0}) is int or type({0}) is float and {0}.is_integer()",
}
_TYPE_WORDS = {"object": "an object", "array": "a list", "string": "text", "boolean": "true or false"}
_TYPE_WORDS |= {"null": "null", "number": "a number", "integer": "a whole number"}
_DATE_TIME = re.compile(
    r"(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])[Tt](?:[01]\d|2[0-3]):[0-5]\d:(?:[0-5]\d|60)(?:\.\d+)?"
    r"(?:[Zz]|[+-](?:[01]\d|2[0-3]):[0-5]\d)",
    re.ASCII,
)


@lru_cache(maxsize=1024)  # The fixtures of one snapshot share a few times.
def is_date_time(text: str) -> bool:
    """RFC 3339, with any number of digits after the second."""
    found = _DATE_TIME.fullmatch(text)
    if not found or found[3] <= "28":
        return bool(found)
    year, month, day = map(int, found.groups())
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return day <= (31, 28 + leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)[month - 1]


def packaged(name: str) -> Path:
    """A data folder: inside the package in a wheel, at the root in a checkout."""
    package = Path(__file__).resolve().parent.parent
    if (package / "schemas").is_dir():
        return package / name
    return package.parent.parent / ("" if name == "example" else name)


@cache
def load_schema(name: str) -> Schema:
    schema: Schema = json.loads((packaged("schemas") / f"{name}.schema.json").read_bytes())
    return schema


@cache
def validator(name: str, definition: str = "") -> "Validator":
    root = load_schema(name)
    return Validator(root["$defs"][definition] if definition else root, root)


class Validator:
    def __init__(self, schema: Schema, root: Schema | None = None) -> None:
        self._schema, self._root = schema, root or schema
        self._compiled: dict[tuple[int, str], Callable[[Any], bool]] = {}
        self.accepts = self._compile(schema)

    def problems(self, value: Any) -> Iterator[tuple[Place, str]]:
        if not self.accepts(value):
            yield from self._explain(self._schema, value, ())

    def first_problem(self, value: Any) -> str:
        return next((f"{spell(place)}: {problem}" for place, problem in self.problems(value)), "")

    def _resolve(self, reference: str) -> Schema:
        schema: Schema = self._root if reference == "#" else self._root["$defs"][reference.removeprefix("#/$defs/")]
        return schema

    def _compile(self, schema: Schema, only: str = "") -> Callable[[Any], bool]:
        key = (id(schema), only)
        if key not in self._compiled:
            names: dict[str, Any] = {"is_date_time": is_date_time}
            lines = self._statements({only: schema[only]} if only else schema, 0, names)
            exec("\n".join(["def accepts(v0):", *_indented(lines), " return True"]), names)
            self._compiled[key] = names["accepts"]
        return self._compiled[key]

    def _compiled_on_use(self, schema: Schema, names: dict[str, Any]) -> str:
        """Compiling is most of a small suite's run, and most definitions describe keys that a file does not have."""
        name = f"c{len(names)}"

        def first_use(value: Any) -> bool:
            names[name] = accepts = self._compile(schema)
            return accepts(value)

        names[name] = first_use
        return name

    def _statements(self, schema: Schema, depth: int, names: dict[str, Any]) -> list[str]:
        """Python statements that return False when the variable `v<depth>` breaks the schema."""
        value, child = f"v{depth}", f"v{depth + 1}"

        def constant(held: Any) -> str:
            names[f"c{len(names)}"] = held
            return f"c{len(names) - 1}"

        def demand(test: str) -> list[str]:
            return [f"if not ({test}): return False"]

        def inside(header: str, inner: Schema, first: str = "") -> list[str]:
            body = self._statements(inner, depth + 1, names)
            return [header, *_indented([first, *body] if first else body)] if body else []

        lines: list[str] = []
        by_type: dict[str, list[str]] = {"object": [], "array": [], "string": [], "number": []}
        for keyword, rule in schema.items():
            match keyword:
                case "$ref":
                    lines += demand(f"{self._compiled_on_use(self._resolve(rule), names)}({value})")
                case "type":
                    lines[:0] = demand(" or ".join(_TYPE_TESTS[kind].format(value) for kind in _as_list(rule)))
                case "enum" if all(type(option) is str for option in rule):
                    lines += demand(f"{value} in {tuple(rule)!r}")
                case "minimum" | "maximum":
                    by_type["number"] += demand(f"{value} {'>=' if keyword == 'minimum' else '<='} {rule!r}")
                case "minLength":
                    by_type["string"] += demand(f"len({value}) >= {rule!r}")
                case "pattern":
                    by_type["string"] += demand(f"{constant(re.compile(rule).search)}({value})")
                case "format" if rule == "date-time":
                    by_type["string"] += demand(f"is_date_time({value})")
                case "items":
                    by_type["array"] += inside(f"for {child} in {value}:", rule)
                case "required":
                    by_type["object"] += demand(" and ".join(f"{key!r} in {value}" for key in rule))
                case "properties":
                    for key, inner in rule.items():
                        by_type["object"] += inside(f"if {key!r} in {value}:", inner, f"{child} = {value}[{key!r}]")
                case "propertyNames":
                    by_type["object"] += inside(f"for {child} in {value}:", rule)
                case "additionalProperties" if rule is False:
                    by_type["object"] += demand(f"{constant(frozenset(schema['properties']))}.issuperset({value})")
                case "additionalProperties" if "properties" not in schema:
                    by_type["object"] += inside(f"for {child} in {value}.values():", rule)
                case _ if keyword not in _ANNOTATIONS:
                    raise NotImplementedError(f"the offline validator does not implement this use of {keyword}")
        for kind, body in by_type.items():
            if body and schema.get("type") == kind:
                lines += body
            elif body:
                lines += [f"if {_TYPE_TESTS[kind].format(value)}:", *_indented(body)]
        return lines

    def _explain(self, schema: Schema, value: Any, place: Place) -> Iterator[tuple[Place, str]]:
        if self._compile(schema)(value):
            return
        for keyword, rule in schema.items():
            if keyword == "$ref":
                yield from self._explain(self._resolve(rule), value, place)
            elif keyword == "additionalProperties" and rule is False:
                known = schema["properties"]
                for key in (key for key in value if key not in known) if type(value) is dict else ():
                    yield place, f"unknown key `{key}`.{suggestion(key, known) or ' Known: ' + listed(list(known), 20)}"
            elif self._compile(schema, only=keyword)(value):
                continue
            elif keyword == "items":
                for index, item in enumerate(value):
                    yield from self._explain(rule, item, (*place, index))
            elif keyword in ("properties", "additionalProperties"):
                for key, item in value.items():
                    if keyword == "additionalProperties" or key in rule:
                        yield from self._explain(rule[key] if keyword == "properties" else rule, item, (*place, key))
            elif keyword == "required":
                yield from ((place, f"`{key}` is missing") for key in rule if key not in value)
            else:
                yield place, f"{_demand_in_words(keyword, rule)}, not {shorten(json.dumps(value), 60)}"


def _demand_in_words(keyword: str, rule: Any) -> str:
    match keyword:
        case "type":
            return "must be " + " or ".join(_TYPE_WORDS[kind] for kind in _as_list(rule))
        case "enum":
            return "must be " + " or ".join(map(json.dumps, rule))
        case "minimum" | "maximum":
            return f"must be at {'least' if keyword == 'minimum' else 'most'} {rule}"
        case "format":
            return "must be an RFC 3339 time such as 2026-01-31T09:30:00Z"
        case "propertyNames":
            return "must have no empty key"
    return "must have some text in it"


def spell(place: Place) -> str:
    """("cases", 3, "query") as cases[3].query."""
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return path.removeprefix(".") or "top level"


def _as_list(rule: str | list[str]) -> list[str]:
    return [rule] if isinstance(rule, str) else rule


def _indented(lines: list[str]) -> list[str]:
    return [" " + line for line in lines]
