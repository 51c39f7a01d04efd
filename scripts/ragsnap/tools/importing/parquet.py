"""Parquet, in which the Hugging Face hub keeps its data sets."""

from typing import Any

from ragsnap.base.files import refuse_lfs_pointer
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing.packages import load_package


def is_parquet(source: Source) -> bool:
    return source.path.suffix.lower() == ".parquet"


def read_parquet(source: Source) -> Records:
    with source.path.open("rb") as file:
        refuse_lfs_pointer(file.read(100), source.path)
        file.seek(0)
        arrow = load_package("pyarrow", "pyarrow", "Parquet", source)
        parquet = load_package("pyarrow.parquet", "pyarrow", "Parquet", source)
        try:
            rows = parquet.ParquetFile(file).read().to_pylist()
        except (arrow.ArrowException, OSError) as error:
            raise source.error("", f"not a Parquet file that can be read ({error}). Fetch or save it again.") from None
    return [(f"row {number}", _as_text(row)) for number, row in enumerate(rows, 1)]


def _as_text(value: Any) -> Any:
    """As JSON is imported: a number may be an id, and NaN is a blank."""
    if isinstance(value, dict):
        return {key: item if key == "params" else _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    if isinstance(value, float):
        return None if value != value else str(value).removesuffix(".0")
    return value if value is None else str(value)
