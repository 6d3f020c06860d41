"""What writers take: many answers at once, so that a small one costs almost nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from paystreak.answers.itemsets import Itemsets
from paystreak.answers.order import best_first
from paystreak.answers.reports import Reports
from paystreak.baskets import starts_of
from paystreak.engine.sets import Sets

Heads = dict[str, np.ndarray]
"""What tells answers apart, by column: key, start, end, baskets, full."""

WHOLE, CHANGES = ("itemsets",), ("entered", "left")

_JOINED_SETS = 1 << 16
_SMALL = 1 << 10  # A larger answer is worth a block of its own.


class Block(NamedTuple):
    """Sets in segments: one for each part of each head, in turn."""

    itemsets: Itemsets
    starts: np.ndarray
    """Segment s has the rows starts[s]:starts[s + 1]."""
    heads: Heads
    parts: tuple[str, ...]
    """Which lists of a report these are. Empty for answers that are no reports."""

    @staticmethod
    def of(itemsets: Itemsets, heads: Heads | None = None, parts: tuple[str, ...] = ()) -> Block:
        return Block(itemsets, np.array([0, len(itemsets)]), heads or {}, parts)

    @property
    def has_changes(self) -> bool:
        return self.parts not in ((), WHOLE)

    @property
    def has_labels(self) -> bool:
        """A stream may bring labels at any time, so reports always have a column for them."""
        return bool(self.parts or self.itemsets.catalog.labels)

    def by_segment(self) -> Heads:
        """The heads with a value per segment, and with `change` where there are changes."""
        heads = {name: column.repeat(len(self.parts) or 1) for name, column in self.heads.items()}
        if self.has_changes:
            heads["change"] = np.tile(np.array(self.parts, object), len(self.heads["end"]))
        return heads


def blocks_of_answers(
    answers: Iterable[Itemsets], heads: Heads, parts: tuple[str, ...]
) -> Iterator[Block]:
    """An answer per head."""
    done = 0
    for group in _joinable(answers):
        own = _some(heads, slice(done, done + len(group)))
        done += len(group)
        if len(group) == 1:
            yield Block.of(group[0], own, parts)
            continue
        sizes = np.array([len(itemsets) for itemsets in group])
        sets = _copied([itemsets.sets for itemsets in group])
        groups = np.arange(len(group)).repeat(sizes)
        yield Block(_in_order(group[0], sets, groups), starts_of(sizes), own, parts)


def blocks_of_reports(
    reports: Reports, *, changes: bool = False, measures: tuple[str, ...] = ()
) -> Iterator[Block]:
    """Every report's answer, or what entered and left in those reports where anything did."""
    heads = heads_of(reports)
    if changes:
        return _changes(reports, heads)
    answers = map(reports.run.itemsets, range(len(reports.run)))
    if measures:
        return blocks_of_answers((each.measures(*measures) for each in answers), heads, WHOLE)
    return blocks_of_answers(answers, heads, WHOLE)


def heads_of(reports: Reports, which: slice = slice(None)) -> Heads:
    edge = "datetime64[us]" if reports.timed else np.int64
    heads = {} if reports.key is None else {"key": np.full(len(reports.run), reports.key, object)}
    heads |= {"start": reports.starts.astype(edge), "end": reports.ends.astype(edge)}
    return _some(heads | {"baskets": reports.baskets, "full": reports.full}, which)


def _changes(reports: Reports, heads: Heads) -> Iterator[Block]:
    entered, left = reports.run.entered, reports.run.left
    changed, nodes = reports.changed(), entered.itemsets.sets.nodes
    if len(changed) and nodes is not left.itemsets.sets.nodes:
        for index in changed.tolist():
            own = _some(heads, slice(index, index + 1))
            yield Block.of(entered.of(index), own, CHANGES[:1])
            yield Block.of(left.of(index), own, CHANGES[1:])
        return
    sizes = np.array([np.diff(side.starts)[changed] for side in (entered, left)])
    rows = [side.itemsets.sets.rows[side.starts[0] : side.starts[-1]] for side in (entered, left)]
    groups = np.arange(sizes.size).reshape(-1, 2).T.ravel().repeat(sizes.ravel())
    itemsets = _in_order(entered.itemsets, Sets(nodes, np.concatenate(rows)), groups)
    yield Block(itemsets, starts_of(sizes.T.ravel()), _some(heads, changed), CHANGES)


def _joinable(answers: Iterable[Itemsets]) -> Iterator[list[Itemsets]]:
    """Runs of small, plain answers whose codes and units mean the same."""
    group: list[Itemsets] = []
    room = 0
    for itemsets in answers:
        alone = len(itemsets) > _SMALL or bool(itemsets.columns)
        if group and (alone or room <= 0 or not _alike(group[0], itemsets)):
            yield group
            group = []
        room = 0 if alone else (room if group else _JOINED_SETS) - len(itemsets) - 1
        group.append(itemsets)
    if group:
        yield group


def _alike(one: Itemsets, other: Itemsets) -> bool:
    a, b = one.catalog, other.catalog
    return a.names is b.names and a.labels is b.labels and a.scale == b.scale


def _copied(parts: list[Sets]) -> Sets:
    """The sets of all the parts in a tree of their own, without the rest of their trees."""
    if all(part.nodes is parts[0].nodes for part in parts):
        return Sets(parts[0].nodes, np.concatenate([part.rows for part in parts]))
    nodes = np.concatenate([part.nodes[part.rows] for part in parts])
    items = np.concatenate([part.lists()[1] for part in parts])
    return Sets.of_lists(starts_of(nodes["size"]), items, nodes["utility"], nodes["count"])


def _in_order(like: Itemsets, sets: Sets, groups: np.ndarray) -> Itemsets:
    return Itemsets(sets[best_first(sets, like.catalog.names, groups)], like.catalog, ordered=True)


def _some(heads: Heads, which: slice | np.ndarray) -> Heads:
    return {name: column[which] for name, column in heads.items()}
