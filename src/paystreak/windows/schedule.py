"""How long a window is, how often it is reported, and how its panes are weighted."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from paystreak.errors import OptionError, flag
from paystreak.money import PLACES, places, plain
from paystreak.options import positive_number, settle, whole_number
from paystreak.times import DAY, format_duration, parse_duration

_LONGEST = 36_500 * DAY
_STEP_OF_ALL = 1000


class Span(NamedTuple):
    """A number of baskets or, if `timed`, of microseconds."""

    length: int
    timed: bool

    def __str__(self) -> str:
        return format_duration(self.length) if self.timed else str(self.length)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Fields are kept as the command line spells them. Python may give numbers and timedeltas."""

    window: str = "all"
    """A number of baskets, a duration such as 28d (s m h d w), or all."""
    every: str | None = None
    """How often to report, in baskets or as a duration. One pane or one window by default."""
    weights: str | None = None
    """Cut the window into equal panes with these weights, newest first: 0.4,0.3,0.2,0.1."""

    def __post_init__(self) -> None:
        everything = self.window is None or str(self.window).strip().lower() == "all"
        settle(self, "window", "all" if everything else str(_span("window", self.window)))
        if self.every is not None:
            settle(self, "every", str(_span("every", self.every)))
        if self.weights is not None:
            settle(self, "weights", ",".join(map(plain, _weights(self.weights))))
            if self.extent is None:
                raise OptionError("--weights cuts a window into panes, so it needs a --window")
            if self.extent.length % len(self.pane_weights):
                count = len(self.pane_weights)
                raise OptionError(f"--window {self.window} does not cut into {count} equal panes")

    @cached_property
    def extent(self) -> Span | None:
        """The window's length, or None for all."""
        return None if self.window == "all" else _span("window", self.window)

    @cached_property
    def pane_weights(self) -> tuple[Decimal, ...]:
        """Newest first."""
        return _weights(self.weights) if self.weights else ()

    @cached_property
    def pane(self) -> Span | None:
        """The length of a pane: by the weights, or else one step, if steps divide the window."""
        extent = self.extent
        if extent and self.weights:
            return Span(extent.length // len(self.pane_weights), extent.timed)
        step = _span("every", self.every) if self.every else None
        if extent and step and step.timed == extent.timed and extent.length % step.length == 0:
            return step
        return None

    @cached_property
    def step(self) -> Span | None:
        """The distance between reports, if the options imply one."""
        return _span("every", self.every) if self.every else self.pane

    @property
    def default_step(self) -> Span:
        return self.step or self.extent or Span(_STEP_OF_ALL, timed=False)

    @property
    def needs_times(self) -> bool:
        return any(span and span.timed for span in (self.extent, self.step))


def _span(name: str, value: Any) -> Span:
    if isinstance(value, str) and (digits := value.strip().replace("_", "")).isdecimal():
        value = int(digits)
    if not isinstance(value, str | timedelta):
        return Span(min(whole_number(name, value), 2**60), timed=False)
    try:
        length = parse_duration(value)
    except ValueError as error:
        raise OptionError(f"{flag(name)}: {error}, nor a number of baskets") from None
    if not 0 < length <= _LONGEST or length % 1_000_000:
        raise OptionError(f"{flag(name)} must be whole seconds, from 1s to 100 years, not {value}")
    return Span(length, timed=True)


def _weights(given: Any) -> tuple[Decimal, ...]:
    parts = given.split(",") if isinstance(given, str) else given
    weights = tuple(positive_number("weights", part) for part in parts)
    if any(isinstance(part, float) for part in parts):
        weights = tuple(round(weight, PLACES) for weight in weights)
    if not weights or not all(0 < w <= 10**9 and places(w) <= PLACES for w in weights):
        raise OptionError(f"--weights are numbers up to a billion, with at most {PLACES} decimals")
    return weights
