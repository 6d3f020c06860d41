"""Reports: a window's answer, and what entered and left since the report before."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from paystreak.answers.itemsets import Itemsets
from paystreak.times import to_datetime


class Changes(NamedTuple):
    entered: Itemsets
    left: Itemsets
    """With the utilities and counts that they last had in the answer."""


class Segments:
    """The sets of several reports in one tree, each report's in no particular order.

    Report r has the rows starts[r]:starts[r + 1].
    """

    def __init__(self, itemsets: Itemsets, starts: list[int]) -> None:
        self.itemsets, self.starts = itemsets, starts

    @cached_property
    def _none(self) -> Itemsets:
        """What most reports of a basket each have."""
        return self.itemsets.having(self.itemsets.sets[:0])

    def of(self, report: int) -> Itemsets:
        first, end = self.starts[report], self.starts[report + 1]
        return self.itemsets.having(self.itemsets.sets[first:end]) if end > first else self._none


class Run(Protocol):
    """The answers at one or more consecutive steps."""

    def __len__(self) -> int: ...

    def itemsets(self, report: int) -> Itemsets: ...

    @property
    def entered(self) -> Segments: ...

    @property
    def left(self) -> Segments: ...


class Reports(NamedTuple):
    """Consecutive reports, by column, so that a writer can take thousands at once."""

    run: Run
    starts: np.ndarray
    ends: np.ndarray
    timed: bool
    """Whether `starts` and `ends` are microseconds rather than basket numbers."""
    baskets: np.ndarray
    full: np.ndarray
    key: str | None = None

    def changed(self) -> np.ndarray:
        """The indexes of the reports in which something entered or left."""
        return np.flatnonzero(np.diff(self.run.entered.starts) + np.diff(self.run.left.starts))

    def each(self, *, changes: bool = False) -> Iterator[Report]:
        """Every report, or only those with changes."""
        indexes = self.changed().tolist() if changes else range(len(self.run))
        return map(Report, repeat(self), indexes)


class Report:
    """One window. Its parts are made when they are read, so those not read cost nothing."""

    __slots__ = ("_index", "_reports")

    def __init__(self, reports: Reports, index: int) -> None:
        self._reports, self._index = reports, index

    @property
    def start(self) -> int | datetime:
        """The number of the window's first basket, from 1, or the time at which it starts."""
        return self._edge(self._reports.starts)

    @property
    def end(self) -> int | datetime:
        """The number of its last basket, or the time before which it ends."""
        return self._edge(self._reports.ends)

    @property
    def baskets(self) -> int:
        return int(self._reports.baskets[self._index])

    @property
    def full(self) -> bool:
        """False while the window is still filling."""
        return bool(self._reports.full[self._index])

    @property
    def key(self) -> str | None:
        return self._reports.key

    @property
    def itemsets(self) -> Itemsets:
        return self._reports.run.itemsets(self._index)

    @property
    def entered(self) -> Itemsets:
        return self._reports.run.entered.of(self._index)

    @property
    def left(self) -> Itemsets:
        """With the utilities and counts that they had in the report before."""
        return self._reports.run.left.of(self._index)

    def __repr__(self) -> str:
        return f"<Report {self.start} to {self.end}: {self.baskets:,} baskets>"

    def _edge(self, edges: np.ndarray) -> int | datetime:
        edge = int(edges[self._index])
        return to_datetime(edge) if self._reports.timed else edge
