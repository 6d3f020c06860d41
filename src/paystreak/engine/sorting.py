"""Sorting inside kernels, in place."""

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Vector


@step
def sort_by_key(keys: Vector[int], items: Vector[Int32], first: int, end: int) -> None:
    """Shellsort a stretch of two vectors by ascending key. Short ones get an insertion sort."""
    gap = 1
    while gap * 9 < end - first:
        gap = gap * 3 + 1
    while gap > 0:
        for start in range(first + gap, end):
            key, item, place = keys[start], items[start], start
            while place - gap >= first and keys[place - gap] > key:
                keys[place], items[place] = keys[place - gap], items[place - gap]
                place -= gap
            keys[place], items[place] = key, item
        gap //= 3


@step
def count_below(numbers: Vector[Int32], size: int, number: int) -> int:
    """A number's place among distinct ones. It has no branch, and runs in vector registers."""
    below = 0
    for place in range(size):
        below += numbers[place] < number
    return below
