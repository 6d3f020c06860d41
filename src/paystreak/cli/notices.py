"""All that goes to standard error: notes, errors and progress."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import TYPE_CHECKING, Any

from paystreak import progress
from paystreak.answers.escapes import visible_lines
from paystreak.options import keywords_of

if TYPE_CHECKING:
    from paystreak.baskets import Baskets
    from paystreak.cli.options import Asked, Files
    from paystreak.orders.options import ReadOptions
    from paystreak.query import Method, Query
    from paystreak.windows.period import Period

_PATIENCE = 0.4  # Seconds before work counts as long.
_BAR = 24
_CLEAR_LINE = "\r\x1b[K"


class _Progress(progress.Listener):
    """One line on a terminal, which any note replaces. Any thread may call it."""

    def __init__(self) -> None:
        self.lock = RLock()
        self._said_compiling = False
        self._since: float | None = None
        self._line = ""
        self.show: Callable[[str], None] = _overwrite_line

    def compiling(self) -> None:
        with self.lock:
            if not self._said_compiling:
                self._said_compiling = True
                note(
                    "Compiling what this job needs. That takes up to a minute, the first time only."
                )

    def searching(self, done: float) -> None:
        if done >= 1:
            self._since = None
            self.draw("")
            return
        since = self._since = self._since or time.monotonic()
        if (seconds := time.monotonic() - since) > _PATIENCE:
            self.draw(f"Searching {'━' * int(done * _BAR):─<{_BAR}} {done:4.0%} {seconds:.0f} s")

    def note(self, message: str, level: int) -> None:
        note(message)

    def draw(self, line: str) -> None:
        with self.lock:
            if line != self._line:
                self._line = line
                self.show(line)


def _overwrite_line(line: str) -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)


_progress = _Progress()


@contextmanager
def showing_progress() -> Iterator[None]:
    silent, progress.listener = progress.listener, _progress
    try:
        yield
    finally:
        _progress.draw("")
        progress.listener = silent


@contextmanager
def status_shown_by(show: Callable[[str], None]) -> Iterator[None]:
    """For as long as something else draws on the terminal."""
    status("")
    _progress.show = show
    try:
        yield
    finally:
        status("")
        _progress.show = _overwrite_line


def status(line: str) -> None:
    """Say on a terminal what is going on, until the next word. An empty line takes it away."""
    _progress.draw(line)


def note(message: str) -> None:
    """Messages quote the data, so their control characters are spelt out."""
    with _progress.lock:
        status("")
        print(visible_lines(message), file=sys.stderr, flush=True)


def error(message: str) -> None:
    note(f"paystreak: {message}")


def read_aloud(files: Files, reading: ReadOptions) -> Baskets:
    """Read the input, and pass on what the reader decided."""
    if files != ["-"]:
        status("Reading")
    from paystreak.orders.reading import read

    baskets = read(files, **keywords_of(reading))
    status("")
    progress.has_read(baskets)
    return baskets


def read_here(
    files: Files, reading: ReadOptions, method: Method, query: Asked, period: Period
) -> tuple[Baskets | Files, dict[str, Any]]:
    """The orders, and the keywords still needed to read them: a cluster does its own reading."""
    if method.cluster is not None:
        announce(query)
        return files, keywords_of(reading)
    baskets = read_aloud(files, reading)
    announce(query)
    note_absent(baskets, query, period)
    return baskets, {}


def announce(query: Asked) -> None:
    """Print the whole question if any of it was filled in, so that it can be copied and edited."""
    if query.is_starter:
        note(f"Question: {query}")


def note_absent(baskets: Baskets, query: Query, period: Period) -> None:
    """Say which items or dates of the question are not in the data: most likely they are slips."""
    for option, items in (("--include", query.include), ("--exclude", query.exclude)):
        for item in sorted(set(items).difference(baskets.names) if items else ()):
            owner = next((key for key, label in baskets.labels.items() if label == item), None)
            hint = f" It is the label of {owner!r}." if owner else ""
            note(f"{option}: no item has the id {item!r}.{hint}")
    if len(baskets) and not len(period.select(baskets)):
        first, last = baskets.time(0), baskets.time(len(baskets) - 1)
        note(f"No basket is in that period: the orders run from {first} to {last}.")


def hint_at_empty(query: Query) -> None:
    """Say which parts of the question may have left the answer empty."""
    remedies = {
        "a lower --min-utility (--top 20 shows what the best sets earn)": query.min_utility,
        "a lower --min-share (--top 20 shows what the best sets earn)": query.min_share,
        "a lower --min-count": (query.min_count or 1) > 1,
        "a lower --min-size": (query.min_size or 1) > 1,
        "a lower --min-customers": query.min_customers,
        "a higher --max-support": query.max_support,
        "a higher --max-presence": query.max_presence,
        "another --include, which takes an item's id and not its label": query.include,
    }
    tries = ", or ".join(remedy for remedy, applies in remedies.items() if applies)
    note(f"No set answers {query}." + (f" Try {tries}." if tries else ""))
