"""The output of blame: on the terminal, and as reports/blame.md."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.secrets import redact
from ragsnap.base.text import counted, listed, printable, shorten
from ragsnap.gate.noise import noisier
from ragsnap.render import markdown
from ragsnap.render.findings import difference_lines
from ragsnap.render.noise import noisier_text
from ragsnap.render.tables import Table
from ragsnap.render.terminal import paragraphs, table
from ragsnap.suite.recording.lock import INDEX
from ragsnap.tools.blame.changes import (
    ADDED,
    EDITED,
    REAL_INDEX,
    REMOVED,
    RENAMED,
    SETTING,
    WATCHED,
    InputChange,
    Undone,
    Values,
)
from ragsnap.tools.blame.inquiry import Blame, Effect
from ragsnap.tools.blame.search import Loss, Need

_PHRASES = {
    ADDED: "the new {}",
    EDITED: "the edit of {}",
    REMOVED: "the removal of {}",
    RENAMED: "the renaming of {} to {}",
    WATCHED: "the change to {}",
    REAL_INDEX.kind: "the state of the real index",
}
_LEGEND = "Each cell shows what undoing that change alone does to the case."
_MOST_NAMED, _COLUMNS = 6, 8
_TERMINAL_ROWS, _MARKDOWN_ROWS = 20, 200


def blame_text(blame: Blame) -> str:
    limits, causes = list(limit_lines(blame)), _causes(blame)[:_TERMINAL_ROWS]
    effects, cases = _effect_rows(blame, _TERMINAL_ROWS), _case_rows(blame, _TERMINAL_ROWS)
    return paragraphs(
        [_headline(blame), *_summary(blame)],
        ["Causes:", *(f"  {line}" for line in causes)] if causes else [],
        ["Cannot be replayed:", *(f"  {line}" for line in limits)] if limits else [],
        ["What each change cost or won:", *table(effects), _untried(blame)] if effects else [],
        [_LEGEND, *table(cases, left=2)] if cases else [],
        [_cut_short(blame, _TERMINAL_ROWS)],
    )


def blame_markdown(blame: Blame) -> str:
    effects, cases = _effect_rows(blame, _MARKDOWN_ROWS), _case_rows(blame, _MARKDOWN_ROWS)
    return markdown.document(
        f"# {markdown.text(_headline(blame).removesuffix('.'))}",
        *map(markdown.text, _summary(blame)),
        markdown.section("Causes", _causes(blame), markdown.text, _MARKDOWN_ROWS),
        markdown.section("Cannot be replayed", list(limit_lines(blame)), markdown.text),
        *(["## What each change cost or won", markdown.table(effects), _untried(blame)] if effects else []),
        *(["## Lost cases against changes", _LEGEND, markdown.table(cases)] if cases else []),
        _cut_short(blame, _MARKDOWN_ROWS),
    )


def trial_text(done: int, undone: Undone, values: Values) -> str:
    what = f"without {undone_text(undone, values)}" if undone else "as things are now"
    if REAL_INDEX in undone:
        what = "in an unchanged scratch copy"
    so_far = f"{counted(done, 'trial')} so far. " if done else ""
    return shorten(f"{so_far}Running the queries {what}", 160)


def undone_text(undone: Undone, values: Values) -> str:
    files = [change for change in undone if change.kind != SETTING]
    if len(files) <= 1:
        return _joined([_change_text(change, values) for change in (*sorted(undone.difference(files)), *files)])
    settings = [_change_text(change, values) for change in sorted(undone.difference(files))]
    return _joined([*settings, *_counts(files, "changed ")])


def _counts(changes: Collection[InputChange], adjective: str = "", more_documents: int = 0) -> list[str]:
    counts = {
        "setting": sum(len(change.spelled) for change in changes if change.kind == SETTING),
        "watched file": sum(change.kind == WATCHED for change in changes),
        "document": sum(change.documents for change in changes) + more_documents,
    }
    return [counted(count, adjective + noun) for noun, count in counts.items() if count]


def _change_text(change: InputChange, values: Values) -> str:
    if change.kind != SETTING:
        return _PHRASES[change.kind].format(*map(printable, change.names))
    name, *others = change.spelled
    move = " -> ".join(map(_value_text, values[name])) if name in values else "changed"
    return printable(f"{name} ({move})") + (f" with {listed(others)}" if others else "")


def _value_text(value: Any) -> str:
    return "unset" if value in (None, "") else shorten(redact(inline(value)), 60)


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= _MOST_NAMED else listed(names)


def cause_text(loss: Loss, blame: Blame) -> str:
    verb = "changed by" if loss.case.unlabelled else "lost to"
    if loss.is_partial:
        verb = "lost in part to"
    named = _joined([_change_text(change, blame.past.values) for change in loss.causes])
    if not loss.causes:
        if loss.relabelled and loss.newly_failing and not loss.delta:
            return "failing under expectations that were edited since the baseline"
        return f"{verb} {_beyond_trials(blame)}"
    if loss.causes == [REAL_INDEX]:
        return f"{verb} {named}, since one built afresh is right (`{command('seed', '--rebuild')}`)"
    if len(loss.causes) == 1:
        moved = any(old in loss.case.grades for old, _ in loss.causes[0].pairs)
        return f"{verb} {named}" + (f" (`{command('relabel')}` moves the label)" if moved else "")
    if loss.need is Need.ANY:
        return f"{verb} {named} together, and undoing any one restores it"
    if loss.need is Need.ALL:
        return f"{verb} {named}, which must {'both' if len(loss.causes) == 2 else 'all'} be undone"
    base, only, most_trials = blame.question
    variables = {name: value for name, value in (("BASE", base), ("CASE", only)) if value}
    more = command("blame", f"--trials={max(100, 2 * most_trials)}", **variables)
    return f"{verb} some of {named} (`{more}` narrows them further)"


def _beyond_trials(blame: Blame) -> str:
    new_index = next((each for each in blame.differences if each.part == INDEX and each.before and each.after), None)
    # An index that the ingest builds is new whenever one of its inputs is.
    if new_index is None or blame.past.suite.settings.can_rebuild:
        return "something that cannot be undone here"
    index = f"the new index ({_value_text(new_index.before)} -> {_value_text(new_index.after)})"
    code = blame.past.files.kept_watched
    return printable(index + (f" or to the change to {listed(code)}" if code else ""))


def limit_lines(blame: Blame) -> Iterator[str]:
    """What could not be replayed."""
    past, files = blame.past, blame.past.files
    for line in difference_lines([*blame.differences, *past.differences]):
        yield f"Still differs from the baseline: {line}."
    if files.kept_watched:
        yield f"Watched files that changed, and were not undone: {listed(files.kept_watched, 20)}."
    if not past.undoes_files:
        settings = past.suite.settings
        could = settings.with_values({"lookup.local-index": True}).runs_in_a_copy and not settings.runs_in_a_copy
        advice = " If the index lies inside the checkout, set lookup.local-index." if could else ""
        yield f"The source's own documents, index and code: only its settings in ragsnap.toml are undone.{advice}"
    if files.unfound:
        yield f"{counted(len(files.unfound), 'document')} of which git has no old text: {listed(files.unfound)}."
    if files.unproven and not blame.reproduced:
        yield "The documents: no commit has just those that the baseline was made from."
    for key in past.withheld:
        yield f"{key}: the old one has another host, and today's secret is not sent there. Unset it to replay that."
    if (files.unfound or not blame.reproduced) and past.origin.repository.is_shallow:
        yield "What lies before this shallow clone. Run `git fetch --unshallow`, or in CI check out the whole history."
    # The smallest trial that failed for a reason stands for all of them.
    smallest: dict[str, Undone] = {}
    for undone in sorted(blame.trials.failures, key=len):
        smallest.setdefault(shorten(" ".join(redact(blame.trials.failures[undone]).split()), 400), undone)
    for reason, undone in smallest.items():
        trial = "A scratch copy" if REAL_INDEX in undone else f"Undoing {undone_text(undone, past.values)}"
        yield f"{trial} did not run: {printable(reason)}"


def _headline(blame: Blame) -> str:
    commit, only = blame.past.origin.commit, blame.question.only
    since = f"the baseline of {commit.date} ({commit.id[:7]})" if commit else "the baseline, which is not committed"
    if not blame.losses:
        return f"{printable(only)} was not lost since {since}." if only else f"No case was lost since {since}."

    def kind(loss: Loss) -> str:
        if loss.case.unlabelled:
            return "unlabelled with other top documents"
        return "newly failing" if loss.newly_failing else f"lower in {blame.metric}"

    kinds = ", ".join(f"{count:,} {name}" for name, count in Counter(map(kind, blame.losses)).items())
    verb = "lost or changed" if blame.losses[-1].case.unlabelled else "lost"
    return f"{counted(len(blame.losses), 'case')} {verb} since {since}: {kinds}."


def _summary(blame: Blame) -> Iterator[str]:
    past, (base, only, _) = blame.past, blame.question
    if changed := _joined(_counts(past.changes, more_documents=len(past.files.unfound))):
        start = f"{changed} changed. Undoing {'what can be undone' if past.files.unfound else 'everything'}"
    else:
        start = "There is no change to undo. Running again"
    if blame.reproduced:
        yield f"{start} gives the baseline's rankings."
    elif not blame.compared:
        yield f"{start} cannot be checked: no case asks what it asked in the baseline."
    else:
        yield (
            f"{start} does NOT give the baseline's rankings for {len(blame.unreproduced):,} of "
            f"{counted(blame.compared, 'case')} ({listed(blame.unreproduced)}), so the causes are not the whole story."
        )
    if excused := [f"{len(names):,} {reason}" for reason, names in blame.excused.items() if names]:
        yield f"Cases that the gate does not hold against the change: {', '.join(excused)}."
    if past.recorded and (noise := noisier(past.origin.baseline, past.recorded)):
        harmful = [each.changes for each in blame.effects if (each.delta or 0) < 0 and not each.within_noise]
        cause = _joined([undone_text(each, past.values) for each in harmful]) or _beyond_trials(blame)
        yield f"The gate objects that {noisier_text(noise)}. That is owed to {cause}."
    if blame.losses:
        return
    if only and not blame.now[only].passed:
        yield f"It fails all the same, and `{command('why', CASE=only)}` says why."
    elif not past.changes and not base and past.origin.commit:
        from_base = command("blame", BASE="<ref>")
        yield f"If this branch has updated the baseline, `{from_base}` starts from where it left <ref>."


def _causes(blame: Blame) -> list[str]:
    cases: dict[str, list[str]] = {}
    for loss in blame.losses:
        cases.setdefault(cause_text(loss, blame), []).append(loss.case.case_id)
    return [f"{listed(names, 8)}: {cause}" for cause, names in cases.items()]


def _effect_rows(blame: Blame, most: int) -> Table:
    rows = [["change", blame.metric, "cases broken", "fixed", "unlabelled changed"]]
    for number, effect in enumerate(blame.effects[:most], 1):
        delta = "-" if effect.delta is None else f"{round(effect.delta, 4) + 0.0:+.4f}"
        name = shorten(f"({number}) {undone_text(effect.changes, blame.past.values)}", 100)
        counts = (effect.broken, effect.fixed, effect.changed)
        rows.append([name, "noise" if effect.within_noise else delta, *(f"{count:,}" for count in counts)])
    if not any(effect.changed for effect in blame.effects):
        rows = [row[:-1] for row in rows]
    return rows if blame.effects else []


def _untried(blame: Blame) -> str:
    files = [change for change in blame.past.files.changes if frozenset([change]) not in blame.trials]
    return f"Not undone alone: {_joined(_counts(files, 'changed '))}." if files else ""


def _case_rows(blame: Blame, most: int) -> Table:
    """A change that does nothing to any of the cases gets no column."""
    losses, columns = blame.losses[:most], []
    for number, effect in enumerate(blame.effects[:most], 1):
        cells = [_cell(loss, effect) for loss in losses]
        if set(cells) - {"-"}:
            columns.append([f"({number})", *cells])
    if not columns:
        return []
    rows = [["lost case", "now", blame.metric]]
    for loss in losses:
        state = "passes" if loss.now.passed else "fails"
        delta = f"{loss.delta:+.3f}" if loss.delta else "-"
        rows.append([shorten(loss.case.case_id, 60), "changed" if loss.case.unlabelled else state, delta])
    return [[*row, *cells] for row, *cells in zip(rows, *columns[:_COLUMNS], strict=True)]


def _cell(loss: Loss, effect: Effect) -> str:
    reading = effect.readings[loss.case.case_id]
    if loss.is_restored_by(reading):
        return "restores" if loss.scores_as_before(reading) else "passes"
    if reading.score is None or loss.now.score is None:
        return "-"
    gain = round(reading.score - loss.now.score, 3)
    # Now is the best of several tries, so another may be lower by noise alone.
    is_noise = gain < 0 and len(reading.tries) > 1
    return f"{gain:+.3f}" if gain and not is_noise else "-"


def _cut_short(blame: Blame, most: int) -> str:
    return "The rest is in reports/blame.json." if max(len(blame.losses), len(blame.effects)) > most else ""
