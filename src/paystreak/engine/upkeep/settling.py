"""The slide loop of upkeep: move the window, then repair the classes that may hide an answer."""

from __future__ import annotations

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.limits import NO_LIMIT
from paystreak.engine.search import abandon, advance, open_class
from paystreak.engine.store import DROPPED
from paystreak.engine.upkeep.board import balance, raise_calm, report
from paystreak.engine.upkeep.forest import NEVER, graft, may_hide, review_all
from paystreak.engine.upkeep.sliding import Slider, arrive, enrol, know_codes, leave

DONE, PAUSED, STALE, BEATEN = range(4)
"""STALE: the forest must be planted anew. BEATEN: a fresh search would do better."""

IDLE = -1
_LOOK_EVERY = 20_000
_WIDEST, _NARROWEST = 0.5, 0.002
_MOST_LOWERINGS = 6


class Step(Record):
    """A window, and what its answer must meet."""

    first: int
    end: int
    threshold: int
    max_count: int


class Keeper(Record):
    slider: Slider
    steps: Vector[Step]
    step: int
    reporting: bool
    changed: bool  # Whether the journal has any set in it.
    littered: bool  # Whether dead sets far outnumber live ones.
    spent: int  # The work of the last call.
    moving: bool  # Whether the threshold moves.
    lowerings: int
    goal: int  # What a set needed at the last step, to change the answer.

    repairing: int  # A rank, or IDLE.
    repair_began: int  # As a reading of `Search.work`.
    looked: int  # The place of that class among the watched.
    most_results: int
    most_twigs: int
    most_journal: int


class Roll(Record):
    """The items at planting, by code."""

    ranked: Vector[Int32]
    counts: Vector[int]
    margins: Vector[float]
    excluded: Vector[Int32]
    spare_ranks: int


@kernel
def plant(slider: Slider, roll: Roll) -> None:
    forest, search = slider.forest, slider.forest.search
    ranks, included = len(roll.ranked) + roll.spare_ranks, search.limits.included
    forest.classes.pad(ranks)
    search.store.code_of.pad(ranks)
    search.store.firsts.pad(ranks)
    search.store.ends.pad(ranks)
    know_codes(slider, len(roll.counts))
    for place in range(len(roll.excluded)):
        search.store.rank_of[roll.excluded[place]] = DROPPED
    for place in range(len(roll.ranked)):
        rank = place if place < included else place + roll.spare_ranks
        code = roll.ranked[place]
        enrol(slider, code, rank, 2 * roll.counts[code] + 2)
        forest.classes[rank].margin = roll.margins[code]
    slider.next_rank = included + roll.spare_ranks - 1
    slider.starts.append(0)


@kernel
def follow(keeper: Keeper, amount: int) -> int:
    """Go through the steps, pausing after about this much work. DONE if the journal is full."""
    forest = keeper.slider.forest
    journal, work = forest.board.journal, forest.search.work
    if keeper.step == 0:
        for starts in (journal.entered_starts, journal.left_starts):
            starts.resize(0)
            starts.append(0)
    status = take_steps(keeper, work + amount)
    keeper.spent, keeper.changed = forest.search.work - work, len(journal.nodes) > 0
    held = len(forest.twigs) + len(forest.board.entries)
    keeper.littered = held > 8 * forest.live_twigs + keeper.most_twigs // 8
    return status


@step
def take_steps(keeper: Keeper, until: int) -> int:
    slider, forest = keeper.slider, keeper.slider.forest
    search, journal = forest.search, forest.board.journal
    while keeper.step < len(keeper.steps):
        if keeper.step > 0 and len(journal.nodes) > keeper.most_journal:
            break
        target = keeper.steps[keeper.step]
        while slider.end < target.end or slider.first < target.first:
            if search.work >= until:
                return PAUSED
            if slider.first < min(target.first, slider.end):
                leave(slider)
            elif not arrive(slider):
                return STALE
        status = settle(keeper, target, until)
        if status != DONE:
            return status
        if keeper.reporting:
            report(forest.board)
        keeper.step += 1
    return DONE


@step
def settle(keeper: Keeper, target: Step, until: int) -> int:
    """Make the board's answer exact."""
    forest = keeper.slider.forest
    must_review = forest.max_count != target.max_count
    forest.max_count = target.max_count
    while True:
        if must_review:
            review_all(forest)
        goal = keeper.goal = find_goal(keeper, target.threshold)
        if keeper.repairing != IDLE or find_repair(keeper, max(goal, forest.alarm)):
            status = finish_repair(keeper, until)
            if status != DONE:
                return status
            if forest.search.work >= until:
                return PAUSED
            must_review = False
        elif goal < forest.alarm:
            if not lower_alarm(keeper, goal):
                return STALE
            must_review = True
        else:
            forest.alarm = max(forest.alarm, alarm_for(keeper, alarm_for(keeper, goal)))
            forest.board.calm = min(forest.board.calm, goal + goal // 8 + 1)
            keeper.lowerings = keeper.looked = 0
            return BEATEN if len(forest.board.inside) > keeper.most_results else DONE


@step
def find_goal(keeper: Keeper, threshold: int) -> int:
    """Balance the board. Keys are exact only below its calm level, so the goal must be too."""
    board, goal = keeper.slider.forest.board, threshold
    while True:
        if keeper.moving and goal >= board.calm:
            raise_calm(board, goal + goal // 16 + 1)
        goal = balance(board, threshold)
        if not keeper.moving or goal < board.calm:
            return goal


@step
def lower_alarm(keeper: Keeper, goal: int) -> bool:
    """Let more sets contend. Returns False if the goal has fallen too far to follow."""
    forest = keeper.slider.forest
    lowered = 0
    if len(forest.board.inside) < forest.board.top:
        # The goal is unknown and may be near a cliff, so feel downwards in growing strides.
        keeper.lowerings += 1
        if keeper.lowerings > _MOST_LOWERINGS:
            return False
        lowered = forest.alarm - 1 - (forest.alarm >> 2 * (_MOST_LOWERINGS - keeper.lowerings) + 1)
    forest.alarm = max(lowered, alarm_for(keeper, goal))
    return True


@step
def alarm_for(keeper: Keeper, goal: int) -> int:
    return goal - goal // 32 if keeper.moving else goal


@step
def find_repair(keeper: Keeper, goal: int) -> bool:
    """Start on a watched class that may hide a set at the goal, and stop watching safe ones."""
    forest = keeper.slider.forest
    watched = forest.watched
    for start in (keeper.looked, len(watched)):  # Go on from the last find, then look at all.
        for place in range(min(start, len(watched)) - 1, -1, -1):
            own = forest.classes[watched[place]]
            if may_hide(forest, own, goal):
                keeper.looked, forest.search.goal = place, goal
                start_repair(keeper, watched[place])
                return True
            if not may_hide(forest, own, forest.alarm):
                own.watched = False
                watched[place] = watched[len(watched) - 1]
                watched.resize(len(watched) - 1)
    forest.search.work += len(watched)
    return False


@step
def start_repair(keeper: Keeper, rank: int) -> None:
    """Search one class down to a floor, a margin below the goal."""
    forest = keeper.slider.forest
    search = forest.search
    abandon(search)
    search.threshold = max(search.goal - int(search.goal * forest.classes[rank].margin), 1)
    search.max_count = min(forest.max_count + forest.max_count // 4 + 2, NO_LIMIT)
    search.hidden, search.most_short, search.least_common = 0, -NEVER, NEVER
    search.spare_work = 0
    keeper.repairing, keeper.repair_began = rank, search.work
    open_class(search, rank, False)


@step
def finish_repair(keeper: Keeper, until: int) -> int:
    """Finish the repair under way, and set the class's margin for the next.

    A wider margin means fewer repairs, but each costs more, and steeply so near a cliff. The best
    margin about doubles the work, so it widens while it costs less and narrows when it costs more.
    """
    forest = keeper.slider.forest
    search, own = forest.search, forest.classes[keeper.repairing]
    while True:
        finished = advance(search, search.work + _LOOK_EVERY)
        spare = search.spare_work
        needed = search.work - keeper.repair_began - spare
        if finished:
            break
        if spare > 8 * needed + _LOOK_EVERY:
            own.margin = own.margin / 4 if own.margin > _NARROWEST else 0
            start_repair(keeper, keeper.repairing)
        elif len(search.nodes) > keeper.most_twigs:
            return BEATEN
        elif search.work >= until:
            return PAUSED
    if spare > 2 * needed:
        own.margin *= 0.75
    elif 2 * spare < needed:
        own.margin = min(max(own.margin * (1.25 if 8 * spare > needed else 4), _NARROWEST), _WIDEST)
    graft(forest, keeper.repairing)
    keeper.repairing = IDLE
    return BEATEN if forest.live_twigs > keeper.most_twigs else DONE
