"""report, on the generated suite that diff is timed on."""

from collections.abc import Iterator
from pathlib import Path

from measure import Row, medians, once, ragsnap
from offline_rows import write_suite


def page(work: Path) -> Iterator[Row]:
    suite = work / "page"
    write_suite(suite, 10_000, moved=False)
    once(ragsnap("baseline-update", suite))
    write_suite(suite, 10_000, moved=True)
    commands = [ragsnap("diff", suite), ragsnap("report", suite)]
    diffed, reported = medians(commands, 3, codes=(0, 1))
    size = (suite / "reports" / "report.html").stat().st_size / 1e6
    yield Row("report, 10,000 cases", reported.wall, "diff", diffed.wall, 3, f"{size:.0f} MB, limit 20", size < 20)
