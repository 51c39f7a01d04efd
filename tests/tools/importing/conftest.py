import json

import pytest


@pytest.fixture
def bring(project):
    """Imports a file with this content. For a .jsonl file, a list gives its lines."""

    def run(name, content, *flags):
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        return project.run("import", project.write(name, content), *flags)

    return run


@pytest.fixture
def by_query(project):
    """One key of each case of the golden set."""
    return lambda key="expectedDocs": {entry["query"]: entry.get(key) for entry in project.golden().values()}
