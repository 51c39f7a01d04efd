"""Text that has been edited, and still knows where each of its characters came from."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Replacement(NamedTuple):
    start: int
    end: int
    replacement: str = ""


class EditedText:
    """Of two edits that overlap, the one that starts first is made, or else the longer."""

    def __init__(self, source: "str | EditedText", edits: Iterable[Replacement]) -> None:
        self._earlier = None if isinstance(source, str) else source
        original = source if isinstance(source, str) else source.text
        # The text is a row of stretches, each of them copied from a span of the source or standing for one.
        self._starts: list[int] = []
        self._sources: list[Replacement] = []
        stretches, copied, length = [], 0, 0
        ordered = sorted(edits, key=lambda edit: (edit.start, -edit.end))
        for edit in [*ordered, Replacement(len(original), len(original))]:
            if edit.start < copied:
                continue
            for origin, text in (
                (Replacement(copied, edit.start), original[copied : edit.start]),
                (edit, edit.replacement),
            ):
                if text:
                    self._starts.append(length)
                    self._sources.append(origin)
                    stretches.append(text)
                    length += len(text)
            copied = edit.end
        self.text: str = "".join(stretches)

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]`, which is not empty, stood before any edit."""
        first, last = self._source_of(start)[0], self._source_of(end - 1)[1]
        return self._earlier.origin(first, last) if self._earlier else (first, last)

    def _source_of(self, position: int) -> tuple[int, int]:
        """A character of a replacement stands for all that was replaced."""
        stretch = bisect_right(self._starts, position) - 1
        start, end, replacement = self._sources[stretch]
        copied = start + position - self._starts[stretch]
        return (start, end) if replacement else (copied, copied + 1)
