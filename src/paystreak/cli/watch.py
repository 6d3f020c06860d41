"""`paystreak watch`."""

from typing import Annotated

from cyclopts import Parameter

from paystreak.answers.output import Output, output_file
from paystreak.cli import notices
from paystreak.cli.options import (
    RESULTS,
    Asked,
    Files,
    MethodFlags,
    OutputFlags,
    PeriodFlags,
    QueryFlags,
    ReadFlags,
    ScheduleFlags,
)
from paystreak.options import keywords_of
from paystreak.orders.options import ReadOptions
from paystreak.query import Method
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

Changes = Annotated[bool, Parameter(group=RESULTS, help="Print only what entered or left.")]


def watch(
    sources: Files,
    /,
    *,
    query: QueryFlags = Asked(),
    schedule: ScheduleFlags = Schedule(),
    period: PeriodFlags = Period(),
    output: OutputFlags = Output(),
    changes: Changes = False,
    reading: ReadFlags = ReadOptions(),
    method: MethodFlags = Method(),
) -> None:
    """Follow the sets that earn the most as a window slides over the orders."""
    from paystreak.cli.reporting import reporting
    from paystreak.watching import watch_in_batches

    with (
        output_file(output.output) as stream,
        reporting(stream, output, query, changes=changes) as report,
    ):
        baskets = notices.read_aloud(sources, reading)
        notices.announce(query)
        options = keywords_of(query, schedule, period, method)
        for reports in watch_in_batches(baskets, whole=not changes, **options):
            report(reports)
