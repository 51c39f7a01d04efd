"""Everything that ragsnap prints passes through here."""

import io
import os
import re
import sys
from typing import TextIO

from ragsnap.base.secrets import mask_known, redact
from ragsnap.base.text import printable_lines

# By name, where ragsnap's own words go while a team's code has the standard streams.
own_streams: dict[str, TextIO] = {}


def stream_of(name: str) -> TextIO:
    stream: TextIO = own_streams.get(name) or getattr(sys, name)
    return stream


def say(message: str) -> None:
    show(printable_lines(message))


def show(rendered: str) -> None:
    """Prints what a renderer has already made safe, colours included."""
    _write(stream_of("stdout"), mask_known(rendered) + "\n")


def inform(message: str) -> None:
    """For progress, where standard output is kept for the verdict."""
    _write(stream_of("stderr"), mask_known(printable_lines(message)) + "\n")


def complain(message: str) -> None:
    _write(stream_of("stderr"), printable_lines(redact(message)) + "\n")


def _write(stream: TextIO, text: str) -> None:
    if "::" in text:  # GitHub Actions takes a line that starts so for a command, and an id or a passage may.
        text = re.sub(r"(?m)^(\s*)::", r"\1| ::", text)
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # `ragsnap diff | head` must still end with the gate's own exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # It was closed before the process started.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="ignore"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def flush_streams() -> None:
    """Python's own flush at exit would turn a closed pipe into another exit code."""
    for stream in (sys.stdout, sys.stderr):
        _write(stream, "")


def warn(message: str) -> None:
    complain(f"Warning: {message}")


def wants_colour() -> bool:
    return stream_of("stdout").isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
