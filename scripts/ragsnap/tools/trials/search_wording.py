"""One query: its passages, each stage's ranks, and a case to paste."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base.jsonio import SCHEMA_VERSION
from ragsnap.base.text import counted, printable, quoted, shorten
from ragsnap.gate.diff.shown_blocks import page_of
from ragsnap.render.causes import stage_label
from ragsnap.render.terminal import paragraphs, table
from ragsnap.suite.recording.blocks import Blocks

_PASSAGE_LENGTH, _LINE_WIDTH = 400, 110
# So many of each stage's first documents are shown even where they did not make the result.
_LEADERS = 3


class Search(NamedTuple):
    query: str
    # How it was searched, such as "hybrid". Empty for a lookup that takes no mode.
    mode: str
    scope: str
    blocks: Blocks
    # The same blocks as the source gave them.
    raw_blocks: Sequence[Any]
    # Stage -> its documents, best first. The stages are in pipeline order.
    stages: Mapping[str, Sequence[str]]
    # As the golden set would hold it.
    case: dict[str, Any]
    # Where the golden set is, or would be.
    golden: str
    has_golden: bool
    # The similarity floor, if that is why nothing was found.
    silencing_floor: float | None


def search_text(search: Search) -> str:
    how = ", ".join(filter(None, [search.mode, f"scope {quoted(search.scope)}" if search.scope else ""]))
    docs, blocks = search.blocks.docs, search.blocks.doc_ids
    found = f"{counted(len(blocks), 'block')} from {counted(len(docs), 'document')}" if docs else "nothing found"
    floor = f"No block reaches the similarity floor, retrieval.min-similarity = {search.silencing_floor}."
    return paragraphs(
        [
            f"{quoted(search.query, 200)}{f' ({how})' if how else ''}: {found}.",
            "" if search.silencing_floor is None else floor,
        ],
        _passages(search),
        _ranks(docs, search.stages),
        _case_lines(search),
    )


def _case_lines(search: Search) -> list[str]:
    condition = "If the first document is the right one" if search.blocks.docs else "If nothing is the right answer"
    step, value = f"add this to the cases in {search.golden}", search.case
    if not search.has_golden:
        step = f"save this as {search.golden} to start a golden set"
        value = {"schemaVersion": SCHEMA_VERSION, "cases": [search.case]}
    readable = json.dumps(value, ensure_ascii=False)
    return [printable(f"{condition}, {step}:"), readable if readable.isprintable() else json.dumps(value)]


def _passages(search: Search) -> list[str]:
    import textwrap

    lines = []
    for number, (doc, text, block) in enumerate(zip(*search.blocks, search.raw_blocks, strict=True), 1):
        lines.append(printable(f"{number:>3}. {_heading(doc, block)}"))
        for part in _parts(text):
            lines += textwrap.wrap(printable(part), _LINE_WIDTH, initial_indent=" " * 5, subsequent_indent=" " * 5)
    return lines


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
