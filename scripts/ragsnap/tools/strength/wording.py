"""The output of strength: on the terminal, and as reports/strength.json and strength.md."""

from ragsnap.base.jsonio import SCHEMA_VERSION, layout
from ragsnap.base.text import counted, listed, printable
from ragsnap.gate.score.significance import ENOUGH_CHANGES
from ragsnap.render import markdown
from ragsnap.render.diff_json import metric_change_fields
from ragsnap.render.findings import questions
from ragsnap.render.tables import Table
from ragsnap.render.terminal import paragraphs, section, table
from ragsnap.tools.strength.faults import CUT_PASSAGE
from ragsnap.tools.strength.results import Fault, FaultKind, FaultOutcome, Obstacle, Strength

_NAMES = {
    FaultKind.DENSE_LOST: "search by meaning lost",
    FaultKind.BM25_LOST: "keyword search lost",
    FaultKind.RERANKER_LOST: "reranker lost",
    FaultKind.WRONG_MODEL: "wrong query model",
    FaultKind.SHARE_LOST: "a fifth of the pages lost",
    FaultKind.FOLDER_LOST: "folder lost",
    FaultKind.FIRST_CHUNK: "pages cut to their first passage",
    FaultKind.REVERSED: "order reversed",
    FaultKind.FEWER_HITS: "fewer passages",
    FaultKind.PASSAGES_CUT: f"passages cut to {CUT_PASSAGE} characters",
    FaultKind.PASSAGES_HALVED: "passages cut to half",
    FaultKind.SCOPE_DROPPED: "scope filter dropped",
}
_PARAPHRASES = "Add questions in a user's own words, which share no telling word with the page that answers them."
_KEYWORDS = "Add expectedKeywords from the end of the passage that answers. Your search must return that text."
_ADVICE = {
    FaultKind.DENSE_LOST: _PARAPHRASES,
    FaultKind.WRONG_MODEL: _PARAPHRASES,
    FaultKind.BM25_LOST: "Add questions that are one exact term, such as an error code, with a small maxRank.",
    FaultKind.RERANKER_LOST: "Add questions that only the reranker gets right, with a maxRank of 1 to 3.",
    FaultKind.FIRST_CHUNK: "Add questions answered far down a long page, with expectedKeywords from there.",
    FaultKind.REVERSED: "Add questions whose page must come near the top, with a maxRank of 1 to 3.",
    FaultKind.FEWER_HITS: 'Add broad questions that need several pages, with match "all", or harder ones.',
    FaultKind.PASSAGES_CUT: _KEYWORDS,
    FaultKind.PASSAGES_HALVED: _KEYWORDS,
    FaultKind.SCOPE_DROPPED: "Add questions with a kbScope that a page of another scope would answer well.",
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
        return f"Add questions for pages that no passing question expects: {listed(outcome.unguarded, 3)}."
    return 'Add questions that no other page can answer, or set match to "all" where each one is needed.'


def _headline(strength: Strength) -> str:
    caught = sum(outcome.caught for outcome in strength.outcomes)
    return f"The check would catch {caught:,} of {counted(len(strength.outcomes), 'fault')}."


def _basis(strength: Strength) -> str:
    results = strength.run.results.values()
    labelled = [result for result in results if not result.case.unlabelled]
    passing = questions(sum(result.passed for result in labelled), "passes", "pass", len(labelled))
    drafts, unlabelled = sum(bool(result.case.origin) for result in labelled), len(results) - len(labelled)
    text = f"Each was held against the current results: {passing}" + f" ({counted(drafts, 'draft')})" * bool(drafts)
    return f"{text}, and {unlabelled:,} more are unlabelled." if unlabelled else f"{text}."


def _resolution(strength: Strength) -> str:
    cases, metric = questions(strength.scored_cases), strength.run.gate.metric
    if strength.scored_cases < ENOUGH_CHANGES:
        return f"With {cases} to score, no change in {metric} can be told from chance. That takes {ENOUGH_CHANGES}."
    if strength.smallest_change is None:
        return f"No fault moved {metric} unevenly, so there is no telling how small a change {cases} could show."
    return (
        f"The smallest change in {metric} that {cases} can tell from chance is about {strength.smallest_change:.3f}. "
        "Halving it takes four times the questions."
    )


def _rows(strength: Strength) -> Table:
    rows = [["fault", "check", "questions failing", strength.run.gate.metric]]
    for each in strength.outcomes:
        missed = f"MISSED in {each.tries - each.tries_caught} of {each.tries}" if each.tries > 1 else "MISSED"
        delta = f"{each.change.delta:+.4f}" if each.change else "-"
        rows.append(
            [fault_name(each.fault), "caught" if each.caught else missed, f"{len(each.newly_failing):,}", delta]
        )
    return rows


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
            *table(_rows(strength)[: 1 + _ROWS_SHOWN], left=2),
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
        markdown.table(_rows(strength)),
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
            "objections": ", ".join(each.objections),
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
            "metric": strength.run.gate.metric,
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
