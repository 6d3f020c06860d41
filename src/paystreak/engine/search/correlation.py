"""Bond and all-confidence: a set's count over the baskets with any of its items, or its commonest.

As a set grows, its count can only fall and both divisors can only rise. So if a child fails, so
does every set that holds it, whatever their values. The union is at least the commonest item's
count, so that cheaper test goes first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import count_bits
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.index import ItemIndex, frequency, index_arrays
from paystreak.engine.limits import least_parts
from paystreak.model.query import Query
from paystreak.model.window import Window


class Correlation(Record):
    """One thread's means to test the children of the sets on its path."""

    index: ItemIndex  # For all-confidence alone, it has only `firsts`.
    least_by_commonest: Vector[int]  # By divisor: the least count that passes.
    least_by_union: Vector[int]  # Likewise. Empty if bond is not asked for.
    words: int  # In a vector with a bit per basket.
    slots: Vector[Int32]  # By item: which run of words is its own, from 1. Only if it is common.
    holds: Vector[int]

    commonest: Vector[int]  # By the size of a set on the path, as are the next two.
    unions: Vector[int]
    bits: Vector[int]


def correlation_fields(window: Window, query: Query) -> dict[str, Any]:
    """What the threads of one search share. An `index` stands as its fields."""
    share = max(filter(None, [query.min_bond, query.min_all_confidence]))
    counts = np.bincount(window.lines.items, minlength=len(window.names))
    fields: dict[str, Any] = {"least_by_commonest": least_parts(share, len(window))}
    if not query.min_bond:
        return fields | {"index": {"firsts": np.append(0, counts.cumsum())}}
    words = len(window) // 64 + 1
    is_common = counts > words  # Its bits are then quicker to go through than its baskets.
    fields |= {
        "index": index_arrays(window, customers=False),
        "least_by_union": least_parts(query.min_bond, len(window)),
        "words": words,
        "slots": (is_common.cumsum() * is_common).astype(np.int32),
        "holds": np.zeros((is_common.sum() + 1) * words, np.int64),
    }
    _set_bits(correlation_of(fields))
    return fields


def correlation_of(fields: dict[str, Any]) -> Correlation:
    return Correlation(**fields | {"index": ItemIndex(**fields["index"])})


@kernel
def _set_bits(own: Correlation) -> None:
    for item in range(len(own.slots)):
        if own.slots[item]:
            mark_baskets(own.index, item, own.holds, own.slots[item] * own.words)


@step
def mark_baskets(index: ItemIndex, item: int, bits: Vector[int], first: int) -> None:
    for entry in range(index.firsts[item], index.firsts[item + 1]):
        bits[first + (index.baskets[entry] >> 6)] |= 1 << (index.baskets[entry] & 63)


@step
def extend_path(own: Correlation, size: int, item: int) -> None:
    """Move to the set of `size` items that ends with this one."""
    own.commonest.pad(size + 1)
    own.commonest[size] = max(own.commonest[size - 1], frequency(own.index, item))
    if len(own.least_by_union):
        own.unions.pad(size + 1)
        own.bits.pad((size + 1) * own.words)
        own.unions[size] = union_with(own, size - 1, item)
        first, slot = size * own.words, own.slots[item] * own.words  # Slot 0 has no bits.
        for word in range(own.words):
            own.bits[first + word] = own.bits[first - own.words + word] | own.holds[slot + word]
        if slot == 0:
            mark_baskets(own.index, item, own.bits, first)


@step
def union_with(own: Correlation, size: int, item: int) -> int:
    """How many baskets hold this item or any of the path's set of this size."""
    index, first, union = own.index, size * own.words, own.unions[size]
    if own.slots[item]:
        for word in range(own.words):
            union += count_bits(
                own.holds[own.slots[item] * own.words + word] & ~own.bits[first + word]
            )
    else:
        for entry in range(index.firsts[item], index.firsts[item + 1]):
            basket = index.baskets[entry]
            union += 1 - (own.bits[first + (basket >> 6)] >> (basket & 63) & 1)
    return union


@step
def is_correlated(own: Correlation, size: int, item: int, count: int) -> bool:
    """Whether the path's set of this size, with this item, passes if it is in `count` baskets."""
    if count < own.least_by_commonest[max(own.commonest[size], frequency(own.index, item))]:
        return False
    return len(own.least_by_union) == 0 or count >= own.least_by_union[union_with(own, size, item)]
