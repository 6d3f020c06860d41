"""Messages that each hold one order line, read as the rows of a table are.

What a table's rows would have to settle cannot wait for a stream's end. So the columns go by their
names alone, and anything that needs a whole order at once is refused.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from paystreak.model.errors import InputError, OptionError, asking, option
from paystreak.model.ids import id_of
from paystreak.model.repeats import LINE, REMOVED_ROW, line_key
from paystreak.model.times import NO_OFFSET, NO_TIME
from paystreak.orders.envelopes import DELETION, KIND
from paystreak.orders.options import COLUMN_OPTIONS, ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.columns import choose_columns
from paystreak.orders.tables.lines import from_tables
from paystreak.orders.tables.names import stem
from paystreak.orders.tables.opening import from_records

_NUMBER = "\0number"

Line = tuple[dict[str, Any], int, int]
"""The fields of a basket message that holds one line, its time as written, and its offset."""


def read_lines(records: list[dict[str, Any]], options: ReadOptions) -> list[Line]:
    """Each record as a message of the kind `LINE`. One that was not sold takes its line away."""
    groups = defaultdict(list)
    for index, record in enumerate(records):
        groups[tuple(name for name in record if name != KIND)].append(index)
    lines: dict[int, Line] = {}
    for indexes in groups.values():
        own = [records[index] for index in indexes]
        lines.update(zip(indexes, _read_alike(own, options), strict=True))
    return [lines[index] for index in range(len(records))]


def _read_alike(records: list[dict[str, Any]], options: ReadOptions) -> list[Line]:
    named = _named_columns(records[0], options)
    rows = [record | {_NUMBER: number} for number, record in enumerate(records)]
    table, by_row = from_records(rows, "it"), replace(named, basket=(_NUMBER,))
    every = from_tables(table, (), replace(by_row, cancelled=("none",), refund="none"))
    may_be_unsold = named.given() & {"cancelled", "refund"}
    sold = from_tables(table, (), by_row) if may_be_unsold else every
    assert every.ids is not None and sold.ids is not None
    values = dict(zip(map(int, sold.ids), sold, strict=True))
    own_id = next(
        (
            n
            for n in records[0]
            if stem(n) in usual.LINE_IDS and n not in (*named.basket, named.item)
        ),
        None,
    )
    lines: dict[int, Line] = {}
    for index, number in enumerate(map(int, every.ids)):
        record, order = records[number], every.order(index)
        parts = [id_of(record[name]) for name in named.basket]
        if None in parts:
            raise InputError(f"it has no {named.basket[parts.index(None)]!r}, the id of its order")
        time, offset = order.time or NO_TIME, NO_OFFSET
        if every.offsets is not None and every.instants is not None:
            offset = every.offsets.item(index)
            time = every.instants.item(index) + offset * (offset != NO_OFFSET)
        kept = {} if record.get(KIND) in (DELETION, REMOVED_ROW) else values.get(number, {})
        key = id_of(record[own_id]) if own_id else None
        if key is None and not kept:
            key = line_key(next(iter(order.lines)), order.time)
        fields = {
            "id": " / ".join(map(str, parts)),
            "items": tuple((item, str(value)) for item, value in kept.items()),
            options.customer or "customer": order.customer,
            options.by or "": None if every.keys is None else every.keys[index],
            KIND: LINE + (key or ""),
        }
        lines[number] = fields, time if kept else NO_TIME, offset if kept else NO_OFFSET
    return [lines[number] for number in range(len(records))]


def _named_columns(record: dict[str, Any], options: ReadOptions) -> ReadOptions:
    """The options with every column named, so that no batch can be read in another way."""
    table = from_records([record], "an order line")
    columns = choose_columns(table.header, options, table.peek)
    for role in ("order_discount", "order_refund"):
        if getattr(columns, role):
            raise OptionError(
                f"{option(role)} needs a whole order at once: send each order as one message"
            )
    for role in sorted(options.given() & {"where", "items_where", "across"}):
        raise OptionError(f"{option(role)} is for tables of order lines, not for messages")
    named: dict[str, Any] = {role: getattr(columns, role) or None for role in COLUMN_OPTIONS}
    if (discount := columns.clues.get("discount")) and not columns.value:
        if stem(discount) not in usual.DISCOUNT_RATES | usual.DISCOUNT_AMOUNTS:
            choices = {"discount": discount}, {"discount_rate": discount}, {"discount": "none"}
            raise asking(f"is the field {discount!r} money off a line, or a share of it?", *choices)
        named["discount_rate" if stem(discount) in usual.DISCOUNT_RATES else "discount"] = discount
    named["refund"] = named["refund"] or columns.clues.get("refund")
    for role in ("discount", "refund", "tax", "cancelled", "time", "customer"):
        named[role] = named[role] or "none"
    if not (columns.value or columns.price):
        named["value"] = "none"
    return replace(options, **named, layout="lines", returns="apart", skip_invalid=False)
