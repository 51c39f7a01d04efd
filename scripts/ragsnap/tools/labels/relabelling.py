"""relabel: moves the labels of renamed documents, and makes the other changes that a person has agreed to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.hints import command
from ragsnap.base.text import composed, counted, listed, normalize, printable, quoted
from ragsnap.gate.diff.verdict import drafts_to_renew
from ragsnap.gate.renames import Renames, renames_since
from ragsnap.render.terminal import paragraphs, section
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.recording.lock import Lock, previous_lock
from ragsnap.suite.suite import Suite
from ragsnap.tools.labels.judging import weakened
from ragsnap.tools.labels.proposals import Proposal, proposals, with_keyword, with_moved_label
from ragsnap.tools.labels.texts import Texts

_SHOWN = 30


class Relabelled(NamedTuple):
    # Each case before and after.
    edited: list[tuple[Case, Case]]
    # The ids of those that the gate will want a note for.
    weakened: list[str]
    # What is still out of place.
    proposals: list[Proposal]
    # Whether the documents have changed since they were recorded, or a case's scope has.
    needs_recording: bool
    unrecorded: list[str]


def proven_renames(locks: Iterable[Lock | None], now: Digests) -> Renames:
    """Where locks disagree, the first one counts."""
    found = [renames_since(lock, now) for lock in locks][::-1]
    return Renames(
        {old: new for each in found for old, new in each.docs.items()},
        {old: new for each in found for old, new in each.scopes.items()},
    )


def relabel(suite: Suite, maps: Sequence[str], take_all: bool, dry_run: bool) -> Relabelled:
    """Each of `maps` is old=new, as it was typed."""
    now, lock = document_digests(suite), previous_lock(suite.lock)
    baselines = [side for side in (load_sides(suite) or ())[:2] if side]
    renames = proven_renames([*(baseline.lock for baseline in baselines), lock], now)
    texts = Texts(suite, baselines[0].lock if baselines else None)
    drafts = drafts_to_renew(suite)
    with editing(suite.golden) as golden:
        cases = dict(golden.cases)
        if maps:
            _apply_maps(maps, cases, texts)
        for case_id, followed in drafts.items():
            if followed and case_id in cases and cases[case_id] == golden.cases[case_id]:
                cases[case_id] = cases[case_id]._replace(grades=followed.grades)
        cases = {case_id: renames.of_case(case) for case_id, case in cases.items()}
        if take_all:
            cases |= {each.case.case_id: each.fixed for each in proposals(list(cases.values()), texts)}
        edited = [(old, cases[case_id]) for case_id, old in golden.cases.items() if old != cases[case_id]]
        if not dry_run:
            for _, case in edited:
                golden.put(case)
            golden.save()
    # The gate has let these drafts follow their text already, or has stopped expecting their words.
    free = {case_id for case_id, draft in drafts.items() if draft is None or draft.grades == cases[case_id].grades}
    strict = [(old, new) for old, new in edited if old.case_id not in free]
    return Relabelled(
        edited,
        weakened(strict, renames.of_baseline(baselines[0]) if baselines else None),
        proposals(list(cases.values()), texts),
        lock is None or lock.documents != now or any(old.scope != new.scope for old, new in edited),
        texts.unrecorded,
    )


def _apply_maps(maps: Sequence[str], cases: dict[str, Case], texts: Texts) -> None:
    """Labels move first, so that a new keyword is looked for where its case now points."""
    labelled: dict[str, list[str]] = {}
    with_keywords: dict[str, list[str]] = {}
    for case_id, case in cases.items():
        for doc in case.grades:
            labelled.setdefault(doc, []).append(case_id)
        for keyword in case.keywords:
            with_keywords.setdefault(composed(keyword), []).append(case_id)
    pairs = _parsed_maps(maps, [*labelled, *with_keywords])
    users = [cases[case_id] for case_id in dict.fromkeys(each for old in pairs for each in labelled.get(old, ()))]
    proposed = {each.case.case_id: each.moves for each in proposals(users, texts)}
    for old in (old for old in pairs if old in labelled):
        cases |= _moved([cases[case_id] for case_id in labelled[old]], old, pairs[old], proposed, texts)
    for old in (old for old in pairs if old not in labelled):
        cases |= _reworded([cases[case_id] for case_id in with_keywords[old]], old, pairs[old], texts)


def _parsed_maps(maps: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
    known, parsed = set(names), dict[str, list[str]]()
    for text in map(composed, maps):
        # An id or a keyword may have an equals sign of its own.
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        if not splits:
            raise InputError(f"--map {quoted(text)} is not a pair. Write old=new, with two document ids or keywords.")
        old, new = next((pair for pair in reversed(splits) if pair[0] in known), splits[0])
        if old not in known:
            raise _refused(f"no case has the label or keyword {quoted(old)}", suggestion(old, known))
        parsed.setdefault(old, []).append(new)
    return parsed


def _moved(
    users: Sequence[Case], old: str, targets: list[str], proposed: Mapping[str, dict[str, list[str]]], texts: Texts
) -> dict[str, Case]:
    """Each case takes the targets that have its text. If that is known of none of them, each takes all."""
    for target in (target for target in targets if target not in texts.digests):
        raise _refused(f"the corpus has no document {quoted(target)}", suggestion(target, texts.digests))
    chosen = {}
    for case in users:
        by_text = [doc for doc in targets if doc in proposed.get(case.case_id, {}).get(old, ())]
        has_lost = not all(texts.has(old, keyword) for keyword in case.keywords)
        by_keywords = [doc for doc in targets if has_lost and all(texts.has(doc, each) for each in case.keywords)]
        chosen[case.case_id] = by_text or by_keywords
    is_known = any(chosen.values())
    return {
        case.case_id: with_moved_label(case, old, chosen[case.case_id] or targets)
        for case in users
        if chosen[case.case_id] or not is_known
    }


def _reworded(users: Sequence[Case], old: str, targets: list[str], texts: Texts) -> dict[str, Case]:
    """A case whose document still has the keyword keeps it, unless they all have."""
    losers = [case for case in users if not any(texts.has(doc, old) for doc in case.relevant)]
    changed: dict[str, Case] = {}
    for case in losers or users:
        spelled = next(keyword for keyword in case.keywords if composed(keyword) == old)
        for new in filter(normalize, targets):
            if not case.relevant or any(texts.may_have(doc, new) for doc in case.relevant):
                changed.setdefault(case.case_id, with_keyword(case, spelled, new))
    if not changed:
        docs = listed(sorted({doc for case in users for doc in case.relevant}))
        raise _refused(f"{quoted(targets[0])} is not in {docs or 'any document'}", " Copy the words from there.")
    return changed


def _refused(problem: str, advice: str) -> InputError:
    return InputError(f"--map: {problem}, so nothing was written.{advice}")


def relabel_text(done: Relabelled, dry_run: bool) -> str:
    moves = _by_line((before.case_id, line) for before, after in done.edited for line in change_lines(before, after))
    proposed = _by_line((each.case.case_id, line) for each in done.proposals for line in proposal_lines(each))
    lost = _by_line((each.case.case_id, line) for each in done.proposals for line in loss_lines(each))
    if done.edited:
        summary = f"{'Would move' if dry_run else 'Moved'} the labels of {counted(len(done.edited), 'case')}."
    else:
        summary = "No label was moved." if done.proposals else "Every label is in place. Nothing to move."
    sections = {"Moves": moves, "Proposed": proposed, "Lost, with nothing to propose": lost}
    return paragraphs(
        [summary],
        *(section(title, lines, str.splitlines, str, _SHOWN) for title, lines in sections.items()),
        [_map_advice(done.proposals), _next_step(done, dry_run)],
    )


def _by_line(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Each text once, with the ids of the cases that it is about at the end of its first line."""
    users: dict[str, list[str]] = {}
    for case_id, text in pairs:
        users.setdefault(text, []).append(case_id)
    return [f"{text}\n".replace("\n", f" (in {listed(ids, 3)})\n", 1).rstrip() for text, ids in users.items()]


def change_lines(before: Case, after: Case) -> Iterator[str]:
    left = [doc for doc in before.grades if doc not in after.grades]
    came = [doc for doc in after.grades if doc not in before.grades]
    if left:
        yield f"{listed(left)} -> {listed(came) or 'a label that it had already'}"
    for old, new in zip(before.keywords, after.keywords, strict=True):
        if old != new:
            yield f"{quoted(old)} -> {quoted(new)}"
    if before.scope != after.scope:
        yield printable(f"the scope {before.scope} -> {after.scope}")


def proposal_lines(proposal: Proposal) -> Iterator[str]:
    has_keywords = proposal.case.keywords and not proposal.keywords
    for old, targets in proposal.moves.items():
        reasons = ["the keywords"] if has_keywords and proposal.case.grades[old] > 0 else []
        if share := sum(proposal.shares.get(old, {}).get(doc, 0.0) for doc in targets):
            reasons.append(f"{min(share, 1.0):.0%} of its wording")
        which = f"which {'has' if len(targets) == 1 else 'have'} {' and '.join(reasons) or 'the passage'}"
        if targets:
            yield f"{printable(old)}: likely {listed(targets)}, {which}"
    for old, new in proposal.keywords.items():
        if new:
            yield f"{quoted(old)}: likely {quoted(new.keyword)}\n  the text now says {quoted(new.sentence, 300)}"


def loss_lines(proposal: Proposal) -> Iterator[str]:
    for old in (old for old, targets in proposal.moves.items() if not targets):
        if old not in proposal.shares:
            yield f"{printable(old)}: neither git nor a fixture has its old text. If it moved, give --map old=new"
        elif proposal.shares[old]:
            yield f"{printable(old)}: parts of it are in {listed(list(proposal.shares[old]))}, but not this one"
        else:
            yield f"{printable(old)}: its text was found in no other document"
    for old in (old for old, new in proposal.keywords.items() if not new):
        yield f"{quoted(old)}: no sentence of {listed(proposal.fixed.relevant)} took its place"


def _map_advice(found: Sequence[Proposal]) -> str:
    pairs = [f"{old}={new}" for each in found for old, targets in each.moves.items() for new in targets]
    pairs += [f"{old}={new.keyword}" for each in found for old, new in each.keywords.items() if new]
    flags = []
    for pair in dict.fromkeys(pairs):
        flags += [f"--map={pair}"] if pair.startswith("-") else ["--map", pair]
    if len(flags) > _SHOWN:
        return (
            f"If those are right, run `{command('relabel', '--all')}`. To take only some, give each as --map old=new."
        )
    return f"If those are right, run `{printable(command('relabel', *flags))}`, or just give --all." if flags else ""


def _next_step(done: Relabelled, dry_run: bool) -> str:
    lines = []
    if done.proposals and done.unrecorded:
        snapshot = command("snapshot")
        lines.append(f"The text of {listed(done.unrecorded, 3)} is not known before `{snapshot}`: run this again then.")
    if done.edited and not dry_run:
        lines.append(f"Next, run `{command('loop' if done.needs_recording else 'diff')}`.")
    if done.weakened:
        lines.append(
            f"The baseline cannot tell that this is the same text, so {listed(done.weakened)} will need a note. "
            f"`{command('review')}` asks for it."
        )
    return "\n".join(lines)
