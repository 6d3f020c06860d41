"""The state of one thread's depth-first search. It is all in vectors, so a search can pause.

To *expand* a set is to find its children: the sets with one more item, out of those that
come later in its parent's order. Each set orders its own children.
Children, hits and lines are stacks. A frame owns the top of each, and gives it back on closing.
"""

from __future__ import annotations

from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.cover import Cover
from paystreak.engine.leaders import Leaders
from paystreak.engine.limits import Limits
from paystreak.engine.sets import Node
from paystreak.engine.store import Store

ANY = -1


class Hit(Record):
    """A set in `count` baskets that have the same later items, the lines start:end."""

    prefix: int  # The set's utility in those baskets.
    bound: int  # The prefix and the most that the later items could add to it.
    start: Int32
    end: Int32
    count: Int32
    key: Int32  # A bit for each later sibling that it holds, where its row's key has bits.


class Row(Record):
    """Hits that are equal once hopeless items are dropped, added up."""

    prefix: int
    key: int  # Equal for rows of the same items.
    start: Int32
    end: Int32
    count: Int32


class Tally(Record):
    """What an item could earn with the set that is being expanded."""

    bound: int
    key: int  # Its part in a row's key, or 0 if it was dropped.
    count: Int32
    child: Int32  # 0 if it was dropped: the class's own item, which is past caring.


class Child(Record):
    utility: int
    bound: int  # On the utility of every strict extension.
    count: Int32
    rank: Int32
    first_hit: Int32
    end_hit: Int32


class Frame(Record):
    """An expanded set, whose children first:end are visited in turn.

    A set that is left with one row is *lone*. It needs no children: first:end are then the lines
    of that row, by descending value.
    """

    utility: int  # Only when lone: of the set, in that row.
    count: int
    node: int
    first: int
    next: int
    end: int
    lone: bool
    noted: int  # The cover knows of the children before this one.
    child_mark: int
    hit_mark: int
    line_mark: int


class Search(Record):
    store: Store
    limits: Limits
    leaders: Leaders
    cover: Cover
    covering: bool  # Whether the question needs to know each set's baskets.
    threshold: int  # Rises under `top`, and is a floor below the question's under upkeep.
    max_count: int

    frames: Vector[Frame]
    children: Vector[Child]
    hits: Vector[Hit]
    items: Vector[Int32]  # Of lines: an index into `children`, or a rank if the row is lone.
    values: Vector[int]
    claims: Vector[int]  # By rank, shared: the class's children that threads have taken.

    visited: int  # The child that is being expanded.
    first_hit: int  # Its hits, which are the hits at hand.
    end_hit: int
    rows: Vector[Row]
    buckets: Vector[Int32]
    tallies: Vector[Tally]  # All zero between expansions.
    kept: Vector[Int32]
    keys: Vector[int]
    by_child: Vector[int]
    unsorted: Vector[Int32]
    sorted: Vector[Int32]
    best: Vector[int]

    nodes: Vector[Node]  # What was found, each node before its descendants.
    found: int  # How many nodes are wanted.
    work: int  # Roughly, lines read.

    # What upkeep needs to know of the sets that were passed over.
    hidden: int  # None that is too poor earns more.
    most_short: int  # None that is rich, but in too few baskets, is in more.
    least_common: int  # None that is rich, but in too many baskets, is in fewer.
    goal: int
    spare_work: int  # Work that a search at the threshold `goal` would not have done.
