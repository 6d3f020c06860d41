"""Threads that share out the classes of one search, and then the children of the last classes."""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import shared_add, shared_max, shared_read
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.search import advance, open_class
from paystreak.engine.state import Search

TAKEN, THRESHOLD = 0, 8
"""Places in `Queue.counters`, a cache line apart."""

_SWEEP_AT = 1 << 16


class Queue(Record):
    classes: Vector[Int32]  # Ranks, in the order in which they are handed out.
    counters: Vector[int]
    latest: Vector[int]  # By thread: the place in `classes` that it last opened, from 1.
    opened_at: Vector[int]  # By that place: the threshold at which its children were made.


class Worker(Record):
    search: Search
    queue: Queue
    number: int
    helped: int  # How many threads it has offered help to.
    swept: int  # How many nodes the last sweep left.


@kernel
def work(worker: Worker, amount: int) -> bool:
    """Search for about this much work. Returns whether nothing is left to do."""
    search, queue = worker.search, worker.queue
    until = search.work + amount
    while True:
        share_threshold(search, queue)
        if not advance(search, until) or search.work >= until:
            return False
        if search.leaders.top > 0 and len(search.nodes) > 2 * worker.swept + _SWEEP_AT:
            sweep(search)
            worker.swept = len(search.nodes)
        if not open_next(worker):
            return True


@step
def share_threshold(search: Search, queue: Queue) -> None:
    """Each thread's leaders are different sets, so the highest threshold holds for all."""
    if search.leaders.top > 0:
        shared = shared_max(queue.counters, THRESHOLD, search.threshold)
        search.threshold = max(search.threshold, shared)


@step
def open_next(worker: Worker) -> bool:
    search, queue = worker.search, worker.queue
    place = shared_add(queue.counters, TAKEN, 1)
    helping = place >= len(queue.classes)
    while place >= len(queue.classes) or place < 0:
        if worker.helped == len(queue.latest) - 1:
            return False
        worker.helped += 1
        other = (worker.number + worker.helped) % len(queue.latest)
        place = shared_read(queue.latest, other) - 1
    if helping:
        # At the same threshold the class has the same children, so claims mean the same.
        search.threshold = shared_read(queue.opened_at, place)
    open_class(search, queue.classes[place], helping)
    if len(search.frames) > 0 and not helping:
        shared_max(queue.opened_at, place, search.threshold)
        shared_max(queue.latest, worker.number, place + 1)
    return True


@step
def sweep(search: Search) -> None:
    """Drop the nodes that a risen threshold has made useless. No class may be open."""
    nodes, moved = search.nodes, search.keys
    moved.resize(0)
    moved.pad(len(nodes))
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.wanted = node.wanted and node.utility >= search.threshold
        moved[index] |= node.wanted
        moved[index - node.back] |= moved[index]
    kept = 0
    for index in range(len(nodes)):
        if moved[index]:
            moved[index] = kept
            nodes[index].back = kept - moved[index - nodes[index].back]
            nodes[kept] = nodes[index]
            kept += 1
    nodes.resize(kept)


@kernel
def absorb(search: Search, other: Search) -> None:
    """Add another thread's nodes to ours."""
    size = len(search.nodes)
    search.nodes.resize(size + len(other.nodes))
    for index in range(len(other.nodes)):
        search.nodes[size + index] = other.nodes[index]
