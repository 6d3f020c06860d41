"""From tables of order lines to baskets, by the steps that the package's docstring lists.

Neighbouring rows mostly share their basket, time and customer. Those cells are read once per
run of such rows, and only items and amounts once per row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from paystreak.model.account import Account
from paystreak.model.baskets import Baskets
from paystreak.model.errors import InputError
from paystreak.orders.assembly import from_item_lists
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import doubts
from paystreak.orders.tables.base import Table
from paystreak.orders.tables.columns import ROW, choose_columns
from paystreak.orders.tables.filters import Condition
from paystreak.orders.tables.folders import with_folders
from paystreak.orders.tables.lookups import with_lookups
from paystreak.orders.tables.overlaps import superseded_rows
from paystreak.orders.tables.rows import drop_headers, drop_totals, fill_basket_ids, load_rows
from paystreak.orders.tables.runs import read_runs
from paystreak.orders.tables.sales import Sales
from paystreak.orders.tables.unfolding import bare_baskets, start_with_ids, unfolded

_OF_RUNS = "basket", "time", "customer", "outlet"


def from_tables(
    first: Table, others: Iterable[Table], options: ReadOptions, *, are_chunks: bool = False
) -> Baskets:
    """The baskets in tables of any layout. The others need the columns chosen in the first.

    Tables that `are_chunks` may be stretches of one table, cut at any row.
    """
    if (cells := bare_baskets(first, options)) is not None:
        return _from_bare_baskets(first, cells, others, options)
    first = with_folders(unfolded(first, options), first.folders)
    alike = replace(options, layout=first.header.layout or "lines")
    joined, lookups = with_lookups(first, options)
    if options.item is None and not first.header.usual("item"):
        keys = (key for each in lookups if each.role == "products" for key in each.keys)
        options = replace(options, item=next(keys, None))
    columns = choose_columns(joined.header, options, joined.peek)
    conditions = Condition.all_in(options, joined.header)
    roles = columns.roles() + [role for each in conditions.values() for role in each.roles()]
    own = [(role, name) for role, name in roles if name in first.header.names]
    own += [("item", key) for each in lookups for key in each.keys]
    tables = chain([first], (with_folders(unfolded(own, alike), own.folders) for own in others))
    found = {"cancelled", "order_discount", "order_refund"} - options.given()
    optional = {name for role, name in roles if role in found}
    rows = load_rows(tables, own, {*columns.clues.values(), *optional})
    if ROW not in rows.frame and all(own in rows.frame for own in (columns.item, *columns.basket)):
        drop_headers(rows, columns)
        drop_totals(rows, columns)
        fill_basket_ids(rows, columns)
    rows.reject_misfits()
    for each in lookups:
        each.lend(rows, roles)
    loaded = [name for name in rows.frame.columns if name == ROW or not name.startswith("\0")]
    if columns.export is None and not set(loaded) <= set(joined.header.names):
        # A later table has brought a column that the first lacks, such as a discount.
        columns = choose_columns(replace(joined.header, names=loaded), options, rows.peek)
    columns = doubts.settle_item(rows, columns, options)
    runs = read_runs(rows, columns, options)
    if len(superseded := superseded_rows(rows, columns, runs, options, are_chunks=are_chunks)):
        rows.drop(superseded)
        runs = read_runs(rows, columns, options)
    if not rows.faults:  # Free the columns that the runs replace, as no error will quote them.
        in_use = {name for role, name in [*roles, *columns.roles()] if role not in _OF_RUNS}
        for name in {name for role, name in columns.roles() if role in _OF_RUNS} - in_use - {ROW}:
            rows.frame.drop_in_place(name)
    return Sales(rows, columns, runs, conditions, options).baskets()


def _from_bare_baskets(
    first: Table, cells: Iterator[Any], others: Iterable[Table], options: ReadOptions
) -> Baskets:
    source = first.header.source
    options.refuse_columns(f"{source}, which has no header", ("layout", "sheet", "separator"))
    lists = list(cells)
    for table in others:
        if (more := bare_baskets(table, replace(options, layout="baskets"))) is None:
            raise InputError(f"{source} has no header, and {table.header.source} has one")
        lists += more
    notes: tuple[str, ...] = ()
    if start_with_ids(lists):
        lists, notes = [row[1:] for row in lists], ("Each row's first cell was read as its id.",)
    baskets = from_item_lists(lists, source)
    account = Account(rows=len(baskets), measure="lines", columns="`layout='baskets'`")
    return replace(baskets, account=account, warnings=notes)
