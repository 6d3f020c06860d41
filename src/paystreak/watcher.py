"""`Watcher`: feeds a miner, and reports at each step of its schedule."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from paystreak.answers.reports import Reports
from paystreak.baskets import Baskets
from paystreak.miner import CHUNK, Miner
from paystreak.query import Query
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Steps, steps_by_count, steps_by_time


def with_step(schedule: Schedule, query: Query) -> Schedule:
    """The schedule with its step named, as a watcher's miner needs."""
    if schedule.step is None and query.max_presence is None:
        return replace(schedule, every=str(schedule.default_step))
    return schedule


class Watcher:
    """Read each iterator to its end before the next call."""

    def __init__(self, miner: Miner, key: str | None = None) -> None:
        self.miner, self.key = miner, key
        self.reported = (0, 0)
        """The basket count and end time of the last report. With the miner, all that is stored."""
        self._stream, self._step = miner.stream, miner.schedule.default_step

    def run(self, baskets: Baskets) -> Iterator[Reports]:
        """All reports of a finished input."""
        yield from self.feed(baskets)
        yield from self.finish()

    def feed(self, baskets: Baskets) -> Iterator[Reports]:
        """Take in baskets in the order given, and report the steps that they complete."""
        stream = self._stream
        for start in range(0, len(baskets), CHUNK):
            chunk, clock = stream.admit(baskets[start : start + CHUNK])
            if len(chunk) == 0:
                continue
            seen = stream.log.end
            if self._step.timed:
                since = int(clock[0]) if stream.latest is None else stream.latest
                all_steps = steps_by_time(self._step, seen, clock, since, int(clock[-1]))
            else:
                all_steps = steps_by_count(stream.cutter, self._step, seen, clock)
            # A late basket belongs only in the reports after its arrival.
            has_late = stream.cutter.is_timed and (clock != chunk.times).any()
            for steps in all_steps:
                for part in _one_by_one(steps) if has_late else [steps]:
                    due = slice(stream.log.end - seen, part.ends[0] - seen if has_late else None)
                    stream.extend(chunk[due], clock[due])
                    yield from self._report(part)
            rest = slice(stream.log.end - seen, None)
            stream.extend(chunk[rest], clock[rest])
            self.miner.tracker.catch_up()

    def advance(self, time: int) -> Iterator[Reports]:
        """Let time pass with no sale, and report the steps that end by then."""
        stream = self._stream
        if stream.latest is None or time <= stream.latest:
            return
        if self._step.timed:
            no_baskets = np.zeros(0, np.int64)
            for steps in steps_by_time(self._step, stream.log.end, no_baskets, stream.latest, time):
                yield from self._report(steps)
        stream.advance(time)
        self.miner.tracker.catch_up()

    def finish(self) -> Iterator[Reports]:
        """Report the last, unfinished step. More baskets may still follow."""
        stream = self._stream
        if stream.log.end > self.reported[0]:
            yield from self._report(Steps(np.array([stream.log.end]), np.array([stream.until])))

    def _report(self, steps: Steps) -> Iterator[Reports]:
        ends, untils = steps
        if len(ends) and (ends[0], untils[0]) == self.reported:  # By `finish`, with nothing since.
            ends, untils = ends[1:], untils[1:]
        stream, done = self._stream, 0
        firsts = stream.first(ends, untils)

        def panes_at(index: int) -> Any:
            return stream.panes(int(firsts[index]), int(ends[index]), int(untils[index]))

        for run in self.miner.tracker.follow(firsts, ends, panes_at):
            own = slice(done, done + len(run))
            done = own.stop
            self.reported = int(ends[done - 1]), int(untils[done - 1])
            yield Reports(run, *self._columns(firsts[own], ends[own], untils[own]), self.key)

    def _columns(
        self, firsts: np.ndarray, ends: np.ndarray, untils: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool, np.ndarray, np.ndarray]:
        """Starts, ends, whether they are times, baskets and full."""
        extent, sizes = self.miner.schedule.extent, ends - firsts
        if not (extent or self._step).timed:
            return firsts + 1, ends, False, sizes, sizes >= (extent.length if extent else 0)
        origin = self._stream.origin or 0
        if self._step.timed:
            origin = self._stream.cutter.until(origin) - self._step.length
        starts = untils - extent.length if extent else np.full(len(ends), origin)
        return starts, untils, True, sizes, starts >= origin


def _one_by_one(steps: Steps) -> Iterator[Steps]:
    for index in range(len(steps.ends)):
        yield Steps(steps.ends[index : index + 1], steps.untils[index : index + 1])
