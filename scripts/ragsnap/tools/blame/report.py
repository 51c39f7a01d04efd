"""reports/blame.json, as docs/blame.md describes it."""

from collections.abc import Collection, Iterable
from typing import Any

from ragsnap.base import jsonio
from ragsnap.engine.variants import median_try
from ragsnap.gate.verdict import Change
from ragsnap.tools.blame.changes import NOTHING, InputChange
from ragsnap.tools.blame.inquiry import Blame, Effect
from ragsnap.tools.blame.losses import Loss, docs_of, is_noisy
from ragsnap.tools.blame.stored import sealed
from ragsnap.tools.blame.wording import cause_text, limit_lines, undone_text


def blame_json(blame: Blame) -> str:
    verdict, commit = blame.verdict, blame.past.origin.commit
    document = {
        "schemaVersion": jsonio.SCHEMA_VERSION,
        "commit": commit.id if commit else None,
        "onlyCase": blame.question.only,
        "metric": verdict.run.gate.metric,
        "reproduced": blame.reproduced,
        "unreproduced": list(blame.unreproduced),
        "notReplayed": list(limit_lines(blame)),
        "trials": len(blame.trials),
        "changes": list(map(_change_fields, blame.effects)),
        "cases": [_case_fields(loss, blame) for loss in blame.losses],
    }
    # A noisy lookup never gives just the fixtures' rankings again.
    if blame.past.recorded and any(map(is_noisy, blame.trials.done[NOTHING].values())):
        verdict = verdict._replace(run=blame.past.recorded)
    return jsonio.layout(sealed(document, verdict), 2)


def _change_fields(effect: Effect) -> dict[str, Any]:
    return {
        "name": undone_text(effect.changes),
        "kind": min(effect.changes).kind if len(effect.changes) == 1 else "documents",
        "names": _names(sorted(effect.changes)),
        "delta": None if effect.within_noise or effect.delta is None else round(effect.delta, 6) + 0.0,
        "broken": effect.broken,
        "fixed": effect.fixed,
        "changed": effect.changed,
    }


def _case_fields(loss: Loss, blame: Blame) -> dict[str, Any]:
    def score(change: Change, side: int = 1) -> float | None:
        scores = change.scores[side] if change.scores else side and change.new and change.new.scores
        return round(scores[blame.verdict.run.metric_at], 6) if scores else None

    change, trials = loss.change, [effect.outcomes[loss.case_id] for effect in blame.effects]
    return {
        "caseId": loss.case_id,
        "causes": _names(loss.causes, {*docs_of(change), *(change.old.docs if change.old else ())}),
        "need": loss.need.value,
        "partial": loss.least_fall < 0,
        "cause": cause_text(loss, blame),
        "newlyFailing": change.is_failing,
        "before": score(change, 0),
        "after": score(change),
        "undone": [{"restored": loss.is_restored_by(tries), "score": score(median_try(tries))} for tries in trials],
    }


def _names(changes: Iterable[InputChange], found: Collection[str] = ()) -> list[str]:
    """A renamed document goes by its new id. Of a whole folder, those that a case has `found` are enough."""
    names: list[str] = []
    for change in changes:
        names += [doc for doc in change.new_ids if doc in found] or change.new_ids or change.names
    return list(dict.fromkeys(names))
