"""The last step of every reader: lines that are already grouped become checked Baskets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paystreak.baskets import MAX_BASKET, Baskets, starts_of
from paystreak.errors import InputError, LimitError
from paystreak.money import to_millionths
from paystreak.orders.exact import Exact, from_millionths, joined, limit_of
from paystreak.orders.kernels.coding import Lines, sum_repeats

NO_KEY = "(blank)"
"""The key of a basket that has none."""


class Numbers(Sequence[str]):
    """Numeric item ids, spelt out only when asked for."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.numbers[index]
        return Numbers(chosen) if isinstance(index, slice) else str(chosen)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.numbers.tolist())


def assemble(
    starts: np.ndarray,
    items: np.ndarray,
    values: Exact,
    names: Sequence[str],
    source: str,
    place: Callable[[int], str] = lambda basket: f"basket {basket + 1:,}",
) -> Baskets:
    """Sum repeats and enforce the limits. Takes over the arrays, and writes to them.

    `source` and `place` say where a basket came from, for messages.
    """
    units, scale = values.narrowed(source)
    starts = np.require(starts, np.int64, ["C", "W"])
    items, units = np.require(items, np.int32, ["C", "W"]), np.require(units, np.int64, ["C", "W"])
    latest = np.zeros(len(names), np.int64)
    overflowing = sum_repeats(Lines(starts=starts, items=items, values=units, latest=latest))
    if overflowing >= 0:
        raise LimitError(
            f"{source}, {place(overflowing)}: an item's lines add up to too much. {limit_of(scale)}"
        )
    if len(names) > MAX_BASKET and (sizes := np.diff(starts)).max(initial=0) > MAX_BASKET:
        raise LimitError(
            f"{source}, {place(int(sizes.argmax()))}: {sizes.max():,} distinct items in one "
            f"basket; the limit is {MAX_BASKET:,}"
        )
    if starts[-1] < len(items):
        items = items[: starts[-1]]
        units, scale = Exact(units[: starts[-1]], scale).reduced()
    return Baskets(starts, items, units, scale, names)


def from_mappings(baskets: Iterable[Any], skips: Skips) -> Baskets:
    """Baskets from {item: value} mappings, or from lists of (item, value) pairs."""
    codes: dict[str, int] = {}
    starts, items, values = [0], [], []
    for number, basket in enumerate(baskets, 1):
        try:
            pairs = basket.items() if isinstance(basket, Mapping) else basket
            lines = [(_item_id(item), to_millionths(value)) for item, value in pairs]
        except (TypeError, ValueError) as error:
            skips.add(f"basket {number:,} is not a mapping of items to values: {error}")
            continue
        items += [codes.setdefault(item, len(codes)) for item, _ in lines]
        values += [value for _, value in lines]
        starts.append(len(items))
    made = assemble(
        np.array(starts), np.array(items), from_millionths(values), list(codes), "the baskets"
    )
    return replace(made, notes=skips.notes("basket"))


def _item_id(item: Any) -> str:
    if item is None or item != item or item == "":
        raise ValueError("an item has no id")
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def concatenate(parts: Sequence[Baskets], source: str) -> Baskets:
    """The lines and labels of several Baskets, end to end, under one coding of the items."""
    if len(parts) == 1:
        return parts[0]
    codes: dict[str, int] = {}
    items = []
    for part in parts:
        recoded = [codes.setdefault(name, len(codes)) for name in part.names]
        items.append(np.array(recoded, np.int32)[part.items])
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    units, scale = joined([Exact(part.values, part.scale) for part in parts]).narrowed(source)
    labels = {item: label for part in parts for item, label in part.labels.items()}
    return Baskets(starts, np.concatenate(items), units, scale, list(codes), labels)


@dataclass
class Skips:
    """What becomes of input that cannot be read: an error, or with `allowed` a count."""

    allowed: bool
    count: int = 0
    first: str = ""

    def add(self, fault: str, count: int = 1) -> None:
        """Record `count` bad rows, of which `fault` describes the first."""
        if not self.allowed:
            raise InputError(f"{fault}. Mend it, or leave such rows out with --skip-invalid.")
        self.first = self.first or fault
        self.count += count

    def notes(self, noun: str = "row") -> tuple[str, ...]:
        if not self.count:
            return ()
        return (f"Skipped {counted(self.count, f'invalid {noun}')}. The first: {self.first}.",)


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(text: object) -> str:
    """Text from the input, made short and safe enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")
