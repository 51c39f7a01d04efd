"""The output of compare."""

from ragsnap.base.text import printable
from ragsnap.engine.variants import Trial
from ragsnap.render import phrases, tables
from ragsnap.render.causes import cause_text, stage_label
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.suite.recording.trace import FUSED
from ragsnap.tools.trials.comparison import Comparison, Fall, Move


def comparison_text(comparison: Comparison) -> str:
    first, second, metric = comparison.first, comparison.second, comparison.metric

    def passes(trial: Trial) -> str:
        return f"{sum(result.passed for result in trial.results):,}"

    def describe(move: Move) -> list[str]:
        parts = [f"{metric.name} {move.delta:+.3f}"] if metric and move.delta else []
        if move.before.passed != move.after.passed:
            parts.append("passes" if move.after.passed else "fails")
        if move.fall and move.swing < (0, 0):
            parts.append(_fall_text(move.fall))
        cause = [f"  {cause_text(move.cause)}"] if move.cause else []
        return [f"{move.after.case.case_id}: {', '.join(parts)}", *cause]

    def name(move: Move) -> str:
        return move.after.case.case_id

    is_moved = any(change.wins or change.losses for change in comparison.metrics)
    figure = f"{metric.name} {metric.after:.4f} against {metric.before:.4f}, " if metric else ""
    return paragraphs(
        [
            f"{second.name} against {first.name}: {figure}"
            f"{passes(second)} against {passes(first)} of {len(first.results):,} cases passed.",
            "Both rank the same documents for every case." if comparison.is_alike else phrases.confidence(metric),
        ],
        table(tables.change_table(comparison.metrics, first.name, second.name)) if is_moved else [],
        section(f"Lost by {second.name}", comparison.lost, describe, name, 8),
        section(f"Won by {second.name}", comparison.won, describe, name, 8),
        _legs_alone(first, second),
    )


def _fall_text(fall: Fall) -> str:
    way = f"from rank {fall.before} to {fall.after}" if fall.after else f"from rank {fall.before} out of the results"
    stage = "fusion" if fall.stage == FUSED else stage_label(fall.stage)
    where = f", {'without' if fall.stage_is_gone else 'in'} the {stage} stage" if stage else ""
    return f"{printable(fall.doc)} fell {way}{where}"


def _legs_alone(first: Trial, second: Trial) -> list[str]:
    rows = {stage_label(leg): means for leg, means in first.legs_alone.items()}
    for leg, means in second.legs_alone.items():
        if means != first.legs_alone.get(leg):
            rows[f"{stage_label(leg)} ({second.name})"] = means
    if not rows:
        return []
    header = ["each leg alone", *next(iter(rows.values()))]
    return table([header, *([leg, *(f"{value:.4f}" for value in means.values())] for leg, means in rows.items())])
