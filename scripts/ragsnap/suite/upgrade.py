"""Turns what earlier releases stored into today's shape, as it is read. No other code knows the older shapes."""

from collections.abc import Mapping
from typing import Any

from ragsnap.suite.cases.decisions import OUT_OF_SCOPE
from ragsnap.suite.cases.golden import DEFAULT_WINDOW, EXTRACTED, GENERATED
from ragsnap.suite.settings.declarations import DECLARED, Settings
from ragsnap.suite.settings.rules import NOT_RECORDED, OWN

REVISION = 4

# Before revision 4, a lock left out most settings that had their default. These are the defaults that have changed.
_FORMER_DEFAULTS = {
    "corpus.include": ("**/*.md", "**/*.markdown", "**/*.mdx", "**/*.txt"),
    "corpus.stemming": False,
    "retrieval.fusion": "rrf",
    "retrieval.dense-weight": 0.5,
    "retrieval.depth": 50,
    "retrieval.blocks-per-doc": None,
    "retrieval.bm25-fallback": False,
    "embedding.declared-prompts": False,
    "gate.drafts-follow-edits": False,
}
# These it left out only where they were empty.
_EMPTY_IF_LEFT_OUT = ("milvus.id-field", "milvus.text-field", "milvus.vector-field", "milvus.sparse-field")
# Revision 1 left these out whatever they were.
_NOT_IN_REVISION_1 = (
    "retrieval.search.mode",
    "retrieval.kb-scope",
    "milvus.database",
    "embedding.base-url",
    "lookup.url",
    "lookup.headers",
    "lookup.mode-names.hybrid",
    "lookup.mode-names.dense",
)


def upgraded_lock(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """For fixtures/snapshot.lock, and for the lock inside a baseline. `recording` stays, since it names the run."""
    revision = stored.get("revision", 1)
    if revision >= REVISION:
        return stored
    inputs = {part: dict(values) for part, values in stored["inputs"].items()}
    for key, value in _settings_of_the_time(inputs).locked_values().items():
        if revision == 1 and key in _NOT_IN_REVISION_1:
            value = NOT_RECORDED
        inputs.setdefault(DECLARED[key].part, {}).setdefault(DECLARED[key].name, value)
    if revision == 1 and "files" in inputs.get("model", {}):
        inputs["model"].setdefault("other-files", NOT_RECORDED)
    return {**stored, "revision": REVISION, "inputs": inputs, "formerDefaults": _FORMER_DEFAULTS}


def upgraded_baseline(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """All but its lock. It has no sketches and no lengths of passages, so the gate excuses nothing by those."""
    if stored.get("revision", 1) >= REVISION:
        return stored
    rows = {key: [_upgraded_row(row, stored) for row in stored.get(key, ())] for key in ("cases", "unlabelled")}
    # Revision 2 counted its drafts, and marked them only by their tags.
    if "origins" in stored and not any("origin" in row for row in rows["cases"]):
        for row in rows["cases"]:
            if kinds := [tag for tag in row.get("tags", ()) if tag.startswith("draft-")]:
                row["origin"] = GENERATED if f"draft-{GENERATED}" in kinds else EXTRACTED
    # Drift was the sum of the accepted losses, and those are no longer part of it.
    return {**stored, **rows, "revision": REVISION, "drift": 0.0}


def _upgraded_row(stored: Mapping[str, Any], baseline: Mapping[str, Any]) -> dict[str, Any]:
    row = dict(stored)
    # Which of its documents were out of scope is not known, so none of them is newly so.
    if row["expect"].get("kbScope") or baseline.get("kbScope"):
        row["passageFaults"] = {OUT_OF_SCOPE: row["docs"]}
    if not row.get("passed", True):
        row.setdefault("lacks", {"keywords": row["expect"].get("expectedKeywords", []), "docs": []})
        for acceptance in baseline["accepted"]:
            if row["caseId"] in acceptance.get("losses", ()):
                row["lossAccepted"] = acceptance["note"]
    if row.get("outdated"):
        labels = row.get("follows", {}).get("docs", row["expect"].get("expectedDocs", ()))
        row["queryGone"] = set(labels).isdisjoint(row["docs"][: row["expect"].get("maxRank", DEFAULT_WINDOW)])
    return row


def _settings_of_the_time(inputs: Mapping[str, Mapping[str, Any]]) -> Settings:
    """What a lock meant by leaving a setting out, under the choices that decide which settings its run read."""
    values = _FORMER_DEFAULTS | dict.fromkeys(_EMPTY_IF_LEFT_OUT, "")
    backend = inputs.get("backend", {})
    if backend.get("kind") in OWN:
        values["lookup.source"] = backend["kind"]
    for key in ("milvus.read-only", "retrieval.fusion", "embedding.provider", "rerank.model"):
        declared = DECLARED[key]
        held = inputs.get(declared.part, {}).get(declared.name)
        if isinstance(held, declared.kind):
            values[key] = held
    return Settings().with_values(values)
