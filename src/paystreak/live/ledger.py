"""Which finished inputs a checkpoint has taken in, and which of their baskets it has counted."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from paystreak.inputs import tell_reading
from paystreak.keywords import Options
from paystreak.live.status import Status
from paystreak.model import progress
from paystreak.model.account import valued_alike
from paystreak.model.baskets import NO_NUMBERS, Baskets, starts_of, trimmed
from paystreak.model.errors import InputError, counted
from paystreak.model.money import PLACES
from paystreak.model.repeats import CREDIT, REMOVED, VERSION, Order
from paystreak.model.series import refuse_if_forked
from paystreak.model.strays import Distances, strays_among
from paystreak.orders.assembly import with_orders
from paystreak.orders.files import read_bytes
from paystreak.orders.reading import read_orders
from paystreak.orders.sources import files_in, named_file
from paystreak.stream.checkpoint import State
from paystreak.stream.earlier import reconcile
from paystreak.stream.watcher import Watcher
from paystreak.stream.watchers import Watchers

_LEAST_IDS = 20_000
"""The ledger knows the orders of the last input, or the last so many if that is more."""


class Input(NamedTuple):
    """A file's bytes or, for orders in memory, their digest and their baskets."""

    name: str
    data: bytes
    baskets: Baskets | None = None


class InputLedger:
    """The record that keeps a basket of a finished input from counting in two runs.

    An input is known by its content, whatever it is called.
    """

    def __init__(
        self, options: Options, state: State | None, localised: Callable[[Baskets], Baskets]
    ) -> None:
        """`localised` puts baskets on the clock of the watch."""
        self._reading, self._period, self._localised = options.reading, options.period, localised
        sheets = self._reading.sheet
        sheet = sheets[0] if len(sheets) == 1 else sheets or None
        # Another sheet or period of the same file is another input.
        self._salt = repr((self._period.bounds, sheet)).encode()
        self._done: list[State] = state["done"] if state else []
        """The name, size and digest of each input that has been counted to its end."""
        self._ids: np.ndarray = state["ids"] if state else NO_NUMBERS
        """Hashes of the orders in the latest inputs, oldest first."""
        self._valued: State | None = state["valued"] if state else None
        """What a line was worth in the first table that was read."""
        self.begun: State | None = state["begun"] if state else None
        """The inputs being taken in: how many `baskets` they have, and how many are `taken`."""

    def state(self) -> State:
        return {"done": self._done, "begun": self.begun, "ids": self._ids, "valued": self._valued}

    def unread(self, orders: Any, watchers: Watchers, status: Status) -> Iterator[Baskets]:
        """What is left of an interrupted input, and then what is new. Each goes key by key."""
        inputs = [given for given in self._inputs(orders) if not self._is_done(given)]
        if self.begun is not None:
            yield self._resumed(inputs, self.begun, watchers)
            inputs = [given for given in inputs if not self._is_done(given, quietly=True)]
        if not inputs:
            return
        baskets = self._read(inputs)
        tell_reading(baskets)
        self._valued = valued_alike(self._valued, baskets.account, inputs[0].name)
        baskets, left_out = self._as_new(inputs, baskets, watchers)
        counted_now = np.ones(len(baskets), bool)
        if baskets.times is not None and watchers.schedule.needs_times:
            kept = np.flatnonzero(~left_out)
            before: dict[str, Any] = {"seen": watchers.seen, "latest": watchers.latest}
            distances = Distances.of(watchers.schedule)
            strays = kept[strays_among(baskets[kept], distances, self._period, **before)]
            status.set_aside(baskets[strays])
            left_out[strays] = True
            counted_now[strays] = False
        self.begun = {
            "inputs": list(map(self._record, inputs)),
            "baskets": len(baskets),
            "left_out": np.flatnonzero(left_out),
            "taken": 0,
            "ids": _hashes_of_input(baskets[np.flatnonzero(counted_now)]),
        }
        yield _rest(baskets, self.begun)

    def take(self, count: int) -> None:
        """Record that `count` more baskets of the inputs at hand have gone into the windows."""
        begun = self.begun
        assert begun is not None
        begun["taken"] += count
        if begun["taken"] + len(begun["left_out"]) == begun["baskets"]:
            self._done, self.begun = self._done + begun["inputs"], None
            new = begun.get("ids", NO_NUMBERS)
            ids = np.append(self._ids[~np.isin(self._ids, new)], new)
            self._ids = ids[-max(len(new), _LEAST_IDS) :]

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
            yield Input("the orders", _digest_of(baskets), baskets)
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

    def _resumed(self, inputs: list[Input], begun: State, watchers: Watchers) -> Baskets:
        found = [self._starts(inputs, [record]) for record in begun["inputs"]]
        baskets = self._read([matches[0] for matches in found]) if all(found) else None
        if baskets is None or len(baskets) != begun["baskets"]:
            self.refuse_if_begun()
        assert baskets is not None
        return _rest(self._reconciled(baskets, watchers), begun)

    def _read(self, inputs: list[Input]) -> Baskets:
        baskets = inputs[0].baskets
        if baskets is None:
            baskets = read_orders(
                [named_file(given.name, given.data) for given in inputs], self._reading
            )
        return self._period.select(self._localised(baskets))

    def _reconciled(self, baskets: Baskets, watchers: Watchers) -> Baskets:
        """Let the input's cancellations and returns reach the windows. It may be done twice."""
        orders: dict[int, Order] = {}
        rows = baskets.rows_by_key()
        for watcher in watchers:
            own, key = rows.get(watcher.key, NO_NUMBERS), watcher.key
            was_counted = partial(self._has_counted_credit, key)
            changed = reconcile(baskets[own], watcher, key, was_counted)
            orders |= {own.item(index): order for index, order in changed.items()}
        for key in (key for key in rows if key not in watchers):
            changed = reconcile(baskets[rows[key]], None, key)
            orders |= {rows[key].item(index): order for index, order in changed.items()}
        return with_orders(baskets, orders)

    def _has_counted_credit(self, key: str | None, id: str) -> bool:
        return bool(_hashes([(key, id, CREDIT)])[0] in self._ids)

    def _as_new(
        self, inputs: list[Input], baskets: Baskets, watchers: Watchers
    ) -> tuple[Baskets, np.ndarray]:
        """New inputs as they now count, with a mask of the baskets that add nothing."""
        repeats = np.zeros(len(baskets), bool)
        if grown := self._starts(inputs, self._done):
            with suppress(InputError):  # What was there before may have been a mere header.
                earlier = self._read(grown)
                repeats = _repeats_of_file(baskets, earlier)
                baskets = _as_versions(baskets, earlier, ~repeats)
        baskets = self._reconciled(baskets, watchers)
        for key, rows in baskets.rows_by_key().items():
            if key in watchers and baskets.ids is not None:
                repeats[rows] |= self._counted_before(baskets[rows], watchers[key])
        if count := int(repeats.sum()):
            progress.note(f"Passing over {counted(count, 'basket')} that an earlier run counted.")
        return baskets, repeats

    def _counted_before(self, baskets: Baskets, stream: Watcher) -> np.ndarray:
        """A mask of one key's baskets that its window holds just as they are, or has let go."""
        assert baskets.ids is not None
        first = stream.place()[0]
        window, is_told_by_id = stream.log.baskets(first), stream.repeats in ("auto", "replace")
        if window.ids is None or not (is_told_by_id or baskets.times is not None):
            return np.zeros(len(baskets), bool)
        ids = baskets.ids.to_list()
        is_held = np.array([id is not None and stream.holds(id) for id in ids], bool)
        is_same = np.isin(_fingerprints(replace(baskets, keys=None)), _fingerprints(window))
        is_known = np.isin(_hashes_of_orders(baskets), self._ids)
        has_left = is_known & ~is_held
        if first > 0 and not stream.cutter.is_timed and len(self._ids) < stream.log.end:
            # Orders that even the ledger has forgotten come before all that it knows.
            has_left |= _before_the_first(baskets, window, is_known | is_same)
        return (is_same | has_left) & baskets.ids.is_not_null().to_numpy()


def _rest(baskets: Baskets, begun: State) -> Baskets:
    """The baskets that are neither left out nor taken yet, key by key."""
    if baskets.keys is None and len(begun["left_out"]) == 0:
        return baskets[begun["taken"] :]
    rows = np.concatenate([np.zeros(0, np.int64), *baskets.rows_by_key().values()])
    return baskets[rows[~np.isin(rows, begun["left_out"])][begun["taken"] :]]


def _repeats_of_file(baskets: Baskets, earlier: Baskets) -> np.ndarray:
    """A mask of the baskets that were in an earlier, shorter form of the same file."""
    import polars as pl

    def numbered(prints: np.ndarray) -> Any:  # Equal baskets cancel one for one.
        frame = pl.DataFrame({"print": prints})
        return frame.with_columns(nth=pl.int_range(pl.len()).over("print")).hash_rows()

    return np.isin(
        numbered(_fingerprints(baskets)).to_numpy(), numbered(_fingerprints(earlier)).to_numpy()
    )


def _before_the_first(baskets: Baskets, window: Baskets, is_known: np.ndarray) -> np.ndarray:
    """If an input overlaps what is known, a mask of its baskets from before that and the window."""
    if baskets.times is not None and window.times is not None and len(window):
        return (baskets.times < window.times.min()) & is_known.any()
    return np.arange(len(baskets)) < is_known.argmax()


def _as_versions(baskets: Baskets, earlier: Baskets, is_changed: np.ndarray) -> Baskets:
    """An order that has changed as its file grew is a new version, whatever `repeats` says."""
    if baskets.ids is None or earlier.ids is None:
        return baskets
    was_there = np.isin(_hashes_of_orders(baskets), _hashes_of_orders(earlier))
    orders = {
        index: baskets.order(index) for index in np.flatnonzero(is_changed & was_there).tolist()
    }
    return with_orders(
        baskets, {at: own._replace(kind=own.kind or VERSION) for at, own in orders.items()}
    )


def _hashes(orders: Iterable[tuple[Any, ...]]) -> np.ndarray:
    """A 64-bit hash of each tuple, the same in any process and with any release of Polars."""
    digests = (hashlib.blake2b(repr(order).encode(), digest_size=8).digest() for order in orders)
    return np.frombuffer(b"".join(digests), "<i8").astype(np.int64)


def _hashes_of_orders(baskets: Baskets) -> np.ndarray:
    """A hash of each basket's key, id and time."""
    blank = [None] * len(baskets)
    keys = blank if baskets.keys is None else baskets.keys.to_list()
    ids = blank if baskets.ids is None else baskets.ids.to_list()
    times = blank if baskets.times is None else baskets.times.tolist()
    return _hashes(zip(keys, ids, times, strict=True))


def _hashes_of_input(baskets: Baskets) -> np.ndarray:
    """The hashes of an input's credit notes, which leave out the time, and of its orders."""
    if baskets.ids is None:
        return NO_NUMBERS
    credits = [] if baskets.undone is None else baskets.undone.orders.rows(named=True)
    if baskets.kinds is not None:
        own = baskets[baskets.kinds.is_in([CREDIT, REMOVED]).arg_true().to_numpy()]
        keys = [None] * len(own) if own.keys is None else own.keys
        credits += [{"id": own.name(at), "key": key} for at, key in enumerate(keys)]
    named = sorted(((credit.get("key"), credit["id"], CREDIT) for credit in credits), key=repr)
    return np.append(_hashes(named), _hashes_of_orders(baskets))


def _digest_of(baskets: Baskets) -> bytes:
    """Equal for equal baskets, in any process and with any release of Polars."""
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
