"""Partitions merged by time, so that the order does not depend on which was fetched first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from paystreak.baskets import Baskets
from paystreak.live.joining import NO_BASKETS, joined

_AT_ONCE = np.iinfo(np.int64).min


def _no_numbers() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass
class Partition:
    """The baskets fetched from one partition, that wait for their turn."""

    fetched: int
    """The offset after the last message fetched."""
    idle: bool = False
    """Whether it had no more when it was last heard from."""
    baskets: Baskets = NO_BASKETS
    offsets: np.ndarray = field(default_factory=_no_numbers)
    times: np.ndarray = field(default_factory=_no_numbers)
    """In UTC: the baskets' own, or else the broker's."""
    zones: np.ndarray = field(default_factory=_no_numbers)
    faults: list[tuple[int, str]] = field(default_factory=list)
    """Bad messages by offset. They are told once passed, so that a restart counts none twice."""

    @property
    def position(self) -> int:
        """The offset to go on from."""
        return int(self.offsets[0]) if len(self.offsets) else self.fetched

    def add(
        self, baskets: Baskets, offsets: np.ndarray, times: np.ndarray, zones: np.ndarray
    ) -> None:
        self.baskets = joined([self.baskets, baskets])
        self.offsets, self.times = np.append(self.offsets, offsets), np.append(self.times, times)
        self.zones = np.append(self.zones, zones)

    def take(self, count: int) -> tuple[Baskets, np.ndarray]:
        """The first baskets, and their zones."""
        taken = self.baskets[:count], self.zones[:count]
        self.baskets, self.zones = self.baskets[count:], self.zones[count:]
        self.offsets, self.times = self.offsets[count:], self.times[count:]
        return taken

    def passed_faults(self) -> list[str]:
        passed = [fault for offset, fault in self.faults if offset < self.position]
        del self.faults[: len(passed)]
        return passed

    def turns(self, reach: int) -> np.ndarray:
        """Ascending times to merge by. One far ahead of its successor holds nothing up."""
        turns = self.times.copy()
        turns[:-1][-np.diff(turns) > reach] = _AT_ONCE
        if not self.idle:  # The last has no successor yet. The merge stops at it.
            turns[-1:] = _AT_ONCE
        return np.maximum.accumulate(turns)


def merge(
    partitions: Mapping[int, Partition], reach: int
) -> tuple[Baskets, np.ndarray, np.ndarray]:
    """The baskets that no partition can still come before, with their partitions and zones."""
    numbers = sorted(partitions)
    parts = [partitions[number] for number in numbers]
    sizes = np.array([len(part.offsets) for part in parts])
    if len(parts) == 1:
        baskets, zones = parts[0].take(sizes[0])
        return baskets, np.full(sizes[0], numbers[0]), zones
    busy = np.array([not part.idle for part in parts])
    if np.any(busy & (sizes == 0)):
        return NO_BASKETS, _no_numbers(), _no_numbers()
    order = np.argsort(np.concatenate([part.turns(reach) for part in parts]), kind="stable")
    stops = np.flatnonzero(np.isin(order, np.cumsum(sizes)[busy] - 1))
    order = order[: stops.min(initial=len(order))]
    owners = np.repeat(np.arange(len(parts)), sizes)[order]
    counts = np.bincount(owners, minlength=len(parts)).tolist()
    taken = [part.take(count) for part, count in zip(parts, counts, strict=True)]
    baskets, zones = joined(own for own, _ in taken), np.concatenate([own for _, own in taken])
    ranks = order.argsort().argsort()
    return baskets[ranks], np.array(numbers)[owners], zones[ranks]
