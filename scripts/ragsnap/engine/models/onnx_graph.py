"""What an ONNX file takes, gives and depends on, read without loading its weights.

The file is a protobuf message, and the numbers here are those of its fields in onnx.proto.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.engine.models.declarations import stays_within

Span = tuple[int, int]
_GRAPH, _OUTPUT, _NAME, _TYPE, _TENSOR_TYPE, _SHAPE, _DIMENSION = 7, 12, 1, 2, 1, 2, 1
_EXTERNAL_DATA, _KEY, _VALUE = 13, 1, 2
# For each kind of message, the fields that lead on to a tensor.
_TOWARD_TENSORS = {
    "model": {_GRAPH: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse tensor", 23: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
}
_VARINT, _WITH_LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Graph(NamedTuple):
    # The number of axes of each output, in the graph's order, or 0 where it is not stated.
    outputs: dict[str, int]
    # Relative to the graph's folder.
    external_files: list[str]


def read_graph(path: Path) -> Graph:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:23] == b"version https://git-lfs":
                raise InputError(f"{shown(path)} is a git LFS pointer, and not the model. Run `git lfs pull`.")
            whole = (0, len(data))
            outputs = dict(_output(data, span) for span in _at(data, whole, _GRAPH, _OUTPUT))
            external = sorted(set(_locations(data, whole, "model")))
        if not outputs:
            raise ValueError("it has no output")
    except (OSError, ValueError, IndexError, RecursionError) as error:
        raise InputError(f"{shown(path)}: not an ONNX model ({error}). Fetch the model again.") from None
    for name in external:
        if not stays_within(name):
            raise InputError(f"{shown(path)} names the file {name}, which is outside its folder. Export it again.")
    return Graph(outputs, external)


def _output(data: mmap.mmap, span: Span) -> tuple[str, int]:
    return _text(data, span, _NAME), len(_at(data, span, _TYPE, _TENSOR_TYPE, _SHAPE, _DIMENSION))


def _locations(data: mmap.mmap, span: Span, kind: str) -> Iterator[str]:
    if kind == "tensor":
        entries = _at(data, span, _EXTERNAL_DATA)
        yield from (_text(data, entry, _VALUE) for entry in entries if _text(data, entry, _KEY) == "location")
        return
    for number, inner in _fields(data, span):
        if inner_kind := _TOWARD_TENSORS[kind].get(number):
            yield from _locations(data, inner, inner_kind)


def _text(data: mmap.mmap, span: Span, number: int) -> str:
    return "".join(data[start:end].decode() for start, end in _at(data, span, number))


def _at(data: mmap.mmap, span: Span, *numbers: int) -> list[Span]:
    """The messages that a path of field numbers leads to."""
    spans = [span]
    for wanted in numbers:
        spans = [inner for outer in spans for number, inner in _fields(data, outer) if number == wanted]
    return spans


def _fields(data: mmap.mmap, span: Span) -> Iterator[tuple[int, Span]]:
    """The fields of a message that hold text, bytes or another message."""
    at, end = span
    while at < end:
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, at = _varint(data, at)
        elif wire_type in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
        elif wire_type == _WITH_LENGTH:
            length, start = _varint(data, at)
            at = start + length
            if at > end:
                raise ValueError("it is cut short")
            yield number, (start, at)
        else:
            raise ValueError("it has another format")


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise ValueError("it has another format")
