"""The output of tune."""

import re
from typing import Any

from ragsnap.base.hints import command
from ragsnap.base.jsonio import SCHEMA_VERSION, inline, layout
from ragsnap.base.text import counted, printable
from ragsnap.gate.score.significance import ENOUGH_CHANGES
from ragsnap.render import tables
from ragsnap.render.diff_json import metric_change_fields
from ragsnap.render.terminal import paragraphs, table
from ragsnap.suite.settings.rules import as_written
from ragsnap.tools.trials.floor import Floor, Silenced
from ragsnap.tools.trials.tune import FOLDS, Tuning

_ROWS = 12


def tuning_text(tuning: Tuning) -> str:
    change = tuning.held_out
    figures = (
        f"held-out {change.name} {change.after:.4f} against {change.before:.4f} now "
        f"({change.delta:+.4f}, 95% interval {tables.interval_text(change)}, p {tables.p_text(change)})."
    )
    return paragraphs(
        [
            f"{'Reliable gain' if tuning.is_gain else 'No reliable gain'}: {figures}",
            f"{counted(tuning.candidates, 'setting')} tried on {change.wins + change.losses + change.ties:,} cases in "
            f"{FOLDS} folds. Each case was scored with the settings that did best on the other folds: "
            f"{change.wins:,} won, {change.losses:,} lost, {change.ties:,} tied.",
        ],
        _leader_lines(tuning),
        _floor_lines(tuning.floor) if tuning.floor else [],
        [] if tuning.is_gain else [_why_kept(tuning)],
        [f"Put these in ragsnap.toml, then run `{command('snapshot')}`:" if tuning.advised else ""],
        _toml_lines(tuning.advised),
    )


def _leader_lines(tuning: Tuning) -> list[str]:
    change = tuning.held_out
    others = sorted((each for each in tuning.leaders if each.settings), key=lambda each: -each.mean)
    rows = [[f"{each.mean:.4f}", _one_line(each.settings)] for each in others[:_ROWS]]
    header = [change.name, "on all cases (the best of each kind, so too high for new queries)"]
    rest = [f"  and {len(others) - _ROWS:,} more in reports/tune.json"] if len(others) > _ROWS else []
    return table([header, [f"{change.before:.4f}", "the current settings"], *rows], left=2) + rest


def _why_kept(tuning: Tuning) -> str:
    change, best = tuning.held_out, max(each.mean for each in tuning.leaders)
    keep = f"Keep the current settings{', but for the floor' if tuning.advised else ''}."
    if round(best - change.before, 9) <= 0:
        return f"{keep} Nothing that was tried scores higher."
    if change.delta <= 0:
        reason = "its lead comes from the cases that it was chosen on, and is gone on the others"
    elif change.too_few:
        reason = f"only {counted(change.wins + change.losses, 'case')} changed, and a test needs {ENOUGH_CHANGES}"
    elif change.reliable:
        reason = f"the lookup's own noise could explain a held-out gain of {change.delta:+.4f}"
    else:
        reason = f"a held-out gain of {change.delta:+.4f} could well be chance"
    return f"{keep} The best row scores {best:.4f}, but {reason}."


def _floor_lines(floor: Floor) -> list[str]:
    def silenced(counts: Silenced) -> str:
        others = counted(counts.others, "other case") if counts.others else "no other case"
        return f"{counts.off_topic:,} of {counted(floor.off_topic_cases, 'off-topic case')} and {others}"

    limit = f"{printable(floor.lowest.case.case_id)} must be answered, at a similarity of {floor.lowest.similarity:.3f}"
    now = "No similarity floor is set."
    if floor.current is not None:
        now = f"The similarity floor of {floor.current:g} silences {silenced(floor.now)}."
    if floor.value is None:
        return [f"{now} No floor silences an off-topic case and spares all others: {limit}."]
    if not floor.is_gain:
        return [f"{now} No floor that spares all others does better: {limit}."]
    return [
        now,
        f"A floor of {floor.value:g} silences {silenced(floor.chosen)}.",
        f"Held out, with each case under the floor that the other folds chose: {silenced(floor.held_out)}.",
    ]


def _one_line(settings: dict[str, Any]) -> str:
    """As WITH= takes it."""

    def typed(value: Any) -> str:
        if value is None:
            return "off"
        is_plain = isinstance(value, str) and re.fullmatch(r"[^\s\d\"']\S*", value) and value not in ("true", "false")
        return value if is_plain else inline(value)

    return printable(" ".join(f"{key}={typed(value)}" for key, value in settings.items()))


def _toml_lines(settings: dict[str, Any]) -> list[str]:
    sections: dict[str, list[str]] = {}
    for key, value in settings.items():
        section, *steps = key.split(".")
        name = ".".join(map(_toml_key, steps))
        line = f"{name} = {_toml_value(as_written(value))}"
        sections.setdefault(section, []).append(line)
    return [line for section, lines in sections.items() for line in (f"[{section}]", *lines)]


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else inline(name)


def _toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml_key(name)} = {_toml_value(each)}" for name, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml_value, value))}]"
    return inline(value)


def tuning_json(tuning: Tuning) -> str:
    return layout(
        {
            "schemaVersion": SCHEMA_VERSION,
            "metric": tuning.held_out.name,
            "reliableGain": tuning.is_gain,
            "heldOut": metric_change_fields(tuning.held_out),
            "advised": tuning.advised,
            "leaders": [{"settings": each.settings, "mean": round(each.mean, 6)} for each in tuning.leaders],
            "settings": tuning.best.settings,
            "predictedMean": round(tuning.best.mean, 6),
            "predictedDocs": tuning.predicted,
        },
        2,
    )
