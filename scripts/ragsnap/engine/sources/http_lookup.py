"""Asks the team's own service. lookup.request is the body, with placeholders for what each case asks."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any

from ragsnap.base import secrets
from ragsnap.base.errors import BlockedError, InputError
from ragsnap.base.text import printable, quoted
from ragsnap.engine.net.http import NO_PROXIES, JsonService
from ragsnap.engine.sources.lookup import scope_of
from ragsnap.engine.sources.own import TOP_K, OwnRetriever
from ragsnap.engine.sources.service import PORT, Service
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording.blocks import MISSING, follow
from ragsnap.suite.settings.declarations import KB_SCOPE, SEARCH_MODE, Settings
from ragsnap.suite.suite import Suite

DEFAULT_REQUEST = {"query": "{query}", "searchMode": "{searchMode}", "topK": "{topK}", "kbScope": "{kbScope}"}
_NAMES = (*DEFAULT_REQUEST, "token", "params")
_PLACEHOLDER = re.compile(r'\{([A-Za-z_]+|params\.[^{}"]+)\}')
_PLACES = {SEARCH_MODE: "searchMode", TOP_K: "topK", KB_SCOPE: "kbScope"}


class HttpRetriever(OwnRetriever):
    def __init__(self, suite: Suite, served: Service) -> None:
        super().__init__(suite, suite.settings.remote.concurrency)
        self._served, self._template = served, RequestTemplate(suite.settings)
        lookup = suite.settings.lookup
        if any("{params." in str(text) for text in (lookup.url, *lookup.headers.values())):
            raise InputError("{params.name} is not filled in lookup.url or lookup.headers. Put it in lookup.request.")
        if PORT in lookup.url and not lookup.serve:
            raise InputError(f"lookup.url has {PORT}, which only lookup.serve fills in. Set that, or give the port.")

    def _lacks(self, key: str) -> str:
        name = _PLACES[key]
        return "" if name in self._template.placeholders else f'lookup.request has no place for "{{{name}}}"'

    @contextmanager
    def _caller(self, cases: Sequence[Case]) -> Iterator[Callable[[Case], Any]]:
        lookup = self._settings.lookup
        requests = {case.case_id: self._template.request_for(case) for case in cases}

        def call(case: Case) -> Any:
            try:
                return service.call(lookup.method, requests[case.case_id])
            except (BlockedError, InputError) as error:
                error.args = (f"{error}\nThe call was for case {printable(case.case_id)}.",)
                raise

        with self._served.running(self._suite) if lookup.serve else nullcontext(lookup.url) as url:
            service = JsonService(self._settings.remote, "lookup.url", url, lookup.headers, secrets.LOOKUP_TOKEN)
            if lookup.serve:
                service.proxies = NO_PROXIES
            with closing(service):
                yield call


class RequestTemplate:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._template = settings, _template_of(settings)
        self.placeholders = _placeholders(self._template)
        for text in _texts(self._template):
            whole = _PLACEHOLDER.fullmatch(text)
            if whole and not _is_known(whole[1]):
                raise InputError(
                    f"lookup.request has {printable(text)}. "
                    f"The placeholders are {', '.join(DEFAULT_REQUEST.values())}, {{params.name}} and {{token}}."
                )
        if "query" not in self.placeholders:
            raise InputError(
                'lookup.request has no place for "{query}". It is the whole request, so add a field for that.'
            )
        self._token = secrets.from_environment(secrets.LOOKUP_TOKEN)
        if "token" in self.placeholders and not self._token:
            raise InputError(f"lookup.request needs a token. Set {secrets.LOOKUP_TOKEN} in the environment.")

    def request_for(self, case: Case) -> dict[str, Any]:
        if unsent := next(self._unplaced(case.params, "params"), None):
            raise InputError(
                f'lookup.request has no place for "{{{printable(unsent)}}}", which case {printable(case.case_id)} '
                "has. Add a field for it, or take it out of the case."
            )
        settings = self._settings
        values: dict[str, Any] = {"query": case.query, "searchMode": settings.lookup.name_of(settings.retrieval.mode)}
        values |= {"topK": settings.retrieval.top_k, "token": self._token}
        optional = {"kbScope": scope_of(case, settings.retrieval), "params": dict(case.params)}
        values |= {name: value for name, value in optional.items() if value}
        try:
            request: dict[str, Any] = self._filled(self._template, values)
        except InputError as error:
            raise InputError(f"Case {printable(case.case_id)}: {error}") from None
        return request

    def _unplaced(self, value: Any, path: str) -> Iterator[str]:
        if path in self.placeholders:
            return
        is_entered = path == "params" or any(name.startswith(f"{path}.") for name in self.placeholders)
        if is_entered and isinstance(value, Mapping | list):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                yield from self._unplaced(item, f"{path}.{key}")
        else:
            yield path

    def _filled(self, template: Any, values: dict[str, Any]) -> Any:
        """A field whose scope or param the case lacks is left out, and so is a table or list that this leaves empty."""
        if isinstance(template, Mapping):
            filled = {name: self._filled(item, values) for name, item in template.items()}
            entries = {name: value for name, value in filled.items() if value is not MISSING}
            return entries if entries or not template else MISSING
        if isinstance(template, list):
            items = [value for item in template if (value := self._filled(item, values)) is not MISSING]
            return items if items or not template else MISSING
        if not isinstance(template, str):
            return template
        if whole := _PLACEHOLDER.fullmatch(template):
            value = follow(values, whole[1])
            return _as_text(value) if self._settings.lookup.method == "GET" and _is_nested(value) else value
        return _filled_text(template, values)


def _template_of(settings: Settings) -> Mapping[str, Any]:
    request = settings.lookup.request
    # So that `--set lookup.request.rerank=true` works on a suite that sends the default request.
    adds_to_default = "lookup.request" not in settings.in_file and "query" not in _placeholders(request)
    return {**DEFAULT_REQUEST, **request} if adds_to_default or not request else request


def _filled_text(template: str, values: dict[str, Any]) -> Any:
    found = {name: follow(values, name) for name in _placeholders(template)}
    lacking = sorted(name for name, value in found.items() if value is MISSING)
    if lacking and "query" not in found:
        if lost := sorted(name for name in found.keys() - lacking if name.startswith(("kbScope", "params"))):
            raise InputError(
                f"{quoted(template)} in lookup.request needs {{{lacking[0]}}}, which the case lacks, and leaving the "
                f"field out would lose {{{lost[0]}}}. Give the case both, or give each a field of its own."
            )
        return MISSING
    return _PLACEHOLDER.sub(lambda each: _as_text(found.get(each[1], each[0])), template)


def _as_text(value: Any) -> str:
    if value is MISSING:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_nested(value: Any) -> bool:
    """A query string has no form for these, such as a conversation's turns."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(item, dict | list) for item in inner)


def _is_known(name: str) -> bool:
    return name.partition(".")[0] in _NAMES


def _placeholders(template: Any) -> set[str]:
    return {name for text in _texts(template) for name in _PLACEHOLDER.findall(text) if _is_known(name)}


def _texts(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, Mapping | list):
        for item in template.values() if isinstance(template, Mapping) else template:
            yield from _texts(item)
