"""`mine` and `watch` on a cluster: split by keys, by stretches of history, or by classes.

Answers come back without their windows' baskets, which are loaded again only if a measure asks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from paystreak.answering import Answerer, finish, searched_window, searches_alone, wider
from paystreak.cluster.client import Cluster, connected
from paystreak.cluster.history import History
from paystreak.engine.categories import with_categories
from paystreak.engine.search.fresh import search_window
from paystreak.engine.sets import Sets
from paystreak.keywords import Options
from paystreak.model import progress
from paystreak.model.baskets import NO_NUMBERS, Baskets, recoded
from paystreak.model.errors import OptionError, naming, option
from paystreak.model.labels import with_ids
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.times import NO_TIME
from paystreak.model.window import Cutter, Place, Window, last_places
from paystreak.results import Itemsets, ReportBatch, Run, Segments
from paystreak.stream.stream import Snapshot
from paystreak.stream.watcher import Watcher

_TASKS_PER_SLOT = 4
"""Enough that uneven tasks even out, and that a lost worker takes little with it."""
_MOST_BASKETS = 1 << 20
"""The most baskets in one task, apart from a window of overlap."""

Loader = Callable[[int, int], Baskets]
"""Gives the baskets first:end of a stream."""


class Unit(NamedTuple):
    """A piece of work on some of one key's baskets, which start at its stream's basket `first`."""

    key: str | None
    rows: np.ndarray
    first: int
    job: Callable[[Baskets], Any]


class Parcel(NamedTuple):
    """An answer on its way from a worker."""

    itemsets: Itemsets
    place: Place

    @staticmethod
    def of(itemsets: Itemsets) -> Parcel:
        window = itemsets.window
        assert window is not None
        return Parcel(itemsets.with_window(None), Place(window.first, window.end, window.panes))

    def opened(self, load: Loader) -> Itemsets:
        """The answer, with a window whose baskets are loaded when they are first needed."""

        @cache
        def window() -> Window:
            catalog, (first, end, panes) = self.itemsets.catalog, self.place
            baskets = recoded(load(first, end), catalog.names)
            scale = catalog.scale - (panes.scale if panes else 0)
            finer = scale - baskets.scale
            values = baskets.values * 10**finer if finer >= 0 else baskets.values // 10**-finer
            plain = Window.of(replace(baskets, values=values, scale=scale), panes, first)
            return with_categories(plain)

        return self.itemsets.with_window(window)


def mine_on_cluster(orders: Any, options: Options) -> dict[Any, Itemsets]:
    """The answer of each key. Without `by`, the only key is None."""
    query, schedule = options.query, options.schedule
    with connected(options.method) as cluster:
        history = History.of(orders, options, cluster, by_time=schedule.is_timed)
        query, method = with_ids(query, history.catalog), cluster.method(options.method)
        places = last_places(history.index, schedule, options.period, query)
        if None in places:
            rows, place = places[None]
            parcel = _by_classes(cluster, history[rows], place, query, method)
            return {None: parcel.opened(_loader(history, rows, place.first))}
        units = [
            Unit(key, rows, place.first, partial(_answer, place, query, method))
            for key, (rows, place) in places.items()
        ]
        return {key: parcel.opened(load) for key, load, parcel in _spread(cluster, history, units)}


def watch_on_cluster(orders: Any, options: Options, *, whole: bool) -> Iterator[ReportBatch]:
    """The reports of each key in turn. Unless `whole`, only their changes come back."""
    schedule = options.schedule
    with connected(options.method) as cluster:
        history = History.of(orders, options, cluster, by_time=schedule.needs_times)
        Cutter(schedule).refuse_untimed(history.index)
        query, method = with_ids(options.query, history.catalog), cluster.method(options.method)
        new_watcher = partial(Watcher, query, method, schedule)
        times, length = history.index.times, _task_length(history, cluster)
        units = []
        for key, rows in history.index.rows_by_key().items():
            own_times = None if times is None else times[rows]
            for stretch in _stretches(len(rows), own_times, schedule, length):
                job = partial(stretch.watch, new_watcher, key, whole)
                units.append(Unit(key, rows[stretch.first : stretch.end], stretch.first, job))
        for _, load, batches in _spread(cluster, history, units):
            for batch, parcels, changes in batches:
                yield batch._replace(run=_received(parcels, changes, load))


def _received(parcels: list[Parcel], changes: list[Segments], load: Loader) -> Run:
    return Run(lambda step: parcels[step].opened(load), lambda: changes)


def _task_length(history: History, cluster: Cluster) -> int:
    return min(len(history.index) // (_TASKS_PER_SLOT * cluster.slots) + 1, _MOST_BASKETS)


def _spread(
    cluster: Cluster, history: History, units: list[Unit]
) -> Iterator[tuple[Any, Loader, Any]]:
    """Each unit's key, the way to its baskets, and its result. Small units share a task."""
    bunches: list[list[Unit]] = []
    room = 0
    for unit in units:
        if room <= 0:
            bunches.append([])
            room = _task_length(history, cluster)
        bunches[-1].append(unit)
        room -= len(unit.rows)
    tasks = (
        (
            history[np.concatenate([unit.rows for unit in bunch])],
            [(unit.key, len(unit.rows), unit.job) for unit in bunch],
        )
        for bunch in bunches
    )
    for unit, result in zip(units, chain.from_iterable(cluster.map(_work, tasks)), strict=True):
        yield unit.key, _loader(history, unit.rows, unit.first), result


def _loader(history: History, rows: np.ndarray, offset: int) -> Loader:
    load = cache(lambda: history[rows].load())
    return lambda first, end: load()[first - offset : end - offset]


def _by_classes(
    cluster: Cluster, history: History, place: Place, query: Query, method: Method
) -> Parcel:
    """One search split into parts, each of which takes every so many classes."""
    if method.algorithm != "auto":
        raise OptionError(
            f"`cluster` cannot split one search by {option('algorithm', method.algorithm)}"
        )
    baskets = cluster.submit(History.load, history)
    if searches_alone(query, method):
        progress.note("With `top`, `maximal` and `diverse` search on one worker of the cluster.")
        return cluster.submit(_answer, place, query, method, baskets).result()
    # Under `top` each part must raise a threshold of its own, so fewer parts do less in all.
    count = cluster.slots * (1 if query.top else _TASKS_PER_SLOT)
    parts = [
        cluster.submit(_search, place, *wider(query, method), baskets, slice(part, None, count))
        for part in range(count)
    ]
    return cluster.submit(_gather, place, query, method, baskets, parts).result()


class _Leg(NamedTuple):
    """A stretch start:end of one key's stream. The report before had the window first:start."""

    first: int
    start: int
    end: int
    origin: int | None
    """The time of the first basket of the stream."""
    since: int | None
    """The latest time as of the last report."""
    until: int | None
    """The time of its own last report, if steps go by time."""
    is_last: bool

    def watch(
        self, new_watcher: Callable[..., Watcher], key: str | None, whole: bool, baskets: Baskets
    ) -> list[tuple[ReportBatch, list[Parcel], list[Segments]]]:
        """On a worker: its reports, given the baskets first:end, in parts that can be sent."""
        overlap = self.start - self.first
        watcher = new_watcher(key, Snapshot(baskets[:overlap], self.start, self.origin, self.since))
        if self.start:  # What enters and leaves is measured against the last report.
            watcher.tracker.changes(*watcher.place())
            watcher.tracker.accept()
            watcher.reported = self.start, watcher.until, 0
        until = NO_TIME if self.until is None else self.until
        ending = watcher.finish() if self.is_last else watcher.advance(until)
        return [
            (
                batch._replace(run=None),  # type: ignore[arg-type]
                [Parcel.of(report.itemsets) for report in batch.each() if whole],
                [Segments(own.itemsets.with_window(None), own.starts) for own in batch.run.changes],
            )
            for batch in chain(watcher.feed(baskets[overlap:]), ending)
        ]


def _stretches(
    count: int, times: np.ndarray | None, schedule: Schedule, length: int
) -> Iterator[_Leg]:
    """A long history cut between reports, into stretches of about `length` baskets."""
    step, cutter = schedule.default_step, Cutter(schedule)
    first, start, origin, since = 0, 0, None, None
    while start < count:
        end, until = min(start + length, count), None
        if step.timed and times is not None:
            until = step.end_after(int(times[end - 1]))
            end = int(times.searchsorted(until))
        else:
            end = min(end + -end % step.length, count)
        yield _Leg(first, start, end, origin, since, until, end == count)
        start = end
        if times is None:
            first = int(cutter.first(start, 0, NO_NUMBERS, 0))
        else:
            origin, since = int(times[0]), int(times[end - 1]) if until is None else until - 1
            first = int(cutter.first(start, cutter.until(since), times, 0))


# What follows runs on the workers.


def _work(task: tuple[History, list[Any]]) -> list[Any]:
    history, units = task
    baskets, done, results = history.load(), 0, []
    for key, count, job in units:
        with naming(key):
            results.append(job(baskets[done : done + count]))
        done += count
    return results


def _answer(place: Place, query: Query, method: Method, baskets: Baskets) -> Parcel:
    return Parcel.of(Answerer(query, method).answer(Window.of(baskets, place.panes, place.first)))


def _search(place: Place, query: Query, method: Method, baskets: Baskets, part: slice) -> Sets:
    window = searched_window(Window.of(baskets, place.panes, place.first), query, method)
    return search_window(window, query, method, part)


def _gather(
    place: Place, query: Query, method: Method, baskets: Baskets, parts: list[Sets]
) -> Parcel:
    window = searched_window(Window.of(baskets, place.panes, place.first), query, method)
    return Parcel.of(finish(Sets.joined(parts), window, query, method))
