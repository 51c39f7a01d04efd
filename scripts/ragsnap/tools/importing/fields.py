"""A record as fields with paths, such as inputs.question, and which field plays which role."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.text import printable, quoted
from ragsnap.suite.corpus.files import kind_of
from ragsnap.suite.tables import cells
from ragsnap.suite.tables.columns import Names, squeezed
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.names import Kind, label_kind, named, parent_and_name, query_fields
from ragsnap.tools.importing.private import looks_private

# Role -> the paths that have it. A record's value is at the first of them that it has.
Roles = dict[str, list[str]]
UNUSED = "Columns not used"
_JSON_START = re.compile(r"""\s*"?(?:\[\s*)*(?:\{\s*\\*["'}]|\[\s*\\*["'])""")
# These hold JSON of any type, so a plain text has quotes around it.
_JSON_FIELDS = ("input", "inputs", "request", "output", "outputs", "expected", "expectedoutput")
_NESTED_ROLES = ("tags", "scope", "found", "answerable", "unanswerable")
_NOT_ASKED = {
    "chat template": r"\A(?:<\|\w+\|>|(?:<s>)?\[INST\]|system:.*\n(?:human|user):)",
    "role for a model": r"\Ayou(?: are|'re) (?:an?|the) [^.:!]*+[.:!]\s+\S.{20}",
    "instruction": r"\b(?:following|provided|given) (?:pieces of )?(?:retrieved )?context\b[^.:\n]{0,200}[.:]?\s*[:\n]"
    r"|\A(?:answer the (?:following |user's )?question|use the following (?:pieces|context)|context information is)",
    "passages and a question": r"\A(?=.*\b(?:context|documents|passages)\s?[:>])(?=.*\b(?:question|query)\s?[:>])",
    "room for the reply": r"\n(?:a|answer|assistant|ai):\s*\Z",
    "a program's object": r"\A(?:\[?(?-i:[A-Z])\w+\(\w+=.*\)\]?|<.* object at 0x\w+>)\Z",
}
_PROMPT = re.compile("|".join(_NOT_ASKED.values()), re.IGNORECASE | re.DOTALL)
# In a log, anything longer is a prompt or a pasted document. A labelled query was read by a person.
_LONGEST_LOGGED = 2000


class Row(NamedTuple):
    source: Source
    place: str
    # The record's value, and its path, for each role that it has.
    values: dict[str, Any]
    paths: dict[str, str]

    def text(self, role: str) -> str:
        if role not in self.values:
            return ""
        return cells.text_of(self.values[role], self.source, self.place)

    def error(self, problem: str) -> InputError:
        return self.source.error(self.place, problem)

    def remark(self, what: str) -> None:
        self.source.remark(what, self.place)

    def tags(self) -> list[str]:
        tags = cells.items_of(self.values.get("tags", []), ",;|\n", self.source, self.place)
        if isinstance(tags, dict):
            return [f"{name}:{value}" for name, value in tags.items() if not name.startswith("mlflow.")]
        return list(filter(None, (cells.text_of(tag, self.source, self.place) for tag in tags)))


def names_labels(source: Source) -> bool:
    return any(source.columns.get(role, "none") != "none" for role in ("docs", "keywords", "grade"))


def flattened(source: Source, records: Records) -> Records:
    chosen = {squeezed(path): role for role, path in source.columns.items()}

    def fields(path: str, value: Any) -> Iterator[tuple[str, Any]]:
        value = _unwrapped(source, path, value)
        is_chosen = chosen.get(squeezed(path), "query") != "query"
        if isinstance(value, dict) and not is_chosen and not _is_one_value(path, value):
            for key, item in value.items():
                yield from fields(f"{path}.{key}", item)
            return
        if not isinstance(value, list | dict):
            yield path, value
            return
        if isinstance(value, list) and parent_and_name(path)[1] in ("args", "input", "inputs"):
            # The arguments of a call. Its only text is what it was asked.
            yield from (each for item in value if isinstance(item, dict) for each in fields(path, item))
            texts = [item for item in value if (isinstance(item, str) and not item.isdigit()) or last_question(item)]
            yield from fields(path, texts[0]) if len(texts) == 1 else [(path, value)]
        else:
            yield path, value
        for step, item in _steps_into(value) if chosen else ():
            if any(name.startswith(squeezed(f"{path}.{step}")) for name in chosen):
                yield from fields(f"{path}.{step}", item)

    def flat(record: dict[Any, Any]) -> dict[str, Any]:
        return dict(field for key, value in record.items() for field in fields(str(key), value))

    return [(place, flat(record)) for place, record in records]


def _unwrapped(source: Source, path: str, value: Any) -> Any:
    """JSON in a string, however often it was wrapped, and a chat's last question."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')):
        inner: Any = None
        is_json = _JSON_START.match(value)
        if value.startswith('"') and (is_json or parent_and_name(path)[1] in _JSON_FIELDS):
            with suppress(ValueError):
                inner = json.loads(value)
        elif is_json and squeezed(path) != "params":
            inner = cells.literal(value.replace("\u00a0", " ").strip())
            jsonio.check_nesting(inner, source.path)
        if inner is None:
            break
        value = inner
    if not isinstance(value, list | tuple):
        return value
    if value and all(isinstance(item, dict) and item.keys() == {"key", "value"} for item in value):
        # OpenTelemetry's attributes, whose values are such as {"stringValue": "disk full"}.
        typed = {item["key"]: item["value"] for item in value}
        return {key: next(iter(item.values()), "") if isinstance(item, dict) else item for key, item in typed.items()}
    return last_question(list(value)) or list(value)


def last_question(messages: Any) -> Any:
    """What the user said last, if this is a chat as OpenAI or LangChain write it."""
    for message in reversed(messages) if isinstance(messages, list) else ():
        if isinstance(message, list | tuple) and len(message) == 2 and message[0] in ("user", "human"):
            return message[1]
        if isinstance(message, dict) and message.get("role", message.get("type")) in ("user", "human"):
            body = message["data"] if isinstance(message.get("data"), dict) else message
            content = body.get("content", body.get("parts"))
            if isinstance(content, list):
                parts = (part.get("text", part.get("content")) for part in content if isinstance(part, dict))
                return " ".join(part for part in parts if isinstance(part, str))
            return content
    return None


def _is_one_value(path: str, value: dict[Any, Any]) -> bool:
    """A document, a grade for each of several, or a case's tags or params."""
    kind = label_kind(path)
    if squeezed(path) in ("tags", "params") or (kind and kind[0] not in (Kind.TRUTH, Kind.OUTPUT)):
        return True
    return bool(value) and all(kind_of(str(key)) for key in value)


def _steps_into(value: list[Any] | dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """A flag may name an item by its place, as in args.0, or a key of every item, as in sources.quote."""
    if isinstance(value, dict):
        yield from value.items()
        return
    yield from enumerate(value)
    items = [item for item in value if isinstance(item, dict)]
    for key in dict.fromkeys(key for item in items for key in item):
        yield key, [item.get(key) for item in items]


def paths_in(records: Records) -> list[str]:
    return list(dict.fromkeys(path for _, record in records for path in record))


def find_roles(source: Source, records: Records, names: Names) -> Roles:
    """By the flags, and then by the `names`."""
    free, roles = paths_in(records), {}
    for role, path in source.columns.items():
        roles[role] = [path] if path in free else named(free, [squeezed(path)])
        if records and not roles[role] and path != "none":
            raise refusal(source, records, f"--{role}-column names {quoted(path)}, which is no field", "Name one.")
    for role in names:
        free = [path for path in free if not any(path in taken for taken in roles.values())]
        if role not in roles:
            within = "" if role in _NESTED_ROLES else None
            roles[role] = query_fields(free) if role == "query" else named(free, names[role].split(), within)
    return roles


def by_role(source: Source, records: Records, roles: Roles) -> list[Row]:
    rows = []
    for place, record in records:
        paths = {role: path for role, each in roles.items() for path in reversed(each) if path in record}
        rows.append(Row(source, place, {role: record[path] for role, path in paths.items()}, paths))
    return rows


def rows_with_plain_queries(source: Source, records: Records, roles: Roles) -> list[Row]:
    """A query is text that a person could have asked. Whatever is left out is named."""
    advice = "Name the field of the queries with --query-column."
    if records and not roles["query"]:
        raise refusal(source, records, "no field has a name that is known for the query", advice)
    rows, plain = by_role(source, records, roles), []
    for row in rows:
        if _is_plain(row.values.get("query"), is_logged="docs" not in roles):
            plain.append(row)
        else:
            row.remark("Not imported, since the query is JSON or a model's prompt")
    if 2 * len(plain) < len(rows):
        problem = f"{quoted(roles['query'][0])} holds mostly JSON or a model's prompts, and not plain queries"
        raise refusal(source, records, problem, advice)
    used = {path for row in rows for path in row.paths.values()}
    filled = (path for _, record in records for path, value in record.items() if not cells.is_blank(value))
    for path in dict.fromkeys(filled):
        if path not in used:
            source.remark(UNUSED, path)
    return plain


def _is_plain(query: Any, is_logged: bool) -> bool:
    if not isinstance(query, str):
        return not isinstance(query, list | dict)
    return not ((is_logged and len(query) > _LONGEST_LOGGED) or _JSON_START.match(query) or _PROMPT.search(query))


def refusal(source: Source, records: Records, problem: str, advice: str) -> InputError:
    """Shows each field with a sample, so that the user can name the right one."""
    samples: dict[str, Any] = {}
    for _, record in records:
        samples |= {path: value for path, value in record.items() if not samples.get(path)}
    lines = [_sample(path, value) for path, value in samples.items()]
    return source.error("", f"{problem}, so nothing was written. {advice} Its fields are:\n{bullets(lines, 60)}")


def _sample(path: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    if looks_private(path):
        return "(looks private)"
    return f"{printable(path)}: {'(looks private)' if looks_private(text[:1000]) else quoted(text, 70)}"
