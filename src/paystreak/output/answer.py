"""An answer as a sequence of rows. `Itemsets` adds the ways to measure, show and export one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from operator import eq
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from paystreak.engine.sets import Sets
from paystreak.model.money import from_units
from paystreak.model.query import Query
from paystreak.model.series import as_lists, text_column
from paystreak.model.taxonomy import NO_TAXONOMY, Taxonomy
from paystreak.model.window import Window
from paystreak.output.destination import Origin
from paystreak.output.order import Alphabet, best_first

if TYPE_CHECKING:
    import polars as pl

_FEW = 16  # Up to so many sets, plain Python is done before kernels would have been set up.
_ROWS_AT_ONCE = 1 << 13
_NO_COLUMNS: Mapping[str, pl.Series] = MappingProxyType({})


class Itemset(NamedTuple):
    """One row of an answer: its ids in ascending order, what it earns, and in how many baskets."""

    items: tuple[str, ...]
    utility: Decimal
    count: int  # type: ignore[assignment]


class Catalog(NamedTuple):
    """What turns codes and units into names and money, and the question that was asked."""

    names: Sequence[str]
    labels: Mapping[str, str]
    scale: int
    query: Query
    taxonomy: Taxonomy = NO_TAXONOMY
    origin: Origin = ()

    @staticmethod
    def of(window: Window, query: Query) -> Catalog:
        return Catalog(window.names, window.labels, window.scale, query, window.taxonomy)


class Answer:
    """Sets by score descending, then fewer items, then items ascending.

    Making one costs nothing: the order, the names and the window are worked out when asked for.
    `sets` is in no particular order until `ordered` has been called.
    """

    __slots__ = ("_columns", "_ordered", "_window", "catalog", "sets")

    def __init__(
        self,
        sets: Sets,
        catalog: Catalog,
        window: Window | Callable[[], Window] | None = None,
        ordered: bool = False,
        columns: dict[str, pl.Series] | None = None,
    ) -> None:
        self.sets, self.catalog, self._window = sets, catalog, window
        self._ordered, self._columns = ordered, columns

    def __reduce__(self) -> tuple[Any, ...]:
        ordered = self._ordered  # Read first, in case another thread is ordering the sets.
        return type(self), (self.sets, self.catalog, self.window, ordered, self._columns)

    @property
    def window(self) -> Window | None:
        """The baskets that the sets were found in, if they are still known."""
        return self._window() if callable(self._window) else self._window

    @property
    def columns(self) -> Mapping[str, pl.Series]:
        """Further values per set, such as measures, in the order of the rows."""
        if not self.catalog.taxonomy:
            return self._columns or _NO_COLUMNS
        return {"levels": self._levels(), **(self._columns or {})}

    def _levels(self) -> pl.Series:
        """The level of each member of each row."""
        import polars as pl

        alphabet = Alphabet(self.ordered().sets, self.catalog.names)
        starts, ranks = alphabet.lists()
        levels = text_column(list(map(self.catalog.taxonomy.level_of, alphabet.names)))
        return as_lists(pl.DataFrame({"levels": levels})[ranks], starts).to_series()

    def __len__(self) -> int:
        return len(self.sets.rows)

    def __iter__(self) -> Iterator[Itemset]:
        is_ordered, size = self._ordered, len(self.sets.rows)
        if size > _FEW or self.sets.node_scores is not None:
            return self.ordered()._many_rows()
        rows = [self._row(node) for node in self.sets.rows.tolist()]
        if size > 1 and not is_ordered:
            rows.sort(key=lambda row: (row.utility.copy_negate(), len(row.items), row.items))
        return iter(rows)

    @overload
    def __getitem__(self, which: int) -> Itemset: ...
    @overload
    def __getitem__(self, which: slice | np.ndarray) -> Self: ...
    def __getitem__(self, which: int | slice | np.ndarray) -> Itemset | Self:
        """One row, or the rows of a slice, a mask or an array of indexes."""
        if isinstance(which, slice | np.ndarray):
            return self.ordered()._take(which)
        if not -len(self) <= which < len(self):
            raise IndexError(f"there is no row {which} among {len(self):,} sets")
        return self._row(self.ordered().sets.rows[which])

    def __eq__(self, other: object) -> bool:
        """Equal to an answer or a list that has the same rows in the same order."""
        if not isinstance(other, Answer | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def having(self, sets: Sets, *, ordered: bool = False) -> Self:
        """Other sets of the same window."""
        return type(self)(sets, self.catalog, self._window, ordered)

    def with_window(self, window: Callable[[], Window] | None) -> Self:
        """The same rows with another way to their window, or with none."""
        return type(self)(self.sets, self.catalog, window, self._ordered, self._columns)

    def without_levels(self) -> Self:
        catalog = self.catalog._replace(taxonomy=NO_TAXONOMY)
        return type(self)(self.sets, catalog, self._window, self._ordered, self._columns)

    def ordered(self) -> Self:
        """Put `sets` in the order of the rows, and return this same answer."""
        if not self._ordered:
            sets = self.sets
            self.sets, self._ordered = sets[best_first(sets, self.catalog.names)], True
        return self

    def head(self, count: int) -> Self:
        """The first `count` sets."""
        sets = self.sets
        if len(sets) <= count:
            return self
        if self._ordered or count <= 0:
            return self[:count]
        return self.having(sets[sets.scores >= sets.least_of_best(count)])[:count]

    def with_columns(self, **columns: Any) -> Self:
        """The same rows with further columns, which every writer shows.

        Each is a Polars series, an array or a list, with a value for each of `sets` as they stand.
        `money_column` makes an exact column of amounts.
        """
        import polars as pl

        more = self.having(self.sets, ordered=True)
        added = {name: pl.Series(name, values) for name, values in columns.items()}
        if any(len(column) != len(self) for column in added.values()):
            raise ValueError(f"each column needs {len(self):,} values, one for each set")
        more._columns = {**(self._columns or {}), **added}
        return more if self._ordered else more._take(best_first(self.sets, self.catalog.names))

    def _take(self, which: slice | np.ndarray) -> Self:
        part = self.having(self.sets[which], ordered=True)
        if self._columns:
            if isinstance(which, np.ndarray) and which.dtype == bool:
                which = np.flatnonzero(which)
            part._columns = {name: column[which] for name, column in self._columns.items()}
        return part

    def _row(self, node: int) -> Itemset:
        read, names = self.sets.nodes.item, self.catalog.names
        utility, count, item, back, size = read(node)[:5]
        items = [names[item]]
        for _ in range(size - 1):
            node -= back
            item, back = read(node)[2:4]
            items.append(names[item])
        items.sort()
        return Itemset(tuple(items), from_units(utility, self.catalog.scale), count)

    def _many_rows(self) -> Iterator[Itemset]:
        scale = self.catalog.scale
        for first in range(0, len(self), _ROWS_AT_ONCE):
            sets = self.sets[first : first + _ROWS_AT_ONCE]
            alphabet = Alphabet(sets, self.catalog.names)
            starts, ranks = alphabet.lists()
            names = tuple(np.array(alphabet.names, object)[ranks].tolist())
            items = [names[start:end] for start, end in pairwise(starts.tolist())]
            utilities = [from_units(units, scale) for units in sets.utilities.tolist()]
            yield from map(Itemset, items, utilities, sets.counts.tolist())
