"""Points a suite at the corpus that is to be drafted from, and creates the suite if need be."""

import os
import re
from pathlib import Path

from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode, read_bytes, shown
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.limits import MEBIBYTE
from ragsnap.suite.new_suite import write_new_suite
from ragsnap.suite.settings.declarations import CORPUS_PATH
from ragsnap.suite.settings.loading import parse_settings
from ragsnap.suite.suite import Suite

_TABLE = re.compile(r"(?m)^[ \t]*\[[ \t]*corpus[ \t]*\].*\n?")
_PATH_LINE = re.compile(r"(?m)\A((?:(?![ \t]*\[).*\n)*?)[ \t]*path[ \t]*=.*\n?")


def with_corpus(suite: Suite, given: Path | None) -> tuple[Suite, bool]:
    """The suite to draft for, and whether its settings file was written."""
    corpus = given.expanduser() if given else suite.corpus
    if not corpus.exists():
        remedy = f"Name a folder of documents or a .jsonl file: `{command('draft', CORPUS='<folder>')}`."
        raise InputError(f"{shown(corpus)}: {'not found' if given else 'no corpus there'}. {remedy}")
    if corpus.is_file() and corpus.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{shown(corpus)}: not a corpus. Name the folder that holds it, or a .jsonl file.")
    path = _written_path(corpus, suite.root)
    is_begun = suite.golden.exists() or suite.fixtures.exists()
    if not suite.settings_file.exists() and not is_begun:
        return write_new_suite(suite, {"path": path}), True
    if suite.corpus.exists() and suite.corpus.samefile(corpus):
        return suite, False
    if is_begun and (suite.corpus.exists() or CORPUS_PATH in suite.settings.in_file):
        raise InputError(
            f"This suite's corpus is {shown(suite.corpus)}, so cases for {shown(corpus)} could never pass. "
            f"Name another suite, or set corpus.path = {inline(path)} in {shown(suite.settings_file)}."
        )
    _write_path(suite, path)
    return suite.with_values({CORPUS_PATH: path}), True


def _written_path(corpus: Path, root: Path) -> str:
    """Relative, so that it holds in every clone. From the real folder, since `..` does not lead back through a link."""
    try:
        return Path(os.path.relpath(corpus.resolve(), root.resolve())).as_posix()
    except ValueError:  # On Windows, another drive.
        return corpus.resolve().as_posix()


def _write_path(suite: Suite, path: str) -> None:
    """Sets corpus.path, and leaves every other line of the file as it is."""
    name, line = shown(suite.settings_file), f"path = {inline(path)}\n"
    text = decode(read_bytes(name, MEBIBYTE), name) if suite.settings_file.exists() else ""
    text += "\n" if text and not text.endswith("\n") else ""
    if table := _TABLE.search(text):
        text = text[: table.end()] + line + _PATH_LINE.sub(r"\1", text[table.end() :])
    else:
        text += ("\n" if text else "") + f"[corpus]\n{line}"
    try:
        is_right = parse_settings(text.encode(), name).in_file == {**suite.settings.in_file, CORPUS_PATH: path}
    except InputError:
        is_right = False
    if not is_right:
        raise InputError(f"{name}: names no corpus there. Set corpus.path = {inline(path)} in it, and run this again.")
    write_text(suite.settings_file, text)
