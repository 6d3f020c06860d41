"""Results that are plain tables, in the formats and with the escapes of any other answer."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from html import escape
from operator import add
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from paystreak.answers.cells import column_cells
from paystreak.answers.escapes import CSV_SEPARATOR, csv_item, csv_text, json_text
from paystreak.answers.frames import as_pandas
from paystreak.answers.output import Format, format_of, output_file
from paystreak.answers.table import GAP, readable, title_of
from paystreak.errors import OptionError


class Sheet:
    """A result with one main table. Subclasses give that, and a text to read."""

    def to_polars(self) -> pl.DataFrame:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The table of `to_polars`, for pandas."""
        return as_pandas(self.to_polars())

    def write(self, path: str | PathLike[str], format: Format | None = None) -> None:
        """Write a file, whole or not at all. Its ending picks the format, unless that is given."""
        format = sheet_format(Path(path), format)
        with output_file(Path(path)) as stream:
            self.write_to(stream, format)

    def write_to(self, stream: BinaryIO, format: Format) -> None:
        """Write to an open binary stream."""
        if format == "parquet":
            self.to_polars().write_parquet(stream)
            return
        texts = {"table": self.__str__, "jsonl": self._json, "csv": self._csv}
        text = texts[sheet_format(None, format)]()
        stream.write(f"{text}\n".encode() if text else b"")

    def _json(self) -> str:
        return "\n".join(json_objects(self.to_polars()))

    def _csv(self) -> str:
        def cells(column: pl.Series) -> pl.Series:
            quote = csv_item if column.dtype == pl.List else csv_text
            return column_cells(column, quote, "", ('"', CSV_SEPARATOR, '"'))

        frame = self.to_polars()
        return "\n".join([",".join(frame.columns), *_joined(frame, ",", cells)])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(str(self))}</pre>'


def sheet_format(path: Path | None, given: Format | None) -> Format:
    """The format that was given, or else the one that the file's ending names."""
    if given is None and path is not None and path.suffix.lower() == ".txt":
        return "table"
    if (format := format_of(path, given)) == "spmf":
        raise OptionError(
            "SPMF's format holds only sets: use --format table, csv, jsonl or parquet"
        )
    return format


def json_objects(frame: pl.DataFrame) -> pl.Series:
    """Each row as a JSON object, with exact digits."""

    def cells(column: pl.Series) -> pl.Series:
        return f'"{column.name}": ' + column_cells(column, json_text, "null", ("[", ", ", "]"))

    return "{" + _joined(frame, ", ", cells) + "}"


def table_text(frame: pl.DataFrame) -> str:
    """The rows under their titles, with numbers to the right."""

    def cells(column: pl.Series) -> pl.Series:
        texts = pl.Series([title_of(column.name)]).append(readable(column))
        width = texts.str.len_chars().max()
        if column.dtype.is_numeric():
            return texts.str.pad_start(width)  # type: ignore[arg-type]
        return texts.str.pad_end(width)  # type: ignore[arg-type]

    return "\n".join(_joined(frame, GAP, cells, " ").str.strip_chars_end())


def _joined(
    frame: pl.DataFrame, gap: str, cells: Callable[[pl.Series], pl.Series], before_time: str = "T"
) -> pl.Series:
    times = pl.col(pl.Datetime).dt.to_string(f"%Y-%m-%d{before_time}%H:%M:%S%.f")
    first, *others = map(cells, frame.with_columns(times))
    return reduce(add, (gap + other for other in others), first)
