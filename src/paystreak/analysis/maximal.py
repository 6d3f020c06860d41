"""The best maximal sets, those with no superset in the answer, without listing the whole answer.

Ever more of the best sets are taken, and each is tested for a superset. A superset is in no more
baskets and panes, and holds the included items, so it can fail only on utility, size, count,
customers and being closed.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paystreak.analysis.subsets import outermost
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector, dtype_of
from paystreak.engine.index import (
    ItemIndex,
    SetLists,
    batches,
    count_customers,
    find_entries,
    find_holders,
    index_of,
    lists_of,
)
from paystreak.engine.limits import limits_of
from paystreak.engine.routes import WHOLE_BASKETS
from paystreak.engine.search.fresh import search_window
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.model.baskets import starts_of
from paystreak.model.errors import LimitError
from paystreak.model.money import from_units
from paystreak.model.query import Method, Query
from paystreak.model.window import Window
from paystreak.output.answer import Answer, Catalog
from paystreak.output.order import best_first

_DEEPER = 8  # Each round takes this many times more of the best sets.
_UNSEEN = -1
_NONE, _SOME, _UNSURE = range(3)
"""The verdicts on a set: it has no superset in the answer, it has one, or only a search tells."""


def best_maximal(window: Window, query: Query, method: Method) -> Sets:
    """At least the first `top` maximal sets, where `query` is the question without `maximal`."""
    if not WHOLE_BASKETS.supports(query):
        return _deepen(window, query, method, NO_SETS)
    whole, others = whole_baskets(window, query)
    return Sets.joined([whole, _deepen(*within(window, query, others), method, whole)])


def _deepen(window: Window, query: Query, method: Method, known: Sets) -> Sets:
    """Take ever more of the best sets, until enough have no superset here or among the `known`."""
    assert query.top is not None
    supersets, top, depth = Supersets(window, query, method), query.top, query.top * _DEEPER
    if len(known) >= top:  # No set that scores less than these can be among the first.
        floor = from_units(known.least_of_best(top), window.scale)
        query = replace(query, min_utility=floor, min_share=None)
    while True:
        best = best_sets(window, replace(query, top=depth), method)
        candidates = best[outermost(Sets.joined([best, known]))[: len(best)]] if best else best
        found = supersets.first_without(candidates[best_first(candidates, window.names)], top)
        if len(best) < depth:
            return found
        certain = len(found) + np.count_nonzero(known.scores > best.scores.min())
        if certain >= top:
            return found
        if depth >= method.max_results:
            raise LimitError(
                f"`maximal` found only {certain} of `top={top}` among the best"
                f" {depth:,} sets (`max_results`). Try `max_size=3` or a smaller `top`."
            )
        depth = min(depth * _DEEPER, method.max_results)


def best_sets(window: Window, query: Query, method: Method) -> Sets:
    """Exactly the first `top` sets, with no ties beyond them."""
    assert query.top is not None
    found = search_window(window, query, method)
    return Answer(found, Catalog.of(window, query)).head(query.top).sets


def whole_baskets(window: Window, query: Query) -> tuple[Sets, np.ndarray]:
    """The baskets that are maximal sets, and the indexes of those that may hold the other ones.

    A basket that lies within no longer basket is a set with no superset. If it qualifies, it is
    maximal and nothing within it is. So any other maximal set occurs only in baskets that lie
    within no such basket, which leaves little to search.
    """
    limits, (starts, items, values) = limits_of(query, window), window.lines
    allowed = ~np.isin(items, window.excluded(query))
    starts, items, values = starts_of(allowed)[starts], items[allowed], values[allowed]
    sizes, totals = np.diff(starts), np.diff(starts_of(values)[starts])
    outer = _outer_baskets(window, SetLists(starts=starts, items=items))
    twins = (sizes > 0) & (sizes == sizes[outer])
    counts, utilities = np.bincount(outer[twins], minlength=len(sizes)), np.zeros_like(totals)
    np.add.at(utilities, outer[twins], totals[twins])
    wanted = (utilities >= limits.threshold) & (sizes >= limits.min_size)
    own_items = items[np.repeat(wanted, sizes)]
    sets = Sets.of_lists(starts_of(sizes[wanted]), own_items, utilities[wanted], counts[wanted])
    return sets, np.flatnonzero(~wanted[outer])


def _outer_baskets(window: Window, baskets: SetLists) -> np.ndarray:
    """For each basket, the first of the longest baskets that hold it."""
    index, outer = index_of(window), np.full(len(window), _UNSEEN)
    for first, end in batches(len(window), window):
        _find_outer(index, baskets, outer, first, end)
    return outer


@kernel
def _find_outer(
    index: ItemIndex, baskets: SetLists, outer: np.ndarray, first: int, end: int
) -> None:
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


class Extension(Record):
    """The set at hand with one more item."""

    utility: int
    bound: int  # No superset that holds this item earns more.
    count: int
    member: bool
    excluded: bool


class Probe(Record):
    """The question that a superset must meet, and scratch space for one set at a time."""

    index: ItemIndex
    sets: SetLists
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
        extensions = np.zeros(len(window.names), dtype_of(Extension))
        extensions["excluded"][window.excluded(query)] = True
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
        return len(search_window(window, query, self._method)) > 0


def within(window: Window, query: Query, baskets: np.ndarray) -> tuple[Window, Query]:
    """Some baskets as a window, and the question at the same threshold without its rarity."""
    weighted = replace(window.baskets, values=window.lines.values, scale=window.scale)
    threshold = from_units(limits_of(query, window).threshold, window.scale)
    part = replace(Window.of(weighted[baskets]), code_of=window.code_of)
    return part, replace(
        query, min_utility=threshold, min_share=None, max_support=None, max_presence=None
    )


@kernel
def _next_candidate(probe: Probe, first: int) -> tuple[int, int]:
    """The next set that may have no superset, and the verdict on it.

    After 256 sets it returns the last of them in any case, so that Ctrl-C is seen.
    """
    count = len(probe.sets.starts) - 1
    for row in range(first, count):
        verdict = look_ahead(probe, row)
        if verdict != _SOME or row == first + 255:
            return row, verdict
    return count, _SOME


@step
def look_ahead(probe: Probe, row: int) -> int:
    """What adding one item shows: a superset in the answer, that there is none, or neither."""
    first, end = probe.sets.starts[row], probe.sets.starts[row + 1]
    if end - first == probe.max_size:
        return _NONE
    find_holders(probe.index, probe.sets, row)
    for place in range(first, end):
        probe.extensions[probe.sets.items[place]].member = True
    for held in range(len(probe.index.holders)):
        add_basket(probe, probe.index.holders[held])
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
def add_basket(probe: Probe, basket: int) -> None:
    """Add one of the set's baskets to the sums of its extensions."""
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
