"""The text of pages, as far as recorded passages have it: those of the fixtures, and those that git kept."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from ragsnap.base.errors import InputError
from ragsnap.base.files import decode
from ragsnap.base.git import Repository, find_repository
from ragsnap.base.text import normalize
from ragsnap.gate.run import Run
from ragsnap.suite.recording.blocks import BlockReader, Blocks
from ragsnap.suite.recording.fixtures import parse_document
from ragsnap.suite.suite import Suite

PassagesByPage = dict[str, list[str]]
# How many of the commits that changed the baseline are looked at.
_BASELINES = 3


class Recorded:
    def __init__(self, suite: Suite, run: Run) -> None:
        self._suite = suite
        self.now = _by_page(result.blocks for result in run.results.values())

    def earlier(self, doc: str, keywords: Sequence[str]) -> list[str]:
        """A page's passages when it last had one of the keywords, or else the latest. Empty where git has none."""
        states = [state[doc] for state in self._history if doc in state]
        with_keyword = [passages for passages in states if any(has(passages, keyword) for keyword in keywords)]
        return next(iter(with_keyword or states), [])

    @cached_property
    def _history(self) -> list[PassagesByPage]:
        # Old text only adds to what is shown and proposed, so what git cannot give is done without.
        with suppress(InputError):
            if repository := find_repository(self._suite.root):
                commits = repository.history(self._suite.baseline, _BASELINES)
                return [_by_page(self._blocks_at(repository, commit.id)) for commit in commits]
        return []

    def _blocks_at(self, repository: Repository, commit: str) -> Iterator[Blocks]:
        reader = BlockReader(self._suite.settings.lookup)
        files = [file for file in repository.files(commit, self._suite.fixtures) if file.name.endswith(".json")]
        for file, data in zip(files, repository.contents(files), strict=True):
            with suppress(InputError):
                yield reader.read(parse_document(decode(data or b"", file.name), file.name)["lookupResult"])


def has(passages: Iterable[str], keyword: str) -> bool:
    return any(normalize(keyword) in normalize(passage) for passage in passages)


def _by_page(results: Iterable[Blocks]) -> PassagesByPage:
    passages: PassagesByPage = {}
    for doc, text in dict.fromkeys(block for blocks in results for block in zip(*blocks, strict=True)):
        passages.setdefault(doc, []).append(text)
    return passages
