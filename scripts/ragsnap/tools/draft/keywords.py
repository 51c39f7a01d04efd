"""The facts in a passage that can be a keyword: options, values and names, which outlive a rewording."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import regex

from ragsnap.tools.draft import prose
from ragsnap.tools.draft.prose import is_content, terms, word_spans

# How likely each kind of fact is to stand unchanged when its sentence is written anew.
_IN_CODE_FONT = 1.0
_IDENTIFIER = 0.9
_VALUE = 0.8
_NAME = 0.7
_TERM = 0.5
_WORD = 0.3

_CODE_SPAN = re.compile(r"(?<!`)`{1,2}([^`]+)`{1,2}(?!`)")
# Up to four words with no placeholder, quote or operator, which another reader of the file might spell otherwise.
_PLAIN_CODE = re.compile(r"[\w./~@:=-]+(?: [\w./@:=-]+){0,3}")
_IDENTIFIERS = re.compile(
    r"(?<![\w./$<{%-])(?:--[a-z][\w-]+|[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+|"
    r"[A-Za-z][a-z]+(?:[A-Z][a-z0-9]+)+|[A-Za-z]{2,}\d+[a-z]+)(?![\w-])"
)
_SETTING = re.compile(r"""(?m)^[ \t-]*["']?([A-Za-z]+(?:[-_.][A-Za-z]+)+)["']? ?[:=]""")
_VALUES = re.compile(
    r"(?i)(?<![\w.,-])(?:\d+(?:[.,]\d+)?|two|three|four|five|six|seven|eight|nine|ten|twelve|thirty)"
    r"(?:%|[ -]?(?:(?:milli)?second|minute|hour|day|week|month|year|byte|character|euro|dollar|[kmgt]i?b)s?\b)"
)
_NAMES = regex.compile(
    r"(?<=[\p{L},] \(?)(?<!\p{Lu}\w+ )\p{Lu}[\p{L}\d]+(?: (?:of )?\p{Lu}[\p{L}\d]+){0,3}(?![\w'’-]|\.\w)"
)
# Versions, dates and hashes change with each release, and made-up names with each rewrite of an example.
_UNSTEADY = re.compile(
    r"(?i)\d\.[\dx]|[a-z]\d{3}$|\b20\d\d\b|[0-9a-f]{12}|\.\.\.|"
    r"(?<![a-z])(?:foo|bar|baz|my|your|example|hello|xxx+|todo|true|false|none|null)(?![a-z])"
)
_ADDRESS = re.compile(r"https?://\S+|\{\{.*?\}\}|<[^<>\n]*>|(?<=\])\([^()\s]*\)")
_BEFORE_A_NOUN = re.compile(
    r"(?i)\b(?:the|an?|its|their|your|each|any|many|no|some|of|for|with|from|in|on|by|at|due to|per) $"
)
_AFTER_A_NOUN = re.compile(r"\s*(?:[.,;:!?)|。，；]|$|(?:of|or|and|which|at|until|than)\b)")
_BEFORE_A_VERB = re.compile(r" (?:is|are|was|were|has|have|does|can|cannot|will|must|may|should)\b")
_CLAUSE_END = re.compile(r"[.!。！，；]|$")
_NOT_A_NOUN = re.compile(r"\w{3}ly\b|(?:ed|ble|ous|ful)$|^\w+ing \w+ |^\w+ed \w+$|\w \w+[^\Ws]s ")
# These speak of the text itself, or would fit any subject.
_FILLER = terms(
    "following example demonstrate describe show section document documentation page guide chapter information detail "
    "note way thing case different various several specific certain given additional general common simple best good "
    "new use using want need like make sure possible available able first next last previous later please let one lot "
    "kind number time reason result appropriate proper necessary existing latest current bad soon altogether actual "
    "consist depend side two correct corresponding included desired relevant particular"
)


class Fact(NamedTuple):
    text: str
    # From 0 to 1.
    steadiness: float


def facts(text: str) -> Iterator[Fact]:
    """`text` is Markdown. Each fact is spelled as it stands there."""
    for fact in _facts(_ADDRESS.sub("|", text)):
        if 4 <= len(fact.text) <= 50 and terms(fact.text) - _FILLER and not _UNSTEADY.search(fact.text):
            yield fact


def _facts(text: str) -> Iterator[Fact]:
    for written in prose.parts(text):
        if prose.is_code(written):
            code = written.partition("\n")[2]
            yield from (Fact(name, _NAME) for name in _IDENTIFIERS.findall(code) + _SETTING.findall(code))
            continue
        block = " ".join(written.split())
        for span in _CODE_SPAN.findall(block):
            if _PLAIN_CODE.fullmatch(span):
                # A plain word such as `name` is in many a sentence by chance.
                yield Fact(span, _WORD if span.isalpha() and span.islower() else _IN_CODE_FONT)
        for name in _IDENTIFIERS.findall(block):
            yield Fact(name, _TERM if name.isalpha() else _IDENTIFIER)
        running = _CODE_SPAN.sub("`", block)
        yield from (Fact(value, _VALUE) for value in _VALUES.findall(running))
        for name in _NAMES.findall(running):
            if all(is_content(word) or word == "of" for word in name.split()):
                yield Fact(name, _NAME if " " in name else _WORD)
        yield from noun_phrases(running)


def noun_phrases(text: str) -> Iterator[Fact]:
    """Two to four words that carry meaning, and stand where a noun would."""
    for run in _runs(text):
        start, end = run[0][0], run[-1][1]
        is_object = _BEFORE_A_NOUN.search(text[max(start - 8, 0) : start]) and _AFTER_A_NOUN.match(text, end)
        if len(run) <= 4 and (is_object or _BEFORE_A_VERB.match(text, end)) and _is_term(text[start:end]):
            yield Fact(text[start:end], _TERM)
        # With no such sign, a sentence's last two words are still mostly a thing.
        elif _CLAUSE_END.match(text, end) and _is_term(ending := text[run[-2][0] : end]):
            yield Fact(ending, _WORD)


def _is_term(phrase: str) -> bool:
    return not _NOT_A_NOUN.search(phrase) and not terms(phrase) & _FILLER


def _runs(text: str) -> Iterator[list[tuple[int, int]]]:
    """Where the words stand, for each stretch of two or more with no function word, number or punctuation."""
    for part in regex.finditer(r"[\p{L}\p{M}\p{N} '’-]+", text):
        spans = [(part.start() + start, part.start() + end) for start, end in word_spans(part[0])]
        for is_naming, found in groupby(spans, key=lambda span: _is_naming(text[span[0] : span[1]])):
            run = list(found)
            if is_naming and len(run) > 1:
                yield run


def _is_naming(word: str) -> bool:
    return is_content(word) and len(word) > 1 and word[0].isalpha() and not re.search("['’]", word)
