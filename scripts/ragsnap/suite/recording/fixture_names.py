"""File names for case ids that are safe on Linux, macOS and Windows, and never collide."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_LONGEST = 180
_PLAIN = re.compile(rf"[A-Za-z0-9_-](?:[A-Za-z0-9_.-]{{0,{_LONGEST - 2}}}[A-Za-z0-9_-])?")
_DEVICE = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")


def fixture_names(case_ids: Sequence[str]) -> list[str]:
    """One name for each id. Ids that differ only in letter case get their capitals escaped."""
    stems = [_stem(case_id) for case_id in case_ids]
    folded = [stem.lower() for stem in stems]
    if len(set(folded)) < len(folded):
        uses = Counter(folded)
        stems = [
            _escape(case_id, capitals=True) if uses[fold] > 1 else stem
            for case_id, stem, fold in zip(case_ids, stems, folded, strict=True)
        ]
    return [stem + ".json" for stem in stems]


def _stem(case_id: str) -> str:
    return case_id if _PLAIN.fullmatch(case_id) and not _DEVICE.match(case_id) else _escape(case_id, capitals=False)


def _escape(case_id: str, capitals: bool) -> str:
    parts = [char if _is_safe(char) and not (capitals and char.isupper()) else _percent(char) for char in case_id]
    if case_id[0] == "." or _DEVICE.match(case_id):
        parts[0] = _percent(case_id[0])
    if case_id[-1] == ".":
        parts[-1] = _percent(".")
    stem = "".join(parts)
    if len(stem.encode()) <= _LONGEST:
        return stem
    import hashlib

    digest = hashlib.sha256(case_id.encode(errors="surrogatepass")).hexdigest()[:32]
    return f"{stem.encode()[:100].decode(errors='ignore')}~{digest}"


def _is_safe(char: str) -> bool:
    if char.isascii():
        return char.isalnum() or char in "_.-"
    # Chinese stays readable: it has no letter case, and no second spelling for macOS to choose.
    return char.isalnum() and char.lower() == char.upper() and unicodedata.is_normalized("NFD", char)


def _percent(char: str) -> str:
    return "".join(f"%{byte:02X}" for byte in char.encode(errors="surrogatepass"))
