"""A watch that goes on: batch by batch from its source, with checkpoints in between.

Reports depend only on the baskets and their order of arrival. So a run that goes on from a
checkpoint makes again, byte for byte, whatever was made after that checkpoint.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import cached_property
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, BinaryIO, Self

import polars as pl

from paystreak import progress
from paystreak.answers.reports import Reports
from paystreak.baskets import Baskets
from paystreak.errors import OptionError, PaystreakError
from paystreak.live import resuming
from paystreak.live.arrivals import Arrivals, Source
from paystreak.live.checkpoint import State, locked, read_checkpoint, write_checkpoint
from paystreak.live.holdback import Holdback, Released
from paystreak.live.ledger import Ledger
from paystreak.live.options import LiveOptions
from paystreak.live.outlet import Outlet
from paystreak.live.sources import open_source
from paystreak.live.states import asking_state, zone_of
from paystreak.live.status import Tally
from paystreak.live.watchers import Watchers
from paystreak.options import sort_options
from paystreak.orders.options import ReadOptions
from paystreak.query import Method, Query
from paystreak.times import SECOND, parse_duration
from paystreak.watcher import with_step
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule
from paystreak.windows.zones import Zone

_SAVE_EVERY = 5
_WORK_PER_SAVE = 25
"""By default, at least so many times as long passes between saves as the last one took."""
_BATCH_SECONDS = 0.25


class Session:
    """Use it in a `with`, which holds the checkpoint. The options are those of `watch`."""

    def __init__(self, orders: Any, options: dict[str, Any]) -> None:
        self._orders, self._given = orders, options
        self._reading, self._period, self._live, self.query, self._method, schedule = sort_options(
            options, ReadOptions, Period, LiveOptions, Query, Method, Schedule
        )
        self._schedule = with_step(schedule, self.query)
        self._lateness = parse_duration(self._live.lateness or "0s")
        self._opened = ExitStack()
        self._outlet: Outlet | None = None
        self._outputs: list[State] = []
        self._positions: dict[str, State] = {}
        self._zone = Zone()
        self._unsaved = self._running = self._stopping = self._met_anonymous = False
        self._save_at = inf
        self.is_resumed = False

    def __enter__(self) -> Self:
        path = self._live.checkpoint
        with ExitStack() as opened:
            if path is not None:
                opened.enter_context(locked(path))
                self._plan_save(0)
            if path is not None and path.exists():
                with read_checkpoint(path) as state:
                    self._resume(path, state)
            else:
                self._start(None)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._opened.__exit__(*details)

    def open_output(self, path: Path, style: str) -> tuple[BinaryIO, bool]:
        """The file for the reports, and whether it already holds some."""
        if self._live.checkpoint and path.resolve() == self._live.checkpoint.resolve():
            raise OptionError("--output and --checkpoint must be different files")
        if not path.exists():
            self._opened.callback(lambda: None if self._running else path.unlink(missing_ok=True))
        stream = self._opened.enter_context(path.open("a+b"))
        self._outlet = Outlet(path, stream, style, self._outputs)
        return stream, self._outlet.kept > 0

    def interrupt(self) -> None:
        """For a signal's handler: stop when the batch at hand is saved. A second call stops now."""
        if self._stopping or not self._running:
            raise KeyboardInterrupt
        self._stopping = True

    def reports(self) -> Iterator[Reports]:
        """A checkpoint counts a report as delivered once the next has been asked for."""
        if self.is_live:
            yield from self._follow(self._source)
        else:
            yield from self._go_through(self._source)
        self._begin()
        self._end(0)

    @property
    def is_live(self) -> bool:
        """Whether baskets are taken as they arrive. Standard input's first line tells."""
        return isinstance(self._source, Source)

    @cached_property
    def _source(self) -> Any:
        return open_source(
            self._orders,
            self._reading,
            self._live,
            need_time=self._goes_by_time or self._period != Period(),
            reach=self._holdback.reach,
        )

    @property
    def _goes_by_time(self) -> bool:
        return self._lateness > 0 or self._schedule.needs_times

    def _start(self, ledger: State | None) -> None:
        self._watchers = Watchers(self.query, self._method, self._schedule)
        self._holdback = Holdback(self._schedule, self._lateness)
        self._tally = Tally(self._watchers, self._holdback, self._live.status)
        self._ledger = Ledger(self._reading, self._period, ledger)

    def _resume(self, path: Path, state: State) -> None:
        self.is_resumed = True
        resuming.refuse_other_keys(path, state, self._reading.by)
        self.query = resuming.question_after(state, self.query, self._given)
        self._schedule = resuming.schedule_after(
            path, state, self._schedule, self.query, self._given
        )
        watch = state.get("watch")  # A Miner saves none.
        if watch and self._live.lateness is None:
            self._lateness = watch["lateness"]
        self._start(watch and watch["files"])
        self._watchers.restore(state["streams"])
        self._zone = zone_of(state)
        if watch:
            self._holdback.restore(watch["held"])
            self._tally.restore(watch["tally"])
            self._positions, self._outputs = dict(watch["sources"]), watch["outputs"]
        self._holdback.catch_up(self._watchers.latest)

    def _follow(self, source: Source) -> Iterator[Reports]:
        self._ledger.refuse_if_begun()
        with closing(source.arrivals(self._positions.get(source.name))) as batches:
            while True:
                # What a pipe has handed over cannot be read again, so it is taken in first.
                is_last = self._stopping
                try:
                    arrivals = next(batches, None)
                except (PaystreakError, KeyboardInterrupt):  # Between batches all is in order.
                    self._end(None)
                    raise
                if arrivals is None:
                    break
                self._begin()
                yield from self._take(arrivals)
                self._unsaved |= arrivals.position != self._positions.get(source.name)
                self._positions[source.name] = arrivals.position
                self._after_batch(len(arrivals.baskets), source.lag(), stop=is_last)
        self._after_batch(0, 0, stop=self._stopping)
        self._begin()
        yield from self._release(self._holdback.flush())
        yield from self._watchers.finish()
        self._unsaved = True

    def _take(self, arrivals: Arrivals) -> Iterator[Reports]:
        self._tally.skip(arrivals.skipped)
        local = self._zone.localised(arrivals.baskets, arrivals.zones)
        if self.query.min_customers and local.customers is None and len(local):
            local = self._anonymous(local)
        baskets, lanes = arrivals._replace(baskets=local).within(self._period)
        if self._goes_by_time:
            yield from self._release(self._holdback.push(baskets, lanes))
        elif len(baskets):
            yield from self._release(self._holdback.flush())
            yield from self._watchers.feed(baskets)

    def _anonymous(self, baskets: Baskets) -> Baskets:
        """A customer is optional, so a batch in which no message names one is no fault."""
        if not self._met_anonymous:
            self._met_anonymous = True
            field = self._reading.customer or "customer"
            progress.warn(f"Baskets with no {field!r} field add nothing to --min-customers.")
        unknown = pl.repeat(None, len(baskets), dtype=pl.String, eager=True)
        return replace(baskets, customers=unknown)

    def _release(self, released: Released) -> Iterator[Reports]:
        self._tally.set_aside(released.absurd)
        yield from self._watchers.take(released)

    def _go_through(self, orders: Any) -> Iterator[Reports]:
        """Finished input, in batches short enough that a signal need not wait long."""
        size = 256
        for baskets in self._ledger.unread(orders, self._watchers, self._tally):
            self._begin()
            yield from self._release(self._holdback.flush())
            done = 0
            while self._ledger.begun is not None:
                started, batch = monotonic(), baskets[done : done + size]
                done += len(batch)
                yield from self._watchers.feed_key_by_key(batch, _key_at(baskets, done))
                self._ledger.take(len(batch))
                self._unsaved = True
                size = max(1, int(len(batch) * min(2, _BATCH_SECONDS / _since(started))))
                self._after_batch(len(batch), len(baskets) - done, stop=self._stopping)

    def _begin(self) -> None:
        """The source has proved good, so the output may now be touched."""
        if not self._running:
            self._running = True
            if self._outlet is not None and self._outlet.begin():
                self._save()

    def _after_batch(self, arrived: int, lag: int | None, *, stop: bool) -> None:
        self._tally.update(arrived, lag)
        if stop:
            self._end(lag)
            raise KeyboardInterrupt
        if self._unsaved and monotonic() >= self._save_at:
            self._save()

    def _end(self, lag: int | None) -> None:
        if self._unsaved:
            self._save()
        self._tally.update(0, lag, last=True)

    def _save(self) -> None:
        if self._live.checkpoint is None:
            return
        started = monotonic()
        watch = {
            "lateness": self._lateness,
            "held": self._holdback.state(),
            "zone": asdict(self._zone),
            "tally": self._tally.state(),
            "sources": list(self._positions.items()),
            "files": self._ledger.state(),
            "outputs": self._outputs if self._outlet is None else self._outlet.records(),
        }
        state = {"by": self._reading.by, "streams": self._watchers.state(), "watch": watch}
        write_checkpoint(self._live.checkpoint, asking_state(self.query, self._schedule) | state)
        self._unsaved = False
        self._plan_save(_since(started))

    def _plan_save(self, cost: float) -> None:
        every = self._live.checkpoint_every
        pause = parse_duration(every) / SECOND if every else max(_SAVE_EVERY, _WORK_PER_SAVE * cost)
        self._save_at = monotonic() + pause


def _since(moment: float) -> float:
    return max(monotonic() - moment, 1e-6)


def _key_at(baskets: Baskets, index: int) -> tuple[str | None, ...]:
    """The key that still has baskets to come, if one does."""
    if index == len(baskets):
        return ()
    return (None if baskets.keys is None else baskets.keys[index],)
