"""What upkeep keeps: per class, a prefix tree of the sets near or above the threshold.

Only subsets of an arriving or leaving basket change. Those in the trees are adjusted exactly. For
all the others a class keeps `hidden`, a bound on what any of them earns, which grows by the most
that one could have gained. The answer is exact while no class's `hidden` reaches the threshold.

A class that has been searched keeps that bound in parts. Each hidden set has a *witness*, which is
one of its other items, and only a basket that holds the witness raises the set's part.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Byte, Int16, Int32, Record, Vector
from paystreak.engine.categories import Adder
from paystreak.engine.search.database import Indexer
from paystreak.engine.search.state import ANY, WITNESS_SLOTS, Search, file_hidden
from paystreak.engine.sets import register
from paystreak.engine.upkeep.judging import (
    HeldBaskets,
    Judge,
    correlation_lead,
    meets_by_its_baskets,
)
from paystreak.engine.upkeep.ranking import ABSENT, Ranking, move, score_of, set_figures

OUT_OF_REACH = 2**40
"""As a count: further from any limit than a stream can move it."""

NOT_IN_BASKET = -(2**63)
NO_CONTENDER = NO_BOUNDS = -1

UNJUDGED, CORRELATED, UNCORRELATED = range(3)


class KeptSet(Record):
    """A set in a class's tree. Its descendants follow it."""

    utility: int
    count: Int32
    item: Int32
    back: Int32  # How far before it its parent stands.
    span: Int32  # It and its descendants.
    contender: Int32  # Its number in the ranking, while it contends.
    size: Int16
    is_touched: bool  # Whether it is listed in `Forest.touched`.
    verdict: Byte  # On its correlation. Unless it is UNJUDGED, it is listed in `Forest.verdicts`.


class Verdict(Record):
    """For how long the verdict on a set's correlation is sure to hold."""

    until: int  # As a reading of `Forest.moves`.
    index: int


class ClassState(Record):
    """An item's tree, whose root is the item alone, and what is known of the sets not in it."""

    hidden: int  # No set that is below the threshold, and not in the tree, earns more.
    reach: int  # A looser bound on the same sets, which falls again as baskets leave.
    max_short_count: int  # As in `Search`, but moved by every basket that could have changed it.
    min_common_count: int
    first_bound: Int32  # Where `Forest.bounds` has the parts of `hidden`, if it is in parts.
    root: Int32
    set_room: Int32
    room_start: Int32  # Its occurrences creep from here towards the room's end.
    room_end: Int32
    watched: bool
    margin: float  # How far below the threshold its tree goes, as a share of it.


class Forest(Record):
    """The trees of all classes, and the window of the stream that they describe."""

    search: Search
    ranking: Ranking
    classes: Vector[ClassState]  # By rank.
    sets: Vector[KeptSet]
    bounds: Vector[int]
    live_sets: int
    watch_level: int  # At most the threshold. Sets that reach it contend, and classes are watched.
    least_hidden: int  # The least utility of an answer that has several items.
    hidden_factor: int  # Its utility is about so many times its score, or more.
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
    held: HeldBaskets  # Those from `started_at` on.
    amender: Indexer  # Its transactions are the new versions of baskets.
    amended_places: Vector[int]  # By amendment: the basket that it replaces.
    amended_customers: Vector[Int32]
    amended: int  # How many amendments have been applied.
    next_rank: int  # For the next new item. New items are rare, so they go before all others.

    has_levels: bool
    adder: Adder
    levelled: Indexer  # Its one transaction is the basket at hand, with its categories.

    weights: Vector[int]  # By pane, oldest first. A plain window is one pane of weight 1.
    edges: Vector[int]  # The first basket of each pane after the oldest, in the window to move to.
    passed: Vector[int]  # By edge: the baskets before this one have crossed it.

    judging: bool  # Whether a set must also pass the judge, which cannot look in mid-slide.
    judge: Judge
    touched: Vector[Int32]  # The sets that wait for that.
    verdicts: Vector[Verdict]
    moves: int  # How many baskets have come or gone.


@step
def walk(forest: Forest, rank: int, sign: int, baskets: int) -> int:
    """Add the values at hand to a class's sets that they hold, or take them away.

    Each of those sets gains so many `baskets`. Returns how many sets there are.
    """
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
        kept.count += baskets
        held += 1
        if kept.contender != NO_CONTENDER or kept.utility >= forest.watch_level:
            if not forest.judging:
                review(forest, index)
            elif not kept.is_touched:
                kept.is_touched = True
                forest.touched.append(index)
        index += 1
    forest.search.work += 2 * work
    return held


@step
def review(forest: Forest, index: int) -> None:
    """Make a set a contender if it meets the limits and is near the threshold, or withdraw it."""
    kept, limits, ranking = forest.sets[index], forest.search.limits, forest.ranking
    if (
        score_of(ranking, kept.utility, kept.size) >= forest.watch_level
        and kept.size >= limits.min_size
        and limits.min_count <= kept.count <= forest.max_count
        and (not forest.judging or passes_judge(forest, index))
    ):
        if kept.contender == NO_CONTENDER:
            make_contender(forest, index)
        set_figures(ranking, kept.contender, kept.utility, kept.count)
        forest.search.work += 4
    elif kept.contender != NO_CONTENDER:
        move(ranking, kept.contender, ABSENT)
        kept.contender = NO_CONTENDER


@step
def passes_judge(forest: Forest, index: int) -> bool:
    """Whether a set meets the limits that its utility and count alone cannot decide."""
    judge, kept, node = forest.judge, forest.sets[index], index
    if len(judge.least_by_size) > 0 and kept.utility < judge.least_by_size[kept.size]:
        return False
    judge.members.resize(0)
    judge.count, judge.work = kept.count, 8
    for _ in range(kept.size):
        judge.members.append(forest.search.database.rank_of[forest.sets[node].item])
        node -= forest.sets[node].back
    if len(judge.least_by_commonest) > 0 and kept.verdict == UNJUDGED:
        lead, verdict = correlation_lead(judge), forest.verdicts.push()
        verdict.index, verdict.until = index, forest.moves + (lead if lead >= 0 else -lead - 1)
        kept.verdict = CORRELATED if lead >= 0 else UNCORRELATED
    passes = kept.verdict != UNCORRELATED and meets_by_its_baskets(judge)
    forest.search.work += judge.work
    return passes


@step
def judge_waiting(forest: Forest) -> None:
    """Once the window has moved, review the sets that were touched or whose verdict has lapsed."""
    verdicts = forest.verdicts
    for place in range(len(verdicts) - 1, -1, -1):
        if verdicts[place].until < forest.moves:
            index = verdicts[place].index
            drop_verdict(forest, place)
            review(forest, index)
    for place in range(len(forest.touched)):
        forest.sets[forest.touched[place]].is_touched = False
        review(forest, forest.touched[place])
    forest.touched.resize(0)
    forest.search.work += len(verdicts) // 2


@step
def forget_verdicts(forest: Forest, first: int, end: int) -> None:
    """Drop the verdicts on the sets first:end."""
    for place in range(len(forest.verdicts) - 1, -1, -1):
        if first <= forest.verdicts[place].index < end:
            drop_verdict(forest, place)


@step
def drop_verdict(forest: Forest, place: int) -> None:
    verdicts = forest.verdicts
    forest.sets[verdicts[place].index].verdict = UNJUDGED
    verdicts[place] = verdicts[len(verdicts) - 1]
    verdicts.resize(len(verdicts) - 1)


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
    ranking.contenders[kept.contender].size = kept.size
    forest.search.work += 30 + 4 * kept.size


@step
def needed_utility(forest: Forest, score: int) -> int:
    """What a set that is in no tree must earn, to be an answer of this score. It is not a root."""
    return max((score - 1) * forest.hidden_factor + 1, forest.least_hidden)


@step
def may_hide(forest: Forest, own: ClassState, score: int) -> bool:
    """Whether a set that is not in the class's tree may be an answer of this score or more."""
    utility = needed_utility(forest, score)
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
    forget_verdicts(forest, own.root, own.root + old)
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
        kept.is_touched, kept.verdict = False, UNJUDGED
    for index in range(own.root + size - 1, own.root, -1):
        sets[index - sets[index].back].span += sets[index].span
        if sets[index].utility >= forest.watch_level:
            review(forest, index)
    if len(forest.judge.least_by_commonest) > 0:
        review(forest, own.root)
    for place in range(len(forest.orphans)):
        if not ranking.contenders[forest.orphans[place]].claimed:
            move(ranking, forest.orphans[place], ABSENT)
    forest.live_sets += size - old
    take_bounds(forest, own)


@step
def take_bounds(forest: Forest, own: ClassState) -> None:
    """Give a class what its search has found out about the sets that it passed over."""
    search = forest.search
    file_hidden(search, ANY)
    if own.first_bound == NO_BOUNDS:
        own.first_bound = len(forest.bounds)
        forest.bounds.resize(own.first_bound + WITNESS_SLOTS)
    own.hidden = 0
    for slot in range(WITNESS_SLOTS):
        forest.bounds[own.first_bound + slot] = search.hidden_by_witness[slot]
        own.hidden = max(own.hidden, search.hidden_by_witness[slot])
    own.max_short_count, own.min_common_count = search.max_short_count, search.min_common_count
