"""One question followed through the windows of a log, by the cheapest route that supports it.

The routes are upkeep, looking ahead and a fresh search. All give the same answers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paystreak.answering import Answerer
from paystreak.engine.limits import MovingLimits
from paystreak.engine.routes import LOOKAHEAD, UPKEEP
from paystreak.engine.search.fresh import SLICE, FreshSearch
from paystreak.engine.sets import NO_SETS, Sets, compare
from paystreak.engine.upkeep.lookahead import Lookahead
from paystreak.engine.upkeep.ranking import ChangeLog
from paystreak.engine.upkeep.repair import (
    DONE,
    OFFERING,
    PAUSED,
    QUIET,
    REPORTING,
    TARGET,
    Upkeep,
    follow,
)
from paystreak.model.baskets import NO_NUMBERS, starts_of
from paystreak.model.errors import LimitError
from paystreak.model.money import MAX_UNITS, places
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.window import Panes, Window
from paystreak.output.answer import Catalog, Itemset
from paystreak.results import Changes, Itemsets, Run, Segments
from paystreak.stream.costs import CostModel, is_tiny, lookahead_reach
from paystreak.stream.log import Log

_MOST_LINES = 2**27  # Upkeep keeps room for several occurrences a line, at 32-bit positions.
_STEPS_AT_ONCE = 4096


class Extents(NamedTuple):
    """Where some consecutive windows lie in a log, and which version of it each one has."""

    firsts: np.ndarray
    ends: np.ndarray
    versions: np.ndarray

    def part(self, which: slice) -> Extents:
        return Extents(self.firsts[which], self.ends[which], self.versions[which])

    def at(self, index: int) -> tuple[int, int, int]:
        return self.firsts.item(index), self.ends.item(index), self.versions.item(index)


class Tracker:
    """Gives each window's answer, and what entered and left since the answer that was last shown.

    Changes are first offered and then accepted. Until `accept` is called nothing counts as shown,
    so a caller that is interrupted in between loses none of them.
    """

    def __init__(self, query: Query, method: Method, schedule: Schedule, log: Log) -> None:
        self._query, self._method, self._schedule, self._log = query, method, schedule, log
        self._can_keep_up = UPKEEP.supports(query, method, schedule)
        self._can_look_ahead = LOOKAHEAD.supports(query, method, schedule)
        self._answerer, self._edition = Answerer(query, method), log.edition
        self._costs = CostModel()
        self._first = self._end = self._version = 0
        self._found: tuple[tuple[int, ...], Itemsets] | None = None
        self.upkeep: Upkeep | None = None
        self._goal = (0, 0)  # What a set last needed to be in the answer, and the scale of that.
        self._margins, self._newcomers = np.zeros(0), 0
        # Each of these two is None while upkeep's ranking knows it.
        self._shown: Itemsets | None = Itemsets(NO_SETS, Catalog([], {}, 0, query))
        self._offered: Itemsets | None = None
        self._reader: Tracker | None = None
        self._named = list(map(log.vocabulary.code, query.include + query.exclude))
        log.before_move = self._before_move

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
        return Itemsets(self.upkeep.answer(shown=True), self._catalog)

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
        if (
            self._query.rank != "utility"
        ):  # The rows are in order, which is all that scores are for.
            sets = replace(sets, node_scores=np.arange(len(sets.nodes))[::-1])
        self._stop_upkeep()
        self._shown = Itemsets(
            sets,
            Catalog(vocabulary.names, vocabulary.labels, scale, self._query, vocabulary.taxonomy),
        )

    def itemsets(self, first: int, end: int, version: int, panes: Panes | None = None) -> Itemsets:
        """The answer for the baskets first:end, as they are in a version of the log."""
        log = self._log
        self._choose_route(first, end, version)
        if upkeep := self._keep_up(QUIET):
            return Itemsets(
                upkeep.answer(), self._catalog, log.window_when_read(first, end, version)
            )
        place = first, end, version, log.edition
        if panes is None and self._found is not None and self._found[0] == place:
            return self._found[1]
        found = self.answerer_at(first, version).answer(log.window(first, end, panes, version))
        self._found = place, found
        if self._can_keep_up:
            self._learn_from(self._answerer.engine, found)  # type: ignore[arg-type]
        return found

    def changes(self, first: int, end: int, version: int, panes: Panes | None) -> Changes:
        """Offer what entered and left, up to the answer for the baskets first:end."""
        self._choose_route(first, end, version)
        upkeep = self._keep_up(OFFERING) if self._shown is None else None
        if upkeep is None:
            return _between(*self._offer_whole(first, end, version, panes))
        self._offered = None
        if not upkeep.loop.changed:
            return self._no_changes
        nodes, entered, left = upkeep.take_journal(3)
        return Changes(
            Itemsets(
                Sets(nodes, entered), self._catalog, self._log.window_when_read(first, end, version)
            ),
            Itemsets(Sets(nodes, left), self._catalog),
        )

    def accept(self) -> None:
        """Count the changes just offered as shown. Calling it twice in a row does no harm."""
        if self._offered is None and self.upkeep is not None:
            self.upkeep.accept()
        self._shown = self._offered

    def runs(
        self, extents: Extents, panes_at: Callable[[int], Panes | None]
    ) -> Iterator[tuple[int, Run]]:
        """The answers for many windows, in runs, each with the number of windows that it covers."""
        done = 0
        while done < len(extents.ends):
            changes = (
                self._many_steps(extents.part(slice(done - 1, done - 1 + _STEPS_AT_ONCE)))
                if done
                else None
            )
            if changes is None:
                old, new = self._offer_whole(*extents.at(done), panes_at(done))
                self.accept()
                count, run = 1, _one_step(old, new)
            else:
                count = len(changes.left_starts) - 1
                run = self._run(changes, extents.part(slice(done, None)))
            done += count
            yield count, run

    def _offer_whole(
        self, first: int, end: int, version: int, panes: Panes | None
    ) -> tuple[Itemsets, Itemsets]:
        """The answer last shown and this window's, which upkeep takes over if it is running."""
        new = self.itemsets(first, end, version, panes)
        old = self.shown
        self._offered = None if self._keep_up(OFFERING) else new
        return old, new

    def _choose_route(self, first: int, end: int, version: int) -> None:
        """Start or stop upkeep, as suits the step to this window."""
        moved, log = end - self._end + version - self._version, self._log
        onward = first >= self._first and end >= self._end and version >= self._version
        if moved == 0 and onward and first == self._first and self.upkeep is None:
            return
        self._first, self._end, self._version = first, end, version
        if not (onward and self._costs.favours_upkeep(moved, end - first) and self._fits_upkeep()):
            self._stop_upkeep()
            return
        upkeep, vocabulary = self.upkeep, log.vocabulary
        if upkeep is None or upkeep.lines is not log.lines:
            self._stop_upkeep()
            if self._goal[1] == log.scale:
                self._start_upkeep(log.stored(first, end))
        elif len(vocabulary.newcomers) > self._newcomers:
            upkeep.learn_names(vocabulary.newcomers[self._newcomers :], vocabulary.names)
        self._newcomers = len(vocabulary.newcomers)
        if self.upkeep is not None and log.version != log.moved_at:
            self.upkeep.read_amendments_from(log.amendments.lines, log.amendments.places)

    def _fits_upkeep(self) -> bool:
        log = self._log
        return (
            self._can_keep_up
            and not (log.vocabulary.traits or log.vocabulary.taxonomy)
            and log.volume < MAX_UNITS
            and len(log.lines.items) < _MOST_LINES
        )

    def _learn_from(self, search: FreshSearch, found: Itemsets) -> None:
        counts, size = found.sets.counts, self._end - self._first
        self._costs.searched_afresh(search.cost, int(counts.sum()) // max(size, 1))
        is_full = len(found) == self._query.top
        self._goal = int(found.sets.scores.min()) if is_full else 0, self._log.scale

    def _start_upkeep(self, window: Window) -> None:
        self._limits = MovingLimits(self._query, window.scale)
        self._catalog = Catalog.of(window, self._query)
        self._no_changes = Changes(*[Itemsets(NO_SETS, self._catalog, ordered=True)] * 2)
        self.upkeep = Upkeep(window, self._query, self._method, self._goal[0], self._margins)
        self._costs.started_upkeep()

    def _stop_upkeep(self) -> None:
        if self.upkeep is not None:
            self._shown, self._margins = self.shown, self.upkeep.margins()
            self.upkeep = None

    def _before_move(self) -> list[np.ndarray]:
        self._stop_upkeep()
        return [np.array(self._named, np.int32), self.shown.sets.nodes["item"]]

    def _keep_up(self, reporting: int) -> Upkeep | None:
        """Upkeep, moved to the window last chosen for. None if a fresh search must answer."""
        if (upkeep := self.upkeep) is not None:
            limits, log, place = self._limits, self._log, (self._first, self._end, self._version)
            gross = int(log.gross(*place)) if self._query.min_share else 0
            most = limits.max_count(int(log.count(*place)) if self._query.max_support else 0)
            amended = self._version - log.moved_at
            upkeep.one_step[0] = self._first, self._end, amended, limits.threshold(gross), most
            if not self._run_loop(upkeep, reporting):
                self._stop_upkeep()
        return self.upkeep

    def _run_loop(self, upkeep: Upkeep, reporting: int) -> bool:
        """Take the loop's steps, until its journal is full. Returns False if upkeep must stop."""
        loop, costs = upkeep.loop, self._costs
        loop.step, loop.reporting, status = 0, reporting, PAUSED
        if costs.order_is_old or loop.is_fragmented:
            return False
        while status == PAUSED:
            answers = loop.step
            status = follow(loop, SLICE)
            if not costs.kept_up(loop.step - answers, loop.spent):
                break
        self._goal = loop.goal, self._catalog.scale
        if status != DONE:
            costs.failed()
        return status == DONE

    def _many_steps(self, extents: Extents) -> ChangeLog | None:
        """The changes at some leading windows after the first, which is the one last shown."""
        if not self._fits_upkeep():
            return None
        steps = self._tiny_steps(extents)
        if len(steps) < 2:
            return None
        changes = self._look_ahead(steps) or self._keep_up_through(steps[1:])
        if changes is not None:
            self._first, self._end, self._version = extents.at(len(changes.left_starts) - 1)
        return changes

    def _tiny_steps(self, extents: Extents) -> np.ndarray:
        """The leading windows that are each a tiny step from the one before, with their limits."""
        large = ~is_tiny(
            np.diff(extents.ends + extents.versions), (extents.ends - extents.firsts)[1:]
        )
        steps = np.empty(1 + int(large.argmax()) if large.any() else len(extents.ends), TARGET)
        limits, tiny = MovingLimits(self._query, self._log.scale), extents.part(slice(len(steps)))
        steps["first"], steps["end"] = tiny.firsts, tiny.ends
        steps["amended"] = tiny.versions - self._log.moved_at
        steps["threshold"], steps["max_count"] = limits.threshold(0), limits.max_count(0)
        if self._query.min_share:
            steps["threshold"] = list(map(limits.threshold, self._log.gross(*tiny).tolist()))
        if self._query.max_support:
            steps["max_count"] = list(map(limits.max_count, self._log.count(*tiny).tolist()))
        return steps

    def _keep_up_through(self, steps: np.ndarray) -> ChangeLog | None:
        first, end, amended, *_ = steps[0].item()
        self._choose_route(first, end, self._log.moved_at + amended)
        if (upkeep := self.upkeep) is None or self._shown is not None:
            return None
        upkeep.loop.steps = steps
        goes_on = self._run_loop(upkeep, REPORTING)
        changes = ChangeLog(*upkeep.take_journal()) if upkeep.loop.step else None
        upkeep.loop.steps = upkeep.one_step
        if not goes_on:
            self._stop_upkeep()
        return changes

    def _look_ahead(self, steps: np.ndarray) -> ChangeLog | None:
        (first, end, amended, *_), log = steps[0].item(), self._log
        steps, version = steps[steps["amended"] == amended], log.moved_at + amended
        moved = np.maximum(steps["first"] - first, steps["end"] - end)
        steps = steps[(moved <= lookahead_reach(end - first)) & (steps["first"] < end)]
        if not self._can_look_ahead or not self._costs.favours_lookahead(
            len(steps) - 1, end - first
        ):
            return None
        if moved[len(steps) - 1] == 0:  # No basket comes or goes, so nothing changes.
            starts = np.zeros(len(steps), np.int64)
            return ChangeLog(NO_SETS.nodes, NO_NUMBERS, NO_NUMBERS, starts, starts)
        union = log.window(first, int(steps["end"][-1]), None, version)
        if union.end != steps["end"][-1]:  # Some baskets were removed, so the others have moved.
            return None
        try:
            ahead = Lookahead(union, steps, self._query, self._method)
        except LimitError:
            self._costs.lookahead_failed()
            return None
        self._stop_upkeep()
        self._shown = Itemsets(ahead.last, Catalog.of(union, self._query))
        self._learn_from(ahead.search, self._shown)
        return ahead.change_log

    def _run(self, changes: ChangeLog, extents: Extents) -> Run:
        """Steps of which only the changes were written down.

        A second tracker trails this one, and finds a step's whole answer if that is read.
        """
        log = self._log.frozen()
        catalog = Catalog(log.vocabulary.names, log.vocabulary.labels, log.scale, self._query)

        def itemsets(step: int) -> Itemsets:
            # It is put back only after a clean finish, and no two threads can have it at once.
            reader, self._reader = self._reader, None
            reader = reader or Tracker(self._query, self._method, self._schedule, log)
            reader._log = log
            found = reader.itemsets(*extents.at(step))
            self._reader = reader
            return found

        sides = [
            Segments(Itemsets(Sets(changes.nodes, rows), catalog), starts.tolist())
            for rows, starts in zip(changes[1:3], changes[3:], strict=True)
        ]
        return Run(itemsets, lambda: sides)


def _between(old: Itemsets, new: Itemsets) -> Changes:
    entered, left = compare(old.sets, new.sets)
    return Changes(new.having(entered), old.having(left))


def _one_step(old: Itemsets, new: Itemsets) -> Run:
    return Run(lambda _: new, lambda: [Segments(own, [0, len(own)]) for own in _between(old, new)])
