"""How a forest follows its window: a basket arrives, leaves, is amended or passes to an older pane.

Each is a change of the basket's weight, which is 0 outside the window.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.machine import lowest_bit, prefetch, without_lowest_bit
from paystreak.engine.categories import add_categories
from paystreak.engine.search.database import (
    Database,
    Indexer,
    Transactions,
    holds_included,
    index_occurrences,
    sort_lines,
)
from paystreak.engine.search.projection import lines_needed
from paystreak.engine.search.state import WITNESS_SLOTS
from paystreak.engine.upkeep.forest import (
    NO_BOUNDS,
    NO_CONTENDER,
    NOT_IN_BASKET,
    OUT_OF_REACH,
    UNJUDGED,
    ClassState,
    Forest,
    walk,
    watch,
)

UNRANKED = -2
FIRST_MARGIN = 0.12


@step
def know_codes(forest: Forest, codes: int) -> None:
    """Make room for item codes up to this many."""
    database = forest.search.database
    while len(database.rank_of) < codes:
        database.rank_of.append(UNRANKED)
        forest.values.append(NOT_IN_BASKET)


@step
def add_class(forest: Forest, code: int, rank: int, room: int) -> None:
    """Give an item its rank, a tree of itself alone, and room for so many occurrences."""
    database = forest.search.database
    database.rank_of[code], database.code_of[rank] = rank, code
    database.firsts[rank] = database.ends[rank] = len(database.occurrences)
    database.occurrences.resize(len(database.occurrences) + room)
    own = forest.classes[rank]
    own.root, own.set_room = len(forest.sets), 1
    own.room_start, own.room_end = database.firsts[rank], len(database.occurrences)
    own.max_short_count, own.min_common_count = -OUT_OF_REACH, OUT_OF_REACH
    own.margin, own.first_bound = FIRST_MARGIN, NO_BOUNDS
    kept = forest.sets.push()
    kept.utility, kept.count, kept.item, kept.back = 0, 0, code, 0
    kept.span, kept.size, kept.contender = 1, 1, NO_CONTENDER
    kept.is_touched, kept.verdict = False, UNJUDGED
    forest.live_sets += 1


@step
def add_new_items(forest: Forest, transactions: Transactions, basket: int) -> bool:
    """Give a class to each new item of a basket. Returns False if the spare ranks have run out."""
    search = forest.search
    for line in range(transactions.starts[basket], transactions.starts[basket + 1]):
        code = transactions.items[line]
        know_codes(forest, code + 1)
        if search.database.rank_of[code] == UNRANKED:
            if forest.next_rank < search.limits.included:
                return False
            add_class(forest, code, forest.next_rank, 2)
            forest.next_rank -= 1
        search.database.has_losses |= transactions.values[line] < 0
    return True


@step
def make_room(forest: Forest, rank: int) -> None:
    """Move an item's occurrences back to the start of their room, or else to a larger one."""
    database, own = forest.search.database, forest.classes[rank]
    first, count = database.firsts[rank], database.ends[rank] - database.firsts[rank]
    if 4 * count >= 3 * (own.room_end - own.room_start):
        own.room_start = len(database.occurrences)
        own.room_end = own.room_start + 2 * count + 2
        database.occurrences.resize(own.room_end)
    for place in range(count):
        database.occurrences[own.room_start + place] = database.occurrences[first + place]
    database.firsts[rank], database.ends[rank] = own.room_start, own.room_start + count


@step
def shift(forest: Forest, start: int, end: int, was: int, now: int) -> None:
    """Change a basket's weight. Its lines are stored at the old one, unless that is 0."""
    search, database = forest.search, forest.search.database
    forest.prefixes.pad(end - start + 1)
    sign, baskets = 1 if now > was else -1, (was == 0) - (now == 0)
    needed, later_losses, witnesses = lines_needed(search, 1), 0, 0
    for line in range(start, end):  # The waits for memory overlap here, as they cannot below.
        rank = database.items[line]
        prefetch(forest.sets, forest.classes[rank].root)
        prefetch(forest.values, database.code_of[rank])
        prefetch(database.occurrences, database.firsts[rank])
    for line in range(end - 1, start - 1, -1):
        rank, later = database.items[line], end - line - 1
        place = database.ends[rank] - 1 if baskets > 0 else find_occurrence(database, line)
        value, bound = database.values[line], database.occurrences[place].bound
        if baskets == 0:
            value, bound = value // was * abs(now - was), bound // was * abs(now - was)
            database.values[line] += sign * value
            database.occurrences[place].bound += sign * bound
        forest.values[database.code_of[rank]] = value
        if line == start or not search.limits.included:
            held, own = walk(forest, rank, sign, baskets), forest.classes[rank]
            if later >= needed:
                gain = max(bound, 0)
                own.reach += sign * gain
                if held >> min(later, 62) == 0:  # Else the tree has all of the basket's subsets.
                    gain = gain if sign > 0 else max(later_losses - value, 0)
                    raise_hidden(forest, own, baskets, gain, witnesses)
                    watch(forest, rank)
        later_losses -= min(value, 0)
        witnesses |= 1 << rank % WITNESS_SLOTS
        if baskets < 0:
            drop_occurrence(database, rank, place)
    for line in range(start, end):
        forest.values[database.code_of[database.items[line]]] = NOT_IN_BASKET
    forest.moves += abs(baskets)
    search.work += 20 + 12 * (end - start)


@step
def find_occurrence(database: Database, line: int) -> int:
    """Where a line is among its item's occurrences. They are in order, and it is mostly first."""
    low, high = database.firsts[database.items[line]], database.ends[database.items[line]] - 1
    while database.occurrences[low].start <= line:
        middle = (low + high) >> 1
        if database.occurrences[middle].start <= line:
            low = middle + 1
        else:
            high = middle
    return low


@step
def drop_occurrence(database: Database, rank: int, occurrence: int) -> None:
    """Close the gap from whichever end of the item's occurrences is nearer."""
    first, end = database.firsts[rank], database.ends[rank]
    if occurrence - first <= end - 1 - occurrence:
        for place in range(occurrence, first, -1):
            database.occurrences[place] = database.occurrences[place - 1]
        database.firsts[rank] += 1
    else:
        for place in range(occurrence, end - 1):
            database.occurrences[place] = database.occurrences[place + 1]
        database.ends[rank] -= 1


@step
def raise_hidden(forest: Forest, own: ClassState, baskets: int, gain: int, witnesses: int) -> None:
    """Allow for a change of a basket's weight, in the bounds on a class's hidden sets.

    Only a set whose witness is in the basket can gain, and `witnesses` has a bit for their slots.
    A loss that leaves is a gain. A set that earns enough may also qualify by its count moving.
    """
    most = own.hidden + gain
    if own.first_bound != NO_BOUNDS and gain > 0:
        most = own.hidden
        while witnesses != 0:
            place = own.first_bound + lowest_bit(witnesses)
            forest.bounds[place] = min(forest.bounds[place] + gain, own.reach)
            most, witnesses = max(most, forest.bounds[place]), without_lowest_bit(witnesses)
    own.hidden = min(most, own.reach)
    own.max_short_count += baskets > 0
    own.min_common_count -= baskets < 0


@step
def arrive(forest: Forest) -> bool:
    """Take in the next basket. Returns False if it has too many new items."""
    held, number = forest.held, forest.end - forest.started_at
    held.starts.resize(number + 1)
    held.ends.resize(number + 1)
    held.panes.resize(number + 1)
    held.panes[number] = pane_of(forest, forest.end)
    if not take_in(forest, forest.indexer, forest.end - forest.offset, number):
        return False
    forest.end += 1
    return True


@step
def amend(forest: Forest) -> bool:
    """Apply the next amendment, unless its basket has left. Returns False as `arrive` does."""
    held, number = forest.held, forest.amended_places[forest.amended] - forest.started_at
    if number >= forest.first - forest.started_at:
        start, end = held.starts[number], held.ends[number]
        if not take_in(forest, forest.amender, forest.amended, number):
            return False
        shift(forest, start, end, forest.weights[held.panes[number]], 0)
        if len(held.customers) > 0:
            held.customers[number] = forest.amended_customers[forest.amended]
    forest.amended += 1
    return True


@step
def take_in(forest: Forest, indexer: Indexer, basket: int, number: int) -> bool:
    """Add one of an indexer's transactions to the end of the database, and to its classes.

    `number` is its place among the held baskets, whose pane must be known.
    """
    if forest.has_levels:
        output = forest.adder.output
        output.starts.resize(0)
        output.starts.append(0)
        output.items.resize(0)
        output.values.resize(0)
        add_categories(forest.adder, indexer.transactions, basket)
        indexer, basket = forest.levelled, 0
    transactions, database = indexer.transactions, forest.search.database
    if holds_included(transactions, basket) and not add_new_items(forest, transactions, basket):
        return False
    start = len(database.items)
    most = start + transactions.starts[basket + 1] - transactions.starts[basket]
    database.items.resize(most)
    database.values.resize(most)
    end = sort_lines(database, indexer, basket, start)
    database.items.resize(end)
    weight = forest.weights[forest.held.panes[number]]
    for line in range(start, end):
        rank = database.items[line]
        database.values[line] *= weight
        if forest.judging:
            forest.held.basket_of.append(number)
        if database.ends[rank] == forest.classes[rank].room_end:
            make_room(forest, rank)
    index_occurrences(database, indexer, database.ends, start, end)
    forest.held.starts[number], forest.held.ends[number] = start, end
    shift(forest, start, end, 0, weight)
    return True


@step
def leave(forest: Forest) -> None:
    """Let the oldest basket go."""
    held, number = forest.held, forest.first - forest.started_at
    forest.first += 1
    shift(forest, held.starts[number], held.ends[number], forest.weights[held.panes[number]], 0)


@step
def pane_of(forest: Forest, basket: int) -> int:
    pane = 0
    for edge in range(len(forest.edges)):
        pane += forest.edges[edge] <= basket
    return pane


@step
def cross_edges(forest: Forest, until: int) -> bool:
    """Give baskets that have grown older their new panes. Returns False if it had to pause."""
    held = forest.held
    for edge in range(len(forest.edges)):
        for basket in range(max(forest.passed[edge], forest.first), forest.edges[edge]):
            if forest.search.work >= until:
                return False
            number, forest.passed[edge] = basket - forest.started_at, basket + 1
            old, new = held.panes[number], pane_of(forest, basket)
            held.panes[number] = new
            if new != old:
                was, now = forest.weights[old], forest.weights[new]
                shift(forest, held.starts[number], held.ends[number], was, now)
    return True
