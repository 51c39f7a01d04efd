"""The output of blame: on the terminal, and as reports/blame.md."""

from collections.abc import Collection, Iterator, Sequence

from ragsnap.base.hints import command
from ragsnap.base.secrets import redact
from ragsnap.base.text import counted, listed, printable, shorten
from ragsnap.base.value_changes import move_text
from ragsnap.engine.variants import median_try
from ragsnap.render import markdown
from ragsnap.render.fates import fate_of, question_of
from ragsnap.render.findings import difference_lines, questions
from ragsnap.render.tables import Table
from ragsnap.render.terminal import paragraphs, table
from ragsnap.suite.cases.decisions import NOISIER
from ragsnap.suite.recording.lock import INDEX
from ragsnap.suite.settings.rules import HTTP
from ragsnap.tools.blame import changes as kinds
from ragsnap.tools.blame.changes import REAL_INDEX, SETTING, WATCHED, InputChange, Undone
from ragsnap.tools.blame.inquiry import Blame, Effect
from ragsnap.tools.blame.losses import Loss, Need, is_relabelled

_PHRASES = {
    kinds.ADDED: "the new page {}",
    kinds.EDITED: "the edit of {}",
    kinds.REMOVED: "the removal of {}",
    kinds.RENAMED: "the renaming of {} to {}",
    WATCHED: "the change to {}",
    REAL_INDEX.kind: "the state of the real index",
}
_LEGEND = "What undoing each change alone does to a question"
_MOST_NAMED, _COLUMNS = 6, 8
_TERMINAL_ROWS, _MARKDOWN_ROWS = 20, 200


def blame_text(blame: Blame) -> str:
    lists, tables, rest = _parts(blame, _TERMINAL_ROWS)
    return paragraphs(
        [_headline(blame), *_summary(blame)],
        *([f"{title}:", *(f"  {line}" for line in lines)] for title, lines in lists.items() if lines),
        *([f"{title}:", *table(rows)] for title, rows in tables.items() if rows[1:]),
        rest,
    )


def blame_markdown(blame: Blame) -> str:
    lists, tables, rest = _parts(blame, _MARKDOWN_ROWS)
    return markdown.document(
        f"# {markdown.text(_headline(blame).removesuffix('.'))}",
        *map(markdown.text, _summary(blame)),
        *(markdown.section(markdown.text(title), lines, markdown.text) for title, lines in lists.items()),
        *(f"## {title}\n\n{markdown.table(rows)}" for title, rows in tables.items() if rows[1:]),
        *rest,
    )


def _parts(blame: Blame, most: int) -> tuple[dict[str, list[str]], dict[str, Table], list[str]]:
    """The lists and the tables by their titles, and the last lines."""
    lists: dict[str, list[str]] = {}
    for loss in blame.losses[:most]:
        line = f"{question_of(loss.change)}: {fate_of(loss.change, blame.verdict)}"
        cause = cause_text(loss, blame)
        lists.setdefault(cause[0].upper() + cause[1:], []).append(line)
    lists["What could not be tried"] = list(limit_lines(blame))
    tables = {"What each change cost or won": _effect_rows(blame, most), _LEGEND: _case_rows(blame, most)}
    rest = []
    if untried := [change for change in blame.past.files.changes if frozenset([change]) not in blame.trials]:
        rest.append(f"Not undone alone: {_joined(_counts(untried, 'changed '))}.")
    if max(len(blame.losses), len(blame.effects)) > most:
        rest.append("The rest is in reports/blame.json.")
    return lists, tables, rest


def trial_text(undone: Undone) -> str:
    """A line and no bar, since the number of trials is not known beforehand."""
    if REAL_INDEX in undone:
        return "Asking in an unchanged scratch copy."
    return shorten(f"Asking without {undone_text(undone)}.", 160) if undone else "Asking as things are now."


def undone_text(undone: Undone) -> str:
    files = [change for change in undone if change.kind != SETTING]
    settings = map(_change_text, sorted(undone.difference(files)))
    return _joined([*settings, *(_counts(files, "changed ") if files[1:] else map(_change_text, files))])


def _counts(changes: Collection[InputChange], adjective: str = "") -> list[str]:
    counts = {
        "setting": sum(len(change.spelled) for change in changes if change.kind == SETTING),
        "file": sum(change.kind == WATCHED for change in changes),
        "page": sum(change.documents for change in changes),
    }
    return [counted(count, adjective + noun) for noun, count in counts.items() if count]


def _change_text(change: InputChange) -> str:
    detail = f" ({change.detail})" if change.detail else ""
    if change.kind != SETTING:
        return printable(_PHRASES[change.kind].format(*change.names) + detail)
    name, *others = change.spelled
    return printable(name + detail) + (f" with {listed(others)}" if others else "")


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= _MOST_NAMED else listed(names)


def cause_text(loss: Loss, blame: Blame) -> str:
    change, named = loss.change, _joined(list(map(_change_text, loss.causes)))
    verb = "lost in part to" if loss.least_fall < 0 else "lost to"
    if change.case.unlabelled:
        verb = "changed by"
    if not loss.causes:
        if is_relabelled(change) and change.is_failing and not change.delta:
            return "failing under expectations that were edited since the baseline"
        return f"{verb} {_beyond_trials(blame)}"
    if loss.causes == [REAL_INDEX]:
        return f"{verb} {named}, since one built afresh is right (`{command('seed', '--rebuild')}`)"
    if len(loss.causes) == 1:
        return f"{verb} {named}"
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
    index = printable(f"the new index ({move_text(new_index.before, new_index.after)})")
    kept = list(map(_change_text, blame.past.files.kept))
    return f"{index} or to {listed(kept)}" if kept else index


def _not_undone(blame: Blame) -> list[str]:
    files, (added, removed, edited, renamed) = blame.past.files, blame.verdict.reference.documents
    pages = files.unfound if blame.past.undoes_files else [*edited, *added, *removed, *renamed]
    return [*(each.names[0] + f" ({each.detail})" * bool(each.detail) for each in files.kept), *pages]


def limit_lines(blame: Blame) -> Iterator[str]:
    """What could not be replayed."""
    past, settings, names = blame.past, blame.past.suite.settings, _not_undone(blame)
    for line in difference_lines([*blame.differences, *past.differences]):
        yield f"Still differs from the baseline: {line}."
    if names:
        yield f"Changed, and not undone: {listed(names, 20)}."
    if not settings.can_try_documents:
        yield "Your own pipeline's pages, index and code: only its settings in ragsnap.toml are undone."
        if settings.with_values({"lookup.local-index": True}).runs_in_a_copy:
            yield "If it reads and writes only inside the checkout, set lookup.local-index = true to try those too."
        elif settings.source == HTTP:
            yield "To try those too, let ragsnap start the service: set lookup.serve, and lookup.local-index = true."
    elif names and past.undoes_files and (past.files.unfound or settings.runs_in_a_copy):
        yield "Git has no old text of those. Commit such files together with the baseline."
    for key in past.withheld:
        yield f"{key}: the old one has another host, and today's secret is not sent there. Unset it to replay that."
    if (past.files.unfound or not blame.reproduced) and past.origin.repository.is_shallow:
        yield "What lies before this shallow clone. Run `git fetch --unshallow`, or in CI check out the whole history."
    # The smallest trial that failed for a reason stands for all of them.
    smallest: dict[str, Undone] = {}
    for undone in sorted(blame.trials.failures, key=len):
        smallest.setdefault(shorten(" ".join(redact(blame.trials.failures[undone]).split()), 400), undone)
    for reason, undone in smallest.items():
        trial = "A scratch copy" if REAL_INDEX in undone else f"Undoing {undone_text(undone)}"
        yield f"{trial} did not run: {printable(reason)}"


def _headline(blame: Blame) -> str:
    commit, only = blame.past.origin.commit, blame.question.only
    since = f"the baseline of {commit.date} ({commit.id[:7]})" if commit else "the baseline, which is not committed"
    if only:
        return f"{printable(only)} {'got' if blame.losses else 'did not get'} worse since {since}."
    if not blame.losses:
        return f"No question got worse since {since}."
    failing = sum(loss.change.is_failing for loss in blame.losses)
    lost = questions(len(blame.losses), "got worse", among=len(blame.verdict.run.results))
    return f"{lost} since {since}" + (f"; {questions(failing, 'now fails', 'now fail')}." if failing else ".")


def _summary(blame: Blame) -> Iterator[str]:
    past, verdict, (base, only, _), names = blame.past, blame.verdict, blame.question, _not_undone(blame)
    if past.changes:
        start = f"{_joined(_counts(past.changes))} changed. Undoing {'what can be undone' if names else 'everything'}"
    elif names:
        start = f"{listed(names)} changed, which cannot be undone here. Asking again"
    else:
        start = "Nothing that can be undone here has changed. Asking again"
    if blame.reproduced:
        yield f"{start} gives the baseline's results."
    elif not blame.compared:
        yield f"{start} cannot be checked: no question is as it was in the baseline."
    else:
        others = f"{questions(len(blame.unreproduced), among=blame.compared)} ({listed(blame.unreproduced)})"
        yield f"{start} does NOT give the baseline's results for {others}."
    if verdict.accepted:
        yield f"Left out: {counted(len(verdict.accepted), 'accepted loss', 'accepted losses')}."
    if verdict.suite.is_undecided([NOISIER]):
        harmful = [each.changes for each in blame.effects if (each.delta or 0) < 0 and not each.within_noise]
        yield f"The search is noisier, owing to {_joined(list(map(undone_text, harmful))) or _beyond_trials(blame)}."
    if blame.losses:
        return
    if only and verdict.changes[only].is_known_failure:
        yield f"It fails all the same, and `{command('why', CASE=only)}` says why."
    elif not (past.changes or names or base) and past.origin.commit:
        from_base = command("blame", BASE="<ref>")
        yield f"If this branch has updated the baseline, `{from_base}` starts from where it left <ref>."


def _effect_rows(blame: Blame, most: int) -> Table:
    rows = [["change", blame.verdict.run.gate.metric, "questions broken", "fixed", "unlabelled changed"]]
    for number, effect in enumerate(blame.effects[:most], 1):
        delta = "-" if effect.delta is None else f"{round(effect.delta, 4) + 0.0:+.4f}"
        name = shorten(f"({number}) {undone_text(effect.changes)}", 100)
        counts = (effect.broken, effect.fixed, effect.changed)
        rows.append([name, "noise" if effect.within_noise else delta, *(f"{count:,}" for count in counts)])
    return rows if any(effect.changed for effect in blame.effects) else [row[:-1] for row in rows]


def _case_rows(blame: Blame, most: int) -> Table:
    """A change that does nothing to any of the cases gets no column."""
    losses, columns = blame.losses[:most], []
    for number, effect in enumerate(blame.effects[:most], 1):
        cells = [_cell(loss, effect) for loss in losses]
        if set(cells) - {"-"}:
            columns.append([f"({number})", *cells])
    rows = [["question", blame.verdict.run.gate.metric]]
    rows += [[shorten(loss.case_id, 60), f"{loss.change.delta:+.3f}" if loss.change.delta else "-"] for loss in losses]
    return [[*row, *cells] for row, *cells in zip(rows, *columns[:_COLUMNS], strict=True) if cells]


def _cell(loss: Loss, effect: Effect) -> str:
    tries = effect.outcomes[loss.case_id]
    if loss.is_restored_by(tries):
        return "restores" if loss.scores_as_before(tries) else "passes"
    gain = round(median_try(tries).delta - loss.change.delta, 3)
    # Now is the best of several tries, so another may be lower by noise alone.
    return f"{gain:+.3f}" if gain > 0 or (gain and len(tries) == 1) else "-"
