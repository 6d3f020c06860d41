"""The recent past of a stream, in arrays that are appended to and never changed in place.

So a window is a cheap view that stays true. A new version of a basket is kept beside the arrays,
among the `Amendments`. When the arrays are full, the baskets that are still needed move to new ones
in their latest versions, and the codes of the items that have vanished are used again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from math import gcd
from typing import Any

import numpy as np

from paystreak.model.baskets import NO_NUMBERS, Baskets, rescaled, starts_of, too_large
from paystreak.model.money import MAX_UNITS, PLACES
from paystreak.model.repeats import REMOVED, Order
from paystreak.model.series import text_column
from paystreak.model.window import Lines, Panes, Window
from paystreak.stream.amendments import Amendments
from paystreak.stream.vocabulary import Vocabulary

_SPARE_BASKETS = 1024
_SPARE_LINES = 8192
_COLUMNS = {"times": np.int64, "ids": object, "customers": object, "kinds": object}


class Log:
    """The baskets offset:end of a stream, counted from 0."""

    def __init__(self) -> None:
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
        self.amendments = Amendments()
        self.version = self.moved_at = 0
        """How many amendments there have been in all, and how many when the baskets last moved."""
        self._holes = NO_NUMBERS
        """The places of the baskets that had been removed by then."""
        self._size = 0
        self._columns: dict[str, np.ndarray] = {}
        self.before_move: Callable[[Lines, int], list[np.ndarray]] = lambda lines, scale: []
        """Told of the next arrays and their scale. It gives codes to keep though in no basket."""

    @property
    def times(self) -> np.ndarray:
        return self._columns.get("times", np.zeros(0, np.int64))[: self.end - self.offset]

    @property
    def has_kinds(self) -> bool:
        """Whether any basket may be more than a plain order."""
        return "kinds" in self._columns or self.version != self.moved_at

    def add(self, lines: dict[str, int], details: dict[str, object]) -> None:
        """Append one basket as `lines_of` gives it. `details` has its time, id or customer."""
        names, (values, scale, volume) = lines.keys(), self._in_units(lines)
        self.prepare(1, len(names), scale)
        codes = list(map(self.vocabulary.codes.get, names))
        starts, items, stored = self.lines
        row, own = self.end - self.offset, slice(self._size, self._size + len(names))
        items[own] = list(map(self.vocabulary.code, names)) if None in codes else codes
        stored[own] = values
        starts[row + 1] = self._size = own.stop
        for column, value in details.items():
            self._column(column)[row] = value
        self.volume += volume
        if self.volume < MAX_UNITS:
            self.gains[row + 1] = self.gains.item(row) + (volume + sum(values)) // 2
        self.end += 1

    def _in_units(self, lines: dict[str, int]) -> tuple[list[int], int, int]:
        """A basket's values at our scale or a finer one, that scale, and their volume."""
        millionths, unit, scale = lines.values(), 10 ** (PLACES - self.scale), self.scale
        while gcd(unit, *millionths) != unit:
            unit, scale = unit // 10, scale + 1
        values = [value // unit for value in millionths]
        if (volume := sum(map(abs, values))) >= MAX_UNITS:
            raise too_large(scale)
        return values, scale, volume

    def order(self, place: int) -> Order:
        """The latest version of a basket."""
        row, lines, columns = place - self.offset, self.lines, self._columns
        time = columns["times"].item(row) if "times" in columns else None
        details = {
            name: columns[name][row] if name in columns else None for name in ("customers", "kinds")
        }
        if (index := self.amendments.latest.get(place)) is not None:
            row, lines, details = index, self.amendments.lines, self.amendments.details[index]
        own = slice(*lines.starts[row : row + 2].tolist())
        names, unit = self.vocabulary.names, 10 ** (PLACES - self.scale)
        pairs = zip(lines.items[own].tolist(), lines.values[own].tolist(), strict=True)
        return Order({names[item]: value * unit for item, value in pairs}, time, *details.values())

    def amend(self, place: int, old: Order, new: Order) -> None:
        """Put a new version in a basket's place. Baskets move only if it needs a finer scale."""
        values, scale, volume = self._in_units(new.lines)
        if scale != self.scale:
            self.prepare(0, 0, scale)
        lost = sum(value for value in old.lines.values() if value > 0) // 10 ** (PLACES - scale)
        gain = (volume + sum(values)) // 2 - lost
        removed = (new.kind == REMOVED) - (old.kind == REMOVED)
        details = {"customers": new.customer, "kinds": new.kind}
        self.amendments.append(
            place, list(map(self.vocabulary.code, new.lines)), values, details, gain, removed
        )
        self.volume += volume
        self.version += 1

    def extend(self, baskets: Baskets) -> None:
        """Append many baskets."""
        scale = max(self.scale, baskets.scale)
        values = rescaled(baskets.values, baskets.scale, scale)
        self.prepare(len(baskets), len(values), scale)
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
        if baskets.kinds is not None:  # A checkpoint keeps the places of removed baskets.
            self._holes = np.append(
                self._holes, self.end - len(baskets) + np.flatnonzero(baskets.removals())
            )

    def gross(self, first: Any, end: Any, version: Any) -> Any:
        """The positive values of baskets first:end, for one window or several."""
        gross = self.gains[end - self.offset] - self.gains[first - self.offset]
        if self.version == self.moved_at:
            return gross
        return gross + self.amendments.gains(first, version - self.moved_at)

    def count(self, first: Any, end: Any, version: Any) -> Any:
        """How many of the baskets first:end have not been removed, for one window or several."""
        if not (len(self._holes) or self.amendments.has_removals):
            return end - first
        holes = self._holes.searchsorted(end) - self._holes.searchsorted(first)
        return end - first - holes - self.amendments.removals(first, version - self.moved_at)

    def sort_by_time(self) -> int:
        """Move late baskets to their place in time. Returns the first place that changed."""
        if self.version != self.moved_at:
            self._move(0, 0, self.scale)
        order = np.argsort(self.times, kind="stable")
        held = self._view(0, len(order))[order]
        self.lines = Lines(held.starts, held.items, held.values)
        self._columns = {name: column[order] for name, column in self._columns.items()}
        self.edition += 1
        self._find_holes()
        self._sum_up(0)
        return self.offset + int(np.argmax(order != np.arange(len(order))))

    def cells(self, name: str, first: int, end: int) -> list[Any] | None:
        """A column's cells for the baskets first:end, if they have that column."""
        column = self._columns.get(name)
        return None if column is None else column[first - self.offset : end - self.offset].tolist()

    def is_as_stored(self, first: int, version: int) -> bool:
        """Whether the arrays show the baskets from `first` on just as they are in a version."""
        return version == self.moved_at and not (len(self._holes) and self._holes[-1] >= first)

    def stored(self, first: int, end: int, panes: Panes | None = None) -> Window:
        """The baskets first:end as the arrays hold them, without a copy."""
        lines, columns, catalog = self.lines, self._columns, self._catalog()
        rows = slice(first - self.offset, end - self.offset)

        def make_baskets() -> Baskets:
            own = _as_fields({name: column[rows] for name, column in columns.items()})
            return replace(Baskets(*lines, *catalog)[rows], **own)

        return self._window(first, end, lines, self.offset, make_baskets, panes)

    def _catalog(self) -> tuple[Any, ...]:
        """The fields of `Baskets` that follow its lines."""
        known = self.vocabulary
        return self.scale, known.names, known.labels, known.traits, known.taxonomy

    def _window(
        self,
        first: int,
        end: int,
        lines: Lines,
        offset: int,
        make_baskets: Callable[[], Baskets],
        panes: Panes | None,
    ) -> Window:
        known = self.vocabulary
        named = known.names, known.labels, known.codes.get
        traits = known.traits, known.taxonomy, known.code
        return Window(first, end, lines, offset, self.scale, *named, make_baskets, panes, *traits)

    def window(self, first: int, end: int, panes: Panes | None, version: int) -> Window:
        """The baskets first:end as they are in a version, without those that were removed."""
        if self.is_as_stored(first, version):
            return self.stored(first, end, panes)
        lines, columns = self._amended(first, end, version)
        catalog = self._catalog()
        if "kinds" in columns and (is_gone := columns["kinds"] == REMOVED).any():
            lines = lines._replace(starts=lines.starts[np.append(~is_gone, True)])
            columns = {name: column[~is_gone] for name, column in columns.items()}
            panes = panes and panes._replace(edges=starts_of(~is_gone)[panes.edges])

        def make_baskets() -> Baskets:
            return Baskets(*lines, *catalog, **_as_fields(columns))

        return self._window(first, first + len(lines.starts) - 1, lines, first, make_baskets, panes)

    def window_when_read(
        self, first: int, end: int, panes: Panes | None, version: int
    ) -> Window | Callable[[], Window]:
        """The same, for an answer that may never look at it. A copy is put off until it does."""
        if self.is_as_stored(first, version):
            return self.stored(first, end, panes)
        return cache(partial(self.frozen().window, first, end, panes, version))

    def baskets(self, first: int) -> Baskets:
        """The latest versions from a place on, with an empty basket where one was removed."""
        lines, columns = self._amended(first, self.end, self.version)
        return Baskets(*lines, *self._catalog(), **_as_fields(columns))

    def _amended(self, first: int, end: int, version: int) -> tuple[Lines, dict[str, np.ndarray]]:
        rows = slice(first - self.offset, end - self.offset)
        own = self._view(rows.start, rows.stop)
        lines = Lines(own.starts, own.items, own.values)
        columns = {name: column[rows] for name, column in self._columns.items()}
        if version == self.moved_at:
            return lines, columns
        return self.amendments.laid_over(lines, columns, first, version - self.moved_at)

    def frozen(self) -> Log:
        """A log to read the baskets held now from, whatever becomes of this one."""
        frozen, vocabulary = Log.__new__(Log), Vocabulary.__new__(Vocabulary)
        vocabulary.__dict__ = self.vocabulary.__dict__.copy()  # `copy` takes ten times as long.
        frozen.__dict__ = self.__dict__ | {"vocabulary": vocabulary}
        return frozen

    def _view(self, first_row: int, end_row: int) -> Baskets:
        return Baskets(*self.lines, self.scale, self.vocabulary.names)[first_row:end_row]

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns = {**self._columns, name: _blank(name, len(self.lines.starts) - 1)}
        return self._columns[name]

    def prepare(self, baskets: int, lines: int, scale: int) -> None:
        """Make room for what is coming, at its scale."""
        fits = self.end - self.offset + baskets < len(self.lines.starts)
        fits &= self._size + lines <= len(self.lines.items)
        if not fits or scale != self.scale or self.version - self.moved_at > len(self.gains):
            self._move(baskets, lines, scale)

    def _move(self, baskets: int, lines: int, scale: int) -> None:
        kept, columns = self._amended(self.needed_from, self.end, self.version)
        values = rescaled(kept.values, self.scale, scale)
        basket_room = 2 * (self.end - self.needed_from) + baskets + _SPARE_BASKETS
        line_room = 2 * len(values) + lines + _SPARE_LINES
        moved = Lines(
            _copied(kept.starts, np.zeros(basket_room + 1, np.int64)),
            _copied(kept.items, np.empty(line_room, np.int32)),
            _copied(values, np.empty(line_room, np.int64)),
        )
        in_use = self.before_move(moved, scale)
        self.lines = moved
        self._columns = {
            name: _copied(own, _blank(name, basket_room)) for name, own in columns.items()
        }
        self.vocabulary.keep_only(kept.items, *in_use)
        self.edition += scale != self.scale or self.version != self.moved_at
        self.offset, self._size, self.scale = self.needed_from, len(values), scale
        self.amendments, self.moved_at = Amendments(), self.version
        self._find_holes()
        self._sum_up(0)

    def _find_holes(self) -> None:
        if "kinds" in self._columns:
            self._holes = self.offset + np.flatnonzero(self._columns["kinds"] == REMOVED)

    def _sum_up(self, row: int) -> None:
        """Bring `volume` and `gains` up to date from this row on."""
        if row == 0:
            self.gains = np.zeros(len(self.lines.starts), np.int64)
        new = self._view(row, self.end - self.offset)
        self.volume = (self.volume if row else 0) + float(np.abs(new.values).sum(dtype=float))
        gains = starts_of(np.maximum(new.values, 0))[new.starts]
        self.gains[row : row + len(gains)] = self.gains[row] + gains


def _as_fields(columns: dict[str, np.ndarray]) -> dict[str, Any]:
    """Our columns as those of `Baskets`."""
    return {
        name: own if name == "times" else text_column(own.tolist()) for name, own in columns.items()
    }


def _blank(column: str, rows: int) -> np.ndarray:
    return np.full(rows, 0 if column == "times" else None, _COLUMNS[column])


def _copied(array: np.ndarray, room: np.ndarray) -> np.ndarray:
    room[: len(array)] = array
    return room
