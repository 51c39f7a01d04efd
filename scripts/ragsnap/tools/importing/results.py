"""A TREC run, as fixtures."""

from collections.abc import Sequence

from ragsnap.base.errors import InputError
from ragsnap.base.text import listed
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import BlockReader, lookup_result
from ragsnap.suite.recording.fixture_writer import FixtureJson, fixture_document
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Source


def from_run(
    source: Source, run: dict[str, list[tuple[str, float]]], cases: Sequence[Case], suite: Suite
) -> list[FixtureJson]:
    ids = {case.case_id for case in cases}
    if not ids & run.keys():
        raise source.error("", f"none of its topics ({listed(list(run))}) is a caseId. Import the cases first.")
    for topic in (topic for topic in run if topic not in ids):
        source.remark("Not imported, since no case has this id", topic)
    retrieval, documents = suite.settings.retrieval, []
    for case in cases:
        if case.case_id not in run:
            source.remark("Not in the run, so recorded as finding nothing", case.case_id)
        if case.keywords:
            source.remark("A run has no text, so these cases' keywords will fail", case.case_id)
        blocks = [{"docId": doc, "content": "", "score": score} for doc, score in run.get(case.case_id, [])]
        documents.append(
            fixture_document(case, retrieval.mode, case.scope or retrieval.kb_scope, lookup_result(blocks))
        )
    return readable(source, documents, suite)


def readable(source: Source, documents: list[FixtureJson], suite: Suite) -> list[FixtureJson]:
    """Refuses fixtures in which the suite's paths find no blocks."""
    reader = BlockReader(suite.settings.lookup)
    for document in documents:
        try:
            reader.read(document["lookupResult"])
        except InputError as error:
            raise source.error(f"case {document['caseId']}", str(error)) from None
    return documents
