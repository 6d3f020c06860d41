"""What upkeep keeps: per class, a tree of the sets near or above the threshold, with exact sums.

Only subsets of an arriving or leaving basket change. Those in the trees are adjusted. For all the
others a class keeps `hidden`, a bound on what any of them earns, which grows by the most that one
could have gained. The answer is exact while no class's `hidden` reaches the threshold.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int16, Int32, Record, Vector
from paystreak.engine.registry import register
from paystreak.engine.state import Search
from paystreak.engine.upkeep.board import ABSENT, Board, move, post

NEVER = 2**40
"""As a count: further from any limit than a stream can move it."""

NOT_IN_BASKET = -(2**63)
NO_ENTRY = -1


class Twig(Record):
    """A set in a class's tree. Its descendants follow it."""

    utility: int
    count: Int32
    item: Int32
    back: Int32  # How far before it its parent stands.
    span: Int32  # It and its descendants.
    entry: Int32  # On the board, while it contends.
    size: Int16


class Class(Record):
    """An item's tree, whose root is the item alone, and what is known of the sets not in it."""

    hidden: int
    reach: int  # A looser bound on the same sets, which falls again as baskets leave.
    most_short: int  # As in `Search`, but moved by every basket that could have changed it.
    least_common: int
    root: Int32
    twig_room: Int32
    occurrence_room: Int32  # Where the room for its occurrences ends.
    watched: bool
    margin: float  # How far below the threshold its tree goes, as a share of it.


class Forest(Record):
    search: Search
    board: Board
    classes: Vector[Class]  # By rank.
    twigs: Vector[Twig]
    live_twigs: int
    alarm: int  # At or below the threshold. Sets that reach it contend, and classes are watched.
    max_count: int
    watched: Vector[Int32]
    orphans: Vector[Int32]  # The entries of a tree that is being replaced.
    values: Vector[int]  # By code: the value in the basket at hand.
    prefixes: Vector[int]  # By size.


@step
def walk(forest: Forest, rank: int, sign: int) -> int:
    """Add the basket at hand to a class's sets that it holds, or take it away. Returns how many."""
    twigs = forest.twigs
    index = forest.classes[rank].root
    end, work, held = index + twigs[index].span, 0, 0
    while index < end:
        twig = twigs[index]
        value = forest.values[twig.item]
        work += 1
        if value == NOT_IN_BASKET:
            index += twig.span
            continue
        utility = forest.prefixes[twig.size] = forest.prefixes[twig.size - 1] + value
        twig.utility += sign * utility
        twig.count += sign
        held += 1
        if twig.entry != NO_ENTRY or twig.utility >= forest.alarm:
            review(forest, index)
        index += 1
    forest.search.work += 2 * work
    return held


@step
def review(forest: Forest, index: int) -> None:
    """Post a set on the board, or withdraw it."""
    twig, limits, board = forest.twigs[index], forest.search.limits, forest.board
    if (
        twig.utility >= forest.alarm
        and twig.size >= limits.min_size
        and limits.min_count <= twig.count <= forest.max_count
    ):
        if twig.entry == NO_ENTRY:
            claim_entry(forest, index)
        post(board, twig.entry, twig.utility, twig.count)
        forest.search.work += 4
    elif twig.entry != NO_ENTRY:
        move(board, twig.entry, ABSENT)
        twig.entry = NO_ENTRY


@step
def claim_entry(forest: Forest, index: int) -> None:
    twig, board = forest.twigs[index], forest.board
    for _ in range(twig.size):
        board.registry.items.append(forest.twigs[index].item)
        index -= forest.twigs[index].back
    twig.entry = register(board.registry, twig.size)
    board.entries.pad(twig.entry + 1)
    board.entries[twig.entry].claimed = True
    forest.search.work += 30 + 4 * twig.size


@step
def may_hide(forest: Forest, own: Class, utility: int) -> bool:
    """Whether a set that is not in the class's tree may be an answer of this utility or more."""
    return own.reach >= utility and (
        own.hidden >= utility
        or own.most_short >= forest.search.limits.min_count
        or own.least_common <= forest.max_count
    )


@step
def watch(forest: Forest, rank: int) -> None:
    own = forest.classes[rank]
    if not own.watched and may_hide(forest, own, forest.alarm):
        own.watched = True
        forest.watched.append(rank)


@step
def review_all(forest: Forest) -> None:
    """Look at every set and class again, as the alarm has fallen or `max_count` has moved."""
    for rank in range(len(forest.classes)):
        own = forest.classes[rank]
        if own.twig_room > 0:
            watch(forest, rank)
            for index in range(own.root, own.root + forest.twigs[own.root].span):
                if forest.twigs[index].utility >= forest.alarm or forest.twigs[index].entry >= 0:
                    review(forest, index)
    forest.search.work += len(forest.classes) + forest.live_twigs


@step
def graft(forest: Forest, rank: int) -> None:
    """Make what the search has just found the class's tree."""
    search, twigs, own = forest.search, forest.twigs, forest.classes[rank]
    board, old, size = forest.board, twigs[own.root].span, max(len(search.nodes), 1)
    forest.orphans.resize(0)
    for index in range(own.root + 1, own.root + old):
        if twigs[index].entry != NO_ENTRY:
            forest.orphans.append(twigs[index].entry)
            board.entries[twigs[index].entry].claimed = False
    if size > own.twig_room:
        root, own.twig_room = len(twigs), size + size // 2
        twigs.resize(root + own.twig_room)
        twigs[root] = twigs[own.root]
        own.root = root
    twigs[own.root].span = 1
    for place in range(1, size):
        node, twig = search.nodes[place], twigs[own.root + place]
        twig.utility, twig.count, twig.item = node.utility, node.count, node.item
        twig.back, twig.size, twig.span, twig.entry = node.back, node.size, 1, NO_ENTRY
    for index in range(own.root + size - 1, own.root, -1):
        twigs[index - twigs[index].back].span += twigs[index].span
        if twigs[index].utility >= forest.alarm:
            review(forest, index)
    for place in range(len(forest.orphans)):
        if not board.entries[forest.orphans[place]].claimed:
            move(board, forest.orphans[place], ABSENT)
    forest.live_twigs += size - old
    own.hidden, own.most_short = search.hidden, search.most_short
    own.least_common = search.least_common
