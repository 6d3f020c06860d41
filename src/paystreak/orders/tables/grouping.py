"""Products grouped by their columns: mined as categories, or with categories above them."""

from __future__ import annotations

import numpy as np
import polars as pl

from paystreak.model.errors import InputError, counted, quoted
from paystreak.model.taxonomy import NO_TAXONOMY, Taxonomy
from paystreak.orders.tables.cells import encode_ids
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.rows import Rows


def as_categories(
    rows: Rows, columns: Columns, items: np.ndarray, ids: pl.Series
) -> tuple[np.ndarray, pl.Series]:
    """A code per row for its category, and the name of each code."""
    codes, names = encode_ids(rows.frame[str(columns.category)])
    if len(lacking := ids.gather(np.unique(items[names.is_null().to_numpy()[codes]])).drop_nulls()):
        rows.notes.append(
            f"Mined as '(no category)': {counted(len(lacking), 'item')} with no "
            f"{columns.category!r}, such as {quoted(lacking[0])}."
        )
    merged, names = encode_ids(names.fill_null("(no category)"))
    return merged[codes], names


def levels_above(rows: Rows, columns: Columns, items: np.ndarray, ids: pl.Series) -> Taxonomy:
    """The categories of each item, called COLUMN=VALUE. A blank puts it in none at that level."""
    if not columns.level:
        return NO_TAXONOMY
    by_level = []
    levels: dict[str, str] = {}
    for column in columns.level:
        name = column.removeprefix("products.")
        codes, values = encode_ids(rows.frame[column])
        filled = np.flatnonzero(values.is_not_null().to_numpy()[codes])
        first = np.full(len(ids), len(values))
        first[items[filled[::-1]]] = codes[filled[::-1]]
        for row in filled[first[items[filled]] != codes[filled]][:1].tolist():
            one, other = (quoted(values[int(code)]) for code in (first[items[row]], codes[row]))
            raise InputError(
                f"{rows.place(row)}: item {quoted(ids[int(items[row])])} has two parents in"
                f" {column!r}, {one} and {other}. Take that column from a `products` table."
            )
        categories = (name + "=" + values).extend_constant(None, 1).gather(first)
        by_level.append(categories.to_list())
        levels |= dict.fromkeys(categories.drop_nulls().unique().sort().to_list(), name)
    chains = list(zip(*by_level, strict=True))
    shared = {chain: tuple(filter(None, chain)) for chain in set(chains)}
    return Taxonomy({id: shared[own] for id, own in zip(ids, chains, strict=True) if id}, levels)
