"""`paystreak explain`."""

from typing import Annotated

from cyclopts import Parameter

from paystreak.answers.output import output_file
from paystreak.cli import notices
from paystreak.cli.losses import SheetFile, SheetFormat
from paystreak.cli.options import QUESTION, Files, PeriodFlags, ReadFlags, ScheduleFlags
from paystreak.options import keywords_of
from paystreak.orders.options import ReadOptions
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

Items = Annotated[
    list[str], Parameter(group=QUESTION, help="An item of the set, by id or label. May repeat.")
]


def explain(
    files: Files,
    /,
    *,
    items: Items,
    schedule: ScheduleFlags = Schedule(),
    period: PeriodFlags = Period(),
    format: SheetFormat = None,
    output: SheetFile = None,
    reading: ReadFlags = ReadOptions(),
) -> None:
    """Show one set's measures, its course in steps of --every, and the baskets behind it.

    CSV and Parquet hold the baskets. JSON Lines holds everything, in one line.
    """
    from paystreak.insight import explain as insight
    from paystreak.insight.sheets import sheet_format

    chosen = sheet_format(output, format)
    with output_file(output) as stream:
        baskets = notices.read_aloud(files, reading)
        insight.explain(baskets, items, **keywords_of(schedule, period)).write_to(stream, chosen)
