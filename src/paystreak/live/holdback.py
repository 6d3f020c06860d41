"""Event time: baskets wait until no earlier one is expected, and go on in order.

The clock is the latest time that is believed. A time more than `reach` ahead of it would empty
the window, so it is believed only when the next basket is that far ahead too. Until then its
basket waits. All of this depends on the order of arrival alone, never on how arrivals are batched.
"""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

import numpy as np

from paystreak.baskets import Baskets
from paystreak.compiled.kernel import kernel
from paystreak.live.checkpoint import State
from paystreak.live.joining import NO_BASKETS, joined
from paystreak.live.states import baskets_of, baskets_state
from paystreak.times import DAY, to_micros
from paystreak.windows.schedule import Schedule

_FAR = 90 * DAY
_NEVER = -(2**62)
_EARLIEST_LIKELY = to_micros("1990-01-01")


class Released(NamedTuple):
    """Baskets that go on, in order."""

    baskets: Baskets
    clock: np.ndarray
    """Per basket: its time or, if it is late, the time up to which others had gone on."""
    passed: int | None
    """No more baskets before this time are expected."""
    absurd: Baskets = NO_BASKETS
    """Set aside, because their times are far from those of all their neighbours."""


def _reach_of(schedule: Schedule, lateness: int) -> int:
    """How far one basket may move the clock."""
    spans = [span.length for span in (schedule.extent, schedule.step) if span and span.timed]
    has_timed_window = schedule.extent is not None and schedule.extent.timed
    return lateness + sum(spans) + (0 if has_timed_window else DAY)


class Holdback:
    """`lanes` are the baskets' partitions. Equal times go by lane, and then by arrival."""

    def __init__(self, schedule: Schedule, lateness: int) -> None:
        self._lateness, self.reach = lateness, _reach_of(schedule, lateness)
        self._far = max(_FAR, 2 * self.reach)
        # Under steps by count the first basket may be due an answer before a second one comes.
        self._eager = not schedule.default_step.timed
        self.held, self._lanes = NO_BASKETS, np.zeros(0, np.int64)
        self.clock: int | None = None
        self._previous = _NEVER
        self.late = 0
        """How many baskets came after their turn."""

    def push(self, baskets: Baskets, lanes: np.ndarray) -> Released:
        """Take in baskets with times, and let go of those whose turn has come."""
        first = len(self.held)
        self.held, self._lanes = joined([self.held, baskets]), np.append(self._lanes, lanes)
        if self.clock is None:
            self.clock = self._first_clock()
            return _nothing() if self.clock is None else self._release(0, starting=True)
        return self._release(first) if len(baskets) else _nothing()

    def flush(self) -> Released:
        """Let go of every basket: the input has ended."""
        if self.held.times is None or len(self.held) == 0:
            return _nothing()
        times = self.held.times
        clock = int(times[0]) if self.clock is None else self.clock
        absurd = times > clock + self._far
        order = np.lexsort((self._lanes, times))
        order = order[~absurd[order]]
        released = Released(self.held[order], times[order], None, self.held[absurd.nonzero()[0]])
        self.held, self._lanes = NO_BASKETS, self._lanes[:0]
        self.clock, self._previous = int(times[order].max(initial=clock)), _NEVER
        return released

    def _first_clock(self) -> int | None:
        """The time to start from, once the first baskets agree on one."""
        if self.held.times is None:
            return None
        times = self.held.times[:3].tolist()
        if self._eager and _EARLIEST_LIKELY <= times[0] <= to_micros(datetime.now()) + 2 * DAY:
            return times[0]
        if len(times) >= 2 and abs(times[0] - times[1]) <= self._far:
            return min(times[:2])
        if len(times) < 3:
            return None
        return min(time for time in times if time >= sorted(times)[1] - self._far)

    def _release(self, first: int, *, starting: bool = False) -> Released:
        """The held baskets from `first` on have just arrived."""
        times, before = self.held.times, self.clock
        assert times is not None and before is not None
        clocks = np.empty(len(times) - first, np.int64)
        _believe(times[first:], clocks, before, self._previous, self.reach)
        # A basket far ahead is judged when the next arrives. It cannot have gone on before that.
        absurd = np.zeros(len(times), bool)
        absurd[first:-1] = times[first:-1] > clocks[1:] + self._far
        if first and self._previous > clocks[0] + self._far:
            absurd[first - 1] = True
        if starting:
            absurd[:2] |= times[:2] < before - self._far
        passed = np.append(before, clocks) - self._lateness
        # With a lateness, a basket at the very edge waits: another lane may still tie with it.
        turns = passed[1:].searchsorted(times, "right" if self._lateness else "left")
        arrivals = np.maximum(np.arange(len(times)) - first, 0)
        turns = np.maximum(turns, arrivals)
        order = np.lexsort((self._lanes, times, turns))
        order = order[(turns[order] < len(clocks)) & ~absurd[order]]
        clock = np.maximum(times[order], passed[turns[order]])
        self.late += int(np.count_nonzero(clock > times[order]))
        released = Released(
            self.held[order], clock, int(passed[-1]), self.held[absurd.nonzero()[0]]
        )
        waiting = np.flatnonzero((turns == len(clocks)) & ~absurd)
        self.held, self._lanes = self.held[waiting], self._lanes[waiting]
        self.clock, self._previous = int(clocks[-1]), int(times[-1])
        return released

    def catch_up(self, time: int | None) -> None:
        """The windows have reached this time, perhaps on input that did not come through here."""
        if time is not None:
            self.clock = max(time, time if self.clock is None else self.clock)

    def state(self) -> State:
        clock = {"clock": self.clock, "previous": self._previous, "late": self.late}
        return clock | {"baskets": baskets_state(self.held), "lanes": self._lanes}

    def restore(self, state: State) -> None:
        self.clock, self._previous, self.late = state["clock"], state["previous"], state["late"]
        self.held, self._lanes = baskets_of(state["baskets"]), state["lanes"]


def _nothing() -> Released:
    return Released(NO_BASKETS, np.zeros(0, np.int64), None)


def lone_times(times: np.ndarray, clock: int | None, schedule: Schedule) -> np.ndarray:
    """The indexes of absurd times among ascending ones: a first or last that is far from all."""
    far = max(_FAR, 2 * _reach_of(schedule, 0))
    lone = []
    if clock is None and len(times) > 2 and times[1] - times[0] > far:
        lone.append(0)
    others = [*times[-2:-1].tolist(), *([] if clock is None else [clock])]
    if len(times) and others and times[-1] - max(others) > far:
        lone.append(len(times) - 1)
    return np.array(lone, np.int64)


@kernel
def _believe(times: np.ndarray, clocks: np.ndarray, clock: int, previous: int, reach: int) -> None:
    """The clock after each arrival."""
    for index in range(len(times)):
        time = times[index]
        if time > clock + reach:
            clock = max(clock, min(time, previous))
        if time <= clock + reach:
            clock = max(clock, time)
        clocks[index], previous = clock, time
