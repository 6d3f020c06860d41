"""The one policy for stray times, such as a mistyped month or a till whose clock is fast.

A time that jumps ahead would move the window past the real sales, so it must be borne out by the
baskets after it. One that is not, and is further than `Distances.stray` from the real sales, is set
aside and named, and the run goes on. Finished input is judged here. A stream learns the truth only
as more baskets arrive, so its `Watermark` holds such a basket until then.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paystreak.model import progress
from paystreak.model.baskets import Baskets
from paystreak.model.errors import counted, quoted
from paystreak.model.schedule import Period, Schedule
from paystreak.model.times import DAY

FEW = 5
"""Up to so many times that lie together may still be strays."""

_LEAST_DISTANCE = 45 * DAY
_CLOSURE = 21 * DAY  # A shop may close for this long without its next sales being doubted.
_STEADY = 20  # It takes this many gaps between sales to know what a usual one is.
_MOST_NAMED = 10
_SAMPLE = 2_000


class Distances(NamedTuple):
    """How far ahead of the real sales a time may be, with growing cause for doubt."""

    trust: int
    """Within this it is believed at once, as it does little harm."""
    reach: int
    """Beyond this it would leave the window empty."""
    stray: int
    """Beyond this it is not worth waiting for."""

    @staticmethod
    def of(schedule: Schedule, lateness: int = 0) -> Distances:
        window, step = (
            span.length if span and span.timed else 0 for span in (schedule.extent, schedule.step)
        )
        trust = window // 2 if window else max(step, DAY)
        reach = lateness + step + (window or DAY)
        stray = max(_LEAST_DISTANCE, lateness + max(window, step))
        return Distances(lateness + trust, min(reach, stray), stray)


def strays_among(
    baskets: Baskets,
    distances: Distances,
    period: Period,
    *,
    seen: int = 0,
    latest: int | None = None,
) -> np.ndarray:
    """A mask of the strays among baskets in order of time, after `seen` others up to `latest`.

    Only at an end of the input can a stray do harm, and a bound of the period vouches for its end.
    """
    times, strays = baskets.times, np.zeros(len(baskets), bool)
    total = seen + len(baskets)
    if times is None or total < 3 or not len(times):
        return strays
    known = times if latest is None else np.maximum(np.append(latest, times), latest)
    is_far = np.diff(known) > distances.stray
    if period.until is None:
        count = _few_at_start(is_far[::-1], total)
        count = count or _few_after_a_closure(times, distances.reach)
        strays[len(times) - count :] = True
        if baskets.file_order is not None:
            kept = slice(len(times) - count)
            strays[kept] = _ahead_of_their_rows(
                times[kept], baskets.file_order[kept], distances.trust
            )
    if period.from_ is None and latest is None:
        strays[: _few_at_start(is_far, total)] = True
    return strays


def _few_at_start(is_far: np.ndarray, total: int) -> int:
    """How many times a wide gap parts from the bulk. If most stand alone, sales are just sparse."""
    alone = int(np.append(is_far, False).argmin())
    gaps = np.flatnonzero(is_far[: min(FEW, total // 4)])
    return max(alone if 2 * alone < total else 1, int(gaps.max(initial=-1)) + 1)


def _few_after_a_closure(times: np.ndarray, reach: int) -> int:
    """How many last times follow steady sales after a gap of weeks, as a mistyped month would."""
    gaps = np.diff(times[-_SAMPLE:])
    if len(gaps) < _STEADY:
        return 0
    at = len(gaps) - FEW + int(gaps[-FEW:].argmax())
    return len(gaps) - at if gaps[at] > max(_CLOSURE, reach, 5 * gaps[:at].max()) else 0


def _ahead_of_their_rows(times: np.ndarray, file_order: np.ndarray, trust: int) -> np.ndarray:
    """The last times, where they jump out from their rows in a file that is otherwise in order."""
    rows = np.argsort(file_order)
    written, strays = times[rows], np.zeros(len(times), bool)
    if len(times) < 2 * FEW + 1:
        return strays

    def leads(at: np.ndarray, padding: Any) -> np.ndarray:
        """How far some rows are ahead of the median of their neighbours."""
        around = sliding_window_view(np.pad(written, FEW, padding), 2 * FEW + 1)[at]
        return written[at] - np.partition(around, FEW)[:, FEW]

    recent = np.arange(len(times))[-_SAMPLE:]
    latest = rows.argsort()[-_SAMPLE:]  # The rows of the latest times.
    is_in_order = (leads(recent, "edge") < -trust).mean() < 0.05
    if is_in_order and (leads(latest[-FEW:], "edge") > trust).any():
        count = int(np.argmin(leads(latest, "reflect")[::-1] > trust))
        strays[len(times) - count :] = True
    return strays


def without_strays(baskets: Baskets, schedule: Schedule, period: Period) -> Baskets:
    """Finished input in order of time, less the strays, which are named in warnings."""
    strays = strays_among(baskets, Distances.of(schedule), period)
    if not strays.any():
        return baskets
    indexes = np.flatnonzero(strays).tolist()
    for index in indexes[:_MOST_NAMED]:
        bound = "`from_`" if strays[: index + 1].all() else "`until`"
        progress.warn(f"{set_aside_note(baskets, index)} If it is right, give {bound} to say so.")
    if len(indexes) > _MOST_NAMED:
        progress.warn(f"Set aside {counted(len(indexes) - _MOST_NAMED, 'more basket')} likewise.")
    kept = np.flatnonzero(~strays)
    return baskets[kept[0] : kept[-1] + 1]


def set_aside_note(baskets: Baskets, index: int) -> str:
    return f"Set aside {_named(baskets, index)}, is far from the other sales."


def holding_note(baskets: Baskets, index: int) -> str:
    return (
        f"Holding {_named(baskets, index)}, is ahead of the other sales. It counts once they reach"
        " it."
    )


def _named(baskets: Baskets, index: int) -> str:
    id = None if baskets.ids is None else baskets.ids[index]
    basket = "a basket" if id is None else f"basket {quoted(id)}"
    return f"{basket}: its time, {baskets.time(index)}"
