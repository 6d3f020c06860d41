"""From one window to its answer, by the chosen algorithm.

`maximal`, `diverse` and `varied` are not limits of the search. Each stands for a wider question,
and for a shorter list that is drawn from its answer.
"""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal

from paystreak.analysis.diverse import POOL, pick_diverse
from paystreak.analysis.maximal import best_maximal, best_sets
from paystreak.analysis.subsets import outermost
from paystreak.analysis.varied import pick_varied
from paystreak.engine.categories import with_categories
from paystreak.engine.routes import PUBLISHED, SUPERSETS, Engine
from paystreak.engine.search.fresh import FreshSearch, search_window
from paystreak.engine.sets import NO_SETS, Sets
from paystreak.engine.surplus import SCORE_PLACES
from paystreak.model.errors import LimitError, OptionError, option
from paystreak.model.query import Method, Query
from paystreak.model.window import Window
from paystreak.output.answer import Catalog
from paystreak.output.order import best_first
from paystreak.results import Itemsets

_DEEPER = 4
_NOT_ACROSS_LEVELS = {
    "by_surplus": "surplus needs members that are on one level, as chance shares out whole lines",
    "closed": "across levels no set is `closed`, since an item's category is in all of its baskets",
    "diverse": "`diverse` counts each line once, and across levels a sale has a line on each",
}


class Answerer:
    """Answers one question for window after window of one stream."""

    def __init__(self, query: Query, method: Method) -> None:
        self._query, self._method = query, method
        self.engine = engine_for(*wider(query, method))

    def answer(self, window: Window) -> Itemsets:
        window = searched_window(window, self._query, self._method)
        self.engine.slide(window)
        sets = NO_SETS if searches_alone(self._query, self._method) else self.engine.answer()
        return finish(sets, window, self._query, self._method)


def searched_window(window: Window, query: Query, method: Method) -> Window:
    """The window with any categories. Refuses what has no meaning with those, or with `across`."""
    if query.only_level and not window.taxonomy and len(window):
        raise OptionError("`only_level` needs categories: give `level` or `taxonomy`")
    if not (window.traits or window.taxonomy):
        return window
    limit = "categories" if window.taxonomy else "`across`" if len(window.groups()) else None
    if limit and method.algorithm != "auto":
        raise OptionError(f"{option('algorithm', method.algorithm)} cannot honour {limit}")
    if limit and query.maximal:
        raise OptionError(f"`maximal` cannot go with {limit}, where a set may be unable to grow")
    for name, reason in _NOT_ACROSS_LEVELS.items() if window.taxonomy else ():
        if getattr(query, name):
            raise OptionError(f"{reason}. To mine one level alone, give `category`.")
    return with_categories(window, query)


def engine_for(query: Query, method: Method) -> Engine:
    """The engine behind `algorithm`. It refuses an option that it cannot honour."""
    if method.algorithm == "auto":
        return FreshSearch(query, method)
    PUBLISHED._replace(name=option("algorithm", method.algorithm)).require(query, method)
    from paystreak.engine.classic.engines import Htwrui, Mhui

    if method.algorithm == "htwrui":
        return Htwrui(query, method)
    return Mhui(query, method, as_bits=method.algorithm.startswith("mhui-bit"))


def finish(sets: Sets, window: Window, query: Query, method: Method) -> Itemsets:
    """The answer, from what an engine found for this question or for the `wider` one."""
    itemsets = Itemsets(sets, Catalog.of(window, query), window)
    if query.varied:
        itemsets = itemsets.having(_varied(sets, window, query, method), ordered=True)
    elif query.maximal or query.diverse:
        itemsets = shorten(itemsets, window, query, method)
    if query.top is not None:
        itemsets = itemsets.head(query.top)
    if len(itemsets) > method.max_results:
        raise LimitError(
            f"the answer has more than {method.max_results:,} sets (`max_results`)."
            " Try a smaller `top` or a higher threshold."
        )
    return with_score_column(itemsets)


def with_score_column(itemsets: Itemsets) -> Itemsets:
    """The answer with what it is ranked by, unless that is its utility."""
    sets, catalog = itemsets.sets, itemsets.catalog
    if catalog.query.by_surplus:
        return itemsets.with_columns(surplus=sets.scores / 10**SCORE_PLACES)
    if catalog.query.rank == "average":
        averages = sets.utilities / (sets.sizes * 10.0**catalog.scale)
        return itemsets.with_columns(average=averages.round(SCORE_PLACES))
    return itemsets


def _varied(sets: Sets, window: Window, query: Query, method: Method) -> Sets:
    """Pick from what the engine found, and from ever more of the best sets if that is too few."""
    (plain, roomy), included = wider(query, method), window.codes_of(query.include)
    while True:
        ranked = sets[best_first(sets, window.names)][: plain.top]
        picks = pick_varied(ranked, query.top, included)
        if plain.top is None or len(picks) == query.top or len(ranked) < plain.top:
            return picks
        if plain.top >= roomy.max_results:
            raise LimitError(
                f"`varied` found only {len(picks)} rows among the best {plain.top:,} sets. Try a"
                " smaller `top`."
            )
        plain = replace(plain, top=min(plain.top * _DEEPER, roomy.max_results))
        sets = search_window(window, plain, roomy)


def searches_alone(query: Query, method: Method) -> bool:
    """Whether `shorten` does its own searching, since how deep to go is not known ahead."""
    is_deep = query.top is not None and method.algorithm == "auto"
    return is_deep and (_grows_freely(query) if query.maximal else query.diverse)


def _grows_freely(query: Query) -> bool:
    """Whether a superset in the same baskets that earns as much meets all that a set does."""
    return SUPERSETS.supports(replace(query, maximal=False, diverse=False))


def wider(query: Query, method: Method) -> tuple[Query, Method]:
    """What an engine is asked, so that the shorter list can be drawn from its answer."""
    if not (query.maximal or query.diverse or query.varied):
        return query, method
    # The limit is on the shorter list, which may come from a long one.
    roomy = replace(method, max_results=max(method.max_results, Method.max_results))
    plain = replace(query, maximal=False, diverse=False, varied=False)
    if query.varied:
        return replace(plain, top=query.top and query.top * _DEEPER), roomy
    if method.algorithm == "auto" and query.maximal and not _grows_freely(query):
        least = query.min_utility if query.has_threshold else Decimal("1e-12")
        return replace(plain, top=None, min_utility=least), roomy
    if method.algorithm == "auto":
        # A set that is not closed has a superset that meets every limit but perhaps `max_size`.
        closed = query.closed or (query.maximal and query.max_size is None)
        return replace(plain, closed=closed), roomy
    if not query.has_threshold:
        raise OptionError(
            f"{option('algorithm', method.algorithm)} needs `min_utility` or `min_share`"
            f" to go with {option('maximal' if query.maximal else 'diverse')}"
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
    from paystreak.model.series import money_column

    return found.having(picks, ordered=True).with_columns(added=money_column(added, window.scale))
