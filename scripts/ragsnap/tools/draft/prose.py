"""The running text of a piece of Markdown: its blocks, sentences and words, and the terms that it is compared by."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

import regex
import Stemmer

from ragsnap.base.text import normalize
from ragsnap.engine.documents.terms import chinese_tokenizer
from ragsnap.suite.recording.sketches import SENTENCE_END

_FENCE = re.compile(r"(?ms)^[ \t>]*(`{3,}|~{3,}).*?(?:^[ \t>]*\1|\Z)")
_BLOCK_START = re.compile(r"\n\s*\n|\n(?=[ \t>]*(?:[-*+•]\s|\d{1,3}[.)]\s|\||#{1,6} |[QA][:.] |[问答][:：]))")
_BLOCK_MARK = re.compile(r"^[\s>]*(?:(?:[-*+•]|\d{1,3}[.)]|#{1,6})\s+)?(?:\[[ xX]\]\s+)?")
LINK = re.compile(r"(!?)\[([^\[\]]{1,300})\](?:\(((?:[^()\n]|\([^()\n]*\)){0,1000})\)|\[([^\[\]\n]{0,100})\])")
_TEMPLATE_OR_TAG = re.compile(r"\{\{.{0,300}?\}\}|\{%.{0,300}?%\}|</?(?:details|summary|br|p|b|i|em|strong|code) ?/?>")
_EMPHASIS = re.compile(r"`+|\*{2,3}|(?<!\w)[*_]{1,2}(?=\w)(?!\w+__)|(?<=[^\s_])[*_](?!\w)|\\(?=[^\w\s])")
# A query needs a whole sentence, so none ends at an abbreviation, at a mere line break, or before a small letter.
_NO_END = r"(?<!\b[A-Za-z]\.)(?<!\bvs\.)(?<!\betc\.)(?<!\bal\.)(?<!\bFig\.)(?!(?<![.!?。！？])\n)"
_SURE_END = re.compile(rf"{_NO_END}(?:{SENTENCE_END.pattern})(?!(?<=\s)[\sa-z])")
_WRAPPED_CHINESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\s+(?=[\u3000-\u9fff\uff00-\uffef])")

_ENGLISH = """a about above after again against all almost already also although always am among an and another any are
as at be because been before being below between both but by can cannot could did do does doing done due during e.g
each either else etc even ever every few for from further had has have having he hence her here his how however i i.e
if in instead into is it its itself just may me might more most much must my neither no nor not now of often on once
only onto or other others otherwise our per rather same see shall she should since so some still such than that the
their them then there therefore these they this those though through thus to too unless until upon us usually very via
was we were what when whenever where whether which while who whom whose why will with within without would yet you your
aren't can't didn't doesn't don't isn't it's won't"""
# So that a phrase in German, French, Spanish, Portuguese, Italian, Dutch or Russian does not end on an article.
_OTHERS = """als auch auf aus bei das dass dem der des die ein eine einem einen einer eines für ist kann können mit nach
nicht oder sich sie sind und von vom wenn werden wie wird zu zum zur au aux avec dans de du en est et la le les pas pour
que qui sont sur un une vous como con del el las los para por se una da das em não uma che della di il è een het niet
van voor zijn в и для из к как на не по с что это"""
_CHINESE = """的 了 是 在 和 与 或 及 也 都 就 而 但 把 被 对 从 到 为 以 于 中 上 下 这 那 其 它 你 您 我 我们 他们
可以 可能 需要 应该 必须 会 能 要 将 有 没有 不 一个 一些 这个 这些 这样 如果 因为 所以 并 并且 或者 以及 等 时 后
吗 呢 如何 怎么 什么 使用 通过 进行"""
FUNCTION_WORDS = frozenset(f"{_ENGLISH} {_OTHERS} {_CHINESE}".split())

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")
_LETTER = r"[[\w]--[\p{Han}\p{Hiragana}\p{Katakana}]]"
_WORD = regex.compile(rf"(?V1){UNSPACED.pattern}|{_LETTER}+(?:[-.'’/]{_LETTER}+)*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CAPITALISED = regex.compile(r"A|\p{Lu}\p{Ll}[^\p{Lu}\d]*(?:-\p{Lu}\p{Ll}+)*")
_stem = Stemmer.Stemmer("english").stemWord


def without_code(text: str) -> str:
    return _FENCE.sub("\n\n", text)


def is_code(part: str) -> bool:
    return bool(_FENCE.match(part))


def split_at_code(text: str) -> Iterator[str]:
    """Running text and fenced code, in turns."""
    start = 0
    for fence in _FENCE.finditer(text):
        yield text[start : fence.start()]
        yield fence[0]
        start = fence.end()
    yield text[start:]


def parts(text: str) -> Iterator[str]:
    """The blocks, with the fenced code between them."""
    for part in split_at_code(text):
        yield from [part] if is_code(part) else blocks(part)


def blocks(text: str) -> Iterator[str]:
    """Each paragraph, list item and table row, as written."""
    for block in _BLOCK_START.split(without_code(text)):
        if stripped := _BLOCK_MARK.sub("", block, count=1).strip():
            yield stripped


def plain(text: str) -> str:
    """As a reader sees it, on one line."""
    shown = LINK.sub(lambda link: "" if link[1] else link[2], text.replace("\n>", "\n"))
    return _WRAPPED_CHINESE.sub("", " ".join(_EMPHASIS.sub("", _TEMPLATE_OR_TAG.sub(" ", shown)).split()))


def sentences(block: str) -> list[str]:
    """Of one block, as written. A table's row has none."""
    return [] if block.startswith("|") else [part.strip() for part in _SURE_END.split(block) if part.strip()]


def word_spans(text: str) -> list[tuple[int, int]]:
    spans = []
    for found in _WORD.finditer(text):
        if found[0].isascii() or not UNSPACED.match(found[0]):
            spans.append(found.span())
        else:
            tokens = chinese_tokenizer().tokenize(found[0])
            spans += [(found.start() + start, found.start() + end) for _, start, end in tokens]
    return spans


def words(text: str) -> list[str]:
    return _WORD.findall(text) if text.isascii() else [text[start:end] for start, end in word_spans(text)]


def is_content(word: str) -> bool:
    return word.lower().replace("’", "'") not in FUNCTION_WORDS


def terms(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return set(term_list(text))


def term_list(text: str) -> list[str]:
    return [term for word in words(normalize(text.replace("’", "'"))) for term in word_terms(word)]


def terms_within_names(text: str) -> list[str]:
    """The search also finds DiskFull by "disk" and by "full"."""
    return [term for word in words(text) if _HUMP.search(word) for term in term_list(spelled_out(word))]


@lru_cache(200_000)
def word_terms(word: str) -> frozenset[str]:
    """Of one word in lower case."""
    parts = [] if word in FUNCTION_WORDS else re.split("[-/]", word)
    return frozenset(_stem(part) for part in parts if part not in FUNCTION_WORDS)


def spelled_out(name: str) -> str:
    """A name that is written as one word, such as DiskFull or disk-full, in its words."""
    return name if " " in name else _HUMP.sub(" ", re.sub("[-_]+", " ", name)).strip()


def as_typed(text: str) -> str:
    """People leave out the capitals that only a title or a sentence's start gave a word."""
    return " ".join(word.lower() if _CAPITALISED.fullmatch(word) else word for word in text.split())


def query_key(query: str) -> str:
    """Equal for queries that differ only in letter case and punctuation."""
    return " ".join(re.findall(r"\w+", normalize(query)))


def digest(text: str) -> bytes:
    """An order that looks random, and is the same on every run."""
    return hashlib.sha256(text.encode(errors="replace")).digest()
