"""The Makefiles, the scripts and the wheel, as a user meets them."""

import os
import re
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from ragsnap.cli import VERBS
from ragsnap.suite.settings.loading import parse_assignments, split_assignments
from support import ROOT, Project, blocks, case, process

AWKWARD = 'it\'s "so" $HOME $(shell touch pwned) `touch pwned` \\ ; # 中'


def make(*words, cwd=ROOT, **options):
    return process("make", "--no-print-directory", f"PYTHON={sys.executable}", *words, cwd=cwd, **options)


def test_a_bare_make_lists_the_targets():
    listed = {line.split()[0] for line in make().expect(0).out.splitlines()}
    assert listed >= VERBS.keys() - {"init"} | {"test", "bench", "reproduce"}


def test_a_bare_checkout_runs_the_gate_and_installs_nothing(tmp_path):
    for name in ("scripts", "requirements", "schemas", "cases", "fixtures", "reports"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("Makefile", "ragsnap.toml"):
        shutil.copy(ROOT / name, tmp_path)
    make("eval", "diff", "report", "export", "why", "CASE=disk-filling", cwd=tmp_path).expect(0, "PASS")
    make("review", "relabel", "baseline-update", "CASE=disk-filling", cwd=tmp_path, input="").expect(0, "PASS")
    make("eval", "STRICT=1", cwd=tmp_path).expect(2, "Error 1")
    make("eval", "STRICT=0", "SEARCH_MODE=dense", cwd=tmp_path).expect(2, "Error 2")
    assert not (tmp_path / ".venv").exists()
    for verb in ("import", "judge"):
        assert "live.txt" not in make("--dry-run", verb, cwd=tmp_path).expect(0, "requirements/small.txt").text


def test_values_reach_the_program_as_typed(tmp_path):
    project = Project(tmp_path / "a $suite `x`")
    project.cases(case("q")).fixture("q", "a", kbScope=AWKWARD)
    words = [
        f"SUITE={project.root}",
        f"KB_SCOPE={AWKWARD}",
        f"NOTE=-{AWKWARD}",
        "WITH=gate.metric=R@5 gate.max-drop=0.2",
    ]
    make("-f", ROOT / "Makefile", "baseline-update", *words, cwd=tmp_path).expect(0)
    baseline = project.json("reports/baseline.json")
    assert (baseline["lastChange"]["note"], baseline["gate"]["metric"], baseline["gate"]["maxDrop"]) == (
        f"-{AWKWARD}",
        "R@5",
        0.2,
    )
    source = project.write("my file.csv", "The Q,doc\nr,a\n")
    make("import", words[0], f"FROM={source}", "ARGS=--query-column 'The Q'").expect(0, "1 added")
    assert not (tmp_path / "pwned").exists()


def test_with_is_split_before_each_key():
    typed = parse_assignments(split_assignments("""a.b=two words c="x y=1 " d=it's $e f="""))
    assert typed == {"a.b": "two words", "c": "x y=1 ", "d": "it's $e", "f": ""}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel's files, as pip would lay them out."""
    folder = tmp_path_factory.mktemp("wheel")
    process(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT).expect(0)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def from_wheel(paths, *words, cwd):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    return process(sys.executable, "-S", "-m", "ragsnap", *words, cwd=cwd, env=environment)


def test_the_wheel_in_an_empty_folder(installed, tmp_path, model):
    metadata = next(installed.glob("*.dist-info/METADATA")).read_text()
    needed = re.findall(r"(?m)^Requires-Dist: ([\w-]+)[^;\n]*$", metadata)
    assert needed == ["charset-normalizer", "openpyxl", "pyyaml", "xlrd"]
    small, live = ((ROOT / "requirements" / name).read_text().splitlines() for name in ("small.txt", "live.txt"))
    assert set(small) <= set(live)
    assert {pin.partition("==")[0] for pin in small} >= set(needed)
    from_wheel([installed], "init", cwd=tmp_path).expect(0)
    environment = os.environ | {"PYTHONPATH": str(installed)}
    make("diff", f"RAGSNAP={sys.executable} -S -m ragsnap", cwd=tmp_path, env=environment).expect(0, "PASS")
    assert {line.split()[0] for line in make(cwd=tmp_path).out.splitlines()} >= VERBS.keys() - {"init"}
    from_wheel([installed], "loop", cwd=tmp_path).expect(2, "`live` extra", "pip install")
    from_wheel([installed, sysconfig.get_path("purelib")], "loop", cwd=tmp_path).expect(0, "48 unchanged")
    (tmp_path / "Makefile").write_text("mine")
    from_wheel([installed], "init", cwd=tmp_path).expect(2, "would overwrite", "Makefile")


def test_the_http_extra_is_enough_for_a_service(installed, project, serve, tmp_path):
    service = serve(lambda request: blocks("a"))
    project.cases(case("q")).settings(f'[lookup]\nsource = "http"\nurl = "{service.url}"\n')
    project.corpus({"a.md": "# A page\n\nIt gets a sketch."})
    from_wheel([installed], "loop", cwd=project.root).expect(2, "`http` extra")
    light = "requests urllib3 idna certifi charset_normalizer jsonschema jsonschema_specifications referencing rpds"
    light += " attr attrs typing_extensions.py deepdiff orderly_set tenacity tqdm markdown_it mdurl yaml"
    for name in light.split():
        (tmp_path / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    from_wheel([installed, tmp_path], "loop", cwd=project.root).expect(0, "1 of 1")
    service.answer = lambda request: blocks(("a", "edited"))
    from_wheel([installed, tmp_path], "loop", "--verbose", cwd=project.root).expect(0, "content changed in a")
