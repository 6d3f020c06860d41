"""Columns of money and quantities, however they are written, as exact numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from paystreak.model.errors import InputError, OptionError, quoted
from paystreak.model.money import PLACES
from paystreak.orders.exact import Exact, from_millionths, joined_amounts
from paystreak.orders.options import DecimalMark
from paystreak.orders.tables.cells import as_text, blanked, encode

_CODES = "USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|AED"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|[Kk]r\.?|zł|Kč|Ft|Fr\.|R[sp]\.?"
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "R$": "BRL", "US$": "USD", "Rp": "IDR", "zł": "PLN"}
_AS_PLAIN = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _grammar(decimal: str, thousands: str) -> str:
    # Groups of two are those of India's lakhs and crores.
    groups = "|".join(rf"(?:{mark}\d{{2,3}})*{mark}\d{{3}}" for mark in (thousands, " ", "'"))
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{groups}))"
    return rf"^[-+]?(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][-+]?\d{{1,3}})?$"


_GRAMMARS: dict[DecimalMark, str] = {"point": _grammar(r"\.", ","), "comma": _grammar(",", r"\.")}


class Amount(NamedTuple):
    """A column of numbers, with 0 at the rows that are `unreadable`."""

    exact: Exact
    unreadable: np.ndarray
    currency: str | None = None


def read_amounts(
    columns: Mapping[str, pl.Series], mark: DecimalMark | None, prefers_point: bool, source: str
) -> tuple[dict[str, Amount], list[str]]:
    """The numbers of some columns of one table, and notes.

    A column's own cells decide its decimal mark. If they cannot, those of the others do.
    """
    texts = {
        name: _Written(column, f"{source}, column {name!r}")
        for name, column in columns.items()
        if not column.dtype.is_numeric()
    }
    shown = {text.mark for text in texts.values() if text.mark}
    amounts = {name: _numeric(column) for name, column in columns.items() if name not in texts}
    notes = []
    for name, text in texts.items():
        chosen = mark or text.mark or (next(iter(shown)) if len(shown) == 1 else None)
        if chosen is None and len(doubtful := text.doubtful()):
            doubt = f"{text.place}: {quoted(doubtful[0])} could be a fraction or in the thousands"
            if not prefers_point or doubtful.str.contains(",").any():
                raise OptionError(f"{doubt}. Give `decimal='point'` or `decimal='comma'`.")
            notes.append(f"{doubt}. It was read as a fraction; if not, give `decimal='comma'`.")
        amounts[name] = text.read(chosen or "point")
    return amounts, notes


def _numeric(column: pl.Series) -> Amount:
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        units = column.fill_null(0).cast(pl.Int64).to_numpy()
        return Amount(Exact(units, 0), column.is_null().arg_true().to_numpy())
    if column.dtype == pl.Float64:
        floats = column.to_numpy()
        # Below 10 ** 9 a float holds all fifteen digits, so the product rounds to them.
        if floats.min(initial=0) > -1e9 and floats.max(initial=0) < 1e9:
            return Amount(_from_floats(floats), np.empty(0, np.int64))
    # The shortest text of a float has the digits that were meant, whatever its width or size.
    return _decimal(column if column.dtype.is_decimal() else column.cast(pl.String))


def _from_floats(floats: np.ndarray) -> Exact:
    """A stretch at a time, so that each is still in the processor's cache for its next step."""
    stretches = np.array_split(floats, len(floats) // 2**15 + 1)
    units = (np.rint(own * 10**PLACES).astype(np.int64) for own in stretches)
    return joined_amounts([Exact(own, PLACES).reduced() for own in units])


def _decimal(column: pl.Series) -> Amount:
    millionths = column.cast(pl.Decimal(38, PLACES), strict=False).to_physical()
    unreadable = millionths.is_null().arg_true().to_numpy()
    millionths = millionths.fill_null(0)
    narrow = millionths.cast(pl.Int64, strict=False)
    if narrow.has_nulls():
        return Amount(from_millionths(millionths.to_list()).reduced(), unreadable)
    return Amount(Exact(narrow.to_numpy(), PLACES).reduced(), unreadable)


class _Written:
    """A column of numbers as text. Each distinct cell is looked at once."""

    def __init__(self, column: pl.Series, place: str) -> None:
        self.place = place
        self._currency: str | None = None
        codes, firsts = encode(column)
        self._codes = codes.astype(np.min_scalar_type(len(firsts)))
        self._text = self._bare(as_text(column.gather(firsts)))
        self._fits = {mark: self._text.str.contains(rule) for mark, rule in _GRAMMARS.items()}
        point, comma = (int(fits.sum()) for fits in self._fits.values())
        self.mark: DecimalMark | None = None
        if not self._fits["point"].equals(self._fits["comma"]):
            self.mark = "point" if point >= comma else "comma"

    def _bare(self, text: pl.Series) -> pl.Series:
        """The cells with no currency, and any sign in front."""
        if not text.str.contains(r"[^0-9.,-]|-$").any():
            return text
        text = text.str.normalize("NFKC").str.replace_many(_AS_PLAIN)
        priced = text.filter(text.str.contains(r"\d"))
        currencies = priced.str.extract(f"({_CURRENCY})").drop_nulls().unique().sort()
        if len(currencies) > 1:
            raise InputError(f"{self.place} mixes currencies: {', '.join(currencies)}")
        self._currency = next((_SIGNS.get(sign, sign) for sign in currencies), None)
        # A spreadsheet's accounting format writes zero as a currency and a dash.
        text = text.str.replace(rf"^(?:(?:{_CURRENCY}) *-|- *(?:{_CURRENCY}))$", "0")
        text = text.str.replace(rf"^([-+( ]*)(?:{_CURRENCY}) *| *(?:{_CURRENCY})([-) ]*)$", "$1$2")
        text = text.str.replace(r"^\( *(.*?) *\)$|^(.*\d) *-$", "-$1$2")
        return text.str.replace(r"^([-+]) +", "$1")

    def doubtful(self) -> pl.Series:
        """The cells whose value depends on the decimal mark."""
        return self._text.filter(self._text.str.contains(_EITHER))

    def read(self, mark: DecimalMark) -> Amount:
        text = blanked(self._text, ~self._fits[mark])
        text = text.str.replace_all("[, ']" if mark == "point" else "[. ']", "")
        (units, scale), unreadable, _ = _decimal(text.str.replace(",", "."))
        if len(unreadable):
            unreadable = np.flatnonzero(np.isin(self._codes, unreadable))
        return Amount(Exact(units[self._codes], scale), unreadable, self._currency)
