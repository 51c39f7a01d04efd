"""The output of strength: on the terminal, and as reports/strength.json and strength.md."""

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.base.text import counted, listed, printable
from ragsnap.gate.score.significance import ENOUGH_CHANGES
from ragsnap.render import markdown
from ragsnap.render.diff_json import metric_change_fields
from ragsnap.render.findings import objections_text
from ragsnap.render.tables import Table
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.tools.strength.results import Fault, FaultKind, FaultOutcome, Obstacle, Strength

_NAMES = {
    FaultKind.DENSE_LOST: "dense leg lost",
    FaultKind.BM25_LOST: "BM25 leg lost",
    FaultKind.RERANKER_LOST: "reranker lost",
    FaultKind.WRONG_MODEL: "wrong query model",
    FaultKind.SHARE_LOST: "a fifth of the documents lost",
    FaultKind.FOLDER_LOST: "folder lost",
    FaultKind.FIRST_CHUNK: "documents cut to their first chunk",
    FaultKind.REVERSED: "order reversed",
    FaultKind.FEWER_HITS: "fewer hits",
}
_PARAPHRASES = "Add questions in a user's own words, which share no telling word with the document that answers them."
_ADVICE = {
    FaultKind.DENSE_LOST: _PARAPHRASES,
    FaultKind.WRONG_MODEL: _PARAPHRASES,
    FaultKind.BM25_LOST: "Add queries that are one exact term, such as an error code or a flag, with a small maxRank.",
    FaultKind.RERANKER_LOST: "Add questions that only the reranker gets right, with a maxRank of 1 to 3.",
    FaultKind.FIRST_CHUNK: "Add questions answered far down a long document, with expectedKeywords from there.",
    FaultKind.REVERSED: "Add cases whose document must come near the top, with a maxRank of 1 to 3.",
    FaultKind.FEWER_HITS: 'Add broad questions that need several documents, with match "all", or harder ones.',
}
_ROWS_SHOWN, _MISSES_SHOWN = 40, 12


def fault_name(fault: Fault) -> str:
    if fault.hits:
        return f"{_NAMES[fault.kind]}: only {fault.hits}"
    return f"{_NAMES[fault.kind]}: {fault.folder}" if fault.folder else _NAMES[fault.kind]


def _advice(outcome: FaultOutcome) -> str:
    if outcome.fault.kind in _ADVICE:
        return _ADVICE[outcome.fault.kind]
    if outcome.unguarded:
        return f"Add cases for documents that no passing case expects: {listed(outcome.unguarded, 3)}."
    return 'Add cases that no other document can answer, or set match to "all" where each one is needed.'


def _headline(strength: Strength) -> str:
    caught = sum(outcome.caught for outcome in strength.outcomes)
    return f"The gate would catch {caught:,} of {counted(len(strength.outcomes), 'fault')}."


def _basis(strength: Strength) -> str:
    labelled = [result for result in strength.results if not result.case.unlabelled]
    passing, unlabelled = sum(result.passed for result in labelled), len(strength.results) - len(labelled)
    text = f"Each was held against the current results: {passing:,} of {counted(len(labelled), 'case')} passing"
    if drafts := sum(bool(result.case.origin) for result in labelled):
        text += f" ({counted(drafts, 'draft')})"
    if unlabelled:
        return f"{text}, and {unlabelled:,} unlabelled, which count only through gate.max-changed."
    return f"{text}."


def _resolution(strength: Strength) -> str:
    cases, metric = counted(strength.scored_cases, "case"), strength.metric
    if strength.scored_cases < ENOUGH_CHANGES:
        return f"With {cases} to score, no change in {metric} can be told from chance. That takes {ENOUGH_CHANGES}."
    if strength.smallest_change is None:
        return f"No fault moved {metric} unevenly, so there is no telling how small a change {cases} could show."
    return (
        f"The smallest change in {metric} that {cases} can tell from chance is about {strength.smallest_change:.3f}. "
        "Halving it takes four times the cases."
    )


def _rows(strength: Strength, outcomes: list[FaultOutcome]) -> Table:
    def verdict(outcome: FaultOutcome) -> str:
        if outcome.caught:
            return "caught"
        return f"MISSED in {outcome.tries - outcome.tries_caught} of {outcome.tries}" if outcome.tries > 1 else "MISSED"

    rows = [
        [
            fault_name(each.fault),
            verdict(each),
            f"{len(each.newly_failing):,}",
            f"{each.change.delta:+.4f}" if each.change else "-",
        ]
        for each in outcomes
    ]
    return [["fault", "gate", "newly failing", strength.metric], *rows]


def _not_tried(strength: Strength) -> list[str]:
    names: dict[Obstacle, list[str]] = {}
    for kind, obstacle in strength.not_tried.items():
        names.setdefault(obstacle, []).append("the others" if obstacle is Obstacle.MANY_FOLDERS else _NAMES[kind])
    return [f"Not tried, since {obstacle.value}: {', '.join(each)}." for obstacle, each in names.items()]


def strength_text(strength: Strength) -> str:
    missed = [outcome for outcome in strength.outcomes if not outcome.caught]
    rest = len(strength.outcomes) - _ROWS_SHOWN
    return paragraphs(
        [_headline(strength), _basis(strength)],
        [
            *table(_rows(strength, strength.outcomes[:_ROWS_SHOWN]), left=2),
            f"  and {counted(rest, 'more folder')}, in reports/strength.md" if rest > 0 else "",
        ],
        section(
            "Missed",
            missed,
            lambda outcome: [fault_name(outcome.fault), f"  {_advice(outcome)}"],
            lambda outcome: fault_name(outcome.fault),
            _MISSES_SHOWN,
        ),
        [*_not_tried(strength), printable(_resolution(strength))],
    )


def strength_markdown(strength: Strength) -> str:
    missed = [outcome for outcome in strength.outcomes if not outcome.caught]
    return markdown.document(
        f"# {_headline(strength).removesuffix('.')}",
        _basis(strength),
        markdown.table(_rows(strength, strength.outcomes)),
        markdown.section("Missed", missed, lambda each: markdown.text(f"{fault_name(each.fault)}. {_advice(each)}")),
        *_not_tried(strength),
        markdown.text(_resolution(strength)),
    )


def strength_json(strength: Strength) -> str:
    faults = [
        {
            "name": fault_name(each.fault),
            "kind": each.fault.kind.value,
            **({"folder": each.fault.folder} if each.fault.folder else {}),
            "caught": each.caught,
            "tries": each.tries,
            "triesCaught": each.tries_caught,
            "objections": objections_text(each.objections),
            "newlyFailing": each.newly_failing,
            "change": metric_change_fields(each.change) if each.change else None,
            **({} if each.caught else {"advice": _advice(each), "unguardedDocs": each.unguarded}),
        }
        for each in strength.outcomes
    ]
    smallest = strength.smallest_change
    return layout(
        {
            "schemaVersion": SCHEMA_VERSION,
            "metric": strength.metric,
            "scoredCases": strength.scored_cases,
            "smallestChange": None if smallest is None else round(smallest, 6),
            "faults": faults,
            "notTried": [
                {"name": _NAMES[kind], "kind": kind.value, "reason": obstacle.value}
                for kind, obstacle in strength.not_tried.items()
            ],
        },
        2,
    )
