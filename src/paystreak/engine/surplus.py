"""Surplus: the money of a set that chance does not explain. `docs/concepts.md` has the definition.

For each item of a set, call the others its *rest*. Chance would put the item in some of the rest's
baskets, more of them where those are large, and it would earn something there. The item's *margin*
is what it really earns in the set's baskets, less that, and less twice the error of the sum. The
set's surplus is its size times its least margin.

Floats are added in the order of the baskets and of the bands, so a surplus never depends on the
items' codes or on the threads.
"""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector, dtype_of
from paystreak.engine.index import (
    ItemIndex,
    SetLists,
    batches,
    count_customers,
    find_entries,
    find_holders,
    index_arrays,
)
from paystreak.model.baskets import NO_CUSTOMER
from paystreak.model.errors import LimitError
from paystreak.model.window import Window

SCORE_PLACES = 6
"""A set's score is its surplus in millionths of the money."""

LEAST_BASKETS = 5
"""The error of a sum of n parts is at least the sum over √n, so fewer baskets leave no margin."""

_MOST_MONEY = 9 * 10**12


class BandSums(Record):
    """What the baskets of an item or of a set add up to, within one band of sizes."""

    baskets: int
    lines: int  # All the lines of those baskets.
    money: int  # Only of an item: its own values.


class Margin(Record):
    """One item's part in the surplus of a set, in the window's units."""

    earned: int
    error: float
    expected: float
    chance: float  # The number of the rest's baskets that chance would put it in.


class Chance(Record):
    """One thread's means to find the surplus of any set in a window."""

    index: ItemIndex
    bands: Vector[Byte]  # By basket. Only the bands that occur are numbered.
    band_lines: Vector[int]
    score_per_unit: float
    slots: Vector[Int32]  # By item: where its sums end in `profiles`, or 0 before it is looked at.
    profiles: Vector[BandSums]

    members: SetLists  # The one set at hand.
    margins: Vector[Margin]  # By member.
    rest: SetLists  # Those of its items that the next two describe.
    held: Vector[BandSums]
    other_lines: Vector[int]  # By band: the lines that are not of the rest's items.
    parts: Vector[int]  # By customer. All 0 between sets.


@step
def start_set(sets: SetLists) -> None:
    """Make this a list of one empty set, for `add_item`."""
    sets.items.resize(0)
    sets.starts.resize(0)
    sets.starts.pad(2)


@step
def add_item(sets: SetLists, item: int) -> None:
    sets.items.append(item)
    sets.starts[1] += 1


@step
def profile_of(chance: Chance, item: int) -> int:
    """Where an item's sums by band start in `profiles`. They are worked out on first use."""
    index, bands = chance.index, len(chance.band_lines)
    if chance.slots[item] == 0:
        first = len(chance.profiles)
        chance.profiles.pad(first + bands)
        chance.slots[item] = first + bands
        for entry in range(index.firsts[item], index.firsts[item + 1]):
            basket = index.baskets[entry]
            sums = chance.profiles[first + chance.bands[basket]]
            sums.baskets += 1
            sums.lines += index.starts[basket + 1] - index.starts[basket]
            sums.money += index.amounts[entry]
    return chance.slots[item] - bands


@step
def describe_rest(chance: Chance) -> None:
    """Fill in `held` and `other_lines` for the items in `rest`."""
    index, rest, bands = chance.index, chance.rest, len(chance.band_lines)
    chance.held.resize(0)
    chance.held.pad(bands)
    chance.other_lines.resize(bands)
    for band in range(bands):
        chance.other_lines[band] = chance.band_lines[band]
    for place in range(len(rest.items)):
        first = profile_of(chance, rest.items[place])
        for band in range(bands):
            chance.other_lines[band] -= chance.profiles[first + band].baskets
            if len(rest.items) == 1:
                chance.held[band] = chance.profiles[first + band]
    if len(rest.items) > 1:
        find_holders(index, rest, 0)
        for place in range(len(index.holders)):
            basket = index.holders[place]
            sums = chance.held[chance.bands[basket]]
            sums.baskets += 1
            sums.lines += index.starts[basket + 1] - index.starts[basket]


@step
def by_chance(chance: Chance, item: int) -> tuple[float, float]:
    """The money and the baskets that chance would give an item beside the rest last described."""
    first, money, baskets = profile_of(chance, item), 0.0, 0.0
    for band in range(len(chance.band_lines)):
        held, own = chance.held[band], chance.profiles[first + band]
        if held.baskets > 0 and own.baskets > 0:
            places = held.lines - held.baskets * len(chance.rest.items)
            count = min(float(held.baskets), places * (own.baskets / chance.other_lines[band]))
            money += count * (own.money / own.baskets)
            baskets += count
    return max(money, 0.0), baskets


@step
def sum_earnings(chance: Chance, margin: Margin) -> None:
    """What an item earns in its `entries`, and the error of that. A customer is one part."""
    index, squares = chance.index, 0.0
    margin.earned = 0
    for place in range(len(index.entries)):
        entry = index.entries[place]
        customer = index.customers[index.baskets[entry]] if len(index.customers) else NO_CUSTOMER
        margin.earned += index.amounts[entry]
        if customer == NO_CUSTOMER:
            squares += float(index.amounts[entry]) ** 2
        else:
            chance.parts[customer] += index.amounts[entry]
    for place in range(len(index.entries) if len(index.customers) else 0):
        customer = index.customers[index.baskets[index.entries[place]]]
        if customer != NO_CUSTOMER:
            squares += float(chance.parts[customer]) ** 2
            chance.parts[customer] = 0
    margin.error = sqrt(squares)


@step
def surplus_of(chance: Chance, needed: float) -> float:
    """The surplus of `members`. If that is at most `needed`, any such number will do."""
    index, members, size = chance.index, chance.members, len(chance.members.items)
    chance.margins.resize(size)
    find_holders(index, members, 0)
    for place in range(size):
        margin = chance.margins[place]
        find_entries(index, members.items[place])
        sum_earnings(chance, margin)
        if size * (margin.earned - 2 * margin.error) <= needed:
            return needed
    least = np.inf
    for place in range(size - 1, -1, -1):
        start_set(chance.rest)
        for other in range(size):
            if other != place:
                add_item(chance.rest, members.items[other])
        describe_rest(chance)
        margin = chance.margins[place]
        margin.expected, margin.chance = by_chance(chance, members.items[place])
        least = min(least, size * (margin.earned - margin.expected - 2 * margin.error))
        if least <= needed:
            break
    return least


@step
def score_of(chance: Chance, surplus: float) -> int:
    return round(surplus * chance.score_per_unit)


class _Scoring(Record):
    chance: Chance
    sets: SetLists
    scores: Vector[int]
    customers: Vector[int]
    margins: Vector[Margin]  # Per item of each set.


@kernel
def _score(scoring: _Scoring, first: int, end: int) -> None:
    chance, sets = scoring.chance, scoring.sets
    for row in range(first, end):
        start_set(chance.members)
        for place in range(sets.starts[row], sets.starts[row + 1]):
            add_item(chance.members, sets.items[place])
        scoring.scores[row] = score_of(chance, surplus_of(chance, -np.inf))
        find_holders(chance.index, sets, row)
        find_entries(chance.index, sets.items[sets.starts[row]])
        scoring.customers[row] = count_customers(chance.index)
        for place in range(len(chance.margins)):
            scoring.margins[sets.starts[row] + place] = chance.margins[place]


class Surpluses(NamedTuple):
    """The surplus of some sets, and how it comes about."""

    scores: np.ndarray
    """Per set, in millionths of the money. It may be below 0."""
    customers: np.ndarray
    """Per set, how many known customers bought it."""
    margins: np.ndarray
    """A `Margin` per item of each set."""


class ChanceModel:
    """What chance would give in one window."""

    def __init__(self, window: Window) -> None:
        self._window, self.score_per_unit = window, 10.0 ** (SCORE_PLACES - window.scale)
        starts, _, values = window.lines
        if np.abs(values).sum() >= _MOST_MONEY * 10**window.scale:
            raise LimitError(
                f"surplus is for windows worth less than {_MOST_MONEY:,}: use a larger unit of"
                " money"
            )
        self._arrays = index_arrays(window, customers=True)
        sizes = np.diff(starts)
        # Four bands to each doubling of the size.
        band_of_size = [(size**4).bit_length() for size in range(sizes.max(initial=0) + 1)]
        bands = np.array(band_of_size)[sizes]
        self._bands = (np.cumsum(np.bincount(bands) > 0) - 1)[bands].astype(np.uint8)
        self._band_lines = np.bincount(self._bands, sizes).astype(np.int64)

    def for_a_thread(self) -> Chance:
        return Chance(
            index=ItemIndex(**self._arrays, seen=np.zeros(len(self._window) + 1, np.int64)),
            bands=self._bands,
            band_lines=self._band_lines,
            score_per_unit=self.score_per_unit,
            slots=np.zeros(len(self._window.names), np.int32),
            members=SetLists(),
            rest=SetLists(),
            parts=np.zeros(len(self._window) + 1, np.int64),
        )

    def surpluses(self, starts: np.ndarray, items: np.ndarray) -> Surpluses:
        """Of the sets that hold items[starts[s]:starts[s + 1]], each with two items or more."""
        scores, customers = np.zeros((2, len(starts) - 1), np.int64)
        found = Surpluses(scores, customers, np.zeros(len(items), dtype_of(Margin)))
        sets = SetLists(starts=starts, items=items)
        scoring = _Scoring(chance=self.for_a_thread(), sets=sets, **found._asdict())
        for first, end in batches(len(found.scores), self._window):
            _score(scoring, first, end)
        return found
