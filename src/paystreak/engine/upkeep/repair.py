"""Upkeep's slide loop: move the window, then search again the classes that may hide an answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Int32, Record, Vector, dtype_of
from paystreak.engine.limits import NO_LIMIT, limits_of
from paystreak.engine.search.database import DROPPED, Database, Indexer, Indexing, transactions_of
from paystreak.engine.search.depth_first import abandon, advance, open_class
from paystreak.engine.search.fresh import new_search
from paystreak.engine.sets import Registry, Sets
from paystreak.engine.upkeep.forest import (
    FIRST_MARGIN,
    OUT_OF_REACH,
    Forest,
    add_class,
    amend,
    arrive,
    know_codes,
    leave,
    may_hide,
    replace_tree,
    review_all,
)
from paystreak.engine.upkeep.ranking import (
    ChangeLog,
    Journal,
    Names,
    NameSpan,
    Ranking,
    balance,
    mark_shown,
    raise_exact_below,
    write_answer,
    write_changes,
)
from paystreak.model.baskets import starts_of
from paystreak.model.query import Method, Query
from paystreak.model.window import Lines, Window

DONE, PAUSED, STALE, TOO_COSTLY = range(4)
"""STALE means that the forest must be built anew, and TOO_COSTLY that a fresh search is cheaper."""

QUIET, OFFERING, REPORTING = range(3)
"""After a step the loop writes nothing, or writes the changes, or also counts them as shown."""

IDLE = -1
_LOOK_EVERY = 20_000
_WIDEST, _NARROWEST = 0.5, 0.002
_MOST_LOWERINGS = 6


class Target(Record):
    """A window, and what its answer must meet."""

    first: int
    end: int
    amended: int  # How many amendments it has.
    threshold: int
    max_count: int


class SlideLoop(Record):
    """The steps that upkeep is to take, and how far it has come. It can pause at any point."""

    forest: Forest
    steps: Vector[Target]
    step: int
    reporting: int  # QUIET, OFFERING or REPORTING.
    changed: bool  # Whether the journal has any set in it.
    is_fragmented: bool  # Whether dead sets far outnumber live ones.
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
        add_class(forest, code, rank, 2 * order.counts[code] + 2)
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
    held = len(forest.sets) + len(forest.ranking.contenders)
    loop.is_fragmented = held > 8 * forest.live_sets + loop.most_sets // 8
    return status


@step
def take_steps(loop: SlideLoop, until: int) -> int:
    """Slide to each target in turn and make its answer exact. Returns a status."""
    forest = loop.forest
    search, journal = forest.search, forest.ranking.journal
    while loop.step < len(loop.steps):
        if loop.step > 0 and len(journal.nodes) > loop.most_journal:
            break
        target = loop.steps[loop.step]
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
    must_review = forest.max_count != target.max_count
    forest.max_count = target.max_count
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
                loop.looked, forest.search.goal = place, goal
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
    search.spare_work = 0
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
        if spare > 8 * needed + _LOOK_EVERY:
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


MOST_KEPT_SETS = 1 << 21
MOST_JOURNAL = 1 << 19
SPARE_RANKS = 1024
TARGET = dtype_of(Target)


class Upkeep:
    """One question's answer, kept from an unweighted window on for as long as its arrays last.

    `goal` is about what a set needs to be in the answer, and `margins` are an earlier forest's.
    """

    def __init__(
        self, window: Window, query: Query, method: Method, goal: int, margins: np.ndarray
    ) -> None:
        limits = limits_of(query, window)
        indexing = Indexing(window, query, limits, method.thread_count)
        self.lines, self._included = window.stream, indexing.included
        self._amendments: Lines | None = None
        self.search = new_search(Database(first_negative=NO_LIMIT), limits, {})
        self.search.top_k.top = 0  # The ranking applies `top`, and a repair has a fixed floor.
        self._journal = Journal()
        self._ranking = Ranking(
            registry=Registry(),
            names=Names(),
            journal=self._journal,
            top=limits.top,
            exact_below=limits.threshold,
        )
        self._forest = Forest(
            search=self.search,
            ranking=self._ranking,
            watch_level=max(goal, limits.threshold),
            max_count=limits.max_count,
            indexer=Indexer(
                transactions=transactions_of(window.stream, indexing.included), limits=limits
            ),
            amender=Indexer(limits=limits),
            offset=window.offset,
            **dict.fromkeys(["started_at", "first", "end"], window.first),
        )
        self.one_step = np.zeros(1, TARGET)
        """The loop's steps, unless it is given others. Filling it in is quicker than lending."""
        self.loop = SlideLoop(
            forest=self._forest,
            steps=self.one_step,
            moving=bool(query.top or query.min_share),
            repairing=IDLE,
            most_results=min(method.max_results, MOST_KEPT_SETS),
            most_sets=MOST_KEPT_SETS,
            most_journal=MOST_JOURNAL,
        )
        start_forest(self._forest, _item_order(indexing, margins))
        self._text, self._text_end = np.zeros(0, np.uint8), 0
        self._spans = np.zeros(0, dtype_of(NameSpan))
        self.learn_names(range(len(window.names)), window.names)

    def learn_names(self, codes: Sequence[int], names: Sequence[str]) -> None:
        """Tell the ranking the names of new items, which break ties under `top`."""
        if not self._ranking.top or not codes:
            return
        encoded = [names[code].encode(errors="surrogatepass") for code in codes]
        edges = starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))) + self._text_end
        self._ranking.names.text = self._text = _at_least(self._text, edges[-1])
        self._ranking.names.spans = self._spans = _at_least(self._spans, len(names))
        self._text[edges[0] : edges[-1]] = np.frombuffer(b"".join(encoded), np.uint8)
        self._spans["start"][codes], self._spans["end"][codes] = edges[:-1], edges[1:]
        self._text_end = int(edges[-1])

    def read_amendments_from(self, lines: Lines, places: np.ndarray) -> None:
        """Lend the loop the new versions of baskets. It needs them again when they have moved."""
        if lines is not self._amendments:
            self._amendments, self._forest.amended_places = lines, places
            self._forest.amender.transactions = transactions_of(lines, self._included)

    def take_journal(self, parts: int = len(ChangeLog._fields)) -> list[np.ndarray]:
        """The first fields of a `ChangeLog`, for the steps that the loop has just taken."""
        return [getattr(self._journal, name).take() for name in ChangeLog._fields[:parts]]

    def accept(self) -> None:
        """Count the changes that the loop last offered as shown."""
        self._ranking.accepted = True

    def answer(self, *, shown: bool = False) -> Sets:
        """The answer as it is now, or as it was last shown."""
        write_answer(self._ranking, shown)
        return Sets.of_tree(self._journal.nodes.take())

    def margins(self) -> np.ndarray:
        """By item code, the margin that its class has learnt."""
        ranks = self.search.database.rank_of.view()
        margins = np.full(len(ranks), FIRST_MARGIN)
        margins[ranks >= 0] = self._forest.classes.view()["margin"][ranks[ranks >= 0]]
        return margins


def _item_order(indexing: Indexing, margins: np.ndarray) -> ItemOrder:
    ranked = indexing.ranked(threshold=0, min_count=1)
    unknown = max(len(indexing.counts) - len(margins), 0)
    return ItemOrder(
        ranked=ranked,
        counts=indexing.counts,
        margins=np.concatenate([margins, np.full(unknown, FIRST_MARGIN)]),
        excluded=indexing.excluded,
        spare_ranks=len(ranked) + SPARE_RANKS,
    )


def _at_least(array: np.ndarray, size: int) -> np.ndarray:
    return array if size <= len(array) else np.concatenate([array, np.zeros(size, array.dtype)])
