"""The suite as the baseline had it, and every mix of that with the present one."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.engine.variants import Variant
from ragsnap.gate.judge import judge, with_decisions
from ragsnap.gate.merge_base import verdict_since
from ragsnap.gate.reading import read_run, verdict_on
from ragsnap.gate.reference import resolve
from ragsnap.gate.renames import Renames, renames_since
from ragsnap.gate.run import Run
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.baseline.sides import Sides, load_sides
from ragsnap.suite.cases.decisions import ANY_RESULT, Decision
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.recording.lock import previous_lock
from ragsnap.suite.settings.declarations import CORPUS_PATH, KB_SCOPE, SEARCH_MODE
from ragsnap.suite.settings.rules import SEEDED, Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame.changes import REAL_INDEX, Undone, setting_changes, undone_values
from ragsnap.tools.blame.old_files import OldFiles, has_fingerprint
from ragsnap.tools.blame.old_settings import SELECTION, find_origin, old_settings


class Past:
    def __init__(self, suite: Suite, base: str | None, scratch: Path) -> None:
        self.origin, self._scratch = find_origin(suite, base), scratch
        self.recorded = _fresh_run(suite)
        if self.recorded:
            # A mode or scope that only the command line gave the fixtures is what `diff` judged, so it holds here too.
            run = {SEARCH_MODE: self.recorded.mode, KB_SCOPE: self.recorded.scope}
            suite = suite.with_values({key: value for key, value in run.items() if key not in suite.settings.flagged})
        self.suite, self._last_lock = suite, previous_lock(suite.lock)
        present, lock = suite.settings, self.origin.baseline.lock
        old, self.withheld, self.differences = old_settings(suite, self.origin)
        # The lines of a JSONL file are compared as text, however they were encoded.
        is_jsonl = suite.corpus.is_file() and old.corpus.path.lower().endswith((".jsonl", ".ndjson"))
        if is_jsonl or has_fingerprint(suite, lock):
            old = old.with_values_of(present, SELECTION)
        self.files = OldFiles(suite, self.origin, scratch)
        self.undoes_files = old.source == present.source and present.can_try_documents
        digests = document_digests(suite) if suite.corpus.exists() else {}
        if self.undoes_files and (digests or present.source == SEEDED):
            self.files.find_documents(old)
        own = self._last_lock.own_files if self._last_lock else []
        self.files.find_code(own, can_undo=self.undoes_files and present.runs_in_a_copy)
        self._old, self.changes = old, [*setting_changes(old, present), *self.files.changes]
        self._renamed_scopes = renames_since(lock, digests).scopes

    def verdict_on(self, run: Run) -> Verdict:
        """The gate's. Seen from a base, the branch's own baseline excuses only what it accepted case by case."""
        sides, merge_base = Sides(self.origin.baseline), self.origin.merge_base
        if merge_base is None:
            return verdict_on(self.suite, sides, run)
        accepted = []
        with suppress(InputError):  # The branch's own baseline need not be whole.
            own = judge(resolve(load_sides(self.suite), run), run).changes.values()
            accepted = [each.case_id for each in own if each.old and each.old.accepted_alone and not each.losses]
        verdict = verdict_since(merge_base, self.suite, sides, run)
        return with_decisions(verdict, (Decision(case_id, ANY_RESULT, "") for case_id in accepted))

    def verdict_on_trial(self, run: Run, decisions: Sequence[Decision]) -> Verdict:
        merge_base = self.origin.merge_base
        state = (merge_base and merge_base.state) or self.origin.baseline
        return judge(resolve(Sides(state), run), run, decisions)

    def variant(self, undone: Undone) -> Variant:
        present, values = self.suite.settings, undone_values(undone, self._old, self.suite.settings)
        if CORPUS_PATH in values:
            values[CORPUS_PATH] = str(self.files.other_form)
        suite, replacements = self.suite.with_values(values), self.files.replacements(undone)
        if suite.settings.source != SEEDED:
            return Variant(suite, replacements, aside=REAL_INDEX in undone)
        # A suite that seeds a server is replayed there. Nothing is written to one that the present settings only read.
        if not (present.milvus.is_server and present.source == SEEDED):
            suite = suite.with_values({"milvus.uri": str(self._scratch / "milvus.db"), "milvus.database": ""})
        lock = self._last_lock or self.origin.baseline.lock
        if self._old.retrieval.kb_scope != present.retrieval.kb_scope:
            lock = self.origin.baseline.lock if KB_SCOPE in values else None
        seed_scope = lock.resolved.get(Stage.DOCUMENTS.value, {}).get("seed-scope") if lock else None
        return Variant(suite, replacements, aside=True, seed_scope=seed_scope)

    def as_asked(self, cases: Sequence[Case], undone: Undone) -> list[Case]:
        """A label or scope that has followed a renaming goes back with it."""
        old_ids = {new: old for change in undone for old, new in change.pairs}
        folders = {old.partition("/")[0] for old in old_ids.values()}
        back = Renames(old_ids, {new: old for old, new in self._renamed_scopes.items() if old in folders})
        return [back.of_case(case) for case in cases]


def _fresh_run(suite: Suite) -> Run | None:
    try:
        run = read_run(suite)
    except InputError:
        return None  # Blame needs no fixtures.
    return None if run.stale else run
