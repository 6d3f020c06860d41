"""Blocks as text, formatted by threads a stretch at a time while this one writes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from paystreak.answers.blocks import Block
from paystreak.answers.kernels import printing
from paystreak.answers.kernels.printing import BLOCK, Form, Sheet, Texts, print_rows
from paystreak.answers.kernels.spelling import Speller
from paystreak.answers.order import Alphabet
from paystreak.baskets import starts_of
from paystreak.query import cores

if TYPE_CHECKING:
    import polars as pl

_SHEET_BYTES = 1 << 21  # About so much at once, so that a sheet is written while still in cache.
_MOST_THREADS = 4  # More would only wait for the file.


class Field(NamedTuple):
    before: str
    kind: int
    width: int = 0


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How one format sets the rows of one block."""

    fields: list[Field]
    end: str
    """After each row."""
    between: str = ""
    """Between the rows of a segment."""
    separator: str
    """Between the items of a set."""
    name: Callable[[str], str]
    """An item's text, from its id."""
    label: Callable[[str], str] | None = None
    openings: Sequence[str] = ()
    """Before each segment, and then after the last."""
    leads: Sequence[str] = ()
    """By segment, for the LEAD field."""
    cells: Callable[[slice], pl.Series] | None = None
    """The text of the CELLS field in some rows."""
    decimals: int = 0


def text_of(block: Block, layout: Layout) -> Iterator[Any]:
    """The block's UTF-8 text in pieces. Each is lent only until the next is asked for."""
    size, openings = len(block.itemsets), layout.openings or [""] * len(block.starts)
    if size:
        yield from _Printer(block, layout, openings).pieces()
    yield "".join(openings[block.starts.searchsorted(size) :]).encode()


class _Printer:
    def __init__(self, block: Block, layout: Layout, openings: Sequence[str]) -> None:
        itemsets, separator = block.itemsets, layout.separator
        fields = [*layout.fields, Field(layout.end, printing.NOTHING)]
        kinds = [field.kind for field in fields]
        if printing.PATH not in kinds:
            itemsets = itemsets.ordered()
        alphabet = Alphabet(itemsets.sets, itemsets.catalog.names)
        names = [layout.name(name) + separator for name in alphabet.names]
        labels = [layout.label(name) + separator for name in alphabet.names] if layout.label else []
        self._size, self._starts, self._cells = len(itemsets), block.starts, layout.cells
        self._form = Form(
            spelling=alphabet.spelling,
            kinds=np.array(kinds),
            widths=np.array([field.width for field in fields]),
            literals=_texts([*(field.before for field in fields), layout.between]),
            names=_texts(names),
            labels=_texts(labels),
            separator=len(separator.encode()),
            scale=itemsets.catalog.scale,
            decimals=layout.decimals,
            segments=block.starts,
            openings=_texts(openings),
            leads=_texts(layout.leads),
        )
        longest = max(map(len, names)) + max(map(len, labels), default=0)
        self._rows = max(1, _SHEET_BYTES // (alphabet.spelling.largest * longest + 16))

    def pieces(self) -> Iterator[np.ndarray]:
        if self._size <= self._rows:
            sheet = Sheet(speller=Speller())
            yield self._print(sheet, 0)
            return
        threads = min(cores(), _MOST_THREADS)
        sheets = [Sheet(speller=Speller()) for _ in range(threads + 2)]
        printed: deque[Future[np.ndarray]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for turn, first in enumerate(range(0, self._size, self._rows)):
                if len(printed) == len(sheets):
                    yield printed.popleft().result()
                printed.append(pool.submit(self._print, sheets[turn % len(sheets)], first))
            yield from (piece.result() for piece in printed)

    def _print(self, sheet: Sheet, first: int) -> np.ndarray:
        end = min(first + self._rows, self._size)
        if self._cells:
            cells = self._cells(slice(first, end))
            sheet.cells = _packed(cells.str.join("").item(), cells.str.len_bytes().to_numpy())
        length = print_rows(self._form, sheet, first, end, int(self._starts.searchsorted(first)))
        return sheet.text.view()[:length]


def _texts(texts: Sequence[str]) -> Texts:
    joined = "".join(texts)
    sizes = map(len, texts if joined.isascii() else map(str.encode, texts))
    return _packed(joined, np.fromiter(sizes, np.int64, len(texts)))


def _packed(joined: str, sizes: np.ndarray) -> Texts:
    data = np.frombuffer(joined.encode() + bytes(BLOCK), np.uint8)
    return Texts(data=data, starts=starts_of(sizes))
