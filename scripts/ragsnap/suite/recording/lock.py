"""fixtures/snapshot.lock: what produced the fixtures."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio, limits
from ragsnap.base.conflicts import ConflictError, sides
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text, shown
from ragsnap.base.hints import command
from ragsnap.base.schema import validator
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus import files as corpus
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.recording.sketches import Sketches
from ragsnap.suite.recording.watch import watched_digests
from ragsnap.suite.settings.declarations import DECLARED, Settings
from ragsnap.suite.settings.rules import INDEX_STAGES, MILVUS, SEEDED, Stage
from ragsnap.suite.suite import Suite
from ragsnap.suite.upgrade import REVISION, upgraded_lock

# A stage's part of the lock -> name -> value.
Parts = dict[str, dict[str, Any]]
# The part that holds the digests of watched files.
CODE = "code"
# The part of `resolved` that holds what lookup.version leads to.
INDEX = "index"
_NOTHING: Mapping[str, Any] = {}


class Noise(NamedTuple):
    """How the replies varied, under lookup.repeats."""

    tries: int
    # Case id -> for each try, how far it scored below the fixture, or None where it failed. Steady cases are left out.
    cases: Mapping[str, Sequence[float | None]]
    # Case id -> how many of its "tries" "failed".
    flaky: Mapping[str, Mapping[str, int]]

    def losses_of(self, case_id: str) -> Sequence[float | None]:
        return self.cases.get(case_id) or [0.0] * self.tries


class Lock(NamedTuple):
    inputs: Parts
    # What only the live side can know, such as the analyzer that "auto" chose.
    resolved: Parts
    documents: Digests = _NOTHING
    # The last digests of labelled documents that the corpus no longer has, so that they can still be found again.
    gone: Digests = _NOTHING
    # A checksum of each request that was recorded.
    requests: str = ""
    # Two digests: of `inputs` and `requests`, and of the rankings. Any two recordings differ in this one line, so git
    # cannot merge their locks without a conflict.
    recording: str = ""
    noise: Noise | None = None
    # By key, the defaults that have changed since it was written.
    former_defaults: Mapping[str, Any] = _NOTHING
    # False for a file that was pieced together from two.
    is_one_recording: bool = True
    sketches: Sketches = _NOTHING

    @property
    def own_files(self) -> list[str]:
        """The files of a Python lookup's function, and those that lookup.ingest names."""
        own = self.resolved.get(CODE, {}).get("own")
        return [name for name in own if isinstance(name, str)] if isinstance(own, list) else []


def _model_digests(suite: Suite, model: str) -> dict[str, str]:
    """Empty unless the model is a folder."""
    folder = suite.path_to(model)
    if not model or not folder.is_dir():
        return {}
    from ragsnap.suite.recording.model_digest import folder_digests

    # Only the live side knows where the user's cache is.
    return suite.once(("model files", folder), lambda: folder_digests(folder, suite.root / ".ragsnap" / "digests"))


def current_inputs(suite: Suite) -> Parts:
    """The corpus and the settings that shape a recording. This holds no host and no secret."""
    settings = suite.settings
    parts: Parts = {stage.value: {} for stage in Stage}
    if settings.source == SEEDED or suite.corpus.exists():
        parts[Stage.DOCUMENTS.value]["fingerprint"] = corpus.fingerprint(suite)
    parts[Stage.SEARCH.value]["kind"] = _backend_kind(settings)
    for key, value in settings.locked_values().items():
        parts[DECLARED[key].part][DECLARED[key].name] = value
    if settings.source in MILVUS and settings.embedding.provider != "openai":
        parts[Stage.MODEL.value] |= _model_digests(suite, settings.embedding.model)
    if settings.source in MILVUS and settings.rerank.provider != "http":
        parts[Stage.RERANK.value] |= _model_digests(suite, settings.rerank.model)
    return {name: part for name, part in parts.items() if part}


def index_inputs(suite: Suite) -> Parts:
    """The part of those inputs that a seeded collection is built from."""
    inputs = current_inputs(suite)
    parts = {stage.value: inputs.get(stage.value, {}) for stage in INDEX_STAGES}
    for declared in DECLARED.values():
        if declared.rule.queries_only:
            parts[declared.part].pop(declared.name, None)
    return parts


def _backend_kind(settings: Settings) -> str:
    if settings.source not in MILVUS:
        return settings.source
    return "milvus-server" if settings.milvus.is_server else "milvus-lite"


def new_lock(suite: Suite, resolved: Parts, cases: Sequence[Case], previous: Lock | None) -> Lock:
    """It is whole once `sealed` has been given the rankings."""
    lock = Lock(current_inputs(suite), resolved)
    if watched := watched_digests(suite, lock.own_files):
        lock.inputs[CODE] = watched
    lock = lock._replace(requests=" ".join(sorted(map(request_checksum, cases))))
    if Stage.DOCUMENTS.value not in lock.inputs:
        return lock
    documents = document_digests(suite)
    known = {**previous.gone, **previous.documents} if previous else {}
    absent = sorted({doc for case in cases for doc in case.grades if doc not in documents})
    return lock._replace(documents=documents, gone={doc: known[doc] for doc in absent if doc in known})


def request_checksum(case: Case) -> str:
    text = "\0".join((case.case_id, *case.request))
    return f"{zlib.crc32(text.encode(errors='surrogatepass')):08x}"


def sealed(lock: Lock, rankings: Mapping[str, Sequence[str]]) -> Lock:
    return lock._replace(recording=f"{_seal(lock.inputs, lock.requests)}-{jsonio.digest(rankings)[:16]}")


def _seal(inputs: Parts, requests: str) -> str:
    return jsonio.digest([inputs, requests])[:16]


def read_lock(path: Path) -> Lock | None:
    if not path.exists():
        return None
    try:
        return _parsed(read_text(path, limits.TABLE_BYTES), path)
    except ConflictError as conflict:
        raise InputError(
            f"{conflict.place}: has a merge conflict. Run `{command('loop')}` to record the merge."
        ) from None


def previous_lock(path: Path) -> Lock | None:
    """For a snapshot, which replaces a damaged lock. Of one in conflict it takes our side."""
    try:
        return _parsed(sides(read_text(path, limits.TABLE_BYTES))[0], path) if path.exists() else None
    except jsonio.NewerFormatError:
        raise
    except InputError:
        return None


def _parsed(text: str, path: Path) -> Lock:
    document = jsonio.parse(text, path)
    jsonio.check_version(document, path)
    if problem := validator("lock").first_problem(document):
        raise InputError(
            f"{shown(path)}: not a valid lock file: {problem}. Run `{command('snapshot')}` to write it again."
        )
    seal = _seal(document["inputs"], document.get("requests", ""))
    recording = document.get("recording")
    return lock_from(document)._replace(is_one_recording=not recording or recording.startswith(seal))


def lock_from(stored: Mapping[str, Any]) -> Lock:
    fields = upgraded_lock(stored)
    as_stored = ("inputs", "resolved", "documents", "gone", "requests", "recording", "sketches")
    lock = Lock(**{name: fields[name] for name in as_stored if name in fields})
    if "noise" in fields:
        lock = lock._replace(noise=Noise(*(fields["noise"][name] for name in Noise._fields)))
    return lock._replace(former_defaults=fields.get("formerDefaults", {}))


def lock_fields(lock: Lock) -> dict[str, Any]:
    """The lock as the baseline keeps it."""
    fields = {"revision": REVISION, "recording": lock.recording, "inputs": lock.inputs, "resolved": lock.resolved}
    optional = {"noise": lock.noise and lock.noise._asdict(), "gone": lock.gone, "documents": lock.documents}
    optional["sketches"] = lock.sketches
    return fields | {name: value for name, value in optional.items() if value}


def lock_document(lock: Lock) -> dict[str, Any]:
    requests = {"requests": lock.requests} if lock.requests else {}
    return {"schemaVersion": jsonio.SCHEMA_VERSION} | lock_fields(lock) | requests
