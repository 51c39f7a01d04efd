"""One case: the baseline and now, side by side."""

from collections.abc import Sequence
from itertools import zip_longest

from ragsnap.base.text import listed, normalize, printable, quoted, shorten
from ragsnap.gate.explain.causes import Cause
from ragsnap.gate.run import Result
from ragsnap.render.causes import HOW_TO_TRACE, cause_text, expectation, reason
from ragsnap.render.passages import excerpt
from ragsnap.render.tables import leg_table
from ragsnap.render.terminal import headline, paragraphs, table
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.golden import Case, params_text
from ragsnap.suite.recording.blocks import Blocks

_ROWS = 20
_PASSAGES, _PASSAGE_LENGTH = 5, 300


def why_text(
    new: Result,
    search: str,
    old: BaselineCase | None,
    causes: Sequence[Cause],
    notes: Sequence[str],
    colour: bool,
    against: str,
) -> str:
    """`old` is the case in what it is held `against`: the baseline, or a base."""
    case = new.case
    history = f"not in {against}"
    if old:
        history = f"{'recorded' if old.case.unlabelled else 'passed' if old.passed else 'failed'} in {against}"
    word = "UNLABELLED" if case.unlabelled else "PASS" if new.passed else "FAIL"
    return paragraphs(
        [
            headline(word, f"{printable(case.case_id)} ({history})", colour),
            f"query:   {quoted(case.query, 1000)}",
            f"params:  {printable(shorten(params_text(case.params), 1000))}" if case.params else "",
            f"search:  {search}",
            f"expects: {expectation(case)}",
            f"reason:  {reason(case, new.failure)}" if new.failure else "",
            *(f"cause:   {cause_text(cause)}" for cause in causes),
            *map(printable, notes),
        ],
        _rankings(new, old),
        _legs(new, old),
        _keywords(case, new.blocks),
        _passages(new),
    )


def _rankings(new: Result, old: BaselineCase | None) -> list[str]:
    def marked(doc: str | None) -> str:
        return "" if doc is None else ("* " if new.case.grades.get(doc, 0) > 0 else "  ") + shorten(doc, 60)

    before = old.docs if old else []
    rows = [["rank", "  baseline", "  now", ""]]
    for rank, (left, right) in enumerate(zip_longest(before[:_ROWS], new.docs[:_ROWS]), 1):
        was = before.index(right) + 1 if right in before else None
        move = "" if right is None or old is None or was == rank else f"was {was}" if was else "new"
        rows.append([str(rank), marked(left), marked(right), move])
    if len(rows) == 1:
        return ["The lookup returned nothing."]
    if old is None:
        rows = [[rank, now] for rank, _, now, _ in rows]
    return [*table(rows, left=4), "  * relevant" if new.case.relevant else ""]


def _legs(new: Result, old: BaselineCase | None) -> list[str]:
    ranks = new.stage_ranks()
    if new.case.relevant and not ranks:
        return [f"There is no trace of the expected pages. {HOW_TO_TRACE}." if new.failure else ""]
    return table(leg_table(ranks, old.ranks if old else {}))


def _keywords(case: Case, blocks: Blocks) -> list[str]:
    texts = [normalize(content) for content in blocks.contents]
    lines = []
    for keyword in case.keywords:
        wanted = normalize(keyword)
        holders = [f"{at + 1} ({blocks.doc_ids[at]})" for at, text in enumerate(texts) if wanted in text]
        lines.append(f"{quoted(keyword)} is in " + (f"passage {listed(holders)}." if holders else "no passage."))
    return lines


def _passages(new: Result) -> list[str]:
    """The first blocks, and those of relevant documents further down."""
    blocks = list(enumerate(zip(*new.blocks, strict=True), 1))
    relevant_below = [block for block in blocks[_PASSAGES:] if block[1][0] in new.case.relevant]
    lines = []
    for number, (doc, content) in blocks[:_PASSAGES] + relevant_below[:_PASSAGES]:
        if content.strip():
            lines.append(f"  passage {number}: {printable(shorten(doc))}{' *' if doc in new.case.relevant else ''}")
            lines.append("    " + "".join(excerpt([content], new.case.keywords, _PASSAGE_LENGTH)))
    return ["Passages:", *lines] if lines else []
