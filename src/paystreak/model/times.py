"""Times and durations, as whole microseconds on the data's own wall clock.

Every day on that clock is 24 hours long, so a window of days holds calendar days even across a
change to summer time. `clock.py` puts times that carry an offset from UTC on it.
"""

import re
from datetime import date, datetime, timedelta

from paystreak.model.errors import quoted

Time = datetime | date | str

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
NO_TIME = NO_OFFSET = -(2**63)
"""These stand for a time that is missing, and for the offset of a time that names none."""

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": 60 * SECOND, "s": SECOND}
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def to_micros(time: Time) -> int:
    """A time as it is written, in microseconds since 1970. Raises ValueError."""
    return parse_time(time)[0]


def parse_time(time: Time) -> tuple[int, int]:
    """A datetime, a date or ISO text: its time as written, and its offset from UTC or NO_OFFSET."""
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time.strip())
        except ValueError:
            raise ValueError(f"{quoted(time)} is not a time such as 2024-03-01T09:30") from None
    elif not isinstance(time, date):
        raise ValueError(f"{time!r} is not a datetime, a date or ISO text")
    elif not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day)
    offset = time.utcoffset()
    since = (time if offset is None else time.replace(tzinfo=None)) - _EPOCH
    micros = since.days * DAY + since.seconds * SECOND + since.microseconds  # Faster than //.
    return micros, NO_OFFSET if offset is None else offset // _MICROSECOND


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


def format_duration(micros: int) -> str:
    """Whole seconds as `parse_duration` reads them, in days or the largest smaller unit."""
    unit = next(unit for unit in "dhms" if micros % _UNITS[unit] == 0)
    return f"{micros // _UNITS[unit]}{unit}"


def epoch_unit(typical: float) -> tuple[str, int]:
    """The unit of a time since 1970, judged by its size, and the nanoseconds in that unit."""
    for power, unit in enumerate(("seconds", "milliseconds", "microseconds")):
        if abs(typical) < 1e11 * 1000**power:
            return unit, 1000 ** (3 - power)
    return "nanoseconds", 1


EARLIEST, LATEST = to_micros("1000-01-01"), to_micros("9000-01-01")
"""A time outside these years cannot be that of a sale."""
