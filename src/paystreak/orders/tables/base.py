"""Tables of every kind behind one interface: the names of the columns, and a way to load some."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from paystreak.model.errors import InputError
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import as_text
from paystreak.orders.tables.columns import Header, header_score, named_in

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

_HEADER_ROWS = 50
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
    folders: Mapping[str, str | None] = field(default_factory=dict)
    """The columns that its file has by its folders, which `with_folders` adds."""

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
    is_compound = kind.is_nested() or kind.is_extension()
    return not is_compound and kind not in (pl.Object, pl.Duration, pl.Binary)


def from_objects(cells: list[Any]) -> pl.Series:
    """Python's objects as text, or as lists of text. They may mix numbers with words."""

    def text(cell: Any) -> str | None:
        is_missing = str(cell) in ("None", "nan", "<NA>", "NaT") and not isinstance(cell, str)
        return None if is_missing else str(cell)

    if any(isinstance(cell, _LISTS) for cell in cells[:SAMPLE]):
        lists = [list(map(text, cell if isinstance(cell, _LISTS) else [cell])) for cell in cells]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([cell if type(cell) is str else text(cell) for cell in cells], dtype=pl.String)


def all_named(names: Iterable[str]) -> list[str]:
    """A column with no name is called as pandas would call it."""
    return [name or f"Unnamed: {place}" for place, name in enumerate(names)]


def held_table(frame: pl.DataFrame, header: Header, first_row: int = 1) -> Table:
    """A frame as a table, whose columns the header names."""

    def load(names: Iterable[str]) -> pl.DataFrame:
        return pl.DataFrame({name: frame.to_series(header.names.index(name)) for name in names})

    return Table(header, load, lambda names: load(names).head(SAMPLE), first_row)


@contextmanager
def blaming(name: str, kind: str) -> Iterator[None]:
    """Turn what Polars raises into an error that names the file."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as {kind}: {cause}") from None


def find_header(
    rows: Iterable[Sequence[str | None]], options: ReadOptions
) -> tuple[tuple[int, int], int, list[str]]:
    """The row most like a header: its score, its index and its cells.

    A score is the number of known names in the row, and then the number of filled cells.
    """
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
