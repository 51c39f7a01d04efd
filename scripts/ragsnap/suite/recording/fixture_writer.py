"""Replaces the fixture tree with a new recording, touching only what changed."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio, limits
from ragsnap.base.atomic import exclusive, replace_together
from ragsnap.base.conflicts import ConflictError, sides
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text, shown, unify_line_ends
from ragsnap.base.schema import load_schema
from ragsnap.suite.cases.golden import Case, params_text
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.fixture_names import fixture_names
from ragsnap.suite.recording.fixtures import CASE_PARAMS, files_in, names_by_id, parse_document, read_document
from ragsnap.suite.recording.lock import Lock, lock_document, previous_lock, read_lock, request_checksum, sealed
from ragsnap.suite.recording.trace import Trace, trace_json
from ragsnap.suite.suite import Suite

FixtureJson = dict[str, Any]
# Each file's whole text, or None where there is no file.
Texts = dict[Path, str | None]
# Takes the old fixture and the new one.
SameTest = Callable[[FixtureJson, FixtureJson], bool]
# An edit that is cut short only lacks a fixture or has one too many, which every reader names. So no snapshot is due.
_EDIT_MARKER = "edit.incomplete"


class Written(NamedTuple):
    added: list[str]
    changed: list[tuple[FixtureJson, FixtureJson]]
    unchanged: int
    removed: list[str]


def fixture_document(case: Case, mode: str, scope: str, result: Any, trace: Trace | None = None) -> FixtureJson:
    document: FixtureJson = {"schemaVersion": jsonio.SCHEMA_VERSION, "caseId": case.case_id, "query": case.query}
    document |= {"retrievedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "searchMode": mode}
    document |= {"kbScope": scope} if scope else {}
    document |= {CASE_PARAMS: case.params} if case.params else {}
    return document | {"lookupResult": result} | ({"trace": trace_json(trace)} if trace else {})


def same_request(old: FixtureJson, new: FixtureJson) -> bool:
    same = all((old.get(key) or "") == (new.get(key) or "") for key in ("caseId", "query", "searchMode", "kbScope"))
    return same and params_text(old.get(CASE_PARAMS)) == params_text(new.get(CASE_PARAMS))


def write_tree(
    suite: Suite,
    documents: Sequence[FixtureJson],
    lock: Lock | None,
    same: SameTest,
    validate: Callable[[FixtureJson], None] = lambda document: None,
) -> Written:
    """Writes one fixture for each document, unless the old one is the `same`, and removes all others."""
    with exclusive(suite.fixtures):
        written, changes, standing = _plan(suite, documents, same)
        touched = {*written.added, *(new["caseId"] for _, new in written.changed)}
        for document in documents:
            if document["caseId"] in touched:
                validate(document)
        lock_text = None
        if lock:
            reader = BlockReader(suite.settings.lookup)
            rankings = {str(each["caseId"]): reader.read(each["lookupResult"]).doc_ids for each in standing}
            lock_text = _lock_text(lock, rankings)
        is_damaged = suite.lock.exists() and not previous_lock(suite.lock)
        if is_damaged or lock_text != _text(suite.lock):
            changes[suite.lock] = lock_text
        if changes or suite.snapshot_marker.exists():
            replace_together(changes, suite.snapshot_marker)
    return written


def drop_fixtures(suite: Suite, before: Sequence[Case], after: Sequence[Case]) -> Texts:
    """Follows an edit that took cases out of the golden set. Returns what `restore_fixtures` needs to undo it."""
    old_names, new_names = (names_by_id(cases) for cases in (before, after))
    if old_names.keys() <= new_names.keys() or not suite.fixtures.is_dir():
        return {}
    with exclusive(suite.fixtures):
        changes: Texts = {}
        unescaped = files_in(suite.fixtures).difference(old_names.values())  # As another program may name them.
        for case_id, name in old_names.items():
            path = suite.fixtures / (f"{case_id}.json" if f"{case_id}.json" in unescaped else name)
            if name != new_names.get(case_id) and path.exists():
                changes[path] = None
                if case_id in new_names:  # Its name was escaped for the sake of a case that has gone.
                    changes[suite.fixtures / new_names[case_id]] = _text(path)
        with suppress(InputError):  # A damaged lock waits for the next snapshot.
            if (lock := read_lock(suite.lock)) and lock.requests and lock.is_one_recording:
                changes[suite.lock] = _lock_text(_narrowed(lock, after), _rankings(suite, after, old_names))
        undo = {path: _text(path) for path in changes}
        replace_together(changes, suite.fixtures / _EDIT_MARKER)
    return undo


def restore_fixtures(suite: Suite, undo: Texts) -> None:
    if undo:
        with exclusive(suite.fixtures):
            replace_together(undo, suite.fixtures / _EDIT_MARKER)


def _narrowed(lock: Lock, cases: Sequence[Case]) -> Lock:
    """A case that the lock never recorded stays unknown to it."""
    asked, labelled = set(map(request_checksum, cases)), {doc for case in cases for doc in case.grades}
    if noise := lock.noise:
        ids = {case.case_id for case in cases}
        rows = {case_id: row for case_id, row in noise.cases.items() if case_id in ids}
        flaky = {case_id: counts for case_id, counts in noise.flaky.items() if case_id in ids}
        lock = lock._replace(noise=noise._replace(cases=rows, flaky=flaky))
    return lock._replace(
        requests=" ".join(each for each in lock.requests.split() if each in asked) or "none",
        gone={doc: digest for doc, digest in lock.gone.items() if doc in labelled},
    )


def _rankings(suite: Suite, cases: Sequence[Case], names: dict[str, str]) -> dict[str, list[str]]:
    reader, rankings = BlockReader(suite.settings.lookup), {}
    for case_id in (case.case_id for case in cases if case.case_id in names):
        with suppress(InputError):
            rankings[case_id] = reader.read(read_document(suite.fixtures / names[case_id])["lookupResult"]).doc_ids
    return rankings


def _lock_text(lock: Lock, rankings: dict[str, list[str]]) -> str:
    return jsonio.layout(lock_document(sealed(lock, rankings)), levels_under={"noise": 3, "sketches": 2})


def _text(path: Path) -> str | None:
    return unify_line_ends(read_text(path, limits.TABLE_BYTES)) if path.exists() else None


def try_tree(suite: Suite, documents: Sequence[FixtureJson], same: SameTest) -> Written:
    """What write_tree would do."""
    return _plan(suite, documents, same)[0]


def _plan(suite: Suite, documents: Sequence[FixtureJson], same: SameTest) -> tuple[Written, Texts, list[FixtureJson]]:
    """The account of it, the files' new texts, and the fixtures that will then stand."""
    names = fixture_names([document["caseId"] for document in documents])
    present = files_in(suite.fixtures)
    changes: Texts = {}
    added, changed, standing = [], [], []
    for name, new in zip(names, documents, strict=True):
        path = suite.fixtures / name
        old, is_conflicted = _previous(path) if name in present else (None, False)
        if old is None:
            added.append(new["caseId"])
        elif not is_conflicted and same_request(old, new) and same(old, new):
            standing.append(old)
            continue
        else:
            own_keys = load_schema("fixture")["properties"]
            new = new | {key: value for key, value in old.items() if key not in own_keys}
            changed.append((old, new))
        standing.append(new)
        changes[path] = _checked_text(new, path)
    removed = sorted(present.difference(names))
    for name in removed:
        old, _ = _previous(suite.fixtures / name)
        if old is None:
            raise InputError(
                f"{shown(suite.fixtures / name)}: belongs to no case and is not a fixture, so it was not deleted "
                "and nothing was written. Move it away or delete it."
            )
        changes[suite.fixtures / name] = None
    return Written(added, changed, len(documents) - len(added) - len(changed), removed), changes, standing


def _checked_text(document: FixtureJson, path: Path) -> str:
    """Refuses to write what eval would refuse to read."""
    jsonio.check_nesting(document, path)
    text = jsonio.layout(document)
    if len(text.encode(errors="backslashreplace")) > limits.FIXTURE_BYTES:
        raise InputError(f"{shown(path)}: would be larger than a fixture may be. Lower retrieval.top-k.")
    return text


def recorded_fixtures(suite: Suite, documents: Sequence[FixtureJson]) -> list[FixtureJson | None]:
    """For each new document, the fixture that it would replace, if that is of the same request."""
    names = fixture_names([document["caseId"] for document in documents])
    found: list[FixtureJson | None] = []
    for name, new in zip(names, documents, strict=True):
        old, _ = _previous(suite.fixtures / name)
        found.append(old if old and same_request(old, new) else None)
    return found


def _previous(path: Path) -> tuple[FixtureJson | None, bool]:
    """The fixture, and whether it is our side of a merge conflict, which must be written whatever it says.

    A broken fixture is simply recorded again, but one from a newer ragsnap is never overwritten.
    """
    try:
        text = read_text(path, limits.FIXTURE_BYTES)
        try:
            return parse_document(text, path), False
        except ConflictError:
            return parse_document(sides(text)[0], path), True
    except jsonio.NewerFormatError:
        raise
    except InputError:
        return None, False
