"""Arrays of exact amounts. Where 64 bits might not do, the arithmetic is on Python integers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from paystreak.model.errors import LimitError
from paystreak.model.money import PLACES, from_units, plain

MAX_INT = 2**63 - 1


class Exact(NamedTuple):
    """Amounts in units of 10 ** -scale, as int64 or as Python integers."""

    units: np.ndarray
    scale: int

    def largest(self) -> int:
        return max(int(self.units.max(initial=0)), -int(self.units.min(initial=0)))

    def with_room(self, needed: int) -> np.ndarray:
        """The units, in a type that can hold `needed`."""
        return self.units.astype(object) if needed > MAX_INT else self.units

    def at(self, scale: int) -> np.ndarray:
        """The units at a scale no smaller than ours."""
        factor = 10 ** (scale - self.scale)
        return self.units if factor == 1 else self.with_room(self.largest() * factor) * factor

    def reduced(self) -> "Exact":
        """The same amounts at the smallest scale that holds them."""
        # A sample rules most scales out, so that one pass usually settles it.
        common = int(np.gcd.reduce(self.units[:256], initial=0)) if self.scale else 1
        for zeros in range(self.scale, 0, -1):
            if common % 10**zeros == 0:
                units = self.units // 10**zeros
                if np.array_equal(units * 10**zeros, self.units):
                    return Exact(units, self.scale - zeros)
        return self

    def total(self) -> Decimal:
        return from_units(int(self.with_room(self.largest() * len(self.units)).sum()), self.scale)

    def minus(self, other: "Exact") -> "Exact":
        scale = max(self.scale, other.scale)
        left, right = Exact(self.at(scale), scale), Exact(other.at(scale), scale)
        return Exact(left.with_room(left.largest() + right.largest()) - right.units, scale)

    def times(self, other: "Exact") -> "Exact":
        """The products, rounded half to even where they have more than six places."""
        units = self.with_room(self.largest() * other.largest()) * other.units
        scale = self.scale + other.scale
        if scale <= PLACES:
            return Exact(units, scale)
        unit = 10 ** (scale - PLACES)
        whole, rest = units // unit, units % unit
        return Exact(whole + (2 * rest + whole % 2 > unit), PLACES)

    def narrowed(self, source: str) -> "Exact":
        """The same amounts, reduced and as int64. Raises if one does not fit."""
        exact = self.reduced()
        if exact.units.dtype == object and exact.largest() > MAX_INT:
            amount = plain(from_units(exact.largest(), exact.scale))
            raise LimitError(f"{source}: the value {amount} is too large. {limit_of(exact.scale)}")
        return Exact(exact.units.astype(np.int64, copy=False), exact.scale)


def limit_of(scale: int) -> str:
    """The limit on a value, as a sentence."""
    return f"With {scale} decimal places in the data, the limit is {MAX_INT // 10**scale:,}."


def from_millionths(millionths: Sequence[int]) -> Exact:
    """Python integers as an array."""
    try:
        return Exact(np.array(millionths, np.int64), PLACES)
    except OverflowError:
        return Exact(np.array(millionths, object), PLACES)


def joined_amounts(parts: Sequence[Exact]) -> Exact:
    """Several arrays end to end."""
    if len(parts) == 1:
        return parts[0]
    scale = max(part.scale for part in parts)
    return Exact(np.concatenate([part.at(scale) for part in parts]), scale)
