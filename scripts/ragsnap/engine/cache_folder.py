"""The cache that all of a user's suites share."""

import os
from pathlib import Path

import platformdirs

from ragsnap.suite.recording.model_digest import files_digest


def cache_folder() -> Path:
    return Path(os.environ.get("RAGSNAP_CACHE_DIR") or platformdirs.user_cache_dir("ragsnap", appauthor=False))


def cached_digest(paths: list[Path]) -> str:
    return files_digest(paths, cache_folder() / "digests")
