"""Offers that follow a stream's window, with no work until one is asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paystreak.analysis.offers import Offer, Suggester
from paystreak.model.ids import customer_of
from paystreak.model.labels import items_called
from paystreak.model.window import Lines
from paystreak.stream.log import Log
from paystreak.stream.stream import Stream


class LogFollower:
    """Teaches a `Suggester` what a log has gained. It starts anew when the log's arrays move."""

    def __init__(self) -> None:
        self._lines: Lines | None = None

    def offers(
        self, stream: Stream, items: Sequence[str], top: int, customer: Any, excluded: Sequence[str]
    ) -> list[Offer]:
        """An item or a customer that the window does not know has no say."""
        log, (first, end, _, _) = stream.log, stream.place()
        self._catch_up(log, first)
        window, known = log.stored(first, end), log.vocabulary
        names = {id for item in items for id in items_called(item, known.codes, known.labels)}
        voters, barred = window.codes_of(sorted(names)), window.codes_of(excluded)
        return self._suggester.offers(window, voters, top, customer_of(customer), barred)

    def _catch_up(self, log: Log, first: int) -> None:
        if self._lines is not log.lines:
            self._lines, self._suggester = log.lines, Suggester(first)
            self._end, self._amended = first, 0
        if self._end < log.end:
            lines = log.lines._replace(starts=log.lines.starts[self._end - log.offset :])
            customers = log.cells("customers", self._end, log.end)
            self._suggester.learn(lines, np.arange(self._end, log.end), customers)
        amendments, count = log.amendments, log.version - log.moved_at
        if self._amended < count:
            lines = amendments.lines._replace(starts=amendments.lines.starts[self._amended :])
            customers = [
                details["customers"] for details in amendments.details[self._amended : count]
            ]
            self._suggester.learn(lines, amendments.places[self._amended : count], customers)
        self._end, self._amended = log.end, count
