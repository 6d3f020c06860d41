"""An answer as a table to read: in a file, at the Python prompt or in a notebook.

Numbers come first, so that no column has to wait for the longest name.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from html import escape
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.model.errors import counted
from paystreak.model.money import from_units
from paystreak.output.answer import Answer
from paystreak.output.blocks import CHANGES, Block
from paystreak.output.escapes import visible
from paystreak.output.layouts import column_cells, head_cells
from paystreak.output.printer import (
    CELLS,
    COUNT,
    LEAD,
    NAMES,
    PLACE,
    UTILITY,
    Field,
    Layout,
    text_of,
)

if TYPE_CHECKING:
    import polars as pl

NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
"""The classes that keep a notebook from reading the text between two dollar signs as a formula."""

CHANGE_WIDTH = len("00,000.00")
"""The least width of a utility that entered or left. The two lists are set apart, yet line up."""

GAP = "  "
PARTS = "Contributions"
"""The title of the column that has a value per item, and so follows the items."""

_GLANCE = 25
_THOUSANDS = r"((?:^| )-?\d+)(\d{3})"
_FRACTIONS = "share", "support", "presence", "confidence", "bond", "change"
"""Columns whose names end so are shown in percent."""


def table_layout(block: Block) -> Layout:
    itemsets = block.itemsets
    decimals, widest = _utility_shape(itemsets)
    further = {title_of(name): readable(column) for name, column in itemsets.columns.items()}
    parts = further.pop(PARTS, None)
    widths = _widths(block, widest, further)
    header = GAP.join([*(title.rjust(width) for title, width in widths.items()), "Items"])
    header += "" if parts is None else f" = {PARTS}"

    def cells(rows: slice) -> pl.Series:
        padded = [GAP + own[rows].str.pad_start(widths[title]) for title, own in further.items()]
        by_field = [reduce(add, padded)] if padded else []
        by_field += [] if parts is None else [parts[rows]]
        return reduce(lambda first, second: first.append(second), by_field)

    return Layout(
        fields=[
            Field(GAP, LEAD) if block.has_changes else Field("", PLACE, widths["#"]),
            Field(GAP, UTILITY, widths["Utility"]),
            Field(GAP, COUNT, widths["Baskets"]),
            *([Field("", CELLS)] if further else []),
            Field(GAP, NAMES),
            *([] if parts is None else [Field(" = ", CELLS)]),
        ],
        end="\n",
        separator=" + ",
        name=lambda item: "".join(name_of(item, itemsets.catalog.labels)),
        openings=[*_openings(block, header + "\n"), ""],
        leads=[part.ljust(len("entered")) for part in block.by_segment().get("change", ())],
        cells=cells if itemsets.columns else None,
        decimals=decimals,
    )


def _widths(block: Block, utility: int, further: dict[str, pl.Series]) -> dict[str, int]:
    widths = {
        "#": len(f"{int(np.diff(block.starts).max()):,}"),
        "Utility": max(utility, CHANGE_WIDTH * block.has_changes),
        "Baskets": len(f"{int(block.itemsets.sets.counts.max(initial=0)):,}"),
    }
    for title, cells in further.items():
        widths[title] = int(cells.str.len_chars().to_numpy().max(initial=0))
    return {title: max(len(title), width) for title, width in widths.items()}


def name_of(item: str, labels: Mapping[str, str]) -> tuple[str, str]:
    """What to call an item, and after that its id in brackets if it has a label."""
    label = labels.get(item, item)
    return visible(label), "" if label == item else f" ({visible(item)})"


def name_of_set(items: Iterable[str], labels: Mapping[str, str]) -> str:
    """Such as "Tea (2) + Cake (4)"."""
    return " + ".join("".join(name_of(item, labels)) for item in items)


def cells_of(answer: Answer) -> dict[str, list[str]]:
    """The numbers of a short answer as text, by the title of their column."""
    rows, decimals = list(answer), _utility_shape(answer)[0]
    return {
        "Utility": [f"{row.utility:,.{decimals}f}" for row in rows],
        "Baskets": [f"{row.count:,}" for row in rows],
        **{title_of(name): readable(column).to_list() for name, column in answer.columns.items()},
    }


def glance(answer: Answer) -> str:
    """The first rows, for the Python prompt."""
    block = Block.of(answer.head(_GLANCE))
    table = b"".join(map(bytes, text_of(block, table_layout(block)))) if len(answer) else b""
    return f"<Itemsets: {_summary(answer)}>\n{table.decode()}".rstrip("\n")


def glance_as_html(answer: Answer, key: str | None = None) -> str:
    """The first rows, for a notebook."""
    head, labels = answer.head(_GLANCE), answer.catalog.labels
    items = [name_of_set(row.items, labels) for row in head]
    columns = {"#": list(map(str, range(1, len(head) + 1))), "Items": items, **cells_of(head)}

    def row(tag: str, cells: Iterable[str]) -> str:
        sides = ("left" if title == "Items" else "right" for title in columns)
        texts = zip(sides, map(escape, cells), strict=True)
        return "".join(f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in texts)

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in zip(*columns.values(), strict=True))
    caption = escape(("" if key is None else f"{key}: ") + _summary(answer))
    return (
        f'<table class="{NO_FORMULAS}"><caption>{caption}</caption>'
        f"<thead><tr>{row('th', columns)}</tr></thead><tbody>{body}</tbody></table>"
    )


def _summary(answer: Answer) -> str:
    return counted(len(answer), "set") + f", the first {_GLANCE}" * (len(answer) > _GLANCE)


def title_of(column: str) -> str:
    return visible(column).replace("_", " ").capitalize()


def readable(column: pl.Series) -> pl.Series:
    """A further column as text, with fractions rounded and money set as utilities are."""
    import polars as pl

    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f").fill_null("")
    is_list = isinstance(column.dtype, pl.List)
    values = column.explode() if is_list else column
    if values.dtype.is_float():
        factor, sign = (100, "%") if column.name.endswith(_FRACTIONS) else (1, "")
        cells = (column * factor).cast(_like(column, pl.Decimal(38, 2)), strict=False)
    elif isinstance(values.dtype, pl.Decimal):
        scale, sign = values.dtype.scale, ""
        exact = (kept for kept in range(scale + 1) if (values.round(kept) == values).all())
        cells = column.cast(_like(column, pl.Decimal(38, _shown(next(exact), scale))))
    elif values.dtype.is_integer():
        cells, sign = column, ""
    else:
        return column_cells(column, visible, "", ("", " + ", ""))
    cells = cells.cast(_like(column, pl.String))
    return (_with_commas(cells.list.join(" + ") if is_list else cells) + sign).fill_null("")


def _like(column: pl.Series, kind: Any) -> Any:
    """The type of this column with values of another kind."""
    import polars as pl

    return pl.List(kind) if isinstance(column.dtype, pl.List) else kind


def _with_commas(numbers: pl.Series) -> pl.Series:
    while numbers.str.contains(_THOUSANDS).any():
        numbers = numbers.str.replace_all(_THOUSANDS, "${1},${2}")
    return numbers


def _shown(needed: int, scale: int) -> int:
    """Money keeps its cents, and more decimals only where some amount needs them."""
    return max(needed, min(scale, 2))


def _utility_shape(itemsets: Answer) -> tuple[int, int]:
    """The decimals that show every utility exactly, and the width of the widest."""
    units, scale = itemsets.sets.utilities, itemsets.catalog.scale
    divisor = int(np.gcd.reduce(units, initial=0))
    needed = next(kept for kept in range(scale + 1) if divisor % 10 ** (scale - kept) == 0)
    decimals = _shown(needed, scale)
    extremes = int(units.min(initial=0)), int(units.max(initial=0))
    return decimals, max(len(f"{from_units(each, scale):,.{decimals}f}") for each in extremes)


def _openings(block: Block, header: str) -> Iterator[str]:
    titles = (f"\n{title}\n" for title in titles_of(block))
    if block.has_changes:
        for title in titles:
            yield from (title if part == CHANGES[0] else "" for part in block.parts)
        return
    for title, size in zip(titles if block.heads else [""], np.diff(block.starts), strict=True):
        yield title + (header if size else "No sets.\n")


def titles_of(block: Block) -> Iterator[str]:
    """Each answer's key and window, in words."""
    heads = block.heads
    keys = head_cells(heads["key"], visible) if "key" in heads else None
    if not block.parts:
        yield from keys or ()
        return
    timed = heads["end"].dtype.kind == "M"
    edges = zip(head_cells(heads["start"], str), head_cells(heads["end"], str), strict=True)
    for index, (start, end) in enumerate(edges):
        baskets = int(heads["baskets"][index])
        if timed:
            title = f"{_moment(start)} until {_moment(end)}, {counted(baskets, 'basket')}"
        else:
            title = f"Baskets {start:,} to {end:,}"
        filling = "" if heads["full"][index] else " (window still filling)"
        yield (f"{keys[index]}: " if keys else "") + title + filling


def _moment(iso: str) -> str:
    return iso[:19].removesuffix("T00:00:00").replace("T", " ")
