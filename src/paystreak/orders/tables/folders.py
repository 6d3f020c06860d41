"""Partitioned folders: the columns that files have by where they lie, and which files are needed.

A file is passed over only where the answer is the same without it. So a condition must be about
whole orders, dated folders must hold the sales of their dates, and no return may reach across.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import compress, takewhile
from typing import Any

import numpy as np
import polars as pl

from paystreak.model import progress
from paystreak.model.errors import InputError, OptionError
from paystreak.model.schedule import Period
from paystreak.model.span import Span
from paystreak.model.times import DAY, to_micros
from paystreak.orders.files import load
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import folder_columns, has_parquet_name, is_parquet, name_of
from paystreak.orders.tables.base import Table
from paystreak.orders.tables.cells import as_ids, as_text
from paystreak.orders.tables.columns import Header
from paystreak.orders.tables.dates import read_times
from paystreak.orders.tables.filters import Condition
from paystreak.orders.tables.names import is_usual, simplified
from paystreak.orders.tables.opening import open_tables
from paystreak.orders.tables.rows import Rows

_OF_A_WHOLE_ORDER = {
    *("country", "region", "state", "city", "market", "site", "channel", "tenant", "currency"),
    *("year", "month", "week", "day", "dt", "ds"),
}
_OF_RETURNS = "basket", "customer", "quantity"
_ALL_TIME = -(2**62), 2**62
_MONTH, _YEAR = Span.of("month", "1mo"), Span.of("year", "12mo")


def with_folders(table: Table, folders: Mapping[str, str | None]) -> Table:
    """The table with its folders' columns, apart from those that it has itself."""
    added = {name: cell for name, cell in folders.items() if not table.header.matching(name)}
    if not added:
        return table

    def widened(read: Any, names: Iterable[str]) -> pl.DataFrame:
        roles = names if isinstance(names, dict) else dict.fromkeys(names, "")
        own = {name: role for name, role in roles.items() if name not in added}
        frame = read(own or {table.header.names[-1]: ""})
        return frame.with_columns(pl.lit(added[n], pl.String).alias(n) for n in roles if n in added)

    def head(names: Sequence[str]) -> pl.DataFrame:
        return widened(lambda own: table.head(list(own)), names).select(names)

    header = replace(table.header, names=[*table.header.names, *added])
    return replace(table, header=header, load=partial(widened, table.load), head=head)


def needed_partitions(files: list[Any], options: ReadOptions, period: Period) -> list[Any]:
    """Those of a partitioned folder's files that bear on the baskets of the period and `where`."""
    if options.given() & {"items_where", "across", "orders"}:  # These look at all the lines.
        return files
    folders = [folder_columns(name_of(file)) for file in files]
    meets, is_by_key = _meeting_where(pl.DataFrame(folders, infer_schema_length=None), options)
    spans = np.array(list(map(_span_of, folders)))
    # The `core` files lie in the period, and the `near` ones may hold some of its sales.
    core = meets & _overlapping(spans, period, 0)
    if core.all() or not core.any() or not (first := _opened(files[core.argmax()], options)):
        return files
    if (margin := _margin(first, spans[core.argmax()], options)) is None:
        core = near = meets
    else:
        near = meets & _overlapping(spans, period, margin)
    # A refund belongs with its order, and a return with a sale to the same customer.
    order, customer, quantity = (_columns(first.header, role, options)[:1] for role in _OF_RETURNS)
    reaches = dict.fromkeys(order, meets) if quantity else {}
    if customer and quantity and options.returns != "apart":
        reaches[customer[0]] = meets | (not is_by_key)
    candidates = np.any([near, *reaches.values()], axis=0)
    # A text file would have to be read whole to look for returns, so every candidate is kept.
    if not all(map(has_parquet_name, files)):
        return list(compress(files, candidates))
    if not (candidates & ~core).any():
        return list(compress(files, core))
    places = np.flatnonzero(candidates)
    opened = {at: _opened(files[at], options, is_needed=core[at]) for at in places}
    tables = {int(at): table for at, table in opened.items() if table}
    needed = {at for at in tables if near[at]}
    if reaches:
        needed |= _sharing_returns(tables, needed, list(reaches), quantity[0])
    return [files[at] for at in sorted(needed)]


def _meeting_where(folders: pl.DataFrame, options: ReadOptions) -> tuple[np.ndarray, bool]:
    """A mask of the files that may meet `where`, and whether it asks only about `by`."""
    with suppress(OptionError):  # It may be about other columns, and is checked again later.
        if options.where:
            condition = Condition.of("where", options.where, Header(folders.columns, ""))
            names = set(map(simplified, condition.columns.values()))
            keys = set(map(simplified, options.columns("by")))
            known = _OF_A_WHOLE_ORDER | keys | set(map(simplified, options.basket))
            roles = "outlet", "customer", "date"
            if all(own in known or any(is_usual(own, role) for role in roles) for own in names):
                rows = Rows(folders.cast(pl.String), [(0, "the folders", 1)], True)
                has_gap = pl.any_horizontal(pl.col(condition.columns.values()).is_null())
                is_unknown = folders.select(has_gap).to_series().to_numpy()
                return condition.met_by(rows, options) | is_unknown, names <= keys
    return np.ones(folders.height, bool), True


def _span_of(folders: Mapping[str, str | None]) -> tuple[int, int]:
    """The times that year=2025/month=3, month=2025-03 or date=2025-03-01 stand for."""
    cells = {simplified(name): cell for name, cell in folders.items() if cell}
    parts = [cells[name] for name in takewhile(cells.__contains__, ("year", "month", "day"))]
    for name, cell in cells.items():
        if cell[4:5] == "-" and (name in _OF_A_WHOLE_ORDER or is_usual(name, "date")):
            parts = cell.split("-")
    with suppress(ValueError, OverflowError):
        year, month, day = map(int, [*parts, "1", "1"][:3])
        start = to_micros(datetime(year, month, day))
        if len(parts) == 3:
            return start, start + DAY
        return start, (_YEAR if len(parts) == 1 else _MONTH).end_after(start)
    return _ALL_TIME


def _overlapping(spans: np.ndarray, period: Period, margin: int) -> np.ndarray:
    start, end = (
        edge if own is None else own for own, edge in zip(period.bounds, _ALL_TIME, strict=True)
    )
    return (spans[:, 1] + margin > start) & (spans[:, 0] - margin < end)


def _margin(table: Table, span: np.ndarray, options: ReadOptions) -> int | None:
    """How far a sale may lie from its folder's dates, or None if those are not the sales' own.

    Times of day need a day, for another zone and for an order that runs past midnight.
    """
    if not (names := _columns(table.header, "time", options)):
        return None
    with suppress(InputError, OptionError):
        cells = table.head(names).get_columns()
        times = read_times(cells, options.date_order, "").local.drop_nulls().to_numpy()
        margin = DAY * bool((times % DAY).any())
        if len(times) and span[0] - margin <= times.min() and times.max() < span[1] + margin:
            return margin
    return None


def _columns(header: Header, role: str, options: ReadOptions) -> list[str]:
    if named := options.columns(role):
        return [column for name in named for column in header.matching(name)]
    if role == "time":
        return (header.usual("date") or header.usual("clock"))[:1]
    return header.usual(role)[:1]


def _opened(file: Any, options: ReadOptions, *, is_needed: bool = True) -> Table | None:
    """The file's table. One that is not needed may be half written, which is only a warning."""
    try:
        table = next(open_tables([load(file, options)], options), None)
        if not (is_needed or is_parquet(file)):
            raise InputError(f"{name_of(file)} cannot be read as Parquet")
        return table and with_folders(table, table.folders)
    except InputError as error:
        if is_needed:
            raise
        progress.warn(f"{error}. It lies outside the question, and was passed over.")
        return None


def _sharing_returns(
    tables: dict[int, Table], needed: set[int], links: list[str], quantity: str
) -> set[int]:
    """The files that share an order or a customer with a needed one, if that has any return."""

    def cells(table: Table, name: str) -> pl.Series:
        return table.load({table.header.named("item", name): "item"}).to_series()

    def is_return(table: Table) -> pl.Series:
        units = cells(table, quantity)
        return units < 0 if units.dtype.is_numeric() else as_text(units).str.contains("[-(\u2212]")

    returns = [(table, mask) for table in tables.values() if (mask := is_return(table)).any()]
    sharing = set()
    for link in links if returns else ():
        returning = {
            id for table, mask in returns for id in as_ids(cells(table, link).filter(mask)) if id
        }
        ids = {
            at: returning.intersection(as_ids(cells(own, link).unique()))
            for at, own in tables.items()
        }
        returning = set().union(*(ids[at] for at in needed))
        sharing |= {at for at, own in ids.items() if not returning.isdisjoint(own)}
    return sharing
