"""Where in git a baseline came from, and the settings that it was made with."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.files import shown
from ragsnap.base.git import STAGED, Commit, Repository
from ragsnap.base.hints import command
from ragsnap.base.jsonio import inline
from ragsnap.base.text import quoted
from ragsnap.gate.merge_base import MergeBase, read_merge_base
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.baseline.sides import load_sides
from ragsnap.suite.baseline.stored import absence_notice
from ragsnap.suite.recording.lock import CODE, Lock, current_inputs
from ragsnap.suite.recording.staleness import Difference, differences, setting_of
from ragsnap.suite.settings.declarations import CORPUS_PATH, DECLARED, KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.settings.loading import parse_settings, with_typed
from ragsnap.suite.settings.rules import SHARED_STAGES, Stage
from ragsnap.suite.suite import SETTINGS_FILE, Suite
from ragsnap.tools.blame.changes import has_moved

# These choose and decode the documents below corpus.path. The lock does not hold them.
SELECTION = ("corpus.encoding", "corpus.include", "corpus.exclude")
_MOST_COMMITS = 200


class Provenance(NamedTuple):
    baseline: Baseline
    repository: Repository
    # None for a baseline that is not committed.
    commit: Commit | None
    # The suite's folder at that time.
    root: Path
    merge_base: MergeBase | None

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
    """That of the baseline at the merge base with the git ref `base`, or of the suite's own."""
    if base:
        found, repository = read_merge_base(suite, base), Repository(suite.root)
        if found.committed is None:
            raise InputError(
                f"{shown(suite.baseline)}: not there yet where this branch parted from {quoted(base)}. "
                f"Run `{command('blame')}` to start from the branch's own baseline."
            )
        commits = repository.commits_touching([suite._replace(root=found.root).baseline], 1, found.base.commit)
        return Provenance(found.committed, repository, next(iter(commits), None), found.root, found)
    if (sides := load_sides(suite)) is None:
        raise InputError(absence_notice(suite))
    # In the middle of a merge it is our side's, so that the other side's changes are the ones on trial.
    repository, commits = Repository(suite.root), []
    if (head := repository.commit_of("HEAD")) and (sides.theirs or not repository.has_changed([suite.baseline], head)):
        commits = repository.commits_touching([suite.baseline], 1, head)
    return Provenance(sides.ours, repository, next(iter(commits), None), suite.root, None)


class OldSettings(NamedTuple):
    settings: Settings
    # Changed addresses that are not undone, lest a secret reach a host that it was not given for.
    withheld: list[str]
    # What the baseline's lock still has otherwise.
    unmatched: list[Difference]


def old_settings(suite: Suite, origin: Provenance) -> OldSettings:
    """The lock's. Where it has only a digest, or nothing, they are from the nearest commit that agrees with it."""
    present, tried = suite.settings, []
    for candidate in _candidates(suite, origin):
        settings = _as_recorded(present, candidate, origin.baseline)
        tried.append((settings, _mismatches(suite, settings, origin.baseline.lock)))
        if not tried[-1][1]:
            break
    settings, unmatched = min(tried, key=lambda each: len(each[1]))
    secrets.remember_in(settings)
    addresses = [key for key, each in DECLARED.items() if each.rule.secret and has_moved(key, settings, present)]
    withheld = [key for key in addresses if secrets.from_environment(DECLARED[key].rule.secret)]
    kept = [key for key, each in DECLARED.items() if not {key, *each.rule.goes_with}.isdisjoint(withheld)]
    return OldSettings(settings.with_values_of(present, kept), withheld, unmatched)


def _candidates(suite: Suite, origin: Provenance) -> Iterator[Settings]:
    if origin.commit is None:
        yield suite.settings
    path = origin.root / SETTINGS_FILE
    for commit in origin.nearby_commits(path):
        with suppress(InputError):  # No baseline was made from settings that do not load.
            yield parse_settings(origin.repository.read(commit, path) or b"", SETTINGS_FILE)
    yield suite.settings


def _as_recorded(present: Settings, candidate: Settings, baseline: Baseline) -> Settings:
    """With what the baseline itself says of its run, and with today's way to the services."""
    inputs = baseline.lock.inputs if baseline.lock else {}
    held = {key: inputs.get(each.part, {}).get(each.name) for key, each in DECLARED.items()}
    shared = [key for key, each in DECLARED.items() if each.rule.stage in SHARED_STAGES]
    # What the command line sets was set for the baseline too, if the lock agrees.
    flagged = [key for key in present.flagged if key not in SELECTION and _locked(present, key) == held[key]]
    settings = candidate.with_values_of(present, [*shared, *flagged])
    for key, value in held.items():
        if value is not None and _locked(settings, key) != value:
            with suppress(InputError):  # A digest is no value.
                typed = with_typed(settings, {key: value if isinstance(value, str) else inline(value)})
                settings = typed if _locked(typed, key) == value else settings
    return settings.with_values({SEARCH_MODE: baseline.mode, KB_SCOPE: baseline.scope, **baseline.gate.paths})


def _locked(settings: Settings, key: str) -> Any:
    form = DECLARED[key].rule.lock
    return form and form(settings.value(key), settings)


def _mismatches(suite: Suite, settings: Settings, lock: Lock | None) -> list[Difference]:
    """Documents and watched files are matched apart, and the baseline itself has the mode and the scope."""
    # On the present corpus, which has been read already.
    candidate = suite._replace(settings=settings.with_values_of(suite.settings, (CORPUS_PATH, *SELECTION)))
    found = differences(lock.inputs, current_inputs(candidate)) if lock else []
    found = [each for each in found if each.part not in (Stage.DOCUMENTS.value, CODE)]
    return [each for each in found if setting_of(each) not in (SEARCH_MODE, KB_SCOPE)]
