"""The list in a model service's reply, which has one row for each text that was sent."""

import json
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.text import counted
from ragsnap.engine.net.http import JsonService, excerpt

Row = dict[str, Any]


def rows_in(service: JsonService, reply: Any, key: str, count: int, noun: str) -> list[Row]:
    rows = reply.get(key) if isinstance(reply, dict) and not reply.get("error") else None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise bad_reply(service, f"no {noun}s in `{key}`: {excerpt(json.dumps(reply).encode())}")
    if len(rows) != count:
        raise bad_reply(service, f"{counted(len(rows), noun)} for {counted(count, 'text')}")
    return rows


def by_index(service: JsonService, rows: list[Row]) -> list[Row]:
    """The rows in the order of their texts. Servers built on protobuf leave out an index of 0."""
    places = [row.get("index") or 0 for row in rows]
    if any(type(place) is not int for place in places) or sorted(places) != list(range(len(rows))):
        raise bad_reply(service, "indexes that do not give each text one result")
    by_place = dict(zip(places, rows, strict=True))
    return [by_place[place] for place in range(len(rows))]


def bad_reply(service: JsonService, what: str) -> InputError:
    return InputError(f"{service.name} answered with {what}. None of it was stored. Check the service.")
