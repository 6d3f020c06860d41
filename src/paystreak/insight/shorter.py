"""`maximal` and `diverse`: the wider question behind each, and the list made from its answer."""

from __future__ import annotations

from dataclasses import replace

from paystreak.answers.itemsets import Itemsets, best_first
from paystreak.errors import OptionError
from paystreak.insight.diverse import POOL, pick_diverse
from paystreak.insight.maximal import best_maximal, best_sets
from paystreak.insight.subsets import outermost
from paystreak.query import Method, Query
from paystreak.window import Window


def searches_alone(query: Query, method: Method) -> bool:
    """Whether `shorten` does its own searching, since how deep to go is not known ahead."""
    return (query.maximal or query.diverse) and query.top is not None and method.algorithm == "auto"


def wider(query: Query, method: Method) -> tuple[Query, Method]:
    """What an engine is asked, so that the shorter list can be drawn from its answer."""
    if not (query.maximal or query.diverse):
        return query, method
    # The limit is on the shorter list, which may come from a long one.
    roomy = replace(method, max_results=max(method.max_results, Method.max_results))
    plain = replace(query, maximal=False, diverse=False)
    if method.algorithm == "auto":
        # A set that is not closed has a superset that meets every limit but perhaps `max_size`.
        closed = query.closed or (query.maximal and query.max_size is None)
        return replace(plain, closed=closed), roomy
    if query.min_utility is None and query.min_share is None:
        raise OptionError(
            f"--algorithm {method.algorithm} needs --min-utility or --min-share"
            f" to go with {'--maximal' if query.maximal else '--diverse'}"
        )
    return replace(plain, top=None), roomy


def shorten(found: Itemsets, window: Window, query: Query, method: Method) -> Itemsets:
    """The maximal sets, the diverse ones, or the diverse ones among the maximal."""
    depth = query.top and query.top * (POOL if query.diverse else 1)
    if searches_alone(query, method):
        plain, roomy = wider(query, method)
        search = best_maximal if query.maximal else best_sets
        found = found.having(search(window, replace(plain, top=depth), roomy))
    elif query.maximal:
        found = found.having(found.sets[outermost(found.sets)])
    if not query.diverse:
        return found
    pool = (found.head(depth) if depth else found).sets
    picks, added = pick_diverse(pool[best_first(pool, window.names)], window, query.top)
    from paystreak.answers.frames import money  # Polars, which other questions do without.

    return found.having(picks, ordered=True).with_columns(added=money(added, window.scale))
