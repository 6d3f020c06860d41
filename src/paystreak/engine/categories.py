"""A window in which each basket also has a line for every category above its items.

The search needs little else for cross-level sets. A category's line holds the sum of its items, so
every bound on lines is safe, whatever their signs. `sifting` keeps a set from holding both a
category and something below it, which would count a sale twice.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from paystreak.compiled.kernel import kernel
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.index import SetLists
from paystreak.model.baskets import starts_of
from paystreak.model.errors import OptionError, option
from paystreak.model.query import Query
from paystreak.model.taxonomy import ITEM_LEVEL
from paystreak.model.window import Lines, Window


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossLevelWindow(Window):
    """Its lines and its `baskets` have the categories, and `plain` is the window without them."""

    plain: Window
    kin: tuple[np.ndarray, np.ndarray]
    """As `SetLists`, by code: the categories that are above it for some item of the window."""

    def __reduce__(self) -> tuple[Any, ...]:
        baskets = replace(self.plain.baskets, names=self.names)
        return with_categories, (Window.of(baskets, self.panes, self.first),)

    @cached_property
    def gross(self) -> int:
        return self.plain.gross

    def are_related(self, one: int, other: int) -> bool:
        starts, above = self.kin
        return any(a in above[starts[b] : starts[b + 1]] for a, b in [(one, other), (other, one)])


def with_categories(window: Window, query: Query | None = None) -> Window:
    """With a question, it leaves out the lines of the levels that no set may hold."""
    if isinstance(window, CrossLevelWindow) or not window.taxonomy:
        return window
    _ = window.lines  # This refuses values whose sums would overflow.
    first, end = window.first - window.offset, window.end - window.offset
    stream, taxonomy = window.stream, window.taxonomy
    starts = stream.starts[first : end + 1]
    present = np.flatnonzero(np.bincount(stream.items[starts[0] : starts[-1]])).tolist()
    chains = [taxonomy.above.get(window.names[code], ()) for code in present]
    names, codes = _coded(window, sorted(set(chain.from_iterable(set(chains)))))
    coded = {own: [codes[name] for name in own] for own in set(chains)}
    above = dict(zip(present, map(coded.__getitem__, chains), strict=True))
    adder = _Adder(
        source=SetLists(starts=starts, items=stream.items),
        amounts=stream.values,
        above=SetLists(**_as_lists(above, len(names))),
        is_wanted=_wanted(window, query, names, [*present, *codes.values()]),
        latest=np.zeros(len(names), np.int64),
    )
    _add_categories(adder)
    lines = Lines(adder.starts.take(), adder.items.take(), adder.values.take())
    kin = {code: set(own) for code, own in above.items() if names[code] in taxonomy.levels}
    for own in coded.values():
        for place, code in enumerate(own):
            kin.setdefault(code, set()).update(own[place + 1 :])
    starts, items = _as_lists(
        above | {code: list(own) for code, own in kin.items()}, len(names)
    ).values()
    fields: dict[str, Any] = {"names": names, **lines._asdict(), "returned": None}
    return CrossLevelWindow(
        window.first,
        window.end,
        lines,
        window.first,
        window.value_scale,
        names,
        window.labels,
        lambda name: codes[name] if name in codes else window.code_of(name),
        lambda: replace(window.baskets, **fields),
        window.panes,
        window.traits,
        taxonomy,
        plain=window,
        kin=(starts, items),
    )


def _coded(window: Window, categories: list[str]) -> tuple[Any, dict[str, int]]:
    """The window's names with any of these that it lacks, and their codes."""
    if window.new_code is not None:
        return window.names, {name: window.new_code(name) for name in categories}
    names = [*window.names, *sorted(set(categories).difference(window.names))]
    known = dict(zip(names, range(len(names)), strict=True))
    return names, {name: known[name] for name in categories}


def _as_lists(lists: dict[int, list[int]], count: int) -> dict[str, np.ndarray]:
    codes, sizes = sorted(lists), np.zeros(count, np.int64)
    sizes[codes] = [len(lists[code]) for code in codes]
    items = np.fromiter(chain.from_iterable(map(lists.__getitem__, codes)), np.int32)
    return {"starts": starts_of(sizes), "items": items}


def _wanted(window: Window, query: Query | None, names: Any, codes: list[int]) -> np.ndarray:
    if query is None or not query.only_level:
        return np.ones(len(names), bool)
    known = {own.casefold(): own for own in (ITEM_LEVEL, *window.taxonomy.levels.values())}
    for level in (own for own in query.only_level if own.casefold() not in known):
        raise OptionError(
            f"{option('only_level', level)}: the levels are {', '.join(known.values())}"
        )
    levels, wanted = {known[own.casefold()] for own in query.only_level}, np.zeros(len(names), bool)
    wanted[codes] = [
        window.taxonomy.level_of(names[code]) in levels or names[code] in query.include
        for code in codes
    ]
    return wanted


class _Adder(Record):
    source: SetLists  # The baskets, with their `amounts`.
    amounts: Vector[int]
    above: SetLists  # By item.
    is_wanted: Vector[bool]
    latest: Vector[int]  # By code: 1 + the last line that it was written to.
    starts: Vector[int]  # The output.
    items: Vector[Int32]
    values: Vector[int]


@kernel
def _add_categories(adder: _Adder) -> None:
    source, above = adder.source, adder.above
    adder.starts.append(0)
    for basket in range(len(source.starts) - 1):
        for line in range(source.starts[basket], source.starts[basket + 1]):
            item = source.items[line]
            for place in range(above.starts[item] - 1, above.starts[item + 1]):
                code = item if place < above.starts[item] else above.items[place]
                if adder.latest[code] > adder.starts[basket]:
                    adder.values[adder.latest[code] - 1] += adder.amounts[line]
                elif adder.is_wanted[code]:
                    adder.items.append(code)
                    adder.values.append(adder.amounts[line])
                    adder.latest[code] = len(adder.items)
        adder.starts.append(len(adder.items))
