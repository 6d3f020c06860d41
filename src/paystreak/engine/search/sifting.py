"""The inputs that decide which items may extend a set, beyond the bounds on its utility.

They are surplus, average utility, bond and all-confidence, `across`, and levels. Under a ranking
the search's threshold is one on the score. That never exceeds the utility, so every bound on
utility still holds, but those are loose, and the ones here are what prunes.
"""

from __future__ import annotations

from math import sqrt

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.index import SetLists
from paystreak.engine.search.correlation import extend_path, is_correlated
from paystreak.engine.search.state import NO_GROUP, Search, is_promising, rank_of
from paystreak.engine.surplus import (
    add_item,
    by_chance,
    describe_rest,
    score_of,
    start_set,
    surplus_of,
)

# Surplus


@step
def needed_surplus(search: Search) -> float:
    """What an answer's surplus must exceed. The threshold is in whole units, and at least 1."""
    return search.threshold - 1.0


@step
def most_margin(gain: float, count: int) -> float:
    """A bound on an item's margin in any of `count` baskets, where its positive values are `gain`.

    It earns at most that in them, and the error is at least its earnings over the root of their
    number. What chance would give is never below 0.
    """
    return gain * (1 - 2 / sqrt(count))


@step
def may_have_surplus(search: Search, rank: int) -> bool:
    """Whether a class's own item earns enough to be in an answer."""
    index, item, gain = search.chance.index, search.database.code_of[rank], 0
    for entry in range(index.firsts[item], index.firsts[item + 1]):
        gain += max(index.amounts[entry], 0)
    count = index.firsts[item + 1] - index.firsts[item]
    return search.limits.max_size * most_margin(gain, count) > needed_surplus(search)


@step
def list_path(search: Search, sets: SetLists) -> None:
    """Make `sets` the one set of the innermost frame."""
    start_set(sets)
    for depth in range(len(search.frames)):
        add_item(sets, search.nodes[search.frames[depth].node].item)


@step
def score_by_surplus(search: Search, rank: int) -> int:
    """The score of the child that adds this item, or 0 if it is no answer."""
    chance, needed = search.chance, needed_surplus(search)
    list_path(search, chance.members)
    add_item(chance.members, search.database.code_of[rank])
    surplus = surplus_of(chance, needed)
    search.work += 4 * len(chance.index.holders)
    return score_of(chance, surplus) if surplus > needed else 0


@step
def keep_rich(search: Search, listed: int, longest: int) -> None:
    """Drop the items that no extension with enough surplus holds.

    A surplus is at most the size times any one member's margin. One member is the new item. Of
    those in the present set, the weakest earns at most their mean. Where the set can grow no
    further, the new item's rest is known, and so is what chance would give it.
    """
    limits, size, needed = search.limits, len(search.frames), needed_surplus(search)
    largest, is_described = min(limits.max_size, size + longest), False
    for place in range(listed):
        item = search.kept[place]
        own = search.earnings[item]
        gain = min(own.gain, own.prefix / size)
        is_kept = own.count >= limits.min_count and largest * most_margin(gain, own.count) > needed
        if is_kept and largest == size + 1:
            if not is_described:
                list_path(search, search.chance.rest)
                describe_rest(search.chance)
                is_described = True
            expected, _ = by_chance(search.chance, search.database.code_of[rank_of(search, item)])
            is_kept = largest * (most_margin(max(own.earned, 0), own.count) - expected) > needed
        own.bound *= is_kept


# Average utility


@step
def toll_of(search: Search) -> int:
    """What an answer must earn for each of its items, rounded down. 0 if nothing is asked."""
    asked = search.least_by_size[1] - 1 if len(search.least_by_size) else 0
    return max(asked, search.threshold - 1) if search.by_average else asked


@step
def keep_above_average(search: Search, listed: int, toll: int) -> None:
    """Drop the items that no extension with a high enough average holds.

    Such a set earns at least the toll for each item. The present members earn at most the positive
    prefixes. Any other item can make up for them by no more than its positive values exceed the
    toll. The set has one size in all of its rows, so its average is also the sum of theirs.
    """
    size, spare = len(search.frames), 0
    for place in range(listed):
        spare += max(search.earnings[search.kept[place]].gain - toll, 0)
    for place in range(listed):
        own = search.earnings[search.kept[place]]
        others = spare - max(own.gain - toll, 0)
        own.bound *= own.mean >= toll and (own.prefix + own.gain + others) // (size + 1) >= toll


# All of them together


@step
def score_by_rank(search: Search, rank: int, size: int, utility: int) -> int:
    """The score of the child that adds this item, or 0 if it is no answer."""
    if utility < search.limits.least_utility:
        return 0
    if len(search.least_by_size) and utility < search.least_by_size[size]:
        return 0
    if search.by_surplus:
        return score_by_surplus(search, rank)
    return (utility << search.average_shift) // size if search.by_average else utility


@step
def threshold_for(search: Search, score: int) -> int:
    """The threshold that lets every set of this score pass."""
    if search.by_surplus:  # A score has been rounded, so it stands for up to a step less.
        return int((score - 1) / search.chance.score_per_unit)
    return score >> search.average_shift


@step
def is_averaging(search: Search) -> bool:
    return search.by_average or len(search.least_by_size) > 0


@step
def sum_earnings_of_items(search: Search, items: Vector[Int32], values: Vector[int]) -> int:
    """List the later items in `kept`, with what bounds each in `locals`. Returns how many.

    It takes the place of `sum_local_utilities` for surplus and average.
    """
    earnings, listed, longest, size = search.earnings, 0, 0, len(search.frames)
    earnings.pad(max(len(search.locals), len(search.children)))
    search.locals.pad(len(search.children))
    averaging = is_averaging(search)
    for index in range(search.first_projection, search.end_projection):
        projection = search.projections[index]
        prefix, bound, count = max(projection.prefix, 0), max(projection.bound, 0), projection.count
        longest, largest = max(longest, projection.end - projection.start), 0
        search.work += projection.end - projection.start
        for line in range(projection.start, projection.end if averaging else 0):
            largest = max(largest, values[line])
        # The present members bring the prefix, and no other brings more than the largest value.
        mean = max((prefix + largest + size) // (size + 1), largest) if averaging else 0
        for line in range(projection.start, projection.end):
            own = earnings[items[line]]
            search.kept[listed] = items[line]
            listed += own.count == 0
            own.count += count
            own.earned += values[line]
            own.gain += max(values[line], 0)
            own.prefix += prefix
            own.mean += mean
            own.bound += bound
    if averaging:
        keep_above_average(search, listed, toll_of(search))
    if search.by_surplus:
        keep_rich(search, listed, longest)
    for place in range(listed):
        own, local = earnings[search.kept[place]], search.locals[search.kept[place]]
        # With the richest items first, the others soon have nothing left to make up for them.
        local.bound, local.count, local.key = own.bound, own.count, -own.gain * averaging
        own.count = own.earned = own.gain = own.prefix = own.mean = own.bound = 0
    return listed


@step
def keep_fitting(search: Search, listed: int) -> int:
    """Leave in `kept` the items that may join the set, and clear `locals`. Returns how many stay.

    An item that does not fit the set's earlier items was dropped when those were added.
    """
    size = len(search.frames)
    last, kept = search.nodes[search.frames[size - 1].node].item, 0
    if search.correlating:
        extend_path(search.correlation, size, last)
        search.work += search.correlation.words
    for place in range(listed):
        item = search.kept[place]
        local = search.locals[item]
        code, count = search.database.code_of[rank_of(search, item)], local.count
        if (
            is_promising(search, local.bound, count)
            and local.bound >= search.limits.least_utility
            and are_apart(search, last, code)
            and (not search.correlating or is_correlated(search.correlation, size, code, count))
        ):
            search.kept[kept] = item
            search.keys[kept] = local.key if is_averaging(search) else local.bound + count
            kept += 1
        local.bound = local.count = local.key = 0
    return kept


@step
def are_apart(search: Search, one: int, other: int) -> bool:
    """Whether two items differ in their group, and neither is a category above the other."""
    if len(search.groups) and search.groups[one] == search.groups[other] != NO_GROUP:
        return False
    return len(search.kin.codes) == 0 or not (
        is_above(search, one, other) or is_above(search, other, one)
    )


@step
def is_above(search: Search, category: int, code: int) -> bool:
    found = False
    for place in range(search.kin.firsts[code], search.kin.ends[code]):
        found |= search.kin.codes[place] == category
    return found
