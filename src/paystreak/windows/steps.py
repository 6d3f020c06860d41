"""Where a schedule's windows lie in a stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from paystreak.errors import LimitError
from paystreak.money import places
from paystreak.times import format_duration, step_end, to_datetime
from paystreak.window import Panes
from paystreak.windows.schedule import Schedule, Span

MAX_QUIET_STEPS = 1_000_000
_STEPS_AT_ONCE = 1 << 15


class Steps(NamedTuple):
    """Moments at which to report, as arrays."""

    ends: np.ndarray
    """How many baskets have arrived."""
    untils: np.ndarray
    """The time at which the window ends, excluded. 0 where the schedule has no use for time."""


class Cutter:
    """Cuts windows from baskets with ascending times. Its methods take numbers or arrays alike."""

    def __init__(self, schedule: Schedule, *, in_panes: bool) -> None:
        self.extent, self.step = schedule.extent, schedule.step
        self.needs_times = schedule.needs_times
        self.is_timed = self.extent is not None and self.extent.timed
        self._pane = schedule.pane if in_panes or schedule.pane_weights else None
        self.has_panes = self._pane is not None
        weights = schedule.pane_weights[::-1]
        self._scale = max(map(places, weights), default=0)
        units = [int(weight.scaleb(self._scale)) for weight in weights]
        self._weights = np.array(units, np.int64) if weights else None

    def until(self, latest: Any) -> Any:
        """When the window ends: with the step that holds the latest time, or else just after it."""
        return step_end(latest, self.step.length) if self.step and self.step.timed else latest + 1

    def first(self, end: Any, until: Any, times: np.ndarray, offset: int) -> Any:
        """The window's first basket. `times` are those of the baskets from `offset` on."""
        if self.extent is None:
            return end * 0
        if self.extent.timed:
            return times.searchsorted(until - self.extent.length) + offset
        return (end - self.extent.length) * (end > self.extent.length)

    def panes(
        self, first: int, end: int, until: int, times: np.ndarray, offset: int
    ) -> Panes | None:
        """The window's panes, measured back from its end."""
        if self._pane is None or self.extent is None:
            return None
        ages = np.arange(self.extent.length, -1, -self._pane.length)
        edges = times.searchsorted(until - ages) + offset if self._pane.timed else end - ages
        return Panes(np.clip(edges, first, end) - first, self._weights, self._scale)


def steps_by_count(cutter: Cutter, step: Span, seen: int, clock: np.ndarray) -> Iterator[Steps]:
    """The steps that end among arriving baskets. `clock` is the latest time after each arrival."""
    ends = np.arange(seen - seen % step.length + step.length, seen + len(clock) + 1, step.length)
    yield Steps(ends, cutter.until(clock[ends - seen - 1]))


def steps_by_time(step: Span, seen: int, clock: np.ndarray, since: int, to: int) -> Iterator[Steps]:
    """The steps that end after `since`, up to `to`, as baskets arrive by this clock."""
    moments = np.concatenate([[since], clock, [to]])
    gap = int(np.diff(moments).argmax())
    if moments[gap + 1] - moments[gap] > MAX_QUIET_STEPS * step.length:
        before, after = (to_datetime(int(moment)) for moment in moments[gap : gap + 2])
        raise LimitError(
            f"the times jump from {before} to {after}, over {MAX_QUIET_STEPS:,} steps of"
            f" {format_duration(step.length)}; mend that time, or give a longer --every"
        )
    for start in range(step_end(since, step.length), to + 1, step.length * _STEPS_AT_ONCE):
        untils = np.arange(start, min(start + step.length * _STEPS_AT_ONCE, to + 1), step.length)
        yield Steps(seen + clock.searchsorted(untils), untils)
