"""relabel: moves labels to where their text provably went, and makes the changes that a person has agreed to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.gate.reading import verdict_of
from ragsnap.render.terminal import paragraphs, section
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.judging import weakened
from ragsnap.tools.labels.label_check import proven_renames
from ragsnap.tools.labels.maps import mapped
from ragsnap.tools.labels.proposals import Proposal, Proposer, settled

_SHOWN = 30


class Relabelled(NamedTuple):
    # Each case before and after.
    edited: list[tuple[Case, Case]]
    # The ids of those that the gate will want a reason for.
    weakened: list[str]
    # What is still out of place. None where the pages have changed since they were recorded.
    proposals: list[Proposal] | None


def relabel(suite: Suite, maps: Sequence[str], take_all: bool, dry_run: bool) -> Relabelled:
    """Each of `maps` is old=new, as it was typed."""
    ours, theirs, _ = load_sides(suite) or (None, None, None)
    renames, proposer = proven_renames(suite, [theirs, ours]), _proposer(suite)
    with editing(suite.golden) as golden:
        written, cases = golden.cases, {}
        for case_id, case in mapped(suite, written, maps, proposer).items():
            if proposer and case.grades == written[case_id].grades:
                case = case._replace(grades=settled(proposer.verdict.changes[case_id]).grades)
            case = renames.of_case(case)
            cases[case_id] = proposer.proposal(case).fixed if proposer and take_all else case
        edited = [(written[case_id], case) for case_id, case in cases.items() if case != written[case_id]]
        if not dry_run:
            for _, case in edited:
                golden.put(case)
            golden.save()
    # To write down what the gate holds a case to needs no reason.
    held = {result.case.case_id: result.case for result in proposer.verdict.results} if proposer else written
    eased = weakened([(renames.of_case(held[case.case_id]), case) for _, case in edited], ours)
    if proposer is None:
        return Relabelled(edited, eased, None)
    return Relabelled(edited, eased, [each for each in map(proposer.proposal, cases.values()) if any(each[1:])])


def _proposer(suite: Suite) -> Proposer | None:
    """Renames and --map need no recording, and `loop` says what is wrong with one."""
    with suppress(InputError):
        verdict = verdict_of(suite, is_main=True)
        if verdict.run.lock and verdict.run.lock.documents == document_digests(suite):
            return Proposer(suite, verdict)
    return None


def relabel_text(done: Relabelled, dry_run: bool) -> str:
    proposals = done.proposals or []
    sections = {
        "Moves": _by_line((before.case_id, _change_lines(before, after)) for before, after in done.edited),
        "Proposed": _by_line((each.case.case_id, each.offers()) for each in proposals),
        "Lost, with nothing to propose": _by_line((each.case.case_id, each.losses()) for each in proposals),
    }
    summary = "Every label is in place. Nothing to move." if done.proposals == [] else "No label was moved."
    if done.edited:
        summary = f"{'Would move' if dry_run else 'Moved'} the labels of {counted(len(done.edited), 'case')}."
    return paragraphs(
        [summary],
        *(section(title, lines, str.splitlines, str, _SHOWN) for title, lines in sections.items()),
        [_map_advice(proposals), *_next_steps(done, dry_run)],
    )


def _by_line(lines_of_cases: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each text once, with the ids of the cases that it is about at the end of its first line."""
    users: dict[str, list[str]] = {}
    for case_id, texts in lines_of_cases:
        for text in texts:
            users.setdefault(text, []).append(case_id)
    return [f"{text}\n".replace("\n", f" (in {listed(ids, 3)})\n", 1).rstrip() for text, ids in users.items()]


def _change_lines(before: Case, after: Case) -> Iterator[str]:
    if left := [doc for doc in before.grades if doc not in after.grades]:
        came = [doc for doc in after.grades if doc not in before.grades]
        yield f"{listed(left)} -> {listed(came) or 'a label that it had already'}"
    for old, new in zip(before.keywords, after.keywords, strict=True):
        if old != new:
            yield f"{quoted(old)} -> {quoted(new)}"
    if before.scope != after.scope:
        yield printable(f"the scope {before.scope} -> {after.scope}")


def _map_advice(found: Sequence[Proposal]) -> str:
    pairs = [f"{old}={new}" for each in found for old, new in each.pages.items() if new]
    pairs += [f"{old}={new.keyword}" for each in found for old, new in each.keywords.items() if new]
    flags = []
    for pair in dict.fromkeys(pairs):
        flags += [f"--map={pair}"] if pair.startswith("-") else ["--map", pair]
    if len(flags) > _SHOWN:
        return f"If those are right, run `{command('relabel', '--all')}`. To take only some, give --map old=new."
    return f"If those are right, run `{printable(command('relabel', *flags))}`, or just give --all." if flags else ""


def _next_steps(done: Relabelled, dry_run: bool) -> Iterator[str]:
    if done.proposals is None:
        yield f"Next, run `{command('loop')}`. Only then can this command follow a split or a rewording."
    elif done.edited and not dry_run:
        has_new_scope = any(old.scope != new.scope for old, new in done.edited)
        yield f"Next, run `{command('loop' if has_new_scope else 'diff')}`."
    if done.weakened:
        names, review = listed(done.weakened), command("review")
        yield f"It is not proved that this is the same text, so {names} will need a reason. `{review}` asks for it."
