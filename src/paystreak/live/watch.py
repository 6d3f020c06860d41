"""The one driver of a watch: over finished input, on a cluster, or batch by batch from a source.

Reports depend only on the baskets and their order of arrival. So a run that goes on from a
checkpoint makes again, byte for byte, whatever was made after that checkpoint.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
from paystreak.live.intake import Intake
from paystreak.live.ledger import InputLedger
from paystreak.live.outlet import GrowingOutput
from paystreak.live.pipe import open_standard_input
from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.checks import keywords_of
from paystreak.model.errors import OptionError, PaystreakError, option, spelt
from paystreak.model.labels import with_ids
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Period, Schedule
from paystreak.model.times import SECOND, parse_duration
from paystreak.results import ReportBatch
from paystreak.stream.checkpoint import State, locked, read_checkpoint, write_checkpoint
from paystreak.stream.watcher import Watcher, with_step

_SAVE_EVERY = 5
"""By default, the least time between saves, in seconds."""
_WORK_PER_SAVE = 25
"""By default, at least so many times as long passes between saves as the last one took."""
_BATCH_SECONDS = 0.25
"""How long a batch of finished input should take."""


class Watch:
    """A run of `watch`. If it `goes_on`, use it in a `with`, which holds its checkpoint."""

    def __init__(self, orders: Any, options: Options) -> None:
        self._orders, self._address, self._live = orders, live_source(orders), options.live
        self.options = replace(options, schedule=with_step(options.schedule, options.query))
        """The options given. On entry, a checkpoint supplies those that were left out."""
        self.goes_on = _goes_on(self._address, options)
        """Whether it is live or resumable, rather than one pass over finished input."""
        self.is_resumed = False
        self._lateness = parse_duration(self._live.lateness or "0s")
        self._opened = ExitStack()
        self._output: GrowingOutput | None = None
        self.before_save: Callable[[], None] = lambda: None
        """Returns once the reports so far are safe, if they do not go to a file."""
        self._unsaved = self._running = self._stopping = False
        self._save_at = inf
        self._largest: int | None = None
        """The most items seen in one basket, which may explain an empty answer."""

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
        query, streams = with_ids(options.query, baskets), self._noting(baskets).by_key()

        def reports(key: Any, method: Method) -> Iterator[ReportBatch]:
            return Watcher(query, method, options.schedule, key).run(streams[key])

        sizes = {key: len(own.items) for key, own in streams.items()}
        return for_each_key(reports, sizes, options.method)

    def open_output(self, path: Path, style: str) -> tuple[BinaryIO, bool]:
        """The file for the reports, and whether it already holds some."""
        if self._live.checkpoint and path.resolve() == self._live.checkpoint.resolve():
            raise OptionError("`output` and `checkpoint` must be different files")
        if not path.exists():
            self._opened.callback(lambda: None if self._running else path.unlink(missing_ok=True))
        stream = self._opened.enter_context(path.open("a+b"))
        self._output = GrowingOutput(path, stream, style, self._outputs, self._live.checkpoint)
        return stream, self._output.kept > 0

    def interrupt(self) -> None:
        """For a signal's handler: stop when the batch at hand is saved. A second call stops now."""
        if self._stopping or not self._running:
            raise KeyboardInterrupt
        self._stopping = True

    def _start(self, state: State) -> None:
        """Set up from a checkpoint's state, which is empty for a first run."""
        own = state.get("watch", {})  # A Miner saves no `watch`.
        if own and self._live.lateness is None:
            self._lateness = own["lateness"]
        self._intake = Intake(self.options, state, self._lateness)
        self._watchers, self._status = self._intake.watchers, self._intake.status
        self._ledger = InputLedger(self.options, own.get("files"), self._localised)
        self._positions: dict[str, State] = dict(own.get("sources", ()))
        self._outputs: list[State] = own.get("outputs", [])

    @cached_property
    def _source(self) -> Any:
        """A `Source`, or else finished input."""
        reading = self.options.reading
        need_time = self._intake.goes_by_time or self.options.period != Period()
        if self._address is None:
            return self._orders
        if self._address == "-":
            return open_standard_input(reading, need_time=need_time)
        if reading.encoding or reading.input_format not in (None, "jsonl"):
            raise OptionError("Kafka messages are JSON in UTF-8: no `input_format` or `encoding`")
        from paystreak.live.kafka import Topic

        parser = MessageParser(reading, need_time=need_time)
        return Topic(self._address, parser, self._live, self._intake.watermark.distances.reach)

    def _localised(self, baskets: Baskets) -> Baskets:
        return self._intake.localised(self._noting(baskets))

    def _noting(self, baskets: Baskets) -> Baskets:
        """The same baskets, once the size of the largest is noted."""
        self._largest = int(np.diff(baskets.starts).max(initial=self._largest or 0))
        return baskets

    def explain_empty(self) -> None:
        """Say why no report had any set."""
        warn_of_empty_answer(self.options.query, 0 if self._largest == 0 else None, self._largest)

    def _follow(self, source: Source) -> Iterator[ReportBatch]:
        """A live source, batch by batch until it ends or a signal stops the run."""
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
                yield from self._take(source.name, arrivals)
                self._after_batch(len(arrivals.baskets), source.lag(), stop=is_last)
        self._after_batch(0, 0, stop=self._stopping)
        self._begin()
        self._unsaved = True
        try:
            yield from self._intake.finish(keeping=self._live.checkpoint is not None)
        except PaystreakError:
            self._end(0)
            raise
        self._end(0)
        self._status.refuse_if_none_counted()

    def _take(self, name: str, arrivals: Arrivals) -> Iterator[ReportBatch]:
        """If a message stops the run, the state is saved as it was just before that message."""
        self._noting(arrivals.baskets)
        try:
            yield from self._intake.take(arrivals)
        except PaystreakError as error:
            self._positions[name], place = arrivals.before(self._intake.taken)
            self._unsaved = True
            self._end(None)
            error.args = (f"{place}: {error}",)
            raise
        self._unsaved |= arrivals.position != self._positions.get(name)
        self._positions[name] = arrivals.position

    def _go_through(self, orders: Any) -> Iterator[ReportBatch]:
        """Finished input, in batches short enough that a signal need not wait long."""
        size = 256
        for baskets in self._ledger.unread(orders, self._watchers, self._status):
            self._ask_by_ids(baskets)
            self._begin()
            yield from self._intake.flush()
            done = 0
            while self._ledger.begun is not None:
                started, batch = monotonic(), baskets[done : done + size]
                done += len(batch)
                yield from self._watchers.feed_key_by_key(batch, _key_at(baskets, done))
                self._ledger.take(len(batch))
                self._unsaved = True
                size = max(1, int(len(batch) * min(2, _BATCH_SECONDS / _since(started))))
                self._after_batch(len(batch), len(baskets) - done, stop=self._stopping)
        self._status.refuse_if_none_counted()
        self._begin()
        for reports in self._watchers.finish_amended():  # A key may have had only a cancellation.
            self._unsaved = True
            yield reports
        self._end(0)

    def _ask_by_ids(self, baskets: Baskets) -> None:
        """Put ids for any labels in the question, as these baskets or the windows know them."""
        query = self.options.query
        if query.include or query.exclude:
            for known in (baskets, *(each.log.baskets(each.log.end) for each in self._watchers)):
                query = with_ids(query, known)
        if query != self.options.query:
            self.options = replace(self.options, query=query)
            self._intake.ask(query)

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
        self.before_save()
        state = self._intake.state()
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
    """`Watch.goes_on`. Live options that the source or a cluster cannot honour are refused."""
    given, is_topic = list(keywords_of(options.live)), address not in (None, "-")
    for name in ("kafka_config", "stop_at_end"):
        if name in given and not is_topic:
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
