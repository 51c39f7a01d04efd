"""The output of relabel."""

from collections.abc import Sequence

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable
from ragsnap.render.terminal import paragraphs, section
from ragsnap.suite.cases.golden import Case
from ragsnap.tools.labels.relabelling import Proposal

_SHOWN = 30


def relabel_text(
    edited: Sequence[tuple[Case, Case]], weakened: Sequence[str], proposals: Sequence[Proposal], dry_run: bool
) -> str:
    """`edited` has each case before and after, and `weakened` the ids of those whose new labels the guard will stop."""
    moves: dict[str, list[str]] = {}
    for before, after in edited:
        for move in _moves(before, after):
            moves.setdefault(move, []).append(before.case_id)
    summary = f"{'Would move' if dry_run else 'Moved'} the labels of {counted(len(edited), 'case')}."
    return paragraphs(
        [summary if edited else "No label was moved." if proposals else "Every label is in place. Nothing to move."],
        section("Moves", list(moves), lambda move: [f"{move} (in {listed(moves[move], 3)})"], str, _SHOWN),
        section("Not moved, since the content differs", proposals, _proposal_lines, lambda each: each.old, _SHOWN),
        [
            _map_advice(proposals),
            _note_advice(weakened),
            f"Next, run `{command('loop')}`." if edited and not dry_run else "",
        ],
    )


def _moves(before: Case, after: Case) -> list[str]:
    left, came = (
        [doc for doc in one.grades if doc not in other.grades] for one, other in ((before, after), (after, before))
    )
    moves = (
        [f"{old} -> {new}" for old, new in zip(left, came, strict=True)]
        if len(left) == len(came)
        else [f"{listed(left)} -> {listed(came) or 'a label that it had already'}"]
    )
    return moves + ([f"the scope {before.scope} -> {after.scope}"] if before.scope != after.scope else [])


def _proposal_lines(proposal: Proposal) -> list[str]:
    users = f"(in {listed(proposal.case_ids, 3)})"
    if not proposal.new:
        return [f"{proposal.old} {users}: no document is like it"]
    reasons = ["has the keywords"] if proposal.has_keywords else []
    reasons += [f"has {proposal.shared:.0%} of its wording"] if proposal.shared else []
    return [f"{proposal.old} {users}: likely {proposal.new}, which {' and '.join(reasons) or 'has the nearest name'}"]


def _map_advice(proposals: Sequence[Proposal]) -> str:
    flags = [word for each in proposals[:_SHOWN] if each.new for word in ("--map", f"{each.old}={each.new}")]
    return f"If those are right, run `{printable(command('relabel', *flags))}`." if flags else ""


def _note_advice(weakened: Sequence[str]) -> str:
    if not weakened:
        return ""
    update = command("baseline-update", NOTE="the reason")
    return f"The baseline cannot tell that these are the same documents, so {listed(weakened)} will need `{update}`."
