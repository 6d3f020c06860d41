"""From loaded rows to baskets: what each row sold, for how much, and which rows count."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from paystreak.model.account import Account
from paystreak.model.baskets import NO_CUSTOMER, Baskets, Undone, starts_of
from paystreak.model.clock import in_time_order
from paystreak.model.errors import asking, quoted
from paystreak.model.money import PLACES
from paystreak.model.repeats import CREDIT
from paystreak.model.series import text_column
from paystreak.orders.assembly import Skips, assemble
from paystreak.orders.exact import Exact
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import doubts
from paystreak.orders.tables.cells import as_text, encode, encode_ids
from paystreak.orders.tables.columns import ROW, Columns
from paystreak.orders.tables.filters import Condition, item_traits
from paystreak.orders.tables.grouping import as_categories, levels_above
from paystreak.orders.tables.returns import match_returns
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs, spread
from paystreak.orders.tables.unsold import mark_unsold
from paystreak.orders.tables.worth import Worth, amounts_in

_SUBTOTAL = r"(?i)^((order|invoice|receipt|grand|sub) ?-?)?total:?$"
_TOTALS = "as totals of their orders"
_ELSEWHERE = "by `where`"


class Sales:
    """The rows of order lines, with what each sold and for how much, and which of them count."""

    def __init__(
        self,
        rows: Rows,
        columns: Columns,
        runs: Runs,
        conditions: dict[str, Condition],
        options: ReadOptions,
    ) -> None:
        self.rows, self.runs, self.options = rows, runs, options
        self.items, self.ids = _items(rows, columns)
        amounts = amounts_in(rows, columns, options)
        self.columns = doubts.MoneyDoubts(rows, runs, self.items, amounts, options).settled(columns)
        self.worth = worth = Worth(rows, self.columns, amounts, options)
        worth.start(self.items, self.ids)
        self.quantities = worth.units_sold()
        if self.quantities is not None and self.quantities.min(initial=0) >= 0:
            self.quantities = None  # They are only needed for returns.
        if columns.cancelled:
            credits = (worth.values.units if self.quantities is None else self.quantities) < 0
            mark_unsold(rows, self.columns, runs, self.items, credits, options)
        worth.mark_unpaid()
        if columns.export is not None and columns.export.not_goods:
            pattern, cause = columns.export.not_goods
            is_no_sale = self.ids.str.contains(pattern).fill_null(False).to_numpy()
            rows.leave_out(cause, is_no_sale[self.items])
        self._mark_subtotals()
        sales = None if self.quantities is None else self.quantities >= 0
        doubts.refuse_shared_ids(rows, columns, runs, sales, options)
        worth.deduct(runs)
        self.met = {role: each.met_by(rows, options) for role, each in conditions.items()}
        self.wanted = runs.having(self.met["where"]) if "where" in self.met else None
        """Per row, whether its basket meets `where`."""

    def _mark_subtotals(self) -> None:
        """Leave out the rows called Total or the like that are worth the rest of their baskets."""
        worded = self.ids.str.contains(_SUBTOTAL).fill_null(False).to_numpy()
        if worded.any():
            is_worded, units = worded[self.items], self.worth.values.units
            rests = self.runs.sums(units * ~is_worded)
            self.rows.leave_out(_TOTALS, is_worded & (units == rests[self.runs.owners]))

    def baskets(self) -> Baskets:
        """The baskets of the rows that count. It frees the rows' cells, so call it only once."""
        rows, values = self.rows, self.worth.values
        keep = rows.sound() if rows.faults or rows.left_out else None
        skips = Skips(self.options.skip_invalid)
        if self.wanted is not None:
            rows.excuse(~self.wanted)
        rows.report(skips)
        account = self._account(keep)
        labels = _labels(rows, self.columns, self.items, self.ids)
        items, ids = self.items, self.ids
        if self.columns.category:
            items, ids = as_categories(rows, self.columns, items, ids)
        traits, taxonomy = self._traits(items, ids), levels_above(rows, self.columns, items, ids)
        rows.frame = rows.frame.clear()  # The cells take more memory than what follows.
        lines, starts, fields, account = self._in_baskets(keep, account, ids, items)
        if ids.has_nulls():
            items = (np.cumsum(ids.is_not_null().to_numpy(), dtype=np.int32) - 1)[items]
        items, units = items[lines], values.units[lines]
        returns = None if self.quantities is None else np.flatnonzero(self.quantities[lines] < 0)
        returned = None if returns is None else _pairs(starts, items, returns)

        def place(basket: int) -> str:
            return f"basket {quoted(fields['ids'][basket])}"

        names = ids.drop_nulls().to_list()
        baskets = assemble(starts, items, Exact(units, values.scale), names, rows.source, place)
        doubts.refuse_lookalikes(baskets, self.columns, self.options, rows.source)
        if returned is not None:
            fields["returned"] = _returned_lines(baskets, returned)
        if self.columns.basket == (ROW,):
            del fields["ids"]
        elif account.left_out or "moves" in fields:
            fields["undone"] = Undone(self._orders_without(fields), fields.pop("moves", None))
        if isinstance(lines, slice):
            account = replace(account, items=len(names))
        warnings = *dict.fromkeys(rows.notes), *skips.notes()
        fields |= {"labels": labels, "traits": traits, "taxonomy": taxonomy}
        return in_time_order(replace(baskets, account=account, warnings=warnings, **fields))

    def _traits(self, items: np.ndarray, ids: pl.Series) -> dict[str, str]:
        is_met, across = self.met.get("items_where"), self.columns.across
        if is_met is not None and not is_met.any():
            self.rows.notes.append("No line meets `items_where`, so no item can be in a set.")
        if self.wanted is not None and not self.wanted.any():
            self.rows.notes.append("No line meets `where`, so there are no baskets.")
        if is_met is None and across is None:
            return {}
        return item_traits(items, ids, is_met, self.rows.frame[across] if across else None)

    def _in_baskets(
        self, keep: np.ndarray | None, account: Account, ids: pl.Series, items: np.ndarray
    ) -> tuple[np.ndarray | slice, np.ndarray, dict[str, Any], Account]:
        """The rows that count, basket by basket, with those baskets' starts and fields."""
        runs = self.runs if keep is None else self.runs.keeping(keep)
        order, starts, fields = runs.grouped()
        lines: Any = slice(None) if keep is None else np.flatnonzero(keep)
        is_matched = self.quantities is not None and self.options.returns != "apart"
        if order is None and not is_matched and self.wanted is None:
            return lines, starts, fields, account
        lines = np.arange(len(self.items))[lines]
        if order is not None:  # Each run stands in as a basket, so that its rows move with it.
            lines = Baskets(starts_of(runs.sizes), lines, lines, 0, ())[order].items
        if not is_matched and self.wanted is None:
            return lines, starts, fields, account
        owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        counts = np.ones(len(lines), bool)
        is_wanted = None if self.wanted is None else self.wanted[lines[starts[:-1]]]
        if is_matched:
            assert self.quantities is not None
            own = self.items[lines], self.quantities[lines], self.worth.values.units[lines]
            credits = owners
            owners, undone, returns, matched = match_returns(owners, *own, *_buyers(fields))
            counts[undone] = False
            account = replace(account, returns=len(returns), matched=len(matched))
            kinds = text_column([None] * (len(starts) - 1))
            fields["kinds"] = kinds.scatter(np.unique(credits[returns]), CREDIT)
            moved = lines[matched]
            names = ids.gather(items[moved])
            moves = self._moves(fields, credits[matched], owners[matched], names, moved)
        if is_wanted is not None:
            unwanted = counts & ~is_wanted[owners]
            if unwanted.any():
                left_out = {_ELSEWHERE: (int(unwanted.sum()), self._worth_of(lines[unwanted]))}
                account = replace(account, left_out={**account.left_out, **left_out})
            counts &= ~unwanted
        lines, owners = lines[counts], owners[counts]
        sizes = np.bincount(owners, minlength=len(starts) - 1)
        left = np.flatnonzero(sizes)
        fields = {name: column[left] for name, column in fields.items()}
        if is_matched and self.columns.basket != (ROW,):
            fields["moves"] = moves
        return lines[np.argsort(owners, kind="stable")], starts_of(sizes[left]), fields, account

    def _moves(
        self,
        fields: dict[str, Any],
        credits: np.ndarray,
        sales: np.ndarray,
        items: pl.Series,
        rows: np.ndarray,
    ) -> pl.DataFrame:
        """The returns that were matched, as `Undone` lists them."""
        amounts = Exact(self.worth.values.units[rows], self.worth.values.scale).at(PLACES)
        ids = fields["ids"]
        moves = {
            "credit": ids[credits],
            "sale": ids[sales],
            "item": items,
            "millionths": pl.Series(amounts.tolist(), dtype=pl.Int128),
        }
        return pl.DataFrame(moves | ({"key": fields["keys"][sales]} if "keys" in fields else {}))

    def _orders_without(self, fields: dict[str, Any]) -> pl.DataFrame:
        """The orders that are not among the baskets, though none of their rows was at fault."""
        runs, is_faulty = self.runs, np.zeros(self.runs.count, bool)
        for rows, _, _ in self.rows.faults:
            is_faulty[runs.owners[rows]] = True
        names = {"ids": "id"} | ({"keys": "key"} if "keys" in runs.cells else {})
        orders = runs.cells.filter(~is_faulty[runs.baskets]).select(*names).unique()
        there = pl.DataFrame({name: fields[name] for name in names})
        return orders.join(there, on=list(names), how="anti").rename(names)

    def _worth_of(self, rows: np.ndarray) -> Decimal:
        return Exact(self.worth.values.units[rows], self.worth.values.scale).total()

    def _account(self, keep: np.ndarray | None) -> Account:
        rows, export = self.rows, self.columns.export
        totals = self._totals_by_currency(keep)
        return Account(
            rows=rows.frame[ROW].n_unique() if ROW in rows.frame else rows.frame.height,
            measure=self.worth.measure,
            currency=next(iter(totals)) if len(totals) == 1 else self.worth.currency,
            totals=totals if len(totals) > 1 else {},
            valued={
                "value": self.columns.value,
                "category": self.columns.category,
                "across": self.columns.across,
                "where": self.options.where,
                "items_where": self.options.items_where,
            },
            columns=str(self.columns),
            export=export.name if export else None,
            left_out={
                cause: (int(own.sum()), self._worth_of(own)) for cause, own in rows.left_out.items()
            },
            taken_off=self.worth.taken_off,
        )

    def _totals_by_currency(self, keep: np.ndarray | None) -> dict[str | None, Decimal]:
        """Raises if one answer would add up several currencies."""
        if (name := self.columns.clues.get("currency")) is None:
            return {}
        runs, column = self.runs, self.rows.frame[name]
        codes, firsts = encode(column)
        cells = spread(as_text(column.gather(firsts)).str.to_uppercase().gather(codes), runs.owners)
        counts = cells.is_not_null().to_numpy()
        for mask in (keep, self.wanted):
            counts = counts if mask is None else counts & mask
        lines = cells.to_frame("currency").with_row_index("row")
        if "keys" in runs.cells:
            lines = lines.with_columns(key=runs.cells["keys"].gather(runs.run_of_rows()))
        seen = lines.filter(counts).unique(pl.exclude("row"), keep="first", maintain_order=True)
        clashes = seen.filter(pl.col("key").is_duplicated() if "key" in seen else pl.len() > 1)
        if len(clashes):
            row, currency = clashes.row(-1)[:2]
            column_name = name if name.isidentifier() else f'"{name}"'
            where = {"where": f"{column_name} = '{clashes['currency'][0]}'"}
            doubt = (
                f"{self.rows.place(row)}: column {name!r} has {quoted(currency)} among "
                f"{quoted(clashes['currency'][0])}, and one currency cannot be added to another."
            )
            raise asking(doubt, {"by": name}, where)
        return {
            own: self._worth_of(counts & (cells == own).fill_null(False).to_numpy())
            for own in seen["currency"]
        }


def _pairs(starts: np.ndarray, items: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """A number for the basket and the item of each of some lines."""
    return starts.searchsorted(lines, "right") << 32 | items[lines]


def _returned_lines(baskets: Baskets, returned: np.ndarray) -> np.ndarray:
    """A mask of the lines that are below 0 and whose basket and item are among those `_pairs`."""
    losses, mask = np.flatnonzero(baskets.values < 0), np.zeros(len(baskets.items), bool)
    mask[losses] = np.isin(_pairs(baskets.starts, baskets.items, losses), returned)
    return mask


def _buyers(fields: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """A code for each basket's customer, and its turn in time.

    A return stays within its key, so each key has its own codes. In a file that is written newest
    first, the later of two baskets with the same time came before.
    """
    turns, places = np.arange(len(fields["ids"])), fields.get("file_order")
    if places is not None and (np.diff(places)[np.diff(fields["times"]) > 0] < 0).mean() > 0.9:
        turns = np.lexsort((-places, fields["times"])).argsort()
    if (customers := fields.get("customers")) is None:
        return np.full(len(turns), NO_CUSTOMER), turns
    codes = encode(customers if "keys" not in fields else fields["keys"] + "\0" + customers)[0]
    return np.where(customers.is_null().to_numpy(), NO_CUSTOMER, codes), turns


def _items(rows: Rows, columns: Columns) -> tuple[np.ndarray, pl.Series]:
    """A code per row, and the id of each code."""
    cells = rows.frame[columns.item]
    if columns.export is not None and columns.label and cells.has_nulls():
        cells = as_text(cells).fill_null(as_text(rows.frame[columns.label[0]]))  # It has no SKU.
    if variant := columns.clues.get("variant"):
        variants = as_text(rows.frame[variant]).replace("Regular", None)
        cells = as_text(cells) + (", " + variants).fill_null("")
    items, ids = encode_ids(cells)
    if ids.has_nulls():
        rows.reject(np.flatnonzero(ids.is_null().to_numpy()[items]), columns.item, "an item")
    if not cells.dtype.is_numeric():
        _note_near_twins(rows, ids)
    return items, ids


def _note_near_twins(rows: Rows, ids: pl.Series) -> None:
    folded = ids.str.to_lowercase()
    if folded.n_unique() < len(ids):
        twins = ids.filter(folded == folded.filter(folded.is_duplicated())[0])
        rows.notes.append(
            f"Items that differ only in case, such as {quoted(twins[0])} and {quoted(twins[1])}, "
            "are kept apart."
        )


def _labels(rows: Rows, columns: Columns, items: np.ndarray, ids: pl.Series) -> dict[str, str]:
    """The name that each item has most often, since the odd line says "damaged" instead."""
    if not columns.label:
        return {}
    parts = {str(at): rows.frame[name] for at, name in enumerate(columns.label)}
    # Some dozens of an item's rows are enough to show its usual name.
    voters = (np.bincount(items) < 64)[items]
    voters[::8] = True
    counts = pl.DataFrame({"item": items, **parts}).filter(voters).group_by("item", *parts).len()
    label = pl.concat_str(
        (as_text(counts[part]) for part in parts), separator=", ", ignore_nulls=True
    )
    counts = counts.with_columns(label=label.str.replace_all("\u00a0", " "))
    counts = counts.filter(pl.col("label") != "")
    counts = counts.sort("len", "label", descending=[True, False]).unique("item", keep="first")
    ids, labels = ids.gather(counts["item"]), counts["label"]
    named = (ids != labels).fill_null(False)
    return dict(zip(ids.filter(named).to_list(), labels.filter(named).to_list(), strict=True))
