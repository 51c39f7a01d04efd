"""Exit codes, and the two ways in which a command stops early."""

from collections.abc import Iterable, Sequence

PASSED = 0
WORSE = 1
CANNOT_TELL = 2
BLOCKED = 3
INTERRUPTED = 130


class InputError(Exception):
    """Bad usage or input. The message says what is wrong, where, and what to do."""


class BlockedError(Exception):
    """Milvus, the model or a service could not be reached."""


class BusyError(BlockedError):
    """Another process has the embedded database. That passes by itself, so it excuses no stale fixture."""


class ReachedError(BlockedError):
    """The source was reached, but it answered only some queries, or failed on one. Nothing excuses that in CI."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" sentence with a space before it, or nothing."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[close[0]]}`?" if close else ""


def bullets(lines: Sequence[str], most: int = 200) -> str:
    shown = ["  " + line.replace("\n", "\n  ") for line in lines[:most]]
    if len(lines) > most:
        shown.append(f"  ... and {len(lines) - most} more")
    return "\n".join(shown)
