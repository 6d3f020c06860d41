"""CSV files, whatever their separator, the rows above their header and their way with quotes."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from paystreak.model.errors import InputError
from paystreak.orders.files import File
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.base import SAMPLE, SURPLUS, Table, all_named, blaming, find_header
from paystreak.orders.tables.cells import own_categorical, run_starts
from paystreak.orders.tables.columns import Header, header_score
from paystreak.orders.tables.exports import export_of

_PER_BASKET = ("basket", "time", "customer", "by", "outlet")
_HEAD_BYTES = 2**16
_QUOTED_WHOLE = re.compile(r'"((?:[^"]|"")*)"\s*')


def open_csv(file: File, options: ReadOptions) -> Table | None:
    """The table in a CSV file, or None if it has no header."""
    head = io.StringIO(file.data[:_HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    if "\0" in "".join(head[:1]):
        raise InputError(f"{file.name} is not a file of orders, or needs an `encoding`")
    quoted = _QUOTED_WHOLE.fullmatch(next(iter(head), ""))
    if quoted and header_score(re.split(r'[",;]+', quoted[1]), frozenset()) > 2:
        raise InputError(
            f"{file.name}, row 1: the whole header is in one pair of quotes. Remove them."
        )
    readers = {mark: _csv_reader(head, mark) for mark in options.separator or ",;\t|"}
    found = {mark: find_header(reader, options) for mark, reader in readers.items()}
    separator = max(found, key=lambda mark: found[mark][0])
    _, index, header = found[separator]
    if not header:
        return None
    above = _csv_reader(head, separator)
    list(islice(above, index + 1))
    while not header[-1]:
        header.pop()
    header = all_named(header)
    export = export_of(header)
    is_quoted = export is None or export.quotes_cells or separator != "\t" or '"' in head[index]

    def grid(lines: Iterable[str] | None = None) -> Iterator[list[str]]:
        try:
            text = (io.StringIO(block.decode(), newline="") for block in file.blocks())
            yield from _csv_reader(lines or chain.from_iterable(text), separator)
        except csv.Error as error:
            raise InputError(f"{file.name} cannot be read as CSV: {error}") from None

    def first_rows(names: Sequence[str]) -> pl.DataFrame:
        whole = head if len(file.data) <= _HEAD_BYTES else head[:-1]
        rows = list(islice(grid(whole), index + 1, index + 1 + SAMPLE))
        places = {name: header.index(name) for name in names}
        cells = {
            n: [row[at] if at < len(row) else None for row in rows] for n, at in places.items()
        }
        return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))

    def load(names: dict[str, str]) -> pl.DataFrame:
        wanted = {header.index(name): name for name in names} | {len(header): SURPLUS}
        cells = _Gathered(names, is_large=file.path is not None)
        for data in _in_whole_rows(file.blocks()) if is_quoted and file.path else file.blocks():
            skip = 0 if cells.frames else above.line_num
            if is_quoted and _has_loose_quotes(data, separator):
                before = index + 1 + sum(map(len, cells.frames)) if skip == 0 else 0
                rows = _requoted(data, separator, file.name, before)
                data, skip = "".join(islice(rows, index + 1 if skip else 0, None)).encode(), 0
            with blaming(file.name, "CSV"):
                cells.add(_scan_csv(data, separator, skip, wanted, '"' if is_quoted else None))
        return cells.whole()

    return Table(Header(header, file.name), load, first_rows, index + 2, separator == ",", grid)


class _Gathered:
    """The cells of a file, block by block, in a quarter of the memory that text would take.

    Most columns become codes at once. Those of a basket have too many values for that to be quick,
    so in a large file they are kept once for each run of equal rows, until the end.
    """

    def __init__(self, roles: dict[str, str], *, is_large: bool) -> None:
        shared = {name: role for name, role in roles.items() if role in _PER_BASKET}
        coded = [SURPLUS, *(name for name in roles if name not in shared)]
        self._kinds: Any = {name: own_categorical() for name in coded}
        self._shared = shared if is_large else {}
        self._heads: list[pl.DataFrame] = []
        self._sizes: list[np.ndarray] = []
        self.frames: list[pl.DataFrame] = []

    def add(self, scan: pl.LazyFrame) -> None:
        frame = scan.cast(self._kinds).collect(engine="streaming")
        if names := list(self._shared):
            starts = run_starts(frame[names].get_columns())
            self._heads.append(pl.DataFrame(map(self._compact, frame[names][starts])))
            self._sizes.append(np.diff(starts, append=frame.height))
        if not frame[SURPLUS].count() and frame.width > len(names) + 1:
            names.append(SURPLUS)
        self.frames.append(frame.drop(names))

    def _compact(self, cells: pl.Series) -> pl.Series:
        """As numbers or times if that loses nothing, or else copied, so the block can be freed."""
        if self._shared[cells.name] == "time":
            times = cells.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, cache=False)
            is_plain = times.count() == cells.count() == (cells.str.len_bytes() == 19).sum()
            return times if is_plain else cells + ""
        numbers = cells.cast(pl.Int64, strict=False)
        return numbers.shrink_dtype() if numbers.cast(pl.String).equals(cells) else cells + ""

    def whole(self) -> pl.DataFrame:
        if self._shared:
            kinds = pl.concat((own.clear() for own in self._heads), how="vertical_relaxed").schema
            codes = {name: own_categorical() for name in kinds if kinds[name] == pl.String}
            for frame, sizes in zip(self.frames, self._sizes, strict=True):
                heads = self._heads.pop(0).cast(kinds).cast(codes)  # type: ignore[arg-type]
                frame.hstack(heads[np.arange(len(sizes)).repeat(sizes)], in_place=True)
        return pl.concat(self.frames, how="diagonal", rechunk=False)


def _in_whole_rows(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks, joined wherever one may end inside a quoted cell."""
    for first in blocks:
        parts, quotes = [first], b'"' in first and first.count(b'"')
        while quotes % 2 and (block := next(blocks, None)):
            parts.append(block)
            quotes += block.count(b'"')
        yield b"".join(parts)


def _csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _scan_csv(
    data: bytes, separator: str, skip: int, wanted: dict[int, str], quote: str | None
) -> pl.LazyFrame:
    scan = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
        quote_char=quote,
        skip_lines=skip,
        schema={str(index): pl.String for index in range(max(wanted) + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )
    return scan.select(pl.col(str(index)).alias(name) for index, name in wanted.items())


def _has_loose_quotes(data: bytes, separator: str) -> bool:
    """Whether any quote is not at the edge of a cell, as in `12" pizza` or `1, "tea"`."""
    if b'"' not in data:
        return False
    text, edges = np.frombuffer(data, np.uint8), list(f'{separator}"\r\n'.encode())
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])  # The text ends in a line feed.
    return len(quotes) % 2 == 1 or not np.isin(text[outside], edges).all()


def _requoted(data: bytes, separator: str, name: str, before: int) -> Iterator[str]:
    """The rows, quoted in the standard way that Polars needs. `before` rows precede them.

    A loose quote is harmless within its line. A row of several lines must be quoted properly, or
    an unclosed quote would swallow the rows after it.
    """
    lines = io.StringIO(data.decode(), newline="").readlines()
    reader, number, read = _csv_reader(lines, separator), before, 0
    writer = csv.writer(SimpleNamespace(write=str), delimiter=separator, lineterminator="\n")
    try:
        for row in reader:
            if reader.line_num > read + 1 or (row and row[-1].endswith("\n")):
                list(_csv_reader(lines[read : reader.line_num], separator, strict=True))
            number, read = number + 1, reader.line_num
            yield writer.writerow(row)
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number + 1:,}: a quoted cell is not closed properly ({error})"
        ) from None
