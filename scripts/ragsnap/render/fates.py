"""What became of one question, and what the branch did to it, in the words of someone who wrote a page."""

from collections.abc import Iterator, Sequence

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.events import fallen_page, overtakers
from ragsnap.gate.explain import causes
from ragsnap.gate.passages import mean_length
from ragsnap.gate.reference import MERGE_BASE
from ragsnap.gate.run import Result
from ragsnap.gate.verdict import Change, Deed, Event, Kind, Verdict
from ragsnap.render.causes import cause_text, ordinal, reason
from ragsnap.render.findings import difference_lines
from ragsnap.suite.cases import decisions as kinds
from ragsnap.suite.cases.decisions import SUITE, outcome_text
from ragsnap.suite.cases.golden import Case

# These say no more than the old and new rank do.
_SAID_BY_THE_RANKS = (causes.Untraced, causes.PageCut, causes.NotEmpty, causes.KeywordUntraced, causes.KeywordGone)
_FAULTS = {
    kinds.OUT_OF_SCOPE: "gets {} from another scope",
    kinds.DELETED: "still gets {}, which was deleted",
    kinds.EMPTIED: "gets {} with no text",
    kinds.REPEATED: "gets one passage of {} again and again",
}


def question_of(change: Change) -> str:
    """A query that was removed may be private, and is known by its id alone."""
    if change.case_id == SUITE:
        return "the check"
    name = printable(change.case_id)
    return f"{quoted(change.case.query, 80)} ({name})" if change.case.query else name


def event_text(event: Event | None, verdict: Verdict) -> str:
    # What lies between a baseline and a branch may be main's doing too.
    subject, changes = ("This branch", "changes") if verdict.reference.kind == MERGE_BASE else ("This change", "alters")
    if event is None:
        return f"{subject} affects the check as a whole."
    pages = list(map(printable, event.pages))
    match event.deed:
        case Deed.DELETES_PAGE if event.pages[0] in verdict.run.passed_over:
            return f"{subject} leaves {pages[0]} out of the search."
        case Deed.DELETES_PAGE:
            return f"{subject} deletes {pages[0]}."
        case Deed.CUTS_PAGE if not verdict.page_words.get(event.pages[0]):
            return f"{subject} leaves {pages[0]} empty, hidden from readers or unreadable."
        case Deed.CUTS_PAGE:
            return f"{subject} cuts text from {pages[0]}, and no other page takes it over."
        case Deed.MOVES_ANSWER:
            return f"{subject} moves an answer from {pages[0]} to {pages[1]}."
        case Deed.ADDS_PAGE | Deed.EDITS_PAGE:
            added = verdict.reference.documents.added
            deeds = [f"{'adds' if page in added else 'edits'} {printable(page)}" for page in event.pages]
            return f"{subject} {' and '.join(deeds)}."
        case Deed.EDITS_OTHER_PAGES:
            return f"{subject} {changes} other pages: {listed(_changed_pages(verdict), 3)}."
        case Deed.CHANGES_SETUP:
            return f"{subject} {changes} {_setup_text(verdict)}"
        case Deed.ADDS_CASE:
            return f"{subject} adds these questions."
        case Deed.REMOVES_CASE:
            return f"{subject} removes these questions from the tests."
        case Deed.EASES_CASE:
            return f"{subject} {changes} what these questions expect."
    return "No page, setting or watched file changed, so the cause lies elsewhere."


def _changed_pages(verdict: Verdict) -> list[str]:
    added, removed, edited, renamed = verdict.reference.documents
    return [*added, *removed, *edited, *renamed.values()]


def _setup_text(verdict: Verdict) -> str:
    reference = verdict.reference
    files = reference.changed_files
    parts = [f"{name} ({values})" if values else name for name, values in files.items()]
    others = difference_lines([each for each in reference.other_changes if each.name not in files])
    parts = [*(f"the search ({line})" for line in others), *parts]
    if pages := _changed_pages(verdict):
        parts.insert(min(len(parts), 3), counted(len(pages), "page"))
    if len(parts) == 1:
        return f"{printable(parts[0])}."
    variables = {"BASE": reference.base.ref} if reference.base else {}
    return f"{listed(parts, 4)}. `{command('blame', **variables)}` finds which of these did it."


def fate_of(change: Change, verdict: Verdict) -> str:
    parts = list(_of_the_test(change))
    if change.new:
        parts += [*_of_the_ranking(change, change.new, verdict), *_of_the_answer(change, change.new)]
        parts += _of_the_passages(change, change.new, verdict)
    if any(term.kind == kinds.NOISIER for term in change.losses):
        parts.append("the search gives a worse answer more often than it did")
    accepted = [each for each in change.decisions if each.outcome != kinds.ANY_RESULT]
    if accepted and change.case_id in verdict.due:
        parts.append(f"only [{outcome_text(term for each in accepted for term in each.outcome)}] was accepted")
    return "; ".join(parts) or "is as it was"


def cause_of(change: Change) -> str:
    """The step that lost the answer, where that is known and adds to the question's fate."""
    cause, event = change.cause, change.event
    is_deleted = event and event.deed is Deed.DELETES_PAGE and not isinstance(cause, causes.PassedOver)
    is_told = is_deleted or isinstance(cause, _SAID_BY_THE_RANKS)
    if cause is None or is_told or (isinstance(cause, causes.BelowWindow) and not cause.legs):
        return ""
    return cause_text(cause)


def outdated_text(result: Result) -> str:
    """Which of a draft's words an edit removed."""
    written = result.written or result.case
    gone = [quoted(keyword) for keyword in written.keywords if keyword not in result.case.keywords]
    return f"{listed(result.case.relevant)} no longer has {listed(gone) or 'the words of its query'}"


def _of_the_test(change: Change) -> Iterator[str]:
    eased = change.weakening
    if change.old and not change.new:
        successor = eased.edits[0].new if eased else "none"
        if successor != "none":
            yield f"is now named {successor}"
        else:
            yield "is no longer tested" if eased else "was drafted from words that are gone, and is replaced"
    elif eased:
        yield from map(str, eased.edits[:5])
        if eased.would_fail:
            yield "it would fail as it was"


def _rank(case: Case, docs: Sequence[str]) -> int:
    return next((rank for rank, doc in enumerate(docs, 1) if case.grades.get(doc, 0) > 0), 0)


def _place(rank: int) -> str:
    return ordinal(rank) if rank else "not found"


def _of_the_ranking(change: Change, new: Result, verdict: Verdict) -> Iterator[str]:
    old, first = change.old, printable(new.docs[0]) if new.docs else ""
    if not new.case.expect_found and new.docs:
        yield f"should find nothing, and finds {first}"
    elif old and change.overlap is not None:
        yield _first_difference(old.docs, new.docs)
    if not new.case.relevant or new.query_gone:
        return
    # Other labels never make a result look better.
    is_relabelled = old and old.case.relevant and change.weakening and not (change.moves or new.failure)
    now = _rank(old.case if old and is_relabelled else new.case, new.docs)
    before = _rank(old.case, old.docs) if old and old.is_recorded and old.case.relevant else None
    if before is None:
        place = f"{listed(new.case.relevant, 2)} is {_place(now)}"
    elif before != now or change.moves:
        place = f"was {_place(before)}, now {_place(now)}"
    else:
        if old and (page := fallen_page(change)):
            was, now = (docs.index(page) + 1 if page in docs else 0 for docs in (old.docs, new.docs))
            yield f"another of its pages, {printable(page)}, was {_place(was)}, now {_place(now)}"
        return
    if now != 1 and first and not is_relabelled:
        new_pages = verdict.reference.documents.added
        ahead = sorted(overtakers(change), key=lambda doc: doc not in new_pages) or new.docs[:1]
        added = "the new page " * (ahead[0] in new_pages and len(ahead) == 1)
        place += f", behind {added}{listed(ahead, 2)}" if now else f"; {first} comes first"
    if now > new.case.window and change.fails_anew:
        place += " (it must be first)" if new.case.window == 1 else f" (it must be in the top {new.case.window})"
    yield place


def _first_difference(before: Sequence[str], after: Sequence[str]) -> str:
    if not after:
        return f"got {counted(len(before), 'page')}, and now gets nothing"
    at = next((at for at, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1), None)
    if at is None:
        return f"got {counted(len(before), 'page')}, and now gets {len(after):,}"
    return f"the {ordinal(at + 1)} page was {printable(before[at])}, and is now {printable(after[at])}"


def _of_the_answer(change: Change, new: Result) -> Iterator[str]:
    failure = new.failure
    if change.is_newly_outdated:
        yield outdated_text(new)
    if not (failure and change.fails_anew):
        return
    lost = {term.kind for term in change.losses}
    for doc, percent in failure.cut.items():
        page = printable(doc) if len(new.case.relevant) > 1 else "its page"
        if percent < 100:
            yield f"{page} lost {percent}% of its words"
        elif doc != fallen_page(change):
            yield f"all the text of {page} is gone"
    if isinstance(change.cause, causes.KeywordGone):
        yield cause_text(change.cause)
    elif kinds.MISSING_KEYWORDS in lost and kinds.NOT_FOUND not in lost:
        keywords = listed(list(map(quoted, failure.missing_keywords)), 2)
        yield f"the passage with {keywords} is {'no longer' if change.old else 'not'} returned"
    elif failure.missing_docs and len(new.case.relevant) > 1:
        yield reason(new.case, failure._replace(missing_keywords={}, cut={}))
    if change.likely:
        yield f"its answer may have moved to {printable(change.likely)}"


def _of_the_passages(change: Change, new: Result, verdict: Verdict) -> Iterator[str]:
    for kind, docs in change.new_faults.items():
        yield _FAULTS[kind].format(listed(docs, 2))
    shrunk = next((term for term in change.losses if term.kind == kinds.SHRUNK), None)
    # Other passages are often shorter by chance.
    if shrunk and any(each.kind is Kind.SHRUNK for each in (*verdict.objections, *verdict.warnings)):
        yield f"its passages are {shrunk.amount}% shorter, at {counted(mean_length(new) or 0, 'character')}"
