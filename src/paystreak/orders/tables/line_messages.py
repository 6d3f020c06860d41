"""Messages that each hold one order line, or an order with a list of them, read as a table is.

What a table's rows would have to settle cannot wait for a stream's end. So the columns go by their
names alone, and for single lines anything that needs a whole order at once is refused.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from paystreak.model.errors import InputError, OptionError, asking, option
from paystreak.model.ids import id_of
from paystreak.model.repeats import LINE, REMOVED, REMOVED_ROW, Order, line_key
from paystreak.model.times import NO_OFFSET, NO_TIME
from paystreak.orders.envelopes import DELETION, KIND
from paystreak.orders.files import key_of_lines
from paystreak.orders.options import COLUMN_OPTIONS, ReadOptions
from paystreak.orders.tables import names as usual
from paystreak.orders.tables.columns import ROW, choose_columns
from paystreak.orders.tables.lines import from_tables
from paystreak.orders.tables.names import stem
from paystreak.orders.tables.opening import from_records

_NUMBER = "\0number"
_NO_LINE = line_key("", None)
"""A key that no line has, so that a message which takes it away changes nothing."""

Line = tuple[dict[str, Any], int, int]
"""The fields of a basket message that holds one line, its time as written, and its offset."""


def read_lines(records: list[dict[str, Any]], options: ReadOptions) -> list[Line]:
    """Each record as a basket message. One that was not sold takes its line or its order away."""
    groups = defaultdict(list)
    for index, record in enumerate(records):
        nested = record.get(key_of_lines(record), [{}])[0]
        groups[*(name for name in record if name != KIND), *nested].append(index)
    lines: dict[int, Line] = {}
    for indexes in groups.values():
        own = [records[index] for index in indexes]
        read = _read_single_lines if key_of_lines(own[0]) is None else _read_orders
        lines.update(zip(indexes, read(own, options), strict=True))
    return [lines[index] for index in range(len(records))]


def _read_single_lines(records: list[dict[str, Any]], options: ReadOptions) -> list[Line]:
    named = _named_columns(records[0], options)
    for role in sorted(named.given() & {"order_discount", "order_refund"}):
        raise OptionError(
            f"{option(role)} needs a whole order at once: send each order as one message"
        )
    taken = *named.basket, named.item
    line_ids = (name for name in records[0] if stem(name) in usual.LINE_IDS and name not in taken)
    own_id = next(line_ids, None)
    lines = []
    for record, (line, order) in zip(records, _as_baskets(records, named, options), strict=True):
        key = id_of(record[own_id]) if own_id else None
        if key is None and not line[0]["items"]:
            key = line_key(next(iter(order.lines)), order.time) if order else _NO_LINE
        line[0][KIND] = LINE + (key or "")
        lines.append(line)
    return lines


def _read_orders(records: list[dict[str, Any]], options: ReadOptions) -> list[Line]:
    lines = [own for own, _ in _as_baskets(records, _named_columns(records[0], options), options)]
    for record, (fields, _, _) in zip(records, lines, strict=True):
        fields[KIND] = record.get(KIND) if fields["items"] else REMOVED
    return lines


def _as_baskets(
    records: list[dict[str, Any]], named: ReadOptions, options: ReadOptions
) -> list[tuple[Line, Order | None]]:
    """Each record as a basket of what it sold, and as the order that it is if all of it counts.

    That order is None for a record that is no sale whatever its status, such as a tip.
    """
    rows = [record | {_NUMBER: number} for number, record in enumerate(records)]
    table, by_row = from_records(rows, "it"), replace(named, basket=(_NUMBER,))
    gross = replace(by_row, cancelled=("none",), refund="none", order_refund="none")
    every = from_tables(table, (), gross)
    sold = every if gross.given() == by_row.given() else from_tables(table, (), by_row)
    assert every.ids is not None and every.account is not None and sold.ids is not None
    if every.account.rows < len(records):  # In a table, it would be a row of totals at the foot.
        raise InputError("it lacks its item or its time")
    values = dict(zip(map(int, sold.ids), sold, strict=True))
    indexes = {int(number): index for index, number in enumerate(every.ids)}
    found: list[tuple[Line, Order | None]] = []
    for number, record in enumerate(records):
        names = [own if own in record else own.removeprefix("order ") for own in named.basket]
        parts = [id_of(record.get(name)) for name in names if name != ROW]
        if None in parts:
            raise InputError(f"it has no {names[parts.index(None)]!r}, the id of its order")
        fields: dict[str, Any] = {"id": " / ".join(map(str, parts)) or None, "items": ()}
        if (index := indexes.get(number)) is None:
            fields[options.by or ""] = id_of(record.get(named.by or ""))
            found.append(((fields, NO_TIME, NO_OFFSET), None))
            continue
        order = every.order(index)
        time, offset = order.time or NO_TIME, NO_OFFSET
        if every.offsets is not None and every.instants is not None:
            offset = every.offsets.item(index)
            time = every.instants.item(index) + offset * (offset != NO_OFFSET)
        kept = {} if record.get(KIND) in (DELETION, REMOVED_ROW) else values.get(number, {})
        fields |= {
            "items": tuple((item, str(value)) for item, value in kept.items()),
            options.customer or "customer": order.customer,
            options.by or "": None if every.keys is None else every.keys[index],
        }
        line = (fields, time, offset) if kept else (fields, NO_TIME, NO_OFFSET)
        found.append((line, order))
    return found


def _named_columns(record: dict[str, Any], options: ReadOptions) -> ReadOptions:
    """The options with every column named, so that no batch can be read in another way."""
    table = from_records([record], "a message")
    columns = choose_columns(table.header, options, table.peek)
    for role in sorted(options.given() & {"where", "items_where", "across", "level"}):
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
    named |= {"layout": "lines", "returns": "apart", "currency": "none", "skip_invalid": False}
    return replace(options, **named)
