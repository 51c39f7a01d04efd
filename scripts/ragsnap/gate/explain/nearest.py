"""Guesses the id that a renamed document has now, at a cost that does not grow with the corpus."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

_LEAST_LIKENESS = 0.6
# A corpus this small is compared whole. Of a larger one, only a shortlist is.
_FEW_IDS, _SHORTLIST = 50, 10
# How many entries of the index of letter triples one guess may read.
_MOST_ENTRIES = 2000


class Nearest:
    """Build it once for a corpus, and ask it for each missing id."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = sorted(set(ids))
        self._known = set(self._ids)

    def find(self, name: str, favoured: Sequence[str] = ()) -> str | None:
        """Those in `favoured`, such as a case's first hits, need less likeness if they share a word with it."""
        # Numbers that look alike, such as 4012 and 4013, have nothing to do with each other.
        if name.isdigit():
            return self._by_number.get(name.lstrip("0"))
        favoured = [doc for doc in favoured if doc in self._known]
        namesake = self._namesake(name, favoured)
        if namesake and posixpath.dirname(name) not in self._folders:
            return namesake  # Its whole folder has moved.
        return _most_alike(name, {*favoured, *self._shortlist(name), *([namesake] if namesake else [])}, favoured)

    def _namesake(self, name: str, favoured: Sequence[str]) -> str | None:
        """Of the ids with the same file name, one that shares most of the folders before it."""
        for ending in _endings(name):
            if ending in self._by_ending:
                return next((doc for doc in favoured if ending in _endings(doc)), self._by_ending[ending])
        return None

    def _shortlist(self, name: str) -> Sequence[str]:
        """The ids that share most of the name's rarer letter triples."""
        if len(self._ids) <= _FEW_IDS:
            return self._ids
        shared, room = Counter[str](), _MOST_ENTRIES
        for holders in sorted((self._by_triple.get(triple, ()) for triple in _triples(name)), key=len):
            shared.update(holders[:room])
            room -= len(holders)
            if room <= 0:
                break
        return [doc for doc, _ in shared.most_common(_SHORTLIST)]

    @cached_property
    def _by_number(self) -> dict[str, str]:
        return {doc.lstrip("0"): doc for doc in reversed(self._ids)}

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(doc) for doc in self._ids}

    @cached_property
    def _by_ending(self) -> dict[str, str]:
        return {ending: doc for doc in reversed(self._ids) for ending in _endings(doc)}

    @cached_property
    def _by_triple(self) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for doc in self._ids:
            for triple in _triples(doc):
                holders.setdefault(triple, []).append(doc)
        return holders


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0].casefold()


def _words(path: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", _stem(path)))


def _endings(path: str) -> list[str]:
    """Of `a/b/c.md`: a/b/c, b/c and c."""
    steps = [*path.casefold().split("/")[:-1], _stem(path)]
    return ["/".join(steps[start:]) for start in range(len(steps))]


def _triples(path: str) -> list[str]:
    padded = f" {_stem(path)} "
    return list(dict.fromkeys(padded[at : at + 3] for at in range(len(padded) - 2)))


def _most_alike(name: str, candidates: Iterable[str], favoured: Sequence[str]) -> str | None:
    import difflib

    matcher = difflib.SequenceMatcher(b=_stem(name), autojunk=False)
    best, best_score, words = None, _LEAST_LIKENESS, _words(name)
    for candidate in sorted(candidates):
        matcher.set_seq1(_stem(candidate))
        bonus = 0.3 / (1 + favoured.index(candidate)) if candidate in favoured else 0.0
        bonus += 0.05 * (posixpath.dirname(candidate) == posixpath.dirname(name))
        # Names with no word in common must be alike on their own: being near the top makes no document a renamed one.
        least = best_score - bonus if words & _words(candidate) else max(best_score - bonus, _LEAST_LIKENESS)
        if matcher.quick_ratio() > least and matcher.ratio() > least:
            best, best_score = candidate, matcher.ratio() + bonus
    return best
