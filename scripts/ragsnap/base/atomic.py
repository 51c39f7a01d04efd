"""Writes that leave the old state, the new one, or a marker that names the gap."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown


def write_text(path: Path, text: str, durable: bool = True) -> None:
    """Replaces one file. Reports that any run writes anew need not be `durable` against a power cut."""
    with _replacing(path) as temporary:
        _write(temporary, text, durable)


def copy_file(source: Path, path: Path) -> None:
    import shutil

    with _replacing(path) as temporary:
        shutil.copyfile(source, temporary)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path = _behind_link(path)
    temporary = _temporary_beside(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            _move_into_place(temporary, path)
        finally:
            with suppress(OSError):
                temporary.unlink()


def _behind_link(path: Path) -> Path:
    """A linked file is shared with someone, so it is written through and not replaced."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.tmp")


def _move_into_place(temporary: Path, path: Path) -> None:
    with suppress(OSError):
        os.chmod(temporary, os.stat(path).st_mode)
    os.replace(temporary, path)


def replace_together(changes: Mapping[Path, str | None], marker: Path) -> None:
    """Replaces several files, deleting those that map to None. `marker` exists while they are mixed.

    All the new bytes reach the disk before any file is touched, so a full disk changes nothing.
    The caller holds `exclusive` on the marker's folder.
    """
    import shutil

    staging = marker.parent / ".staging"
    staged = {
        # A link may lead to another file system, to which nothing can be moved from here.
        path: _temporary_beside(_behind_link(path)) if path.is_symlink() else staging / str(number)
        for number, (path, text) in enumerate(changes.items())
        if text is not None
    }
    with writing_to(marker.parent):
        try:
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(parents=True)
            for path, temporary in staged.items():
                _write(temporary, changes[path] or "", durable=True)
            _write(staging / "marker", "A write was cut short. Run the same command again.\n", durable=True)
            os.replace(staging / "marker", marker)
            # Deletions go first: where letter case is ignored, an old and a new name can be one file.
            for path in changes.keys() - staged.keys():
                path.unlink(missing_ok=True)
            for path, temporary in staged.items():
                _move_into_place(temporary, _behind_link(path))
            marker.unlink()
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            for temporary in (each for each in staged.values() if each.parent != staging):
                temporary.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Makes writers of one folder take turns. The system lets go when a process dies."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write(path: Path, text: str, durable: bool) -> None:
    with path.open("wb") as file:
        # Half a surrogate pair becomes \udXXX, which JSON reads back as it was.
        file.write(text.encode("utf-8", "backslashreplace"))
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turns a failed write into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{shown(path)}: cannot be written ({error.strerror}). "
            "Check the free space and the permissions, then run the same command again."
        ) from None
