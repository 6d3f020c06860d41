"""`mine`: one answer, for all the data or for its last window."""

from __future__ import annotations

from typing import Any

import numpy as np

from paystreak.answering import Answerer
from paystreak.answers.itemsets import Itemsets
from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.options import sort_options
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read
from paystreak.query import Method, Query
from paystreak.window import Window
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import NO_TIMES


def mine(orders: Any, **options: Any) -> Itemsets:
    """The sets that earn the most in `orders`, which is anything that `read` takes.

    The options are those of `Query`, `Method`, `Period`, `Schedule` and `read`.

    >>> best = mine([{"tea": 3, "cake": 4}, {"tea": 3}], top=1)
    >>> list(best)
    [Itemset(items=('cake', 'tea'), utility=Decimal('7'), count=1)]
    """
    baskets, (query, method, period, schedule) = read_orders(
        orders, options, Query, Method, Period, Schedule
    )
    return Answerer(query, method).answer(last_window(baskets, query, period, schedule))


def read_orders(orders: Any, options: dict[str, Any], *classes: Any) -> tuple[Baskets, list[Any]]:
    """The baskets, and an option object of each class. Options are checked before any reading."""
    _, *others = sort_options(options, ReadOptions, *classes)
    reading = {name: options[name] for name in ReadOptions.__dataclass_fields__ if name in options}
    return read(orders, **reading), others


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
