"""What a team's own code prints, raises or answers with an error. It goes to standard error alone, masked.

Reports and comments publish ragsnap's messages, so a message never quotes any of it, and points here instead.
"""

import io
import threading
from typing import IO

from ragsnap.base import secrets
from ragsnap.base.console import complain
from ragsnap.base.text import shorten

SEE_LOG = "What it said is in the log (standard error)."
_LONGEST_LINE = 1000


def log(text: str) -> None:
    secrets.remember_environment()  # Each time, since a team's code may have read a .env file.
    # It is masked before it is cut, so that no half of a secret is left.
    for line in filter(str.strip, secrets.redact(text).splitlines()):
        # The bar keeps a line from being read as a command by a CI service.
        complain(f"  | {shorten(line.rstrip(), _LONGEST_LINE)}")


def relay(pipe: IO[bytes]) -> threading.Thread:
    """Logs each line as it comes. The thread ends once every writer has closed the pipe."""

    def read() -> None:
        with io.TextIOWrapper(pipe, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                log(line)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader
