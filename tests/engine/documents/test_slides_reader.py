"""The order of a slide's boxes, and charts as they are shown."""

import io
import random
from datetime import date

import pptx
import pytest
from lxml import etree
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from ragsnap.engine.documents.readers.slides import read_pptx


@pytest.fixture
def deck():
    return pptx.Presentation()


def lines(deck):
    deck.save(packed := io.BytesIO())
    return [line for line in read_pptx(packed.getvalue()).text.split("\n") if line.strip("# ")]


LONG = " says a good deal more"


@pytest.mark.parametrize(
    "boxes",
    [
        [("A", 2, 5, 15, 1.5), ("B", 2.2, 7, 15, 1.5), ("C", 1.9, 11, 9, 1.5)],
        [("A", 1, 5.1, 7, 8), ("B", 9, 5, 7, 8), ("C", 17, 4.9, 7, 8)],
        [("A", 1, 4, 10, 1), (f"B{LONG}", 1, 7, 10, 1), ("C", 12, 4, 10, 1), (f"D{LONG}", 12, 7, 10, 1)],
        [("A", 1, 4, 4, 1), (f"B{LONG}", 9, 4, 10, 1), ("C", 1, 6, 4, 1), (f"D{LONG}", 9, 6, 10, 1)],
        [("A", 1, 4, 9, 1), ("B", 1, 5.2, 9, 1), ("C", 13, 4, 9, 1), ("D", 13, 5.2, 9, 1)],
        [
            ("Above", 1, 2, 22, 1),
            ("A", 1, 4, 10, 1),
            (f"B{LONG}", 1, 5, 10, 6),
            ("C", 12, 4, 10, 1),
            (f"D{LONG}", 12, 5, 10, 6),
            ("Below", 1, 15, 22, 1),
        ],
        [("A", 1, 4, 9, 1), ("B", 1, 6, 9, 1), ("C", 1, 8, 9, 1), (f"D{LONG}", 12, 4, 9, 6)],
        [("A", 15, 2, 5, 1), ("B", 8, 5, 5, 1), ("C", 1, 8, 5, 1)],
        [("A", 1, 2, 20, 12), ("B", 2, 5, 18, 6)],
    ],
    ids=["stack", "row", "headed", "labelled", "near", "spanned", "beside", "stairs", "overlapping"],
)
def test_boxes_are_read_by_their_places_in_whatever_order_they_were_made(deck, boxes):
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for text, *place in random.Random(1).sample(boxes[::-1], len(boxes)):
        shapes.add_textbox(*map(Cm, place)).text = text
    assert lines(deck) == [text for text, *_ in boxes]


def test_a_placeholder_stands_where_its_layout_puts_it_and_a_group_stays_whole(deck):
    slide = deck.slides.add_slide(deck.slide_layouts[4])
    texts = ["Boats", "Canoes", "For two people", "Punts", "For six people"]
    for placeholder, text in zip(list(slide.placeholders), texts, strict=True):
        placeholder.text = text
        slide.shapes[0].element.addprevious(placeholder.element)
    group = slide.shapes.add_group_shape().shapes
    for top, text in ((18.5, "Last"), (17.5, "Then")):
        group.add_textbox(Cm(1), Cm(top), Cm(23), Cm(0.5)).text = text
    assert lines(deck) == ["# Boats", *texts[1:], "Then", "Last"]


@pytest.mark.parametrize(
    "ink",
    [
        "<p:contentPart {}/>",
        '<m:AlternateContent xmlns:m="http://schemas.openxmlformats.org/markup-compatibility/2006" {}>'
        '<m:Choice Requires="p"><p:contentPart/></m:Choice></m:AlternateContent>',
    ],
)
def test_ink_is_no_damage(deck, ink):
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Boats"
    space = 'xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main"'
    slide.shapes.title.element.addnext(etree.fromstring(ink.format(space)))
    assert lines(deck) == ["# Boats"]


def chart(deck, categories, values, number_format="General", kind=XL_CHART_TYPE.COLUMN_CLUSTERED):
    data = CategoryChartData(number_format)
    if isinstance(categories, dict):
        for outer, inner in categories.items():
            category = data.add_category(outer)
            for name in inner:
                category.add_sub_category(name)
    else:
        data.categories = categories
    data.add_series("Hires", values)
    return deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(kind, 0, 0, Cm(9), Cm(9), data).chart


@pytest.mark.parametrize(
    ("categories", "values", "number_format", "expected"),
    [
        (["May", "June"], (0.25, 0.125), "0.0%", "May 25.0%; June 12.5%"),
        (["May"], (1200,), "$#,##0", "May $1,200"),
        (["May", "June"], (None, 4.4), "General", "June 4.4"),
        ([date(2031, 3, 4)], (2,), "General", "2031-03-04 2"),
        ({"2030": ["Q3", "Q4"], "2031": ["Q1"]}, (1, 2, 3), "General", "2030 Q3 1; 2030 Q4 2; 2031 Q1 3"),
    ],
)
def test_a_chart_reads_as_its_cells_are_formatted(deck, categories, values, number_format, expected):
    chart(deck, categories, values, number_format)
    assert lines(deck) == [f"Hires: {expected}"]


def test_a_charts_own_labels_come_before_its_cells(deck):
    labels = chart(deck, ["May"], (0.5,)).series[0].data_labels
    labels.show_value, labels.number_format = True, "0%"
    chart(deck, ["May"], (0.25,)).value_axis.tick_labels.number_format = "0%"
    labels = chart(deck, ["Canoes", "Punts"], (30, 10), kind=XL_CHART_TYPE.PIE).series[0].data_labels
    labels.show_percentage, labels.show_value = True, False
    assert lines(deck) == ["Hires: May 50%", "Hires: May 25%", "Hires: Canoes 75%; Punts 25%"]
