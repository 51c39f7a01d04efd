"""What a team's code prints, raises or answers with an error reaches the log, masked, and no report."""

import os

import pytest

from support import case, commit, git

# No mask could know that this is private.
PRIVATE = "patient Ann Example"
KEY = "made0up0key0123456789"
HTTP = 'source = "http"\nurl = "{url}"\n'
PYTHON = 'source = "python"\nfunction = "team:search"\n'


@pytest.mark.parametrize(
    ("settings", "reply", "code"),
    [
        (HTTP + 'ingest = ["sh", "-c", "cat said.txt; exit 1"]', None, 2),
        (HTTP.replace("{url}", "http://127.0.0.1:{port}") + 'serve = ["cat", "said.txt"]', None, 2),
        (HTTP, (500, {"detail": PRIVATE}), 3),
        (HTTP, (403, PRIVATE.encode()), 2),
        (HTTP, PRIVATE.encode(), 2),
        (HTTP, PRIVATE, 2),
        (HTTP, {"found": False, "error": PRIVATE}, 2),
        (PYTHON + 'options.kind = "ValueError"', None, 2),
        (PYTHON + 'options.kind = "ConnectionError"', None, 3),
    ],
)
def test_no_report_quotes_a_failure(project, serve, tmp_path, settings, reply, code):
    url = serve(lambda request: reply).url
    project.settings(f"[remote]\nretries = 0\n[lookup]\n{settings.replace('{url}', url)}")
    project.write("said.txt", PRIVATE)
    project.write("team.py", f"def search(query, kind): raise eval(kind)({PRIVATE!r})")
    git(project.cases(case("q")).root, "init", "-q")
    commit(project.root)
    summary = tmp_path / "summary.md"
    environment = os.environ | {"GITHUB_STEP_SUMMARY": str(summary)}
    runs = [project.spawn("loop").expect(code), project.spawn("ci", "--base=main", env=environment)]
    assert PRIVATE in runs[0].err and runs[1].code
    published = [
        summary.read_text(),
        *(run.out for run in runs),
        *map(bytes.decode, project.stored("reports/*").values()),
    ]
    assert "reports/diff.md" in project.stored("reports/*")
    assert not [text for text in published if PRIVATE in text]


def test_every_way_that_a_function_prints_is_masked_and_kept_off_standard_output(project):
    source = f"""
import atexit, ctypes, logging, os, subprocess, sys
os.environ["VENDOR_KEY"] = key = {KEY!r}  # As a .env file would.
logging.basicConfig()
print("import", key)
atexit.register(print, "exit", key)
atexit.register(logging.error, "shutdown " + key)

def search(query):
    print("print", key)
    sys.stderr.write("pieces " + key[:9])
    sys.stderr.flush()
    sys.stderr.write(key[9:] + "\\n")
    logging.error("logging " + key)
    subprocess.run(["echo", "child", key])
    os.write(2, ("descriptor " + key + "\\n").encode())
    ctypes.CDLL(None).puts(("compiled " + key).encode())
    print("original", key, file=sys.__stdout__, flush=True)
    print("unfinished", key, end="")
    return [{{"docId": "a", "content": "text", "metadata": {{"with": key}}}}]
"""
    project.write("team.py", source)
    project.settings(f'[retrieval]\nsearch.mode = "dense"\n[lookup]\n{PYTHON}')
    run = project.cases(case("q")).spawn("loop", env=os.environ | {"PYTHONUNBUFFERED": ""}).expect(0)
    ways = "import print pieces logging child descriptor compiled original unfinished shutdown exit"
    assert [way for way in ways.split() if f"{way} [redacted]" not in run.err] == []
    assert "[redacted]" not in run.out and "| " not in run.out and run.out
    assert KEY not in run.text + project.text("fixtures/q.json")
