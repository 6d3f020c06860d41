"""What a live watch says of itself: its status, and the baskets that it could not count."""

from __future__ import annotations

from math import inf
from time import monotonic

from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.errors import InputError, counted
from paystreak.model.strays import holding_note, set_aside_note
from paystreak.model.times import SECOND, parse_duration, to_datetime
from paystreak.stream.checkpoint import State
from paystreak.stream.watchers import Watchers
from paystreak.stream.watermark import Watermark

_SORTS = "corrected", "duplicates", "removed", "returned"
_NOTES_EVERY = 60
"""The least time, in seconds, between two notes of the totals that were not counted."""
_MOST_NOTES = 10
"""How many bad messages and strays are named one by one between two such notes."""


class Status:
    """Counts and tells what was not counted. The counts run from the checkpoint's first run on."""

    def __init__(
        self, watchers: Watchers, watermark: Watermark, every: str | None, state: State | None
    ) -> None:
        self._watchers, self._watermark = watchers, watermark
        self._every = inf if every is None else parse_duration(every) / SECOND
        self.skipped: int = state["skipped"] if state else 0
        self.strays: int = state["strays"] if state else 0
        self._arrived, self._since = 0, monotonic()
        self._told, self._told_at, self._notes = self._losses(), -inf, 0
        self._at_start = self._losses(), watchers.seen, watchers.repeated
        self._last_held = ""

    def state(self) -> State:
        return {"skipped": self.skipped, "strays": self.strays}

    def skip(self, faults: list[str]) -> None:
        self.skipped += len(faults)
        for fault in faults[:_MOST_NOTES]:
            self._name(f"Skipped {fault}.")

    def set_aside(self, baskets: Baskets) -> None:
        self.strays += len(baskets)
        for index in range(min(len(baskets), _MOST_NOTES)):
            self._name(set_aside_note(baskets, index))

    def hold(self, baskets: Baskets) -> None:
        """Name the last of the baskets that were found to be ahead of the real sales."""
        if len(baskets) and (note := holding_note(baskets, len(baskets) - 1)) != self._last_held:
            self._last_held = note
            self._name(note)

    def refuse_if_none_counted(self) -> None:
        """At the end of a run. Bad messages alone fail it only if no run has counted anything."""
        (too_late, skipped, strays), seen, repeated = self._at_start
        lost = self._watchers.too_late - too_late + self.strays - strays
        lost += self.skipped - skipped if seen == 0 else 0
        if lost and self._watchers.seen == seen and self._watchers.repeated == repeated:
            latest = self._watchers.latest
            where = "" if latest is None else f" The window has reached {to_datetime(latest)}."
            raise InputError(
                f"none of this run's {counted(lost, 'basket')} could be counted: they were too"
                f" late, invalid, or far from the other sales.{where}"
            )

    def update(self, arrived: int, lag: int | None, *, last: bool = False) -> None:
        """Call it after each batch, and once more at the end."""
        now = monotonic()
        self._arrived += arrived
        if now - self._since >= self._every or (last and self._every < inf):
            progress.warn(self._line(self._arrived / max(now - self._since, 1e-6), lag))
            self._arrived, self._since = 0, now
        if (last or now - self._told_at >= _NOTES_EVERY) and self._losses() != self._told:
            self._told, self._told_at, self._notes = self._losses(), now, 0
            too_late, skipped, strays = self._told
            losses = {
                f"{counted(too_late, 'basket')} too late for the window": too_late,
                f"{counted(skipped, 'invalid message')} skipped": skipped,
                f"{counted(strays, 'basket')} with a stray time": strays,
            }
            progress.warn(f"Not counted so far: {', '.join(filter(losses.get, losses))}.")
        if last and (repeats := self._watchers.repeated - self._at_start[2]):
            counts = ", ".join(f"{repeats[sort]:,} {sort}" for sort in _SORTS if repeats[sort])
            progress.note(f"Changes to earlier orders: {counts}.")

    def _name(self, note: str) -> None:
        self._notes += 1
        if self._notes <= _MOST_NOTES:
            progress.warn(note)

    def _losses(self) -> tuple[int, int, int]:
        return self._watchers.too_late, self.skipped, self.strays

    def _line(self, rate: float, lag: int | None) -> str:
        figures = {
            "rate": f"{rate:.0f}/s",
            "lag": "unknown" if lag is None else lag,
            "window": sum(map(len, self._watchers)),
            "held": len(self._watermark.held),
            "late": self._watermark.late,
            "too_late": self._watchers.too_late,
            "skipped": self.skipped + self.strays,
        }
        repeats = self._watchers.repeated
        figures |= {sort: repeats[sort] for sort in _SORTS}
        return "Status: " + " ".join(f"{name}={figure}" for name, figure in figures.items())
