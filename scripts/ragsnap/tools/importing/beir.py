"""BEIR and MTEB folders, whose queries, qrels and corpus are each a file or a folder of files."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.files import refuse_lfs_pointer
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import trec
from ragsnap.tools.importing.packaged import read_parquet

QUERIES, QRELS, CORPUS = "queries", "qrels", "corpus"
_PARTS = {QUERIES: QUERIES, "query": QUERIES, QRELS: QRELS, CORPUS: CORPUS}
_FILE = re.compile(r"(?P<name>.+?)(?:-\d{5}-of-\d{5}(?:-\w+)?)?\.(?:jsonl?|tsv|csv|txt|parquet)(?:\.gz)?")
# The hub's folders for a data set's main table, which in MTEB is the qrels.
_MAIN = ("data", "default")
_DEEPEST = 3
# Those that need no unpacking and no package come first.
_SUFFIXES = (".jsonl", ".tsv", ".json", ".csv", ".txt", ".gz", ".parquet")
_DEFAULT_SPLIT = "test"


class _DataFile(NamedTuple):
    path: Path
    part: str
    # Each is empty where the path names none, as in queries.jsonl.
    split: str
    subset: str


def read_dataset(
    source: Source, split: str | None, subset: str | None, topics: Path | None, qrels: Path | None
) -> tuple[Records, Path | str | None]:
    """With its corpus, which is a JSONL file or its text. Whatever is not laid out so is taken for TREC's two files."""
    if topics or not source.path.is_dir():
        return trec.read_pair(source, topics, qrels), None
    files = _data_files(source.path)
    if elsewhere := qrels or _qrels_beside(source.path, files):
        files = [file for file in files if file.part != QRELS] + _qrels_in(source, elsewhere)
    files = _of_subset(source, files, subset)
    if not files or _is_trec(source.path, files):
        return trec.read_pair(source, None, qrels), None
    split = _chosen_split(source, {file.split for file in files if file.part == QRELS}, split)
    queries, labels, corpus = (_paths(files, part, split) for part in (QUERIES, QRELS, CORPUS))
    return trec.labelled_topics(source, queries, labels, True), _corpus(source, corpus) if corpus else None


def _qrels_beside(folder: Path, files: list[_DataFile]) -> Path | None:
    """On the hub, the qrels of scifact are a data set of their own: scifact-qrels."""
    if any(file.part == QRELS for file in files):
        return None
    beside = (Path(f"{folder.resolve()}{mark}qrels") for mark in "-_")
    return next((path for path in beside if path.is_dir()), None)


def _qrels_in(source: Source, path: Path) -> list[_DataFile]:
    if not path.is_dir():
        return [_DataFile(path, QRELS, "", "")]
    if found := [file for file in _data_files(path, QRELS) if file.part == QRELS]:
        return found
    raise replace(source, path=path).error("", "has no qrels. Name their file with --qrels.")


def _of_subset(source: Source, files: list[_DataFile], wanted: str | None) -> list[_DataFile]:
    """A subset is a language or a domain, or just the folder that an archive was unpacked into."""
    parts: dict[str, set[str]] = {"": set()}
    for file in files:
        parts.setdefault(file.subset, set()).add(file.part)
    needed = {QUERIES, QRELS}
    whole = sorted(name for name, own in parts.items() if own & needed and own | parts[""] >= needed)
    if not whole:
        return []
    chosen = _spelled(wanted) if wanted else whole[0]
    if chosen not in whole or (chosen and not wanted and len(whole) > 1):
        problem = f"has no subset {quoted(wanted)}" if wanted else "has several subsets"
        names = listed(list(filter(None, whole)), 30)
        remedy = f"Give --subset one of: {names}." if names else "Leave --subset out."
        raise source.error("", f"{problem}. {remedy}")
    # Subsets may share a part, such as one corpus for the queries of every language.
    return [file for file in files if file.subset == (chosen if file.part in parts[chosen] else "")]


def _is_trec(folder: Path, files: list[_DataFile]) -> bool:
    """Plain queries beside plain qrels, with no corpus."""
    if any(file.part == CORPUS for file in files) or (folder / QRELS).is_dir():
        return False
    return all(
        file.path.suffix in (".tsv", ".txt") and file.path.parent == folder for file in files if file.part == QUERIES
    )


def _chosen_split(source: Source, splits: set[str], wanted: str | None) -> str:
    if not wanted and len(splits) == 1:
        (only,) = splits
        if only not in (_DEFAULT_SPLIT, ""):
            source.remark("There is no test split, so the only one was read", only)
        return only
    chosen = _spelled(wanted or _DEFAULT_SPLIT)
    if chosen not in splits and (wanted or "" not in splits):
        names = listed(sorted(filter(None, splits)), 30)
        remedy = f"Give --split one of: {names}." if names else "Leave --split out."
        raise source.error("", f"has no split {quoted(chosen)}. {remedy}")
    return chosen


def _paths(files: list[_DataFile], part: str, split: str) -> list[Path]:
    own = [file for file in files if file.part == part]
    own = [file for file in own if file.split == split] or [file for file in own if not file.split] or own
    # The same rows may be there in two formats.
    suffixes = {file.path.suffix.lower() for file in own}
    best = next((suffix for suffix in _SUFFIXES if suffix in suffixes), None)
    return [file.path for file in own if best in (None, file.path.suffix.lower())]


def _corpus(source: Source, paths: list[Path]) -> Path | str | None:
    if replace(source, path=paths[0]).suffix not in (".jsonl", ".parquet"):
        source.remark("The corpus was not copied, since it is neither JSONL nor Parquet", paths[0].name)
        return None
    if len(paths) == 1 and paths[0].suffix == ".jsonl":
        with paths[0].open("rb") as file:
            refuse_lfs_pointer(file.read(100), paths[0])
        return paths[0]
    return "".join(_corpus_text(replace(source, path=path)) for path in paths)


def _corpus_text(source: Source) -> str:
    if source.suffix == ".parquet":
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for _, record in read_parquet(source))
    return source.text.rstrip("\n") + "\n"


def _data_files(folder: Path, unnamed: str = "") -> list[_DataFile]:
    """`unnamed` is the part that a file is, if its path does not say."""
    paths = sorted(path for depth in range(_DEEPEST + 1) for path in folder.glob("*/" * depth + "*"))
    files = (_classified(path, path.relative_to(folder).parts, unnamed) for path in paths)
    return [file for file in files if file]


def _classified(path: Path, steps: tuple[str, ...], unnamed: str) -> _DataFile | None:
    """qrels/test.tsv, qrels_test.tsv and en-qrels/test-00000-of-00001.parquet are all qrels of the split `test`."""
    *folders, file_name = (step.lower() for step in steps)
    found = _FILE.fullmatch(file_name)
    if not found or any(step.startswith((".", "__")) for step in steps) or not path.is_file():
        return None
    # The hub's own conversion has qrels/test/0000.parquet.
    name = folders.pop() if folders and found["name"].isdigit() else found["name"]
    in_name = _spelled(name).split("-")
    in_folders = [word for folder in folders for word in _spelled(folder).split("-")]
    part = next((_PARTS[word] for word in reversed([*in_folders, *in_name]) if word in _PARTS), unnamed)
    if not part and folders and folders[-1] in _MAIN:
        part = QRELS
    split = "-".join(word for word in in_name if word not in _PARTS)
    subset = "-".join(word for word in in_folders if word not in (*_PARTS, *_MAIN))
    return _DataFile(path, part, split, subset) if part else None


def _spelled(name: str) -> str:
    """A split or subset as a _DataFile has it."""
    return re.sub("[._]", "-", name.lower())
