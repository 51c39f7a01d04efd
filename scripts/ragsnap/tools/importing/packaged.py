"""YAML and Parquet, read into what the same file would give as JSON."""

import math
from typing import Any

from ragsnap.base import jsonio, limits
from ragsnap.base.files import refuse_lfs_pointer
from ragsnap.base.text import quoted
from ragsnap.suite.tables.cells import NAN
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source

_TAG = "tag:yaml.org,2002:"


def parse_yaml(source: Source) -> Any:
    """Several documents in one file give a list."""
    import yaml

    try:
        # Not the C loader, which crashes on deep nesting. Composing builds no object, whatever a tag asks for.
        nodes = list(yaml.compose_all(source.text, yaml.SafeLoader))
        values = _Values(source, yaml.constructor.SafeConstructor(), most=100_000 + 10 * len(source.text))
        documents = [value for node in nodes if (value := values.of(node)) is not None]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise source.error(
            f"line {mark.line + 1}" if mark else "",
            f"not valid YAML ({getattr(error, 'problem', None) or error}). Check its indentation, "
            "and put a text that has a colon in quotes.",
        ) from None
    except RecursionError:
        raise source.error("", f"nested deeper than the limit of {limits.NESTING} levels. Flatten it.") from None
    jsonio.check_nesting(documents, source.path)
    return documents[0] if len(documents) == 1 else documents


class _Values:
    """A value stays text, so the id 007 and the query `no` are what they seem. Only `params` keeps its types."""

    def __init__(self, source: Source, constructor: Any, most: int) -> None:
        self._source, self._constructor, self._left = source, constructor, most

    def of(self, node: Any, is_typed: bool = False) -> Any:
        self._left -= 1
        if self._left < 0:
            raise self._source.error("", "its aliases repeat far more than the file holds. Write them out.")
        if node.id == "sequence":
            return [self.of(item, is_typed) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node, is_typed)
        kind = node.tag.removeprefix(_TAG)
        if is_typed and kind in ("int", "float", "bool"):
            return self._constructor.construct_object(node)
        return None if kind == "null" else node.value

    def _mapping(self, node: Any, is_typed: bool) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            place = f"line {key.start_mark.line + 1}"
            if key.id != "scalar":
                raise self._source.error(place, "a key must be text. Put a text that starts with { or [ in quotes.")
            value = self.of(item, is_typed or key.value == "params")
            if key.tag == f"{_TAG}merge":
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise self._source.error(place, "<< needs a mapping. Mend it there.")
                    inherited = parent | inherited
            elif own.setdefault(key.value, value) != value:
                raise self._source.error(place, f"the key {quoted(key.value)} stands twice. Is a dash missing?")
        return inherited | own


def read_parquet(source: Source) -> Records:
    with source.path.open("rb") as file:
        refuse_lfs_pointer(file.read(100), source.path)
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.ParquetFile(source.path).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise source.error("", f"not a Parquet file that can be read ({error}). Fetch or save it again.") from None
    return [(f"row {number}", _as_text(row)) for number, row in enumerate(rows, 1)]


def _as_text(value: Any) -> Any:
    """As JSON is imported: a number may be an id, and NaN is a blank."""
    if isinstance(value, dict):
        return {key: item if key == "params" else _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    if isinstance(value, float):
        return NAN if math.isnan(value) else str(value).removesuffix(".0")
    return value if value is None else str(value)
