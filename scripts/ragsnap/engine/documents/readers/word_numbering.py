"""Word's styles, and the automatic numbers that it puts before paragraphs."""

import re
from collections import defaultdict
from typing import NamedTuple

from ragsnap.engine.documents.readers.elements import Element, counted_as
from ragsnap.engine.documents.readers.office import parse_xml

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
ON = ("on", "1", "true")
_LIST_TYPES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_COUNTED_IN_CHINESE = ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand")
_MOST_ANCESTORS, _LONGEST_LABEL = 10, 100


def value_at(element: Element | None, path: str) -> str | None:
    """A switch that has no value is on."""
    found = None if element is None else element.find(path.replace("w:", WORD))
    return None if found is None else found.get(f"{WORD}val", "on")


def by_attribute(root: Element, name: str, attribute: str) -> dict[str | None, Element]:
    return {each.get(WORD + attribute): each for each in root.iter(WORD + name)}


class Styles:
    def __init__(self, xml: bytes) -> None:
        self.by_id = by_attribute(parse_xml(xml), "style", "styleId")

    def value(self, element: Element | None, path: str, style_path: str = "w:pPr/w:pStyle") -> str | None:
        """A property of a paragraph or a run: its own, or that of its style, or of one on which that is based."""
        for _ in range(_MOST_ANCESTORS):
            if element is None:
                break
            if (value := value_at(element, path)) is not None:
                return value
            element, style_path = self.by_id.get(value_at(element, style_path)), "w:basedOn"
        return None


class ListItem(NamedTuple):
    level: int
    # Such as "4.2" or "(b)". A bullet has none.
    label: str | None


class Numbering:
    """It must be asked about each paragraph, in order."""

    def __init__(self, xml: bytes, styles: Styles) -> None:
        root, self._styles = parse_xml(xml), styles
        self._lists = by_attribute(root, "num", "numId")
        self._definitions = by_attribute(root, "abstractNum", "abstractNumId")
        # Lists that share a definition count on from each other. Definition -> level -> its last number.
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str, int]] = set()

    def next_item(self, paragraph: Element) -> ListItem | None:
        list_id = self._styles.value(paragraph, "w:pPr/w:numPr/w:numId")
        definition = self._definition(list_id)
        if list_id is None or definition is None:
            return None
        level = self._level_of(paragraph, definition)
        self._count(list_id, definition, level)
        rule = self._rule(list_id, definition, level)
        if rule is None or value_at(rule, "w:numFmt") == "bullet":
            return ListItem(level, None)

        def number(found: re.Match[str]) -> str:
            shown = int(found[1]) - 1
            own_rule = self._rule(list_id, definition, shown)
            count = self._counts[definition].setdefault(shown, _start(own_rule))
            return _spelled(count, None if value_at(rule, "w:isLgl") in ON else value_at(own_rule, "w:numFmt"))

        pattern = value_at(rule, "w:lvlText")
        if pattern is None:
            pattern = f"%{level + 1}."
        return ListItem(level, re.sub(r"%(\d)", number, pattern[:_LONGEST_LABEL]))

    def _definition(self, list_id: str | None) -> Element | None:
        definition = self._definitions.get(value_at(self._lists.get(list_id), "w:abstractNumId"))
        if style_id := value_at(definition, "w:numStyleLink"):
            linked = self._lists.get(value_at(self._styles.by_id.get(style_id), "w:pPr/w:numPr/w:numId"))
            return self._definitions.get(value_at(linked, "w:abstractNumId"))
        return definition

    def _level_of(self, paragraph: Element, definition: Element) -> int:
        if level := self._styles.value(paragraph, "w:pPr/w:numPr/w:ilvl"):
            return min(max(int(level), 0), 8)
        style_id = value_at(paragraph, "w:pPr/w:pStyle")
        rules = definition.iterfind(f"{WORD}lvl")
        return next((at for at, rule in enumerate(rules) if style_id and value_at(rule, "w:pStyle") == style_id), 0)

    def _override(self, list_id: str, level: int) -> Element | None:
        return self._lists[list_id].find(f"{WORD}lvlOverride[@{WORD}ilvl='{level}']")

    def _rule(self, list_id: str, definition: Element, level: int) -> Element | None:
        override = self._override(list_id, level)
        rule = None if override is None else override.find(f"{WORD}lvl")
        return definition.find(f"{WORD}lvl[@{WORD}ilvl='{level}']") if rule is None else rule

    def _count(self, list_id: str, definition: Element, level: int) -> None:
        counts = self._counts[definition]
        restart = value_at(self._override(list_id, level), "w:startOverride")
        if restart and ((list_id, level) not in self._started or level not in counts):
            counts[level] = int(restart)
        elif level in counts:
            counts[level] += 1
        else:
            counts[level] = _start(self._rule(list_id, definition, level))
        self._started.add((list_id, level))
        for deeper in [each for each in counts if each > level]:
            # A level starts again after any level above it, unless it names the last one that counts.
            if level < int(value_at(self._rule(list_id, definition, deeper), "w:lvlRestart") or deeper):
                del counts[deeper]


def _start(rule: Element | None) -> int:
    return int(value_at(rule, "w:start") or 1)


def _spelled(number: int, style: str | None) -> str:
    """A style that is not known here, such as spelled-out words, reads in digits."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if style in _COUNTED_IN_CHINESE and 0 < number < 100:
        digits = ["", *"一二三四五六七八九"]
        tens, ones = divmod(number, 10)
        return (f"{digits[tens]}十".removeprefix("一") if tens else "") + digits[ones]
    if style in ("lowerLetter", "upperLetter") and 26 < number < 260:  # After z, Word counts aa, bb, cc.
        return _spelled((number - 1) % 26 + 1, style) * ((number + 25) // 26)
    return counted_as(number, _LIST_TYPES.get(style or "", "1"))
