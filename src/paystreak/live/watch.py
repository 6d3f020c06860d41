"""The one driver of a watch: over finished input, on a cluster, or batch by batch from a source.

Reports depend only on the baskets and their order of arrival. So a run that goes on from a
checkpoint makes again, byte for byte, whatever was made after that checkpoint.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, BinaryIO, Self

import numpy as np

from paystreak.compiled.threads import for_each_key
from paystreak.inputs import announce, finished_input, live_source, warn_of_empty_answer
from paystreak.keywords import Options
from paystreak.live.arrivals import Arrivals, MessageParser, Source
from paystreak.live.ledger import InputLedger
from paystreak.live.outlet import GrowingOutput
from paystreak.live.pipe import open_standard_input
from paystreak.live.status import Status
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.checks import keywords_of
from paystreak.model.clock import Clock
from paystreak.model.errors import OptionError, PaystreakError, option, spelt
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Period, Schedule
from paystreak.model.series import text_column
from paystreak.model.times import SECOND, parse_duration
from paystreak.results import ReportBatch
from paystreak.stream.checkpoint import (
    State,
    clock_in,
    locked,
    read_checkpoint,
    restore_held,
    snapshot_in,
    state_of,
    write_checkpoint,
)
from paystreak.stream.watcher import Watcher, Watchers, with_step
from paystreak.stream.watermark import Released, Watermark

_SAVE_EVERY = 5
_WORK_PER_SAVE = 25
"""By default, at least so many times as long passes between saves as the last one took."""
_BATCH_SECONDS = 0.25


class Watch:
    """A run of `watch`. If it `goes_on`, use it in a `with`, which holds its checkpoint."""

    def __init__(self, orders: Any, options: Options) -> None:
        self._orders, self._address, self._live = orders, live_source(orders), options.live
        self.options = replace(options, schedule=with_step(options.schedule, options.query))
        """Those that were given, and then those that the checkpoint supplies."""
        self.goes_on = _goes_on(self._address, options)
        """Whether it is live or resumable, rather than one pass over finished input."""
        self.is_resumed = False
        self._lateness = parse_duration(self._live.lateness or "0s")
        self._opened = ExitStack()
        self._output: GrowingOutput | None = None
        self._unsaved = self._running = self._stopping = self._met_anonymous = False
        self._save_at = inf
        self._largest: int | None = None

    def __enter__(self) -> Self:
        path = self._live.checkpoint
        with ExitStack() as opened:
            if path is not None:
                opened.enter_context(locked(path))
                self._plan_save(0)
            if path is not None and path.exists():
                with read_checkpoint(path) as state:
                    self.options, self.is_resumed = _resumed(self.options, path, state), True
                    self._start(state)
            else:
                announce(self.options)
                self._start({})
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *details: Any) -> None:
        self._opened.__exit__(*details)

    @property
    def is_live(self) -> bool:
        """Whether baskets are taken as they arrive. Standard input's first line tells."""
        return self.goes_on and isinstance(self._source, Source)

    def reports(self, *, whole: bool = True) -> Iterator[ReportBatch]:
        """A checkpoint counts a report as delivered once the next has been asked for.

        Unless `whole`, only changes will be read, so a cluster need send back no more.
        """
        options = self.options
        if self.goes_on:
            return self._follow(self._source) if self.is_live else self._go_through(self._source)
        if options.method.cluster is not None:
            from paystreak.cluster.jobs import watch_on_cluster

            return watch_on_cluster(self._orders, options, whole=whole)
        baskets = finished_input(self._orders, options, by_time=options.schedule.needs_times)
        streams = self._noting(baskets).by_key()

        def reports(key: Any, method: Method) -> Iterator[ReportBatch]:
            return Watcher(options.query, method, options.schedule, key).run(streams[key])

        sizes = {key: len(own.items) for key, own in streams.items()}
        return for_each_key(reports, sizes, options.method)

    def open_output(self, path: Path, style: str) -> tuple[BinaryIO, bool]:
        """The file for the reports, and whether it already holds some."""
        if self._live.checkpoint and path.resolve() == self._live.checkpoint.resolve():
            raise OptionError("`output` and `checkpoint` must be different files")
        if not path.exists():
            self._opened.callback(lambda: None if self._running else path.unlink(missing_ok=True))
        stream = self._opened.enter_context(path.open("a+b"))
        self._output = GrowingOutput(path, stream, style, self._outputs)
        return stream, self._output.kept > 0

    def interrupt(self) -> None:
        """For a signal's handler: stop when the batch at hand is saved. A second call stops now."""
        if self._stopping or not self._running:
            raise KeyboardInterrupt
        self._stopping = True

    def _start(self, state: State) -> None:
        """Set up from a checkpoint's state, which is empty for a first run."""
        options, own = self.options, state.get("watch", {})  # A Miner saves no `watch`.
        if own and self._live.lateness is None:
            self._lateness = own["lateness"]
        starts = {stream["key"]: snapshot_in(stream) for stream in state.get("streams", ())}
        self._watchers = Watchers(options.query, options.method, options.schedule, starts)
        self._clock = clock_in(state) if state else Clock()
        self._watermark = Watermark(options.schedule, self._lateness)
        restore_held(self._watermark, state)
        self._watermark.catch_up(self._watchers.latest)
        self._status = Status(self._watchers, self._watermark, self._live.status, own.get("status"))
        self._ledger = InputLedger(options, own.get("files"), self._localised)
        self._positions: dict[str, State] = dict(own.get("sources", ()))
        self._outputs: list[State] = own.get("outputs", [])

    @cached_property
    def _source(self) -> Any:
        """A `Source`, or else finished input."""
        reading = self.options.reading
        need_time = self._goes_by_time or self.options.period != Period()
        if self._address is None:
            return self._orders
        if self._address == "-":
            return open_standard_input(reading, need_time=need_time)
        if reading.encoding or reading.input_format not in (None, "jsonl"):
            raise OptionError("Kafka messages are JSON in UTF-8: no `input_format` or `encoding`")
        from paystreak.live.kafka import Topic

        parser = MessageParser(reading, need_time=need_time)
        return Topic(self._address, parser, self._live, self._watermark.reach)

    @property
    def _goes_by_time(self) -> bool:
        return self._lateness > 0 or self.options.schedule.needs_times

    def _localised(self, baskets: Baskets) -> Baskets:
        self._clock, local = self._clock.localised(self._noting(baskets))
        return local

    def _noting(self, baskets: Baskets) -> Baskets:
        self._largest = int(np.diff(baskets.starts).max(initial=self._largest or 0))
        return baskets

    def explain_empty(self) -> None:
        """Say why no report had any set."""
        warn_of_empty_answer(self.options.query, 0 if self._largest == 0 else None, self._largest)

    def _follow(self, source: Source) -> Iterator[ReportBatch]:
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
        yield from self._flush()
        yield from self._watchers.finish()
        self._unsaved = True
        self._end(0)

    def _take(self, arrivals: Arrivals) -> Iterator[ReportBatch]:
        self._status.skip(arrivals.skipped)
        baskets, partitions = self._localised(arrivals.baskets), arrivals.partitions
        if self.options.query.min_customers and baskets.customers is None and len(baskets):
            baskets = self._anonymous(baskets)
        if baskets.times is not None and self.options.period != Period():
            kept = np.flatnonzero(self.options.period.holds(baskets.times))
            baskets, partitions = baskets[kept], partitions[kept]
        if self._goes_by_time:
            yield from self._release(self._watermark.push(baskets, partitions))
        elif len(baskets):
            yield from self._flush()
            yield from self._watchers.feed(baskets)

    def _anonymous(self, baskets: Baskets) -> Baskets:
        """A customer is optional, so a batch in which no message names one is no fault."""
        if not self._met_anonymous:
            self._met_anonymous = True
            field = self.options.reading.customer or "customer"
            progress.warn(f"Baskets with no {field!r} field add nothing to `min_customers`.")
        return replace(baskets, customers=text_column([None] * len(baskets)))

    def _flush(self) -> Iterator[ReportBatch]:
        return self._release(self._watermark.flush(self._watchers.seen, self.options.period))

    def _release(self, released: Released) -> Iterator[ReportBatch]:
        self._status.set_aside(released.strays)
        yield from self._watchers.take(released)

    def _go_through(self, orders: Any) -> Iterator[ReportBatch]:
        """Finished input, in batches short enough that a signal need not wait long."""
        size = 256
        for baskets in self._ledger.unread(orders, self._watchers, self._status):
            self._begin()
            yield from self._flush()
            done = 0
            while self._ledger.begun is not None:
                started, batch = monotonic(), baskets[done : done + size]
                done += len(batch)
                yield from self._watchers.feed_key_by_key(batch, _key_at(baskets, done))
                self._ledger.take(len(batch))
                self._unsaved = True
                size = max(1, int(len(batch) * min(2, _BATCH_SECONDS / _since(started))))
                self._after_batch(len(batch), len(baskets) - done, stop=self._stopping)
        self._begin()
        self._end(0)

    def _begin(self) -> None:
        """The source has proved good, so the output may now be touched."""
        if not self._running:
            self._running = True
            if self._output is not None and self._output.begin():
                self._save()

    def _after_batch(self, arrived: int, lag: int | None, *, stop: bool) -> None:
        self._status.update(arrived, lag)
        if stop:
            self._end(lag)
            raise KeyboardInterrupt
        if self._unsaved and monotonic() >= self._save_at:
            self._save()

    def _end(self, lag: int | None) -> None:
        if self._unsaved:
            self._save()
        self._status.update(0, lag, last=True)

    def _save(self) -> None:
        if self._live.checkpoint is None:
            return
        started, options = monotonic(), self.options
        streams = {watcher.key: watcher.snapshot() for watcher in self._watchers}
        state = state_of(options.query, options.schedule, streams, self._clock, self._watermark)
        own = {
            "lateness": self._lateness,
            "status": self._status.state(),
            "sources": list(self._positions.items()),
            "files": self._ledger.state(),
            "outputs": self._outputs if self._output is None else self._output.records(),
        }
        write_checkpoint(self._live.checkpoint, state | {"by": options.reading.by, "watch": own})
        self._unsaved = False
        self._plan_save(_since(started))

    def _plan_save(self, cost: float) -> None:
        every = self._live.checkpoint_every
        pause = parse_duration(every) / SECOND if every else max(_SAVE_EVERY, _WORK_PER_SAVE * cost)
        self._save_at = monotonic() + pause


def _goes_on(address: str | None, options: Options) -> bool:
    given, is_topic = list(keywords_of(options.live)), address not in (None, "-")
    for name in () if is_topic else {"kafka_config", "stop_at_end"}.intersection(given):
        raise OptionError(f"{option(name)} is for a source such as kafka://HOST:PORT/TOPIC")
    if options.method.cluster is not None and (given or is_topic):
        rival = option(given[0]) if given else "a Kafka source"
        raise OptionError(f"`cluster` spreads finished input, so it cannot go with {rival}")
    return options.method.cluster is None and bool(address or given)


def _resumed(options: Options, path: Path, state: State) -> Options:
    """The options, with what they leave out taken from a checkpoint.

    Any question can be put to its baskets. Another window would need baskets that it does not hold.
    """
    if (by := state.get("by")) != options.reading.by:
        made = option("by", by) if by else "no `by`"
        raise OptionError(f"{path} was made with {made}: keep that, or start a new checkpoint")
    query, saved = Query(**state["question"]), Schedule(**state["schedule"])
    if not options.has_any(Query):
        progress.note(f"Question: {query}")
    elif query != options.query:
        progress.note(f"The question changes from {query} to {options.query}.")
        query = options.query
    if not options.has_any(Schedule):
        return replace(options, query=query, schedule=with_step(saved, query))
    given = options.schedule
    # A Miner may have been saved with no step, and then holds enough for any.
    if saved.step not in (None, given.step) or replace(saved, every=given.every) != given:
        old, new = (spelt({"window": each.window} | keywords_of(each)) for each in (saved, given))
        raise OptionError(
            f"{path} was made with {old}, not {new}: keep that window, or start a new checkpoint"
        )
    return replace(options, query=query)


def _since(moment: float) -> float:
    return max(monotonic() - moment, 1e-6)


def _key_at(baskets: Baskets, index: int) -> tuple[str | None, ...]:
    """The key that still has baskets to come, if one does."""
    if index == len(baskets):
        return ()
    return (None if baskets.keys is None else baskets.keys[index],)
