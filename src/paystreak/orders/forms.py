"""Which form a message has, what its status means, and whether it fits those before it."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any, NamedTuple

from paystreak.model.account import are_other_currencies
from paystreak.model.errors import quoted
from paystreak.model.ids import id_of
from paystreak.model.repeats import REMOVED, REMOVED_ROW
from paystreak.orders.envelopes import BEFORE, DELETION, KIND
from paystreak.orders.options import ReadOptions
from paystreak.orders.tables.names import (
    STATUSES,
    are_order_lines,
    is_usual,
    means_unsold,
    means_yes,
    stem,
)

REMOVING = REMOVED, REMOVED_ROW, DELETION
"""The kinds of message that take something out."""

_NESTED: dict[type, str] = {tuple: "{...}", list: "[...]"}


class Seen:
    """What the messages of one source have shown so far."""

    def __init__(self) -> None:
        self.has_lines = False
        """Whether any was a single order line."""
        self.currencies: dict[str | None, str] = {}
        """For each value of `by`, the currency that its messages must keep to."""

    def keep_to_one_currency(self, key: str | None, cell: Any, options: ReadOptions) -> None:
        """Raises ValueError for a currency other than its key's."""
        if type(cell) is str and cell:
            usual = self.currencies.setdefault(key, options.currency or cell)
            if are_other_currencies(usual, cell):
                raise ValueError(
                    f"its currency is {quoted(cell)} among {quoted(usual)}, and one cannot be added"
                    " to another: part them with `by`"
                )


def holds_order_lines(fields: dict[str, Any], options: ReadOptions, seen: Seen) -> bool:
    """Whether a message is to be read as a table is. If not, its status is applied to it here.

    Raises ValueError for one that cannot be added to those before it.
    """
    before = fields.pop(BEFORE, None)
    named = _roles(tuple(fields))
    for name in (*(options.basket or named.basket[:1]), options.by or "") if before else ():
        if before.get(name) not in (None, fields.get(name)):
            raise ValueError(
                f"it changes a row's {name!r}, which cannot be followed: delete the row and insert"
                " it again"
            )
    for name in named.currency if options.currency != "none" else ():
        seen.keep_to_one_currency(id_of(fields.get(options.by or "")), fields[name], options)
    is_line = "items" not in fields and (named.is_line or _has_named_column(fields, options))
    if is_line or _with_nested_lines(fields):
        seen.has_lines |= is_line
        return True
    for name in () if options.cancelled == ("none",) else options.cancelled or named.cancelled:
        cell = as_written(fields.get(name))
        if means_unsold(cell) or (stem(name) not in STATUSES and means_yes(cell)):
            fields[KIND] = REMOVED
    return False


def _has_named_column(fields: dict[str, Any], options: ReadOptions) -> bool:
    return options.names_any(fields.keys() - {*options.cancelled, *options.basket})


def _with_nested_lines(fields: dict[str, Any]) -> bool:
    """Whether an order holds a list of its lines. They become mappings, as a table takes them."""
    lists = {
        name: [dict(line) if type(line) is tuple else line for line in cell]
        for name, cell in fields.items()
        if type(cell) is list and cell and type(cell[0]) is tuple
    }
    if not lists or type(fields.get("items")) is tuple or fields.get(KIND) in REMOVING:
        return False
    fields |= lists
    return True


class _Roles(NamedTuple):
    """A message's fields by their usual names."""

    is_line: bool
    basket: list[str]
    cancelled: list[str]
    currency: list[str]


@lru_cache(256)
def _roles(names: tuple[str, ...]) -> _Roles:
    found = ([name for name in names if is_usual(name, role)] for role in _Roles._fields[1:])
    return _Roles(are_order_lines(names), *found)


def as_written(value: Any) -> str:
    """A value of a message as text, to be parsed or for an error to quote."""
    if type(value) in (str, int):
        return str(value)
    return _NESTED.get(type(value)) or json.dumps(value)
