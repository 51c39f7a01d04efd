"""Tells from their paths which files of a BEIR or MTEB folder are its queries, its qrels and its corpus."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

QUERIES, QRELS, CORPUS = "queries", "qrels", "corpus"
_PARTS = {QUERIES: QUERIES, "query": QUERIES, QRELS: QRELS, CORPUS: CORPUS}
_FILE = re.compile(r"(?P<name>.+?)(?:-\d{5}-of-\d{5}(?:-\w+)?)?\.(?:jsonl?|tsv|csv|txt|parquet)(?:\.gz)?")
# The hub's folders for a data set's main table, which in MTEB is the qrels.
_MAIN = ("data", "default")
_DEEPEST = 3


class DataFile(NamedTuple):
    path: Path
    part: str
    # Each is empty where the path names none, as in queries.jsonl.
    split: str
    subset: str


def data_files(folder: Path, unnamed: str = "") -> list[DataFile]:
    """`unnamed` is the part that a file is, if its path does not say."""
    files = (_classified(path, path.relative_to(folder).parts, unnamed) for path in _walk(folder, _DEEPEST))
    return [file for file in files if file]


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__")):
            continue
        if path.is_file():
            yield path
        elif depth and path.is_dir():
            yield from _walk(path, depth - 1)


def _classified(path: Path, steps: tuple[str, ...], unnamed: str) -> DataFile | None:
    """qrels/test.tsv, qrels_test.tsv and en-qrels/test-00000-of-00001.parquet are all qrels of the split `test`."""
    *folders, file_name = (step.lower() for step in steps)
    found = _FILE.fullmatch(file_name)
    if not found:
        return None
    # The hub's own conversion has qrels/test/0000.parquet.
    name = folders.pop() if folders and found["name"].isdigit() else found["name"]
    in_name, in_folders = _words(name), [word for folder in folders for word in _words(folder)]
    part = next((_PARTS[word] for word in reversed([*in_folders, *in_name]) if word in _PARTS), unnamed)
    if not part and folders and folders[-1] in _MAIN:
        part = QRELS
    split = "-".join(word for word in in_name if word not in _PARTS)
    subset = "-".join(word for word in in_folders if word not in (*_PARTS, *_MAIN))
    return DataFile(path, part, split, subset) if part else None


def _words(name: str) -> list[str]:
    return re.split("[._-]", name)


def spelled(name: str) -> str:
    """A split or subset as a DataFile has it."""
    return "-".join(_words(name.lower()))
