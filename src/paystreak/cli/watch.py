"""`paystreak watch`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from paystreak.answers.output import Output, output_file
from paystreak.cli import notices
from paystreak.cli.options import (
    INPUT,
    RESULTS,
    WINDOW,
    Asked,
    MethodFlags,
    OutputFlags,
    PeriodFlags,
    QueryFlags,
    ReadFlags,
    flags,
)
from paystreak.errors import OptionError
from paystreak.live.options import LiveOptions, goes_on, live_source
from paystreak.options import keywords_of, settle
from paystreak.orders.options import ReadOptions
from paystreak.query import Method
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class Wanted(Schedule):
    # A schedule that remembers whether its window was given. If not, a checkpoint supplies it.

    window: Annotated[str, Parameter(show_default=False)] = ""
    """A number of baskets, a duration such as 28d (s m h d w), or all (the default)."""
    has_window = True

    def __post_init__(self) -> None:
        settle(self, "has_window", bool(self.window))
        settle(self, "window", self.window or "all")
        super().__post_init__()


Sources = Annotated[
    list[str],
    Parameter(group=INPUT, help="Files as for mine, - or kafka://HOST:PORT/TOPIC."),
]
Changes = Annotated[bool, Parameter(group=RESULTS, help="Print only what entered or left.")]
LiveFlags = Annotated[LiveOptions, flags(Group("Going on", sort_key=3.5))]


def watch(
    sources: Sources,
    /,
    *,
    query: QueryFlags = Asked(),
    schedule: Annotated[Wanted, flags(WINDOW)] = Wanted(),
    period: PeriodFlags = Period(),
    output: OutputFlags = Output(),
    changes: Changes = False,
    live: LiveFlags = LiveOptions(),
    reading: ReadFlags = ReadOptions(),
    method: MethodFlags = Method(),
) -> None:
    """Follow the sets that earn the most as a window slides over the orders."""
    options = keywords_of(schedule, period, live, method)
    if not schedule.has_window:
        del options["window"]
    if query != Asked() or not query.is_starter:
        options |= keywords_of(query)
    if goes_on(sources, live, method):
        _go_on(sources, options | keywords_of(reading), query, output, changes)
        return
    from paystreak.cli.reporting import reporting
    from paystreak.watching import watch_in_batches

    with (
        output_file(output.output) as stream,
        reporting(stream, output, query, changes=changes) as report,
    ):
        orders, unread = notices.read_here(sources, reading, method, query, period)
        for reports in watch_in_batches(orders, whole=not changes, **options, **unread):
            report(reports)


def _go_on(
    sources: list[str], options: dict[str, Any], query: Asked, output: Output, changes: bool
) -> None:
    from paystreak.cli.reporting import reporting
    from paystreak.live.session import Session

    path, format, saving = output.output, output.chosen_format, "checkpoint" in options
    is_topic = live_source(sources) not in (None, "-")
    if format == "parquet" and (saving or (is_topic and "stop_at_end" not in options)):
        raise OptionError("a Parquet file cannot be added to as reports come: use jsonl or csv")
    with ExitStack() as opened:
        session = opened.enter_context(Session(sources, options))
        grows = format != "parquet" and (saving or session.is_live)
        if path is None or not grows or not _is_plain_file(path):
            stream, appending = opened.enter_context(output_file(path)), False
        else:
            style = [f"--format {format}", *["--changes"] * changes]
            style += [f"--measures {name}" for name in output.measures]
            stream, appending = session.open_output(path, " ".join(style))
        asked = None if session.is_resumed else query
        report = opened.enter_context(
            reporting(stream, output, asked, changes=changes, appending=appending)
        )
        if asked is not None:
            notices.announce(asked)
        if saving:
            opened.enter_context(_saving_first(session.interrupt))
        for reports in session.reports():
            report(reports)


def _is_plain_file(path: Path) -> bool:
    is_stream = str(path) in ("-", "/dev/stdout") or path.parent == Path("/dev/fd")
    return not is_stream and (path.is_file() or not path.exists())


@contextmanager
def _saving_first(interrupt: Callable[[], None]) -> Iterator[None]:
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda *_: interrupt()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
