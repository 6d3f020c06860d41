"""The last steps of every reader: ids become dense codes, and grouped lines become Baskets."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.model.baskets import MAX_BASKET, Baskets, joined, starts_of
from paystreak.model.errors import InputError, LimitError, counted, quoted
from paystreak.model.ids import NO_KEY, id_of
from paystreak.model.repeats import REMOVED, Order, Repeats, amended, is_whole, only_key
from paystreak.model.series import text_column
from paystreak.orders.exact import Exact, from_millionths, limit_of

_IDS_AT_ONCE = 1 << 18


class Coder(Record):
    """Numbers integer ids from 0, in the order of their first appearance."""

    ids: Vector[int]
    start: int  # How many ids came before these.
    codes: Vector[Int32]  # One per id: the output.
    distinct: Vector[int]  # The id of each code.
    firsts: Vector[int]  # Where in `ids` each code first appeared.
    slots: Vector[Int32]  # A hash table of code + 1, at most a quarter full.


@step
def _slot_of(coder: Coder, id_: int) -> int:
    mask = len(coder.slots) - 1
    slot = scramble(id_) & mask
    while coder.slots[slot] and coder.distinct[coder.slots[slot] - 1] != id_:
        slot = (slot + 1) & mask
    return slot


@step
def _grow(coder: Coder) -> None:
    size = max(4096, 4 * len(coder.slots))
    coder.slots.resize(0)
    coder.slots.pad(size)
    for code in range(len(coder.distinct)):
        coder.slots[_slot_of(coder, coder.distinct[code])] = code + 1


@kernel
def assign_codes(coder: Coder) -> None:
    """Fill in `codes`. Ids keep their codes from one call to the next."""
    for at in range(len(coder.ids)):
        if 4 * len(coder.distinct) >= len(coder.slots):
            _grow(coder)
        slot = _slot_of(coder, coder.ids[at])
        if not coder.slots[slot]:
            coder.distinct.append(coder.ids[at])
            coder.firsts.append(coder.start + at)
            coder.slots[slot] = len(coder.distinct)
        coder.codes[at] = coder.slots[slot] - 1


def factorize(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code per id, and the index at which each code first appears."""
    codes, coder = np.empty(len(ids), np.int32), Coder()
    for start in range(0, len(ids), _IDS_AT_ONCE):  # Narrow ids are widened a stretch at a time.
        own = slice(start, start + _IDS_AT_ONCE)
        coder.ids, coder.codes, coder.start = ids[own], codes[own], start
        assign_codes(coder)
    return codes, coder.firsts.take()


class _Repeats(Record):
    """The arrays of `Baskets`, while a basket may still hold an item twice."""

    starts: Vector[int]
    items: Vector[Int32]
    values: Vector[int]
    latest: Vector[int]  # Per item: 1 + the last line that it was written to.


_HALF = 2**62


@kernel
def sum_repeats(lines: _Repeats) -> int:
    """Merge repeats in place. Returns the basket in which a sum overflows, or -1."""
    kept = first = 0
    for basket in range(len(lines.starts) - 1):
        start, end = kept, lines.starts[basket + 1]
        for line in range(first, end):
            item, value = lines.items[line], lines.values[line]
            earlier = lines.latest[item] - 1
            if earlier < start:
                lines.items[kept], lines.values[kept] = item, value
                kept += 1
                lines.latest[item] = kept
            elif abs((lines.values[earlier] >> 1) + (value >> 1)) < _HALF - 1:
                lines.values[earlier] += value
            else:
                return basket
        lines.starts[basket + 1] = kept
        first = end
    return -1


class Numbers(Sequence[str]):
    """Numeric item ids, spelt out only when asked for."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.numbers[index]
        return Numbers(chosen) if isinstance(index, slice) else str(chosen)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.numbers.tolist())


def assemble(
    starts: np.ndarray,
    items: np.ndarray,
    values: Exact,
    names: Sequence[str],
    source: str,
    place: Callable[[int], str] = lambda basket: f"basket {basket + 1:,}",
) -> Baskets:
    """Sum repeats and enforce the limits. Takes over the arrays, and writes to them.

    `source` and `place` say where a basket came from, for messages.
    """
    units, scale = values.narrowed(source)
    starts = np.require(starts, np.int64, ["C", "W"])
    items, units = np.require(items, np.int32, ["C", "W"]), np.require(units, np.int64, ["C", "W"])
    latest = np.zeros(len(names), np.int64)
    overflowing = sum_repeats(_Repeats(starts=starts, items=items, values=units, latest=latest))
    if overflowing >= 0:
        raise LimitError(
            f"{source}, {place(overflowing)}: an item's lines add up to too much. {limit_of(scale)}"
        )
    if len(names) > MAX_BASKET and (sizes := np.diff(starts)).max(initial=0) > MAX_BASKET:
        raise LimitError(
            f"{source}, {place(int(sizes.argmax()))}: {sizes.max():,} distinct items in one "
            f"basket; the limit is {MAX_BASKET:,}"
        )
    if starts[-1] < len(items):
        items = items[: starts[-1]]
        units, scale = Exact(units[: starts[-1]], scale).reduced()
    return Baskets(starts, items, units, scale, names)


@dataclass
class Skips:
    """What becomes of input that cannot be read: an error, or with `allowed` a count."""

    allowed: bool
    count: int = 0
    first: str = ""

    def add(self, fault: str, count: int = 1) -> None:
        """Record `count` bad rows, of which `fault` describes the first."""
        if not self.allowed:
            raise InputError(f"{fault}. Mend it, or leave such rows out with `skip_invalid`.")
        self.first = self.first or fault
        self.count += count

    def notes(self, noun: str = "row") -> tuple[str, ...]:
        if not self.count:
            return ()
        return (f"Skipped {counted(self.count, f'invalid {noun}')}. The first: {self.first}.",)


def from_lines(baskets: Sequence[Mapping[str, int]], source: str) -> Baskets:
    """Baskets from what `lines_of` made of each."""
    items, names = coded(list(itertools.chain.from_iterable(baskets)))
    values = from_millionths([value for lines in baskets for value in lines.values()])
    return assemble(starts_of(np.array(list(map(len, baskets)), int)), items, values, names, source)


def coded(cells: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """A code for each of some Python values, and the distinct values by code."""
    codes: dict[Any, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes)


def from_item_lists(lists: Sequence[Sequence[str | None]], source: str) -> Baskets:
    """Baskets from rows of items that are worth 1 each. Blank cells and rows are passed over."""
    cells, spellings = coded(list(itertools.chain.from_iterable(lists)))
    ids = list(map(id_of, spellings))
    for written, known in zip(spellings, ids, strict=True):
        if known is None and (written or "").strip():
            row = next(number for number, own in enumerate(lists, 1) if written in own)
            raise InputError(f"{source}, row {row:,}: {quoted(written)} is not an item")
    merged, names = coded([None, *ids])
    items = merged[1:][cells] - 1
    sizes = np.diff(starts_of(items >= 0)[starts_of(np.array(list(map(len, lists)), int))])
    ones = Exact(np.ones(sizes.sum(), np.int64), 0)
    return assemble(starts_of(sizes[sizes > 0]), items[items >= 0], ones, names[1:], source)


def with_orders(baskets: Baskets, orders: Mapping[int, Order]) -> Baskets:
    """The baskets with other versions of those at some indexes. Times and ids stay."""
    if not orders:
        return baskets
    new = from_lines([order.lines for order in orders.values()], "the orders")
    texts = {
        name: text_column([getattr(order, name[:-1]) for order in orders.values()])
        for name in ("customers", "kinds")
    }
    rows = np.arange(len(baskets))
    rows[list(orders)] = len(baskets) + np.arange(len(orders))
    lines = joined([baskets, replace(new, **texts)])[rows]  # type: ignore[arg-type]
    fields = "starts", "items", "values", "scale", "names", "returned", "kinds"
    has_customers = baskets.customers is not None or texts["customers"].count()
    customers = lines.customers if has_customers else None
    return replace(baskets, customers=customers, **{name: getattr(lines, name) for name in fields})


def final_orders(baskets: Baskets, repeats: Repeats) -> tuple[Baskets, int]:
    """Messages as the orders that they end up as, and how many of them were repeats."""
    if baskets.ids is None:
        if baskets.kinds is not None:
            baskets = baskets[np.flatnonzero(~baskets.removals())]
        return baskets, 0
    is_repeated = baskets.ids.is_duplicated() & baskets.ids.is_not_null()
    if baskets.kinds is None and (repeats == "new" or not is_repeated.any()):
        return baskets, 0
    is_gone = baskets.removals()
    places: dict[str, dict[str | None, int]] = defaultdict(dict)
    orders: dict[int, Order] = {}
    count = 0
    for index in is_repeated.arg_true().to_list():
        id, new = baskets.ids[index], baskets.order(index)
        key = None if baskets.keys is None else baskets.keys[index]
        key = only_key(id, list(places[id])) if is_gone[index] and key == NO_KEY else key
        if (place := places[id].get(key)) is None or (repeats == "new" and is_whole(new.kind)):
            if not is_gone[index]:
                places[id][key] = index
            continue
        orders[place] = amended(id, orders.get(place) or baskets.order(place), new, repeats)
        is_gone[index], is_gone[place] = True, orders[place].kind == REMOVED
        count += 1
    return replace(with_orders(baskets, orders), kinds=None)[np.flatnonzero(~is_gone)], count
