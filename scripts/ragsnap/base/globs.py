"""Patterns such as docs/**/*.{md,txt}. fnmatch matches each name, since Python 3.11 has no call for a whole path."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase


def plain(pattern: str) -> str:
    return pattern.replace("\\", "/").removeprefix("./").rstrip("/")


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A pattern that names a folder matches all that is in it."""
    spelled_out = [each for pattern in patterns for each in _alternatives(plain(pattern))]
    # As in a workflow's filters, **.md is short for **/*.md.
    split = [re.sub(r"\*\*(?=[^/*])", "**/*", pattern).split("/") for pattern in spelled_out]
    return lambda path: any(_matches(steps, path.split("/")) for steps in split)


def _alternatives(pattern: str) -> list[str]:
    braces = re.search(r"\{([^{}/]*,[^{}/]*)\}", pattern)
    if not braces:
        return [pattern]
    endings = _alternatives(pattern[braces.end() :])
    return [pattern[: braces.start()] + choice + ending for choice in braces[1].split(",") for ending in endings]


def _matches(steps: list[str], names: list[str]) -> bool:
    if not steps or not names:
        return not steps
    if steps[0] == "**":
        return _matches(steps[1:], names) or _matches(steps, names[1:])
    return fnmatchcase(names[0], steps[0]) and _matches(steps[1:], names[1:])
