"""A stretch of time to keep of the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from paystreak.errors import OptionError, flag
from paystreak.times import to_micros

if TYPE_CHECKING:
    from paystreak.baskets import Baskets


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


def _micros(name: str, time: str | None) -> int | None:
    try:
        return None if time is None else to_micros(time)
    except ValueError as error:
        raise OptionError(f"{flag(name)}: {error}") from None
