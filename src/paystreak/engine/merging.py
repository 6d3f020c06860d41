"""From hits to rows: only the children's lines, in the children's order, and equal rows added up.

Merging is what makes dense data fast: deep in the search, thousands of baskets are a few rows.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import lowest_bit, scramble, without_lowest_bit
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.sorting import count_below
from paystreak.engine.state import Hit, Row, Search

FEW = 62
"""With at most this many children, a row's key has a bit for each and so says exactly which."""


@step
def key_of(slot: int, children: int) -> int:
    """A row's key is the XOR of its children's."""
    return 1 << slot if children <= FEW else scramble(scramble(slot))


@step
def merge_rows(search: Search, items: Vector[Int32], values: Vector[int], first_child: int) -> None:
    """Make the rows of the hits at hand. Each child's `end_hit` counts the rows that hold it."""
    children = len(search.children) - first_child
    hits = search.end_hit - search.first_hit
    mask = clear_buckets(search, min(hits, 1 << min(children, 32)))
    search.rows.resize(0)
    search.slots.pad(children + 1)
    slots, stamp = search.slots, search.stamp - search.first_hit + 1
    search.stamp += hits
    for index in range(search.first_hit, search.end_hit):
        hit = search.hits[index]
        key = size = 0
        for line in range(hit.start, hit.end):
            tally = search.tallies[items[line]]
            slots[tally.slot].value, slots[tally.slot].hit = values[line], stamp + index
            key ^= tally.key
            size += tally.slot > 0
        if size == 0:
            continue
        bucket = scramble(key) >> 16 & mask
        while search.buckets[bucket] != 0:
            row = search.rows[search.buckets[bucket] - 1]
            if row.key == key and (
                children <= FEW or is_same(search, row, stamp + index, size, first_child)
            ):
                row.prefix += hit.prefix
                row.count += hit.count
                for line in range(row.start, row.end):
                    search.values[line] += slots[search.items[line] - first_child + 1].value
                break
            bucket = bucket + 1 & mask
        else:
            row = search.rows.push()
            search.buckets[bucket] = len(search.rows)
            row.prefix, row.count, row.key = hit.prefix, hit.count, key
            row.start, row.end = len(search.items), len(search.items) + size
            search.items.resize(row.end)
            search.values.resize(row.end)
            if children <= FEW:
                write_by_bits(search, row, first_child)
            else:
                write_by_sorting(search, row, hit, items, first_child)


@step
def clear_buckets(search: Search, rows: int) -> int:
    """Empty a hash table for this many rows. Returns its size less one."""
    size = 16
    while size < 4 * rows:
        size *= 2
    search.buckets.resize(0)
    search.buckets.pad(size)
    return size - 1


@step
def is_same(search: Search, row: Row, hit: int, size: int, first_child: int) -> bool:
    """Whether a row has just the children that the hit put in the slots."""
    same = row.end - row.start == size
    for line in range(row.start, row.end):
        same &= search.slots[search.items[line] - first_child + 1].hit == hit
    return same


@step
def write_line(search: Search, line: int, slot: int, first_child: int) -> None:
    search.items[line], search.values[line] = first_child + slot - 1, search.slots[slot].value
    search.children[first_child + slot - 1].end_hit += 1


@step
def write_by_bits(search: Search, row: Row, first_child: int) -> None:
    bits = row.key
    for line in range(row.start, row.end):
        write_line(search, line, lowest_bit(bits), first_child)
        bits = without_lowest_bit(bits)


@step
def write_by_sorting(
    search: Search, row: Row, hit: Hit, items: Vector[Int32], first_child: int
) -> None:
    own, size = search.row_slots, 0
    own.resize(row.end - row.start + 1)
    for line in range(hit.start, hit.end):
        own[size] = search.tallies[items[line]].slot
        size += own[size] > 0
    in_order = True
    for place in range(1, size):
        in_order &= own[place - 1] < own[place]
    for place in range(size):
        line = row.start + (place if in_order else count_below(own, size, own[place]))
        write_line(search, line, own[place], first_child)
