"""The output of compare."""

from ragsnap.base.text import printable
from ragsnap.engine.variants import Trial
from ragsnap.render import phrases, tables
from ragsnap.render.causes import cause_text, stage_label
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.suite.recording.trace import FUSED
from ragsnap.tools.trials.compare import Comparison, Fall, Move


def comparison_text(comparison: Comparison) -> str:
    (old, new), metric = comparison.names, comparison.metric

    def describe(move: Move) -> list[str]:
        parts = [f"{metric.name} {move.delta:+.3f}"] if metric and move.delta else []
        if move.before.passed != move.after.passed:
            parts.append("passes" if move.after.passed else "fails")
        if move.fall:
            parts.append(_fall_text(move.fall))
        cause = [f"  {cause_text(move.cause)}"] if move.cause else []
        return [f"{name(move)}: {', '.join(parts)}", *cause]

    def name(move: Move) -> str:
        return move.after.case.case_id

    if comparison.is_alike and not comparison.within_noise:
        verdict = "Both rank the same documents for every case."
    elif metric and comparison.within_noise:
        verdict = f"The lookup's own noise could explain the change in {metric.name}."
    else:
        verdict = phrases.confidence(metric)
    before, after = (sum(each.passed for each in trial.typical) for trial in (comparison.first, comparison.second))
    figure = f"{metric.name} {metric.after:.4f} against {metric.before:.4f}, " if metric else ""
    passes = f"{after:,} against {before:,} of {len(comparison.first.tries):,} cases passed"
    is_moved = any(change.wins or change.losses for change in comparison.metrics)
    return paragraphs(
        [f"{new} against {old}: {figure}{passes}.", verdict],
        table(tables.change_table(comparison.metrics, old, new)) if is_moved else [],
        section(f"Lost by {new}", comparison.lost, describe, name, 8),
        section(f"Won by {new}", comparison.won, describe, name, 8),
        _legs_alone(comparison.first, comparison.second, new),
    )


def _fall_text(fall: Fall) -> str:
    way = f"from rank {fall.before} to {fall.after}" if fall.after else f"from rank {fall.before} out of the results"
    stage = "fusion" if fall.stage == FUSED else stage_label(fall.stage)
    where = f", {'without' if fall.stage_is_gone else 'in'} the {stage} stage" if stage else ""
    return f"{printable(fall.doc)} fell {way}{where}"


def _legs_alone(first: Trial, second: Trial, name: str) -> list[str]:
    rows = {stage_label(leg): means for leg, means in first.legs_alone.items()}
    for leg, means in second.legs_alone.items():
        if means != first.legs_alone.get(leg):
            rows[f"{stage_label(leg)} ({name})"] = means
    if not rows:
        return []
    header = ["each leg alone", *next(iter(rows.values()))]
    return table([header, *([leg, *(f"{value:.4f}" for value in means.values())] for leg, means in rows.items())])
