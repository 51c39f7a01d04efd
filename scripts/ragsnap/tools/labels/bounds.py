"""Which unjudged documents are worth a grade: those that could change the verdict.

The gate scores an unjudged document as irrelevant, which is the lower bound. Scoring it as relevant gives the upper
bound, and where both give one verdict no grade is needed (Carterette, Allan and Sitaraman, 2006).
"""

from collections.abc import Iterable

from ragsnap.gate.events import overtakers
from ragsnap.gate.judge import with_decisions
from ragsnap.gate.run import Result
from ragsnap.gate.score.checks import check
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.cases.decisions import RANK, as_it_is
from ragsnap.tools.labels.judging import graded


def worth_a_grade(verdict: Verdict) -> dict[str, str]:
    """Case id -> the document to ask about, or "" where no grade would help."""
    of_failures, of_falls = {}, {}
    for change in map(verdict.change_of, verdict.due):
        if change.new and change.is_failing:
            of_failures[change.case_id] = _deciding_a_failure(change.new)
        elif change.delta < 0 and (docs := [doc for doc in overtakers(change) if doc not in change.case.grades]):
            of_falls[change.case_id] = docs[0]
    # A failing case is decided on its own, and counts here as settled.
    hoped = (as_it_is(case_id, "") for case_id in (*of_failures, *of_falls))
    if of_falls and any(RANK in each.terms for each in with_decisions(verdict, hoped).objections):
        return of_failures
    return of_failures | of_falls


def _deciding_a_failure(result: Result) -> str:
    def lacking(relevant: Iterable[str]) -> int:
        failure = check(graded(result.case, dict.fromkeys(relevant, 1)), result.blocks, result.docs)
        return 1 + len(failure.missing_docs) + len(failure.missing_keywords) if failure else 0

    unjudged = [doc for doc in result.docs[: result.case.window] if doc not in result.case.grades]
    if lacking(unjudged) or not lacking([]):
        return ""
    return min(unjudged, key=lambda doc: lacking([doc]))
