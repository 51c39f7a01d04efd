"""Runs import, seed, snapshot and eval on SciFact, and fails unless the published figures come out."""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent


def ragsnap(*words: str) -> None:
    print(f"$ ragsnap {' '.join(words)}", flush=True)
    is_eval = words[0] == "eval"
    command = [sys.executable, str(HERE.parent / "scripts" / "run.py"), *words]
    code = subprocess.run(command, stdout=subprocess.DEVNULL if is_eval else None, check=False).returncode
    # Some SciFact queries are always missed, so eval's 1 is expected.
    if code and not (is_eval and code == 1):
        sys.exit(code)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="SciFact in BEIR's layout (make reproduce DATA=folder)")
    data = parser.parse_args().data
    target = tomllib.loads((HERE / "published.toml").read_text())
    scores = {}
    with tempfile.TemporaryDirectory() as folder:
        suite = f"--suite={folder}"
        ragsnap("import", data, suite)
        ragsnap("seed", suite)
        for mode in ("dense", "hybrid"):
            ragsnap("snapshot", suite, f"--search-mode={mode}")
            ragsnap("eval", suite, f"--search-mode={mode}")
            report = json.loads(Path(folder, "reports", "latest.json").read_bytes())
            scores[mode] = report["metrics"][target["metric"]]
        documents = json.loads(Path(folder, "fixtures", "snapshot.lock").read_bytes())["resolved"]["corpus"][
            "documents"
        ]
    dense, least, queries = target["dense"], target["hybrid"]["at-least"], report["summary"]["cases"]
    checks = {
        f"{documents} documents, of {target['documents']}": documents == target["documents"],
        f"{queries} queries, of {target['queries']}": queries == target["queries"],
        f"dense {target['metric']} {scores['dense']:.4f}, within {dense['within']} of {dense['published']}": (
            abs(scores["dense"] - dense["published"]) <= dense["within"]
        ),
        f"hybrid {target['metric']} {scores['hybrid']:.4f}, at least {least}": scores["hybrid"] >= least,
    }
    for claim, holds in checks.items():
        print(f"{'ok    ' if holds else 'FAILED'} {claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
