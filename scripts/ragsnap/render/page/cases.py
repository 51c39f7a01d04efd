"""Each case as the page shows it. Keys with nothing to say are left out, to keep a large page small."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ragsnap.base.text import printable, quoted, shorten
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.score.unlabelled import TOP, Changed
from ragsnap.render import phrases, tables
from ragsnap.render.causes import cause_text, reason
from ragsnap.render.page.changes import weakening_data
from ragsnap.render.page.stories import STATUSES, Story
from ragsnap.suite.cases.golden import Case, params_text

RANKS_SHOWN = 30


def cases_data(diff: Diff, stories: Sequence[Story], blame: Mapping[str, Any] | None) -> dict[str, Any]:
    metric = diff.evaluation.gate.metric
    at = diff.evaluation.scorer.names.index(metric)
    blamed = {each["caseId"]: printable(each["cause"]) for each in blame["cases"]} if blame else {}

    def row(story: Story) -> dict[str, Any]:
        parts = _identity(story) | _failure(story) | _rankings(story) | _movement(story, metric, at)
        return _without_blanks(parts | {"blame": blamed.get(story.case.case_id)})

    return {
        "metric": metric,
        "against": "" if diff.shown.baseline is None else "Baseline" if diff.shown is diff else "Base",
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
        "weakening": weakening_data(story.weakening) if story.weakening else None,
    }


def _failure(story: Story) -> dict[str, Any]:
    if not (story.new and story.change and story.change.cause):
        return {}
    return {"reason": reason(story.case, story.new.failure), "cause": cause_text(story.change.cause)}


def _rankings(story: Story) -> dict[str, Any]:
    """`before` has only what differs from `after`."""
    old, new = story.old, story.new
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
