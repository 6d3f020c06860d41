"""`mine`: one answer, for all the data or for its last window."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Itemsets
from paystreak.baskets import Baskets
from paystreak.keys import for_each_key
from paystreak.options import sort_options
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read_with
from paystreak.query import Method, Query
from paystreak.windows.last import last_window, up_to_the_end
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

if TYPE_CHECKING:
    from paystreak.answers.keyed import Keyed


def mine(orders: Any, **options: Any) -> Itemsets | Keyed:
    """The sets that earn the most in `orders`, which is anything that `read` takes.

    The options are those of `Query`, `Method`, `Period`, `Schedule` and `read`.
    With `by`, the answer is a dict of one answer per key.

    >>> best = mine([{"tea": 3, "cake": 4}, {"tea": 3}], top=1)
    >>> list(best)
    [Itemset(items=('cake', 'tea'), utility=Decimal('7'), count=1)]
    """
    reading, query, method, period, schedule = sort_options(
        options, ReadOptions, Query, Method, Period, Schedule
    )
    if method.cluster is not None:
        from paystreak.live import spreading

        return spreading.mine(orders, reading, period, (query, method, schedule))
    baskets = read_with(orders, reading)
    if baskets.keys is None:
        return Answerer(query, method).answer(last_window(baskets, query, period, schedule))
    from paystreak.answers.keyed import Keyed

    baskets = period.select(baskets)
    period = up_to_the_end(baskets, period, schedule)

    def answer(key: str, own: Baskets, method: Method) -> Iterator[tuple[str, Itemsets]]:
        yield key, Answerer(query, method).answer(last_window(own, query, period, schedule))

    return Keyed(for_each_key(answer, baskets.by_key(), method))
