"""Converted files by their bytes, in the user's cache folder. Losing it costs only time."""

import contextlib
import gzip
import hashlib
import json
import os
import zlib
from functools import cache
from importlib import metadata
from pathlib import Path

from ragsnap.engine.cache_folder import cache_folder
from ragsnap.engine.documents.converted import Converted
from ragsnap.suite import tables

_LIBRARIES = ["docutils", "lxml", "mammoth", "openpyxl", "pypdfium2", "python-pptx", "webencodings", "xlrd"]
_LIBRARIES += ["charset-normalizer", "jieba", "markdown-it-py", "pystemmer", "pyyaml", "regex"]


@cache
def converter_identity() -> bytes:
    """The readers' code and their libraries' versions, so that no upgrade meets an old conversion or chunk."""
    digest = hashlib.sha256()
    for path in sorted([*Path(__file__).parent.rglob("*.py"), *Path(tables.__file__).parent.glob("*.py")]):
        digest.update(path.read_bytes())
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            digest.update(metadata.version(name).encode())
    return digest.digest()


class CacheEntry:
    def __init__(self, data: bytes, kind: str, encoding: str) -> None:
        digest = hashlib.sha256(converter_identity() + f"{kind}\n{encoding}\n".encode())
        digest.update(data)
        self._path = cache_folder() / "documents" / f"{digest.hexdigest()}.json.gz"

    def get(self) -> Converted | None:
        """The checksum of gzip gives away a damaged entry."""
        try:
            found = Converted(*json.loads(gzip.decompress(self._path.read_bytes())))
        except (OSError, EOFError, ValueError, TypeError, zlib.error):
            return None
        return found._replace(pages=tuple(found.pages), warnings=tuple(found.warnings))

    def put(self, converted: Converted) -> None:
        unfinished = self._path.with_suffix(f".{os.getpid()}")
        # The vector cache warns of a folder that cannot be written.
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(gzip.compress(json.dumps(converted).encode(), compresslevel=1))
            unfinished.replace(self._path)
