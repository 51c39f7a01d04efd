"""The suite as the baseline had it, and every mix of that with the present one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.git import Repository
from ragsnap.base.hints import command
from ragsnap.base.text import quoted
from ragsnap.gate.diff.renames import Renames, renames_since
from ragsnap.gate.score.evaluation import evaluate, scorer_for
from ragsnap.gate.score.unlabelled import TOP
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.baseline.reviewed import (
    Baseline,
    BaselineCase,
    BaselineConflictError,
    absence_notice,
    load_baseline,
    parse_baseline,
)
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import Digests, document_digests
from ragsnap.suite.recording.fixtures import FixtureTree
from ragsnap.suite.recording.lock import Lock, Parts, previous_lock
from ragsnap.suite.recording.staleness import DOCUMENTS, Difference, differences
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE
from ragsnap.suite.settings.rules import SEEDED, Stage
from ragsnap.suite.suite import Suite
from ragsnap.tools.blame import history
from ragsnap.tools.blame.findings import SETTING, Change, Limits, Reading, Undone
from ragsnap.tools.blame.history import Origin
from ragsnap.tools.blame.old_documents import OldDocuments, old_documents, with_true_selection
from ragsnap.tools.blame.old_settings import old_settings
from ragsnap.tools.blame.setting_changes import setting_changes, undone_values, values_to_show


class Past:
    def __init__(self, suite: Suite, baseline: Baseline, origin: Origin, scratch: Path) -> None:
        self.suite, self.baseline, self.commit = suite, baseline, origin.commit
        old = old_settings(suite, baseline, origin)
        self._settings, self._documents = old.settings, OldDocuments()
        is_seeded = self._settings.source == suite.settings.source == SEEDED
        if is_seeded:
            self._settings = with_true_selection(suite, self._settings, baseline.lock)
            self._documents = old_documents(suite, self._settings, baseline.lock, origin, scratch)
        self.changes: list[Change] = [*setting_changes(self._settings, suite.settings), *self._documents.changes]
        self.values = values_to_show(self.changes, self._settings, suite.settings)
        digests = document_digests(suite) if suite.corpus.exists() else {}
        self.limits = Limits(
            documents=self._documents.unfound,
            addresses=old.withheld,
            differences=old.unmatched + ([] if is_seeded else _foreign_documents(baseline.lock, digests)),
            foreign_source=not is_seeded,
            unproven_documents=self._documents.unproven,
            shallow=origin.repository.is_shallow,
        )
        self._lock = previous_lock(suite.lock)
        # A baseline with no digests knows of no renames, but git may have shown some.
        renames = renames_since(baseline.lock, digests)
        self._renames = renames._replace(docs={**renames.docs, **_renamed_in(self.changes)})
        self._renamed_baseline = self._renames.of_baseline(baseline)
        self._scorer = scorer_for(suite.settings)
        self._metric_at = self._scorer.names.index(suite.settings.gate.metric)

    def limits_beside(self, resolved: Parts) -> Limits:
        """With what no setting decides, such as the release of the chunker or the model's files."""
        if not (self.baseline.lock and resolved):
            return self.limits
        found = [
            each for each in differences(self.baseline.lock.resolved, resolved) if each.part != Stage.DOCUMENTS.value
        ]
        return self.limits._replace(differences=[*self.limits.differences, *found])

    def suite_without(self, undone: Undone) -> Suite:
        suite = self.suite.with_values(undone_values(undone, self._settings, self.suite.settings))
        return self._documents.without(undone, suite)

    def seed_scope(self, undone: Undone) -> str | None:
        """The scope that `seed` was told to give to documents with none. None leaves it to the settings."""
        if (change := Change(SETTING, (KB_SCOPE,))) in self.changes:
            return _seed_scope(self.baseline.lock) if change in undone else None
        return _seed_scope(self._lock or self.baseline.lock)

    def is_comparable(self, case: Case) -> bool:
        return self._entry(case) is not None

    def in_baseline(self, case: Case) -> Reading:
        old = self._entry(case)
        assert old
        return self.reading(case, old.docs, old.passed)

    def was_relabelled(self, case: Case) -> bool:
        old = self._entry(case)
        assert old
        return old.case.expectations() != self._renames.of_case(case).expectations()

    def as_asked(self, cases: Sequence[Case], undone: Undone) -> list[Case]:
        """A label or scope that has followed a renaming goes back with it."""
        old_ids = {new: old for old, new in _renamed_in(undone).items()}
        folders = {old.partition("/")[0] for old in old_ids.values()}
        back = Renames(old_ids, {new: old for old, new in self._renames.scopes.items() if old in folders})
        return [back.of_case(case) for case in cases]

    def reading(self, case: Case, docs: Sequence[str], passed: bool) -> Reading:
        """As in `diff`, a ranking is scored under the baseline's labels, and through renames."""
        old, renamed = self._entry(case), list(dict.fromkeys(self._renames.docs.get(doc, doc) for doc in docs))
        if case.unlabelled:
            return Reading(renamed, old is None or renamed[:TOP] == old.docs[:TOP], None)
        scores = self._scorer.score(renamed, (old.case if old else self._renames.of_case(case)).grades)
        return Reading(renamed, passed, scores[self._metric_at] if scores else None)

    def _entry(self, case: Case) -> BaselineCase | None:
        """The baseline's ranking for what this case asks, if it has one."""
        baseline = self._renamed_baseline
        old = (baseline.unlabelled if case.unlabelled else baseline.entries).get(case.case_id)
        return old if old and old.case.asks_the_same_as(self._renames.of_case(case)) else None


def _renamed_in(changes: Iterable[Change]) -> dict[str, str]:
    return dict(pair for change in changes for pair in change.pairs)


def _foreign_documents(lock: Lock | None, digests: Digests) -> list[Difference]:
    """A corpus that a source indexes for itself cannot be put back, but its changes can be named."""
    if not (lock and lock.documents and digests):
        return []
    changes = document_changes(lock.documents, digests)
    return [Difference(Stage.DOCUMENTS.value, DOCUMENTS, None, changes)] if any(changes) else []


def _seed_scope(lock: Lock | None) -> str | None:
    scope: str | None = lock.resolved.get(Stage.DOCUMENTS.value, {}).get("seed-scope") if lock else None
    return scope


def open_past(suite: Suite, cases: Sequence[Case], base: str | None, scratch: Path) -> Past:
    """That of the suite's own baseline, or of the one at the merge base with the git ref `base`."""
    baseline, origin = _at_merge_base(suite, base) if base else _own_baseline(suite)
    return Past(_as_last_run(suite, cases), baseline, origin, scratch)


def _own_baseline(suite: Suite) -> tuple[Baseline, Origin]:
    try:
        baseline = load_baseline(suite)
    except BaselineConflictError:
        # In the middle of a merge it is our side's, so that the other side's changes are the ones on trial.
        if not (data := Repository(suite.root).sides_of_conflict(suite.baseline)[1]):
            raise
        baseline = parse_baseline(data, f"{shown(suite.baseline)} (our side)")
    else:
        if baseline is None:
            raise InputError(absence_notice(suite))
        data = suite.baseline.read_bytes()
    repository = Repository(suite.root)
    return baseline, Origin(repository, history.commit_of_file(repository, suite.baseline, data), suite.root)


def _at_merge_base(suite: Suite, ref: str) -> tuple[Baseline, Origin]:
    repository = Repository(suite.root)
    merge_base = repository.merge_base(ref)
    then = baseline_at(repository, merge_base, suite)
    if then is None:
        raise InputError(
            f"{shown(suite.baseline)}: not there yet where this branch parted from {quoted(ref)} ({merge_base[:7]}). "
            f"Run `{command('blame')}` to start from the branch's own baseline."
        )
    commit = history.commit_of_file(repository, suite._replace(root=then.root).baseline, then.data, merge_base)
    return then.baseline, Origin(repository, commit, then.root)


def _as_last_run(suite: Suite, cases: Sequence[Case]) -> Suite:
    """A mode or scope that only the command line gave the fixtures is what `diff` judged, so it holds here too."""
    try:
        evaluation = evaluate(suite, FixtureTree(suite, cases))
    except InputError:
        return suite  # Blame needs no fixtures.
    if evaluation.stale:
        return suite
    recorded = {SEARCH_MODE: evaluation.mode, KB_SCOPE: evaluation.scope}
    return suite.with_values({key: value for key, value in recorded.items() if key not in suite.settings.flagged})
