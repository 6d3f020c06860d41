"""Which sets of a list lie within no other.

The sets go into a prefix tree. Longest first, each one that still stands strikes out its
subsets. A branch with nothing left standing is cut off, so later walks are short.
"""

from __future__ import annotations

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import scramble
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.index import SetLists
from paystreak.engine.sets import Sets

_ROOT = 0  # No one's child, so it also stands for "none".
_SETS_A_CALL = 20_000


class Branch(Record):
    item: Int32
    parent: Int32
    child: Int32  # The first of those that are not cut off.
    before: Int32  # Its siblings.
    after: Int32
    children: Int32
    chain: Int32  # The next branch in its hash bucket.
    stands: bool  # Whether it is a set of the list that has not been struck out.


class PrefixTree(Record):
    sets: SetLists
    branches: Vector[Branch]
    buckets: Vector[Int32]  # A power of two of them.
    leaves: Vector[Int32]  # By set.
    places: Vector[int]  # By item: 1 + where in `sets.items` it was last seen by a walk.
    stack: Vector[Int32]


def outermost(sets: Sets) -> np.ndarray:
    """For each of these different sets, whether no other one holds it."""
    starts, items = sets.lists()
    sizes, kept = sets.sizes, np.zeros(len(sets), np.bool_)
    if len(sets) == 0 or sizes.min() == sizes.max():
        return ~kept
    # With rare items first, the tree fans out at its root and a walk stays in a small part of it.
    ranks = np.argsort(np.argsort(np.bincount(items), kind="stable")).astype(np.int32)
    tree = PrefixTree(
        sets=SetLists(starts=starts, items=ranks[items]),
        buckets=np.zeros(4 << len(sets).bit_length(), np.int32),
        places=np.zeros(len(ranks), np.int64),
    )
    _build(tree)
    longest_first = np.argsort(-sizes, kind="stable")
    for first in range(0, len(sets), _SETS_A_CALL):
        _prune(tree, longest_first[first : first + _SETS_A_CALL], kept)
    return kept


@kernel
def _build(tree: PrefixTree) -> None:
    starts, items = tree.sets.starts, tree.sets.items
    tree.branches.pad(1)
    for row in range(len(starts) - 1):
        for end in range(starts[row] + 1, starts[row + 1]):  # The search leaves them nearly sorted.
            item, place = items[end], end
            while place > starts[row] and items[place - 1] > item:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item
        node = _ROOT
        for place in range(starts[row], starts[row + 1]):
            child = child_of(tree, node, items[place])
            node = child if child != _ROOT else add_branch(tree, node, items[place])
        tree.branches[node].stands = True
        tree.leaves.append(node)


@kernel
def _prune(tree: PrefixTree, rows: np.ndarray, kept: np.ndarray) -> None:
    for row in rows:
        if tree.branches[tree.leaves[row]].stands:
            kept[row] = True
            strike_subsets(tree, tree.sets.starts[row], tree.sets.starts[row + 1])


@step
def bucket_of(tree: PrefixTree, parent: int, item: int) -> int:
    return scramble((parent << 32) | item) & (len(tree.buckets) - 1)


@step
def child_of(tree: PrefixTree, parent: int, item: int) -> int:
    node = tree.buckets[bucket_of(tree, parent, item)]
    while node != _ROOT and (
        tree.branches[node].parent != parent or tree.branches[node].item != item
    ):
        node = tree.branches[node].chain
    return node


@step
def add_branch(tree: PrefixTree, parent: int, item: int) -> int:
    node, bucket = len(tree.branches), bucket_of(tree, parent, item)
    tree.branches.pad(node + 1)
    branch, above = tree.branches[node], tree.branches[parent]
    branch.item, branch.parent, branch.after = item, parent, above.child
    branch.chain, tree.buckets[bucket] = tree.buckets[bucket], node
    tree.branches[above.child].before = node
    above.child = node
    above.children += 1
    return node


@step
def strike_subsets(tree: PrefixTree, first: int, end: int) -> None:
    """Strike out every subset of the set at first:end, itself too."""
    for place in range(first, end):
        tree.places[tree.sets.items[place]] = place + 1
    push_children(tree, _ROOT, first, end)
    while len(tree.stack) > 0:
        node = tree.stack[len(tree.stack) - 1]
        tree.stack.resize(len(tree.stack) - 1)
        branch = tree.branches[node]
        branch.stands = False
        if branch.children > 0:
            push_children(tree, node, tree.places[branch.item], end)
        else:
            cut_off(tree, node)


@step
def push_children(tree: PrefixTree, node: int, first: int, end: int) -> None:
    """Stack the children whose item is at first:end, going through whichever are fewer."""
    if tree.branches[node].children <= end - first:
        child = tree.branches[node].child
        while child != _ROOT:
            if first < tree.places[tree.branches[child].item] <= end:
                tree.stack.append(child)
            child = tree.branches[child].after
        return
    for place in range(first, end):
        child = child_of(tree, node, tree.sets.items[place])
        if child != _ROOT and (tree.branches[child].stands or tree.branches[child].children > 0):
            tree.stack.append(child)


@step
def cut_off(tree: PrefixTree, node: int) -> None:
    """Unlink a bare branch, and those above it that it leaves bare."""
    while node != _ROOT and tree.branches[node].children == 0 and not tree.branches[node].stands:
        branch = tree.branches[node]
        above = tree.branches[branch.parent]
        if above.child == node:
            above.child = branch.after
        else:
            tree.branches[branch.before].after = branch.after
        tree.branches[branch.after].before = branch.before
        above.children -= 1
        node = branch.parent
