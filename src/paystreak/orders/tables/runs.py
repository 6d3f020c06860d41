"""Runs of neighbouring rows that share a basket and a time, and their grouping into baskets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from paystreak.model.baskets import TEXT_COLUMNS, starts_of
from paystreak.model.ids import NO_KEY, customer_of
from paystreak.model.times import NO_OFFSET
from paystreak.orders.assembly import factorize
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import as_ids, as_text, encode, encode_ids, run_starts
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.dates import read_times
from paystreak.orders.tables.rows import Rows

_TABLE = "\0table"


class Groups(NamedTuple):
    """Baskets in stream order."""

    order: np.ndarray | None
    """The runs as the baskets hold them. None if they are in that order already."""
    starts: np.ndarray
    fields: dict[str, Any]
    """The columns of `Baskets`. With offsets, times are in UTC until `in_time_order`."""


@dataclass(frozen=True)
class Runs:
    """Per run: its number of rows, its basket's code, and the cells that describe the basket."""

    sizes: np.ndarray
    baskets: np.ndarray
    cells: pl.DataFrame
    """ids, and where the table has them customers, keys, outlets, instants and offsets."""

    @cached_property
    def owners(self) -> np.ndarray:
        """Per row, the code of its basket."""
        return np.repeat(self.baskets, self.sizes)

    @cached_property
    def count(self) -> int:
        """How many baskets there are."""
        return int(self.baskets.max(initial=-1)) + 1

    def run_of_rows(self) -> np.ndarray:
        """Per row, the index of its run."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def having(self, rows: np.ndarray) -> np.ndarray:
        """Per row, whether its basket has any of the rows in a mask."""
        baskets = np.zeros(self.count, bool)
        baskets[self.owners[rows]] = True
        return baskets[self.owners]

    def sums(self, amounts: np.ndarray) -> np.ndarray:
        """Per basket, the sum of its rows' amounts."""
        sums = np.zeros(self.count, amounts.dtype)
        np.add.at(sums, self.owners, amounts)
        return sums

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Per basket, its first row."""
        return starts_of(self.sizes)[np.unique(self.baskets, return_index=True)[1]]

    def keeping(self, rows: np.ndarray) -> Runs:
        """The runs of the rows in a mask."""
        sizes = np.diff(starts_of(rows)[starts_of(self.sizes)])
        left = sizes > 0
        return Runs(sizes[left], factorize(self.baskets[left])[0], self.cells.filter(left))

    def grouped(self) -> Groups:
        """Baskets by their earliest time, then by first appearance, which their codes follow."""
        count = self.count
        timed = "instants" in self.cells
        instants = self.cells["instants"].to_numpy() if timed else np.zeros_like(self.sizes)
        earliest = np.full(count, np.iinfo(np.int64).max)
        np.minimum.at(earliest, self.baskets, instants)
        ranks = np.empty(count, np.int64)
        ranks[np.argsort(earliest, kind="stable")] = np.arange(count)
        order = np.argsort(ranks[self.baskets], kind="stable")
        bounds = starts_of(np.bincount(ranks[self.baskets], minlength=count))
        heads = self.cells[order[bounds[:-1]]]
        fields: dict[str, Any] = {n: heads[n] for n in TEXT_COLUMNS if n in heads}
        if timed:
            fields["times"] = np.sort(earliest, kind="stable")
            if (np.diff(earliest) < 0).any():
                fields["file_order"] = np.argsort(ranks)
            if "offsets" in heads:
                fields["instants"] = fields["times"]
                fields["offsets"] = heads["offsets"].fill_null(NO_OFFSET).to_numpy()
        moved = (np.diff(order) < 0).any()
        return Groups(order if moved else None, starts_of(self.sizes[order])[bounds], fields)


def read_runs(rows: Rows, columns: Columns, options: ReadOptions) -> Runs:
    """Find the runs, and reject the rows of those that have no basket or no time."""
    others = columns.by, columns.customer, columns.clues.get("outlet")
    shared = list(dict.fromkeys([*columns.basket, *columns.time, *filter(None, others)]))
    if options.repeats == "new" and (pieces := rows.pieces()) is not None:
        rows.frame = rows.frame.with_columns(pl.Series(_TABLE, pieces))
        shared.append(_TABLE)
    starts = run_starts([rows.frame[name] for name in shared])
    sizes, heads = np.diff(starts, append=rows.frame.height), rows.frame[shared][starts]

    def reject(runs: pl.Series, column: str, expected: str) -> None:
        if runs.any():
            rows.reject(np.flatnonzero(np.repeat(runs.to_numpy(), sizes)), column, expected)

    baskets, parts = None, []
    for name in columns.basket:
        codes, ids = encode_ids(heads[name])
        parts.append(ids.gather(codes).alias(name))
        reject(parts[-1].is_null(), name, "the id of a basket")
        baskets = codes if baskets is None else _paired(baskets, codes)
    assert baskets is not None
    cells = {"ids": pl.select(pl.concat_str(parts, separator=" / ")).to_series()}
    if _TABLE in heads:
        baskets = _paired(baskets, heads[_TABLE].to_numpy())
    if outlet := columns.clues.get("outlet"):
        cells["outlets"] = heads[outlet]
    if columns.by is not None:
        cells["keys"] = spread(as_ids(heads[columns.by]), baskets).fill_null(NO_KEY)
        baskets = _paired(baskets, encode(cells["keys"])[0])
    if columns.customer is not None:
        cells["customers"] = spread(as_ids(heads[columns.customer], customer_of), baskets)
    if columns.time:
        times = read_times([heads[name] for name in columns.time], options.date_order, rows.source)
        rows.notes += times.notes
        cells["instants"] = times.local
        if times.offsets is not None:
            cells["instants"] = times.local - times.offsets.fill_null(0)
            cells["offsets"] = spread(times.offsets, baskets)
        if times.local.has_nulls():
            cells["instants"] = spread(cells["instants"], baskets)
            expected = "a time" if options.time else "a time (`time='none'` reads no times)"
            for name, bad in _bad_times(heads, columns, times.local, cells["instants"]):
                reject(bad, name, expected)
    return Runs(sizes, baskets, pl.DataFrame(cells))


def _bad_times(
    heads: pl.DataFrame, columns: Columns, own: pl.Series, filled: pl.Series
) -> list[tuple[str, pl.Series]]:
    """The runs to reject, by the column to blame. A blank is fine if its basket has a time."""
    first, last = columns.time[0], columns.time[-1]
    no_first, no_last = as_text(heads[first]).is_null(), as_text(heads[last]).is_null()
    bad = filled.is_null() | (own.is_null() & ~(no_first & no_last))
    if first == last:
        return [(first, bad)]
    no_clock = ~as_text(heads[last]).str.contains(r"\b([01]?\d|2[0-3]):[0-5]\d").fill_null(False)
    return [(last, bad & no_clock & ~no_first), (first, bad)]


def _paired(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return factorize(left.astype(np.int64) << 32 | right)[0]


def spread(cells: pl.Series, baskets: np.ndarray) -> pl.Series:
    """Fill blanks from the first cell of the same basket: exports often write it only once."""
    if not cells.has_nulls():
        return cells
    filled = cells.is_not_null().arg_true().to_numpy()
    first = np.full(len(cells), len(cells))
    np.minimum.at(first, baskets[filled], filled)
    return cells.fill_null(cells.clone().extend_constant(None, 1).gather(first[baskets]))
