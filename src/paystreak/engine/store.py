"""The window as the search reads it: lines sorted by item rank, and each item's occurrences.

All sets whose first item in rank order is the same form a *class*, which is the unit of
threading, of upkeep and of distribution. A class needs only its item's occurrences.
"""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.best import gain_of, start_rest, sum_best
from paystreak.engine.limits import Limits
from paystreak.engine.sorting import count_below

DROPPED = -1


class Source(Record):
    """Baskets by item code, lent by Python."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    included: Vector[Int32]  # The codes of the items that every set must hold.


class Occurrence(Record):
    """An item in a basket. The basket's later items are the lines start:end."""

    bound: int  # The item's value and the most that later items could add to it.
    start: Int32
    end: Int32


class Store(Record):
    rank_of: Vector[Int32]  # By code. DROPPED for an item that is in no answer.
    code_of: Vector[Int32]  # By rank.
    items: Vector[Int32]  # Ranks, ascending in each basket.
    values: Vector[int]
    occurrences: Vector[Occurrence]
    firsts: Vector[int]  # By rank: the item's occurrences are firsts[rank]:ends[rank].
    ends: Vector[int]
    has_losses: bool
    first_loser: int  # Items from this rank on never gain.


class Weight(Record):
    worth: int  # The sum of the worths of the baskets that hold the item: its TWU.
    gain: int  # The sum of the item's own positive values.
    count: int


class Clerk(Record):
    """One thread's share of the filing: baskets first:end, and its scratch space."""

    source: Source
    limits: Limits
    first: int
    end: int
    weights: Vector[Weight]  # By code.
    has_losses: bool
    cursors: Vector[int]  # By rank: where the item's next occurrence goes.
    ranks: Vector[Int32]
    values: Vector[int]
    best: Vector[int]


@step
def holds_included(source: Source, basket: int) -> bool:
    found = 0
    for wanted in range(len(source.included)):
        for line in range(source.starts[basket], source.starts[basket + 1]):
            found += source.items[line] == source.included[wanted]
    return found == len(source.included)


@kernel
def weigh_items(clerk: Clerk) -> None:
    """A basket's worth is the most that one set can earn in it."""
    source = clerk.source
    least = 0
    for basket in range(clerk.first, clerk.end):
        if not holds_included(source, basket):
            continue
        start, end = source.starts[basket], source.starts[basket + 1]
        worth = sum_best(clerk.best, source.values, start, end, clerk.limits.max_size)
        for line in range(start, end):
            weight = clerk.weights[source.items[line]]
            weight.worth += worth
            weight.gain += max(source.values[line], 0)
            weight.count += 1
            least = min(least, source.values[line])
    clerk.has_losses = least < 0


@step
def file_lines(store: Store, clerk: Clerk, basket: int, at: int) -> int:
    """Write a basket's lines from `at` on, in rank order. Returns where they end."""
    source, ranks = clerk.source, clerk.ranks
    if not holds_included(source, basket):
        return at
    start, end = source.starts[basket], source.starts[basket + 1]
    ranks.resize(end - start)
    clerk.values.resize(end - start)
    size = 0
    for line in range(start, end):
        rank = store.rank_of[source.items[line]]
        ranks[size], clerk.values[size] = rank, source.values[line]
        size += rank != DROPPED
    for line in range(size):
        place = at + count_below(ranks, size, ranks[line])
        store.items[place], store.values[place] = ranks[line], clerk.values[line]
    return at + size


@step
def file_occurrences(store: Store, clerk: Clerk, cursors: Vector[int], at: int, end: int) -> None:
    """Note each of the lines at:end as an occurrence of its item."""
    room = clerk.limits.max_size - 1
    rest, cramped = 0, start_rest(clerk.best, room, end - at)
    for line in range(end - 1, at - 1, -1):
        rank, value = store.items[line], store.values[line]
        occurrence = store.occurrences[cursors[rank]]
        cursors[rank] += 1
        occurrence.bound, occurrence.start, occurrence.end = value + rest, line + 1, end
        rest += gain_of(clerk.best, cramped, value) if room > 0 else 0


@kernel
def file_baskets(store: Store, clerk: Clerk) -> None:
    """File the clerk's baskets, each where it starts in the source."""
    for basket in range(clerk.first, clerk.end):
        at = clerk.source.starts[basket]
        file_occurrences(store, clerk, clerk.cursors, at, file_lines(store, clerk, basket, at))
