"""An answer: sets of items, best first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from importlib import import_module
from itertools import pairwise
from operator import eq
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from paystreak.answers.exports import Exports
from paystreak.answers.order import Alphabet, best_first
from paystreak.engine.sets import Sets
from paystreak.money import from_units
from paystreak.query import Query
from paystreak.window import Window

if TYPE_CHECKING:
    import polars as pl

    from paystreak.answers.blocks import Block

_FEW = 16  # Up to so many sets, plain Python is done before kernels would have been set up.
_ROWS_AT_ONCE = 1 << 13
_NO_COLUMNS: Mapping[str, pl.Series] = MappingProxyType({})


class Itemset(NamedTuple):
    items: tuple[str, ...]
    utility: Decimal
    count: int  # type: ignore[assignment]


class Catalog(NamedTuple):
    """What turns codes and units into names and money, and the question that was asked."""

    names: Sequence[str]
    labels: Mapping[str, str]
    scale: int
    query: Query

    @staticmethod
    def of(window: Window, query: Query) -> Catalog:
        return Catalog(window.names, window.labels, window.scale, query)


class Itemsets(Exports):
    """Sets by utility descending, then fewer items, then items ascending.

    Making one costs nothing: the order, the names and the window are worked out when asked for.
    `sets` is in no particular order until `ordered` has been called.
    """

    __slots__ = ("_columns", "_ordered", "_window", "catalog", "sets")

    def __init__(
        self,
        sets: Sets,
        catalog: Catalog,
        window: Callable[[], Window] | None = None,
        *,
        ordered: bool = False,
    ) -> None:
        self.sets, self.catalog, self._window, self._ordered = sets, catalog, window, ordered
        self._columns: dict[str, pl.Series] | None = None

    @property
    def window(self) -> Window | None:
        """The baskets that the sets were found in, if they are still known."""
        return None if self._window is None else self._window()

    @property
    def columns(self) -> Mapping[str, pl.Series]:
        """Further values per set, such as measures, in the order of the rows."""
        return self._columns or _NO_COLUMNS

    def __len__(self) -> int:
        return len(self.sets.rows)

    def __iter__(self) -> Iterator[Itemset]:
        size = len(self.sets.rows)
        if size > _FEW:
            return self.ordered()._many_rows()
        rows = [self._row(node) for node in self.sets.rows.tolist()]
        if size > 1 and not self._ordered:
            rows.sort(key=lambda row: (row.utility.copy_negate(), len(row.items), row.items))
        return iter(rows)

    @overload
    def __getitem__(self, which: int) -> Itemset: ...
    @overload
    def __getitem__(self, which: slice | np.ndarray) -> Itemsets: ...
    def __getitem__(self, which: int | slice | np.ndarray) -> Itemset | Itemsets:
        """One row, or the rows of a slice, a mask or an array of indexes."""
        if isinstance(which, slice | np.ndarray):
            return self.ordered()._take(which)
        if not -len(self) <= which < len(self):
            raise IndexError(f"there is no row {which} among {len(self):,} sets")
        return self._row(self.ordered().sets.rows[which])

    def __eq__(self, other: object) -> bool:
        """Equal to an answer or a list that has the same rows in the same order."""
        if not isinstance(other, Itemsets | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def having(self, sets: Sets, *, ordered: bool = False) -> Itemsets:
        """Other sets of the same window."""
        return Itemsets(sets, self.catalog, self._window, ordered=ordered)

    def with_window(self, window: Callable[[], Window] | None) -> Itemsets:
        """The same rows with another way to their window, or with none."""
        other = Itemsets(self.sets, self.catalog, window, ordered=self._ordered)
        other._columns = self._columns
        return other

    def ordered(self) -> Itemsets:
        """Put `sets` in the order of the rows, and return this same answer."""
        if not self._ordered:
            sets = self.sets
            self.sets, self._ordered = sets[best_first(sets, self.catalog.names)], True
        return self

    def head(self, count: int) -> Itemsets:
        """The first `count` sets."""
        sets = self.sets
        if len(sets) <= count:
            return self
        if self._ordered or count <= 0:
            return self[:count]
        utilities = sets.utilities
        return self.having(sets[utilities >= np.partition(utilities, -count)[-count]])[:count]

    def with_columns(self, **columns: Any) -> Itemsets:
        """The same rows with further columns, which every writer shows.

        Each is a Polars series, an array or a list, with a value for each of `sets` as they stand.
        `frames.money` makes an exact column of amounts.
        """
        import polars as pl

        more = self.having(self.sets, ordered=True)
        added = {name: pl.Series(name, values) for name, values in columns.items()}
        if any(len(column) != len(self) for column in added.values()):
            raise ValueError(f"each column needs {len(self):,} values, one for each set")
        more._columns = {**self.columns, **added}
        return more if self._ordered else more._take(best_first(self.sets, self.catalog.names))

    def measures(self, *names: str) -> Itemsets:
        """The same rows with these measures as further columns."""
        return import_module("paystreak.insight.measures").add_measures(self, names)

    def plot(self) -> Any:
        """A Plotly chart of the first sets, with what each item contributes."""
        return import_module("paystreak.page.plots").plot_itemsets(self)

    def blocks(self) -> Iterator[Block]:
        from paystreak.answers.blocks import Block

        yield Block.of(self)

    def __repr__(self) -> str:
        from paystreak.answers.views import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from paystreak.answers.views import as_html

        return as_html(self)

    def _take(self, which: slice | np.ndarray) -> Itemsets:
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
