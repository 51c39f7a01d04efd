"""Reads the blocks that a report shows: those of the fixtures, and seen from a base, those that git kept."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.files import decode
from ragsnap.base.git import GitError, Repository
from ragsnap.gate.diff.diff import Diff
from ragsnap.gate.diff.renames import renames_since
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.recording.blocks import BlockReader
from ragsnap.suite.recording.fixture_names import fixture_names
from ragsnap.suite.recording.fixtures import FixtureTree, parse_document
from ragsnap.suite.suite import Suite

# Fixtures for each call of git. A report that has run out of room reads no further.
_BATCH = 200


class Block(NamedTuple):
    doc: str
    text: str
    page: str


class ShownBlocks(NamedTuple):
    """A side is None where it has no fixture."""

    before: Sequence[Block] | None
    after: Sequence[Block] | None


def page_of(block: Any) -> str:
    """The page that a block names, as ragsnap, LangChain or LlamaIndex write it."""
    fields = block if isinstance(block, dict) else {}
    if isinstance(fields.get("metadata"), dict):
        fields = fields["metadata"] | fields
    page = fields.get("page_label", fields.get("page"))
    return str(page) if type(page) in (int, str) else ""


def recorded_blocks(suite: Suite, diff: Diff, case_ids: Sequence[str]) -> Iterator[ShownBlocks]:
    cases = {each.case.case_id: each.case for each in (*diff.evaluation.results, *diff.evaluation.unlabelled)}
    tree = FixtureTree(suite, list(cases.values()))
    base = _BaseFixtures(suite, diff) if diff.shown is not diff else None
    for start in range(0, len(case_ids), _BATCH):
        batch = case_ids[start : start + _BATCH]
        old = base.read(batch) if base else {}
        for case_id in batch:
            new = _blocks(tree.load(case_id).document, tree.reader, {}) if case_id in cases else None
            yield ShownBlocks(old.get(case_id), new)


def _blocks(fixture: dict[str, Any], reader: BlockReader, renamed: Mapping[str, str]) -> list[Block]:
    result = fixture["lookupResult"]
    rows = zip(*reader.read(result), reader.raw_blocks(result), strict=True)
    return [Block(renamed.get(doc, doc), text, page_of(raw)) for doc, text, raw in rows]


class _BaseFixtures:
    def __init__(self, suite: Suite, diff: Diff) -> None:
        baseline, lock = diff.shown.baseline, diff.evaluation.lock
        assert diff.since and baseline
        self._repository = repository = Repository(suite.root)
        self._reader = BlockReader(suite.with_values(baseline.gate.paths).settings.lookup)
        self._renamed = renames_since(baseline.lock, lock.documents if lock else {}).docs
        committed = baseline_at(repository, diff.since.commit, suite)
        assert committed
        kept = repository.files(diff.since.commit, committed.root / "fixtures")
        files = {file.name.rpartition("/")[2]: file for file in kept}
        ids = [*baseline.entries, *baseline.unlabelled]
        self._files = {
            case_id: found
            for case_id, name in zip(ids, fixture_names(ids), strict=True)
            # Another program may not have escaped the id.
            if (found := files.get(name) or files.get(f"{case_id}.json"))
        }

    def read(self, case_ids: Sequence[str]) -> dict[str, list[Block]]:
        """Old passages only add to a report, so a fixture that cannot be read is passed over."""
        wanted = [case_id for case_id in case_ids if case_id in self._files]
        found = {}
        with suppress(GitError):
            contents = self._repository.contents([self._files[case_id] for case_id in wanted])
            for case_id, data in zip(wanted, contents, strict=True):
                with suppress(InputError):
                    fixture = parse_document(decode(data or b"", case_id), case_id)
                    found[case_id] = _blocks(fixture, self._reader, self._renamed)
        return found
