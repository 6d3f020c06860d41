"""The way from a live source to the windows: the clock, the watermark and the watchers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from paystreak.keywords import Options
from paystreak.live.arrivals import Arrivals
from paystreak.live.status import Status
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.clock import Clock
from paystreak.model.errors import PaystreakError
from paystreak.model.query import Query
from paystreak.model.schedule import Period
from paystreak.model.series import text_column
from paystreak.orders.hierarchy import read_taxonomy
from paystreak.results import ReportBatch
from paystreak.stream.checkpoint import State, clock_in, restore_held, snapshot_in, state_of
from paystreak.stream.watchers import Watchers
from paystreak.stream.watermark import Released, Watermark


class Intake:
    """All that a watch knows of its baskets, set up from a checkpoint's state or an empty one."""

    def __init__(self, options: Options, state: State, lateness: int) -> None:
        self._options, repeats = options, options.reading.repeats or "auto"
        self.goes_by_time = lateness > 0 or options.schedule.needs_times
        starts = {stream["key"]: snapshot_in(stream) for stream in state.get("streams", ())}
        self.watchers = Watchers(options.query, options.method, options.schedule, starts, repeats)
        self._clock = clock_in(state) if state else Clock()
        self.watermark = Watermark(options.schedule, lateness)
        restore_held(self.watermark, state)
        self.watermark.catch_up(self.watchers.latest)
        counts = state.get("watch", {}).get("status")
        self.status = Status(self.watchers, self.watermark, options.live.status, counts)
        self.taken = 0
        """How many baskets of the last batch went in."""
        self._met_anonymous = False
        self._taxonomy = read_taxonomy(options.reading.taxonomy)

    def state(self) -> State:
        streams = {watcher.key: watcher.snapshot() for watcher in self.watchers}
        options = self._options
        return state_of(options.query, options.schedule, streams, self._clock, self.watermark)

    def ask(self, query: Query) -> None:
        """Put another question to the same windows."""
        self._options = replace(self._options, query=query)
        self.watchers.query = query
        self.watchers.start_from({watcher.key: watcher.snapshot() for watcher in self.watchers})

    def localised(self, baskets: Baskets) -> Baskets:
        """Arriving baskets, with their times on the watch's clock."""
        self._clock, local = self._clock.localised(baskets)
        return local

    def take(self, arrivals: Arrivals) -> Iterator[ReportBatch]:
        """Take in a batch. If a basket stops the run, all those before it are taken in first."""
        self.status.skip(arrivals.skipped)
        self.taken = len(arrivals.baskets)
        if not self.taken:
            return
        go_back, reported = self._bookmark(), 0
        try:
            for batch in self._take(arrivals.baskets, arrivals.partitions):
                reported += len(batch.ends)
                yield batch
        except PaystreakError:
            # The reports that were given before the error must not be given again.
            for batch in self._take_the_good(arrivals, go_back):
                if reported < len(batch.ends):
                    yield batch.after(max(reported, 0))
                reported -= len(batch.ends)
            raise

    def flush(self, *, keeping: bool = False) -> Iterator[ReportBatch]:
        """Release the baskets that are held back, because the input has ended.

        When `keeping` a checkpoint, those far ahead of the other sales wait for the next run.
        """
        return self._release(
            self.watermark.flush(self.watchers.seen, self._options.period, keeping=keeping)
        )

    def finish(self, *, keeping: bool) -> Iterator[ReportBatch]:
        """Flush, and report the unfinished steps. If that fails, all is as it was before."""
        go_back = self._bookmark()
        try:
            yield from self.flush(keeping=keeping)
            yield from self.watchers.finish()
        except PaystreakError:
            go_back()
            raise

    def _bookmark(self) -> Callable[[], None]:
        """A function that puts everything back as it is now."""
        streams, clock, strays = self.watchers.bookmark(), self._clock, self.status.strays
        watermark = copy(self.watermark)

        def go_back() -> None:
            self.watchers.start_from(streams())
            self._clock, self.status.strays = clock, strays
            vars(self.watermark).update(vars(watermark))

        return go_back

    def _take_the_good(self, arrivals: Arrivals, go_back: Callable[[], None]) -> list[ReportBatch]:
        """Find by halving how many baskets can go in, and take in just those."""

        def reports_of(count: int) -> list[ReportBatch]:
            go_back()
            with progress.muted():
                return list(self._take(arrivals.baskets[:count], arrivals.partitions[:count]))

        self.taken, failing = 0, len(arrivals.baskets)
        while failing - self.taken > 1:
            middle = (self.taken + failing) // 2
            try:
                reports_of(middle)
                self.taken = middle
            except PaystreakError:
                failing = middle
        return reports_of(self.taken)

    def _take(self, baskets: Baskets, partitions: np.ndarray) -> Iterator[ReportBatch]:
        options = self._options
        baskets = self.watchers.with_keys(self.localised(baskets), self.watermark.held)
        baskets = replace(baskets, taxonomy=self._taxonomy)
        if options.query.min_customers and baskets.customers is None and len(baskets):
            baskets = self._anonymous(baskets)
        if baskets.times is not None and options.period != Period():
            kept = np.flatnonzero(options.period.holds(baskets.times) | baskets.removals())
            baskets, partitions = baskets[kept], partitions[kept]
        if self.goes_by_time:
            followers = baskets.removals() | (options.reading.repeats in ("replace", "add"))
            if baskets.kinds is not None:
                followers |= baskets.kinds.is_not_null().to_numpy()
            yield from self._release(self.watermark.push(baskets, partitions, followers))
        elif len(baskets):
            yield from self.flush()
            yield from self.watchers.feed(baskets)

    def _anonymous(self, baskets: Baskets) -> Baskets:
        """A customer is optional, so a batch in which no message names one is no fault."""
        if not self._met_anonymous:
            self._met_anonymous = True
            field = self._options.reading.customer or "customer"
            progress.warn(f"Baskets with no {field!r} field add nothing to `min_customers`.")
        return replace(baskets, customers=text_column([None] * len(baskets)))

    def _release(self, released: Released) -> Iterator[ReportBatch]:
        self.status.set_aside(released.strays)
        self.status.hold(released.ahead)
        yield from self.watchers.take(released)
