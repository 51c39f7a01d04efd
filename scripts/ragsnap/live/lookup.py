"""What every source of lookups gives back, and the checks on a reply from the team's own code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ragsnap.core.blocks import MISSING, BlockReader, follow, no_match
from ragsnap.core.cases import Case
from ragsnap.core.errors import InputError
from ragsnap.core.secrets import mask_known
from ragsnap.core.settings import KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.core.text import printable, quoted, shorten


class Lookup(NamedTuple):
    result: Any
    trace: dict[str, Any] | None = None
    # What another CPU might have recorded. A fixture that equals one of them is left as it is.
    equivalents: Sequence[Any] = ()


def scope_of(case: Case, settings: Settings) -> str:
    return case.scope or settings[KB_SCOPE]


def checked_reply(reply: Any, case: Case, settings: Settings) -> Lookup:
    try:
        reply = _masked(reply)
        if not isinstance(reply, dict | list):
            raise InputError(f"it must be an object or a list, not {shorten(repr(reply), 60)}.")
        BlockReader(settings).read(reply)
        _check_mode(reply, settings)
    except InputError as error:
        raise InputError(f"The reply for case {printable(case.case_id)}: {error}") from None
    return Lookup(reply)


def _masked(value: Any) -> Any:
    """A service may echo its request, token and all."""
    if isinstance(value, dict):
        return {mask_known(key): _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return mask_known(value) if isinstance(value, str) else value


def _check_mode(reply: Any, settings: Settings) -> None:
    path, mode = settings["lookup.search-mode"], settings[SEARCH_MODE]
    ran = follow(reply, path or "searchMode")
    if ran is MISSING and path:
        raise no_match("lookup.search-mode", path, reply, "the lookup result")
    if (ran is MISSING or ran is None) and not path:
        return
    if str(ran).casefold() not in (mode, settings[f"lookup.mode-names.{mode}"].casefold()):
        raise InputError(
            f"{mode} search was asked for, and the lookup says that it ran {quoted(str(ran))}. "
            f"Mend the service; or, if that is its name for {mode}, set lookup.mode-names.{mode}."
        )
