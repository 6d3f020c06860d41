"""Opening files and objects in memory as tables."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, cast

import polars as pl

from paystreak.model.errors import InputError, OptionError, asking
from paystreak.model.extras import needing
from paystreak.model.series import refuse_if_forked
from paystreak.orders.files import File, json_record, key_of_lines, sample_records
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import folder_columns
from paystreak.orders.tables.base import (
    SAMPLE,
    UNPARSED,
    Table,
    all_named,
    blaming,
    find_header,
    from_objects,
    held_table,
)
from paystreak.orders.tables.columns import ROW, Header
from paystreak.orders.tables.delimited import open_csv

_JSON_BATCH = 50_000


def open_tables(files: Iterable[File], options: ReadOptions) -> Iterator[Table]:
    """The tables of some files. Load each before asking for the next, which frees its bytes."""
    refuse_if_forked()
    for file in files:
        for table in _tables_in(file, options):
            yield replace(table, folders=folder_columns(file.name))
        file.data = b""


def _tables_in(file: File, options: ReadOptions) -> Iterable[Table]:
    if file.kind == "csv":
        return filter(None, [open_csv(file, options)])
    if file.kind == "excel":
        return _workbook(file, options)
    if file.kind == "jsonl":
        return [_json_lines(file)]
    if file.kind != "parquet":
        raise InputError(f"{file.name} holds baskets, not a table with a header")
    with blaming(file.name, "Parquet"):
        scan = pl.scan_parquet(file.path or io.BytesIO(file.data), glob=False)
        return [_lazy(scan, file.name, "Parquet")]


def from_memory(source: Any, name: str = "the table") -> Table | None:
    """A pandas, Polars or Arrow table as a Table, or None if it is none of them."""
    refuse_if_forked()
    if isinstance(source, pl.DataFrame):
        if any(getattr(kind, "inner", None) == pl.Struct for kind in source.dtypes):
            return from_records(source.to_dicts(), name)
        return held_table(source, Header(all_named(source.columns), name))
    if isinstance(source, pl.LazyFrame):
        with blaming(name, "a table"):
            return _lazy(source, name, "a table")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _pandas(source, name)
    if hasattr(source, "__arrow_c_stream__"):
        with blaming(name, "a table"):
            return from_memory(pl.DataFrame(source), name)
    return None


def from_records(records: Sequence[Mapping[Any, Any]], source: str = "the order lines") -> Table:
    """Mappings from a column's name to its cell. Each is a line, or an order with its lines."""
    nested = next(filter(None, map(key_of_lines, records[:SAMPLE])), None)
    keys = {str(key): key for record in records for key in record if key != nested}
    header = Header(list(keys), source)
    if nested is not None:
        lines = [line for record in records for line in record.get(nested) or ()]
        if not all(isinstance(line, Mapping) for line in lines):
            raise InputError(f"{source}: {nested!r} must always be a list of order lines")
        own = {str(key): key for line in lines for key in line}
        # An order's "id" or "name" gives way to a line's, and is then known as the order's.
        keys = {
            f"order {name}" if name in own or name == "id" else name: key
            for name, key in keys.items()
        }
        header = Header([ROW, *keys, *own], source, dict.fromkeys(keys, "order"), "list")
        records = [
            {ROW: row, **{name: record.get(key) for name, key in keys.items()}, **line}
            for row, record in enumerate(records)
            for line in record.get(nested) or ()
        ]
        keys = {name: name for name in keys} | own

    def load(names: Iterable[str], count: int | None = None) -> pl.DataFrame:
        chosen = records[:count]
        cells = {n: from_objects([each.get(keys[n]) for each in chosen]) for n in names if n != ROW}
        rows = {} if nested is None or count else {ROW: [each[ROW] for each in chosen]}
        return pl.DataFrame(cells | rows)

    return Table(header, load, partial(load, count=SAMPLE))


def _lazy(scan: pl.LazyFrame, name: str, kind: str) -> Table:
    header = all_named(scan.collect_schema().names())

    def load(names: Iterable[str], rows: pl.LazyFrame = scan) -> pl.DataFrame:
        with blaming(name, kind):
            return rows.select(pl.nth(header.index(own)).alias(own) for own in names).collect()

    return Table(Header(header, name), load, partial(load, rows=scan.head(SAMPLE)))


def _pandas(frame: Any, name: str) -> Table:
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    header = all_named(map(str, frame.columns))

    def convert(column: Any) -> pl.Series:
        if column.dtype.name.startswith("period"):
            column = column.dt.start_time
        if column.dtype.name.startswith("Sparse"):
            column = column.sparse.to_dense()
        if column.dtype == object:
            return from_objects(column.tolist())
        with needing("pandas", "a pandas table"):
            return pl.Series(column)

    def load(names: Iterable[str], count: int | None = None) -> pl.DataFrame:
        return pl.DataFrame({n: convert(frame.iloc[:count, header.index(n)]) for n in names})

    return Table(Header(header, name), load, partial(load, count=SAMPLE))


def _workbook(file: File, options: ReadOptions) -> Iterator[Table]:
    """The sheets that were named, or else the one that looks most like orders."""
    sheets = _load_sheets(file, options.sheet)
    found = {name: find_header(cells.iter_rows(), options) for name, cells in sheets.items()}
    if not options.sheet:
        best = max(found, key=lambda name: found[name][0])
        known = found[best][0][0]
        if known and len(rivals := [name for name in found if found[name][0][0] == known]) > 1:
            choices = [{"sheet": rival} for rival in [*rivals, rivals]]
            raise asking(f"{file.name}: more than one sheet could serve.", *choices)
        found = {best: found[best]}
    for name, (_, index, names) in found.items():
        if names:
            header = Header(all_named(names), f"{file.name}, sheet {name!r}")
            table = held_table(sheets[name][index + 1 :], header, index + 2)
            yield replace(table, grid=sheets[name].iter_rows)


def _load_sheets(file: File, wanted: Sequence[str]) -> dict[str, pl.DataFrame]:
    with needing("excel", f"{file.name} is a workbook, which"):
        import fastexcel
    try:
        book = fastexcel.read_excel(file.data)
        spellings = {name.lower(): name for name in book.sheet_names}
        for sheet in (sheet for sheet in wanted if sheet.lower() not in spellings):
            listing = ", ".join(map(repr, book.sheet_names))
            raise OptionError(f"{file.name} has no sheet {sheet!r}. Its sheets are {listing}.")
        names = [spellings[sheet.lower()] for sheet in wanted] or book.sheet_names
        return {
            name: pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
            for name in names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{file.name} cannot be read as a workbook: {cause}") from None


def _json_lines(file: File) -> Table:
    """A file of order lines as a table of text, with a row for every line."""
    sample = sample_records(file)
    if any(map(key_of_lines, sample)):
        return from_records(_all_records(file), file.name)
    header = list(dict.fromkeys(key for record in sample for key in record))

    def load(names: Iterable[str], count: int | None = None) -> pl.DataFrame:
        lines, frames = islice(io.BytesIO(file.data), count), []
        while batch := list(islice(lines, _JSON_BATCH)):
            records = [_cells(line, names) for line in batch]
            schema = dict.fromkeys([*names, UNPARSED], pl.String)
            try:
                frames.append(pl.DataFrame(records, schema, orient="row"))
            except (UnicodeError, pl.exceptions.PolarsError):
                raise InputError(f"{file.name} has an escape that is not text") from None
        return pl.concat(frames)

    def head(names: Iterable[str]) -> pl.DataFrame:
        return load(names, SAMPLE).drop(UNPARSED)

    return Table(Header(header, file.name, has_messages=True), load, head)


def _all_records(file: File) -> list[dict[str, Any]]:
    records = [{} if line.isspace() else json_record(line) for line in io.BytesIO(file.data)]
    if None in records:
        raise InputError(f"{file.name}, row {records.index(None) + 1:,} is not a JSON object")
    return cast(list[dict[str, Any]], records)


def _cells(line: bytes, names: Iterable[str]) -> list[str | None]:
    """A list of items stays in its cell as text, for `unfolding`."""
    record = {} if line.isspace() else json_record(line)
    if record is not None:
        cells = [record.get(name) for name in names]
        if all(cell is None or type(cell) is str or _is_flat(cell) for cell in cells):
            return [*(None if cell is None else str(cell) for cell in cells), None]
    return [*(None for _ in names), line.decode()]


def _is_flat(cell: Any) -> bool:
    return type(cell) is bool or (type(cell) is list and all(type(part) is str for part in cell))
