"""A case follows its answer to another page, and a draft drops what an edit took from it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.gate.run import Result
from ragsnap.gate.score.checks import check
from ragsnap.gate.score.metrics import Scorer
from ragsnap.gate.whereabouts import Gone, Moved, PageEdits, Reworded
from ragsnap.suite.baseline.reviewed import BaselineCase
from ragsnap.suite.cases.golden import EXTRACTED, Case
from ragsnap.suite.recording.sketches import query_words

# In 376 real edits of three manuals, no page lost so many percent of its words.
_CUT = 25
_NOTHING: Mapping[str, str] = {}


class Followed(NamedTuple):
    """What the edits since a reference did to one of its cases."""

    # What it is held to now.
    case: Case
    outdated: bool
    query_gone: bool
    # An expected page -> the page that has its answer now.
    moves: Mapping[str, str] = _NOTHING
    # An expected page -> the percentage of its words that are on no page any more.
    cut: Mapping[str, int] = {}
    # A page that may have its answer now, which is not proved.
    likely: str = ""


def follow(
    old: BaselineCase, result: Result | None, edits: PageEdits, follows_edits: bool, agreed: str = ""
) -> Followed:
    """`agreed` is the page that someone says has the answer now."""
    case = old.case
    is_draft = follows_edits and case.origin == EXTRACTED and (result is None or result.case.origin == EXTRACTED)
    followed = Followed(case, is_draft and old.outdated, is_draft and old.query_gone)
    touched = [doc for doc in case.relevant if edits.touches(doc)]
    if not (touched or agreed):
        return followed
    cut = {doc: percent for doc in touched if (percent := _percent_cut(doc, old, edits)) > _CUT}
    moves, likely, is_removed = {}, list[str](), False
    for doc in touched:
        match edits.whereabouts(doc, edits.passage(doc, old.answer)):
            case Moved(pages) if doc not in cut and case.grades.get(_best(pages, result), 1) > 0:
                moves[doc] = _best(pages, result)
            case Moved(pages):
                likely += pages
            case Reworded(page):
                likely.append(page)
            case Gone():
                is_removed = True
    if agreed and case.relevant and agreed not in case.relevant:
        source = _answering_page(old, touched)
        moves[source] = agreed
        cut.pop(source, None)
    followed = followed._replace(case=with_moves(case, moves), moves=moves, cut=cut)
    # Most of a passage may have gone to one page, and its keyword to another.
    if result and not agreed and (page := _likely_page(case, likely, result, edits)) not in moves.values():
        followed = followed._replace(likely=page)
    return _without_what_was_taken(followed, edits, is_removed) if is_draft and not cut else followed


def _percent_cut(doc: str, old: BaselineCase, edits: PageEdits) -> int:
    if doc not in edits.changed or doc in old.lacks.docs or old.page_words.get(doc) == 0:
        return 0
    words = old.page_words.get(doc, edits.before(doc).words)
    if not words:
        return 100 * edits.is_removed(doc)
    return -(100 * (edits.words_kept(doc) - words) // words)  # Rounded up.


def _best(pages: Sequence[str], result: Result | None) -> str:
    return next((doc for doc in (result.docs if result else ()) if doc in pages), pages[0])


def _answering_page(old: BaselineCase, touched: Sequence[str]) -> str:
    pages = touched or old.case.relevant
    return next((doc for doc in old.docs if doc in pages), pages[0])


def _likely_page(case: Case, pages: Sequence[str], result: Result, edits: PageEdits) -> str:
    """One that the reader gets, and that has a part of the answer, or new text with the keywords that its page lost."""
    gone = [doc for doc in case.relevant if edits.is_removed(doc) or any(edits.took(k, doc) for k in case.keywords)]
    pages = list(pages)
    for doc, text in zip(*result.blocks, strict=True) if gone and case.keywords else ():
        if edits.has_new_text(doc) and all(normalize(keyword) in normalize(text) for keyword in case.keywords):
            pages.append(doc)
    return next((doc for doc in result.docs if doc in pages and doc not in case.grades), "")


def _without_what_was_taken(followed: Followed, edits: PageEdits, answer_is_removed: bool) -> Followed:
    """The query is gone with half of its words, or with any one that left together with the answer."""
    case = followed.case

    def is_taken(word: str) -> bool:
        return all(edits.took(word, doc) for doc in case.relevant)

    keywords = tuple(keyword for keyword in case.keywords if not is_taken(keyword))
    had = [word for word in query_words(case) if any(edits.before(doc).has.get(word, True) for doc in case.relevant)]
    taken = sum(map(is_taken, had))
    query_gone = followed.query_gone or (taken > 0 and (answer_is_removed or 2 * taken >= len(had)))
    outdated = followed.outdated or query_gone or keywords != case.keywords
    return followed._replace(case=case._replace(keywords=keywords), outdated=outdated, query_gone=query_gone)


def with_moves(case: Case, moves: Mapping[str, str]) -> Case:
    grades: dict[str, int] = {}
    for doc, grade in case.grades.items():
        page = moves.get(doc, doc)
        grades[page] = max(grade, grades.get(page, grade))
    return case._replace(grades=grades)


def caught_up(case: Case, old: BaselineCase, followed: Followed) -> Case:
    """A case of the golden set, which may lag behind, with the moves and the edits that the gate knows of."""
    held = followed.case
    for earlier in filter(None, (old.written, old.case)):
        if left := (earlier.grades.keys() - held.grades.keys()) & case.grades.keys():
            arrived = {doc: grade for doc, grade in held.grades.items() if grade != earlier.grades.get(doc)}
            stayed = {doc: grade for doc, grade in case.grades.items() if doc not in left}
            case = case._replace(grades=stayed | arrived)
        if followed.outdated:
            taken = set(earlier.keywords).difference(held.keywords)
            case = case._replace(keywords=tuple(keyword for keyword in case.keywords if keyword not in taken))
    return case


def is_outdated(case: Case, followed: Followed) -> bool:
    """A draft that was given a new keyword has been mended. The case is one that has `caught_up`."""
    return followed.query_gone or (followed.outdated and set(case.keywords) <= set(followed.case.keywords))


def held_result(result: Result, old: BaselineCase, followed: Followed, scorer: Scorer) -> Result:
    case = caught_up(result.case, old, followed)
    if case != result.case:
        scores, failure = scorer.score(result.docs, case.grades), check(case, result.blocks, result.docs)
        result = result._replace(case=case, written=result.case, scores=scores, failure=failure)
    if followed.query_gone:  # It asks for something that its page no longer says.
        return result._replace(outdated=True, query_gone=True, scores=None, failure=None)
    return result._replace(outdated=is_outdated(case, followed))
