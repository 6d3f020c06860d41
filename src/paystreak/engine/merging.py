"""From hits to rows: only the children's lines, in the children's order, and equal rows added up.

Merging is what makes dense data fast: deep in the search, thousands of baskets are a few rows.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import count_bits, lowest_bit, scramble, without_lowest_bit
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.sorting import count_below
from paystreak.engine.state import Hit, Row, Search

FEW = 62
"""With at most this many children, a row's key has a bit for each and so says exactly which."""


@step
def key_of(place: int, children: int) -> int:
    """A row's key is the XOR of its children's."""
    return 1 << place if children <= FEW else scramble(scramble(place + 1))


@step
def merge_rows(search: Search, items: Vector[Int32], values: Vector[int], as_is: bool) -> None:
    """Make the rows of the hits at hand. Each child's `end_hit` counts the rows that hold it.

    With `as_is`, the children are all the later siblings in their order, so no line need move.
    """
    first_child = search.frames[len(search.frames) - 1].child_mark
    children, hits = len(search.children) - first_child, search.end_hit - search.first_hit
    mask = clear_buckets(search, min(hits, 1 << min(children, 32)))
    search.rows.resize(0)
    search.by_child.pad(len(search.children))
    by_bits = children <= FEW
    for index in range(search.first_hit, search.end_hit):
        hit = search.hits[index]
        if by_bits:
            key = hit.key if as_is else gather(search, hit, items, values)
            size = count_bits(key)
        else:
            key, size = gather_sorted(search, hit, items, values)
        if size == 0:
            continue
        bucket = scramble(key) >> 16 & mask
        while search.buckets[bucket] != 0:
            row = search.rows[search.buckets[bucket] - 1]
            if row.key == key and (by_bits or is_gathered(search, row, size)):
                row.prefix += hit.prefix
                row.count += hit.count
                for place in range(size):
                    child = search.items[row.start + place]
                    value = values[hit.start + place] if as_is else search.by_child[child]
                    search.values[row.start + place] += value
                break
            bucket = bucket + 1 & mask
        else:
            start = push_row(search, hit, key, size)
            search.buckets[bucket] = len(search.rows)
            for place in range(size):
                child = first_child + lowest_bit(key) if by_bits else search.sorted[place]
                key = without_lowest_bit(key)
                value = values[hit.start + place] if as_is else search.by_child[child]
                search.items[start + place], search.values[start + place] = child, value
                search.children[child].end_hit += 1


@step
def push_row(search: Search, hit: Hit, key: int, size: int) -> int:
    """Add a row whose lines are still to be written. Returns where they start."""
    row, start = search.rows.push(), len(search.items)
    row.prefix, row.count, row.key = hit.prefix, hit.count, key
    row.start, row.end = start, start + size
    search.items.resize(start + size)
    search.values.resize(start + size)
    return start


@step
def clear_buckets(search: Search, rows: int) -> int:
    """Empty a hash table for this many rows. Returns its size less one."""
    size = 32
    while size < 6 * rows:
        size *= 2
    search.buckets.resize(0)
    search.buckets.pad(size)
    return size - 1


@step
def gather(search: Search, hit: Hit, items: Vector[Int32], values: Vector[int]) -> int:
    """Put a hit's values in `by_child`. Returns its key."""
    key = 0
    for line in range(hit.start, hit.end):
        tally = search.tallies[items[line]]
        search.by_child[tally.child] = values[line]
        key ^= tally.key
    return key


@step
def gather_sorted(
    search: Search, hit: Hit, items: Vector[Int32], values: Vector[int]
) -> tuple[int, int]:
    """As `gather`, and list the hit's children in `sorted`. Returns its key and their number."""
    own, size, key = search.unsorted, 0, 0
    own.resize(hit.end - hit.start)
    for line in range(hit.start, hit.end):
        tally = search.tallies[items[line]]
        search.by_child[tally.child], own[size] = values[line], tally.child
        key ^= tally.key
        size += tally.child != 0
    search.sorted.resize(size)
    in_order = size > FEW  # Worth a look only where sorting is dear.
    for place in range(1, size if in_order else 0):
        in_order &= own[place - 1] < own[place]
    for place in range(size):
        search.sorted[place if in_order else count_below(own, size, own[place])] = own[place]
    return key, size


@step
def is_gathered(search: Search, row: Row, size: int) -> bool:
    """Whether a row has just the children in `sorted`."""
    same = row.end - row.start == size
    for place in range(size if same else 0):
        same &= search.items[row.start + place] == search.sorted[place]
    return same
