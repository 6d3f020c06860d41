"""Sets of item codes with their utilities, as a prefix tree in one flat array."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from paystreak.baskets import starts_of
from paystreak.compiled.kernel import kernel
from paystreak.compiled.records import Int16, Int32, Record


class Node(Record):
    """The set that is its parent's set and one more item."""

    utility: int
    count: Int32
    item: Int32
    back: Int32  # How far before this node its parent stands. It has none if its size is 1.
    size: Int16
    wanted: bool  # False for a node that only leads to others.


NODE = np.dtype(Node)


def joined(records: list[np.ndarray]) -> np.ndarray:
    """Arrays of one record, end to end. As bytes, since NumPy would copy field by field."""
    return np.concatenate([part.view(np.uint8) for part in records]).view(records[0].dtype)


@dataclass(frozen=True, eq=False, slots=True)
class Sets:
    """Some of a tree's nodes, in the order of `rows`. Many `Sets` may share one tree."""

    nodes: np.ndarray
    rows: np.ndarray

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
        return Sets(joined([part.nodes for part in parts]), np.concatenate(rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> Sets:
        return Sets(self.nodes, self.rows[which])

    @property
    def utilities(self) -> np.ndarray:
        return self.nodes["utility"][self.rows]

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
