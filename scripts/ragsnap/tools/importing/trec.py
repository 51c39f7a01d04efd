"""TREC topics, qrels and runs, in and out."""

import html
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ragsnap.base.text import listed, quoted
from ragsnap.gate.run import Result
from ragsnap.suite.tables.cells import grade_of
from ragsnap.suite.tables.columns import CASE_NAMES, Names, assign_roles
from ragsnap.suite.tables.records import Records, read_table
from ragsnap.suite.tables.source import Source, numbered_lines
from ragsnap.tools.importing.fields import by_role, find_roles
from ragsnap.tools.importing.json_records import objects, parse_json, placed_items
from ragsnap.tools.importing.packaged import read_parquet

QRELS_FILE, RUN_FILE, TOPICS_FILE = "qrels.txt", "run.txt", "topics.tsv"
_TAG = "ragsnap"
# trec_eval leaves a query with no line out of its means. No escaped id looks like this one.
_NO_RESULT = "%no-result"
_RUN_LINE = re.compile(r"\S+\s+(?:[Qq]0|\d+)\s+\S+\s+\d+\s+[-+]?[\d.]+(?:[eE][-+]?\d+)?\s+\S+.*")
_QRELS_LINE = re.compile(r"\S+\s+(?:[Qq]0|[\d.]+)\s+\S+\s+-?\d+(?:[.,]0+)?")
_TOPIC_NAMES = {"id": CASE_NAMES["id"], "text": f"text {CASE_NAMES['query']} prompt"}
_QRELS_NAMES = {"id": CASE_NAMES["id"], "doc": "corpusid docid documentid docno pid", "grade": CASE_NAMES["grade"]}


def _content_lines(text: str) -> Iterator[tuple[int, str]]:
    return (line for line in numbered_lines(text) if not line[1].startswith("#"))


def _starts_like(pattern: re.Pattern[str], text: str) -> bool:
    return bool(pattern.fullmatch(next(_content_lines(text[:100_000]), (0, ""))[1]))


def is_run(text: str) -> bool:
    return _starts_like(_RUN_LINE, text)


def is_qrels(text: str) -> bool:
    return _starts_like(_QRELS_LINE, text)


def is_tagged_topics(text: str) -> bool:
    return bool(re.match(r"\s*<", text) and re.search(r"(?i)<top(?:ic)?[\s>]", text))


def read_pair(source: Source, topics: Path | None, qrels: Path | None) -> Records:
    """The source is one of the two files, or their folder."""
    if source.path.is_file() and not qrels and (topics or is_qrels(source.text)):
        qrels = source.path
    elif source.path.is_file():
        topics = topics or source.path
    qrels = qrels or _file_beside(source, "qrels", "qrel")
    return labelled_topics(source, [topics or _file_beside(source, "topics", "topic|queries")], [qrels])


def _file_beside(source: Source, what: str, pattern: str) -> Path:
    given = source.path
    folder = given if given.is_dir() else given.parent
    found = [path for path in folder.iterdir() if re.search(pattern, path.name.lower()) and path.is_file()]
    if len(found := sorted(set(found) - {given})) == 1:
        return found[0]
    seen = f"there are several: {listed([path.name for path in found])}" if found else "none was found there"
    alone = ", or take the topics alone with --as queries" if what == "qrels" and given.is_file() else ""
    raise source.error("", f"cases need {what}, and {seen}. Name the file with --{what}{alone}.")


def labelled_topics(
    source: Source, topic_files: Sequence[Path], qrels_files: Sequence[Path], only_labelled: bool = False
) -> Records:
    """`only_labelled` is for BEIR, where one file has the queries of every split."""
    # Only ragsnap's own export has escaped ids. In anyone else's, %20 is part of the id.
    is_own = any(is_own_run(path.with_name(RUN_FILE)) for path in qrels_files)
    restore: Callable[[str], str] = unquote if is_own else str
    topics = _topics([replace(source, path=path) for path in topic_files])
    qrels = _qrels([replace(source, path=path) for path in qrels_files])
    records: Records = []
    for topic in qrels if only_labelled else {**topics, **qrels}:
        grades = {restore(doc): grade for doc, grade in qrels.get(topic, {}).items()}
        records.append((f"topic {topic}", {"id": restore(topic), "query": topics.get(topic), "docs": grades or None}))
    return records


def is_own_run(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100_000).split()[-1:] == [_TAG.encode()]


def _topics(files: list[Source]) -> dict[str, str]:
    topics: dict[str, str] = {}
    for file in files:
        for place, topic, query in _rows(file, _TOPIC_NAMES, _plain_topics):
            if topics.setdefault(topic, query) != query:
                raise file.error(place, f"the topic {quoted(topic)} stands twice, with two texts. Keep one.")
    return topics


def _qrels(files: list[Source]) -> dict[str, dict[str, int]]:
    qrels: dict[str, dict[str, int]] = {}
    for file in files:
        for place, topic, doc, written in _rows(file, _QRELS_NAMES, _plain_qrels):
            grade = grade_of(written, file, place) or 0
            if qrels.setdefault(topic, {}).setdefault(doc, grade) != grade:
                raise file.error(place, f"{quoted(doc)} has two grades for topic {topic}. Keep one.")
    return qrels


def _rows(source: Source, names: Names, plain: Callable[[Source], Iterator[Any]]) -> Iterator[Any]:
    """The place of each record, and its text for each role. A pair with no grade is relevant."""
    advice = f"It needs fields such as {listed([usual.split()[0] for usual in names.values()])}."
    if (records := _records(source, names, advice)) is None:
        yield from plain(source)
        return
    for row in by_role(source, records, find_roles(replace(source, columns={}), records, names)):
        if names.keys() - row.values.keys() - {"grade"}:
            raise row.error(f"a field is missing. {advice}")
        row.values.setdefault("grade", "1")
        yield row.place, *map(row.text, names)


def _records(source: Source, names: Names, advice: str) -> Records | None:
    """None for TREC's own formats."""
    if source.suffix == ".parquet":
        return read_parquet(source)
    start = source.text[:1000].lstrip()
    if ".json" not in source.suffix and not start.startswith(("{", "[")):
        first_cells = re.split("[\t,;]", start.partition("\n")[0])
        if source.suffix != ".csv" and assign_roles(first_cells, names).keys() < names.keys():
            return None
        return read_table(source, lambda header: len(assign_roles(header, names)) > 1, advice)
    document = parse_json(source)
    if isinstance(document, dict) and len(assign_roles(document, names)) < 2:
        # As BEIR holds them in memory: {topic: text}, or {topic: {document: grade}}.
        if "grade" not in names:
            return [(f"topic {key}", {"id": key, "text": value}) for key, value in document.items()]
        if all(isinstance(grades, dict) for grades in document.values()):
            triples = ((key, *pair) for key, grades in document.items() for pair in grades.items())
            return [(f"topic {key}", {"qid": key, "docid": doc, "score": grade}) for key, doc, grade in triples]
    return objects(source, placed_items(document, "item"))


def _tagged_topics(source: Source) -> Iterator[tuple[str, str, str]]:
    for count, block in enumerate(re.split(r"(?i)(?=<top(?:ic)?[\s>])", source.text)[1:], 1):
        number = re.search(r"""(?i)<num>\s*(?:Number:)?\s*([^\s<]+)|<topic[^>]*\b(?:number|id)=["']([^"']+)""", block)
        title = re.search(r"(?i)<(?:title|query)>\s*(?:Topic:)?([^<]*)", block)
        if not number or not title:
            raise source.error(f"topic {count}", "needs a number, and a <title> or <query>. Add them.")
        yield f"topic {count}", number[1] or number[2], html.unescape(" ".join(title[1].split()))


def _plain_topics(source: Source) -> Iterator[tuple[str, str, str]]:
    if is_tagged_topics(source.text):
        yield from _tagged_topics(source)
        return
    for number, line in _content_lines(source.text):
        found = re.fullmatch(r"([^\t]+)\t(.+)", line) or re.fullmatch(r"(\S+?)[:\s](.+)", line)
        if not found:
            raise source.error(f"line {number}", "a topic needs an id, a tab and its text. Mend it there.")
        yield f"line {number}", found[1].strip(), found[2].strip()


def _plain_qrels(source: Source) -> Iterator[tuple[str, str, str, str]]:
    for count, (number, line) in enumerate(_content_lines(source.text)):
        # BEIR has three columns between tabs, where an id may have a space. TREC has four.
        tabbed = [cell.strip().strip('"') for cell in line.split("\t")]
        columns = tabbed if len(tabbed) == 3 else line.split()
        if len(columns) not in (3, 4):
            raise source.error(f"line {number}", "qrels need `topic 0 document grade` on each line. Mend it there.")
        if count or "grade" not in assign_roles(columns[-1:], CASE_NAMES):
            yield f"line {number}", columns[0], columns[-2], columns[-1]


def read_run(source: Source, by_score: bool) -> dict[str, list[dict[str, Any]]]:
    """Each topic's blocks, by rank, or `by_score` as trec_eval orders them."""
    hits: dict[str, list[tuple[int, str, float]]] = {}
    for number, line in _content_lines(source.text):
        try:
            topic, _, doc, rank, score, tag = line.split()[:6]
            if not math.isfinite(float(score)):
                raise ValueError
            restore = unquote if tag == _TAG else str
            found = [] if doc == _NO_RESULT else [(int(rank), restore(doc), float(score))]
        except ValueError:
            raise source.error(f"line {number}", "a run needs `topic Q0 document rank score tag`. Mend it.") from None
        hits.setdefault(restore(topic), []).extend(found)
    run = {}
    for topic, rows in hits.items():
        scored = sorted(rows, key=lambda row: (row[2], row[1]), reverse=True)
        has_ranks = len({row[0] for row in rows}) > 1
        ordered = sorted(rows, key=lambda row: row[0]) if has_ranks and not by_score else scored
        if [row[2] for row in ordered] != [row[2] for row in scored]:
            source.remark(
                "The ranks were kept, though the scores disagree (--by-score follows those)", f"topic {topic}"
            )
        run[topic] = [{"docId": doc, "content": "", "score": score} for _, doc, score in ordered]
    return run


def _escaped(name: str) -> str:
    """A TREC id has no white space, and a line that starts with # is a comment."""
    return re.sub(r"[\s%\x00-\x1f\x7f\ufeff]|^#", lambda found: quote(found[0]), name)


def export_files(results: Sequence[Result]) -> dict[str, str]:
    qrels, run, topics = [], [], []
    for result in results:
        topic = _escaped(result.case.case_id)
        topics.append(f"{topic}\t{' '.join(result.case.query.split())}\n")
        # Other tools would count a case with no relevant document as a zero.
        if result.scores:
            qrels += [f"{topic} 0 {_escaped(doc)} {grade}\n" for doc, grade in result.case.grades.items()]
        # They also sort by score, so the scores are made to fall strictly.
        docs = list(map(_escaped, result.docs)) or [_NO_RESULT]
        run += [f"{topic} Q0 {doc} {rank} {len(docs) - rank + 1} {_TAG}\n" for rank, doc in enumerate(docs, 1)]
    return {RUN_FILE: "".join(run), QRELS_FILE: "".join(qrels), TOPICS_FILE: "".join(topics)}
