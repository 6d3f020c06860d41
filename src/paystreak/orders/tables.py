"""Tables of every kind behind one face: the names of the columns, and a way to load some."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from paystreak.errors import InputError, OptionError
from paystreak.orders.columns import Header, header_score, named_in
from paystreak.orders.files import File
from paystreak.orders.options import ReadOptions

SURPLUS = "\0surplus"
"""A column for whatever a row of a CSV file holds past the end of the header."""

UNPARSED = "\0unparsed"
"""A column for the text of a line that could not be split into cells."""

MISFITS = {
    SURPLUS: "is past the last column, so a cell may lack its quotes",
    UNPARSED: "is not a JSON object of text and numbers",
}
"""What is wrong with a row that has anything in one of those columns."""

_PER_BASKET = ("basket", "time", "customer", "by")
_HEADER_ROWS = 50
_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Table:
    """A source of rows, of which only the columns asked for are loaded."""

    header: Header
    load: Callable[[dict[str, str]], pl.DataFrame]
    """Takes the names of the columns, each with the option that it serves."""
    first_row: int = 1
    """The number by which its user knows the first row of data."""
    prefers_point: bool = True
    """Whether 1.250 is far more likely to be a fraction here than to be in the thousands."""


def open_tables(files: Iterable[File], options: ReadOptions) -> Iterator[Table]:
    """The tables of some files. Load each before asking for the next, which frees its bytes."""
    for file in files:
        if table := open_table(file, options):
            yield table
        file.data = b""


def open_table(file: File, options: ReadOptions) -> Table | None:
    """The table in a file, or None if the file holds nothing."""
    if file.kind == "csv":
        return _delimited(file, options)
    if file.kind == "excel":
        return _workbook(file, options)
    if file.kind == "parquet":
        with _blaming(file.name, "Parquet"):
            scan = pl.scan_parquet(file.path or io.BytesIO(file.data), glob=False)
            return _lazy(scan, file.name, "Parquet")
    if file.kind == "jsonl":
        from paystreak.orders.jsonl import records_table

        return records_table(file)
    raise InputError(f"{file.name} holds baskets, not a table with a header")


def from_memory(source: Any, name: str = "the table") -> Table | None:
    """A pandas, Polars or Arrow table as a Table, or None if it is none of them."""
    if isinstance(source, pl.DataFrame):
        return Table(Header(source.columns, name), lambda names: source[list(names)])
    if isinstance(source, pl.LazyFrame):
        with _blaming(name, "a table"):
            return _lazy(source, name, "a table")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _pandas(source, name)
    if hasattr(source, "__arrow_c_stream__"):
        with _blaming(name, "a table"):
            return from_memory(pl.DataFrame(source), name)
    return None


@contextmanager
def _blaming(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as {kind}: {cause}") from None


def _lazy(scan: pl.LazyFrame, name: str, kind: str) -> Table:
    header = scan.collect_schema().names()

    def load(names: dict[str, str]) -> pl.DataFrame:
        with _blaming(name, kind):
            return scan.select(pl.nth([header.index(name) for name in names])).collect()

    return Table(Header(header, name), load)


def _pandas(frame: Any, name: str) -> Table:
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    header = [str(column) for column in frame.columns]

    def convert(column: Any) -> pl.Series:
        if column.dtype.name.startswith("period"):
            column = column.dt.start_time
        if column.dtype == object:  # May mix numbers with text, which Arrow refuses.
            cells = zip(column.tolist(), column.isna().tolist(), strict=True)
            return pl.Series(
                [None if absent else str(cell) for cell, absent in cells], dtype=pl.String
            )
        try:
            return pl.Series(column)
        except ImportError:
            raise InputError("a pandas table needs: pip install 'paystreak[pandas]'") from None

    def load(names: dict[str, str]) -> pl.DataFrame:
        return pl.DataFrame({name: convert(frame.iloc[:, header.index(name)]) for name in names})

    return Table(Header(header, name), load)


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
        score = (known if known > 1 else 0, sum(map(bool, cells)))
        if score > best[0] and not 0 < score[0] == best[0][0]:
            best = score, index, cells
    return best


def _delimited(file: File, options: ReadOptions) -> Table | None:
    head = file.data[:_HEAD_BYTES].decode(errors="ignore")
    if "\0" in head.partition("\n")[0]:
        raise InputError(f"{file.name} is not a file of orders, or needs an --encoding")
    readers = {mark: _csv_reader(head, mark) for mark in options.separator or ",;\t|"}
    found = {mark: _find_header(reader, options) for mark, reader in readers.items()}
    separator = max(found, key=lambda mark: found[mark][0])
    _, index, header = found[separator]
    if not header:
        return None
    above = _csv_reader(head, separator)
    list(islice(above, index + 1))
    spaced = f"{separator} " in head.split("\n")[above.line_num - 1]
    while not header[-1]:
        header.pop()

    def load(names: dict[str, str]) -> pl.DataFrame:
        wanted = {header.index(name): name for name in names} | {len(header): SURPLUS}
        # Polars takes a quote that follows a space for text, and refuses one inside a cell.
        if not spaced:
            with suppress(pl.exceptions.PolarsError):
                scan = _scan_csv(file.data, separator, above.line_num, wanted)
                return _coded(scan, [SURPLUS, *(n for n in names if names[n] not in _PER_BASKET)])
        return _read_loose_csv(file, separator, index + 1, wanted)

    return Table(Header(header, file.name), load, index + 2, separator == ",")


def _csv_reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _scan_csv(data: bytes, separator: str, skip: int, wanted: dict[int, str]) -> pl.LazyFrame:
    scan = pl.scan_csv(
        data,
        has_header=False,
        separator=separator,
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


def _read_loose_csv(file: File, separator: str, skip: int, wanted: dict[int, str]) -> pl.DataFrame:
    columns: dict[int, list[str | None]] = {index: [] for index in wanted}
    number = 0
    try:
        for number, row in enumerate(_csv_reader(file.data.decode(), separator, strict=True), 1):
            if number > skip:
                for index, cells in columns.items():
                    cells.append(row[index] or None if index < len(row) else None)
    except csv.Error as error:
        raise InputError(
            f"{file.name}, row {number + 1:,}: a quoted cell is not closed properly ({error})"
        ) from None
    return pl.DataFrame([pl.Series(wanted[i], cells, pl.String) for i, cells in columns.items()])


def _workbook(file: File, options: ReadOptions) -> Table | None:
    sheets = _load_sheets(file, options.sheet)
    found = {name: _find_header(cells.iter_rows(), options) for name, cells in sheets.items()}
    name = max(found, key=lambda name: found[name][0])
    (known, _), index, header = found[name]
    if known and len(rivals := [other for other in found if found[other][0][0] == known]) > 1:
        choices = " or ".join(map(repr, rivals))
        raise OptionError(f"{file.name}: more than one sheet could serve. Give --sheet {choices}.")
    if not header:
        return None
    body = sheets[name][index + 1 :]

    def load(names: dict[str, str]) -> pl.DataFrame:
        return pl.DataFrame({name: body.to_series(header.index(name)) for name in names})

    return Table(Header(header, f"{file.name}, sheet {name!r}"), load, index + 2)


def _load_sheets(file: File, sheet: str | None) -> dict[str, pl.DataFrame]:
    try:
        import fastexcel
    except ImportError:
        raise InputError(f"{file.name} is a workbook: pip install 'paystreak[excel]'") from None
    try:
        book = fastexcel.read_excel(file.data)
        names = [n for n in book.sheet_names if sheet is None or n.lower() == str(sheet).lower()]
        if not names:
            listing = ", ".join(map(repr, book.sheet_names))
            raise OptionError(f"{file.name} has no --sheet {sheet!r}. Its sheets are {listing}.")
        return {
            name: pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
            for name in names
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{file.name} cannot be read as a workbook: {cause}") from None
