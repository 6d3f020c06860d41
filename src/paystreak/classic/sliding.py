"""One slide: the oldest transaction leaves, a new one arrives, and every record follows."""

from paystreak.classic.lextree import (
    DELETE,
    INSERT,
    UNBUILT,
    Tree,
    abandon,
    enrol,
    grow,
    make_room,
    revalue,
)
from paystreak.classic.occurrences import Index, forget, record
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector

_SLIDE_WORK = 50
_MAX_GROSS = 2.0**62


class Line(Record):
    item: Int32
    gains: bool


class Item(Record):
    twu: int
    count: Int32
    gains: Int32  # Transactions in which its value is above 0. With none, the item is negative.


class Touched(Record):
    """An item of the leaving or the arriving transaction, as it was before the slide."""

    item: Int32
    count: Int32
    gains: Int32


class Arrivals(Record):
    """The stream from transaction `offset` on."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    offset: int


class Books(Record):
    """All that is kept about transactions first:end."""

    first: int
    end: int
    index: Index
    tree: Tree
    drops_negatives: bool
    worths: Vector[int]  # The transaction utility table, by slot: the sum of the positive values.
    sizes: Vector[Int32]  # By slot.
    lines: Vector[Line]  # The transactions, in order, from `oldest` on.
    oldest: int
    items: Vector[Item]
    labels: Vector[Byte]  # By item. All 0 between slides.
    touched: Vector[Touched]
    gross: float  # Roughly, the sum of the worths.


@kernel
def slide_to(books: Books, arrivals: Arrivals, first: int, end: int, budget: int) -> bool:
    """Slide one transaction at a time. Returns False if the budget ran out first."""
    books.index.tids.spans.pad(len(books.items))
    while grow(books.tree, budget) and books.index.work < budget:
        if books.first == books.end:
            books.first = books.end = max(first, books.end)
        to_leave, to_arrive = first - books.first, end - books.end
        if to_leave == 0 and to_arrive == 0:
            return True
        # The window first takes its new length, so it never outgrows the ring on the way.
        leaving = _leave(books) if to_leave >= to_arrive else 0
        arriving = _arrive(books, arrivals) if to_arrive >= to_leave else 0
        if books.tree.floor != UNBUILT:
            _update_tree(books, leaving, arriving)
        for place in range(len(books.touched)):
            books.labels[books.touched[place].item] = 0
        books.index.work += _SLIDE_WORK * (1 + len(books.touched))
        books.touched.resize(0)
    return False


@step
def _count(books: Books, line: Line, label: int, worth: int) -> None:
    """Label a line's item, and take the line into its sums or out of them."""
    item, sign = books.items[line.item], 1 if label == INSERT else -1
    if books.labels[line.item] == 0:
        touched = books.touched.push()
        touched.item, touched.count, touched.gains = line.item, item.count, item.gains
    books.labels[line.item] |= label
    item.twu += sign * worth
    item.count += sign
    item.gains += sign * line.gains


@step
def _leave(books: Books) -> int:
    slot, lines = books.first & books.index.mask, books.lines
    worth = books.worths[slot]
    for place in range(books.oldest, books.oldest + books.sizes[slot]):
        _count(books, lines[place], DELETE, worth)
        forget(books.index, lines[place].item, books.first)
    books.oldest += books.sizes[slot]
    if 2 * books.oldest > len(lines):
        for place in range(books.oldest, len(lines)):
            lines[place - books.oldest] = lines[place]
        lines.resize(len(lines) - books.oldest)
        books.oldest = 0
    books.first += 1
    books.gross -= worth
    return worth


@step
def _arrive(books: Books, arrivals: Arrivals) -> int:
    slot, row = books.end & books.index.mask, books.end - arrivals.offset
    start, end = arrivals.starts[row], arrivals.starts[row + 1]
    worth = 0
    for place in range(start, end):
        # A set may leave the losses out, so only the gains bound its utility.
        worth += max(arrivals.values[place], 0)
        books.gross += max(arrivals.values[place], 0)
    if books.gross > _MAX_GROSS:
        # Sums that wrap come right again as transactions leave. Evictions by them would not.
        abandon(books.tree)
    for place in range(start, end):
        line = books.lines.push()
        line.item, line.gains = arrivals.items[place], arrivals.values[place] > 0
        _count(books, line, INSERT, worth)
        record(books.index, line.item, books.end)
    books.worths[slot], books.sizes[slot] = worth, end - start
    books.end += 1
    return worth


@step
def _update_tree(books: Books, leaving: int, arriving: int) -> None:
    """Only a pair inside one of the two transactions changes, and its first item is labelled."""
    tree = books.tree
    make_room(tree, len(books.items))
    for place in range(len(books.touched)):
        before = books.touched[place]
        item = books.items[before.item]
        revalue(tree, before.item, books.labels, leaving, arriving)
        if item.twu < tree.floor:  # No pair has a higher TWU than either of its items.
            continue
        if books.drops_negatives and before.count > 0 and (before.gains == 0) != (item.gains == 0):
            # Pairs outside both transactions have become all-negative, or ceased to be.
            abandon(tree)
            return
        if books.labels[before.item] & INSERT:
            enrol(tree, before.item, books.drops_negatives and item.gains == 0)
