"""Flaky cases and a noisier pipeline, in words."""

from collections.abc import Sequence

from ragsnap.base.text import counted, listed
from ragsnap.gate.diff.noise import Flaky, Noisier


def noisier_text(noisier: Noisier) -> str:
    metric, before, after = noisier
    if metric:
        return f"the pipeline is noisier: a try scores {after:.4f} {metric} below its fixture, up from {before:.4f}"
    return f"the pipeline is noisier: {after:.0%} of single tries fail, up from {before:.0%}"


def flaky_text(flaky: Sequence[Flaky]) -> str:
    names = [f"{each.case_id} (failed {each.failed} of {each.tries} tries)" for each in flaky]
    return f"{counted(len(flaky), 'case is', 'cases are')} flaky: {listed(names, 5)}."


def flaky_json(flaky: Sequence[Flaky]) -> list[dict[str, object]]:
    return [{"caseId": each.case_id, "failed": each.failed, "tries": each.tries} for each in flaky]
