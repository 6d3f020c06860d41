"""A list of integers per item, all in one vector. A list grows at its end and shrinks at either."""

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Record, Vector

_SPARE_CELLS = 1024


class Span(Record):
    """A list holds cells start:end, and may grow up to `limit` where it stands."""

    start: int
    end: int
    limit: int


class Lists(Record):
    spans: Vector[Span]  # By item.
    cells: Vector[int]
    packed: int  # How many cells were in use after the last packing.
    spare: Vector[int]


@step
def append(lists: Lists, item: int, value: int) -> None:
    """Add a value to an item's list. Any list may move."""
    span, cells = lists.spans[item], lists.cells
    if span.end == span.limit:
        if len(cells) > 2 * lists.packed + len(lists.spans) + _SPARE_CELLS:
            pack(lists)
        start, size = len(cells), span.end - span.start
        cells.resize(start + size + size // 2 + 2)
        for place in range(size):
            cells[start + place] = cells[span.start + place]
        span.start, span.end, span.limit = start, start + size, len(cells)
    cells[span.end] = value
    span.end += 1


@step
def pack(lists: Lists) -> None:
    """Close the gaps that moved and shrunken lists have left."""
    cells, spare = lists.cells, lists.spare
    spare.resize(0)
    for item in range(len(lists.spans)):
        span, start = lists.spans[item], len(spare)
        for place in range(span.start, span.end):
            spare.append(cells[place])
        span.start, span.end = start, len(spare)
        spare.resize(span.end + (span.end - start) // 4)
        span.limit = len(spare)
    lists.packed = len(spare)
    cells.resize(lists.packed)
    for place in range(lists.packed):
        cells[place] = spare[place]
