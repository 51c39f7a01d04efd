"""Progress bars, drawn only on a terminal and only once the work has taken a moment."""

from collections.abc import Callable
from typing import NoReturn

from tqdm import tqdm


def progress(what: str, total: int, unit: str) -> "tqdm[NoReturn]":
    return tqdm(desc=what, total=total, unit=f" {unit}", disable=None, leave=False, delay=0.5, dynamic_ncols=True)


def stepper(bar: "tqdm[NoReturn]", step: float) -> Callable[[], None]:
    """Moves a bar by whole units, `step` at each call."""
    done = 0.0

    def advance() -> None:
        nonlocal done
        bar.update(int(done + step) - int(done))
        done += step

    return advance
