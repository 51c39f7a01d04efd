"""This tree and the earlier release, side by side. Each has a suite of its own, and writes all its results itself."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from measure import LAST_RELEASE, Command, Cost, Row, once, ragsnap, released

# Today's defaults, written out because the earlier release has others. The text goes on from a [corpus] table.
SETTINGS = """\
stemming = true
[retrieval]
fusion = "weighted"
dense-weight = 0.55
depth = 30
blocks-per-doc = 3
bm25-fallback = true
[gate]
drafts-follow-edits = true
"""


class Side(NamedTuple):
    suite: Path
    is_release: bool
    cache: Path | None = None

    def command(self, verb: str, *flags: str) -> Command:
        command = ragsnap(verb, self.suite, *flags)
        return released(command) if self.is_release else command

    def run(self, verb: str, *flags: str) -> Cost:
        """Some cases always fail, so exit 1 is as good as 0."""
        return once(self.command(verb, *flags), self.cache, codes=(0, 1))


def both_sides(work: Path, write: Callable[[Path], object], cache: Path | None = None) -> list[Side]:
    """This tree's comes first."""
    write(work / "now")
    shutil.copytree(work / "now", work / "released")
    return [Side(work / "now", False, cache), Side(work / "released", True, cache)]


def against_release(work: str, costs: Sequence[Cost], most: float) -> Row:
    now, then = costs
    remark = f"CPU {now.cpu:.3g} s and {then.cpu:.3g} s; {now.gigabytes:.2f} GB and {then.gigabytes:.2f} GB"
    return Row(work, now.wall, f"release {LAST_RELEASE}", then.wall, most, remark)
