"""Tables for tools that have no exact decimals, or no lists."""

from typing import Any

import polars as pl

from paystreak.output.escapes import CSV_SEPARATOR, without_bars
from paystreak.output.layouts import column_cells


def in_floats(frame: pl.DataFrame) -> pl.DataFrame:
    """The table with floats in place of exact decimals, in lists too."""

    def floating(kind: Any) -> Any:
        if isinstance(kind, pl.List):
            return pl.List(floating(kind.inner))
        return pl.Float64 if kind.is_decimal() else kind

    return frame.cast({name: floating(kind) for name, kind in frame.schema.items()})


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The table with each list as one text, in which every bare bar is a separator."""
    lists = (column for column in frame if column.dtype.is_nested())
    return frame.with_columns(
        column_cells(column, without_bars, "", ("", CSV_SEPARATOR, "")) for column in lists
    )
