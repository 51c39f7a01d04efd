"""The text of SmartArt, and the titles, labels and figures of a chart as it shows them."""

import re
from collections import defaultdict

from ragsnap.engine.documents.converted import one_line
from ragsnap.engine.documents.readers.elements import Element
from ragsnap.engine.documents.readers.office import DRAWING, parse_xml
from ragsnap.suite.tables.number_formats import shown_value

_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_CHART = {"": "http://schemas.openxmlformats.org/drawingml/2006/chart"}
_NUMBER = re.compile(r"-?\d*\.?\d+(?:[eE][+-]?\d+)?")
# Such as [VALUE], in a label. The chart puts a figure there.
_PLACEHOLDER = re.compile(r"\[[^\[\]]*\]")


def graphic_reference(frame: Element) -> str:
    """The id by which a drawing refers to its SmartArt or chart, if it has one."""
    found = next(frame.iter("{*}relIds", "{*}chart"), None)
    return "" if found is None else found.get(f"{_RELATIONSHIP}dm") or found.get(f"{_RELATIONSHIP}id", "")


def graphic_lines(xml: bytes) -> list[str]:
    root = parse_xml(xml)
    for field in root.iterfind(f".//{DRAWING}fld/{DRAWING}t"):
        field.text = _PLACEHOLDER.sub("", field.text or "")
    lines = ["".join(run.text or " " for run in each.iter("{*}t", "{*}br")) for each in root.iter(f"{DRAWING}p")]
    lines += [title.text or "" for title in root.iterfind(".//title//v", _CHART)]
    lines += [_series_text(series, root) for series in root.iterfind(".//ser", _CHART)]
    return list(filter(None, map(one_line, lines)))


def _series_text(series: Element, chart: Element) -> str:
    name = " ".join(value.text or "" for value in series.iterfind("tx//v", _CHART))
    labels = _points(series, "cat", _own_format(chart, ".//catAx", ".//dateAx")) or _points(series, "xVal", "")
    label_format = _own_format(series, "dLbls", "../dLbls")
    if _is_on(series, "dLbls/showPercent", "../dLbls/showPercent"):
        figures = _shares(series, label_format or "0%")
        if _is_on(series, "dLbls/showVal", "../dLbls/showVal"):
            figures = {at: f"{figure} ({figures.get(at, '')})" for at, figure in _points(series, "val", "").items()}
    else:
        has_labels = _is_on(series, "dLbls/showVal", "../dLbls/showVal")
        shown_as = label_format or ("" if has_labels else _own_format(chart, ".//valAx"))
        figures = _points(series, "val", shown_as) or _points(series, "yVal", label_format)
    pairs = "; ".join(f"{labels.get(index, '')} {figure}" for index, figure in figures.items())
    return f"{name}: {pairs}" if name else pairs


def _is_on(element: Element, *paths: str) -> bool:
    """The first of the paths that is there decides."""
    switches = [switch for path in paths for switch in element.iterfind(path, _CHART)]
    return bool(switches) and switches[0].get("val", "1") in ("1", "true")


def _own_format(element: Element, *paths: str) -> str:
    """That of labels or an axis, where they do not follow the cells."""
    formats = (each for path in paths for each in element.iterfind(f"{path}/numFmt", _CHART))
    return next((each.get("formatCode", "") for each in formats if each.get("sourceLinked") not in ("1", "true")), "")


def _shares(series: Element, number_format: str) -> dict[int, str]:
    values = {at: abs(float(text)) for at, text in _points(series, "val", "General").items() if _NUMBER.fullmatch(text)}
    total = sum(values.values()) or 1
    return {at: shown_value(value / total, number_format) for at, value in values.items()}


def _points(series: Element, name: str, number_format: str) -> dict[int, str]:
    """Labels may have several levels, the innermost first. An outer one stands until the next of its level."""
    levels: dict[Element, dict[int, str]] = defaultdict(dict)
    for point in series.iterfind(f"{name}//pt", _CHART):
        level, text = next(point.iterancestors()), point.findtext("v", "", _CHART)
        if level.tag.endswith(("numCache", "numLit")) and _NUMBER.fullmatch(text):
            own_format = number_format or point.get("formatCode") or level.findtext("formatCode", "", _CHART)
            text = shown_value(float(text), own_format, _is_on(series.getroottree().getroot(), "date1904"))
        levels[level][int(point.get("idx", "0"))] = text
    inner, *outer = list(levels.values()) or [{}]
    for level_texts in outer:
        standing = ""
        for index in sorted(inner):
            standing = level_texts.get(index, standing)
            inner[index] = f"{standing} {inner[index]}"
    return dict(sorted(inner.items()))
