"""Text whose encoding is neither UTF-8, marked nor declared. Offline commands never come here."""

from pathlib import Path

from ragsnap.base.files import decode, is_unclear

# With more to choose from, the library takes short Western tables for Big5 or Cyrillic.
_CANDIDATES = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode_guessing(data: bytes, path: Path | str, encoding: str, option: str) -> str:
    """`option` is how the user names the encoding."""
    if is_unclear(data, encoding):
        from charset_normalizer import from_bytes

        if guess := from_bytes(data, cp_isolation=_CANDIDATES).best():
            return str(guess)
    return decode(data, path, encoding, f"Save it as UTF-8, or name its encoding, such as gbk, with {option}.")
