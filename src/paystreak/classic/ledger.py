"""The Python side of sliding: it sizes the records, and lets Ctrl-C in between slides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paystreak.classic.lextree import UNBUILT, Seeds, Tree, grow, new_tree, plant
from paystreak.classic.lists import Lists
from paystreak.classic.occurrences import Index, Tally, tally_items
from paystreak.classic.sliding import Arrivals, Books, Item, slide_to
from paystreak.errors import LimitError
from paystreak.window import Window

SLICE = 10_000_000
"""Work between two returns to Python: some tens of milliseconds."""

MAX_BIT_BYTES = 2**29


def run(index: Index, kernel: Callable[..., bool], *arguments: Any) -> None:
    """Call a kernel that takes a budget last, until it says that it is done."""
    index.work = 0
    while not kernel(*arguments, SLICE):
        index.work = 0


class Ledger:
    """The occurrences, the transaction utility table, each item's sums and the tree."""

    def __init__(self, *, as_bits: bool, drops_negatives: bool, max_pairs: int) -> None:
        self.index = Index(as_bits=as_bits, mask=63, words=1, tids=Lists())
        self.worths = np.zeros(64, np.int64)
        self.items = np.zeros(0, np.dtype(Item))
        self.tree = new_tree(self.index, self.worths, max_pairs)
        self._sizes = np.zeros(64, np.int32)
        self._bits = np.zeros((0, 1), np.int64)
        self._books = Books(
            index=self.index,
            tree=self.tree,
            drops_negatives=drops_negatives,
            worths=self.worths,
            sizes=self._sizes,
        )
        self._arrivals, self._stream = Arrivals(), object()

    def can_reach(self, window: Window) -> bool:
        """False for an earlier window, or if the stream went on after a slide was cut short."""
        return self._books.first <= window.first and window.offset <= self._books.end <= window.end

    def slide(self, window: Window) -> None:
        if len(window) > len(self.worths) or len(window.names) > len(self.items):
            self._make_room(len(window), len(window.names))
        if window.stream is not self._stream:
            self._arrivals = Arrivals(**window.stream._asdict(), offset=window.offset)
            self._stream = window.stream
        run(self.index, slide_to, self._books, self._arrivals, window.first, window.end)

    @property
    def slots(self) -> np.ndarray:
        """The slots of the window's transactions, oldest first."""
        return np.arange(self._books.first, self._books.end) & self.index.mask

    @property
    def negative(self) -> np.ndarray:
        """By item: whether it counts as negative, which takes no gain anywhere in the window."""
        return (self.items["gains"] == 0) & self._books.drops_negatives

    def tally(self, items: Sequence[int] | np.ndarray) -> np.ndarray:
        """How many of these items each of the window's transactions holds."""
        held = np.zeros(len(self.worths), np.int64)
        tally_items(self.index, Tally(items=items, held=held))
        return held[self.slots]

    def build(self, tree: Tree, items: np.ndarray, floor: int) -> None:
        """Fill a tree with those pairs of the items that reach the floor."""
        plant(tree, Seeds(items=np.sort(items)[::-1], negative=self.negative), floor)
        run(self.index, grow, tree)
        if tree.floor == UNBUILT:
            raise LimitError(
                f"more than {tree.max_pairs:,} pairs are candidates, the most that --max-results"
                " allows. Try a higher threshold, or --algorithm auto."
            )

    def _make_room(self, baskets: int, items: int) -> None:
        books, index = self._books, self.index
        run(index, grow, self.tree)  # A slide that Ctrl-C cut short ends in the old ring.
        length = max(len(self.worths), 1 << (baskets - 1).bit_length())
        rows = len(self.items) if items <= len(self.items) else items + items // 8
        # A ring laid out twice has every transaction in its new slot, and in one that is free.
        copies = length // len(self.worths)
        bits = self._wider_bits(rows, copies) if index.as_bits else self._bits
        worths, sizes = np.tile(self.worths, copies), np.tile(self._sizes, copies)
        sums = np.concatenate([self.items, np.zeros(rows - len(self.items), self.items.dtype)])
        self._bits, self.worths, self._sizes, self.items = bits, worths, sizes, sums
        index.bits, index.mask, index.words = bits.ravel(), length - 1, length // 64
        books.worths = self.tree.group.worths = worths
        books.sizes, books.items, books.labels = sizes, sums, np.zeros(rows, np.uint8)

    def _wider_bits(self, rows: int, copies: int) -> np.ndarray:
        length, words = copies * len(self.worths), self.index.words
        if rows * length // 8 > MAX_BIT_BYTES:
            raise LimitError(
                f"the bit vectors of this window would take {rows * length >> 23:,} MB, and the"
                f" limit is {MAX_BIT_BYTES >> 20} MB. Try --algorithm mhui-tid or a shorter window."
            )
        in_use = np.zeros(length, bool)
        in_use[np.arange(self._books.first, self._books.end) & length - 1] = True
        mask = np.packbits(in_use, bitorder="little").view("<i8").reshape(copies, words)
        bits = np.zeros((rows, copies, words), np.int64)
        np.bitwise_and(self._bits[:, None, :], mask, out=bits[: len(self._bits)])
        return bits.reshape(rows, copies * words)
