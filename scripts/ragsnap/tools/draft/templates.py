"""Wording that many documents have, each with its own name in it, as in "To remove the X plugin"."""

import posixpath
from collections import Counter

from ragsnap.tools.draft import prose
from ragsnap.tools.draft.words import is_content, spelled_out, terms, word_terms, words

_NAME = "_"
# So many words in a row, in so many documents, were copied and not written anew.
_WORDS, _DOCUMENTS = 4, 3
_MOST_CHARACTERS = 30_000


def names_of(doc_id: str, title: str) -> set[str]:
    """The terms by which a document calls its subject."""
    file_name = posixpath.splitext(posixpath.basename(doc_id))[0]
    return terms(f"{title} {spelled_out(title)} {spelled_out(file_name)}")


class Templates:
    def __init__(self) -> None:
        self._uses: Counter[int] = Counter()

    def add(self, text: str, names: set[str]) -> None:
        found: set[int] = set()
        half = _MOST_CHARACTERS // 2
        for block in prose.blocks(text[:half] + text[half:][-half:]):
            masked = _masked(prose.plain(block), names)
            found.update(hash(masked[start : start + _WORDS]) for start in range(len(masked) - _WORDS + 1))
        self._uses.update(found)

    def hold(self, text: str, names: set[str]) -> bool:
        """Whether most of what the text says, apart from the names, is such wording."""
        masked = _masked(text, names)
        copied: set[int] = set()
        for start in range(len(masked) - _WORDS + 1):
            if self._uses[hash(masked[start : start + _WORDS])] >= _DOCUMENTS:
                copied.update(range(start, start + _WORDS))
        telling = {index for index, word in enumerate(masked) if word != _NAME and is_content(word)}
        return len(telling & copied) > 0.6 * len(telling)


def _masked(text: str, names: set[str]) -> tuple[str, ...]:
    """The words, with one mark for each run of names."""
    masked: list[str] = []
    for word in words(text.lower()):
        if not _is_name(word, names):
            masked.append(word)
        elif masked[-1:] != [_NAME]:
            masked.append(_NAME)
    return tuple(masked)


def _is_name(word: str, names: set[str]) -> bool:
    own = word_terms(word)
    return bool(own) and own <= names
