"""What a live source hands over, and the parsing of a batch of its messages."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from paystreak.model.baskets import NO_BASKETS, NO_NUMBERS, Baskets, joined
from paystreak.model.errors import InputError, LimitError
from paystreak.model.times import NO_TIME, epoch_unit
from paystreak.orders.assembly import Skips
from paystreak.orders.files import File
from paystreak.orders.forms import Seen
from paystreak.orders.messages import Parsed, parse_messages
from paystreak.orders.options import ReadOptions
from paystreak.orders.spmf import read_file, times_of_stamps
from paystreak.stream.checkpoint import State

PATIENCE = 0.1
"""The longest that a source waits, in seconds, before it lets signals and the status through."""


class Arrivals(NamedTuple):
    """Baskets in order of arrival. There are none if the source has only waited."""

    baskets: Baskets
    partitions: np.ndarray
    """Per basket: the partition that it came from."""
    skipped: list[str]
    """The place and fault of each bad message that was set aside."""
    position: State
    """Where to go on after these."""
    before: Callable[[int], tuple[State, str]]
    """For the basket at an index: where to go on so that it is next, and its place in words."""


@runtime_checkable
class Source(Protocol):
    """A pipe or a Kafka topic."""

    name: str
    """What it is called in messages and checkpoints. It holds no secret."""

    def arrivals(self, position: State | None) -> Generator[Arrivals]:
        """At a bad message that may not be skipped, raises after the baskets before it."""

    def lag(self) -> int | None:
        """How many messages are known to be waiting."""


def refusal(fault: str) -> InputError:
    """The error for a bad message that may not be skipped."""
    return InputError(f"{fault}. To set such messages aside and go on, give `skip_invalid`.")


class MessageParser:
    """Turns batches of JSON messages into baskets, and says what is wrong with the others."""

    def __init__(self, reading: ReadOptions, *, need_time: bool) -> None:
        self._seen = Seen()
        self._reading, self._need_time, self.skipping = reading, need_time, reading.skip_invalid

    def parse(self, messages: list[bytes]) -> Parsed:
        """Unless bad messages may be skipped, parsing stops at the first, the only fault given."""
        batch = self._by_halves(messages)
        if batch.bad and not self.skipping:
            batch = self._by_halves(messages[: batch.bad[0][0]])._replace(bad=batch.bad[:1])
        return batch

    def _by_halves(self, messages: list[bytes]) -> Parsed:
        """A fault that spoils a whole batch, such as a limit, is narrowed down to its message."""
        try:
            return self._whole(messages)
        except (InputError, LimitError) as error:
            if len(messages) == 1:
                cause = str(error).removeprefix(", ").removeprefix("line 1").lstrip(",: ")
                return Parsed(NO_BASKETS, [(0, cause)], NO_NUMBERS)
        half = len(messages) // 2
        left, right = self._by_halves(messages[:half]), self._by_halves(messages[half:])
        bad = left.bad + [(half + index, cause) for index, cause in right.bad]
        instants = np.append(left.instants, right.instants)
        return Parsed(joined([left.baskets, right.baskets]), bad, instants)

    def _whole(self, messages: list[bytes]) -> Parsed:
        return parse_messages(
            messages,
            self._reading,
            need_time=self._need_time,
            seen=self._seen,
            source="",
            place=lambda _: "",
        )


class SpmfParser(MessageParser):
    """A `MessageParser` whose messages are lines in SPMF's format."""

    def __init__(self, reading: ReadOptions, *, need_time: bool) -> None:
        reading.refuse_columns("a stream in SPMF's format")
        super().__init__(reading, need_time=need_time)
        self._labels: dict[str, str] = {}

    def _whole(self, messages: list[bytes]) -> Parsed:
        skips = Skips(allowed=True)
        text = (b"\n".join(messages) + b"\n").decode(errors="replace").encode()
        baskets = read_file(File("", "spmf", text), skips)
        if skips.count:
            raise InputError(skips.first)
        self._labels |= baskets.labels
        baskets, stamps = replace(baskets, labels=self._labels, times=None), baskets.times
        if stamps is None:
            if self._need_time and len(baskets):
                raise InputError("it has no time")
            return Parsed(baskets, [], np.full(len(baskets), NO_TIME))
        if epoch_unit(int(stamps.min())) != epoch_unit(int(stamps.max())):
            raise InputError("its times are in different units")
        times = times_of_stamps(stamps, int(stamps.max()))[1]
        return Parsed(replace(baskets, times=times), [], times)
