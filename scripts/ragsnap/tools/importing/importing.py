"""One import, from reading the source to writing the suite."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ragsnap.base.errors import bullets
from ragsnap.base.text import listed
from ragsnap.suite.cases.golden import load_cases
from ragsnap.suite.recording.fixture_writer import Written, write_tree
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.importing import formats, merging
from ragsnap.tools.importing.fitting import fit_cases
from ragsnap.tools.importing.imported_cases import ImportedCase
from ragsnap.tools.importing.queries import Queries
from ragsnap.tools.importing.suite_setup import Setup, is_new, set_up, with_coming_corpus


class Options(NamedTuple):
    corpus: Path | None
    overwrite: bool
    keep_labels: bool


class CasesImported(NamedTuple):
    golden: Path
    cases: list[ImportedCase]
    # Case ids by what became of them.
    outcomes: Remarks
    setup: Setup
    remarks: Remarks
    # Where the source was a list or log of queries.
    queries: Queries | None = None
    # Where the corpus should have been, for the labels to be checked against it.
    absent_corpus: Path | None = None


class FixturesImported(NamedTuple):
    fixtures: int
    mode: str
    written: Written
    remarks: Remarks


Imported = CasesImported | FixturesImported


def bring_in(suite: Suite, source: Source, choices: formats.Choices, options: Options) -> Imported:
    content = formats.read(source, choices)
    if isinstance(content, formats.CaseImport):
        return _cases(suite, source, content, options)
    if isinstance(content, Queries):
        return _queries(suite, source, content, options)
    return _fixtures(suite, source, content)


def _cases(suite: Suite, source: Source, content: formats.CaseImport, options: Options) -> CasesImported:
    _refuse_nothing(source, content.imported)
    is_seeded, was_new = suite.settings.source == SEEDED, is_new(suite)
    own_corpus = None if options.corpus else content.corpus
    coming = with_coming_corpus(suite, options.corpus)
    # A corpus that came with the labels needs no check.
    is_checked = not own_corpus and coming.corpus.exists()
    # A team's own source may have other ids and other text than the files.
    fit_cases(source, content.imported, coming if is_checked else None, is_seeded and not options.keep_labels)
    outcomes = merging.merge_cases(suite, content.imported, source, options.overwrite)
    setup = set_up(suite, was_new, options.corpus, own_corpus, options.overwrite)
    absent = coming.corpus if is_seeded and not is_checked and not own_corpus else None
    return CasesImported(suite.golden, content.imported, outcomes, setup, source.remarks, absent_corpus=absent)


def _queries(suite: Suite, source: Source, queries: Queries, options: Options) -> CasesImported:
    _refuse_nothing(source, queries.taken)
    was_new = is_new(suite)
    outcomes = merging.add_queries(suite, queries.taken, source, options.overwrite)
    setup = set_up(suite, was_new, options.corpus, None, options.overwrite)
    return CasesImported(suite.golden, queries.taken, outcomes, setup, source.remarks, queries)


def _refuse_nothing(source: Source, imported: Sequence[ImportedCase]) -> None:
    if not imported:
        reasons = [f"{what}: {listed(places, 10)}" for what, places in source.remarks.items()]
        raise source.error("", f"gives no case, so nothing was written.\n{bullets(reasons)}".strip())


def _fixtures(suite: Suite, source: Source, convert: formats.FixtureImport) -> FixturesImported:
    documents = convert(load_cases(suite.golden), suite)
    # No lock is written: ragsnap cannot know what produced these results.
    written = write_tree(
        suite, documents, None, lambda old, new: old["lookupResult"] == new["lookupResult"] and "trace" not in old
    )
    suite.blocked_record.unlink(missing_ok=True)
    return FixturesImported(len(documents), documents[0]["searchMode"], written, source.remarks)
