"""Where in git a baseline came from, and the settings that it was made with."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.git import STAGED, Commit, Repository
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import quoted
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.baseline.reviewed import (
    Baseline,
    BaselineConflictError,
    absence_notice,
    load_baseline,
    parse_baseline,
)
from ragsnap.suite.recording.lock import CODE
from ragsnap.suite.recording.staleness import RECORDING, Difference, setting_of, staleness
from ragsnap.suite.settings.declarations import CORPUS_PATH, DECLARED, KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.settings.loading import parse_settings, with_typed
from ragsnap.suite.settings.rules import SHARED_STAGES, Stage
from ragsnap.suite.suite import SETTINGS_FILE, Suite
from ragsnap.tools.blame.changes import has_moved

# These choose and decode the documents below corpus.path. The lock does not hold them.
SELECTION = [
    key
    for key, each in DECLARED.items()
    if each.rule.stage is Stage.DOCUMENTS and not each.rule.lock and key != CORPUS_PATH
]
_MOST_COMMITS = 200


class Provenance(NamedTuple):
    baseline: Baseline
    repository: Repository
    # None for a baseline that is not committed.
    commit: Commit | None
    # The suite's folder at that time.
    root: Path

    def nearby_commits(self, path: Path, repository: Repository | None = None) -> list[str]:
        """Those that changed a path, the nearest first. A baseline is often committed a little early or late."""
        repository = repository or self.repository
        every = [commit.id for commit in repository.commits_touching([path], _MOST_COMMITS)]
        if self.commit is None or repository.top != self.repository.top:
            return [*every[:1], STAGED, *every[1:]]
        earlier = [commit.id for commit in repository.commits_touching([path], _MOST_COMMITS, self.commit.id)]
        later = [each for each in reversed(every) if each not in earlier]
        by_distance = sorted([*enumerate(earlier), *enumerate([*later, STAGED], 1)], key=lambda pair: pair[0])
        return list(dict.fromkeys([self.commit.id, *(each for _, each in by_distance)]))


def find_origin(suite: Suite, base: str | None) -> Provenance:
    """That of the suite's own baseline, or of the one at the merge base with the git ref `base`."""
    if base:
        repository = Repository(suite.root)
        start = repository.merge_base(base)
        found = baseline_at(repository, start, suite)
        if found is None:
            raise InputError(
                f"{shown(suite.baseline)}: not there yet where this branch parted from {quoted(base)} ({start[:7]}). "
                f"Run `{command('blame')}` to start from the branch's own baseline."
            )
        root, baseline, data = found
    else:
        baseline, data = _own_baseline(suite)
        repository, start, root = Repository(suite.root), "", suite.root
    path = suite._replace(root=root).baseline
    for commit in repository.commits_touching([path], _MOST_COMMITS, start):
        if (repository.read(commit.id, path) or b"").splitlines() == data.splitlines():
            return Provenance(baseline, repository, commit, root)
    return Provenance(baseline, repository, None, root)


def _own_baseline(suite: Suite) -> tuple[Baseline, bytes]:
    try:
        baseline = load_baseline(suite)
    except BaselineConflictError:
        # In the middle of a merge it is our side's, so that the other side's changes are the ones on trial.
        _, ours, _ = Repository(suite.root).sides_of_conflict(suite.baseline)
        if not ours:
            raise
        return parse_baseline(ours, f"{shown(suite.baseline)} (our side)"), ours
    if baseline is None:
        raise InputError(absence_notice(suite))
    return baseline, suite.baseline.read_bytes()


class OldSettings(NamedTuple):
    settings: Settings
    # Changed addresses that are not undone, lest a secret reach a host that it was not given for.
    withheld: list[str]
    # What the baseline's lock still has otherwise.
    unmatched: list[Difference]


def old_settings(suite: Suite, origin: Provenance) -> OldSettings:
    """From the nearest commit that agrees best with the baseline's lock. The lock itself fills in the rest."""
    present, baseline, tried = suite.settings, origin.baseline, []
    for candidate in _candidates(suite, origin):
        settings = _as_recorded(present, candidate, baseline)
        tried.append((len(_mismatches(suite, settings, baseline)), settings))
        if not tried[-1][0]:
            break
    settings = _completed_from_lock(suite, min(tried, key=lambda each: each[0])[1], baseline)
    secrets.remember_in(settings)
    addresses = [key for key, each in DECLARED.items() if each.rule.secret and has_moved(key, settings, present)]
    withheld = [key for key in addresses if secrets.from_environment(DECLARED[key].rule.secret)]
    kept = [key for key, each in DECLARED.items() if not {key, *each.rule.goes_with}.isdisjoint(withheld)]
    return OldSettings(settings.with_values_of(present, kept), withheld, _mismatches(suite, settings, baseline))


def _candidates(suite: Suite, origin: Provenance) -> Iterator[Settings]:
    if origin.commit is None:
        yield suite.settings
    seen: set[bytes] = set()
    path = origin.root / SETTINGS_FILE
    for commit in origin.nearby_commits(path):
        data = origin.repository.read(commit, path) or b""
        if data not in seen:
            seen.add(data)
            try:
                yield parse_settings(data, f"{commit[:7]}:{SETTINGS_FILE}")
            except InputError:
                continue  # No baseline was made from settings that do not load.
    yield suite.settings


def _as_recorded(present: Settings, candidate: Settings, baseline: Baseline) -> Settings:
    """With what the baseline itself says of its run, and with today's way to the services."""
    shared = {key for key, each in DECLARED.items() if each.rule.stage in SHARED_STAGES}
    # What the command line sets was most likely set for the baseline too. If not, the lock will show it.
    flagged = {key for key in present.flagged if key not in candidate.in_file or _locked_alike(key, present, candidate)}
    settings = candidate.with_values_of(present, (shared | flagged).difference(SELECTION))
    return settings.with_values({SEARCH_MODE: baseline.mode, KB_SCOPE: baseline.scope, **baseline.gate.paths})


def _locked_alike(key: str, one: Settings, other: Settings) -> bool:
    held = DECLARED[key].rule.lock
    return held is None or held(one.value(key), one) == held(other.value(key), other)


def _mismatches(suite: Suite, settings: Settings, baseline: Baseline) -> list[Difference]:
    """Documents and watched files are matched apart, and the baseline itself has the mode and the scope."""
    # On the present corpus, which has been read already.
    candidate = suite._replace(settings=settings.with_values_of(suite.settings, (CORPUS_PATH, *SELECTION)))
    found = (
        each for each in staleness(candidate, baseline.lock, ()) if setting_of(each) not in (SEARCH_MODE, KB_SCOPE)
    )
    return [each for each in found if setting_of(each) or each.part not in (Stage.DOCUMENTS.value, CODE, RECORDING)]


def _completed_from_lock(suite: Suite, settings: Settings, baseline: Baseline) -> Settings:
    """Recovers settings that were never committed. One at a time, since each may decide which others are read."""
    tried: set[str] = set()
    while True:
        open_keys = {key: each for each in _mismatches(suite, settings, baseline) if (key := setting_of(each))}
        key = next((key for key in DECLARED if key in open_keys and key not in tried), "")
        if not key:
            return settings
        tried.add(key)
        settings = _with_locked_value(settings, key, open_keys[key].before)


def _with_locked_value(settings: Settings, key: str, held: Any) -> Settings:
    declared = DECLARED[key]
    if held is None:
        return settings.with_values({key: declared.default})
    try:
        changed = with_typed(settings, {key: held if isinstance(held, str) else inline(held)})
    except InputError:
        return settings
    # Of some settings the lock has only a digest.
    return changed if declared.rule.lock and declared.rule.lock(changed.value(key), changed) == held else settings
