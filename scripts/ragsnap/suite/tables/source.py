"""A file on its way in: how to read it, and what to tell the user about it."""

import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ragsnap.base import limits
from ragsnap.base.encodings import decode_guessing
from ragsnap.base.errors import InputError
from ragsnap.base.files import is_unclear, read_bytes, shown, unify_line_ends
from ragsnap.base.text import quoted
from ragsnap.suite.tables.workbooks import ARCHIVE, COMPOUND_FILE, Sheet, WorkbookError, read_sheets

# What is worth saying -> the places that it applies to.
Remarks = dict[str, list[str]]


@dataclass
class Source:
    path: Path
    encoding: str = ""
    delimiter: str = ""
    sheet: str = ""
    list_separator: str = ""
    round_grades: bool = False
    # Role -> the column or key that the user named for it.
    columns: dict[str, str] = field(default_factory=dict)
    # Whatever is left out or guessed is listed here.
    remarks: Remarks = field(default_factory=dict)

    def remark(self, what: str, place: str) -> None:
        places = self.remarks.setdefault(what, [])
        if place not in places[-1:]:
            places.append(place)

    def error(self, place: str, problem: str) -> InputError:
        return InputError(f"{shown(self.path)}, {place}: {problem}" if place else f"{shown(self.path)}: {problem}")

    @property
    def suffix(self) -> str:
        """That of log.jsonl.gz is .jsonl."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def is_workbook(self) -> bool:
        """Some programs export text under a workbook's suffix."""
        if self.suffix not in (".xlsx", ".xlsm", ".xls", ".ods"):
            return False
        with self.path.open("rb") as file:
            return file.read(4) in (ARCHIVE, COMPOUND_FILE)

    @cached_property
    def sheets(self) -> list[Sheet]:
        try:
            return read_sheets(read_bytes(self.path, limits.TABLE_BYTES))
        except WorkbookError as error:
            raise self.error("", f"{error}. Saved as CSV, it can be read.") from None

    @cached_property
    def text(self) -> str:
        data = read_bytes(self.path, limits.TABLE_BYTES)
        if data.startswith(b"\x1f\x8b"):
            data = self._unpacked(data)
        if data.startswith((ARCHIVE, COMPOUND_FILE, b"\x1f\x8b", b"%PDF", b"PAR1")):
            raise self.error("", "a packed or binary file. Save it as CSV, xlsx, JSON or plain text.")
        text = decode_guessing(data, self.path, self.encoding, "--encoding")
        if is_unclear(data, self.encoding):
            word = next((word for word in text.split() if not word.isascii()), "")
            self.remark("Not UTF-8, so read as Windows-1252 (if this looks wrong, use --encoding)", quoted(word, 20))
        return unify_line_ends(text).lstrip("\ufeff").rstrip("\x1a")

    def _unpacked(self, data: bytes) -> bytes:
        try:
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.TABLE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise self.error("", f"a gzip file that cannot be unpacked ({error}). Fetch or pack it again.") from None
        if len(unpacked) > limits.TABLE_BYTES:
            raise self.error("", f"unpacks to more than {limits.TABLE_BYTES // limits.MEBIBYTE} MiB. Trim it.")
        return unpacked


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    stripped = (line.lstrip("\ufeff").strip() for line in text.split("\n"))
    return ((number, line) for number, line in enumerate(stripped, 1) if line)
