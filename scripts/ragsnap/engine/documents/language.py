"""Tells the language of a corpus from a sample, and notices a model that cannot read it."""

from collections import Counter
from typing import NamedTuple

import regex

from ragsnap.engine.documents.function_words import FUNCTION_WORDS
from ragsnap.engine.documents.terms import Analyzer
from ragsnap.engine.models.protocol import Model

# Common words that are not also words of a neighbouring language.
_ONLY_ENGLISH = {"and", "are", "but", "for", "into", "it", "not", "that", "the", "their", "they", "this", "to", "with"}
# About their share of the words of English prose.
_SHARE_IN_ENGLISH = 0.12
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}][[\p{L}\p{M}]--\p{Latin}]*", regex.V1)
_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
# Of BERT, cased BERT, MPNet and RoBERTa, which learnt from English alone.
_ENGLISH_VOCABULARY_SIZES = (30522, 28996, 30527, 50265)


class Language(NamedTuple):
    """What a sample shows."""

    # "chinese", "japanese", a language of FUNCTION_WORDS, or "" for any other.
    name: str
    # The share of its words that only English has.
    english: float
    # The share of its text that is in other scripts than Latin.
    not_latin: float
    # The share of its words that have only the letters a to z.
    unaccented: float


def language_of(text: str) -> Language:
    words = Counter(_WORD.findall(text.casefold()))
    letters = sum(len(word) * count for word, count in words.items())
    english = sum(words[word] for word in _ONLY_ENGLISH) / (words.total() or 1)
    # One such sign says about as much as three letters.
    extra = 2 * len(_SYLLABIC.findall(text))
    not_latin = (sum(map(len, _NOT_LATIN.findall(text))) + extra) / (letters + extra or 1)
    han = len(_HAN.findall(text))
    # Chinese needs its own way to find words, and English loses nothing by it. So a small share decides.
    if han > 0.02 * letters:
        name = "japanese" if len(_KANA.findall(text)) > han / 4 else "chinese"
    else:
        name = _by_function_words(words)
    unaccented = sum(count for word, count in words.items() if word.isascii()) / (words.total() or 1)
    return Language(name, english, not_latin, unaccented)


def _by_function_words(words: Counter[str]) -> str:
    # Single letters are also names in code and formulas.
    found = {
        language: [words[word] for word in listed if word in words and len(word.encode()) > 1]
        for language, listed in FUNCTION_WORDS.items()
    }
    best = max(found, key=lambda language: sum(found[language]))
    return best if len(found[best]) >= 3 and sum(found[best]) > 0.03 * words.total() else ""


def choose_analyzer(setting: str, stemming: bool, language: Language) -> Analyzer:
    if setting != "auto":
        return Analyzer(setting, stemming)
    if language.name == "chinese":
        return Analyzer("chinese", stemming)
    if stemming and language.name in FUNCTION_WORDS:
        return Analyzer(language.name, stemming)
    # A catalogue or a list of commands has no function words at all, and English stems serve it best.
    is_english = language.english > 0.03 or (stemming and not language.name and language.unaccented > 0.98)
    return Analyzer("english" if is_english else "standard", stemming)


def unreadable_share(model: Model, text: str, language: Language) -> float:
    """Roughly how much of the text the model cannot read. 0 where it has no tokenizer to ask."""
    english_only = model.tokenizer.vocabulary_size in _ENGLISH_VOCABULARY_SIZES
    if language.not_latin > 0.1:
        pieces = model.tokenizer.pieces(" ".join(_NOT_LATIN.findall(text))[:20_000])
        unknown = sum(piece.lower() in ("[unk]", "<unk>") for piece in pieces)
        return language.not_latin if english_only or unknown > 0.1 * len(pieces) else 0.0
    if english_only and (language.name not in ("", "english") or language.english < 0.01):
        # Codes and commands have no English function words either, so broken-up words must agree.
        words = _WORD.findall(text)[:5000]
        if len(words) > 50 and len(model.tokenizer.pieces(" ".join(words))) > 1.5 * len(words):
            return max(0.0, 1 - language.english / _SHARE_IN_ENGLISH)
    return 0.0
