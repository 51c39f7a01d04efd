import sys

import pytest

from support import case


@pytest.fixture
def coded(project, monkeypatch):
    """Gives the project a Python lookup. Its module is forgotten again, so that commands can run in this process."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source, more="", name="search", cases=()):
        sys.modules.pop("team_code", None)
        project.write("team_code.py", source)
        project.settings(f'[remote]\nretries = 0\n[lookup]\nsource = "python"\nfunction = "team_code:{name}"\n{more}')
        return project.cases(*(cases or [case("q")]))

    yield write
    sys.modules.pop("team_code", None)
