"""Baskets arriving in upkeep's store and trees, and leaving them."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Record, Vector
from paystreak.engine.expansion import lines_needed
from paystreak.engine.store import Clerk, file_lines, file_occurrences, holds_included
from paystreak.engine.upkeep.forest import (
    NEVER,
    NO_ENTRY,
    NOT_IN_BASKET,
    Class,
    Forest,
    walk,
    watch,
)

UNRANKED = -2
FIRST_MARGIN = 0.04


class Slider(Record):
    """Holds the stream's baskets first:end. The store only grows, until it is planted anew."""

    forest: Forest
    clerk: Clerk
    offset: int  # The stream's number for the first basket of the clerk's source.
    planted_at: int
    first: int
    end: int
    starts: Vector[int]  # By basket from `planted_at`: where its lines are in the store.
    next_rank: int  # For the next new item. New items are rare, so they go before all others.


@step
def know_codes(slider: Slider, codes: int) -> None:
    store = slider.forest.search.store
    while len(store.rank_of) < codes:
        store.rank_of.append(UNRANKED)
        slider.forest.values.append(NOT_IN_BASKET)


@step
def enrol(slider: Slider, code: int, rank: int, room: int) -> None:
    """Give an item its rank, a tree of itself alone, and room for so many occurrences."""
    forest, store = slider.forest, slider.forest.search.store
    store.rank_of[code], store.code_of[rank] = rank, code
    store.firsts[rank] = store.ends[rank] = len(store.occurrences)
    store.occurrences.resize(len(store.occurrences) + room)
    own = forest.classes[rank]
    own.root, own.twig_room, own.occurrence_room = len(forest.twigs), 1, len(store.occurrences)
    own.most_short, own.least_common, own.margin = -NEVER, NEVER, FIRST_MARGIN
    twig = forest.twigs.push()
    twig.utility, twig.count, twig.item, twig.back = 0, 0, code, 0
    twig.span, twig.size, twig.entry = 1, 1, NO_ENTRY
    forest.live_twigs += 1


@step
def enrol_newcomers(slider: Slider, basket: int) -> bool:
    """Returns False if the spare ranks have run out."""
    source, search = slider.clerk.source, slider.forest.search
    for line in range(source.starts[basket], source.starts[basket + 1]):
        code = source.items[line]
        know_codes(slider, code + 1)
        if search.store.rank_of[code] == UNRANKED:
            if slider.next_rank < search.limits.included:
                return False
            enrol(slider, code, slider.next_rank, 2)
            slider.next_rank -= 1
        search.store.has_losses |= source.values[line] < 0
    return True


@step
def make_room(forest: Forest, rank: int) -> None:
    """Move an item's occurrences to the end of the store, with as much room again."""
    store = forest.search.store
    first, moved = store.firsts[rank], len(store.occurrences)
    count = store.ends[rank] - first
    store.occurrences.resize(moved + 2 * count + 2)
    for place in range(count):
        store.occurrences[moved + place] = store.occurrences[first + place]
    store.firsts[rank], store.ends[rank] = moved, moved + count
    forest.classes[rank].occurrence_room = len(store.occurrences)


@step
def shift(forest: Forest, start: int, end: int, sign: int) -> None:
    """Add the basket of these lines to its classes, or take it away from them."""
    search, store = forest.search, forest.search.store
    forest.prefixes.pad(end - start + 1)
    needed, later_losses = lines_needed(search, 1), 0
    for line in range(end - 1, start - 1, -1):
        rank, value, later = store.items[line], store.values[line], end - line - 1
        forest.values[store.code_of[rank]] = value
        if line == start or not search.limits.included:
            held, own = walk(forest, rank, sign), forest.classes[rank]
            if later >= needed:
                occurrence = store.ends[rank] - 1 if sign > 0 else store.firsts[rank]
                gain = max(store.occurrences[occurrence].bound, 0)
                own.reach += sign * gain
                if held >> min(later, 62) == 0:  # Else the tree has all of the basket's subsets.
                    raise_hidden(own, sign, gain if sign > 0 else max(later_losses - value, 0))
                    watch(forest, rank)
        later_losses -= min(value, 0)
    for line in range(start, end):
        forest.values[store.code_of[store.items[line]]] = NOT_IN_BASKET
    search.work += 20 + 12 * (end - start)


@step
def raise_hidden(own: Class, sign: int, gain: int) -> None:
    """A leaving loss is a gain. A rich set may also qualify with none, as its count moves."""
    own.hidden = min(own.hidden + gain, own.reach)
    own.most_short += sign > 0
    own.least_common -= sign < 0


@step
def arrive(slider: Slider) -> bool:
    """Take in the next basket. Returns False, with no change, if it has too many new items."""
    forest, clerk, store = slider.forest, slider.clerk, slider.forest.search.store
    basket, start = slider.end - slider.offset, len(store.items)
    if holds_included(clerk.source, basket) and not enrol_newcomers(slider, basket):
        return False
    most = start + clerk.source.starts[basket + 1] - clerk.source.starts[basket]
    store.items.resize(most)
    store.values.resize(most)
    end = file_lines(store, clerk, basket, start)
    store.items.resize(end)
    slider.starts.append(end)
    slider.end += 1
    for line in range(start, end):
        if store.ends[store.items[line]] == forest.classes[store.items[line]].occurrence_room:
            make_room(forest, store.items[line])
    file_occurrences(store, clerk, store.ends, start, end)
    shift(forest, start, end, 1)
    return True


@step
def leave(slider: Slider) -> None:
    """Let the oldest basket go."""
    forest, store = slider.forest, slider.forest.search.store
    basket = slider.first - slider.planted_at
    start, end = slider.starts[basket], slider.starts[basket + 1]
    slider.first += 1
    shift(forest, start, end, -1)
    for line in range(start, end):
        store.firsts[store.items[line]] += 1
