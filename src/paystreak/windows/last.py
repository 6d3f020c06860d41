"""The last window of finished input."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.query import Query
from paystreak.times import to_datetime
from paystreak.window import Window
from paystreak.windows.period import Period, refuse_stray_time
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import NO_TIMES


def up_to_the_end(baskets: Baskets, period: Period, schedule: Schedule) -> Period:
    """The period with an end, so that every key's last window covers the same days."""
    if period.until is not None or baskets.times is None or len(baskets) == 0:
        return period
    if schedule.needs_times:
        refuse_stray_time(baskets, first=False)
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
        if cutter.is_timed:
            refuse_stray_time(baskets, first=False)
        until = cutter.until(int(times[-1])) if len(times) else 0
    first = int(cutter.first(len(baskets), until, times, 0))
    panes = cutter.panes(first, len(baskets), until, times, 0)
    return Window.of(baskets[first:] if first else baskets, panes, first)
