"""The rows of one or more tables as one frame, less those that are not sales at all."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from paystreak.model.errors import InputError, quoted
from paystreak.orders.assembly import Skips
from paystreak.orders.tables.base import MISFITS, SAMPLE, Table, is_plain
from paystreak.orders.tables.cells import as_text
from paystreak.orders.tables.columns import ROW, Columns
from paystreak.orders.tables.names import FOREIGN, simplified, stem

_TOTAL = re.compile(
    r"\W*((grand|sub|report) ?-?)?(totals?|sum|summe|gesamt|totaal|totale|jumlah)"
    r"\b[^a-z]*(\w+\W*)?",
    re.I,
)
_FOOT_ROWS = 5


class Lender(NamedTuple):
    """A table that has lent a column to the order lines."""

    rows: Rows
    link: str
    """The lines' column that holds the row of that table, which is null if it has none."""
    key: str
    """The lines' column by which the two were joined."""


@dataclass
class Rows:
    """A frame that can say which file and row each of its own rows came from."""

    frame: pl.DataFrame
    sources: list[tuple[int, str, int]]
    """Per table: how many rows were loaded before it, its name, and its first row's number."""
    prefers_point: bool
    notes: list[str] = field(default_factory=list)
    loaded: np.ndarray | None = None
    """The index that each row had when loaded, once some have been dropped."""
    faults: list[tuple[np.ndarray, str, str]] = field(default_factory=list)
    """Bad rows in ascending order, with the column at fault and what its cell should be."""
    left_out: dict[str, np.ndarray] = field(default_factory=dict)
    """By cause, a mask of the rows that do not count. Their faults do not matter."""
    lenders: dict[str, Lender] = field(default_factory=dict)
    """For each column that came from the order or the product table."""

    @property
    def source(self) -> str:
        others = len(self.sources) - 1
        return self.sources[0][1] + f" and {others:,} more" * (others > 0)

    def place(self, row: int) -> str:
        index = int(row if self.loaded is None else self.loaded[row])
        table = bisect_right(self.sources, index, key=lambda source: source[0]) - 1
        before, name, first_row = self.sources[table]
        return f"{name}, row {index - before + first_row:,}"

    def tables(self) -> np.ndarray:
        """Per row, the index of the table that it came from."""
        loaded = np.arange(self.frame.height) if self.loaded is None else self.loaded
        return np.searchsorted([before for before, _, _ in self.sources[1:]], loaded, "right")

    def pieces(self) -> np.ndarray | None:
        """Per row, the number of its table or, where each entry is an order, of its entry.

        An order that is in two pieces has come twice. None if there is but one piece.
        """
        if ROW in self.frame:
            return self.frame[ROW].to_numpy()
        return self.tables() if len(self.sources) > 1 else None

    def peek(self, names: Sequence[str]) -> pl.DataFrame:
        """The distinct cells of one column, or the first cells of several, as text."""
        cells = self.frame[list(names)]
        return pl.DataFrame(map(as_text, cells.unique() if len(names) == 1 else cells[:SAMPLE]))

    def drop(self, rows: np.ndarray | list[int]) -> None:
        if len(rows):
            keep = np.ones(self.frame.height, bool)
            keep[rows] = False
            self.loaded = np.flatnonzero(keep) if self.loaded is None else self.loaded[keep]
            self.frame = self.frame.filter(keep)
            self.excuse(~keep)
            places = np.cumsum(keep) - 1
            self.faults = [(places[own], *rest) for own, *rest in self.faults]  # type: ignore[misc]

    def reject(self, rows: np.ndarray, column: str, expected: str) -> None:
        """Mark rows whose cell in a column is not what it should be, such as "a number"."""
        if len(rows):
            self.faults.append((rows, column, expected))

    def reject_misfits(self) -> None:
        """Mark the rows that do not have the table's shape."""
        for name in MISFITS:
            if name in self.frame:
                self.reject(as_text(self.frame[name]).is_not_null().arg_true().to_numpy(), name, "")

    def first_fault(self) -> str:
        """Where the first rejected row is, and what is wrong with it."""
        rows, column, expected = min(self.faults, key=lambda fault: fault[0][0])
        cell = as_text(self.frame[column].slice(int(rows[0]), 1))[0]
        place = self.place(rows[0])
        if lender := self.lenders.get(column):
            if (row := self.frame[lender.link][int(rows[0])]) is None:
                key = as_text(self.frame[lender.key].slice(int(rows[0]), 1))[0]
                table = lender.rows.source
                return f"{place}, column {lender.key!r}: {quoted(key)} is not in {table}"
            place = lender.rows.place(row)
        if column in MISFITS:
            cause = f": {quoted(cell)} {MISFITS[column]}"
        elif cell is None:
            cause = f", column {column!r}: the cell is empty, and should be {expected}"
        else:
            cause = f", column {column!r}: {quoted(cell)} is not {expected}"
        return place + cause

    def leave_out(self, cause: str, rows: np.ndarray) -> None:
        """Mark the rows of a mask as not counting, unless they already have another cause."""
        rows = reduce(np.logical_and, map(np.logical_not, self.left_out.values()), rows)
        if rows.any():
            self.left_out[cause] = rows | self.left_out.get(cause, False)

    def excuse(self, rows: np.ndarray) -> None:
        """Forget the faults in a mask of rows."""
        faults = ((own[~rows[own]], *rest) for own, *rest in self.faults)
        self.faults = [fault for fault in faults if len(fault[0])]  # type: ignore[misc]

    def sound(self) -> np.ndarray:
        """A mask of the rows that are neither rejected nor left out."""
        keep = np.ones(self.frame.height, bool)
        for rows in (*(fault[0] for fault in self.faults), *self.left_out.values()):
            keep[rows] = False
        return keep

    def report(self, skips: Skips) -> None:
        """Raise for the rejected rows that count or, if they may be skipped, count them."""
        for rows in self.left_out.values():
            self.excuse(rows)
        if self.faults:
            count = len(np.unique(np.concatenate([rows for rows, _, _ in self.faults])))
            if count == self.frame.height and skips.allowed:
                raise InputError(f"No row can be read. The first: {self.first_fault()}.")
            skips.add(self.first_fault(), count)


def load_rows(
    tables: Iterable[Table], roles: list[tuple[str, str]], clues: Collection[str] = ()
) -> Rows:
    """Load the columns of some (option, name) pairs from each table. Blank rows are dropped.

    A table may lack the columns among the `clues`. A discount, a status or the like that the first
    table lacks is loaded too.
    """
    frames, sources, height, prefers_point = [], [], 0, True
    known: set[str] = set()
    for table in tables:
        header = table.header
        late = [name for name in header.amending() if known and simplified(name) not in known]
        roles, clues = [*roles, *((name, name) for name in late)], {*clues, *late}
        known.update(map(simplified, late if known else header.names))
        own = [(role, name) for role, name in roles if name not in clues or header.matching(name)]
        spelt = {name: header.named(role, name) for role, name in own}
        frame = table.load({spelt[name]: role for role, name in reversed(own)})
        columns = {name: _plain(frame[own], table) for name, own in spelt.items()}
        columns |= {name: frame[name] for name in MISFITS if name in frame and frame[name].count()}
        sources.append((height, header.source, table.first_row))
        if ROW in frame:
            columns[ROW] = frame[ROW].cast(pl.Int64) + height
        frames.append(pl.DataFrame(columns))
        height += frame[ROW][-1] + 1 if ROW in frame and frame.height else frame.height
        prefers_point &= table.prefers_point and not any(stem(n) in FOREIGN for n in header.names)
    if len({ROW in frame for frame in frames if frame.height}) > 1:
        raise InputError(f"{sources[0][1]} and the other tables do not have one `layout`")
    rows = Rows(_stacked(frames), sources, prefers_point)
    if ROW in rows.frame:
        rows.loaded = rows.frame[ROW].to_numpy()
    else:
        rows.drop(_blank_rows(rows.frame))
    return rows


def _plain(column: pl.Series, table: Table) -> pl.Series:
    kind = column.dtype
    if not is_plain(kind):
        raise InputError(
            f"{table.header.source}, column {column.name!r}: cells of type {kind} are not text, "
            "numbers or times"
        )
    return column.cast(pl.String) if kind in (pl.Null, pl.Boolean, pl.Time) else column


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame. A column whose type differs between the tables becomes text."""
    frames = [frame for frame in frames if frame.height] or frames[:1]
    mixed = {
        n
        for frame in frames
        for n, kind in frame.schema.items()
        if kind != frames[0].schema.get(n, kind)
    }
    alike = [
        frame.with_columns(as_text(frame[name]) for name in mixed if name in frame)
        for frame in frames
    ]
    return pl.concat(alike, how="diagonal", rechunk=False)


def _blank_rows(frame: pl.DataFrame) -> np.ndarray:
    """Rows with nothing in them but spaces or a rule."""
    gaps = [column.is_null() for column in frame if column.has_nulls()]
    if not gaps:
        return np.empty(0, np.int64)
    suspects = pl.DataFrame(gaps).max_horizontal().arg_true()
    for column in frame:
        cells = as_text(column.gather(suspects))
        suspects = suspects.filter(cells.is_null() | cells.str.contains(r"^[-=_]{3,}$"))
    return suspects.to_numpy()


def drop_headers(rows: Rows, columns: Columns) -> None:
    """Drop the repeats of the header, which files that were joined end to end have."""
    frame, names = rows.frame, (columns.item, columns.basket[0])
    if all(isinstance(frame.schema[name], pl.String | pl.Categorical) for name in names):
        repeats = frame[columns.item].is_in([columns.item]).arg_true()
        # A byte order mark may have come along with the first cell.
        cells = as_text(frame[names[1]].gather(repeats)).str.strip_chars('\ufeff"')
        rows.drop(repeats.filter(cells == names[1]).to_numpy())


def drop_totals(rows: Rows, columns: Columns) -> None:
    """Drop the totals at the foot of each table, with a note."""
    ends = np.array([before for before, _, _ in rows.sources[1:]], np.int64)
    if rows.loaded is not None:
        ends = np.searchsorted(rows.loaded, ends)
    totals = []
    for start, end in pairwise(sorted({0, *ends.tolist(), rows.frame.height})):
        for row in reversed(range(max(start, end - _FOOT_ROWS), end)):
            if not _is_total(rows.frame[start:end], row - start, columns):
                break
            totals.append(row)
    if totals:
        others = f", and {len(totals) - 1:,} more" * (len(totals) > 1)
        rows.notes.append(f"Left out a row of totals: {rows.place(totals[0])}{others}.")
    rows.drop(totals)


def _is_total(frame: pl.DataFrame, row: int, columns: Columns) -> bool:
    cells = {
        name: "" if cell is None or cell != cell else str(cell).strip()
        for name, cell in frame.row(row, named=True).items()
    }
    worded = {name for name, cell in cells.items() if _TOTAL.fullmatch(cell)}
    basket, item = cells[columns.basket[0]], cells[columns.item]
    if any(cells.get(name) for name in MISFITS):
        return False
    times = [name for name in columns.time if name in cells]
    if any(cells[name] and name not in worded for name in times):
        return columns.basket[0] in worded and not item
    if columns.basket[0] in worded or not (basket or item):
        return True
    if worded and not (basket and item):
        return True
    # The ids may have been added up too. A sale, even of an item called Total, would have a time.
    baskets = frame[columns.basket[0]]
    return bool(times and (worded or not item)) and (baskets == baskets[row]).sum() == 1


def fill_basket_ids(rows: Rows, columns: Columns) -> None:
    """Carry a basket's id down its rows, if each stands only on the first, as in merged cells."""
    name, frame = columns.basket[0], rows.frame
    if not frame[name].has_nulls() or frame[name][0] is None:
        return
    ids = as_text(frame[name])
    lacking = ids.is_null()
    if (ids == ids.shift()).any():
        return  # Other baskets have their id on every row, so these have lost theirs.
    for other in {*columns.time, columns.customer, columns.by}.intersection(frame.columns):
        cells = as_text(frame[str(other)])
        if (lacking & (cells != cells.forward_fill().shift())).any():
            return
    groups = (~lacking).cum_sum().alias("\0group")
    rows.frame = frame.with_columns(ids).with_columns(
        pl.col(own).forward_fill().over(groups) for own in columns.basket
    )
    rows.notes.append(
        f"Rows with no {name!r}, such as {rows.place(lacking.arg_true()[0])}, were taken to belong "
        "to the order above them."
    )
