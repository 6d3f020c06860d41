"""Which inputs a checkpoint has taken in, so that none is counted twice."""

from __future__ import annotations

import hashlib
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paystreak import progress
from paystreak.baskets import Baskets
from paystreak.errors import InputError
from paystreak.live.checkpoint import State
from paystreak.live.holdback import lone_times
from paystreak.live.repeats import digest_of, repeats_of_file, repeats_of_window
from paystreak.live.status import Tally
from paystreak.live.watchers import Watchers
from paystreak.orders.assembly import counted
from paystreak.orders.files import expand, is_file_like
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import read_with
from paystreak.windows.period import Period


class Input(NamedTuple):
    """A file's bytes or, for orders in memory, their digest and their baskets."""

    name: str
    data: bytes
    baskets: Baskets | None = None


class Ledger:
    """An input is known by its content, whatever it is called."""

    def __init__(self, reading: ReadOptions, period: Period, state: State | None) -> None:
        self._reading, self._period = reading, period
        # Another sheet or period of the same file is another input.
        self._salt = repr((period.bounds, reading.sheet)).encode()
        self._done: list[State] = state["done"] if state else []
        self.begun: State | None = state["begun"] if state else None
        """The inputs being taken in: how many `baskets` they have, and how many are `taken`."""

    def state(self) -> State:
        return {"done": self._done, "begun": self.begun}

    def unread(self, orders: Any, watchers: Watchers, tally: Tally) -> Iterator[Baskets]:
        """What is left of an interrupted input, and then what is new. Each goes key by key."""
        inputs = [given for given in self._inputs(orders) if not self._is_done(given)]
        if self.begun is not None:
            yield self._resumed(inputs, self.begun)
            inputs = [given for given in inputs if not self._is_done(given, quietly=True)]
        if not inputs:
            return
        baskets = self._read(inputs)
        progress.has_read(baskets)
        left_out = self._repeats(inputs, baskets, watchers)
        if baskets.times is not None and watchers.schedule.needs_times:
            kept = np.flatnonzero(~left_out)
            lone = kept[lone_times(baskets.times[kept], watchers.latest, watchers.schedule)]
            tally.set_aside(baskets[lone])
            left_out[lone] = True
        self.begun = {
            "inputs": list(map(self._record, inputs)),
            "baskets": len(baskets),
            "left_out": np.flatnonzero(left_out),
            "taken": 0,
        }
        yield _rest(baskets, self.begun)

    def take(self, count: int) -> None:
        """So many more baskets have gone into the windows."""
        begun = self.begun
        assert begun is not None
        begun["taken"] += count
        if begun["taken"] + len(begun["left_out"]) == begun["baskets"]:
            self._done, self.begun = self._done + begun["inputs"], None

    def refuse_if_begun(self) -> None:
        if self.begun is not None:
            names = ", ".join(record["name"] for record in self.begun["inputs"])
            raise InputError(
                f"the checkpoint stopped partway through {names}: give that input again,"
                " unchanged and with the same options, so that the rest of it is counted"
            )

    def _inputs(self, orders: Any) -> Iterator[Input]:
        sources = orders if isinstance(orders, list | tuple) else [orders]
        if not sources or not all(map(is_file_like, sources)):
            baskets = read_with(orders, self._reading)
            yield Input("the orders", digest_of(baskets), baskets)
            return
        for source in dict.fromkeys(chain.from_iterable(map(expand, sources))):
            yield _loaded(source)

    def _record(self, given: Input) -> State:
        digest = hashlib.sha256(self._salt + given.data).hexdigest()
        return {"name": given.name, "size": len(given.data), "sha256": digest}

    def _is_done(self, given: Input, *, quietly: bool = False) -> bool:
        is_done = self._known_size(given, self._done) == len(given.data)
        if is_done and not quietly:
            progress.note(f"Passing over {given.name}, which the checkpoint has counted.")
        return is_done

    def _known_size(self, given: Input, records: list[State]) -> int | None:
        """The length of the longest start of this input that is one of the records."""
        digests = {record["sha256"] for record in records}
        digest, done, known = hashlib.sha256(self._salt), 0, None
        for size in sorted({record["size"] for record in records}):
            if size <= len(given.data):
                digest.update(memoryview(given.data)[done:size])
                done, known = size, size if digest.hexdigest() in digests else known
        return known

    def _starts(self, inputs: list[Input], records: list[State]) -> list[Input]:
        """Those inputs that are among the records, as they were before anything was added."""
        sizes = ((given, self._known_size(given, records)) for given in inputs)
        return [given._replace(data=given.data[:size]) for given, size in sizes if size is not None]

    def _resumed(self, inputs: list[Input], begun: State) -> Baskets:
        found = [self._starts(inputs, [record]) for record in begun["inputs"]]
        baskets = self._read([matches[0] for matches in found]) if all(found) else None
        if baskets is None or len(baskets) != begun["baskets"]:
            self.refuse_if_begun()
        assert baskets is not None
        return _rest(baskets, begun)

    def _read(self, inputs: list[Input]) -> Baskets:
        baskets = inputs[0].baskets
        if baskets is None:
            baskets = read_with([named(given.name, given.data) for given in inputs], self._reading)
        return self._period.select(baskets)

    def _repeats(self, inputs: list[Input], baskets: Baskets, watchers: Watchers) -> np.ndarray:
        """A mask of the baskets in new inputs that were counted all the same."""
        repeats = np.zeros(len(baskets), bool)
        if grown := self._starts(inputs, self._done):
            with suppress(InputError):  # What was there before may have been a mere header.
                repeats = repeats_of_file(baskets, self._read(grown))
        for key, rows in baskets.rows_by_key().items():
            if key in watchers:
                stream = watchers[key].miner.stream
                window = stream.log.window(*stream.now())
                # Before a window by duration, baskets are told apart as too late.
                has_moved = window.first > 0 and not stream.cutter.is_timed
                own = replace(baskets[rows], keys=None)
                repeats[rows] |= repeats_of_window(own, window.baskets, has_moved=has_moved)
        if count := int(repeats.sum()):
            progress.note(f"Passing over {counted(count, 'basket')} that an earlier run counted.")
        return repeats


def named(name: str, data: bytes) -> io.BytesIO:
    """Bytes as an open file, under the name that messages are to use."""
    file = io.BytesIO(data)
    file.name = name
    return file


def _loaded(source: Any) -> Input:
    if isinstance(source, Path):
        try:
            return Input(str(source), source.read_bytes())
        except OSError as error:
            raise InputError(f"{source}: {error.strerror}") from None
    if isinstance(source, str):
        return Input("standard input", sys.stdin.buffer.read())
    data = source.read()
    name = str(getattr(source, "name", "the input"))
    return Input(name, data.encode() if isinstance(data, str) else data)


def _rest(baskets: Baskets, begun: State) -> Baskets:
    if baskets.keys is None and len(begun["left_out"]) == 0:
        return baskets[begun["taken"] :]
    rows = np.concatenate([np.zeros(0, np.int64), *baskets.rows_by_key().values()])
    return baskets[rows[~np.isin(rows, begun["left_out"])][begun["taken"] :]]
