"""Many steps at once, as a watch takes them: only their changes are written down.

Where the next windows are known, quiet steps cost nothing, upkeep need not return to Python after
each step, dense data can be looked ahead through, and threads can take a stretch of steps each.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import islice, pairwise

import numpy as np

from paystreak.compiled.threads import side_by_side
from paystreak.engine.routes import LOOKAHEAD
from paystreak.engine.sets import NO_SETS
from paystreak.engine.upkeep.keeping import searched_question
from paystreak.engine.upkeep.lookahead import Lookahead
from paystreak.engine.upkeep.ranking import ChangeLog
from paystreak.engine.upkeep.repair import REPORTING
from paystreak.model.baskets import NO_NUMBERS
from paystreak.model.errors import LimitError
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.output.answer import Catalog
from paystreak.results import Itemsets, Run, Segments
from paystreak.stream.costs import lookahead_reach
from paystreak.stream.kept import sides_of
from paystreak.stream.log import Log
from paystreak.stream.targets import Extent, Extents, Targets
from paystreak.stream.tracker import Tracker, changes_between

Runs = Iterator[tuple[int, Run | None]]
"""Each run comes with the number of windows that it covers."""

_STEPS_AT_ONCE = 4096


class StepTracker(Tracker):
    """A tracker that can also be given many windows, each of which it counts as shown."""

    def __init__(self, query: Query, method: Method, schedule: Schedule, log: Log) -> None:
        super().__init__(query, method, schedule, log)
        self._schedule, self._can_look_ahead = schedule, LOOKAHEAD.supports(query, method, schedule)
        self._trailer = _Trailer(query, method, schedule)

    def runs(self, extents: Extents, optional: np.ndarray) -> Runs:
        """There is no run for those `optional` windows whose answers are past a limit.

        Only windows at the start may be optional.
        """
        shown = -1
        for count, run in self._runs_in_turn(extents, optional):
            yield count, run
            shown += count
            rest = extents.part(slice(shown, None))
            if not optional[shown] and (cuts := self._cuts(rest)):
                yield from self._runs_side_by_side(rest, cuts)
                return

    def _runs_in_turn(self, extents: Extents, optional: np.ndarray) -> Runs:
        """The first run is always of one window."""
        done, run = 0, None
        while done < len(extents.ends):
            rest = extents.part(slice(max(done - 1, 0), done - 1 + _STEPS_AT_ONCE))
            count, run = (None if run is None else self._many_steps(rest)) or (1, None)
            if run is None:
                try:
                    run = _one_step(*self._offer_whole(*extents.at(done)))
                    self.accept()
                except LimitError:
                    if not optional[done]:
                        raise
                    alike = extents.part(slice(done, done + _STEPS_AT_ONCE)).quiet()
                    count = int(optional[done : done + len(alike.ends)].sum())
            done += count
            yield count, run

    def _cuts(self, extents: Extents) -> list[int]:
        """Where to cut the windows from the one last shown on, so that threads can share them."""
        threads, is_running = self._method.thread_count, self.upkeep is not None
        cuts = self._costs.cuts(extents.firsts, extents.ends, threads, is_running=is_running)
        return cuts if cuts and not self._query.maximal and self._fits_upkeep() else []

    def _runs_side_by_side(self, extents: Extents, cuts: list[int]) -> Runs:
        """Upkeep is one thread's work, so each stretch after the first gets a twin of this tracker.

        A stretch starts with the last window of the one before, from which its changes count.
        """
        self._keep_categories()
        trackers = [self, *(self._twin(extents.at(cut - 1)) for cut in cuts)]
        spans, jobs = pairwise([0, *cuts, len(extents.ends) - 1]), []
        for tracker, (first, last) in zip(trackers, spans, strict=True):
            stretch = extents.part(slice(first, last + 1))
            optional = np.zeros(len(stretch.ends), bool)
            jobs.append(islice(tracker._runs_in_turn(stretch, optional), 1, None))
        yield from side_by_side(jobs, len(jobs))
        vars(self).update(vars(trackers[-1]), _log=self._log)  # Go on as the last twin would.

    def _twin(self, before: Extent) -> StepTracker:
        """It knows what we have learnt of the stream, has shown nothing, and stands at `before`."""
        twin = StepTracker(self._query, self._method, self._schedule, self._log.frozen())
        twin._costs, twin._goal, twin._named = copy(self._costs), self._goal, self._named
        twin._margins = self._margins if self.upkeep is None else self.upkeep.margins()
        twin._trailer = self._trailer
        twin._stand_at(before)
        return twin

    def _stand_at(self, extent: Extent) -> None:
        self._edges, self._version, self._panes = extent.edges(), extent.version, extent.panes

    def _many_steps(self, extents: Extents) -> tuple[int, Run] | None:
        """A run for some leading windows after the first, which is the one last shown."""
        changes = None
        if (
            self._fits_upkeep()
            and not self._query.maximal
            and len((tiny := extents.tiny()).ends) > 1
        ):
            edges = tiny.edges()
            targets = Targets(searched_question(self._query), self._log.scale, self._panes)
            steps = targets.many(self._log, edges, tiny.versions)
            if edges[0].tolist() != edges[-1].tolist() or tiny.versions[0] != tiny.versions[-1]:
                changes = self._look_ahead(steps) or self._keep_up_through(tiny, steps, edges)
        if changes is None:
            return self._quiet_steps(extents)
        count = len(changes.left_starts) - 1
        self._stand_at(extents.at(count))
        return count, self._run(changes, extents.part(slice(1, count + 1)))

    def _quiet_steps(self, extents: Extents) -> tuple[int, Run] | None:
        if not (count := len(extents.quiet().ends) - 1):
            return None
        starts = np.zeros(count + 1, np.int64)
        nothing = ChangeLog(NO_SETS.nodes, NO_NUMBERS, NO_NUMBERS, starts, starts)
        return count, self._run(nothing, extents.part(slice(1, count + 1)), self._found_here())

    def _keep_up_through(
        self, extents: Extents, steps: np.ndarray, edges: np.ndarray
    ) -> ChangeLog | None:
        if self.upkeep is not None and self._is_worn(self.upkeep):
            self._stop_upkeep()  # Among many steps, a pause is not felt.
        self._choose_route(*extents.at(1))
        if (upkeep := self.upkeep) is None or self._shown is not None:
            return None
        loop = upkeep.loop
        loop.steps, loop.edges = steps[1:], edges[1:, 1:-1].ravel()
        goes_on = self._run_loop(upkeep, REPORTING)
        changes = ChangeLog(*upkeep.take_journal()) if loop.step else None
        loop.steps, loop.edges = upkeep.one_step, upkeep.one_step_edges
        if not goes_on:
            self._stop_upkeep()
        return changes

    def _look_ahead(self, steps: np.ndarray) -> ChangeLog | None:
        if not self._can_look_ahead or self._log.vocabulary.taxonomy:
            return None
        (first, end, amended, *_), log = steps[0].item(), self._log
        steps, version = steps[steps["amended"] == amended], log.moved_at + amended
        moved = np.maximum(steps["first"] - first, steps["end"] - end)
        steps = steps[(moved <= lookahead_reach(end - first)) & (steps["first"] < end)]
        if not self._costs.favours_lookahead(len(steps) - 1, end - first):
            return None
        if moved[len(steps) - 1] == 0:
            return None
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

    def _run(self, changes: ChangeLog, extents: Extents, answer: Itemsets | None = None) -> Run:
        """Steps of which only the changes are known, unless they all have one `answer`."""
        log, trailer = self._log.frozen(), self._trailer
        known, scale = log.vocabulary, log.scale + (self._panes.scale if self._panes else 0)
        catalog = Catalog(known.names, known.labels, scale, self._query, known.taxonomy)
        sides = [
            Segments(Itemsets(sets, catalog), starts.tolist())
            for sets, starts in zip(sides_of(*changes[:3], self._query), changes[3:], strict=True)
        ]
        if answer is not None:
            return Run(lambda _: answer, lambda: sides)
        return Run(lambda step: trailer.itemsets(log, extents.at(step)), lambda: sides)


class _Trailer:
    """Follows behind with a tracker of its own, to find a step's whole answer if that is read."""

    def __init__(self, query: Query, method: Method, schedule: Schedule) -> None:
        self._new_tracker = partial(Tracker, query, method, schedule)
        self._tracker: Tracker | None = None

    def itemsets(self, log: Log, extent: Extent) -> Itemsets:
        # It is put back only after a clean finish, and no two threads can have it at once.
        tracker, self._tracker = self._tracker, None
        tracker = tracker or self._new_tracker(log)
        tracker._log = log
        found = tracker.itemsets(*extent)
        self._tracker = tracker
        return found


def _one_step(old: Itemsets, new: Itemsets) -> Run:
    def changes() -> list[Segments]:
        return [Segments(side, [0, len(side)]) for side in changes_between(old, new)]

    return Run(lambda _: new, changes)
