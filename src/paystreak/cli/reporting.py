"""Where the reports of a watch go: to a writer, or to a live table on a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from paystreak.answers.output import Output
from paystreak.answers.reports import Report, Reports
from paystreak.answers.writers import writer_for
from paystreak.cli import notices
from paystreak.errors import OptionError
from paystreak.query import Query


@contextmanager
def reporting(
    stream: BinaryIO, output: Output, query: Query | None, *, changes: bool, appending: bool = False
) -> Iterator[Callable[[Reports], None]]:
    """Gives the function to call with each batch. The batch is flushed when that returns.

    With a `query`, it says what to try if no report held a set.
    """
    if changes and output.measures:
        raise OptionError("--measures describes whole answers, so it cannot go with --changes")
    if stream.isatty() and not (output.format or output.output or changes):
        from paystreak.cli.board import Board

        with Board(output.measures) as board:
            yield board.show
        sets = board.sets
    else:
        with writer_for(output.chosen_format, stream, appending=appending) as writer:

            def report(reports: Reports) -> None:
                writer.write_reports(reports, changes=changes, measures=output.measures)
                stream.flush()
                if shows_progress:
                    notices.status(f"Written up to {Report(reports, len(reports.run) - 1).end}")

            # What goes into a pipe may come out on the terminal, in the middle of our line.
            shows_progress = stream.seekable() and not stream.isatty()
            yield report
        sets = writer.sets
    if sets == 0 and query is not None:
        notices.hint_at_empty(query)
