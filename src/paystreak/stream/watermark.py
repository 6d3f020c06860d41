"""Event time: baskets wait until no earlier one is expected, and then go on in order.

The clock is the latest time that is believed, and the watermark is `lateness` behind it. A time far
ahead of the clock opens a *doubt*, on which the next baskets vote. Those that are as far ahead
bear the jump out, and those in step with the clock count twice against it. Until it is settled
such baskets wait. If it is refuted they wait for the clock to reach them or, as strays, are set
aside. All of this depends on the order of arrival alone, never on how arrivals are batched.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Record, Vector
from paystreak.model.baskets import NO_BASKETS, NO_NUMBERS, Baskets, joined
from paystreak.model.schedule import Period, Schedule
from paystreak.model.strays import FEW, Distances, strays_among
from paystreak.model.times import DAY, NO_TIME, to_micros

_EARLIEST_LIKELY = to_micros("1990-01-01")
_QUORUM, _WARY_QUORUM = 8, 32
_ESTABLISHED = 4
"""So many baskets in step with each other are the real sales, from which a jump is doubted."""


class Released(NamedTuple):
    """Baskets that go on, in order."""

    baskets: Baskets = NO_BASKETS
    clock: np.ndarray = NO_NUMBERS
    """Per basket: its time or, if it is late, the time up to which others had gone on."""
    passed: int | None = None
    """No more baskets before this time are expected."""
    strays: Baskets = NO_BASKETS
    """Set aside, because their times are far from those of the real sales."""
    ahead: Baskets = NO_BASKETS
    """Found to be ahead of the real sales, and so kept waiting."""


class Doubt(NamedTuple):
    """The state of the vote on a jump in time."""

    lead: int = 0
    """The votes for it less those against. 0 if no jump is in doubt."""
    least: int = 0
    """The earliest time that voted for it."""
    run: int = 0
    """How many baskets have been believed since the last jump. It takes a few to outvote one."""
    is_wary: bool = False
    """Whether the last jump was refuted, so that some clock may be fast."""


class Watermark:
    """The baskets that wait. Equal times go on by partition, and then by arrival."""

    def __init__(self, schedule: Schedule, lateness: int = 0, *, patient: bool = False) -> None:
        """A `patient` one is for a caller that can show the waiting baskets in the meantime.

        It sees a few before it believes the first, and needs no second word for a lone jump.
        """
        self._lateness, self.distances = lateness, Distances.of(schedule, lateness)
        self._patient = patient
        if patient:
            self.distances = self.distances._replace(reach=self.distances.stray)
        # Under steps by count the first basket may be due an answer before a second one comes.
        self._eager = not (schedule.default_step.timed or patient)
        self.held, self.partitions = NO_BASKETS, NO_NUMBERS
        self.clock: int | None = None
        self.doubt = Doubt()
        self.late = 0
        """How many baskets came after their turn."""

    def push(
        self, baskets: Baskets, partitions: np.ndarray, followers: np.ndarray | None = None
    ) -> Released:
        """Take in baskets with times, and let go of those whose turn has come.

        Those in the mask of `followers` must not pass a waiting basket with the same id.
        """
        first = len(self.held)
        self.held = joined([self.held, baskets])
        self.partitions = np.append(self.partitions, partitions)
        votes = ~self.held.removals()
        if followers is not None and followers.any():
            self._line_up(first + np.flatnonzero(followers))
        if self.clock is not None:
            return self._release(first, votes) if len(baskets) else Released()
        self._start_clock(votes)
        return Released() if self.clock is None else self._release(0, votes, starting=True)

    def _line_up(self, followers: np.ndarray) -> None:
        """Give each of these the time and partition of the last basket before it with its id."""
        held = self.held
        last: dict[tuple[str, str | None], int] = {}
        if held.ids is None or held.times is None:
            return
        times, wanted = held.times.copy(), set(followers.tolist())
        for index in held.ids.is_in(held.ids.gather(followers).implode()).arg_true():
            order = held.ids[index], None if held.keys is None else held.keys[index]
            if index in wanted and order in last:
                times[index] = times[last[order]]
                self.partitions[index] = self.partitions[last[order]]
            last[order] = index
        self.held = replace(held, times=times)

    def flush(self, seen: int, period: Period, *, keeping: bool = False) -> Released:
        """Let go of the baskets: the input has ended, with `seen` baskets already gone on.

        Those that are known to be ahead are set aside or, if we are `keeping` them, wait on.
        """
        if self.held.times is None or len(self.held) == 0:
            return Released()
        order = np.lexsort((self.partitions, self.held.times))
        held, partitions, times = self.held[order], self.partitions[order], self.held.times[order]
        timed = np.flatnonzero(times != NO_TIME)
        strays, ahead = np.zeros((2, len(held)), bool)
        strays[timed] = strays_among(
            held[timed], self.distances, period, seen=seen, latest=self.clock
        )
        if self.clock is not None and self.doubt.is_wary and self.doubt.lead < FEW:
            ahead = (times > self.clock) & ~strays
        going, waiting = np.flatnonzero(~(strays | ahead)), np.flatnonzero(ahead & keeping)
        clock = np.maximum(times[going], times[timed].min(initial=self.clock or 2**62))
        released = Released(
            held[going], clock, None, held[np.flatnonzero(strays | (ahead > keeping))]
        )
        self.held, self.partitions = held[waiting], partitions[waiting]
        self.doubt = self.doubt._replace(lead=0)
        self.catch_up(max(times[going][times[going] != NO_TIME].tolist(), default=None))
        return released

    def advance(self, time: int) -> Baskets:
        """Believe this time, and let go of the baskets up to it."""
        self.catch_up(time)
        if self.held.times is None:
            return NO_BASKETS
        due = self.held.times <= time
        released = self.held[np.flatnonzero(due)]
        self.held, self.partitions = self.held[np.flatnonzero(~due)], self.partitions[~due]
        if self.doubt.least <= time + self.distances.trust:
            self.doubt = self.doubt._replace(lead=0)
        return released

    def presumable(self) -> np.ndarray:
        """The waiting baskets that are likely real: the first few, or those after a lull."""
        times, far = self.held.times, self.distances.stray
        if times is None or not len(times):
            return NO_NUMBERS
        if self.clock is None:
            return np.flatnonzero(times <= np.sort(times)[(len(times) - 1) // 2] + far)
        is_lull = self.doubt.lead > 0 and not self.doubt.is_wary
        return np.flatnonzero((times <= self.clock + far) & is_lull)

    def catch_up(self, time: int | None) -> None:
        """The windows have reached this time, perhaps on input that did not come through here."""
        if time is not None:
            self.clock = max(time, time if self.clock is None else self.clock)

    def _start_clock(self, votes: np.ndarray) -> None:
        """Set the clock, once the first baskets agree on a time."""
        if self.held.times is None or not votes.any():
            return
        times, (trust, reach, far) = self.held.times[votes][:FEW].tolist(), self.distances
        gap = abs(times[0] - times[1]) if len(times) > 1 and not self._patient else None
        if self._eager and _EARLIEST_LIKELY <= times[0] <= to_micros(datetime.now()) + 2 * DAY:
            self.clock = times[0]
        elif gap is not None and (gap <= trust or (gap <= reach and len(times) > 2)):
            self.clock = min(times[:2])
            if gap > trust and times[1] > times[2] + trust:  # The third speaks against the second.
                self.doubt = Doubt(run=FEW)
        elif len(times) == FEW:
            middle = sorted(times)[FEW // 2]
            near = [time for time in times if abs(time - middle) <= trust]
            likely = [time for time in times if abs(time - middle) <= far]
            self.clock = (near if len(near) >= _ESTABLISHED else likely)[0]
        if self.clock is not None and times[0] > self.clock + trust:
            self.doubt = Doubt(run=FEW)

    def _release(self, first: int, votes: np.ndarray, *, starting: bool = False) -> Released:
        """The held baskets from `first` on have just arrived."""
        times, before = self.held.times, self.clock
        assert times is not None and before is not None
        clocks, strays = np.empty(len(times) - first, np.int64), np.zeros(len(times), bool)
        arrays = {"times": times, "votes": votes, "clocks": clocks, "strays": strays}
        poll = Poll(
            **arrays,
            **self.distances._asdict(),
            **self.doubt._asdict(),
            clock=before,
            refuted=-1,
            is_patient=self._patient,
        )
        _follow_clock(poll, first)
        if starting:  # A time long past is a stray if it arrived before the one that set the clock.
            is_early = np.arange(len(times)) < np.argmax(times == before)
            strays[:FEW] |= ((times < before - self.distances.stray) & votes)[:FEW]
            strays[:FEW] &= ((times > before) | is_early)[:FEW]
        passed = np.append(before, clocks) - self._lateness
        # With a lateness, a basket at the very edge waits: another partition may still tie with it.
        turns = passed[1:].searchsorted(times, "right" if self._lateness else "left")
        arrivals = np.maximum(np.arange(len(times)) - first, 0)
        turns = np.maximum(turns, arrivals)
        order = np.lexsort((self.partitions, times, turns))
        order = order[(turns[order] < len(clocks)) & ~strays[order]]
        clock = np.maximum(times[order], passed[turns[order]])
        self.late += int(np.count_nonzero((clock > times[order]) & votes[order]))
        waiting = np.flatnonzero((turns == len(clocks)) & ~strays)
        is_ahead = (times[waiting] > poll.clock + poll.trust) & (waiting <= poll.refuted)
        parts = (
            self.held[own] if len(own) else NO_BASKETS
            for own in (np.flatnonzero(strays), waiting[is_ahead])
        )
        released = Released(self.held[order], clock, int(passed[-1]), *parts)
        self.held, self.partitions = self.held[waiting], self.partitions[waiting]
        self.clock, self.doubt = poll.clock, Doubt(*(getattr(poll, name) for name in Doubt._fields))
        return released


class Poll(Record):
    """The arrivals that move a clock, with the fields of `Distances` and of `Doubt`."""

    times: Vector[int]
    votes: Vector[bool]  # False for a removal, which says nothing of the time.
    clocks: Vector[int]  # The output: the clock after each arrival.
    strays: Vector[bool]
    clock: int
    trust: int
    reach: int
    stray: int
    lead: int
    least: int
    run: int
    is_wary: bool
    is_patient: bool
    judged: int  # The times before this index have been looked at for strays.
    refuted: int  # The index at which a jump was last refuted.


@kernel
def _follow_clock(poll: Poll, first: int) -> None:
    """Fill in the clock after each arrival from `first` on, and mark the strays."""
    for index in range(first, len(poll.times)):
        time = poll.times[index]
        if poll.votes[index] and time > poll.clock + poll.trust:
            _vote_for(poll, index)
        elif poll.votes[index] and time >= poll.clock - poll.trust:
            poll.clock, poll.run = max(poll.clock, time), poll.run + 1
            if 0 < poll.lead <= 2:
                poll.is_wary, poll.refuted = True, index
                _mark_strays(poll, index)
            poll.lead = max(poll.lead - 2, 0)
        elif poll.votes[index] and not poll.lead:
            poll.run //= 4  # Where baskets come very late, one that seems early may be on time.
        poll.clocks[index - first] = poll.clock


@step
def _vote_for(poll: Poll, index: int) -> None:
    """Count a vote for a jump. If that bears it out, this time may be a further jump itself."""
    time = poll.times[index]
    while time > poll.clock + poll.trust:
        poll.least = min(poll.least, time) if poll.lead else time
        poll.lead += 1
        if poll.lead < _quorum(poll):
            return
        poll.clock, poll.run, poll.lead, poll.is_wary = poll.least, poll.lead - 1, 0, False
        _mark_strays(poll, index)
    poll.clock, poll.run = max(poll.clock, time), poll.run + 1


@step
def _quorum(poll: Poll) -> int:
    """The lead that bears a jump out. Where sales are sparse, every gap is a jump."""
    if poll.run < _ESTABLISHED:
        is_steady = poll.run > 1 and not poll.is_patient
        return 1 + (is_steady or poll.least > poll.clock + poll.reach)
    return min(poll.run, _WARY_QUORUM if poll.is_wary else _QUORUM)


@step
def _mark_strays(poll: Poll, end: int) -> None:
    for index in range(poll.judged, end):
        poll.strays[index] = poll.times[index] > poll.clock + poll.stray
    poll.judged = end
