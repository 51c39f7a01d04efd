"""The output of blame: on the terminal, and as reports/blame.md."""

from collections import Counter

from ragsnap.base.hints import command
from ragsnap.base.text import counted, listed, printable, shorten
from ragsnap.render import markdown
from ragsnap.render.tables import Table
from ragsnap.render.terminal import paragraphs, table
from ragsnap.tools.blame.blame_phrases import cause_text, limit_lines, undone_text
from ragsnap.tools.blame.findings import SETTING, Blame, Effect, Loss
from ragsnap.tools.blame.search import scores_as_before

_LEGEND = "Each cell shows what undoing that change alone does to the case."
_COLUMNS = 8
_TERMINAL_ROWS, _MARKDOWN_ROWS = 20, 200


def blame_text(blame: Blame) -> str:
    limits, causes = list(limit_lines(blame)), _causes(blame)[:_TERMINAL_ROWS]
    effects, cases = _effect_rows(blame, _TERMINAL_ROWS), _case_rows(blame, _TERMINAL_ROWS)
    return paragraphs(
        [_headline(blame), _reproduction(blame), _next_step(blame)],
        ["Cannot be replayed:", *(f"  {line}" for line in limits)] if limits else [],
        ["Causes:", *(f"  {line}" for line in causes)] if causes else [],
        ["What each change cost or won:", *table(effects), _untried(blame)] if effects else [],
        [_LEGEND, *table(cases, left=2)] if cases else [],
        [_cut_short(blame, _TERMINAL_ROWS)],
    )


def blame_markdown(blame: Blame) -> str:
    effects, cases = _effect_rows(blame, _MARKDOWN_ROWS), _case_rows(blame, _MARKDOWN_ROWS)
    return markdown.document(
        f"# {markdown.text(_headline(blame).removesuffix('.'))}",
        markdown.text(_reproduction(blame)),
        markdown.text(_next_step(blame)),
        markdown.section("Cannot be replayed", list(limit_lines(blame)), markdown.text),
        markdown.section("Causes", _causes(blame), markdown.text, _MARKDOWN_ROWS),
        *(["## What each change cost or won", markdown.table(effects), _untried(blame)] if effects else []),
        *(["## Lost cases against changes", _LEGEND, markdown.table(cases)] if cases else []),
        _cut_short(blame, _MARKDOWN_ROWS),
    )


def _headline(blame: Blame) -> str:
    commit, only = blame.commit, blame.question.only
    since = f"the baseline of {commit.date} ({commit.id[:7]})" if commit else "the baseline, which is not committed"
    if not blame.losses:
        return f"{f'{printable(only)} was not' if only else 'No case was'} lost since {since}."

    def kind(loss: Loss) -> str:
        if loss.case.unlabelled:
            return "unlabelled with other top documents"
        return "newly failing" if loss.newly_failing else f"lower in {blame.metric}"

    kinds = ", ".join(f"{count:,} {name}" for name, count in Counter(map(kind, blame.losses)).items())
    verb = "lost or changed" if blame.losses[-1].case.unlabelled else "lost"
    return f"{counted(len(blame.losses), 'case')} {verb} since {since}: {kinds}."


def _reproduction(blame: Blame) -> str:
    settings = sum(len(change.spelled) for change in blame.changes if change.kind == SETTING)
    documents = sum(change.documents for change in blame.changes) + len(blame.limits.documents)
    counts = ((settings, "setting"), (documents, "document"))
    changed = " and ".join(counted(count, noun) for count, noun in counts if count)
    if not changed:
        start = "There is no change to undo. Running again"
    elif blame.limits.documents:
        start = f"{changed} changed. Undoing what can be undone"
    else:
        start = f"{changed} changed. Undoing everything"
    if blame.reproduced:
        return f"{start} gives the baseline's rankings."
    if not blame.compared:
        return f"{start} cannot be checked: no case asks what it asked in the baseline."
    return (
        f"{start} does NOT give the baseline's rankings for {len(blame.unreproduced):,} of "
        f"{counted(blame.compared, 'case')} ({listed(blame.unreproduced)}), so the causes are not the whole story."
    )


def _next_step(blame: Blame) -> str:
    base, only, _ = blame.question
    if blame.losses:
        return ""
    if only and not blame.now[only].passed:
        return f"It fails all the same, and `{command('why', CASE=only)}` says why."
    if blame.changes or base or not blame.commit:
        return ""
    return (
        f"If this branch has updated the baseline, `{command('blame', BASE='<ref>')}` starts from where it left <ref>."
    )


def _causes(blame: Blame) -> list[str]:
    cases: dict[str, list[str]] = {}
    for loss in blame.losses:
        cases.setdefault(cause_text(loss, blame), []).append(loss.case.case_id)
    return [f"{listed(names, 8)}: {cause}" for cause, names in cases.items()]


def _effect_rows(blame: Blame, most: int) -> Table:
    rows = [
        [
            shorten(f"({number}) {undone_text(effect.changes, blame.values)}", 100),
            "-" if effect.delta is None else f"{round(effect.delta, 4) + 0.0:+.4f}",
            f"{effect.broken:,}",
            f"{effect.fixed:,}",
            f"{effect.changed:,}",
        ]
        for number, effect in enumerate(blame.effects[:most], 1)
    ]
    header = ["change", blame.metric, "cases broken", "fixed", "unlabelled changed"]
    width = len(header) if any(effect.changed for effect in blame.effects) else len(header) - 1
    return [row[:width] for row in (header, *rows)] if rows else []


def _untried(blame: Blame) -> str:
    alone = {effect.changes for effect in blame.effects} | blame.failures.keys()
    count = sum(change.documents for change in blame.changes if frozenset([change]) not in alone)
    return f"{counted(count, 'changed document')} {'was' if count == 1 else 'were'} not undone alone." if count else ""


def _case_rows(blame: Blame, most: int) -> Table:
    """A change that does nothing to any of the cases gets no column."""
    losses = blame.losses[:most]
    columns = {
        f"({number})": [_cell(loss, effect) for loss in losses] for number, effect in enumerate(blame.effects[:most], 1)
    }
    shown = [name for name, cells in columns.items() if set(cells) - {"-"}][:_COLUMNS]
    rows = [
        [
            shorten(loss.case.case_id, 60),
            "changed" if loss.case.unlabelled else "passes" if loss.now.passed else "fails",
            f"{loss.delta:+.3f}" if loss.delta else "-",
            *(columns[name][at] for name in shown),
        ]
        for at, loss in enumerate(losses)
    ]
    return [["lost case", "now", blame.metric, *shown], *rows] if shown else []


def _cell(loss: Loss, effect: Effect) -> str:
    reading = effect.readings[loss.case.case_id]
    if loss.case.case_id in effect.restored:
        return "restores" if scores_as_before(loss, reading) else "passes"
    gain = 0.0 if reading.score is None or loss.now.score is None else round(reading.score - loss.now.score, 3)
    return f"{gain:+.3f}" if gain else "-"


def _cut_short(blame: Blame, most: int) -> str:
    return "The rest is in reports/blame.json." if max(len(blame.losses), len(blame.effects)) > most else ""
