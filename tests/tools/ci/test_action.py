"""The command that the Action's inputs lead to. with_act_and_gitea.py runs the whole Action."""

import os

import pytest
import yaml

from support import ROOT, commit, git, process

STEPS = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
[JOB] = [step["run"] for step in STEPS if "REFRESH" in step.get("env", {})]
QUEUE = "refs/heads/gh-readonly-queue/main/pr-7-0a1b2c"
AWKWARD = "corpus.path=my $HOME `id` \\n 'docs' *"


@pytest.mark.parametrize(
    ("given", "flags"),
    [
        ({}, []),
        ({"ALLOW_BLOCKED": "true"}, ["--allow-blocked"]),
        ({"SETTINGS": f"a.b=1\r\n\r\n  {AWKWARD} \nc="}, ["--set=a.b=1", f"--set={AWKWARD}", "--set=c="]),
        ({"REFRESH": "true", "ALLOW_BLOCKED": "true", "SETTINGS": "a.b=1\n"}, ["--set=a.b=1", "--refresh"]),
        ({"REFRESH": "true", "GITHUB_EVENT_NAME": "merge_group"}, []),
        ({"REFRESH": "true", "GITHUB_REF": QUEUE}, []),
    ],
)
def test_inputs_become_flags(project, given, flags):
    git(project.root, "init", "-q")
    commit(project.root)
    echo = project.write("ragsnap", "#!/bin/sh\nprintf '%s\\n' \"$@\"\n")
    echo.chmod(0o755)
    variables = {"PATH": os.environ["PATH"], "GITHUB_ACTION_PATH": str(ROOT), "RAGSNAP": str(echo), "SUITE": "a b"}
    run = process("bash", "-eo", "pipefail", "-c", JOB, cwd=project.root, env=variables | given)
    assert run.expect(0).out.splitlines() == ["ci", "--suite=a b", *flags]


@pytest.mark.parametrize(("refresh", "code"), [("git commit --allow-empty -qm refresh", 2), ("exit 1", 1), ("true", 0)])
def test_a_refresh_that_cannot_be_pushed_is_no_pass(project, tmp_path, refresh, code):
    git(project.root, "init", "-q")
    commit(project.root)
    # Git refuses a push to the branch that a repository has checked out.
    git(tmp_path, "clone", "-q", "-c", "user.name=job", "-c", "user.email=job@example.com", project.root, "job")
    process(ROOT / "scripts/refresh_and_push.sh", "main", "sh", "-c", refresh, cwd=tmp_path / "job").expect(code)
    assert git(project.root, "rev-list", "--count", "main").out.strip() == "1"
