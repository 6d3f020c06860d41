"""Windows: the baskets that count now, with their weights, and how a schedule cuts them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from paystreak.model.baskets import BARRED, Baskets
from paystreak.model.errors import InputError, LimitError
from paystreak.model.money import MAX_UNITS, from_units, places
from paystreak.model.query import Query
from paystreak.model.schedule import Period, Schedule
from paystreak.model.taxonomy import NO_TAXONOMY, Taxonomy

MAX_LINES = 2**30
"""The most lines that one window may hold: positions are 32-bit integers."""


class Lines(NamedTuple):
    """Order lines in flat arrays. Basket b owns starts[b]:starts[b + 1], not always from 0."""

    starts: np.ndarray  # int64
    items: np.ndarray  # int32
    values: np.ndarray  # int64


class Panes(NamedTuple):
    """A window cut in equal stretches, oldest first."""

    edges: np.ndarray
    """Pane p holds the window's baskets edges[p]:edges[p + 1]. Several windows have a row each."""
    weights: np.ndarray | None
    """int64 per pane, in units of 10 ** -scale."""
    scale: int

    def of_baskets(self) -> np.ndarray:
        """The pane of each basket."""
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))


@dataclass(frozen=True, eq=False)
class Window:
    """The baskets first:end of a stream, counted from 0. It stays true as the stream goes on."""

    first: int
    end: int
    stream: Lines
    """The stream from basket `offset` on, which is at or before `first`."""
    offset: int
    value_scale: int
    """The scale of the stream's values."""
    names: Sequence[str]
    labels: Mapping[str, str]
    code_of: Callable[[str], int | None]
    """The code of an item, if it has one. Only good while this is the current window."""
    make_baskets: Callable[[], Baskets]
    panes: Panes | None = None
    traits: Mapping[str, str] = field(default_factory=dict)
    taxonomy: Taxonomy = NO_TAXONOMY
    new_code: Callable[[str], int] | None = None
    """In a stream, gives a category a code that holds from one window to the next."""

    @staticmethod
    def of(baskets: Baskets, panes: Panes | None = None, first: int = 0) -> Window:
        """A window that holds all of these baskets, which come after `first` others."""

        def code_of(name: str) -> int | None:
            return baskets.names.index(name) if name in baskets.names else None

        return Window(
            first=first,
            end=first + len(baskets),
            stream=Lines(baskets.starts, baskets.items, baskets.values),
            offset=first,
            value_scale=baskets.scale,
            names=baskets.names,
            labels=baskets.labels,
            code_of=code_of,
            make_baskets=lambda: baskets,
            panes=panes,
            traits=baskets.traits,
            taxonomy=baskets.taxonomy,
        )

    def __len__(self) -> int:
        return self.end - self.first

    def __reduce__(self) -> tuple[Any, ...]:
        """A window is pickled as its own baskets, without the stream around it."""
        return Window.of, (self.baskets, self.panes, self.first)

    def codes_of(self, names: Iterable[str]) -> list[int]:
        """The codes of those of the items that have one."""
        return [code for code in map(self.code_of, names) if code is not None]

    def excluded(self, query: Query) -> list[int]:
        """The codes of the items that may be in no set, by the question or by their traits."""
        if not self.traits:
            return self.codes_of(query.exclude)
        barred = [code for code, own in enumerate(self._traits) if own == BARRED]
        return self.codes_of(query.exclude) + barred

    def groups(self) -> np.ndarray:
        """By code, a number for an item's value for `across`, or -1. Empty if no item has one."""
        numbers = {"": -1, BARRED: -1}
        groups = [numbers.setdefault(own, len(numbers)) for own in self._traits]
        return np.array(groups if len(numbers) > 2 else (), np.int32)

    @cached_property
    def _traits(self) -> list[str]:
        return [self.traits.get(name, "") for name in self.names] if self.traits else []

    @cached_property
    def baskets(self) -> Baskets:
        """The window's baskets with their times, ids and labels. Their values are not weighted."""
        return self.make_baskets()

    @cached_property
    def customers(self) -> np.ndarray | None:
        """Per basket, a number from 1 for its customer, or NO_CUSTOMER."""
        return self.baskets.customer_codes()

    @property
    def scale(self) -> int:
        """The scale of `lines`, and so of the window's utilities."""
        return self.value_scale + (self.panes.scale if self.panes else 0)

    @cached_property
    def lines(self) -> Lines:
        """The window's own lines from 0, with weighted values that are safe to add up."""
        starts = self.stream.starts[self.first - self.offset : self.end - self.offset + 1]
        own = slice(starts[0], starts[-1])
        starts, values = starts - starts[0], self.stream.values[own]
        if len(values) > MAX_LINES:
            raise LimitError(f"a window holds at most {MAX_LINES:,} lines, not {len(values):,}")
        if self.panes is None or self.panes.weights is None:
            self._refuse_overflow(values, 1)
        else:
            weights = np.repeat(self.panes.weights, np.diff(starts[self.panes.edges]))
            self._refuse_overflow(values, weights)
            values = values * weights
        return Lines(starts, self.stream.items[own], values)

    def _refuse_overflow(self, values: np.ndarray, weights: np.ndarray | int) -> None:
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        if largest * int(np.max(weights, initial=1)) * len(values) < MAX_UNITS:
            return
        if (np.abs(values.astype(float)) * weights).sum() >= MAX_UNITS:
            raise LimitError(
                f"the window's values add up to more than {from_units(MAX_UNITS, self.scale):,.0f},"
                f" the most that 64-bit sums hold at {self.scale} decimal places;"
                " round the values or weights, or use a larger unit of money"
            )

    @cached_property
    def gross(self) -> int:
        """The sum of the window's positive values, in units of its scale."""
        return int(np.maximum(self.lines.values, 0).sum())


class Cutter:
    """Cuts windows from baskets with ascending times. Its methods take numbers or arrays alike."""

    def __init__(self, schedule: Schedule, query: Query | None = None) -> None:
        self.extent, self.step = schedule.extent, schedule.step
        self.needs_times, self.is_timed = schedule.needs_times, schedule.is_timed
        in_panes = query is not None and query.needs_panes
        self._pane = schedule.pane if in_panes or schedule.pane_weights else None
        self.pane_count = (
            self.extent.length // self._pane.length if self.extent and self._pane else 0
        )
        weights = schedule.pane_weights[::-1]
        self._scale = max(map(places, weights), default=0)
        units = [int(weight.scaleb(self._scale)) for weight in weights]
        self._weights = np.array(units, np.int64) if weights else None

    def refuse_untimed(self, baskets: Baskets) -> None:
        if baskets.times is None and self.needs_times and len(baskets):
            raise InputError(
                "a window or step by duration needs each basket's time: name its column with `time`"
            )

    def until(self, latest: Any) -> Any:
        """When the window ends: with the step that holds the latest time, or else just after it."""
        return self.step.end_after(latest) if self.step and self.step.timed else latest + 1

    def first(self, end: Any, until: Any, times: np.ndarray, offset: int) -> Any:
        """The window's first basket. `times` are those of the baskets from `offset` on."""
        if self.extent is None:
            return end * 0
        if self.extent.timed:
            return times.searchsorted(self.extent.before(until)) + offset
        return (end - self.extent.length) * (end > self.extent.length)

    def panes(
        self, first: Any, end: Any, until: Any, times: np.ndarray, offset: int
    ) -> Panes | None:
        """A window's panes, measured back from its end. For several windows, give columns."""
        if (pane := self._pane) is None:
            return None
        edges = pane.before(until if pane.timed else end, self._ages)
        edges = np.minimum(times.searchsorted(edges) + offset, end) if pane.timed else edges
        return Panes(np.maximum(edges - first, 0), self._weights, self._scale)

    @cached_property
    def _ages(self) -> np.ndarray:
        return np.arange(self.pane_count, -1, -1)


class Place(NamedTuple):
    """Where a window lies in its stream."""

    first: int
    end: int
    panes: Panes | None


def last_places(
    baskets: Baskets, schedule: Schedule, period: Period, query: Query | None = None
) -> dict[Any, tuple[np.ndarray, Place]]:
    """For each key of finished input, the rows of its last window and where that lies.

    The windows end with the period, or else with the latest basket of any key, so that every
    key's window covers the same days.
    """
    cutter, until = Cutter(schedule, query), period.bounds[1]
    cutter.refuse_untimed(baskets)
    times = np.zeros(len(baskets), np.int64) if baskets.times is None else baskets.times
    if until is None:
        until = cutter.until(int(times[-1])) if len(times) else 0
    places = {}
    for key, rows in baskets.rows_by_key().items():
        own = times if key is None else times[rows]
        first = int(cutter.first(len(rows), until, own, 0))
        panes = cutter.panes(first, len(rows), until, own, 0)
        places[key] = rows[first:], Place(first, len(rows), panes)
    return places


def last_windows(
    baskets: Baskets, schedule: Schedule, period: Period, query: Query | None = None
) -> dict[Any, Window]:
    """The last window of each key of finished input. With no keys, the one window is None's."""
    windows = {}
    for key, (rows, (first, _, panes)) in last_places(baskets, schedule, period, query).items():
        own = baskets[first:] if key is None else replace(baskets[rows], keys=None)
        windows[key] = Window.of(own, panes, first)
    return windows
