"""Progress bars, drawn only on a terminal and only once the work has taken a moment."""

import shutil
from typing import Any, NoReturn

from tqdm import tqdm


def bar_style() -> dict[str, Any]:
    # tqdm draws nothing on a terminal that reports no size, as those of containers and CI jobs do.
    columns, rows = shutil.get_terminal_size()
    return {"disable": None, "leave": False, "delay": 0.5, "ncols": columns, "nrows": rows}


def progress(what: str, total: int, unit: str) -> "tqdm[NoReturn]":
    return tqdm(desc=what, total=total, unit=f" {unit}", **bar_style())
