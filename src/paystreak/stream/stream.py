"""One stream as it stands: the baskets that arrived, the time, and the window that they make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import reduce
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from paystreak.engine.routes import Engine
from paystreak.model.baskets import NO_BASKETS, NO_NUMBERS, Baskets
from paystreak.model.query import Method, Query
from paystreak.model.repeats import REMOVED, Order, Repeats, amended, is_whole
from paystreak.model.schedule import Schedule
from paystreak.model.times import NO_TIME
from paystreak.model.window import Cutter, Panes
from paystreak.output.answer import Itemset
from paystreak.stream.log import Log
from paystreak.stream.tracker import Tracker

CHUNK = 1 << 15
"""How many baskets are taken in at once, so that memory follows the window and not the input."""

_LEAST_REMEMBERED = 1000
"""A window by count knows the ids of as many baskets again as it holds, and at least so many."""

# Every attribute that a snapshot reads and a call may change.
_MARKED = (
    *("origin", "latest", "too_late", "repeated", "_in_order", "_known"),
    *("log.offset", "log.end", "log.needed_from", "log.scale", "log.lines", "log._columns"),
    *("log.amendments", "log.version", "log.moved_at"),
    *("log.vocabulary.names", "log.vocabulary.labels", "log.vocabulary.taxonomy"),
)
_read_marked = attrgetter(*_MARKED)


class Snapshot(NamedTuple):
    """All that a stream knows, and nothing of how its engine holds it."""

    baskets: Baskets = NO_BASKETS
    """Those of the window. One that was removed keeps its place, with no lines."""
    seen: int = 0
    """How many baskets have arrived in all."""
    origin: int | None = None
    latest: int | None = None
    too_late: int = 0
    shown: Sequence[Itemset] = ()
    """The answer when changes were last taken."""
    reported: tuple[int, int] = (0, 0)
    """For a watcher, the basket count and the end time of its last report."""
    is_amended: bool = False
    """For a watcher, whether an order has changed since that report."""
    repeated: Mapping[str, int] = {}
    past: Sequence[tuple[str, int, int]] = ()
    """The id, place and time of the baskets that last left a window by count."""


class Admitted(NamedTuple):
    """The arriving baskets that count, in their order."""

    baskets: Baskets
    clock: np.ndarray
    """The latest time after each."""
    repeats: np.ndarray = NO_NUMBERS
    """The indexes of those that amend an order, and so take no place of their own."""

    def part(self, first: int, end: int) -> Admitted:
        repeats = self.repeats[slice(*self.repeats.searchsorted([first, end]))] - first
        return Admitted(self.baskets[first:end], self.clock[first:end], repeats)


class Stream:
    """Takes baskets in, and asks its `tracker` about the window that they make.

    A basket that arrives after later ones still counts if its time is in a window by duration. One
    with the id of an order in the window amends that order, by the rule in `model/repeats.py`.
    """

    _tracker_type = Tracker

    def __init__(
        self,
        query: Query,
        method: Method,
        schedule: Schedule,
        start: Snapshot | None = None,
        repeats: Repeats | None = "auto",
    ) -> None:
        """`repeats` is None for finished input, in which the reader has dealt with them."""
        start = start or Snapshot()
        self.schedule, self.cutter, self.log = schedule, Cutter(schedule, query), Log()
        self.tracker = self._tracker_type(query, method, schedule, self.log)
        self.log.before_move = self.tracker.before_move
        self.repeats = repeats
        self.origin, self.latest = start.origin, start.latest
        """The time of the first basket, and the latest time seen."""
        self.too_late = start.too_late
        """How many baskets came after the window had moved past their time."""
        self.repeated: Mapping[str, int] = start.repeated
        """How many repeats were `corrected`, `duplicates`, `removed` or `returned` goods."""
        self._in_order = True
        self._slides_at_once = method.algorithm != "auto"
        self._known = {id: (place, time) for id, place, time in start.past}
        """By id, the place and time of a basket. It may have left the window."""
        self._forget_at = _LEAST_REMEMBERED
        self.log.vocabulary.taxonomy = start.baskets.taxonomy
        if start.seen or start.shown:
            self.log.offset = self.log.end = self.log.needed_from = start.seen - len(start.baskets)
            self.log.extend(start.baskets)
            self._note_ids(self.log.offset)
            self.tracker.restore(start.shown)
            # A set that is about to leave may be in no basket, and still needs its labels.
            self.log.vocabulary.labels |= start.baskets.labels
            self.catch_up()

    def __len__(self) -> int:
        """The number of baskets in the window."""
        return int(self.log.count(*self.place()[:3]))

    @property
    def until(self) -> int:
        """The time at which the window ends."""
        return 0 if self.latest is None else self.cutter.until(self.latest)

    def add(self, lines: dict[str, int], time: int | None, details: dict[str, Any]) -> None:
        """Take in one basket. Without a time, it gets the latest."""
        latest, id = self.latest, details.get("ids")
        if id in self._known and self.repeats != "new":
            if self.holds(id):
                self.amend(id, Order(lines, time, details.get("customers")))
                return
            if self._has_left(self._known[id], time or NO_TIME, self.log.end):
                self._count("duplicates")
                return
        if (
            time is not None
            and latest is not None
            and time < latest
            and self._is_too_late(time, latest)
        ):
            self.too_late += 1
            return
        stamp = latest if time is None else time
        self.log.add(lines, details if stamp is None else details | {"times": stamp})
        if id is not None:
            self._known[id] = self.log.end - 1, stamp or 0
        if time is not None:
            self._in_order &= latest is None or time >= latest
            self.pass_time(time)
        self.catch_up()

    def extend(self, baskets: Baskets) -> None:
        """Take in many baskets, in the order given."""
        for start in range(0, len(baskets), CHUNK):
            self._append(self._admit(baskets[start : start + CHUNK]))
            self.catch_up()

    def holds(self, id: str) -> bool:
        """Whether the window has a place for the order with this id."""
        known = self._known.get(id)
        return known is not None and self._is_held(known, self.log.end, self.latest)

    def order(self, id: str) -> Order:
        """The latest version of an order that the window holds."""
        return self.log.order(self._known[id][0])

    def amend(self, id: str, new: Order, counted_as: str | None = None) -> None:
        """Apply a repeat of an order that the window holds. With `counted_as`, replace it."""
        place = self._known[id][0]
        old = self.log.order(place)
        final = new if counted_as else amended(id, old, new, self.repeats or "auto")
        if final != old:
            self.log.amend(place, old, final)
        change = "removed" if final.kind == REMOVED else "corrected"
        self._count(counted_as or ("duplicates" if final == old else change))

    def _count(self, sort: str) -> None:
        # A new mapping, since a mark may hold the old one.
        self.repeated = {**self.repeated, sort: self.repeated.get(sort, 0) + 1}

    def pass_time(self, time: int) -> None:
        if self.latest is None:
            self.origin = self.latest = time
        self.latest = max(self.latest, time)

    def catch_up(self) -> None:
        """Let go of the baskets before the window. A published algorithm must first see them."""
        first, _, version, _ = self.place()
        if self._slides_at_once and self.log.is_as_stored(first, version):
            self.slid_engine()
        if len(self._known) > self._forget_at:
            since = first - self._remembered
            self._known = {id: known for id, known in self._known.items() if known[0] >= since}
            self._forget_at = 2 * len(self._known) + _LEAST_REMEMBERED

    def slid_engine(self) -> Engine:
        """The engine of fresh answers, moved to the window."""
        first, end, version, panes = self.place()
        engine = self.tracker.answerer_at(first, version).engine
        engine.slide(self.log.window(first, end, panes, version))
        return engine

    def place(self) -> tuple[int, int, int, Panes | None]:
        """Where the window lies now: its first basket, its end, the log's version and its panes."""
        end, until = self.log.end, self.until
        first = self.log.needed_from = int(self._first(end, until))
        return first, end, self.log.version, self._panes(first, end, until)

    def snapshot(self) -> Snapshot:
        return self._snapshot()._replace(shown=list(self.tracker.shown))

    def _snapshot(self) -> Snapshot:
        """It changes nothing, and so may be taken of the state at a mark."""
        log, baskets = self.log, self.log.baskets(self.log.needed_from)
        if self.cutter.is_timed and baskets.times is not None and not self._in_order:
            baskets = baskets[np.argsort(baskets.times, kind="stable")]
        times = NO_NUMBERS if baskets.times is None else baskets.times
        first = int(self.cutter.first(log.end, self.until, times, log.needed_from))
        since = first - self._remembered
        known = self._known.items() if since < first else ()
        past = [(id, place, time) for id, (place, time) in known if since <= place < first]
        numbers = log.end, self.origin, self.latest, self.too_late
        return Snapshot(
            baskets[first - log.needed_from :], *numbers, repeated=self.repeated, past=past
        )

    def mark(self) -> tuple[Any, ...]:
        """The present state, for `snapshot_at`. The log only appends, so nothing is copied."""
        return _read_marked(self)

    def snapshot_at(self, mark: tuple[Any, ...]) -> Snapshot:
        """The state at a mark, however far a later change got, with the answer last shown now."""
        earlier = copy(self)
        earlier.log = self.log.frozen()
        for path, value in zip(_MARKED, mark, strict=True):
            *owners, name = path.split(".")
            setattr(reduce(getattr, owners, earlier), name, value)
        return earlier._snapshot()._replace(shown=list(self.tracker.shown))

    def _admit(self, baskets: Baskets) -> Admitted:
        """Leave out the arriving baskets that are too late, and tell the repeats from the new."""
        self.cutter.refuse_untimed(baskets)
        times, clock = baskets.times, np.zeros(len(baskets), np.int64)
        is_late = np.zeros(len(baskets), bool)
        if times is not None:
            clock = np.maximum.accumulate(times)
            if self.latest is not None:
                np.maximum(clock, self.latest, out=clock)
            is_late |= self._is_too_late(times, clock)
        is_idle = baskets.removals()  # Unless it turns out to be a repeat.
        is_repeat = np.zeros(len(baskets), bool)
        if self.repeats is not None and baskets.ids is not None:
            is_repeat[self._find_repeats(baskets, clock, is_late, is_idle)] = True
        is_late &= ~(is_repeat | is_idle)
        self.too_late += int(is_late.sum())
        kept = is_repeat | ~(is_late | is_idle)
        if kept.all():
            return Admitted(baskets, clock, np.flatnonzero(is_repeat))
        return Admitted(baskets[np.flatnonzero(kept)], clock[kept], np.flatnonzero(is_repeat[kept]))

    def _find_repeats(
        self, baskets: Baskets, clock: np.ndarray, is_late: np.ndarray, is_idle: np.ndarray
    ) -> list[int]:
        """The indexes of the baskets whose orders the window will hold when they arrive.

        Those of orders that have left a window by count are marked as idle.
        """
        assert baskets.ids is not None
        ids = baskets.ids.to_list()
        distinct = set(ids) - {None}
        are_distinct = len(distinct) == len(ids) - baskets.ids.null_count()
        if are_distinct and self._known.keys().isdisjoint(distinct):
            return []
        times = repeat(NO_TIME) if baskets.times is None else baskets.times.tolist()
        is_out = (is_late | is_idle).tolist()
        arrived: dict[str, tuple[int, int]] = {}
        repeats, end = [], self.log.end
        for index, (id, time) in enumerate(zip(ids, times, strict=False)):
            known = arrived.get(id) or self._known.get(id)
            if known and not (self.repeats == "new" and is_whole(baskets.order(index).kind)):
                if self._is_held(known, end, clock.item(index)):
                    repeats.append(index)
                    continue
                if self._has_left(known, time, end):
                    is_idle[index] = is_out[index] = True
                    self._count("duplicates")
            if not is_out[index]:
                if id is not None:
                    arrived[id] = end, 0 if time == NO_TIME else time
                end += 1
        return repeats

    def _is_held(self, known: tuple[int, int], end: int, latest: int | None) -> bool:
        """Whether a basket of this place and time is in the window of `end` arrivals."""
        if (extent := self.cutter.extent) is None:
            return True
        if not extent.timed:
            return known[0] >= end - extent.length
        return latest is not None and known[1] >= extent.before(self.cutter.until(latest))

    def _has_left(self, known: tuple[int, int], time: int, end: int) -> bool:
        """Whether an arrival is a repeat of this basket, which has left a window by count."""
        if (extent := self.cutter.extent) is None or extent.timed:
            return False
        is_remembered = known[0] >= end - extent.length - self._remembered
        return is_remembered and (self.repeats != "auto" or time in (NO_TIME, known[1]))

    @property
    def _remembered(self) -> int:
        extent = self.cutter.extent
        return 0 if extent is None or extent.timed else max(extent.length, _LEAST_REMEMBERED)

    def _append(self, admitted: Admitted) -> np.ndarray:
        """Put baskets in the log. Returns its version before the first repeat and after each."""
        baskets, clock, repeats = admitted
        if len(baskets):
            is_new = np.ones(len(baskets), bool)
            is_new[repeats] = False
            new = baskets[np.flatnonzero(is_new)] if len(repeats) else baskets
            self.log.extend(new)
            if baskets.times is not None and clock[-1] != NO_TIME:
                self._in_order &= np.array_equal(baskets.times[is_new], clock[is_new])
                self.pass_time(int(clock[np.argmax(clock != NO_TIME)]))
                self.pass_time(int(clock[-1]))
        versions, noted = [self.log.version], self.log.end - len(baskets) + len(repeats)
        first = noted
        for count, index in enumerate(repeats.tolist()):
            # Only the baskets before a repeat may be known to it, as an id may be used again.
            noted = self._note_ids(noted, first + index - count)
            self.amend(baskets.name(index), baskets.order(index))
            versions.append(self.log.version)
        self._note_ids(noted)
        return np.array(versions)

    def _note_ids(self, first: int, end: int | None = None) -> int:
        """Learn the ids at the places first:end. Returns that end."""
        end = self.log.end if end is None else end
        if self.repeats is not None and (ids := self.log.cells("ids", first, end)):
            times = self.log.cells("times", first, end) or repeat(0)
            self._known.update(zip(ids, zip(range(first, end), times, strict=False), strict=True))
            self._known.pop(None, None)  # type: ignore[call-overload]
        return end

    def _first(self, end: Any, until: Any) -> Any:
        """The first basket of one window, or of several."""
        if not self.cutter.is_timed:
            return self.cutter.first(end, until, NO_NUMBERS, 0)
        if not self._in_order:
            self._note_ids(self.log.sort_by_time())
            self._in_order = True
        return self.cutter.first(end, until, self.log.times, self.log.offset)

    def _panes(self, first: Any, end: Any, until: Any) -> Panes | None:
        if not self.cutter.pane_count:
            return None
        return self.cutter.panes(first, end, until, self.log.times, self.log.offset)

    def _is_too_late(self, time: Any, latest: Any) -> Any:
        extent = self.cutter.extent
        if extent is None or not extent.timed:
            return False
        # Where steps are longer than the window, a basket may be on time and yet in no window.
        return (time < latest) & (time < extent.before(self.cutter.until(latest)))
