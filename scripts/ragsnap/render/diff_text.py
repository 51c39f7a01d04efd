"""A verdict on the terminal. It fits on a screen for any suite, unless it is asked for in full."""

from collections.abc import Iterator, Sequence

from ragsnap.base.hints import command
from ragsnap.base.text import printable, shorten
from ragsnap.gate.verdict import Verdict
from ragsnap.render import details, tables
from ragsnap.render.account import FAIL, Account, Group, next_step
from ragsnap.render.fates import cause_of, fate_of, question_of
from ragsnap.render.terminal import headline, paragraphs, table

_LINES_OF_A_PASS, _LINES_OF_LOSSES, _REMARKS_BESIDE_LOSSES = 12, 24, 3
_WITH_A_CAUSE, _WIDEST = 3, 400


def diff_text(
    account: Account,
    verdict: Verdict,
    colour: bool,
    verbose: bool = False,
    step: str | None = None,
    lines: int = _LINES_OF_A_PASS,
) -> str:
    """`step` takes the place of the usual advice. A pass has at most so many `lines`."""
    top = [headline(account.word, account.headline, colour), *map(printable, account.caveats)]
    step = next_step(account, verdict) if step is None else step
    if verbose:
        return paragraphs(top, *_in_full(account, verdict), [step])
    more = f"`{_verbose(verdict)}` shows"
    if account.word != FAIL:
        room = lines - len(top) - bool(step)
        return "\n".join(filter(None, [*top, *_at_most(account.remarks, room, more), step]))
    return paragraphs(
        top,
        _losses(account.groups, verdict, more),
        _at_most(account.remarks, _REMARKS_BESIDE_LOSSES, more),
        [step, f"{account.figure} {more} every figure." if account.figure else ""],
    )


def _verbose(verdict: Verdict) -> str:
    base = verdict.reference.base
    return command("diff", **({"BASE": base.ref} if base else {}), VERBOSE=True)


def _at_most(remarks: Sequence[str], most: int, more: str) -> list[str]:
    lines = [printable(shorten(remark, 2 * _WIDEST)) for remark in remarks[: max(most, 1)]]
    if len(remarks) > len(lines):
        lines[-1] += f" ({more} {len(remarks) - len(lines):,} more.)"
    return lines


def _group_lines(group: Group, verdict: Verdict, rows: int, causes: int) -> Iterator[str]:
    yield printable(shorten(group.title, _WIDEST))
    for at, change in enumerate(group.changes[:rows]):
        yield "  " + printable(shorten(f"{question_of(change)}   {fate_of(change, verdict)}", _WIDEST))
        if at < causes and (cause := cause_of(change)):
            yield "    " + printable(shorten(f"Why: {cause}", _WIDEST))


def _losses(groups: Sequence[Group], verdict: Verdict, more: str) -> list[str]:
    """Every deed gets its share of the room, so that a large one does not hide the others."""
    total = sum(len(group.changes) for group in groups)
    groups = groups[: _LINES_OF_LOSSES // 2]
    causes = _WITH_A_CAUSE if total <= _WITH_A_CAUSE * 2 else 0
    rows = _LINES_OF_LOSSES
    while sum(1 + min(rows, len(group.changes)) for group in groups) > _LINES_OF_LOSSES:
        rows -= 1
    lines = [line for group in groups for line in _group_lines(group, verdict, rows, causes)]
    if left := total - sum(len(group.changes[:rows]) for group in groups):
        lines.append(f"And {left:,} more. {more} them all, and reports/diff.json has them too.")
    return lines


def _in_full(account: Account, verdict: Verdict) -> Iterator[Sequence[str]]:
    yield [f"  - {reason.text}" for reason in account.reasons]
    for group in account.groups:
        yield list(_group_lines(group, verdict, len(group.changes), len(group.changes)))
    yield list(map(printable, [*account.remarks, *details.comparison_lines(verdict)]))
    for title, count, lines in details.listings(verdict):
        yield [f"{title} ({count:,}):", *(f"  {printable(line)}" for line in lines)]
    yield table(tables.change_table(verdict.metrics)) if verdict.metrics else []
    yield table(tables.origin_table(verdict.summary, verdict.run.gate.metric))
    yield table(details.tag_change_table(verdict)) if verdict.summary.tags else []
    yield [details.confidence(verdict.gate_change), *tables.shares(verdict.summary)]
