"""BEIR and MTEB folders, whose queries, qrels and corpus are each a file or a folder of files."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.files import refuse_lfs_pointer
from ragsnap.base.text import listed, quoted
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Source
from ragsnap.tools.importing import trec
from ragsnap.tools.importing.beir_layout import CORPUS, QRELS, QUERIES, DataFile, data_files, spelled
from ragsnap.tools.importing.parquet import is_parquet, read_parquet

# Those that need no unpacking and no package come first.
_SUFFIXES = (".jsonl", ".tsv", ".json", ".csv", ".txt", ".gz", ".parquet")
_DEFAULT_SPLIT = "test"


class Dataset(NamedTuple):
    records: Records
    # A JSONL file, or its text.
    corpus: Path | str | None


def read_dataset(source: Source, split: str | None, subset: str | None, qrels: Path | None) -> Dataset | None:
    """None for a folder that is no such data set."""
    files = data_files(source.path)
    if qrels := qrels or _qrels_beside(source.path, files):
        files = [file for file in files if file.part != QRELS] + _qrels_in(source, qrels)
    files = _of_subset(source, files, subset)
    if not files or _is_trec(source.path, files):
        return None
    split = _chosen_split(source, {file.split for file in files if file.part == QRELS}, split)
    queries, labels, corpus = (_paths(files, part, split) for part in (QUERIES, QRELS, CORPUS))
    return Dataset(trec.labelled_topics(source, queries, labels, True), _corpus(source, corpus) if corpus else None)


def _qrels_beside(folder: Path, files: list[DataFile]) -> Path | None:
    """On the hub, the qrels of scifact are a data set of their own: scifact-qrels."""
    if any(file.part == QRELS for file in files):
        return None
    beside = (Path(f"{folder.resolve()}{mark}qrels") for mark in "-_")
    return next((path for path in beside if path.is_dir()), None)


def _qrels_in(source: Source, path: Path) -> list[DataFile]:
    if not path.is_dir():
        return [DataFile(path, QRELS, "", "")]
    if found := [file for file in data_files(path, QRELS) if file.part == QRELS]:
        return found
    raise replace(source, path=path).error("", "has no qrels. Name their file with --qrels.")


def _of_subset(source: Source, files: list[DataFile], wanted: str | None) -> list[DataFile]:
    """A subset is a language or a domain, or just the folder that an archive was unpacked into."""
    parts: dict[str, set[str]] = {"": set()}
    for file in files:
        parts.setdefault(file.subset, set()).add(file.part)
    needed = {QUERIES, QRELS}
    whole = sorted(name for name, own in parts.items() if own & needed and own | parts[""] >= needed)
    if not whole:
        return []
    chosen = spelled(wanted) if wanted else whole[0]
    if chosen not in whole or (chosen and not wanted and len(whole) > 1):
        problem = f"has no subset {quoted(wanted)}" if wanted else "has several subsets"
        names = listed(list(filter(None, whole)), 30)
        raise source.error("", f"{problem}. " + (f"Give --subset one of: {names}." if names else "Leave --subset out."))
    # Subsets may share a part, such as one corpus for the queries of every language.
    return [file for file in files if file.subset == (chosen if file.part in parts[chosen] else "")]


def _is_trec(folder: Path, files: list[DataFile]) -> bool:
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
    chosen = spelled(wanted or _DEFAULT_SPLIT)
    if chosen not in splits and (wanted or "" not in splits):
        names = listed(sorted(filter(None, splits)), 30)
        remedy = f"Give --split one of: {names}." if names else "Leave --split out."
        raise source.error("", f"has no split {quoted(chosen)}. {remedy}")
    return chosen


def _paths(files: list[DataFile], part: str, split: str) -> list[Path]:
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
    if is_parquet(source):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for _, record in read_parquet(source))
    return source.text().rstrip("\n") + "\n"
