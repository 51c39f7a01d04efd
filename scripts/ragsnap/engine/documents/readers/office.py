"""What Word, Excel and PowerPoint files share: the archive and formulas."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lxml import etree

from ragsnap.engine.documents.converted import UnreadableError, one_line, operand
from ragsnap.engine.documents.readers.elements import Element

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_COMPATIBILITY = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
# "Strict" files have the same elements under other namespaces.
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
# Files with a password, and those in the formats before 2007, are compound files and not archives.
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_SIGN_BEFORE = {"den": "/", "sup": "^", "sub": "_"}


@contextmanager
def unreadable_if_damaged(kind: str) -> Iterator[None]:
    try:
        yield
    except (UnreadableError, MemoryError, ImportError):
        raise
    except Exception as error:  # A damaged archive fails in as many ways as it has parts.
        raise UnreadableError(f"it is damaged, or no {kind} file ({one_line(str(error))[:100]})") from None


def unpack(data: bytes) -> dict[str, bytes]:
    """The parts by name. Pictures and other media are left empty."""
    if data.startswith(COMPOUND_FILE):
        is_encrypted = "EncryptedPackage".encode("utf-16-le") in data
        raise UnreadableError("it needs a password" if is_encrypted else "it is in the old format, under a new suffix")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = dict.fromkeys(archive.namelist(), b"")
        for name in parts:
            if name.endswith((".xml", ".rels")):
                parts[name] = _STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", archive.read(name))
    if any(b"<!ENTITY" in xml for xml in parts.values()):
        raise UnreadableError("it declares XML entities, which no office program does")
    return parts


def pack(parts: Mapping[str, bytes]) -> io.BytesIO:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return packed


def parse_xml(xml: bytes) -> Element:
    """Where the file has a thing in a newer and an older form, one of them is kept."""
    root = etree.fromstring(xml or b"<none/>", etree.XMLParser(resolve_entities=False, no_network=True))
    for forms in list(root.iter(f"{_COMPATIBILITY}AlternateContent")):
        with_text = [form for form in forms if form.find(".//{*}t") is not None]
        forms[:] = with_text[:1] or list(forms)[-1:]
    etree.strip_tags(root, *(_COMPATIBILITY + name for name in ("AlternateContent", "Choice", "Fallback")))
    return root


def formula_text(part: Element) -> str:
    """One line, such as E=mc^2."""
    name = etree.QName(part).localname
    if name == "t":
        return part.text or ""
    pieces = [formula_text(child) for child in part.iterchildren(f"{MATH}*") if not child.tag.endswith("Pr")]
    if name == "d":
        return _sign(part, "begChr", "(") + _sign(part, "sepChr", "|").join(pieces) + _sign(part, "endChr", ")")
    if name == "rad":
        return f"{''.join(pieces[:-1])}√({''.join(pieces[-1:])})"
    if name == "nary":
        return f"{_sign(part, 'chr', '∫')}{''.join(pieces[:-1])} {''.join(pieces[-1:])}"
    text = (" " if name in ("m", "mr", "eqArr", "func", "limLow", "limUpp") else "").join(pieces)
    if text and name in ("num", *_SIGN_BEFORE):
        return _SIGN_BEFORE.get(name, "") + operand(text)
    return f" {text} " if name == "f" else text


def _sign(part: Element, name: str, usual: str) -> str:
    given = part.find(f"*/{MATH}{name}")
    return usual if given is None else given.get(f"{MATH}val", "")
