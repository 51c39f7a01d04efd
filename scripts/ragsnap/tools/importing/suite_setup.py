"""The settings and the corpus that an import leaves a suite with."""

import filecmp
import os
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.atomic import copy_file, write_text
from ragsnap.base.jsonio import inline
from ragsnap.suite.corpus.files import KINDS
from ragsnap.suite.settings.recommended import write_new_suite
from ragsnap.suite.suite import Suite

_IMPORTED_CORPUS = "cases/corpus.jsonl"


class SettingsFile(Enum):
    """What became of ragsnap.toml."""

    AS_IT_WAS = auto()
    RECOMMENDED = auto()
    CORPUS_ALONE = auto()
    # It was there, and names another corpus.
    DISAGREES = auto()


class Setup(NamedTuple):
    path: Path
    outcome: SettingsFile
    # The keys of [corpus] that the import has values for.
    corpus: Mapping[str, str]
    # A corpus file that was there, and differs from the source's.
    kept_corpus: Path | None


def is_new(suite: Suite) -> bool:
    """A suite that has cases and no settings runs on the defaults, and must go on doing so."""
    return not suite.settings_file.exists() and not suite.golden.exists()


def with_coming_corpus(suite: Suite, corpus: Path | None) -> Suite:
    if is_new(suite):
        suite = suite.with_values({"corpus.include": tuple(f"**/*{suffix}" for suffix in KINDS)})
    return suite.with_values({"corpus.path": str(corpus.absolute())}) if corpus else suite


def set_up(suite: Suite, was_new: bool, named: Path | None, own: Path | str | None, overwrite: bool) -> Setup:
    """The corpus is the one that the user `named`, or the source's `own`: a JSONL file, or its text."""
    corpus = {"path": Path(os.path.relpath(named, suite.root)).as_posix()} if named else {}
    kept = None
    if own:
        kept = _store_corpus(own, suite.root / _IMPORTED_CORPUS, overwrite)
        corpus = {"path": _IMPORTED_CORPUS, "chunking": "none"}
    outcome = SettingsFile.AS_IT_WAS
    if was_new:
        corpus["path"] = write_new_suite(suite, corpus).settings.corpus.path
        outcome = SettingsFile.RECOMMENDED
    elif corpus and not suite.settings_file.exists():
        write_text(suite.settings_file, corpus_table(corpus))
        outcome = SettingsFile.CORPUS_ALONE
    elif any(suite.settings.value(f"corpus.{name}") != value for name, value in corpus.items()):
        outcome = SettingsFile.DISAGREES
    return Setup(suite.settings_file, outcome, corpus, kept)


def corpus_table(corpus: Mapping[str, str]) -> str:
    return "[corpus]\n" + "".join(f"{name} = {inline(value)}\n" for name, value in corpus.items())


def _store_corpus(corpus: Path | str, target: Path, overwrite: bool) -> Path | None:
    """Returns the target if it was kept, though it differs."""
    if target.exists() and not overwrite:
        if isinstance(corpus, Path):
            return None if filecmp.cmp(corpus, target) else target
        return None if target.read_bytes() == corpus.encode(errors="backslashreplace") else target
    if isinstance(corpus, Path):
        copy_file(corpus, target)
    else:
        write_text(target, corpus)
    return None
