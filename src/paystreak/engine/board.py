"""The sets that contend for the answer under upkeep, and a journal of how the answer changed.

Contenders stand in two heaps: the answer with its worst set on top, and the rest with their best
on top. Whether the threshold moves or `top` is asked for, only those two sets need a look.
"""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector
from paystreak.engine.registry import Registry
from paystreak.engine.sets import Node

ABSENT, OUTSIDE, INSIDE = 0, 1, 2


class Entry(Record):
    utility: int
    shown_utility: int
    count: Int32
    shown_count: Int32  # 0 unless the set was in the answer when that was last reported.
    place: Int32  # In its heap.
    standing: Byte
    pending: bool
    spelt: bool  # Whether its items have been put in the order of their names.


class Spelling(Record):
    start: int
    end: int


class Names(Record):
    """By code, in UTF-8, whose byte order is the order of text. Only ties under `top` need it."""

    text: Vector[Byte]
    spellings: Vector[Spelling]


class Update(Record):
    entry: Int32
    row: Int32  # The entry's node from now on, or -1 if it has left the answer.


class Mark(Record):
    """How long the journal's lists were at the end of a report."""

    entered: int
    left: int
    updates: int


class Journal(Record):
    nodes: Vector[Node]
    entered: Vector[int]  # Rows of `nodes`.
    left: Vector[int]
    updates: Vector[Update]  # Kept only if `whole`: enough to replay the answer.
    marks: Vector[Mark]
    whole: bool


class Board(Record):
    registry: Registry
    names: Names
    journal: Journal
    top: int
    entries: Vector[Entry]  # By the registry's number.
    inside: Vector[Int32]
    outside: Vector[Int32]
    pending: Vector[Int32]  # Entries that changed in, into or out of the answer since a report.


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
    lead = board.entries[one].utility - board.entries[other].utility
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
    if INSIDE in (standing, entry.standing) and not entry.pending:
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
    board.entries.pad(number + 1)
    entry = board.entries[number]
    entry.utility, entry.count = utility, count
    move(board, number, max(entry.standing, OUTSIDE))


@step
def balance(board: Board, threshold: int) -> int:
    """Make the answer the right contenders. Returns what another set needs, to change it."""
    inside, outside = board.inside, board.outside
    while True:
        full = 0 < board.top <= len(inside)
        waiting = len(outside) > 0 and board.entries[outside[0]].utility >= threshold
        if len(inside) > 0 and (
            board.entries[inside[0]].utility < threshold
            or (full and waiting and is_ahead(board, outside[0], inside[0]))
        ):
            number, standing = inside[0], OUTSIDE
        elif waiting and not full:
            number, standing = outside[0], INSIDE
        else:
            return board.entries[inside[0]].utility if full else threshold
        move(board, number, standing)


@step
def write_set(board: Board, number: int, utility: int, count: int) -> int:
    """Add a set to the journal's nodes. Returns its row."""
    nodes, own = board.journal.nodes, board.registry.sets[number]
    for place in range(own.start, own.end):
        node = nodes.push()
        node.utility, node.count, node.item = utility, count, board.registry.items[place]
        node.back, node.size, node.wanted = 1, place - own.start + 1, place == own.end - 1
    return len(nodes) - 1


@step
def note_update(journal: Journal, number: int, row: int) -> None:
    update = journal.updates.push()
    update.entry, update.row = number, row


@step
def report(board: Board) -> None:
    """Journal what changed since the last report."""
    journal = board.journal
    for place in range(len(board.pending)):
        number = board.pending[place]
        entry, row = board.entries[number], -1
        was_shown, entry.pending = entry.shown_count > 0, False
        if entry.standing == INSIDE:
            if journal.whole or not was_shown:
                row = write_set(board, number, entry.utility, entry.count)
            if not was_shown:
                journal.entered.append(row)
            entry.shown_utility, entry.shown_count = entry.utility, entry.count
        elif was_shown:
            journal.left.append(write_set(board, number, entry.shown_utility, entry.shown_count))
            entry.shown_count = 0
        if journal.whole:
            note_update(journal, number, row)
    board.pending.resize(0)
    mark = journal.marks.push()
    mark.entered, mark.left = len(journal.entered), len(journal.left)
    mark.updates = len(journal.updates)


@kernel
def write_answer(board: Board, shown: bool) -> None:
    """Journal every set of the answer as an update: as it was last reported, or as it is now."""
    for number in range(len(board.entries)):
        entry = board.entries[number]
        if entry.shown_count > 0 if shown else entry.standing == INSIDE:
            utility = entry.shown_utility if shown else entry.utility
            count = entry.shown_count if shown else entry.count
            note_update(board.journal, number, write_set(board, number, utility, count))
