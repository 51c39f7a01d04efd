"""Small PDF and docx files, written byte by byte so that a test can say exactly what is in them."""

import io
import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape


class Text(NamedTuple):
    text: str
    y: float
    x: float = 72
    size: float = 10
    font: str = "Helvetica"


PICTURE = "q 200 0 0 200 72 400 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"


def paragraph(*lines, top=700, **style):
    return [Text(line, top - 12 * index, **style) for index, line in enumerate(lines)]


def pdf(*pages, title="", bookmarks=(), locked=False, fields=(), letters=None):
    """A page is a list of Text and of drawing commands. A bookmark is a title and a page, counted from 0.

    `fields` are the first page's annotations. `letters` maps characters to what the fonts say that they stand for.
    """

    def drawn(item):
        if isinstance(item, str):
            return item
        return f"BT /{item.font} {item.size} Tf {item.x} {item.y} Td <{item.text.encode('cp1252').hex()}> Tj ET"

    first_mark = 5 + 2 * len(pages)
    first_field = first_mark + len(bookmarks)
    annotations = " ".join(f"{first_field + index} 0 R" for index in range(len(fields)))
    mapped = f"/ToUnicode {first_field + len(fields)} 0 R" if letters else ""
    fonts = "".join(
        f"/{name} <</Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding {mapped}>>"
        for name in ("Helvetica", "Courier")
    )
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type /Catalog /Pages 2 0 R /Outlines 4 0 R /AcroForm <</Fields [{annotations}]>>>>",
        f"<</Type /Pages /Count {len(pages)} /Kids [{kids}] /MediaBox [0 0 612 792] /Resources <</Font <<{fonts}>>>>>>",
        f"<</Title ({title})>>",
        f"<</First {first_mark} 0 R>>" if bookmarks else "<<>>",
    ]
    for page in pages:
        content = "\n".join(map(drawn, page))
        own = annotations if page is pages[0] else ""
        objects.append(f"<</Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R /Annots [{own}]>>")
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    for index, (name, page) in enumerate(bookmarks, 1):
        following = f"/Next {first_mark + index} 0 R" if index < len(bookmarks) else ""
        objects.append(f"<</Title ({name}) /Parent 4 0 R /Dest [{5 + 2 * page} 0 R /Fit] {following}>>")
    objects += [f"<</Type /Annot {field}>>" for field in fields]
    if letters:
        pairs = " ".join(f"<{ord(code):02x}> <{text.encode('utf-16-be').hex()}>" for code, text in letters.items())
        table = f"1 begincodespacerange <00> <ff> endcodespacerange {len(letters)} beginbfchar {pairs} endbfchar"
        objects.append(f"<</Length {len(table)}>>\nstream\n{table}\nendstream")
    data, offsets = "%PDF-1.4\n", []
    for number, body in enumerate(objects, 1):
        offsets.append(len(data))
        data += f"{number} 0 obj\n{body}\nendobj\n"
    lock = f"/Encrypt <</Filter /Standard /V 1 /R 2 /P -1 /O <{'ab' * 32}> /U <{'cd' * 32}>>> /ID [<01> <01>]"
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    trailer = f"<</Size {len(objects) + 1} /Root 1 0 R /Info 3 0 R {lock if locked else ''}>>"
    data += f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{table}trailer\n{trailer}\nstartxref\n{len(data)}\n%%EOF"
    return data.encode("latin-1")


NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_STYLES = {
    "Title": '<w:name w:val="Title"/>',
    "Heading1": '<w:name w:val="heading 1"/><w:pPr><w:outlineLvl w:val="0"/></w:pPr>',
    "Heading2": '<w:name w:val="heading 2"/><w:pPr><w:outlineLvl w:val="1"/></w:pPr>',
    "Clause": '<w:name w:val="Our Clause"/><w:basedOn w:val="Heading2"/>',
    "Remark": '<w:name w:val="Remark"/><w:rPr><w:vanish/></w:rPr>',
    "TOC1": '<w:name w:val="toc 1"/>',
}


def word_paragraph(text, style="", hidden=False):
    paragraph_style = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    run_style = "<w:rPr><w:vanish/></w:rPr>" if hidden else ""
    return f"<w:p>{paragraph_style}<w:r>{run_style}<w:t>{escape(text)}</w:t></w:r></w:p>"


def word_table(*rows):
    cells = ("".join(f"<w:tc>{word_paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def docx(*blocks, **more_parts):
    styles = "".join(f'<w:style w:type="paragraph" w:styleId="{key}">{xml}</w:style>' for key, xml in _STYLES.items())
    parts = {
        "document": f"<w:document {NAMESPACE}><w:body>{''.join(blocks)}</w:body></w:document>",
        "styles": f"<w:styles {NAMESPACE}>{styles}</w:styles>",
        "header1": f"<w:hdr {NAMESPACE}>{word_paragraph('Company confidential')}</w:hdr>",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in (parts | more_parts).items():
            archive.writestr(f"word/{name}.xml", xml)
    return packed.getvalue()
