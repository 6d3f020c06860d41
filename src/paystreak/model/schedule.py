"""The options about time: the window and its steps, the period to keep, and how a watch goes on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paystreak.model.checks import duration, positive_number, settle
from paystreak.model.errors import OptionError, option
from paystreak.model.money import PLACES, places, plain
from paystreak.model.span import Span
from paystreak.model.times import NO_TIME, format_duration, to_micros

if TYPE_CHECKING:
    from paystreak.model.baskets import Baskets

_STEP_OF_ALL = 1000
_MOST_WEIGHT = 10**9


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long a window is, how often it is reported, and how its panes are weighted."""

    window: str = "all"
    every: str | None = None
    weights: str | None = None

    def __post_init__(self) -> None:
        everything = self.window is None or str(self.window).strip().lower() == "all"
        settle(self, "window", "all" if everything else str(Span.of("window", self.window)))
        if self.every is not None:
            settle(self, "every", str(Span.of("every", self.every)))
        if self.weights is not None:
            settle(self, "weights", ",".join(map(plain, _weights(self.weights))))
            if self.extent is None:
                raise OptionError("`weights` cuts a window into panes, so it needs a `window`")
            if self.extent.part(len(self.pane_weights)) is None:
                count = len(self.pane_weights)
                raise OptionError(
                    f"{option('window', self.window)} does not cut into {count} equal panes"
                )

    @cached_property
    def extent(self) -> Span | None:
        """The window's length, or None for all."""
        return None if self.window == "all" else Span.of("window", self.window)

    @cached_property
    def pane_weights(self) -> tuple[Decimal, ...]:
        """Newest first."""
        return _weights(self.weights) if self.weights else ()

    @cached_property
    def pane(self) -> Span | None:
        """The length of a pane: by the weights, or else one step, if steps divide the window."""
        extent = self.extent
        if extent and self.weights:
            return extent.part(len(self.pane_weights))
        step = Span.of("every", self.every) if self.every else None
        if extent and step and step == extent.part(max(extent.length // step.length, 1)):
            return step
        return None

    @cached_property
    def step(self) -> Span | None:
        """The distance between reports, if the options imply one."""
        return Span.of("every", self.every) if self.every else self.pane

    @property
    def default_step(self) -> Span:
        """The distance between the reports of a watch."""
        return self.step or self.extent or Span(_STEP_OF_ALL, timed=False)

    @property
    def is_timed(self) -> bool:
        """Whether the window is a duration."""
        return self.extent is not None and self.extent.timed

    @property
    def needs_times(self) -> bool:
        return any(span and span.timed for span in (self.extent, self.step))


def _weights(given: Any) -> tuple[Decimal, ...]:
    if isinstance(given, str):
        given = given.split(",")
    parts = list(given) if isinstance(given, Iterable) else [given]
    weights = tuple(positive_number("weights", part) for part in parts)
    if any(isinstance(part, float) for part in parts) and max(weights) <= _MOST_WEIGHT:
        weights = tuple(round(weight, PLACES) for weight in weights)
    if not weights or not all(0 < w <= _MOST_WEIGHT and places(w) <= PLACES for w in weights):
        raise OptionError(f"`weights` are numbers up to a billion, with at most {PLACES} decimals")
    return weights


@dataclass(frozen=True, kw_only=True)
class Period:
    """The stretch of time to keep of the input. `from` is a reserved word, hence `from_`."""

    from_: str | None = None
    until: str | None = None

    def __post_init__(self) -> None:
        start, end = self.bounds
        if start is not None and end is not None and start >= end:
            raise OptionError(f"`from_` is not before `until`: {self.from_} and {self.until}")

    @property
    def bounds(self) -> tuple[int | None, int | None]:
        return _micros("from_", self.from_), _micros("until", self.until)

    def select(self, baskets: Baskets) -> Baskets:
        """The baskets of the period. They must be in order of time."""
        start, end = self.bounds
        if (start is None and end is None) or len(baskets) == 0:
            return baskets
        if baskets.times is None:
            raise OptionError("`from_` and `until` need each basket's time: name it with `time`")
        first = 0 if start is None else int(baskets.times.searchsorted(start))
        return baskets[first : None if end is None else int(baskets.times.searchsorted(end))]

    def holds(self, times: Any) -> Any:
        """A mask of those of an array of times that are in the period."""
        start, end = self.bounds
        return (times >= (NO_TIME if start is None else start)) & (end is None or times < end)


def _micros(name: str, time: str | None) -> int | None:
    try:
        return None if time is None else to_micros(time)
    except ValueError as error:
        raise OptionError(f"{option(name)}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class LiveOptions:
    """How a watch goes on: over a live source, or from one run to the next."""

    checkpoint: Path | None = None
    checkpoint_every: str | None = None
    lateness: str | None = None
    status: str | None = None
    kafka_config: Path | None = None
    stop_at_end: bool = False

    def __post_init__(self) -> None:
        for name in ("checkpoint", "kafka_config"):
            if getattr(self, name) is not None:
                settle(self, name, Path(getattr(self, name)))
        for name in ("checkpoint_every", "lateness", "status"):
            if getattr(self, name) is not None:
                settle(self, name, format_duration(duration(name, getattr(self, name))))
        if self.checkpoint_every is not None and self.checkpoint is None:
            raise OptionError("`checkpoint_every` needs a `checkpoint`")
