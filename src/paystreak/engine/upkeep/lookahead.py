"""Changes over many small steps from one search, where the steps are known in advance.

On dense data every basket holds most of the answer, and upkeep must walk it all. Here the windows'
union is searched once, with the losses of the baskets that come or go set to 0. No set earns more
in any one window than it does there, so the search finds every set that is ever an answer. Each
set's course then follows from those few baskets alone, a vector of them at a time.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from paystreak.baskets import starts_of
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.compiled.threads import in_parallel
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.sets import Node, Sets, joined
from paystreak.engine.upkeep.board import Chronicle
from paystreak.engine.upkeep.settling import Step
from paystreak.money import from_units
from paystreak.query import Method, Query
from paystreak.window import Lines, Window

_ABSENT = -(2**62)
_MOST_SETS = 1 << 22
_STRIDE = 16


class Crossing(Record):
    """A set entering or leaving the answer, with the figures that it has while it is in."""

    utility: int
    count: Int32
    node: Int32
    step: Int32
    enters: bool


class Stride(Record):
    """The range of the limits over some steps, from every `_STRIDE`th on."""

    least_threshold: int
    most_threshold: int
    least_max_count: int
    most_max_count: int


class Courses(Record):
    """One thread's nodes first:end. A *lane* is a basket that leaves or, after those, arrives."""

    nodes: Vector[Node]
    first: int
    end: int
    steps: Vector[Step]  # A window holds the lanes first:end, and all baskets that are no lane.
    strides: Vector[Stride]
    min_count: int
    lanes: int
    slot_of: Vector[Int32]  # By code.
    item_gains: Vector[int]  # By slot and lane: the value or 0 if it is a loss, or else _ABSENT.
    item_losses: Vector[int]  # The same for losses, and empty if there is none.
    gains: Vector[int]  # By size and lane, for the sets on the path.
    losses: Vector[int]
    crossings: Vector[Crossing]


@kernel
def trace(courses: Courses) -> None:
    """Note every crossing, and leave each node as it stands in the last window."""
    lanes = courses.lanes
    for index in range(courses.first, courses.end):
        node = courses.nodes[index]
        courses.gains.pad((node.size + 1) * lanes)
        courses.losses.pad((node.size + 1) * lanes)
        own, item = node.size * lanes, courses.slot_of[node.item] * lanes
        for lane in range(lanes):
            gain = courses.gains[own - lanes + lane] + courses.item_gains[item + lane]
            courses.gains[own + lane] = gain if gain >= 0 else _ABSENT
        if len(courses.item_losses) > 0:
            for lane in range(lanes):
                loss = courses.losses[own - lanes + lane] + courses.item_losses[item + lane]
                courses.losses[own + lane] = loss
        if node.wanted:
            follow_set(courses, index, own)


@step
def sum_lanes(courses: Courses, first: int, end: int) -> tuple[int, int, int]:
    """A set's gains, losses and count over some places of `gains`."""
    gains = losses = count = 0
    for place in range(first, end):
        held = ~(courses.gains[place] >> 63)
        gains += courses.gains[place] & held
        count -= held
    for place in range(first, end if len(courses.item_losses) > 0 else first):
        losses += courses.losses[place] & ~(courses.gains[place] >> 63)
    return gains, losses, count


@step
def qualifies(courses: Courses, window: Step, utility: int, count: int) -> bool:
    return (
        (utility >= window.threshold) & (count >= courses.min_count) & (count <= window.max_count)
    )


@step
def follow_set(courses: Courses, index: int, own: int) -> None:
    """Go a stride at a time, and step by step only where the set comes near a limit."""
    node, steps = courses.nodes[index], courses.steps
    to_come = sum_lanes(courses, own + steps[0].end, own + courses.lanes)
    node.utility += sum_lanes(courses, own, own + steps[0].end)[1] - to_come[0]
    node.count -= to_come[2]
    node.wanted = qualifies(courses, steps[0], node.utility, node.count)
    for number in range(len(courses.strides)):
        first, limits = number * _STRIDE, courses.strides[number]
        last = min(first + _STRIDE, len(steps) - 1)
        out_gain, out_loss, left = sum_lanes(
            courses, own + steps[first].first, own + steps[last].first
        )
        in_gain, in_loss, came = sum_lanes(courses, own + steps[first].end, own + steps[last].end)
        if node.wanted:
            steady = node.utility - out_gain + in_loss >= limits.most_threshold
            steady &= node.count - left >= courses.min_count
            steady &= node.count + came <= limits.least_max_count
        else:
            steady = node.utility + in_gain - out_loss < limits.least_threshold
            steady |= node.count + came < courses.min_count
            steady |= node.count - left > limits.most_max_count
        if steady:
            node.utility += in_gain + in_loss - out_gain - out_loss
            node.count += came - left
        else:
            take_steps(courses, index, own, first, last)


@step
def take_steps(courses: Courses, index: int, own: int, first: int, last: int) -> None:
    node, gains, losses = courses.nodes[index], courses.gains, courses.losses
    utility, count, was_in = node.utility, node.count, node.wanted
    leaving, coming = own + courses.steps[first].first, own + courses.steps[first].end
    for number in range(first + 1, last + 1):
        window, before_utility, before_count = courses.steps[number], utility, count
        while leaving < own + window.first:
            held = ~(gains[leaving] >> 63)
            utility, count = utility - (gains[leaving] + losses[leaving] & held), count + held
            leaving += 1
        while coming < own + window.end:
            held = ~(gains[coming] >> 63)
            utility, count = utility + (gains[coming] + losses[coming] & held), count - held
            coming += 1
        if qualifies(courses, window, utility, count) != was_in:
            was_in = not was_in
            crossing = courses.crossings.push()
            crossing.node, crossing.step, crossing.enters = index, number, was_in
            crossing.utility = utility if was_in else before_utility
            crossing.count = count if was_in else before_count
    node.utility, node.count, node.wanted = utility, count, was_in


class Leaves(Record):
    crossings: Vector[Crossing]
    tree: Vector[Node]
    nodes: Vector[Node]
    cursors: Vector[int]  # By step, first for the sets that leave and then for those that enter.
    steps: int


@kernel
def add_leaves(leaves: Leaves) -> None:
    """Copy the tree, and give each crossing a leaf of its own after it, beside the set's node."""
    for index in range(len(leaves.tree)):
        leaves.nodes[index] = leaves.tree[index]
    for index in range(len(leaves.crossings)):
        crossing = leaves.crossings[index]
        slot = crossing.step + leaves.steps * crossing.enters
        row = leaves.cursors[slot]
        leaves.cursors[slot] += 1
        leaves.nodes[row] = leaves.tree[crossing.node]
        leaf = leaves.nodes[row]
        leaf.utility, leaf.count = crossing.utility, crossing.count
        leaf.back += row - crossing.node


class Lookahead:
    """The changes from each of the steps to the next. Raises LimitError if the union is too rich.

    `union` runs from the first step's first basket to the last step's last. The two overlap.
    """

    def __init__(self, union: Window, steps: np.ndarray, query: Query, method: Method) -> None:
        self._lines = union.lines
        self._lanes = np.r_[
            : steps["first"][-1] - union.first, steps["end"][0] - union.first : len(union)
        ]
        threshold = from_units(int(steps["threshold"].min()), union.scale)
        self.search = FreshSearch(
            replace(query, min_utility=threshold, min_share=None, max_support=None),
            replace(method, max_results=min(method.max_results, _MOST_SETS)),
        )
        tables = self._tabulate(len(union.names))
        self.search.slide(replace(union, stream=self._lines, offset=union.first))
        nodes = self.search.answer().nodes
        steps = steps.copy()
        steps["end"] += len(self._lanes) - union.end
        steps["first"] -= union.first
        shared = {"lanes": len(self._lanes), "min_count": query.min_count or 1, **tables}
        parts = [
            Courses(
                nodes=nodes, first=first, end=end, steps=steps, strides=_strides(steps), **shared
            )
            for first, end in pairwise(_whole_classes(nodes, method.thread_count))
        ]
        in_parallel(trace, parts)
        self.last = Sets.of_tree(nodes)
        """The answer at the last step."""
        crossings = joined([part.crossings.view() for part in parts])
        self.chronicle = _chronicle(nodes, crossings, len(steps))

    def _tabulate(self, codes: int) -> dict[str, np.ndarray]:
        """The tables of `Courses`. The lanes' losses are taken out of our lines."""
        starts, items, values = self._lines
        lines = np.concatenate([np.arange(starts[at], starts[at + 1]) for at in self._lanes])
        lanes = np.repeat(np.arange(len(self._lanes)), np.diff(starts)[self._lanes])
        slot_of, present = np.zeros(codes, np.int32), np.unique(items[lines])
        slot_of[present] = np.arange(1, len(present) + 1)
        cells = slot_of[items[lines]].astype(np.int64) * len(self._lanes) + lanes
        gains = np.full((len(present) + 1) * len(self._lanes), _ABSENT)
        gains[cells] = np.maximum(values[lines], 0)
        losses = np.zeros(len(gains) if values[lines].min(initial=0) < 0 else 0, np.int64)
        if len(losses):
            losses[cells], values = np.minimum(values[lines], 0), values.copy()
            values[lines] = gains[cells]
            self._lines = Lines(starts, items, values)
        return {"slot_of": slot_of, "item_gains": gains, "item_losses": losses}


def _whole_classes(nodes: np.ndarray, parts: int) -> list[int]:
    """Edges that cut the nodes about evenly, and only at roots."""
    roots = np.append(np.flatnonzero(nodes["size"] == 1), len(nodes))
    even = np.arange(parts + 1) * len(nodes) // parts
    return roots[np.abs(roots[:, None] - even).argmin(axis=0)].tolist()


def _strides(steps: np.ndarray) -> np.ndarray:
    edges = np.arange(1, len(steps), _STRIDE)
    ranges = [
        extreme.reduceat(steps[limit], edges)
        for limit in ("threshold", "max_count")
        for extreme in (np.minimum, np.maximum)
    ]
    return np.stack(ranges, axis=1).view(np.dtype(Stride)).ravel()


def _chronicle(tree: np.ndarray, crossings: np.ndarray, steps: int) -> Chronicle:
    slots = crossings["step"] + steps * crossings["enters"]
    starts = starts_of(np.bincount(slots, minlength=2 * steps))
    nodes = np.empty(len(tree) + len(crossings), tree.dtype)
    cursors = starts + len(tree)
    add_leaves(Leaves(crossings=crossings, tree=tree, nodes=nodes, cursors=cursors, steps=steps))
    left, entered = np.split(np.arange(len(tree), len(nodes)), [starts[steps]])
    return Chronicle(nodes, entered, left, starts[steps + 1 :] - len(left), starts[1 : steps + 1])
