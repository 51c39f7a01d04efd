"""One import, from reading the source to writing the suite, and the words for what it did."""

import filecmp
import os
from dataclasses import dataclass, field
from pathlib import Path

from ragsnap.base.atomic import copy_file, write_text
from ragsnap.base.errors import bullets
from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import counted, listed
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.cases.golden import load_cases, parse_cases
from ragsnap.suite.new_suite import write_new_suite
from ragsnap.suite.recording.fixture_writer import write_tree
from ragsnap.suite.settings.rules import SEEDED
from ragsnap.suite.suite import Suite
from ragsnap.suite.tables.source import Remarks, Source
from ragsnap.tools.importing.fitting import fit_cases
from ragsnap.tools.importing.formats import CaseImport, FixtureImport, ImportOptions, Reader
from ragsnap.tools.importing.label_paths import Corpus
from ragsnap.tools.importing.merging import ADDED, CHANGED, REPLACED, UNCHANGED, Merge
from ragsnap.tools.importing.queries import TOP, Queries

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
        corpus = self._coming_corpus()
        content = Reader(self.source, self.options, corpus).read()
        if isinstance(content, CaseImport):
            self._cases(content, corpus)
        elif isinstance(content, Queries):
            self._queries(content)
        else:
            self._fixtures(content)
        self.account |= self.source.remarks

    def _is_new(self) -> bool:
        return not self.suite.settings_file.exists() and not self.suite.golden.exists()

    def _coming_corpus(self) -> Corpus:
        suite = self.suite
        if self.options.corpus:
            suite = suite.with_values({"corpus.path": str(self.options.corpus.absolute())})
        return Corpus(suite, self.source, suite.settings.source == SEEDED and not self.options.keep_labels)

    def _cases(self, content: CaseImport, corpus: Corpus) -> None:
        if self.options.limit:
            raise self.source.error("", "has labels, and --limit is for queries. Leave it out, or add --as queries.")
        own_corpus = None if self.options.corpus else content.corpus
        if own_corpus:
            corpus.files = {}  # A corpus that came with the labels needs no check.
        strays = fit_cases(self.source, content.cases, corpus)
        outcomes = self._write(content, own_corpus)
        read = counted(len(content.cases), "case")
        if off_topic := sum(case.entry().get("expectFound") is False for case in content.cases):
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

    def _queries(self, queries: Queries) -> None:
        asked, golden = counted(queries.asked, "query", "queries"), shown(self.suite.golden)
        self.summary.append(f"Read {asked} with no labels, {queries.distinct:,} of them distinct.")
        if len(queries.cases) < queries.distinct:
            share = queries.covered / max(queries.asked, 1)
            which = "the most frequent" if self.options.sample == TOP else "drawn by how often each was asked"
            self.summary.append(
                f"Took {len(queries.cases):,}, {which}. They are {share:.0%} of all. --limit takes more."
            )
        outcomes = self._write(queries, None)
        present = f", which already had {len(outcomes[UNCHANGED]):,} of these" if outcomes[UNCHANGED] else ""
        self.summary.append(f"Added {counted(len(outcomes[ADDED]), 'unlabelled case')} to {golden}{present}.")
        if outcomes[ADDED]:
            self.warnings.append(
                f"These queries will be committed, in {golden} and in the fixtures. Read them first, and "
                "delete any that is private: it will not come back at the next import."
            )

    def _write(self, content: CaseImport | Queries, own_corpus: Path | str | None) -> Remarks:
        """Returns the case ids by what became of them."""
        if not content.cases:
            reasons = [f"{what}: {listed(places, 10)}" for what, places in self.source.remarks.items()]
            raise self.source.error("", f"gives no case, so nothing was written.\n{bullets(reasons)}".strip())
        with editing(self.suite.golden, may_be_new=True) as golden:
            merge = Merge(golden, self.source, self.options.overwrite)
            if isinstance(content, Queries):
                merge.add_queries(content.cases)
            else:
                merge.add_cases(content.cases)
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
        if self._is_new():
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

    def _fixtures(self, convert: FixtureImport) -> None:
        suite = self.suite
        documents = convert(load_cases(suite.golden), suite)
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
