"""Runs ragsnap and a yardstick on the same input, and prints the ratios as a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import blame_rows
import document_rows
import install_rows
import judge_rows
import live_rows
import offline_rows
import page_rows
import release_rows
import tie_rows
import trial_rows
import verb_rows
from measure import Row

# Each takes a folder to work in.
GENERATED: dict[str, Callable[[Path], Iterator[Row]]] = {
    "parsing": offline_rows.beside_parsing,
    "ci-lookup": verb_rows.ci_with_a_lookup,
    "large-corpus": release_rows.large_corpus,
    **{verb: partial(verb_rows.one_verb, verb) for verb in verb_rows.VERBS},
    "init": verb_rows.init,
    "first-loop": install_rows.first_loop,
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
    "loop-manual": release_rows.loop_manual,
    "loop-scifact": release_rows.loop_scifact,
    "action": install_rows.action,
    "runbooks": live_rows.runbooks,
    "scifact": live_rows.scifact,
    "blame-runbooks": blame_rows.blame,
    "strength-real": blame_rows.strength,
    "rerank": trial_rows.reranking,
    "tune-scifact": trial_rows.tuning,
}
NAMES = (*GENERATED, *ON_DATA)
SETS = {
    "quick": ("parsing", "loop-manual", "loop-scifact", "ci-lookup", "large-corpus"),
    "verbs": (*verb_rows.VERBS, "init"),
}


def main() -> int:
    known = " ".join([*SETS, *NAMES])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with scifact/, uv-docs/ and kb-runbooks/docs/")
    parser.add_argument("--only", default=" ".join(NAMES), help=f"some of: {known}")
    args = parser.parse_args()
    chosen = dict.fromkeys(name for word in args.only.split() for name in SETS.get(word, [word]))
    if unknown := set(chosen) - set(NAMES):
        parser.error(f"there are no rows named {min(unknown)}. Choose from: {known}")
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
