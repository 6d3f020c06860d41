"""A length of a window or a step: in baskets, in time, or in calendar months."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any, NamedTuple

from paystreak.model.checks import duration, whole_number
from paystreak.model.errors import OptionError, option
from paystreak.model.times import DAY, format_duration

_A_MONDAY = 4 * DAY
_LONGEST_MONTH = 31 * DAY
_MONTHS = re.compile(r"(\d{1,4})\s*mo(nths?)?", re.I)


class Span(NamedTuple):
    """A number of baskets or, if `timed`, a duration. Its methods take numbers or arrays alike."""

    length: int
    """In baskets or microseconds. Months differ in length, and this is the most that they take."""
    timed: bool
    months: int = 0

    @staticmethod
    def of(name: str, value: Any) -> Span:
        """The value of an option. Raises OptionError."""
        if isinstance(value, str) and (digits := value.strip().replace("_", "")).isdecimal():
            value = int(digits)
        if not isinstance(value, str | timedelta):
            return Span(min(whole_number(name, value), 2**60), timed=False)
        if isinstance(value, str) and (both := re.fullmatch(r"(\d+)\s*M", value.strip())):
            raise OptionError(
                f"{option(name, value)} could be minutes or months: write {both[1]}m or {both[1]}mo"
            )
        if isinstance(value, str) and (match := _MONTHS.fullmatch(value.strip())):
            span = Span(int(match[1]) * _LONGEST_MONTH, True, int(match[1]))
        else:
            span = Span(duration(name, value, nor=", nor months (3mo) or a count of baskets"), True)
        if span.length == 0:
            raise OptionError(f"{option(name)} must be 1s or longer")
        return span

    def __str__(self) -> str:
        if self.months:
            return f"{self.months}mo"
        return format_duration(self.length) if self.timed else str(self.length)

    def part(self, count: int) -> Span | None:
        """One of so many equal parts, if it can be cut into them."""
        if (self.months or self.length) % count:
            return None
        return Span(self.length // count, self.timed, self.months // count)

    def before(self, end: Any, count: Any = 1) -> Any:
        """The place or time that lies `count` of these before an end.

        A day that the earlier month lacks becomes that month's end, so later ends never go back.
        """
        if not self.months:
            return end - self.length * count
        import numpy as np  # Options are checked without it, so that help need not wait.

        month = _month_of(end)
        earlier = month - self.months * count
        same_day = _start_of(earlier) + end - _start_of(month)
        return _plain(np.minimum(same_day, _start_of(earlier + 1)))

    def number_at(self, time: Any) -> Any:
        """Which step of the calendar holds a time. Weeks start on Monday, and years in January."""
        if self.months:
            return _plain(_month_of(time) // self.months)
        return (time - _A_MONDAY) // self.length

    def start_of(self, number: Any) -> Any:
        """When that step starts."""
        if self.months:
            return _plain(_start_of(number * self.months))
        return number * self.length + _A_MONDAY

    def end_after(self, time: Any) -> Any:
        """The first end of a step after a time."""
        if self.months:
            return self.start_of(self.number_at(time) + 1)
        return time - (time - _A_MONDAY) % self.length + self.length


def _month_of(time: Any) -> Any:
    import numpy as np

    return np.asarray(time, np.int64).astype("M8[us]").astype("M8[M]").astype(np.int64)


def _start_of(month: Any) -> Any:
    import numpy as np

    return np.asarray(month, np.int64).astype("M8[M]").astype("M8[us]").astype(np.int64)


def _plain(numbers: Any) -> Any:
    return numbers if numbers.ndim else int(numbers)
