"""The lines that a status, a flag or a date marks as never sold."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce

import numpy as np

from paystreak.model.errors import counted, quoted
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.cells import as_text, encode
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs

UNSOLD = "as cancelled or refunded"

_PARTLY = re.compile("part[a-z]*(refund|return|cancel)")
_NEVER_ISSUED = re.compile("void|fail|draft|delet")
_OF_LINES = re.compile("line|item|void|return|refund")
_MOST_NAMED = 5


def mark_unsold(
    rows: Rows,
    columns: Columns,
    runs: Runs,
    items: np.ndarray,
    credits: np.ndarray,
    options: ReadOptions,
) -> None:
    """Leave out what was not sold. `credits` is a mask of the rows that are below 0."""
    marks = [_Marks(rows, name) for name in columns.cancelled]
    marked = reduce(np.logical_or, (own.unsold(columns, runs, options) for own in marks))
    if not marked.any():
        return
    # A refund may be a row of its own. It stays unless its sale is marked too, or it is void.
    sales = marked & ~credits
    is_apart = ~runs.having(~credits)
    is_void = reduce(np.logical_or, (own.rows_with(_NEVER_ISSUED.search) for own in marks))
    goes = is_void | runs.having(sales) | (is_apart & np.isin(items, items[sales]))
    rows.leave_out(UNSOLD, marked & goes)


class _Marks:
    """One column that may say what was not sold. Each distinct cell is looked at once."""

    def __init__(self, rows: Rows, name: str) -> None:
        self._rows, self._name = rows, name
        self._codes, firsts = encode(rows.frame[name])
        self._cells = [cell or "" for cell in as_text(rows.frame[name].gather(firsts))]

    def rows_with(self, test: Callable[[str], object]) -> np.ndarray:
        """A mask of the rows whose simplified cell passes a test."""
        passes = [bool(test(usual.simplified(cell))) for cell in self._cells]
        return np.array(passes, bool)[self._codes]

    def unsold(self, columns: Columns, runs: Runs, options: ReadOptions) -> np.ndarray:
        """A mask of the rows that this column marks, whether it holds statuses or flags."""
        rows, name = self._rows, self._name
        marked = self.rows_with(usual.means_unsold)
        if marked.any() or usual.stem(name) in usual.STATUSES:
            self._note_doubtful_statuses(columns)
        else:
            marked = self.rows_with(usual.means_yes)
            if options.cancelled:
                unknown = np.flatnonzero(~marked & ~self.rows_with(usual.means_no))
                rows.reject(unknown, name, "yes, no, a date, or a status such as 'cancelled'")
        if marked.any() and self._is_of_orders(columns, runs, marked):
            return runs.having(marked)
        return marked

    def _is_of_orders(self, columns: Columns, runs: Runs, marked: np.ndarray) -> bool:
        """Whether the column is filled in on first rows alone, and speaks for whole orders."""
        if columns.export is not None and columns.export.first_row_speaks:
            return True
        filled = self.rows_with(bool)
        if filled.all() or filled.sum() > filled[runs.first_rows].sum():
            return False
        if (filled & ~marked).any() and usual.stem(self._name) in usual.STATUSES:
            return True
        stem, longer = usual.stem(self._name), np.unique(runs.owners[runs.having(marked) > marked])
        if _OF_LINES.search(stem) or not len(longer):
            return False
        is_of_orders = len(longer) > 1 or stem in usual.STATUSES or "order" in stem
        self._rows.notes.append(
            f"Column {self._name!r} is filled in only on an order's first row, and was taken to"
            f" mark {'the whole order' if is_of_orders else 'that line alone'}."
        )
        return is_of_orders

    def _note_doubtful_statuses(self, columns: Columns) -> None:
        notes, partly = self._rows.notes, self.rows_with(_PARTLY.match)
        if partly.any() and not (columns.refund or columns.order_refund):
            notes.append(
                f"Column {self._name!r} marks {counted(int(partly.sum()), 'row')} as partly"
                " refunded. No column says by how much, so all of it counts: give `refund` or"
                " `order_refund` if one does."
            )
        if unknown := sorted(cell for cell in self._cells if not usual.is_known_status(cell)):
            named = ", ".join(map(quoted, unknown[:_MOST_NAMED]))
            notes.append(
                f"Counted as sales the rows whose {self._name!r} is {named}"
                f"{', ...' * (len(unknown) > _MOST_NAMED)}. Leave out any that are not by `where`."
            )
