"""Putting baskets in order of time, when times are numbers or carry offsets from UTC."""

from dataclasses import replace

import numpy as np

from paystreak.baskets import Baskets
from paystreak.times import DAY, SECOND, to_micros

EARLIEST, LATEST = to_micros("1000-01-01"), to_micros("9000-01-01")
_HOUR = 3600 * SECOND


def epoch_unit(typical: float) -> tuple[str, int]:
    """The unit of a time since 1970, judged by its size, and the nanoseconds in that unit."""
    for power, unit in enumerate(("seconds", "milliseconds", "microseconds")):
        if abs(typical) < 1e11 * 1000**power:
            return unit, 1000 ** (3 - power)
    return "nanoseconds", 1


def wall_clock(instants: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Local times that never decrease, for instants in order, and a note if zones were merged."""
    changes = instants[np.flatnonzero(np.diff(offsets)) + 1]
    if not len(changes):
        return instants + offsets, ()
    if np.ptp(offsets) <= _HOUR and (np.diff(changes) > 7 * DAY).all():
        # One place, whose clocks change. Time stands still in the hour that they repeat.
        return np.maximum.accumulate(instants + offsets), ()
    distinct, counts = np.unique(offsets, return_counts=True)
    usual = int(distinct[counts.argmax()])
    hours, minutes = divmod(abs(usual) // (60 * SECOND), 60)
    zone = f"UTC{'-' if usual < 0 else '+'}{hours:02}:{minutes:02}"
    return instants + usual, (f"Times are in several zones; all were converted to {zone}.",)


def in_time_order(baskets: Baskets, offsets: np.ndarray | None = None) -> Baskets:
    """Baskets by time, then as they were. `offsets` are those of their local times from UTC."""
    if baskets.times is None:
        return baskets
    instants = baskets.times if offsets is None else baskets.times - offsets
    order: slice | np.ndarray = slice(None)
    if (np.diff(instants) < 0).any():
        order = np.argsort(instants, kind="stable")
        baskets = baskets[order]
    if offsets is None:
        return baskets
    times, notes = wall_clock(instants[order], offsets[order])
    return replace(baskets, times=times, notes=baskets.notes + notes)
