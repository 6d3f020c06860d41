"""LexTree-2HTU: the pairs whose TWU reaches a floor, each filed under its lower item code.

It leaves out all-negative pairs. Between slides it equals a tree built afresh on the window.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector
from paystreak.engine.classic.occurrences import ItemLists, Occurrences, append, word_twu
from paystreak.model.baskets import starts_of


class Member(Record):
    twu: int  # With the current row's member. Whoever reads it sets it back to 0.
    item: Int32
    known_in: Int32  # The last row whose pair with this member needed no weighing.
    negative: bool


class Link(Record):
    """One entry of a member's TID list, chained to earlier members' entries for that TID."""

    previous: Int32  # Below 0 for none.
    member: Int32


class Group(Record):
    """Items whose pairs' TWUs are found a row at a time. Row r pairs member r with those before."""

    index: Occurrences
    tus: Vector[int]  # By slot.
    members: Vector[Member]
    row: int
    weighed: Vector[Int32]  # The members that have a `twu`.

    links: Vector[Link]
    base: int  # The links of all earlier groups, counted so that `heads` needs no clearing.
    heads: Vector[int]  # By slot: its latest link, counted from 1 over all groups.
    shared: Vector[int]  # The places in the row's TID list whose TID an earlier member has.


@step
def disband(group: Group) -> None:
    group.members.resize(0)
    group.row = 0
    group.base += len(group.links)
    group.links.resize(0)


@step
def is_wanted(group: Group, member: Member) -> bool:
    """Whether this member's pair with the current row's is neither known nor all-negative."""
    all_negative = member.negative and group.members[group.row].negative
    return member.known_in != group.row and not all_negative


@step
def weigh_row(group: Group) -> None:
    """Give a `twu` to at least the wanted members that share some tu with the row's."""
    group.weighed.resize(0)
    if group.index.as_bits:
        _and_vectors(group)
    else:
        _meet_lists(group)


@step
def _and_vectors(group: Group) -> None:
    bits, words = group.index.bits, group.index.words
    own = group.members[group.row].item * words
    for place in range(group.row):
        member = group.members[place]
        if is_wanted(group, member):
            other, twu = member.item * words, 0
            for word in range(words):
                twu += word_twu(bits[own + word] & bits[other + word], word, group.tus)
            member.twu = twu
            group.weighed.append(place)
    group.index.work += group.row + len(group.weighed) * words


@step
def _meet_lists(group: Group) -> None:
    """Intersect one list with all the earlier ones at once, so that each list is read once."""
    index, links, shared = group.index, group.links, group.shared
    span, tids = index.tids.spans[group.members[group.row].item], index.tids.cells
    start, size, first_link = span.start, span.end - span.start, len(links)
    row, base, mask, found = group.row, group.base, index.mask, 0
    group.heads.pad(mask + 1)
    links.resize(first_link + size)
    shared.resize(size)
    for place in range(size):
        slot, link = tids[start + place] & mask, links[first_link + place]
        previous = max(group.heads[slot] - base, 0) - 1
        link.previous, link.member = previous, row
        group.heads[slot] = base + first_link + place + 1
        shared[found] = place
        found += previous >= 0
    work = size
    for hit in range(found):
        tu = group.tus[tids[start + shared[hit]] & mask]
        previous = links[first_link + shared[hit]].previous if tu > 0 else -1
        while previous >= 0:
            link = links[previous]
            if group.members[link.member].twu == 0:
                group.weighed.append(link.member)
            group.members[link.member].twu += tu
            previous = link.previous
            work += 2
    index.work += work


DELETE, INSERT = 1, 2
"""The labels of the leaving and the arriving transaction's items. An Intersec item has both."""

UNBUILT = 0
"""The floor of a tree that holds nothing of use. Slides pass it by."""


class LexTree(Record):
    floor: int
    branches: ItemLists  # By first item, two cells a pair: the second item and the TWU.
    pairs: int
    max_pairs: int
    group: Group  # By descending code: the items among which pairs may still be missing.
    places: Vector[Int32]  # By item: where it stood when it was last in the group.


class Pairs(NamedTuple):
    firsts: np.ndarray
    seconds: np.ndarray
    twus: np.ndarray


def new_tree(index: Occurrences, tus: np.ndarray, max_pairs: int) -> LexTree:
    return LexTree(branches=ItemLists(), max_pairs=max_pairs, group=Group(index=index, tus=tus))


def pairs_of(tree: LexTree) -> Pairs:
    spans, cells = tree.branches.spans.view(), tree.branches.cells.view()
    sizes = (spans["end"] - spans["start"]) // 2
    before = starts_of(sizes)
    places = np.repeat(spans["start"] - 2 * before[:-1], sizes) + 2 * np.arange(before[-1])
    return Pairs(np.repeat(np.arange(len(spans)), sizes), cells[places], cells[places + 1])


class Seeds(Record):
    items: Vector[Int32]  # Descending.
    negative: Vector[bool]  # By item.


@kernel
def start_tree(tree: LexTree, seeds: Seeds, floor: int) -> None:
    """Start a new tree of the pairs of some items. `grow` builds it."""
    abandon(tree)
    tree.floor = floor
    make_room(tree, len(seeds.negative))
    for place in range(len(seeds.items)):
        add_member(tree, seeds.items[place], seeds.negative[seeds.items[place]])


@kernel
def grow_tree(tree: LexTree, budget: int) -> bool:
    """`grow`, for Python to call."""
    return grow(tree, budget)


@step
def grow(tree: LexTree, budget: int) -> bool:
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
def make_room(tree: LexTree, items: int) -> None:
    tree.branches.spans.pad(items)
    tree.places.pad(items)


@step
def abandon(tree: LexTree) -> None:
    tree.floor, tree.pairs = UNBUILT, 0
    tree.branches.spans.resize(0)
    tree.branches.cells.resize(0)
    disband(tree.group)


@step
def add_member(tree: LexTree, item: int, negative: bool) -> None:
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
def _store_row(tree: LexTree) -> None:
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
def revalue(tree: LexTree, first: int, labels: Vector[Byte], leaving: int, arriving: int) -> None:
    """Bring the pairs under one labelled item up to date, given the two transactions' tus."""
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
