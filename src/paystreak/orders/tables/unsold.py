"""The lines that a status, a flag or a date marks as never sold."""

from __future__ import annotations

import re
from functools import reduce

import numpy as np

from paystreak.model.errors import counted
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.cells import as_text, encode
from paystreak.orders.tables.columns import Columns
from paystreak.orders.tables.names import STATUSES, means_unsold, simplified, stem
from paystreak.orders.tables.rows import Rows
from paystreak.orders.tables.runs import Runs

UNSOLD = "as cancelled or refunded"

_PARTLY = re.compile("part[a-z]*(refund|return|cancel)")
_YES = re.compile("1|10|true|t|yes|y|x|ja|j|oui|si|sim|ya|wahr|vrai")
_NO = re.compile("0*|false|f|no|n|nein|non|nao|nee|tidak|falsch|faux|na|nan|nat|null|none|not.*")
_DATE = re.compile(r"[a-z]{0,9}\d+[a-z]{0,9}\d{3}.*")


def mark_unsold(
    rows: Rows,
    columns: Columns,
    runs: Runs,
    items: np.ndarray,
    credits: np.ndarray,
    options: ReadOptions,
) -> None:
    """Leave out what was not sold. `credits` is a mask of the rows that are below 0."""
    marks = (_marked(rows, name, columns, runs, options) for name in columns.cancelled)
    marked = reduce(np.logical_or, marks, np.zeros(rows.frame.height, bool))
    if marked.any():
        # A refund may be a row of its own beside a sale that is not marked. It must then stay.
        sales = marked & ~credits
        rows.leave_out(UNSOLD, marked & (runs.having(sales) | np.isin(items, items[sales])))


def _marked(
    rows: Rows, name: str, columns: Columns, runs: Runs, options: ReadOptions
) -> np.ndarray:
    codes, firsts = encode(rows.frame[name])
    words = [simplified(cell or "") for cell in as_text(rows.frame[name].gather(firsts))]

    def matching(pattern: re.Pattern[str], *, whole: bool = False) -> np.ndarray:
        test = pattern.fullmatch if whole else pattern.match
        return np.array([bool(test(word)) for word in words], bool)

    undone = np.array(list(map(means_unsold, words)), bool)
    is_status = stem(name) in STATUSES or undone.any()
    if not is_status:
        no = matching(_NO, whole=True)
        undone = (matching(_YES, whole=True) | matching(_DATE, whole=True)) & ~no
        if options.cancelled:
            unknown = np.flatnonzero((~undone & ~no)[codes])
            rows.reject(unknown, name, "yes, no, a date, or a status such as 'cancelled'")
    if (partly := matching(_PARTLY)).any() and not (columns.refund or columns.order_refund):
        count = counted(int(partly[codes].sum()), "row")
        rows.notes.append(
            f"Column {name!r} marks {count} as partly refunded. No column says by how much, so all"
            " of it counts: give `refund` or `order_refund` if one does."
        )
    if not undone.any():
        return np.zeros(len(codes), bool)
    filled = np.array([bool(word) for word in words], bool)
    is_of_orders = columns.export is not None and columns.export.first_row_speaks
    if is_status and not filled.all() and (filled & ~undone).any():
        is_of_orders |= filled[codes].sum() == filled[codes[runs.first_rows]].sum()
    return runs.having(undone[codes]) if is_of_orders else undone[codes]
