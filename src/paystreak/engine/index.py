"""An inverted index of a window, to find the baskets and the lines behind any set."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.sets import Sets
from paystreak.model.baskets import NO_CUSTOMER, starts_of
from paystreak.model.window import Window

_WORK_A_CALL = 20_000_000


class SetLists(Record):
    """Some sets as lists. Set s holds items[starts[s]:starts[s + 1]]."""

    starts: Vector[int]
    items: Vector[Int32]


class ItemIndex(Record):
    """Each item's TID list with its values, and scratch space for one set at a time."""

    starts: Vector[int]  # The window's own lines, weighted.
    items: Vector[Int32]
    values: Vector[int]
    customers: Vector[Int32]  # By basket: a number, or NO_CUSTOMER. Empty without customers.

    firsts: Vector[int]  # Item i owns the entries firsts[i]:firsts[i + 1], in basket order.
    baskets: Vector[Int32]  # By entry.
    amounts: Vector[int]  # By entry.

    holders: Vector[Int32]  # The baskets of the set at hand.
    entries: Vector[Int32]  # Those of one item, in some of these baskets.
    seen: Vector[int]  # By customer: the last `stamp` at which they were counted.
    stamp: int


def lists_of(sets: Sets) -> SetLists:
    starts, items = sets.lists()
    return SetLists(starts=starts, items=items)


def index_of(window: Window, *, customers: bool = False) -> ItemIndex:
    """The index of a window. With `customers`, it can also count them."""
    arrays = index_arrays(window, customers=customers)
    return ItemIndex(**arrays, seen=np.zeros(len(window) + 1 if customers else 0))


def index_arrays(window: Window, *, customers: bool) -> dict[str, np.ndarray]:
    """The fields of an `ItemIndex` that never change, and that threads may therefore share."""
    starts, items, values = window.lines
    firsts = starts_of(np.bincount(items, minlength=len(window.names)))
    arrays = {"starts": starts, "items": items, "values": values, "firsts": firsts}
    arrays |= {"baskets": np.empty_like(items), "amounts": np.empty_like(values)}
    _index_lines(ItemIndex(**arrays), firsts.copy())
    if customers and window.customers is not None:
        arrays["customers"] = window.customers.astype(np.int32)
    return arrays


def batches(count: int, window: Window) -> Iterator[tuple[int, int]]:
    """Runs of sets, each short enough that Ctrl-C is soon seen."""
    size = 16 + _WORK_A_CALL // (len(window) + 1)
    return ((first, min(first + size, count)) for first in range(0, count, size))


@kernel
def _index_lines(index: ItemIndex, cursors: np.ndarray) -> None:
    for basket in range(len(index.starts) - 1):
        for line in range(index.starts[basket], index.starts[basket + 1]):
            entry = cursors[index.items[line]]
            cursors[index.items[line]] += 1
            index.baskets[entry], index.amounts[entry] = basket, index.values[line]


@step
def frequency(index: ItemIndex, item: int) -> int:
    """How many baskets hold an item."""
    return index.firsts[item + 1] - index.firsts[item]


@step
def seek(index: ItemIndex, entry: int, end: int, basket: int) -> int:
    """The first entry from this one on whose basket is no earlier, by doubling and halving."""
    stride = 1
    while entry + stride <= end and index.baskets[entry + stride - 1] < basket:
        entry += stride
        stride *= 2
    while stride > 1:
        stride >>= 1
        if entry + stride <= end and index.baskets[entry + stride - 1] < basket:
            entry += stride
    return entry


@step
def find_entries(index: ItemIndex, item: int) -> None:
    """Set `entries` to the item's entries in the baskets of `holders`."""
    entry, end = index.firsts[item], index.firsts[item + 1]
    index.entries.resize(0)
    for place in range(len(index.holders)):
        entry = seek(index, entry, end, index.holders[place])
        if entry < end and index.baskets[entry] == index.holders[place]:
            index.entries.append(entry)
            entry += 1


@step
def find_holders(index: ItemIndex, sets: SetLists, row: int) -> None:
    """Set `holders` to the baskets of a set, starting from those of its rarest item."""
    rarest = sets.items[sets.starts[row]]
    for place in range(sets.starts[row], sets.starts[row + 1]):
        if frequency(index, sets.items[place]) < frequency(index, rarest):
            rarest = sets.items[place]
    index.holders.resize(frequency(index, rarest))
    for held in range(len(index.holders)):
        index.holders[held] = index.baskets[index.firsts[rarest] + held]
    for place in range(sets.starts[row], sets.starts[row + 1]):
        if sets.items[place] != rarest:
            find_entries(index, sets.items[place])
            index.holders.resize(len(index.entries))
            for held in range(len(index.holders)):
                index.holders[held] = index.baskets[index.entries[held]]


@step
def count_customers(index: ItemIndex) -> int:
    """How many known customers the baskets of `entries` belong to."""
    index.stamp += 1
    found = 0
    for place in range(len(index.entries) if len(index.customers) else 0):
        customer = index.customers[index.baskets[index.entries[place]]]
        if customer != NO_CUSTOMER and index.seen[customer] != index.stamp:
            index.seen[customer] = index.stamp
            found += 1
    return found
