"""Comparing and showing users' text."""

import re
import unicodedata
from collections.abc import Sequence

# Control characters, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# What typesetting puts in place of ', " and -, and the unseen marks by which it breaks lines.
_AS_TYPED = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u02bc\xb4", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\xab\xbb\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u207b\ufe58", "-"),
    **dict.fromkeys("\xad\u200b\u2060\ufeff", ""),
}
_TYPOGRAPHY = f"[{''.join(_AS_TYPED)}]"
# A dash between words that was typed as -- or ---. The start of an option such as --force is none.
_TYPED_DASH = r"(?<=\w)---?(?=\w)|(?<=\w )---?(?= \w)"


def normalize(text: str) -> str:
    """The form in which keywords are compared: folded, and with plain quotes and dashes."""
    if not text.isascii():
        text = re.sub(_TYPOGRAPHY, lambda found: _AS_TYPED[found[0]], text)
    text = folded(text)
    return re.sub(_TYPED_DASH, "-", text) if "--" in text else text


def folded(text: str) -> str:
    """NFKC, case folded, white space collapsed. Stored keys and ids are made from this form, so it must not change."""
    if text.isascii():
        return " ".join(text.lower().split())
    # Folding can undo the composition, as in a Greek letter with two accents.
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).split())


def composed(name: str) -> str:
    """macOS may spell an accent as two characters. Ids are compared with it as one."""
    return unicodedata.normalize("NFC", name)


def printable(text: str) -> str:
    """One line, with each character that could steer a terminal or break a file spelled as an escape."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def shorten(text: str, most: int = 120) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def quoted(text: str, most: int = 120) -> str:
    return f'"{printable(shorten(text, most))}"'


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(printable(name) for name in names[:most]) + rest
