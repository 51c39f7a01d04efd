import ast
import re
import sys

import pytest

from support import ROOT, process

PACKAGE = ROOT / "scripts" / "ragsnap"
LAYERS = ["base", "suite", "gate", "engine", "render", "tools", "commands"]
# What `import` and `judge` may use, and the modules that only they and the live commands need to run.
SMALL_PACKAGES = {"charset_normalizer", "openpyxl", "xlrd", "yaml"}
SMALL_SIDE = ("base/encodings.py", "suite/tables/", "tools/importing/")
OFFLINE_COMMANDS = ["evaluate", "diff", "baseline_update", "review", "why", "report", "export", "relabel"]
TOOLS = sorted(path.parent.name for path in PACKAGE.glob("tools/*/__init__.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules(folder):
    paths = sorted((PACKAGE / folder).rglob("*.py"))
    assert paths
    return paths


def test_every_folder_is_a_layer():
    assert {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.glob("*/**/*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_and_packages_stay_on_their_side(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    if layer == "render":
        allowed.remove("engine")
    for path in modules(layer):
        for name in imports(path):
            top, *rest = name.split(".")
            if top == "ragsnap":
                assert not rest or rest[0] in allowed, (path, name)
            elif path.relative_to(PACKAGE).as_posix().startswith(SMALL_SIDE):
                assert top in {*sys.stdlib_module_names, *SMALL_PACKAGES, "pyarrow"}, (path, name)
            else:
                assert layer in ("engine", "tools") or top in sys.stdlib_module_names, (path, name)


def test_the_offline_commands_load_with_no_package():
    modules = ", ".join(f"ragsnap.commands.{name}" for name in OFFLINE_COMMANDS)
    process(sys.executable, "-S", "-c", f"import {modules}", cwd=PACKAGE.parent).expect(0)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_imports_no_other(tool):
    for path in modules(f"tools/{tool}"):
        for name in imports(path):
            assert not name.startswith("ragsnap.tools.") or name.split(".")[2] == tool, (path, name)


@pytest.mark.parametrize("layer", LAYERS[1:-1])
def test_nothing_below_the_commands_prints(layer):
    for path in modules(layer):
        assert not any(name.startswith("ragsnap.base.console.") for name in imports(path)), path


def test_render_reads_no_file():
    for path in modules("render"):
        assert not re.search(r"\b(open|read_text|read_bytes|FixtureTree|Suite)\b[(:]", path.read_text("utf-8")), path
