"""A table as an Excel workbook, with a second sheet that says where it came from."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any, BinaryIO

import polars as pl

from paystreak.model.errors import LimitError
from paystreak.model.extras import needing
from paystreak.output.conversions import flattened, in_floats
from paystreak.output.destination import Origin

with needing("excel", "a workbook"):
    import xlsxwriter

MOST_ROWS = 2**20 - 1
_MOST_LETTERS = 32_767
_WIDEST = 80


def refuse_too_many(rows: int) -> None:
    if rows > MOST_ROWS:
        raise LimitError(
            f"a sheet of Excel holds {MOST_ROWS:,} rows under its header, and this answer has more."
            " Ask for fewer, as with `top`, or write Parquet or CSV."
        )


def write_workbook(table: pl.DataFrame, origin: Origin, stream: BinaryIO) -> None:
    """Money becomes numbers, and text stays text even if it looks like a number or a formula."""
    refuse_too_many(table.height)
    table, content = flattened(table), io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet("Answer"), book.add_format({"bold": True})
        for place, column in enumerate(table):
            style = book.add_format({"num_format": _number_format(column)})
            sheet.set_column(place, place, _width(column), style)
            sheet.write_string(0, place, column.name, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, table.height, table.width - 1)
        writers = [_writer(sheet, kind) for kind in table.dtypes]
        numbers = in_floats(table).with_columns(
            pl.col(pl.Float64).replace([float("inf"), -float("inf")], None).fill_nan(None)
        )
        for row, cells in enumerate(numbers.iter_rows(), 1):
            for place, cell in enumerate(cells):
                if cell is not None:
                    writers[place](row, place, cell)
        about = book.add_worksheet("About")
        about.set_column(0, 0, 18, book.add_format({"bold": True, "valign": "top"}))
        about.set_column(1, 1, 120, book.add_format({"text_wrap": True, "valign": "top"}))
        for row, entry in enumerate(origin):
            for place, text in enumerate(entry):
                _writer(about, pl.String())(row, place, text[:_MOST_LETTERS])
    stream.write(content.getbuffer())


def _writer(sheet: Any, kind: pl.DataType) -> Callable[[int, int, Any], Any]:
    def write_text(row: int, place: int, text: str) -> None:
        if len(text) > _MOST_LETTERS:
            raise LimitError(
                f"row {row:,} has a text past Excel's {_MOST_LETTERS:,} letters a cell"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, place, text)

    if kind.is_numeric():
        return sheet.write_number
    if kind.is_temporal():
        return sheet.write_datetime
    return sheet.write_boolean if kind == pl.Boolean else write_text


def _number_format(column: pl.Series) -> str:
    kind = column.dtype
    if isinstance(kind, pl.Decimal):
        places = next(
            n for n in (0, 2, kind.scale) if n >= kind.scale or column.round(n).equals(column)
        )
        return "#,##0" + "." * bool(places) + "0" * places
    if kind.is_float():
        return "#,##0.00" if (column.abs() >= 10).any() else "0.0000"
    if kind.is_temporal():
        return "yyyy-mm-dd hh:mm:ss"
    return "#,##0" if kind.is_integer() else "@" if kind == pl.String else "General"


def _width(column: pl.Series) -> int:
    """Room for the longest cell, and for the header with its filter's button."""
    shown = column.round(2) if column.dtype.is_float() else column
    longest = shown.cast(pl.String).str.len_chars().to_numpy()
    letters = 19 if column.dtype.is_temporal() else int(longest[longest > 0].max(initial=0))
    return min(max(letters + 2 + 3 * column.dtype.is_numeric(), len(column.name) + 4), _WIDEST)
