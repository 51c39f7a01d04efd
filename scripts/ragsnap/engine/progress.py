"""What long work tells its caller while it runs: notices, warnings and progress bars."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from ragsnap.base.job_log import terminal

if TYPE_CHECKING:
    from tqdm import tqdm

_listeners: dict[str, Callable[[str], object]] = {"notice": lambda text: None, "warning": lambda text: None}


def listen(on_notice: Callable[[str], object], on_warning: Callable[[str], object]) -> None:
    """The entry point says where notices and warnings go."""
    _listeners.update(notice=on_notice, warning=on_warning)


def notify(message: str) -> None:
    _listeners["notice"](message)


def warn(message: str) -> None:
    _listeners["warning"](message)


def bar_style() -> dict[str, Any]:
    """A bar is drawn only on a terminal, and only once the work has taken a moment."""
    import shutil

    # tqdm draws nothing on a terminal that reports no size, as those of containers and CI jobs do.
    columns, rows = shutil.get_terminal_size()
    return {"disable": None, "leave": False, "delay": 0.5, "ncols": columns, "nrows": rows, "file": terminal()}


def progress(what: str, total: int, unit: str) -> "tqdm[NoReturn]":
    from tqdm import tqdm  # Offline commands import this module too.

    return tqdm(desc=what, total=total, unit=f" {unit}", **bar_style())
