"""The sets that contend for the answer under upkeep, and a journal of how the answer changed.

Contenders stand in two heaps: the answer with its worst set on top, and the rest with their best
on top. Whether the threshold moves or `top` is asked for, only those two sets need a look.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector
from paystreak.engine.registry import Registry
from paystreak.engine.sets import Node

ABSENT, OUTSIDE, INSIDE = 0, 1, 2


class Entry(Record):
    utility: int
    key: int  # Its utility when it was last placed. See `Board.calm`.
    shown_utility: int  # At the last report, if it has been touched since.
    touched: int  # The number of reports made when it was last touched.
    count: Int32
    shown_count: Int32
    place: Int32  # In its heap.
    standing: Byte
    shown: bool  # Whether it was in the answer at the last report.
    pending: bool
    spelt: bool  # Whether its items have been put in the order of their names.
    claimed: bool  # Whether a twig has it.


class Spelling(Record):
    start: int
    end: int


class Names(Record):
    """By code, in UTF-8, whose byte order is the order of text. Only ties under `top` need it."""

    text: Vector[Byte]
    spellings: Vector[Spelling]


class Journal(Record):
    """The sets that entered and left, as rows of a tree. Report r has starts[r]:starts[r + 1]."""

    nodes: Vector[Node]
    entered: Vector[int]
    left: Vector[int]
    entered_starts: Vector[int]
    left_starts: Vector[int]


class Chronicle(NamedTuple):
    """A finished journal."""

    nodes: np.ndarray
    entered: np.ndarray
    left: np.ndarray
    entered_starts: np.ndarray
    left_starts: np.ndarray


class Board(Record):
    registry: Registry
    names: Names
    journal: Journal
    top: int
    calm: int  # At or above the goal. While a set stays this high, its key need not follow it.
    reports: int
    entries: Vector[Entry]  # By the registry's number.
    inside: Vector[Int32]
    outside: Vector[Int32]
    pending: Vector[Int32]  # Entries that moved into or out of the answer since the last report.


@step
def compare_names(names: Names, one: int, other: int) -> int:
    first, second = names.spellings[one], names.spellings[other]
    for place in range(min(first.end - first.start, second.end - second.start)):
        difference = names.text[first.start + place] - names.text[second.start + place]
        if difference != 0:
            return difference
    return (first.end - first.start) - (second.end - second.start)


@step
def spell(board: Board, number: int) -> None:
    items, own = board.registry.items, board.registry.sets[number]
    board.entries[number].spelt = True
    for start in range(own.start + 1, own.end):
        item, place = items[start], start
        while place > own.start and compare_names(board.names, item, items[place - 1]) < 0:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


@step
def wins_tie(board: Board, one: int, other: int) -> bool:
    items, first, second = (
        board.registry.items,
        board.registry.sets[one],
        board.registry.sets[other],
    )
    size = first.end - first.start
    if size != second.end - second.start:
        return size < second.end - second.start
    for number in (one, other):
        if not board.entries[number].spelt:
            spell(board, number)
    for place in range(size):
        ours, theirs = items[first.start + place], items[second.start + place]
        if ours != theirs:
            return compare_names(board.names, ours, theirs) < 0
    return False


@step
def is_ahead(board: Board, one: int, other: int) -> bool:
    lead = board.entries[one].key - board.entries[other].key
    return lead > 0 or (lead == 0 and board.top > 0 and wins_tie(board, one, other))


@step
def is_above(board: Board, inside: bool, one: int, other: int) -> bool:
    return is_ahead(board, other if inside else one, one if inside else other)


@step
def sift(board: Board, number: int, place: int) -> None:
    """Put an entry into its heap, moving up or down from a vacant place."""
    inside = board.entries[number].standing == INSIDE
    heap = board.inside if inside else board.outside
    while True:
        nearer = (place - 1) >> 1
        if place == 0 or not is_above(board, inside, number, heap[nearer]):
            nearer = 2 * place + 1
            if nearer + 1 < len(heap):
                nearer += is_above(board, inside, heap[nearer + 1], heap[nearer])
            if nearer >= len(heap) or not is_above(board, inside, heap[nearer], number):
                break
        heap[place] = heap[nearer]
        board.entries[heap[place]].place = place
        place = nearer
    heap[place] = number
    board.entries[number].place = place


@step
def move(board: Board, number: int, standing: int) -> None:
    """Give an entry a standing, which may be the one it has, and its right place there."""
    entry = board.entries[number]
    if (standing == INSIDE) != entry.shown and not entry.pending:
        entry.pending = True
        board.pending.append(number)
    if entry.standing not in (standing, ABSENT):
        heap = board.inside if entry.standing == INSIDE else board.outside
        last = heap[len(heap) - 1]
        heap.resize(len(heap) - 1)
        if last != number:
            sift(board, last, entry.place)
    if standing not in (entry.standing, ABSENT):
        heap = board.inside if standing == INSIDE else board.outside
        entry.place = len(heap)
        heap.append(number)
    entry.standing = standing
    if standing != ABSENT:
        sift(board, number, entry.place)


@step
def post(board: Board, number: int, utility: int, count: int) -> None:
    """Note a contender's figures."""
    entry = board.entries[number]
    if entry.touched != board.reports:
        entry.touched = board.reports
        entry.shown_utility, entry.shown_count = entry.utility, entry.count
    entry.utility, entry.count = utility, count
    if min(entry.key, utility) < board.calm or entry.standing == ABSENT:
        rekey(board, number)


@step
def rekey(board: Board, number: int) -> None:
    entry = board.entries[number]
    entry.key = entry.utility
    move(board, number, max(entry.standing, OUTSIDE))


@step
def raise_calm(board: Board, calm: int) -> None:
    board.calm = calm
    for number in range(len(board.entries)):
        entry = board.entries[number]
        if entry.standing != ABSENT and entry.key != entry.utility:
            rekey(board, number)


@step
def balance(board: Board, threshold: int) -> int:
    """Make the answer the right contenders. Returns what another set needs, to change it."""
    inside, outside = board.inside, board.outside
    while True:
        full = 0 < board.top <= len(inside)
        waiting = len(outside) > 0 and board.entries[outside[0]].key >= threshold
        if len(inside) > 0 and (
            board.entries[inside[0]].key < threshold
            or (full and waiting and is_ahead(board, outside[0], inside[0]))
        ):
            number, standing = inside[0], OUTSIDE
        elif waiting and not full:
            number, standing = outside[0], INSIDE
        else:
            return board.entries[inside[0]].key if full else threshold
        move(board, number, standing)


@step
def write_set(board: Board, number: int, shown: bool) -> int:
    """Add a set to the journal's nodes, as last reported or as it is now. Returns its row."""
    nodes, own, entry = board.journal.nodes, board.registry.sets[number], board.entries[number]
    past = shown and entry.touched == board.reports
    for place in range(own.start, own.end):
        node = nodes.push()
        node.utility = entry.shown_utility if past else entry.utility
        node.count = entry.shown_count if past else entry.count
        node.item, node.back = board.registry.items[place], 1
        node.size, node.wanted = place - own.start + 1, place == own.end - 1
    return len(nodes) - 1


@step
def report(board: Board) -> None:
    """Journal what entered and left since the last report."""
    journal = board.journal
    for place in range(len(board.pending)):
        number = board.pending[place]
        entry = board.entries[number]
        if (entry.standing == INSIDE) != entry.shown:
            rows = journal.left if entry.shown else journal.entered
            rows.append(write_set(board, number, entry.shown))
        entry.shown, entry.pending = entry.standing == INSIDE, False
    board.pending.resize(0)
    board.reports += 1
    journal.entered_starts.append(len(journal.entered))
    journal.left_starts.append(len(journal.left))


@kernel
def write_answer(board: Board, shown: bool) -> None:
    """Add the whole answer to the journal's nodes, as last reported or as it is now."""
    for number in range(len(board.entries)):
        entry = board.entries[number]
        if entry.shown if shown else entry.standing == INSIDE:
            write_set(board, number, shown)
