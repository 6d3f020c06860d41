"""`paystreak mine`."""

from paystreak.answers.output import Output, output_file
from paystreak.cli import notices
from paystreak.cli.options import (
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


def mine(
    files: Files,
    /,
    *,
    query: QueryFlags = Asked(),
    schedule: ScheduleFlags = Schedule(),
    period: PeriodFlags = Period(),
    output: OutputFlags = Output(),
    reading: ReadFlags = ReadOptions(),
    method: MethodFlags = Method(),
) -> None:
    """Find the sets of items that earn the most: in all the data, or in its last --window."""
    # The file is opened first, so that a wrong folder is known before the work is done.
    with output_file(output.output) as stream:
        orders, unread = notices.read_here(files, reading, method, query, period)

        from paystreak import mining
        from paystreak.answers.writers import writer_for

        answer = mining.mine(orders, **keywords_of(query, schedule, period, method), **unread)
        if output.measures:
            answer = answer.measures(*output.measures)
        with writer_for(output.chosen_format, stream) as writer:
            writer.write(answer)
    if writer.sets == 0:
        notices.hint_at_empty(query)
