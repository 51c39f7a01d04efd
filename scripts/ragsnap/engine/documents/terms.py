"""Turns text into the terms that BM25 counts."""

import logging
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import regex
import Stemmer

from ragsnap.engine.documents.function_words import FUNCTION_WORDS

# Raise it with any change that gives other terms, so that collections are seeded again and `diff` can say why.
TERMS_REVISION = 3
_MOST_REMEMBERED = 500_000

_ASCII_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum() and chr(code) not in "_'")
_PUNCTUATION_TO_SPACE = bytes.maketrans(_ASCII_PUNCTUATION, b" " * len(_ASCII_PUNCTUATION))
# Soft hyphens, joiners and variation selectors stand inside a word. A zero-width space stands between two.
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}--\u200b]", regex.V1)
_HAN_AND_KANA = r"[[\p{Han}\p{Hiragana}\p{Katakana}ー]&&[\p{L}\p{N}]]"
_UNSPACED = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
_RUN = regex.compile(
    rf"(?P<han_and_kana>(?:{_HAN_AND_KANA}\p{{M}}*)+)|(?P<unspaced>(?:{_UNSPACED}\p{{M}}*)+)|(?P<hangul>\p{{Hangul}}+)"
    rf"|(?P<word>(?:[[\p{{L}}\p{{N}}_]--{_HAN_AND_KANA}--{_UNSPACED}--\p{{Hangul}}]\p{{M}}*)+)",
    regex.V1,
)
_LETTER = regex.compile(r"\P{M}\p{M}*")
_HAN = regex.compile(r"\p{Han}")
# Between the parts of getUser, HTTPServer and utf8Text, but not within IDs or H3K27.
_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\d])(?=\p{Lu}\p{Ll}{2})")
# These stand for function words. Split at the apostrophe, "won't" would give the rare words "won" and "t".
_CONTRACTION = regex.compile(r"(?i)\b[a-z]{2,6}n['’]t\b|(?<=\w)['’](?:s|d|m|re|ve|ll)\b")


class Analyzer(NamedTuple):
    # "standard", "chinese", or a language of FUNCTION_WORDS.
    name: str
    stemming: bool

    @property
    def language(self) -> str | None:
        """Of the words that stand between spaces. In Chinese text those are English."""
        return {"standard": None, "chinese": "english"}.get(self.name, self.name)


class _Remembered(dict[bytes, str]):
    """It is asked for every word of a corpus, where lru_cache is over twice as slow."""

    def __init__(self, analyse: Callable[[bytes], str]) -> None:
        self._analyse = analyse

    def __missing__(self, piece: bytes) -> str:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[piece] = terms = self._analyse(piece)
        return terms


class Terms:
    """Prepares passages and queries alike."""

    def __init__(self, analyzer: Analyzer) -> None:
        language = analyzer.language
        self._is_chinese = analyzer.name == "chinese"
        self._is_english, self._is_turkish = language == "english", language == "turkish"
        self._stop_words = FUNCTION_WORDS[language] if language else frozenset()
        self._stemmer = Stemmer.Stemmer(language, 0) if language and analyzer.stemming else None
        # Most of a corpus is the same few words, so text is cut up cheaply and each piece is analysed once.
        self._of_piece = _Remembered(self._analysed).__getitem__

    def of(self, text: str) -> str:
        """The terms, with spaces between them."""
        pieces = text.encode(errors="replace").translate(_PUNCTUATION_TO_SPACE).split()
        return " ".join(filter(None, map(self._of_piece, pieces)))

    def _analysed(self, piece: bytes) -> str:
        text = piece.decode()
        is_plain_word = piece.isalnum() and (piece[1:].islower() or piece.isdigit())
        return " ".join(self._stems([text]) if is_plain_word else self._of_any_script(text))

    def _of_any_script(self, text: str) -> Iterator[str]:
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
        for match in _RUN.finditer(_CONTRACTION.sub(" ", text) if self._is_english else text):
            run, script = match[0], match.lastgroup
            if script == "word":
                yield from self._stems(_whole_and_parts(run))
            elif script == "hangul":
                # Particles follow the stem with no space, and a stem may be one syllable.
                yield from (run[0], *_overlapping(run, 2))
            elif script == "unspaced":
                yield from _overlapping(run, 2) + _overlapping(run, 3) or [run]
            elif self._is_chinese:
                yield from chinese_tokenizer().cut_for_search(run)
            else:
                yield from _HAN.findall(run) + _overlapping(run, 2) or [run]

    def _stems(self, words: list[str]) -> Iterator[str]:
        for word in words:
            folded = (word.replace("I", "ı") if self._is_turkish else word).replace("İ", "i").casefold()
            if folded not in self._stop_words:
                yield (self._stemmer and self._stemmer.stemWord(folded)) or folded


def _whole_and_parts(word: str) -> list[str]:
    """max_retries and maxRetries both give maxretries, max and retries."""
    pieces = [piece for piece in word.split("_") if piece]
    parts: list[str] = []
    for piece in pieces:
        humps = _HUMP.split(piece)
        # The m of mRNA is no word.
        parts += humps if len(humps) == 1 else [hump for hump in humps if len(hump) > 1]
    whole = "".join(pieces)
    return parts if parts == [whole] or not whole else [whole, *parts]


def _overlapping(run: str, length: int) -> list[str]:
    """Every stretch of so many letters. Where words have no spaces, a query shares these with a passage that has it."""
    letters = _LETTER.findall(run)
    return ["".join(letters[start : start + length]) for start in range(len(letters) - length + 1)]


@cache
def chinese_tokenizer() -> Any:
    import jieba  # Its dictionary takes a second to load.

    jieba.setLogLevel(logging.ERROR)
    return jieba
