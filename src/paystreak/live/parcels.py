"""Answers on their way from a worker. They travel without their windows' baskets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from paystreak.answers.itemsets import Itemsets
from paystreak.answers.reports import Run, Segments
from paystreak.baskets import Baskets
from paystreak.live.joining import recoded
from paystreak.window import Panes, Window

Loader = Callable[[int, int], Baskets]
"""Baskets first:end of a stream. It is called only if a window is asked for, as by measures."""


class Parcel(NamedTuple):
    itemsets: Itemsets
    first: int
    end: int
    panes: Panes | None

    @staticmethod
    def of(itemsets: Itemsets) -> Parcel:
        window = itemsets.window
        assert window is not None
        return Parcel(itemsets.with_window(None), window.first, window.end, window.panes)

    def opened(self, load: Loader) -> Itemsets:
        @cache
        def window() -> Window:
            catalog = self.itemsets.catalog
            baskets = recoded(load(self.first, self.end), catalog.names)
            scale = catalog.scale - (self.panes.scale if self.panes else 0)
            finer = scale - baskets.scale
            values = baskets.values * 10**finer if finer >= 0 else baskets.values // 10**-finer
            return Window.of(replace(baskets, values=values, scale=scale), self.panes, self.first)

        return self.itemsets.with_window(window)


class Recording:
    """A `Run` that can be sent. Whoever receives it sets `load`."""

    load: Loader

    def __init__(self, run: Run, *, whole: bool) -> None:
        self._length = len(run)
        self._parcels = [Parcel.of(run.itemsets(index)) for index in range(len(run)) if whole]
        self.entered, self.left = (
            Segments(side.itemsets.with_window(None), side.starts)
            for side in (run.entered, run.left)
        )

    def __len__(self) -> int:
        return self._length

    def itemsets(self, report: int) -> Itemsets:
        return self._parcels[report].opened(self.load)
