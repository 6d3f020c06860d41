"""Word of long work, for whoever listens. The command line does; a library call only logs."""

import logging
import threading
from typing import Any
from weakref import WeakSet

_log = logging.getLogger("paystreak")


class Listener:
    """Shows no progress. Replace `listener` with a subclass to show progress."""

    def compiling(self) -> None:
        """A kernel is not in the cache, so the next seconds go to compiling it."""

    def searching(self, done: float) -> None:
        """A long search has finished about this share of its classes. 1 means that it ended."""

    def note(self, message: str, level: int) -> None:
        """Something was decided or, at the level of a warning, left out."""
        _log.log(level, "%s", message)


listener = Listener()
abandoned: WeakSet[threading.Thread] = WeakSet()


def compiling() -> None:
    listener.compiling()


def searching(done: float) -> None:
    """Only the main thread gets Ctrl-C. A search in another ends here once it is `abandoned`."""
    if done < 1 and threading.current_thread() in abandoned:
        raise KeyboardInterrupt
    listener.searching(done)


def note(message: str) -> None:
    listener.note(message, logging.INFO)


def warn(message: str) -> None:
    listener.note(message, logging.WARNING)


def has_read(baskets: Any) -> None:
    """Pass on what a reader decided."""
    for message in baskets.notes:
        note(message)
