"""Conditions on order lines, written as SQL expressions, which Polars evaluates."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import polars as pl

from paystreak.model.baskets import BARRED
from paystreak.model.errors import OptionError, PaystreakError, option
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.amounts import read_amounts
from paystreak.orders.tables.cells import as_text, blanked, encode, encode_ids
from paystreak.orders.tables.columns import Header
from paystreak.orders.tables.dates import read_times
from paystreak.orders.tables.rows import Rows

_MOST_READINGS = 64
_DATE = r"^\d{4}[-/.]\d\d?[-/.]\d|^\d\d?[-/. ]\w+[-/. ]\d\d|^\p{L}+ \d\d?,? \d{4}"


@dataclass(frozen=True)
class Condition:
    """An option's expression, with the column that each name in it stands for."""

    role: str
    text: str
    columns: dict[str, str]

    @staticmethod
    def of(role: str, text: str, header: Header) -> Condition:
        try:
            names = pl.sql_expr(text).meta.root_names()
        except pl.exceptions.PolarsError as error:
            raise _refusal(role, text, error) from None
        if not names:
            raise OptionError(f"{option(role, text)} names no column. {_QUOTING}")
        try:
            return Condition(role, text, {name: header.named(role, name) for name in names})
        except OptionError as error:
            raise OptionError(f"{error} {_QUOTING}") from None

    @staticmethod
    def all_in(options: ReadOptions, header: Header) -> dict[str, Condition]:
        """Those that the options give, by the name of the option."""
        texts = {"where": options.where, "items_where": options.items_where}
        return {role: Condition.of(role, text, header) for role, text in texts.items() if text}

    def roles(self) -> list[tuple[str, str]]:
        return [(self.role, name) for name in self.columns.values()]

    def met_by(self, rows: Rows, options: ReadOptions) -> np.ndarray:
        """A mask of the rows that meet it.

        A text file does not say whether 7 is a number or a name, so a column is what the
        expression takes it for: a number or a time if it can be, and otherwise text.
        """
        readings = [_readings(rows, name, options) for name in self.columns.values()]
        fault: Exception | str = "it is not a condition"
        for cells in islice(product(*readings), _MOST_READINGS):
            frame = pl.DataFrame(dict(zip(self.columns, cells, strict=True)))
            try:
                met = frame.sql(f"SELECT ({self.text}\n) FROM self").to_series()
            except pl.exceptions.PolarsError as error:
                fault = error
                continue
            if met.dtype == pl.Boolean and len(met) == frame.height:
                return met.fill_null(False).to_numpy()
        raise _refusal(self.role, self.text, fault)


_QUOTING = (
    "In SQL, text goes in 'single quotes', and a column's name with spaces in \"double\" ones."
)


def _refusal(role: str, text: str, fault: Exception | str) -> OptionError:
    cause = str(fault).partition("\n")[0]
    return OptionError(f"{option(role, text)} cannot be used: {cause}. {_QUOTING}")


def _readings(rows: Rows, name: str, options: ReadOptions) -> list[pl.Series]:
    """The column as each type that it can be read as, the most specific first."""
    column = rows.frame[name]
    if column.dtype.base_type() not in (pl.String, pl.Categorical, pl.Enum):
        return [column, as_text(column)]
    codes, firsts = encode(column)
    text = as_text(column.gather(firsts))
    readings, most_gaps = [], text.null_count() + _count(text, "^(NA|N/A|NULL|-)$")
    if (flags := text.str.to_lowercase()).is_in(["true", "false"]).all():
        readings.append(flags == "true")
    elif _count(text, r"\d") + most_gaps >= len(text):
        with suppress(PaystreakError):
            amount = read_amounts({name: text}, options.decimal, rows.prefers_point, "")[0][name]
            numbers = pl.Series(amount.exact.units.astype(float) / 10**amount.exact.scale)
            if len(amount.unreadable) <= most_gaps and amount.exact.largest() < 2**53:
                is_unreadable = np.isin(np.arange(len(text)), amount.unreadable)
                readings.append(blanked(numbers, pl.Series(is_unreadable)))
            elif text.cast(pl.Int128, strict=False).null_count() <= most_gaps:
                readings.append(text.cast(pl.Int128, strict=False))
    if not readings and text.count() and _count(text, _DATE) + most_gaps >= len(text):
        times = read_times([text], options.date_order, rows.source).local
        readings += [times.cast(pl.Datetime("us"))] * (times.null_count() <= most_gaps)
    return [each.gather(codes) for each in (*readings, text)]


def _count(text: pl.Series, pattern: str) -> int:
    return int(text.str.contains(pattern).sum())


def item_traits(
    items: np.ndarray, ids: pl.Series, is_met: np.ndarray | None, across: pl.Series | None
) -> dict[str, str]:
    """`Baskets.traits`, from each row's item, whether it meets `items_where`, and its `across`.

    An item whose rows differ has the value that most of them have.
    """
    traits = pl.repeat("", len(ids), eager=True)
    if across is not None:
        codes, values = encode_ids(across)
        counts = pl.DataFrame({"item": items, "code": codes}).group_by("item", "code").len()
        counts = counts.with_columns(value=values.gather(counts["code"])).drop_nulls()
        usual = counts.sort("len", "value", descending=[True, False]).unique("item", keep="first")
        traits = traits.scatter(usual["item"], usual["value"])
    if is_met is not None:
        barred = np.flatnonzero(np.bincount(items[is_met], minlength=len(ids)) == 0)
        traits = traits.scatter(barred, BARRED)
    pairs = zip(ids.to_list(), traits.to_list(), strict=True)
    return {id: trait for id, trait in pairs if id is not None}
