"""A stream that reports at each step of its schedule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from paystreak.model import progress
from paystreak.model.baskets import NO_NUMBERS, Baskets
from paystreak.model.errors import LimitError, counted
from paystreak.model.query import Method, Query
from paystreak.model.repeats import Repeats
from paystreak.model.schedule import Schedule
from paystreak.model.span import Span
from paystreak.model.times import to_datetime
from paystreak.model.window import Cutter
from paystreak.results import ReportBatch
from paystreak.stream.stepping import StepTracker
from paystreak.stream.stream import Admitted, Snapshot, Stream
from paystreak.stream.targets import Extents

MAX_QUIET_STEPS = 1_000_000
CHUNK = 1 << 17
"""Baskets taken in at once: enough for threads to share, yet memory does not follow the input."""

_STEPS_AT_ONCE = 1 << 17


class Steps(NamedTuple):
    """Moments at which to report, as arrays."""

    rows: np.ndarray
    """How many of the baskets at hand have arrived, repeats included."""
    untils: np.ndarray
    """The time at which the window ends, excluded. 0 where the schedule has no use for time."""


def steps_by_count(cutter: Cutter, step: Span, seen: int, arriving: Admitted) -> Iterator[Steps]:
    """The steps that end among arriving baskets, which follow `seen` others."""
    new = np.delete(np.arange(len(arriving.clock)), arriving.repeats)
    lasts = new[step.length - seen % step.length - 1 :: step.length]
    yield Steps(lasts + 1, cutter.until(arriving.clock[lasts]))


def steps_by_time(step: Span, clock: np.ndarray, since: int, to: int) -> Iterator[Steps]:
    """The steps that end after `since`, up to `to`, as baskets arrive by this clock."""
    moments = np.concatenate([[since], clock, [to]])
    gap = int(np.diff(moments).argmax())
    if moments[gap + 1] - moments[gap] > MAX_QUIET_STEPS * step.length:
        before, after = (to_datetime(int(moment)) for moment in moments[gap : gap + 2])
        raise LimitError(
            f"the times jump from {before} to {after}, over {MAX_QUIET_STEPS:,} steps of"
            f" {step}; mend that time, or give a longer `every`"
        )
    end = step.number_at(to) + 1
    for number in range(step.number_at(since) + 1, end, _STEPS_AT_ONCE):
        untils = step.start_of(np.arange(number, min(number + _STEPS_AT_ONCE, end)))
        yield Steps(clock.searchsorted(untils), untils)


def with_step(schedule: Schedule, query: Query) -> Schedule:
    """The schedule with its step named, as a watcher needs it."""
    if schedule.step is None and not query.needs_panes:
        return replace(schedule, every=str(schedule.default_step))
    return schedule


class Watcher(Stream):
    """A stream that gives reports. Read each iterator to its end before the next call."""

    _tracker_type = StepTracker
    tracker: StepTracker

    def __init__(
        self,
        query: Query,
        method: Method,
        schedule: Schedule,
        key: str | None = None,
        start: Snapshot | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        super().__init__(query, method, schedule, start, repeats)
        self.key, self._step = key, schedule.default_step
        self._is_by_share = bool(query.min_share)
        self._has_passed_over, self._passed_over = False, 0
        start = start or Snapshot()
        self.reported = (*start.reported, -1 if start.is_amended else 0)
        """The basket count, the end time and the log's version of the last report."""

    @property
    def is_amended(self) -> bool:
        """Whether an order has changed since the last report."""
        return self.log.version != self.reported[2]

    def _snapshot(self) -> Snapshot:
        end, until, _ = self.reported
        return super()._snapshot()._replace(reported=(end, until), is_amended=self.is_amended)

    def bookmark(self) -> Callable[[], Snapshot]:
        """A way to the present state, whatever is fed in before it is called."""
        mark, reported, shown = self.mark(), self.reported, self.tracker.shown

        def snapshot() -> Snapshot:
            self.reported = reported
            return self.snapshot_at(mark)._replace(shown=list(shown))

        return snapshot

    def run(self, baskets: Baskets) -> Iterator[ReportBatch]:
        """All reports of a finished input."""
        yield from self.feed(baskets)
        yield from self.finish()

    def feed(self, baskets: Baskets) -> Iterator[ReportBatch]:
        """Take in baskets in the order given, and report the steps that they complete."""
        for start in range(0, len(baskets), CHUNK):
            arriving = self._admit(baskets[start : start + CHUNK])
            if len(arriving.clock):
                yield from self._feed(arriving)
                self.catch_up()

    def _feed(self, arriving: Admitted) -> Iterator[ReportBatch]:
        chunk, clock, repeats = arriving
        seen = self.log.end
        if self._step.timed:
            since = int(clock[0]) if self.latest is None else self.latest
            all_steps = steps_by_time(self._step, clock, since, int(clock[-1]))
        else:
            all_steps = steps_by_count(self.cutter, self._step, seen, arriving)
        if self.cutter.is_timed and np.delete(clock != chunk.times, repeats).any():
            # A late basket belongs only in the reports after its arrival.
            done = 0
            for rows, untils in all_steps:
                for step, end in enumerate(rows.tolist()):
                    self._append(arriving.part(done, end))
                    done = end
                    yield from self._report_now(untils[step : step + 1])
            self._append(arriving.part(done, len(clock)))
            return
        versions = self._append(arriving)
        for rows, untils in all_steps:
            amended = repeats.searchsorted(rows)
            yield from self._report(seen + rows - amended, untils, versions[amended])

    def advance(self, time: int) -> Iterator[ReportBatch]:
        """Let time pass with no sale, and report the steps that end by then."""
        if self.latest is None or time <= self.latest:
            return
        if self._step.timed:
            for steps in steps_by_time(self._step, NO_NUMBERS, self.latest, time):
                yield from self._report_now(steps.untils)
        self.pass_time(time)
        self.catch_up()

    def finish(self) -> Iterator[ReportBatch]:
        """Report the last, unfinished step, or a window that has changed since its last report.

        More baskets may still follow.
        """
        if self.log.end > self.reported[0] or self.is_amended:
            yield from self._report_now(np.array([self.until]), is_last=True)

    def _report_now(self, untils: np.ndarray, *, is_last: bool = False) -> Iterator[ReportBatch]:
        """Report on all that has arrived, in windows that end at these times."""
        return self._report(
            np.full_like(untils, self.log.end),
            untils,
            np.full_like(untils, self.log.version),
            is_last=is_last,
        )

    def _report(
        self, ends: np.ndarray, untils: np.ndarray, versions: np.ndarray, *, is_last: bool = False
    ) -> Iterator[ReportBatch]:
        if len(ends) and (ends[0], untils[0], versions[0]) == self.reported:
            ends, untils, versions = ends[1:], untils[1:], versions[1:]  # `finish` has made it.
        firsts, times, offset = self._first(ends, untils), self.log.times, self.log.offset
        extents = Extents(
            firsts, ends, versions, untils, partial(self.cutter.panes, times=times, offset=offset)
        )
        starts, is_timed, full = self._bounds(extents)
        sizes, done = self.log.count(firsts, ends, versions), 0
        # In a window that is still filling, one basket may be a large share of the whole.
        optional = ~full & (self._is_by_share and not is_last)
        for count, run in self.tracker.runs(extents, optional):
            own = slice(done, done + count)
            done += count
            if run is None:
                self._pass_over(count)
                continue
            self._say_passed_over()
            self.reported = int(ends[done - 1]), int(untils[done - 1]), int(versions[done - 1])
            edges = starts[own], (untils if is_timed else ends)[own]
            yield ReportBatch(run, *edges, is_timed, sizes[own], full[own], self.key)

    def _pass_over(self, steps: int) -> None:
        if not self._has_passed_over:
            progress.warn(
                "While the window fills, `min_share` of it is so little that the answer is past the"
                " limit. Such steps are passed over."
            )
        self._has_passed_over, self._passed_over = True, self._passed_over + steps

    def _say_passed_over(self) -> None:
        if self._passed_over:
            whose = "" if self.key is None else f" of {self.key!r}"
            progress.note(f"Passed over {counted(self._passed_over, 'step')}{whose}.")
            self._passed_over = 0

    def _bounds(self, extents: Extents) -> tuple[np.ndarray, bool, np.ndarray]:
        """The reports' starts, whether those are times, and whether their windows are full."""
        firsts, ends, extent = extents.firsts, extents.ends, self.schedule.extent
        if not (extent or self._step).timed:
            return firsts + 1, False, ends - firsts >= (extent.length if extent else 0)
        origin = self.origin or 0
        if self._step.timed:
            origin = self._step.before(self.cutter.until(origin))
        starts = extent.before(extents.untils) if extent else np.full(len(ends), origin)
        return starts, True, starts >= origin
