"""`mine` and `watch` on a cluster: by keys, by stretches of history, or by classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from paystreak import progress
from paystreak.answering import Answerer, finish
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.keyed import Keyed
from paystreak.answers.reports import Reports
from paystreak.baskets import Baskets
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.sets import Sets
from paystreak.errors import OptionError
from paystreak.insight.shorter import searches_alone, wider
from paystreak.keys import naming
from paystreak.live.cluster import Cluster, connected
from paystreak.live.history import History
from paystreak.live.parcels import Loader, Parcel, Recording
from paystreak.live.stretches import Stretch, stretches
from paystreak.orders.options import ReadOptions
from paystreak.query import Method, Query
from paystreak.window import Panes, Window
from paystreak.windows.last import last_window, up_to_the_end
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

Settings = tuple[Query, Method, Schedule]

_TASKS_PER_SLOT = 4
"""Enough that uneven tasks even out, and that a lost worker takes little with it."""
_MOST_BASKETS = 1 << 20
"""In one task, apart from a window of overlap."""


class _Place(NamedTuple):
    """Where one key's last window lies in its stream."""

    key: str | None
    first: int
    panes: Panes | None


def mine(orders: Any, reading: ReadOptions, period: Period, settings: Settings) -> Itemsets | Keyed:
    query, method, schedule = settings
    with connected(method) as cluster:
        history, method = _history(orders, reading, period, cluster), cluster.method(method)
        period, units = up_to_the_end(history.index, period, schedule), []
        for key, rows in history.index.rows_by_key().items():
            window = last_window(history.index[rows], query, period, schedule)
            units.append((_Place(key, window.first, window.panes), rows[window.first :]))
        if history.index.keys is None:
            [(place, rows)] = units
            parcel = _by_classes(cluster, history[rows], place, query, method)
            return parcel.opened(_loader(history, rows, place.first))
        answers = _spread(cluster, history, units, partial(_answer, query=query, method=method))
        return Keyed({place.key: parcel.opened(load) for place, load, parcel in answers})


def watch(
    orders: Any, reading: ReadOptions, period: Period, settings: Settings, *, whole: bool
) -> Iterator[Reports]:
    query, method, schedule = settings
    with connected(method) as cluster:
        history = _history(orders, reading, period, cluster)
        times, length = history.index.times, _task_length(len(history.index), cluster)
        units = [
            (stretch, rows[stretch.first : stretch.end])
            for key, rows in history.index.rows_by_key().items()
            for own_times in [None if times is None else times[rows]]
            for stretch in stretches(key, len(rows), own_times, schedule, length)
        ]
        job = partial(_record, settings=(query, cluster.method(method), schedule), whole=whole)
        for _, load, batches in _spread(cluster, history, units, job):
            for reports in batches:
                reports.run.load = load
                yield reports


def _history(orders: Any, reading: ReadOptions, period: Period, cluster: Cluster) -> History:
    history = History.of(orders, reading, cluster)
    if history.index is not orders:
        progress.has_read(history.index)
    return History(period.select(history.index), history.reading)


def _task_length(baskets: int, cluster: Cluster) -> int:
    return min(baskets // (_TASKS_PER_SLOT * cluster.slots) + 1, _MOST_BASKETS)


def _spread(
    cluster: Cluster,
    history: History,
    units: list[tuple[Any, np.ndarray]],
    job: Callable[[Any, Baskets], Any],
) -> Iterator[tuple[Any, Loader, Any]]:
    """Do a job on each unit and the baskets at its rows. Small units share a task."""
    length = _task_length(len(history.index), cluster)
    bunches = list(_bunches(units, length))
    tasks = (
        (history[np.concatenate([rows for _, rows in bunch])], [(u, len(r)) for u, r in bunch])
        for bunch in bunches
    )
    for bunch, results in zip(bunches, cluster.map(partial(_work, job), tasks), strict=True):
        for (unit, rows), result in zip(bunch, results, strict=True):
            yield unit, _loader(history, rows, unit.first), result


def _bunches(units: Iterable[tuple[Any, np.ndarray]], length: int) -> Iterator[list[Any]]:
    bunch, room = [], length
    for unit in units:
        bunch.append(unit)
        if (room := room - len(unit[1])) <= 0:
            yield bunch
            bunch, room = [], length
    if bunch:
        yield bunch


def _loader(history: History, rows: np.ndarray, offset: int) -> Loader:
    load = cache(lambda: history[rows].load())
    return lambda first, end: load()[first - offset : end - offset]


def _by_classes(
    cluster: Cluster, history: History, place: _Place, query: Query, method: Method
) -> Parcel:
    if method.algorithm != "auto":
        raise OptionError(f"--cluster cannot split one search by --algorithm {method.algorithm}")
    baskets = cluster.submit(History.load, history)
    if searches_alone(query, method):
        progress.note("With --top, --maximal and --diverse search on one worker of the cluster.")
        return cluster.submit(_answer, place, baskets, query, method).result()
    # Under `top` each part must raise a threshold of its own, so fewer parts do less in all.
    count = cluster.slots * (1 if query.top else _TASKS_PER_SLOT)
    parts = [
        cluster.submit(_search, place, baskets, *wider(query, method), slice(part, None, count))
        for part in range(count)
    ]
    return cluster.submit(_gather, place, baskets, query, method, parts).result()


# What follows runs on the workers.


def _work(job: Callable[[Any, Baskets], Any], task: tuple[History, list[Any]]) -> list[Any]:
    history, units = task
    baskets, done, results = history.load(), 0, []
    for unit, count in units:
        with naming(unit.key):
            results.append(job(unit, baskets[done : done + count]))
        done += count
    return results


def _answer(place: _Place, baskets: Baskets, query: Query, method: Method) -> Parcel:
    return Parcel.of(Answerer(query, method).answer(Window.of(baskets, place.panes, place.first)))


def _record(stretch: Stretch, baskets: Baskets, settings: Settings, whole: bool) -> list[Reports]:
    batches = stretch.watch(baskets, settings)
    return [reports._replace(run=Recording(reports.run, whole=whole)) for reports in batches]


def _search(place: _Place, baskets: Baskets, query: Query, method: Method, part: slice) -> Sets:
    search = FreshSearch(query, method, part)
    search.slide(Window.of(baskets, place.panes, place.first))
    return search.answer()


def _gather(
    place: _Place, baskets: Baskets, query: Query, method: Method, parts: list[Sets]
) -> Parcel:
    window = Window.of(baskets, place.panes, place.first)
    return Parcel.of(finish(Sets.joined(parts), window, query, method))
