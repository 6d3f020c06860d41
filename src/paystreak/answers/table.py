"""The table for reading. Numbers come first, so no column has to wait for the longest name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from paystreak.answers.blocks import CHANGES, Block
from paystreak.answers.cells import column_cells, head_cells
from paystreak.answers.escapes import visible
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.kernels.printing import CELLS, COUNT, LEAD, NAMES, PLACE, UTILITY
from paystreak.answers.text import Field, Layout, text_of
from paystreak.money import from_units

if TYPE_CHECKING:
    import polars as pl

GAP = "  "
_THOUSANDS = r"((?:^| )-?\d+)(\d{3})"
_PARTS = "Contributions"  # This column has a value per item, so it follows the items.
_FRACTIONS = ("share", "support", "presence")  # Columns whose names end so are shown in percent.


class Look(NamedTuple):
    """Patterns for the pieces of a table. A screen has its own, with colours."""

    title: str = "{}"
    header: str = "{}"
    aside: str = "{}"
    entered: str = "{}"
    left: str = "{}"
    first_item: str = GAP
    next_item: str = " + "
    parts: str = " = "


PLAIN = Look()


def table_layout(block: Block, look: Look = PLAIN) -> Layout:
    itemsets = block.itemsets
    decimals, widest = _utility_shape(itemsets)
    further = {title_of(name): readable(column) for name, column in itemsets.columns.items()}
    parts = further.pop(_PARTS, None)
    widths = _widths(block, widest, further)
    header = GAP.join([*(title.rjust(width) for title, width in widths.items()), "Items"])
    header += "" if parts is None else f" = {_PARTS}"

    def cells(rows: slice) -> pl.Series:
        padded = [GAP + own[rows].str.pad_start(widths[title]) for title, own in further.items()]
        by_field = [reduce(add, padded)] if padded else []
        by_field += [] if parts is None else [parts[rows]]
        return reduce(lambda first, second: first.append(second), by_field)

    marks = {"entered": look.entered.format("entered"), "left": look.left.format("left   ")}
    return Layout(
        fields=[
            Field(GAP, LEAD) if block.has_changes else Field("", PLACE, widths["#"]),
            Field(GAP, UTILITY, widths["Utility"]),
            Field(GAP, COUNT, widths["Baskets"]),
            *([Field("", CELLS)] if further else []),
            Field(look.first_item, NAMES),
            *([] if parts is None else [Field(look.parts, CELLS)]),
        ],
        end="\n",
        separator=look.next_item,
        name=partial(_name, itemsets.catalog.labels, look),
        openings=[*_openings(block, look, look.header.format(header) + "\n"), ""],
        leads=[marks[part] for part in block.by_segment().get("change", ())],
        cells=cells if itemsets.columns else None,
        decimals=decimals,
    )


def _widths(block: Block, utility: int, further: dict[str, pl.Series]) -> dict[str, int]:
    widths = {
        "#": len(f"{int(np.diff(block.starts).max()):,}"),
        # What entered and what left may come in two blocks, which should line up.
        "Utility": max(utility, len("00,000.00") * block.has_changes),
        "Baskets": len(f"{int(block.itemsets.sets.counts.max(initial=0)):,}"),
    }
    for title, cells in further.items():
        widths[title] = int(cells.str.len_chars().to_numpy().max(initial=0))
    return {title: max(len(title), width) for title, width in widths.items()}


def _name(labels: Mapping[str, str], look: Look, item: str) -> str:
    label = labels.get(item, item)
    return visible(label) + ("" if label == item else look.aside.format(f" ({visible(item)})"))


def table_text(block: Block, look: Look = PLAIN) -> str:
    return b"".join(map(bytes, text_of(block, table_layout(block, look)))).decode()


def title_of(column: str) -> str:
    return visible(column).replace("_", " ").capitalize()


def readable(column: pl.Series) -> pl.Series:
    """A further column as text, with fractions rounded and money set as utilities are."""
    import polars as pl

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


def _utility_shape(itemsets: Itemsets) -> tuple[int, int]:
    """The decimals that show every utility exactly, and the width of the widest."""
    units, scale = itemsets.sets.utilities, itemsets.catalog.scale
    divisor = int(np.gcd.reduce(units, initial=0))
    needed = next(kept for kept in range(scale + 1) if divisor % 10 ** (scale - kept) == 0)
    decimals = _shown(needed, scale)
    extremes = int(units.min(initial=0)), int(units.max(initial=0))
    return decimals, max(len(f"{from_units(each, scale):,.{decimals}f}") for each in extremes)


def _openings(block: Block, look: Look, header: str) -> Iterator[str]:
    titles = (f"\n{look.title.format(title)}\n" for title in titles_of(block))
    if block.has_changes:
        for title in titles:
            yield from (title if part == CHANGES[0] else "" for part in block.parts)
        return
    for title, size in zip(titles if block.heads else [""], np.diff(block.starts), strict=True):
        yield title + (header if size else look.aside.format("No sets.") + "\n")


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
            title = (
                f"{_moment(start)} until {_moment(end)}, {baskets:,} basket{'s' * (baskets != 1)}"
            )
        else:
            title = f"Baskets {start:,} to {end:,}"
        filling = "" if heads["full"][index] else " (window still filling)"
        yield (f"{keys[index]}: " if keys else "") + title + filling


def _moment(iso: str) -> str:
    return iso[:19].removesuffix("T00:00:00").replace("T", " ")
