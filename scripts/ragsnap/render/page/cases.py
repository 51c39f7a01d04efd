"""Each case as the page shows it, with its passages. Keys with nothing to say are left out, to keep it small."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.text import normalize, printable, quoted, shorten
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.noise import Flaky
from ragsnap.gate.renames import Renames
from ragsnap.gate.score.overlap import TOP, Changed
from ragsnap.gate.shown_blocks import Block, ShownBlocks
from ragsnap.gate.weakening import Weakening
from ragsnap.render import phrases, tables
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.findings import edit_text, under_old_text
from ragsnap.render.page.stories import STATUSES, Story
from ragsnap.render.passages import marked_lines
from ragsnap.suite.cases.golden import Case, params_text

RANKS_SHOWN = 30

_LONGEST = 4000
# Passages go to the cases in order of interest until this many characters are spent, so that the page stays quick.
_BUDGET = 6_000_000
_REFERENCE_COST = 8


def cases_data(diff: Diff, stories: Sequence[Story], blame: Mapping[str, Any] | None) -> dict[str, Any]:
    metric = diff.evaluation.gate.metric
    at = diff.evaluation.scorer.names.index(metric)
    blamed = {each["caseId"]: printable(each["cause"]) for each in blame["cases"]} if blame else {}
    old_names = {new: old for old, new in diff.shown.documents.renamed.items()}
    if diff.shown is diff:
        against = "Baseline"
        no_text = f"The baseline keeps no text. `{command('report', BASE='main')}` reads the old passages from git."
    else:
        against, no_text = "Base", "Git has no readable fixture of this case at the base, so there are no passages."

    def row(story: Story) -> dict[str, Any]:
        parts = _identity(story) | _failure(story) | _rankings(story, old_names) | _movement(story, metric, at)
        return _without_blanks(parts | {"blame": blamed.get(story.case.case_id)})

    return {
        "metric": metric,
        "against": against if diff.shown.baseline else "",
        "noOldText": no_text,
        "oldNames": [[printable(new), printable(old)] for new, old in old_names.items()],
        "statuses": {key: status._asdict() for key, status in STATUSES.items()},
        "cases": list(map(row, stories)),
    }


def _identity(story: Story) -> dict[str, Any]:
    case = story.case
    return {
        "id": printable(case.case_id),
        "query": printable(case.query),
        "statuses": story.statuses,
        "tags": list(map(printable, case.tags)),
        "origin": case.origin,
        "scope": quoted(case.scope) if case.scope else "",
        "params": printable(shorten(params_text(case.params), 1000)),
        "weakening": weakening_lines(story.weakening) if story.weakening else None,
        "accepted": story.loss and (printable(story.loss.note) or "No reason was given."),
        "outdated": phrases.outdated_text(story.new) if story.new and story.new.outdated else "",
        "flaky": story.flaky and tries_text(story.flaky),
    }


def weakening_lines(weakening: Weakening) -> list[str]:
    note = weakening.note and f"Accepted on this branch: {printable(weakening.note)}"
    return list(filter(None, [*map(edit_text, weakening.edits), under_old_text(weakening), note]))


def tries_text(flaky: Flaky) -> str:
    return f"failed {flaky.failed} of {flaky.tries} tries"


def _failure(story: Story) -> dict[str, Any]:
    if not (story.new and story.change and story.change.cause):
        return {}
    return {"reason": reason(story.case, story.new.failure), "cause": cause_text(story.change.cause)}


def _rankings(story: Story, old_names: Mapping[str, str]) -> dict[str, Any]:
    """`before` has only what differs from `after`."""
    # The gate gave the old side the documents' present names, and a reader knows it by the names that it had.
    old, new = story.old and Renames(old_names, {}).of_entry(story.old), story.new
    after = _side(new.case, new.docs, new.passed) if new else {}
    row: dict[str, Any] = {"after": after or None, "stages": _stages(story)}
    if old and new and (old.case, old.docs, old.passed) == (new.case, new.docs, new.passed):
        row["before"] = {}
    elif old:
        before = _side(old.case, old.docs, old.passed)
        row["before"] = {key: value for key, value in before.items() if key not in after or value != after[key]}
    return row


def _movement(story: Story, metric: str, at: int) -> dict[str, Any]:
    row: dict[str, Any] = {}
    if story.change and story.change.scores and story.delta:
        before, after = (scores[at] for scores in story.change.scores)
        row |= {"delta": story.delta, "figure": f"{story.delta:+.3f}"}
        row["figureText"] = f"{metric} went from {before:.3f} to {after:.3f}."
    if story.changed:
        row["firstDifference"] = _first_difference(story.changed)
        row["figure"] = f"overlap {story.changed.overlap:.2f}"
        row["figureText"] = (
            f"Its top {TOP} documents changed. Their overlap is {story.changed.overlap:.2f}, "
            "where 1 is the same ranking and 0 is nothing in common. The first ranks count most."
        )
    return row


def _first_difference(changed: Changed) -> str:
    pairs = enumerate(zip_longest(changed.before, changed.after), 1)
    rank, (old, new) = next((rank, pair) for rank, pair in pairs if pair[0] != pair[1])
    return printable(f"rank {rank} was {old or 'empty'}, and is now {new or 'empty'}")


def _side(case: Case, docs: Sequence[str], passed: bool) -> dict[str, Any]:
    """A ranking, with the expectations that it was held to."""
    return {
        "query": printable(case.query),
        "expects": phrases.expectation(case),
        "passed": None if case.unlabelled else passed,
        "window": case.window if case.expect_found and not case.unlabelled else 0,
        "grades": [[printable(doc), grade] for doc, grade in case.grades.items()],
        "docs": list(map(printable, docs[:RANKS_SHOWN])),
        "total": len(docs),
    }


def _stages(story: Story) -> tables.Table:
    ranks = story.new.stage_ranks() if story.new else {}
    return tables.leg_table(ranks, story.old.ranks if story.old else {}) if ranks else []


def _without_blanks(row: dict[str, Any]) -> dict[str, Any]:
    # An empty `before` says that all is the same.
    return {key: value for key, value in row.items() if value or value == {}}


class _Passages:
    """A passage that several cases got stands once, and they refer to it by its number."""

    def __init__(self) -> None:
        self.table: list[dict[str, Any]] = []
        self.spent = 0
        self._numbers: dict[tuple[str, str, tuple[str, ...]], int] = {}
        self._folded = cache(normalize)

    def of_ranking(self, docs: Sequence[str], blocks: Sequence[Block], keywords: Sequence[str]) -> list[list[int]]:
        """The numbers of each document's passages."""
        numbers: dict[str, list[int]] = {doc: [] for doc in docs[:RANKS_SHOWN]}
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
    for story, (before, after) in zip(stories, recorded, strict=True):
        sides = {"before": (story.old, before), "after": (story.new, after)}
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
