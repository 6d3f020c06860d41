"""Baskets arriving in upkeep's store and trees, and leaving them."""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Record, Vector
from paystreak.engine.expansion import lines_needed
from paystreak.engine.store import Clerk, file_lines, file_occurrences, holds_included
from paystreak.engine.upkeep.forest import NEVER, NO_ENTRY, NOT_IN_BASKET, Forest, walk, watch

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
def class_lines(forest: Forest, start: int, end: int) -> tuple[int, int]:
    """Where a basket's lines that begin a wanted set end, and those that begin a larger one."""
    last = min(start + 1, end) if forest.search.limits.included else end
    return last, min(last, end - lines_needed(forest.search, 1))


@step
def walk_basket(forest: Forest, start: int, end: int, last: int, sign: int) -> None:
    store = forest.search.store
    forest.prefixes.pad(end - start + 1)
    for line in range(start, end):
        forest.values[store.code_of[store.items[line]]] = store.values[line]
    for line in range(start, last):
        walk(forest, store.items[line], sign)
    for line in range(start, end):
        forest.values[store.code_of[store.items[line]]] = NOT_IN_BASKET
    forest.search.work += 20 + 12 * (end - start)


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
    last, last_extended = class_lines(forest, start, end)
    for line in range(start, last_extended):
        rank = store.items[line]
        own, gain = forest.classes[rank], max(store.occurrences[store.ends[rank] - 1].bound, 0)
        own.reach += gain
        own.hidden += gain
        own.most_short += 1  # A rich set that was a basket short needs no gain to qualify.
        watch(forest, rank)
    walk_basket(forest, start, end, last, 1)
    return True


@step
def leave(slider: Slider) -> None:
    """Let the oldest basket go. Its losses go with it, and that raises utilities."""
    forest, store = slider.forest, slider.forest.search.store
    basket = slider.first - slider.planted_at
    start, end = slider.starts[basket], slider.starts[basket + 1]
    slider.first += 1
    last, last_extended = class_lines(forest, start, end)
    later_losses = 0
    for line in range(end - 1, start - 1, -1):
        rank, value = store.items[line], store.values[line]
        if line < last_extended:
            own = forest.classes[rank]
            own.reach -= max(store.occurrences[store.firsts[rank]].bound, 0)
            own.hidden = min(own.hidden + max(later_losses - value, 0), own.reach)
            own.least_common -= 1  # A rich set that was too common needs no gain to qualify.
            watch(forest, rank)
        store.firsts[rank] += 1
        later_losses -= min(value, 0)
    walk_basket(forest, start, end, last, -1)
