"""reports/blame.json, as docs/blame.md describes it, and whether it still speaks of the present results."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.gate.score.evaluation import Evaluation
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.golden import Case, labelled
from ragsnap.suite.recording.lock import CODE, Parts, current_inputs
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import InputChange
from ragsnap.tools.blame.inquiry import Blame, Effect
from ragsnap.tools.blame.search import Loss
from ragsnap.tools.blame.wording import cause_text, limit_lines, undone_text

BLAME_FILE = "blame.json"
_SEAL = "madeFrom"
# A case as the golden set has it, and the documents that it finds.
Ranked = tuple[Case, Sequence[str]]


def blame_json(blame: Blame, cases: Sequence[Case]) -> str:
    origin, recorded = blame.past.origin, blame.past.recorded
    document = {
        "schemaVersion": jsonio.SCHEMA_VERSION,
        "commit": origin.commit.id if origin.commit else None,
        "onlyCase": blame.question.only,
        "metric": blame.metric,
        "reproduced": blame.reproduced,
        "unreproduced": list(blame.unreproduced),
        "notReplayed": list(limit_lines(blame)),
        "trials": len(blame.trials),
        "changes": [_change_fields(effect, blame) for effect in blame.effects],
        "cases": [_case_fields(loss, blame) for loss in blame.losses],
    }
    results: list[Ranked] = [(case, blame.now[case.case_id].docs) for case in labelled(list(cases))]
    # A noisy lookup never gives just the fixtures' rankings again.
    if recorded and any(now.is_noisy for now in blame.now.values()):
        results = [(result.case, result.docs) for result in recorded.results]
    return jsonio.layout(_sealed(document, origin.baseline, current_inputs(blame.past.suite), results), 2)


def _change_fields(effect: Effect, blame: Blame) -> dict[str, Any]:
    return {
        "name": undone_text(effect.changes, blame.past.values),
        "kind": min(effect.changes).kind if len(effect.changes) == 1 else "documents",
        "names": _names(sorted(effect.changes)),
        "delta": None if effect.within_noise else _rounded(effect.delta),
        "broken": effect.broken,
        "fixed": effect.fixed,
        "changed": effect.changed,
    }


def _case_fields(loss: Loss, blame: Blame) -> dict[str, Any]:
    readings = [effect.readings[loss.case.case_id] for effect in blame.effects]
    return {
        "caseId": loss.case.case_id,
        "causes": _names(loss.causes, {*loss.before.docs, *loss.now.docs}),
        "need": loss.need.value,
        "partial": loss.is_partial,
        "cause": cause_text(loss, blame),
        "newlyFailing": loss.newly_failing,
        "before": _rounded(loss.before.score),
        "after": _rounded(loss.now.score),
        "undone": [{"restored": loss.is_restored_by(each), "score": _rounded(each.score)} for each in readings],
    }


def _names(changes: Iterable[InputChange], found: Collection[str] = ()) -> list[str]:
    """A renamed document goes by its new id. Of a whole folder, those that a case has `found` are enough."""
    names: list[str] = []
    for change in changes:
        names += [doc for doc in change.new_ids if doc in found] or change.new_ids or change.names
    return list(dict.fromkeys(names))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6) + 0.0


def _sealed(document: dict[str, Any], baseline: Baseline, inputs: Parts, results: Iterable[Ranked]) -> dict[str, Any]:
    """The report with a digest of itself and of all that it rests on, so that no reader need check its shape."""
    rankings = sorted([case.case_id, case.expectations(), docs] for case, docs in results)
    # Which files a lookup's code has is known only to a snapshot. The rankings answer for them.
    setup = {part: values for part, values in inputs.items() if part != CODE}
    basis = [document, _identity(baseline), setup, rankings]
    return document | {_SEAL: f"sha256:{hashlib.sha256(json.dumps(basis, sort_keys=True).encode()).hexdigest()}"}


def _identity(baseline: Baseline) -> list[Any]:
    """The same before and after its documents were given their present ids."""
    lock, entries = baseline.lock, sorted(baseline.entries.items())
    verdicts = [[case_id, entry.passed, sorted(entry.case.grades.values())] for case_id, entry in entries]
    rankings = lock.recording if lock and lock.recording else [entry.docs for _, entry in entries]
    return [lock.inputs if lock else None, verdicts, rankings]


def current_blame(suite: Suite, evaluation: Evaluation, baseline: Baseline | None) -> dict[str, Any] | None:
    """The report as docs/blame.md describes it, if it was made from this baseline, these cases, fixtures and lock."""
    path = suite.reports / BLAME_FILE
    if baseline is None or evaluation.lock is None or evaluation.stale or not path.is_file():
        return None
    try:
        stored = jsonio.read_versioned(path)
    except InputError:
        return None  # The next run of blame replaces it.
    if type(stored) is not dict or stored.get("metric") != evaluation.gate.metric:
        return None
    content = {key: value for key, value in stored.items() if key != _SEAL}
    results = [(result.written or result.case, result.docs) for result in evaluation.results]
    return stored if _sealed(content, baseline, evaluation.lock.inputs, results) == stored else None
