"""Dense codes for ids, and the summing of an item's repeats within a basket."""

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int32, Record, Vector


class Coder(Record):
    """Numbers integer ids from 0, in the order of their first appearance."""

    ids: Vector[int]
    codes: Vector[Int32]  # One per id: the output.
    distinct: Vector[int]  # The id of each code.
    firsts: Vector[int]  # Where in `ids` each code first appeared.
    slots: Vector[Int32]  # A hash table of code + 1, at most a quarter full.


@step
def _slot_of(coder: Coder, id_: int) -> int:
    mask = len(coder.slots) - 1
    slot = scramble(id_) & mask
    while coder.slots[slot] and coder.distinct[coder.slots[slot] - 1] != id_:
        slot = (slot + 1) & mask
    return slot


@step
def _grow(coder: Coder) -> None:
    size = max(4096, 4 * len(coder.slots))
    coder.slots.resize(0)
    coder.slots.pad(size)
    for code in range(len(coder.distinct)):
        coder.slots[_slot_of(coder, coder.distinct[code])] = code + 1


@kernel
def assign_codes(coder: Coder) -> None:
    """Fill in `codes`. Ids keep their codes from one call to the next."""
    for at in range(len(coder.ids)):
        if 4 * len(coder.distinct) >= len(coder.slots):
            _grow(coder)
        slot = _slot_of(coder, coder.ids[at])
        if not coder.slots[slot]:
            coder.distinct.append(coder.ids[at])
            coder.firsts.append(at)
            coder.slots[slot] = len(coder.distinct)
        coder.codes[at] = coder.slots[slot] - 1


def factorize(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code per id, and the index at which each code first appears."""
    codes = np.empty(len(ids), np.int32)
    coder = Coder(ids=ids, codes=codes)
    assign_codes(coder)
    return codes, coder.firsts.take()


class Lines(Record):
    """The arrays of `Baskets`, while a basket may still hold an item twice."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    latest: Vector[int]  # Per item: 1 + the last line that it was written to.


_HALF = 2**62


@kernel
def sum_repeats(lines: Lines) -> int:
    """Merge repeats in place. Returns the basket in which a sum overflows, or -1."""
    kept = first = 0
    for basket in range(len(lines.starts) - 1):
        start, end = kept, lines.starts[basket + 1]
        for line in range(first, end):
            item, value = lines.items[line], lines.values[line]
            earlier = lines.latest[item] - 1
            if earlier < start:
                lines.items[kept], lines.values[kept] = item, value
                kept += 1
                lines.latest[item] = kept
            elif abs((lines.values[earlier] >> 1) + (value >> 1)) < _HALF - 1:
                lines.values[earlier] += value
            else:
                return basket
        lines.starts[basket + 1] = kept
        first = end
    return -1
