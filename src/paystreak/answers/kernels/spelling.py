"""From the nodes of a tree to each set's items, in the order of their names."""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import prefetch
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.sets import Node

_AHEAD = 16


class Spelling(Record):
    """Some sets, and the ranks of their items' names. Threads may share one once it is ranked."""

    nodes: Vector[Node]
    rows: Vector[int]
    rank_of: Vector[Int32]  # By code.
    codes: Vector[Int32]  # Those that occur.
    largest: int  # The most items in a set.


class Speller(Record):
    """One thread's room for one set at a time."""

    ranks: Vector[Int32]
    path: Vector[int]  # The nodes that led to the last set, from its first item on.
    lists: Vector[Int32]


@step
def follow(spelling: Spelling, speller: Speller, node: int) -> int:
    """Make `path` lead to a node. Returns how many of its first items the last path shared."""
    path, known, size = speller.path, len(speller.path), spelling.nodes[node].size
    path.resize(size)
    while size > 0 and (size > known or path[size - 1] != node):
        size -= 1
        path[size] = node
        node -= spelling.nodes[node].back
    return size


@kernel
def find_codes(spelling: Spelling, speller: Speller) -> None:
    """Fill `codes` and `largest`. `rank_of` must be all zeros, and marks the codes found."""
    for row in range(len(spelling.rows)):
        look_ahead(spelling, row)
        shared = follow(spelling, speller, spelling.rows[row])
        spelling.largest = max(spelling.largest, len(speller.path))
        for place in range(shared, len(speller.path)):
            code = spelling.nodes[speller.path[place]].item
            if spelling.rank_of[code] == 0:
                spelling.rank_of[code] = 1
                spelling.codes.append(code)


@step
def spell(spelling: Spelling, speller: Speller, node: int) -> None:
    """Put the ranks of a set's items in `ranks`, ascending."""
    ranks = speller.ranks
    ranks.resize(spelling.nodes[node].size)
    for known in range(len(ranks)):
        rank = spelling.rank_of[spelling.nodes[node].item]
        node -= spelling.nodes[node].back
        below = -1
        for place in range(known):  # An insertion with no branch to mispredict.
            ranks[place], below = max(below, min(ranks[place], rank)), ranks[place]
        ranks[known] = max(below, rank)


@step
def look_ahead(spelling: Spelling, row: int) -> None:
    """Rows in the answer's order lie all over the tree, so start loading one that comes soon."""
    if row + _AHEAD < len(spelling.rows):
        node = spelling.rows[row + _AHEAD]
        prefetch(spelling.nodes, node)
        node = spelling.rows[row + _AHEAD // 2]
        prefetch(spelling.nodes, node - spelling.nodes[node].back)


@kernel
def spell_all(spelling: Spelling, speller: Speller) -> None:
    """Lay the ranks of every set end to end in `lists`."""
    for row in range(len(spelling.rows)):
        look_ahead(spelling, row)
        spell(spelling, speller, spelling.rows[row])
        for place in range(len(speller.ranks)):
            speller.lists.append(speller.ranks[place])
