"""The user's cache folder: what a model gave for each text, and notes on its files. Losing it costs only time."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ragsnap.base.text import counted
from ragsnap.engine.cache_folder import cache_folder
from ragsnap.engine.progress import warn

Numbers = NDArray[Any]
# So many results are lost, at most, when the process is killed.
_SAVE_EVERY = 64
_BROKEN_FILE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Cache:
    """One SQLite file for each model. Every row has a checksum, and a row that fails it counts as absent."""

    def __init__(self, noun: Literal["vector", "score"], model_identity: str) -> None:
        self._noun, self._table = noun, f"{noun}s"
        self._number_type = "<f4" if noun == "vector" else "<f8"
        self._path = cache_folder() / f"{self._table}-{_key(model_identity).hex()[:32]}.sqlite"
        self._database: sqlite3.Connection | None = None
        self._damaged: set[bytes] = set()
        self._was_replaced = False
        self._open()

    def get(self, texts: Iterable[str]) -> dict[str, Numbers]:
        found: dict[str, Numbers] = {}
        if not self._database:
            return found
        select = f"SELECT CAST({self._noun} AS BLOB), CAST(checksum AS INTEGER) FROM {self._table} JOIN checksums"
        try:
            for text in texts:
                key = _key(text)
                for stored, checksum in self._database.execute(f"{select} USING (text) WHERE text = ?", (key,)):
                    if checksum == _checksum(key, stored):
                        found[text] = np.frombuffer(stored, self._number_type)
                    else:
                        self._damaged.add(key)
        except sqlite3.Error as error:
            self._recover(error)
        return found

    def _put(self, values: Mapping[str, Numbers]) -> None:
        if not self._database or not values:
            return
        rows = [(_key(text), value.astype(self._number_type).tobytes()) for text, value in values.items()]
        checksums = [(key, _checksum(key, stored)) for key, stored in rows]
        try:
            with self._database:
                self._database.executemany(f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?)", rows)
                self._database.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", checksums)
        except sqlite3.Error as error:
            self._recover(error)

    def keep(self, results: Iterable[tuple[str, Numbers]]) -> dict[str, Numbers]:
        """Stores results as they come, so that those before a failure are not lost."""
        kept: dict[str, Numbers] = {}
        unsaved: dict[str, Numbers] = {}
        try:
            for text, value in results:
                kept[text] = unsaved[text] = value
                if len(unsaved) >= _SAVE_EVERY:
                    self._put(unsaved)
                    unsaved = {}
        finally:
            self._put(unsaved)
        return kept

    def close(self) -> None:
        if self._damaged:
            failed = counted(len(self._damaged), f"cached {self._noun}")
            warn(f"{self._path}: {failed} failed the check for damage, so the model was asked again.")
            self._damaged.clear()
        self._disconnect()

    def _open(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = database = sqlite3.connect(self._path, timeout=60)
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute(
                f"CREATE TABLE IF NOT EXISTS {self._table} (text BLOB PRIMARY KEY, {self._noun} BLOB NOT NULL)"
            )
            database.execute("CREATE TABLE IF NOT EXISTS checksums (text BLOB PRIMARY KEY, checksum) WITHOUT ROWID")
        except (OSError, sqlite3.Error) as error:
            self._recover(error)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _recover(self, error: Exception) -> None:
        self._disconnect()
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _BROKEN_FILE and not self._was_replaced:
            self._was_replaced = True
            with suppress(OSError):
                self._path.unlink(missing_ok=True)
                warn(f"{self._path}: the {self._noun} cache was damaged ({error}), so it starts again empty.")
                self._open()
                return
        warn(f"{self._path}: the {self._noun} cache cannot be used ({error}). Delete it, or set RAGSNAP_CACHE_DIR.")


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _checksum(key: bytes, stored: bytes) -> int:
    """It covers the key too, so that one text's result cannot pass for another's."""
    return zlib.crc32(key + stored)


def read_note(topic: str, subject: str) -> Any:
    """None for a note that is absent or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(_note_path(topic, subject).read_bytes())
    return None


def write_note(topic: str, subject: str, value: Any) -> None:
    path = _note_path(topic, subject)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value), "ascii")


def _note_path(topic: str, subject: str) -> Path:
    return cache_folder() / topic / _key(subject).hex()[:32]
