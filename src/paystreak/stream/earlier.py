"""What a new export means for the orders that a window holds from earlier ones.

Its cancellations take those orders out, and its returns reach their sales. Exports overlap, so a
sale remembers which credit notes it has had, and each return comes off once.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from paystreak.model.baskets import Baskets
from paystreak.model.repeats import CREDIT, REMOVED, RETURNS, Order, is_sale
from paystreak.stream.stream import Stream

Returned = dict[str, dict[str, int]]
"""By the id of a credit note, what it took off a sale's items, in millionths."""


def reconcile(
    baskets: Baskets,
    stream: Stream | None,
    key: str | None = None,
    was_counted: Callable[[str], bool] = lambda _: False,
) -> dict[int, Order]:
    """Amend a stream by one key's export. Returns, by index, its baskets that now count otherwise.

    A credit note that has nothing left becomes a removal. `was_counted` says whether a credit note
    was in an earlier export.
    """
    has_kinds = baskets.kinds is not None or (stream is not None and stream.log.has_kinds)
    if baskets.ids is None or not (baskets.undone or has_kinds):
        return {}
    export = _NewExport(baskets, key)
    if stream is not None and stream.repeats != "new":
        export.take_out_the_cancelled(stream)
    if stream is not None and stream.repeats in ("auto", "replace"):
        export.refund_under_own_ids(stream)
    if stream is not None and (window := stream.log.baskets(stream.place()[0])).ids is not None:
        export.allow_for_earlier_returns(stream, window)
        export.match_returns(stream, window, was_counted)
    return export.final_versions()


class _NewExport:
    def __init__(self, baskets: Baskets, key: str | None) -> None:
        assert baskets.ids is not None
        self._baskets = baskets
        self._rows = dict(zip(baskets.ids.to_list(), range(len(baskets)), strict=True))
        self._changed: dict[str, Order] = {}
        """The export's own orders, where they are not as it gave them."""
        orders, moves = baskets.undone or (None, None)
        self._undone = {id for (id,) in _rows_of(orders, key, "id")}
        self._moved: dict[str, Returned] = defaultdict(lambda: defaultdict(dict))
        """By sale, the returns that the reader has set against it."""
        rows = _rows_of(moves, key, "sale", "credit", "item", "millionths")
        for sale, credit, item, amount in rows:
            own = self._moved[sale][credit]
            own[item] = own.get(item, 0) + amount
        credits = () if baskets.kinds is None else baskets.ids.filter(baskets.kinds == CREDIT)
        self._credits = {id: baskets.order(self._rows[id]) for id in credits}
        for sale in self._moved.keys() & self._rows.keys():
            self._changed[sale] = _with_returns(baskets.order(self._rows[sale]), self._moved[sale])

    def take_out_the_cancelled(self, stream: Stream) -> None:
        credits = {credit for own in self._moved.values() for credit in own}
        for id in sorted(self._undone - self._rows.keys()):
            order = stream.order(id) if stream.holds(id) else Order({}, kind=REMOVED)
            if order.kind != REMOVED and not (id in credits and is_sale(order)):
                stream.amend(id, Order({}, kind=REMOVED))

    def refund_under_own_ids(self, stream: Stream) -> None:
        """Rows that only give back, under the id of a sale, come off that sale once."""
        for id in [id for id in self._credits if stream.holds(id) and is_sale(stream.order(id))]:
            had = _returns_of(stream.order(id)).get(id, {})
            for item, amount in self._credits.pop(id).lines.items():
                _set_against(stream, id, id, item, amount - had.get(item, 0))

    def allow_for_earlier_returns(self, stream: Stream, window: Baskets) -> None:
        """A sale or a credit note that comes again without the other still nets out once."""
        assert window.ids is not None
        if window.kinds is None:
            return
        for sale in window.ids.filter(window.kinds.str.starts_with(RETURNS)):
            for credit, amounts in _returns_of(stream.order(sale)).items():
                comes_again = credit in self._rows or credit in self._undone
                for item, amount in amounts.items():
                    if sale in self._rows and not comes_again:
                        own = self._changed.get(sale) or self._baskets.order(self._rows[sale])
                        self._changed[sale] = _returning(own, credit, item, amount)
                    elif (
                        comes_again
                        and sale not in self._rows
                        and item not in self._moved[sale][credit]
                    ):
                        note = self._credits.get(credit)
                        now = 0 if note is None else note.lines.pop(item, 0)
                        _set_against(stream, sale, credit, item, now - amount)

    def match_returns(
        self, stream: Stream, window: Baskets, was_counted: Callable[[str], bool]
    ) -> None:
        """Set the returns that found no sale in the export against the window's."""
        if window.customers is None or window.ids is None:
            return
        buyers = {credit.customer for credit in self._credits.values()} - {None}
        sales = defaultdict(list)
        for row in window.customers.is_in(list(buyers)).arg_true().reverse():
            if (id := window.ids[row]) is not None and id not in self._rows:
                sales[window.customers[row]].append(id)
        for id, credit in self._credits.items():
            before = stream.order(id).lines if stream.holds(id) else None
            for item in list(credit.lines):
                if before is not None or was_counted(
                    id
                ):  # A line that it now lacks found its sale.
                    if item not in (before or ()):
                        del credit.lines[item]
                    continue
                for sale in sales[credit.customer]:
                    if _has_sold(stream.order(sale), item, credit):
                        _set_against(stream, sale, id, item, credit.lines.pop(item))
                        break

    def final_versions(self) -> dict[int, Order]:
        orders = self._changed | self._credits
        return {
            self._rows[id]: own if own.lines else own._replace(kind=REMOVED)
            for id, own in orders.items()
        }


def _has_sold(sale: Order, item: str, credit: Order) -> bool:
    return item in sale.lines and sale.kind != CREDIT and (sale.time or 0) <= (credit.time or 0)


def _set_against(stream: Stream, sale: str, credit: str, item: str, amount: int) -> None:
    if amount:
        stream.amend(sale, _returning(stream.order(sale), credit, item, amount), "returned")


def _rows_of(frame: Any, key: str | None, *columns: str) -> list[tuple[Any, ...]]:
    if frame is None:
        return []
    return (frame.filter(key=key) if "key" in frame else frame).select(columns).rows()


def _returns_of(sale: Order) -> Returned:
    kind = sale.kind or ""
    return json.loads(kind.removeprefix(RETURNS)) if kind.startswith(RETURNS) else {}


def _with_returns(sale: Order, returned: Returned) -> Order:
    return sale._replace(kind=RETURNS + json.dumps(returned, separators=(",", ":"), sort_keys=True))


def _returning(sale: Order, credit: str, item: str, amount: int) -> Order:
    """A sale after a return. A line that has come back whole is no sale."""
    lines, returned = dict(sale.lines), _returns_of(sale)
    if value := lines.pop(item, 0) + amount:
        lines[item] = value
    own = returned.setdefault(credit, {})
    own[item] = own.get(item, 0) + amount
    sale = sale._replace(lines=lines)
    return _with_returns(sale, returned) if lines else sale._replace(kind=REMOVED)
