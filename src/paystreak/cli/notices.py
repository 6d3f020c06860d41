"""What the command says beside its results: notes, errors and progress."""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

from paystreak.cli.respelling import with_flags
from paystreak.model import progress
from paystreak.model.errors import spelt, without_passwords
from paystreak.output.escapes import visible_lines

SURPLUS_IN_WORDS = """\
Utility is what a set earns in the baskets that hold all of it. Surplus is the part that chance does
not explain, on a cautious count. By chance is how many baskets it would be in if its items had
nothing to do with each other. This is co-purchase, not proof of cause."""

_COMPILING = "Compiling what this job needs. That takes 10 to 20 seconds, the first time only."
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
                note(_COMPILING)

    def searching(self, done: float) -> None:
        if done >= 1:
            self._since = None
            self.status("")
            return
        since = self._since = self._since or time.monotonic()
        if (seconds := time.monotonic() - since) > _PATIENCE:
            self.status(f"Searching {'━' * int(done * _BAR):─<{_BAR}} {done:4.0%} {seconds:.0f} s")

    def note(self, message: str, level: int) -> None:
        note(message)

    def status(self, line: str) -> None:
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
        _progress.status("")
        progress.listener = silent


@contextmanager
def status_shown_by(show: Callable[[str], None]) -> Iterator[None]:
    """Hand the status line to `show`, for as long as something else draws on the terminal."""
    status("")
    _progress.show = show
    try:
        yield
    finally:
        status("")
        _progress.show = _overwrite_line


def status(line: str) -> None:
    """Say on a terminal what is going on, until the next note. An empty line takes it away."""
    _progress.status(line)


def note(message: str) -> None:
    """Print a message, with its options as flags and its control characters spelt out."""
    with _progress.lock:
        status("")
        print(visible_lines(with_flags(message)), file=sys.stderr, flush=True)


def error(message: str) -> None:
    note(f"paystreak: {message}")


def offer(arguments: Sequence[str], choices: Sequence[Mapping[str, Any]]) -> None:
    """Print the command again with each of the choices that would settle it, ready to paste."""
    for choice in choices:
        typed = shlex.join(map(without_passwords, arguments))
        command = f"  paystreak {typed} {with_flags(spelt(choice))}"
        print(visible_lines(command), file=sys.stderr, flush=True)
