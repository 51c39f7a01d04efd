"""Writes a tree of HTML elements as Markdown. Pages, Word files, slides and reStructuredText all end here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree

from ragsnap.engine.documents import converted
from ragsnap.engine.documents.converted import check_box, legible, names, one_line

Element = etree._Element

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = names(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form header hgroup hr legend li main menu nav ol p section summary table td th tr ul"
)
# They stand in a line, and apart from its words. <text> is a label in a drawing.
_BOXES = names("button img input label mtd select text textarea")
_INPUTS_WITH_NO_TEXT = names("button color file hidden image password range reset submit")
_STRUCK = ("s", "del", "strike")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_FILE_NAME = re.compile(r"(?i)\S+\.(?:png|jpe?g|gif|svg|webp)|data:.*")
# A cell that spans others is repeated in each. These keep a small file from unfolding into a vast one.
_MOST_COLUMNS, LONGEST_REPEATED_CELL = 100, 100


def text_of(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def holds(element: Element, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def empty(element: Element) -> None:
    """Takes an element out of the text, and leaves what follows it."""
    element.clear(keep_tail=True)  # type: ignore[call-arg]
    # A block still parts the words on either side.
    element.tag = "div" if element.tag in _BLOCKS else "span"


def counted_as(number: int, list_type: str) -> str:
    """The types are those of HTML's lists: 1, a, A, i and I."""
    if list_type not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if list_type in "aA":
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    else:
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if list_type.isupper() else text


def _whole_number(element: Element, name: str, default: int) -> int:
    value = element.get(name, "").strip()
    return int(value) if re.fullmatch(r"-?\d{1,8}", value) else default


@dataclass
class _List:
    # "" for bullets.
    list_type: str
    next_number: int
    step: int


def _list_of(element: Element) -> _List:
    list_type = element.get("type", "1") if element.tag == "ol" else ""
    if element.get("reversed") is None:
        return _List(list_type, _whole_number(element, "start", 1), 1)
    return _List(list_type, _whole_number(element, "start", len(element.findall("li"))), -1)


def write_elements(root: Element, with_links: bool = True) -> str:
    return _Writer(with_links).write(root)


class _Writer:
    """Walks without recursion, since old pages leave a thousand tags unclosed."""

    def __init__(self, with_links: bool) -> None:
        self._with_links = with_links
        self._written: list[str] = []
        # The running text of the open paragraph, in which a line end is a <br>.
        self._words: list[str] = []
        self._gap, self._marker = "\n\n", ""
        self._lists: list[_List] = []
        self._length = 0

    def write(self, root: Element) -> str:
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            if event == "end":
                self._close(element)
                self._add(element.tail if element is not root else None)
            elif self._write_whole(element):
                walk.skip_subtree()
            else:
                self._open(element)
                self._add(element.text)
        self._end_paragraph()
        return "".join(self._written[1:])

    def _add(self, text: str | None) -> None:
        if text:
            self._words.append(text.replace("\n", " "))

    def _write_whole(self, element: Element) -> bool:
        tag = element.tag
        if tag in _HEADINGS and not _holds_blocks(element):
            if name := _flat_text(element):
                self._block(converted.write_heading(int(tag[1]), name))
        elif tag == "pre":
            if code := _code(element):
                self._block(converted.write_code(code))
        elif tag == "table" and (rows := _data_rows(element, self._with_links)):
            for caption in filter(None, map(_flat_text, element.iterfind("caption"))):
                self._block(converted.write_prose(caption))
            self._block(converted.write_table(rows))
        elif tag == "a" and self._with_links and (address := _address(element)):
            text = text_of(element)
            self._add(text.replace(text.strip(), converted.write_link(one_line(text), address)))
        elif tag in ("sup", "sub") and not holds(element, "img", "br", *_BLOCKS):
            self._add(self._raised_or_lowered(element))
        else:
            return False
        return True

    def _raised_or_lowered(self, element: Element) -> str:
        text, before = text_of(element), self._words[-1][-4:] if self._words else ""
        if element.tag == "sub":  # H2O stays whole.
            return f"_{text}" if before[-1:].isdigit() and text[:1].isdigit() else text
        runs_into_word = text[-1:].isdigit() and (element.tail or "")[:1].isalnum()
        return converted.raised(text, before) + (" " if runs_into_word else "")

    def _open(self, element: Element) -> None:
        tag = element.tag
        if tag in _BLOCKS or tag in _HEADINGS:
            self._end_paragraph()
        if tag in ("ul", "ol"):
            self._lists.append(_list_of(element))
        elif tag == "li":
            self._start_item(element)
        elif tag == "dd":
            self._gap = "\n"
        elif tag == "br":
            self._words.append("\n")
        elif tag in _BOXES:
            self._add(f" {_shown_in_box(element)}")
        else:
            self._add(_enclosing_mark(element))

    def _start_item(self, item: Element) -> None:
        within = self._lists[-1] if self._lists else _List("", 1, 1)
        number = _whole_number(item, "value", within.next_number)
        within.next_number = number + within.step
        list_type = item.get("type", within.list_type)
        depth = min(max(len(self._lists) - 1, 0), 8)
        self._marker = "  " * depth
        if list_type != "none":
            self._marker += f"{counted_as(number, list_type)}. " if within.list_type else "- "
        if depth or item.getprevious() is not None:
            self._gap = "\n"

    def _close(self, element: Element) -> None:
        if element.tag in _BLOCKS or element.tag in _HEADINGS:
            self._end_paragraph()
        elif element.tag in _BOXES:
            self._add(" ")
        else:
            self._add(_enclosing_mark(element))
        if element.tag in ("ul", "ol"):
            self._lists.pop()
        if element.tag in ("li", "dd"):
            self._gap, self._marker = "\n\n", ""

    def _end_paragraph(self) -> None:
        if not self._words:
            return
        lines = [one_line(line) for line in "".join(self._words).split("\n")]
        self._words = []
        if text := "\n".join(lines).strip():
            self._written += [self._gap, converted.write_prose(self._marker + text)]
            self._gap, self._marker = "\n\n", ""

    def _block(self, text: str) -> None:
        self._end_paragraph()
        self._length += len(text)
        converted.check_length(self._length)
        self._written += ["\n\n", text]
        self._gap, self._marker = "\n\n", ""


def _enclosing_mark(element: Element) -> str:
    """Text that is struck out must not read as if it held."""
    if element.tag in _STRUCK and (len(element) or (element.text or "").strip()):
        return "~~"
    return '"' if element.tag == "q" else ""


def _shown_in_box(element: Element) -> str:
    """A picture's description, or what a form's field holds."""
    if element.tag == "img":
        alt = element.get("alt", "")
        # DocBook puts [Note] beside the word Note.
        is_icon = alt.startswith("[") and alt.endswith("]")
        return "" if is_icon or _FILE_NAME.fullmatch(alt) else alt
    if element.tag != "input":
        return ""
    input_type = element.get("type", "text").lower()
    if input_type in ("checkbox", "radio"):
        return check_box(element.get("checked") is not None)
    return "" if input_type in _INPUTS_WITH_NO_TEXT else element.get("value", "")


def _holds_blocks(heading: Element) -> bool:
    """A heading that was never closed takes in what follows it."""
    return holds(heading, "p", "ul", "ol", "table", "pre", *_HEADINGS) and len(text_of(heading)) > 200


def _address(link: Element) -> str:
    """Where a plain link to another document leads."""
    address = link.get("href", "").strip()
    is_plain = not holds(link, "br", "pre", "sup", "sub", *_STRUCK, *_BOXES, *_HEADINGS, *_BLOCKS)
    is_elsewhere = not address.lower().startswith(("#", "data:", "javascript:"))
    return address if is_plain and is_elsewhere and text_of(link).strip() else ""


def _code(element: Element) -> str:
    for line_end in element.iter("br", "div", "p", "li", "tr"):
        if line_end.tag == "br" or not (text_of(line_end).endswith("\n") or (line_end.tail or "").startswith("\n")):
            line_end.tail = "\n" + legible(line_end.tail or "")
    return legible(text_of(element)).rstrip().lstrip("\n")


def _flat_text(element: Element, with_links: bool = False) -> str:
    """For a heading or a cell, which must stay on one line."""
    for inner in element.iter("pre", *_HEADINGS):
        inner.tag = "div"
    return one_line(_Writer(with_links).write(element))


def _data_rows(table: Element, with_links: bool) -> list[list[str]]:
    """Nothing for a table that only lays out the page."""
    if table.get("role") == "presentation" or holds(table, "table"):
        return []
    rows = [list(row.iterchildren("td", "th")) for row in table.iter("tr")]
    has_columns = any(sum(bool(text_of(cell).strip()) for cell in row) > 1 for row in rows)
    has_sections = any(heading.getparent() not in rows[0] for heading in table.iter(*_HEADINGS)) if rows else False
    if len(rows) < 2 or not has_columns or has_sections or _has_loose_text(table, rows):
        return []
    grid = [row for row in _grid(rows, with_links) if any(row)]
    # Rows of nothing but header cells are one header.
    depth = next((index for index, row in enumerate(rows) if any(cell.tag == "td" for cell in row)), 1)
    header = _joined(grid[: max(depth, 1)], min(max(map(len, grid)), _MOST_COLUMNS))
    return [header, *grid[max(depth, 1) :]]


def _has_loose_text(table: Element, rows: list[list[Element]]) -> bool:
    parts = [*table.iterfind("caption"), *(cell for row in rows for cell in row)]
    return sum(len("".join(text_of(part).split())) for part in parts) != len("".join(text_of(table).split()))


def _joined(rows: list[list[str]], width: int) -> list[str]:
    columns = range(max(width, *map(len, rows)))
    return [" ".join(dict.fromkeys(row[at] for row in rows if at < len(row) and row[at])) for at in columns]


def _grid(rows: list[list[Element]], with_links: bool) -> Iterator[list[str]]:
    """Each row makes sense alone: a cell that spans rows is in all of them."""
    # Column -> the text that reaches down into it, and for how many more rows.
    hanging: dict[int, tuple[str, int]] = {}
    cells = length = 0
    for row in rows:
        texts = {column: text for column, (text, _) in hanging.items()}
        hanging = {column: (text, left - 1) for column, (text, left) in hanging.items() if left > 1}
        column = 0
        for cell in row:
            text = _flat_text(cell, with_links)
            repeated = text if len(text) <= LONGEST_REPEATED_CELL else ""
            further_columns = repeated if cell.tag == "th" and len(row) > 1 else ""
            further_rows = _whole_number(cell, "rowspan", 1) - 1
            for step in range(max(min(_whole_number(cell, "colspan", 1), _MOST_COLUMNS - column), 1)):
                while column in texts:
                    column += 1
                texts[column] = further_columns if step else text
                if further_rows > 0 and column < _MOST_COLUMNS:
                    hanging[column] = (repeated if texts[column] else "", further_rows)
        width = max(texts, default=-1) + 1
        cells, length = cells + width, length + sum(map(len, texts.values()))
        converted.check_elements(cells)
        converted.check_length(length)
        yield [texts.get(column, "") for column in range(width)]
