"""The suite as the baseline had it, and every mix of that with the present one."""

from collections.abc import Sequence
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.engine.variants import Variant
from ragsnap.gate.renames import Renames, renames_since
from ragsnap.gate.score.evaluation import Evaluation, evaluate
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import Lock, previous_lock
from ragsnap.suite.recording.staleness import DOCUMENTS, Difference
from ragsnap.suite.settings.declarations import CORPUS_PATH, KB_SCOPE, SEARCH_MODE
from ragsnap.suite.settings.rules import SEEDED, Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import (
    REAL_INDEX,
    SETTING,
    InputChange,
    Undone,
    renamed_in,
    setting_changes,
    undone_values,
    values_to_show,
)
from ragsnap.tools.blame.old_files import OldFiles, with_true_selection
from ragsnap.tools.blame.old_settings import find_origin, old_settings


class Past:
    def __init__(self, suite: Suite, cases: Sequence[Case], base: str | None, scratch: Path) -> None:
        self.origin, self._scratch = find_origin(suite, base), scratch
        self.recorded = _fresh_evaluation(suite, cases)
        if self.recorded:
            # A mode or scope that only the command line gave the fixtures is what `diff` judged, so it holds here too.
            run = {SEARCH_MODE: self.recorded.mode, KB_SCOPE: self.recorded.scope}
            suite = suite.with_values({key: value for key, value in run.items() if key not in suite.settings.flagged})
        self.suite, self.last_lock = suite, previous_lock(suite.lock)
        present, lock = suite.settings, self.origin.baseline.lock
        # What the baseline's lock has otherwise, and no change accounts for.
        old, self.withheld, self.differences = old_settings(suite, self.origin)
        self.files = OldFiles(suite, self.origin, scratch)
        self.undoes_files = old.source == present.source and present.can_try_documents
        digests = document_digests(suite) if suite.corpus.exists() else {}
        if self.undoes_files and (digests or present.source == SEEDED):
            old = with_true_selection(suite, old, lock)
            self.files.find_documents(old)
        elif lock and lock.documents and digests and any(found := document_changes(lock.documents, digests)):
            self.differences.append(Difference(Stage.DOCUMENTS.value, DOCUMENTS, None, found))
        own = self.last_lock.own_files if self.last_lock else []
        self.files.find_watched(own, can_undo=self.undoes_files and present.runs_in_a_copy)
        self._old, self.changes = old, [*setting_changes(old, present), *self.files.changes]
        self.values = values_to_show(self.changes, old, present)
        # A baseline with no digests knows of no renames, but git may have shown some.
        renames = renames_since(lock, digests)
        self.renames = renames._replace(docs={**renames.docs, **renamed_in(self.changes)})

    def variant(self, undone: Undone) -> Variant:
        present = self.suite.settings
        suite = self.suite.with_values(undone_values(undone, self._old, present))
        if InputChange(SETTING, (CORPUS_PATH,)) in undone:
            suite = suite.with_values({CORPUS_PATH: str(self.files.other_form)})
        replacements = self.files.replacements(undone)
        if suite.settings.source != SEEDED:
            return Variant(suite, replacements, aside=REAL_INDEX in undone)
        # A suite that seeds a server is replayed there. Nothing is written to one that the present settings only read.
        if not (present.milvus.is_server and present.source == SEEDED):
            suite = suite.with_values({"milvus.uri": str(self._scratch / "milvus.db"), "milvus.database": ""})
        return Variant(suite, replacements, aside=True, seed_scope=self._seed_scope(undone))

    def _seed_scope(self, undone: Undone) -> str | None:
        lock: Lock | None = self.last_lock or self.origin.baseline.lock
        if (change := InputChange(SETTING, (KB_SCOPE,))) in self.changes:
            lock = self.origin.baseline.lock if change in undone else None
        return lock.resolved.get(Stage.DOCUMENTS.value, {}).get("seed-scope") if lock else None

    def as_asked(self, cases: Sequence[Case], undone: Undone) -> list[Case]:
        """A label or scope that has followed a renaming goes back with it."""
        old_ids = {new: old for old, new in renamed_in(undone).items()}
        folders = {old.partition("/")[0] for old in old_ids.values()}
        back = Renames(old_ids, {new: old for old, new in self.renames.scopes.items() if old in folders})
        return [back.of_case(case) for case in cases]


def _fresh_evaluation(suite: Suite, cases: Sequence[Case]) -> Evaluation | None:
    try:
        evaluation = evaluate(suite, FixtureTree(suite, cases))
    except InputError:
        return None  # Blame needs no fixtures.
    return None if evaluation.stale else evaluation
