"""A stream as it stands: the baskets that arrived, the time, and the window that they make."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from paystreak.baskets import MAX_BASKET, Baskets
from paystreak.errors import InputError, LimitError
from paystreak.money import Number, to_millionths
from paystreak.times import to_datetime
from paystreak.window import Panes
from paystreak.windows.log import Log
from paystreak.windows.period import STRAY
from paystreak.windows.steps import Cutter

Basket = Mapping[str, Number] | Iterable[tuple[str, Number]]

NO_TIMES = "a window or step by duration needs each basket's time: name its column with --time"


class Stream:
    """A basket whose time has passed still counts if that time is in a window by duration."""

    def __init__(self, cutter: Cutter, pinned: Callable[[], list[np.ndarray]]) -> None:
        self.cutter = cutter
        self.log = Log(pinned)
        self.origin: int | None = None
        """The time of the first basket."""
        self.latest: int | None = None
        """The latest time seen."""
        self.too_late = 0
        """How many baskets came after the window had moved past their time."""
        self._in_order = True

    @property
    def until(self) -> int:
        return 0 if self.latest is None else self.cutter.until(self.latest)

    def add(self, basket: Basket, time: int | None, details: dict[str, Any]) -> None:
        names, millionths = _lines_of(basket, self.log.end + 1)
        if time is None:
            if self.cutter.needs_times:
                raise InputError(f"basket {self.log.end + 1} has no time, and the window needs one")
            if self.latest is not None:
                details["times"] = self.latest
            self.log.add(names, millionths, details)
        elif self.cutter.is_timed and self.latest is not None and time - self.latest > STRAY:
            raise InputError(
                f"basket {self.log.end + 1} has the time {to_datetime(time)}, which is years"
                " ahead and would empty the window. If it is right, `advance` to it first."
            )
        elif self._is_too_late(time, time if self.latest is None else max(time, self.latest)):
            self.too_late += 1
        else:
            self.log.add(names, millionths, details | {"times": time})
            self._in_order &= self.latest is None or time >= self.latest
            self.advance(time)

    def admit(self, baskets: Baskets) -> tuple[Baskets, np.ndarray]:
        """Those of arriving baskets that are not too late, and the latest time after each."""
        if baskets.times is None:
            if self.cutter.needs_times and len(baskets):
                raise InputError(NO_TIMES)
            return baskets, np.zeros(len(baskets), np.int64)
        clock = np.maximum.accumulate(baskets.times)
        if self.latest is not None:
            np.maximum(clock, self.latest, out=clock)
        too_late = self._is_too_late(baskets.times, clock)
        if not np.any(too_late):
            return baskets, clock
        self.too_late += int(too_late.sum())
        return baskets[np.flatnonzero(~too_late)], clock[~too_late]

    def extend(self, baskets: Baskets, clock: np.ndarray) -> None:
        """Append baskets as `admit` returned them."""
        if len(baskets) == 0:
            return
        self.log.extend(baskets)
        if baskets.times is not None:
            self._in_order &= np.array_equal(baskets.times, clock)
            self.advance(int(clock[0]))
            self.advance(int(clock[-1]))

    def restore(self, window: Baskets, seen: int) -> None:
        """Start from the last window of a stream of which `seen` baskets have arrived."""
        self.log.offset = self.log.end = self.log.needed_from = seen - len(window)
        self.log.extend(window)

    def advance(self, time: int) -> None:
        if self.latest is None:
            self.origin = self.latest = time
        self.latest = max(self.latest, time)

    def first(self, end: Any, until: Any) -> Any:
        """The first basket of one window, or of several."""
        if not self.cutter.is_timed:
            return self.cutter.first(end, until, self.log.gains, 0)
        if not self._in_order:
            self.log.sort_by_time()
            self._in_order = True
        return self.cutter.first(end, until, self.log.times, self.log.offset)

    def panes(self, first: int, end: int, until: int) -> Panes | None:
        if not self.cutter.has_panes:
            return None
        return self.cutter.panes(first, end, until, self.log.times, self.log.offset)

    def now(self) -> tuple[int, int, Panes | None]:
        """The current window's place. Baskets before it are let go."""
        end, until = self.log.end, self.until
        first = self.log.needed_from = int(self.first(end, until))
        return first, end, self.panes(first, end, until)

    def _is_too_late(self, time: Any, latest: Any) -> Any:
        extent = self.cutter.extent
        if extent is None or not extent.timed:
            return False
        # Where steps are longer than the window, a basket may be on time and yet in no window.
        return (time < latest) & (time < self.cutter.until(latest) - extent.length)


def _lines_of(basket: Basket, number: int) -> tuple[list[str], list[int]]:
    """A basket's distinct items, and their values in millionths."""
    lines: dict[str, int] = {}
    item: Any = ...
    try:
        for item, value in basket.items() if isinstance(basket, Mapping) else basket:
            name = item if type(item) is str else _name_of(item)
            lines[name] = to_millionths(value) + lines.get(name, 0)
    except (ValueError, TypeError) as error:
        cause = "give it as {item: value}" if item is ... else f"item {item!r}: {error}"
        raise InputError(f"basket {number}, {cause}") from None
    if len(lines) > MAX_BASKET:
        raise LimitError(f"basket {number} has {len(lines):,} items; the limit is {MAX_BASKET:,}")
    return list(lines), list(lines.values())


def _name_of(item: Any) -> str:
    if not isinstance(item, str | int | np.integer):
        raise TypeError("an item is text or a whole number")
    return str(item)
