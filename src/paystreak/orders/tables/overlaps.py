"""Orders that are in several of the tables being read.

Exports that overlap hold the same orders again, perhaps corrected, and the later one wins. The
parts of one table hold different lines of an order, which are joined. The items tell which it is.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from paystreak.model.baskets import NO_NUMBERS
from paystreak.model.errors import asking, counted, quoted
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import as_ids, encode_ids
from paystreak.orders.tables.columns import ROW, Columns
from paystreak.orders.tables.names import stem
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs

_CLEAR = 0.1
"""At most this share of the orders may speak against a reading."""


def superseded_rows(
    rows: Rows, columns: Columns, runs: Runs, options: ReadOptions, *, are_chunks: bool
) -> np.ndarray:
    """The rows of the orders and lines that come again later, with a note on what was decided.

    Tables that `are_chunks` may have been cut anywhere, even between two lines of one item.
    """
    if "line" in columns.clues and options.repeats != "new":
        return _corrected_lines(rows, columns, runs)
    pieces = rows.pieces()
    if pieces is None or options.repeats in ("add", "new") or columns.basket == (ROW,):
        return NO_NUMBERS
    last = np.zeros(runs.count, np.int64)
    np.maximum.at(last, runs.owners, pieces)
    earlier = pieces < last[runs.owners]
    if not earlier.any():
        return NO_NUMBERS
    shared = np.flatnonzero(runs.having(earlier))
    orders = counted(len(np.unique(runs.owners[shared])), "order")
    are_cut = are_chunks and ROW not in rows.frame
    if options.repeats == "replace" or _are_exports(rows, columns, runs, shared, pieces, are_cut):
        rows.notes.append(
            f"Counted {orders} once, as in the last of the exports that overlap (such as"
            f" {rows.place(shared[-1])}). If they are parts of one table, give `repeats='add'`."
        )
        return np.flatnonzero(earlier)
    rows.notes.append(
        f"Joined the lines of {orders} from several tables, as parts of one. If they are"
        " exports that overlap, give `repeats='replace'`."
    )
    return NO_NUMBERS


def _corrected_lines(rows: Rows, columns: Columns, runs: Runs) -> np.ndarray:
    """Among messages, a later line replaces one with its id. A bare "id" needs its item too."""
    name = columns.clues["line"]
    keys = pl.DataFrame({"order": runs.owners, "line": as_ids(rows.frame[name])})
    if stem(name) == "id":
        keys = keys.with_columns(item=as_ids(rows.frame[columns.item]))
    earlier = (keys["line"].is_not_null() & ~keys.to_struct().is_last_distinct()).arg_true()
    if len(earlier):
        rows.notes.append(
            f"Left out {counted(len(earlier), 'line')} whose {name!r} comes again in the same"
            f" order, such as {rows.place(earlier[0])}. To count them all, give `repeats='new'`."
        )
    return earlier.to_numpy()


def _are_exports(
    rows: Rows,
    columns: Columns,
    runs: Runs,
    shared: np.ndarray,
    tables: np.ndarray,
    are_chunks: bool,
) -> bool:
    """An order is exported again if its last two pieces share their time and half their items."""
    run_of = runs.run_of_rows()[shared]
    instants = runs.cells.get_column("instants", default=None)
    lines = pl.DataFrame(
        {
            "order": runs.owners[shared],
            "table": tables[shared],
            "item": encode_ids(rows.frame[columns.item].gather(shared))[0],
            "time": np.zeros_like(shared) if instants is None else instants.gather(run_of),
            "row": shared,
        }
    )
    age = pl.col("table").rank("dense", descending=True).over("order")
    lines = lines.with_columns(new=age == 1, old=age == 2)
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
        f"{rows.place(row)}: order {quoted(id)} is there earlier too, with other items or another"
        " time, though many such orders have the same items. Are these exports that overlap,"
        " parts of one table, or different orders?"
    )
    raise asking(doubt, *({"repeats": choice} for choice in ("replace", "add", "new")))
