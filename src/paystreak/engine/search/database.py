"""The window as the search reads it: each basket's lines in TWU order, and each item's occurrences.

An item's *rank* is its place in that order. Its occurrences are the projected database of the item
alone, which is all that its class needs. So the class is the unit of threading, of upkeep and of
distribution.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector, dtype_of
from paystreak.compiled.threads import in_parallel
from paystreak.engine.limits import Limits
from paystreak.engine.search.primitives import count_below, gain_of, start_remaining, sum_best
from paystreak.model.baskets import starts_of
from paystreak.model.query import Query
from paystreak.model.window import Lines, Window

DROPPED = -1


class Transactions(Record):
    """Baskets by item code, in arrays that Python lends."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    included: Vector[Int32]  # The codes of the items that every set must hold.


class Occurrence(Record):
    """An item in a basket. The basket's later items are the lines start:end."""

    bound: int  # The item's value plus the remaining utility.
    start: Int32
    end: Int32


class Database(Record):
    """The indexed window, which all threads of a search share and none changes."""

    rank_of: Vector[Int32]  # By code. DROPPED for an item that is in no answer.
    code_of: Vector[Int32]  # By rank.
    items: Vector[Int32]  # Ranks, ascending in each basket.
    values: Vector[int]
    occurrences: Vector[Occurrence]
    firsts: Vector[int]  # By rank: the item's occurrences are firsts[rank]:ends[rank].
    ends: Vector[int]
    has_losses: bool
    first_negative: int  # Items from this rank on never gain.


class ItemSums(Record):
    """What one item's baskets add up to."""

    twu: int  # The sum of the transaction utilities of the baskets that hold the item.
    gain: int  # The sum of the item's own positive values.
    count: int


class Indexer(Record):
    """One thread's share of the indexing: the baskets first:end, and its scratch space."""

    transactions: Transactions
    limits: Limits
    first: int
    end: int
    sums: Vector[ItemSums]  # By code.
    has_losses: bool
    cursors: Vector[int]  # By rank: where the item's next occurrence goes.
    ranks: Vector[Int32]
    values: Vector[int]
    best: Vector[int]


@step
def holds_included(transactions: Transactions, basket: int) -> bool:
    """Whether a basket has every item that the question includes. No other can count."""
    found = 0
    for wanted in range(len(transactions.included)):
        for line in range(transactions.starts[basket], transactions.starts[basket + 1]):
            found += transactions.items[line] == transactions.included[wanted]
    return found == len(transactions.included)


@kernel
def sum_twus(indexer: Indexer) -> None:
    """Add each basket's transaction utility to the TWU of its items.

    The transaction utility is the most that one set can earn in the basket: the sum of its positive
    values, or of the largest few under a size limit.
    """
    transactions = indexer.transactions
    least = 0
    for basket in range(indexer.first, indexer.end):
        if not holds_included(transactions, basket):
            continue
        start, end = transactions.starts[basket], transactions.starts[basket + 1]
        utility = sum_best(indexer.best, transactions.values, start, end, indexer.limits.max_size)
        for line in range(start, end):
            own = indexer.sums[transactions.items[line]]
            own.twu += utility
            own.gain += max(transactions.values[line], 0)
            own.count += 1
            least = min(least, transactions.values[line])
    indexer.has_losses = least < 0


@step
def sort_lines(database: Database, indexer: Indexer, basket: int, at: int) -> int:
    """Write a basket's lines from `at` on, in rank order. Returns where they end."""
    transactions, ranks = indexer.transactions, indexer.ranks
    if not holds_included(transactions, basket):
        return at
    start, end = transactions.starts[basket], transactions.starts[basket + 1]
    ranks.resize(end - start)
    indexer.values.resize(end - start)
    size = 0
    for line in range(start, end):
        rank = database.rank_of[transactions.items[line]]
        ranks[size], indexer.values[size] = rank, transactions.values[line]
        size += rank != DROPPED
    for line in range(size):
        place = at + count_below(ranks, size, ranks[line])
        database.items[place], database.values[place] = ranks[line], indexer.values[line]
    return at + size


@step
def index_occurrences(
    database: Database, indexer: Indexer, cursors: Vector[int], at: int, end: int
) -> None:
    """Note each of the lines at:end as an occurrence of its item."""
    room = indexer.limits.max_size - 1
    remaining, is_capped = 0, start_remaining(indexer.best, room, end - at)
    for line in range(end - 1, at - 1, -1):
        rank, value = database.items[line], database.values[line]
        occurrence = database.occurrences[cursors[rank]]
        cursors[rank] += 1
        occurrence.bound, occurrence.start, occurrence.end = value + remaining, line + 1, end
        remaining += gain_of(indexer.best, is_capped, value) if room > 0 else 0


@kernel
def index_baskets(database: Database, indexer: Indexer) -> None:
    """Sort and index the indexer's baskets, each where it starts among the transactions."""
    for basket in range(indexer.first, indexer.end):
        at = indexer.transactions.starts[basket]
        index_occurrences(
            database, indexer, indexer.cursors, at, sort_lines(database, indexer, basket, at)
        )


_LINES_A_THREAD = 50_000
_FIXED_WORK = 100_000
_LINE_WORK = 6


def transactions_of(lines: Lines, included: list[int]) -> Transactions:
    return Transactions(
        starts=lines.starts, items=lines.items, values=lines.values, included=included
    )


class Indexing:
    """A window whose items' TWUs are known, from which a database is built for a threshold."""

    def __init__(self, window: Window, query: Query, limits: Limits, threads: int) -> None:
        self.lines, self.limits, self._query = window.lines, limits, query
        self.included = window.codes_of(query.include)
        self.excluded = window.excluded(query)
        transactions = transactions_of(self.lines, self.included)
        size = len(self.lines.items)
        parts = min(threads, 1 + size // _LINES_A_THREAD)
        cuts = np.searchsorted(self.lines.starts, np.arange(parts) * size // parts).tolist()
        self._indexers = [
            Indexer(transactions=transactions, limits=limits, first=first, end=end)
            for first, end in pairwise([*cuts, len(window)])
        ]
        self._sums = np.zeros((parts, len(window.names)), dtype_of(ItemSums))
        for indexer, sums in zip(self._indexers, self._sums, strict=True):
            indexer.sums = sums
        in_parallel(sum_twus, self._indexers)
        self.twus, self.gains, self.counts = (
            self._sums[field].sum(axis=0) for field in ("twu", "gain", "count")
        )
        self.has_losses = any(indexer.has_losses for indexer in self._indexers)
        self.work = _FIXED_WORK + _LINE_WORK * size // parts

    def ranked(self, threshold: int, min_count: int, *, by_gain: bool = False) -> np.ndarray:
        """The codes of the items that an answer may hold, in rank order.

        No set earns more than the TWU of any of its items. Items of low TWU come first, which keeps
        their projected databases small, and those that never gain come last. For averages the
        richest come first instead, `by_gain`, and `sifting` says why.
        """
        kept = (self.twus >= threshold) & (self.counts >= min_count)
        query, limits = self._query, self.limits
        if query.rank != "utility":
            kept &= self.twus >= limits.least_utility
        # Any superset counts for `closed`, so there no item is dropped for its score alone.
        if query.by_surplus and not query.closed:  # It is at most the size times an item's gain.
            kept &= self.gains * float(limits.max_size) > threshold - 1
        kept[self.excluded + self.included] = False
        codes = np.flatnonzero(kept)
        keys = np.where(self.gains[codes] > 0, self.twus[codes], np.iinfo(np.int64).max)
        if by_gain:
            keys = -self.gains[codes]
        return np.concatenate([self.included, codes[np.argsort(keys)]]).astype(np.int32)

    def first_negative(self, code_of: np.ndarray) -> int:
        """The rank from which on items have no positive value anywhere."""
        return len(code_of) - int(np.count_nonzero(self.gains[code_of[len(self.included) :]] == 0))

    def database(self, code_of: np.ndarray) -> Database:
        """Index every basket, with those of its items that have a rank."""
        rank_of = np.full(len(self.counts), DROPPED, np.int32)
        rank_of[code_of] = np.arange(len(code_of))
        starts = starts_of(self.counts[code_of])
        cursors = starts[:-1]
        for indexer, sums in zip(self._indexers, self._sums, strict=True):
            indexer.cursors = cursors.copy()
            cursors = cursors + sums["count"][code_of]
        database = Database(
            rank_of=rank_of,
            code_of=code_of,
            items=np.empty_like(self.lines.items),
            values=np.empty_like(self.lines.values),
            occurrences=np.empty(starts[-1], dtype_of(Occurrence)),
            firsts=starts[:-1],
            ends=starts[1:],
            has_losses=self.has_losses,
            first_negative=self.first_negative(code_of),
        )
        in_parallel(lambda indexer: index_baskets(database, indexer), self._indexers)
        return database
