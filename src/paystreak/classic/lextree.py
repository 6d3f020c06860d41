"""LexTree-2HTU: the pairs whose TWU reaches a floor, each filed under its lower item code.

It leaves out all-negative pairs. Between slides it equals a tree built afresh on the window.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.baskets import starts_of
from paystreak.classic.lists import Lists, append
from paystreak.classic.occurrences import Index
from paystreak.classic.pairing import Group, disband, is_wanted, weigh_row
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector

DELETE, INSERT = 1, 2
"""The labels of the leaving and the arriving transaction's items. An Intersec item has both."""

UNBUILT = 0
"""The floor of a tree that holds nothing of use. Slides pass it by."""


class Tree(Record):
    floor: int
    branches: Lists  # By first item, two cells a pair: the second item and the TWU.
    pairs: int
    max_pairs: int
    group: Group  # By descending code: the items among which pairs may still be missing.
    places: Vector[Int32]  # By item: where it stood when it was last in the group.


class Pairs(NamedTuple):
    firsts: np.ndarray
    seconds: np.ndarray
    twus: np.ndarray


def new_tree(index: Index, worths: np.ndarray, max_pairs: int) -> Tree:
    return Tree(branches=Lists(), max_pairs=max_pairs, group=Group(index=index, worths=worths))


def pairs_of(tree: Tree) -> Pairs:
    spans, cells = tree.branches.spans.view(), tree.branches.cells.view()
    sizes = (spans["end"] - spans["start"]) // 2
    before = starts_of(sizes)
    places = np.repeat(spans["start"] - 2 * before[:-1], sizes) + 2 * np.arange(before[-1])
    return Pairs(np.repeat(np.arange(len(spans)), sizes), cells[places], cells[places + 1])


class Seeds(Record):
    items: Vector[Int32]  # Descending.
    negative: Vector[bool]  # By item.


@kernel
def plant(tree: Tree, seeds: Seeds, floor: int) -> None:
    """Start a new tree of the pairs of some items. `grow` builds it."""
    abandon(tree)
    tree.floor = floor
    make_room(tree, len(seeds.negative))
    for place in range(len(seeds.items)):
        enrol(tree, seeds.items[place], seeds.negative[seeds.items[place]])


@kernel
def grow(tree: Tree, budget: int) -> bool:
    """Store the group's missing pairs. Returns False if the budget ran out first."""
    group = tree.group
    while group.row < len(group.members):
        if group.index.work >= budget:
            return False
        _store_row(tree)
        group.row += 1
        if tree.pairs > tree.max_pairs:
            abandon(tree)
    disband(group)
    return True


@step
def make_room(tree: Tree, items: int) -> None:
    tree.branches.spans.pad(items)
    tree.places.pad(items)


@step
def abandon(tree: Tree) -> None:
    tree.floor, tree.pairs = UNBUILT, 0
    tree.branches.spans.resize(0)
    tree.branches.cells.resize(0)
    disband(tree.group)


@step
def enrol(tree: Tree, item: int, negative: bool) -> None:
    """Add an item to the group, before its first row is weighed."""
    members = tree.group.members
    place = len(members)
    members.push()
    while place > 0 and members[place - 1].item < item:
        members[place] = members[place - 1]
        place -= 1
    member = members[place]
    member.item, member.negative, member.known_in, member.twu = item, negative, -1, 0
    tree.group.index.work += len(members) - place


@step
def _store_row(tree: Tree) -> None:
    group, branches = tree.group, tree.branches
    first = group.members[group.row].item
    tree.places[first] = group.row
    for cell in range(branches.spans[first].start, branches.spans[first].end, 2):
        place = tree.places[branches.cells[cell]]
        if place < group.row and group.members[place].item == branches.cells[cell]:
            group.members[place].known_in = group.row
    weigh_row(group)
    for place in range(len(group.weighed)):
        member = group.members[group.weighed[place]]
        if member.twu >= tree.floor and is_wanted(group, member):
            append(branches, first, member.item)
            append(branches, first, member.twu)
            tree.pairs += 1
        member.twu = 0


@step
def revalue(tree: Tree, first: int, labels: Vector[Byte], leaving: int, arriving: int) -> None:
    """Bring the pairs under one labelled item up to date, given the two transactions' worths."""
    span = tree.branches.spans[first]
    cells, cell = tree.branches.cells, span.start
    tree.group.index.work += span.end - span.start
    while cell < span.end:
        both = labels[first] & labels[cells[cell]]
        cells[cell + 1] += arriving * (both & INSERT != 0) - leaving * (both & DELETE != 0)
        if cells[cell + 1] >= tree.floor:
            cell += 2
        else:
            span.end -= 2
            cells[cell], cells[cell + 1] = cells[span.end], cells[span.end + 1]
            tree.pairs -= 1
