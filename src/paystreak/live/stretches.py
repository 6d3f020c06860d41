"""A long history cut between reports, into stretches that can be watched apart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from paystreak.answers.reports import Reports
from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.miner import Miner, Snapshot
from paystreak.options import keywords_of
from paystreak.query import Method, Query
from paystreak.times import step_end
from paystreak.watcher import Watcher
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import NO_TIMES


class Stretch(NamedTuple):
    """Baskets start:end of one key's stream, after the window first:start of the last report."""

    key: str | None
    first: int
    start: int
    end: int
    origin: int | None
    since: int | None
    """The latest time as of the last report."""
    until: int | None
    """The time of its own last report, if steps go by time and another stretch follows."""
    is_last: bool

    def watch(
        self, baskets: Baskets, settings: tuple[Query, Method, Schedule]
    ) -> Iterator[Reports]:
        """Its reports, given baskets first:end."""
        overlap = self.start - self.first
        before = Snapshot(baskets[:overlap], self.start, self.origin, self.since, 0, ())
        watcher = Watcher(Miner.restore(before, **keywords_of(*settings)), self.key)
        if self.start:  # What enters and leaves is measured against the last report.
            watcher.miner.changes()
            watcher.reported = self.start, watcher.miner.stream.until
        yield from watcher.feed(baskets[overlap:])
        if self.until is not None:
            yield from watcher.advance(self.until)
        if self.is_last:
            yield from watcher.finish()


def stretches(
    key: str | None, count: int, times: np.ndarray | None, schedule: Schedule, length: int
) -> Iterator[Stretch]:
    """Stretches of about `length` baskets, out of `count` with ascending times."""
    if times is None and schedule.needs_times and count:
        raise InputError(NO_TIMES)
    step, cutter = schedule.default_step, Cutter(schedule, in_panes=False)
    first, start, origin, since = 0, 0, None, None
    while start < count:
        end, until = min(start + length, count), None
        if step.timed and times is not None:
            until = step_end(int(times[end - 1]), step.length)
            end = int(times.searchsorted(until))
        else:
            end = min(end + -end % step.length, count)
        is_last = end == count
        yield Stretch(key, first, start, end, origin, since, None if is_last else until, is_last)
        start = end
        if times is None:
            first = int(cutter.first(start, 0, np.zeros(0), 0))
        else:
            origin, since = int(times[0]), int(times[end - 1]) if until is None else until - 1
            first = int(cutter.first(start, cutter.until(since), times, 0))
