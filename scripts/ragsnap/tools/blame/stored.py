"""Whether reports/blame.json still speaks of the present results. The offline side reads it."""

import hashlib
import json
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.recording.lock import CODE
from ragsnap.suite.suite import Suite

BLAME_FILE = "blame.json"
_SEAL = "madeFrom"


def sealed(document: dict[str, Any], verdict: Verdict) -> dict[str, Any]:
    """The report with a digest of itself and of all that it rests on, so that no reader need check its shape."""
    run, baseline = verdict.run, verdict.reference.baseline
    before = sorted([name, entry.passed, entry.docs] for name, entry in baseline.entries.items())
    now = sorted([name, result.case.expectations(), result.docs] for name, result in run.results.items())
    # Which files a lookup's code has is known only to a snapshot. The rankings answer for them.
    setups = [{**lock.inputs, CODE: None} for lock in (baseline.lock, run.lock) if lock]
    basis = json.dumps([document, before, now, setups, run.gate.metric], sort_keys=True)
    return document | {_SEAL: f"sha256:{hashlib.sha256(basis.encode()).hexdigest()}"}


def current_blame(suite: Suite, verdict: Verdict) -> dict[str, Any] | None:
    """The report as docs/blame.md describes it, if it was made from this reference, these cases, fixtures and lock."""
    path = suite.reports / BLAME_FILE
    if verdict.run.stale or not path.is_file():
        return None
    try:
        stored: dict[str, Any] = jsonio.read_versioned(path)
    except InputError:
        return None  # The next run of blame replaces it.
    content = {key: value for key, value in stored.items() if key != _SEAL} if type(stored) is dict else {}
    return stored if sealed(content, verdict) == stored else None
