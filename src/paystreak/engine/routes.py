"""The routes to an answer, each with the options that it supports.

A route is taken only if it lists every option of the question. So an option that is added to
`Query` is refused until the search lists it here, and then goes to a fresh search until a faster
route lists it too. It can never be ignored.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from paystreak.engine.sets import Sets
from paystreak.model.checks import keywords_of
from paystreak.model.errors import OptionError, option
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.window import Window


class Route(NamedTuple):
    name: str
    """What a message calls it."""
    options: frozenset[str]

    def supports(self, *asked: Any) -> bool:
        """Whether it supports all that these option objects, such as a `Query`, ask for."""
        return self.options.issuperset(_asked_by(asked))

    def require(self, *asked: Any) -> None:
        """Refuse the first option that it does not support."""
        for name in _asked_by(asked):
            if name not in self.options:
                remedy = ": use `algorithm='auto'`" * (name in SEARCH.options)
                raise OptionError(f"{self.name} cannot honour {option(name)}{remedy}")


def _asked_by(asked: tuple[Any, ...]) -> list[str]:
    """A least count or size of 1 asks nothing, since every set meets it."""
    given = keywords_of(*asked).items()
    return [name for name, value in given if not (name in ("min_count", "min_size") and value == 1)]


def _route(name: str, options: str) -> Route:
    return Route(name, frozenset(f"threads max_results {options}".split()))


_THRESHOLD = "min_utility min_share min_size exclude"
_BY_COUNT = f"{_THRESHOLD} max_size min_count max_support include"

_SIFTING = "rank min_average min_bond min_all_confidence min_presence only_level"

SEARCH = _route(
    "the search", f"{_BY_COUNT} {_SIFTING} top max_presence min_customers closed cluster"
)
"""A fresh search. `maximal`, `diverse` and `varied` choose from its answer to a wider question."""

PUBLISHED = _route("a published algorithm", f"{_BY_COUNT} top max_presence algorithm")

_JUDGED = "min_customers min_presence max_presence closed min_bond min_all_confidence min_average"

_UNJUDGED = f"{_BY_COUNT} top maximal rank only_level"

_UPKEEP = _route("upkeep", f"{_UNJUDGED} {_JUDGED} window every weights")

UNJUDGED_UPKEEP = _route("upkeep with no judge", _UNJUDGED)
"""It knows a set by its utility and count alone."""

LOOKAHEAD = _route("looking ahead", f"{_BY_COUNT} window every")
"""It needs each step's threshold in advance."""

EARLY_REFUSAL = _route("the early refusal", _THRESHOLD)
"""It counts the subsets of one basket, so each that earns enough must be an answer."""

WHOLE_BASKETS = _route("taking whole baskets", f"{_THRESHOLD} top closed")
"""For maximal sets: nothing but its utility or its being too short may rule out a basket."""

SUPERSETS = _route("`maximal` with `top`", f"{_BY_COUNT} top max_presence min_customers closed")
"""It tests a superset on utility, size, count, customers and being closed, and on no more."""


def can_keep_up(query: Query, method: Method, schedule: Schedule) -> bool:
    """Whether upkeep supports all these options, and supports them together."""
    is_correlated = query.min_bond or query.min_all_confidence
    return _UPKEEP.supports(query, method, schedule) and not (
        query.by_surplus  # Every basket changes what chance would give, and so every score.
        or (is_correlated and query.include)  # It drops the baskets that lack an included item.
        or (query.top and query.maximal)  # It keeps no more than the top.
        or (query.top and query.rank == "average" and query.min_share)  # It has one moving goal.
    )


class Engine(Protocol):
    """Made for one question and one stream, whose codes and scale hold for its life.

    The one exception: the code of an item that is no longer in the window may go to a new item.
    """

    def slide(self, window: Window) -> None:
        """Move to a window that starts and ends no earlier than the last one.

        Its stream holds every basket that arrived since.
        """

    def answer(self) -> Sets:
        """The window's sets in any order. Under `top`, at least the best ones."""
