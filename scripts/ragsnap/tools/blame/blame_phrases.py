"""The words for blame's changes, causes and limits."""

from collections.abc import Iterator, Sequence
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.secrets import redact
from ragsnap.base.text import counted, listed, printable, shorten
from ragsnap.render.findings import difference_lines
from ragsnap.tools.blame.findings import (
    ADDED,
    EDITED,
    REMOVED,
    RENAMED,
    SETTING,
    Blame,
    Change,
    Loss,
    Need,
    Question,
    Undone,
    Values,
)

_DOCUMENT_PHRASES = {ADDED: "the new {}", EDITED: "the edit of {}", REMOVED: "the removal of {}"}
_DOCUMENT_PHRASES |= {RENAMED: "the renaming of {} to {}"}
_MOST_NAMED = 6


def _change_text(change: Change, values: Values) -> str:
    if change.kind != SETTING:
        return _DOCUMENT_PHRASES[change.kind].format(*map(printable, change.names))
    name, *others = change.spelled
    move = " -> ".join(map(_value_text, values[name])) if name in values else "changed"
    return printable(f"{name} ({move})") + (f" with {listed(others)}" if others else "")


def _value_text(value: Any) -> str:
    return "unset" if value in (None, "") else shorten(redact(inline(value)), 60)


def undone_text(undone: Undone, values: Values) -> str:
    documents = [change for change in undone if change.kind != SETTING]
    named = [_change_text(change, values) for change in sorted(undone.difference(documents))]
    if len(documents) > 1:
        return _joined([*named, counted(sum(change.documents for change in documents), "changed document")])
    return _joined([*named, *(_change_text(change, values) for change in documents)])


def trial_text(done: int, undone: Undone, values: Values) -> str:
    what = f"without {undone_text(undone, values)}" if undone else "as things are now"
    so_far = f"{counted(done, 'trial')} so far. " if done else ""
    return shorten(f"{so_far}Running the queries {what}", 160)


def cause_text(loss: Loss, blame: Blame) -> str:
    named = [_change_text(change, blame.values) for change in loss.causes]
    verb = "changed by" if loss.case.unlabelled else "lost in part to" if loss.is_partial else "lost to"
    if loss.need is Need.UNEXPLAINED:
        if loss.relabelled and loss.newly_failing and not loss.delta:
            return "failing under expectations that were edited since the baseline"
        return f"{verb} something that cannot be undone here"
    if len(named) == 1:
        moved = any(old in loss.case.grades for old, _ in loss.causes[0].pairs)
        return f"{verb} {named[0]}" + (f" (`{command('relabel')}` moves the label)" if moved else "")
    if loss.need is Need.ANY:
        return f"{verb} {_joined(named)} together, and undoing any one restores it"
    if loss.need is Need.ALL:
        return f"{verb} {_joined(named)}, which must {'both' if len(named) == 2 else 'all'} be undone"
    return f"{verb} some of {_joined(named)} (`{_with_more_trials(blame.question)}` narrows them further)"


def _with_more_trials(question: Question) -> str:
    variables = {name: value for name, value in (("BASE", question.base), ("CASE", question.only)) if value}
    return command("blame", f"--trials={max(100, 2 * question.most_trials)}", **variables)


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= _MOST_NAMED else listed(names)


def limit_lines(blame: Blame) -> Iterator[str]:
    """What could not be replayed."""
    limits = blame.limits
    if limits.foreign_source:
        yield "The source's own documents, index and code: only its settings in ragsnap.toml are undone."
    if limits.documents:
        yield f"{counted(len(limits.documents), 'document')} of which git has no old text: {listed(limits.documents)}."
    if limits.unproven_documents and not blame.reproduced:
        yield "The documents: no commit has just those that the baseline was made from."
    for key in limits.addresses:
        yield f"{key}: the old one has another host, and today's secret is not sent there. Unset it to replay that."
    yield from (f"Still differs from the baseline: {line}." for line in difference_lines(limits.differences))
    if limits.shallow and (limits.documents or not blame.reproduced):
        yield "What lies before this shallow clone. Run `git fetch --unshallow`, or in CI check out the whole history."
    # A change that fails alone also fails in company, which need not be said again.
    alone = {undone for undone in blame.failures if len(undone) == 1}
    for undone, error in blame.failures.items():
        if undone in alone or not any(each <= undone for each in alone):
            reason = shorten(redact(error).partition("\n")[0], 240)
            yield f"Undoing {undone_text(undone, blame.values)} did not run: {reason}"
