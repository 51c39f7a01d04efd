"""The one account of a verdict. The terminal, the comment and the page each lay it out."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.events import fallen_page, overtakers
from ragsnap.gate.reference import NONE
from ragsnap.gate.verdict import ADDED, FIXED, MOVED, REMOVED, SHUFFLED, UNCHANGED, Change, Deed, Event, Kind, Verdict
from ragsnap.render.fates import event_text, fate_of, question_of
from ragsnap.render.findings import limit_text, objection_text, questions, warning_lines
from ragsnap.render.tables import tally
from ragsnap.suite.cases.decisions import SUITE, outcome_text

PASS, FAIL, CANNOT_TELL, NO_BASELINE = "PASS", "FAIL", "CANNOT TELL", "NO BASELINE"
# These follow from a lost answer, and add nothing to it in a headline.
_OF_MEANS = (Kind.MEAN_FELL, Kind.PEOPLES_MEAN_FELL, Kind.TAG_FELL)
_OF_PAGES = (Deed.DELETES_PAGE, Deed.CUTS_PAGE, Deed.EDITS_PAGE, Deed.ADDS_PAGE, Deed.MOVES_ANSWER)


class Group(NamedTuple):
    """What the branch did, and the questions that it touched."""

    title: str
    changes: Sequence[Change]


class Reason(NamedTuple):
    text: str
    cases: Sequence[str]


class Account(NamedTuple):
    word: str
    headline: str
    reasons: Sequence[Reason]
    # What a reader must know before trusting the rest.
    caveats: Sequence[str]
    # What keeps the check red, the worst first.
    groups: Sequence[Group]
    # What is worth knowing and fails nothing, the most telling first.
    remarks: Sequence[str]
    # How to mend it. Each layout adds its own way to accept it.
    advice: str
    figure: str


def account_of(verdict: Verdict, was_run: bool = True, without: Container[Kind] = ()) -> Account:
    """Where the search was not run, the committed results were judged in its place."""
    word, headline = headline_of(verdict)
    if not was_run:
        headline = f"nothing was run, as the search could not be reached. By the committed results, {headline}"
    due = list(map(verdict.change_of, verdict.due))
    return Account(
        word,
        headline,
        [Reason(objection_text(each, verdict), each.cases) for each in verdict.objections],
        list(_caveats(verdict)),
        _groups(due, verdict),
        [
            *_remarks(verdict),
            *(f"Warning: {line}" for line in warning_lines(verdict, [kind for kind in Kind if kind not in without])),
        ],
        _advice(due),
        _figure(verdict),
    )


def headline_of(verdict: Verdict) -> tuple[str, str]:
    reference = verdict.reference
    if verdict.run.is_stale:
        return CANNOT_TELL, "the recorded results are stale"
    if reference.kind == NONE:
        return NO_BASELINE, tally(verdict.summary, verdict.run)
    objections = verdict.objections
    if any(each.kind is Kind.NEWLY_FAILING for each in objections):
        objections = [each for each in objections if each.kind not in _OF_MEANS]
    parts = [objection_text(each, verdict) for each in objections[:3]]
    if objections[3:]:
        parts.append(f"and {counted(len(objections[3:]), 'more reason')}")
    if verdict.accepted:
        parts.append(accepted_text(verdict))
    headline = "; ".join(parts) or _passing_text(verdict)
    if verdict.run.mode != reference.baseline.mode:
        headline += f" ({verdict.run.mode} against a {reference.baseline.mode} baseline)"
    return FAIL if objections else PASS, headline


def accepted_text(verdict: Verdict) -> str:
    count, unexplained = len(verdict.accepted), sum(not each.reason for each in verdict.accepted)
    eased = sum(bool(each.weakening) for each in verdict.accepted)
    parts = [counted(count - eased, "loss", "losses")] if eased < count else []
    parts += [f"{counted(eased, 'change')} to the tests"] if eased else []
    accepted = f"{' and '.join(parts)} accepted"
    if not unexplained:
        return f"{accepted}, {'each ' * (count > 1)}with a reason"
    return f"{accepted}, {f'{unexplained:,} of them ' * (unexplained < count)}with no reason"


def has_news(verdict: Verdict) -> bool:
    """Whether anything changed for a question, or needs a reader's attention."""
    return bool(verdict.objections or verdict.removed_text or verdict.suite.losses or _notable(verdict))


def _notable(verdict: Verdict) -> list[Change]:
    changes = verdict.changes.values()
    return [each for each in changes if each.event or each.status not in (UNCHANGED, SHUFFLED)]


def _is_lower(change: Change) -> bool:
    """The gate's metric may not count every fall."""
    return change.delta < 0 or (
        change.status == MOVED and bool(change.scores and fallen_page(change)) and not change.delta
    )


def _passing_text(verdict: Verdict) -> str:
    changes, base = _notable(verdict), verdict.reference.base
    counts = {
        ("has its answer further down", "have their answers further down"): sum(map(_is_lower, changes)),
        ("follows its answer to another page", "follow their answers"): sum(bool(each.moves) for each in changes),
        ("is fixed", "are fixed"): sum(each.status == FIXED for each in changes),
        ("is new", "are new"): sum(each.status == ADDED for each in changes),
        ("with no labels gets other results", "with no labels get other results"): len(changed_unlabelled(verdict)),
    }
    news = [questions(count, *verbs) for verbs, count in counts.items() if count]
    if outdated := sum(each.is_newly_outdated for each in changes):
        news.append(f"{counted(outdated, 'drafted question')} outdated")
    if verdict.removed_text:
        news.append(f"{counted(len(verdict.removed_text), 'section')} removed")
    if news or changes or any(each.kind is Kind.SHRUNK for each in verdict.warnings):
        return "; ".join([tally(verdict.summary, verdict.run), *news[:3]])
    if any(each.status == SHUFFLED for each in verdict.changes.values()) or any(verdict.reference.documents):
        return f"every answer is found as before; {tally(verdict.summary, verdict.run)}"
    against = printable(base.ref) if base and base.has_baseline and not base.doubt else "the baseline"
    return f"same results as {against}; {tally(verdict.summary, verdict.run)}"


def changed_unlabelled(verdict: Verdict) -> list[Change]:
    """The most changed first."""
    changed = [change for change in verdict.changes.values() if change.overlap is not None]
    return sorted(changed, key=lambda change: (round(change.overlap or 0, 9), change.case_id))


def _caveats(verdict: Verdict) -> Iterator[str]:
    if not (base := verdict.reference.base):
        return
    ref = printable(base.ref)
    if not base.has_baseline:
        yield f"{ref} has no baseline, so the whole suite is new there."
    if base.doubt:
        yield f"{ref} could not be told apart from this branch, so its baseline stands in: {printable(base.doubt)}"
    if base.is_red:
        reasons = {each.case_id: f" (accepted here: {each.reason})" for each in verdict.decisions if each.reason}
        cases = listed([case_id + reasons.get(case_id, "") for case_id in base.lost]) or "its own check is red"
        yield f"Already wrong on {ref}, and not held against this branch: {cases}."


def _groups(changes: Iterable[Change], verdict: Verdict) -> list[Group]:
    by_event: dict[Event | None, list[Change]] = {}
    for change in changes:
        by_event.setdefault(change.event, []).append(change)
    return [Group(event_text(event, verdict), group) for event, group in by_event.items()]


def _remarks(verdict: Verdict) -> Iterator[str]:
    """One line for each kind of thing. It names the first few, and --verbose has them all."""
    told = {*verdict.due, *(change.case_id for change in verdict.accepted)}
    others = [change for change in _notable(verdict) if change.case_id not in told]
    fallen, added = [each for each in others if _is_lower(each)], set(verdict.reference.documents.added)

    def line(lead: str, changes: Sequence[Change], most: int = 2) -> Iterator[str]:
        if texts := [f"{question_of(each)}: {fate_of(each, verdict)}{_reason(each)}" for each in changes[:most]]:
            rest = f" And {len(changes) - most:,} more." if len(changes) > most else ""
            yield f"{lead}: {'. '.join(texts)}.{rest}"

    yield from line("Accepted", verdict.accepted, 3)
    # An old copy that takes first place is the commonest way for an answer to go wrong.
    fallen.sort(key=lambda each: added.isdisjoint(overtakers(each)))
    yield from line("Further down", fallen)
    if moved := [each for each in verdict.changes.values() if each.moves]:
        moves = [f"{question_of(each)} from {old} to {new}" for each in moved for old, new in each.moves.items()]
        yield f"Answers that moved, and are tested there from now on: {listed(moves, 3)}."
    if verdict.removed_text:
        yield f"Text that is on no page any more: {listed(removed_text_lines(verdict), 3)}."
    yield from line("Other results", [each for each in changed_unlabelled(verdict) if each.case_id not in told])
    if outdated := [each.case_id for each in others if each.is_newly_outdated and each.status != REMOVED]:
        yield f"Drafts whose words were edited away: {listed(outdated)}. `{command('draft')}` replaces them."


def _reason(change: Change) -> str:
    return f". Reason: {printable(change.reason).rstrip('.')}" if change.reason else ""


def removed_text_lines(verdict: Verdict) -> list[str]:
    """Those that answered a question first."""
    lines = []
    for doc, heading, cases in sorted(verdict.removed_text, key=lambda each: not each.cases):
        asked = listed([question_of(verdict.changes[case_id]) for case_id in cases], 2)
        section = f"{quoted(heading, 60)} in {doc}" if heading else f"a part of {doc} with no heading"
        lines.append(section + f", which answered {asked}" * bool(cases))
    return lines


def _advice(due: Sequence[Change]) -> str:
    if not due:
        return ""
    if all(change.event and change.event.deed in _OF_PAGES for change in due):
        return "restore or mend the page." if len({each.event for each in due}) == 1 else "restore or mend the pages."
    return "undo or mend the change."


def _figure(verdict: Verdict) -> str:
    change = verdict.gate_change
    parts = list(filter(None, map(limit_text, verdict.objections)))[:3]
    if change and (change.wins or change.losses):
        parts.insert(0, f"Search quality ({change.name}): {change.before:.3f} -> {change.after:.3f}.")
    return " ".join(parts)


def next_step(account: Account, verdict: Verdict) -> str:
    """For someone at a terminal."""
    base = verdict.reference.base
    if account.word == CANNOT_TELL:
        return f"Next: run `{command('loop')}` to record the results again."
    if account.word == NO_BASELINE:
        return f"Next: look the results over, then run `{command('baseline-update')}`."
    variables = {"BASE": base.ref} if base else {}
    return f"Next: {account.advice} If the change is meant, run `{command('review', **variables)}`." * bool(verdict.due)


def accept_lines(verdict: Verdict) -> list[str]:
    """With a reason after each, these turn the check green."""
    names = {case_id: case_id if case_id == SUITE else printable(case_id) for case_id in verdict.due}
    return [f"{names[case_id]} [{printable(outcome_text(terms))}]: " for case_id, terms in verdict.due.items()]
