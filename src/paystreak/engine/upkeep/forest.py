"""What upkeep keeps: per class, a prefix tree of the sets near or above the threshold.

Only subsets of an arriving or leaving basket change. Those in the trees are adjusted exactly. For
all the others a class keeps `hidden`, a bound on what any of them earns, which grows by the most
that one could have gained. The answer is exact while no class's `hidden` reaches the threshold.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int16, Int32, Record, Vector
from paystreak.engine.search.database import (
    Database,
    Indexer,
    Transactions,
    holds_included,
    index_occurrences,
    sort_lines,
)
from paystreak.engine.search.projection import lines_needed
from paystreak.engine.search.state import Search
from paystreak.engine.sets import register
from paystreak.engine.upkeep.ranking import ABSENT, Ranking, move, set_figures

OUT_OF_REACH = 2**40
"""As a count: further from any limit than a stream can move it."""

NOT_IN_BASKET = -(2**63)
NO_CONTENDER = -1


class KeptSet(Record):
    """A set in a class's tree. Its descendants follow it."""

    utility: int
    count: Int32
    item: Int32
    back: Int32  # How far before it its parent stands.
    span: Int32  # It and its descendants.
    contender: Int32  # Its number in the ranking, while it contends.
    size: Int16


class ClassState(Record):
    """An item's tree, whose root is the item alone, and what is known of the sets not in it."""

    hidden: int  # No set that is below the threshold, and not in the tree, earns more.
    reach: int  # A looser bound on the same sets, which falls again as baskets leave.
    max_short_count: int  # As in `Search`, but moved by every basket that could have changed it.
    min_common_count: int
    root: Int32
    set_room: Int32
    occurrence_room: Int32  # Where the room for its occurrences ends.
    watched: bool
    margin: float  # How far below the threshold its tree goes, as a share of it.


class Forest(Record):
    """The trees of all classes, and the window of the stream that they describe."""

    search: Search
    ranking: Ranking
    classes: Vector[ClassState]  # By rank.
    sets: Vector[KeptSet]
    live_sets: int
    watch_level: int  # At most the threshold. Sets that reach it contend, and classes are watched.
    max_count: int
    watched: Vector[Int32]
    orphans: Vector[Int32]  # The contenders of a tree that is being replaced.
    values: Vector[int]  # By code: the value in the basket at hand.
    prefixes: Vector[int]  # By size: the utility in that basket of the set on the current path.

    indexer: Indexer
    offset: int  # The stream's number for the first of the indexer's transactions.
    started_at: int  # The first basket of the database, which only grows.
    first: int  # The window is the stream's baskets first:end.
    end: int
    starts: Vector[int]  # By basket from `started_at`: where its lines are in the database.
    ends: Vector[int]
    amender: Indexer  # Its transactions are the new versions of baskets.
    amended_places: Vector[int]  # By amendment: the basket that it replaces.
    amended: int  # How many amendments have been applied.
    next_rank: int  # For the next new item. New items are rare, so they go before all others.


@step
def walk(forest: Forest, rank: int, sign: int) -> int:
    """Add the basket at hand to a class's sets that it holds, or take it away. Returns how many."""
    sets = forest.sets
    index = forest.classes[rank].root
    end, work, held = index + sets[index].span, 0, 0
    while index < end:
        kept = sets[index]
        value = forest.values[kept.item]
        work += 1
        if value == NOT_IN_BASKET:
            index += kept.span
            continue
        utility = forest.prefixes[kept.size] = forest.prefixes[kept.size - 1] + value
        kept.utility += sign * utility
        kept.count += sign
        held += 1
        if kept.contender != NO_CONTENDER or kept.utility >= forest.watch_level:
            review(forest, index)
        index += 1
    forest.search.work += 2 * work
    return held


@step
def review(forest: Forest, index: int) -> None:
    """Make a set a contender if it meets the limits and is near the threshold, or withdraw it."""
    kept, limits, ranking = forest.sets[index], forest.search.limits, forest.ranking
    if (
        kept.utility >= forest.watch_level
        and kept.size >= limits.min_size
        and limits.min_count <= kept.count <= forest.max_count
    ):
        if kept.contender == NO_CONTENDER:
            make_contender(forest, index)
        set_figures(ranking, kept.contender, kept.utility, kept.count)
        forest.search.work += 4
    elif kept.contender != NO_CONTENDER:
        move(ranking, kept.contender, ABSENT)
        kept.contender = NO_CONTENDER


@step
def make_contender(forest: Forest, index: int) -> None:
    """Find or make the ranking's entry for a set of the forest."""
    kept, ranking = forest.sets[index], forest.ranking
    for _ in range(kept.size):
        ranking.registry.items.append(forest.sets[index].item)
        index -= forest.sets[index].back
    kept.contender = register(ranking.registry, kept.size)
    ranking.contenders.pad(kept.contender + 1)
    ranking.contenders[kept.contender].claimed = True
    forest.search.work += 30 + 4 * kept.size


@step
def may_hide(forest: Forest, own: ClassState, utility: int) -> bool:
    """Whether a set that is not in the class's tree may be an answer of this utility or more."""
    return own.reach >= utility and (
        own.hidden >= utility
        or own.max_short_count >= forest.search.limits.min_count
        or own.min_common_count <= forest.max_count
    )


@step
def watch(forest: Forest, rank: int) -> None:
    """List a class among those that may need a repair, if it now may."""
    own = forest.classes[rank]
    if not own.watched and may_hide(forest, own, forest.watch_level):
        own.watched = True
        forest.watched.append(rank)


@step
def review_all(forest: Forest) -> None:
    """Look at every set and class again, as the watch level has fallen or `max_count` has moved."""
    for rank in range(len(forest.classes)):
        own = forest.classes[rank]
        if own.set_room > 0:
            watch(forest, rank)
            for index in range(own.root, own.root + forest.sets[own.root].span):
                kept = forest.sets[index]
                if kept.utility >= forest.watch_level or kept.contender != NO_CONTENDER:
                    review(forest, index)
    forest.search.work += len(forest.classes) + forest.live_sets


@step
def replace_tree(forest: Forest, rank: int) -> None:
    """Make what the search has just found the class's tree."""
    search, sets, own = forest.search, forest.sets, forest.classes[rank]
    ranking, old, size = forest.ranking, sets[own.root].span, max(len(search.nodes), 1)
    forest.orphans.resize(0)
    for index in range(own.root + 1, own.root + old):
        if sets[index].contender != NO_CONTENDER:
            forest.orphans.append(sets[index].contender)
            ranking.contenders[sets[index].contender].claimed = False
    if size > own.set_room:
        root, own.set_room = len(sets), size + size // 2
        sets.resize(root + own.set_room)
        sets[root] = sets[own.root]
        own.root = root
    sets[own.root].span = 1
    for place in range(1, size):
        node, kept = search.nodes[place], sets[own.root + place]
        kept.utility, kept.count, kept.item = node.utility, node.count, node.item
        kept.back, kept.size, kept.span, kept.contender = node.back, node.size, 1, NO_CONTENDER
    for index in range(own.root + size - 1, own.root, -1):
        sets[index - sets[index].back].span += sets[index].span
        if sets[index].utility >= forest.watch_level:
            review(forest, index)
    for place in range(len(forest.orphans)):
        if not ranking.contenders[forest.orphans[place]].claimed:
            move(ranking, forest.orphans[place], ABSENT)
    forest.live_sets += size - old
    own.hidden, own.max_short_count = search.hidden, search.max_short_count
    own.min_common_count = search.min_common_count


UNRANKED = -2
FIRST_MARGIN = 0.04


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
    own.root, own.set_room, own.occurrence_room = len(forest.sets), 1, len(database.occurrences)
    own.max_short_count, own.min_common_count = -OUT_OF_REACH, OUT_OF_REACH
    own.margin = FIRST_MARGIN
    kept = forest.sets.push()
    kept.utility, kept.count, kept.item, kept.back = 0, 0, code, 0
    kept.span, kept.size, kept.contender = 1, 1, NO_CONTENDER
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
    """Move an item's occurrences to the end of the database, with as much room again."""
    database = forest.search.database
    first, moved = database.firsts[rank], len(database.occurrences)
    count = database.ends[rank] - first
    database.occurrences.resize(moved + 2 * count + 2)
    for place in range(count):
        database.occurrences[moved + place] = database.occurrences[first + place]
    database.firsts[rank], database.ends[rank] = moved, moved + count
    forest.classes[rank].occurrence_room = len(database.occurrences)


@step
def shift(forest: Forest, start: int, end: int, sign: int) -> None:
    """Add the basket of these lines to its classes, or take it away from them."""
    search, database = forest.search, forest.search.database
    forest.prefixes.pad(end - start + 1)
    needed, later_losses = lines_needed(search, 1), 0
    for line in range(end - 1, start - 1, -1):
        rank, value, later = database.items[line], database.values[line], end - line - 1
        forest.values[database.code_of[rank]] = value
        occurrence = database.ends[rank] - 1 if sign > 0 else find_occurrence(database, line)
        if line == start or not search.limits.included:
            held, own = walk(forest, rank, sign), forest.classes[rank]
            if later >= needed:
                gain = max(database.occurrences[occurrence].bound, 0)
                own.reach += sign * gain
                if held >> min(later, 62) == 0:  # Else the tree has all of the basket's subsets.
                    raise_hidden(own, sign, gain if sign > 0 else max(later_losses - value, 0))
                    watch(forest, rank)
        later_losses -= min(value, 0)
        if sign < 0:
            drop_occurrence(database, rank, occurrence)
    for line in range(start, end):
        forest.values[database.code_of[database.items[line]]] = NOT_IN_BASKET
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
def raise_hidden(own: ClassState, sign: int, gain: int) -> None:
    """Allow for a basket that came or went, in the bounds on a class's hidden sets.

    A loss that leaves is a gain. A set that earns enough may also qualify by its count moving.
    """
    own.hidden = min(own.hidden + gain, own.reach)
    own.max_short_count += sign > 0
    own.min_common_count -= sign < 0


@step
def arrive(forest: Forest) -> bool:
    """Take in the next basket. Returns False, with no change, if it has too many new items."""
    start = len(forest.search.database.items)
    if not take_in(forest, forest.indexer, forest.end - forest.offset):
        return False
    forest.starts.append(start)
    forest.ends.append(len(forest.search.database.items))
    forest.end += 1
    return True


@step
def amend(forest: Forest) -> bool:
    """Apply the next amendment, unless its basket has left. Returns False as `arrive` does."""
    place, start = forest.amended_places[forest.amended], len(forest.search.database.items)
    if place >= forest.first:
        if not take_in(forest, forest.amender, forest.amended):
            return False
        basket = place - forest.started_at
        shift(forest, forest.starts[basket], forest.ends[basket], -1)
        forest.starts[basket], forest.ends[basket] = start, len(forest.search.database.items)
    forest.amended += 1
    return True


@step
def take_in(forest: Forest, indexer: Indexer, basket: int) -> bool:
    """Add one of an indexer's transactions to the end of the database, and to its classes."""
    transactions, database = indexer.transactions, forest.search.database
    if holds_included(transactions, basket) and not add_new_items(forest, transactions, basket):
        return False
    start = len(database.items)
    most = start + transactions.starts[basket + 1] - transactions.starts[basket]
    database.items.resize(most)
    database.values.resize(most)
    end = sort_lines(database, indexer, basket, start)
    database.items.resize(end)
    for line in range(start, end):
        rank = database.items[line]
        if database.ends[rank] == forest.classes[rank].occurrence_room:
            make_room(forest, rank)
    index_occurrences(database, indexer, database.ends, start, end)
    shift(forest, start, end, 1)
    return True


@step
def leave(forest: Forest) -> None:
    """Let the oldest basket go."""
    basket = forest.first - forest.started_at
    forest.first += 1
    shift(forest, forest.starts[basket], forest.ends[basket], -1)
