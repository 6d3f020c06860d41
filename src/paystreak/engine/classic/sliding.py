"""Sliding the window: the oldest transaction leaves, a new one arrives, and every record follows.

The kernel slides one transaction at a time. `WindowIndex` sizes its records from Python.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Int32, Record, Vector, dtype_of
from paystreak.engine.classic.lextree import (
    DELETE,
    INSERT,
    UNBUILT,
    LexTree,
    Seeds,
    abandon,
    add_member,
    grow,
    grow_tree,
    make_room,
    new_tree,
    revalue,
    start_tree,
)
from paystreak.engine.classic.occurrences import (
    Holdings,
    ItemLists,
    Occurrences,
    count_held,
    forget,
    record,
)
from paystreak.model.errors import LimitError
from paystreak.model.window import Window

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


class Incoming(Record):
    """The stream from transaction `offset` on."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    offset: int


class WindowState(Record):
    """All that is kept about transactions first:end."""

    first: int
    end: int
    index: Occurrences
    tree: LexTree
    drops_negatives: bool
    tus: Vector[int]  # The transaction utility table, by slot: the sum of the positive values.
    sizes: Vector[Int32]  # By slot.
    lines: Vector[Line]  # The transactions, in order, from `oldest` on.
    oldest: int
    items: Vector[Item]
    labels: Vector[Byte]  # By item. All 0 between slides.
    touched: Vector[Touched]
    gross: float  # Roughly, the sum of the tus.


@kernel
def slide_to(state: WindowState, arrivals: Incoming, first: int, end: int, budget: int) -> bool:
    """Slide one transaction at a time. Returns False if the budget ran out first."""
    state.index.tids.spans.pad(len(state.items))
    while grow(state.tree, budget) and state.index.work < budget:
        if state.first == state.end:
            state.first = state.end = max(first, state.end)
        to_leave, to_arrive = first - state.first, end - state.end
        if to_leave == 0 and to_arrive == 0:
            return True
        # The window first takes its new length, so it never outgrows the ring on the way.
        leaving = _leave(state) if to_leave >= to_arrive else 0
        arriving = _arrive(state, arrivals) if to_arrive >= to_leave else 0
        if state.tree.floor != UNBUILT:
            _update_tree(state, leaving, arriving)
        for place in range(len(state.touched)):
            state.labels[state.touched[place].item] = 0
        state.index.work += _SLIDE_WORK * (1 + len(state.touched))
        state.touched.resize(0)
    return False


@step
def _count(state: WindowState, line: Line, label: int, tu: int) -> None:
    """Label a line's item, and take the line into its sums or out of them."""
    item, sign = state.items[line.item], 1 if label == INSERT else -1
    if state.labels[line.item] == 0:
        touched = state.touched.push()
        touched.item, touched.count, touched.gains = line.item, item.count, item.gains
    state.labels[line.item] |= label
    item.twu += sign * tu
    item.count += sign
    item.gains += sign * line.gains


@step
def _leave(state: WindowState) -> int:
    slot, lines = state.first & state.index.mask, state.lines
    tu = state.tus[slot]
    for place in range(state.oldest, state.oldest + state.sizes[slot]):
        _count(state, lines[place], DELETE, tu)
        forget(state.index, lines[place].item, state.first)
    state.oldest += state.sizes[slot]
    if 2 * state.oldest > len(lines):
        for place in range(state.oldest, len(lines)):
            lines[place - state.oldest] = lines[place]
        lines.resize(len(lines) - state.oldest)
        state.oldest = 0
    state.first += 1
    state.gross -= tu
    return tu


@step
def _arrive(state: WindowState, arrivals: Incoming) -> int:
    slot, row = state.end & state.index.mask, state.end - arrivals.offset
    start, end = arrivals.starts[row], arrivals.starts[row + 1]
    tu = 0
    for place in range(start, end):
        # A set may leave the losses out, so only the gains bound its utility.
        tu += max(arrivals.values[place], 0)
        state.gross += max(arrivals.values[place], 0)
    if state.gross > _MAX_GROSS:
        # Sums that wrap come right again as transactions leave. Evictions by them would not.
        abandon(state.tree)
    for place in range(start, end):
        line = state.lines.push()
        line.item, line.gains = arrivals.items[place], arrivals.values[place] > 0
        _count(state, line, INSERT, tu)
        record(state.index, line.item, state.end)
    state.tus[slot], state.sizes[slot] = tu, end - start
    state.end += 1
    return tu


@step
def _update_tree(state: WindowState, leaving: int, arriving: int) -> None:
    """Only a pair inside one of the two transactions changes, and its first item is labelled."""
    tree = state.tree
    make_room(tree, len(state.items))
    for place in range(len(state.touched)):
        before = state.touched[place]
        item = state.items[before.item]
        revalue(tree, before.item, state.labels, leaving, arriving)
        if item.twu < tree.floor:  # No pair has a higher TWU than either of its items.
            continue
        if state.drops_negatives and before.count > 0 and (before.gains == 0) != (item.gains == 0):
            # Pairs outside both transactions have become all-negative, or ceased to be.
            abandon(tree)
            return
        if state.labels[before.item] & INSERT:
            add_member(tree, before.item, state.drops_negatives and item.gains == 0)


SLICE = 10_000_000
"""Work between two returns to Python: some tens of milliseconds."""

MAX_BIT_BYTES = 2**29


def run(index: Occurrences, kernel: Callable[..., bool], *arguments: Any) -> None:
    """Call a kernel that takes a budget last, until it says that it is done."""
    index.work = 0
    while not kernel(*arguments, SLICE):
        index.work = 0


class WindowIndex:
    """The occurrences, the transaction utility table, each item's sums and the tree."""

    def __init__(self, *, as_bits: bool, drops_negatives: bool, max_pairs: int) -> None:
        self.index = Occurrences(as_bits=as_bits, mask=63, words=1, tids=ItemLists())
        self.tus = np.zeros(64, np.int64)
        self.items = np.zeros(0, dtype_of(Item))
        self.tree = new_tree(self.index, self.tus, max_pairs)
        self._sizes = np.zeros(64, np.int32)
        self._bits = np.zeros((0, 1), np.int64)
        self._state = WindowState(
            index=self.index,
            tree=self.tree,
            drops_negatives=drops_negatives,
            tus=self.tus,
            sizes=self._sizes,
        )
        self._arrivals, self._stream = Incoming(), object()

    def can_reach(self, window: Window) -> bool:
        """False for an earlier window, or if the stream went on after a slide was cut short."""
        return self._state.first <= window.first and window.offset <= self._state.end <= window.end

    def slide(self, window: Window) -> None:
        if len(window) > len(self.tus) or len(window.names) > len(self.items):
            self._make_room(len(window), len(window.names))
        if window.stream is not self._stream:
            self._arrivals = Incoming(**window.stream._asdict(), offset=window.offset)
            self._stream = window.stream
        run(self.index, slide_to, self._state, self._arrivals, window.first, window.end)

    @property
    def slots(self) -> np.ndarray:
        """The slots of the window's transactions, oldest first."""
        return np.arange(self._state.first, self._state.end) & self.index.mask

    @property
    def negative(self) -> np.ndarray:
        """By item: whether it counts as negative, which takes no gain anywhere in the window."""
        return (self.items["gains"] == 0) & self._state.drops_negatives

    def holdings(self, items: Sequence[int] | np.ndarray) -> np.ndarray:
        """How many of these items each of the window's transactions holds."""
        held = np.zeros(len(self.tus), np.int64)
        count_held(self.index, Holdings(items=items, held=held))
        return held[self.slots]

    def build(self, tree: LexTree, items: np.ndarray, floor: int) -> None:
        """Fill a tree with those pairs of the items that reach the floor."""
        start_tree(tree, Seeds(items=np.sort(items)[::-1], negative=self.negative), floor)
        run(self.index, grow_tree, tree)
        if tree.floor == UNBUILT:
            raise LimitError(
                f"more than {tree.max_pairs:,} pairs are candidates, the most that `max_results`"
                " allows. Try a higher threshold, or `algorithm='auto'`."
            )

    def _make_room(self, baskets: int, items: int) -> None:
        state, index = self._state, self.index
        run(index, grow_tree, self.tree)  # A slide that Ctrl-C cut short ends in the old ring.
        length = max(len(self.tus), 1 << (baskets - 1).bit_length())
        rows = len(self.items) if items <= len(self.items) else items + items // 8
        # A ring laid out twice has every transaction in its new slot, and in one that is free.
        copies = length // len(self.tus)
        bits = self._wider_bits(rows, copies) if index.as_bits else self._bits
        tus, sizes = np.tile(self.tus, copies), np.tile(self._sizes, copies)
        sums = np.concatenate([self.items, np.zeros(rows - len(self.items), self.items.dtype)])
        self._bits, self.tus, self._sizes, self.items = bits, tus, sizes, sums
        index.bits, index.mask, index.words = bits.ravel(), length - 1, length // 64
        state.tus = self.tree.group.tus = tus
        state.sizes, state.items, state.labels = sizes, sums, np.zeros(rows, np.uint8)

    def _wider_bits(self, rows: int, copies: int) -> np.ndarray:
        length, words = copies * len(self.tus), self.index.words
        if rows * length // 8 > MAX_BIT_BYTES:
            raise LimitError(
                f"the bit vectors of this window would take {rows * length >> 23:,} MB, and the"
                f" limit is {MAX_BIT_BYTES >> 20} MB. Try"
                " `algorithm='mhui-tid'` or a shorter window."
            )
        in_use = np.zeros(length, bool)
        in_use[np.arange(self._state.first, self._state.end) & length - 1] = True
        mask = np.packbits(in_use, bitorder="little").view("<i8").reshape(copies, words)
        bits = np.zeros((rows, copies, words), np.int64)
        np.bitwise_and(self._bits[:, None, :], mask, out=bits[: len(self._bits)])
        return bits.reshape(rows, copies * words)
