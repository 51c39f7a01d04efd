"""Asks PDFium for the characters of a page, and for their places and fonts."""

import ctypes
import math
import re
from functools import lru_cache
from typing import Any

import pypdfium2.raw as pdfium

_MONOSPACED = re.compile(rb"(?i)mono(?!type)|courier|consol|menlo|monaco|cmtt|sftt|typewriter|code")
_LONGEST_FONT_NAME = 256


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
