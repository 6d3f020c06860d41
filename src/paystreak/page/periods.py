"""The orders cut into periods that do not overlap, counted back from the end of the data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from paystreak.model.baskets import Baskets
from paystreak.model.errors import LimitError, option
from paystreak.model.span import Span
from paystreak.model.times import DAY, HOUR

MAX_STEPS = 5000
"""The most points in a page's chart."""

# Whole weeks hold every weekday equally often.
_LENGTHS = [Span(days * DAY, True) for days in (1, 7, 28, 91, 364)]
_HOURLY, _MONTH = Span(HOUR, True), Span.of("every", "1mo")
_MOST_POINTS = 60
_MOST_CHAPTERS = 26
_ENOUGH_BASKETS = 700
_BUSY_DAY = 20


class Stretch(NamedTuple):
    """The baskets first:end and, if it is cut by time, the times at which it starts and ends."""

    first: int
    end: int
    start: int | None = None
    until: int | None = None


class Calendar:
    """Cuts baskets in order of time. No period that it gives reaches past them at either end."""

    def __init__(self, baskets: Baskets, until: int | None) -> None:
        self._count, self._times = len(baskets), baskets.times
        self._start = self._end = self._latest = 0
        self._has_hours = False
        if (times := baskets.times) is not None:
            self._has_hours, self._latest = bool((times % DAY).any()), int(times[-1])
            self._start, self._end = int(times[0] - times[0] % DAY), _end_of_whole_days(times)
            if until is not None and until <= self._end + DAY:
                self._end = until

    @property
    def whole(self) -> Stretch:
        return Stretch(0, self._count)

    def periods(self, span: Span) -> list[Stretch]:
        """All the whole periods of a length, oldest first. Months are those of the calendar."""
        if not span.timed or self._times is None:
            edges = range(self._count % span.length, self._count + 1, span.length)
            return [Stretch(*own) for own in pairwise(edges)]
        start, end = self._start, self._end
        if span.months:
            end = _MONTH.start_of(_MONTH.number_at(end))
        elif span.length < DAY:
            start = span.start_of(span.number_at(int(self._times[0])))
            end = span.start_of(span.number_at(self._latest))
        count = (end - start) // (span.length * 28 // 31 if span.months else span.length)
        moments = span.before(end, np.arange(min(count, MAX_STEPS + 1), -1, -1))
        moments = moments[moments >= start].tolist()
        places = self._times.searchsorted(moments).tolist()
        return [
            Stretch(*own, *times)
            for own, times in zip(pairwise(places), pairwise(moments), strict=True)
        ]

    def last(self, span: Span | None) -> Stretch:
        """The last period of a length, or everything if there is no whole one with any basket."""
        found = self.periods(span)[-1:] if span else []
        return found[0] if found and found[0].end > found[0].first else self.whole

    def lengths(self) -> Iterator[Span]:
        """The lengths that fit twice into the data, shortest first.

        Those under four weeks are left out, but for the longest if no other fits.
        """
        fitting = [span for span in _LENGTHS if 2 * span.length <= self._end - self._start]
        if fitting:
            yield from fitting[min(2, len(fitting) - 1) :]

    def chapter(self) -> Span | None:
        """The shortest period that has enough baskets for a change in it to show."""
        elapsed = self._end - self._start
        for span in _LENGTHS:
            is_full = self._count * span.length >= _ENOUGH_BASKETS * elapsed
            if 2 * span.length <= elapsed <= _MOST_CHAPTERS * span.length and is_full:
                return span
        return None

    def step(self, given: Span | None, extent: Span | None) -> Span:
        """The period of one point in the chart."""
        elapsed = self._end - self._start
        if given is not None:
            if (count := (elapsed if given.timed else self._count) // given.length) > MAX_STEPS:
                raise LimitError(
                    f"{option('every', str(given))} makes {count:,} steps, and a page holds at most"
                    f" {MAX_STEPS:,}; give a longer `every`, or a shorter period with `from_`"
                )
            return given
        if extent is not None and extent.months and elapsed > 4 * _MONTH.length:
            return _MONTH
        if elapsed <= 2 * DAY:
            is_hourly = self._has_hours and self._count >= _ENOUGH_BASKETS
            return _HOURLY if is_hourly else Span(max(self._count // 10, 1), False)
        points = min(_MOST_POINTS, max(self._count // 200, 10))
        return next((span for span in _LENGTHS if elapsed <= points * span.length), _LENGTHS[-1])


def _end_of_whole_days(times: np.ndarray) -> int:
    """Midnight after the last sale, or before it if the export seems to stop during that day."""
    midnight = int(times[-1] - times[-1] % DAY)
    # What the days before had sold by that hour, against all that they sold.
    recent = times[slice(*times.searchsorted([midnight - 28 * DAY, midnight]))]
    is_busy = len(recent) >= _BUSY_DAY * max(len(np.unique(recent // DAY)), 2)
    is_cut = is_busy and (recent % DAY <= times[-1] % DAY).mean() < 0.75
    return midnight if is_cut else midnight + DAY
