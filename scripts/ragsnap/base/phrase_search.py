"""Finds which of many phrases stand in a text, at a cost that does not grow with their number."""

from collections.abc import Iterable

# Up to about this many, Python's own search for each phrase is faster than one pass for all.
_FEW = 200


class PhraseSearch:
    def __init__(self, phrases: Iterable[str]) -> None:
        self.missing = set(filter(None, phrases))
        # A phrase's first 2^n characters -> the lengths of the phrases that are too short for the next such start.
        self._starts: dict[str, set[int]] = {}
        self._shortest = 1 << min(map(len, self.missing), default=1).bit_length() - 1
        for phrase in self.missing if len(self.missing) > _FEW else ():
            size = self._shortest
            while size * 2 <= len(phrase):
                self._starts.setdefault(phrase[:size], set())
                size *= 2
            self._starts.setdefault(phrase[:size], set()).add(len(phrase))

    def take_from(self, text: str) -> dict[str, int]:
        """Like `find_in`, and they are then no longer missing."""
        found = self.find_in(text)
        self.missing.difference_update(found)
        return found

    def find_in(self, text: str) -> dict[str, int]:
        """The missing phrases that `text` has, each with where it first starts."""
        if len(self.missing) <= _FEW:
            return {phrase: at for phrase in self.missing if (at := text.find(phrase)) >= 0}
        found: dict[str, int] = {}
        starts, shortest = self._starts, self._shortest
        for at in (at for at in range(len(text)) if text[at : at + shortest] in starts):
            size = shortest
            while at + size <= len(text) and (lengths := starts.get(text[at : at + size])) is not None:
                for length in lengths:
                    if (phrase := text[at : at + length]) in self.missing:
                        found.setdefault(phrase, at)
                size *= 2
        return found
