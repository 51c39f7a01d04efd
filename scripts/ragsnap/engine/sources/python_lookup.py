"""Calls the team's own Python function or retriever."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ragsnap.base.errors import InputError, suggestion
from ragsnap.base.text import printable
from ragsnap.engine.sources.framework_results import ResultWriter
from ragsnap.engine.sources.lookup import scope_of
from ragsnap.engine.sources.own import MODE, SCOPE, TOP_K, OwnRetriever
from ragsnap.engine.sources.python_host import PythonHost, name_of
from ragsnap.engine.sources.python_target import RUN_KEYWORDS, Target
from ragsnap.suite.cases.golden import Case
from ragsnap.suite.recording import watch
from ragsnap.suite.recording.lock import CODE, Parts
from ragsnap.suite.suite import Suite

_KEYWORDS = {MODE: "search_mode", TOP_K: "top_k", SCOPE: "kb_scope"}


class PythonRetriever(OwnRetriever):
    def __init__(self, suite: Suite, host: PythonHost) -> None:
        super().__init__(suite, workers=1)
        self._host, self._name, self._writer = host, name_of(suite), ResultWriter(suite)
        if "remote.concurrency" in suite.settings.given_keys() and suite.settings.remote.concurrency > 1:
            self._warn_once("remote.concurrency does nothing for a Python lookup, whose calls run one at a time.")

    @property
    def _target(self) -> Target:
        return self._host.imported(self._suite).target

    def _lacks(self, what: str) -> str:
        return "" if self._target.takes(_KEYWORDS[what]) else f"{self._name} has no place for `{_KEYWORDS[what]}`"

    def _ignores_mode(self) -> str:
        lack = self._lacks(MODE)
        if not lack and self._target.never_reads(_KEYWORDS[MODE]):
            return f"{self._name} never reads `{_KEYWORDS[MODE]}`"
        return lack

    @property
    def resolved(self) -> Parts:
        own = watch.own_files(self._suite, self._host.imported(self._suite).files)
        return super().resolved | ({CODE: {"own": own}} if own else {})

    @contextmanager
    def _caller(self, cases: Sequence[Case]) -> Iterator[Callable[[Case], Any]]:
        suite, host, options = self._suite, self._host, self._settings.lookup.options
        for option in options:
            self._check_keyword(option, self._target.takes_option(option), "lookup.options")
        keywords = {case.case_id: self._keywords(case) for case in cases}
        function = host.run(suite, partial(self._target.with_options, options), "on taking lookup.options")
        # Labels decide how ids are written, so a later call for a few cases must not write them otherwise.
        self._writer.learn_labels(cases)

        def reply_for(case: Case) -> Any:
            return self._writer.result_of(host.finished(function(case.query, keywords[case.case_id])))

        yield lambda case: host.run(suite, partial(reply_for, case), f"for case {printable(case.case_id)}")
        for remark in self._writer.remarks():
            self._warn_once(remark)

    def _keywords(self, case: Case) -> dict[str, Any]:
        retrieval, target, whose = self._settings.retrieval, self._target, f"case {printable(case.case_id)}"
        for name in case.params:
            self._check_keyword(name, target.takes(name), f"the params of {whose}")
        run = {"search_mode": retrieval.mode, "top_k": retrieval.top_k, "kb_scope": scope_of(case, retrieval) or None}
        keywords = {name: value for name, value in run.items() if target.takes(name)} | dict(case.params)
        for name in target.required():
            if name not in keywords and name not in self._settings.lookup.options:
                raise InputError(
                    f"{self._name} needs `{name}`, which {whose} does not give. Put it in lookup.options or in the "
                    f"case's params, or give it a default. ragsnap itself passes the query, {', '.join(RUN_KEYWORDS)}."
                )
        return keywords

    def _check_keyword(self, name: str, has_place: bool, where: str) -> None:
        if name in (*RUN_KEYWORDS, self._target.query_name) and (has_place or name == self._target.query_name):
            raise InputError(f"`{name}` cannot be in {where}, since ragsnap passes it to {self._name}. Take it out.")
        if not has_place:
            raise InputError(
                f"{self._name} has no place for `{printable(name)}`, which is in {where}."
                f"{suggestion(name, self._target.names)} Name a function with that parameter, or take it out."
            )
