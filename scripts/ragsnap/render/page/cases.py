"""Each case as the page shows it, with its passages. Keys with nothing to say are left out, to keep it small."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from ragsnap.base.text import normalize, printable, quoted, shorten
from ragsnap.gate.accepting import moves_text
from ragsnap.gate.renames import Renames
from ragsnap.gate.shown_blocks import Block, ShownBlocks
from ragsnap.gate.trend import Point, accepted_since
from ragsnap.gate.verdict import Change, Verdict
from ragsnap.render.causes import cause_text, expectation, reason
from ragsnap.render.fates import fate_of, outdated_text, question_of
from ragsnap.render.page.stories import ACCEPTED, ACCEPTED_FAILURE, STATUSES, Story
from ragsnap.render.passages import marked_lines
from ragsnap.render.tables import leg_table
from ragsnap.suite.cases.golden import Case, params_text

_RANKS_SHOWN, _LONGEST = 30, 4000
# Passages go to the cases in order of interest until this many characters are spent, so that the page stays quick.
_BUDGET = 6_000_000
_REFERENCE_COST = 8


def cases_data(
    verdict: Verdict, stories: Sequence[Story], history: Sequence[Point], blame: Mapping[str, Any] | None
) -> dict[str, Any]:
    blamed = {each["caseId"]: printable(each["cause"]) for each in blame["cases"]} if blame else {}
    tries = {each.case_id: f"failed {each.failed} of {each.tries} tries" for each in verdict.flaky}
    # The gate gave the old side the documents' present names, and a reader knows it by the names that it had.
    old_names = Renames({new: old for old, new in verdict.reference.renames.docs.items()}, {})
    rows = []
    for change, statuses in stories:
        row = {"id": printable(change.case_id), "statuses": statuses, **_question(change), **_news(change, verdict)}
        row |= {"blame": blamed.get(change.case_id), "flaky": tries.get(change.case_id)}
        row |= _acceptance(change, statuses, history) | _rankings(change, old_names)
        # An empty `before` says that all is the same.
        rows.append({key: value for key, value in row.items() if value or value == {}})
    names = [[printable(new), printable(old)] for new, old in old_names.docs.items()]
    return {"metric": verdict.run.gate.metric, "oldNames": names, "statuses": STATUSES, "cases": rows}


def _question(change: Change) -> dict[str, Any]:
    if not (change.old or change.new):
        return {"query": question_of(change)}
    case = change.case
    return {
        "query": printable(case.query),
        "tags": list(map(printable, case.tags)),
        "origin": case.origin,
        "scope": case.scope and quoted(case.scope),
        "params": printable(shorten(params_text(case.params), 1000)),
    }


def _news(change: Change, verdict: Verdict) -> dict[str, Any]:
    new, row = change.new, dict[str, Any]()
    if change.losses or change.moves or change.delta or change.slipped:
        row |= {"fate": printable(fate_of(change, verdict)), "moves": moves_text(change.moves)}
    if change.weakening:
        row["edits"] = [printable(str(edit)) for edit in change.weakening.edits]
    if new and new.outdated:
        row["outdated"] = outdated_text(new)
    if new and change.cause:
        row |= {"reason": reason(new.case, new.failure), "cause": cause_text(change.cause)}
    if change.scores and change.delta:
        before, after = (f"{scores[verdict.run.metric_at]:.3f}" for scores in change.scores)
        row |= {"delta": change.delta, "figure": f"{change.delta:+.3f}", "scores": [before, after]}
    return row


def _acceptance(change: Change, statuses: Sequence[str], history: Sequence[Point]) -> dict[str, Any]:
    if ACCEPTED not in statuses and ACCEPTED_FAILURE not in statuses:
        return {}
    earlier = change.old.accepted if change.old else None
    since = "since this change"
    if earlier is not None:
        since = "since a time that git does not show"
        if commit := accepted_since(history, change.case_id):
            since = f"since {commit.date} ({commit.id[:7]})" + " or earlier" * (commit == history[0].commit)
    note = change.reason if ACCEPTED in statuses or earlier is None else earlier
    return {"accepted": printable(note) or "No reason was given.", "since": ACCEPTED_FAILURE in statuses and since}


def _rankings(change: Change, old_names: Renames) -> dict[str, Any]:
    """`before` has only what differs from `after`."""
    old, new = change.old, change.new
    after = _side(new.case, new.docs, new.passed) if new else {}
    row: dict[str, Any] = {"after": after or None}
    if new and (ranks := new.stage_ranks()):
        row["stages"] = leg_table(ranks, old.ranks if old else {})
    if old and old.is_recorded:
        old, row["before"] = old_names.of_entry(old), {}
        if not new or (old.case, old.docs, old.passed) != (new.case, new.docs, new.passed):
            before = _side(old.case, old.docs, old.passed)
            row["before"] = {key: value for key, value in before.items() if key not in after or value != after[key]}
    return row


def _side(case: Case, docs: Sequence[str], passed: bool) -> dict[str, Any]:
    """A ranking, with the expectations that it was held to."""
    return {
        "query": printable(case.query),
        "expects": expectation(case),
        "passed": None if case.unlabelled else passed,
        "window": case.window if case.expect_found and not case.unlabelled else 0,
        "grades": [[printable(doc), grade] for doc, grade in case.grades.items()],
        "docs": list(map(printable, docs[:_RANKS_SHOWN])),
        "total": len(docs),
    }


class _Passages:
    """A passage that several cases got stands once, and they refer to it by its number."""

    def __init__(self) -> None:
        self.table: list[dict[str, Any]] = []
        self.spent = 0
        self._numbers: dict[tuple[str, str, tuple[str, ...]], int] = {}
        self._folded = cache(normalize)

    def of_ranking(self, docs: Sequence[str], blocks: Sequence[Block], keywords: Sequence[str]) -> list[list[int]]:
        """The numbers of each document's passages."""
        numbers: dict[str, list[int]] = {doc: [] for doc in docs[:_RANKS_SHOWN]}
        wanted = list(map(normalize, keywords))
        for block in blocks:
            if block.doc in numbers and block.text.strip():
                held = tuple(word for word in wanted if word in self._folded(block.text)) if wanted else ()
                numbers[block.doc].append(self._number_of(block, held))
        return list(numbers.values())

    def _number_of(self, block: Block, keywords: tuple[str, ...]) -> int:
        key = (block.text, block.page, keywords)
        if key not in self._numbers:
            self._numbers[key] = len(self.table)
            pieces = marked_lines(block.text, keywords, _LONGEST)
            self.table.append({"pieces": pieces} | ({"page": printable(block.page)} if block.page else {}))
            self.spent += sum(map(len, pieces))
        self.spent += _REFERENCE_COST
        return self._numbers[key]


def passages_data(stories: Sequence[Story], recorded: Iterable[ShownBlocks]) -> dict[str, Any]:
    """`recorded` is in the order of the stories, and is read only as far as there is room."""
    passages, by_case = _Passages(), []
    for (change, _), (before, after) in zip(stories, recorded, strict=True):
        sides = {"before": (change.old, before), "after": (change.new, after)}
        by_case.append(
            {
                side: passages.of_ranking(ranked.docs, blocks, ranked.case.keywords)
                for side, (ranked, blocks) in sides.items()
                if ranked and blocks is not None
            }
        )
        if passages.spent >= _BUDGET:
            break
    return {"passages": passages.table, "passagesByCase": by_case}
