"""Measures of sets, such as lift, worked out in bulk over their window.

Measures of money are weighted where the window is. Those of counts never are.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.compiled.kernel import kernel
from paystreak.compiled.records import Record, Vector
from paystreak.engine.index import (
    ItemIndex,
    SetLists,
    batches,
    count_customers,
    find_entries,
    find_holders,
    index_of,
)
from paystreak.engine.surplus import SCORE_PLACES, ChanceModel, Surpluses
from paystreak.model.errors import OptionError
from paystreak.model.series import as_lists, money_column
from paystreak.model.window import Window
from paystreak.output.answer import Answer
from paystreak.output.destination import MEASURES, checked_measures
from paystreak.output.order import Alphabet


class _Summing(Record):
    """What lies behind each of many sets, in the window's units."""

    index: ItemIndex
    sets: SetLists
    contributions: Vector[int]  # Per item of each set: what it earns in the set's baskets.
    counts: Vector[int]
    largest: Vector[int]  # The most that the set earns in one basket.
    customers: Vector[int]
    by_basket: Vector[int]  # Of the set at hand, in each of its baskets.


@kernel
def _fill(summing: _Summing, first: int, end: int) -> None:
    index, sets = summing.index, summing.sets
    for row in range(first, end):
        find_holders(index, sets, row)
        count = summing.counts[row] = len(index.holders)
        summing.by_basket.resize(0)
        summing.by_basket.pad(count)
        for place in range(sets.starts[row], sets.starts[row + 1]):
            find_entries(index, sets.items[place])
            for held in range(count):
                amount = index.amounts[index.entries[held]]
                summing.contributions[place] += amount
                summing.by_basket[held] += amount
        for held in range(count):
            if held == 0 or summing.by_basket[held] > summing.largest[row]:
                summing.largest[row] = summing.by_basket[held]
        summing.customers[row] = count_customers(index)


class Sums(NamedTuple):
    """The results of `_Summing`."""

    contributions: np.ndarray
    counts: np.ndarray
    largest: np.ndarray
    customers: np.ndarray


def sums_of(
    window: Window, starts: np.ndarray, items: np.ndarray, *, customers: bool = False
) -> Sums:
    """For the sets that hold items[starts[s]:starts[s + 1]]."""
    sums = Sums(np.zeros(len(items), np.int64), *np.zeros((3, len(starts) - 1), np.int64))
    index, sets = index_of(window, customers=customers), SetLists(starts=starts, items=items)
    summing = _Summing(index=index, sets=sets, **sums._asdict())
    for first, end in batches(len(sums.counts), window):
        _fill(summing, first, end)
    return sums


def _unions(window: Window, starts: np.ndarray, items: np.ndarray) -> np.ndarray:
    """For each set, how many baskets hold any of its items."""
    index, sets = index_of(window), SetLists(starts=starts, items=items)
    unions, latest = np.zeros(len(starts) - 1, np.int64), np.full(len(window), -1)
    for first, end in batches(len(unions), window):
        _count_unions(index, sets, unions, latest, first, end)
    return unions


@kernel
def _count_unions(
    index: ItemIndex, sets: SetLists, unions: np.ndarray, latest: np.ndarray, first: int, end: int
) -> None:
    for row in range(first, end):
        for place in range(sets.starts[row], sets.starts[row + 1]):
            item = sets.items[place]
            for entry in range(index.firsts[item], index.firsts[item + 1]):
                unions[row] += latest[index.baskets[entry]] != row
                latest[index.baskets[entry]] = row


def measures_of(itemsets: Answer, names: Iterable[str]) -> dict[str, pl.Series]:
    """A column for each measure, in the order of the rows. No names at all stand for all."""
    wanted, window = checked_measures(names) or ["all"], itemsets.window
    if window is None:
        raise OptionError("measures need the sets' window: ask them of a report's itemsets")
    alphabet = Alphabet(itemsets.ordered().sets, itemsets.catalog.names)
    starts, ranks = alphabet.lists()
    codes = alphabet.spelling.codes.view()
    by_name = codes[alphabet.spelling.rank_of.view()[codes].argsort()]
    return measure(window, starts, by_name[ranks], wanted)


def measure(
    window: Window, starts: np.ndarray, items: np.ndarray, names: list[str]
) -> dict[str, pl.Series]:
    """Columns for the sets that hold items[starts[s]:starts[s + 1]], by checked names."""
    has_customers = window.baskets.customers is not None
    if "customers" in names and not has_customers and len(window):
        raise OptionError(
            "`measures='customers'` needs each basket's customer: name it by `customer`"
        )
    if "all" in names:
        names = [name for name in MEASURES if name != "customers" or has_customers or name in names]
    contributions, counts, largest, customers = sums_of(
        window, starts, items, customers="customers" in names
    )
    utilities = np.add.reduceat(contributions, starts[:-1])
    frequencies = np.bincount(window.lines.items, minlength=len(window.names))
    with np.errstate(all="ignore"):
        # In logarithms, since the product of a long set's supports is too small for a float.
        supports = np.log(frequencies / len(window))
        chance = np.add.reduceat(supports[items], starts[:-1])
        commonest = np.maximum.reduceat(frequencies[items], starts[:-1])
        ratios = {
            "share": utilities / window.gross,
            "support": counts / len(window),
            "lift": np.exp(np.log(counts / len(window)) - chance),
            "largest_share": np.where(utilities > 0, largest / utilities, np.nan),
            "all_confidence": counts / commonest,
        }
        if "bond" in names:
            ratios["bond"] = counts / _unions(window, starts, items)

    def column(name: str) -> pl.Series:
        if name == "contributions":
            amounts = money_column(contributions, window.scale)
            return as_lists(amounts.to_frame(), starts).to_series()
        if name == "customers":
            return pl.Series(customers)
        values = pl.Series(np.where(np.isfinite(ratios[name]), ratios[name], np.nan)).fill_nan(None)
        return values.round_sig_figs(12) if name == "lift" else values

    return {name: column(name) for name in names}


def margins_in_money(found: Surpluses, window: Window) -> pl.DataFrame:
    """A row per item of each set: its `expected` money, `error`, `margin` and `chance` baskets."""
    parts, unit = found.margins, 10**window.scale
    money = {name: parts[name] / unit for name in ("expected", "error")}
    money["margin"] = parts["earned"] / unit - money["expected"] - 2 * money["error"]
    return pl.DataFrame(money | {"chance": parts["chance"]}).select(pl.all().round(SCORE_PLACES))


def bundle_columns(itemsets: Answer) -> dict[str, Any]:
    """For sets ranked by surplus: the baskets that chance would give, and any customers.

    Those baskets are the ones that it would give the set's weakest item.
    """
    window, (starts, items) = itemsets.window, itemsets.ordered().sets.lists()
    assert window is not None
    found = ChanceModel(window).surpluses(starts, items)
    margins = margins_in_money(found, window)
    rows = np.arange(len(itemsets)).repeat(np.diff(starts))
    weakest = np.lexsort((margins["chance"], margins["margin"], rows))[starts[:-1]]
    columns = {"by_chance": margins["chance"].to_numpy()[weakest]}
    return columns | ({} if window.customers is None else {"customers": found.customers})
