"""Results as Polars tables, and the export of those results that are plain tables."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, TypeVar

import numpy as np
import polars as pl

from paystreak.model.series import as_lists, money_column, refuse_if_forked
from paystreak.output.answer import Answer
from paystreak.output.blocks import Block
from paystreak.output.destination import Format, Origin, lent, table_format
from paystreak.output.escapes import csv_text, json_text
from paystreak.output.exporting import Exportable
from paystreak.output.layouts import CSV_LISTS, JSON_LISTS, Quote, column_cells
from paystreak.output.order import Alphabet
from paystreak.output.table import NO_FORMULAS

R = TypeVar("R")

_ITEMS_AT_ONCE = 1 << 19
_NO_ROWS: dict[str, Any] = {"items": pl.List(str), "utility": pl.Decimal(38, 0), "count": pl.Int64}


def frames_of(block: Block) -> Iterator[pl.DataFrame]:
    """The block's rows, a stretch at a time. An empty block gives one empty table."""
    refuse_if_forked()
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


def _head(name: str, column: np.ndarray) -> pl.Series:
    if column.dtype == object:
        return pl.Series(name, column.tolist(), pl.String)
    return pl.Series(name, column)


def _frame(itemsets: Answer, has_labels: bool) -> pl.DataFrame:
    sets, catalog = itemsets.sets, itemsets.catalog
    alphabet = Alphabet(sets, catalog.names)
    starts, ranks = alphabet.lists()
    words = {"items": alphabet.names}
    if has_labels:
        words["labels"] = [catalog.labels.get(name, name) for name in alphabet.names]
    lines = pl.DataFrame(words, dict.fromkeys(words, pl.String))[ranks]
    return as_lists(lines, starts).with_columns(
        utility=money_column(sets.utilities, catalog.scale),
        count=pl.Series(sets.counts, dtype=pl.Int64),
        **itemsets.columns,
    )


class Tabular(Exportable):
    """A result with one main table. Subclasses give that, and by `str` a text to read."""

    origin: Origin = ()
    _format_of = staticmethod(table_format)

    def write_to(self, stream: BinaryIO, format: Format) -> None:
        if format == "parquet":
            with lent(stream) as sink:
                self.to_polars().write_parquet(sink)
        elif format == "xlsx":
            from paystreak.output.workbook import write_workbook

            write_workbook(self.to_polars(), self.origin, stream)
        elif format == "csv":
            cells = pl.DataFrame(_cells(self.to_polars(), csv_text, "", CSV_LISTS))
            stream.write(cells.write_csv(quote_style="never").encode())
        else:
            lines = self._json_lines() if format == "jsonl" else [str(self)]
            stream.write("\n".join([*lines, ""]).encode())

    def _json_lines(self) -> Iterable[str]:
        return json_objects(self.to_polars())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="{NO_FORMULAS}">{html.escape(str(self))}</pre>'


class Listing(Tabular, Sequence[R]):
    """A result that is a sequence of rows. With `by`, those of one key come after another's."""

    def __init__(self, rows: Mapping[Any, list[R]], labels: Mapping[str, str]) -> None:
        self._rows, self._labels = [row for own in rows.values() for row in own], labels
        self._keys = None if None in rows else [key for key, own in rows.items() for _ in own]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def _frame(self, schema: dict[str, Any]) -> pl.DataFrame:
        """These fields of the rows, after any `key`."""
        cells = {name: [getattr(row, name) for row in self._rows] for name in schema}
        frame = pl.DataFrame(cells, schema)
        if self._keys is None:
            return frame
        return frame.insert_column(0, pl.Series("key", self._keys, pl.String))

    def _with_labels(self, frame: pl.DataFrame, **sources: str) -> pl.DataFrame:
        """If the items have labels, add a column per keyword with those of a column of ids."""
        if not self._labels:
            return frame

        def labelled(ids: Any) -> Any:
            return list(map(labelled, ids)) if isinstance(ids, list) else self._labels.get(ids, ids)

        return frame.with_columns(
            pl.Series(name, labelled(frame[source].to_list()), frame[source].dtype)
            for name, source in sources.items()
        )

    def _select(self, *columns: str, **named: Any) -> pl.DataFrame:
        """These columns of the table, after any `key`."""
        key = [] if self._keys is None else ["key"]
        return self.to_polars().select(*key, *columns, **named)


def json_objects(frame: pl.DataFrame) -> pl.Series:
    """Each row as a JSON object. Polars' own would put exact decimals in quotes."""
    cells = _cells(frame, json_text, "null", JSON_LISTS)
    fields = [f'"{column.name}": ' + column for column in cells]
    return "{" + pl.select(pl.concat_str(fields, separator=", ")).to_series() + "}"


def _cells(frame: pl.DataFrame, quote: Quote, null: str, lists: tuple[str, ...]) -> list[pl.Series]:
    times = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    return [column_cells(column, quote, null, lists) for column in frame.with_columns(times)]
