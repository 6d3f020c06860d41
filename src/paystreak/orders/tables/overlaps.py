"""Orders that are in several of the tables being read.

Exports that overlap hold the same orders again, perhaps corrected, and the later one wins. The
parts of one table hold different lines of an order, which are joined. The items tell which it is.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from paystreak.model.errors import asking, counted, quoted
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import encode_ids
from paystreak.orders.tables.columns import ROW, Columns
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs

_CLEAR = 0.1
"""At most this share of the orders may speak against a reading."""


def superseded_rows(
    rows: Rows, columns: Columns, runs: Runs, options: ReadOptions, *, are_chunks: bool
) -> np.ndarray:
    """The rows of the orders that a later table has again, with a note on what was decided.

    Tables that `are_chunks` may have been cut anywhere, even between two lines of one item.
    """
    if len(rows.sources) < 2 or options.repeats in ("add", "new") or columns.basket == (ROW,):
        return np.empty(0, np.int64)
    tables, last = rows.tables(), np.zeros(runs.count, np.int64)
    np.maximum.at(last, runs.owners, tables)
    earlier = tables < last[runs.owners]
    if not earlier.any():
        return np.empty(0, np.int64)
    shared = np.flatnonzero(runs.having(earlier))
    orders = counted(len(np.unique(runs.owners[shared])), "order")
    if options.repeats != "replace" and not _are_exports(
        rows, columns, runs, shared, tables, are_chunks
    ):
        rows.notes.append(
            f"Joined the lines of {orders} from several tables, as parts of one. If they are"
            " exports that overlap, give `repeats='replace'`."
        )
        return np.empty(0, np.int64)
    rows.notes.append(
        f"Counted {orders} once, as in the last of the exports that overlap. If they are parts of"
        " one table, give `repeats='add'`."
    )
    return np.flatnonzero(earlier)


def _are_exports(
    rows: Rows,
    columns: Columns,
    runs: Runs,
    shared: np.ndarray,
    tables: np.ndarray,
    are_chunks: bool,
) -> bool:
    """An order is exported again if its last two pieces share their time and half their items."""
    run_of = np.repeat(np.arange(len(runs.sizes)), runs.sizes)[shared]
    lines = pl.DataFrame(
        {
            "order": runs.owners[shared],
            "table": tables[shared],
            "item": encode_ids(rows.frame[columns.item].gather(shared))[0],
            "time": runs.cells["instants"].gather(run_of)
            if "instants" in runs.cells
            else np.zeros_like(shared),
            "row": shared,
        }
    )
    age = pl.col("table").rank("dense", descending=True).over("order")
    new, old = (age == 1), (age == 2)
    lines = lines.with_columns(new=new, old=old)
    items, times = pl.col("item"), pl.col("time")
    of_new, of_old = items.filter("new").unique(), items.filter("old").unique()
    orders = lines.group_by("order", maintain_order=True).agg(
        common=of_new.len() + of_old.len() - items.filter(pl.col("new") | pl.col("old")).n_unique(),
        fewer=pl.min_horizontal(of_new.len(), of_old.len()),
        gap=(times.filter("new").min() - times.filter("old").min()).abs().fill_null(0),
        is_cut=pl.col("row").max() - pl.col("row").min() < pl.len(),
        row=pl.col("row").max(),
    )
    is_alike = (orders["common"] > 0) & (2 * orders["common"] >= orders["fewer"])
    is_again = is_alike & (orders["gap"] == 0)
    if are_chunks and orders["is_cut"].all():
        return False
    share = is_again.sum() / len(orders)
    if share >= 1 - _CLEAR or (share <= _CLEAR and is_alike.sum() < (1 - _CLEAR) * len(orders)):
        return share >= 1 - _CLEAR
    row = int(orders["row"].filter(~is_again)[0])
    id = runs.cells["ids"][int(run_of[shared.searchsorted(row)])]
    doubt = (
        f"{rows.place(row)}: order {quoted(id)} is"
        " in an earlier table too, with other items or another time, though many orders there have"
        " the same items. Are these exports that overlap, parts of one table, or different orders?"
    )
    raise asking(doubt, *({"repeats": choice} for choice in ("replace", "add", "new")))
