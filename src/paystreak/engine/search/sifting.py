"""Two inputs that decide which items may extend a set: ranking by surplus, and `across`.

Under surplus the search's threshold is one on the surplus. That never exceeds the utility, so every
bound on utility still holds, but those are loose, and these are the ones that prune.
"""

from __future__ import annotations

from math import sqrt

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Vector
from paystreak.engine.index import SetLists
from paystreak.engine.search.state import NO_GROUP, Search, rank_of
from paystreak.engine.surplus import (
    add_item,
    by_chance,
    describe_rest,
    score_of,
    start_set,
    surplus_of,
)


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
def score_by_surplus(search: Search, rank: int, utility: int) -> int:
    """The score of the child that adds this item, or 0 if it is no answer."""
    if utility < search.limits.least_utility:
        return 0
    chance, needed = search.chance, needed_surplus(search)
    list_path(search, chance.members)
    add_item(chance.members, search.database.code_of[rank])
    surplus = surplus_of(chance, needed)
    search.work += 4 * len(chance.index.holders)
    return score_of(chance, surplus) if surplus > needed else 0


@step
def sum_earnings_of_items(
    search: Search, items: Vector[Int32], values: Vector[int]
) -> tuple[int, int]:
    """Add up `earnings`. Returns how many items are listed in `kept`, and the longest row."""
    earnings, listed, longest = search.earnings, 0, 0
    earnings.pad(max(len(search.locals), len(search.children)))
    search.locals.pad(len(search.children))
    for index in range(search.first_projection, search.end_projection):
        projection = search.projections[index]
        prefix, bound, count = max(projection.prefix, 0), max(projection.bound, 0), projection.count
        longest = max(longest, projection.end - projection.start)
        search.work += projection.end - projection.start
        for line in range(projection.start, projection.end):
            own = earnings[items[line]]
            search.kept[listed] = items[line]
            listed += own.count == 0
            own.count += count
            own.earned += values[line]
            own.gain += max(values[line], 0)
            own.prefix += prefix
            own.bound += bound
    return listed, longest


@step
def keep_rich(search: Search, items: Vector[Int32], values: Vector[int]) -> int:
    """Leave in `kept` the items that an extension with enough surplus may hold, and count them.

    A surplus is at most the size times any one member's margin. One member is the new item. Of
    those in the present set, the weakest earns at most their mean. Where the set can grow no
    further, the new item's rest is known, and so is what chance would give it.
    """
    listed, longest = sum_earnings_of_items(search, items, values)
    limits, size, needed = search.limits, len(search.frames), needed_surplus(search)
    largest, least = (
        min(limits.max_size, size + longest),
        max(search.threshold, limits.least_utility),
    )
    kept, is_described = 0, False
    for place in range(listed):
        item = search.kept[place]
        own = search.earnings[item]
        is_kept = own.count >= limits.min_count and own.bound >= least
        is_kept = (
            is_kept and largest * most_margin(min(own.gain, own.prefix / size), own.count) > needed
        )
        if is_kept and largest == size + 1:
            if not is_described:
                list_path(search, search.chance.rest)
                describe_rest(search.chance)
                is_described = True
            expected, _ = by_chance(search.chance, search.database.code_of[rank_of(search, item)])
            is_kept = largest * (most_margin(max(own.earned, 0), own.count) - expected) > needed
        search.kept[kept], search.keys[kept] = item, own.bound + own.count
        kept += is_kept
        own.count = own.earned = own.gain = own.prefix = own.bound = 0
    return kept


@step
def keep_across(search: Search, listed: int) -> int:
    """Drop from `kept` the items in the group of the set's last item. Returns how many stay.

    Those in the groups of its earlier items were dropped when those were added.
    """
    group = search.groups[search.nodes[search.frames[len(search.frames) - 1].node].item]
    kept = 0
    for place in range(listed):
        item = search.kept[place]
        search.kept[kept], search.keys[kept] = item, search.keys[place]
        kept += (
            group == NO_GROUP
            or search.groups[search.database.code_of[rank_of(search, item)]] != group
        )
    return kept
