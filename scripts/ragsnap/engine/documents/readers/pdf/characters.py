"""Mends a page's characters: their order, their height, their spelling, and those that stand for nothing."""

import re
import unicodedata
from itertools import groupby

from ragsnap.engine.documents.converted import raised
from ragsnap.engine.documents.readers.pdf.glyphs import Glyphs

_RIGHT_TO_LEFT_WORD = re.compile("[\u05d0-\u05ea\u0621-\u065f\u066e-\u06d3\ufb50-\ufdff\ufe70-\ufefc]{2,}")
_ALEF_BEFORE_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")
# From the first digit of a word to its last.
_DIGITS = re.compile(r"\d(?:\S*\d)?")
# Until a line is spelled out, private characters stand for its raised digits and signs.
_RAISE = {ord(plain): 0xF0000 + at for at, plain in enumerate("0123456789+-−,")}
_LOWER = {raised: plain for plain, raised in _RAISE.items()}
_RAISED = "".join(map(chr, _LOWER))
_RAISED_RUN = re.compile(rf"([{_RAISED}]+)(\w?)")
# Ligatures, Arabic letters in their joined forms, and the halves of a surrogate pair.
_ODD_CHARACTERS = re.compile("[\ufb00-\ufb06\ufb50-\ufdff\ufe70-\ufefc\xa0]|[\ud800-\udfff]+")
# TeX's older fonts draw an accent, and then the letter below it. Before other letters, an acute may be an apostrophe.
_LOOSE_ACCENT = re.compile("([\xa8\xb4\u02c6\u02dc])([aeiouAEIOU\u0131]|(?<=\u02dc)[nN])")
_ACCENTS = {"\xa8": "\u0308", "\xb4": "\u0301", "\u02c6": "\u0302", "\u02dc": "\u0303"}
# Most text has none of these, which is quick to find out.
_MAY_NEED_SPELLING = re.compile(f"[\ufb00-\ufefc\xa0\ud800-\udfff{''.join(_ACCENTS)}{_RAISED}]")
# Control and private characters, and another alphabet read as Latin-1.
_JUNK = re.compile("[\x00\x01\x03-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]+|[\xc0-\xff]{3,}")
# A font that numbers its glyphs as they come gives these for its most common letters.
_RARE_SIGNS = "!\"#&'*;?@"


def page_text(glyphs: Glyphs) -> str:
    """One character for each glyph. Each line of it must still be `spelled_out`."""
    text = _with_raised_digits(glyphs, glyphs.text())
    return text if text.isascii() else _RIGHT_TO_LEFT_WORD.sub(lambda word: _in_reading_order(glyphs, word), text)


def _with_raised_digits(glyphs: Glyphs, text: str) -> str:
    """Or else 10 to the power of 6 would read 106, and a word and its footnote's mark as one word."""
    pieces, copied = [], 0
    for found in _DIGITS.finditer(text):
        start, end = found.span()
        # With the character before the digits, and its sign, or else with the one after them.
        if start > copied and not text[start - 1].isspace():
            start -= 2 if text[start - 1] in "+-−" and start - 1 > copied and not text[start - 2].isspace() else 1
        elif text[end : end + 1].isalpha():
            end += 1
        if end - start > 1 and abs(glyphs.baseline(start) - glyphs.baseline(end - 1)) > 1:
            places = [glyphs.place(index) for index in range(start, end)]
            _, baseline, size, _ = max(places, key=lambda place: place[2])
            pieces.append(text[copied:start])
            for character, (_, height, own_size, _) in zip(text[start:end], places, strict=True):
                is_raised = own_size < size and height - baseline > size / 6
                pieces.append(character.translate(_RAISE) if is_raised else character)
            copied = end
    return "".join([*pieces, text[copied:]])


def _in_reading_order(glyphs: Glyphs, word: re.Match[str]) -> str:
    """PDFium turns such a word round letter by letter, even within a ligature. Some words it does not turn at all."""
    placed = [(glyphs.box_left(index), letter) for index, letter in enumerate(word[0], word.start())]
    shapes = ["".join(letter for _, letter in same) for _, same in groupby(placed, key=lambda each: each[0])]
    if placed[0][0] < placed[-1][0] and glyphs.place(word.start())[3]:
        return "".join(reversed(shapes))
    return "".join(shape[::-1] if _is_turned(shape) else shape for shape in shapes)


def _is_turned(shape: str) -> bool:
    """A letter with its vowel signs shares one place too. So does a ligature that PDFium spelled out rightly."""
    if _ALEF_BEFORE_LAM.fullmatch(shape[::-1]) or shape.startswith("\u0627\u0644\u0644"):
        return False
    return shape.isalpha()


def spelled_out(text: str) -> str:
    """With ligatures as their letters, ^ before what is raised, and a letter and its accent as one character."""
    if text.isascii() or not _MAY_NEED_SPELLING.search(text):
        return text
    return _RAISED_RUN.sub(_lowered, _LOOSE_ACCENT.sub(_accented, _ODD_CHARACTERS.sub(_plain, text)))


def _lowered(found: re.Match[str]) -> str:
    mark, before = found[1].translate(_LOWER), found.string[max(found.start() - 4, 0) : found.start()]
    return f"{raised(mark, before)} {found[2]}".rstrip()


def _plain(found: re.Match[str]) -> str:
    whole = found[0].encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
    return unicodedata.normalize("NFKC", whole) or " "


def _accented(found: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", found[2].replace("\u0131", "i") + _ACCENTS[found[1]])


def is_garbled(line: str) -> bool:
    """Its font does not say which letters it draws. A bullet or a ligature that is unknown does not make it so."""
    if line.isascii() and line.isprintable():
        return False
    runs = _JUNK.findall(line)
    is_mostly_junk = sum(map(len, runs)) >= max(0.6 * len(line), 8) and len(set("".join(runs))) > 3
    return is_mostly_junk or len(runs) >= max(len(line) / 10, 4)


def is_mostly_signs(text: str) -> bool:
    """For a whole page, since a line of code may be that."""
    counts = [text.count(sign) for sign in _RARE_SIGNS]
    return sum(map(bool, counts)) > 4 and sum(counts) > max(len(text) / 5, 20)
