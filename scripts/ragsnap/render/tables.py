"""The figures and tables that every format shares, as plain text."""

from collections.abc import Mapping, Sequence

from ragsnap.base.text import counted, printable, quoted
from ragsnap.gate.diff.failures import Verdict
from ragsnap.gate.score.evaluation import JUDGED_DEPTH, Evaluation, TagSummary
from ragsnap.gate.score.significance import MetricChange
from ragsnap.render.causes import stage_label
from ragsnap.render.noise import noisier_text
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


def tag_table(evaluation: Evaluation) -> Table:
    """The tags with most failures first. Their names are as the user wrote them."""
    metric = evaluation.gate.metric
    rows = [
        _group_row(tag, each, evaluation)
        for tag, each in sorted(evaluation.tags.items(), key=lambda item: item[1].passed - item[1].cases)
    ]
    return [["tag", "passed", metric], *rows]


def origin_table(evaluation: Evaluation) -> Table:
    """Drafts favour BM25 and nobody has reviewed them, so they stand apart from people's cases."""
    rows = [_group_row(_ORIGIN_TITLES[origin], each, evaluation) for origin, each in evaluation.origins.items()]
    return [["cases", "passed", evaluation.gate.metric], *rows] if rows else []


def _group_row(name: str, group: TagSummary, evaluation: Evaluation) -> list[str]:
    return [
        name,
        f"{group.passed}/{group.cases}",
        f"{group.metrics[evaluation.gate.metric]:.4f}" if group.metrics else "-",
    ]


def leg_table(now: Mapping[str, Ranks], before: Mapping[str, Ranks]) -> Table:
    """Each expected document's rank at each stage."""
    stages = list(dict.fromkeys(stage for side in (now, before) for doc in now for stage in side.get(doc, ())))

    def cell(doc: str, stage: str) -> str:
        sides = [side[doc] for side in (before, now) if doc in side]
        return " -> ".join("n/a" if stage not in ranks else str(ranks[stage] or "not found") for ranks in sides)

    title = "rank of" + (" (baseline -> now)" if before else "")
    rows = [[printable(doc), *(cell(doc, stage) for stage in stages)] for doc in now]
    return [[title, *map(stage_label, stages)], *rows] if stages else []


def run_label(evaluation: Evaluation) -> str:
    return evaluation.mode + (f", scope {quoted(evaluation.scope)}" if evaluation.scope else "")


def tally(evaluation: Evaluation) -> str:
    total = len(evaluation.results)
    unlabelled = counted(len(evaluation.unlabelled), "unlabelled case")
    if not total:
        return f"{unlabelled} recorded ({run_label(evaluation)})"
    passed = f"{total - len(evaluation.failed):,} of {counted(total, 'case')} passed ({run_label(evaluation)})"
    return f"{passed}, {unlabelled} recorded" if evaluation.unlabelled else passed


def eval_headline(verdict: Verdict) -> tuple[str, str]:
    parts = [tally(verdict.evaluation)]
    parts += [f"{len(verdict.failing):,} failed"] if verdict.failing else []
    parts += [counted(len(verdict.known), "known failure")] if verdict.known else []
    if outdated := sum(result.outdated for result in verdict.evaluation.results):
        parts.append(f"{counted(outdated, 'draft')} outdated")
    if verdict.noisier:
        parts.append(noisier_text(verdict.noisier))
    return "FAIL" if verdict.is_red else "PASS", ", ".join(parts)


def shares(evaluation: Evaluation) -> list[str]:
    named = {
        "Off-topic cases that returned something": evaluation.off_topic_answered,
        f"Unjudged hits in the top {JUDGED_DEPTH}": evaluation.unjudged_hits,
    }
    return [f"{name}: {part:,} of {whole:,} ({part / whole:.0%})." for name, (part, whole) in named.items() if whole]


def caveat_lines(evaluation: Evaluation) -> list[str]:
    if not evaluation.warnings:
        return []
    from ragsnap.render.findings import warning_lines  # It imports all of the gate, which eval seldom needs.

    return warning_lines(evaluation.warnings)
