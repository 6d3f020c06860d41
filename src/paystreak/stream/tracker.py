"""One question followed through the windows of a log, by the cheapest route that supports it.

From one window to the next, the routes are upkeep and a fresh search. Both give the same answers.
`stepping.py` takes many steps at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import sub

import numpy as np

from paystreak.answering import Answerer, with_score_column
from paystreak.engine.routes import can_keep_up
from paystreak.engine.search.fresh import SLICE, FreshSearch
from paystreak.engine.sets import NO_SETS, Sets, compare
from paystreak.engine.upkeep.repair import (
    DONE,
    OFFERING,
    PAUSED,
    QUIET,
    follow,
)
from paystreak.model.baskets import starts_of
from paystreak.model.money import places
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.window import Lines, Panes
from paystreak.output.answer import Catalog, Itemset
from paystreak.results import Changes, Itemsets
from paystreak.stream.costs import CostModel
from paystreak.stream.kept import KeptAnswer, most_volume, sides_of
from paystreak.stream.log import Log
from paystreak.stream.targets import Extent

_WORK_A_MAXIMAL_NODE = 80
_RENEWAL_A_BASKET = 100_000
"""The work that goes into upkeep's successor for each basket that arrives: under a millisecond."""


class Tracker:
    """Gives each window's answer, and what entered and left since the answer that was last shown.

    Changes are first offered and then accepted. Until `accept` is called nothing counts as shown,
    so a caller that is interrupted in between loses none of them.
    """

    def __init__(self, query: Query, method: Method, schedule: Schedule, log: Log) -> None:
        self._query, self._method, self._log = query, method, log
        self._can_keep_up = can_keep_up(query, method, schedule)
        self._answerer, self._edition = Answerer(query, method), log.edition
        self._costs = CostModel()
        self._edges, self._version = [0, 0], 0
        """The window last moved to: where its panes start and the last ends, and its version."""
        self._panes: Panes | None = None
        self._found: tuple[tuple[object, ...], Itemsets] | None = None
        self.upkeep: KeptAnswer | None = None
        self._successor: KeptAnswer | None = None
        """Built a little at each step while `upkeep` is worn, so that no step has a long pause."""
        self._goal = (0, 0)  # What a set last needed to be in the answer, and the scale of that.
        self._margins = np.zeros(0)  # What the last forest learnt, for the next.
        # The answers last accepted and last offered. Each is None while upkeep's ranking knows it.
        self._shown: Itemsets | None = Itemsets(NO_SETS, Catalog([], {}, 0, query))
        self._offered: Itemsets | None = None
        self._named = set(map(log.vocabulary.code, query.include + query.exclude))
        """Codes that must stay as they are, though no basket may have them."""

    def answerer_at(self, first: int, version: int) -> Answerer:
        """An engine is good for as long as the baskets that it has seen stay as they were.

        A published algorithm slides along the log's arrays, so it starts anew on an amended window.
        """
        is_apart = self._method.algorithm != "auto" and not self._log.is_as_stored(first, version)
        if is_apart or self._edition != self._log.edition:
            self._answerer = Answerer(self._query, self._method)
            self._edition = -1 if is_apart else self._log.edition
        return self._answerer

    @property
    def shown(self) -> Itemsets:
        """The answer when changes were last accepted."""
        if self._shown is not None:
            return self._shown
        assert self.upkeep is not None
        return Itemsets(self.upkeep.sets(shown=True), self.upkeep.catalog)

    def restore(self, shown: Sequence[Itemset]) -> None:
        """Count changes from this answer on."""
        vocabulary = self._log.vocabulary
        scale = max((places(row.utility) for row in shown), default=0)
        sets = Sets.of_lists(
            starts_of(np.array([len(row.items) for row in shown], np.int64)),
            np.array([vocabulary.code(item) for row in shown for item in row.items]),
            np.array([int(row.utility.scaleb(scale)) for row in shown]),
            np.array([row.count for row in shown]),
        )
        if self._query.rank != "utility":
            # The rows are in order, which is all that scores are for.
            sets = replace(sets, node_scores=np.arange(len(sets.nodes))[::-1])
        self._stop_upkeep()
        self._shown = Itemsets(
            sets,
            Catalog(vocabulary.names, vocabulary.labels, scale, self._query, vocabulary.taxonomy),
        )

    def itemsets(self, first: int, end: int, version: int, panes: Panes | None = None) -> Itemsets:
        """The answer for the baskets first:end, as they are in a version of the log."""
        log = self._log
        self._choose_route(first, end, version, panes)
        if upkeep := self._keep_up(QUIET):
            window = upkeep.window(log, Extent(first, end, version, panes))
            found = with_score_column(Itemsets(upkeep.sets(), upkeep.catalog, window))
            if self._query.maximal:
                self._costs.kept_up(0, _WORK_A_MAXIMAL_NODE * len(found.sets.nodes))
            return found
        if (known := self._found_here()) is not None:
            return known
        found = self.answerer_at(first, version).answer(log.window(first, end, panes, version))
        self._found = (self._edges, version, log.edition), found
        if self._can_keep_up:
            self._learn_from(self._answerer.engine, found)  # type: ignore[arg-type]
        return found

    def _found_here(self) -> Itemsets | None:
        """The last fresh answer, if it is that of the window last moved to."""
        place = self._edges, self._version, self._log.edition
        return self._found[1] if self._found is not None and self._found[0] == place else None

    def changes(self, first: int, end: int, version: int, panes: Panes | None) -> Changes:
        """Offer what entered and left, up to the answer for the baskets first:end."""
        self._choose_route(first, end, version, panes)
        upkeep = self._keep_up(OFFERING) if self._shown is None else None
        if upkeep is None or (self._query.maximal and upkeep.loop.changed):
            return changes_between(*self._offer_whole(first, end, version, panes))
        self._offered = None
        if not upkeep.loop.changed:
            return upkeep.no_changes
        nodes, came, went = upkeep.take_journal(3)
        entered, left = sides_of(nodes, came, went, self._query)
        window = upkeep.window(self._log, Extent(first, end, version, panes))
        return Changes(Itemsets(entered, upkeep.catalog, window), Itemsets(left, upkeep.catalog))

    def accept(self) -> None:
        """Count the changes just offered as shown. Calling it twice in a row does no harm."""
        if self._offered is None and self.upkeep is not None:
            self.upkeep.accept()
        self._shown = self._offered

    def _offer_whole(
        self, first: int, end: int, version: int, panes: Panes | None
    ) -> tuple[Itemsets, Itemsets]:
        """The answer last shown and this window's, which upkeep takes over if it is running."""
        new = self.itemsets(first, end, version, panes)
        old = self.shown
        self._offered = None if self._keep_up(OFFERING) else new
        return old, new

    def _choose_route(self, first: int, end: int, version: int, panes: Panes | None) -> None:
        """Start or stop upkeep, as suits the step to this window."""
        before, log = self._edges, self._log
        moved, onward = end - before[-1], first >= before[0] and end >= before[-1]
        edges = [first, end] if panes is None else Extent(first, end, version, panes).edges()
        if panes is not None and len(before) == len(edges):
            steps = list(map(sub, edges[1:], before[1:]))
            moved, onward = max(steps), onward and min(steps) >= 0
        moved, onward = moved + version - self._version, onward and version >= self._version
        if moved == 0 and edges == before and self.upkeep is None:
            return
        self._edges, self._version, self._panes = edges, version, panes
        if not (onward and self._costs.favours_upkeep(moved, end - first)):
            self._stop_upkeep()
        elif self.upkeep is None or not self.upkeep.catch_up(log):
            self._stop_upkeep()
            if (
                self._goal[1] == log.scale
                and self._costs.knows(end - first)
                and self._fits_upkeep()
            ):
                self.upkeep = self._new_upkeep()
                self._costs.started_upkeep()
        elif self._is_worn(self.upkeep):
            self._renew(self.upkeep, moved)

    def _fits_upkeep(self) -> bool:
        log = self._log
        return self._can_keep_up and log.volume < most_volume(log, self._query, self._panes)

    def _learn_from(self, search: FreshSearch, found: Itemsets) -> None:
        counts, size = found.sets.counts, self._edges[-1] - self._edges[0]
        self._costs.searched_afresh(search.cost, size, int(counts.sum()) // max(size, 1))
        is_full = len(found) == self._query.top
        scores = found.sets.utilities // (found.sets.sizes if self._query.rank == "average" else 1)
        self._goal = int(scores.min()) if is_full else 0, self._log.scale

    def _new_upkeep(self) -> KeptAnswer:
        log, place = self._log, Extent(self._edges[0], self._edges[-1], self._version, self._panes)
        self._keep_categories()
        upkeep = KeptAnswer(log, place, self._query, self._method, self._goal[0], self._margins)
        upkeep.catch_up(log)
        return upkeep

    def _keep_categories(self) -> None:
        """Give every category a code for good, so that no reader of the log has to make one."""
        vocabulary = self._log.vocabulary
        self._named = self._named.union(map(vocabulary.code, vocabulary.taxonomy.levels))

    def _is_worn(self, upkeep: KeptAnswer) -> bool:
        return upkeep.loop.is_worn or self._costs.order_is_old

    def _renew(self, worn: KeptAnswer, moved: int) -> None:
        """Go on building a successor on the window at which it was begun, and let it take over."""
        if (successor := self._successor) is None:
            self._margins = worn.margins()
            self._successor = self._new_upkeep()
            self._successor.aim(self._log, self._edges, self._version)
        elif (status := follow(successor.loop, _RENEWAL_A_BASKET * moved)) != PAUSED:
            self._stop_upkeep()
            if status == DONE and successor.catch_up(self._log):
                self.upkeep = successor
                self._costs.started_upkeep(successor.search.work)

    def _stop_upkeep(self) -> None:
        if self.upkeep is not None:
            self._shown, self._margins = self.shown, self.upkeep.margins()
            self.upkeep = self._successor = None

    def before_move(self, lines: Lines, scale: int) -> list[np.ndarray]:
        """Take upkeep over to the log's next arrays if it can go. Returns the codes in use."""
        in_use = [np.fromiter(self._named, np.int64), self.shown.sets.nodes["item"]]
        for upkeep in filter(None, [self.upkeep, self._successor]):
            if scale != self._log.scale or not upkeep.move_with(self._log, lines):
                self._stop_upkeep()
                return in_use[:2]
            in_use.append(upkeep.codes_in_use())
        return in_use

    def _keep_up(self, reporting: int) -> KeptAnswer | None:
        """Upkeep, moved to the window last chosen for. None if a fresh search must answer."""
        if (upkeep := self.upkeep) is not None:
            upkeep.aim(self._log, self._edges, self._version)
            if not self._run_loop(upkeep, reporting):
                self._stop_upkeep()
        return self.upkeep

    def _run_loop(self, upkeep: KeptAnswer, reporting: int) -> bool:
        """Take the loop's steps, until its journal is full. Returns False if upkeep must stop."""
        loop, costs = upkeep.loop, self._costs
        loop.step, loop.reporting, status = 0, reporting, PAUSED
        while status == PAUSED:
            answers = loop.step
            status = follow(loop, SLICE)
            if not costs.kept_up(loop.step - answers, loop.spent):
                break
        self._goal = loop.goal, self._log.scale
        if status != DONE:
            costs.failed()
        return status == DONE


def changes_between(old: Itemsets, new: Itemsets) -> Changes:
    entered, left = compare(old.sets, new.sets)
    return Changes(new.having(entered), old.having(left))
