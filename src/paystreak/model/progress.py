"""Notes and progress, for whoever listens. The command line shows them, and the library logs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakSet

_log = logging.getLogger("paystreak")


class Listener:
    """Sends notes to the `paystreak` logger. A subclass in `listener` can show progress too."""

    def compiling(self) -> None:
        """A kernel is not in the cache, so the next seconds go to compiling it."""

    def searching(self, done: float) -> None:
        """A long search has finished about this share of its work. 1 means that it has ended."""

    def status(self, line: str) -> None:
        """Say what is going on. An empty line means that it is over."""

    def note(self, message: str, level: int) -> None:
        """Something was decided or, at the level of a warning, left out."""
        _log.log(level, "%s", message)


listener = Listener()

abandoned: WeakSet[threading.Thread] = WeakSet()
"""Threads whose results nobody waits for any more."""

_muted: set[int] = set()
_overhearing: ContextVar[Callable[[str], None]] = ContextVar("hear", default=lambda message: None)


def searching(done: float) -> None:
    """Tell the listener how far a search has come, and end it if its thread is `abandoned`."""
    if done < 1 and threading.current_thread() in abandoned:
        raise KeyboardInterrupt
    listener.searching(done)


@contextmanager
def muted() -> Iterator[None]:
    """Drop this thread's warnings, for work that is done again and has given them already."""
    _muted.add(threading.get_ident())
    try:
        yield
    finally:
        _muted.discard(threading.get_ident())


@contextmanager
def overheard(hear: Callable[[str], None]) -> Iterator[None]:
    """Pass this thread's notes and warnings to `hear` as well."""
    token = _overhearing.set(hear)
    try:
        yield
    finally:
        _overhearing.reset(token)


def note(*messages: str) -> None:
    for message in messages:
        _overhearing.get()(message)
        listener.note(message, logging.INFO)


def warn(message: str) -> None:
    if threading.get_ident() not in _muted:
        _overhearing.get()(message)
        listener.note(message, logging.WARNING)
