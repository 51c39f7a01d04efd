"""What the team's own lookups share: what they must have a place for, and the checks on a reply."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from ragsnap.base.errors import InputError
from ragsnap.base.job_log import SEE_LOG, log
from ragsnap.base.text import printable, quoted
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.engine.progress import progress, warn
from ragsnap.engine.sources.lookup import Lookup, scope_of
from ragsnap.engine.sources.reply_log import ReplyLog
from ragsnap.engine.sources.stages import StagesError, read_stages, with_legs_and_traces
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import MISSING, BlockReader, follow, no_match
from ragsnap.suite.recording.lock import INDEX, Parts
from ragsnap.suite.recording.replies import accepted_result
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.suite import Suite

TOP_K = "retrieval.top-k"


class OwnRetriever(ABC):
    """A fixture must not claim a mode, scope or params that the lookup was never told."""

    def __init__(self, suite: Suite, workers: int) -> None:
        self._suite, self._settings, self._workers = suite, suite.settings, workers
        self._legs: set[str] = set()
        self._index: dict[str, str] = {}
        # A recording sets this, to keep its replies.
        self.log: ReplyLog | None = None
        # How long each call took.
        self.seconds: list[float] = []

    @abstractmethod
    def _lacks(self, key: str) -> str:
        """Says that the lookup has no place for SEARCH_MODE, TOP_K or KB_SCOPE. Empty where it has one."""

    @abstractmethod
    def _caller(self, cases: Sequence[Case]) -> AbstractContextManager[Callable[[Case], Any]]:
        """Gives what fetches the reply for one case. Params that have no place are refused before any call."""

    @property
    def resolved(self) -> Parts:
        return {INDEX: self._index} if self._index else {}

    @property
    def untold(self) -> Sequence[str]:
        return [key for key in (SEARCH_MODE, TOP_K) if self._lacks(key)]

    def look_up(self, cases: Sequence[Case]) -> list[Lookup]:
        self._check_places(cases)
        lookups = []
        with self._caller(cases) as call, progress("Looking up", len(cases), "queries") as bar:
            ask = partial(self._ask, call)
            for lookup in ordered_map(ask, cases, self._workers) if self._workers > 1 else map(ask, cases):
                lookups.append(lookup)
                bar.update()
        self._warn_of_assumed_mode(lookups)
        return with_legs_and_traces(cases, lookups, self._legs)

    def _ask(self, call: Callable[[Case], Any], case: Case) -> Lookup:
        if self.log and (kept := self.log.take(case)) is not MISSING:
            return self._checked(kept, case)
        started = time.perf_counter()
        reply = call(case)
        self.seconds.append(time.perf_counter() - started)
        lookup = self._checked(reply, case)
        if self.log:
            self.log.add(case, lookup.result)
        return lookup

    def _check_places(self, cases: Sequence[Case]) -> None:
        settings, mode = self._settings, self._settings.retrieval.mode
        scoped = next((case for case in cases if scope_of(case, settings.retrieval)), None)
        if scoped and (lack := self._lacks(KB_SCOPE)):
            whose = f"case {printable(scoped.case_id)}" if scoped.scope else "this run"
            scope = quoted(scope_of(scoped, settings.retrieval))
            raise InputError(f"{lack}, and {whose} has the scope {scope}. Give it that place, or take the scope away.")
        is_chosen = SEARCH_MODE in settings.flagged and mode != settings.in_file.get(SEARCH_MODE)
        if is_chosen and not settings.lookup.search_mode and (lack := self._lacks(SEARCH_MODE)):
            raise InputError(
                f"{lack}, and this run asks for {mode} search. Give it that place. If it has only one kind of search, "
                f"state that as {SEARCH_MODE} in ragsnap.toml, and leave the mode off the command line."
            )
        if TOP_K in settings.flagged and (lack := self._lacks(TOP_K)):
            self._warn_once(f"{lack}, so {TOP_K} does nothing.")

    def _warn_of_assumed_mode(self, lookups: Sequence[Lookup]) -> None:
        settings = self._settings
        is_stated = SEARCH_MODE in settings.in_file or any(_mode_of(each.result, settings) for each in lookups)
        if not is_stated and (lack := self._lacks(SEARCH_MODE)):
            self._warn_once(
                f'{lack}, so "{settings.retrieval.mode}" in the reports is only a label. To say what it does, set '
                f'{SEARCH_MODE} to "dense" or "hybrid" in ragsnap.toml.',
                topic=SEARCH_MODE,
            )

    def _warn_once(self, message: str, topic: str = "") -> None:
        self._suite.once(("warned", topic or message), lambda: warn(message))

    def _checked(self, reply: Any, case: Case) -> Lookup:
        settings, whose = self._settings, f"The reply for case {printable(case.case_id)}"
        try:
            reply = accepted_result(reply, case.case_id, self._suite)
            if not isinstance(reply, dict | list):
                log(repr(reply))
                raise InputError(f"it must be an object or a list, not {type(reply).__name__}. {SEE_LOG}")
            docs = BlockReader(settings.lookup).read(reply).docs
            _check_mode(reply, settings)
            self._check_version(reply, bool(docs))
            is_declared = "lookup.stages" in settings.in_file or "lookup.stages" in settings.flagged
            return Lookup(reply, read_stages(reply, docs, settings.lookup, is_declared))
        except StagesError as error:
            self._warn_once(f'{whose}: {error} Its stages are left out; lookup.stages = "" turns them off.', "stages")
            return Lookup(reply)
        except InputError as error:
            raise InputError(f"{whose}: {error}") from None

    def _check_version(self, reply: Any, has_blocks: bool) -> None:
        path = self._settings.lookup.version
        version = follow(reply, path) if path else None
        if version is MISSING or version is None or version == "":
            if path and has_blocks:
                raise no_match("lookup.version", path, reply, "the lookup result")
            return
        named = version if isinstance(version, str) else json.dumps(version, sort_keys=True, ensure_ascii=False)
        if (first := self._index.setdefault("version", named)) != named:
            if self.log:
                self.log.discard()
            raise InputError(
                f"it is from the index {quoted(named)}, and an earlier one was from {quoted(first)} (lookup.version). "
                "Replies of two indexes are never mixed. Start again once the index has settled."
            )


def _mode_of(reply: Any, settings: Settings) -> str | None:
    path = settings.lookup.search_mode
    ran = follow(reply, path or "searchMode")
    if ran is MISSING and path:
        raise no_match("lookup.search-mode", path, reply, "the lookup result")
    return None if (ran is MISSING or ran is None) and not path else str(ran)


def _check_mode(reply: Any, settings: Settings) -> None:
    ran, mode = _mode_of(reply, settings), settings.retrieval.mode
    if ran is not None and ran.casefold() not in (mode, settings.lookup.name_of(mode).casefold()):
        raise InputError(
            f"{mode} search was asked for, and the lookup says that it ran {quoted(ran)}. "
            f"Mend the service; or, if that is its name for {mode}, set lookup.mode-names.{mode}; "
            f"or, if it has only that kind of search, state it in {SEARCH_MODE}."
        )
