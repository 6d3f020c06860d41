"""Which transactions hold an item: a bit vector or a TID list. Nothing else tells BIT from TID.

Transactions are numbered along the stream, and number t has slot `t & mask` in a ring that is at
least as long as the window. So a slide flips the bits of two transactions, and shifts nothing.
"""

from paystreak.classic.lists import Lists, Span, append
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import count_bits, lowest_bit, without_lowest_bit
from paystreak.compiled.records import Byte, Record, Vector

_FAR_LONGER = 32
"""A list this many times longer than another is searched, rather than read through."""


class Index(Record):
    as_bits: bool
    mask: int
    words: int  # Of one bit vector.
    bits: Vector[int]  # By item, then word.
    tids: Lists  # Ascending.
    work: int  # Roughly, the cells read since Python last had a turn.


class Path(Record):
    """A stack of the occurrences of ever longer sets, each as words or as a TID list."""

    cells: Vector[int]
    starts: Vector[int]  # The top set's cells run from the last of these to the end.
    marks: Vector[Byte]  # By slot. All 0 between calls.


@step
def record(index: Index, item: int, tid: int) -> None:
    """Add the newest transaction to an item's occurrences."""
    if index.as_bits:
        _flip(index, item, tid)
    else:
        append(index.tids, item, tid)


@step
def forget(index: Index, item: int, tid: int) -> None:
    """Take the oldest transaction from an item's occurrences."""
    if index.as_bits:
        _flip(index, item, tid)
    else:
        index.tids.spans[item].start += 1


@step
def _flip(index: Index, item: int, tid: int) -> None:
    index.bits[item * index.words + ((tid & index.mask) >> 6)] ^= 1 << (tid & 63)


@step
def narrow(index: Index, path: Path, item: int) -> None:
    """Push the occurrences of the top set, if there is one, with one more item."""
    cells, end = path.cells, len(path.cells)
    start = path.starts[len(path.starts) - 1] if len(path.starts) else -1
    path.starts.append(end)
    if index.as_bits:
        cells.resize(end + index.words)
        for word in range(index.words):
            so_far = cells[start + word] if start >= 0 else -1
            cells[end + word] = so_far & index.bits[item * index.words + word]
        index.work += index.words
        return
    span = index.tids.spans[item]
    if start < 0:
        for place in range(span.start, span.end):
            cells.append(index.tids.cells[place])
    elif (end - start) * _FAR_LONGER < span.end - span.start:
        _search_list(index, path, start, span)
    else:
        _scan_list(index, path, start, span)
    index.work += len(cells) - end


@step
def _scan_list(index: Index, path: Path, start: int, span: Span) -> None:
    """Intersect by marking one list's slots. A merge would mispredict a branch at every TID."""
    cells, marks, tids, mask = path.cells, path.marks, index.tids.cells, index.mask
    marks.pad(mask + 1)
    end = kept = len(cells)
    for own in range(start, end):
        marks[cells[own] & mask] = 1
    cells.resize(2 * end - start + 1)
    for place in range(span.start, span.end):
        tid = cells[kept] = tids[place]
        kept += marks[tid & mask]
    cells.resize(kept)
    for own in range(start, end):
        marks[cells[own] & mask] = 0
    index.work += end - start + span.end - span.start


@step
def _search_list(index: Index, path: Path, start: int, span: Span) -> None:
    cells, tids, end = path.cells, index.tids.cells, len(path.cells)
    for own in range(start, end):
        place, size = span.start, span.end - span.start
        while size > 1:
            place += (size >> 1) * (tids[place + (size >> 1)] <= cells[own])
            size -= size >> 1
        if tids[place] == cells[own]:
            cells.append(tids[place])
    index.work += _FAR_LONGER * (end - start)


@step
def widen(path: Path, size: int) -> None:
    """Go back to the set of `size` items."""
    if size < len(path.starts):
        path.cells.resize(path.starts[size])
        path.starts.resize(size)


@step
def word_worth(word: int, position: int, worths: Vector[int]) -> int:
    """The worth of the transactions whose bits are set in one word of a vector."""
    total = 0
    while word != 0:
        total += worths[position * 64 + lowest_bit(word)]
        word = without_lowest_bit(word)
    return total


@step
def weigh(index: Index, path: Path, worths: Vector[int]) -> tuple[int, int]:
    """The TWU of the top set, by the worth of each slot, and its number of transactions."""
    cells, start = path.cells, path.starts[len(path.starts) - 1]
    twu = count = 0
    if index.as_bits:
        for word in range(index.words):
            if cells[start + word] != 0:
                count += count_bits(cells[start + word])
                twu += word_worth(cells[start + word], word, worths)
    else:
        count = len(cells) - start
        for place in range(start, len(cells)):
            twu += worths[cells[place] & index.mask]
    index.work += count
    return twu, count


class Tally(Record):
    items: Vector[int]
    held: Vector[int]  # By slot: how many of the items its transaction holds.


@kernel
def tally_items(index: Index, tally: Tally) -> None:
    for place in range(len(tally.items)):
        item = tally.items[place]
        if index.as_bits:
            for position in range(index.words):
                word = index.bits[item * index.words + position]
                while word != 0:
                    tally.held[position * 64 + lowest_bit(word)] += 1
                    word = without_lowest_bit(word)
        else:
            for cell in range(index.tids.spans[item].start, index.tids.spans[item].end):
                tally.held[index.tids.cells[cell] & index.mask] += 1
