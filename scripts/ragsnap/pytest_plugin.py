"""`pytest --ragsnap SUITE`: one test for each case, and one for the gate.

pytest loads this module in every project where ragsnap is installed, so the rest of ragsnap is
imported only once the option is given.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ragsnap.render.junit import Outcome


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ragsnap").addoption(
        "--ragsnap", action="append", default=[], metavar="SUITE", help="check a ragsnap suite's fixtures (repeatable)"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("ragsnap"):
        config.pluginmanager.register(_Collection(), "ragsnap-collection")
        # Other tests run as well only when the command line names them.
        if config.args_source != pytest.Config.ArgsSource.ARGS:
            config.args = []


class _Collection:
    @pytest.hookimpl(tryfirst=True)  # Ahead of -k and -m.
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        folders = session.config.getoption("ragsnap")
        for folder in dict.fromkeys(folders):
            name = "ragsnap" if len(folders) == 1 else f"ragsnap[{folder}]"
            root = session.config.invocation_params.dir / folder
            items.extend(session.genitems(SuiteCollector.from_parent(session, name=name, nodeid=name, path=root)))


class SuiteCollector(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        from ragsnap.base.errors import InputError
        from ragsnap.base.secrets import redact
        from ragsnap.base.text import printable_lines
        from ragsnap.gate.reading import verdict_of
        from ragsnap.render.findings import warning_lines
        from ragsnap.render.junit import case_outcomes, gate_outcome
        from ragsnap.suite.suite import open_suite

        try:
            verdict = verdict_of(open_suite(self.path, {}), finishing_merge=False)
        except InputError as error:
            raise self.CollectError(printable_lines(redact(str(error)))) from None
        for outcome in case_outcomes(verdict):
            yield OutcomeItem.from_parent(self, name=f"case[{outcome.name}]", outcome=outcome, warnings=[])
        yield OutcomeItem.from_parent(self, name="gate", outcome=gate_outcome(verdict), warnings=warning_lines(verdict))


class OutcomeItem(pytest.Item):
    def __init__(self, *, outcome: "Outcome", warnings: list[str], **options: Any) -> None:
        super().__init__(**options)
        self._outcome, self._warnings = outcome, warnings
        if outcome.state == "known":
            self.add_marker(pytest.mark.xfail(reason=f"known failure: {outcome.summary}"))

    def runtest(self) -> None:
        for warning in self._warnings:
            self.warn(UserWarning(warning))
        if self._outcome.state != "passed":
            pytest.fail(self._outcome.details, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path / "cases" / "golden.json", 0, self.name
