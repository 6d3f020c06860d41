"""What a live watch says of itself: its status, and the baskets that it could not count."""

from __future__ import annotations

from math import inf
from time import monotonic

from paystreak import progress
from paystreak.baskets import Baskets
from paystreak.live.checkpoint import State
from paystreak.live.holdback import Holdback
from paystreak.live.watchers import Watchers
from paystreak.orders.assembly import counted, quoted
from paystreak.times import SECOND, parse_duration

_MOST_NOTES, _NOTES_EVERY = 10, 60
"""So many bad messages are named, and the totals told once, in so many seconds."""


class Tally:
    """`skipped` and `absurd` count from the checkpoint's first run on, as the others do."""

    def __init__(self, watchers: Watchers, holdback: Holdback, every: str | None) -> None:
        self._watchers, self._holdback = watchers, holdback
        self._every = inf if every is None else parse_duration(every) / SECOND
        self.skipped = self.absurd = 0
        self._arrived, self._since = 0, monotonic()
        self._told, self._told_at, self._notes = (0, 0, 0), -inf, 0

    def state(self) -> State:
        return {"skipped": self.skipped, "absurd": self.absurd}

    def restore(self, state: State) -> None:
        self.skipped, self.absurd = state["skipped"], state["absurd"]
        self._told = self._losses()

    def skip(self, faults: list[str]) -> None:
        self.skipped += len(faults)
        for fault in faults[:_MOST_NOTES]:
            self._name(f"Skipped {fault}.")

    def set_aside(self, baskets: Baskets) -> None:
        self.absurd += len(baskets)
        for index in range(min(len(baskets), _MOST_NOTES)):
            id = None if baskets.ids is None else baskets.ids[index]
            name = "a basket" if id is None else f"basket {quoted(id)}"
            self._name(
                f"Set aside {name}: its time, {baskets.time(index)}, is far from all others."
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
            too_late, skipped, absurd = self._told
            losses = {
                f"{counted(too_late, 'basket')} too late for the window": too_late,
                f"{counted(skipped, 'invalid message')} skipped": skipped,
                f"{counted(absurd, 'basket')} with an absurd time": absurd,
            }
            progress.warn(f"Not counted so far: {', '.join(filter(losses.get, losses))}.")

    def _name(self, note: str) -> None:
        self._notes += 1
        if self._notes <= _MOST_NOTES:
            progress.warn(note)

    def _losses(self) -> tuple[int, int, int]:
        return self._watchers.too_late, self.skipped, self.absurd

    def _line(self, rate: float, lag: int | None) -> str:
        figures = {
            "rate": f"{rate:.0f}/s",
            "lag": "unknown" if lag is None else lag,
            "window": sum(len(watcher.miner) for watcher in self._watchers),
            "held": len(self._holdback.held),
            "late": self._holdback.late,
            "too_late": self._watchers.too_late,
            "skipped": self.skipped + self.absurd,
        }
        return "Status: " + " ".join(f"{name}={figure}" for name, figure in figures.items())
