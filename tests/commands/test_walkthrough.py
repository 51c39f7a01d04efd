"""docs/walkthrough.md, as a reader would type it."""

import os
import re
import sys

from support import ROOT, Project, commit, git, process

STEP = re.compile(r"```sh\n(.*?)```.*?```text\n(.*?)```", re.S)
IDENTITY = {"NAME": "test", "EMAIL": "test@example.com"}


def test_each_step_prints_what_the_page_shows(tmp_path, model):
    Project(tmp_path).run("init").expect(0)
    git(tmp_path, "init", "-q")
    commit(tmp_path)
    environment = os.environ | {"RAGSNAP": f"{sys.executable} {ROOT}/scripts/run.py", "GIT_CONFIG_GLOBAL": os.devnull}
    environment |= {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in IDENTITY.items()}
    page = (ROOT / "docs/walkthrough.md").read_text()
    steps = STEP.findall(page)
    assert len(steps) == page.count("```sh") == 4
    for commands, shown in steps:
        run = process("sh", "-ec", commands, cwd=tmp_path, env=environment)
        fails = shown.startswith("FAIL")
        run.expect(2 if fails else 0, *(line for line in shown.splitlines() if line != "..."))
