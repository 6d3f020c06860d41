"""The answer's order: score descending, then fewer items, then items ascending by name.

It is a multikey quicksort (Bentley and Sedgewick, 1997). A run of sets is sorted by one 64-bit key,
and only the sets that tie get their next key. So most are never spelt out, and memory is two words
a set however long the sets are.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import prefetch, scramble
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.search.primitives import sort_by_key
from paystreak.engine.sets import Node, Sets
from paystreak.model.baskets import starts_of

_AHEAD = 16
_LONG = 200  # Items in a set. Past this, nothing may take time by their square.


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
    keys: Vector[int]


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
    if len(ranks) > _LONG:
        speller.keys.resize(len(ranks))
        for place in range(len(ranks)):
            speller.keys[place] = ranks[place] = spelling.rank_of[spelling.nodes[node].item]
            node -= spelling.nodes[node].back
        sort_by_key(speller.keys, ranks, 0, len(ranks))
        return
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


GROUP, SCORE, SIZE, ITEMS = range(4)
"""The keys in turn. From ITEMS on, each holds the ranks of as many further items as fit."""

_SHORT = 16


class Unsorted(Record):
    """Places first:end, whose sets tie on every level before this one."""

    first: int
    end: int
    level: int
    keyed: int  # The keys up to here are those of this level.


class Sorting(Record):
    """The state of a sort, which can pause."""

    spelling: Spelling
    speller: Speller
    bits: int  # Of the highest rank.
    order: Vector[int]
    keys: Vector[int]  # By place in `order`. At the start, those of the first level.
    scores: Vector[int]  # By row, and only if the first level is GROUP.
    stack: Vector[Unsorted]
    started: bool


@kernel
def sort(sorting: Sorting, level: int, amount: int) -> bool:
    """Sort from this level on, for about `amount` moves. Returns whether the order is final."""
    stack = sorting.stack
    if not sorting.started:
        sorting.started = True
        postpone(sorting, 0, len(sorting.order), level, True)
    while len(stack) > 0 and amount > 0:
        top = stack[len(stack) - 1]
        if top.keyed == top.first and top.level > ITEMS + _LONG * sorting.bits // 63:
            top.level = max(top.level, first_level_apart(sorting, top.first, top.end))
        first, end, level = top.first, top.end, top.level
        if top.keyed < end:
            until = min(end, top.keyed + amount // 16 + 1)
            for place in range(top.keyed, until):
                sorting.keys[place] = key_of(sorting, sorting.order[place], level)
            amount -= 16 * (until - top.keyed)
            top.keyed = until
            continue
        stack.resize(len(stack) - 1)
        amount -= end - first
        if end - first <= _SHORT:
            finish(sorting, first, end, level)
        else:
            split(sorting, first, end, level)
    return len(stack) == 0


@step
def postpone(sorting: Sorting, first: int, end: int, level: int, has_keys: bool) -> None:
    """Put a run on the stack, unless it is already in order."""
    # Past the last item of the longest set, the sets that still tie are the same set.
    spent = (level - ITEMS) * (63 // sorting.bits) >= sorting.spelling.largest
    if end - first > 1 and not spent:
        run = sorting.stack.push()
        run.first, run.end, run.level = first, end, level
        run.keyed = end if has_keys else first


@step
def key_of(sorting: Sorting, index: int, level: int) -> int:
    spelling, ranks = sorting.spelling, sorting.speller.ranks
    node = spelling.rows[index]
    if level == SCORE:
        return -sorting.scores[index]
    if level == SIZE:
        return spelling.nodes[node].size
    spell(spelling, sorting.speller, node)
    key, width = 0, 63 // sorting.bits
    for place in range((level - ITEMS) * width, min((level - ITEMS + 1) * width, len(ranks))):
        key = key << sorting.bits | ranks[place]
    return key


@step
def first_level_apart(sorting: Sorting, first: int, end: int) -> int:
    """For long sets of one size, which may share thousands of their first items."""
    spelling, speller = sorting.spelling, sorting.speller
    shared = speller.lists
    for index in range(first, end):
        spell(spelling, speller, spelling.rows[sorting.order[index]])
        if index == first:
            shared.resize(len(speller.ranks))
        for place in range(len(shared)):
            if index == first:
                shared[place] = speller.ranks[place]
            elif shared[place] != speller.ranks[place]:
                shared.resize(place)
                break
    return ITEMS + len(shared) // (63 // sorting.bits)


@step
def split(sorting: Sorting, first: int, end: int, level: int) -> None:
    """Part the keys below a pivot from the rest or, if there are none, those equal to it."""
    keys, size = sorting.keys, end - first
    a = keys[first + scramble(first + end) % size]
    b = keys[first + scramble(first - end) % size]
    pivot = max(min(a, b), min(max(a, b), keys[first + size // 2]))
    middle = gather_below(sorting, first, end, pivot)
    if middle > first:
        postpone(sorting, first, middle, level, True)
    else:
        middle = gather_below(sorting, first, end, pivot + 1)
        postpone(sorting, first, middle, level + 1, False)
    postpone(sorting, middle, end, level, True)


@step
def gather_below(sorting: Sorting, first: int, end: int, pivot: int) -> int:
    """Every element is swapped, so that no branch depends on a key."""
    keys, order, middle = sorting.keys, sorting.order, first
    for place in range(first, end):
        key, index = keys[place], order[place]
        keys[place], order[place] = keys[middle], order[middle]
        keys[middle], order[middle] = key, index
        middle += key < pivot
    return middle


@step
def finish(sorting: Sorting, first: int, end: int, level: int) -> None:
    """Sort a short run by insertion, and pass its ties on to the next key."""
    keys, order = sorting.keys, sorting.order
    for start in range(first + 1, end):
        key, index, place = keys[start], order[start], start
        while place > first and keys[place - 1] > key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, index
    for place in range(first + 1, end + 1):
        if place == end or keys[place] != keys[first]:
            if place - first > 1:
                postpone(sorting, first, place, level + 1, False)
            first = place


_MOVES = 10_000_000  # Between two returns to Python, where Ctrl-C is seen.


class Alphabet:
    """The names that occur in some sets, ascending. A catalogue may hold millions of others."""

    def __init__(self, sets: Sets, names: Sequence[str]) -> None:
        rank_of = np.zeros(len(names), np.int32)
        self.sets = sets
        self.spelling = Spelling(nodes=sets.nodes, rows=sets.rows, rank_of=rank_of)
        find_codes(self.spelling, Speller())
        codes = sorted(self.spelling.codes.view().tolist(), key=names.__getitem__)
        rank_of[codes] = np.arange(len(codes))
        self.names = [names[code] for code in codes]

    def lists(self) -> tuple[np.ndarray, np.ndarray]:
        """Set s holds the names at ranks[starts[s]:starts[s + 1]], which ascend."""
        speller = Speller()
        spell_all(self.spelling, speller)
        return starts_of(self.sets.sizes), speller.lists.take()


def best_first(sets: Sets, names: Sequence[str], groups: np.ndarray | None = None) -> np.ndarray:
    """The indexes of the sets in the answer's order, within ascending `groups` if given."""
    order = np.arange(len(sets))
    if len(sets) > 1:
        alphabet = Alphabet(sets, names)
        sorting = Sorting(
            spelling=alphabet.spelling,
            speller=Speller(),
            bits=len(alphabet.names).bit_length(),
            order=order,
            keys=-sets.scores if groups is None else groups.astype(np.int64),
            scores=() if groups is None else sets.scores,
        )
        while not sort(sorting, SCORE if groups is None else GROUP, _MOVES):
            pass
    return order
