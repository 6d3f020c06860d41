"""The one clock of a stream whose times carry offsets from UTC.

The clock starts in the zone of the first basket that names one, and follows that zone to and from
summer time, so that days stay calendar days. Times in any other zone are converted to it, and a
time with no offset is taken to be on it already. It never looks ahead, so a file, a pipe and a
`Miner` put the same baskets at the same times.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paystreak.model.baskets import Baskets
from paystreak.model.times import DAY, HOUR, NO_OFFSET, SECOND

NEVER = -(2**62)
"""A moment before all others."""

_DAWN, _DUSK = 5 * HOUR, 22 * HOUR
"""Clocks are changed overnight, which is from dusk to the next dawn."""


class Era(NamedTuple):
    """A stretch of time in which the clock keeps one offset from UTC."""

    since: int
    """The instant, in UTC, at which it begins."""
    offset: int
    floor: int
    """When clocks go back, time stands still here through the hour that they repeat."""


class Clock(NamedTuple):
    """A clock never changes. Reading times with it also gives the clock that comes after them."""

    eras: tuple[Era, ...] = ()
    previous: int = NEVER
    """The time of the last basket, on this clock."""
    foreign: int = NEVER
    """The instant of the last basket that had another offset."""

    def time_of(self, written: int, offset: int) -> tuple[Clock, int]:
        """One time on this clock, from what `parse_time` gives."""
        if offset == NO_OFFSET:
            return self, written
        clock, times = self._read(np.array([written - offset]), np.array([offset]))
        return clock, int(times[0])

    def localised(self, baskets: Baskets) -> tuple[Clock, Baskets]:
        """Baskets in order of arrival, with their times on this clock."""
        if baskets.instants is None or baskets.offsets is None:
            return self, baskets
        zoned, times = baskets.offsets != NO_OFFSET, baskets.instants.copy()
        clock, times[zoned] = self._read(times[zoned], baskets.offsets[zoned])
        return clock, replace(baskets, times=times)

    def _read(self, instants: np.ndarray, offsets: np.ndarray) -> tuple[Clock, np.ndarray]:
        if len(instants) == 0:
            return self, instants
        clock = self if self.eras else self._replace(eras=(Era(NEVER, int(offsets[0]), NEVER),))
        parts = []
        while len(instants):
            count, foreign = clock._until_change(instants, offsets)
            parts.append(clock._times(instants[:count]))
            clock = Clock(clock.eras, int(parts[-1][-1]) if count else clock.previous, foreign)
            instants, offsets = instants[count:], offsets[count:]
            if len(instants):
                since = int(instants[0])
                floor = min(clock.previous, since + clock.eras[-1].offset)
                era = Era(since, int(offsets[0]), floor)
                clock = clock._replace(eras=(*clock.eras, era), foreign=since)
        return clock, np.concatenate(parts)

    def _times(self, instants: np.ndarray) -> np.ndarray:
        starts, offsets, floors = np.array(self.eras).T
        eras = starts.searchsorted(instants, "right") - 1
        return np.maximum(instants + offsets[eras], floors[eras])

    def _until_change(self, instants: np.ndarray, offsets: np.ndarray) -> tuple[int, int]:
        """How many baskets come before the clocks change, and the last instant in another zone.

        Clocks change by an hour at most, overnight, and after more than a week with one offset.
        Any other new offset is that of another zone.
        """
        era = self.eras[-1]
        others = np.flatnonzero((offsets != era.offset) & (instants >= era.since))
        if len(others) == 0:
            return len(offsets), self.foreign
        after_a_week = np.diff(instants[others], prepend=self.foreign) > 7 * DAY
        local = instants + era.offset
        last_day = (np.append(self.previous, local)[others] - _DAWN) // DAY * DAY
        overnight = local[others] - last_day >= _DUSK
        changes = others[after_a_week & overnight & (np.abs(offsets[others] - era.offset) <= HOUR)]
        return int(changes.min(initial=len(offsets))), int(instants[others[-1]])


def with_times(baskets: Baskets, written: np.ndarray, offsets: np.ndarray) -> Baskets:
    """The baskets with their times as written, which a clock must read if any has an offset."""
    zoned = offsets != NO_OFFSET
    if not zoned.any():
        return replace(baskets, times=written)
    return replace(baskets, times=written, instants=written - offsets * zoned, offsets=offsets)


def in_time_order(baskets: Baskets) -> Baskets:
    """Finished input by time and then as it was, on a clock of its own."""
    instants = baskets.times if baskets.instants is None else baskets.instants
    if instants is None:
        return baskets
    order = np.arange(len(baskets))
    if (np.diff(instants) < 0).any():
        order = np.argsort(instants, kind="stable")
        baskets = replace(baskets[order], file_order=order)
    clock, baskets = Clock().localised(baskets)
    if not clock.eras or (offsets := baskets.offsets) is None or baskets.times is None:
        return baskets
    if (offsets == NO_OFFSET).any():  # Only now can these be set beside the others.
        baskets = baskets[np.lexsort((order, baskets.times))]
    if np.count_nonzero(np.diff(offsets[offsets != NO_OFFSET])) < len(clock.eras):
        return baskets
    hours, minutes = divmod(abs(clock.eras[0].offset) // (60 * SECOND), 60)
    zone = f"UTC{'-' if clock.eras[0].offset < 0 else '+'}{hours:02}:{minutes:02}"
    note = f"Times are in several zones; all were converted to that of the first basket, {zone}."
    return replace(baskets, warnings=(*baskets.warnings, note))
