"""`Miner`: baskets go in one by one or many at once, and the answer is exact at any moment."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from threading import Lock, RLock
from typing import Any, Self, TypeVar, Unpack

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
from paystreak.model.baskets import MAX_BASKET, Basket, Baskets, lines_of
from paystreak.model.checks import keywords_of
from paystreak.model.clock import Clock
from paystreak.model.errors import (
    InputError,
    LimitError,
    OptionError,
    PaystreakError,
    counted,
    spelt,
)
from paystreak.model.ids import customer_of, id_of
from paystreak.model.series import text_column
from paystreak.model.strays import set_aside_note
from paystreak.model.times import Time, parse_time
from paystreak.orders.assembly import from_lines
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
from paystreak.stream.stream import Stream
from paystreak.stream.watermark import Watermark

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
        self._stream = Stream(self.query, self.method, self.schedule)
        self._clock = Clock()
        self._watermark = Watermark(self.schedule, only_strays=True)
        self._lock: Any = RLock()
        self._saving = Lock()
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
        return keywords_of(self.query, self.schedule)

    @property
    def too_late(self) -> int:
        """How many baskets were left out because the window had moved past their time."""
        return self._call(lambda stream: stream.too_late)

    def add(
        self, basket: Basket, time: Time | None = None, *, id: Any = None, customer: Any = None
    ) -> None:
        """Add one basket: a mapping from item to value, or (item, value) lines.

        A window by duration needs its `time`. One that is months ahead of all others waits, until
        the next basket or `advance` shows whether time has really jumped or it is a stray.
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
        if written is None and self._stream.cutter.needs_times:
            raise InputError(f"{self._next_basket()} has no time, and the window needs one")
        if len(lines) > MAX_BASKET:
            size = f"{len(lines):,} items; the limit is {MAX_BASKET:,}"
            raise LimitError(f"{self._next_basket()} has {size}")
        if written is None:
            self._call(Stream.add, lines, None, details)
        else:
            self._call(self._add_timed, lines, written, details)

    @takes(ColumnKeywords)
    def extend(self, baskets: Any, **keywords: Unpack[ColumnKeywords]) -> None:
        """Add many baskets: anything that `read` takes, with its keywords."""
        read = read_orders(baskets, Options.of(keywords, ReadKeywords).reading)
        for warning in read.warnings if read is not baskets else ():
            progress.warn(warning)
        if read.keys is not None:
            raise OptionError("a Miner holds one window: `by` is for mine and watch")

        def take(stream: Stream) -> None:
            self._clock, local = self._clock.localised(read)
            self._take(stream, local)

        self._call(take)

    def advance(self, time: Time) -> None:
        """Let time pass with no sale, so that old baskets leave a window by duration."""
        try:
            written = parse_time(time)
        except ValueError as error:
            raise InputError(str(error)) from None

        def pass_time(stream: Stream) -> None:
            self._clock, micros = self._clock.time_of(*written)
            self._watermark = copy(self._watermark)
            stream.extend(self._watermark.advance(micros))
            stream.pass_time(micros)
            stream.catch_up()

        self._call(pass_time)

    def itemsets(self) -> Itemsets:
        """The answer for the window as it is now."""
        return self._call(lambda stream: stream.tracker.itemsets(*stream.place()))

    def changes(self) -> Changes:
        """The sets that `entered` and `left` the answer since the last call that returned."""
        return self._call(lambda stream: stream.tracker.changes(*stream.place()))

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
        Miner.__init__(self, **state["question"], **state["schedule"], **state["method"])
        snapshot = snapshot_in(state["streams"][0])
        self._stream = Stream(self.query, self.method, self.schedule, snapshot)
        self._clock = clock_in(state)
        restore_held(self._watermark, state)

    def _state(self, stream: Stream) -> State:
        streams = {None: stream.snapshot()}
        return state_of(self.query, self.schedule, streams, self._clock, self._watermark)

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
            broken, mark, self._clock, self._watermark = self._undo
            self._stream = Stream(self.query, self.method, self.schedule, broken.snapshot_at(mark))
        self._undo = self._stream, self._stream.mark(), self._clock, self._watermark
        return self._stream

    def _add_timed(
        self,
        stream: Stream,
        lines: dict[str, int],
        written: tuple[int, int],
        details: dict[str, Any],
    ) -> None:
        self._clock, time = self._clock.time_of(*written)
        jump = 0 if stream.latest is None else time - stream.latest
        if jump <= self._watermark.reach and len(self._watermark.held) == 0:
            stream.add(lines, time, details)
            return
        texts: dict[str, Any] = {name: text_column([cell]) for name, cell in details.items()}
        self._take(
            stream, replace(from_lines([lines], "a basket"), times=np.array([time]), **texts)
        )

    def _take(self, stream: Stream, baskets: Baskets) -> None:
        """Add baskets by way of the watermark, which looks out for strays."""
        if baskets.times is not None and len(baskets) and self.schedule.is_timed:
            watermark = self._watermark = copy(self._watermark)  # The old one is for undoing.
            # An answer may be asked for at once, so the first one or two times are believed.
            is_alone = stream.latest is None and len(baskets) < 3
            watermark.catch_up(int(baskets.times.max()) if is_alone else stream.latest)
            last = baskets.time(len(baskets) - 1)
            baskets, _, _, strays = watermark.push(baskets, np.zeros(len(baskets), np.int64))
            for index in range(len(strays)):
                progress.warn(set_aside_note(strays, index))
            if watermark.previous > (watermark.clock or 0):
                progress.warn(
                    f"A basket waits: its time, {last}, is far ahead of all others. It counts if"
                    " the next basket is as far ahead, or once advance() reaches it."
                )
        stream.extend(baskets)
