"""Reads a Word document through mammoth, which leaves out headers, footers, comments and deleted text."""

import io
import re
import zipfile
from typing import Any

import mammoth

from ragsnap.base import limits
from ragsnap.engine.documents.converted import Converted, UnreadableError, one_line
from ragsnap.engine.documents.readers.elements import Element, empty, text_of, write_elements
from ragsnap.engine.documents.readers.html import parse
from ragsnap.engine.documents.readers.word_xml import Styles, as_shown, heading_style, parse_xml

_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
# Both a file with a password and an old .doc are compound files, not archives.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_STYLES = [
    "p[style-name='Title'] => p.title:fresh",
    "p[style-name^='toc '] => !",
    "p[style-name='table of figures'] => !",
    *(f"p[style-name='{name}'] => pre:separator('\\n')" for name in ("Source Code", "Code", "HTML Preformatted")),
    *(f"p.{heading_style(level)} => h{level}:fresh" for level in range(1, 7)),
]
_TEXT_PART = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
# What holds text that mammoth cannot reach, by a mark that it leaves in the document.
_UNREAD = {b":relIds ": "SmartArt", b":altChunk ": "an embedded document"}


def read_docx(data: bytes) -> Converted:
    if data.startswith(_COMPOUND_FILE):
        is_encrypted = "EncryptedPackage".encode("utf-16-le") in data
        raise UnreadableError("it needs a password" if is_encrypted else "it is in Word's old format, not docx")
    try:
        parts = _xml_parts(data)
        styles, style_map = Styles(parts.get("word/styles.xml", b"<none/>")), "\n".join(_STYLES)
        texts = {name: as_shown(xml, styles) for name, xml in parts.items() if _TEXT_PART.fullmatch(name)}
        options = {"style_map": style_map, "include_embedded_style_map": False, "external_file_access": False}
        html = mammoth.convert_to_html(_archive(parts | texts), convert_image=_described_image, **options).value
        properties = parse_xml(parts.get("docProps/core.xml", b"<none/>"))
    except UnreadableError:
        raise
    except Exception as error:  # A damaged archive fails in as many ways as it has parts.
        raise UnreadableError(f"it is damaged, or not a docx file ({one_line(str(error))[:100]})") from None
    root = parse(html)
    for back_link in root.iterfind(".//li//a[@href]"):
        if back_link.text == "↑":
            back_link.text = ""
    title = _take_title(root)
    unread = [what for mark, what in _UNREAD.items() if any(mark in xml for xml in texts.values())]
    return Converted(
        write_elements(root),
        title,
        fallback_title=one_line(properties.findtext(f"{_DUBLIN_CORE}title") or ""),
        description=one_line(properties.findtext(f"{_DUBLIN_CORE}description") or ""),
        warnings=tuple(f"it has {what}, whose text was not read" for what in unread),
    )


def _take_title(root: Element) -> str:
    paragraph = root.find(".//p[@class='title']")
    if paragraph is None:
        return ""
    title = one_line(
        " ".join(map(str, paragraph.itertext())) if paragraph.find("br") is not None else text_of(paragraph)
    )
    # A document of nothing but a title is that text.
    if one_line(text_of(root)) != one_line(text_of(paragraph)):
        empty(paragraph)
    return title


def _xml_parts(data: bytes) -> dict[str, bytes]:
    """Pictures and other media are never unpacked. The zip module reads no more than the size that a part states."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith((".xml", ".rels"))]
        if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
            raise UnreadableError(f"its text unpacks to more than {limits.UNPACKED_BYTES // limits.MEBIBYTE} MiB")
        parts = {}
        for entry in entries:
            with archive.open(entry) as part:
                parts[entry.filename] = part.read(entry.file_size)
    return parts


def _archive(parts: dict[str, bytes]) -> io.BytesIO:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return packed


def _described_image(image: Any) -> list[Any]:
    return [mammoth.html.element("img", {"alt": image.alt_text or ""})]
