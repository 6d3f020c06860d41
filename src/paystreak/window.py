"""A window: the baskets that count now, and with what weight. It is what an engine is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paystreak.baskets import Baskets
from paystreak.errors import LimitError
from paystreak.money import MAX_UNITS, from_units

MAX_LINES = 2**30
"""The most lines that one window may hold: positions are 32-bit integers."""


class Lines(NamedTuple):
    """Basket b owns lines starts[b]:starts[b + 1]. The first start need not be 0."""

    starts: np.ndarray  # int64
    items: np.ndarray  # int32
    values: np.ndarray  # int64


class Panes(NamedTuple):
    """A window cut in equal stretches, oldest first."""

    edges: np.ndarray
    """Pane p holds the window's baskets edges[p]:edges[p + 1]."""
    weights: np.ndarray | None
    """int64 per pane, in units of 10 ** -scale."""
    scale: int

    def of_baskets(self) -> np.ndarray:
        """The pane of each basket."""
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))


@dataclass(frozen=True, eq=False)
class Window:
    """Baskets first:end of a stream, counted from 0. It stays true as the stream goes on."""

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

    @staticmethod
    def of(baskets: Baskets, panes: Panes | None = None, first: int = 0) -> Window:
        """A window that holds all of these baskets, which come after `first` others."""

        def code_of(name: str) -> int | None:
            return baskets.names.index(name) if name in baskets.names else None

        stream = Lines(baskets.starts, baskets.items, baskets.values)
        catalog = baskets.scale, baskets.names, baskets.labels
        end = first + len(baskets)
        return Window(first, end, stream, first, *catalog, code_of, lambda: baskets, panes)

    def __len__(self) -> int:
        return self.end - self.first

    @cached_property
    def baskets(self) -> Baskets:
        """The window's baskets with their times, ids and labels. Their values are not weighted."""
        return self.make_baskets()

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
