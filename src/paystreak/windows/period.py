"""A stretch of time to keep of the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from paystreak.errors import InputError, OptionError, flag
from paystreak.times import DAY, to_micros

if TYPE_CHECKING:
    from paystreak.baskets import Baskets

STRAY = 3650 * DAY


@dataclass(frozen=True, kw_only=True)
class Period:
    """Python may also give dates and datetimes. `from` is a reserved word there, hence `from_`."""

    from_: str | None = None
    """Only baskets at or after this ISO date or time."""
    until: str | None = None
    """Only baskets before this ISO date or time."""

    def __post_init__(self) -> None:
        start, end = self.bounds
        if start is not None and end is not None and start >= end:
            raise OptionError(f"--from {self.from_} is not before --until {self.until}")

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        return _micros("from", self.from_), _micros("until", self.until)

    def select(self, baskets: Baskets) -> Baskets:
        """The baskets of the period, out of baskets in time order."""
        start, end = self.bounds
        if start is None and end is None:
            return baskets
        if baskets.times is None:
            raise OptionError("--from and --until need each basket's time: name it with --time")
        first = 0 if start is None else int(baskets.times.searchsorted(start))
        return baskets[
            first : len(baskets) if end is None else int(baskets.times.searchsorted(end))
        ]


def refuse_stray_time(baskets: Baskets, *, first: bool) -> None:
    """One time that is years from all others would empty the window, or add years of quiet steps.

    It is looked for at the end of baskets in time order and, with `first`, at their start.
    """
    if baskets.times is None or len(baskets) < 3:
        return
    for index, neighbour, remedy in [(-1, -2, "--until"), (0, 1, "--from")][: 1 + first]:
        if abs(int(baskets.times[index]) - int(baskets.times[neighbour])) > STRAY:
            name = baskets.name(index % len(baskets))
            raise InputError(
                f"basket {name} has the time {baskets.time(index)}, years from the nearest other"
                f" ({baskets.time(neighbour)}). Mend it, or leave it out with {remedy}."
            )


def _micros(name: str, time: str | None) -> int | None:
    try:
        return None if time is None else to_micros(time)
    except ValueError as error:
        raise OptionError(f"{flag(name)}: {error}") from None
