"""The running text of a piece of Markdown: its paragraphs and sentences, without code or markup."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"(?ms)^[ \t>]*(`{3,}|~{3,}).*?(?:^[ \t>]*\1|\Z)")
_BLOCK_START = re.compile(r"\n\s*\n|\n(?=[ \t>]*(?:[-*+•]\s|\d{1,3}[.)]\s|\||#{1,6} |[QA][:.] |[问答][:：]))")
_BLOCK_MARK = re.compile(r"^[\s>]*(?:(?:[-*+•]|\d{1,3}[.)]|#{1,6})\s+)?(?:\[[ xX]\]\s+)?")
LINK = re.compile(r"(!?)\[([^\[\]]{1,300})\](?:\(((?:[^()\n]|\([^()\n]*\)){0,1000})\)|\[([^\[\]\n]{0,100})\])")
_TEMPLATE_OR_TAG = re.compile(r"\{\{.{0,300}?\}\}|\{%.{0,300}?%\}|</?(?:details|summary|br|p|b|i|em|strong|code) ?/?>")
_EMPHASIS = re.compile(r"`+|\*{2,3}|(?<!\w)[*_]{1,2}(?=\w)(?!\w+__)|(?<=[^\s_])[*_](?!\w)|\\(?=[^\w\s])")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\bvs\.)(?<!\betc\.)(?<!\bal\.)(?<!\bFig\.)\s+(?=[^\sa-z])|(?<=[。！？])"
)
_WRAPPED_CHINESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\s+(?=[\u3000-\u9fff\uff00-\uffef])")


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
    return [] if block.startswith("|") else [part.strip() for part in _SENTENCE_END.split(block) if part.strip()]
