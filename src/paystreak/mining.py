"""`mine`: one answer, for all the data or for its last window."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Itemsets
from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.keys import for_each_key
from paystreak.options import sort_options
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read_with
from paystreak.query import Method, Query
from paystreak.times import to_datetime
from paystreak.window import Window
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import NO_TIMES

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


def read_orders(orders: Any, options: dict[str, Any], *classes: Any) -> tuple[Baskets, list[Any]]:
    """The baskets, and an option object of each class. Options are checked before any reading."""
    reading, *others = sort_options(options, ReadOptions, *classes)
    return read_with(orders, reading), others


def up_to_the_end(baskets: Baskets, period: Period, schedule: Schedule) -> Period:
    """The period with an end, so that every key's last window covers the same days."""
    if period.until is not None or baskets.times is None or len(baskets) == 0:
        return period
    until = Cutter(schedule, in_panes=False).until(int(baskets.times[-1]))
    return replace(period, until=to_datetime(until).isoformat())


def last_window(baskets: Baskets, query: Query, period: Period, schedule: Schedule) -> Window:
    """The window at the end of the period, or else at the last basket."""
    baskets = period.select(baskets)
    cutter = Cutter(schedule, in_panes=query.max_presence is not None)
    if baskets.times is None and cutter.needs_times and len(baskets):
        raise InputError(NO_TIMES)
    times = np.zeros(0, np.int64) if baskets.times is None else baskets.times
    until = period.bounds[1]
    if until is None:
        until = cutter.until(int(times[-1])) if len(times) else 0
    first = int(cutter.first(len(baskets), until, times, 0))
    panes = cutter.panes(first, len(baskets), until, times, 0)
    return Window.of(baskets[first:] if first else baskets, panes, first)
