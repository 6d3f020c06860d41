"""`Miner`: baskets go in one by one or many at once, and the answer is exact at any moment."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import numpy as np

from paystreak.keywords import (
    ColumnKeywords,
    FilePath,
    MethodKeywords,
    MinerKeywords,
    Options,
    ReadKeywords,
    takes,
)
from paystreak.model import progress
from paystreak.model.account import valued_alike
from paystreak.model.baskets import MAX_BASKET, NO_BASKETS, Basket, Baskets, lines_of
from paystreak.model.checks import keywords_of, whole_number
from paystreak.model.clock import Clock
from paystreak.model.errors import (
    InputError,
    LimitError,
    OptionError,
    PaystreakError,
    counted,
    spelt,
)
from paystreak.model.ids import Ids, customer_of, id_of, ids_of
from paystreak.model.labels import with_ids
from paystreak.model.repeats import REMOVED, Order, amended
from paystreak.model.series import text_column
from paystreak.model.strays import holding_note, set_aside_note
from paystreak.model.times import Time, parse_time
from paystreak.orders.assembly import from_lines, with_orders
from paystreak.orders.hierarchy import read_taxonomy
from paystreak.orders.reading import read_orders
from paystreak.results import Changes, Itemsets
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
from paystreak.stream.earlier import reconcile
from paystreak.stream.stream import Snapshot, Stream
from paystreak.stream.watermark import Watermark

if TYPE_CHECKING:
    from paystreak.analysis.offers import Offers
    from paystreak.stream.suggesting import LogFollower

T = TypeVar("T")


class Miner:
    """A sliding window that you feed, and the exact answer to one question about it.

    Any threads may share a miner, and it can be pickled and copied. A call that fails or is
    interrupted, as by Ctrl-C, has either happened in full or not at all.

    >>> miner = Miner(window=2, min_utility=4)
    >>> miner.add({"bread": 2.50, "milk": 1.20})
    >>> miner.add({"bread": 2.50, "free mug": -0.80})
    >>> list(miner.itemsets())
    [Itemset(items=('bread',), utility=Decimal('5.0'), count=2)]
    """

    @takes(MinerKeywords)
    def __init__(self, **keywords: Unpack[MinerKeywords]) -> None:
        """Start with no baskets. With no threshold and no `top`, it asks the starter question."""
        options = Options.of(keywords, MinerKeywords)
        if options.method.cluster is not None:
            raise OptionError("a Miner runs in this process: `cluster` is for mine and watch")
        self.query, self.method, self.schedule = options.query, options.method, options.schedule
        self._repeats = options.reading.repeats or "auto"
        empty = replace(NO_BASKETS, taxonomy=read_taxonomy(options.reading.taxonomy))
        self._stream = self._stream_from(Snapshot(empty))
        self._clock = Clock()
        self._watermark = Watermark(self.schedule, patient=True)
        self._run = 0
        """Baskets that were believed without going through the watermark."""
        self._presumed: tuple[Any, ...] | None = None
        """The stream's mark from before the waiting baskets that it shows all the same."""
        self._lock: Any = RLock()
        self._saving = Lock()
        self._follower: LogFollower | None = None
        self._valued: State | None = None
        """What a line was worth in the tables so far."""
        self._undo: tuple[Any, ...] | None = None
        """The state before the call that is under way, or that was cut short."""
        self._delivered: Changes | None = None
        """Changes that the caller has been given, and that the next call will count as shown."""

    def __len__(self) -> int:
        """The number of baskets in the window."""
        return self._call(len)

    def __repr__(self) -> str:
        keywords = spelt({**keywords_of(self.query), "window": self.schedule.window}).strip("`")
        return f"<Miner({keywords}): {counted(len(self), 'basket')}>"

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that ask the same question of the same window."""
        return keywords_of(self.query, self.schedule) | self._repeats_keyword

    @property
    def _repeats_keyword(self) -> dict[str, Any]:
        return {} if self._repeats == "auto" else {"repeats": self._repeats}

    @property
    def too_late(self) -> int:
        """How many baskets were left out because the window had moved past their time."""
        return self._call(lambda stream: stream.too_late)

    def add(
        self, basket: Basket, time: Time | None = None, *, id: Any = None, customer: Any = None
    ) -> None:
        """Add one basket: {item: value}, (item, value) lines, or items worth 1 each.

        With the `id` and the time of an order in the window, it is a new version of that order.
        A window by duration needs its `time`. One that is far ahead of the others is taken back
        if the next baskets show it to be a stray.
        """
        details: dict[str, Any] = {}
        if id is not None:
            details["ids"] = id_of(id)
        if customer is not None:
            details["customers"] = customer_of(customer)
        try:
            lines = lines_of(basket)
            written = None if time is None else parse_time(time)
        except ValueError as error:
            raise InputError(f"{self._next_basket()}, {error}") from None
        if (
            written is None
            and self._stream.cutter.needs_times
            and not self._holds(details.get("ids"))
        ):
            raise InputError(f"{self._next_basket()} has no time, and the window needs one")
        if len(lines) > MAX_BASKET:
            size = f"{len(lines):,} items; the limit is {MAX_BASKET:,}"
            raise LimitError(f"{self._next_basket()} has {size}")
        self._call(self._add, lines, written, details)

    def remove(self, id: Any) -> bool:
        """Take out the order with this id, as when it is cancelled. Returns whether it could."""

        def remove(stream: Stream) -> bool:
            return self._amend(stream, id_of(id), Order({}, kind=REMOVED))

        return self._call(remove)

    @takes(ColumnKeywords)
    def extend(self, baskets: Any, **keywords: Unpack[ColumnKeywords]) -> None:
        """Add many baskets: anything that `read` takes, with its keywords."""
        reading = Options.of(self._repeats_keyword | keywords, ReadKeywords).reading
        read = read_orders(baskets, reading)
        for warning in read.warnings if read is not baskets else ():
            progress.warn(warning)
        if read.keys is not None:
            raise OptionError("a Miner holds one window: `by` is for mine and watch")

        def take(stream: Stream) -> None:
            valued = valued_alike(self._valued, read.account, "the new baskets")
            self._clock, local = self._clock.localised(read)
            stream = self._retract()
            if (query := with_ids(self.query, local)) != self.query:
                self.query = query
                stream = self._stream = self._stream_from(stream.snapshot())
            stream.repeats = reading.repeats or "auto"
            is_first = stream.latest is None and not len(self._watermark.held)
            if is_first and local.times is not None and 0 < len(local) < 3:
                self._watermark.catch_up(int(local.times.max()))  # As in a file, none is a stray.
            self._take(with_orders(local, reconcile(local, stream)))
            self._valued = valued

        self._call(take)

    def advance(self, time: Time) -> None:
        """Let time pass with no sale, so that old baskets leave a window by duration."""
        try:
            written = parse_time(time)
        except ValueError as error:
            raise InputError(str(error)) from None

        def pass_time(stream: Stream) -> None:
            self._clock, micros = self._clock.time_of(*written)
            stream = self._retract()
            stream.extend(self._watermark.advance(micros))
            stream.pass_time(micros)
            stream.catch_up()
            self._presume()

        self._call(pass_time)

    def itemsets(self) -> Itemsets:
        """The answer for the window as it is now."""
        return self._call(lambda stream: stream.tracker.itemsets(*stream.place()))

    def changes(self) -> Changes:
        """The sets that `entered` and `left` the answer since the last call that returned."""
        return self._call(lambda stream: stream.tracker.changes(*stream.place()))

    def suggest(self, items: Ids, *, top: int = 5, customer: Any = None) -> Offers:
        """What to offer with a basket of these items, by the window as it is now, best first.

        With the id of a `customer`, what they have bought within the window counts too.
        """
        from paystreak.analysis.offers import Offers
        from paystreak.stream.suggesting import LogFollower

        def suggest(stream: Stream) -> Offers:
            # It is put back only after a clean finish, so an interrupt cannot leave it half done.
            follower, self._follower = self._follower or LogFollower(), None
            found = follower.offers(
                stream, ids_of(items), whole_number("top", top), customer, self.query.exclude
            )
            self._follower = follower
            return Offers({None: found}, stream.log.vocabulary.labels)

        return self._call(suggest)

    def save(self, path: FilePath) -> None:
        """Write the window's baskets and the question to a file, whole or not at all."""
        with self._saving, locked(Path(path)):
            write_checkpoint(Path(path), self._call(self._state))

    @classmethod
    @takes(MethodKeywords)
    def load(
        cls, path: FilePath, *, key: str | None = None, **keywords: Unpack[MethodKeywords]
    ) -> Self:
        """The miner that was saved, or that of a watch's checkpoint: with `by`, of one `key`."""
        Options.of(keywords, MethodKeywords)
        with read_checkpoint(Path(path)) as state:
            streams = [stream for stream in state["streams"] if stream["key"] in (key, id_of(key))]
            if not streams:
                keys = ", ".join(repr(stream["key"]) for stream in state["streams"][:3]) or "none"
                raise OptionError(f"{path} has no window for key={key!r}. Its first keys: {keys}")
            # What a watch holds back may be any key's, and is for that watch to go on with.
            held = None if "watch" in state else state.get("held")
            miner = cls.__new__(cls)
            miner.__setstate__(state | {"streams": streams, "held": held, "method": keywords})
        return miner

    def __getstate__(self) -> State:
        return self._call(self._state) | {"method": keywords_of(self.method)}

    def __setstate__(self, state: State) -> None:
        Miner.__init__(
            self,
            **state["question"],
            **state["schedule"],
            **state["method"],
            repeats=state.get("repeats"),
        )
        self._stream = self._stream_from(snapshot_in(state["streams"][0]))
        self._clock, self._valued = clock_in(state), state.get("valued")
        restore_held(self._watermark, state)
        self._presume()

    def _state(self, stream: Stream) -> State:
        mark = self._presumed
        streams = {None: stream.snapshot() if mark is None else stream.snapshot_at(mark)}
        state = state_of(self.query, self.schedule, streams, self._clock, self._own_watermark())
        return state | self._repeats_keyword | {"valued": self._valued}

    def _stream_from(self, start: Snapshot) -> Stream:
        return Stream(self.query, self.method, self.schedule, start, self._repeats)

    def _holds(self, id: str | None) -> bool:
        return id is not None and self._call(Stream.holds, id)

    def _next_basket(self) -> str:
        return f"basket {self._call(lambda stream: stream.log.end) + 1}"

    def _call(self, job: Callable[..., T], *arguments: Any) -> T:
        """Do a job on the stream, with no other thread in it, and either in full or not at all.

        The lock is taken by hand: a Ctrl-C at the edge of a `with` could lose the result.
        """
        lock = self._lock
        result: Any = None
        if lock._is_owned():
            raise PaystreakError(
                "a Miner cannot be called in the middle of its own call, as from a signal handler"
            )
        try:
            lock.acquire()
            result = job(self._begin(), *arguments)
            self._undo, self._delivered = None, result if type(result) is Changes else None
            lock.release()
            return result
        except BaseException:
            if self._delivered is result:
                self._delivered = None
            if lock._is_owned():
                lock.release()
            raise

    def _begin(self) -> Stream:
        """Start a call, which ends by clearing `_undo`. If the last one did not, undo that first.

        An interrupt may have come at any point, so the engine is not repaired. It is built anew
        from the baskets as they were before that call.
        """
        if self._delivered is not None:
            self._stream.tracker.accept()
            self._delivered = None
        if self._undo is not None:
            broken, mark, self._clock, self._watermark, self._run, presumed = self._undo
            stream = self._stream_from(broken.snapshot_at(presumed or mark))
            self._stream, self._presumed = stream, None
            self._presume()
        stream = self._stream
        self._undo = stream, stream.mark(), self._clock, self._watermark, self._run, self._presumed
        return self._stream

    def _add(
        self,
        stream: Stream,
        lines: dict[str, int],
        written: tuple[int, int] | None,
        details: dict[str, Any],
    ) -> None:
        time, watermark = None, self._watermark
        if written is not None:
            self._clock, time = self._clock.time_of(*written)
        if not stream.cutter.is_timed:
            stream.add(lines, time, details)
            return
        id, latest = details.get("ids"), stream.latest
        if (
            id is not None
            and self._repeats != "new"
            and self._amend(stream, id, Order(lines, time, details.get("customers")))
        ):
            return
        assert time is not None
        if (
            latest is not None
            and abs(time - latest) <= watermark.distances.trust
            and not len(watermark.held)
        ):
            stream.add(lines, time, details)
            self._run += 1
            return
        texts: dict[str, Any] = {name: text_column([cell]) for name, cell in details.items()}
        self._retract()
        self._take(replace(from_lines([lines], "a basket"), times=np.array([time]), **texts))

    def _amend(self, stream: Stream, id: str | None, new: Order) -> bool:
        """Apply a repeat to an order that is in the window or waits. Returns whether one does."""
        held = self._watermark.held
        index = None if not len(held) or held.ids is None or id is None else held.ids.index_of(id)
        if id is None or (index is None and not stream.holds(id)):
            return False
        was_there = index is not None or stream.order(id).kind != REMOVED
        if index is None and self._presumed is None:
            stream.amend(id, new)
            stream.log.prepare(0, 0, stream.log.scale)
        elif index is None:
            self._retract().amend(id, new)
            self._presume()
        else:
            self._retract()
            final = amended(id, held.order(index), new, self._repeats)
            self._watermark.held = with_orders(held, {index: final})
            self._presume()
        return was_there or new.kind != REMOVED

    def _take(self, baskets: Baskets) -> None:
        """Add baskets by way of the watermark, which looks out for strays."""
        stream, watermark = self._stream, self._watermark
        if baskets.times is not None and len(baskets) and self.schedule.is_timed:
            watermark.catch_up(stream.latest)
            baskets, _, _, strays, ahead = watermark.push(baskets, np.zeros(len(baskets), np.int64))
            self._warn_of(
                strays, ahead, is_waiting=watermark.clock is None or watermark.doubt.lead == 1
            )
        stream.extend(baskets)
        stream.repeats = self._repeats
        self._presume()

    def _warn_of(self, strays: Baskets, ahead: Baskets, *, is_waiting: bool) -> None:
        for index in range(len(strays)):
            progress.warn(set_aside_note(strays, index))
        held = self._watermark.held
        if len(ahead):
            progress.warn(holding_note(ahead, len(ahead) - 1))
        elif is_waiting and len(held) - 1 not in self._watermark.presumable():
            progress.warn(holding_note(held, len(held) - 1))

    def _own_watermark(self) -> Watermark:
        """A copy to change, so that the old one is left for undoing."""
        watermark = copy(self._watermark)
        watermark.doubt = watermark.doubt._replace(run=watermark.doubt.run + self._run)
        return watermark

    def _presume(self) -> None:
        """Show the waiting baskets that are likely real, as an answer may be wanted at any time."""
        if len(likely := self._watermark.presumable()):
            self._presumed = self._stream.mark()
            self._stream.extend(self._watermark.held[likely])

    def _retract(self) -> Stream:
        """Undo `_presume`, and make the watermark ours to change. Returns the stream."""
        if self._presumed is not None:
            stream = self._stream_from(self._stream.snapshot_at(self._presumed))
            self._stream, self._presumed = stream, None
        self._watermark, self._run = self._own_watermark(), 0
        return self._stream
