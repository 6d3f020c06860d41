"""Heads and further columns as text."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import polars as pl


def head_cells(column: np.ndarray, quote: Callable[[str], str], time: str = "{}") -> list[Any]:
    """A column of a block's heads, as values that print in JSON's spelling."""
    if column.dtype.kind == "M":
        times = np.datetime_as_string(column).tolist()
        return [time.format(each.removesuffix(".000000")) for each in times]
    if column.dtype.kind == "b":
        return np.array(["false", "true"], object)[column.astype(int)].tolist()
    return list(map(quote, column)) if column.dtype.kind == "O" else column.tolist()


def column_cells(
    column: pl.Series, quote: Callable[[str], str], null: str, lists: tuple[str, ...]
) -> pl.Series:
    """A further column with exact digits. `lists` is what opens, separates and closes a list."""
    import polars as pl

    def text(value: pl.Expr, kind: Any) -> pl.Expr:
        if isinstance(kind, pl.List):
            inner = value.list.eval(text(pl.element(), kind.inner)).list.join(lists[1])
            value = pl.lit(lists[0]) + inner + pl.lit(lists[2])
        elif kind.is_decimal():
            value = value.cast(str).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}")
        elif kind.is_float():
            value = pl.when(value.is_finite()).then(value).cast(str)
        elif kind.is_integer() or kind == pl.Boolean:
            value = value.cast(str)
        else:
            value = value.cast(str).map_elements(quote, pl.String)
        return value.fill_null(null)

    return column.to_frame("cell").select(text(pl.col("cell"), column.dtype)).to_series()
