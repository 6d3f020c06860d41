"""The recent past of a stream, in arrays that are appended to and never changed in place.

So a window is a cheap view that stays true. When the arrays are full, the baskets that are still
needed move to new ones, and the items of the others are forgotten.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from math import gcd
from typing import Any

import numpy as np

from paystreak.baskets import Baskets, starts_of
from paystreak.errors import LimitError
from paystreak.money import MAX_UNITS, PLACES, from_units
from paystreak.window import Lines, Panes, Window
from paystreak.windows.vocabulary import Vocabulary

_SPARE_BASKETS = 1024
_SPARE_LINES = 8192
_COLUMNS = {"times": np.int64, "ids": object, "customers": object}


class Log:
    """Holds baskets offset:end of the stream, counted from 0."""

    def __init__(self, pinned: Callable[[], list[np.ndarray]]) -> None:
        self.vocabulary = Vocabulary()
        self.offset = self.end = 0
        self.needed_from = 0
        """Baskets before this one may be dropped."""
        self.scale = 0
        self.lines = Lines(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        """With room to spare at their ends. They are replaced whenever baskets move."""
        self.edition = 0
        """Counts the times that baskets already held were given other values or places."""
        self.volume = 0.0
        """The sum of the sizes of the values held."""
        self.gains = np.zeros(1, np.int64)
        """Per basket held: the positive values before it. Good while `volume` fits 64 bits."""
        self._size = 0
        self._columns: dict[str, np.ndarray] = {}
        self._pinned = pinned

    @property
    def times(self) -> np.ndarray:
        return self._columns.get("times", np.zeros(0, np.int64))[: self.end - self.offset]

    def add(self, names: list[str], millionths: list[int], details: dict[str, object]) -> None:
        """Append one basket of distinct items. `details` may hold its value for each column."""
        unit = 10 ** (PLACES - self.scale)
        scale = self.scale
        while gcd(unit, *millionths) != unit:
            unit, scale = unit // 10, scale + 1
        values = [value // unit for value in millionths]
        volume = sum(map(abs, values))
        if volume >= MAX_UNITS:
            raise _too_large(scale)
        self._prepare(1, len(names), scale)
        codes, code = self.vocabulary.codes, self.vocabulary.code
        starts, items, stored = self.lines
        row, own = self.end - self.offset, slice(self._size, self._size + len(names))
        items[own] = [codes[name] if name in codes else code(name) for name in names]
        stored[own] = values
        starts[row + 1] = self._size = own.stop
        for column, value in details.items():
            self._column(column)[row] = value
        self.volume += volume
        if self.volume < MAX_UNITS:
            self.gains[row + 1] = self.gains[row] + (volume + sum(values)) // 2
        self.end += 1

    def extend(self, baskets: Baskets) -> None:
        scale = max(self.scale, baskets.scale)
        values = _scaled(baskets.values, baskets.scale, scale)
        self._prepare(len(baskets), len(values), scale)
        starts, items, stored = self.lines
        rows = slice(self.end - self.offset, self.end - self.offset + len(baskets))
        own = slice(self._size, self._size + len(values))
        items[own], stored[own] = self.vocabulary.recode(baskets), values
        starts[1:][rows] = baskets.starts[1:] + self._size
        for column in _COLUMNS:
            if (given := getattr(baskets, column)) is not None:
                self._column(column)[rows] = given if column == "times" else given.to_numpy()
        self._size, self.end = own.stop, self.end + len(baskets)
        self._sum_up(rows.start)

    def gross(self, first: Any, end: Any) -> Any:
        """The positive values of baskets first:end, for one window or several."""
        return self.gains[end - self.offset] - self.gains[first - self.offset]

    def sort_by_time(self) -> None:
        """Move late baskets to their place in time."""
        order = np.argsort(self.times, kind="stable")
        held = self._view(0, len(order))[order]
        self.lines = Lines(held.starts, held.items, held.values)
        self._columns = {name: column[order] for name, column in self._columns.items()}
        self.edition += 1
        self._sum_up(0)

    def window(self, first: int, end: int, panes: Panes | None = None) -> Window:
        lines, scale, columns = self.lines, self.scale, dict(self._columns)
        names, labels, codes = self.vocabulary.names, self.vocabulary.labels, self.vocabulary.codes
        rows = slice(first - self.offset, end - self.offset)

        def make_baskets() -> Baskets:
            own = {name: _series(name, column[rows]) for name, column in columns.items()}
            return replace(Baskets(*lines, scale, names, labels)[rows], **own)

        catalog = scale, names, labels, codes.get
        return Window(first, end, lines, self.offset, *catalog, make_baskets, panes)

    def frozen(self) -> Log:
        """A log to read the baskets held now from, whatever becomes of this one."""
        frozen = copy(self)
        frozen.vocabulary = copy(self.vocabulary)
        return frozen

    def _view(self, first_row: int, end_row: int) -> Baskets:
        return Baskets(*self.lines, self.scale, self.vocabulary.names)[first_row:end_row]

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = _blank(name, len(self.lines.starts) - 1)
        return self._columns[name]

    def _prepare(self, baskets: int, lines: int, scale: int) -> None:
        """Make room for what is coming, at its scale."""
        fits = self.end - self.offset + baskets < len(self.lines.starts)
        if fits and self._size + lines <= len(self.lines.items) and scale == self.scale:
            return
        rows = slice(self.needed_from - self.offset, self.end - self.offset)
        kept = self._view(rows.start, rows.stop)
        values = _scaled(kept.values, self.scale, scale)
        basket_room = 2 * len(kept) + baskets + _SPARE_BASKETS
        line_room = 2 * len(values) + lines + _SPARE_LINES
        self.lines = Lines(
            _copied(kept.starts, np.zeros(basket_room + 1, np.int64)),
            _copied(kept.items, np.empty(line_room, np.int32)),
            _copied(values, np.empty(line_room, np.int64)),
        )
        self._columns = {
            name: _copied(column[rows], _blank(name, basket_room))
            for name, column in self._columns.items()
        }
        self.vocabulary.keep_only(kept.items, *self._pinned())
        self.edition += scale != self.scale
        self.offset, self._size, self.scale = self.needed_from, len(values), scale
        self._sum_up(0)

    def _sum_up(self, row: int) -> None:
        """Bring `volume` and `gains` up to date from this row on."""
        if row == 0:
            self.gains = np.zeros(len(self.lines.starts), np.int64)
        new = self._view(row, self.end - self.offset)
        self.volume = (self.volume if row else 0) + float(np.abs(new.values).sum(dtype=float))
        gains = starts_of(np.maximum(new.values, 0))[new.starts]
        self.gains[row : row + len(gains)] = self.gains[row] + gains


def _blank(column: str, rows: int) -> np.ndarray:
    return np.full(rows, 0 if column == "times" else None, _COLUMNS[column])


def _copied(array: np.ndarray, room: np.ndarray) -> np.ndarray:
    room[: len(array)] = array
    return room


def _series(column: str, values: np.ndarray) -> Any:
    if column == "times":
        return values
    import polars as pl

    return pl.Series(column, values.tolist(), pl.String)


def _scaled(values: np.ndarray, scale: int, finer: int) -> np.ndarray:
    if finer == scale:
        return values
    if int(np.abs(values).max(initial=0)) * 10 ** (finer - scale) >= MAX_UNITS:
        raise _too_large(finer)
    return values * 10 ** (finer - scale)


def _too_large(scale: int) -> LimitError:
    return LimitError(
        f"a basket is worth more than {from_units(MAX_UNITS, scale):,.0f},"
        f" the most that 64-bit sums hold at {scale} decimal places"
    )
