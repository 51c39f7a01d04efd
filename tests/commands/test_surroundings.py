"""Locales, pipes, signals, links and git LFS: none may give a false verdict or lose a file."""

import os
import re
import shlex
import subprocess
import sys
import unicodedata

import pytest

from support import ROOT, case, process

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"


def test_a_label_in_another_normal_form(project):
    project.cases(case("q", [unicodedata.normalize("NFD", "größe.md")])).fixture("q", "größe.md")
    project.run("eval").expect(0)


def test_a_locale_that_is_not_utf_8(team):
    team.corpus({"größe.md": "Größe."}).cases(*team.golden().values(), case("größe", ["größe.md"], query="größe"))
    team.accept()
    posix = os.environ | {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    team.spawn("diff", env=posix).expect(0, "same results")
    team.spawn("why", "größe", env=posix).expect(0, "größe.md")


@pytest.mark.parametrize(
    "name",
    ["fixtures/tls.json", "fixtures/snapshot.lock", "reports/baseline.json", "cases/golden.json", "cases/corpus/a.md"],
)
def test_a_git_lfs_pointer_is_named_as_one(team, name):
    team.write(name, POINTER)
    team.run("diff").expect(2, name, "LFS", "git lfs pull")


@pytest.mark.parametrize(("is_stale", "code"), [(False, 0), (True, 2)])
def test_a_closed_pipe_keeps_the_exit_code(team, is_stale, code):
    team.corpus({"new.md": "New."} if is_stale else {})
    command = [sys.executable, str(ROOT / "scripts/diff_baseline.py"), "--suite", str(team.root)]
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == code
    os.close(writing)
    process("sh", "-c", f"{shlex.join(command)} >&-").expect(code)
    process("sh", "-c", f"{shlex.join(command)} >&- 2>&-").expect(code)


INTERRUPT_AT_IMPORT = """
import runpy, signal, sys
script, module = sys.argv[1:3]
sys.addaudithook(lambda event, args: event == "import" and args[0] == module and signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv = [script, *sys.argv[3:]]
sys.path.insert(0, script.rpartition("/")[0])
runpy.run_path(script, run_name="__main__")
"""


@pytest.mark.parametrize("module", ["argparse", "ragsnap.suite.suite", "ragsnap.gate.judge", "tomllib"])
def test_an_early_ctrl_c_gives_no_traceback(team, module):
    script = ROOT / "scripts/diff_baseline.py"
    process(sys.executable, "-S", "-c", INTERRUPT_AT_IMPORT, script, module, "--suite", team.root).expect(130)


def test_links_are_written_through(team, tmp_path):
    names = ("cases/golden.json", "reports/baseline.json", "fixtures/tls.json")
    for name in names:
        (team.root / name).symlink_to((team.root / name).rename(tmp_path / name.replace("/", "-")))
    team.move("ops/tls.md", "ops/keys.md").run("relabel").expect(0)
    team.accept()
    for name in names:
        assert (team.root / name).is_symlink()
        assert "ops/keys.md" in (tmp_path / name.replace("/", "-")).read_text()


@pytest.mark.parametrize("verb", ["eval", "diff", "report", "baseline-update", "judge", "export"])
def test_whoever_creates_the_reports_folder_keeps_git_out(project, verb):
    project.cases(case("q")).fixture("q", "a", "b")
    project.run(verb)
    assert "!baseline.*" in project.text("reports/.gitignore")


@pytest.mark.parametrize("through_make", [False, True])
def test_a_remedy_works_as_typed(project, tmp_path, through_make):
    project.root = project.root.rename(tmp_path / "it's $here")
    project.cases(case("q")).fixture("q", "a")
    ragsnap = tmp_path / "ragsnap"
    ragsnap.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/scripts/run.py" "$@"\n')
    ragsnap.chmod(0o755)
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}}
    make = ["make", "-f", ROOT / "Makefile", "diff", f"SUITE={project.root.name}"]
    first = process(*(make if through_make else [ragsnap, "diff", "--suite", project.root.name]), **options)
    [remedy] = re.findall(r"`(.*)`", first.expect(2).err)
    assert remedy.startswith("make " if through_make else "ragsnap ")
    process("sh", "-c", remedy, **options).expect(0)
    project.run("diff").expect(0)
