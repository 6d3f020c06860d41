"""Baskets: what every reader makes and every miner takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from paystreak.money import from_units
from paystreak.times import to_datetime

if TYPE_CHECKING:
    import polars as pl

MAX_BASKET = 20_000
"""The most distinct items that one basket may hold."""


@dataclass(frozen=True, eq=False, repr=False)
class Baskets:
    """Baskets in stream order, as flat arrays. Basket b owns lines starts[b]:starts[b + 1].

    The arrays are contiguous and never written to. A basket holds an item at most once.
    """

    starts: np.ndarray
    """int64, from 0, one more than there are baskets."""
    items: np.ndarray
    """int32 per line: an index into `names`."""
    values: np.ndarray
    """int64 per line, in units of 10 ** -scale. Negative for a loss."""
    scale: int
    names: Sequence[str]
    """The id of each item code, in no particular order. Some may occur in no basket."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What to call an item, by its id, where that is not the id itself."""
    times: np.ndarray | None = None
    """int64 per basket: microseconds since 1970 on the data's own clock."""
    ids: pl.Series | None = None
    """Text per basket: what the source calls it."""
    customers: pl.Series | None = None
    """Text per basket, null where the customer is unknown."""
    keys: pl.Series | None = None
    """Text per basket: the store, country or other group that is mined on its own."""
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, for the user to check."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __repr__(self) -> str:
        return f"<Baskets: {len(self):,} baskets, {len(self.items):,} lines>"

    def __iter__(self) -> Iterator[dict[str, Decimal]]:
        return map(self.basket, range(len(self)))

    def basket(self, index: int) -> dict[str, Decimal]:
        """One basket, as `Miner.add` takes it."""
        lines = slice(self.starts[index], self.starts[index + 1])
        pairs = zip(self.items[lines].tolist(), self.values[lines].tolist(), strict=True)
        return {self.names[item]: from_units(value, self.scale) for item, value in pairs}

    def name(self, index: int, before: int = 0) -> str:
        """What to call a basket in a message: its id, or else its number after `before` others."""
        known = None if self.ids is None else self.ids[index]
        return known or str(before + index + 1)

    def time(self, index: int) -> datetime | None:
        """When a basket was bought."""
        return None if self.times is None else to_datetime(int(self.times[index]))

    def __getitem__(self, which: slice | np.ndarray) -> Baskets:
        """A run of baskets, which shares our lines, or the baskets at some indexes."""
        lines: slice | np.ndarray
        if isinstance(which, slice):
            first, end, step = which.indices(len(self))
            if step != 1:
                return self[np.arange(first, end, step)]
            which = slice(first, max(first, end))
            lines = slice(self.starts[which.start], self.starts[which.stop])
            starts = self.starts[which.start : which.stop + 1] - lines.start
        else:
            sizes = self.starts[which + 1] - self.starts[which]
            starts = starts_of(sizes)
            lines = np.repeat(self.starts[which] - starts[:-1], sizes) + np.arange(starts[-1])
        columns = {
            name: column[which]
            for name in ("times", "ids", "customers", "keys")
            if (column := getattr(self, name)) is not None
        }
        return replace(
            self, starts=starts, items=self.items[lines], values=self.values[lines], **columns
        )

    def rows_by_key(self) -> dict[Any, np.ndarray]:
        """The indexes of each key's baskets, in the order of the keys. With no keys, of None's."""
        if self.keys is None:
            return {None: np.arange(len(self))}
        groups = self.keys.to_frame("key").with_row_index().group_by("key").agg("index").sort("key")
        rows = groups["index"].explode().drop_nulls().to_numpy().astype(np.int64)
        ends = groups["index"].list.len().cum_sum().to_numpy()
        return dict(zip(groups["key"], np.split(rows, ends), strict=False))

    def by_key(self) -> dict[str, Baskets]:
        """The baskets of each key, in the order of the keys."""
        assert self.keys is not None
        return {key: replace(self[rows], keys=None) for key, rows in self.rows_by_key().items()}


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts
