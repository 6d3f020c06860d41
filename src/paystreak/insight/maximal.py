"""Maximal sets: those of the answer that have no superset in it. `top` applies last."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paystreak.answers.itemsets import Catalog, Itemsets, best_first
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.errors import LimitError
from paystreak.insight.subsets import outermost
from paystreak.insight.supersets import Supersets, within
from paystreak.insight.whole import has_whole_baskets, whole_baskets
from paystreak.money import from_units
from paystreak.query import Method, Query
from paystreak.window import Window

_DEEPER = 8


def best_maximal(window: Window, query: Query, method: Method) -> Sets:
    """At least the first `top` maximal sets, where `query` is the question without `maximal`."""
    if not has_whole_baskets(query):
        return _deepen(window, query, method, NO_SETS)
    whole, others = whole_baskets(window, query)
    return Sets.joined([whole, _deepen(*within(window, query, others), method, whole)])


def _deepen(window: Window, query: Query, method: Method, known: Sets) -> Sets:
    """Take ever more of the best sets, until enough have no superset here or among the `known`."""
    assert query.top is not None
    supersets, top, depth = Supersets(window, query, method), query.top, query.top * _DEEPER
    if len(known) >= top:  # No set that earns less than these can be among the first.
        floor = from_units(int(np.sort(known.utilities)[-top]), window.scale)
        query = replace(query, min_utility=floor, min_share=None)
    while True:
        best = best_sets(window, replace(query, top=depth), method)
        candidates = best[outermost(Sets.joined([best, known]))[: len(best)]] if best else best
        found = supersets.first_without(candidates[best_first(candidates, window.names)], top)
        if len(best) < depth:
            return found
        certain = len(found) + np.count_nonzero(known.utilities > best.utilities.min())
        if certain >= top:
            return found
        if depth >= method.max_results:
            raise LimitError(
                f"--maximal found only {certain} of --top {top} among the best"
                f" {depth:,} sets (--max-results). Try --max-size 3 or a smaller --top."
            )
        depth = min(depth * _DEEPER, method.max_results)


def best_sets(window: Window, query: Query, method: Method) -> Sets:
    """Exactly the first `top` sets, with no ties beyond them."""
    assert query.top is not None
    search = FreshSearch(query, method)
    search.slide(window)
    return Itemsets(search.answer(), Catalog.of(window, query)).head(query.top).sets
