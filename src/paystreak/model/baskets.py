"""Baskets: what every reader makes and every miner takes, and the ways to join and recode them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import chain
from math import gcd
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from paystreak.model.account import Account
from paystreak.model.errors import LimitError, quoted
from paystreak.model.ids import id_of
from paystreak.model.money import MAX_UNITS, PLACES, Number, from_units, to_millionths
from paystreak.model.repeats import LINE, REMOVED, Order
from paystreak.model.series import cells_at, refuse_if_forked, text_column
from paystreak.model.taxonomy import NO_TAXONOMY, Taxonomy
from paystreak.model.times import NO_OFFSET, NO_TIME, to_datetime

if TYPE_CHECKING:
    import polars as pl

MAX_BASKET = 20_000
"""The most distinct items that one basket may hold."""

NO_CUSTOMER = -1
BARRED = "\0"
"""The trait of an item that may be in no set."""
TEXT_COLUMNS = "ids", "customers", "keys", "kinds"

Basket = Mapping[Any, Number] | Iterable[tuple[Any, Number]] | Iterable[str | int]
"""One basket as Python gives it: {item: value}, (item, value) lines, or items worth 1 each."""


class Undone(NamedTuple):
    """Orders and lines that an input holds but that are in none of its baskets as they stood."""

    orders: pl.DataFrame
    """The `id`, and any `key`, of each order that was cancelled or left empty."""
    moves: pl.DataFrame | None
    """Per matched return: any `key`, its `credit` note and `sale`, `item` and `millionths`."""


@dataclass(frozen=True, eq=False, repr=False)
class Baskets:
    """Baskets in stream order, as flat arrays. Basket b owns the lines starts[b]:starts[b + 1].

    This is the transaction database of the literature. The arrays are contiguous and never written
    to, and a basket holds an item at most once.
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
    traits: Mapping[str, str] = field(default_factory=dict)
    """By id: BARRED for an item that may be in no set, or else its value for `across`, if any."""
    taxonomy: Taxonomy = NO_TAXONOMY
    """The categories that may be in sets too. They have names, but no lines of their own."""
    times: np.ndarray | None = None
    """int64 per basket: microseconds since 1970 on the data's own clock."""
    instants: np.ndarray | None = None
    """The same moments in UTC, if any time had an offset, so that another clock can read them."""
    offsets: np.ndarray | None = None
    """Those offsets. Where one is NO_OFFSET, the instant is the time as it was written."""
    ids: pl.Series | None = None
    """Text per basket: what the source calls it."""
    customers: pl.Series | None = None
    """Text per basket, null where the customer is unknown."""
    keys: pl.Series | None = None
    """Text per basket: the store, country or other group that is mined on its own."""
    kinds: pl.Series | None = None
    """Text per basket, for one that is more than a plain order. `repeats.py` has the kinds."""
    file_order: np.ndarray | None = None
    """int64 per basket: its place in the input, if that was not in order of time."""
    returned: np.ndarray | None = None
    """bool per line: whether it is below 0 because goods came back, not for a sale at a loss."""
    undone: Undone | None = None
    """What the whole input took back, which may bear on the orders of an earlier one."""
    account: Account | None = None
    """What the reader made of the whole input that these baskets came from."""
    warnings: tuple[str, ...] = ()
    """What the reader had to assume or could not use, for the user to check."""

    @property
    def notes(self) -> tuple[str, ...]:
        """All that the reader has to say: its account, and then its warnings."""
        return *(self.account.lines() if self.account else ()), *self.warnings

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

    def order(self, index: int) -> Order:
        """One basket, as the rule for repeats takes it."""
        lines = slice(*self.starts[index : index + 2].tolist())
        unit = 10 ** (PLACES - self.scale)
        pairs = zip(self.items[lines].tolist(), self.values[lines].tolist(), strict=True)
        time = None if self.times is None else self.times.item(index)
        return Order(
            {self.names[item]: value * unit for item, value in pairs},
            None if time == NO_TIME else time,
            None if self.customers is None else self.customers.item(index),
            None if self.kinds is None else self.kinds.item(index),
        )

    def removals(self) -> np.ndarray:
        """A mask of the baskets that only take away an order or a line."""
        if self.kinds is None:
            return np.zeros(len(self), bool)
        is_marked = self.kinds.str.contains(f"^({REMOVED}|{LINE})").fill_null(False).to_numpy()
        return is_marked & (np.diff(self.starts) == 0)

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
        columns: dict[str, Any] = {
            name: cells_at(column, which) if name in TEXT_COLUMNS else column[which]
            for name in ("times", "instants", "offsets", "file_order", *TEXT_COLUMNS)
            if (column := getattr(self, name)) is not None
        }
        if self.returned is not None:
            columns["returned"] = self.returned[lines]
        return replace(
            self, starts=starts, items=self.items[lines], values=self.values[lines], **columns
        )

    def customer_codes(self) -> np.ndarray | None:
        """Per basket, a number from 1 for its customer, or NO_CUSTOMER."""
        if self.customers is None:
            return None
        refuse_if_forked()
        return self.customers.rank("dense").cast(int).fill_null(NO_CUSTOMER).to_numpy()

    def rows_by_key(self) -> dict[Any, np.ndarray]:
        """The indexes of each key's baskets, by ascending key. With no keys, all are None's."""
        if self.keys is None:
            return {None: np.arange(len(self))}
        refuse_if_forked()
        groups = self.keys.to_frame("key").with_row_index().group_by("key").agg("index").sort("key")
        rows = groups["index"].explode().drop_nulls().to_numpy().astype(np.int64)
        ends = groups["index"].list.len().cum_sum().to_numpy()
        return dict(zip(groups["key"], np.split(rows, ends), strict=False))

    def by_key(self) -> dict[Any, Baskets]:
        """The baskets of each key, in the order of the keys. With no keys, all are None's."""
        if self.keys is None:
            return {None: self}
        return {key: replace(self[rows], keys=None) for key, rows in self.rows_by_key().items()}


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where runs of these sizes start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


NO_NUMBERS = np.zeros(0, np.int64)
NO_BASKETS = Baskets(np.zeros(1, np.int64), np.zeros(0, np.int32), NO_NUMBERS, 0, ())


def lines_of(basket: Basket) -> dict[str, int]:
    """A basket's values in millionths by item id, with the repeats of an item summed.

    Raises ValueError with the cause, which the caller puts after the basket's name.
    """
    lines: dict[str, int] = {}
    item: Any = ...
    try:
        pairs = basket.items() if isinstance(basket, (dict, Mapping)) else _paired(basket)
        for item, value in pairs:
            name = id_of(item)
            if name is None:
                raise ValueError("it has no id that can be used; an item is text or a number")
            amount = amount_of(value) if type(value) is str else to_millionths(value)
            lines[name] = lines[name] + amount if name in lines else amount
    except (ValueError, TypeError) as error:
        if item is ...:
            raise ValueError("give it as {item: value}, or as a list of items") from None
        raise ValueError(f"item {item!r:.62}: {error}") from None
    return lines


def _paired(basket: Any) -> list[Any]:
    """A basket's (item, value) lines. Raises TypeError for a text, or a row such as ("tea", 3)."""
    if isinstance(basket, str | bytes):
        raise TypeError
    lines = list(basket)
    if not any(isinstance(line, str | bytes | Real) for line in lines):
        return lines
    items = [item for item in lines if item is not None and item == item]  # Padding is left out.
    mixes_text_and_numbers = len({isinstance(item, Real) for item in items}) > 1
    if mixes_text_and_numbers or any(isinstance(item, tuple | list) for item in items):
        raise TypeError
    return [(item, 1) for item in items]


@lru_cache(1 << 16)  # The same few prices come again and again.
def amount_of(text: str | int) -> int:
    """A value in millionths, as a message writes it. Raises ValueError."""
    millionths = to_millionths(text)
    if abs(millionths) // gcd(millionths, 10**PLACES) >= 2**63:
        raise ValueError(f"{quoted(text)} does not fit in 64 bits")
    return millionths


def joined(parts: Iterable[Baskets]) -> Baskets:
    """Baskets end to end under one coding of their items. They have times if all the parts do."""
    filled = [part for part in parts if len(part)]
    if len(filled) <= 1:
        return filled[0] if filled else NO_BASKETS
    filled, scale = list(map(trimmed, filled)), max(part.scale for part in filled)
    names = list(dict.fromkeys(chain.from_iterable(part.names for part in filled)))
    codes = {name: code for code, name in enumerate(names)}
    return Baskets(
        starts_of(np.concatenate([np.diff(part.starts) for part in filled])),
        np.concatenate([_recoded_items(part, codes) for part in filled]),
        np.concatenate([rescaled(part.values, part.scale, scale) for part in filled]),
        scale,
        names,
        {item: label for part in filled for item, label in part.labels.items()},
        {item: trait for part in filled for item, trait in part.traits.items()},
        reduce(Taxonomy.updated, (part.taxonomy for part in filled)),
        **_joined_columns(filled),
    )


def _joined_columns(parts: list[Baskets]) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {}
    if all(part.times is not None for part in parts):
        columns["times"] = [part.times for part in parts]
        if any(part.offsets is not None for part in parts):
            columns["instants"] = [p.times if p.offsets is None else p.instants for p in parts]
            columns["offsets"] = [
                np.full(len(p), NO_OFFSET) if p.offsets is None else p.offsets for p in parts
            ]
    if any(part.returned is not None for part in parts):
        columns["returned"] = [
            np.zeros(len(p.items), bool) if p.returned is None else p.returned for p in parts
        ]
    whole: dict[str, Any] = {name: np.concatenate(arrays) for name, arrays in columns.items()}
    for name in TEXT_COLUMNS:
        texts = [(getattr(part, name), len(part)) for part in parts]
        if any(own is not None for own, _ in texts):
            import polars as pl

            filled = (text_column([None] * size) if own is None else own for own, size in texts)
            whole[name] = pl.concat(filled)
    return whole


def trimmed(baskets: Baskets) -> Baskets:
    """The same baskets, with no names but those of their own items."""
    present = np.zeros(len(baskets.names), bool)
    present[baskets.items] = True
    names = [baskets.names[code] for code in np.flatnonzero(present).tolist()]
    labels = {name: baskets.labels[name] for name in baskets.labels.keys() & names}
    traits = {name: baskets.traits[name] for name in names if name in baskets.traits}
    items = (np.cumsum(present, dtype=np.int32) - 1)[baskets.items]
    return replace(baskets, items=items, names=names, labels=labels, traits=traits)


def recoded(baskets: Baskets, names: Sequence[str]) -> Baskets:
    """The same baskets under other codes. `names` must hold all their items."""
    codes = {name: code for code, name in enumerate(names)}
    return replace(baskets, items=_recoded_items(baskets, codes), names=names)


def _recoded_items(baskets: Baskets, codes: Mapping[str, int]) -> np.ndarray:
    return np.array([codes.get(name, -1) for name in baskets.names], np.int32)[baskets.items]


def rescaled(values: np.ndarray, scale: int, finer: int) -> np.ndarray:
    """The same amounts in the units of a finer scale."""
    if finer == scale:
        return values
    if int(np.abs(values).max(initial=0)) * 10 ** (finer - scale) >= MAX_UNITS:
        raise too_large(finer)
    return values * 10 ** (finer - scale)


def too_large(scale: int) -> LimitError:
    return LimitError(
        f"a basket is worth more than {from_units(MAX_UNITS, scale):,.0f},"
        f" the most that 64-bit sums hold at {scale} decimal places"
    )
