"""Finds the words that took a lost keyword's place."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ragsnap.base.text import normalize
from ragsnap.engine.documents.function_words import FUNCTION_WORDS
from ragsnap.gate.score.checks import near_match
from ragsnap.suite.recording.sketches import SENTENCE_END

# A letter of a script without spaces counts as a word.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
# As a keyword would have it: an option, a path or a version is one word.
_WHOLE_WORD = re.compile(rf"[{_UNSPACED}]|-{{0,2}}[^\W{_UNSPACED}]+(?:[-./'’][^\W{_UNSPACED}]+)*")
_HEADING = re.compile("(?m)^#{1,6} .*")
# No keyword reaches across these, since a source may drop them from its passages.
_MARKUP = re.compile(r"\]\([^()]*\)|\]\[[^\[\]]*\]|</?[A-Za-z][^<>]*>|[\[\]|]")
_STEM_LENGTH = 5
# How alike a sentence must be to the old one. Less will do in its place, or with most words of the keyword.
_ALIKE, _SOMEWHAT_ALIKE, _MOST_WORDS = 0.5, 0.25, 0.6
_MOST_ADDED_WORDS = 4


class Rewording(NamedTuple):
    keyword: str
    sentence: str


def stems(text: str) -> set[str]:
    """The starts of the words that carry meaning."""
    return {word[:_STEM_LENGTH] for word in _WORD.findall(normalize(text)) if word not in FUNCTION_WORDS["english"]}


def reworded(keyword: str, old_text: str, new_text: str) -> Rewording | None:
    """What `new_text` says in the keyword's place. `old_text` is empty where it is not known."""
    old, new = _sentences(old_text), _sentences(new_text)
    places = [at for at, sentence in enumerate(old) if normalize(keyword) in normalize(sentence)]
    # A sentence that stood beside the keyword's own is not what that became.
    beside = set(old) if places else set()
    for sentence in new:
        if sentence not in beside and (spelled := near_match(keyword, sentence)) and not _MARKUP.search(spelled):
            return Rewording(spelled, sentence)
    pairs = [(old[at], _successor(keyword, at, old, new)) for at in places] or [(keyword, _closest(keyword, old, new))]
    whole, most = normalize(new_text), max(1, normalize(old_text).count(normalize(keyword)))
    for before, after in pairs:
        for words in _runs_in_place(keyword, before, after):
            # Words that stand elsewhere too would pass without this sentence.
            if 0 < whole.count(normalize(words)) <= most:
                return Rewording(_closed(words, after), after)
    return None


def _sentences(text: str) -> list[str]:
    parts = SENTENCE_END.split(_HEADING.sub(r"\g<0>\n\n", text))
    return [sentence for part in parts if (sentence := " ".join(part.split()))]


def _successor(keyword: str, at: int, old: Sequence[str], new: Sequence[str]) -> str:
    """The sentence that `old[at]` became. One that was there before is no rewording of it."""
    in_place = range(0)
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        # Where much was replaced at once, the place says nothing.
        if old_start <= at < old_end and max(old_end - old_start, new_end - new_start) <= 3:
            in_place = range(new_start, new_end)
    known, wanted = set(old), stems(old[at])
    margins = {}
    for place, sentence in enumerate(new):
        if sentence not in known:
            own = stems(sentence)
            is_likely = place in in_place or _share(stems(keyword), own) >= _MOST_WORDS
            margins[sentence] = _likeness(wanted, own) - (_SOMEWHAT_ALIKE if is_likely else _ALIKE)
    kept = set(new)
    others = [stems(sentence) for sentence in old if sentence not in kept and sentence != old[at]]
    for sentence in sorted(margins, key=lambda each: -margins[each]):
        own = stems(sentence)
        if margins[sentence] < 0:
            break
        # It may be the rewording of another sentence, unless it has taken in both.
        is_anothers = any(_likeness(other, own) > _likeness(wanted, own) for other in others)
        if not is_anothers or _share(wanted, own) > _MOST_WORDS:
            return sentence
    return ""


def _closest(keyword: str, old: Iterable[str], new: Sequence[str]) -> str:
    wanted, known = stems(keyword), set(old)
    shares = {sentence: _share(wanted, stems(sentence)) for sentence in new if sentence not in known}
    close = [sentence for sentence, share in shares.items() if share >= _MOST_WORDS]
    return close[0] if len(close) == 1 else ""


def _likeness(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _share(wanted: set[str], held: set[str]) -> float:
    return len(wanted & held) / (len(wanted) or 1)


def _runs_in_place(keyword: str, before: str, after: str) -> list[str]:
    """The runs of words in `after` that could stand for the keyword in `before`, the best first."""
    start = normalize(before).find(normalize(keyword))
    old_words = list(_WHOLE_WORD.finditer(_without_markup(normalize(before))))
    end = start + len(normalize(keyword))
    own = [at for at, word in enumerate(old_words) if word.end() > start and word.start() < end]
    new_words = list(_WHOLE_WORD.finditer(_without_markup(after)))
    if not own or not new_words:
        return []
    old, new = [word[0] for word in old_words], [normalize(word[0]) for word in new_words]
    aligned = _aligned(range(own[0], own[-1] + 1), old, new)
    # Words that the old sentence had elsewhere say something else.
    worth = [0.5 if at in aligned and word not in old else -0.25 for at, word in enumerate(new)]
    wanted = stems(keyword)
    for at, word in enumerate(new):
        if (own_stems := stems(word)) and own_stems <= wanted:
            worth[at] = 1.0 if at in aligned or new.count(word) == 1 else 0.25
    ranked = []
    for first in range(len(new)):
        for last in range(first, min(len(new), first + len(own) + _MOST_ADDED_WORDS)):
            words = after[new_words[first].start() : new_words[last].end()]
            if _MARKUP.search(after, new_words[first].start(), new_words[last].end()):
                break
            size = last + 1 - first
            has_ends = stems(new[first]) and stems(new[last])
            if has_ends and size >= min(2, len(own)) and max(worth[first : last + 1]) > 0:
                # Among runs of equal worth, the one that is as long as the keyword was.
                ranked.append((sum(worth[first : last + 1]) - 0.3 * abs(size - len(own)), -first, words))
    return [words for _, _, words in sorted(ranked, reverse=True)]


def _closed(words: str, sentence: str) -> str:
    """With the mark that opens or closes a quotation, where the words have only the other."""
    for mark in '`"':
        if words.count(mark) % 2:
            words = next((each for each in (words + mark, mark + words) if each in sentence), words)
    return words


def _without_markup(sentence: str) -> str:
    """Every other character keeps its place."""
    return _MARKUP.sub(lambda found: " " * len(found[0]), sentence)


def _aligned(places: range, old: Sequence[str], new: Sequence[str]) -> set[int]:
    """The places in `new` that stand where these do in `old`."""
    found: set[int] = set()
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        if kind == "equal":
            found.update(at - old_start + new_start for at in range(old_start, old_end) if at in places)
        elif old_start < places.stop and old_end > places.start:
            found.update(range(new_start, new_end))
    return found
