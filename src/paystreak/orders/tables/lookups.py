"""Tables with a row per order or per product, whose columns the order lines borrow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from paystreak.model.errors import InputError, OptionError, option, quoted
from paystreak.model.ids import id_of
from paystreak.orders.exact import Exact
from paystreak.orders.files import load
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import is_file_like, one_file
from paystreak.orders.tables.amounts import read_amounts
from paystreak.orders.tables.base import Table
from paystreak.orders.tables.cells import as_ids, encode, own_categorical
from paystreak.orders.tables.columns import ROW, Header, Part
from paystreak.orders.tables.names import is_usual, simplified
from paystreak.orders.tables.opening import from_memory, open_tables
from paystreak.orders.tables.rows import Lender, Rows, load_rows


@dataclass(frozen=True)
class Lookup:
    """The order table or the product table, and how it joins the lines."""

    role: str
    table: Table
    keys: dict[str, str]
    """The columns to join on: from the name in the lines to the name in this table."""
    names: dict[str, str]
    """Its other columns, by what they are called beside those of the lines."""

    def lend(self, rows: Rows, roles: list[tuple[str, str]]) -> None:
        """Add to the lines those of the columns in use that are this table's."""
        wanted = {name: role for role, name in roles if name in self.names}
        if not wanted:
            raise OptionError(
                f"no column of {self.table.header.source} is used: name one, with an option such "
                f"as {'`category`' if self.role == 'products' else '`time`'}. "
                + self.table.header.listing()
            )
        columns = [(role, self.names[name]) for name, role in wanted.items()]
        own = _load(self.table, list(self.keys.values()), columns)
        ids = _joined_ids(rows.frame[list(self.keys)])
        codes, firsts = encode(ids)
        found = _find(ids.gather(firsts), own, list(self.keys.values()), [n for _, n in columns])
        index = found.gather(codes).alias(f"\0{self.role}")
        lent = (_compact(own.frame[self.names[name]]).gather(index).alias(name) for name in wanted)
        rows.frame = rows.frame.with_columns(index, *lent)
        rows.lenders |= dict.fromkeys(wanted, Lender(own, index.name, next(iter(self.keys))))
        rows.prefers_point &= own.prefers_point
        if self.role == "orders":
            rows.reject(index.is_null().arg_true().to_numpy(), next(iter(wanted)), "")


def with_lookups(table: Table, options: ReadOptions) -> tuple[Table, list[Lookup]]:
    """A table of lines whose header lists the columns that it can borrow, and their tables."""
    header, lookups = table.header, []
    parts: dict[str, Part] = {"orders": "order", "products": "product"}
    for role, part in parts.items():
        if (source := getattr(options, role)) is not None:
            other = _open(role, source, options)
            keys = _keys(table.header, other.header, role, options)
            names = {
                f"{role}.{name}" if header.matching(name) else name: name
                for name in other.header.names
                if name not in keys.values()
            }
            lookups.append(Lookup(role, other, keys, names))
            described = {**header.parts, **dict.fromkeys(names, part)}
            header = replace(header, names=[*header.names, *names], parts=described)

    def head(names: Sequence[str]) -> pl.DataFrame:
        """The columns that are asked for together are always of one table."""
        for each in lookups:
            if names[0] in each.names:
                cells = each.table.head([each.names[name] for name in names])
                return cells.rename(dict(zip(cells.columns, names, strict=True)))
        return table.head(names)

    return replace(table, header=header, head=head) if lookups else table, lookups


def _keys(lines: Header, other: Header, role: str, options: ReadOptions) -> dict[str, str]:
    """The columns to join on: named alike in both tables, or else by the usual names."""
    part = "basket" if role == "orders" else "item"
    named = [column for name in options.columns(part) for column in lines.matching(name)]
    own = [*named, *lines.usual(part), *(name for name in lines.names if is_usual(name, part))]
    alike = {name: found[0] for name in [*own, *lines.names] if (found := other.matching(name))}
    if named and all(name in alike for name in named):
        return {name: alike[name] for name in named}
    key = next((name for name in own if name in alike), None) or next(iter(own or alike), None)
    if key is None:
        raise OptionError(
            f"{lines.source}: which column is the {part}? Give {option(part)}. {lines.listing()}"
        )
    return {key: alike.get(key) or _own_key(other, part)}


def _own_key(header: Header, part: str) -> str:
    return (header.matching("id") or header.usual(part) or header.names)[0]


def profits_of(ids: pl.Series, item: str, options: ReadOptions) -> tuple[Exact, np.ndarray, str]:
    """The profit per unit of each id, a mask of the ids that have none, and the table's name."""
    table = _open("profits", options.profits, replace(options, item=item))
    header = table.header
    key = (header.matching(item) or header.usual("item") or header.names)[0]
    others = [name for name in header.names if not name.startswith("Unnamed") and name != key]
    named = [name for name in others if simplified(name) in ("profit", "unitprofit")]
    if len(named or others) != 1:
        raise OptionError(f"{header.source} needs a 'profit' column. {header.listing()}")
    name = (named or others)[0]
    rows = _load(table, [key], [("profits", name)])
    amounts, _ = read_amounts(
        {name: rows.frame[name]}, options.decimal, rows.prefers_point, rows.source
    )
    (units, scale), unreadable, _ = amounts[name]
    rows.reject(unreadable, name, "a number")
    _refuse_faults(rows)
    rows.frame = rows.frame.with_columns(pl.Series(name, list(map(str, units)), pl.String))
    found = _find(ids, rows, [key], [name], must_match=False)
    profits = np.append(units, 0)[found.fill_null(len(units)).to_numpy()]
    return Exact(profits, scale), found.is_null().to_numpy(), rows.source


def _open(role: str, source: Any, options: ReadOptions) -> Table:
    name = f"the {option(role)} table"
    if isinstance(source, dict) and role == "profits":
        cells = {"item": list(map(id_of, source)), "profit": list(map(str, source.values()))}
        source = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    if is_file_like(source):
        own = replace(options, input_format=None, sheet=(), separator=None)
        table = next(open_tables([load(one_file(source, role), own)], own), None)
    else:
        table = from_memory(source, name)
    if table is None:
        raise InputError(f"{name} is empty, or is neither a file nor a table")
    return table


def _load(table: Table, keys: list[str], roles: list[tuple[str, str]]) -> Rows:
    rows = load_rows([table], [*(("item", key) for key in keys), *roles])
    rows.reject_misfits()
    _refuse_faults(rows)
    return rows


def _refuse_faults(rows: Rows) -> None:
    if rows.faults:
        raise InputError(rows.first_fault())


def _joined_ids(keys: pl.DataFrame) -> pl.Series:
    if keys.width == 1:
        return keys.to_series()
    return pl.select(pl.concat_str(map(as_ids, keys), separator=" / ")).to_series()


def _compact(column: pl.Series) -> pl.Series:
    """Text as codes, which are quicker to copy to every line."""
    return column.cast(own_categorical()) if column.dtype == pl.String else column


def _find(
    ids: pl.Series, rows: Rows, keys: list[str], names: list[str], *, must_match: bool = True
) -> pl.Series:
    """The row of each id, or null. An id may have several rows if they agree in these columns."""
    table = pl.DataFrame({"\0id": as_ids(_joined_ids(rows.frame[keys]))}).with_row_index(ROW)
    if table["\0id"].drop_nulls().is_duplicated().any():
        table = table.with_columns(as_ids(rows.frame[name]) for name in names).drop_nulls("\0id")
        first = table.select(pl.col(names).ne_missing(pl.col(names).first().over("\0id")))
        for clashes in filter(pl.Series.any, first):
            row, key = table.row(clashes.arg_true()[0])[:2]
            raise InputError(f"{rows.place(row)}: {quoted(key)} has another {clashes.name!r} above")
        table = table.unique("\0id", keep="first")
    ids = as_ids(ids)
    found = ids.to_frame("\0id").join(table, on="\0id", how="left", maintain_order="left")[ROW]
    if must_match and ids.count() and not found.count():
        raise InputError(
            f"{rows.source}: column {keys[0]!r} has none of the ids in the order lines, such as "
            f"{quoted(ids.drop_nulls()[0])}"
        )
    return found
