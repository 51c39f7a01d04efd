"""Which unjudged documents are worth a grade: those that could change the verdict.

The gate scores an unjudged document as irrelevant, which is the lower bound. Scoring it as relevant gives the upper
bound, and where both give one verdict no grade is needed (Carterette, Allan and Sitaraman, 2006).
"""

from collections.abc import Iterable

from ragsnap.gate.diff import rules
from ragsnap.gate.diff.changes import Change, every_change
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.findings import MetricFell, TagFell
from ragsnap.gate.run import Result
from ragsnap.gate.score.checks import check
from ragsnap.suite.recording.blocks import Blocks
from ragsnap.tools.labels.judging import graded

TOP_GRADE = 3


def deciding_a_failure(result: Result, blocks: Blocks) -> list[str]:
    """The documents that would help a failing case to pass, if it could pass. The most helpful come first."""

    def lacking(relevant: Iterable[str]) -> int:
        failure = check(graded(result.case, dict.fromkeys(relevant, 1)), blocks, result.docs)
        return 1 + len(failure.missing_docs) + len(failure.missing_keywords) if failure else 0

    unjudged = [doc for doc in result.docs[: result.case.window] if doc not in result.case.grades]
    if lacking(unjudged):
        return []
    left = {doc: lacking([doc]) for doc in unjudged}
    # One that passes the case alone makes the others unnecessary.
    most = 0 if 0 in left.values() else lacking([]) - 1
    return sorted((doc for doc in unjudged if left[doc] <= most), key=left.__getitem__)


def deciding_the_means(diff: Diff) -> dict[str, tuple[float, str]]:
    """Case id -> how much of its loss its most decisive document could take back, and that document.

    Empty where the means would fall too far whatever the grades. A failing case is decided on its own, and counts
    here as settled.
    """
    gate = diff.evaluation.gate
    at = diff.evaluation.scorer.names.index(gate.metric)
    best: dict[str, tuple[float, str]] = {}
    hoped: dict[str, Change] = {}
    for change in every_change(diff.changes):
        if not (change.new and change.scores and change.delta and diff.is_loss(change)):
            continue
        settled = change._replace(delta=0.0, scores=(change.scores[0], change.scores[0]))
        if change.is_objection:
            hoped[change.case_id] = settled
            continue
        unjudged = [doc for doc in overtakers(change) if doc not in change.new.case.grades]
        deltas = {doc: _if_relevant(diff, change, [doc], at).delta or 0.0 for doc in unjudged}
        if helpful := [doc for doc, delta in deltas.items() if delta > change.delta + rules.ROUNDING]:
            doc = max(helpful, key=deltas.__getitem__)
            best[change.case_id] = min(deltas[doc], 0.0) - change.delta, doc
            together = _if_relevant(diff, change, helpful, at)
            hoped[change.case_id] = together if max(together.delta or 0.0, deltas[doc]) < 0 else settled
    changes = {status: [hoped.get(each.case_id, each) for each in group] for status, group in diff.changes.items()}
    objections = rules.objections(gate, changes, rules.fallen_tags(gate, rules.tag_changes(changes, at)), 0, 0)
    return {} if any(isinstance(each, MetricFell | TagFell) for each in objections) else best


def overtakers(change: Change) -> list[str]:
    """The documents that now stand above a relevant one which was above them."""
    assert change.old and change.new
    old, new, relevant = change.old.docs, change.new.docs, change.new.case.relevant

    def is_above(doc: str, other: str, ranking: list[str]) -> bool:
        return doc in ranking and other not in ranking[: ranking.index(doc) + 1]

    others = (doc for doc in new if doc not in relevant)
    return [doc for doc in others if any(is_above(doc, each, new) and is_above(each, doc, old) for each in relevant)]


def _if_relevant(diff: Diff, change: Change, docs: Iterable[str], at: int) -> Change:
    assert change.old and change.new
    grades = change.new.case.grades | dict.fromkeys(docs, TOP_GRADE)
    before, after = (diff.evaluation.scorer.score(side.docs, grades) for side in (change.old, change.new))
    assert before and after
    return change._replace(scores=(before, after), delta=after[at] - before[at])
