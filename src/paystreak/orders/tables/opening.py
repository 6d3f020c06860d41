"""Tables of every kind behind one face: the names of the columns, and a way to load some."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, cast

import numpy as np
import polars as pl

from paystreak.model.errors import InputError, OptionError, asking
from paystreak.model.series import refuse_if_forked
from paystreak.orders.files import File, json_record, key_of_lines, sample_records
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import as_text
from paystreak.orders.tables.columns import ROW, Header, header_score, named_in
from paystreak.orders.tables.exports import export_of

SURPLUS = "\0surplus"
"""A column for whatever a row of a CSV file holds past the end of the header."""

UNPARSED = "\0unparsed"
"""A column for the text of a line that could not be split into cells."""

MISFITS = {
    SURPLUS: "is past the last column, so a cell may lack its quotes",
    UNPARSED: "is not a JSON object of text and numbers",
}
"""What is wrong with a row that has anything in one of those columns."""

SAMPLE = 500

_PER_BASKET = ("basket", "time", "customer", "by")
_HEADER_ROWS = 50
_HEAD_BYTES = 2**16
_QUOTED_WHOLE = re.compile(r'"((?:[^"]|"")*)"\s*')
_JSON_BATCH = 50_000
_LISTS = list, tuple, set, frozenset, np.ndarray


@dataclass(frozen=True)
class Table:
    """A source of rows, of which only the columns asked for are loaded."""

    header: Header
    load: Callable[[dict[str, str]], pl.DataFrame]
    """Takes the names of the columns, each with the option that it serves."""
    head: Callable[[Sequence[str]], pl.DataFrame]
    """Loads no more than the first `SAMPLE` rows of some columns."""
    first_row: int = 1
    """The number by which its user knows the first row of data."""
    prefers_point: bool = True
    """Whether 1.250 is far more likely to be a fraction here than to be in the thousands."""
    grid: Callable[[], Iterator[Sequence[str | None]]] | None = None
    """Gives all the cells of a file that need not have a header, row by row from its top."""

    def peek(self, names: Sequence[str]) -> pl.DataFrame:
        """The first cells of some columns, as text. Cells that are not single values are null."""
        return pl.DataFrame(
            as_text(cells)
            if is_plain(cells.dtype)
            else pl.Series(cells.name, [None] * len(cells), pl.String)
            for cells in self.head(names)
        )


def is_plain(kind: pl.DataType) -> bool:
    """Whether cells of this type are text, numbers or times."""
    return not (
        kind.is_nested() or kind.is_extension() or kind in (pl.Object, pl.Duration, pl.Binary)
    )


def open_tables(files: Iterable[File], options: ReadOptions) -> Iterator[Table]:
    """The tables of some files. Load each before asking for the next, which frees its bytes."""
    refuse_if_forked()
    for file in files:
        if file.kind == "csv":
            yield from filter(None, [_delimited(file, options)])
        elif file.kind == "excel":
            yield from _workbook(file, options)
        elif file.kind == "parquet":
            with _blaming(file.name, "Parquet"):
                scan = pl.scan_parquet(file.path or io.BytesIO(file.data), glob=False)
                table = _lazy(scan, file.name, "Parquet")
            yield table
        elif file.kind == "jsonl":
            yield _json_lines(file)
        else:
            raise InputError(f"{file.name} holds baskets, not a table with a header")
        file.data = b""


def from_memory(source: Any, name: str = "the table") -> Table | None:
    """A pandas, Polars or Arrow table as a Table, or None if it is none of them."""
    refuse_if_forked()
    if isinstance(source, pl.DataFrame):
        if any(getattr(kind, "inner", None) == pl.Struct for kind in source.dtypes):
            return from_records(source.to_dicts(), name)
        return _held(source, Header(_all_named(source.columns), name))
    if isinstance(source, pl.LazyFrame):
        with _blaming(name, "a table"):
            return _lazy(source, name, "a table")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _pandas(source, name)
    if hasattr(source, "__arrow_c_stream__"):
        with _blaming(name, "a table"):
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
        cells = {
            n: _from_objects([each.get(keys[n]) for each in chosen]) for n in names if n != ROW
        }
        rows = {} if nested is None or count else {ROW: [each[ROW] for each in chosen]}
        return pl.DataFrame(cells | rows)

    return Table(header, load, partial(load, count=SAMPLE))


def _from_objects(cells: list[Any]) -> pl.Series:
    """Python's objects as text, or as lists of text. They may mix numbers with words."""

    def text(cell: Any) -> str | None:
        is_missing = str(cell) in ("None", "nan", "<NA>", "NaT") and not isinstance(cell, str)
        return None if is_missing else str(cell)

    if any(isinstance(cell, _LISTS) for cell in cells[:SAMPLE]):
        lists = [list(map(text, cell if isinstance(cell, _LISTS) else [cell])) for cell in cells]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([cell if type(cell) is str else text(cell) for cell in cells], dtype=pl.String)


def _all_named(names: Iterable[str]) -> list[str]:
    """A column with no name is called as pandas would call it."""
    return [name or f"Unnamed: {place}" for place, name in enumerate(names)]


def _held(frame: pl.DataFrame, header: Header, first_row: int = 1) -> Table:
    def load(names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame({name: frame.to_series(header.names.index(name)) for name in names})

    return Table(header, load, lambda names: load(names).head(SAMPLE), first_row)


@contextmanager
def _blaming(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as {kind}: {cause}") from None


def _lazy(scan: pl.LazyFrame, name: str, kind: str) -> Table:
    header = _all_named(scan.collect_schema().names())

    def load(names: Iterable[str], rows: pl.LazyFrame = scan) -> pl.DataFrame:
        with _blaming(name, kind):
            return rows.select(pl.nth(header.index(own)).alias(own) for own in names).collect()

    return Table(Header(header, name), load, partial(load, rows=scan.head(SAMPLE)))


def _pandas(frame: Any, name: str) -> Table:
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    header = _all_named(map(str, frame.columns))

    def convert(column: Any) -> pl.Series:
        if column.dtype.name.startswith("period"):
            column = column.dt.start_time
        if column.dtype.name.startswith("Sparse"):
            column = column.sparse.to_dense()
        if column.dtype == object:
            return _from_objects(column.tolist())
        try:
            return pl.Series(column)
        except ImportError:
            raise InputError("a pandas table needs: pip install 'paystreak[pandas]'") from None

    def load(names: Iterable[str], count: int | None = None) -> pl.DataFrame:
        return pl.DataFrame({n: convert(frame.iloc[:count, header.index(n)]) for n in names})

    return Table(Header(header, name), load, partial(load, count=SAMPLE))


def _find_header(
    rows: Iterable[Sequence[str | None]], options: ReadOptions
) -> tuple[tuple[int, int], int, list[str]]:
    """The row most like a header: its score, its index and its cells."""
    wanted = named_in(options)
    best: tuple[tuple[int, int], int, list[str]] = ((0, 0), 0, [])
    for index, row in enumerate(islice(rows, _HEADER_ROWS)):
        cells = [(cell or "").strip() for cell in row]
        known = header_score(cells, wanted)
        # One usual name proves little: a title or a row of data may hold one.
        score = (known if known > 1 else 0, sum(map(bool, cells)) + _starts_with_index(cells))
        if score > best[0] and not 0 < score[0] == best[0][0]:
            best = score, index, cells
    return best


def _starts_with_index(cells: list[str]) -> bool:
    """pandas and R leave the name of their first column blank."""
    return len(cells) > 2 and not cells[0] and all(cells[1:])


def _delimited(file: File, options: ReadOptions) -> Table | None:
    head = io.StringIO(file.data[:_HEAD_BYTES].decode(errors="ignore"), newline="").readlines()
    if "\0" in "".join(head[:1]):
        raise InputError(f"{file.name} is not a file of orders, or needs an `encoding`")
    if (whole := _QUOTED_WHOLE.fullmatch(next(iter(head), ""))) and header_score(
        re.split(r'[",;]+', whole[1]), frozenset()
    ) > 2:
        raise InputError(
            f"{file.name}, row 1: the whole header is in one pair of quotes. Remove them."
        )
    readers = {mark: _csv_reader(head, mark) for mark in options.separator or ",;\t|"}
    found = {mark: _find_header(reader, options) for mark, reader in readers.items()}
    separator = max(found, key=lambda mark: found[mark][0])
    _, index, header = found[separator]
    if not header:
        return None
    above = _csv_reader(head, separator)
    list(islice(above, index + 1))
    while not header[-1]:
        header.pop()
    header = _all_named(header)
    export = export_of(header)
    is_quoted = export is None or export.quotes_cells or separator != "\t" or '"' in head[index]

    def grid(lines: Iterable[str] | None = None) -> Iterator[list[str]]:
        try:
            yield from _csv_reader(lines or io.StringIO(file.data.decode(), newline=""), separator)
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
        data, skip = file.data, above.line_num
        if is_quoted and _has_loose_quotes(data, separator):
            data, skip = _requoted(file, separator, index + 1), 0
        with _blaming(file.name, "CSV"):
            scan = _scan_csv(data, separator, skip, wanted, '"' if is_quoted else None)
            return _coded(scan, [SURPLUS, *(n for n in names if names[n] not in _PER_BASKET)])

    return Table(Header(header, file.name), load, first_rows, index + 2, separator == ",", grid)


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


def _coded(scan: pl.LazyFrame, names: list[str]) -> pl.DataFrame:
    """Load some columns as codes, which they become anyway, in a quarter of the memory of text."""
    kinds = {name: pl.Categorical(pl.Categories.random()) for name in names}
    return scan.cast(kinds).collect(engine="streaming")  # type: ignore[arg-type]


def _has_loose_quotes(data: bytes, separator: str) -> bool:
    """Whether any quote is not at the edge of a cell, as in `12" pizza` or `1, "tea"`."""
    if b'"' not in data:
        return False
    text, edges = np.frombuffer(data, np.uint8), list(f'{separator}"\r\n'.encode())
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])  # The text ends in a line feed.
    return len(quotes) % 2 == 1 or not np.isin(text[outside], edges).all()


def _requoted(file: File, separator: str, skip: int) -> bytes:
    """The rows after the first `skip`, quoted in the standard way that Polars needs.

    A loose quote is harmless within its line. A row of several lines must be quoted properly, or
    an unclosed quote would swallow the rows after it.
    """
    lines = io.StringIO(file.data.decode(), newline="").readlines()
    reader, standard, number, read = _csv_reader(lines, separator), io.StringIO(), 0, 0
    writer = csv.writer(standard, delimiter=separator, lineterminator="\n")
    try:
        for row in reader:
            if reader.line_num > read + 1 or (row and row[-1].endswith("\n")):
                list(_csv_reader(lines[read : reader.line_num], separator, strict=True))
            number, read = number + 1, reader.line_num
            if number > skip:
                writer.writerow(row)
    except csv.Error as error:
        raise InputError(
            f"{file.name}, row {number + 1:,}: a quoted cell is not closed properly ({error})"
        ) from None
    return standard.getvalue().encode()


def _workbook(file: File, options: ReadOptions) -> Iterator[Table]:
    """The sheets that were named, or else the one that looks most like orders."""
    sheets = _load_sheets(file, options.sheet)
    found = {name: _find_header(cells.iter_rows(), options) for name, cells in sheets.items()}
    if not options.sheet:
        best = max(found, key=lambda name: found[name][0])
        known = found[best][0][0]
        if known and len(rivals := [name for name in found if found[name][0][0] == known]) > 1:
            choices = [{"sheet": rival} for rival in [*rivals, rivals]]
            raise asking(f"{file.name}: more than one sheet could serve.", *choices)
        found = {best: found[best]}
    for name, (_, index, names) in found.items():
        if names:
            header = Header(_all_named(names), f"{file.name}, sheet {name!r}")
            table = _held(sheets[name][index + 1 :], header, index + 2)
            yield replace(table, grid=sheets[name].iter_rows)


def _load_sheets(file: File, wanted: Sequence[str]) -> dict[str, pl.DataFrame]:
    try:
        import fastexcel
    except ImportError:
        raise InputError(f"{file.name} is a workbook: pip install 'paystreak[excel]'") from None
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
