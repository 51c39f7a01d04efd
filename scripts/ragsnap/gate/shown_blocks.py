"""Reads the blocks that a report shows: those of the fixtures, and seen from a base, those of the merge base."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ragsnap.base import limits
from ragsnap.base.errors import InputError
from ragsnap.base.files import decode, read_bytes
from ragsnap.base.git import GitError, Repository
from ragsnap.gate.verdict import Verdict
from ragsnap.suite.baseline.history import baseline_at
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.fixture_names import fixture_names
from ragsnap.suite.recording.fixtures import FixtureTree, files_in, parse_document
from ragsnap.suite.suite import Suite

# Fixtures for each call of git. A report that has run out of room reads no further.
_BATCH = 200
_WORST = 3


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


def recorded_blocks(
    suite: Suite, verdict: Verdict, case_ids: Sequence[str], base_suite: Suite | None = None
) -> Iterator[ShownBlocks]:
    """`base_suite` is a scratch copy in which the merge base was recorded. Without one, git has its fixtures."""
    results = verdict.run.results
    tree = FixtureTree(suite, [result.case for result in results.values()])
    earlier = _base_fixtures(suite, verdict, base_suite) if case_ids else None
    for start in range(0, len(case_ids), _BATCH):
        batch = case_ids[start : start + _BATCH]
        old = earlier.read(batch) if earlier else {}
        for case_id in batch:
            new = _blocks(tree.load(case_id).document, tree.reader, {}) if case_id in results else None
            yield ShownBlocks(old.get(case_id), new)


def worst_before(suite: Suite, verdict: Verdict, base_suite: Suite | None = None) -> dict[str, Blocks]:
    """What the worst cases got at the merge base."""
    case_ids = list(verdict.due)[:_WORST]
    earlier = _base_fixtures(suite, verdict, base_suite) if case_ids else None
    return {
        case_id: Blocks([block.doc for block in before], [block.text for block in before])
        for case_id, before in (earlier.read(case_ids) if earlier else {}).items()
        if before
    }


def _base_fixtures(suite: Suite, verdict: Verdict, base_suite: Suite | None) -> "_BaseFixtures | None":
    base = verdict.reference.base
    return _BaseFixtures(suite, verdict, base.commit, base_suite) if base and base.has_baseline else None


def _blocks(fixture: dict[str, Any], reader: BlockReader, renamed: Mapping[str, str]) -> list[Block]:
    result = fixture["lookupResult"]
    rows = zip(*reader.read(result), reader.raw_blocks(result), strict=True)
    return [Block(renamed.get(doc, doc), text, page_of(raw)) for doc, text, raw in rows]


class _BaseFixtures:
    def __init__(self, suite: Suite, verdict: Verdict, commit: str, base_suite: Suite | None) -> None:
        baseline, self._renamed = verdict.reference.baseline, verdict.reference.renames.docs
        self._reader = BlockReader(suite.with_values(baseline.gate.paths).settings.lookup)
        self._repository, self._base_suite = Repository(suite.root), base_suite
        committed = None if base_suite else baseline_at(self._repository, commit, suite)
        kept = self._repository.files(commit, committed.root / "fixtures") if committed else ()
        self._in_git = {Path(file.name).name: file for file in kept}
        present = files_in(base_suite.fixtures) if base_suite else self._in_git
        ids = list(baseline.entries)
        # Another program may not have escaped the id.
        spellings = zip(ids, fixture_names(ids), (f"{case_id}.json" for case_id in ids), strict=True)
        self._names = {case_id: name for case_id, *names in spellings for name in reversed(names) if name in present}

    def read(self, case_ids: Sequence[str]) -> dict[str, list[Block]]:
        """Old passages only add to a report, so a fixture that cannot be read is passed over."""
        wanted = [case_id for case_id in case_ids if case_id in self._names]
        found = {}
        with suppress(GitError):
            for case_id, data in zip(wanted, self._contents([self._names[each] for each in wanted]), strict=True):
                with suppress(InputError):
                    fixture = parse_document(decode(data or b"", case_id), case_id)
                    found[case_id] = _blocks(fixture, self._reader, self._renamed)
        return found

    def _contents(self, names: Sequence[str]) -> Iterator[bytes | None]:
        if suite := self._base_suite:
            return (read_bytes(suite.fixtures / name, limits.FIXTURE_BYTES) for name in names)
        return self._repository.contents([self._in_git[name] for name in names])
