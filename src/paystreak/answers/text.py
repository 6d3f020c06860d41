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

_SHEET_BYTES = 1 << 22  # At most so much at once, so that a sheet is written while still in cache.
_LONGEST_NUMBER = 32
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
    """The text of some rows in the first CELLS field, then in the next."""
    decimals: int = 0


def text_of(block: Block, layout: Layout) -> Iterator[Any]:
    """The block's UTF-8 text in pieces. Each is lent only until the next is asked for."""
    size, openings = len(block.itemsets), layout.openings or [""] * len(block.starts)
    if size:
        yield from _Printer(block, layout, openings).pieces()
    yield _utf8("".join(openings[int(block.starts.searchsorted(size)) :]))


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
        form = self._form
        self._row_room = (
            alphabet.spelling.largest * (_longest(form.names) + _longest(form.labels))
            + _longest(form.leads)
            + len(form.literals.data)
            + sum(max(field.width, _LONGEST_NUMBER) for field in fields)
        )
        self._rows = max(1, _SHEET_BYTES // self._row_room)

    def pieces(self) -> Iterator[np.ndarray]:
        if self._size <= self._rows:
            sheet = self._new_sheet()  # The piece is a view of it.
            yield self._print(sheet, 0)
            return
        threads = min(cores(), _MOST_THREADS)
        sheets = [self._new_sheet() for _ in range(threads + 2)]
        printed: deque[Future[np.ndarray]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for turn, first in enumerate(range(0, self._size, self._rows)):
                if len(printed) == len(sheets):
                    yield printed.popleft().result()
                printed.append(pool.submit(self._print, sheets[turn % len(sheets)], first))
            yield from (piece.result() for piece in printed)

    def _new_sheet(self) -> Sheet:
        return Sheet(speller=Speller(), prefix=np.empty(self._row_room, np.uint8))

    def _print(self, sheet: Sheet, first: int) -> np.ndarray:
        end = min(first + self._rows, self._size)
        opened, last = self._starts.searchsorted([first, end]).tolist()
        openings = self._form.openings.starts.view()
        room = (end - first) * self._row_room + openings[last] - openings[opened]
        if self._cells:
            cells = self._cells(slice(first, end))
            sheet.cells = _packed(cells.str.join("").item(), cells.str.len_bytes().to_numpy())
            room += len(sheet.cells.data)
        if len(sheet.text) < room:
            sheet.text = np.empty(room, np.uint8)
        length = print_rows(self._form, sheet, first, end, opened)
        return sheet.text.view()[:length]


def _longest(texts: Texts) -> int:
    return int(np.diff(texts.starts.view()).max(initial=0))


def _texts(texts: Sequence[str]) -> Texts:
    joined = "".join(texts)
    sizes = map(len, texts if joined.isascii() else map(_utf8, texts))
    return _packed(joined, np.fromiter(sizes, np.int64, len(texts)))


def _packed(joined: str, sizes: np.ndarray) -> Texts:
    data = np.frombuffer(_utf8(joined) + bytes(BLOCK), np.uint8)
    return Texts(data=data, starts=starts_of(sizes))


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # Half a surrogate pair, as JSON spells it.
