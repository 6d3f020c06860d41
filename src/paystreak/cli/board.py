"""The live table that `watch` keeps on a terminal."""

from __future__ import annotations

import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from paystreak.answers.blocks import heads_of
from paystreak.answers.moves import Standing
from paystreak.answers.reports import Reports
from paystreak.answers.screen import MOST_ROWS
from paystreak.cli import notices

_FRAME = 0.1  # Seconds.


class Board:
    """Shows the latest report, and leaves the last of each key on the screen.

    A thread draws, so reports never wait for the terminal, and the last one before a lull is shown.
    """

    def __init__(self, measures: tuple[str, ...]) -> None:
        self._measures, self._console = measures, Console()
        self._standings: dict[str | None, Standing] = {}
        self._latest: Standing | None = None
        self._status = ""
        self._drawing: Future[None] | None = None
        self._ended, self._running = Event(), ExitStack()
        self.reports = self.sets = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *details: Any) -> None:
        self._ended.set()
        self._running.close()
        if self._drawing is not None and kind in (None, KeyboardInterrupt):
            self._drawing.result()
            for standing in self._standings.values():
                lines = standing.lines(MOST_ROWS, self._console.width, self._measures)
                self._console.print(_text(["", *lines, standing.summary()]), soft_wrap=True)
            self._point_to_the_rest()

    def show(self, reports: Reports) -> None:
        run, last = reports.run, len(reports.run) - 1
        earlier = self._standings.get(reports.key)
        before = run.itemsets(last - 1) if last else earlier.itemsets if earlier else None
        standing = Standing(heads_of(reports, slice(last, None)), run.itemsets(last), before)
        self._latest = self._standings[reports.key] = standing
        self.reports += len(run)
        self.sets += len(standing.itemsets)
        if self._drawing is None:
            self._start(standing)
        elif self._drawing.done():
            self._drawing.result()

    def _start(self, first: Standing) -> None:
        """Not before the first report: until then the terminal is free for notes and progress."""
        live = Live(
            self._table(first),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
        )
        self._running.enter_context(notices.status_shown_by(self._set_status))
        self._running.enter_context(live)
        pool = self._running.enter_context(ThreadPoolExecutor(1))
        self._drawing = pool.submit(self._keep_drawing, live)

    def _set_status(self, line: str) -> None:
        self._status = line

    def _keep_drawing(self, live: Live) -> None:
        drawn = None
        while self._latest is not None:
            latest, status = self._latest, self._status
            if (state := (self.reports, status, self._console.size)) != drawn:
                drawn = state
                live.update(Group(self._table(latest), Text(status, "dim")), refresh=True)
            if self._ended.wait(_FRAME):
                return

    def _table(self, standing: Standing) -> Text:
        """As many rows as the screen holds."""
        width, height = self._console.size
        lines = "\n".join(standing.lines(height, width, self._measures)).split("\n")
        return _text(["", *lines[: max(height - 4, 3)], standing.summary()])

    def _point_to_the_rest(self) -> None:
        is_cut = any(len(standing.itemsets) > MOST_ROWS for standing in self._standings.values())
        if is_cut or self.reports > len(self._standings):
            notices.note(
                f"This is {f'the first {MOST_ROWS:,} rows of ' * is_cut}the last of"
                f" {self.reports:,} reports. --format table prints them all,"
                " and --changes what entered and left."
            )


def _text(lines: list[str]) -> Text:
    return Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis")
