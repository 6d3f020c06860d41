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

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.compiled.threads import in_parallel
from paystreak.engine.fresh import FreshSearch
from paystreak.engine.sets import Node, Sets
from paystreak.engine.upkeep.board import Chronicle
from paystreak.engine.upkeep.settling import Step
from paystreak.money import from_units
from paystreak.query import Method, Query
from paystreak.window import Lines, Window

MOST_BASKETS = 64
"""That may arrive, and that may leave, in one look ahead."""

_ABSENT = -(2**62)
_MOST_SETS = 1 << 22


class Crossing(Record):
    """A set entering or leaving the answer, with the figures that it has while it is in."""

    utility: int
    count: Int32
    node: Int32
    step: Int32
    enters: bool


class Courses(Record):
    """One thread's nodes first:end. A *lane* is a basket that leaves or, after those, arrives."""

    nodes: Vector[Node]
    first: int
    end: int
    steps: Vector[Step]  # A window holds the lanes first:end, and all baskets that are no lane.
    min_count: int
    lanes: int
    slot_of: Vector[Int32]  # By code.
    item_gains: Vector[int]  # By slot and lane: the value or 0 if it is a loss, or else _ABSENT.
    item_losses: Vector[int]  # The same for losses, and empty if there is none.
    gains: Vector[int]  # By size and lane, for the sets on the path.
    losses: Vector[int]
    utilities: Vector[int]  # Running sums over the lanes.
    counts: Vector[int]
    crossings: Vector[Crossing]


@kernel
def trace(courses: Courses) -> None:
    """Note every crossing, and leave each node as it stands in the last window."""
    lanes = courses.lanes
    courses.utilities.pad(lanes + 1)
    courses.counts.pad(lanes + 1)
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
def follow_set(courses: Courses, index: int, own: int) -> None:
    node, utilities, counts = courses.nodes[index], courses.utilities, courses.counts
    utility = count = gains = 0
    for lane in range(courses.lanes):
        gain = courses.gains[own + lane]
        held = ~(gain >> 63)
        gains += gain & held
        utility += gain + courses.losses[own + lane] & held
        count -= held
        utilities[lane + 1], counts[lane + 1] = utility, count
    steady_utility, steady_count = node.utility - gains, node.count - count
    was_in = False
    for number in range(len(courses.steps)):
        window = courses.steps[number]
        before_utility, before_count = utility, count
        utility = steady_utility + utilities[window.end] - utilities[window.first]
        count = steady_count + counts[window.end] - counts[window.first]
        is_in = (utility >= window.threshold) & (count >= courses.min_count)
        is_in &= count <= window.max_count
        if is_in != was_in and number > 0:
            crossing = courses.crossings.push()
            crossing.node, crossing.step, crossing.enters = index, number, is_in
            crossing.utility = utility if is_in else before_utility
            crossing.count = count if is_in else before_count
        was_in = is_in
    node.utility, node.count, node.wanted = utility, count, was_in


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
        shared = {"steps": steps, "lanes": len(self._lanes), "min_count": query.min_count or 1}
        parts = [
            Courses(nodes=nodes, first=first, end=end, **shared, **tables)
            for first, end in pairwise(_whole_classes(nodes, method.thread_count))
        ]
        in_parallel(trace, parts)
        self.last = Sets.of_tree(nodes)
        """The answer at the last step."""
        crossings = np.concatenate([part.crossings.view() for part in parts])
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


def _chronicle(nodes: np.ndarray, crossings: np.ndarray, steps: int) -> Chronicle:
    """Each crossing becomes a leaf of its own, beside the set's node."""
    crossings = crossings[np.argsort(crossings["step"].astype(np.int16), kind="stable")]
    leaves, rows = nodes[crossings["node"]], len(nodes) + np.arange(len(crossings))
    leaves["back"] += rows - crossings["node"]
    leaves["utility"], leaves["count"] = crossings["utility"], crossings["count"]
    enters, numbers = crossings["enters"], np.arange(1, steps + 1)
    return Chronicle(
        np.concatenate([nodes, leaves], dtype=nodes.dtype),
        rows[enters],
        rows[~enters],
        crossings["step"][enters].searchsorted(numbers),
        crossings["step"][~enters].searchsorted(numbers),
    )
