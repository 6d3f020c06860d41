"""The table that `watch` keeps up to date on a terminal."""

from __future__ import annotations

import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import Any, NamedTuple, Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from paystreak.cli import notices
from paystreak.engine.sets import compare
from paystreak.model.errors import counted
from paystreak.output.blocks import WHOLE, Block, Heads
from paystreak.output.terminal import MOST_ROWS, screen_lines
from paystreak.results import Itemsets, ReportBatch

_FRAME = 0.1  # Seconds.
_FARTHEST = 999  # A set that rose from lower down than this is shown as new.


class Standing(NamedTuple):
    """A window's answer, with the answer before it if there was one."""

    heads: Heads
    itemsets: Itemsets
    before: Itemsets | None

    def lines(self, most: int, measures: tuple[str, ...]) -> list[str]:
        """The title and the first rows, each with its move since the answer before."""
        shown, moves = self.itemsets.head(most), []
        if self.before is not None:
            places = {row.items: place for place, row in enumerate(self.before.head(_FARTHEST))}
            moves = [_move(places.get(row.items), place) for place, row in enumerate(shown)]
        measured = shown.measures(*measures) if measures else shown
        return screen_lines(Block.of(measured, self.heads, WHOLE), moves)

    def summary(self) -> str:
        """How many sets there are, and how many came and went."""
        words = counted(len(self.itemsets), "set")
        if self.before is not None:
            entered, left = map(len, compare(self.before.sets, self.itemsets.sets))
            words += f"; {entered:,} entered and {left:,} left since the report before"
        return words


def _move(old: int | None, new: int) -> Text:
    if old is None or old == new:
        return Text("new" if old is None else "   ", "green")
    return Text(f"▲{old - new}", "green") if new < old else Text(f"▼{new - old}", "red")


class LiveTable:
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
                lines = standing.lines(MOST_ROWS, self._measures)
                self._console.print(_text(lines, standing), soft_wrap=True)
            self._point_to_the_rest()

    def show(self, reports: ReportBatch) -> None:
        run, last = reports.run, len(reports.ends) - 1
        earlier = self._standings.get(reports.key)
        before = run.itemsets(last - 1) if last else earlier.itemsets if earlier else None
        standing = Standing(reports.heads(slice(last, None)), run.itemsets(last), before)
        self._latest = self._standings[reports.key] = standing
        self.reports += last + 1
        self.sets += len(standing.itemsets)
        if self._drawing is None:
            self._start(standing)
        elif self._drawing.done():
            self._drawing.result()

    def _start(self, first: Standing) -> None:
        """Begin to draw. Until the first report, the terminal is left to notes and progress."""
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
        """The standing, cut to as many rows as the screen holds."""
        height = self._console.height
        return _text(standing.lines(height, self._measures)[: max(height - 3, 4)], standing)

    def _point_to_the_rest(self) -> None:
        is_cut = any(len(standing.itemsets) > MOST_ROWS for standing in self._standings.values())
        if is_cut or self.reports > len(self._standings):
            notices.note(
                f"This is {f'the first {MOST_ROWS:,} rows of ' * is_cut}the last of"
                f" {self.reports:,} reports. --format table prints them all,"
                " and --changes what entered and left."
            )


def _text(lines: list[str], standing: Standing) -> Text:
    table = Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis")
    return table.append(f"\n{standing.summary()}", "dim")
