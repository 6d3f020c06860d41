"""The groups of flags that commands share. Each flag is a field of one of the library's classes."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from paystreak.answers.output import Output
from paystreak.options import settle
from paystreak.orders.options import ReadOptions
from paystreak.query import Method, Query
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

INPUT, QUESTION, WINDOW, RESULTS, READING, METHOD = (
    Group(title, sort_key=place)
    for place, title in enumerate(["Input", "Question", "Window", "Results", "Reading", "Method"])
)


def flags(group: Group) -> Any:
    """Makes a flag of each field of a dataclass."""
    return Parameter(name="*", group=group)


@dataclass(frozen=True, kw_only=True)
class Asked(Query):
    # A query that remembers whether it had to be filled in.

    is_starter = False

    def _ask_starter_question(self) -> None:
        super()._ask_starter_question()
        settle(self, "is_starter", True)


Files = Annotated[
    list[str],
    Parameter(
        group=INPUT,
        help="CSV, Excel, Parquet, JSON Lines or SPMF files, folders or patterns; - for a pipe.",
    ),
]
ReadFlags = Annotated[ReadOptions, flags(READING)]
QueryFlags = Annotated[Asked, flags(QUESTION)]
ScheduleFlags = Annotated[Schedule, flags(WINDOW)]
PeriodFlags = Annotated[Period, flags(WINDOW)]
MethodFlags = Annotated[Method, flags(METHOD)]
OutputFlags = Annotated[Output, flags(RESULTS)]
