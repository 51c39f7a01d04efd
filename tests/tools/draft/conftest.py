import pytest


@pytest.fixture
def drafts(project, model):
    """Drafts from these documents, and gives the golden set's cases."""

    def run(documents, *flags):
        project.corpus(documents).run("draft", *flags).expect(0)
        return list(project.golden().values())

    return run
