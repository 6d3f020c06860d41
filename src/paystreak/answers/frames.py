"""Blocks as Polars and pandas tables."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from paystreak.answers.blocks import Block
from paystreak.answers.itemsets import Itemsets
from paystreak.answers.order import Alphabet

_ITEMS_AT_ONCE = 1 << 19
_NO_ROWS: dict[str, Any] = {"items": pl.List(str), "utility": pl.Decimal(38, 0), "count": pl.Int64}


def money(units: Any, scale: int) -> pl.Series:
    """Whole units of 10 ** -scale as an exact decimal column."""
    exact = pl.Decimal(38, scale)
    return pl.Series(units, dtype=pl.Int64).cast(exact) * pl.Series([Decimal(1).scaleb(-scale)])


def frames_of(block: Block) -> Iterator[pl.DataFrame]:
    """The block's rows, a stretch at a time. An empty block gives one empty table."""
    itemsets = block.itemsets.ordered()
    heads = pl.DataFrame([_head(name, column) for name, column in block.by_segment().items()])
    rows = max(1, _ITEMS_AT_ONCE * len(itemsets) // int(itemsets.sets.sizes.sum() + 1))
    for first in range(0, len(itemsets) or 1, rows):
        frame = _frame(itemsets[first : first + rows], block.has_labels)
        if block.heads:
            segments = block.starts.searchsorted(first + np.arange(len(frame)), "right") - 1
            frame = heads[segments].hstack(frame)
        yield frame


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One table, with as many decimals as any part has."""
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame(schema=_NO_ROWS)


def as_pandas(frame: pl.DataFrame) -> Any:
    table = frame.to_pandas()
    for name, kind in frame.schema.items():
        if isinstance(kind, pl.List):  # Arrow would leave an array in each cell.
            table[name] = frame[name].to_list()
    return table


def _head(name: str, column: np.ndarray) -> pl.Series:
    if column.dtype == object:
        return pl.Series(name, column.tolist(), pl.String)
    return pl.Series(name, column)


def _frame(itemsets: Itemsets, has_labels: bool) -> pl.DataFrame:
    sets, catalog = itemsets.sets, itemsets.catalog
    alphabet = Alphabet(sets, catalog.names)
    starts, ranks = alphabet.lists()
    words = {"items": alphabet.names}
    if has_labels:
        words["labels"] = [catalog.labels.get(name, name) for name in alphabet.names]
    rows = pl.Series("row", np.arange(len(sets)).repeat(np.diff(starts))).set_sorted()
    lines = pl.DataFrame(words, dict.fromkeys(words, pl.String))[ranks].with_columns(rows)
    lists = lines.group_by("row", maintain_order=True).agg(*words).drop("row")
    return lists.with_columns(
        utility=money(sets.utilities, catalog.scale),
        count=pl.Series(sets.counts, dtype=pl.Int64),
        **itemsets.columns,
    )
