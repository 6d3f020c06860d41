"""Sets of item codes as a prefix tree in one flat array, and a registry that tells equal sets.

A set's *utility* is the money that it earns, which thresholds test and answers show. Its *score*
is what puts answers in order and decides `top`. The two are equal unless a ranking gives scores of
its own. Those are in units of their own, and never stand for more than the utility.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int16, Int32, Record, Vector, dtype_of
from paystreak.model.baskets import starts_of


class Node(Record):
    """A set: that of its parent, with one more item."""

    utility: int
    count: Int32
    item: Int32
    back: Int32  # How far before this node its parent stands. It has none if its size is 1.
    size: Int16
    wanted: bool  # False for a node that only leads to others.


NODE = dtype_of(Node)


def joined_records(records: list[np.ndarray]) -> np.ndarray:
    """Arrays of one record, end to end. As bytes, since NumPy would copy field by field."""
    return np.concatenate([part.view(np.uint8) for part in records]).view(records[0].dtype)


@dataclass(frozen=True, eq=False, slots=True)
class Sets:
    """Some of a tree's nodes, in the order of `rows`. Many `Sets` may share one tree."""

    nodes: np.ndarray
    rows: np.ndarray
    node_scores: np.ndarray | None = None
    """A score for each node, if the sets are not ranked by utility."""

    @staticmethod
    def of_tree(nodes: np.ndarray) -> Sets:
        """The wanted nodes of a tree."""
        return Sets(nodes, np.flatnonzero(nodes["wanted"]))

    @staticmethod
    def of_lists(
        starts: np.ndarray, items: np.ndarray, utilities: np.ndarray, counts: np.ndarray
    ) -> Sets:
        """Set s holds items[starts[s]:starts[s + 1]], with starts from 0."""
        nodes = np.zeros(len(items), NODE)
        rows = np.asarray(starts[1:], np.int64) - 1
        nodes["item"], nodes["back"] = items, 1
        nodes["size"] = np.arange(1, len(items) + 1) - np.repeat(starts[:-1], np.diff(starts))
        nodes["utility"][rows], nodes["count"][rows] = utilities, counts
        nodes["wanted"][rows] = True
        return Sets(nodes, rows)

    @staticmethod
    def joined(parts: list[Sets]) -> Sets:
        """The sets of all the parts, one part after another."""
        offsets = starts_of(np.array([len(part.nodes) for part in parts]))
        rows = [part.rows + offset for part, offset in zip(parts, offsets, strict=False)]
        nodes, scores = joined_records([part.nodes for part in parts]), None
        if any(part.node_scores is not None for part in parts):
            scores = np.concatenate([part._scores_by_node for part in parts])
        return Sets(nodes, np.concatenate(rows), scores)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> Sets:
        return Sets(self.nodes, self.rows[which], self.node_scores)

    @property
    def utilities(self) -> np.ndarray:
        return self.nodes["utility"][self.rows]

    @property
    def scores(self) -> np.ndarray:
        return self._scores_by_node[self.rows]

    @property
    def _scores_by_node(self) -> np.ndarray:
        return self.nodes["utility"] if self.node_scores is None else self.node_scores

    def least_of_best(self, count: int) -> int:
        """The score of the last of the best `count` sets, of which there are at least so many."""
        return int(np.partition(self.scores, -count)[-count])

    @property
    def counts(self) -> np.ndarray:
        return self.nodes["count"][self.rows]

    @property
    def sizes(self) -> np.ndarray:
        return self.nodes["size"][self.rows]

    def lists(self) -> tuple[np.ndarray, np.ndarray]:
        """Starts and items as `of_lists` takes them. A set's items are in no particular order."""
        starts = starts_of(self.sizes)
        items = np.empty(starts[-1], np.int32)
        _spell_out(self.nodes, np.ascontiguousarray(self.rows), starts, items)
        return starts, items


NO_SETS = Sets.of_tree(np.zeros(0, NODE))


@kernel
def _spell_out(nodes: np.ndarray, rows: np.ndarray, starts: np.ndarray, items: np.ndarray) -> None:
    for row in range(len(rows)):
        node = rows[row]
        for place in range(starts[row + 1] - 1, starts[row] - 1, -1):
            items[place] = nodes[node]["item"]
            node -= nodes[node]["back"]


class Registered(Record):
    """A set in a registry, whose items are items[start:end]."""

    key: int
    start: int
    end: int


class Registry(Record):
    """A hash table that gives each distinct set a number, whatever the order of its items."""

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
    """Whether a registered set has just the items from `start` on."""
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
    """Double the hash table."""
    size = max(2 * len(registry.buckets), 64)
    registry.buckets.resize(0)
    registry.buckets.pad(size)
    for number in range(len(registry.sets)):
        bucket = registry.sets[number].key & size - 1
        while registry.buckets[bucket] != 0:
            bucket = bucket + 1 & size - 1
        registry.buckets[bucket] = number + 1


class _Numbering(Record):
    nodes: Vector[Node]
    rows: Vector[int]
    numbers: Vector[int]


@kernel
def _register_all(registry: Registry, listing: _Numbering) -> None:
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
    _register_all(registry, _Numbering(nodes=old.nodes, rows=old.rows))
    listing = _Numbering(nodes=new.nodes, rows=new.rows)
    _register_all(registry, listing)
    numbers = listing.numbers.take()
    gone = np.ones(len(old), bool)
    gone[numbers[numbers < len(old)]] = False
    return new[numbers >= len(old)], old[gone]
