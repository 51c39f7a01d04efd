"""What a result must pass on its way into a fixture, whether a service gave it or a log."""

import os
from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ragsnap.base import jsonio, secrets
from ragsnap.base.errors import InputError
from ragsnap.base.job_log import SEE_LOG, log
from ragsnap.base.text import composed
from ragsnap.suite.cases.golden import id_text
from ragsnap.suite.recording.blocks import MISSING, BlockReader, follow
from ragsnap.suite.recording.fixture_names import fixture_names
from ragsnap.suite.recording.fixtures import read_document
from ragsnap.suite.settings.declarations import LookupSettings
from ragsnap.suite.suite import Suite

_MESSAGE_KEYS = ("message", "msg", "reason", "detail")


def accepted_result(result: Any, case_id: str, suite: Suite, log_line: Any = None) -> Any:
    """The result without secrets. One that reports a failure, itself or in the `log_line` around it, is refused."""
    paths = suite.settings.lookup
    # A team's code may read a .env file at any call.
    suite.once(("environment", len(os.environ)), secrets.remember_environment)
    result = without_secrets(result, paths)
    said = _failure(result, paths) or _failure(log_line, paths)
    if said and not _has_blocks(result, paths) and said != _recorded_failure(case_id, suite):
        log(said)
        raise InputError(
            f"it has no blocks, and reports an error. {SEE_LOG} Try again once that is "
            'mended. If this is only how the lookup says that it found nothing, set lookup.error = "".'
        )
    return result


def _failure(result: Any, paths: LookupSettings) -> str:
    """The message alone, since the rest of an error may differ at each call."""
    error = follow(result, paths.error) if paths.error else MISSING
    if error is MISSING or not error:
        return ""
    if error is True and isinstance(result, dict):  # The message stands beside the flag.
        error = _message_in(result) or error
    if isinstance(error, dict):
        if not any(error.values()):  # Such as {"code": 0, "message": ""}.
            return ""
        error = _message_in(error) or error
    return error.strip() if isinstance(error, str) else jsonio.inline(error)


def _message_in(holder: dict[str, Any]) -> Any:
    return next((holder[key] for key in _MESSAGE_KEYS if holder.get(key)), None)


def _has_blocks(result: Any, paths: LookupSettings) -> bool:
    blocks = follow(result, paths.blocks)
    return blocks is not MISSING and bool(blocks)


def _recorded_failure(case_id: str, suite: Suite) -> str:
    # The second is the name that it has beside an id that differs only in letter case.
    for name in (fixture_names([case_id])[0], fixture_names([case_id, case_id])[0]):
        with suppress(InputError):
            fixture, paths = read_document(suite.fixtures / name), suite.settings.lookup
            # An error beside blocks was a warning, and does not excuse losing them.
            if id_text(fixture["caseId"]) == case_id and not _has_blocks(fixture["lookupResult"], paths):
                return _failure(fixture["lookupResult"], paths)
    return ""


def without_secrets(result: Any, paths: LookupSettings) -> Any:
    """A service may echo its request, token and all. A guess never changes an id or a passage's own text."""
    masks, content_key = secrets.masks(), paths.content.rpartition(".")[2]
    raw_blocks, stages = follow(result, paths.blocks), follow(result, paths.stages) if paths.stages else MISSING
    ids: Container[str] = ()
    passages: Container[str] = ()
    with suppress(InputError):
        ids, passages = map(set, BlockReader(paths).read(result))

    def masked_text(text: str, name: str, is_retrieved: bool) -> str:
        if (is_retrieved and name == content_key) or text in passages:
            return masks.certain(text)
        if composed(text) in ids:
            return _outside_passages(text, masks.likely) if "://" in text else masks.certain(text)
        if is_retrieved and not secrets.is_credential_name(name):
            return _outside_passages(text, masks.likely)
        safer = _outside_passages(text, masks.doubtful)
        return secrets.MASK if text and safer == text and secrets.is_credential_field(name) else safer

    def masked(value: Any, name: str, is_retrieved: bool) -> Any:
        if isinstance(value, str):
            return masked_text(value, name, is_retrieved)
        is_retrieved = is_retrieved or value is raw_blocks or value is stages
        if isinstance(value, dict):
            return {
                _outside_passages(key, masks.likely): masked(item, key, is_retrieved) for key, item in value.items()
            }
        if isinstance(value, list):
            return [masked(item, name, is_retrieved) for item in value]
        return value

    return masked(result, "", False)


@lru_cache(maxsize=4096)
def _outside_passages(text: str, mask: secrets.Mask) -> str:
    """Most of these texts are keys and titles, which come again in every reply."""
    return secrets.mask_urls(mask(text))
