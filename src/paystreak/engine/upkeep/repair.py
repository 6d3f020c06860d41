"""Upkeep's slide loop: move the window, then search again the classes that may hide an answer."""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector, dtype_of
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.search.database import DROPPED
from paystreak.engine.search.depth_first import abandon, advance, open_class
from paystreak.engine.search.state import ANY, WITNESS_SLOTS
from paystreak.engine.upkeep.forest import (
    OUT_OF_REACH,
    Forest,
    judge_waiting,
    may_hide,
    needed_utility,
    replace_tree,
    review_all,
)
from paystreak.engine.upkeep.moves import add_class, amend, arrive, cross_edges, know_codes, leave
from paystreak.engine.upkeep.ranking import (
    balance,
    mark_shown,
    raise_exact_below,
    write_changes,
)

DONE, PAUSED, STALE, TOO_COSTLY = range(4)
"""STALE means that the forest must be built anew, and TOO_COSTLY that a fresh search is cheaper."""

QUIET, OFFERING, REPORTING = range(3)
"""After a step the loop writes nothing, or writes the changes, or also counts them as shown."""

IDLE = -1
_LOOK_EVERY = 20_000
_WIDEST, _NARROWEST = 0.35, 0.002
_MOST_LOWERINGS = 6
_MOVES_A_BASKET = 7  # The window has then been filled once, and has turned over three times.


class Target(Record):
    """A window, and what its answer must meet."""

    first: int
    end: int
    amended: int  # How many amendments it has.
    threshold: int
    max_count: int
    min_panes: int
    max_panes: int


TARGET = dtype_of(Target)


class SlideLoop(Record):
    """The steps that upkeep is to take, and how far it has come. It can pause at any point."""

    forest: Forest
    steps: Vector[Target]
    edges: Vector[int]  # Those of the forest, for each step in turn.
    step: int
    reporting: int  # QUIET, OFFERING or REPORTING.
    changed: bool  # Whether the journal has any set in it.
    is_worn: bool  # Whether it is time for a new forest.
    spent: int  # The work of the last call.
    moving: bool  # Whether the threshold moves.
    lowerings: int  # How often the watch level has been lowered in this step.
    goal: int  # What a set needed at the last step, to change the answer.

    repairing: int  # The rank of the class that is being searched again, or IDLE.
    repair_began: int  # As a reading of `Search.work`.
    looked: int  # The place of that class among the watched.
    most_results: int
    most_sets: int
    most_journal: int
    spare_moves: int
    last_ranks: int  # Those that must do while a new forest is built.


class ItemOrder(Record):
    """The items of the window on which a forest starts. All but `ranked` are by code."""

    ranked: Vector[Int32]
    counts: Vector[int]
    margins: Vector[float]
    excluded: Vector[Int32]
    spare_ranks: int


@kernel
def start_forest(forest: Forest, order: ItemOrder) -> None:
    """Give each item its rank and an empty class."""
    search = forest.search
    ranks, included = len(order.ranked) + order.spare_ranks, search.limits.included
    forest.classes.pad(ranks)
    search.database.code_of.pad(ranks)
    search.database.firsts.pad(ranks)
    search.database.ends.pad(ranks)
    know_codes(forest, len(order.counts))
    for place in range(len(order.excluded)):
        search.database.rank_of[order.excluded[place]] = DROPPED
    for place in range(len(order.ranked)):
        rank = place if place < included else place + order.spare_ranks
        code = order.ranked[place]
        add_class(forest, code, rank, order.counts[code] * 3 // 2 + 2)
        forest.classes[rank].margin = order.margins[code]
    forest.next_rank = included + order.spare_ranks - 1


@kernel
def follow(loop: SlideLoop, amount: int) -> int:
    """Go through the steps, pausing after about this much work. DONE if the journal is full."""
    forest = loop.forest
    journal, work = forest.ranking.journal, forest.search.work
    if forest.ranking.accepted:
        mark_shown(forest.ranking)
    if loop.step == 0:
        journal.nodes.resize(0)
        for rows in (journal.entered, journal.left, journal.entered_starts, journal.left_starts):
            rows.resize(0)
        journal.entered_starts.append(0)
        journal.left_starts.append(0)
    status = take_steps(loop, work + amount)
    loop.spent, loop.changed = forest.search.work - work, len(journal.nodes) > 0
    loop.is_worn = is_worn(loop)
    return status


@step
def is_worn(loop: SlideLoop) -> bool:
    """Whether dead lines or dead sets far outnumber live ones, or ranks for new items run low."""
    forest = loop.forest
    sets = len(forest.sets) + len(forest.ranking.contenders)
    return (
        forest.moves > _MOVES_A_BASKET * (forest.end - forest.first) + loop.spare_moves
        or sets > 8 * forest.live_sets + loop.most_sets // 8
        or forest.next_rank < forest.search.limits.included + loop.last_ranks
    )


@step
def take_steps(loop: SlideLoop, until: int) -> int:
    """Slide to each target in turn and make its answer exact. Returns a status."""
    forest = loop.forest
    search, journal = forest.search, forest.ranking.journal
    while loop.step < len(loop.steps):
        if loop.step > 0 and len(journal.nodes) > loop.most_journal:
            break
        target = loop.steps[loop.step]
        for edge in range(len(forest.edges)):
            forest.edges[edge] = loop.edges[loop.step * len(forest.edges) + edge]
        while (
            forest.end < target.end
            or forest.first < target.first
            or forest.amended < target.amended
        ):
            if search.work >= until:
                return PAUSED
            if forest.first < min(target.first, forest.end):
                leave(forest)
            elif not (arrive(forest) if forest.end < target.end else amend(forest)):
                return STALE
        if not cross_edges(forest, until):
            return PAUSED
        status = make_exact(loop, target, until)
        if status != DONE:
            return status
        if loop.reporting != QUIET:
            write_changes(forest.ranking)
        if loop.reporting == REPORTING:
            mark_shown(forest.ranking)
        loop.step += 1
    return DONE


@step
def make_exact(loop: SlideLoop, target: Target, until: int) -> int:
    """Repair classes until no hidden set can reach the goal. The ranking's answer is then exact."""
    forest = loop.forest
    limits = forest.judge.limits
    must_review = forest.max_count != target.max_count
    must_review |= limits.min_panes != target.min_panes or limits.max_panes != target.max_panes
    forest.max_count = target.max_count
    limits.min_panes, limits.max_panes = target.min_panes, target.max_panes
    if forest.judging:
        judge_waiting(forest)
    while True:
        if must_review:
            review_all(forest)
        goal = loop.goal = find_goal(loop, target.threshold)
        if loop.repairing != IDLE or find_repair(loop, max(goal, forest.watch_level)):
            status = finish_repair(loop, until)
            if status != DONE:
                return status
            if forest.search.work >= until:
                return PAUSED
            must_review = False
        elif goal < forest.watch_level:
            if not lower_watch_level(loop, goal):
                return STALE
            must_review = True
        else:
            raised = watch_level_for(loop, watch_level_for(loop, goal))
            forest.watch_level = max(forest.watch_level, raised)
            forest.ranking.exact_below = min(forest.ranking.exact_below, goal + goal // 8 + 1)
            loop.lowerings = loop.looked = 0
            return TOO_COSTLY if len(forest.ranking.inside) > loop.most_results else DONE


@step
def find_goal(loop: SlideLoop, threshold: int) -> int:
    """Balance the ranking. Its keys are exact only below a level, so the goal must be too."""
    ranking, goal = loop.forest.ranking, threshold
    while True:
        if loop.moving and goal >= ranking.exact_below:
            raise_exact_below(ranking, goal + goal // 16 + 1)
        goal = balance(ranking, threshold)
        if not loop.moving or goal < ranking.exact_below:
            return goal


@step
def lower_watch_level(loop: SlideLoop, goal: int) -> bool:
    """Let more sets contend. Returns False if the goal has fallen too far to follow."""
    forest = loop.forest
    lowered = 0
    if len(forest.ranking.inside) < forest.ranking.top:
        # The goal is unknown and may be near a cliff, so feel downwards in growing strides.
        loop.lowerings += 1
        if loop.lowerings > _MOST_LOWERINGS:
            return False
        stride = forest.watch_level >> 2 * (_MOST_LOWERINGS - loop.lowerings) + 1
        lowered = forest.watch_level - 1 - stride
    forest.watch_level = max(lowered, watch_level_for(loop, goal))
    return True


@step
def watch_level_for(loop: SlideLoop, goal: int) -> int:
    """A goal that moves gets a watch level a little below it, so that small falls cost nothing."""
    return goal - goal // 32 if loop.moving else goal


@step
def find_repair(loop: SlideLoop, goal: int) -> bool:
    """Start on a watched class that may hide a set at the goal, and stop watching safe ones."""
    forest = loop.forest
    watched = forest.watched
    for start in (loop.looked, len(watched)):  # Go on from the last find, then look at all.
        for place in range(min(start, len(watched)) - 1, -1, -1):
            own = forest.classes[watched[place]]
            if may_hide(forest, own, goal):
                loop.looked, forest.search.goal = place, needed_utility(forest, goal)
                start_repair(loop, watched[place])
                return True
            if not may_hide(forest, own, forest.watch_level):
                own.watched = False
                watched[place] = watched[len(watched) - 1]
                watched.resize(len(watched) - 1)
    forest.search.work += len(watched)
    return False


@step
def start_repair(loop: SlideLoop, rank: int) -> None:
    """Search one class down to a floor, a margin below the goal."""
    forest = loop.forest
    search = forest.search
    abandon(search)
    search.threshold = max(search.goal - int(search.goal * forest.classes[rank].margin), 1)
    search.max_count = min(forest.max_count + forest.max_count // 4 + 2, NO_LIMIT)
    search.hidden, search.max_short_count, search.min_common_count = 0, -OUT_OF_REACH, OUT_OF_REACH
    search.hidden_by_witness.resize(0)
    search.hidden_by_witness.pad(WITNESS_SLOTS)
    search.is_repair, search.witness, search.spare_work = True, ANY, 0
    loop.repairing, loop.repair_began = rank, search.work
    open_class(search, rank, False)


@step
def finish_repair(loop: SlideLoop, until: int) -> int:
    """Finish the repair under way, and set the class's margin for the next.

    A wider margin means fewer repairs, but each costs more, and steeply so near a cliff. The best
    margin about doubles the work, so it widens while it costs less and narrows when it costs more.
    """
    forest = loop.forest
    search, own = forest.search, forest.classes[loop.repairing]
    while True:
        finished = advance(search, search.work + _LOOK_EVERY)
        spare = search.spare_work
        needed = search.work - loop.repair_began - spare
        if finished:
            break
        if spare > needed + _LOOK_EVERY:
            own.margin = own.margin / 4 if own.margin > _NARROWEST else 0
            start_repair(loop, loop.repairing)
        elif len(search.nodes) > loop.most_sets:
            return TOO_COSTLY
        elif search.work >= until:
            return PAUSED
    if spare > 2 * needed:
        own.margin *= 0.75
    elif 2 * spare < needed:
        own.margin = min(max(own.margin * (1.25 if 8 * spare > needed else 4), _NARROWEST), _WIDEST)
    replace_tree(forest, loop.repairing)
    loop.repairing = IDLE
    return TOO_COSTLY if forest.live_sets > loop.most_sets else DONE
