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
def start_rest(best: Vector[int], room: int, lines: int) -> bool:
    """Get ready to sum a row from its end. Returns whether it has more lines than there is room."""
    cramped = 0 < room < lines - 1
    if cramped:
        start_best(best, room)
    return cramped


@step
def gain_of(best: Vector[int], cramped: bool, value: int) -> int:
    """How much one more value adds to the `sum_best` of those after it."""
    return admit(best, value) if cramped else max(value, 0)
