"""What the shop kept for each line: its worth after discounts and refunds, and without tax."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import polars as pl

from paystreak.model.errors import OptionError, counted, option
from paystreak.model.money import from_units
from paystreak.orders.exact import Exact
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.amounts import Amount, read_amounts
from paystreak.orders.tables.cells import as_text
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.lookups import profits_of
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs
from paystreak.orders.tables.unsold import UNSOLD

_REQUIRED = "value", "quantity", "price", "cost"
_DEDUCTIONS = "discount", "discount_rate", "order_discount", "refund", "order_refund", "tax"
_OF_ORDERS = "subtotal", "order_total", "order_tax", "shipping"
_NOTHING = r"(?i)^(-+|n/?a|nan|null|none|no)$"


def amounts_in(rows: Rows, columns: Columns, options: ReadOptions) -> dict[str, Amount]:
    """The numbers in every column of money or quantities, by the column's name."""
    numeric = {*_REQUIRED, *_DEDUCTIONS, *_OF_ORDERS, "total", "returned"}
    cells = {name: rows.frame[name] for role, name in columns.roles() if role in numeric}
    quantity = columns.clues.get("quantity")
    is_needed = quantity == columns.value or "price" in columns.clues or columns.export is not None
    if quantity in cells and not is_needed and not _may_be_negative(cells[quantity]):
        del cells[quantity]
    rates = {columns.discount_rate, columns.clues.get("discount"), columns.clues.get("tax")}
    for name in cells:
        if name in rates and not cells[name].dtype.is_numeric():
            cells[name] = as_text(cells[name]).str.strip_chars_end("% \u00a0")
    amounts, notes = read_amounts(cells, options.decimal, rows.prefers_point, rows.source)
    rows.notes += notes
    return amounts


def _may_be_negative(cells: pl.Series) -> bool:
    """Beside a column of values, quantities need only be read if some are returns."""
    if cells.dtype.is_numeric():
        return True
    if isinstance(cells.dtype, pl.Categorical):
        cells = cells.dtype.categories.to_series()
    return bool(cells.cast(pl.String).str.contains(r"[^\d.,\s]").any())


class Worth:
    """The worth of each row. It starts as the gross, and `deduct` takes off what was not kept."""

    def __init__(
        self, rows: Rows, columns: Columns, amounts: Mapping[str, Amount], options: ReadOptions
    ) -> None:
        self._rows, self._columns, self._options = rows, columns, options
        self._amounts = dict(amounts)
        self.taken_off: dict[str, Decimal] = {}
        self._unpriced: np.ndarray | None = None
        for role in (*_REQUIRED, *_DEDUCTIONS):
            if name := getattr(columns, role):
                self._reject_unreadable(role, name)
        quantity = columns.quantity or columns.clues.get("quantity")
        self.quantities = amounts[quantity].exact if quantity and quantity in amounts else None
        if (name := columns.clues.get("returned")) and columns.quantity and not columns.refund:
            self._take_back(name)
        money = columns.value or columns.price
        self.currency = amounts[money].currency if money else None
        """As the cells of money write it, if they do."""

    def _take_back(self, name: str) -> None:
        """Take a column of returned units off the quantities that were sold."""
        sold, (units, scale) = self.quantities, self._amounts[name].exact
        assert sold is not None
        back = Exact(np.abs(units) * (sold.units > 0), scale)
        if back.units.any():
            self.quantities = sold.minus(back)
            self._rows.leave_out(UNSOLD, (back.units > 0) & (self.quantities.units <= 0))
            self._rows.notes.append(
                f"Took the {back.total():,} units in {name!r} off {self._columns.quantity!r}. If"
                " they are off it already, give `refund='none'`."
            )

    def _reject_unreadable(self, role: str, name: str) -> None:
        rows, bad, export = self._rows, self._amounts[name].unreadable, self._columns.export
        cells = as_text(rows.frame[name].gather(bad))
        if role in _DEDUCTIONS:
            bad = bad[~cells.str.contains(_NOTHING).fill_null(True).to_numpy()]
        elif export is not None and export.unpriced_is_unsold and role == "value":
            self._unpriced = bad[cells.is_null().to_numpy()]
        rows.reject(bad, name, "a number")

    def start(self, items: np.ndarray, ids: pl.Series) -> None:
        """Work out the gross `values`, and say in `measure` what they are."""
        rows, columns, options = self._rows, self._columns, self._options
        self.measure = "sales"
        if columns.value:
            self.values, name = self._amounts[columns.value].exact, usual.stem(columns.value)
            if usual.is_usual(columns.value, "quantity") and "amount" not in columns.clues:
                self.measure = "units"
            elif name in usual.PROFITS or name in ("value", "utility") or not self._is_sales(name):
                self.measure = "profit" if name in usual.PROFITS else "value"
            else:
                self.values = self._signed_once(columns.value, items, 1)
            return
        if options.profits is not None:
            profits, absent, table = profits_of(ids, columns.item, options)
            rows.reject(np.flatnonzero(absent[items]), columns.item, f"in {table}")
            each = Exact(profits.units[items], profits.scale)
        elif columns.price:
            each = self._signed_once(columns.price, items, -1)
        else:
            self._start_without_money(len(items))
            return
        if self.quantities is None and columns.layout is None:
            rows.notes.append("Each line counts as one unit: no `quantity` was found or named.")
        self.values = each.times(self.quantities) if self.quantities else each
        self.measure = "profit" if columns.cost or options.profits is not None else "sales"

    def _signed_once(self, name: str, items: np.ndarray, wrong: int) -> Exact:
        """A column of money, without the `wrong` sign by which a return would add to the sales.

        That sign is right for an item that sells below 0, such as a coupon.
        """
        exact, quantities = self._amounts[name].exact, self.quantities
        is_named = self._options.value or self._options.price or self._options.cost
        if quantities is None or is_named or self._columns.export:
            return exact
        if not len(rows := np.flatnonzero(quantities.units < 0)):
            return exact
        rows = rows[exact.units[rows] * wrong > 0]
        if len(rows):
            rows = rows[~np.isin(items[rows], items[(quantities.units > 0) & (exact.units < 0)])]
        if len(rows):
            self._rows.notes.append(
                f"{counted(len(rows), 'return')}, such as {self._rows.place(rows[0])}, would add to"
                f" the sales by the sign of {name!r}, and came off them instead."
            )
            exact = exact._replace(units=exact.units.copy())
            exact.units[rows] *= -1
            self._amounts[name] = self._amounts[name]._replace(exact=exact)
        return exact

    def _is_sales(self, name: str) -> bool:
        roles = "value", "total", "price"
        return self._columns.export is not None or any(usual.is_usual(name, r) for r in roles)

    def _start_without_money(self, count: int) -> None:
        columns = self._columns
        for role in (role for role in _DEDUCTIONS if getattr(columns, role)):
            raise OptionError(f"{option(role)} comes off money: give `value` or `price` too")
        self.values = self.quantities or Exact(np.ones(count, np.int64), 0)
        self.measure = "units" if self.quantities else "lines"
        if "none" not in (self._options.value, self._options.price):
            measure = "quantity" if self.quantities else "lines, each worth 1"
            self._rows.notes.append(
                f"Mining by {measure}: no column of money was found or named (`value`)."
            )

    def units_sold(self) -> np.ndarray | None:
        """Per row, a number with the sign of its quantity, which is below 0 for a return."""
        export = self._columns.export
        if export is not None and export.negative_is_return:
            sizes = 1 if self.quantities is None else np.abs(self.quantities.units)
            is_back = self.values.units < 0
            if self.quantities is not None:
                is_back |= self.quantities.units < 0
            return np.where(is_back, -sizes, sizes)
        return None if self.quantities is None else self.quantities.units

    def mark_unpaid(self) -> None:
        """Leave out the lines that an export shows to be unsold by their price or quantity."""
        rows, export = self._rows, self._columns.export
        if self._unpriced is not None:
            rows.leave_out("as unpriced", np.isin(np.arange(rows.frame.height), self._unpriced))
        if export is not None and export.quantity_is_net and self.quantities is not None:
            rows.leave_out(UNSOLD, self.quantities.units == 0)

    def deduct(self, runs: Runs) -> None:
        """Take off discounts, tax, refunds and costs. What was wholly refunded is left out."""
        columns, gross = self._columns, self.values
        if any(getattr(columns, role) for role in _DEDUCTIONS) or "subtotal" in columns.clues:
            self.values, self.taken_off = _Deductions(
                self._rows, columns, runs, self._amounts, self.values, self._options
            ).net()
        if columns.cost and columns.price:
            margin = self._amounts[columns.price].exact.minus(self._amounts[columns.cost].exact)
            margin = margin.times(self.quantities) if self.quantities else margin
            self.values = margin if self.values is gross else margin.minus(gross.minus(self.values))


class _Deductions:
    """The steps from gross to net, in whole units of one scale, which is that of cents or finer."""

    def __init__(
        self,
        rows: Rows,
        columns: Columns,
        runs: Runs,
        amounts: Mapping[str, Amount],
        gross: Exact,
        options: ReadOptions,
    ) -> None:
        self._rows, self._columns, self._runs, self._options = rows, columns, runs, options
        roles = {role: getattr(columns, role) for role in _DEDUCTIONS}
        self._names = roles | {role: columns.clues.get(role) for role in _OF_ORDERS}
        money = {role: amounts[name].exact for role, name in self._names.items() if name}
        if columns.discount_rate:
            money["discount_rate"] = gross.times(self._rates(columns.discount_rate, amounts))
        money["gross"] = gross
        self._scale = max(2, *(exact.scale for exact in money.values()))
        scaled = {role: Exact(exact.at(self._scale), self._scale) for role, exact in money.items()}
        # Spreading multiplies an order's amount by a line's worth.
        longest = int(runs.sums(np.ones(len(gross.units), int)).max(initial=1))
        room = max(exact.largest() for exact in scaled.values()) ** 2 * longest
        self._money = {role: exact.with_room(room) for role, exact in scaled.items()}
        self._unreadable = {
            role: amounts[name].unreadable for role, name in self._names.items() if name
        }
        self._gross = self._net = self._money["gross"]
        self._off: dict[str, np.ndarray] = {}

    def _rates(self, name: str, amounts: Mapping[str, Amount]) -> Exact:
        """Shares of 1. A percent sign, a number above 1, or whole "pct" values mean percent."""
        rates, cells = amounts[name].exact, as_text(self._rows.frame[name])
        if amounts[name].currency:
            has_currency = cells.str.contains(r"\p{Sc}|\p{L}").fill_null(False)
            is_money = has_currency & pl.Series(rates.units != 0)
            self._rows.reject(is_money.arg_true().to_numpy(), name, "a share, as the others are")
        is_percent = cells.str.contains("%", literal=True).any()
        is_percent |= rates.scale == 0 and bool(re.search("pct|p[er]+[cz]ent", usual.stem(name)))
        scale = rates.scale + 2 * (is_percent or rates.largest() > 10**rates.scale)
        units = np.abs(rates.units)
        self._rows.reject(np.flatnonzero(units > 10**scale), name, "a share of at most 100%")
        return Exact(units, scale)

    def net(self) -> tuple[Exact, dict[str, Decimal]]:
        """Each row's net worth, and the total that came off for each cause."""
        for role in ("discount_rate", "discount"):
            self._take_off_lines("discounts", role)
        self._take_off_orders("discounts", self._order_discounts())
        self._take_off_lines("tax", "tax")
        self._take_off_orders("tax", self._tax_inside_prices())
        before = self._net
        self._take_off_lines("refunds", "refund")
        is_refunded = (before > 0) & (self._net <= 0)
        is_refunded |= self._take_off_order_refunds()
        self._rows.leave_out(UNSOLD, is_refunded)
        counts = self._rows.sound()
        off = {
            cause: from_units(int(units[counts].sum()), self._scale)
            for cause, units in self._off.items()
        }
        values = Exact(np.where(counts, self._net, self._gross), self._scale)
        return values, {cause: amount for cause, amount in off.items() if amount}

    def _take_off(self, cause: str, amounts: np.ndarray) -> None:
        self._net = self._net - amounts
        self._off[cause] = self._off.get(cause, 0) + amounts

    def _take_off_lines(self, cause: str, role: str) -> None:
        """Exports differ in the sign that they give these. They always bring a line nearer to 0."""
        if role in self._money:
            sizes = np.abs(self._money[role])
            self._take_off(cause, np.where(self._gross < 0, -sizes, sizes))

    def _take_off_orders(self, cause: str, amounts: np.ndarray) -> None:
        if amounts.any():
            weights = np.maximum(self._net, 0)
            self._take_off(cause, _spread_over(amounts, self._runs, weights, self._rows.sound()))

    def _of_orders(self, role: str) -> np.ndarray:
        """Per basket, the size of an amount that stands on one of its rows or on all."""
        amounts = np.zeros(self._runs.count, self._gross.dtype)
        if (name := self._names[role]) is not None:
            cells, owners = np.abs(self._money[role]), self._runs.owners
            filled = np.flatnonzero(cells)[::-1]
            amounts[owners[filled]] = cells[filled]
            differing = np.flatnonzero((cells != 0) & (cells != amounts[owners]))
            self._rows.reject(differing, name, "the amount on the order's other lines")
        return amounts

    def _is_stated(self, role: str) -> np.ndarray:
        """Per basket, whether any of its rows has a number in a column."""
        filled = np.full(len(self._gross), role in self._unreadable)
        filled[self._unreadable.get(role, [])] = False
        return self._runs.sums(filled.astype(int)) > 0

    def _kept(self) -> np.ndarray:
        """Per basket, what its lines that count are worth so far."""
        return self._runs.sums(self._net * self._rows.sound())

    def _order_discounts(self) -> np.ndarray:
        amounts, kept = self._of_orders("order_discount"), self._kept()
        export = self._columns.export
        if export is None or "subtotal" not in export.columns or not self._names["order_discount"]:
            return amounts * (kept > 0)
        # Such an export's discount includes those of the lines, and may be one on the shipping.
        stated = np.maximum(amounts - self._runs.sums(self._gross - self._net), 0)
        short = kept - self._of_orders("subtotal")
        is_shown = (short > 0) | (stated <= self._of_orders("shipping"))
        is_shown &= self._is_stated("subtotal")
        return np.where(is_shown, np.maximum(short, 0), np.minimum(stated, np.maximum(kept, 0)))

    def _tax_share(self, amounts: np.ndarray) -> np.ndarray:
        """The tax within a part of each order's total, to the nearest unit."""
        totals = np.maximum(self._of_orders("order_total") - self._tips(), 0)
        taxes = np.minimum(self._of_orders("order_tax"), totals)
        return (2 * amounts * taxes + totals) // np.maximum(2 * totals, 1)

    def _tax_inside_prices(self) -> np.ndarray:
        """Where an order's tax is not added to its subtotal and shipping, it is inside them."""
        subtotals, shipping = self._of_orders("subtotal"), self._of_orders("shipping")
        totals, tips = self._of_orders("order_total"), self._tips()
        off_goods = self._runs.sums(self._gross) - tips - subtotals
        charged = shipping - np.clip(self._of_orders("order_discount") - off_goods, 0, shipping)
        is_inside = (totals == subtotals + shipping) | (totals == subtotals + charged + tips)
        is_inside &= self._is_stated("subtotal") & (self._options.tax is None)
        return self._tax_share(np.maximum(self._kept(), 0)) * is_inside

    def _tips(self) -> np.ndarray:
        """Per basket, what is in its total but is no sale."""
        export = self._columns.export
        cause = export.not_goods[1] if export and export.not_goods else ""
        return self._runs.sums(self._gross * self._rows.left_out.get(cause, False))

    def _take_off_order_refunds(self) -> np.ndarray:
        """Take them off without their tax, and return a mask of the rows of whole refunds."""
        refunds, kept = self._of_orders("order_refund"), self._kept()
        totals, export = self._of_orders("order_total"), self._columns.export
        amounts = refunds - self._tax_share(refunds)
        if export is not None and export.quantity_is_net:
            goods = totals - self._of_orders("order_tax") - self._of_orders("shipping")
            amounts = np.maximum(amounts - np.maximum(goods - kept, 0), 0)
        covers_all = (amounts >= kept) | ((totals > 0) & (refunds >= totals))
        is_whole = (refunds > 0) & (kept >= 0) & covers_all
        self._take_off_orders("refunds", amounts * (~is_whole & (kept > 0)))
        return is_whole[self._runs.owners]


def _spread_over(
    amounts: np.ndarray, runs: Runs, weights: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Share each basket's amount among its rows that count, by weight, so that it adds up exactly.

    Each share is rounded down, and the units left over go to the rows that lost most by that.
    """
    weights = weights * counts
    rows = np.flatnonzero((amounts[runs.owners] != 0) & (weights > 0))
    owners, shares = runs.owners[rows], np.zeros_like(weights)
    products, totals = amounts[owners] * weights[rows], runs.sums(weights)[owners]
    shares[rows] = products // totals
    order = np.lexsort((-(products % totals / totals).astype(float), owners))
    places = np.arange(len(rows)) - np.searchsorted(owners[order], owners[order])
    shares[rows[order]] += (places < (amounts - runs.sums(shares))[owners[order]]).astype(int)
    return shares
