"""Reading the fixture tree, and refusing one that does not belong to the golden set."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import jsonio, limits
from ragsnap.base.conflicts import ConflictError
from ragsnap.base.errors import InputError, bullets
from ragsnap.base.files import decode, read_bytes, shown
from ragsnap.base.hints import command
from ragsnap.base.schema import validator
from ragsnap.base.text import counted, listed, printable, quoted
from ragsnap.suite.cases.golden import Case, id_text, params_text
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.fixture_names import fixture_names
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.suite import Suite

# Older Jackson writes an offset with no colon, and Python's str() a space before the time.
_NEARLY_RFC_3339 = r"^(.{10})[T ]([\d:.]+)([+-]\d\d):?(\d\d)$"
# Not "params", which a fixture from another program may have for something else.
CASE_PARAMS = "caseParams"


class Fixture(NamedTuple):
    blocks: Blocks
    document: dict[str, Any]


def read_document(path: Path | str) -> dict[str, Any]:
    data = read_bytes(path, limits.FIXTURE_BYTES)
    # Deleting a byte takes a third of the time of counting it.
    brackets = len(data) - len(data.replace(b"{", b"").replace(b"[", b""))
    return parse_document(decode(data, path), path, may_be_deep=brackets > limits.NESTING)


def parse_document(text: str, path: Path | str, may_be_deep: bool = True) -> dict[str, Any]:
    document: dict[str, Any] = jsonio.parse(text, path)
    if may_be_deep:
        jsonio.check_nesting(document, path)
    checker = validator("fixture")
    if not checker.accepts(document):
        jsonio.check_version(document, path)
        if type(document) is dict and type(time := document.get("retrievedAt")) is str:
            document["retrievedAt"] = re.sub(_NEARLY_RFC_3339, r"\1T\2\3:\4", time)
        if problem := checker.first_problem(document):
            raise InputError(f"{shown(path)}: not a valid fixture: {problem}")
    return document


def files_in(folder: Path) -> set[str]:
    try:
        return {name for name in os.listdir(folder) if name.endswith(".json") and name[0] != "."}
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise InputError(f"{shown(folder)}: cannot be listed ({error.strerror}). It must be a folder.") from None


def names_by_id(cases: Sequence[Case]) -> dict[str, str]:
    ids = [case.case_id for case in cases]
    return dict(zip(ids, fixture_names(ids), strict=True))


class FixtureTree:
    """The fixtures of a golden set. `mode` and `scope` are known once it has been read through."""

    def __init__(self, suite: Suite, cases: Sequence[Case]) -> None:
        self._suite, self._cases = suite, cases
        self.reader = BlockReader(suite.settings.lookup)
        self._folder = os.path.join(suite.fixtures, "")
        self._present = files_in(suite.fixtures)
        self._names = names_by_id(cases)
        self._orphans = self._present.difference(self._names.values())
        # Another program may not have escaped the id.
        for case_id, name in self._names.items() if self._orphans else ():
            if name not in self._present and f"{case_id}.json" in self._orphans:
                self._names[case_id] = f"{case_id}.json"
                self._orphans.remove(f"{case_id}.json")
        self.mode = self.scope = ""

    def load(self, case_id: str) -> Fixture:
        path = self._folder + self._names[case_id]
        document = read_document(path)
        try:
            return Fixture(self.reader.read(document["lookupResult"]), document)
        except InputError as error:
            raise InputError(f"{shown(path)}: {error}") from None

    def read_through(self) -> Iterator[tuple[Case, Fixture]]:
        """Yields each fixture in turn, so that memory stays flat, then raises with every culprit at once."""
        self._refuse_interrupted()
        if not self._present:
            raise InputError(
                f"{shown(self._suite.fixtures)}: no fixtures for {listed(list(self._names), 20)}. "
                f"Run `{command('snapshot')}` to record them."
            )
        problems: list[str] = []
        conflicts: list[str] = []
        modes: dict[str, list[str]] = {}
        scopes: dict[str, list[str]] = {}
        for case in self._cases:
            try:
                fixture = self._load_matching(case)
            except ConflictError as conflict:
                conflicts.append(conflict.place)
                continue
            except InputError as error:
                problems.append(str(error))
                continue
            modes.setdefault(fixture.document["searchMode"], []).append(case.case_id)
            if not case.scope:
                scopes.setdefault(fixture.document.get("kbScope") or "", []).append(case.case_id)
            yield case, fixture
        self._refuse_interrupted()
        if conflicts:
            raise InputError(
                f"{counted(len(conflicts), 'fixture has', 'fixtures have')} a merge conflict:\n"
                f"{bullets(conflicts, 10)}\n"
                f"Run `{command('loop')}`, then `{command('baseline-update')}`. They finish the merge, with no editing."
            )
        problems += [f"{shown(self._folder + name)}: belongs to no case" for name in sorted(self._orphans)]
        problems += _mixture("search modes", modes) + _mixture("run scopes", scopes)
        if problems:
            raise InputError(
                f"The fixtures cannot be checked: {counted(len(problems), 'problem')}.\n{bullets(problems, 1000)}\n"
                f"Run `{command('snapshot')}` to record them again."
            )
        self.mode, self.scope = next(iter(modes)), next(iter(scopes), "")
        self._check_assertion(SEARCH_MODE, self.mode, "SEARCH_MODE")
        if scopes:
            self._check_assertion(KB_SCOPE, self.scope, "KB_SCOPE")

    def _load_matching(self, case: Case) -> Fixture:
        name = self._names[case.case_id]
        if name not in self._present:
            raise InputError(f"{shown(self._folder + name)}: missing, so case {printable(case.case_id)} has no fixture")
        fixture = self.load(case.case_id)
        document = fixture.document
        if id_text(document["caseId"]) != case.case_id:
            what, wanted, recorded = "case", case.case_id, id_text(document["caseId"])
        elif document["query"] != case.query:
            what, wanted, recorded = "query", case.query, document["query"]
        elif case.scope and document.get("kbScope") != case.scope:
            what, wanted, recorded = "scope", case.scope, document.get("kbScope") or "(none)"
        elif (case.params or CASE_PARAMS in document) and not _has_params(document, case):
            what = "set of params"
            wanted, recorded = (params_text(each) or "(none)" for each in (case.params, document.get(CASE_PARAMS)))
        else:
            return fixture
        raise InputError(
            f"{shown(self._folder + name)}: stale, recorded for another {what}\n"
            f"  case:    {printable(wanted)}\n  fixture: {printable(recorded)}"
        )

    def _refuse_interrupted(self) -> None:
        if self._suite.snapshot_marker.exists():
            raise InputError(
                f"{shown(self._suite.snapshot_marker)}: a snapshot was cut short, so old and new fixtures may be "
                f"mixed. Run `{command('snapshot')}` (or the import that was cut short) again."
            )

    def _check_assertion(self, setting: str, recorded: str, variable: str) -> None:
        asked = self._suite.settings.value(setting)
        if setting in self._suite.settings.flagged and asked != recorded:
            raise InputError(
                f"{shown(self._suite.fixtures)}: recorded with {variable}={quoted(recorded)}, not {quoted(asked)}. "
                f"Run `{command('snapshot', **{variable: asked})}`, or leave {variable} out."
            )


def _has_params(document: dict[str, Any], case: Case) -> bool:
    """Another program may keep them under the case's own key."""
    return params_text(document.get(CASE_PARAMS, document.get("params"))) == params_text(case.params)


def _mixture(what: str, groups: dict[str, list[str]]) -> list[str]:
    if len(groups) < 2:
        return []
    # The smaller groups are the likely culprits, so they are named in full.
    largest, *others = sorted(groups, key=lambda name: -len(groups[name]))
    lines = [f"{printable(name) or '(none)'}: {listed(groups[name], 1000)}" for name in others]
    lines.append(f"{printable(largest) or '(none)'}: {listed(groups[largest])}")
    return [f"the tree mixes {what}\n{bullets(lines)}"]
