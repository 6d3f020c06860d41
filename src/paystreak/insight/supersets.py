"""Whether a set of the answer has a superset in it, without listing the answer.

A superset is in no more baskets and panes, and holds the included items. So it can fail only on
utility, size, count, customers and being closed.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.filing import codes_of
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.limits import limits_of
from paystreak.engine.sets import Sets
from paystreak.insight.index import (
    Index,
    Lists,
    count_customers,
    find_entries,
    find_holders,
    index_of,
    lists_of,
)
from paystreak.money import from_units
from paystreak.query import Method, Query
from paystreak.window import Window

_NONE, _SOME, _UNSURE = range(3)


class Extension(Record):
    """The set at hand with one more item."""

    utility: int
    bound: int  # No superset that holds this item earns more.
    count: int
    member: bool
    excluded: bool


class Probe(Record):
    index: Index
    sets: Lists
    threshold: int
    min_count: int
    min_customers: int
    max_size: int
    must_be_closed: bool
    extensions: Vector[Extension]  # By item.
    touched: Vector[Int32]


class Supersets:
    """Looks one item ahead, which settles most sets, and searches the baskets of the others."""

    def __init__(self, window: Window, query: Query, method: Method) -> None:
        self._window, self._query, self._method = window, query, method
        limits = limits_of(query, window)
        extensions = np.zeros(len(window.names), np.dtype(Extension))
        extensions["excluded"][codes_of(query.exclude, window)] = True
        self._probe = Probe(
            index=index_of(window, customers=limits.min_customers > 0),
            threshold=limits.threshold,
            min_count=limits.min_count,
            min_customers=limits.min_customers,
            max_size=limits.max_size,
            # Any superset lies within a closed one that earns as much, but that may be too long.
            must_be_closed=query.closed and query.max_size is not None,
            extensions=extensions,
        )

    def first_without(self, sets: Sets, count: int) -> Sets:
        """The first `count` of these sets of the answer that have no superset in it."""
        self._probe.sets, rows = lists_of(sets), []
        row, verdict = _next_candidate(self._probe, 0)
        while row < len(sets):
            if verdict == _NONE or (verdict == _UNSURE and not self._search(sets[row : row + 1])):
                rows.append(row)
                if len(rows) == count:
                    break
            row, verdict = _next_candidate(self._probe, row + 1)
        return sets[np.array(rows, np.int64)]

    def _search(self, one: Sets) -> bool:
        """Whether the baskets of the set just probed hold a superset."""
        holders = self._probe.index.holders.view().astype(np.int64)
        window, query = within(self._window, self._query, holders)
        names = tuple(window.names[item] for item in one.lists()[1])
        query = replace(query, top=1, min_size=len(names) + 1, include=names)
        search = FreshSearch(query, self._method)
        search.slide(window)
        return len(search.answer()) > 0


def within(window: Window, query: Query, baskets: np.ndarray) -> tuple[Window, Query]:
    """Some baskets as a window, and the question at the same threshold without its rarity."""
    weighted = replace(window.baskets, values=window.lines.values, scale=window.scale)
    threshold = from_units(limits_of(query, window).threshold, window.scale)
    return replace(Window.of(weighted[baskets]), code_of=window.code_of), replace(
        query, min_utility=threshold, min_share=None, max_support=None, max_presence=None
    )


@kernel
def _next_candidate(probe: Probe, first: int) -> tuple[int, int]:
    """The next set that may have no superset, and the verdict on it. It gives up now and then."""
    count = len(probe.sets.starts) - 1
    for row in range(first, count):
        verdict = look_ahead(probe, row)
        if verdict != _SOME or row == first + 255:
            return row, verdict
    return count, _SOME


@step
def look_ahead(probe: Probe, row: int) -> int:
    first, end = probe.sets.starts[row], probe.sets.starts[row + 1]
    if end - first == probe.max_size:
        return _NONE
    find_holders(probe.index, probe.sets, row)
    for place in range(first, end):
        probe.extensions[probe.sets.items[place]].member = True
    for held in range(len(probe.index.holders)):
        tally_basket(probe, probe.index.holders[held])
    for place in range(first, end):
        probe.extensions[probe.sets.items[place]].member = False
    verdict = _NONE
    for place in range(len(probe.touched)):
        item = probe.touched[place]
        extension = probe.extensions[item]
        if verdict != _SOME and may_join(probe, item):
            if extension.utility >= probe.threshold and not probe.must_be_closed:
                verdict = _SOME
            elif extension.utility >= probe.threshold or end - first + 1 < probe.max_size:
                verdict = _UNSURE
        extension.utility = extension.bound = extension.count = 0
    probe.touched.resize(0)
    return verdict


@step
def tally_basket(probe: Probe, basket: int) -> None:
    index, own, gains = probe.index, 0, 0
    for line in range(index.starts[basket], index.starts[basket + 1]):
        extension = probe.extensions[index.items[line]]
        if extension.member:
            own += index.values[line]
        elif not extension.excluded:
            gains += max(index.values[line], 0)
    for line in range(index.starts[basket], index.starts[basket + 1]):
        extension, value = probe.extensions[index.items[line]], index.values[line]
        if not (extension.member or extension.excluded):
            if extension.count == 0:
                probe.touched.append(index.items[line])
            extension.count += 1
            extension.utility += own + value
            # A longer superset takes at most every other gain here, or is not in this basket.
            extension.bound += max(own + gains + min(value, 0), 0)


@step
def may_join(probe: Probe, item: int) -> bool:
    """Whether any superset in the answer can hold this item."""
    extension = probe.extensions[item]
    if extension.count < probe.min_count or extension.bound < probe.threshold:
        return False
    if probe.min_customers == 0:
        return True
    find_entries(probe.index, item)
    return count_customers(probe.index) >= probe.min_customers
