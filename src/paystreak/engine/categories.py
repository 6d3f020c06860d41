"""A window in which each basket also has a line for every category above its items.

The search needs little else for cross-level sets. A category's line holds the sum of its items, so
every bound on lines is safe, whatever their signs. `sifting` keeps a set from holding both a
category and something below it, which would count a sale twice.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Record, Vector, at_least
from paystreak.engine.search.database import Transactions, transactions_of
from paystreak.engine.search.state import Ancestors
from paystreak.model.baskets import starts_of
from paystreak.model.errors import OptionError, option
from paystreak.model.query import Query
from paystreak.model.taxonomy import ITEM_LEVEL, Taxonomy
from paystreak.model.window import Lines, Window


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossLevelWindow(Window):
    """Its lines and its `baskets` have the categories, and `plain` is the window without them."""

    plain: Window
    kin: tuple[np.ndarray, np.ndarray]
    """Starts and codes: for each code, the categories above it for some item of the window."""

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
    wanted, known = np.zeros(len(names), bool), [*present, *codes.values()]
    is_allowed = _level_test(taxonomy, query)
    wanted[known] = [is_allowed(names[code]) for code in known]
    output = Transactions()
    adder = Adder(
        above=ancestors_of(*_as_lists(above, len(names))), is_wanted=wanted, output=output
    )
    _add_to_all(adder, transactions_of(stream._replace(starts=starts), []))
    lines = Lines(output.starts.take(), output.items.take(), output.values.take())
    kin = {code: set(own) for code, own in above.items() if names[code] in taxonomy.levels}
    for own in coded.values():
        for place, code in enumerate(own):
            kin.setdefault(code, set()).update(own[place + 1 :])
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
        kin=_as_lists(above | {code: list(own) for code, own in kin.items()}, len(names)),
    )


def _coded(window: Window, categories: list[str]) -> tuple[Any, dict[str, int]]:
    """The window's names with any of these that it lacks, and their codes."""
    if window.new_code is not None:
        return window.names, {name: window.new_code(name) for name in categories}
    names = [*window.names, *sorted(set(categories).difference(window.names))]
    known = dict(zip(names, range(len(names)), strict=True))
    return names, {name: known[name] for name in categories}


def _as_lists(lists: dict[int, list[int]], count: int) -> tuple[np.ndarray, np.ndarray]:
    codes, sizes = sorted(lists), np.zeros(count, np.int64)
    sizes[codes] = [len(lists[code]) for code in codes]
    items = np.fromiter(chain.from_iterable(map(lists.__getitem__, codes)), np.int32)
    return starts_of(sizes), items


def ancestors_of(starts: np.ndarray, codes: np.ndarray) -> Ancestors:
    return Ancestors(firsts=starts[:-1], ends=starts[1:], codes=codes)


def _level_test(taxonomy: Taxonomy, query: Query | None) -> Callable[[str], bool]:
    """A test of whether an item or a category is on a level that the question allows."""
    if query is None or not query.only_level:
        return lambda name: True
    known = {own.casefold(): own for own in (ITEM_LEVEL, *taxonomy.levels.values())}
    for level in (own for own in query.only_level if own.casefold() not in known):
        raise OptionError(
            f"{option('only_level', level)}: the levels are {', '.join(known.values())}"
        )
    allowed = {known[own.casefold()] for own in query.only_level}
    return lambda name: taxonomy.level_of(name) in allowed or name in query.include


class CategoryTree:
    """For upkeep: an `Adder` that learns of a stream's items as they come.

    In a tree, which categories are above which does not depend on the window.
    """

    def __init__(self, window: Window, query: Query) -> None:
        tree = window.taxonomy.tree
        assert tree is not None and window.new_code is not None
        self._tree, self._is_allowed = tree, _level_test(window.taxonomy, query)
        chains = sorted({(), *tree.values()})
        starts = starts_of(np.array(list(map(len, chains)))).tolist()
        self._spans = dict(zip(chains, pairwise(starts), strict=True))
        codes = list(map(window.new_code, chain.from_iterable(chains)))
        self.adder = Adder(above=Ancestors(codes=codes), output=Transactions())
        self._firsts, self._ends = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._is_wanted = np.zeros(0, bool)

    def learn(self, codes: Sequence[int], names: Sequence[str]) -> None:
        """Take note of new items. `names` are those of all codes."""
        above, new = self.adder.above, [names[code] for code in codes]
        above.firsts = self._firsts = at_least(self._firsts, len(names))
        above.ends = self._ends = at_least(self._ends, len(names))
        self.adder.is_wanted = self._is_wanted = at_least(self._is_wanted, len(names))
        spans = np.array([self._spans[self._tree.get(name, ())] for name in new])
        self._firsts[codes], self._ends[codes] = spans.T
        self._is_wanted[codes] = list(map(self._is_allowed, new))


class Adder(Record):
    """What it takes to give baskets their categories' lines, and the baskets that result."""

    above: Ancestors
    is_wanted: Vector[bool]  # By code.
    written: Vector[int]  # By code: 1 + its line in the basket at hand, or 0.
    output: Transactions


@kernel
def _add_to_all(adder: Adder, source: Transactions) -> None:
    adder.output.starts.append(0)
    for basket in range(len(source.starts) - 1):
        add_categories(adder, source, basket)


@step
def add_categories(adder: Adder, source: Transactions, basket: int) -> None:
    """Append one basket to the output, with the lines of its wanted items and categories."""
    above, output, start = adder.above, adder.output, len(adder.output.items)
    adder.written.pad(len(adder.is_wanted))
    for line in range(source.starts[basket], source.starts[basket + 1]):
        item = source.items[line]
        for place in range(above.firsts[item] - 1, above.ends[item]):
            code = item if place < above.firsts[item] else above.codes[place]
            if adder.written[code] > 0:
                output.values[adder.written[code] - 1] += source.values[line]
            elif adder.is_wanted[code]:
                output.items.append(code)
                output.values.append(source.values[line])
                adder.written[code] = len(output.items)
    for line in range(start, len(output.items)):
        adder.written[output.items[line]] = 0
    output.starts.append(len(output.items))
