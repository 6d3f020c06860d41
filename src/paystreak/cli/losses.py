"""`paystreak losses`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from paystreak.answers.output import output_file
from paystreak.cli import notices
from paystreak.cli.options import QUESTION, RESULTS, Files, PeriodFlags, ReadFlags, ScheduleFlags
from paystreak.options import keywords_of
from paystreak.orders.options import ReadOptions
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

Top = Annotated[int | None, Parameter(group=QUESTION, help="Only the worst this many.")]
SheetFormat = Annotated[
    Literal["table", "csv", "jsonl", "parquet"] | None,
    Parameter(group=RESULTS, help="By default a table, or what the ending of --output names."),
]
SheetFile = Annotated[
    Path | None, Parameter(group=RESULTS, help="Write to this file in place of standard output.")
]


def losses(
    files: Files,
    /,
    *,
    top: Top = None,
    schedule: ScheduleFlags = Schedule(),
    period: PeriodFlags = Period(),
    format: SheetFormat = None,
    output: SheetFile = None,
    reading: ReadFlags = ReadOptions(),
) -> None:
    """Set each loss-making item beside what the rest of its baskets earn, and its best partners."""
    from paystreak.insight import losses as insight
    from paystreak.insight.sheets import sheet_format

    chosen = sheet_format(output, format)
    with output_file(output) as stream:
        baskets = notices.read_aloud(files, reading)
        found = insight.losses(baskets, top=top, **keywords_of(schedule, period))
        found.write_to(stream, chosen)
    if chosen != "table":
        notices.note(insight.CAVEAT if found else str(found))
