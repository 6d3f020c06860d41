"""A watcher per key, fed from one stream, with the reports in an order that no batching changes."""

from __future__ import annotations

import heapq
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from paystreak.answers.reports import Reports
from paystreak.baskets import Baskets
from paystreak.keys import naming, side_by_side
from paystreak.live.checkpoint import State
from paystreak.live.holdback import Released
from paystreak.live.states import snapshot_of, stream_state
from paystreak.miner import Miner
from paystreak.options import keywords_of
from paystreak.query import Method, Query
from paystreak.times import step_end
from paystreak.watcher import Watcher
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter, steps_by_time

_NO_TIMES = np.zeros(0, np.int64)


class Watchers:
    """Keys share the clock, so that a store's day is reported even if the store has gone quiet."""

    def __init__(self, query: Query, method: Method, schedule: Schedule) -> None:
        self._settings = keywords_of(query, method, schedule)
        self._step, self._threads = schedule.default_step, method.thread_count
        self.schedule, self._cutter = schedule, Cutter(schedule, in_panes=False)
        self._watchers: dict[Any, Watcher] = {}

    def __iter__(self) -> Iterator[Watcher]:
        return (self._watchers[key] for key in sorted(self._watchers))

    def __contains__(self, key: str | None) -> bool:
        return key in self._watchers

    def __getitem__(self, key: str | None) -> Watcher:
        if key not in self._watchers:
            self._watchers[key] = Watcher(Miner(**self._settings), key)
        return self._watchers[key]

    @property
    def latest(self) -> int | None:
        clocks = (watcher.miner.stream.latest for watcher in self._watchers.values())
        return max((clock for clock in clocks if clock is not None), default=None)

    @property
    def too_late(self) -> int:
        return sum(watcher.miner.too_late for watcher in self._watchers.values())

    def state(self) -> list[State]:
        return [stream_state(watcher.key, watcher.miner, watcher.reported) for watcher in self]

    def restore(self, streams: list[State]) -> None:
        for stream in streams:
            miner, key = Miner.restore(snapshot_of(stream), **self._settings), stream["key"]
            self._watchers[key] = Watcher(miner, key)
            self._watchers[key].reported = tuple(stream["reported"])

    def feed(self, baskets: Baskets) -> Iterator[Reports]:
        """Baskets whose steps go by count. Reports come in the order of their last baskets."""
        if len(baskets) == 0:
            return
        if baskets.keys is None:
            yield from self[None].feed(baskets)
            return
        rows = baskets.rows_by_key()
        baskets, length = replace(baskets, keys=None), self._step.length

        def next_turn(key: str) -> tuple[int, str, int]:
            due = min(length - self[key].miner.stream.log.end % length, len(rows[key]))
            return int(rows[key][due - 1]), key, due

        turns = sorted(map(next_turn, rows))
        while turns:
            _, key, due = heapq.heappop(turns)
            yield from _named(key, self[key].feed(baskets[rows[key][:due]]))
            rows[key] = rows[key][due:]
            if len(rows[key]):
                heapq.heappush(turns, next_turn(key))

    def feed_key_by_key(self, baskets: Baskets, unfinished: Container[Any]) -> Iterator[Reports]:
        """Finished input, in which each key keeps its own clock. All but `unfinished` end here."""
        return self._side_by_side(
            (self[key], self[key].feed(own) if key in unfinished else self[key].run(own))
            for key, own in _streams(baskets).items()
        )

    def take(self, released: Released) -> Iterator[Reports]:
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

    def finish(self) -> Iterator[Reports]:
        return self._side_by_side((watcher, watcher.finish()) for watcher in self)

    def _feed_within_step(self, baskets: Baskets, clock: int) -> Iterator[Reports]:
        for key, own in _streams(baskets).items():
            stream = self[key].miner.stream
            if stream.latest is None:  # A key that is new starts in the present, even if late.
                stream.advance(clock)
            yield from _named(key, self[key].feed(own))

    def _advance(self, time: int) -> Iterator[Reports]:
        """Report the steps that end by this time."""
        latest = self.latest
        if latest is None or time < step_end(latest, self._step.length):
            return
        if None in self._watchers:
            yield from self[None].advance(time)
            return
        for steps in steps_by_time(self._step, 0, _NO_TIMES, latest, time):
            for until in steps.untils.tolist():
                yield from self._side_by_side((each, each.advance(until)) for each in self)

    def _side_by_side(self, jobs: Iterable[tuple[Watcher, Iterator[Reports]]]) -> Iterator[Reports]:
        named = [_named(watcher.key, reports) for watcher, reports in jobs]
        return side_by_side(named, max(1, min(self._threads, len(named))))


def _streams(baskets: Baskets) -> dict[Any, Baskets]:
    return {None: baskets} if baskets.keys is None else baskets.by_key()


def _named(key: str | None, reports: Iterator[Reports]) -> Iterator[Reports]:
    with naming(key):
        yield from reports
