"""Digests of a model's files. A large file is read once, and then known by its size, times and inode."""

import contextlib
import hashlib
import os
import time
from pathlib import Path

from ragsnap.base.limits import MEBIBYTE

_MAIN_FILES = ("*.onnx*", "tokenizer.json", "sentence_bert_config.json")
_NO_PART_OF_A_MODEL = (".md", ".pyc", ".png", ".jpg", ".csv")
_TEXT_FILES = (".json", ".txt", ".jinja")
# A file's times are this coarse at worst, so a younger file could change again unseen.
_SETTLED_SECONDS = 2


def folder_digests(folder: Path, notes: Path) -> dict[str, str]:
    """As the lock holds them: of the main files, and of the others, which a graph or a list of modules may name."""
    main = {path for pattern in _MAIN_FILES for path in folder.rglob(pattern) if path.is_file()}
    main |= set(folder.glob("1_Pooling/config.json"))
    others = [path for path in model_files(folder) if path not in main]
    return {"files": files_digest(sorted(main, key=Path.as_posix), notes), "other-files": files_digest(others, notes)}


def model_files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += (Path(parent, name) for name in names if not name.startswith("."))
    kept = (path for path in found if path.suffix not in _NO_PART_OF_A_MODEL and path.is_file())
    return sorted(kept, key=Path.as_posix)


def files_digest(paths: list[Path], notes: Path) -> str:
    """The folder `notes` keeps the digests of large files."""
    digest = hashlib.sha256()
    for path in paths:
        if path.suffix in _TEXT_FILES:
            # git may check these out with either line end.
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
        else:
            digest.update(_binary_digest(path, notes))
    return f"sha256:{digest.hexdigest()}"


def _binary_digest(path: Path, notes: Path) -> bytes:
    status = path.stat()
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}".encode()
    note = notes / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]

    def sealed(digest: bytes) -> bytes:
        """A note that is damaged, or is about another state of the file, has another seal."""
        return digest + hashlib.sha256(state + digest).digest()

    with contextlib.suppress(OSError):
        noted = note.read_bytes()
        if noted == sealed(noted[:32]):
            return noted[:32]
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    if status.st_size > MEBIBYTE and is_settled:
        with contextlib.suppress(OSError):
            notes.mkdir(parents=True, exist_ok=True)
            (notes / ".gitignore").write_text("*\n")
            note.write_bytes(sealed(digest))
    return digest
