"""The state of one thread's depth-first search. It is all in vectors, so a search can pause.

To *expand* a set is to find its children: the sets with one more item, out of those that come
later in its parent's order. Children, projections and lines are stacks. A frame owns the top of
each, and gives it back when it closes.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.limits import Limits
from paystreak.engine.search.correlation import Correlation
from paystreak.engine.search.cover import Cover
from paystreak.engine.search.database import Database
from paystreak.engine.sets import Node
from paystreak.engine.surplus import Chance


class Scored(Record):
    """A set among the top k, by all that decides its place here."""

    score: int
    size: int


class TopK(Record):
    """The best sets so far, as a heap whose root is the one that another set must match."""

    top: int
    heap: Vector[Scored]


@step
def is_behind(score: int, size: int, other: Scored) -> bool:
    """Whether a set comes after another. Names are not known here, so sets may be level."""
    return score < other.score or (score == other.score and size > other.size)


@step
def is_outranked(top_k: TopK, score: int, size: int) -> bool:
    """Whether `top` known sets all come before a set of this score and size."""
    return 0 < top_k.top == len(top_k.heap) and is_behind(score, size, top_k.heap[0])


@step
def offer(top_k: TopK, score: int, size: int) -> int:
    """Take in a set that is not outranked. Returns the least score that can still be in the top."""
    heap = top_k.heap
    if len(heap) < top_k.top:
        place = len(heap)
        heap.push()
        while place > 0 and is_behind(score, size, heap[(place - 1) >> 1]):
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
    else:
        place = 0
        while 2 * place + 1 < len(heap):
            below = 2 * place + 1
            if below + 1 < len(heap):
                below += is_behind(heap[below + 1].score, heap[below + 1].size, heap[below])
            if is_behind(score, size, heap[below]):
                break
            heap[place] = heap[below]
            place = below
    heap[place].score, heap[place].size = score, size
    return heap[0].score if len(heap) == top_k.top else 0


ANY = -1
"""In place of the rank of an item that every extension must hold: there is none."""


class Projection(Record):
    """A projected transaction: a set in `count` baskets that have the same later items.

    Those items are the lines start:end. A set's projections are its projected database.
    """

    prefix: int  # The set's utility in those baskets.
    bound: int  # The prefix plus the remaining utility.
    start: Int32
    end: Int32
    count: Int32
    key: Int32  # A bit for each later sibling that it holds, where its row's key has bits.


class Row(Record):
    """A merged transaction: projections that are equal once unpromising items are dropped."""

    prefix: int
    key: int  # Equal for rows of the same items.
    start: Int32
    end: Int32
    count: Int32


class LocalUtility(Record):
    """A bound on every extension that holds one item, of the set that is being expanded."""

    bound: int
    key: int  # Its part in a row's key, or 0 if it was dropped.
    count: Int32
    child: Int32  # Its place among the children. If it was dropped, 0, which no row reads.


class Earnings(Record):
    """What bounds a surplus or an average: sums over the rows with one item."""

    earned: int  # The item's own values.
    gain: int  # The positive ones.
    prefix: int  # The positive prefixes.
    mean: int  # The most that an extension with the item earns for each member.
    bound: int
    count: int


NO_GROUP = -1


class Ancestors(Record):
    """The categories above each item or category: codes[firsts[code]:ends[code]]."""

    firsts: Vector[int]
    ends: Vector[int]
    codes: Vector[Int32]


class Child(Record):
    """A set with one more item than the set of its frame, waiting to be visited."""

    utility: int
    bound: int  # The subtree utility: no strict extension earns more.
    count: Int32
    rank: Int32
    first_projection: Int32
    end_projection: Int32


class Frame(Record):
    """An expanded set, whose children first:end are visited in turn.

    A set whose projected database has merged into a single row is *lone*. It needs no children:
    first:end are then the lines of that row, by descending value.
    """

    utility: int  # Only when lone: of the set, in that row.
    count: int
    node: int
    first: int
    next: int
    end: int
    lone: bool
    by_name: bool  # Whether lines of equal value are in the order of their names.
    skipped: int  # Only when lone: the row's lines before `first` that are not in the set.
    swaps: int  # The ways to swap one of the set's lines for an earlier one that it lacks.
    noted: int  # The cover knows of the children before this one.
    child_mark: int
    projection_mark: int
    line_mark: int


class Search(Record):
    """One thread's search: what it is asked, its stacks, its scratch space and what it found."""

    database: Database
    limits: Limits
    top_k: TopK
    cover: Cover
    covering: bool  # Whether the question needs to know each set's baskets.
    sifting: bool  # Whether any of the next inputs has a say in which items may extend a set.
    by_surplus: bool
    chance: Chance
    by_average: bool
    average_shift: int  # An average's score is this many bits finer than a utility.
    least_by_size: Vector[int]  # Under `min_average`, the least utility of a set of each size.
    correlating: bool
    correlation: Correlation
    groups: Vector[Int32]  # By code, if no two items of a set may share one.
    kin: Ancestors  # Empty unless there are levels.
    name_order: Vector[int]  # By code. It is only worked out where many sets tie under `top`.
    threshold: int  # Rises under `top`, and is a floor below the question's under upkeep.
    max_count: int

    frames: Vector[Frame]
    children: Vector[Child]
    projections: Vector[Projection]
    items: Vector[Int32]  # Of lines: an index into `children`, or a rank if the row is lone.
    values: Vector[int]
    claims: Vector[int]  # By rank, shared: the class's children that threads have taken.

    visited: int  # The child that is being expanded.
    first_projection: int  # Its projected database.
    end_projection: int
    rows: Vector[Row]
    buckets: Vector[Int32]
    locals: Vector[LocalUtility]  # All zero between expansions.
    earnings: Vector[Earnings]  # Likewise.
    kept: Vector[Int32]
    keys: Vector[int]
    by_child: Vector[int]
    unsorted: Vector[Int32]
    sorted: Vector[Int32]
    best: Vector[int]

    nodes: Vector[Node]  # What was found, each node before its descendants.
    found: int  # How many nodes are wanted.
    work: int  # Roughly, lines read.

    # What upkeep needs to know of the sets that were passed over.
    is_repair: bool
    hidden: int  # Of those below the threshold, and not yet filed, none earns more.
    hidden_by_witness: Vector[int]  # The same for those that are filed, by the slot of an item.
    witness: int  # The rank of an item that the unfiled ones all hold, or ANY.
    max_short_count: int  # Of those that earn enough in too few baskets, none is in more.
    min_common_count: int  # Of those that earn enough in too many baskets, none is in fewer.
    goal: int  # The threshold of the question itself.
    spare_work: int  # Work that a search at the threshold `goal` would not have done.


@step
def rank_of(search: Search, item: int) -> int:
    """The rank of a line's item. Below the root, lines name their items by child."""
    return item if len(search.frames) == 1 else search.children[item].rank


@step
def is_promising(search: Search, bound: int, count: int) -> bool:
    """Whether sets within this bound and count may be answers. If not, note what is passed over."""
    if bound < search.threshold:
        search.hidden = max(search.hidden, bound)
        return False
    if count < search.limits.min_count:
        search.max_short_count = max(search.max_short_count, count)
        return False
    return True


WITNESS_SLOTS = 64
"""Upkeep bounds a class's hidden sets in this many groups, by one more item that they hold."""


@step
def file_hidden(search: Search, next_witness: int) -> None:
    """File the bound on the sets that were passed over since the last call, under their witness."""
    slots, own = search.hidden_by_witness, search.witness % WITNESS_SLOTS
    for slot in range(WITNESS_SLOTS) if search.witness == ANY else range(own, own + 1):
        slots[slot] = max(slots[slot], search.hidden)
    search.hidden, search.witness = 0, next_witness
