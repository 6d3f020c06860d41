"""Times and durations, as whole microseconds on the data's own clock.

A time zone is dropped, not converted. That makes every day 24 hours long, so a window of days
is one of calendar days across a change of clocks.
"""

import re
from datetime import date, datetime, timedelta

Time = datetime | date | str

SECOND = 1_000_000
DAY = 86_400 * SECOND
_UNITS = {"w": 7 * DAY, "d": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND}
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_A_MONDAY = 4 * DAY


def to_micros(time: Time) -> int:
    """A datetime, a date or ISO text, in microseconds since 1970. Raises ValueError."""
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time.strip())
        except ValueError:
            raise ValueError(f"{time!r} is not a time such as 2024-03-01T09:30") from None
    elif not isinstance(time, date):
        raise ValueError(f"{time!r} is not a datetime, a date or ISO text")
    elif not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day)
    return (time.replace(tzinfo=None) - _EPOCH) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    """The naive datetime that `to_micros` turns into this number."""
    return _EPOCH + micros * _MICROSECOND


def parse_duration(duration: str | timedelta) -> int:
    """A duration such as "28d", in microseconds. Raises ValueError."""
    if isinstance(duration, timedelta):
        return duration // _MICROSECOND
    match = re.fullmatch(r"(\d{1,12})\s*([smhdw])", duration.strip().lower())
    if match is None:
        raise ValueError(f"{duration!r} is not a duration such as 90s, 5m, 12h, 28d or 4w")
    return int(match[1]) * _UNITS[match[2]]


def step_end(micros: int, step: int) -> int:
    """The first boundary after a time. Days start at midnight and weeks on Monday."""
    return micros - (micros - _A_MONDAY) % step + step


def format_duration(micros: int) -> str:
    """Whole seconds as `parse_duration` reads them, in days or the largest smaller unit."""
    unit = next(unit for unit in "dhms" if micros % _UNITS[unit] == 0)
    return f"{micros // _UNITS[unit]}{unit}"
