"""Which finished inputs a checkpoint has taken in, and which of their baskets it has counted."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paystreak.inputs import tell_reading
from paystreak.keywords import Options
from paystreak.live.status import Status
from paystreak.model import progress
from paystreak.model.baskets import Baskets, starts_of, trimmed
from paystreak.model.errors import InputError, counted
from paystreak.model.money import PLACES
from paystreak.model.series import refuse_if_forked
from paystreak.model.strays import stray_distance, strays_among
from paystreak.orders.files import files_in, named_file, read_bytes
from paystreak.orders.reading import read_orders
from paystreak.stream.checkpoint import State
from paystreak.stream.watcher import Watchers


class Input(NamedTuple):
    """A file's bytes or, for orders in memory, their digest and their baskets."""

    name: str
    data: bytes
    baskets: Baskets | None = None


class InputLedger:
    """An input is known by its content, whatever it is called."""

    def __init__(
        self, options: Options, state: State | None, localised: Callable[[Baskets], Baskets]
    ) -> None:
        """`localised` puts baskets on the clock of the watch."""
        self._reading, self._period, self._localised = options.reading, options.period, localised
        sheets = self._reading.sheet
        # Another sheet or period of the same file is another input.
        self._salt = repr(
            (self._period.bounds, sheets[0] if len(sheets) == 1 else sheets or None)
        ).encode()
        self._done: list[State] = state["done"] if state else []
        self.begun: State | None = state["begun"] if state else None
        """The inputs being taken in: how many `baskets` they have, and how many are `taken`."""

    def state(self) -> State:
        return {"done": self._done, "begun": self.begun}

    def unread(self, orders: Any, watchers: Watchers, status: Status) -> Iterator[Baskets]:
        """What is left of an interrupted input, and then what is new. Each goes key by key."""
        inputs = [given for given in self._inputs(orders) if not self._is_done(given)]
        if self.begun is not None:
            yield self._resumed(inputs, self.begun)
            inputs = [given for given in inputs if not self._is_done(given, quietly=True)]
        if not inputs:
            return
        baskets = self._read(inputs)
        tell_reading(baskets)
        left_out = self._repeats(inputs, baskets, watchers)
        if baskets.times is not None and watchers.schedule.needs_times:
            kept = np.flatnonzero(~left_out)
            before: dict[str, Any] = {"seen": watchers.seen, "latest": watchers.latest}
            distance = stray_distance(watchers.schedule)
            strays = kept[strays_among(baskets.times[kept], distance, self._period, **before)]
            status.set_aside(baskets[strays])
            left_out[strays] = True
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
        if (files := files_in(orders)) is None:
            baskets = read_orders(orders, self._reading)
            yield Input("the orders", digest_of(baskets), baskets)
            return
        for source in files:
            yield Input(*read_bytes(source))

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
            baskets = read_orders(
                [named_file(given.name, given.data) for given in inputs], self._reading
            )
        return self._period.select(self._localised(baskets))

    def _repeats(self, inputs: list[Input], baskets: Baskets, watchers: Watchers) -> np.ndarray:
        """A mask of the baskets in new inputs that were counted all the same."""
        repeats = np.zeros(len(baskets), bool)
        if grown := self._starts(inputs, self._done):
            with suppress(InputError):  # What was there before may have been a mere header.
                repeats = repeats_of_file(baskets, self._read(grown))
        for key, rows in baskets.rows_by_key().items():
            if key in watchers:
                stream = watchers[key]
                window = stream.log.window(*stream.place())
                # Before a window by duration, baskets are told apart as too late.
                has_moved = window.first > 0 and not stream.cutter.is_timed
                own = replace(baskets[rows], keys=None)
                repeats[rows] |= repeats_of_window(own, window.baskets, has_moved=has_moved)
        if count := int(repeats.sum()):
            progress.note(f"Passing over {counted(count, 'basket')} that an earlier run counted.")
        return repeats


def _rest(baskets: Baskets, begun: State) -> Baskets:
    if baskets.keys is None and len(begun["left_out"]) == 0:
        return baskets[begun["taken"] :]
    rows = np.concatenate([np.zeros(0, np.int64), *baskets.rows_by_key().values()])
    return baskets[rows[~np.isin(rows, begun["left_out"])][begun["taken"] :]]


def repeats_of_file(baskets: Baskets, earlier: Baskets) -> np.ndarray:
    """A mask of the baskets that were in an earlier, shorter form of the same file."""
    import polars as pl

    def numbered(prints: np.ndarray) -> Any:  # Equal baskets cancel one for one.
        frame = pl.DataFrame({"print": prints})
        return frame.with_columns(nth=pl.int_range(pl.len()).over("print")).hash_rows()

    return np.isin(
        numbered(_fingerprints(baskets)).to_numpy(), numbered(_fingerprints(earlier)).to_numpy()
    )


def repeats_of_window(baskets: Baskets, window: Baskets, *, has_moved: bool) -> np.ndarray:
    """A mask of the baskets with the id, time and lines of one in the window.

    If the window `has_moved` and the input holds its first basket, those before it were counted.
    """
    if any(part is None for part in (baskets.ids, baskets.times, window.ids, window.times)):
        return np.zeros(len(baskets), bool)
    assert baskets.ids is not None
    prints, known = _fingerprints(baskets), _fingerprints(window)
    has_id = baskets.ids.is_not_null().to_numpy()
    repeats = np.isin(prints, known) & has_id
    if has_moved and len(window):
        repeats[: np.argmax((prints == known[0]) & has_id)] = True
    return repeats


def digest_of(baskets: Baskets) -> bytes:
    """The same for the same baskets, in any process and with any release of Polars."""
    digest = hashlib.sha256(repr([baskets.scale, list(baskets.names)]).encode())
    for array in (baskets.starts, baskets.items, baskets.values, baskets.times):
        digest.update(b"" if array is None else array.tobytes())
    for column in (baskets.ids, baskets.keys):
        digest.update(b"" if column is None else str(column.str.join("\0").item()).encode())
    return digest.digest()


def _fingerprints(baskets: Baskets) -> np.ndarray:
    """A hash per basket, whatever its codes, its scale and the order of its lines."""
    import polars as pl

    refuse_if_forked()
    baskets = trimmed(baskets)
    names = pl.Series(list(baskets.names), dtype=pl.String).hash().to_numpy()
    millionths = baskets.values * 10 ** (PLACES - baskets.scale)
    lines = pl.DataFrame({"item": names[baskets.items], "value": millionths}).hash_rows()
    sums = np.diff(starts_of(lines.to_numpy().view(np.int64))[baskets.starts])
    columns = {"lines": sums, "time": baskets.times, "id": baskets.ids, "key": baskets.keys}
    known = {name: column for name, column in columns.items() if column is not None}
    return pl.DataFrame(known).hash_rows().to_numpy()
