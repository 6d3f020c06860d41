"""`Miner`: baskets go in one by one or many at once, and the answer is exact at any moment."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from paystreak.answers.itemsets import Itemset, Itemsets
from paystreak.answers.reports import Changes
from paystreak.baskets import Baskets
from paystreak.errors import InputError, OptionError
from paystreak.options import keywords_of, sort_options
from paystreak.query import Method, Query
from paystreak.times import Time
from paystreak.tracking.tracker import Tracker
from paystreak.windows.schedule import Schedule
from paystreak.windows.steps import Cutter
from paystreak.windows.stream import Basket
from paystreak.windows.zones import Zone

CHUNK = 1 << 15
"""Baskets taken in at once, so that memory follows the window and not the input."""


@dataclass(frozen=True)
class Snapshot:
    """All that a miner knows, and none of how its engine holds it."""

    baskets: Baskets
    """Those of the window."""
    seen: int
    """How many baskets have arrived in all."""
    origin: int | None
    latest: int | None
    too_late: int
    shown: Iterable[Itemset]
    """The answer when changes were last asked for."""
    zone: Zone = field(default_factory=Zone)


class Miner:
    """Takes the options of the question (`min_utility`, `top`, ...) and of the window.

    >>> miner = Miner(window=2, min_utility=4)
    >>> miner.add({"bread": 2.50, "milk": 1.20})
    >>> miner.add({"bread": 2.50, "free mug": -0.80})
    >>> list(miner.itemsets())
    [Itemset(items=('bread',), utility=Decimal('5.0'), count=2)]
    """

    def __init__(self, **options: Any) -> None:
        self.query, self.method, self.schedule = sort_options(options, Query, Method, Schedule)
        if self.method.cluster is not None:
            raise OptionError("a Miner runs in this process: cluster is for mine and watch")
        cutter = Cutter(self.schedule, in_panes=self.query.max_presence is not None)
        self.tracker = Tracker(self.query, self.method, cutter)
        self.stream = self.tracker.stream
        self.zone = Zone()

    def __len__(self) -> int:
        """The number of baskets in the window."""
        first, end, _ = self.stream.now()
        return end - first

    def __repr__(self) -> str:
        return f"<Miner {self.query} --window {self.schedule.window}: {len(self):,} baskets>"

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that ask the same question of the same window."""
        return keywords_of(self.query, self.schedule)

    @property
    def too_late(self) -> int:
        """How many baskets were left out because the window had moved past their time."""
        return self.stream.too_late

    def add(
        self,
        basket: Basket,
        time: Time | None = None,
        *,
        id: str | None = None,
        customer: str | None = None,
    ) -> None:
        """Add one basket: a mapping from item to value, or (item, value) lines."""
        details: dict[str, Any] = {}
        if id is not None:
            details["ids"] = str(id)
        if customer is not None:
            details["customers"] = str(customer)
        self.stream.add(basket, None if time is None else self._micros(time), details)
        self.tracker.catch_up()

    def extend(self, baskets: Any, **options: Any) -> None:
        """Add many baskets: anything that `read` takes, with its options."""
        if options or not isinstance(baskets, Baskets):
            from paystreak.orders.reading import read

            baskets = read(baskets, **options)
        if baskets.keys is not None:
            raise OptionError("a Miner holds one window: by is for mine and watch")
        for start in range(0, len(baskets), CHUNK):
            self.stream.extend(*self.stream.admit(baskets[start : start + CHUNK]))
            self.tracker.catch_up()

    def advance(self, time: Time) -> None:
        """Let time pass with no sale, so that old baskets leave a window by duration."""
        self.stream.advance(self._micros(time))
        self.tracker.catch_up()

    def itemsets(self) -> Itemsets:
        """The answer for the window as it is now."""
        return self.tracker.itemsets(*self.stream.now())

    def changes(self) -> Changes:
        """The sets that `entered` and `left` the answer since the last call."""
        return self.tracker.changes(*self.stream.now())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the window's baskets and the question to a file, whole or not at all."""
        from paystreak.live.states import save_miner

        save_miner(self, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str], *, key: str | None = None, **method: Any) -> Self:
        """The miner that was saved, or that of a watch's checkpoint (with `by`, of one `key`).

        The options of `Method`, such as `threads`, are not saved, and may be given here.
        """
        from paystreak.live.states import load_snapshot

        snapshot, options = load_snapshot(Path(path), key, method)
        return cls.restore(snapshot, **options)

    def snapshot(self) -> Snapshot:
        stream = self.stream
        window = stream.log.window(*stream.now())
        clock = stream.origin, stream.latest, stream.too_late
        return Snapshot(window.baskets, window.end, *clock, self.tracker.shown, replace(self.zone))

    @classmethod
    def restore(cls, snapshot: Snapshot, **options: Any) -> Self:
        """The miner that a snapshot was taken of, given its options."""
        miner = cls(**options)
        miner.stream.restore(snapshot.baskets, snapshot.seen)
        miner.stream.origin, miner.stream.latest = snapshot.origin, snapshot.latest
        miner.stream.too_late, miner.zone = snapshot.too_late, replace(snapshot.zone)
        miner.tracker.restore(snapshot.shown)
        # A set that is about to leave may be in no basket, and still needs its labels.
        miner.stream.log.vocabulary.labels |= snapshot.baskets.labels
        miner.tracker.catch_up()
        return miner

    def _micros(self, time: Time) -> int:
        try:
            return self.zone.micros(time)
        except ValueError as error:
            raise InputError(str(error)) from None
