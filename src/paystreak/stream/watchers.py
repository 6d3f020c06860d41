"""The watchers of all the keys of one watch, such as its stores."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from paystreak.compiled.threads import side_by_side
from paystreak.model.baskets import NO_NUMBERS, Baskets, joined
from paystreak.model.errors import naming
from paystreak.model.ids import NO_KEY
from paystreak.model.query import Method, Query
from paystreak.model.repeats import Repeats, only_key
from paystreak.model.schedule import Schedule
from paystreak.model.window import Cutter
from paystreak.results import ReportBatch
from paystreak.stream.stream import Snapshot
from paystreak.stream.watcher import Watcher, steps_by_time
from paystreak.stream.watermark import Released


class Watchers:
    """A watcher per key, whose reports come in an order that no batching changes.

    On a live source the keys share the clock, so a store is reported even if it has gone quiet.
    """

    def __init__(
        self,
        query: Query,
        method: Method,
        schedule: Schedule,
        starts: Mapping[Any, Snapshot],
        repeats: Repeats = "auto",
    ) -> None:
        self.query, self._method, self._repeats = query, method, repeats
        self._step, self._threads = schedule.default_step, method.thread_count
        self.schedule, self._cutter = schedule, Cutter(schedule)
        self.start_from(starts)

    def _new(self, key: str | None, start: Snapshot | None = None) -> Watcher:
        return Watcher(self.query, self._method, self.schedule, key, start, self._repeats)

    def start_from(self, starts: Mapping[Any, Snapshot]) -> None:
        self._watchers = {key: self._new(key, start) for key, start in starts.items()}

    def bookmark(self) -> Callable[[], dict[Any, Snapshot]]:
        """A way to the present state of every key, whatever is fed in before it is called."""
        marks = {key: watcher.bookmark() for key, watcher in self._watchers.items()}
        return cache(lambda: {key: snapshot() for key, snapshot in marks.items()})

    def __iter__(self) -> Iterator[Watcher]:
        return (self._watchers[key] for key in sorted(self._watchers))

    def __contains__(self, key: str | None) -> bool:
        return key in self._watchers

    def __getitem__(self, key: str | None) -> Watcher:
        if key not in self._watchers:
            self._watchers[key] = self._new(key)
        return self._watchers[key]

    @property
    def latest(self) -> int | None:
        clocks = (watcher.latest for watcher in self._watchers.values())
        return max((clock for clock in clocks if clock is not None), default=None)

    @property
    def seen(self) -> int:
        return sum(watcher.log.end for watcher in self._watchers.values())

    @property
    def too_late(self) -> int:
        return sum(watcher.too_late for watcher in self._watchers.values())

    @property
    def repeated(self) -> Counter[str]:
        """How many repeats there have been of each sort."""
        counts: Counter[str] = Counter()
        for watcher in self._watchers.values():
            counts.update(watcher.repeated)
        return counts

    def with_keys(self, baskets: Baskets, waiting: Baskets) -> Baskets:
        """Arriving baskets in which a removal that names no key has that of its order.

        The order may be in a window, among the `waiting` baskets, or earlier among these.
        """
        if baskets.keys is None or baskets.ids is None:
            return baskets
        lacking = np.flatnonzero(baskets.removals() & (baskets.keys == NO_KEY).to_numpy())
        if not len(lacking):
            return baskets
        keys: dict[str, set[str | None]] = {id: set() for id in baskets.ids.gather(lacking)}
        for id, own in keys.items():
            own.update(key for key, watcher in self._watchers.items() if watcher.holds(id))
        both, found = joined([waiting, baskets]), {}
        assert both.ids is not None and both.keys is not None
        for index in both.ids.is_in(list(keys)).arg_true():
            id, key = both.ids[index], both.keys[index]
            if key != NO_KEY:
                keys[id].add(key)
            elif index - len(waiting) in lacking:
                found[index - len(waiting)] = only_key(id, sorted(keys[id], key=str))
        return replace(
            baskets, keys=baskets.keys.clone().scatter(list(found), list(found.values()))
        )

    def feed(self, baskets: Baskets) -> Iterator[ReportBatch]:
        """Baskets whose steps go by count. Reports come in the order of their last baskets."""
        if len(baskets) == 0:
            return
        if baskets.keys is None:
            yield from self[None].feed(baskets)
            return
        rows = baskets.rows_by_key()
        baskets, length = replace(baskets, keys=None), self._step.length

        def next_turn(key: str) -> tuple[int, str, int]:
            """Repeats end no step, so the turn that follows one may end none either."""
            due = min(length - self[key].log.end % length, len(rows[key]))
            return int(rows[key][due - 1]), key, due

        turns = sorted(map(next_turn, rows))
        while turns:
            _, key, due = heapq.heappop(turns)
            yield from _named(key, self[key].feed(baskets[rows[key][:due]]))
            rows[key] = rows[key][due:]
            if len(rows[key]):
                heapq.heappush(turns, next_turn(key))

    def feed_key_by_key(
        self, baskets: Baskets, unfinished: Container[Any]
    ) -> Iterator[ReportBatch]:
        """Finished input, in which each key keeps its own clock. All but `unfinished` end here."""
        return self._side_by_side(
            (self[key], self[key].feed(own) if key in unfinished else self[key].run(own))
            for key, own in baskets.by_key().items()
        )

    def take(self, released: Released) -> Iterator[ReportBatch]:
        """Baskets in event time. Steps by duration are reported by their end, then by key."""
        baskets, clock = released.baskets, released.clock
        if not self._step.timed:
            yield from self.feed(baskets)
            return
        # A watcher sees a step end by itself, unless the basket after it is late or another key's.
        turns = np.diff(self._cutter.until(clock), prepend=np.iinfo(np.int64).min) != 0
        if baskets.keys is None:
            turns[1:] &= (clock != baskets.times)[1:]
        firsts = np.flatnonzero(turns).tolist()
        for first, end in zip(firsts, [*firsts[1:], len(baskets)], strict=False):
            yield from self._advance(int(clock[first]))
            yield from self._feed_within_step(baskets[first:end], int(clock[first]))
        if released.passed is not None:
            yield from self._advance(released.passed)

    def finish(self) -> Iterator[ReportBatch]:
        return self._side_by_side((watcher, watcher.finish()) for watcher in self)

    def finish_amended(self) -> Iterator[ReportBatch]:
        """Report the windows whose orders have changed since their last reports."""
        return self._side_by_side((each, each.finish()) for each in self if each.is_amended)

    def _feed_within_step(self, baskets: Baskets, clock: int) -> Iterator[ReportBatch]:
        for key, own in baskets.by_key().items():
            if self[key].latest is None:  # A key that is new starts in the present, even if late.
                self[key].pass_time(clock)
            yield from _named(key, self[key].feed(own))

    def _advance(self, time: int) -> Iterator[ReportBatch]:
        """Report the steps that end by this time."""
        latest = self.latest
        if latest is None or time < self._step.end_after(latest):
            return
        if None in self._watchers:
            yield from self[None].advance(time)
            return
        for steps in steps_by_time(self._step, NO_NUMBERS, latest, time):
            for until in steps.untils.tolist():
                yield from self._side_by_side((each, each.advance(until)) for each in self)

    def _side_by_side(
        self, jobs: Iterable[tuple[Watcher, Iterator[ReportBatch]]]
    ) -> Iterator[ReportBatch]:
        named = [_named(watcher.key, reports) for watcher, reports in jobs]
        return side_by_side(named, max(1, min(self._threads, len(named))))


def _named(key: str | None, reports: Iterator[ReportBatch]) -> Iterator[ReportBatch]:
    with naming(key):
        yield from reports
