"""cases/accept/*.txt: lines of `case-id: the reason`, by which someone with only a browser accepts a case."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ragsnap.base import limits
from ragsnap.base.errors import InputError, bullets, suggestion
from ragsnap.base.files import read_text, shown
from ragsnap.base.text import composed, quoted
from ragsnap.suite.suite import Suite


class AcceptFiles(NamedTuple):
    paths: list[Path]
    # Files in the folder that accept nothing, since they do not end in .txt.
    others: list[Path]


def accept_files(suite: Suite) -> AcceptFiles:
    found = AcceptFiles([], [])
    for path in sorted(suite.accept_folder.iterdir()) if suite.accept_folder.is_dir() else ():
        if path.name.startswith(".") or path.stem.lower() == "readme":
            continue
        if path.suffix.lower() == ".txt" and path.is_file():
            found.paths.append(path)
        else:
            found.others.append(path)
    return found


def read_notes(paths: Collection[Path], case_ids: Collection[str]) -> dict[str, str]:
    """Case id -> its reason. It raises with every bad line at once."""
    known = {composed(case_id): case_id for case_id in case_ids}
    reasons: dict[str, list[str]] = {}
    problems = []
    for path in paths:
        for number, line in enumerate(read_text(path, limits.SETTINGS_BYTES).splitlines(), 1):
            name, reason = _split(composed(line.strip()), known)
            if name in known and reason:
                reasons.setdefault(known[name], []).append(reason)
            elif name in known:
                problems.append(f"{shown(path)}, line {number}: {quoted(name)} has no reason")
            elif line.strip() and not name.startswith("#"):
                problems.append(
                    f"{shown(path)}, line {number}: no case is named {quoted(name)}.{suggestion(name, known)}"
                )
    if problems:
        raise InputError(f"Nothing was accepted.\n{bullets(problems)}\nEach line must read `case-id: the reason`.")
    return {case_id: "; ".join(dict.fromkeys(given)) for case_id, given in reasons.items()}


def _split(line: str, known: Collection[str]) -> tuple[str, str]:
    """An id may have colons of its own, so the longest id that the line starts with wins."""
    ends = [at for at, character in enumerate(line + ":") if character == ":"]
    end = next((at for at in reversed(ends) if line[:at].strip() in known), ends[0])
    return line[:end].strip(), line[end + 1 :].strip()
