"""Checks of the columns that were found by their names against what the rows hold.

A name can mislead: a "price" may be that of the whole line, and a "total" may hold tax. Where the
rows settle such a doubt the columns are changed, and where they do not the user is asked. A column
that the user named is never doubted.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from paystreak.model.baskets import Baskets
from paystreak.model.errors import OptionError, asking, counted, option, quoted
from paystreak.model.ids import customer_of
from paystreak.model.times import DAY
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.amounts import Amount
from paystreak.orders.tables.cells import as_ids, as_text
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.names import is_usual, simplified, stem
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs

_PROOF = 3  # A pattern in this many baskets or lines is not put down to chance.
_SAMPLE = 2_000
_TAX_RATES = np.array([5, 5.5, 6, 7, 8, 9, 10, 11, 12, 15, 16, 18, 19, 20, 21, 22, 23, 24, 25])
_SLIPS = 0.02  # The share of rows that may break a rule which still holds.


def settle_item(rows: Rows, columns: Columns, options: ReadOptions) -> Columns:
    """A column with one value is no item, and its label then stands in for it."""

    def values(name: str, count: int | None = None) -> set[str | None]:
        return set(as_ids(rows.frame[name][:count].unique()).drop_nulls().unique().head(3))

    if options.item or columns.layout or columns.export or rows.frame.height < 2:
        return columns
    if len(values(columns.item, _SAMPLE)) > 1 or len(only := values(columns.item)) > 1:
        return columns
    if columns.label and len(values(columns.label[0])) > len(only):
        return replace(columns, item=columns.label[0], label=())
    is_repeated = rows.frame[list(columns.basket)].is_duplicated().sum() > _PROOF
    if not any(map(customer_of, only)) or is_repeated:
        raise OptionError(
            f"{rows.source}: column {columns.item!r} is blank or the same on every row, so it "
            "cannot tell products apart. Give `item`, for the column of products."
        )
    return columns


def refuse_shared_ids(
    rows: Rows, columns: Columns, runs: Runs, sales: np.ndarray | None, options: ReadOptions
) -> None:
    """Ask about receipt numbers that several outlets or days use. `sales` is a mask of rows."""
    if len(runs.baskets) == runs.count or (columns.export is not None and not options.basket):
        return
    cells = runs.cells.with_columns(basket=runs.baskets)
    if sales is not None:  # A refund may come later, or elsewhere, under the number of its sale.
        cells = cells.filter(np.add.reduceat(sales, np.cumsum(runs.sizes) - runs.sizes) > 0)
    spans = {}
    if "outlets" in cells:
        spans[columns.clues["outlet"]] = pl.col("outlets").drop_nulls().n_unique() > 1
    if "instants" in cells:
        spans[columns.time[0]] = pl.col("instants").max() - pl.col("instants").min() >= DAY
    if not spans:
        return
    flags = (test.alias(str(at)) for at, test in enumerate(spans.values()))
    baskets = cells.group_by("basket", maintain_order=True).agg(pl.col("ids").first(), *flags)
    shared = {name: baskets["ids"].filter(baskets[str(at)]) for at, name in enumerate(spans)}
    if not (shared := {name: ids for name, ids in shared.items() if len(ids)}):
        return
    name, ids = max(shared.items(), key=lambda pair: len(pair[1]))
    doubt = (
        f"{rows.source}: {counted(len(ids), 'order')}, such as {quoted(ids[0])}, would have lines "
        f"with different {name!r}, as if their numbers were used more than once."
    )
    keys = {"basket": [*columns.basket, *shared]}
    if not options.basket and len(ids) > runs.count / 100:
        raise asking(doubt, keys, {"basket": columns.basket})
    rows.notes.append(f"{doubt} If so, give {option('basket', keys['basket'])}.")


class MoneyDoubts:
    """Settles what the columns of money are. Its arithmetic only compares, so floats will do."""

    def __init__(
        self,
        rows: Rows,
        runs: Runs,
        items: np.ndarray,
        amounts: Mapping[str, Amount],
        options: ReadOptions,
    ) -> None:
        self._rows, self._runs, self._items = rows, runs, items
        self._amounts, self._options = amounts, options

    def settled(self, columns: Columns) -> Columns:
        if not self._rows.frame.height:
            return columns
        clues = {
            role: name
            for role, name in columns.clues.items()
            if role not in ("discount", "refund", "tax") or self._amounts[name].exact.units.any()
        }
        columns = replace(columns, clues=clues)
        if columns.export is not None:
            is_taxed = "tax" in clues and not self._is_in_dollars(clues.get("currency"))
            if is_taxed and self._holds_tax(self._numbers(str(columns.value)), clues["tax"]):
                return replace(columns, tax=clues["tax"])
            return columns
        if self._options.value is not None:
            is_money = not is_usual(str(columns.value), "quantity")
            for role in {"discount", "refund"}.intersection(clues if is_money else ()):
                self._rows.notes.append(
                    f"{columns.value!r} is taken to be what is left after {clues[role]!r}. "
                    f"If it is not, give {option(role)}."
                )
            return columns
        columns = self._with_discount_and_tax(self._with_line_totals(columns))
        if refund := clues.get("refund"):
            columns = replace(columns, **self._of_line_or_order("refund", refund))
        return columns

    def _numbers(self, name: str) -> np.ndarray:
        units, scale = self._amounts[name].exact
        return units.astype(float) / 10**scale

    def _with_line_totals(self, columns: Columns) -> Columns:
        """A price that rises in step with the quantity is that of the whole line."""
        price, quantity = columns.price, columns.quantity
        if not price or not quantity or self._options.price or price in self._rows.lenders:
            return columns
        # In Indonesian, "jumlah" is either a count or an amount of money.
        if stem(quantity) == "jumlah" and not self._options.quantity:
            count, each = np.abs(self._numbers(quantity)), np.abs(self._numbers(price))
            if ((count >= each / 2) & (each >= 100)).mean() > 1 - _SLIPS:
                clues = {**columns.clues, "amount": quantity}
                return replace(columns, value=quantity, price=None, quantity=None, clues=clues)
        if re.search("unit|each|einzel|stu[c]?k|satuan", stem(price)):
            return columns
        cells = {
            "item": self._items,
            "q": self._amounts[quantity].exact.units,
            "p": self._amounts[price].exact.units,
        }
        lines = pl.DataFrame(
            {role: own[: 5 * _SAMPLE].astype(float) for role, own in cells.items()}
        )
        lines = lines.filter(pl.col("q") > 0, pl.col("p") > 0).unique()

        def recurring(each: pl.Expr) -> int:
            """How often a line of an item has this at a quantity other than the item's first."""
            groups = lines.group_by("item", each.round_sig_figs(4)).agg(pl.col("q").n_unique() - 1)
            return int(groups["q"].sum())

        as_total, as_unit = recurring(pl.col("p") / pl.col("q")), recurring(pl.col("p"))
        if as_total <= as_unit:
            return columns
        doubt = f"{self._rows.source}: column {price!r} rises in step with {quantity!r}"
        if as_total < max(_PROOF, 4 * as_unit) or columns.cost:
            raise asking(f"{doubt}, like a line's total.", {"value": price}, {"price": price})
        self._rows.notes.append(f"{doubt}, so it was read as the total of its line.")
        clues = {role: name for role, name in columns.clues.items() if role != "total"}
        return replace(
            columns, value=price, price=None, quantity=None, clues=clues | {"quantity": quantity}
        )

    def _with_discount_and_tax(self, columns: Columns) -> Columns:
        clues = columns.clues
        stated, discount = columns.value or clues.get("total"), clues.get("discount")
        price = columns.price or clues.get("price")
        quantity = columns.quantity or clues.get("quantity")
        if stated and price and quantity:
            found = self._by_sums(columns, stated, price, quantity)
            if found is not None:
                return found
        value, tax = stem(columns.value or ""), clues.get("tax")
        if tax and re.search("(?<!sub)total|gesamt|totaal", value) and not price:
            return self._without_tax(columns, str(columns.value), tax)
        if discount and value == "subtotal":
            doubt = f"is {columns.value!r} before or after {discount!r}?"
            raise self._asking_about(discount, doubt)
        if discount and (not value or value in usual.GROSS_VALUES or is_usual(value, "price")):
            return replace(columns, **self._discount_by_name(discount))
        return columns

    def _by_sums(self, columns: Columns, stated: str, price: str, quantity: str) -> Columns | None:
        """The columns to use, by which formula gives the `stated` total. None if none does."""
        total, each, count = map(self._numbers, (stated, price, quantity))
        discount, tax = columns.clues.get("discount"), columns.clues.get("tax")
        gross, taxes = each * count, self._numbers(tax) if tax else 0
        slack = 0.0101 + 0.005 * np.abs(count)  # Both the total and the price may be rounded.
        known = np.ones(len(total), bool)
        for name in (stated, price, quantity):
            known[self._amounts[name].unreadable] = False

        def fits(worth: Any, rows: np.ndarray = known) -> bool:
            return bool(rows.any()) and (np.abs(total - worth) > slack)[rows].mean() <= _SLIPS

        may_choose = not self._options.given() & {"price", "quantity", "cost"}
        clues = {**columns.clues, "quantity": quantity}
        by_value = replace(columns, value=stated, price=None, quantity=None, clues=clues)
        by_price = replace(columns, value=None, price=price, quantity=quantity)
        several = known & (count != 1)
        if may_choose and fits(each) and fits(each, several) and not fits(gross, several):
            return by_value
        if discount:
            off = np.abs(self._numbers(discount))
            rates, cut = off / (100 if off.max() > 1 else 1), known & (off > 0)
            nets = {"discount": gross - off * np.sign(gross), "discount_rate": gross * (1 - rates)}
            any_nets = *nets.values(), gross - off * count  # The discount may be per unit.
            if may_choose and not columns.refund and any(fits(net, cut) for net in any_nets):
                return by_value
            for role, net in nets.items():
                if fits(net, cut) or fits(net + taxes, cut):
                    return replace(by_price, **{role: discount})  # type: ignore[arg-type]
            is_before = fits(gross, cut) or fits(gross + taxes, cut)
            if is_before and stem(stated) not in {*usual.GROSS_VALUES, "subtotal"}:
                doubt = f"{stated!r} is {quantity!r} times {price!r}. Does {discount!r} come off?"
                raise self._asking_about(discount, doubt)
            return replace(by_price, **self._discount_by_name(discount)) if is_before else None
        if tax and fits(gross + taxes, known & (taxes != 0)):
            return by_price
        is_total = "total" in stem(stated) and "sub" not in stem(stated)
        if tax and is_total and fits(gross, known & (taxes != 0)):
            return self._without_tax(columns, stated, tax)
        short = known & (np.abs(total) < np.abs(gross) - slack)
        has_discount = columns.discount or columns.discount_rate or columns.order_discount
        is_explained = columns.value or has_discount or "refund" in clues
        if may_choose and not is_explained and short.sum() > _SLIPS * known.sum():
            place = self._rows.place(int(short.argmax()))
            doubt = f"{place}: {stated!r} is less than {quantity!r} times {price!r}."
            raise asking(
                f"{doubt} Which is what the line brought in?", {"value": stated}, {"price": price}
            )
        return None

    def _is_in_dollars(self, currency: str | None) -> bool:
        """North America adds its taxes to the price, at rates that are too many to recognise."""
        cells = as_text(self._rows.frame[currency].unique()) if currency else pl.Series(["USD"])
        return bool(cells.is_in(["USD", "CAD"]).any())

    def _holds_tax(self, worths: np.ndarray, tax: str) -> bool | None:
        """Whether the tax is a usual rate within these amounts, or on top. None if neither."""
        taxes = np.abs(self._numbers(tax))
        taxed = np.flatnonzero(taxes)[:_SAMPLE]
        worths, taxes = np.abs(worths[taxed, None]), taxes[taxed, None]
        inside, on_top = (
            (np.abs(worths * shares - taxes) < 0.011).any(axis=1).mean()
            for shares in (_TAX_RATES / (100 + _TAX_RATES), _TAX_RATES / 100)
        )
        return None if max(inside, on_top) < 0.5 else bool(inside >= on_top)

    def _without_tax(self, columns: Columns, total: str, tax: str) -> Columns:
        if self._holds_tax(self._numbers(total), tax) is False:
            return columns
        doubt = f"{self._rows.source}: does column {total!r} include {tax!r}?"
        raise asking(doubt, {"tax": tax}, {"tax": "none"})

    def _discount_by_name(self, name: str) -> dict[str, Any]:
        cells = as_text(self._rows.frame[name].unique())
        if stem(name) in usual.DISCOUNT_RATES or cells.str.contains("%").any():
            return {"discount_rate": name}
        is_money = cells.str.contains(r"\p{Sc}").any() or np.abs(self._numbers(name)).max() > 100
        if stem(name) in usual.DISCOUNT_AMOUNTS or is_money:
            return self._of_line_or_order("discount", name)
        raise self._asking_about(name, f"is column {name!r} money off a line, or a share of it?")

    def _asking_about(self, discount: str, doubt: str) -> OptionError:
        choices = [{role: discount} for role in ("discount", "discount_rate", "order_discount")]
        return asking(f"{self._rows.source}: {doubt}", *choices, {"discount": "none"})

    def _of_line_or_order(self, role: str, name: str) -> dict[str, Any]:
        """An order's amount stands on each of its lines, or on the first alone."""
        runs, units = self._runs, self._amounts[name].exact.units
        several = (np.bincount(runs.owners) > 1)[runs.owners] & runs.having(units != 0)
        firsts = runs.first_rows[runs.owners]
        is_repeated = several.any() and (units == units[firsts])[several].all()
        later = several & (firsts != np.arange(len(units)))
        is_once = (several & ~later).sum() >= _PROOF and not units[later].any()
        if (is_repeated or is_once) and stem(name) not in usual.LINE_AMOUNTS:
            doubt = f"{self._rows.source}: is column {name!r} that of each line, or of the order?"
            raise asking(doubt, {role: name}, {f"order_{role}": name}, {role: "none"})
        return {role: name}


def refuse_lookalikes(
    baskets: Baskets, columns: Columns, options: ReadOptions, source: str
) -> None:
    """Ask about a column found by a vague name, if the first baskets speak against it."""
    starts = baskets.starts[: _SAMPLE + 1]
    sizes = np.diff(starts)
    if (sizes > 1).sum() < _PROOF:
        return
    firsts = starts[:-1].repeat(sizes)
    values = baskets.values[: starts[-1]]
    is_repeated = (values == values[firsts]).all()
    totals = np.unique(values[starts[:-1][sizes > 1]])
    is_vague = options.value is None and is_usual(columns.value or "", "total")
    if is_vague and is_repeated and len(totals) >= _PROOF:
        raise OptionError(
            f"{source}: column {columns.value!r} is the same on each line of a basket, like the "
            "total of an order. Give `value`, or `quantity` and `price`, for what a line is worth."
        )
    if options.item is None and simplified(columns.item).endswith(("no", "nr", "num", "number")):
        names = (baskets.names[item] for item in baskets.items[: starts[-1]])
        places = zip(names, sizes.repeat(sizes), strict=True)
        if all(re.fullmatch("[1-9][0-9]{0,4}", name) and int(name) <= n for name, n in places):
            raise OptionError(
                f"{source}: column {columns.item!r} counts 1, 2, 3 in each basket, like the "
                "number of a line. Give `item`, for the column of products."
            )
