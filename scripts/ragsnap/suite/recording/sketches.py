"""A sketch of each page: enough to tell later where its text went, with no document at hand."""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ragsnap.base.errors import InputError
from ragsnap.base.hints import command
from ragsnap.base.text import normalize, printable
from ragsnap.suite.cases.golden import EXTRACTED, Case

# Document id -> its Sketch as JSON. A command looks at few of them, so each is read only when asked for.
Sketches = Mapping[str, Any]

# A letter of a script without spaces counts as a word.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"  # It is slow to compile, and most commands do not use it.
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n|\n(?=\s*(?:[-*+] |\d+\. |[#|>]|```))")
# A text that moves has its links changed.
_LINK_TARGET = re.compile(r"(?<=\])\([^()\n]*\)")
_RUN, _SHORTEST_SENTENCE = 5, 3


class Section(NamedTuple):
    heading: str
    words: int
    # One digest for each sentence.
    runs: Sequence[str]


class Sketch(NamedTuple):
    # Of the text that it was made from.
    digest: str
    sections: Sequence[Section]
    # Empty for a page with no scope of its own.
    scope: str
    # Whether the page has each of the words that a case expects of it.
    has: Mapping[str, bool]

    @property
    def words(self) -> int:
        return sum(section.words for section in self.sections)

    @property
    def runs(self) -> set[str]:
        return {run for section in self.sections for run in section.runs}


def section_of(heading: str, text: str) -> Section:
    sentences = [re.findall(_WORD, sentence.lower()) for sentence in SENTENCE_END.split(_LINK_TARGET.sub("", text))]
    runs = [_run_of(words) for words in sentences if len(words) >= _SHORTEST_SENTENCE]
    return Section(heading, sum(map(len, sentences)), list(dict.fromkeys(runs)))


def _run_of(words: list[str]) -> str:
    """The five words around a sentence's most telling one, so that a rewording of the rest keeps the digest."""
    with_digits = [word for word in words if not word.isalpha()]
    at = words.index(max(with_digits or words, key=len))
    start = max(0, min(at - _RUN // 2, len(words) - _RUN))
    run = " ".join(words[start : start + _RUN])
    return f"{zlib.crc32(run.encode(errors='replace')) & 0xFFFFFF:06x}"


def query_words(case: Case) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w{4,}", normalize(case.query))))


def expected_words(case: Case) -> list[str]:
    """An extracted draft repeats words of its page in its query too."""
    if case.origin == EXTRACTED:
        return [*case.keywords, *query_words(case)]
    return list(case.keywords)


def sketch_json(sketch: Sketch) -> dict[str, Any]:
    sections = [[heading, words, " ".join(runs)] for heading, words, runs in sketch.sections]
    optional = {"scope": sketch.scope, "has": sketch.has}
    return {"digest": sketch.digest, "sections": sections} | {key: value for key, value in optional.items() if value}


def sketch_of(sketches: Sketches, doc: str) -> Sketch | None:
    if doc not in sketches:
        return None
    stored = sketches[doc]
    try:
        sections = [Section(str(heading), int(words), runs.split()) for heading, words, runs in stored["sections"]]
        return Sketch(stored["digest"], sections, stored.get("scope", ""), dict(stored.get("has", {})))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"The sketch of {printable(doc)} in the lock or the baseline is damaged. Restore the file from version "
            f"control, or run `{command('snapshot', '--rewrite')}`."
        ) from None
