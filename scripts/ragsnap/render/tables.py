"""The figures and tables that every format shares, as plain text."""

from collections.abc import Mapping, Sequence

from ragsnap.base.text import counted, printable, quoted
from ragsnap.gate.run import Run
from ragsnap.gate.score.significance import MetricChange
from ragsnap.gate.score.summary import JUDGED_DEPTH, Group, Summary
from ragsnap.render.causes import stage_label
from ragsnap.suite.cases.golden import EXTRACTED, GENERATED
from ragsnap.suite.recording.trace import Ranks

_ORIGIN_TITLES = {"": "written by people", EXTRACTED: "drafts, extracted", GENERATED: "drafts, model-labelled"}
Table = list[list[str]]


def interval_text(change: MetricChange) -> str:
    return f"[{change.interval[0]:+.4f}, {change.interval[1]:+.4f}]" if change.interval else "n/a"


def p_text(change: MetricChange) -> str:
    return "n/a" if change.p_value is None else "<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}"


def change_table(changes: Sequence[MetricChange], before: str = "baseline", after: str = "now") -> Table:
    rows = [
        [
            *(each.name, f"{each.before:.4f}", f"{each.after:.4f}", f"{each.delta:+.4f}"),
            *(interval_text(each), p_text(each), f"{each.wins}/{each.losses}/{each.ties}"),
        ]
        for each in changes
    ]
    return [["metric", before, after, "change", "95% interval", "p", "won/lost/tied"], *rows]


def tag_table(summary: Summary, metric: str) -> Table:
    """The tags with most failures first. Their names are as the user wrote them."""
    tags = sorted(summary.tags.items(), key=lambda item: item[1].passed - item[1].cases)
    return [["tag", "passed", metric], *(group_row(tag, group, metric) for tag, group in tags)]


def origin_table(summary: Summary, metric: str) -> Table:
    """Drafts favour BM25 and nobody has reviewed them, so they stand apart from people's cases."""
    rows = [group_row(_ORIGIN_TITLES[origin], group, metric) for origin, group in summary.origins.items()]
    return [["cases", "passed", metric], *rows] if rows else []


def group_row(name: str, group: Group, metric: str) -> list[str]:
    return [name, f"{group.passed}/{group.cases}", f"{group.metrics[metric]:.4f}" if group.metrics else "-"]


def leg_table(now: Mapping[str, Ranks], before: Mapping[str, Ranks]) -> Table:
    """Each expected document's rank at each stage."""
    stages = list(dict.fromkeys(stage for side in (now, before) for doc in now for stage in side.get(doc, ())))

    def cell(doc: str, stage: str) -> str:
        sides = [side[doc] for side in (before, now) if doc in side]
        return " -> ".join("n/a" if stage not in ranks else str(ranks[stage] or "not found") for ranks in sides)

    title = "rank of" + (" (baseline -> now)" if before else "")
    rows = [[printable(doc), *(cell(doc, stage) for stage in stages)] for doc in now]
    return [[title, *map(stage_label, stages)], *rows] if stages else []


def tally(summary: Summary, run: Run) -> str:
    label = run.mode + (f", scope {quoted(run.scope)}" if run.scope else "")
    total, unlabelled = summary.labelled.cases, counted(summary.unlabelled, "unlabelled case")
    if not total:
        return f"{unlabelled} recorded ({label})"
    passed = f"{summary.labelled.passed:,} of {counted(total, 'case')} passed ({label})"
    return f"{passed}, {unlabelled} recorded" if summary.unlabelled else passed


def shares(summary: Summary) -> list[str]:
    named = {
        "Off-topic cases that returned something": summary.off_topic_answered,
        f"Unjudged hits in the top {JUDGED_DEPTH}": summary.unjudged_hits,
    }
    return [f"{name}: {part:,} of {whole:,} ({part / whole:.0%})." for name, (part, whole) in named.items() if whole]
