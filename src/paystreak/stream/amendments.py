"""New versions of baskets that a log already holds, in the order in which they came.

The log's own arrays never change, so a window as of any *version* is those arrays with the first so
many amendments laid over them. Upkeep applies them one by one instead, and never waits for a copy.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from paystreak.model.baskets import Baskets, starts_of
from paystreak.model.window import Lines

_PLACE, _GAIN, _REMOVED = range(3)


class Amendments:
    """Those since the log last moved. They are only appended to, as the log is."""

    def __init__(self) -> None:
        self.lines = Lines(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        """With room to spare. They are replaced when they grow."""
        self._numbers = np.zeros((3, 0), np.int64)
        self.details: list[dict[str, Any]] = []
        """Per amendment: the basket's customer and kind, by the names of their columns."""
        self.latest: dict[int, int] = {}
        """By a basket's place in the stream, its last amendment."""
        self.has_removals = False

    @property
    def places(self) -> np.ndarray:
        """Per amendment, the basket that it replaces."""
        return self._numbers[_PLACE]

    def append(
        self,
        place: int,
        items: list[int],
        values: list[int],
        details: dict[str, Any],
        gain: int,
        removed: int,
    ) -> None:
        """It adds `gain` to the positive values, and `removed` to the removed baskets."""
        index = len(self.details)
        start = self.lines.starts.item(index)
        end = start + len(items)
        if index == len(self.places) or end > len(self.lines.items):
            sizes = 2 * index + 65, 2 * end + 512, 2 * end + 512
            self.lines = Lines(
                *(np.resize(own, size) for own, size in zip(self.lines, sizes, strict=True))
            )
            self._numbers = np.pad(self._numbers[:, :index], ((0, 0), (0, index + 64)))
        starts, own_items, own_values = self.lines
        starts[index + 1], own_items[start:end], own_values[start:end] = end, items, values
        self._numbers[:, index] = place, gain, removed
        self.latest[place] = index
        self.has_removals |= removed != 0
        self.details.append(details)

    def gains(self, firsts: Any, counts: Any) -> Any:
        """What the first `counts` amendments add to the gross of the windows from `firsts`."""
        return self._sums(self._numbers[_GAIN], firsts, counts)

    def removals(self, firsts: Any, counts: Any) -> Any:
        """How many more baskets are removed from those windows."""
        return self._sums(self._numbers[_REMOVED], firsts, counts) if self.has_removals else 0

    def _sums(self, changes: np.ndarray, firsts: Any, counts: Any) -> Any:
        """Of one window, or of several, whose starts and counts must both ascend."""
        if np.ndim(firsts) == 0:
            return int(changes[:counts] @ (self.places[:counts] >= firsts))
        indexes = np.arange(counts.max(initial=0))
        since = counts.searchsorted(indexes, "right")
        until = np.maximum(firsts.searchsorted(self.places[indexes], "right"), since)
        steps = np.zeros(len(firsts) + 1, np.int64)
        np.add.at(steps, since, changes[indexes])
        np.subtract.at(steps, until, changes[indexes])
        return steps.cumsum()[:-1]

    def laid_over(
        self, lines: Lines, columns: dict[str, np.ndarray], first: int, count: int
    ) -> tuple[Lines, dict[str, np.ndarray]]:
        """Copies of the baskets from `first` on, with the first `count` amendments applied."""
        size = len(lines.starts) - 1
        rows, places = np.arange(size), self.places[:count] - first
        chosen = np.flatnonzero((places >= 0) & (places < size))
        np.maximum.at(rows, places[chosen], size + chosen)
        end = self.lines.starts[count]
        both = Baskets(
            starts_of(np.append(np.diff(lines.starts), np.diff(self.lines.starts[: count + 1]))),
            np.append(lines.items, self.lines.items[:end]),
            np.append(lines.values, self.lines.values[:end]),
            0,
            (),
        )[rows]
        columns, changed = dict(columns), np.flatnonzero(rows >= size)
        details = [self.details[index] for index in (rows[changed] - size).tolist()]
        for name in details[0] if details else ():
            cells = [own[name] for own in details]
            if name in columns or any(cells):
                columns[name] = (
                    columns[name].copy() if name in columns else np.full(size, None, object)
                )
                columns[name][changed] = cells
        return Lines(both.starts, both.items, both.values), columns
