"""What a live source hands over."""

from __future__ import annotations

from collections.abc import Generator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.live.checkpoint import State
from paystreak.windows.period import Period

PATIENCE = 0.1
"""The longest that a source waits, in seconds, before it lets signals and the status through."""


class Arrivals(NamedTuple):
    """Baskets in order of arrival. There are none if the source has only waited."""

    baskets: Baskets
    lanes: np.ndarray
    """Per basket: its partition."""
    zones: np.ndarray
    """Per basket: its time's offset from UTC."""
    skipped: list[str]
    """The place and fault of each bad message that was set aside."""
    position: State
    """Where to go on after these."""

    def within(self, period: Period) -> tuple[Baskets, np.ndarray]:
        """The baskets of a period, and their lanes."""
        start, end = period.bounds
        if (start is None and end is None) or (times := self.baskets.times) is None:
            return self.baskets, self.lanes
        kept = np.flatnonzero((start is None or times >= start) & (end is None or times < end))
        return self.baskets[kept], self.lanes[kept]


@runtime_checkable
class Source(Protocol):
    name: str
    """What it is called in messages and checkpoints. It holds no secret."""

    def arrivals(self, position: State | None) -> Generator[Arrivals]:
        """At a bad message that may not be skipped, raises after the baskets before it."""

    def lag(self) -> int | None:
        """How many messages are known to be waiting."""


def refusal(fault: str) -> InputError:
    return InputError(f"{fault}. To set such messages aside and go on, give --skip-invalid.")
