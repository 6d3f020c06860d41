"""One set, basket by basket."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paystreak.baskets import starts_of
from paystreak.window import Lines, Window


class Trace(NamedTuple):
    baskets: np.ndarray
    """The indexes of the baskets that hold the set, ascending."""
    values: np.ndarray
    """A row per basket and a column per item."""

    def totals(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The set's utility and count in each stretch of baskets edges[i]:edges[i + 1]."""
        cuts = self.baskets.searchsorted(edges)
        # Differences of a running sum are right even where the sum itself wraps.
        return np.diff(starts_of(self.values.sum(axis=1))[cuts]), np.diff(cuts)

    def utility_in(self, window: Window) -> int:
        """The set's weighted utility in a window of the baskets that were traced."""
        panes = window.panes
        if panes is None or panes.weights is None:
            return int(self.totals(np.array([window.first, window.end]))[0][0])
        return int(self.totals(panes.edges + window.first)[0] @ panes.weights)


def trace(lines: Lines, codes: Sequence[int]) -> Trace:
    """The lines behind a set of different items, whose order is that of the columns."""
    found = np.flatnonzero(np.isin(lines.items, codes))
    baskets = lines.starts.searchsorted(found, "right") - 1
    complete = np.bincount(baskets)[baskets] == len(codes)
    rows = found[complete].reshape(-1, len(codes))
    by_code = np.take_along_axis(rows, lines.items[rows].argsort(axis=1), axis=1)
    columns = np.argsort(np.argsort(codes))
    return Trace(baskets[complete][:: len(codes)], lines.values[by_code[:, columns]])
