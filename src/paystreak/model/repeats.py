"""The one rule for an order whose id comes again: as a correction, more lines or a removal.

An id names one order within its key. A basket's `kind` says what its source knows of it beyond its
lines. It is None for a plain order, and otherwise starts with one of the words below.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from paystreak.model.errors import InputError, asking, quoted
from paystreak.model.ids import NO_KEY
from paystreak.model.times import DAY

Repeats = Literal["auto", "replace", "add", "new"]

VERSION = "version"
"""Its source vouches that it replaces any earlier order with its id."""
REMOVED = "removed"
"""The order is cancelled or deleted. It has no lines."""
REMOVED_ROW = "removed row"
"""A row of a database is deleted. That removes the order, unless the rows are its lines."""
LINE = "line "
"""One line of an order, or with no lines its removal. The line's own id follows, if it has one."""
LINES = "lines "
"""An order that came line by line. JSON follows, from each line's id to its item and value."""
CREDIT = "credit"
"""A credit note, with the returns that found no sale."""
RETURNS = "returns "
"""A sale that has had returns. JSON follows, from each credit note's id to its values by item."""


class Order(NamedTuple):
    """One version of an order."""

    lines: dict[str, int]
    """Values in millionths, by item."""
    time: int | None = None
    customer: str | None = None
    kind: str | None = None


def is_removal(kind: str | None) -> bool:
    return kind in (REMOVED, REMOVED_ROW)


def is_sale(order: Order) -> bool:
    return order.kind != CREDIT and any(value > 0 for value in order.lines.values())


def amended(id: str, old: Order, new: Order, repeats: Repeats) -> Order:
    """The order after a repeat of its id. It keeps its time, and so its place.

    Raises OptionError if, under "auto", the repeat is not plainly a version of the same order.
    """
    kind = new.kind or ""
    if is_removal(kind):
        is_of_a_line = kind == REMOVED_ROW and (old.kind or "").startswith((LINE, LINES))
        return old if is_of_a_line else Order({}, old.time, old.customer, REMOVED)
    if kind == CREDIT and (is_sale(old) or old.kind == REMOVED) and repeats != "add":
        return old  # It is a refund under the id of its sale, which `reconcile` has taken off.
    gap = abs(new.time - old.time) if new.time and old.time else 0
    if kind.startswith(LINE):
        if repeats == "auto" and gap >= DAY and new.lines and kind == LINE:
            raise _unclear(id, "comes again a day or more later")
        return _with_line(old, new, repeats)
    if repeats == "add" and kind != VERSION:
        lines = _summed([*old.lines.items(), *new.lines.items()])
        return Order(lines, old.time, old.customer or new.customer)
    if repeats == "auto" and kind != VERSION:
        if gap:
            raise _unclear(id, "comes again with another time")
        if old.lines and old.lines.keys().isdisjoint(new.lines):
            raise _unclear(id, "comes again with none of the same items")
    return Order(new.lines, old.time, new.customer, new.kind)


def _unclear(id: str, how: str) -> Exception:
    doubt = (
        f"order {quoted(id)} {how}. Is it a new version of that order, more lines of it, or"
        " another order?"
    )
    return asking(doubt, *({"repeats": choice} for choice in ("replace", "add", "new")))


def _with_line(old: Order, new: Order, repeats: Repeats) -> Order:
    parts, line = _parts(old), _parts(new)
    if not new.lines:
        parts.pop(str(new.kind).removeprefix(LINE), None)
    for key, (item, value) in line.items():
        is_more = repeats == "add" and new.kind == LINE and key in parts
        parts[key] = item, value + (parts[key][1] if is_more else 0)
    if not parts:
        return Order({}, old.time, old.customer, REMOVED)
    if (old.kind or "").startswith(LINE) and parts == _parts(old):
        return old
    kind = LINES + json.dumps(parts, separators=(",", ":"))
    return Order(_summed(list(parts.values())), old.time, old.customer or new.customer, kind)


def _parts(order: Order) -> dict[str, tuple[str, int]]:
    """An order's lines by their ids. A line that has none goes by its item and its time."""
    kind = order.kind or ""
    if kind.startswith(LINES):
        return {key: (item, value) for key, (item, value) in json.loads(kind[len(LINES) :]).items()}
    key = kind.removeprefix(LINE) if kind.startswith(LINE) else ""
    return {key or line_key(item, order.time): (item, value) for item, value in order.lines.items()}


def line_key(item: str, time: int | None) -> str:
    return f"{item}@{time or 0}"


def _summed(lines: list[tuple[str, int]]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for item, value in lines:
        sums[item] = sums.get(item, 0) + value
    return sums


def is_whole(kind: str | None) -> bool:
    """Whether a basket of this kind is a whole order, which `repeats="new"` takes for another."""
    return not (kind or "").startswith((REMOVED, LINE, VERSION))


def only_key(id: str, keys: Sequence[str | None]) -> str | None:
    """The key of an order whose removal names none, out of the keys that have its id."""
    if len(keys) > 1:
        raise InputError(
            f"order {quoted(id)} is removed, but {quoted(keys[0])} and {quoted(keys[1])} both have"
            " one. Put the field that `by` names in the removal's key."
        )
    return keys[0] if keys else NO_KEY
