"""fixtures/snapshot.lock: what produced the fixtures, and whether the suite still matches it."""

import json
from pathlib import Path
from typing import Any

from ragsnap.core import corpus, jsonio
from ragsnap.core.errors import InputError
from ragsnap.core.files import shown
from ragsnap.core.schema import validator
from ragsnap.core.settings import Settings
from ragsnap.core.suite import Suite
from ragsnap.core.text import shorten

# Part (corpus, chunking, analyzer, model, fusion, backend) -> name -> value.
Inputs = dict[str, dict[str, Any]]

_FOREIGN_FIELDS = ("collection", "id-field", "text-field", "title-field", "vector-field", "sparse-field", "scope-field")
_MODEL_FILES = ("*.onnx*", "tokenizer.json", "sentence_bert_config.json")


def is_server(settings: Settings) -> bool:
    return "://" in settings["milvus.uri"] or settings["milvus.uri"].startswith("unix:")


def is_seeded(settings: Settings) -> bool:
    """Whether ragsnap builds the collection that it searches."""
    return bool(settings["lookup.source"] == "milvus" and not settings["milvus.read-only"])


def model_folder(suite: Suite) -> Path | None:
    folder = suite.path_from("embedding.model")
    return folder if suite.settings["embedding.provider"] == "onnx" and folder.is_dir() else None


def current_inputs(suite: Suite) -> Inputs:
    """All that shapes a recording, apart from the run's mode and scope. It holds no address or secret."""
    settings = suite.settings

    def values(section: str, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := settings[f"{section}.{name}"]) not in (None, "", {})}

    inputs: Inputs = {}
    if is_seeded(settings) or suite.corpus.exists():
        inputs["corpus"] = {"fingerprint": corpus.fingerprint(suite)}
    if is_seeded(settings):
        inputs["corpus"] |= values("corpus", "scope-from-folder")
        inputs["chunking"] = values("corpus", "chunking", "chunk-tokens")
        inputs["analyzer"] = values("corpus", "analyzer")
    if settings["lookup.source"] != "milvus":
        is_http = settings["lookup.source"] == "http"
        inputs["backend"] = {"kind": settings["lookup.source"]} | values("lookup", "method" if is_http else "function")
        if is_http and settings["lookup.request"]:
            inputs["backend"]["request"] = _request_digest(settings["lookup.request"])
        return inputs | {"fusion": values("retrieval", "top-k")}
    own = ("file", "pooling") if settings["embedding.provider"] == "onnx" else ("dimensions",)
    common = ("provider", "model", "revision", "max-tokens", "query-prefix", "document-prefix")
    inputs["model"] = values("embedding", *common, *own)
    if settings["embedding.provider"] == "onnx" and Path(settings["embedding.model"]).is_absolute():
        inputs["model"]["model"] = Path(settings["embedding.model"]).name
    if folder := model_folder(suite):
        inputs["model"]["files"] = _model_files_digest(folder)
    mix = "rrf-k" if settings["retrieval.fusion"] == "rrf" else "dense-weight"
    inputs["fusion"] = values("retrieval", "fusion", mix, "depth", "top-k", "min-similarity")
    inputs["backend"] = {"kind": "milvus-server" if is_server(settings) else "milvus-lite"}
    if settings["milvus.read-only"]:
        inputs["backend"] |= values("milvus", "read-only", *_FOREIGN_FIELDS, "metric")
    return inputs


def _request_digest(template: dict[str, Any]) -> str:
    """The template itself may have a key in it."""
    import hashlib

    return f"sha256:{hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()}"


def _model_files_digest(folder: Path) -> str:
    paths = {path for pattern in _MODEL_FILES for path in folder.rglob(pattern) if path.is_file()}
    return files_digest(sorted(paths | set(folder.glob("1_Pooling/config.json")), key=Path.as_posix))


def files_digest(paths: list[Path]) -> str:
    import hashlib

    digest = hashlib.sha256()
    for path in paths:
        if path.suffix == ".json":
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
        else:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


def read_lock(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    lock: dict[str, Any] = jsonio.read_versioned(path)
    if problem := validator("lock").first_problem(lock):
        raise InputError(f"{shown(path)}: not a valid lock file: {problem}. Run `make snapshot` to write it again.")
    return lock


def lock_document(inputs: Inputs, resolved: Inputs) -> dict[str, Any]:
    """`resolved` is what only the live side can know, such as the analyzer that "auto" chose."""
    return {"schemaVersion": jsonio.SCHEMA_VERSION, "inputs": inputs, "resolved": resolved}


def differences(old: Inputs, new: Inputs) -> list[str]:
    """One line for each part that differs."""
    lines = []
    for part in dict.fromkeys([*old, *new]):
        before, after = old.get(part, {}), new.get(part, {})
        names = [name for name in dict.fromkeys([*before, *after]) if before.get(name) != after.get(name)]
        if names:
            lines.append(f"{part}: " + ", ".join(_change(name, before.get(name), after.get(name)) for name in names))
    return lines


def _change(name: str, before: Any, after: Any) -> str:
    if name == "fingerprint":
        return "documents were edited, added or removed"
    if name in ("files", "weights", "request"):
        return f"its {name} changed"
    old, new = ("unset" if value is None else shorten(jsonio.inline(value), 80) for value in (before, after))
    return f"{name} {old} -> {new}"


def staleness(suite: Suite, lock: dict[str, Any] | None) -> list[str]:
    """How the suite differs from what its fixtures were recorded with."""
    if lock is None:
        return []
    try:
        now = current_inputs(suite)
    except InputError as error:
        return [f"corpus: {error}"]
    then: Inputs = lock["inputs"]
    if "files" in then.get("model", {}) and "model" in now:
        # A CI job need not download a model folder to run the gate.
        now["model"].setdefault("files", then["model"]["files"])
    return differences(then, now)
