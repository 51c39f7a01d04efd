"""Runs ragsnap and the alternatives on the same input, and prints the ratios as a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import live_rows
import offline_rows
from measure import Row

GROUPS = ("small", "large", "runbooks", "scifact", "scale")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with scifact/ and kb-runbooks/docs/")
    parser.add_argument("--only", default=" ".join(GROUPS), help=f"some of: {' '.join(GROUPS)}")
    args = parser.parse_args()
    if unknown := set(args.only.split()) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)}. Choose from: {' '.join(GROUPS)}")
    groups: dict[str, Callable[[Path], Iterator[Row]]] = {
        "small": offline_rows.small,
        "large": offline_rows.large,
        "scale": live_rows.scale,
    }
    if args.data:
        groups |= {name: partial(getattr(live_rows, name), data=args.data) for name in ("runbooks", "scifact")}
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Seconds | Against | Seconds | Ratio | Target | |\n| --- | ---: | --- | ---: | ---: | --- | --- |")
    all_met = True
    with tempfile.TemporaryDirectory() as work:
        for name in args.only.split():
            if name not in groups:
                print(f"| {name}: skipped, since DATA is not given | | | | | | |")
            for row in groups[name](Path(work)) if name in groups else ():
                target = "" if row.most is None else f"{row.most:g}, {'met' if row.met else 'MISSED'}"
                figures = f"{row.ours:.3g} | {row.against} | {row.theirs:.3g} | {row.ours / row.theirs:.3g}"
                print(f"| {row.work} | {figures} | {target} | {row.remark} |", flush=True)
                all_met &= row.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
