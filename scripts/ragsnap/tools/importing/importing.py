"""One import, from reading the source to writing the suite, and the words for what it did."""

import filecmp
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ragsnap.base.atomic import copy_file, write_text
from ragsnap.base.errors import bullets
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import counted, listed
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import parse_cases
from ragsnap.suite.new_suite import write_new_suite
from ragsnap.suite.recording.fixture_writer import write_tree
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.records import Records
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.importing.fields import Row, by_role
from ragsnap.tools.importing.fitting import fit_cases
from ragsnap.tools.importing.formats import CASES, FIXTURES, QUERIES, ImportOptions, read_content
from ragsnap.tools.importing.imported_cases import ImportedCase, imported_cases
from ragsnap.tools.importing.label_columns import labelled_rows
from ragsnap.tools.importing.label_paths import Corpus
from ragsnap.tools.importing.merging import ADDED, CHANGED, REPLACED, UNCHANGED, Merge
from ragsnap.tools.importing.queries import DEFAULT_LIMIT, sampled_queries
from ragsnap.tools.importing.results import fixtures_in
from ragsnap.tools.importing.traces import current_records

_IMPORTED_CORPUS = "cases/corpus.jsonl"


@dataclass
class Import:
    """After `run`, the last four fields say what was done."""

    suite: Suite
    source: Source
    options: ImportOptions
    summary: list[str] = field(default_factory=list)
    account: Remarks = field(default_factory=dict)
    next_step: str = ""
    warnings: list[str] = field(default_factory=list)

    def run(self) -> None:
        suite, source, options = self.suite, self.source, self.options
        coming = suite.with_values({"corpus.path": str(options.corpus.absolute())}) if options.corpus else suite
        corpus = Corpus(coming, source, suite.settings.source == SEEDED and not options.keep_labels)
        kind, records, own_corpus = read_content(source, options)
        # Results can be imported only for cases that are there. Otherwise a log's records give its queries.
        if kind == FIXTURES and (not records or (suite.golden.exists() and not options.limit)):
            self._fixtures()
        elif kind == CASES and options.kind == QUERIES:
            self._queries(replace(source, columns={"id": "id"}), records)
        elif kind == CASES:
            roles = {role: [role] for role in ("id", "query", "docs") if source.columns.get(role) != "none"}
            self._cases(by_role(source, records, roles), corpus, None if options.corpus else own_corpus)
        else:
            records = current_records(source, records)
            may_be_cases = kind != FIXTURES and options.kind != QUERIES
            if may_be_cases and (rows := labelled_rows(source, records, corpus, options.kind == CASES)):
                self._cases(rows, corpus, None)
            else:
                self._queries(source, records)
        self.account |= source.remarks

    def _cases(self, rows: list[Row], corpus: Corpus, own_corpus: Path | str | None) -> None:
        cases = imported_cases(self.source, rows, corpus)
        if self.options.limit:
            raise self.source.error("", "has labels, and --limit is for queries. Leave it out, or add --as queries.")
        if own_corpus:
            corpus.files = {}  # A corpus that came with the labels needs no check.
        strays = fit_cases(self.source, cases, corpus)
        outcomes = self._write(Merge.add_cases, cases, own_corpus)
        read = counted(len(cases), "case")
        if off_topic := sum(case.entry().get("expectFound") is False for case in cases):
            read += f" ({off_topic:,} off-topic)"
        self.summary.insert(
            0,
            f"Read {read} for {shown(self.suite.golden)}: {len(outcomes[ADDED]):,} added, "
            f"{len(outcomes[CHANGED] + outcomes[REPLACED]):,} changed, {len(outcomes[UNCHANGED]):,} unchanged.",
        )
        if self.suite.settings.source == SEEDED and not own_corpus and not corpus.suite.corpus.exists():
            self.summary.append(
                f"The labels were not checked, since there is no corpus at {shown(corpus.suite.corpus)}. "
                "Put the documents there, or set corpus.path in ragsnap.toml, and import again."
            )
            self.next_step = ""
        if strays:
            self.warnings.append(
                f"No search can find {counted(strays, 'label')}, since no document of the corpus has such an id. "
                "Mend the source and import it again, or check corpus.path."
            )

    def _queries(self, source: Source, records: Records) -> None:
        options, golden = self.options, shown(self.suite.golden)
        limit = options.limit or DEFAULT_LIMIT
        cases, self.summary = sampled_queries(source, records, limit, options.sample, options.keep_private)
        outcomes = self._write(Merge.add_queries, cases, None)
        present = f", which already had {len(outcomes[UNCHANGED]):,} of these" if outcomes[UNCHANGED] else ""
        self.summary.append(f"Added {counted(len(outcomes[ADDED]), 'unlabelled case')} to {golden}{present}.")
        if outcomes[ADDED]:
            self.warnings.append(
                f"These queries will be committed, in {golden} and in the fixtures. Read them first, and "
                "delete any that is private: it will not come back at the next import."
            )

    def _write(self, add: Callable[..., None], cases: list[ImportedCase], own_corpus: Path | str | None) -> Remarks:
        """`add` is the way in which a Merge takes them. Returns the case ids by what became of them."""
        if not cases:
            reasons = [f"{what}: {listed(places, 10)}" for what, places in self.source.remarks.items()]
            raise self.source.error("", f"gives no case, so nothing was written.\n{bullets(reasons)}".strip())
        with editing(self.suite.golden, may_be_new=True) as golden:
            merge = Merge(golden, self.source, self.options.overwrite)
            add(merge, cases)
            parse_cases({"schemaVersion": 1, "cases": list(golden.entries.values())}, golden.path)
            # The cases are valid, and go last: once they are there, a second attempt would not see a new suite.
            self._write_settings(own_corpus)
            merge.save()
        self.account = {what: ids for what, ids in merge.outcomes.items() if what != UNCHANGED}
        if merge.outcomes[ADDED]:
            self.next_step = f"Next, record what they retrieve with `{command('loop')}`."
        return merge.outcomes

    def _write_settings(self, own_corpus: Path | str | None) -> None:
        suite, path = self.suite, shown(self.suite.settings_file)
        corpus = {}
        if self.options.corpus:
            corpus = {"path": Path(os.path.relpath(self.options.corpus, suite.root)).as_posix()}
        elif own_corpus:
            self._store(own_corpus, suite.root / _IMPORTED_CORPUS)
            corpus = {"path": _IMPORTED_CORPUS, "chunking": "none"}
        table = "[corpus]\n" + "".join(f"{name} = {inline(value)}\n" for name, value in corpus.items())
        if not suite.settings_file.exists() and not suite.golden.exists():
            place = write_new_suite(suite, corpus).settings.corpus.path
            self.summary.append(f"Wrote {path}, with the corpus at {place}.")
        elif corpus and not suite.settings_file.exists():
            write_text(suite.settings_file, table)
            self.summary.append(f"Wrote {path}, with the corpus at {corpus['path']}.")
        elif any(suite.settings.value(f"corpus.{name}") != value for name, value in corpus.items()):
            self.warnings.append(f"{path} was left as it is. To search this corpus, set there:\n{table.strip()}")

    def _store(self, corpus: Path | str, target: Path) -> None:
        """`corpus` is a JSONL file, or its text."""
        if target.exists() and not self.options.overwrite:
            if isinstance(corpus, Path):
                is_same = filecmp.cmp(corpus, target)
            else:
                is_same = target.read_bytes() == corpus.encode(errors="backslashreplace")
            if not is_same:
                self.warnings.append(
                    f"{shown(target)} differs from the source's corpus, and was kept. --overwrite replaces it."
                )
        elif isinstance(corpus, Path):
            copy_file(corpus, target)
        else:
            write_text(target, corpus)

    def _fixtures(self) -> None:
        suite = self.suite
        documents = fixtures_in(self.source, suite, self.options.by_score)
        # No lock is written: ragsnap cannot know what produced these results.
        written = write_tree(
            suite, documents, None, lambda old, new: old["lookupResult"] == new["lookupResult"] and "trace" not in old
        )
        suite.blocked_record.unlink(missing_ok=True)
        self.summary.append(
            f"Imported {counted(len(documents), 'fixture')} ({documents[0]['searchMode']}): "
            f"{len(written.added):,} new, {len(written.changed):,} changed, {written.unchanged:,} unchanged."
        )
        self.account = {"Removed the fixtures of deleted cases": written.removed}
