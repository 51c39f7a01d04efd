"""Asks the team's own service."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import InputError
from ragsnap.engine.net.http import JsonService
from ragsnap.engine.net.waiting import ordered_map
from ragsnap.engine.progress import progress
from ragsnap.engine.sources.lookup import Lookup
from ragsnap.engine.sources.own import MODE, SCOPE, TOP_K, OwnRetriever
from ragsnap.engine.sources.request_template import RequestTemplate
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.suite import Suite

_PLACEHOLDERS = {MODE: "searchMode", TOP_K: "topK", SCOPE: "kbScope"}


class HttpRetriever(OwnRetriever):
    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        self._template = RequestTemplate(suite.settings)
        self._headers = {name: str(value) for name, value in suite.settings.lookup.headers.items()}
        if any("{params." in text for text in (suite.settings.lookup.url, *self._headers.values())):
            raise InputError("{params.name} is not filled in lookup.url or lookup.headers. Put it in lookup.request.")

    def _lacks(self, what: str) -> str:
        name = _PLACEHOLDERS[what]
        return "" if name in self._template.placeholders else f'lookup.request has no place for "{{{name}}}"'

    def _ask(self, cases: Sequence[Case]) -> list[Lookup]:
        remote, lookup = self._settings.remote, self._settings.lookup
        requests = [(case, self._template.request_for(case)) for case in cases]
        service = JsonService(remote, "lookup.url", lookup.url, self._headers, secrets.LOOKUP_TOKEN)

        def ask(asked: tuple[Case, dict[str, Any]]) -> Lookup:
            case, request = asked
            return self._checked(service.call(lookup.method, request), case)

        lookups = []
        with closing(service), progress("Looking up", len(cases), "queries") as bar:
            for answered in ordered_map(ask, requests, remote.concurrency):
                lookups.append(answered)
                bar.update()
        return lookups
