"""One clock for a stream whose times carry offsets from UTC.

It is the first basket's, and it follows a change of clocks, so that days stay calendar days.
Times in any other zone are converted to it. A file's reader does the same, with hindsight.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from paystreak.baskets import Baskets
from paystreak.times import DAY, SECOND, Time, parse_duration, to_micros

_HOUR = 3600 * SECOND
_NEVER = -(2**62)
_DAWN, _DUSK = 5 * _HOUR, 22 * _HOUR


@dataclass
class Zone:
    """All in microseconds. Instants are in UTC."""

    offset: int | None = None
    before: int = 0
    """The offset until the last change of clocks."""
    changed: int = _NEVER
    """The instant of that change."""
    floor: int = _NEVER
    """When clocks go back, time stands still here for the hour that they repeat."""
    previous: int = _NEVER
    """The local time of the last basket."""
    strayed: int = _NEVER
    """The instant of the last basket with another offset."""

    def localised(self, baskets: Baskets, offsets: np.ndarray) -> Baskets:
        """The baskets, in order of arrival, with their times on this clock."""
        if baskets.times is None or len(baskets) == 0:
            return baskets
        return replace(baskets, times=self._local(baskets.times - offsets, offsets))

    def micros(self, time: Time) -> int:
        """One time on this clock, where it already is if it has no offset. Raises ValueError."""
        micros = to_micros(time)
        given = datetime.fromisoformat(time.strip()) if isinstance(time, str) else time
        if not isinstance(given, datetime) or (offset := given.utcoffset()) is None:
            return micros
        offsets = np.array([parse_duration(offset)])
        return int(self._local(micros - offsets, offsets)[0])

    def _local(self, instants: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        parts = []
        while len(instants):
            if self.offset is None:
                self.offset = int(offsets[0])
            count = self._until_change(instants, offsets)
            own = instants[:count]
            since = np.maximum(own + self.offset, self.floor)
            parts.append(np.where(own < self.changed, own + self.before, since))
            self.previous = int(parts[-1][-1]) if count else self.previous
            instants, offsets = instants[count:], offsets[count:]
            if len(instants):
                self.changed = self.strayed = int(instants[0])
                self.floor = min(self.previous, self.changed + self.offset)
                self.before, self.offset = self.offset, int(offsets[0])
        return np.concatenate(parts)

    def _until_change(self, instants: np.ndarray, offsets: np.ndarray) -> int:
        """Clocks change by an hour at most, overnight, after over a week with one offset."""
        others = np.flatnonzero(offsets != self.offset)
        if len(others) == 0:
            return len(offsets)
        calm = np.diff(instants[others], prepend=self.strayed) > 7 * DAY
        local = instants + self.offset
        last = np.append(self.previous, local)[others] - _DAWN
        overnight = local[others] - last // DAY * DAY >= _DUSK
        changes = others[calm & overnight & (np.abs(offsets[others] - self.offset) <= _HOUR)]
        self.strayed = int(instants[others[-1]])
        return int(changes.min(initial=len(offsets)))
