"""reports/blame.json, and whether it still speaks of the present results."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from ragsnap.base import jsonio
from ragsnap.base.errors import InputError
from ragsnap.gate.score.evaluation import Evaluation
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.lock import CODE, Parts
from ragsnap.suite.suite import Suite

BLAME_FILE = "blame.json"
_SEAL = "madeFrom"
# A case, the documents that it finds, and whether it passes.
Ranked = tuple[Case, Sequence[str], bool]


def sealed(document: dict[str, Any], baseline: Baseline, inputs: Parts, results: Iterable[Ranked]) -> dict[str, Any]:
    """The report with a digest of itself and of all that it rests on, so that no reader need check its shape."""
    rankings = sorted([case.case_id, case.expectations(), docs, passed] for case, docs, passed in results)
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
    results = [(result.case, result.docs, result.passed) for result in evaluation.results]
    return stored if sealed(content, baseline, evaluation.lock.inputs, results) == stored else None
