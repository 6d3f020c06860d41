"""From the nodes of a tree to each set's items, in the order of their names."""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.sets import Node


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
        rank, place = spelling.rank_of[spelling.nodes[node].item], known
        node -= spelling.nodes[node].back
        while place > 0 and ranks[place - 1] > rank:
            ranks[place] = ranks[place - 1]
            place -= 1
        ranks[place] = rank


@kernel
def spell_all(spelling: Spelling, speller: Speller) -> None:
    """Lay the ranks of every set end to end in `lists`."""
    for row in range(len(spelling.rows)):
        spell(spelling, speller, spelling.rows[row])
        for place in range(len(speller.ranks)):
            speller.lists.append(speller.ranks[place])
