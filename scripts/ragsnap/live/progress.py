"""Progress bars, drawn only on a terminal and only once the work has taken a moment."""

from typing import NoReturn

from tqdm import tqdm


def progress(what: str, total: int, unit: str) -> "tqdm[NoReturn]":
    return tqdm(desc=what, total=total, unit=f" {unit}", disable=None, leave=False, delay=0.5, dynamic_ncols=True)
