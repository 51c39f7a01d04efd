"""Reading users' files, whatever saved them."""

import codecs
import io
import os
from collections.abc import Iterator
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.base.limits import MEBIBYTE

_BINARY = getattr(os, "O_BINARY", 0)
_SAVE_AS_UTF8 = "Save it as UTF-8."
LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class LfsPointerError(InputError):
    """A file whose content git has not fetched."""


def shown(path: Path | str) -> str:
    """A path as the user would type it from the current folder."""
    try:
        return Path(path).absolute().relative_to(Path.cwd()).as_posix()
    except ValueError:
        return str(path)


def checkout_of(folder: Path) -> Path | None:
    """The nearest folder that has a .git, found without starting git."""
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def read_bytes(path: Path | str, limit: int) -> bytes:
    # Plain descriptors: this runs once for each fixture, and costs half of what open() does.
    try:
        descriptor = os.open(path, os.O_RDONLY | _BINARY)
        try:
            size = os.fstat(descriptor).st_size
            data = b""
            while size <= limit and len(data) <= limit and (more := os.read(descriptor, size or MEBIBYTE)):
                data += more
                if len(data) == size:
                    break
        finally:
            os.close(descriptor)
    except OSError as error:
        raise _unreadable(path, error) from None
    if max(size, len(data)) > limit:
        raise InputError(f"{shown(path)}: larger than the limit of {limit // MEBIBYTE} MiB. Split it or trim it.")
    refuse_lfs_pointer(data, path)
    return data


def refuse_lfs_pointer(start: bytes, path: Path | str) -> None:
    if start.startswith(LFS_POINTER):
        raise LfsPointerError(f"{shown(path)}: a git LFS pointer, not the file itself. Run `git lfs pull`.")


def marked_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark, or the zero bytes of UTF-16, give away."""
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return None


def decode(data: bytes, path: Path | str, encoding: str = "", remedy: str = _SAVE_AS_UTF8) -> str:
    chosen = marked_encoding(data[:4]) or encoding or "utf-8"
    try:
        return data.decode(chosen)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{shown(path)}, line {line}: byte 0x{data[error.start]:02x} is not {chosen.upper()}. {remedy}"
        ) from None
    except LookupError:
        raise InputError(f"`{chosen}` is not an encoding. Try utf-8, windows-1252 or gbk.") from None


def is_unclear(data: bytes, encoding: str) -> bool:
    """Whether nothing says what encoding the bytes have: no `encoding`, no mark, and they are not UTF-8."""
    if encoding or data.isascii() or marked_encoding(data[:4]):
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    return False


def read_text(path: Path | str, limit: int) -> str:
    return decode(read_bytes(path, limit), path)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def stream_lines(path: Path, line_limit: int, encoding: str, option: str) -> Iterator[tuple[int, str]]:
    """The numbered, non-blank lines of a file of any size."""
    try:
        with path.open("rb") as raw:
            refuse_lfs_pointer(raw.peek(len(LFS_POINTER)), path)
            chosen = marked_encoding(raw.peek(4)[:4]) or encoding or "utf-8"
            number = 0
            with io.TextIOWrapper(raw, chosen) as lines:
                while line := lines.readline(line_limit + 1):
                    number += 1
                    if len(line) > line_limit:
                        raise InputError(
                            f"{shown(path)}, line {number}: longer than the limit of {line_limit // MEBIBYTE} MiB. "
                            "Split it."
                        )
                    # A mark in mid-file is left by joining files.
                    if line := line.lstrip("\ufeff").strip():
                        yield number, line
    except UnicodeError:
        raise InputError(
            f"{shown(path)}, after line {number}: not {chosen.upper()}. "
            f"Save it as UTF-8, or name its encoding with {option}."
        ) from None
    except LookupError:
        raise InputError(f"`{encoding}` is not an encoding. Check {option}.") from None
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path | str, error: OSError) -> InputError:
    return InputError(f"{shown(path)}: cannot be read ({error.strerror}). Check the path and its permissions.")
