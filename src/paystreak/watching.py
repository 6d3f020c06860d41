"""`watch`: a report at every step of a stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from paystreak.answers.reports import Report, Reports
from paystreak.baskets import Baskets
from paystreak.keys import for_each_key
from paystreak.live.options import LiveOptions, goes_on
from paystreak.miner import Miner
from paystreak.options import keywords_of, sort_options
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read_with
from paystreak.query import Method, Query
from paystreak.watcher import Watcher, with_step
from paystreak.windows.period import Period, refuse_stray_time
from paystreak.windows.schedule import Schedule


def watch(orders: Any, *, changes: bool = False, **options: Any) -> Iterator[Report]:
    """A report per step: `window`, `every`, and the options of `mine`.

    `orders` may also be "-" or "kafka://HOST:PORT/TOPIC", with the options of `LiveOptions`.
    With `changes`, only the reports in which something entered or left.
    """
    batches = watch_in_batches(orders, **options)
    return (report for reports in batches for report in reports.each(changes=changes))


def watch_in_batches(orders: Any, *, whole: bool = True, **options: Any) -> Iterator[Reports]:
    """Unless `whole`, only changes will be read, so a cluster need send back no more."""
    reading, period, live, query, method, schedule = sort_options(
        options, ReadOptions, Period, LiveOptions, Query, Method, Schedule
    )
    if goes_on(orders, live, method):
        return _live(orders, options)
    schedule = with_step(schedule, query)
    if method.cluster is not None:
        from paystreak.live import spreading

        return spreading.watch(orders, reading, period, (query, method, schedule), whole=whole)

    def reports(key: str | None, own: Baskets, method: Method) -> Iterator[Reports]:
        return Watcher(Miner(**keywords_of(query, method, schedule)), key).run(own)

    baskets = period.select(read_with(orders, reading))
    if schedule.needs_times:
        refuse_stray_time(baskets, first=True)
    if baskets.keys is None:
        return reports(None, baskets, method)
    return for_each_key(reports, baskets.by_key(), method)


def _live(orders: Any, options: dict[str, Any]) -> Iterator[Reports]:
    from paystreak.live.session import Session

    with Session(orders, options) as session:
        yield from session.reports()
