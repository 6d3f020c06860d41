"""Tables that Rich draws: answers in colour on a terminal, and the tables of other results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from paystreak.output.answer import Answer, Itemset
from paystreak.output.blocks import CHANGES, Block
from paystreak.output.table import (
    CHANGE_WIDTH,
    GAP,
    PARTS,
    cells_of,
    name_of,
    readable,
    title_of,
    titles_of,
)

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 1_000
"""More rows than this scroll by unread, so they get no colours and no wrapping."""

_NARROWEST = 24  # With less room than this beside the numbers, the items go under them.
_INDENT = 4
_GLUE = "\ue000"  # Stands for a space at which a line must not be broken.
_PADDING = re.compile(r" +((?:\x1b\[0m)?)$")
_MARKS = {"entered": Text("entered", "green"), "left": Text("left   ", "red")}


def screen_lines(block: Block, moves: Sequence[Text] = ()) -> list[str]:
    """A block's titles and tables, in colour and wrapped between items to fit the terminal.

    `moves` stand before the rows, in a column of their own.
    """
    screen = Console(force_terminal=True)
    is_plain = screen.no_color or screen.is_dumb_terminal
    return _drawn(_sections(block, moves, screen.width), screen.width, coloured=not is_plain)


def text_table(frame: pl.DataFrame) -> str:
    """A frame's rows under their titles, with numbers to the right."""
    columns = (
        Column(title_of(name), justify="right" if kind.is_numeric() else "left")
        for name, kind in frame.schema.items()
    )
    table = Table(*columns, box=None, pad_edge=False)
    for cells in zip(*map(readable, frame), strict=True):
        table.add_row(*cells)
    return "\n".join(_drawn([table], 1 << 20, coloured=False))


def _drawn(parts: Iterable[RenderableType], width: int, *, coloured: bool) -> list[str]:
    console = Console(
        width=width,
        height=1,
        color_system="standard" if coloured else None,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return [_PADDING.sub(r"\1", line).replace(_GLUE, " ") for line in captured.get().splitlines()]


def _sections(block: Block, moves: Sequence[Text], width: int) -> Iterator[RenderableType]:
    answer, titles, parts = block.itemsets.ordered(), titles_of(block), block.parts or ("",)
    for segment, (first, end) in enumerate(pairwise(block.starts.tolist())):
        part = parts[segment % len(parts)]
        if block.heads and part != CHANGES[1]:
            yield Text(f"\n{next(titles)}", "bold cyan")
        if end > first:
            yield from _rows(answer[first:end], _MARKS.get(part), moves, width)
        elif not block.has_changes:
            yield Text("No sets.", "dim")


def _rows(
    answer: Answer, mark: Text | None, moves: Sequence[Text], width: int
) -> Iterator[RenderableType]:
    """Rows that are numbered under a header or, with a `mark`, that entered or left."""
    numbers: dict[str, Sequence[Any]] = {"": moves} if moves else {}
    numbers["#"] = [mark or f"{place + 1:,}" for place in range(len(answer))]
    numbers |= cells_of(answer)
    contributions = numbers.pop(PARTS, [None] * len(answer))
    least = {"Utility": CHANGE_WIDTH} if mark else {}
    widths = [max(least.get(title, 0), *map(len, [title, *own])) for title, own in numbers.items()]
    room = width - sum(widths) - len(GAP) * len(widths)
    is_beside = room >= _NARROWEST
    room = room if is_beside else width - _INDENT
    items = [_items(row, answer, own, room) for row, own in zip(answer, contributions, strict=True)]
    title = "Items" + f" = {PARTS}" * (contributions[0] is not None)
    rows = [(*numbers, title)] * (mark is None) + list(zip(*numbers.values(), items, strict=True))
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, len(GAP)))
    for *cells, own in rows:
        left = _side_by_side(cells, widths, width)
        if is_beside:
            table.add_row(left, own, style="bold" * (own is title))
        else:
            yield left
            if own is not title:
                yield Padding.indent(own, _INDENT)
    if is_beside:
        yield table


def _side_by_side(cells: Sequence[Any], widths: list[int], room: int) -> Text:
    """Cells to the right of their columns. Every row breaks at the same one, if it must."""
    text, used = Text(), 0
    for place, (cell, size) in enumerate(zip(cells, widths, strict=True)):
        gap = GAP if used + len(GAP) + size <= room else "\n" + GAP
        used = (used if gap == GAP else 0) + len(GAP) * bool(place) + size
        text.append(gap * bool(place) + " " * (size - len(cell))).append(cell)
    return text


def _items(row: Itemset, answer: Answer, contributions: str | None, room: int) -> Text:
    """A line breaks between items or, where one is wider than the `room`, between its words."""
    text = Text()
    for place, item in enumerate(row.items):
        label, id = name_of(item, answer.catalog.labels)
        if cell_len(f"+ {label}{id}") <= room:
            label, id = label.replace(" ", _GLUE), id.replace(" ", _GLUE)
        text.append(f" +{_GLUE}" * (place > 0) + label).append(id, "dim")
    return text if contributions is None else text.append(f" ={_GLUE}{contributions}")
