"""Finds the JavaScript of an MDX file, which has to go before the rest can be parsed as Markdown."""

import re
from collections.abc import Iterator

from ragsnap.engine.documents.edits import Edit
from ragsnap.engine.documents.markup import shown_attributes

IMPORT = r"""import\s+(?:[\w\s{},*$]{1,4000}?\sfrom\s*)?["'][^"'\n]+["'];?"""
_EXPORT = (
    r"export(?:\s+(?:(?:const|let|var|default|function|async|class)\b|(?:type|interface|enum) \w+ ?[={<])|\s*[{*])"
)
_STATEMENT = re.compile(rf"{IMPORT}|import\s*\{{|{_EXPORT}")
_LINE = re.compile(
    r"(?m)^(?:[ \t>]*(?:[-*+] +|\d+[.)] +)?(?P<fence>`{3,}(?!.*`)|~{3,})|import\b|export\b"
    r"|[ \t]*+(?:(?P<comment>\{/\*)|(?P<component><[A-Z][\w.]*+)(?=\s)))"
)
_SCRIPT_TOKEN = re.compile(
    r"""(?<!\w)'(?:\\.|[^'\\\n]){0,2000}'|"(?:\\.|[^"\\\n]){0,2000}"|`(?:\\.|[^`\\])*+`|(?<![:\\])//[^\n]*|/\*.*?(?:\*/|\Z)"""
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<end>\n[ \t]*(?=\n|#+ |\Z)|\Z)",
    re.DOTALL,
)
_PLAIN_ATTRIBUTES = re.compile(r"""(?:[\s\w:/-]|=(?:"[^"]*+"|'[^']*+'|(?=\{)))*+""")
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|\Z")


def script_edits(text: str) -> Iterator[Edit]:
    """Imports, exports, comments and components' tags that start a line.

    They may hold blank lines, and what looks like Markdown.
    """
    position, is_balanced, last_comment_end = 0, True, text.rfind("*/}")
    while found := _LINE.search(text, position):
        start, position = found.span()
        if fence := found["fence"]:
            closing = re.compile(rf"(?m)^[ \t>]*{fence}{fence[0]}*[ \t]*$").search(text, position)
            position = closing.end() if closing else len(text)
        elif found["comment"]:
            if position <= last_comment_end:
                position = text.index("*/}", position) + 3
                yield Edit(found.start("comment"), position)
        elif found["component"]:
            position, plain = _attributes(text, position) if is_balanced else (position, "")
            is_balanced = is_balanced and position < len(text)
            if text.startswith(">", position):
                label = shown_attributes(plain, is_component=True)
                gap = " " if label and text[position + 1 : position + 2].strip() else ""
                yield Edit(found.start("component"), position + 1, label + gap)
            else:
                position = found.end()
        elif _STATEMENT.match(text, start):
            # After one search in vain to the end of the file, there is no second.
            end = _statement_end(text, start) if is_balanced else None
            is_balanced = end is not None
            position = end or next(_PARAGRAPH_END.finditer(text, start)).start()
            yield Edit(start, position)


def _attributes(text: str, position: int) -> tuple[int, str]:
    """Where a tag's attributes end, and those that are not expressions."""
    plain = []
    while (found := _PLAIN_ATTRIBUTES.match(text, position)) is not None:
        plain.append(found[0])
        position = found.end()
        if not text.startswith("{", position):
            break
        position = next((token.end() for token, depth in _tokens(text, position) if not depth), len(text))
    return position, "".join(plain)


def _statement_end(text: str, start: int) -> int | None:
    """The first blank line or heading outside all brackets and strings."""
    return next(
        (token.start() for token, depth in _tokens(text, start) if token.lastgroup == "end" and depth <= 0), None
    )


def _tokens(text: str, start: int) -> Iterator[tuple[re.Match[str], int]]:
    """Each with the number of brackets that are open after it."""
    depth = 0
    for token in _SCRIPT_TOKEN.finditer(text, start):
        depth += {"open": 1, "close": -1}.get(token.lastgroup or "", 0)
        yield token, depth
