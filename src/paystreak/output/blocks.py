"""Blocks, which are what writers take: many answers at once, so that a small one costs little."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from paystreak.engine.sets import Sets
from paystreak.model.baskets import starts_of
from paystreak.output.answer import Answer
from paystreak.output.order import best_first

Heads = dict[str, np.ndarray]
"""What tells answers apart, by column: key, start, end, baskets, full."""

WHOLE, CHANGES = ("itemsets",), ("entered", "left")
"""The parts of a report that gives its whole answer, and of one that gives what changed."""

_JOINED_SETS = 1 << 16
_SMALL = 1 << 10  # A larger answer is worth a block of its own.


class Block(NamedTuple):
    """The sets of several answers, in segments. Each row of `heads` has a segment per part."""

    itemsets: Answer
    starts: np.ndarray
    """Segment s has the rows starts[s]:starts[s + 1]."""
    heads: Heads
    parts: tuple[str, ...]
    """Which lists of a report these are. Empty for answers that are no reports."""

    @staticmethod
    def of(itemsets: Answer, heads: Heads | None = None, parts: tuple[str, ...] = ()) -> Block:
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
    answers: Iterable[Answer], heads: Heads, parts: tuple[str, ...]
) -> Iterator[Block]:
    """The blocks for an answer per head. Small answers share a block."""
    done = 0
    for group in _joinable(answers):
        own = some_heads(heads, slice(done, done + len(group)))
        done += len(group)
        if len(group) == 1:
            yield Block.of(group[0], own, parts)
            continue
        sizes = np.array([len(itemsets) for itemsets in group])
        sets = _copied([itemsets.sets for itemsets in group])
        groups = np.arange(len(group)).repeat(sizes)
        yield Block(in_group_order(group[0], sets, groups), starts_of(sizes), own, parts)


def _joinable(answers: Iterable[Answer]) -> Iterator[list[Answer]]:
    """Runs of small, plain answers whose codes and units mean the same."""
    group: list[Answer] = []
    room = 0
    for itemsets in answers:
        alone = len(itemsets) > _SMALL or itemsets.sets.node_scores is not None
        alone = alone or bool(itemsets.catalog.taxonomy or itemsets.columns)
        if group and (alone or room <= 0 or not _alike(group[0], itemsets)):
            yield group
            group = []
        room = 0 if alone else (room if group else _JOINED_SETS) - len(itemsets) - 1
        group.append(itemsets)
    if group:
        yield group


def _alike(one: Answer, other: Answer) -> bool:
    a, b = one.catalog, other.catalog
    return a.names is b.names and a.labels is b.labels and a.scale == b.scale


def _copied(parts: list[Sets]) -> Sets:
    """The sets of all the parts in a tree of their own, without the rest of their trees."""
    if all(part.nodes is parts[0].nodes for part in parts):
        return Sets(parts[0].nodes, np.concatenate([part.rows for part in parts]))
    nodes = np.concatenate([part.nodes[part.rows] for part in parts])
    items = np.concatenate([part.lists()[1] for part in parts])
    return Sets.of_lists(starts_of(nodes["size"]), items, nodes["utility"], nodes["count"])


def in_group_order(like: Answer, sets: Sets, groups: np.ndarray) -> Answer:
    """The sets by ascending group, and in the answer's order within each."""
    return Answer(sets[best_first(sets, like.catalog.names, groups)], like.catalog, ordered=True)


def some_heads(heads: Heads, which: slice | np.ndarray) -> Heads:
    return {name: column[which] for name, column in heads.items()}
