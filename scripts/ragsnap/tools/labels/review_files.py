"""The files that a review writes. Each write leaves a suite that the next review can read, wherever it is killed."""

from pathlib import Path

from ragsnap.base import jsonio, limits
from ragsnap.base.atomic import exclusive, write_text
from ragsnap.base.errors import InputError
from ragsnap.base.files import read_text
from ragsnap.suite.baseline.stored import write_baseline
from ragsnap.suite.cases.accept_files import accept_files
from ragsnap.suite.cases.editing import editing
from ragsnap.suite.recording.fixture_writer import Texts, drop_fixtures, restore_fixtures
from ragsnap.suite.suite import Suite


def read_files(suite: Suite) -> Texts:
    paths = [suite.golden, suite.lock, suite.baseline, _summary(suite), *accept_files(suite).paths]
    return {path: read_text(path, limits.TABLE_BYTES) for path in paths if path.exists()}


def drop_case(suite: Suite, case_id: str) -> Texts:
    """Returns the fixtures as they were."""
    with editing(suite.golden) as golden:
        if len(golden.entries) == 1:
            raise InputError("This is the only case, and a golden set needs one.")
        write_text(_marker(suite), jsonio.inline(case_id))
        del golden.entries[case_id]
        golden.save()
    return finish_dropping(suite)


def finish_dropping(suite: Suite) -> Texts:
    """The marker names a case whose fixture must go if the golden set no longer has it."""
    if not _marker(suite).exists():
        return {}
    case_id = str(jsonio.parse(read_text(_marker(suite), limits.TABLE_BYTES), _marker(suite)))
    with editing(suite.golden) as golden:
        cases = list(golden.cases.values())
        before = {case_id: cases[0]._replace(case_id=case_id)} | golden.cases
        fixtures = drop_fixtures(suite, list(before.values()), cases)
    _marker(suite).unlink()
    return fixtures


def restore(suite: Suite, case_id: str, files: Texts, fixtures: Texts) -> None:
    """Takes back the answer for a case."""
    now = read_files(suite)
    changed = {path for path in (*files, *now) if files.get(path) != now.get(path)}
    for path in (path for path in changed if path.parent == suite.accept_folder):
        if path in files:
            write_text(path, files[path] or "")
        else:
            path.unlink()
    if suite.baseline in changed:
        with exclusive(suite.reports):
            write_baseline(suite, files[suite.baseline] or "", files.get(_summary(suite)) or "", accepts_all=False)
    if suite.golden in changed:
        write_text(_marker(suite), jsonio.inline(case_id))
        with exclusive(suite.golden.parent):
            restore_fixtures(suite, fixtures)
            write_text(suite.golden, files[suite.golden] or "")
        _marker(suite).unlink()


def _summary(suite: Suite) -> Path:
    return suite.baseline.with_suffix(".md")


def _marker(suite: Suite) -> Path:
    return suite.reports / "review.incomplete"
