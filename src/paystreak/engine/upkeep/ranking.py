"""The sets that contend for the answer under upkeep, and a journal of how the answer changed.

Contenders stand in two heaps: the answer with its worst set on top, and the others with their best
on top. Whether the threshold moves or `top` is asked for, only those two sets need a look.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int16, Int32, Record, Vector
from paystreak.engine.sets import Node, Registry

ABSENT, OUTSIDE, INSIDE = 0, 1, 2
"""A set's standing: no contender, a contender that is not in the answer, or one that is."""


class Contender(Record):
    """A set at or near the threshold, as it is now and as it was last shown."""

    utility: int
    key: int  # Its utility when it was last placed in a heap.
    shown_utility: int  # At the last report, if it has been touched since.
    touched: int  # The number of reports made when it was last touched.
    count: Int32
    shown_count: Int32
    place: Int32  # In its heap.
    size: Int16
    standing: Byte
    shown: bool  # Whether it was in the answer at the last report.
    pending: bool  # Whether it is listed in `Ranking.pending`.
    is_sorted: bool  # Whether its items have been put in the order of their names.
    claimed: bool  # Whether a set of the forest stands for it.


class NameSpan(Record):
    """Where an item's name lies in the text of all names."""

    start: int
    end: int


class Names(Record):
    """The items' names in UTF-8, whose byte order is that of text. They break ties under `top`."""

    text: Vector[Byte]
    spans: Vector[NameSpan]


class Journal(Record):
    """The sets that entered and left, as rows of a tree. Report r has starts[r]:starts[r + 1]."""

    nodes: Vector[Node]
    entered: Vector[int]
    left: Vector[int]
    entered_starts: Vector[int]
    left_starts: Vector[int]


class ChangeLog(NamedTuple):
    """A finished journal, in arrays."""

    nodes: np.ndarray
    entered: np.ndarray
    left: np.ndarray
    entered_starts: np.ndarray
    left_starts: np.ndarray


class Ranking(Record):
    """The contenders, and which of them are the answer."""

    registry: Registry
    names: Names
    journal: Journal
    top: int
    by_average: bool  # Whether scores, and so goals and thresholds, are utilities for each item.
    exact_below: int  # Above the goal. While a set stays this high, its key need not follow it.
    reports: int
    contenders: Vector[Contender]  # By the registry's number.
    inside: Vector[Int32]
    outside: Vector[Int32]
    pending: Vector[Int32]  # Those that entered or left the answer since the last report.
    accepted: bool  # Whether the changes last written have been taken, and so count as shown.


@step
def score_of(ranking: Ranking, utility: int, size: int) -> int:
    """What a set is ranked by, rounded up, so that it is above 0 if the utility is."""
    return (utility - 1) // size + 1 if ranking.by_average else utility


@step
def placed_score(ranking: Ranking, number: int) -> int:
    return score_of(ranking, ranking.contenders[number].key, ranking.contenders[number].size)


@step
def compare_names(names: Names, one: int, other: int) -> int:
    first, second = names.spans[one], names.spans[other]
    for place in range(min(first.end - first.start, second.end - second.start)):
        difference = names.text[first.start + place] - names.text[second.start + place]
        if difference != 0:
            return difference
    return (first.end - first.start) - (second.end - second.start)


@step
def sort_by_name(ranking: Ranking, number: int) -> None:
    """Put a contender's items in the order of their names."""
    items, own = ranking.registry.items, ranking.registry.sets[number]
    ranking.contenders[number].is_sorted = True
    for start in range(own.start + 1, own.end):
        item, place = items[start], start
        while place > own.start and compare_names(ranking.names, item, items[place - 1]) < 0:
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


@step
def wins_tie(ranking: Ranking, one: int, other: int) -> bool:
    """Whether a set comes before another of equal score: by fewer items, then by name."""
    items = ranking.registry.items
    first, second = ranking.registry.sets[one], ranking.registry.sets[other]
    size = first.end - first.start
    if size != second.end - second.start:
        return size < second.end - second.start
    for number in (one, other):
        if not ranking.contenders[number].is_sorted:
            sort_by_name(ranking, number)
    for place in range(size):
        ours, theirs = items[first.start + place], items[second.start + place]
        if ours != theirs:
            return compare_names(ranking.names, ours, theirs) < 0
    return False


@step
def is_ahead(ranking: Ranking, one: int, other: int) -> bool:
    """Whether a set comes before another in the answer's order."""
    first, second = ranking.contenders[one], ranking.contenders[other]
    lead = placed_score(ranking, one) - placed_score(ranking, other)
    if lead == 0 and ranking.by_average:
        # Each falls short of the rounded score by a fraction, and the smaller shortfall leads.
        lead = -second.key % second.size * first.size - -first.key % first.size * second.size
    return lead > 0 or (lead == 0 and ranking.top > 0 and wins_tie(ranking, one, other))


@step
def is_above(ranking: Ranking, inside: bool, one: int, other: int) -> bool:
    """Whether a set belongs nearer to the top of its heap than another."""
    return is_ahead(ranking, other if inside else one, one if inside else other)


@step
def sift(ranking: Ranking, number: int, place: int) -> None:
    """Put a contender into its heap, moving up or down from a vacant place."""
    inside = ranking.contenders[number].standing == INSIDE
    heap = ranking.inside if inside else ranking.outside
    while True:
        nearer = (place - 1) >> 1
        if place == 0 or not is_above(ranking, inside, number, heap[nearer]):
            nearer = 2 * place + 1
            if nearer + 1 < len(heap):
                nearer += is_above(ranking, inside, heap[nearer + 1], heap[nearer])
            if nearer >= len(heap) or not is_above(ranking, inside, heap[nearer], number):
                break
        heap[place] = heap[nearer]
        ranking.contenders[heap[place]].place = place
        place = nearer
    heap[place] = number
    ranking.contenders[number].place = place


@step
def move(ranking: Ranking, number: int, standing: int) -> None:
    """Give a contender a standing, which may be the one it has, and its right place there."""
    contender = ranking.contenders[number]
    if (standing == INSIDE) != contender.shown and not contender.pending:
        contender.pending = True
        ranking.pending.append(number)
    if contender.standing not in (standing, ABSENT):
        heap = ranking.inside if contender.standing == INSIDE else ranking.outside
        last = heap[len(heap) - 1]
        heap.resize(len(heap) - 1)
        if last != number:
            sift(ranking, last, contender.place)
    if standing not in (contender.standing, ABSENT):
        heap = ranking.inside if standing == INSIDE else ranking.outside
        contender.place = len(heap)
        heap.append(number)
    contender.standing = standing
    if standing != ABSENT:
        sift(ranking, number, contender.place)


@step
def set_figures(ranking: Ranking, number: int, utility: int, count: int) -> None:
    """Give a contender its new utility and count, and keep those that were last shown."""
    contender = ranking.contenders[number]
    if contender.touched != ranking.reports:
        contender.touched = ranking.reports
        contender.shown_utility, contender.shown_count = contender.utility, contender.count
    contender.utility, contender.count = utility, count
    least = score_of(ranking, min(contender.key, utility), contender.size)
    if least < ranking.exact_below or contender.standing == ABSENT:
        rekey(ranking, number)


@step
def rekey(ranking: Ranking, number: int) -> None:
    """Bring a contender's key, and with it its place, up to date."""
    contender = ranking.contenders[number]
    contender.key = contender.utility
    move(ranking, number, max(contender.standing, OUTSIDE))


@step
def raise_exact_below(ranking: Ranking, exact_below: int) -> None:
    """Make the keys exact up to a higher level."""
    ranking.exact_below = exact_below
    for number in range(len(ranking.contenders)):
        contender = ranking.contenders[number]
        if contender.standing != ABSENT and contender.key != contender.utility:
            rekey(ranking, number)


@step
def balance(ranking: Ranking, threshold: int) -> int:
    """Move contenders in and out until the answer is right. Returns what a set needs to enter."""
    inside, outside = ranking.inside, ranking.outside
    while True:
        full = 0 < ranking.top <= len(inside)
        waiting = len(outside) > 0 and placed_score(ranking, outside[0]) >= threshold
        if len(inside) > 0 and (
            placed_score(ranking, inside[0]) < threshold
            or (full and waiting and is_ahead(ranking, outside[0], inside[0]))
        ):
            number, standing = inside[0], OUTSIDE
        elif waiting and not full:
            number, standing = outside[0], INSIDE
        else:
            return placed_score(ranking, inside[0]) if full else threshold
        move(ranking, number, standing)


@step
def write_set(ranking: Ranking, number: int, shown: bool) -> int:
    """Add a set to the journal's nodes, as last reported or as it is now. Returns its row."""
    nodes = ranking.journal.nodes
    own, contender = ranking.registry.sets[number], ranking.contenders[number]
    past = shown and contender.touched == ranking.reports
    for place in range(own.start, own.end):
        node = nodes.push()
        node.utility = contender.shown_utility if past else contender.utility
        node.count = contender.shown_count if past else contender.count
        node.item, node.back = ranking.registry.items[place], 1
        node.size, node.wanted = place - own.start + 1, place == own.end - 1
    return len(nodes) - 1


@step
def write_changes(ranking: Ranking) -> None:
    """Journal what entered and left since the last report. Nothing counts as shown yet."""
    journal = ranking.journal
    for place in range(len(ranking.pending)):
        number = ranking.pending[place]
        contender = ranking.contenders[number]
        if (contender.standing == INSIDE) != contender.shown:
            rows = journal.left if contender.shown else journal.entered
            rows.append(write_set(ranking, number, contender.shown))
    journal.entered_starts.append(len(journal.entered))
    journal.left_starts.append(len(journal.left))


@step
def mark_shown(ranking: Ranking) -> None:
    """Count changes from the present answer on."""
    for place in range(len(ranking.pending)):
        contender = ranking.contenders[ranking.pending[place]]
        contender.shown, contender.pending = contender.standing == INSIDE, False
    ranking.pending.resize(0)
    ranking.reports += 1
    ranking.accepted = False


@kernel
def write_answer(ranking: Ranking, shown: bool) -> None:
    """Make the journal's nodes the whole answer, as last reported or as it is now."""
    if ranking.accepted:
        mark_shown(ranking)
    ranking.journal.nodes.resize(0)
    for number in range(len(ranking.contenders)):
        contender = ranking.contenders[number]
        if contender.shown if shown else contender.standing == INSIDE:
            write_set(ranking, number, shown)
