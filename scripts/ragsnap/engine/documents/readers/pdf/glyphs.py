"""The characters of a page: their places and fonts as PDFium has them, and their right order and spelling."""

import ctypes
import math
import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import Any

import pypdfium2.raw as pdfium

from ragsnap.engine.documents.converted import raised

_MONOSPACED = re.compile(rb"(?i)mono(?!type)|courier|consol|menlo|monaco|cmtt|sftt|typewriter|code")
_LONGEST_FONT_NAME = 256
_RIGHT_TO_LEFT = "[\u05d0-\u05ea\u0621-\u065f\u066e-\u06d3\ufb50-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT_WORD = re.compile(f"{_RIGHT_TO_LEFT}{_RIGHT_TO_LEFT}+")
_ALEF_BEFORE_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")
# From the first digit of a word to its last.
_DIGITS = re.compile(r"[0-9](?:\S*[0-9])?")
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


def _direct(function: Any, result: type[Any] = ctypes.c_int) -> Any:
    """The same C function, with no conversion of its arguments. That is most of the cost of a call for each word."""
    return ctypes.PYFUNCTYPE(result)(ctypes.cast(function, ctypes.c_void_p).value or 0)


_read_origin = _direct(pdfium.FPDFText_GetCharOrigin)
_read_matrix = _direct(pdfium.FPDFText_GetMatrix)
_read_box = _direct(pdfium.FPDFText_GetLooseCharBox)
_read_font = _direct(pdfium.FPDFText_GetFontInfo)
_is_generated = _direct(pdfium.FPDFText_IsGenerated)
_text_object = _direct(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_render_mode = _direct(pdfium.FPDFTextObj_GetTextRenderMode)
_font_size = _direct(pdfium.FPDFText_GetFontSize, ctypes.c_double)


class Glyphs:
    def __init__(self, text_page: Any) -> None:
        # ctypes passes a reference on as it is, and would convert a pointer anew for each call.
        self._handle = ctypes.byref(text_page.raw.contents)
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix, self._box = pdfium.FS_MATRIX(), pdfium.FS_RECTF()
        self._to_x, self._to_y = ctypes.byref(self._x), ctypes.byref(self._y)
        self._to_matrix, self._to_box = ctypes.byref(self._matrix), ctypes.byref(self._box)
        self._font, self._font_room = (
            ctypes.create_string_buffer(_LONGEST_FONT_NAME),
            ctypes.c_ulong(_LONGEST_FONT_NAME),
        )

    def text(self) -> str:
        """One character for each of PDFium's, so that a position in the text is the index of a glyph."""
        count = max(pdfium.FPDFText_CountChars(self._handle), 0)
        # A ctypes array would need a new class for each length.
        units = bytearray(4 * count + 2)
        length = max(pdfium.FPDFText_GetText(self._handle, 0, count, ctypes.c_ushort.from_buffer(units)) - 1, 0)
        text = units[: 2 * length].decode("utf-16-le", "surrogatepass")
        if len(text) == count:
            return text
        return "".join(chr(min(pdfium.FPDFText_GetUnicode(self._handle, index), 0x10FFFF)) for index in range(count))

    def place(self, index: int) -> tuple[float, float, float, bool]:
        """Left, height and size as seen with the text turned upright, and whether it was that already."""
        _read_origin(self._handle, index, self._to_x, self._to_y)
        _read_matrix(self._handle, index, self._to_matrix)
        x, y, across, up = self._x.value, self._y.value, self._matrix.a, self._matrix.b
        scale = math.hypot(across, up) or 1.0
        size = _rounded(_font_size(self._handle, index) * scale)
        if not up and across > 0:
            return x, y, size, True
        return (x * across + y * up) / scale, (y * across - x * up) / scale, size, across > 0.99 * scale

    def left(self, index: int) -> float:
        _read_origin(self._handle, index, self._to_x, self._to_y)
        return self._x.value

    def baseline(self, index: int) -> float:
        _read_origin(self._handle, index, self._to_x, self._to_y)
        return self._y.value

    def box_left(self, index: int) -> float:
        """The letters of a ligature have the same."""
        pdfium.FPDFText_GetCharBox(self._handle, index, self._x, self._y, self._y, self._y)
        return self._x.value

    def is_invisible(self, index: int) -> bool:
        drawn_as = _render_mode(ctypes.c_void_p(_text_object(self._handle, index)))
        return bool(drawn_as == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)

    def edges(self, first: int, last: int) -> tuple[float, float]:
        _read_origin(self._handle, first, self._to_x, self._to_y)
        _read_box(self._handle, last, self._to_box)
        return self._x.value, self._box.right

    def is_inferred(self, index: int) -> bool:
        """Whether a space is one that PDFium put in for a gap, and not one that the file has."""
        return bool(_is_generated(self._handle, index) == 1)

    def is_code(self, index: int) -> bool:
        if not 0 < _read_font(self._handle, index, self._font, self._font_room, None) <= _LONGEST_FONT_NAME:
            return False
        return _is_monospaced(self._font.value)


@lru_cache(maxsize=256)
def _is_monospaced(font: bytes) -> bool:
    return bool(_MONOSPACED.search(font))


@lru_cache(maxsize=256)
def _rounded(size: float) -> float:
    """A document has few sizes, and rounding to a decimal is slow."""
    return round(abs(size), 1) or 0.1


def mended_text(glyphs: Glyphs) -> str:
    """One character for each glyph. Each line of it must still be `spelled_out`."""
    text = _with_raised_digits(glyphs, glyphs.text())
    return _RIGHT_TO_LEFT_WORD.sub(lambda word: _in_reading_order(glyphs, word), text)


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
    if not _MAY_NEED_SPELLING.search(text):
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
    runs = [] if line.isascii() and line.isprintable() else _JUNK.findall(line)
    if not runs:
        return False
    is_mostly_junk = sum(map(len, runs)) >= max(0.6 * len(line), 8) and len(set("".join(runs))) > 3
    return is_mostly_junk or len(runs) >= max(len(line) / 10, 4)


def is_mostly_signs(text: str) -> bool:
    """For a whole page, since a line of code may be that."""
    counts = [text.count(sign) for sign in _RARE_SIGNS]
    return sum(map(bool, counts)) > 4 and sum(counts) > max(len(text) / 5, 20)
