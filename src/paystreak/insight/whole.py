"""Where one basket is enough and any size will do, most maximal sets are whole baskets.

A basket that no longer one holds is a set with no superset. If it qualifies, it is maximal and
nothing within it is. So any other maximal set lies only in baskets that no such basket holds,
which leaves little to search.
"""

from __future__ import annotations

import numpy as np

from paystreak.baskets import starts_of
from paystreak.compiled.kernel import kernel
from paystreak.engine.filing import codes_of
from paystreak.engine.limits import limits_of
from paystreak.engine.sets import Sets
from paystreak.insight.index import Index, Lists, batches, find_holders, index_of
from paystreak.query import Query
from paystreak.window import Window

_UNSEEN = -1


def has_whole_baskets(query: Query) -> bool:
    """Whether nothing but its utility or its being too short can rule out a whole basket."""
    others = query.max_size, query.min_customers, query.max_support, query.max_presence
    return (query.min_count or 1) == 1 and not query.include and not any(others)


def whole_baskets(window: Window, query: Query) -> tuple[Sets, np.ndarray]:
    """The baskets that are maximal sets, and the indexes of those that may hold the other ones."""
    limits, (starts, items, values) = limits_of(query, window), window.lines
    allowed = ~np.isin(items, codes_of(query.exclude, window))
    starts, items, values = starts_of(allowed)[starts], items[allowed], values[allowed]
    sizes, totals = np.diff(starts), np.diff(starts_of(values)[starts])
    outer = _outer_baskets(window, Lists(starts=starts, items=items))
    twins = (sizes > 0) & (sizes == sizes[outer])
    counts, utilities = np.bincount(outer[twins], minlength=len(sizes)), np.zeros_like(totals)
    np.add.at(utilities, outer[twins], totals[twins])
    wanted = (utilities >= limits.threshold) & (sizes >= limits.min_size)
    own_items = items[np.repeat(wanted, sizes)]
    sets = Sets.of_lists(starts_of(sizes[wanted]), own_items, utilities[wanted], counts[wanted])
    return sets, np.flatnonzero(~wanted[outer])


def _outer_baskets(window: Window, baskets: Lists) -> np.ndarray:
    """For each basket, the first of the longest baskets that hold it."""
    index, outer = index_of(window), np.full(len(window), _UNSEEN)
    for first, end in batches(len(window), window):
        _find_outer(index, baskets, outer, first, end)
    return outer


@kernel
def _find_outer(index: Index, baskets: Lists, outer: np.ndarray, first: int, end: int) -> None:
    starts = baskets.starts
    for basket in range(first, end):
        size = starts[basket + 1] - starts[basket]
        if size == 0:
            outer[basket] = basket
        if outer[basket] != _UNSEEN:
            continue
        find_holders(index, baskets, basket)
        longest = index.holders[0]
        for held in range(len(index.holders)):
            other = index.holders[held]
            if starts[other + 1] - starts[other] > starts[longest + 1] - starts[longest]:
                longest = other
        for held in range(len(index.holders)):  # Its twins need no look of their own.
            other = index.holders[held]
            if starts[other + 1] - starts[other] == size:
                outer[other] = longest
