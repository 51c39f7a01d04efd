"""cases/accept/*.txt: lines of `case-id [outcome]: reason`, by which someone with only a browser accepts a loss."""

import re
import zlib
from collections.abc import Collection, Container, Iterable
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError, bullets, suggestion
from ragsnap.base.files import read_text, shown
from ragsnap.base.text import composed, printable, quoted
from ragsnap.suite.cases.decisions import (
    OF_TESTS,
    SUITE,
    Decision,
    as_it_is,
    is_placeholder,
    outcome_from,
    outcome_text,
)
from ragsnap.suite.suite import Suite

# A wrong file is refused once it has shown so many problems.
_MOST_PROBLEMS = 10
# Spelling is slow to compare, so it is compared with no more ids than these.
_MOST_COMPARED = 2000
_OUTCOME_AND_REASON = re.compile(r"\s*(?:\[(.*?)\]\s*)?(?::(.*)|$)")


class AcceptFiles(NamedTuple):
    paths: list[Path]
    # Files in the folder that accept nothing, since they do not end in .txt.
    others: list[Path]


class Line(NamedTuple):
    place: str
    text: str


class _UnknownCaseError(InputError):
    """Its message is the name that the line starts with."""


def is_accept_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not _is_aside(path)


def _is_aside(path: Path) -> bool:
    return path.name.startswith(".") or path.stem.lower() == "readme"


def accept_files(suite: Suite) -> AcceptFiles:
    found = AcceptFiles([], [])
    for path in sorted(suite.accept_folder.iterdir()) if suite.accept_folder.is_dir() else ():
        if is_accept_file(path) and path.is_file():
            found.paths.append(path)
        elif not _is_aside(path):
            found.others.append(path)
    return found


def lines_in(text: str, origin: str) -> list[Line]:
    lines = (composed(line.strip()) for line in text.splitlines())
    return [Line(f"{origin}, line {number}", line) for number, line in enumerate(lines, 1) if line]


def read_lines(suite: Suite) -> list[Line]:
    paths = accept_files(suite).paths
    return [line for path in paths for line in lines_in(read_text(path, limits.SETTINGS_BYTES), shown(path))]


def write_line(suite: Suite, decision: Decision) -> None:
    """In a file that is named for the line, so that two branches do not conflict over it."""
    line = f"{printable(decision.case_id)} [{outcome_text(decision.outcome)}]: {decision.reason}\n"
    write_text(suite.accept_folder / f"review-{zlib.crc32(line.encode(errors='replace')):08x}.txt", line)


class LineReader:
    def __init__(self, case_ids: Collection[str], documents: Container[str]) -> None:
        """With no `documents`, any page may be named."""
        # The verdict offers an id with its control characters spelled out.
        self._ids = {composed(printable(case_id)): case_id for case_id in (SUITE, *case_ids)}
        self._longest, self._documents = max(map(len, self._ids)), documents

    def decisions(self, lines: Iterable[Line]) -> list[Decision]:
        """It raises with the bad lines."""
        found, problems = [], list[str]()
        for place, text in lines:
            try:
                found.append(self._decision(text))
            except _UnknownCaseError as name:
                if not text.startswith("#"):
                    problems.append(f"{place}: no case is named {quoted(str(name))}.{self._hint(str(name), problems)}")
            except InputError as error:
                problems.append(f"{place}: {error}")
            if len(problems) == _MOST_PROBLEMS:
                break
        if problems:
            form = "Each line must read `case-id [outcome]: why it is meant`."
            raise InputError(f"Nothing was accepted.\n{bullets(problems)}\n{form}")
        return found

    def merged(self, lines: Iterable[Line], with_bare: bool) -> list[Decision]:
        """Of lines that are on main already. One that main has outlived accepts nothing, and stops nobody."""
        found = []
        for line in lines:
            try:
                if with_bare or self._split(line.text)[1] is not None:
                    found.append(self._decision(line.text))
            except InputError:
                continue
        return found

    def _decision(self, text: str) -> Decision:
        name, bracket, reason = self._split(text)
        decision = as_it_is(self._ids.get(name, name), reason)
        if bracket is not None:
            decision = decision._replace(outcome=outcome_from(bracket))
        # Main may have added the case since its baseline, so only `ci` knows of one that the branch removes.
        if name not in self._ids and not all(term.kind in OF_TESTS for term in decision.outcome):
            raise _UnknownCaseError(name)
        if is_placeholder(reason):
            raise InputError(f"{quoted(name)} has no reason. Say why in your own words, after the colon.")
        if self._documents and decision.moved_to and decision.moved_to not in self._documents:
            raise InputError(f"no page is named {quoted(decision.moved_to)}. Give its path below the corpus folder.")
        return decision

    def _split(self, text: str) -> tuple[str, str | None, str]:
        """An id may have colons and brackets of its own, so the longest id that the line starts with wins."""
        ends = [found.start() for found in re.finditer(r"\s*(?:[:\[]|$)", text[: self._longest + 100])]
        end = next((at for at in reversed(ends) if text[:at] in self._ids), ends[0])
        rest = _OUTCOME_AND_REASON.match(text, end)
        if not rest:
            raise _UnknownCaseError(text)
        return text[:end], rest[1], (rest[2] or "").strip()

    def _hint(self, name: str, earlier_problems: Collection[str]) -> str:
        if earlier_problems or len(self._ids) > _MOST_COMPARED:
            return ""
        return suggestion(name[: self._longest], self._ids)
