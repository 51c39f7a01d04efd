"""blame and strength, on the runbooks with their model-labelled cases."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import ROOT, Row, git, medians, once, ragsnap

_SETTINGS = """\
[corpus]
scope-from-folder = true
chunk-tokens = {chunk_tokens}

[retrieval]
fusion = "weighted"
dense-weight = {dense_weight}
"""
_TOUCHED = [
    "alertmanager/AlertmanagerClusterDown.md",
    "etcd/etcdMembersDown.md",
    "general/Watchdog.md",
    "kubernetes/KubeAPIDown.md",
    "kubernetes/KubeJobFailed.md",
    "node/NodeRAIDDegraded.md",
    "prometheus/PrometheusBadConfig.md",
]
_HUB = """\
# Common questions

- Why is there one alert that never stops firing?
- The time on one of our machines has drifted.
- The network link keeps going up and down.
"""
_GUTTED = "node/NodeFileDescriptorLimit.md"


def _runbooks(suite: Path, data: Path) -> Path:
    shutil.copytree(data / "kb-runbooks" / "docs", suite / "cases" / "corpus", copy_function=shutil.copyfile)
    for folder in (suite / "cases").glob("**/"):
        folder.chmod(0o755)
    shutil.copyfile(ROOT / "tests" / "samples" / "runbook-cases.json", suite / "cases" / "golden.json")
    (suite / "ragsnap.toml").write_text(_SETTINGS.format(chunk_tokens=256, dense_weight=0.55))
    return suite


def _commit_baseline(suite: Path) -> None:
    once(ragsnap("snapshot", suite))
    once(ragsnap("baseline-update", suite, "--note=the benchmark's"))
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "baseline"]):
        git(suite, *words)


def _change(suite: Path) -> None:
    """Two settings, of which one needs another collection, and twelve documents."""
    corpus = suite / "cases" / "corpus"
    (suite / "ragsnap.toml").write_text(_SETTINGS.format(chunk_tokens=192, dense_weight=0.4))
    for name in _TOUCHED:
        (corpus / name).write_bytes((corpus / name).read_bytes() + b"\nLast reviewed in spring.\n")
    (corpus / "general" / "hub.md").write_text(_HUB)
    (corpus / "general" / "rota.md").write_text("# Rota\n\nThe handover is on Mondays.\n")
    (corpus / _GUTTED).write_text("# Moved\n\nThis page has gone to the wiki.\n")
    (corpus / "kubernetes" / "CPUThrottlingHigh.md").unlink()
    (corpus / "kubernetes" / "KubeletDown.md").rename(corpus / "kubernetes" / "KubeletUnreachable.md")


def blame(work: Path, data: Path) -> Iterator[Row]:
    suite = _runbooks(work / "blame", data)
    _commit_baseline(suite)
    _change(suite)
    ours, loop = medians([ragsnap("blame", suite), ragsnap("loop", suite)], 3, codes=(0, 1))
    report = json.loads((suite / "reports" / "blame.json").read_text())
    causes = {case["caseId"]: case["causes"] for case in report["cases"]}
    is_right = report["reproduced"] and all(causes.values()) and causes.get("too-many-open-files") == [_GUTTED]
    remark = f"CPU {ours.cpu / loop.cpu:.2f}; {report['trials']} trials explain {len(causes)} losses"
    yield Row("blame, 2 settings and 12 runbooks changed", ours.wall, "a warm loop", loop.wall, 15, remark, is_right)


def _against_snapshot(name: str, suite: Path) -> Row:
    snapshot, ours = medians([ragsnap("snapshot", suite), ragsnap("strength", suite)], 3)
    faults = json.loads((suite / "reports" / "strength.json").read_text())["faults"]
    remark = f"CPU {ours.cpu / snapshot.cpu:.2f}; {len(faults)} faults"
    return Row(f"strength, {name}", ours.wall, "a warm snapshot", snapshot.wall, 3, remark)


def strength(work: Path, data: Path) -> Iterator[Row]:
    yield _against_snapshot("runbooks", _runbooks(work / "strength", data))
    once(ragsnap("import", work / "strength-scifact", str(data / "scifact")))
    yield _against_snapshot("SciFact", work / "strength-scifact")
