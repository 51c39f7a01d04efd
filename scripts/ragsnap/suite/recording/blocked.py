"""reports/refresh-blocked.md: the record of a refresh that could not run."""

import time
from collections.abc import Sequence
from contextlib import suppress

from ragsnap.base import jsonio, limits
from ragsnap.base.atomic import write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text
from ragsnap.base.secrets import redact
from ragsnap.base.text import counted, printable_lines
from ragsnap.suite.recording.fixtures import files_in, read_document
from ragsnap.suite.recording.lock import current_inputs, previous_lock
from ragsnap.suite.recording.staleness import OTHER_RECORDING, UNREADABLE, Difference
from ragsnap.suite.recording.watch import watched_digests
from ragsnap.suite.reports import prepare_reports
from ragsnap.suite.suite import Suite

_STATE = "Written for the state "


def record_blocked(suite: Suite, tried: Sequence[str], cause: str, later: str) -> None:
    def code(text: str) -> str:
        # Indented code needs no escaping, whatever a service put in its message.
        return "\n".join("    " + line for line in printable_lines(redact(text)).split("\n"))

    sections = [
        "# Refresh blocked",
        f"At {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())} the fixtures could not be recorded again. "
        "They and the baseline are as they were. While the suite stays as it was then, "
        "`diff` treats stale fixtures as a warning.",
        "## Commands tried",
        code("\n".join(tried)),
        "## Cause",
        code(cause),
        "## Age of the fixtures",
        _fixture_age(suite),
        "## What to run later",
        code(later),
        _state_line(suite),
    ]
    prepare_reports(suite)
    write_text(suite.blocked_record, "\n\n".join(sections) + "\n")


def excuses(suite: Suite, stale: Sequence[Difference]) -> bool:
    """Whether the record was written for the suite as it is now."""
    if any(difference.name in (UNREADABLE, OTHER_RECORDING) for difference in stale):
        return False
    return _state_line(suite) in read_text(suite.blocked_record, limits.TABLE_BYTES).splitlines()


def _state_line(suite: Suite) -> str:
    """A digest of all that a snapshot would have recorded in the lock."""
    lock = previous_lock(suite.lock)
    try:
        state = [current_inputs(suite), watched_digests(suite, lock.own_files if lock else ()), lock and lock.recording]
    except InputError:
        return _STATE + "unknown"
    return _STATE + jsonio.digest(state)[:32]


def _fixture_age(suite: Suite) -> str:
    from datetime import UTC, datetime

    times = []
    for name in files_in(suite.fixtures):
        with suppress(InputError, ValueError):
            times.append(datetime.fromisoformat(read_document(suite.fixtures / name)["retrievedAt"].upper()))
    if not times:
        return "There are no fixtures yet."
    oldest, newest = (
        f"{moment:%Y-%m-%d} ({counted(max((datetime.now(UTC) - moment).days, 0), 'day')} ago)"
        for moment in (min(times), max(times))
    )
    return (
        f"{counted(len(times), 'fixture')}: the oldest is from {oldest}, the newest from {newest}. "
        "A fixture keeps its date for as long as its result stays the same."
    )
