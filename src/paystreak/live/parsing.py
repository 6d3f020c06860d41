"""A batch of messages or lines to baskets in order of arrival, and the faults of the others."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paystreak.baskets import Baskets
from paystreak.errors import InputError, LimitError
from paystreak.live.joining import NO_BASKETS, joined
from paystreak.orders.assembly import Skips
from paystreak.orders.clocks import LATEST, epoch_unit
from paystreak.orders.files import File
from paystreak.orders.messages import NO_TIME, parse_messages
from paystreak.orders.options import ReadOptions
from paystreak.orders.reading import refuse_columns
from paystreak.orders.spmf import read_file


class Batch(NamedTuple):
    baskets: Baskets
    times: np.ndarray
    """Per basket, or NO_TIME."""
    zones: np.ndarray
    """Per basket, its time's offset from UTC."""
    faults: list[tuple[int, str]]
    """The index of each bad message, ascending, and what is wrong with it."""


class Parser:
    """Of basket messages."""

    fields: tuple[str, ...] = ("by", "customer")

    def __init__(self, reading: ReadOptions, *, need_time: bool) -> None:
        refuse_columns(reading, "a stream of baskets", self.fields)
        self._reading, self._need_time = reading, need_time

    def parse(self, messages: list[bytes]) -> Batch:
        """Unless bad messages may be skipped, it ends at the first: that is then its one fault."""
        batch = self._by_halves(messages)
        if self.skipping or not batch.faults:
            return batch
        return self._by_halves(messages[: batch.faults[0][0]])._replace(faults=batch.faults[:1])

    @property
    def skipping(self) -> bool:
        return self._reading.skip_invalid

    def _by_halves(self, messages: list[bytes]) -> Batch:
        """A fault that spoils a whole batch is narrowed down to its message."""
        if not messages:
            return Batch(NO_BASKETS, np.zeros(0, np.int64), np.zeros(0, np.int64), [])
        try:
            return self._whole(messages)
        except (InputError, LimitError) as error:
            if len(messages) == 1:
                cause = str(error).removeprefix(", ").removeprefix("line 1").lstrip(",: ")
                return self._by_halves([])._replace(faults=[(0, cause)])
        half = len(messages) // 2
        left, right = self._by_halves(messages[:half]), self._by_halves(messages[half:])
        faults = left.faults + [(half + index, cause) for index, cause in right.faults]
        times, zones = np.append(left.times, right.times), np.append(left.zones, right.zones)
        return Batch(joined([left.baskets, right.baskets]), times, zones, faults)

    def _whole(self, messages: list[bytes]) -> Batch:
        by, customer = self._reading.by, self._reading.customer or "customer"
        parsed = parse_messages(
            messages,
            need_time=self._need_time,
            source="",
            place=lambda _: "",
            by=by,
            customer=customer,
        )
        return Batch(parsed.baskets, parsed.times, parsed.offsets, parsed.bad)


class SpmfParser(Parser):
    """Of the lines of SPMF's format."""

    fields = ()

    def __init__(self, reading: ReadOptions, *, need_time: bool) -> None:
        super().__init__(reading, need_time=need_time)
        self._labels: dict[str, str] = {}

    def _whole(self, messages: list[bytes]) -> Batch:
        skips = Skips(allowed=True)
        text = b"\n".join([*messages, b""]).decode(errors="replace").encode()
        baskets = read_file(File("", "spmf", text), skips)
        if skips.count:
            raise InputError(skips.first)
        self._labels |= baskets.labels
        baskets, zones = replace(baskets, labels=self._labels), np.zeros(len(baskets), np.int64)
        if baskets.times is None or len(baskets) == 0:
            if self._need_time and len(baskets):
                raise InputError("it has no time")
            return Batch(replace(baskets, times=None), zones + NO_TIME, zones, [])
        least, most = int(baskets.times.min()), int(baskets.times.max())
        nanoseconds = epoch_unit(most)[1]
        if epoch_unit(least)[1] != nanoseconds or most * nanoseconds // 1000 > LATEST:
            raise InputError(f"{most} is not a time since 1970")
        times = baskets.times * (nanoseconds // 1000) if nanoseconds > 1 else baskets.times // 1000
        return Batch(replace(baskets, times=times), times, zones, [])
