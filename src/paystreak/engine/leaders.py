"""The best sets so far, under `top`: a heap whose root is the one that a newcomer must match."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Record, Vector


class Leader(Record):
    utility: int
    size: int


class Leaders(Record):
    top: int
    heap: Vector[Leader]


@step
def is_behind(utility: int, size: int, leader: Leader) -> bool:
    """Names are not known here, so sets of equal utility and size are level."""
    return utility < leader.utility or (utility == leader.utility and size > leader.size)


@step
def is_outranked(leaders: Leaders, utility: int, size: int) -> bool:
    """Whether `top` known sets all come before a set of this utility and size."""
    return 0 < leaders.top == len(leaders.heap) and is_behind(utility, size, leaders.heap[0])


@step
def offer(leaders: Leaders, utility: int, size: int) -> int:
    """Take in a set that is not outranked. Returns the least utility that can still lead."""
    heap = leaders.heap
    if len(heap) < leaders.top:
        place = len(heap)
        heap.push()
        while place > 0 and is_behind(utility, size, heap[(place - 1) >> 1]):
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
    else:
        place = 0
        while 2 * place + 1 < len(heap):
            below = 2 * place + 1
            if below + 1 < len(heap):
                below += is_behind(heap[below + 1].utility, heap[below + 1].size, heap[below])
            if is_behind(utility, size, heap[below]):
                break
            heap[place] = heap[below]
            place = below
    heap[place].utility, heap[place].size = utility, size
    return heap[0].utility if len(heap) == leaders.top else 0
