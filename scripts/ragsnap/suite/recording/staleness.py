"""How a suite differs from its lock, and one lock from another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.corpus.changes import document_changes
from ragsnap.suite.corpus.digests import document_digests
from ragsnap.suite.corpus.files import listing
from ragsnap.suite.recording.lock import CODE, INDEX, Lock, Parts, current_inputs, request_checksum
from ragsnap.suite.recording.watch import watched_digests
from ragsnap.suite.settings.declarations import DECLARED, KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.settings.rules import NOT_RECORDED, Stage, as_written
from ragsnap.suite.suite import Suite

# Names of a Difference that are no names in the lock. `after` holds the message, the DocumentChanges, or the ids of
# the cases that were recorded elsewhere.
UNREADABLE, DOCUMENTS, OTHER_RECORDING = "unreadable", "documents", "other recording"
RECORDING = "recording"
# The part of a Difference that a changed default makes. Its name is the setting's key.
DEFAULTS = "defaults"
_CORPUS, _FINGERPRINT = Stage.DOCUMENTS.value, "fingerprint"
_INCLUDE, _FOLLOW_EDITS = "corpus.include", "gate.drafts-follow-edits"
_MODEL_FILES = ("files", "other-files")
_KEYS_BY_PLACE = {(each.part, each.name): key for key, each in DECLARED.items() if each.rule.lock}


class Difference(NamedTuple):
    part: str
    name: str
    before: Any
    after: Any


def staleness(
    suite: Suite, lock: Lock | None, cases: Sequence[Case], run: dict[str, str] | None = None
) -> list[Difference]:
    """`run` has the mode and scope of the fixtures themselves, by their settings' keys."""
    if lock is None:
        return []
    watched = watched_digests(suite, lock.own_files)
    try:
        now = current_inputs(suite) | ({CODE: watched} if watched else {})
    except InputError as error:
        return [Difference(_CORPUS, UNREADABLE, None, str(error))]
    for part in (Stage.MODEL.value, Stage.RERANK.value):
        # A CI job need not download a model folder to run the gate.
        for name in (name for name in _MODEL_FILES if name in lock.inputs.get(part, {}) and part in now):
            now[part].setdefault(name, lock.inputs[part][name])
    found = differences(lock.inputs, now)
    found = [each for each in found if not _is_already_recorded(each, run or {})]
    if lock.documents and _CORPUS in now and any(each.name == _FINGERPRINT for each in found):
        found = _naming_documents(found, lock, lock._replace(documents=document_digests(suite)))
    return _naming_defaults(found, suite, lock, cases) + _other_recordings(lock, cases)


def lock_differences(old: Lock, new: Lock) -> list[Difference]:
    """What was resolved otherwise is left out where a changed input of the same part explains it."""
    # The run's own mode and scope are compared apart from the lock.
    changed = [each for each in differences(old.inputs, new.inputs) if setting_of(each) not in (SEARCH_MODE, KB_SCOPE)]
    explained = {CODE, *(difference.part for difference in changed)}
    resolved = differences(old.resolved, new.resolved)
    changed += [each for each in resolved if each.part not in explained or each.name == "revision"]
    # Another index explains more than anything in this checkout.
    order = [INDEX, *dict.fromkeys(each.part for each in changed)]
    changed.sort(key=lambda each: order.index(each.part))
    return _naming_documents(changed, old, new) if old.documents and new.documents else changed


def differences(old: Parts, new: Parts) -> list[Difference]:
    found = []
    for part in dict.fromkeys([*old, *new]):
        before, after = old.get(part, {}), new.get(part, {})
        for name in dict.fromkeys([*before, *after]):
            if before.get(name) != after.get(name):
                found.append(Difference(part, name, before.get(name), after.get(name)))
    return list(filter(_is_a_change, found))


def _is_a_change(difference: Difference) -> bool:
    if NOT_RECORDED in (difference.before, difference.after):
        return False
    # A default that only one run read, as rrf-k under another fusion, follows from a change that is named itself.
    if key := setting_of(difference):
        declared = DECLARED[key]
        default = declared.rule.lock and declared.rule.lock(declared.default, Settings())
        return (difference.before, difference.after) not in ((default, None), (None, default))
    return True


def setting_of(difference: Difference) -> str:
    """The key of the setting that differs, or "" for what is no setting."""
    if difference.part == DEFAULTS:
        return difference.name
    return _KEYS_BY_PLACE.get((difference.part, difference.name), "")


def _is_already_recorded(difference: Difference, run: dict[str, str]) -> bool:
    """A mode or scope may be tried on the command line first, and then be put in the file."""
    key = setting_of(difference)
    return key in run and run[key] == difference.after


def _naming_documents(found: list[Difference], old: Lock, new: Lock) -> list[Difference]:
    changes = document_changes(old.documents, new.documents)
    if not any(changes):
        return found
    named = Difference(_CORPUS, DOCUMENTS, None, changes)
    return [named if (each.part, each.name) == (_CORPUS, _FINGERPRINT) else each for each in found]


def _naming_defaults(found: list[Difference], suite: Suite, lock: Lock, cases: Sequence[Case]) -> list[Difference]:
    """Sets apart what nobody in the team changed: the defaults that the suite relied on, and that are others now."""
    given = suite.settings.given_keys()
    former = {key: as_written(value) for key, value in lock.former_defaults.items() if key not in given}
    held = {setting_of(each): each.before for each in found}
    keys = [key for key in former if key in held and held[key] == former[key]]
    if _INCLUDE in former and any(each.part == _CORPUS for each in found) and _reads_more(suite, lock):
        keys.insert(0, _INCLUDE)
    # This one makes nothing stale, but whoever keeps the old defaults needs it too.
    if keys and _FOLLOW_EDITS in former and any(case.origin for case in cases):
        keys.append(_FOLLOW_EDITS)
    changed = [Difference(DEFAULTS, key, former[key], as_written(suite.settings.value(key))) for key in keys]
    return changed + [each for each in found if setting_of(each) not in keys]


def _reads_more(suite: Suite, lock: Lock) -> bool:
    """Whether the corpus has a file that was not recorded, and that the former default would not have read."""
    then = suite.with_values({_INCLUDE: lock.former_defaults[_INCLUDE]})
    return bool(listing(suite).chosen.keys() - listing(then).chosen.keys() - lock.documents.keys())


def _other_recordings(lock: Lock, cases: Sequence[Case]) -> list[Difference]:
    """A merge can bring in fixtures that were recorded beside other documents or settings."""
    if not lock.requests:
        return []
    recorded = set(lock.requests.split())
    strangers = [case.case_id for case in cases if request_checksum(case) not in recorded]
    return [Difference(RECORDING, OTHER_RECORDING, None, strangers)] if strangers or not lock.is_one_recording else []
