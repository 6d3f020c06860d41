"""Partitions merged by time, so that the order does not depend on which was fetched first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from paystreak.model.baskets import NO_BASKETS, NO_NUMBERS, Baskets, joined
from paystreak.model.times import NO_TIME

_AT_ONCE = np.iinfo(np.int64).min


@dataclass
class Partition:
    """The baskets fetched from one partition, that wait for their turn."""

    fetched: int
    """The offset after the last message fetched."""
    idle: bool = False
    """Whether it had no more when it was last heard from."""
    baskets: Baskets = NO_BASKETS
    offsets: np.ndarray = field(default_factory=NO_NUMBERS.copy)
    times: np.ndarray = field(default_factory=NO_NUMBERS.copy)
    """In UTC: the baskets' own, or else the broker's."""
    faults: list[tuple[int, str]] = field(default_factory=list)
    """Bad messages by offset. They are told once passed, so that a restart counts none twice."""

    @property
    def position(self) -> int:
        """The offset to go on from."""
        return int(self.offsets[0]) if len(self.offsets) else self.fetched

    def add(self, baskets: Baskets, offsets: np.ndarray, times: np.ndarray) -> None:
        self.baskets = joined([self.baskets, baskets])
        self.offsets, self.times = np.append(self.offsets, offsets), np.append(self.times, times)

    def take(self, count: int) -> Baskets:
        """Hand over the first baskets."""
        taken, self.baskets = self.baskets[:count], self.baskets[count:]
        self.offsets, self.times = self.offsets[count:], self.times[count:]
        return taken

    def passed_faults(self) -> list[str]:
        passed = [fault for offset, fault in self.faults if offset < self.position]
        del self.faults[: len(passed)]
        return passed

    def merge_times(self, reach: int) -> np.ndarray:
        """Ascending times to merge by. One far ahead of its successor holds nothing up."""
        # A removal has no time, and goes with the basket before it.
        turns = self.times[
            np.maximum.accumulate(np.arange(len(self.times)) * (self.times != NO_TIME))
        ]
        turns[:-1][turns[:-1] > turns[1:] + reach] = _AT_ONCE
        if not self.idle:  # The last has no successor yet. The merge stops at it.
            turns[-1:] = _AT_ONCE
        return np.maximum.accumulate(turns)


def merge(partitions: Mapping[int, Partition], reach: int) -> tuple[Baskets, np.ndarray]:
    """The baskets that no partition can still come before, with their partitions."""
    numbers = sorted(partitions)
    parts = [partitions[number] for number in numbers]
    sizes = np.array([len(part.offsets) for part in parts])
    if len(parts) == 1:
        return parts[0].take(sizes[0]), np.full(sizes[0], numbers[0])
    busy = np.array([not part.idle for part in parts])
    if np.any(busy & (sizes == 0)):
        return NO_BASKETS, NO_NUMBERS
    order = np.argsort(np.concatenate([part.merge_times(reach) for part in parts]), kind="stable")
    stops = np.flatnonzero(np.isin(order, np.cumsum(sizes)[busy] - 1))
    order = order[: stops.min(initial=len(order))]
    owners = np.repeat(np.arange(len(parts)), sizes)[order]
    counts = np.bincount(owners, minlength=len(parts)).tolist()
    baskets = joined(map(Partition.take, parts, counts))
    return baskets[order.argsort().argsort()], np.array(numbers)[owners]
