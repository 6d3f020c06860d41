"""The largest few values of a row: all that a set with room for only a few more items can gain."""

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Vector


@step
def start_best(best: Vector[int], room: int) -> None:
    """Make `best` hold `room` zeros. It stays in descending order."""
    best.resize(room)
    for place in range(room):
        best[place] = 0


@step
def admit(best: Vector[int], value: int) -> int:
    """Let a value take the place of the weakest. Returns how much their sum grew."""
    place = len(best) - 1
    growth = value - best[place]
    if growth <= 0:
        return 0
    while place > 0 and best[place - 1] < value:
        best[place] = best[place - 1]
        place -= 1
    best[place] = value
    return growth


@step
def sum_best(best: Vector[int], values: Vector[int], start: int, end: int, room: int) -> int:
    """The most that `room` of these values add up to. Losses can be left out."""
    total = 0
    if end - start <= room:
        for line in range(start, end):
            total += max(values[line], 0)
    else:
        start_best(best, room)
        for line in range(start, end):
            total += admit(best, values[line])
    return total


@step
def sum_rests(
    best: Vector[int], values: Vector[int], start: int, end: int, room: int, rests: Vector[int]
) -> None:
    """Set rests[line - start] to the `sum_best` of the values after each line."""
    rests.resize(end - start)
    cramped = 0 < room < end - start - 1
    if cramped:
        start_best(best, room)
    rest = 0
    for line in range(end - 1, start - 1, -1):
        rests[line - start] = rest
        if cramped:
            rest += admit(best, values[line])
        elif room > 0:
            rest += max(values[line], 0)
