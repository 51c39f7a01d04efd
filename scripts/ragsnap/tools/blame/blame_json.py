"""reports/blame.json, as docs/blame.md describes it."""

from collections.abc import Collection, Iterable
from typing import Any

from ragsnap.base.jsonio import SCHEMA_VERSION
from ragsnap.tools.blame.blame_phrases import cause_text, limit_lines, undone_text
from ragsnap.tools.blame.findings import Blame, Change, Effect, Loss


def blame_document(blame: Blame) -> dict[str, Any]:
    return {
        "schemaVersion": SCHEMA_VERSION,
        "commit": blame.commit.id if blame.commit else None,
        "onlyCase": blame.question.only,
        "metric": blame.metric,
        "reproduced": blame.reproduced,
        "unreproduced": list(blame.unreproduced),
        "notReplayed": list(limit_lines(blame)),
        "trials": blame.trials,
        "changes": [_change_fields(effect, blame) for effect in blame.effects],
        "cases": [_case_fields(loss, blame) for loss in blame.losses],
    }


def _change_fields(effect: Effect, blame: Blame) -> dict[str, Any]:
    return {
        "name": undone_text(effect.changes, blame.values),
        "kind": min(effect.changes).kind if len(effect.changes) == 1 else "documents",
        "names": _names(sorted(effect.changes)),
        "delta": _rounded(effect.delta),
        "broken": effect.broken,
        "fixed": effect.fixed,
        "changed": effect.changed,
    }


def _case_fields(loss: Loss, blame: Blame) -> dict[str, Any]:
    case_id = loss.case.case_id
    return {
        "caseId": case_id,
        "causes": _names(loss.causes, {*loss.before.docs, *loss.now.docs}),
        "need": loss.need.value,
        "partial": loss.is_partial,
        "cause": cause_text(loss, blame),
        "newlyFailing": loss.newly_failing,
        "before": _rounded(loss.before.score),
        "after": _rounded(loss.now.score),
        "undone": [
            {"restored": case_id in effect.restored, "score": _rounded(effect.readings[case_id].score)}
            for effect in blame.effects
        ],
    }


def _names(changes: Iterable[Change], found: Collection[str] = ()) -> list[str]:
    """A renamed document goes by its new id. Of a whole folder, those that a case has `found` are enough."""
    names: list[str] = []
    for change in changes:
        names += [doc for doc in change.new_ids if doc in found] or change.new_ids or change.names
    return list(dict.fromkeys(names))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6) + 0.0
