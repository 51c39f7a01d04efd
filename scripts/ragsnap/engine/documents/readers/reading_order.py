"""The order in which a person reads the boxes of a slide: from the top down, and a column at a time."""

from collections.abc import Iterator
from typing import NamedTuple

# A frame is larger than its text, so two may overlap by this share of their size and still stand apart.
_SLACK = 0.2
# A text that is so many times as long as another is no heading or label like it.
_LONGER = 1.5


class Box(NamedTuple):
    top: float
    left: float
    bottom: float
    right: float
    # Of its text.
    length: int
    # In the order in which the boxes were made.
    number: int

    def holds(self, other: "Box") -> bool:
        """Whether the other's middle lies within this one."""
        across, down = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left < across < self.right and self.top < down < self.bottom


def in_reading_order(boxes: list[Box]) -> Iterator[Box]:
    rows, columns = _rows(boxes), _columns(boxes)
    if len(columns) > 1:
        parts = rows if len(rows) > 1 and _is_read_across(rows, columns) else columns
    else:
        parts = _with_columns_whole(rows)
    if len(parts) > 1:
        for part in parts:
            yield from in_reading_order(part)
    else:
        yield from sorted(boxes, key=lambda box: (box.top, box.left, box.number))


def _rows(boxes: list[Box]) -> list[list[Box]]:
    return _strips({box: (box.top, box.bottom) for box in boxes})


def _columns(boxes: list[Box]) -> list[list[Box]]:
    return _strips({box: (box.left, box.right) for box in boxes})


def _strips(extents: dict[Box, tuple[float, float]]) -> list[list[Box]]:
    """The groups between which a straight line can be drawn."""
    cores = (
        (start + _SLACK * (end - start), end - _SLACK * (end - start), box) for box, (start, end) in extents.items()
    )
    strips: list[list[Box]] = []
    reached = float("-inf")
    for start, end, box in sorted(cores):
        if start > reached:
            strips.append([])
        strips[-1].append(box)
        reached = max(reached, end)
    return strips


def _with_columns_whole(rows: list[list[Box]]) -> list[list[Box]]:
    """Something spans the slide, such as a subtitle. The rows above or below it may still form columns."""
    parts: list[list[Box]] = []
    for row in rows:
        if parts and 1 < len(_columns(parts[-1])) <= len(_columns(parts[-1] + row)):
            parts[-1] = parts[-1] + row
        else:
            parts.append(row)
    return parts


def _is_read_across(rows: list[list[Box]], columns: list[list[Box]]) -> bool:
    """In a grid, the first box heads or labels the neighbour that says more, or else the one that is nearer."""
    if len(rows[0]) == 1:
        # Steps of a staircase, or a note above the second column.
        return all(len(row) == 1 for row in rows) or (rows[0][0] not in columns[0] and len(rows[1]) == 1)
    first, beside = sorted(rows[0], key=lambda box: box.left)[:2]
    below = min(rows[1], key=lambda box: box.left)
    if max(beside.length, below.length) > _LONGER * min(beside.length, below.length):
        return beside.length > below.length
    return beside.left - first.right < below.top - first.bottom
