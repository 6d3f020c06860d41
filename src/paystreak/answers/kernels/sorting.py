"""Multikey quicksort (Bentley and Sedgewick, 1997) of sets into the answer's order.

A stretch of sets is sorted by one 64-bit key. Only sets that tie get their next key, so most are
never spelt out, and memory is two words a set however long the sets are.
"""

from __future__ import annotations

from paystreak.answers.kernels.spelling import Speller, Spelling, spell
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Record, Vector

GROUP, UTILITY, SIZE, ITEMS = range(4)
"""The keys in turn. From ITEMS on, each holds the ranks of as many further items as fit."""

_SHORT = 16


class Stretch(Record):
    first: int
    end: int
    level: int
    keyed: int  # The keys up to here are those of this level.


class Sorting(Record):
    spelling: Spelling
    speller: Speller
    bits: int  # Of the highest rank.
    order: Vector[int]
    keys: Vector[int]  # By place in `order`. The groups, at the start.
    stack: Vector[Stretch]
    started: bool


@kernel
def sort(sorting: Sorting, level: int, amount: int) -> bool:
    """Sort from this level on, for about `amount` moves. Returns whether the order is final."""
    stack = sorting.stack
    if not sorting.started:
        sorting.started = True
        postpone(sorting, 0, len(sorting.order), level, level == GROUP)
    while len(stack) > 0 and amount > 0:
        top = stack[len(stack) - 1]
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
    # Past the last item of the longest set, the sets that still tie are the same set.
    spent = (level - ITEMS) * (63 // sorting.bits) >= sorting.spelling.largest
    if end - first > 1 and not spent:
        stretch = sorting.stack.push()
        stretch.first, stretch.end, stretch.level = first, end, level
        stretch.keyed = end if has_keys else first


@step
def key_of(sorting: Sorting, index: int, level: int) -> int:
    spelling, ranks = sorting.spelling, sorting.speller.ranks
    node = spelling.rows[index]
    if level == UTILITY:
        return -spelling.nodes[node].utility
    if level == SIZE:
        return spelling.nodes[node].size
    spell(spelling, sorting.speller, node)
    key, width = 0, 63 // sorting.bits
    for place in range((level - ITEMS) * width, min((level - ITEMS + 1) * width, len(ranks))):
        key = key << sorting.bits | ranks[place]
    return key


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
    """Sort a short stretch by insertion, and pass its ties on to the next key."""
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
