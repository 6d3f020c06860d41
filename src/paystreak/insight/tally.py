"""What lies behind each of many sets in a window, in the window's units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel
from paystreak.compiled.records import Record, Vector
from paystreak.insight.index import (
    Index,
    Lists,
    batches,
    count_customers,
    find_entries,
    find_holders,
    index_of,
)
from paystreak.window import Window


class Tally(NamedTuple):
    contributions: np.ndarray
    """Per item of each set: what its lines earn in the set's baskets."""
    utilities: np.ndarray
    counts: np.ndarray
    largest: np.ndarray
    """The most that the set earns in one basket."""
    customers: np.ndarray


class _Sheet(Record):
    index: Index
    sets: Lists
    contributions: Vector[int]
    counts: Vector[int]
    largest: Vector[int]
    customers: Vector[int]
    worths: Vector[int]  # Of the set at hand, in each of its baskets.


def tally(
    window: Window, starts: np.ndarray, items: np.ndarray, *, customers: bool = False
) -> Tally:
    """Set s holds items[starts[s]:starts[s + 1]]. It need not occur in the window."""
    contributions = np.zeros(len(items), np.int64)
    counts, largest, buyers = np.zeros((3, len(starts) - 1), np.int64)
    sheet = _Sheet(
        index=index_of(window, customers=customers),
        sets=Lists(starts=starts, items=items),
        contributions=contributions,
        counts=counts,
        largest=largest,
        customers=buyers,
    )
    for first, end in batches(len(counts), window):
        _fill(sheet, first, end)
    return Tally(
        contributions, np.add.reduceat(contributions, starts[:-1]), counts, largest, buyers
    )


@kernel
def _fill(sheet: _Sheet, first: int, end: int) -> None:
    index, sets = sheet.index, sheet.sets
    for row in range(first, end):
        find_holders(index, sets, row)
        count = sheet.counts[row] = len(index.holders)
        sheet.worths.resize(0)
        sheet.worths.pad(count)
        for place in range(sets.starts[row], sets.starts[row + 1]):
            find_entries(index, sets.items[place])
            for held in range(count):
                amount = index.amounts[index.entries[held]]
                sheet.contributions[place] += amount
                sheet.worths[held] += amount
        for held in range(count):
            if held == 0 or sheet.worths[held] > sheet.largest[row]:
                sheet.largest[row] = sheet.worths[held]
        sheet.customers[row] = count_customers(index)
