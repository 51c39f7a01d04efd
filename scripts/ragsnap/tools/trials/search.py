"""One query: its passages, each stage's ranks, and a case to paste."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.jsonio import SCHEMA_VERSION
from ragsnap.base.text import counted, folded, printable, quoted, shorten
from ragsnap.engine.session import Session
from ragsnap.engine.sources.lookup import Lookup
from ragsnap.engine.variants import Runner, Variant, is_searched_here
from ragsnap.gate.shown_blocks import page_of
from ragsnap.render.causes import stage_label
from ragsnap.render.terminal import paragraphs, table
from ragsnap.suite.cases.golden import Case, load_cases
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.trace import DENSE
from ragsnap.suite.settings.declarations import KB_SCOPE
from ragsnap.suite.suite import Suite

_PASSAGE_LENGTH, _LINE_WIDTH = 400, 110
# So many of each stage's first documents are shown even where they did not make the result.
_LEADERS = 3
_WORDS_IN_ID, _LETTERS_IN_ID = 6, 48
_SUGGESTED_WINDOW = 3


class Searched(NamedTuple):
    case: Case
    lookup: Lookup
    takes_mode: bool
    # The similarity floor that was in force.
    floor: float | None


def search(session: Session, suite: Suite, case: Case) -> Searched:
    with Runner(session, suite.settings) as runner:
        variant = Variant(suite)
        answers = runner.ask(variant, [case])
        floor = runner.pipeline(variant).fusion.floor if is_searched_here(variant) else None
    return Searched(case, answers.rounds[0][0], answers.takes_mode, floor)


def search_text(suite: Suite, searched: Searched) -> str:
    case, lookup, takes_mode, floor = searched
    retrieval, reader = suite.settings.retrieval, BlockReader(suite.settings.lookup)
    blocks, stages = reader.read(lookup.result), {ranking.stage: ranking.docs for ranking in lookup.stages}
    how = [retrieval.mode] if takes_mode else []
    if retrieval.kb_scope:
        how.append(f"scope {quoted(retrieval.kb_scope)}")
    asked = quoted(case.query, 200) + (f" ({', '.join(how)})" if how else "")
    if blocks.docs:
        head = [f"{asked}: {counted(len(blocks.doc_ids), 'block')} from {counted(len(blocks.docs), 'document')}."]
    else:
        head = [f"{asked}: nothing found."]
        if floor is not None and stages.get(DENSE):
            head.append(f"No block reaches the similarity floor, retrieval.min-similarity = {floor}.")
    passages = []
    rows = zip(blocks.doc_ids, blocks.contents, reader.raw_blocks(lookup.result), strict=True)
    for number, (doc, text, block) in enumerate(rows, 1):
        passages.append(printable(f"{number:>3}. {_heading(doc, block)}"))
        for part in _parts(text):
            passages += textwrap.wrap(printable(part), _LINE_WIDTH, initial_indent=" " * 5, subsequent_indent=" " * 5)
    return paragraphs(head, passages, _ranks(blocks.docs, stages), _case_lines(suite, case, blocks.docs))


def _case_lines(suite: Suite, case: Case, docs: list[str]) -> list[str]:
    """A case that this result passes."""
    entry: dict[str, Any] = {"caseId": _unused_id(suite, case.query), "query": case.query}
    if docs:
        condition = "If the first document is the right one"
        entry |= {"expectedDocs": docs[:1], "maxRank": _SUGGESTED_WINDOW}
    else:
        condition = "If nothing is the right answer"
        entry["expectFound"] = False
    if KB_SCOPE in suite.settings.flagged and suite.settings.retrieval.kb_scope:
        entry["kbScope"] = suite.settings.retrieval.kb_scope
    if case.params:
        entry["params"] = case.params
    step = f"add this to the cases in {shown(suite.golden)}"
    if not suite.golden.exists():
        step = f"save this as {shown(suite.golden)} to start a golden set"
        entry = {"schemaVersion": SCHEMA_VERSION, "cases": [entry]}
    readable = json.dumps(entry, ensure_ascii=False)
    return [printable(f"{condition}, {step}:"), readable if readable.isprintable() else json.dumps(entry)]


def _unused_id(suite: Suite, query: str) -> str:
    taken: set[str] = set()
    with suppress(InputError):  # A search needs no golden set.
        taken = {case.case_id for case in load_cases(suite.golden)}
    stem = "-".join(re.findall(r"[^\W_]+", folded(query))[:_WORDS_IN_ID])[:_LETTERS_IN_ID] or "query"
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _parts(passage: str) -> list[str]:
    """The first paragraph is mostly the headings, and must not run into the text."""
    parts = (" ".join(part.split()) for part in passage.strip().split("\n\n", 1))
    return shorten("\n".join(parts), _PASSAGE_LENGTH).split("\n")


def _heading(doc: str, block: Any) -> str:
    fields = block if isinstance(block, dict) else {}
    key, page, score = fields.get("evidenceKey"), page_of(block), fields.get("score")
    name = key if isinstance(key, str) and key.startswith(doc) and key != f"{doc}#" else doc
    notes = [f"page {page}"] if page else []
    if type(score) in (int, float):
        notes.append(f"{shorten(str(fields.get('scoreLabel', 'score')), 20)} {score:.4g}")
    return f"{name} ({', '.join(notes)})" if notes else name


def _ranks(docs: Sequence[str], stages: Mapping[str, Sequence[str]]) -> list[str]:
    shown = dict.fromkeys([*docs, *(doc for ranking in stages.values() for doc in ranking[:_LEADERS])])
    if not stages or not shown:
        return []

    def row(doc: str) -> list[str]:
        rankings = (*stages.values(), docs)
        return [shorten(doc, 60), *(str(ranking.index(doc) + 1) if doc in ranking else "-" for ranking in rankings)]

    return table([["rank among documents", *map(stage_label, stages), "result"], *map(row, shown)])
