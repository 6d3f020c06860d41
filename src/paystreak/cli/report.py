"""`paystreak report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from paystreak.answers.output import output_file
from paystreak.cli import notices
from paystreak.cli.options import (
    RESULTS,
    WINDOW,
    Asked,
    Files,
    MethodFlags,
    PeriodFlags,
    QueryFlags,
    ReadFlags,
    flags,
)
from paystreak.options import keywords_of, settle
from paystreak.orders.options import ReadOptions
from paystreak.query import Method
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

PageFile = Annotated[Path, Parameter(group=RESULTS, help="The HTML file to write.")]
Title = Annotated[str | None, Parameter(group=RESULTS, help="The page's heading.")]


@dataclass(frozen=True, kw_only=True)
class OpenSchedule(Schedule):
    # A schedule that tells `--window all` from no window at all.

    window: str | None = None  # type: ignore[assignment]
    """A number of baskets, a duration such as 28d (s m h d w), or all. Chosen if left out."""

    def __post_init__(self) -> None:
        is_open = self.window is None
        super().__post_init__()
        if is_open:
            settle(self, "window", None)


def report(
    files: Files,
    /,
    *,
    output: PageFile = Path("report.html"),
    title: Title = None,
    query: QueryFlags = Asked(),
    schedule: Annotated[OpenSchedule, flags(WINDOW)] = OpenSchedule(),
    period: PeriodFlags = Period(),
    reading: ReadFlags = ReadOptions(),
    method: MethodFlags = Method(),
) -> None:
    """Make one HTML page of a watch, which needs no network: leaders, changes, losses and more."""
    from paystreak.page import report as pages

    with output_file(output) as stream:
        baskets = notices.read_aloud(files, reading)
        notices.announce(query)
        notices.note_absent(baskets, query, period)
        page = pages.report(baskets, title=title, **keywords_of(query, schedule, period, method))
        stream.write(page.html.encode())
    for line in page.notes:
        notices.note(line)
    if str(output) != "-":
        notices.note(f"Wrote {output}")
