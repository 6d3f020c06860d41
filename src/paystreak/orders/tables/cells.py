"""Columns of ids and names, as clean text and as dense codes."""

from collections.abc import Callable

import numpy as np
import polars as pl

from paystreak.model.ids import EXACT_FLOATS, PLAIN_ID, id_of
from paystreak.model.series import text_column
from paystreak.orders.assembly import factorize


def as_text(column: pl.Series) -> pl.Series:
    """Trimmed text, null where a cell is blank. A whole float has no point."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        is_whole = (whole == column).fill_null(False)
        return whole.cast(pl.String).zip_with(is_whole, column.cast(pl.String))
    return column.cast(pl.String).str.strip_chars().replace("", None)


def as_ids(column: pl.Series, rule: Callable[[str], str | None] = id_of) -> pl.Series:
    """Each cell's id by `rule`. The default leaves plain spellings alone, so they are skipped."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    if column.dtype.is_float():
        exact = 2.0**24 if column.dtype == pl.Float32 else EXACT_FLOATS
        return blanked(as_text(column), column.abs() >= exact)
    text = column.cast(pl.String)
    odd = text if rule is not id_of else text.filter(~text.str.contains(PLAIN_ID))
    spellings = odd.drop_nulls().unique().to_list()
    changed = {cell: id for cell in spellings if (id := rule(cell)) != cell}
    return text.replace(list(changed), text_column(list(changed.values()))) if changed else text


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    """The column with nulls where a condition holds."""
    return column.set(where.fill_null(False), None) if where.any() else column


def own_categorical() -> pl.Categorical:
    """A categorical type whose codes are shared with no other column, unlike Polars' default."""
    return pl.Categorical(pl.Categories.random())


def encode(column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """A code per cell, null included, and the row at which each code first appears."""
    if column.dtype.is_integer() and not column.has_nulls() and column.dtype != pl.Int128:
        return factorize(column.to_numpy())
    if not isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = column.cast(pl.String).cast(own_categorical())
    codes = column.to_physical()
    if codes.has_nulls():
        codes = codes.cast(pl.Int64).fill_null(-1)
    return factorize(codes.to_numpy())


def encode_ids(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """A code per cell, and the id of each code. One code, with a null id, is for the unusable."""
    codes, firsts = encode(column)
    spellings = column.gather(firsts)
    ids = as_ids(spellings)
    if column.dtype.is_integer() or ids.equals(spellings):
        return codes, ids
    merged, firsts = encode(ids)
    return merged[codes], ids.gather(firsts)


def run_starts(columns: list[pl.Series]) -> np.ndarray:
    """The rows at which any of the columns differs from the row before."""
    # As one query, so that the columns are compared side by side and in one pass.
    frame = pl.DataFrame(columns).lazy()
    changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift())) | (pl.row_index() == 0)
    return frame.select(changed.arg_true()).collect().to_series().to_numpy().astype(np.int64)
