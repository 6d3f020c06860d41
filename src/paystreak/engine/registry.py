"""A number for each distinct set of item codes, whatever tree or order it comes in."""

from __future__ import annotations

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.sets import NO_SETS, Node, Sets


class Registered(Record):
    key: int
    start: int
    end: int


class Registry(Record):
    sets: Vector[Registered]
    items: Vector[Int32]
    buckets: Vector[Int32]  # A set's number from 1, or 0.
    marks: Vector[bool]  # By code. All false between calls.


@step
def register(registry: Registry, size: int) -> int:
    """The number of the set that the caller has appended to `items`. New sets count upwards."""
    items = registry.items
    start, key = len(items) - size, 0
    for place in range(start, len(items)):
        key ^= scramble(scramble(items[place] + 1))
    if 2 * len(registry.sets) >= len(registry.buckets):
        grow(registry)
    bucket = key & len(registry.buckets) - 1
    while registry.buckets[bucket] != 0:
        known = registry.sets[registry.buckets[bucket] - 1]
        if known.key == key and is_same(registry, known, start):
            items.resize(start)
            return registry.buckets[bucket] - 1
        bucket = bucket + 1 & len(registry.buckets) - 1
    new = registry.sets.push()
    new.key, new.start, new.end = key, start, len(items)
    registry.buckets[bucket] = len(registry.sets)
    return len(registry.sets) - 1


@step
def is_same(registry: Registry, known: Registered, start: int) -> bool:
    items, marks = registry.items, registry.marks
    for place in range(known.start, known.end):
        marks.pad(items[place] + 1)
        marks[items[place]] = True
    same = known.end - known.start == len(items) - start
    for place in range(start, len(items)):
        same = same and items[place] < len(marks) and marks[items[place]]
    for place in range(known.start, known.end):
        marks[items[place]] = False
    return same


@step
def grow(registry: Registry) -> None:
    size = max(2 * len(registry.buckets), 64)
    registry.buckets.resize(0)
    registry.buckets.pad(size)
    for number in range(len(registry.sets)):
        bucket = registry.sets[number].key & size - 1
        while registry.buckets[bucket] != 0:
            bucket = bucket + 1 & size - 1
        registry.buckets[bucket] = number + 1


class _Listing(Record):
    nodes: Vector[Node]
    rows: Vector[int]
    numbers: Vector[int]


@kernel
def _register_all(registry: Registry, listing: _Listing) -> None:
    for row in range(len(listing.rows)):
        node = listing.rows[row]
        size = listing.nodes[node].size
        for _ in range(size):
            registry.items.append(listing.nodes[node].item)
            node -= listing.nodes[node].back
        listing.numbers.append(register(registry, size))


def compare(old: Sets, new: Sets) -> tuple[Sets, Sets]:
    """The sets that only `new` has, and those that only `old` has."""
    if old is new:
        return NO_SETS, NO_SETS
    if len(old) == 0 or len(new) == 0:
        return new, old
    registry = Registry()
    _register_all(registry, _Listing(nodes=old.nodes, rows=old.rows))
    listing = _Listing(nodes=new.nodes, rows=new.rows)
    _register_all(registry, listing)
    numbers = listing.numbers.take()
    gone = np.ones(len(old), bool)
    gone[numbers[numbers < len(old)]] = False
    return new[numbers >= len(old)], old[gone]
