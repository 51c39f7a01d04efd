import ast
import re
import sys

import pytest

from ragsnap.core.settings import RULES, load_settings
from support import ROOT

PACKAGE = ROOT / "scripts" / "ragsnap"
LAYERS = ["core", "offline", "live", "exchange", "render", "commands"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_and_only_live_uses_packages(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"} - (
        {"live"} if layer in ("exchange", "render") else set()
    )
    found = [(path.name, name.split(".")) for path in (PACKAGE / layer).glob("*.py") for name in imports(path)]
    assert found
    for file, (top, *rest) in found:
        assert rest[0] in allowed if top == "ragsnap" else layer == "live" or top in sys.stdlib_module_names, (
            file,
            top,
        )


def test_the_manual_lists_every_setting():
    assert set(re.findall(r"(?m)^\| `([a-z.-]+)` \|", (ROOT / "docs/settings.md").read_text())) == set(RULES)


def test_every_settings_file_in_the_docs_loads(project):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    samples = [text for page in pages for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)]
    assert len(samples) >= 6
    for text in samples:
        load_settings(project.settings(text))
