"""The settings that the baseline was made with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.base.jsonio import inline
from ragsnap.suite.baseline.reviewed import Baseline
from ragsnap.suite.recording.staleness import RECORDING, Difference, setting_of, staleness
from ragsnap.suite.settings.declarations import DECLARED, KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.settings.loading import parse_settings, with_typed
from ragsnap.suite.settings.rules import SHARED_STAGES, Stage
from ragsnap.suite.suite import SETTINGS_FILE, Suite
from ragsnap.tools.blame import history
from ragsnap.tools.blame.history import Origin
from ragsnap.tools.blame.setting_changes import ADDRESSES, CORPUS_PATH, has_moved

# These choose and decode the documents below corpus.path. The lock does not hold them.
SELECTION = ("corpus.encoding", "corpus.include", "corpus.exclude")
_SECRET_OF = {
    "lookup.url": secrets.LOOKUP_TOKEN,
    "embedding.base-url": secrets.EMBEDDING_API_KEY,
    "rerank.base-url": secrets.RERANK_API_KEY,
}


class OldSettings(NamedTuple):
    settings: Settings
    # Changed addresses that are not undone, lest a secret reach a host that it was not given for.
    withheld: list[str]
    # What the baseline's lock still has otherwise.
    unmatched: list[Difference]


def old_settings(suite: Suite, baseline: Baseline, origin: Origin) -> OldSettings:
    """From the nearest commit that agrees best with the baseline's lock. The lock itself fills in the rest."""
    best: tuple[int, Settings] | None = None
    for candidate in _candidates(suite, origin):
        settings = _as_recorded(suite, candidate, baseline)
        mismatches = len(_mismatches(suite, settings, baseline))
        if best is None or mismatches < best[0]:
            best = mismatches, settings
        if not mismatches:
            break
    settings = _completed_from_lock(suite, best[1] if best else suite.settings, baseline)
    secrets.remember_in(settings)
    moved = [key for key in ADDRESSES if has_moved(key, settings, suite.settings)]
    withheld = [key for key in moved if secrets.from_environment(_SECRET_OF[key])]
    unmatched = _mismatches(suite, settings, baseline)
    kept = [key for address in withheld for key in (address, *ADDRESSES[address])]
    return OldSettings(settings.with_values({key: suite.settings.value(key) for key in kept}), withheld, unmatched)


def _candidates(suite: Suite, origin: Origin) -> Iterator[Settings]:
    if origin.commit is None:
        yield suite.settings
    seen: set[bytes] = set()
    path = origin.root / SETTINGS_FILE
    for commit in history.nearby_commits(origin.repository, [path], origin.anchor):
        data = origin.repository.read(commit, path) or b""
        if data not in seen:
            seen.add(data)
            try:
                yield parse_settings(data, f"{commit[:7]}:{SETTINGS_FILE}")
            except InputError:
                continue  # No baseline was made from settings that do not load.
    yield suite.settings


def _as_recorded(suite: Suite, candidate: Settings, baseline: Baseline) -> Settings:
    """With what the baseline itself says of its run, and with today's way to the services."""
    present = suite.settings
    shared = {key for key, each in DECLARED.items() if each.rule.stage in SHARED_STAGES}
    # What the command line sets was most likely set for the baseline too. If not, the lock will show it.
    flagged = {key for key in present.flagged if key not in candidate.in_file or _locked_alike(key, present, candidate)}
    settings = candidate.with_values({key: present.value(key) for key in (shared | flagged) - set(SELECTION)})
    return settings.with_values({SEARCH_MODE: baseline.mode, KB_SCOPE: baseline.scope, **baseline.gate.paths})


def _locked_alike(key: str, one: Settings, other: Settings) -> bool:
    held = DECLARED[key].rule.lock
    return held is None or held(one.value(key), one) == held(other.value(key), other)


def _mismatches(suite: Suite, settings: Settings, baseline: Baseline) -> list[Difference]:
    # On the present corpus, which has been read already. The documents are matched apart.
    present = {key: suite.settings.value(key) for key in (CORPUS_PATH, *SELECTION)}
    candidate = suite._replace(settings=settings).with_values(present)
    found = staleness(candidate, baseline.lock, ())
    apart = (Stage.DOCUMENTS.value, RECORDING)
    return [each for each in found if (each.part not in apart or setting_of(each)) and not _is_choice(each)]


def _is_choice(difference: Difference) -> bool:
    return setting_of(difference) in (SEARCH_MODE, KB_SCOPE)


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
