"""Words for what an import did."""

from collections.abc import Iterator
from pathlib import Path

from ragsnap.base.files import shown
from ragsnap.base.hints import command
from ragsnap.base.text import counted
from ragsnap.render.markdown import findings_markdown
from ragsnap.render.terminal import remarks_text
from ragsnap.suite.tables.source import Remarks
from ragsnap.tools.importing.fitting import AMBIGUOUS, NOT_IN_CORPUS
from ragsnap.tools.importing.importing import CasesImported, FixturesImported, Imported
from ragsnap.tools.importing.merging import ADDED, CHANGED, REPLACED, UNCHANGED
from ragsnap.tools.importing.queries import Queries
from ragsnap.tools.importing.suite_setup import SettingsFile, Setup, corpus_table

# remarks_text shows this many places of each remark.
_SHOWN = 10


def import_markdown(done: Imported) -> str:
    return findings_markdown("ragsnap import", _account(done))


def import_text(done: Imported, report: Path) -> str:
    if isinstance(done, FixturesImported):
        lines = [_fixtures_line(done)]
    else:
        lines = [*(_query_lines(done, done.queries) if done.queries else _case_lines(done)), *_setup_lines(done.setup)]
    lines.append(remarks_text(_account(done)))
    if any(len(places) > _SHOWN for places in done.remarks.values()):
        lines.append(f"All of them are listed in {shown(report)}.")
    if isinstance(done, CasesImported) and done.outcomes[ADDED] and not done.absent_corpus:
        lines.append(f"Next, record what they retrieve with `{command('loop')}`.")
    return "\n".join(filter(None, lines))


def import_warnings(done: Imported) -> Iterator[str]:
    if isinstance(done, FixturesImported):
        return
    setup = done.setup
    if setup.kept_corpus:
        yield f"{shown(setup.kept_corpus)} differs from the source's corpus, and was kept. --overwrite replaces it."
    if setup.outcome is SettingsFile.DISAGREES:
        table = corpus_table(setup.corpus).strip()
        yield f"{shown(setup.path)} was left as it is. To search this corpus, set there:\n{table}"
    if strays := sum(len(done.remarks.get(what, ())) for what in (NOT_IN_CORPUS, AMBIGUOUS)):
        yield (
            f"No search can find {counted(strays, 'label')}, since no document of the corpus has such an id. "
            "Mend the source and import it again, or check corpus.path."
        )
    if done.queries and done.outcomes[ADDED]:
        yield (
            f"These queries will be committed, in {shown(done.golden)} and in the fixtures. Read them first, and "
            "delete any that is private: it will not come back at the next import."
        )


def _account(done: Imported) -> Remarks:
    if isinstance(done, FixturesImported):
        return {"Removed the fixtures of deleted cases": done.written.removed} | done.remarks
    return {what: ids for what, ids in done.outcomes.items() if what != UNCHANGED} | done.remarks


def _fixtures_line(done: FixturesImported) -> str:
    written = done.written
    return (
        f"Imported {counted(done.fixtures, 'fixture')} ({done.mode}): {len(written.added):,} new, "
        f"{len(written.changed):,} changed, {written.unchanged:,} unchanged."
    )


def _case_lines(done: CasesImported) -> Iterator[str]:
    outcomes = done.outcomes
    off_topic = sum(case.entry().get("expectFound") is False for case in done.cases)
    yield (
        f"Read {counted(len(done.cases), 'case')}{f' ({off_topic:,} off-topic)' if off_topic else ''} for "
        f"{shown(done.golden)}: {len(outcomes[ADDED]):,} added, {len(outcomes[CHANGED] + outcomes[REPLACED]):,} "
        f"changed, {len(outcomes[UNCHANGED]):,} unchanged."
    )
    if done.absent_corpus:
        yield (
            f"The labels were not checked, since there is no corpus at {shown(done.absent_corpus)}. "
            "Put the documents there, or set corpus.path in ragsnap.toml, and import again."
        )


def _query_lines(done: CasesImported, queries: Queries) -> Iterator[str]:
    yield f"Read {counted(queries.asked, 'query', 'queries')} with no labels, {queries.distinct:,} of them distinct."
    if len(queries.taken) < queries.distinct:
        share = queries.covered / max(queries.asked, 1)
        yield f"Took the {len(queries.taken):,} most frequent, which are {share:.0%} of all. --limit takes more."
    added, present = counted(len(done.outcomes[ADDED]), "unlabelled case"), len(done.outcomes[UNCHANGED])
    yield f"Added {added} to {shown(done.golden)}" + (f", which already had {present:,} of these." if present else ".")


def _setup_lines(setup: Setup) -> Iterator[str]:
    if setup.outcome is SettingsFile.RECOMMENDED:
        yield f"Wrote {shown(setup.path)}, with the recommended settings and the corpus at {setup.corpus['path']}."
    elif setup.outcome is SettingsFile.CORPUS_ALONE:
        yield f"Wrote {shown(setup.path)}, with the corpus at {setup.corpus['path']}."
