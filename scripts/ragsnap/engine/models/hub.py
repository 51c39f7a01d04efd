"""A model's files from the Hugging Face hub, fetched once and then found with no network."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ragsnap.base.errors import BlockedError, InputError
from ragsnap.engine.models.cache import read_note, write_note
from ragsnap.engine.net.waiting import finishes, in_background
from ragsnap.engine.progress import bar_style, notify

Value = TypeVar("Value")
# Every model has one of these.
_FIRST_FILES = ("config.json", "modules.json", "tokenizer.json")


class Snapshot(NamedTuple):
    """One commit of a model: where its files are kept, and all that the hub has of it."""

    folder: Path
    offered: list[str]


class HubModel:
    def __init__(self, section: str, name: str, revision: str, patience: float) -> None:
        """`section` is that of the model's settings. `patience` is how long the hub may send nothing."""
        self._section, self._name, self._revision, self._patience = section, name, revision or None, patience
        self._last_progress = 0.0
        self._is_announced = False
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or "--" in name or ".." in name:
            raise InputError(
                f"{section}.model {name} is neither a folder nor a hub name such as owner/model. Check it."
            )

    def cached_folder(self) -> Path | None:
        """Where an earlier download put the files, some of which may be missing.

        This follows the documented layout of the hub's cache. The library's own look-up imports its HTTP client.
        """
        from huggingface_hub.constants import HF_HUB_CACHE

        cached = Path(HF_HUB_CACHE, f"models--{self._name.replace('/', '--')}")
        commit = self._revision or "main"
        if (ref := cached / "refs" / commit).is_file():
            commit = ref.read_text("utf-8").strip()
        folder = cached / "snapshots" / commit
        return folder if any((folder / file).is_file() for file in _FIRST_FILES) else None

    def snapshot(self) -> Snapshot:
        """A model that is here stays at its commit, so that the hub cannot change a suite's results."""
        folder = self.cached_folder()
        offered = folder and read_note("hub", f"{self._name}@{folder.name}")
        if folder and isinstance(offered, list):
            return Snapshot(folder, offered)
        return self._patiently(lambda: self._listed(folder))

    def fetch(self, snapshot: Snapshot, files: Sequence[str], announce: bool = True) -> None:
        missing = [file for file in files if not (snapshot.folder / file).is_file()]
        if missing and announce and not self._is_announced:
            notify(f"Downloading the model {self._name}. This happens once.")
            self._is_announced = True
        for file in missing:
            self._patiently(partial(self._download, file, snapshot.folder.name))

    def _listed(self, folder: Path | None) -> Snapshot:
        from huggingface_hub import HfApi

        revision = folder.name if folder else self._revision
        offered = [file.rfilename for file in HfApi().model_info(self._name, revision=revision).siblings or ()]
        if not folder:
            first = next((file for file in _FIRST_FILES if file in offered), None)
            if not first:
                raise InputError(f"{self._section}.model {self._name} has no config.json or tokenizer.json. Check it.")
            folder = self._download(first, self._revision).parent
        # The list tells a file that is not here yet from one that the model does not have.
        write_note("hub", f"{self._name}@{folder.name}", offered)
        return Snapshot(folder, offered)

    def _download(self, file: str, revision: str | None) -> Path:
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        note_progress = self._note_progress

        class Watched(tqdm):  # type: ignore[type-arg]
            def __init__(self, *args: Any, name: str = "", **options: Any) -> None:
                options.update(bar_style())
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> bool | None:
                note_progress()
                return super().update(n)

        return Path(hf_hub_download(self._name, file, revision=revision, tqdm_class=Watched))

    def _note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def _patiently(self, call: Callable[[], Value]) -> Value:
        """A large file may take any time, so long as bytes keep coming."""
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        self._note_progress()
        work = in_background(call)
        while not finishes(work, min(self._patience, 1.0)):
            if time.monotonic() - self._last_progress > self._patience:
                raise BlockedError(f"the model hub sent nothing of {self._name} for {self._patience:g} s.")
        try:
            return work.result()
        except InputError:
            raise
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status in (400, 401, 403, 404):
                raise InputError(
                    f"{self._section}.model {self._name} is no folder in the suite, and the hub answered HTTP "
                    f"{status}. Check the name and {self._section}.revision; a gated model needs HF_TOKEN."
                ) from None
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise BlockedError(f"the model hub cannot be reached for {self._name}: {reason}") from None
