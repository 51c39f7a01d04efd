"""Runs ragsnap and the alternatives on the same input, and prints the ratios as a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import blame_rows
import document_rows
import judge_rows
import live_rows
import offline_rows
import page_rows
import release_rows
import tie_rows
import trial_rows
from measure import Row

# Each takes a folder to work in.
GENERATED: dict[str, Callable[[Path], Iterator[Row]]] = {
    "offline": release_rows.offline,
    "large-corpus": release_rows.large_corpus,
    "small": offline_rows.small,
    "large": offline_rows.large,
    "page": page_rows.page,
    "ties": tie_rows.ties,
    "labels": judge_rows.label_growth,
    "documents": document_rows.documents,
    "scale": live_rows.scale,
}
# These also take the folder of public data.
ON_DATA: dict[str, Callable[[Path, Path], Iterator[Row]]] = {
    "runbooks": live_rows.runbooks,
    "blame": blame_rows.blame,
    "strength": blame_rows.strength,
    "scifact": live_rows.scifact,
    "loop": release_rows.loop,
    "rerank": trial_rows.reranking,
    "tune": trial_rows.tuning,
}
GROUPS = (*GENERATED, *ON_DATA)
# The rows beside the last release. They need none of the alternatives.
QUICK = ("offline", "loop", "large-corpus")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with scifact/ and kb-runbooks/docs/")
    parser.add_argument("--only", default=" ".join(GROUPS), help=f"quick, or some of: {' '.join(GROUPS)}")
    args = parser.parse_args()
    chosen = QUICK if args.only == "quick" else args.only.split()
    if unknown := set(chosen) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}. Choose quick, or from: {' '.join(GROUPS)}")
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Seconds | Against | Seconds | Ratio | Target | |\n| --- | ---: | --- | ---: | ---: | --- | --- |")
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            if name in ON_DATA and not args.data:
                print(f"| {name}: skipped, since DATA is not given | | | | | | |")
                continue
            for row in ON_DATA[name](Path(folder), args.data) if name in ON_DATA else GENERATED[name](Path(folder)):
                print(_table_line(row), flush=True)
                all_met &= row.met
    return 0 if all_met else 1


def _table_line(row: Row) -> str:
    target = "" if row.most is None else f"{row.most:g}, {'met' if row.met else 'MISSED'}"
    figures = f"{row.ours:.3g} | {row.against} | {row.theirs:.3g} | {row.ours / row.theirs:.3g}"
    remark = row.remark if row.holds else f"FAILED this check: {row.remark}"
    return f"| {row.work} | {figures} | {target} | {remark} |"


if __name__ == "__main__":
    sys.exit(main())
